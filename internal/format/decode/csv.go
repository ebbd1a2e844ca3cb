package decode

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
)

// csvLayout is what the start of a file says about its rows.
type csvLayout struct {
	dialect
	positions []int // where in a record each field of the schema is, or -1 if the file lacks it

	// A record has from least to most fields, of which any after the first width must be empty.
	least, width, most int

	header      string // its line, if there is one
	hasValues   bool   // no record can equal the header, so a line that does is where files were joined
	hasNullRows bool   // a line of bare delimiters is a row of NULLs, and not blank
}

// csvScanner cuts a block of CSV into cells. It finds all delimiters, newlines and quotes at once,
// groups those outside quotes into records, and then picks out the used fields column by column.
// A record with anything unusual about it is read by dialect.record instead.
type csvScanner struct {
	file   *csvLayout
	config *Config

	// bounds has for each usual row the offsets of the bytes around its fields, side by side.
	bounds []int32
	// firsts holds for each row the index in bounds of the byte before it, or else ^i for unusual[i].
	firsts  []int32
	unusual []span  // of fields, for each such row; empty if it is bad
	fields  []field // of those rows

	plainUntil int // up to this offset, quotes are text
}

// scan fills t and returns the number of lines.
func (s *csvScanner) scan(t *table, file *csvLayout, config *Config) int32 {
	s.file, s.config = file, config
	lines := s.findRecords(t)
	for i, field := range config.Fields {
		if field.Used {
			t.cells[i] = resized(t.cells[i], len(t.rows))
			s.pickColumn(t, t.cells[i], file.positions[i])
		}
	}
	return lines
}

// findRecords fills t.rows and returns the number of lines.
func (s *csvScanner) findRecords(t *table) (line int32) {
	if !bytes.HasSuffix(t.text, []byte{'\n'}) {
		t.text = append(t.text, '\n')
	}
	text, file := t.text, s.file
	s.firsts, s.unusual, s.fields, s.plainUntil = s.firsts[:0], s.unusual[:0], s.fields[:0], 0
	if file.padded || file.escape != 0 && bytes.IndexByte(text, file.escape) >= 0 {
		for start := 0; start < len(text); {
			start, line = s.addUnusual(t, start, line)
		}
		return line
	}
	s.bounds = appendMarks(append(s.bounds[:0], -1), text, file.delimiter)
	marks, delimiter := s.bounds, file.delimiter
	for next := 1; next < len(marks); next++ {
		first := next - 1
		for text[marks[next]] == delimiter {
			next++
		}
		last, usual := next, true
		if text[marks[next]] == '"' {
			last, next, usual = s.dropQuoted(text, next)
		}
		at := withoutReturn(text, span{marks[first] + 1, marks[next]})
		if fields := last - first; usual && (fields == file.width || fields == file.most && marks[first+file.width]+int32(fields-file.width) == at.end) &&
			!s.mayBeNoRecord(text[at.start:at.end]) {
			t.rows, s.firsts = append(t.rows, row{at, line}), append(s.firsts, int32(first))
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

// dropQuoted goes on through a record from its first quote, and moves its bounds together over the marks that
// are in quotes. It returns where the last bound now is, and where that mark was. It stops short unless each
// quote is part of a field that lies on one line and has nothing around it.
func (s *csvScanner) dropQuoted(text []byte, next int) (last, newline int, usual bool) {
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
func (s *csvScanner) mayBeNoRecord(line []byte) bool {
	return isBlank(line, s.file.delimiter) || line[0] == byteOrderMark[0] || string(line) == s.file.header
}

// addUnusual adds the record at an offset, if there is one. It returns the offset and the line after it.
func (s *csvScanner) addUnusual(t *table, from int, line int32) (int, int32) {
	text, file, first := t.text, s.file, len(s.fields)
	start := from + markSize(text[from:])
	end, why := s.read(text, start)
	at, fields := withoutReturn(text, span{int32(start), int32(end)}), s.fields[first:]
	written := text[at.start:at.end]
	isNullRow := file.hasNullRows && len(fields) == file.width && end-from == file.width-1
	if isBlank(written, file.delimiter) && !isNullRow || string(written) == file.header && (file.hasValues || start > from) {
		s.fields = s.fields[:first]
	} else {
		if isNullRow && file.width > 1 {
			s.config.Warn.noteNullRow()
		}
		hasContent := func(f field) bool { return !isBlank(text[f.start:f.end], ' ') }
		if why.cause == "" && (len(fields) < file.least || len(fields) > file.most || slices.ContainsFunc(fields[min(file.width, len(fields)):], hasContent)) {
			why = s.wrongWidth(types.View(written), len(fields))
		}
		if why.cause != "" {
			if file.escape == 0 && bytes.Contains(written, []byte(`\"`)) {
				why.hint = setEscape
			}
			t.reject(len(t.rows), why)
			s.fields = s.fields[:first]
		}
		t.rows, s.firsts = append(t.rows, row{at, line}), append(s.firsts, ^int32(len(s.unusual)))
		s.unusual = append(s.unusual, span{int32(first), int32(len(s.fields))})
	}
	return end + 1, line + int32(countLines(text[from:end+1]))
}

// read appends the fields of a record to s.fields, and returns the offset of its newline.
func (s *csvScanner) read(text []byte, start int) (end int, why problem) {
	d, first := s.file.dialect, len(s.fields)
	if start >= s.plainUntil {
		s.fields, end, why = d.record(s.fields, text, start)
		if !d.isLoose() || !hasPlainQuotes(text[start:end+1], s.file.width, why.cause != "") {
			return end, why
		}
		s.fields, s.plainUntil = s.fields[:first], end
	}
	d.quoting = NoQuotes
	s.fields, end, why = d.record(s.fields, text, start)
	return end, why
}

func (s *csvScanner) wrongWidth(record string, fields int) problem {
	file, name := s.file, s.config.Name
	delimiter := diag.Quote(string(rune(file.delimiter)))
	why := problem{cause: fmt.Sprintf("the record has %s, but the header has %d", count(fields, "field"), file.width)}
	if file.header == "" {
		why.cause = fmt.Sprintf("the record has %s, but %s needs %d", count(fields, "field"), name, file.width)
	}
	switch {
	case strings.HasPrefix(record, `{"`) || strings.HasPrefix(record, "[{"):
		why.hint = "if the file is JSON, set format = 'jsonl'"
	case s.config.Comment != "" && strings.HasPrefix(record, s.config.Comment):
		why.hint = "a comment may stand only above the header; remove it, or drop such lines with --on-error skip"
	case fields == 1 && file.header == "":
		why.hint = "if the fields are not separated by " + delimiter + ", set the option delimiter"
	case fields == 1:
		why.hint = "if the line is a note, remove it; if a row may leave out its last fields, set short_rows = true"
	case fields < file.width:
		why.hint = "if a row may leave out its last fields, set short_rows = true"
	case file.header == "" && !s.config.Inferred:
		why.hint = "no header names a column of " + name + ", so fields match by position"
	default:
		why.hint = "put a field that holds " + delimiter + " in double quotes"
	}
	return why
}

// pickColumn sets cells to the field at the given position of each row.
func (s *csvScanner) pickColumn(t *table, cells []span, position int) {
	if position < 0 {
		for i := range cells {
			cells[i] = nullCell()
		}
		return
	}
	text, bounds, null := t.text, s.bounds[min(position, len(s.bounds)):], s.config.Null // A block of unusual rows may have fewer.
	for i, first := range s.firsts {
		if first < 0 {
			cells[i] = s.unusualCell(t, s.unusual[^first], position)
			continue
		}
		cell := span{bounds[first] + 1, min(bounds[first+1], t.rows[i].end)}
		switch {
		case cell.start == cell.end:
			cell = nullCell()
		case text[cell.start] == '"':
			if cell = (span{cell.start + 1, cell.end - 1}); bytes.IndexByte(text[cell.start:cell.end], '"') >= 0 {
				cell = s.unescape(t, field{cell, true})
			}
		case null != "" && types.View(text[cell.start:cell.end]) == null:
			cell = nullCell()
		}
		cells[i] = cell
	}
}

func (s *csvScanner) unusualCell(t *table, fields span, position int) span {
	if position >= int(fields.end-fields.start) {
		return nullCell()
	}
	f := s.fields[int(fields.start)+position]
	if !f.quoted && (f.start == f.end || s.config.spellsNull(t.view(f.span))) {
		return nullCell()
	}
	return s.unescape(t, f)
}

func (s *csvScanner) unescape(t *table, f field) span {
	start := len(t.text)
	t.text = s.file.appendContent(t.text, t.text[f.start:f.end], f.quoted)
	return span{int32(start), int32(len(t.text))}
}
