package decode

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
)

// sniffer finds where a table starts from the look of a file's first lines, when no column is known.
// The last of those lines are taken to be records, and say what shape a record has.
type sniffer struct {
	config *Config
	values valueReader
	text   []byte

	lines    []topLine // without comments and blank lines
	comments []line    // those that could be records, too
	reach    int       // the fields of a usual record, up to the last that is not empty
}

type topLine struct {
	line
	afterBlank bool
}

const (
	sniffedLines = 2 * headerLines
	usualLines   = 10
)

// sniff finds the heading in the first lines of a file. One that has no fields means that there are no lines.
func sniff(text []byte, dialects []dialect, config *Config) (heading, *Fault) {
	var best *sniffer
	most := -1
	for _, d := range dialects {
		s := &sniffer{config: config, values: newValueReader(config), text: text}
		alike := s.read(d)
		if alike > most || alike == most && alike > 0 && best.lines[0].delimiter == ',' && (d.delimiter == '\t' || best.commasAreDecimal()) {
			best, most = s, alike
		}
	}
	if len(best.lines) == 0 {
		return heading{}, nil
	}
	first := text[best.lines[0].start:best.lines[0].end]
	if len(dialects) > 1 && (isJSONObject(first) || bytes.HasPrefix(first, []byte("[{"))) {
		return heading{}, holdsJSON()
	}
	return best.heading()
}

// read splits the lines, and returns how many have the usual number of fields, if that is above one.
func (s *sniffer) read(d dialect) (alike int) {
	for at, afterBlank := 0, false; at < len(s.text) && len(s.lines) < sniffedLines; {
		end := at + bytes.IndexByte(s.text[at:], '\n') + 1
		if isComment, mayBeRecord := s.config.comment(s.text[at:end]); mayBeRecord {
			s.comments = append(s.comments, d.line(s.text[:end], at))
		} else if isBlank(s.text[at:end], d.delimiter) {
			afterBlank = true
		} else if !isComment {
			s.lines, afterBlank = append(s.lines, topLine{d.line(s.text, at), afterBlank}), false
			end = s.lines[len(s.lines)-1].end
		}
		at = end
	}
	if len(s.lines) == 0 { // Then all are records.
		for _, l := range s.comments {
			s.lines = append(s.lines, topLine{line: l})
		}
		s.comments = nil
	}
	last := s.lines[max(0, len(s.lines)-usualLines):]
	width := usual(last, func(l topLine) int { return len(l.fields) })
	s.reach = usual(last, func(l topLine) int { _, reach := l.filled(); return reach })
	for _, l := range s.lines {
		if len(l.fields) == width {
			alike++
		}
	}
	if len(s.lines) == 0 || width < 2 || len(s.lines[0].fields) == 1 && len(last[len(last)-1].fields) == 1 && 2*alike < len(s.lines) {
		s.reach = 1
		return 0
	}
	return alike
}

// usual returns the most frequent measure of the lines that is above one, and of several the largest.
func usual(lines []topLine, measure func(topLine) int) int {
	best, counts := 1, map[int]int{}
	for _, l := range lines {
		if n := measure(l); n > 1 {
			if counts[n]++; cmp.Or(counts[n]-counts[best], n-best) > 0 {
				best = n
			}
		}
	}
	return best
}

// commasAreDecimal reports whether each comma of the last line stands between digits, as in tea;2,5.
func (s *sniffer) commasAreDecimal() bool {
	last := s.lines[len(s.lines)-1]
	for i := last.start; i < last.end; i++ {
		if s.text[i] == ',' && (i == last.start || !isDigit(s.text[i-1]) || !isDigit(s.text[i+1])) {
			return false
		}
	}
	return true
}

func (s *sniffer) heading() (heading, *Fault) {
	at := 0
	if s.config.Header != NoHeader {
		at = s.firstOfTable()
	}
	h := heading{line: s.lines[at].line, hasValues: s.standsOverValues(at)}
	h.isHeader = s.config.Header == WithHeader || s.config.Header == DetectHeader && s.holdsNames(at)
	if h.fields == nil {
		return h, faultf("look for a stray quote in it, or pass it with skip_rows", "the first line is not valid CSV")
	}
	for _, comment := range slices.Backward(s.comments) {
		switch {
		case comment.end != h.start || len(comment.fields) != len(h.fields):
		case !h.isHeader && (slices.ContainsFunc(comment.fields, s.values.isValue) || s.config.Header == NoHeader):
			h.line = comment
		case h.isHeader && !h.hasValues && s.config.Header == DetectHeader:
			return h, commentInDoubt(s.text[comment.start:comment.end])
		}
	}
	return h, nil
}

// firstOfTable returns the first line after the titles. It passes over no line that could be a record or
// the header, unless the lines below show that it is neither.
func (s *sniffer) firstOfTable() int {
	full := max(0, slices.IndexFunc(s.lines, s.isFull))
	for i := full + 1; i < min(len(s.lines)-1, headerLines); i++ {
		if s.lines[i].afterBlank && s.isFull(s.lines[i]) && s.holdsNames(i) && s.standsOverValues(i) && !s.hasRecordAbove(i) {
			full = i // What looked like a table was a list of details about it.
		}
	}
	above, line := s.lines[:full], s.lines[full]
	firstWide := slices.IndexFunc(above, func(l topLine) bool { return !l.isLone() })
	if s.holdsNames(full) || s.config.Header == WithHeader && firstWide < 0 {
		if s.standsOverValues(full) || line.afterBlank || firstWide < 0 && !line.padded {
			return full
		}
		return max(firstWide, 0)
	}
	best, most := -1, 1
	for i, l := range above {
		if filled, _ := l.filled(); filled > most && s.holdsNames(i) {
			best, most = i, filled
		}
	}
	switch {
	case best >= 0:
		return best
	case firstWide < 0 && line.afterBlank && len(s.lines[0].fields) == 1:
		return full
	}
	return 0
}

// isFull reports whether a line is as long as a usual record, and mostly filled.
func (s *sniffer) isFull(l topLine) bool {
	filled, reach := l.filled()
	return reach >= s.reach && 2*filled+1 > s.reach
}

// holdsNames reports whether a line could be a header: it has no value, or else only a run of years.
func (s *sniffer) holdsNames(i int) bool {
	if !slices.ContainsFunc(s.lines[i].fields, s.values.isValue) {
		return true
	}
	return s.hasOnlyYears(i) && i+1 < len(s.lines) && !s.hasOnlyYears(i+1)
}

func (s *sniffer) hasOnlyYears(i int) bool {
	years, last := 0, 1899
	for _, text := range s.lines[i].fields {
		if !s.values.isValue(text) {
			continue
		}
		year, err := strconv.Atoi(text)
		if err != nil || year <= last || year > 2100 || years > 0 && year > last+10 {
			return false
		}
		years, last = years+1, year
	}
	return years > 1
}

// standsOverValues reports whether a line has a word in a column where a later line has a value.
func (s *sniffer) standsOverValues(i int) bool {
	for column, name := range s.lines[i].fields {
		hasValue := func(l topLine) bool { return column < len(l.fields) && s.values.isValue(l.fields[column]) }
		if name != "" && !isMissing(name) && !s.values.isValue(name) && slices.ContainsFunc(s.lines[i+1:min(i+1+usualLines, len(s.lines))], hasValue) {
			return true
		}
	}
	return false
}

// hasRecordAbove reports whether some line above one has the same kinds of value as the line below it.
func (s *sniffer) hasRecordAbove(i int) bool {
	return slices.ContainsFunc(s.lines[:i], func(l topLine) bool {
		return slices.EqualFunc(l.fields, s.lines[i+1].fields, func(a, b string) bool { return s.values.kindOf(a) == s.values.kindOf(b) })
	})
}
