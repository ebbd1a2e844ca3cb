package connector

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/format/decode"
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
	case !settings.AllowFiles:
		return nil, diag.Errorf(e.Pos, "cannot read %s: the host has not allowed files", diag.Quote(e.URI))
	}
	paths, err := listFiles(e)
	if err != nil {
		return nil, err
	}
	files := make([]sourceFile, len(paths))
	for i, path := range paths {
		files[i] = sourceFile{name: path, format: p.format}
		if !p.hasFormat {
			files[i].format = formatOfFile(path)
		}
	}
	return files, nil
}

func formatOfFile(path string) decode.Format {
	path = strings.ToLower(path)
	switch filepath.Ext(strings.TrimSuffix(strings.TrimSuffix(path, ".gz"), ".zst")) {
	case ".tsv", ".tab":
		return decode.TSV
	case ".jsonl", ".ndjson", ".json":
		return decode.JSON
	}
	return decode.CSV
}

// listFiles returns the paths that a file, folder or glob stands for, in name order.
func listFiles(e Endpoint) ([]string, error) {
	dir := e.Dir
	if filepath.IsAbs(e.URI) {
		dir = ""
	}
	path := filepath.Join(dir, e.URI)
	info, err := os.Stat(path)
	switch {
	case err == nil && !info.IsDir():
		return []string{path}, nil
	case err == nil:
		paths, err := visibleFiles(path)
		if err == nil && len(paths) == 0 {
			err = errors.New("the folder holds no files")
		}
		if err != nil {
			return nil, cannotRead(e, path, err)
		}
		return paths, nil
	case !strings.ContainsAny(e.URI, "*?["):
		return nil, cannotRead(e, path, err)
	}
	paths, err := filepath.Glob(filepath.Join(literalPattern(dir), e.URI))
	if err != nil {
		return nil, cannotRead(e, path, err)
	}
	// As in a shell, only a pattern that starts with a dot matches hidden files.
	wantsHidden := isHidden(e.URI)
	if paths = slices.DeleteFunc(paths, func(path string) bool { return isHidden(path) && !wantsHidden || !holdsData(path) }); len(paths) == 0 {
		return nil, diag.Errorf(e.Pos, "no file matches %s", path)
	}
	slices.Sort(paths)
	return paths, nil
}

func visibleFiles(dir string) (paths []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); !isHidden(path) && holdsData(path) {
			paths = append(paths, path)
		}
	}
	return paths, err
}

func isHidden(path string) bool { return strings.HasPrefix(filepath.Base(path), ".") }

// holdsData reports false for folders, pipes and the like. A broken link counts, so that it is
// reported when its turn comes instead of being passed over.
func holdsData(path string) bool {
	info, err := os.Stat(path)
	return err != nil || info.Mode().IsRegular()
}

// literalPattern returns a glob that matches only the given path.
func literalPattern(path string) string {
	if filepath.Separator != '\\' {
		path = strings.ReplaceAll(path, `\`, `\\`)
	}
	return strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]").Replace(path)
}

func cannotRead(e Endpoint, path string, cause error) error {
	if !errors.Is(cause, fs.ErrNotExist) {
		return diag.Errorf(e.Pos, "cannot read %s: %v", path, withoutPath(cause))
	}
	err := diag.Errorf(e.Pos, "the file %s does not exist", path)
	entries, _ := os.ReadDir(filepath.Dir(path))
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	err.Hint = diag.DidYouMean(filepath.Base(path), names)
	return err
}
