package csv

import (
	"bytes"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/format/decode"
	"github.com/streamsql/streamsql/internal/format/jsonl"
)

// headerSearch looks for the header that names the columns of a list. It reads no further than the line
// that decides.
type headerSearch struct {
	*input
	names  *decode.NameIndex
	values decode.ValueReader

	lines    int    // so far, besides comments and blank ones
	first    []line // the readings of the first
	record   *line  // the first, if it reads as a record
	hasValue bool   // that record has one which is not text
	partial  *line  // the first that names some columns, but not all
	comment  *line  // the last comment that names all columns
	fitting  []byte // for each line, the delimiters that give it the right number of fields
	start    int    // of the first line that is no comment
}

// startListed finds the delimiter and the header of a file whose columns are listed.
func (in *input) startListed() *decode.Fault {
	s := headerSearch{input: in, names: decode.IndexFields(in.config.Fields), values: decode.NewValueReader(in.config.Config)}
	most := headerLines
	if in.File.Live {
		most = liveHeaderLines
	}
	for at, decided, afterBlank := 0, false, false; !decided && s.lines < most && at-s.start <= headerBytes && at < commentBytes; {
		end, fault := in.PeekRecord(at, decode.LineSplitter{})
		if fault != nil && s.lines == 0 {
			return fault
		}
		if end == at {
			break
		}
		text := in.Pending[at:end]
		if isComment, mayBeRecord := in.config.comment(text); isComment {
			s.noteComment(at, end, mayBeRecord)
		} else if len(bytes.Trim(text, ",;| \t\r\n")) > 0 {
			readings, fault := s.readings(at)
			if fault != nil {
				return fault
			}
			if header, named := s.bestHeader(readings); named == len(in.config.Fields) && in.config.Header != NoHeader && (!s.hasValue || s.lines == 1 || afterBlank) {
				return s.useHeader(header)
			}
			end, decided, afterBlank = widest(readings).end, s.noteLine(readings), false
		} else {
			afterBlank = true
		}
		at = end
	}
	return s.withoutHeader()
}

// readings splits the line at an offset by the first delimiter, and by each other one that it holds.
func (s *headerSearch) readings(at int) (all []line, _ *decode.Fault) {
	end, _ := s.PeekRecord(at, decode.LineSplitter{})
	text, dialects := s.Pending[at:end], s.dialects()
	switch {
	case s.lines > 0:
	case bytes.IndexByte(text, 0) >= 0 && bytes.Count(text, []byte{0}) >= len(text)/3:
		why := s.Layout.CheckText("the first line", string(text))
		return nil, why.Fault()
	case len(dialects) > 1 && len(s.config.Fields) > 1 && jsonl.IsObject(text):
		return nil, holdsJSON() // Cut at its commas, it could pass for a record of TEXT fields.
	}
	for i, d := range dialects {
		if i > 0 && bytes.IndexByte(text, d.delimiter) < 0 {
			continue
		}
		l, found, fault := s.peekLine(d, at)
		if fault != nil && s.lines == 0 {
			return nil, fault
		}
		if !found {
			l = line{dialect: d, start: at, end: end}
		}
		if i == 0 || len(l.fields) > 1 {
			all = append(all, l)
		}
	}
	return all, nil
}

func (s *headerSearch) noteComment(at, end int, mayBeRecord bool) {
	if s.lines > 0 {
		return
	}
	var readings []line
	for _, d := range s.dialects() {
		l := d.line(withLineEnd(s.Pending[:end:end]), at)
		readings = append(readings, l)
	}
	header, named := s.bestHeader(readings)
	if named == len(s.config.Fields) {
		s.comment = &header
	} else if record, _ := s.bestRecord(readings); mayBeRecord && record != nil && s.record == nil {
		s.record = record
	}
	if s.record == nil {
		s.start = end
	}
}

// noteLine takes a line that is not the header, and reports whether there can be none after it.
func (s *headerSearch) noteLine(readings []line) (decided bool) {
	s.lines++
	for _, l := range readings {
		if _, reach := l.filled(); len(l.fields) == len(s.config.Fields) || len(l.fields) == len(s.config.Fields)+1 && reach < len(l.fields) {
			s.fitting = append(s.fitting, l.delimiter)
		}
	}
	header, named := s.bestHeader(readings)
	if s.config.Header != NoHeader && named > 0 && s.partial == nil && s.lines <= liveHeaderLines && (s.lines == 1 || s.record == nil) {
		if s.partial = &header; s.File.Live && !header.isLone() {
			return true
		}
	}
	if s.lines > 1 {
		return false
	}
	s.first = readings
	record, hasValue := s.bestRecord(readings)
	if record == nil || s.config.Header == WithHeader || s.partial != nil {
		return s.config.Header == NoHeader && len(s.dialects()) == 1
	}
	if s.record == nil {
		s.record = record
	}
	// It may still be a title that a spreadsheet has padded, or a detail such as an account's number.
	s.hasValue = hasValue
	return len(s.config.Fields) == 1 || s.config.Header == NoHeader || s.File.Live && (hasValue || !record.isLone())
}

// bestHeader returns the reading that names the most columns, and their number.
func (s *headerSearch) bestHeader(readings []line) (best line, most int) {
	for _, l := range readings {
		named := map[int]bool{}
		for _, name := range l.fields {
			if number, _ := s.names.Find(name); number >= 0 {
				named[number] = true
			}
		}
		if len(named) > most || len(named) == most && len(l.fields) > len(best.fields) {
			best, most = l, len(named)
		}
	}
	return best, most
}

// bestRecord returns the reading that is a record, if there is one, and whether it has a value that is
// not text. Unused fields count too, so that the layout of a file does not depend on the query.
func (s *headerSearch) bestRecord(readings []line) (best *line, hasValue bool) {
	fields := s.config.Fields
	for _, l := range readings {
		_, reach := l.filled()
		fits := reach <= len(fields) && (len(l.fields) == len(fields) || len(l.fields) == len(fields)+1)
		valued, hasDecimalComma := false, false
		for i := 0; fits && i < len(fields); i++ {
			if text := l.fields[i]; fields[i].Type.Kind != types.KindText && !s.config.IsNull(text) {
				fits, valued = s.values.Reads(fields[i].Type, text), true
				hasDecimalComma = hasDecimalComma || fields[i].Type.IsNumber() && strings.Contains(text, ",")
			}
		}
		// The line tea;2,5 holds a price of 2.5, not an item called tea;2.
		if fits && (best == nil || hasDecimalComma) {
			best, hasValue = &l, valued
		}
	}
	return best, hasValue
}

// withoutHeader ends a search in which no line has named all columns.
func (s *headerSearch) withoutHeader() *decode.Fault {
	fields := s.config.Fields
	switch {
	case s.partial != nil:
		return s.useHeader(*s.partial)
	case s.config.Header == WithHeader && len(s.first) > 0:
		s.Skip(s.first[0].start)
		return s.missingColumn(0, widest(s.first).fields)
	case s.comment != nil && s.config.Header == DetectHeader && len(s.first) > 0:
		// Going by position is safe only if the comment has the columns in the same order.
		if positions, _ := decode.MatchNames(fields, s.comment.fields); !slices.Equal(positions, inOrder(len(s.comment.fields))) {
			s.Skip(s.comment.start)
			return commentInDoubt(s.Pending[:s.comment.end-s.comment.start])
		}
	}
	start := line{start: s.start, fields: make([]string, len(fields))}
	if s.record != nil {
		start.dialect = s.record.dialect
	} else {
		start.dialect = slices.MaxFunc(s.dialects(), func(a, b dialect) int {
			return bytes.Count(s.fitting, []byte{a.delimiter}) - bytes.Count(s.fitting, []byte{b.delimiter})
		})
	}
	fault := s.useHeading(heading{line: start})
	s.csv.positions = inOrder(len(fields))
	return fault
}

// useHeader matches the columns with a header.
func (s *headerSearch) useHeader(header line) *decode.Fault {
	fields := s.config.Fields
	if s.partial == nil || header.start != s.partial.start {
		header = s.withRowNames(header)
	}
	positions, repeated := decode.MatchNames(fields, header.fields)
	missing := slices.Index(positions, -1)
	var spare []string
	for position, name := range header.fields {
		if !slices.Contains(positions, position) && name != "" {
			spare = append(spare, name)
		}
	}
	if s.config.Inferred && len(spare) > 0 { // They come from a source before this one.
		return s.config.NoteNewColumn(spare[0], true).Fault()
	}
	if s.config.Partial && spare == nil && (s.config.Time < 0 || positions[s.config.Time] >= 0) {
		missing = -1
	}
	if missing < 0 && repeated < 0 {
		hasValues := slices.ContainsFunc(fields, func(f decode.Field) bool { return f.Type.Kind != types.KindText })
		fault := s.useHeading(heading{header, true, hasValues})
		s.csv.positions = positions
		return fault
	}
	s.Skip(header.start)
	if why := s.Layout.CheckText("the header", strings.Join(header.fields, ", ")); why.Cause != "" {
		return why.Fault()
	}
	if missing < 0 {
		return decode.Faultf("rename one of them in the file", "the header has two fields for the column %s", fields[repeated].Name)
	}
	fault := s.missingColumn(missing, header.fields)
	if near := diag.DidYouMean(fields[missing].Name, spare); near != "" {
		fault.Hint = near
	}
	return fault
}

func (in *input) missingColumn(field int, header []string) *decode.Fault {
	return decode.Faultf("declare the columns as the header names them, or match by position with header = false (and skip_rows to pass a header)",
		"the header lacks the column %s of %s; it has %s",
		in.config.Fields[field].Name, in.config.Name, diag.Quote(strings.Join(header, ", ")))
}
