package scripttest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
)

// File is a file of cases.
type File struct {
	Path  string
	Cases []*Case
	text  string
}

// Read reads the cases of a test file, or the examples of a page of Markdown.
func Read(path string) (*File, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	parse := parseText
	if filepath.Ext(path) == ".md" {
		parse = parseMarkdown
	}
	file := &File{Path: path, text: string(content)}
	if !strings.HasSuffix(file.text, "\n") {
		file.text += "\n"
	}
	file.Cases, err = parse(path, file.text)
	return file, err
}

// Check runs one of the file's cases under each configuration, or an explanation under the first.
// The error gives the file, the line and a diff for the first run that is not as expected.
func (f *File) Check(ctx context.Context, c *Case) error {
	configurations := Configurations()
	if c.Explain {
		configurations = configurations[:1]
	}
	for _, flags := range configurations {
		outcome, err := c.Run(ctx, flags...)
		if err != nil {
			return fmt.Errorf("%s:%d: %w", f.Path, c.Line, err)
		}
		for _, e := range c.expectations {
			if want, got := f.text[e.start:e.end], e.spell(outcome); got != want {
				line := strings.Count(f.text[:e.start], "\n") + 1
				return fmt.Errorf("%s:%d: %s\n%s", f.Path, line, strings.Join(append([]string{c.Name}, flags...), " "), Diff(want, got))
			}
		}
	}
	return nil
}

// Rewrite makes the file expect what its cases give now. It changes nothing else, and it is for
// the author to judge whether they are right.
func (f *File) Rewrite(ctx context.Context) error {
	text := f.text
	for _, c := range slices.Backward(f.Cases) {
		outcome, err := c.Run(ctx)
		if err != nil {
			return fmt.Errorf("%s:%d: %w", f.Path, c.Line, err)
		}
		for _, e := range slices.Backward(c.expectations) {
			text = text[:e.start] + e.spell(outcome) + text[e.end:]
		}
	}
	if text == f.text {
		return nil
	}
	if err := os.WriteFile(f.Path, []byte(text), 0o666); err != nil {
		return err
	}
	rewritten, err := Read(f.Path)
	if err == nil {
		*f = *rewritten
	}
	return err
}

// Diff returns the lines in which two texts differ, with "-" for those wanted and "+" for those that came.
func Diff(want, got string) string {
	_, hunks, _ := strings.Cut(string(diff.Diff("want", []byte(want), "got", []byte(got))), "\n")
	return hunks
}
