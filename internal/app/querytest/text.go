package querytest

import (
	"maps"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
)

// The markers, by their place in a case.
var (
	inputMarkers  = []string{"<<< run", "<<< explain", "<<< stdin", "<<< file", "<<< copy"}
	stepMarkers   = []string{"<<< insert", "<<< advance", "<<< close", "<<< wait", "<<< sql"}
	outputMarkers = []string{">>> stdout", ">>> error", ">>> stderr", ">>> file", ">>> nothing"}

	markersWithText = []string{"<<< stdin", "<<< file", "<<< insert", "<<< sql", ">>> stdout", ">>> error", ">>> stderr", ">>> file"}
	plainMarkers    = []string{"<<< stdin", "<<< sql", ">>> stdout", ">>> error", ">>> stderr", ">>> nothing"}
)

// parseText reads the cases in a stretch of text, each of which has the given files too.
func parseText(text string, within span, files map[string]string) ([]*Case, error) {
	sections := splitSections(text, within)
	shared := Case{setup: sections[0].body, files: map[string]string{}}
	maps.Copy(shared.files, files)
	untilCase := func(sections []section) int {
		if at := slices.IndexFunc(sections, func(s section) bool { return s.marker == "===" }); at >= 0 {
			return at
		}
		return len(sections)
	}
	first := untilCase(sections)
	for _, s := range sections[1:first] {
		if s.isOutput() {
			return nil, errorAt(s.line, "output belongs to a case; start one with === NAME")
		}
		if err := shared.add(s); err != nil {
			return nil, err
		}
	}
	var cases []*Case
	for rest := sections[first:]; len(rest) > 0; {
		next := 1 + untilCase(rest[1:])
		c, err := parseCase(text, shared, rest[:next])
		if err != nil {
			return nil, err
		}
		cases, rest = append(cases, c), rest[next:]
	}
	return cases, nil
}

// parseCase adds the sections of one case, from its "===", to what all cases share.
func parseCase(text string, c Case, sections []section) (*Case, error) {
	c.Name, c.Line, c.script = sections[0].argument, sections[0].line, sections[0].body
	c.files, c.copies, c.steps = maps.Clone(c.files), slices.Clone(c.copies), slices.Clone(c.steps)
	expect := func(e expectation) {
		e.outcome = len(c.expectations)
		c.expectations = append(c.expectations, e)
	}
	var output []section
	for i, s := range sections[1:] {
		if slices.Contains(inputMarkers, s.marker) && slices.ContainsFunc(sections[:i+1], section.isOutput) {
			return nil, errorAt(s.line, "%s cannot follow the output of a case", s.marker)
		}
		if err := c.add(s); err != nil {
			return nil, err
		}
		if s.isOutput() {
			output = append(output, s)
		} else if len(output) > 0 {
			expect(expectOutput(text, output))
			c.steps[len(c.steps)-1].followsOutput, output = true, nil
		}
	}
	switch end := sections[len(sections)-1].end; {
	case len(output) > 0:
		expect(expectOutput(text, output))
	case len(c.expectations) > 0:
		expect(expectSilence(end))
	default:
		c.expectsNothing = true
		expect(expectOutput(text, []section{{span: span{start: end, end: end}}}))
	}
	if !slices.ContainsFunc(c.steps, func(s step) bool { return s.stream != "" }) {
		for _, s := range c.steps {
			if s.marker == "<<< advance" || s.marker == "<<< close" {
				return nil, errorAt(s.line, "%s needs a stream's name, since no other step gives one", s.marker)
			}
		}
	}
	if c.explain && len(c.steps) > 0 {
		return nil, errorAt(c.Line, "<<< explain runs nothing, so its case can have no steps")
	}
	if c.stdin != "" && len(c.steps) > 0 {
		return nil, errorAt(c.Line, "a case with steps has no standard input; give those rows with <<< insert")
	}
	return &c, nil
}

// add checks a section, and takes in the input or the step that it gives.
func (c *Case) add(s section) error {
	if err := s.check(); err != nil {
		return err
	}
	switch s.marker {
	case "<<< run", "<<< explain":
		c.explain, c.flags = s.marker == "<<< explain", splitWords(s.argument)
	case "<<< stdin":
		c.stdin = s.body
	case "<<< file":
		c.files[s.argument] = s.body
	case "<<< copy":
		c.copies = append(c.copies, splitWords(s.argument)...)
	}
	if !slices.Contains(stepMarkers, s.marker) {
		return nil
	}
	step, err := parseStep(s)
	c.steps = append(c.steps, step)
	return err
}

// check finds what is wrong with a section wherever it stands.
func (s section) check() error {
	switch markers := slices.Concat(inputMarkers, stepMarkers, outputMarkers); {
	case s.marker+"\n" == endMarker:
		return errorAt(s.line, "%s must follow output, and stand alone on its line", s.marker)
	case !slices.Contains(markers, s.marker):
		hint := diag.DidYouMean(s.marker, markers)
		if hint == "" {
			hint = "the markers are " + strings.Join(markers, ", ")
		}
		return errorAt(s.line, "there is no marker %s\nhint: %s", diag.Excerpt(s.marker), hint)
	case s.hasText() && !slices.Contains(markersWithText, s.marker):
		return errorAt(s.line, "%s takes no text; a script goes under === NAME, and a comment starts with --", s.marker)
	case s.argument != "" && slices.Contains(plainMarkers, s.marker):
		return errorAt(s.line, "%s stands alone on its line", s.marker)
	case s.argument == "" && slices.Contains([]string{"<<< file", ">>> file", "<<< copy", "<<< insert"}, s.marker):
		return errorAt(s.line, "%s needs a name after it", s.marker)
	}
	return nil
}
