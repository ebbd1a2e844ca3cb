package querytest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/streamsql/streamsql/internal/base/diag"
)

// Extension ends the names of the files that are looked for in a folder.
const Extension = ".sqltest"

// File is a file of cases.
type File struct {
	Path  string
	Cases []*Case

	text    string // with "\n" after every line
	lineEnd string // as the file has it
}

// lineError is a fault in a test file, as opposed to one in the script that it tests.
type lineError struct {
	line int
	error
}

func errorAt(line int, format string, args ...any) error {
	return lineError{line, fmt.Errorf(format, args...)}
}

// place puts the file's name and a line before err: the one that err names, or else the one given.
func (f *File) place(line int, err error) error {
	if at, ok := errors.AsType[lineError](err); ok {
		line = at.line
	}
	return fmt.Errorf("%s:%d: %w", f.Path, line, err)
}

// Read reads the cases of a test file, or the examples of a page of Markdown.
func Read(path string) (*File, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, lineEnd := strings.TrimPrefix(string(content), "\ufeff"), "\n"
	if strings.Contains(text, "\n") && strings.Count(text, "\r\n") == strings.Count(text, "\n") {
		text, lineEnd = strings.ReplaceAll(text, "\r\n", "\n"), "\r\n"
	}
	if !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return File{Path: path, lineEnd: lineEnd}.with(text)
}

// with returns the file as it would be with another text.
func (f File) with(text string) (_ *File, err error) {
	if f.text = text; filepath.Ext(f.Path) == ".md" {
		f.Cases, err = parseMarkdown(text)
	} else {
		f.Cases, err = parseText(text, span{end: len(text), line: 1}, nil)
	}
	if err != nil {
		return nil, f.place(1, err)
	}
	return &f, nil
}

// spell returns a file's text with the outcomes in place of what the case expects.
func (c *Case) spell(text string, outcomes []Outcome) string {
	for _, e := range slices.Backward(c.expectations) {
		if spelled := e.spell(outcomes[e.outcome]); spelled != text[e.start:e.end] {
			text = text[:e.start] + spelled + text[e.end:]
		}
	}
	return text
}

// Check runs one of a file's cases, and again under each variant unless it is an explanation. The error
// is for the first run that is not as expected. It gives the first line that is wrong, and a diff.
func (r Runner) Check(ctx context.Context, f *File, c *Case) error {
	variants := [][]string{nil}
	if !c.explain {
		variants = append(variants, r.Variants...)
	}
	for _, variant := range variants {
		name := strings.Join(append([]string{c.Name}, variant...), " ")
		outcomes, err := r.run(ctx, filepath.Dir(f.Path), c, variant)
		if err != nil {
			return f.place(c.Line, fmt.Errorf("%s: %w", name, err))
		}
		got := c.spell(f.text, outcomes)
		if got == f.text {
			continue
		}
		if c.expectsNothing {
			name += ": the case does not say what it expects"
		}
		changes := cmp.Or(Diff(withoutSecrets(f.text), withoutSecrets(got)), "the difference is in what may be a password or a token, so it is not shown")
		return f.place(firstDifference(f.text, got), fmt.Errorf("%s\n%s", name, strings.TrimSuffix(changes, "\n")))
	}
	return nil
}

// withoutSecrets redacts all of a test file but the rows that it expects.
func withoutSecrets(text string) string {
	var out strings.Builder
	done := 0
	for _, s := range splitSections(text, span{end: len(text)}) {
		if s.marker == ">>> stdout" || s.marker == ">>> file" {
			out.WriteString(diag.Redact(text[done:s.start]) + text[s.start:s.end])
			done = s.end
		}
	}
	return out.String() + diag.Redact(text[done:])
}

// firstDifference returns the number of the first line in which two texts differ.
func firstDifference(a, b string) int {
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	return strings.Count(a[:same], "\n") + 1
}

// Update makes the file expect what its cases give now, and tells whether that changed it. It changes
// nothing else, and it is for the author to judge whether they are right.
func (r Runner) Update(ctx context.Context, f *File) (changed bool, err error) {
	text, outcomes := f.text, make([][]Outcome, len(f.Cases))
	for i, c := range slices.Backward(f.Cases) {
		if outcomes[i], err = r.run(ctx, filepath.Dir(f.Path), c, nil); err != nil {
			return false, f.place(c.Line, fmt.Errorf("%s: %w", c.Name, err))
		}
		text = c.spell(text, outcomes[i])
	}
	if text == f.text {
		return false, nil
	}
	updated, err := f.with(text)
	if err != nil || !updated.expects(outcomes) {
		return false, f.place(firstDifference(f.text, text), errors.New(
			"the file was left as it is, since some output would not read back: it has a line that looks like a marker, or is not text"))
	}
	*f = *updated
	return true, os.WriteFile(f.Path, []byte(strings.ReplaceAll(text, "\n", f.lineEnd)), 0o666)
}

// expects tells whether the file's cases would pass with these outcomes.
func (f *File) expects(outcomes [][]Outcome) bool {
	return slices.EqualFunc(f.Cases, outcomes, func(c *Case, outcomes []Outcome) bool {
		return c.expectations[len(c.expectations)-1].outcome == len(outcomes)-1 && c.spell(f.text, outcomes) == f.text
	})
}

// Diff returns the lines in which two texts differ, with "-" for those wanted and "+" for those that came.
// It is safe to show on a terminal.
func Diff(want, got string) string {
	_, hunks, _ := strings.Cut(string(diff.Diff("expected", []byte(want), "actual", []byte(got))), "\n")
	lines := strings.Split(hunks, "\n")
	for i, line := range lines {
		lines[i] = diag.Escape(line)
	}
	return strings.Join(lines, "\n")
}
