package scripttest

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/cli"
)

// Case is a script with its input.
type Case struct {
	Name string
	Line int // where it starts in its file

	Explain bool
	Flags   []string
	Setup   string // runs before Script
	Script  string
	Stdin   string
	Files   map[string]string // by path, relative to the script

	expectations []expectation
}

// expectation is a stretch of a test file that must equal one spelling of the outcome. Checking a
// case compares the two, and rewriting it puts the one in place of the other.
type expectation struct {
	start, end int // in bytes
	spell      func(Outcome) string
}

// Outcome is all that a run of the command leaves behind.
type Outcome struct {
	Status         int
	Stdout, Stderr string
	Written        map[string]string // the files that are new or have changed
}

// Configurations returns the sets of flags under which a script must give the same bytes.
// The first is empty.
func Configurations() [][]string {
	return [][]string{
		{},
		{"--workers", "1", "--batch-size", "1"},
		{"--workers", "3", "--batch-size", "7"},
		{"--unoptimized"},
	}
}

// Command runs the streamsql command in this process.
func Command(ctx context.Context, stdin string, args ...string) Outcome {
	var stdout, stderr bytes.Buffer
	status := cli.Main(ctx, args, strings.NewReader(stdin), &stdout, &stderr)
	return Outcome{Status: status, Stdout: stdout.String(), Stderr: stderr.String()}
}

// Run runs the case in a new folder, with more flags. It leaves the working folder alone, so cases
// can run side by side. An error means that the case could not be run.
func (c *Case) Run(ctx context.Context, configuration ...string) (Outcome, error) {
	folder, err := os.MkdirTemp("", "")
	if err != nil {
		return Outcome{}, err
	}
	defer os.RemoveAll(folder)

	files := map[string]string{"script.sql": c.Script}
	maps.Copy(files, c.Files)
	args := slices.Concat([]string{"run"}, configuration, resolvePaths(c.Flags, folder))
	if c.Explain {
		args[0] = "explain"
	}
	if c.Setup != "" {
		files["setup.sql"] = c.Setup
		args = append(args, filepath.Join(folder, "setup.sql"))
	}
	if err := writeFiles(folder, files); err != nil {
		return Outcome{}, err
	}

	outcome := Command(ctx, c.Stdin, append(args, filepath.Join(folder, "script.sql"))...)
	hide := strings.NewReplacer(folder+string(filepath.Separator), "").Replace
	outcome.Stdout, outcome.Stderr, outcome.Written = hide(outcome.Stdout), hide(outcome.Stderr), map[string]string{}
	tree := os.DirFS(folder)
	err = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(tree, name)
		if before, given := files[name]; !given || before != string(content) {
			outcome.Written[name] = hide(string(content))
		}
		return err
	})
	return outcome, err
}

func writeFiles(folder string, files map[string]string) error {
	root, err := os.OpenRoot(folder) // It refuses a name that leads out of the folder.
	if err != nil {
		return err
	}
	defer root.Close()
	for name, content := range files {
		if err := errors.Join(root.MkdirAll(filepath.Dir(name), 0o777), root.WriteFile(name, []byte(content), 0o666)); err != nil {
			return err
		}
	}
	return nil
}

// resolvePaths makes the paths in flags start from the folder, as if it were the working folder.
func resolvePaths(flags []string, folder string) []string {
	resolve := func(uri string) string {
		if uri == "" || uri == "-" || strings.Contains(uri, ":") || filepath.IsAbs(uri) {
			return uri
		}
		return filepath.Join(folder, uri)
	}
	resolved := slices.Clone(flags)
	for i := 1; i < len(flags); i++ {
		switch flags[i-1] {
		case "--rejects":
			resolved[i] = resolve(flags[i])
		case "--source", "--sink":
			if name, uri, ok := strings.Cut(flags[i], "="); ok {
				resolved[i] = name + "=" + resolve(uri)
			}
		}
	}
	return resolved
}

// splitWords splits text at spaces, but for those inside single or double quotes, which it removes.
func splitWords(text string) (words []string) {
	var word []rune
	var quote rune
	for _, r := range text + " " {
		switch {
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			quote = r
		case quote != 0 || r != ' ':
			word = append(word, r)
		case len(word) > 0:
			words, word = append(words, string(word)), nil
		}
	}
	return words
}
