package csv

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/format/decode"
	"github.com/streamsql/streamsql/internal/format/jsonl"
)

// sniffer finds where a table starts from the look of a file's first lines, when no column is known.
// The last of those lines are taken to be records, and say what shape a record has.
type sniffer struct {
	config *settings
	values decode.ValueReader
	text   []byte
	whole  bool // the text is all of the file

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
func sniff(text []byte, whole bool, dialects []dialect, config *settings) (heading, *decode.Fault) {
	var best *sniffer
	most := -1.0
	for i, d := range dialects {
		s := &sniffer{config: config, values: decode.NewValueReader(config.Config), text: text, whole: whole}
		share := s.read(d)
		// Our own files, like most, quote only the usual delimiter. So in one of a single column the others may be text.
		if share > 0 && i > 0 && len(s.lines[0].fields) == 1 && !s.hasValuesUnderNames() {
			share = 0
		}
		if share > most || share == most && share > 0 && best.lines[0].delimiter == ',' && (d.delimiter == '\t' || best.commasAreDecimal()) {
			best, most = s, share
		}
	}
	if len(best.lines) == 0 {
		return heading{}, nil
	}
	first := text[best.lines[0].start:best.lines[0].end]
	if len(dialects) > 1 && (jsonl.IsObject(first) || bytes.HasPrefix(first, []byte("[{"))) {
		return heading{}, holdsJSON()
	}
	return best.heading()
}

// read splits the lines. It returns the share of their bytes that are in lines with the usual number of
// fields, or 0 if that is one.
func (s *sniffer) read(d dialect) (share float64) {
	for at, afterBlank := 0, false; at < len(s.text) && len(s.lines) < sniffedLines; {
		end := at + bytes.IndexByte(s.text[at:], '\n') + 1
		if isComment, mayBeRecord := s.config.comment(s.text[at:end]); mayBeRecord && len(s.comments) < sniffedLines {
			s.comments = append(s.comments, d.line(s.text[:end], at))
		} else if decode.IsBlank(s.text[at:end], d.delimiter) {
			afterBlank = true
		} else if !isComment {
			l := d.line(s.text, at)
			if l.fields == nil && !s.whole && len(s.lines) > 0 { // The text may end inside its quotes.
				break
			}
			s.lines, afterBlank, end = append(s.lines, topLine{l, afterBlank}), false, l.end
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
	alike, alikeBytes, allBytes := 0, 0, 0
	for _, l := range s.lines {
		if allBytes += l.end - l.start; len(l.fields) == width {
			alike, alikeBytes = alike+1, alikeBytes+l.end-l.start
		}
	}
	if width < 2 || len(s.lines[0].fields) == 1 && (alike < 2 || len(last[len(last)-1].fields) == 1 && 2*alike < len(s.lines)) {
		s.reach = 1
		return 0
	}
	return float64(alikeBytes) / float64(allBytes)
}

// hasValuesUnderNames reports whether the lines have a header that its records prove, or titles in words above one.
func (s *sniffer) hasValuesUnderNames() bool {
	full := max(0, slices.IndexFunc(s.lines, s.isFull))
	return s.holdsNames(full) && (s.headsValues(full) || s.lines[full].afterBlank && strings.Contains(s.lines[0].fields[0], " "))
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
		if s.text[i] == ',' && (i == last.start || !decode.IsDigit(s.text[i-1]) || !decode.IsDigit(s.text[i+1])) {
			return false
		}
	}
	return true
}

func (s *sniffer) heading() (heading, *decode.Fault) {
	at := 0
	if s.config.Header != NoHeader {
		var isSure bool
		if at, isSure = s.firstOfTable(); !isSure && s.config.Header == DetectHeader {
			return heading{}, decode.Faultf("if it is the header, set header = true; if not, set skip_rows to the number of lines above the header",
				"the line %s may be the header, or a title above it", diag.Quote(string(bytes.TrimSpace(s.text[s.lines[at].start:s.lines[at].end]))))
		}
	}
	h := heading{line: s.lines[at].line, hasValues: s.headsValues(at)}
	h.isHeader = s.config.Header == WithHeader || s.config.Header == DetectHeader && s.holdsNames(at)
	if h.fields == nil && bytes.Contains(s.text[h.start:h.end], []byte(`\"`)) {
		return h, decode.Faultf(setEscape, "the first line is not valid CSV")
	} else if h.fields == nil {
		return h, decode.Faultf("look for a stray quote in it, or pass it with skip_rows", "the first line is not valid CSV")
	}
	for _, comment := range slices.Backward(s.comments) {
		switch {
		case comment.end != h.start || len(comment.fields) != len(h.fields):
		case !h.isHeader && (slices.ContainsFunc(comment.fields, s.values.IsValue) || s.config.Header == NoHeader):
			h.line = comment
		case h.isHeader && !h.hasValues && s.config.Header == DetectHeader:
			return h, commentInDoubt(s.text[comment.start:comment.end])
		}
	}
	return h, nil
}

// firstOfTable returns the first line after the titles. It passes over no line that could be a record or
// the header, unless the lines below show that it is neither. Where they only suggest so, it is not sure.
func (s *sniffer) firstOfTable() (at int, isSure bool) {
	full := max(0, slices.IndexFunc(s.lines, s.isFull))
	for i := full + 1; i < min(len(s.lines)-1, headerLines); i++ {
		// What looked like a table may be a list of details about the one that starts here.
		isApart := s.lines[i].afterBlank
		if (isApart || !s.holdsNames(full)) && s.isFull(s.lines[i]) && s.holdsNames(i) && s.headsValues(i) && !s.hasRecordAbove(i) {
			if s.holdsNames(full) && s.reach > 1 && !slices.ContainsFunc(s.lines[full:i], s.hasValue) {
				return full, false
			}
			if isApart || i < full+usualLines && s.hasOtherValues(full, i+1) {
				full = i
			}
		}
	}
	above, line := s.lines[:full], s.lines[full]
	firstWide := slices.IndexFunc(above, func(l topLine) bool { return !l.isLone() })
	if s.holdsNames(full) || s.config.Header == WithHeader && firstWide < 0 {
		switch {
		case full == 0 || s.headsValues(full) || line.afterBlank:
			return full, true
		case firstWide >= 0 || line.padded:
			return max(firstWide, 0), true
		case len(above[0].fields) > 1: // A spreadsheet pads a title just as it does a header with one name.
			return 0, false
		}
		return full, true
	}
	best, most := -1, 1
	for i, l := range above {
		if filled, _ := l.filled(); filled > most && s.holdsNames(i) {
			best, most = i, filled
		}
	}
	switch {
	case best >= 0:
		return best, true
	case firstWide < 0 && line.afterBlank && len(s.lines[0].fields) == 1:
		return full, true
	}
	return 0, true
}

// isFull reports whether a line is as long as a usual record, and mostly filled.
func (s *sniffer) isFull(l topLine) bool {
	filled, reach := l.filled()
	return reach >= s.reach && 2*filled+1 > s.reach
}

func (s *sniffer) hasValue(l topLine) bool { return slices.ContainsFunc(l.fields, s.values.IsValue) }

// holdsNames reports whether a line could be a header. It may have values only if they are labels that the next
// line lacks: a run of years, a count such as 0, 1, 2, or dates above numbers.
func (s *sniffer) holdsNames(i int) bool {
	if !s.hasValue(s.lines[i]) {
		return true
	}
	if i+1 == len(s.lines) || s.values.IsValue(s.lines[i].fields[0]) {
		return i+1 < len(s.lines) && s.isRun(i) == years && s.isRun(i+1) != years
	}
	run := s.isRun(i)
	return run != noRun && s.isRun(i+1) != run && (run == years || s.lines[i].fields[0] == "" || s.headsValues(i)) || s.hasOtherValues(i, i+1) && s.isWide(i)
}

// run is what the values of a line are, if they are labels.
type run uint8

const (
	noRun run = iota
	years
	counting
)

func (s *sniffer) isRun(i int) run {
	var numbers []int
	for _, text := range s.lines[i].fields {
		if n, err := strconv.Atoi(text); err == nil {
			numbers = append(numbers, n)
		} else if s.values.IsValue(text) {
			return noRun
		}
	}
	last, longestStep := len(numbers)-1, 0
	for k := range last {
		if numbers[k+1] <= numbers[k] {
			return noRun
		}
		longestStep = max(longestStep, numbers[k+1]-numbers[k])
	}
	switch {
	case last < 1:
	case numbers[0] >= 1900 && numbers[last] <= 2100 && longestStep <= 10:
		return years
	case (numbers[0] == 0 || numbers[0] == 1) && longestStep == 1:
		return counting
	}
	return noRun
}

// isWide reports whether a line has several values, which a detail such as "Made,2026-01-05" has not.
func (s *sniffer) isWide(i int) bool {
	first := slices.IndexFunc(s.lines[i].fields, s.values.IsValue)
	return slices.ContainsFunc(s.lines[i].fields[first+1:], s.values.IsValue)
}

// hasOtherValues reports whether each value of one line is of another kind than a value below it in a later line.
func (s *sniffer) hasOtherValues(i, later int) bool {
	below := s.lines[later].fields
	for column, text := range s.lines[i].fields {
		if kind := s.values.KindOf(text); kind != types.KindText && (column >= len(below) || !s.values.IsValue(below[column]) || s.values.KindOf(below[column]) == kind) {
			return false
		}
	}
	return true
}

// headsValues reports whether a line has a word in a column where the next lines have values, and hardly a word.
func (s *sniffer) headsValues(i int) bool {
	isWord := func(text string) bool { return text != "" && !decode.IsMissing(text) && !s.values.IsValue(text) }
	for column, name := range s.lines[i].fields {
		values, words := 0, 0
		for _, l := range s.lines[i+1 : min(i+1+usualLines, len(s.lines))] {
			switch {
			case column >= len(l.fields) || l.fields[column] == name: // The header comes again where files were joined.
			case s.values.IsValue(l.fields[column]):
				values++
			case isWord(l.fields[column]):
				words++
			}
		}
		if isWord(name) && values > 2*words { // A row of units, or a total, does not count against it.
			return true
		}
	}
	return false
}

// hasRecordAbove reports whether some line above one has the same kinds of value as the line below it.
func (s *sniffer) hasRecordAbove(i int) bool {
	return slices.ContainsFunc(s.lines[:i], func(l topLine) bool {
		return slices.EqualFunc(l.fields, s.lines[i+1].fields, func(a, b string) bool { return s.values.KindOf(a) == s.values.KindOf(b) })
	})
}
