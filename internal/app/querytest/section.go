package querytest

import "strings"

// span is a stretch of a file's text, in whole lines.
type span struct {
	start, end int // in bytes
	line       int // the number of its first
}

// section is a marker and the text under it. The blank lines and comments that follow are no part of it.
type section struct {
	span
	marker, argument string // as in "<<< file" and "s.csv"
	body             string
}

func isMarker(line string) bool {
	return strings.HasPrefix(line, "=== ") || strings.HasPrefix(line, "<<< ") || strings.HasPrefix(line, ">>> ")
}

func isComment(line string) bool { return strings.HasPrefix(line, "-- ") || line == "--\n" }

// splitSections starts with a section that has no marker, for the text before the first.
// A ">>> end" goes to the section before it, with all that lies between them.
func splitSections(text string, within span) []section {
	sections := []section{{span: span{within.start, within.start, within.line}}}
	start, number := within.start, within.line
	for line := range strings.Lines(text[within.start:within.end]) {
		end, last := start+len(line), &sections[len(sections)-1]
		switch {
		case line == endMarker && last.isOutput():
			last.end = end
		case isMarker(line):
			marker, argument, _ := strings.Cut(strings.TrimSpace(line), " ")
			if argument = strings.TrimSpace(argument); marker != "===" {
				word, rest, _ := strings.Cut(argument, " ")
				marker, argument = marker+" "+word, strings.TrimSpace(rest)
			}
			sections = append(sections, section{span: span{start, end, number}, marker: marker, argument: argument})
		case line == "\n", isComment(line) && last.end < start:
		default:
			last.end = end
		}
		start, number = end, number+1
	}
	for i := range sections {
		s := &sections[i]
		if s.body = text[s.start:s.end]; i > 0 {
			_, s.body, _ = strings.Cut(s.body, "\n")
		}
	}
	return sections
}

func (s section) isOutput() bool { return strings.HasPrefix(s.marker, ">>> ") }

// hasText tells whether there is more under the marker than comments.
func (s section) hasText() bool {
	for line := range strings.Lines(s.body) {
		if strings.TrimSpace(line) != "" && !isComment(line) {
			return true
		}
	}
	return false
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
