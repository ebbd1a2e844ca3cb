package connector

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/format/decode"
	"github.com/streamsql/streamsql/internal/host/disk"
)

// checkSourceURI refuses the URIs that cannot be read, whatever files exist.
func checkSourceURI(e Endpoint, name string) error {
	scheme, _, hasScheme := strings.Cut(strings.ToLower(e.URI), "://")
	switch {
	case e.URI == "":
		return diag.Errorf(e.Pos, "the source of %s is empty", name).WithHint("name a file, or - for standard input")
	case e.isTCP():
		_, err := tcpAddress(e)
		return err
	case hasScheme && scheme == "kafka":
		return withoutKafka(e)
	case hasScheme:
		return diag.Errorf(e.Pos, "cannot read %s: a source is a file, a glob, a folder, -, tcp://, kafka:// or nexmark:", diag.Quote(e.URI)).
			WithHint("give a path, or pipe the data in with --source %s=-", name)
	case strings.HasSuffix(e.URI, ".so"):
		return diag.Errorf(e.Pos, "%s names a C library, which is never loaded", diag.Quote(e.URI)).
			WithHint("read %s from a file with --source %[1]s=file.csv", name)
	}
	return nil
}

func withoutKafka(e Endpoint) error {
	return diag.Errorf(e.Pos, "cannot use %s: this program was built without package kafka", diag.Quote(e.URI)).
		WithHint("use the streamsql command, or give the program the connector of that package")
}

// files returns what the source reads, in order.
func (p *sourcePlan) files(settings Settings) ([]sourceFile, error) {
	e := p.endpoint
	switch {
	case e.URI == "-" && settings.Stdin == nil:
		return nil, diag.Errorf(e.Pos, "%s cannot read standard input: the host has not given it one", p.config.Name)
	case e.URI == "-":
		return []sourceFile{{name: "stdin", format: p.format, stdin: settings.Stdin}}, nil
	case !settings.AllowFiles && settings.Disk.FS == nil:
		return nil, filesNotAllowed(e)
	}
	paths, err := listFiles(settings.Disk, e)
	if err != nil {
		return nil, err
	}
	files := make([]sourceFile, len(paths))
	for i, path := range paths {
		files[i] = sourceFile{disk: settings.Disk, name: path, format: p.formatOf(path)}
	}
	return files, nil
}

func filesNotAllowed(e Endpoint) error {
	return diag.Errorf(e.Pos, "cannot read %s: the host has not allowed files", diag.Quote(e.URI))
}

func (p *sourcePlan) formatOf(path string) decode.Format {
	if p.hasFormat {
		return p.format
	}
	return formatOfFile(path)
}

func formatOfFile(path string) decode.Format {
	switch extensionOf(path) {
	case ".tsv", ".tab":
		return decode.TSV
	case ".jsonl", ".ndjson", ".json":
		return decode.JSON
	}
	return decode.CSV
}

// base returns the folder that a source's URI starts from.
func (e Endpoint) base() string {
	if filepath.IsAbs(e.URI) {
		return ""
	}
	return e.Dir
}

func (e Endpoint) path() string { return filepath.Join(e.base(), e.URI) }

// listFiles is matchFiles for a source that must have a file, with errors for the user.
func listFiles(d disk.Disk, e Endpoint) ([]string, error) {
	if len(e.Listed) > 0 {
		return e.Listed, nil
	}
	paths, err := matchFiles(d, e)
	if err != nil {
		return nil, cannotRead(d, e, e.path(), err)
	}
	if len(paths) > 0 {
		return paths, nil
	}
	if _, err := d.Stat(e.path()); err == nil {
		return nil, cannotRead(d, e, e.path(), errors.New("the folder holds no files"))
	}
	return nil, diag.Errorf(e.Pos, "no file matches %s", e.path())
}

// matchFiles returns the paths that a file, folder or glob stands for, in name order.
func matchFiles(d disk.Disk, e Endpoint) ([]string, error) {
	path := e.path()
	info, err := d.Stat(path)
	switch {
	case err == nil && !info.IsDir():
		return []string{path}, nil
	case err == nil:
		return visibleFiles(d, path)
	case !strings.ContainsAny(e.URI, "*?["):
		return nil, err
	}
	paths, err := d.Glob(filepath.Join(LiteralPattern(e.base()), e.URI))
	// As in a shell, only a pattern that starts with a dot matches hidden files.
	wantsHidden := isHidden(e.URI)
	paths = slices.DeleteFunc(paths, func(path string) bool { return isHidden(path) && !wantsHidden || !holdsData(d, path) })
	slices.Sort(paths)
	return paths, err
}

func visibleFiles(d disk.Disk, dir string) (paths []string, err error) {
	entries, err := d.ReadDir(dir)
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); !isHidden(path) && holdsData(d, path) {
			paths = append(paths, path)
		}
	}
	return paths, err
}

func isHidden(path string) bool { return strings.HasPrefix(filepath.Base(path), ".") }

// holdsData reports false for folders, pipes and the like. A broken link counts, so that it is
// reported when its turn comes instead of being passed over.
func holdsData(d disk.Disk, path string) bool {
	info, err := d.Stat(path)
	return err != nil || info.Mode().IsRegular()
}

// LiteralPattern returns a glob that matches only the given path.
func LiteralPattern(path string) string {
	if filepath.Separator != '\\' {
		path = strings.ReplaceAll(path, `\`, `\\`)
	}
	return strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]").Replace(path)
}

func cannotRead(d disk.Disk, e Endpoint, path string, cause error) error {
	if !errors.Is(cause, fs.ErrNotExist) {
		return diag.Errorf(e.Pos, "cannot read %s: %v", path, withoutPath(cause))
	}
	err := diag.Errorf(e.Pos, "the file %s does not exist", path)
	entries, _ := d.ReadDir(filepath.Dir(path))
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	err.Hint = diag.DidYouMean(filepath.Base(path), names)
	return err
}
