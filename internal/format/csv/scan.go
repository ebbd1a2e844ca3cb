package csv

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/format/decode"
	"github.com/streamsql/streamsql/internal/format/jsonl"
	"github.com/streamsql/streamsql/internal/format/marks"
)

// layout is what the start of a file says about its rows.
type layout struct {
	dialect
	positions []int // where in a record each field of the schema is, or -1 if the file lacks it

	// A record has from least to most fields, of which any after the first width must be empty.
	least, width, most int

	header      string // its line, if there is one
	hasValues   bool   // no record can equal the header, so a line that does is where files were joined
	hasNullRows bool   // a line of bare delimiters is a row of NULLs, and not blank
}

// scanner cuts a block of CSV into cells. It finds all delimiters, newlines and quotes at once,
// groups those outside quotes into records, and then picks out the used fields column by column.
// A record with anything unusual about it is read by dialect.record instead.
type scanner struct {
	layout *decode.Layout
	file   *layout // of that
	config *settings

	// bounds has for each usual row the offsets of the bytes around its fields, side by side.
	bounds []int32
	// firsts holds for each row the index in bounds of the byte before it, or else ^i for unusual[i].
	firsts  []int32
	unusual []decode.Span // of fields, for each such row; empty if it is bad
	fields  []field       // of those rows

	hasQuotes  bool
	plainUntil int // up to this offset, quotes are text
}

func (s *scanner) Scan(t *decode.Table) int32 {
	s.file = s.layout.Own.(*layout)
	lines := s.findRecords(t)
	for i, field := range s.config.Fields {
		if field.Used {
			t.Cells[i] = decode.Resized(t.Cells[i], len(t.Rows))
			s.pickColumn(t, t.Cells[i], s.file.positions[i])
		}
	}
	return lines
}

// findRecords fills t.rows and returns the number of lines.
func (s *scanner) findRecords(t *decode.Table) (line int32) {
	if !bytes.HasSuffix(t.Text, []byte{'\n'}) {
		t.Text = append(t.Text, '\n')
	}
	text, file := t.Text, s.file
	s.firsts, s.unusual, s.fields, s.plainUntil, s.hasQuotes = s.firsts[:0], s.unusual[:0], s.fields[:0], 0, false
	if file.padded || file.escape != 0 && bytes.IndexByte(text, file.escape) >= 0 {
		for start := 0; start < len(text); {
			start, line = s.addUnusual(t, start, line)
		}
		return line
	}
	var uncommon int
	s.bounds, uncommon = marks.Set{Common: file.delimiter, Rare: '"', From: '\n', Through: '\n'}.Append(append(s.bounds[:0], -1), text)
	if s.findRegular(t, uncommon) {
		return int32(uncommon)
	}
	marks, delimiter := s.bounds, file.delimiter
	for next := 1; next < len(marks); next++ {
		first := next - 1
		for text[marks[next]] == delimiter {
			next++
		}
		last, usual := next, true
		if text[marks[next]] == '"' {
			last, next, usual = s.dropQuoted(text, next)
			s.hasQuotes = true
		}
		at := decode.WithoutReturn(text, decode.Span{Start: marks[first] + 1, End: marks[next]})
		if fields := last - first; usual && (fields == file.width || fields == file.most && marks[first+file.width]+int32(fields-file.width) == at.End) &&
			!s.mayBeNoRecord(text[at.Start:at.End]) {
			t.Rows, s.firsts = append(t.Rows, decode.Row{Span: at, Line: line}), append(s.firsts, int32(first))
			line++
			continue
		}
		var end int
		for end, line = s.addUnusual(t, int(marks[first]+1), line); int(marks[next]) < end-1; {
			next++
		}
	}
	return line
}

// findRegular is findRecords for a block of so many lines that all have just their delimiters for marks. It does nothing to any other.
func (s *scanner) findRegular(t *decode.Table, lines int) bool {
	text, bounds, width := t.Text, s.bounds, s.file.width
	if lines*width != len(bounds)-1 {
		return false
	}
	rows, firsts := decode.Resized(t.Rows, lines), decode.Resized(s.firsts, lines)
	header, delimiter, start := int32(len(s.file.header)), s.file.delimiter, int32(0)
	for i, first := 0, 0; i < len(rows); i, first = i+1, first+width {
		end := bounds[first+width]
		if text[end] != '\n' {
			return false
		}
		at := decode.WithoutReturn(text, decode.Span{Start: start, End: end})
		if c := text[start]; (c <= ' ' || c == delimiter || c == decode.ByteOrderMark[0] || at.End-start == header) && s.mayBeNoRecord(text[start:at.End]) {
			return false
		}
		rows[i], firsts[i], start = decode.Row{Span: at, Line: int32(i)}, int32(first), end+1
	}
	t.Rows, s.firsts = rows, firsts
	return true
}

// dropQuoted goes on through a record from its first quote, and moves its bounds together over the marks that
// are in quotes. It returns where the last bound now is, and where that mark was. It stops short unless each
// quote is part of a field that lies on one line and has nothing around it.
func (s *scanner) dropQuoted(text []byte, next int) (last, newline int, usual bool) {
	marks := s.bounds
	if s.file.quoting == NoQuotes || int(marks[next]) < s.plainUntil {
		return next, next, false
	}
	for last = next - 1; ; {
		mark := marks[next]
		if text[mark] != '"' {
			last++
			if marks[last] = mark; text[mark] == '\n' {
				return last, next, true
			}
			next++
		} else if mark != marks[last]+1 {
			return last, next, false
		} else if next, usual = skipQuoted(text, marks, next+1); !usual {
			return last, next, false
		}
	}
}

// skipQuoted passes the marks of a quoted field, from the one after its opening quote, and returns the
// mark that follows the field. It stops short unless the field lies on one line and ends with its quote.
func skipQuoted(text []byte, marks []int32, next int) (after int, usual bool) {
	for ; text[marks[next]] != '\n'; next++ {
		switch mark := marks[next]; {
		case text[mark] != '"':
		case text[mark+1] == '"':
			next++
		default:
			return next + 1, marks[next+1] == mark+1 || text[mark+1] == '\r' && text[mark+2] == '\n'
		}
	}
	return next, false
}

// mayBeNoRecord reports whether a line is blank, starts with a byte-order mark, or repeats the header.
func (s *scanner) mayBeNoRecord(line []byte) bool {
	return decode.IsBlank(line, s.file.delimiter) || line[0] == decode.ByteOrderMark[0] || string(line) == s.file.header
}

// addUnusual adds the record at an offset, if there is one. It returns the offset and the line after it.
func (s *scanner) addUnusual(t *decode.Table, from int, line int32) (int, int32) {
	text, file, first := t.Text, s.file, len(s.fields)
	start := from + decode.MarkSize(text[from:])
	end, why := s.read(text, start)
	at, fields := decode.WithoutReturn(text, decode.Span{Start: int32(start), End: int32(end)}), s.fields[first:]
	written := text[at.Start:at.End]
	isNullRow := file.hasNullRows && len(fields) == file.width && end-from == file.width-1
	if decode.IsBlank(written, file.delimiter) && !isNullRow || string(written) == file.header && (file.hasValues || start > from) {
		s.fields = s.fields[:first]
	} else {
		if isNullRow && file.width > 1 {
			s.config.Warn.NoteNullRow()
		}
		hasContent := func(f field) bool { return !decode.IsBlank(text[f.Start:f.End], ' ') }
		if why.Cause == "" && (len(fields) < file.least || len(fields) > file.most || slices.ContainsFunc(fields[min(file.width, len(fields)):], hasContent)) {
			why = s.wrongWidth(types.View(written), len(fields))
		}
		if why.Cause != "" {
			if file.escape == 0 && bytes.Contains(written, []byte(`\"`)) {
				why.Hint = setEscape
			}
			t.Reject(len(t.Rows), why)
			s.fields = s.fields[:first]
		}
		t.Rows, s.firsts = append(t.Rows, decode.Row{Span: at, Line: line}), append(s.firsts, ^int32(len(s.unusual)))
		s.unusual = append(s.unusual, decode.Span{Start: int32(first), End: int32(len(s.fields))})
	}
	return end + 1, line + int32(decode.CountLines(text[from:end+1]))
}

// read appends the fields of a record to s.fields, and returns the offset of its newline.
func (s *scanner) read(text []byte, start int) (end int, why decode.Problem) {
	d, first := s.file.dialect, len(s.fields)
	if start >= s.plainUntil {
		s.fields, end, why = d.record(s.fields, text, start)
		if !d.isLoose() || !hasPlainQuotes(text[start:end+1], s.file.width, why.Cause != "") {
			return end, why
		}
		s.fields, s.plainUntil = s.fields[:first], end
	}
	d.quoting = NoQuotes
	s.fields, end, why = d.record(s.fields, text, start)
	return end, why
}

func (s *scanner) wrongWidth(record string, fields int) decode.Problem {
	file, name := s.file, s.config.Name
	delimiter := diag.Quote(string(rune(file.delimiter)))
	why := decode.Problem{Cause: fmt.Sprintf("the record has %s, but the header has %d", decode.Count(fields, "field"), file.width)}
	if file.header == "" {
		why.Cause = fmt.Sprintf("the record has %s, but %s needs %d", decode.Count(fields, "field"), name, file.width)
	}
	switch {
	case strings.HasPrefix(record, `{"`) || strings.HasPrefix(record, "[{"):
		why.Hint = "if the file is JSON, set format = 'jsonl'"
	case s.config.Comment != "" && strings.HasPrefix(record, s.config.Comment):
		why.Hint = "a comment may stand only above the header; remove it, or drop such lines with --on-error skip"
	case fields == 1 && file.header == "":
		why.Hint = "if the fields are not separated by " + delimiter + ", set the option delimiter"
	case fields == 1:
		why.Hint = "if the line is a note, remove it; if a row may leave out its last fields, set short_rows = true"
	case fields < file.width:
		why.Hint = "if a row may leave out its last fields, set short_rows = true"
	case file.header == "" && !s.config.Inferred:
		why.Hint = "no header names a column of " + name + ", so fields match by position"
	default:
		why.Hint = "put a field that holds " + delimiter + " in double quotes"
	}
	return why
}

// pickColumn sets cells to the field at the given position of each row.
func (s *scanner) pickColumn(t *decode.Table, cells []decode.Span, position int) {
	if position < 0 {
		for i := range cells {
			cells[i] = decode.NullCell()
		}
		return
	}
	text, bounds, null := t.Text, s.bounds[min(position, len(s.bounds)):], s.config.Null // A block of unusual rows may have fewer.
	if !s.hasQuotes && len(s.unusual) == 0 && null == "" {
		pickPlain(cells, s.firsts, bounds, t.Rows)
		return
	}
	for i, first := range s.firsts {
		if first < 0 {
			cells[i] = s.unusualCell(t, s.unusual[^first], position)
			continue
		}
		cell := decode.Span{Start: bounds[first] + 1, End: min(bounds[first+1], t.Rows[i].End)}
		switch {
		case cell.Start == cell.End:
			cell = decode.NullCell()
		case text[cell.Start] == '"':
			if cell = (decode.Span{Start: cell.Start + 1, End: cell.End - 1}); bytes.IndexByte(text[cell.Start:cell.End], '"') >= 0 {
				cell = s.unescape(t, field{cell, true})
			}
		case null != "" && types.View(text[cell.Start:cell.End]) == null:
			cell = decode.NullCell()
		}
		cells[i] = cell
	}
}

func (s *scanner) unusualCell(t *decode.Table, fields decode.Span, position int) decode.Span {
	if position >= int(fields.End-fields.Start) {
		return decode.NullCell()
	}
	f := s.fields[int(fields.Start)+position]
	if !f.quoted && (f.Start == f.End || s.config.SpellsNull(t.View(f.Span))) {
		return decode.NullCell()
	}
	return s.unescape(t, f)
}

func (s *scanner) unescape(t *decode.Table, f field) decode.Span {
	start := len(t.Text)
	t.Text = s.file.appendContent(t.Text, t.Text[f.Start:f.End], f.quoted)
	return decode.Span{Start: int32(start), End: int32(len(t.Text))}
}

func (s *scanner) Frame(messages []decode.Message) {
	file := s.layout.Own.(*layout)
	for i := range messages {
		messages[i].Why = file.checkMessage(messages[i].Text)
	}
}

// checkMessage checks that a message is one record, whose quotes cannot reach into the next.
func (file *layout) checkMessage(text []byte) decode.Problem {
	// Cut at its commas, a JSON object could pass for a record of TEXT fields.
	if file.width > 1 && bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) && jsonl.IsObject(text) {
		return decode.Problem{Cause: "the message is read as CSV, but holds JSON", Hint: "set format = 'jsonl'"}
	}
	if bytes.IndexByte(text, '"') < 0 && bytes.IndexByte(text, '\n') < 0 && file.escape == 0 {
		return decode.Problem{}
	}
	line := append(slices.Clip(text), '\n')
	switch _, end, why := file.record(nil, line, 0); {
	case why.Cause != "":
		return why
	case end < len(text):
		return decode.SeveralLines()
	case file.isEscaped(line, end):
		return decode.Problem{Cause: "the message ends in an escape"}
	case file.isLoose() && hasPlainQuotes(line, file.width, false):
		return decode.Problem{Cause: "the message may be several records", Hint: "set quotes = true if it is one"}
	}
	return decode.Problem{}
}

// pickPlain is pickColumn for a block whose text need not be looked at, which is most of the cost.
func pickPlain(cells []decode.Span, firsts, bounds []int32, rows []decode.Row) {
	cells, rows = cells[:len(firsts)], rows[:len(firsts)]
	for i, first := range firsts {
		cell := decode.Span{Start: bounds[first] + 1, End: min(bounds[first+1], rows[i].End)}
		if cell.Start == cell.End {
			cell = decode.NullCell()
		}
		cells[i] = cell
	}
}
