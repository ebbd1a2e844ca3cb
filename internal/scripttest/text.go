package scripttest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// section is a marker and the text under it.
type section struct {
	marker, argument string // as in "<<< file" and "s.csv"
	line             int
	start, end       int // in bytes, from the marker to the last line that is not blank
	body             string
}

// splitSections starts with a section that has no marker, for the text before the first.
func splitSections(text string) []section {
	sections := []section{{}}
	offset, number := 0, 0
	for line := range strings.Lines(text) {
		number++
		sign, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		word, argument, _ := strings.Cut(rest, " ")
		switch last := &sections[len(sections)-1]; {
		case strings.HasPrefix(line, "=== "):
			sections = append(sections, section{marker: sign, argument: rest, line: number, start: offset, end: offset + len(line)})
		case strings.HasPrefix(line, "<<< "), strings.HasPrefix(line, ">>> "):
			sections = append(sections, section{marker: sign + " " + word, argument: argument, line: number, start: offset, end: offset + len(line)})
		case line != "\n":
			last.end = offset + len(line)
		}
		offset += len(line)
	}
	for i := range sections {
		s := &sections[i]
		if s.body = text[s.start:s.end]; i > 0 {
			_, s.body, _ = strings.Cut(s.body, "\n")
		}
	}
	return sections
}

// parseText reads the format that the package comment describes.
func parseText(path, text string) ([]*Case, error) {
	sections := splitSections(text)
	shared := &Case{Setup: sections[0].body, Files: map[string]string{}, expectations: make([]expectation, 1)}
	var cases []*Case
	current := shared
	for _, s := range sections[1:] {
		isOutput := slices.Contains([]string{">>> stdout", ">>> error", ">>> stderr", ">>> file", ">>> end"}, s.marker)
		want := current.expectations[0]
		switch {
		case s.marker == "===":
			next := *shared
			next.Name, next.Line, next.Script, next.Files = s.argument, s.line, s.body, maps.Clone(shared.Files)
			current, cases = &next, append(cases, &next)
		case isOutput && current == shared:
			return nil, fmt.Errorf("%s:%d: output belongs to a case; start one with === NAME", path, s.line)
		case isOutput:
			if want.start == want.end {
				current.expectations[0].start = s.start
			}
			current.expectations[0].end = s.end
			continue
		case want.start < want.end:
			return nil, fmt.Errorf("%s:%d: %s cannot follow the output of a case", path, s.line, s.marker)
		case s.marker == "<<< stdin":
			current.Stdin = s.body
		case s.marker == "<<< file":
			current.Files[s.argument] = s.body
		case s.marker != "<<< run" && s.marker != "<<< explain":
			return nil, fmt.Errorf("%s:%d: there is no marker %s", path, s.line, s.marker)
		case s.body != "":
			return nil, fmt.Errorf("%s:%d: %s takes no text; put the script above it", path, s.line, s.marker)
		default:
			current.Explain, current.Flags = s.marker == "<<< explain", splitWords(s.argument)
		}
		current.expectations = []expectation{{start: s.end, end: s.end, spell: Outcome.String}}
	}
	return cases, nil
}

// String spells the outcome as the ">>>" sections of a case.
func (o Outcome) String() string {
	var text strings.Builder
	if o.Stdout != "" {
		text.WriteString(">>> stdout\n" + o.Stdout)
	}
	if o.Status != 0 {
		text.WriteString(">>> error\n" + o.Stderr)
	} else if o.Stderr != "" {
		text.WriteString(">>> stderr\n" + o.Stderr)
	}
	for _, name := range slices.Sorted(maps.Keys(o.Written)) {
		text.WriteString(">>> file " + name + "\n" + o.Written[name])
	}
	if strings.HasSuffix(text.String(), "\n\n") {
		text.WriteString(">>> end\n")
	}
	return text.String()
}
