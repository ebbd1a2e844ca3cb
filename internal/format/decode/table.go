package decode

import (
	"bytes"
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
)

// span is a range of a table's text.
type span struct{ start, end int32 }

// A cell that is NULL has a negative start.
const nullStart = -1

func nullCell() span { return span{nullStart, nullStart} }

func (s span) isNull() bool { return s.start < 0 }

// row is where a row's record stands in its block. Rows made from one record are equal.
type row struct {
	span       // without the line's end
	line int32 // from 0
}

// problem says why a record is bad. Its zero value is none.
type problem struct{ cause, hint string }

func (p problem) fault() *Fault { return &Fault{Cause: p.cause, Hint: p.hint} }

type badRow struct {
	row int
	problem
}

// table is a block that has been cut into cells but not converted. Every format makes one.
type table struct {
	text  []byte // the block, followed by the cells that had to be unescaped
	rows  []row
	cells [][]span // for each used field, a cell for each row
	typed []typedCell
	bad   []badRow // a row's first problem comes before its others

	isJSON bool
}

// form is how a cell was written, where that bears on what it may mean.
type form uint8

const (
	anyText     form = iota
	jsonString       // it is no number, unless a listed column asks for one
	jsonLiteral      // a point starts its fraction, whatever the column's other values do
)

// formOf goes by the byte before a cell, which is a quote for a JSON string and only for that.
func (t *table) formOf(cell span) form {
	switch {
	case !t.isJSON:
		return anyText
	case cell.start > 0 && t.text[cell.start-1] == '"':
		return jsonString
	}
	return jsonLiteral
}

func (t *table) reset(block []byte, fields int) {
	t.text, t.rows, t.typed, t.bad = block, t.rows[:0], t.typed[:0], t.bad[:0]
	t.cells = resized(t.cells, fields)
	for i := range t.cells {
		t.cells[i] = t.cells[i][:0]
	}
}

// view returns a cell's text, which is valid until the next block is read.
func (t *table) view(cell span) string { return types.View(t.text[cell.start:cell.end]) }

// addCell returns a cell for text that is not in the block. In JSON it is a literal.
func (t *table) addCell(text string) span {
	t.text = append(append(t.text, ' '), text...)
	return span{int32(len(t.text) - len(text)), int32(len(t.text))}
}

func (t *table) reject(row int, why problem) { t.bad = append(t.bad, badRow{row, why}) }

// addRow adds a row with the used ones of the given cells, one for each field.
func (t *table) addRow(at row, fields []Field, cells []span) {
	t.rows = append(t.rows, at)
	for i := range fields {
		if fields[i].Used {
			t.cells[i] = append(t.cells[i], cells[i])
		}
	}
}

// addBadRow adds a row of NULLs for a record that cannot be read.
func (t *table) addBadRow(at row, fields []Field, why problem) {
	t.reject(len(t.rows), why)
	t.rows = append(t.rows, at)
	for i := range fields {
		if fields[i].Used {
			t.cells[i] = append(t.cells[i], nullCell())
		}
	}
}

// eachLine calls visit for each line of the block that is not blank, and returns the number of lines.
func (t *table) eachLine(visit func(row)) (lines int32) {
	block := t.text
	for start := 0; start < len(block); lines++ {
		end := len(block)
		if next := bytes.IndexByte(block[start:], '\n'); next >= 0 {
			end = start + next
		}
		start += markSize(block[start:end])
		if line := (span{int32(start), int32(end)}); !isBlank(block[start:end], ' ') {
			visit(row{withoutReturn(block, line), lines})
		}
		start = end + 1
	}
	return lines
}

// withoutReturn drops the carriage return of a line that ends in CRLF, or the two that Python writes on Windows.
func withoutReturn(text []byte, line span) span {
	for line.end > line.start && text[line.end-1] == '\r' {
		line.end--
	}
	return line
}

// isBlank reports whether a line holds only white space and delimiters.
func isBlank(line []byte, delimiter byte) bool {
	for _, c := range line {
		if c != delimiter && !isSpace(c) {
			return false
		}
	}
	return true
}

func isSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\t' || c == '\r' || c == '\n') }

// resized returns s with n elements, of any value.
func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
