package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// In docs/performance.md, a suite's figures stand between these two lines.
const figuresStart, figuresEnd = "<!-- figures: %s -->\n", "<!-- end of figures -->\n"

func (b *bench) docsFile(name string) string { return filepath.Join(b.root, "docs", name) }

// publish puts a suite's figures into docs/performance.md, in place of the last ones.
func (b *bench) publish(suite, figures string) error {
	path := b.docsFile("performance.md")
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	updated, err := withFigures(string(page), suite, figures)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return os.WriteFile(path, []byte(updated), 0o666)
}

func withFigures(page, suite, figures string) (string, error) {
	start := fmt.Sprintf(figuresStart, suite)
	before, rest, hasStart := strings.Cut(page, start)
	old, after, hasEnd := strings.Cut(rest, figuresEnd)
	if !hasStart || !hasEnd || strings.Contains(old, "<!--") {
		return "", fmt.Errorf("there is no place for the figures; add the lines %q and %q", start, figuresEnd)
	}
	return before + start + "\n" + strings.TrimSpace(figures) + "\n\n" + figuresEnd + after, nil
}

// savePicture writes a picture beside the page if the suite's figures will go there, and else into the cache.
func (b *bench) savePicture(name, description string, svg []byte, isComplete bool) error {
	path := filepath.Join(b.cache, name)
	link := path
	if b.write && isComplete {
		path, link = b.docsFile(name), name
	}
	printParagraph(fmt.Sprintf("![%s](%s)", description, link))
	return os.WriteFile(path, svg, 0o666)
}
