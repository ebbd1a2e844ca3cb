package querytest

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
)

// folder is where one run of a case keeps its files. It stands in for the test's own folder, and lies as
// deep under a temporary one as that does under the root, so that paths with ".." work in both.
type folder struct {
	top, path string
	home      string            // the test's own folder
	given     map[string]string // the content of each file before the run, by its path from the folder
	scripts   []string          // the paths of those to run
	hide      func(string) string
	state     string // where checkpoints go, which differ from run to run and so are no part of its output
}

// newFolder makes the case's folder under top, which is empty.
func newFolder(top, home string, c *Case) (*folder, error) {
	home, err := filepath.Abs(home)
	if err != nil {
		return nil, err
	}
	f := &folder{top: top, path: filepath.Join(top, home[len(filepath.VolumeName(home)):]), home: home, given: map[string]string{}}
	var pairs []string
	for path, up := f.path, ""; len(path) >= len(top); path, up = filepath.Dir(path), up+"../" {
		pairs = append(pairs, path+string(filepath.Separator), up)
	}
	f.hide = strings.NewReplacer(pairs...).Replace

	for _, name := range c.copies {
		if err := f.copy(name); err != nil {
			return nil, err
		}
	}
	if c.setup != "" {
		f.given["setup.sql"], f.scripts = c.setup, []string{f.inside("setup.sql")}
	}
	f.given["script.sql"], f.scripts = c.script, append(f.scripts, f.inside("script.sql"))
	for name, content := range c.files {
		f.given[filepath.Clean(name)] = content
	}
	for i, s := range c.steps {
		if s.marker == "<<< sql" {
			f.given[scriptOfStep(i)] = s.body
		}
	}
	for _, name := range slices.Collect(maps.Keys(f.given)) {
		f.copyIncluded(filepath.Dir(name), f.given[name])
	}
	return f, f.write()
}

// copy takes a file, or a folder with all that it holds, from beside the test.
func (f *folder) copy(name string) error {
	err := filepath.WalkDir(filepath.Join(f.home, name), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		name, err := filepath.Rel(f.home, path)
		if err != nil {
			return err
		}
		content, err := os.ReadFile(path)
		f.given[name] = string(content)
		return err
	})
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot copy %s from the test's folder: %w", diag.Quote(name), cause.Err)
	}
	return err
}

// A match in a comment or in data does no harm: it copies a file that nothing reads.
var include = regexp.MustCompile(`(?i)\binclude\s*'((?:[^']|'')*)'`)

// copyIncluded takes from beside the test the scripts that a text in dir includes, unless the case gives
// them. One that cannot be read is left for the engine to report, at its INCLUDE.
func (f *folder) copyIncluded(dir, text string) {
	for _, match := range include.FindAllStringSubmatch(text, -1) {
		name := filepath.Join(dir, strings.ReplaceAll(match[1], "''", "'"))
		if _, isGiven := f.given[name]; isGiven {
			continue
		}
		if content, err := os.ReadFile(filepath.Join(f.home, name)); err == nil {
			f.given[name] = string(content)
			f.copyIncluded(filepath.Dir(name), string(content))
		}
	}
}

func (f *folder) write() error {
	root, err := os.OpenRoot(f.top) // It refuses a name that leads out of the temporary folder.
	if err != nil {
		return err
	}
	defer root.Close()
	for name, content := range f.given {
		path := filepath.Join("."+f.path[len(f.top):], name)
		if err := errors.Join(root.MkdirAll(filepath.Dir(path), 0o777), root.WriteFile(path, []byte(content), 0o666)); err != nil {
			return fmt.Errorf("cannot make the file %s: %w", diag.Quote(name), err)
		}
	}
	return nil
}

// written returns the files that are new or have changed.
func (f *folder) written() (map[string]string, error) {
	files := map[string]string{}
	return files, filepath.WalkDir(f.top, func(path string, entry fs.DirEntry, err error) error {
		if path == f.state {
			return fs.SkipDir
		}
		if err != nil || entry.IsDir() {
			return err
		}
		name, err := filepath.Rel(f.path, path)
		if err != nil {
			return err
		}
		content, err := os.ReadFile(path)
		if before, isGiven := f.given[name]; !isGiven || before != string(content) {
			files[filepath.ToSlash(name)] = f.hide(string(content))
		}
		return err
	})
}

// inside makes a URI start from the folder, if it is a relative path.
func (f *folder) inside(uri string) string {
	if uri == "" || uri == "-" || strings.Contains(uri, ":") || filepath.IsAbs(uri) {
		return uri
	}
	return filepath.Join(f.path, uri)
}

// resolve makes the paths in flags start from the folder, as if it were the working folder.
func (f *folder) resolve(flags []string) []string {
	var resolved []string
	for _, word := range flags {
		if flag, value, ok := strings.Cut(word, "="); ok && slices.Contains([]string{"--rejects", "--state", "--source", "--sink"}, flag) {
			resolved = append(resolved, flag, value)
		} else {
			resolved = append(resolved, word)
		}
	}
	for i := 1; i < len(resolved); i++ {
		switch resolved[i-1] {
		case "--rejects":
			resolved[i] = f.inside(resolved[i])
		case "--state":
			resolved[i] = f.inside(resolved[i])
			f.state = resolved[i]
		case "--source", "--sink":
			if name, uri, ok := strings.Cut(resolved[i], "="); ok {
				resolved[i] = name + "=" + f.inside(uri)
			}
		}
	}
	return resolved
}
