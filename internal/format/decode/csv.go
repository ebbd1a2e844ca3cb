package decode

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
)

// csvScanner cuts a block of CSV into cells. It finds all delimiters, newlines and quotes at once,
// groups those outside quotes into records, and then picks out the used fields column by column.
type csvScanner struct {
	// bounds are the offsets of the bytes between fields, after one for the start of the block.
	bounds []int32
	// firsts holds for each row the index in bounds of the byte before it, or -1 if the row is bad.
	firsts []int32
}

// scan fills t and returns the number of lines.
func (s *csvScanner) scan(t *table, file *layout, config *Config) int32 {
	lines := s.findRecords(t, file.delimiter, file.width, func(at row, fields int) problem {
		return wrongWidth(t.view(at.span), fields, file, config.Name)
	})
	for i, field := range config.Fields {
		if field.Used {
			t.cells[i] = resized(t.cells[i], len(t.rows))
			s.pickColumn(t, t.cells[i], file.positions[i], config.Null)
		}
	}
	return lines
}

// findRecords fills t.rows and returns the number of lines. A record that has not width fields is
// rejected with what explain says.
func (s *csvScanner) findRecords(t *table, delimiter byte, width int, explain func(row, int) problem) (line int32) {
	if !bytes.HasSuffix(t.text, []byte{'\n'}) {
		t.text = append(t.text, '\n')
	}
	text := t.text
	// The marks that turn out to be bounds are moved to the front of the same slice.
	marks := appendMarks(append(s.bounds[:0], -1), text, delimiter)
	s.firsts = s.firsts[:0]
	for kept, next := 1, 1; next < len(marks); line++ {
		first := kept - 1
		at := row{span{start: marks[first] + 1}, line}
		var why problem
		for {
			mark := marks[next]
			next++
			c := text[mark]
			if c != '"' {
				marks[kept] = mark
				kept++
				if c == '\n' {
					break
				}
			} else if mark == marks[kept-1]+1 {
				var newlines int32
				next, newlines = skipQuoted(text, marks, next, &why)
				line += newlines
			}
		}
		at.end = marks[kept-1]
		if isBlank(text[at.start:at.end], delimiter) {
			continue
		}
		at.span = withoutReturn(text, at.span)
		if fields := kept - 1 - first; fields != width && why.cause == "" {
			why = explain(at, fields)
		}
		if why.cause != "" {
			t.reject(len(t.rows), why)
			first = -1
		}
		t.rows, s.firsts = append(t.rows, at), append(s.firsts, int32(first))
	}
	s.bounds = marks
	return line
}

// skipQuoted passes the marks of a quoted field, from the one after its opening quote. It returns
// the mark that follows the field and the number of newlines in it, and sets why if it is malformed.
func skipQuoted(text []byte, marks []int32, next int, why *problem) (after int, newlines int32) {
	// The last mark is the newline that ends the block.
	for ; next < len(marks)-1; next++ {
		mark := marks[next]
		switch {
		case text[mark] == '\n':
			newlines++
		case text[mark] != '"':
		case text[mark+1] == '"':
			next++
		default:
			if end := marks[next+1]; text[end] == '"' || end > mark+1 && !isBlank(text[mark+1:end], ' ') {
				*why = problem{"a quoted field has text after its closing quote", `write a quote inside a quoted field twice: ""`}
			}
			return next + 1, newlines
		}
	}
	*why = problem{
		"a quote is never closed, so the record runs to the end of the file, over " + count(int(newlines)+1, "line"),
		`close the quote, and write a quote inside a quoted field twice: ""`,
	}
	return next, newlines
}

func wrongWidth(record string, fields int, file *layout, name string) problem {
	why := problem{cause: fmt.Sprintf("the record has %s, but the header has %d", count(fields, "field"), file.width)}
	if !file.hasHeader {
		why.cause = fmt.Sprintf("the record has %s, but %s needs %d", count(fields, "field"), name, file.width)
	}
	switch {
	case strings.HasPrefix(record, `{"`) || strings.HasPrefix(record, "[{"):
		why.hint = "if the file is JSON, set format = 'jsonl'"
	case fields == 1 && !file.hasHeader:
		why.hint = "if the fields are not separated by " + diag.Quote(string(rune(file.delimiter))) + ", set the option delimiter"
	case !file.hasHeader:
		why.hint = "no header names a column of " + name + ", so fields match by position"
	case fields > file.width:
		why.hint = "put a field that holds " + diag.Quote(string(rune(file.delimiter))) + " in double quotes"
	}
	return why
}

// pickColumn sets cells to the field at the given position of each row.
func (s *csvScanner) pickColumn(t *table, cells []span, position int, null string) {
	text, bounds := t.text, s.bounds[min(position, len(s.bounds)):] // A block of bad rows may have fewer.
	for i, first := range s.firsts {
		if first < 0 {
			cells[i] = nullCell()
			continue
		}
		cell := span{bounds[first] + 1, min(bounds[first+1], t.rows[i].end)}
		switch {
		case cell.start == cell.end:
			cell = nullCell()
		case text[cell.start] == '"':
			cell = t.unquote(cell)
		case null != "" && types.View(text[cell.start:cell.end]) == null:
			cell = nullCell()
		}
		cells[i] = cell
	}
}

// unquote returns the content of a well-formed quoted field.
func (t *table) unquote(field span) span {
	for field.end--; t.text[field.end] != '"'; {
		field.end--
	}
	field.start++
	rest := t.text[field.start:field.end]
	quote := bytes.IndexByte(rest, '"')
	if quote < 0 {
		return field
	}
	start := len(t.text)
	for ; quote >= 0; quote = bytes.IndexByte(rest, '"') {
		t.text = append(t.text, rest[:quote+1]...)
		rest = rest[quote+2:]
	}
	t.text = append(t.text, rest...)
	return span{int32(start), int32(len(t.text))}
}

// splitFields returns the fields of the first record in text, or nil if it is malformed or has
// very many. It serves to look for a header, not to read data.
func splitFields(text []byte, delimiter byte) []string {
	const most = 1 << 20
	var scanner csvScanner
	var t table
	t.reset(bytes.Clone(text), 0)
	width := 0
	scanner.findRecords(&t, delimiter, -1, func(at row, fields int) problem {
		if at.start == 0 {
			width = fields
		}
		return problem{}
	})
	if width == 0 || width > most {
		return nil
	}
	scanner.firsts = scanner.firsts[:1]
	fields := make([]string, width)
	var cell [1]span
	for i := range fields {
		if scanner.pickColumn(&t, cell[:], i, ""); !cell[0].isNull() {
			fields[i] = t.view(cell[0])
		}
	}
	return fields
}
