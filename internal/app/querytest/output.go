package querytest

import (
	"maps"
	"slices"
	"strings"
)

const (
	nothingMarker = ">>> nothing\n"
	endMarker     = ">>> end\n"
)

// sections spells the outcome as the ">>>" sections of a case. There are none if nothing came out.
func (o Outcome) sections() []string {
	var sections []string
	add := func(marker, body string) {
		text := marker + "\n" + body
		if splitSections(text, span{end: len(text)})[1].end < len(text) {
			text += endMarker // Its last lines would be taken for what sets sections apart.
		}
		sections = append(sections, text)
	}
	if o.Stdout != "" {
		add(">>> stdout", o.Stdout)
	}
	if o.Status != 0 {
		add(">>> error", o.Stderr)
	} else if o.Stderr != "" {
		add(">>> stderr", o.Stderr)
	}
	for _, name := range slices.Sorted(maps.Keys(o.Written)) {
		add(">>> file "+name, o.Written[name])
	}
	return sections
}

// String spells the outcome as a case would expect it.
func (o Outcome) String() string { return strings.Join(o.sections(), "") }

// expectOutput returns the expectation of some ">>>" sections in a row. Its spelling keeps the blank
// lines and comments between them: each stays above its section, or at the end if that is gone.
func expectOutput(text string, written []section) expectation {
	return expectation{start: written[0].start, end: written[len(written)-1].end, spell: func(o Outcome) string {
		sections := o.sections()
		if len(sections) == 0 {
			if written[0].marker+"\n" == nothingMarker && len(written) == 1 {
				return text[written[0].start:written[0].end]
			}
			sections = []string{nothingMarker}
		}
		above, orphans := make([]string, len(sections)), ""
		for i, s := range written[1:] {
			gap := text[written[i].end:s.start]
			marker, _, _ := strings.Cut(text[s.start:s.end], "\n")
			if at := slices.IndexFunc(sections, func(section string) bool { return strings.HasPrefix(section, marker+"\n") }); at >= 0 {
				above[at] += gap
			} else if strings.TrimSpace(gap) != "" {
				orphans += gap
			}
		}
		spelled := ""
		if written[0].marker+"\n" == nothingMarker && written[0].body != "" && sections[0] != nothingMarker {
			orphans = "\n" + written[0].body + orphans // Only comments can stand there.
		}
		for i, section := range sections {
			spelled += above[i] + section
		}
		return spelled + orphans
	}}
}

// expectSilence returns the expectation of steps that no ">>>" follows, in a case that has others.
func expectSilence(at int) expectation {
	return expectation{start: at, end: at, spell: Outcome.String}
}
