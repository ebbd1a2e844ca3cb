package querytest

import (
	"fmt"
	"slices"
	"strings"
)

// block is a fenced block of Markdown.
type block struct {
	language   string
	attributes map[string]string // a word without "=" has the empty value
	line       int

	start, end   int // of its content, in bytes
	fence, after int // of the whole, with its fences
}

func splitBlocks(text string) ([]block, error) {
	var blocks []block
	var fence string // of the block that is open
	offset, number := 0, 0
	for line := range strings.Lines(text) {
		number++
		info := strings.TrimLeft(line, "`")
		ticks := line[:len(line)-len(info)]
		switch info = strings.TrimSpace(info); {
		case fence == "" && len(ticks) >= 3:
			language, rest, _ := strings.Cut(info, " ")
			opened := block{language: language, attributes: map[string]string{}, line: number, fence: offset, start: offset + len(line)}
			for _, word := range splitWords(rest) {
				name, value, _ := strings.Cut(word, "=")
				opened.attributes[name] = value
			}
			blocks, fence = append(blocks, opened), ticks
		case fence != "" && len(ticks) >= len(fence) && info == "":
			last := &blocks[len(blocks)-1]
			last.end, last.after, fence = offset, offset+len(line), ""
		case fence == "" && strings.HasPrefix(strings.TrimSpace(line), "```sql"):
			return nil, errorAt(number, "an example must start at the margin")
		}
		offset += len(line)
	}
	if fence != "" {
		return nil, errorAt(blocks[len(blocks)-1].line, "this block is never closed")
	}
	return blocks, nil
}

// parseMarkdown finds the examples of a page.
func parseMarkdown(text string) ([]*Case, error) {
	blocks, err := splitBlocks(text)
	if err != nil {
		return nil, err
	}
	var cases []*Case
	files := map[string]string{}
	for i, b := range blocks {
		if name := b.attributes["file"]; name != "" {
			files[name] = text[b.start:b.end]
			continue
		}
		if "."+b.language == Extension {
			inside, err := parseText(text, span{b.start, b.end, b.line + 1}, files)
			if err != nil {
				return nil, err
			} else if len(inside) == 0 {
				return nil, errorAt(b.line, "this block has no case; start one with === NAME")
			}
			cases, files = append(cases, inside...), map[string]string{}
		}
		if b.language != "sql" {
			continue
		}
		_, explain := b.attributes["explain"]
		example := &Case{
			Name: fmt.Sprint("line ", b.line), Line: b.line, explain: explain, flags: splitWords(b.attributes["flags"]),
			script: text[b.start:b.end], files: files, expectations: outputBlocks(blocks[i+1:]),
		}
		if example.expectations == nil {
			return nil, errorAt(b.line, "this example needs a csv or an error block after it; fence SQL that is not to be run as text")
		}
		cases, files = append(cases, example), map[string]string{}
	}
	return cases, nil
}

// outputBlocks returns what the blocks after a script expect of it, or nil if they expect nothing.
func outputBlocks(blocks []block) []expectation {
	take := func(languages ...string) (block, bool) {
		if len(blocks) == 0 || blocks[0].attributes["file"] != "" || !slices.Contains(languages, blocks[0].language) {
			return block{}, false
		}
		taken := blocks[0]
		blocks = blocks[1:]
		return taken, true
	}
	stdout, hasStdout := take("csv", "tsv", "jsonl", "text")
	stderr, hasStderr := take("error")
	// Output that the page has no block for is spelled as a whole block, in the place where it belongs.
	switch {
	case hasStdout && hasStderr:
		return []expectation{
			{start: stdout.start, end: stdout.end, spell: func(o Outcome) string { return o.Stdout }},
			{start: stderr.start, end: stderr.end, spell: func(o Outcome) string { return o.Stderr }},
		}
	case hasStdout:
		return []expectation{
			{start: stdout.start, end: stdout.end, spell: func(o Outcome) string { return o.Stdout }},
			{start: stdout.after, end: stdout.after, spell: func(o Outcome) string { return fenced("\n", "error", o.Stderr, "") }},
		}
	case hasStderr:
		return []expectation{
			{start: stderr.fence, end: stderr.fence, spell: func(o Outcome) string { return fenced("", "csv", o.Stdout, "\n") }},
			{start: stderr.start, end: stderr.end, spell: func(o Outcome) string { return o.Stderr }},
		}
	}
	return nil
}

// fenced returns a block between two margins, or nothing if it would be empty.
func fenced(above, language, content, below string) string {
	if content == "" {
		return ""
	}
	return above + "```" + language + "\n" + content + "```\n" + below
}
