package decode

import (
	"bytes"
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
)

// Span is a range of a table's text.
type Span struct{ Start, End int32 }

// A cell that is NULL has a negative start.
const nullStart = -1

func NullCell() Span { return Span{nullStart, nullStart} }

func (s Span) IsNull() bool { return s.Start < 0 }

// Row is where a row's record stands in its block. Rows made from one record are equal.
type Row struct {
	Span       // without the line's end
	Line int32 // from 0
}

// Problem says why a record is bad. Its zero value is none.
type Problem struct{ Cause, Hint string }

func (p Problem) Fault() *Fault { return &Fault{Cause: p.Cause, Hint: p.Hint} }

type badRow struct {
	row int
	Problem
}

// Table is a block that has been cut into cells but not converted. Every format makes one.
type Table struct {
	Text  []byte // the block, followed by the cells that had to be unescaped
	Rows  []Row
	Cells [][]Span // for each used field, a cell for each row
	Typed []TypedCell
	// Members, if a format fills it for a ROW field, has for each of its cells that is not NULL a cell for each wanted field
	// of the ROW. One that is itself a ROW is followed by those of its own.
	Members [][]Span
	bad     []badRow // a row's first problem comes before its others

	IsJSON bool // the cells are JSON's strings and literals
}

// Form is how a cell was written, where that bears on what it may mean.
type Form uint8

const (
	anyText     Form = iota
	JSONString       // it is no number, unless a listed column asks for one
	JSONLiteral      // a point starts its fraction, whatever the column's other values do
)

// formOf goes by the byte before a cell, which is a quote for a JSON string and only for that.
func (t *Table) formOf(cell Span) Form {
	switch {
	case !t.IsJSON:
		return anyText
	case cell.Start > 0 && t.Text[cell.Start-1] == '"':
		return JSONString
	}
	return JSONLiteral
}

func (t *Table) reset(block []byte, fields int) {
	t.Text, t.Rows, t.Typed, t.bad = block, t.Rows[:0], t.Typed[:0], t.bad[:0]
	t.Cells, t.IsJSON = Resized(t.Cells, fields), false
	t.Members = Resized(t.Members, fields)
	for i := range t.Cells {
		t.Cells[i], t.Members[i] = t.Cells[i][:0], t.Members[i][:0]
	}
}

// View returns a cell's text, which is valid until the next block is read.
func (t *Table) View(cell Span) string { return types.View(t.Text[cell.Start:cell.End]) }

// AddCell returns a cell for text that is not in the block. In JSON it is a literal.
func (t *Table) AddCell(text string) Span {
	t.Text = append(append(t.Text, ' '), text...)
	return Span{int32(len(t.Text) - len(text)), int32(len(t.Text))}
}

// Reject makes the record of a row bad.
func (t *Table) Reject(row int, why Problem) { t.bad = append(t.bad, badRow{row, why}) }

// AddRow adds a row with the used ones of the given cells, one for each field.
func (t *Table) AddRow(at Row, fields []Field, cells []Span) {
	t.Rows = append(t.Rows, at)
	for i := range fields {
		if fields[i].Used {
			t.Cells[i] = append(t.Cells[i], cells[i])
		}
	}
}

// AddBadRow adds a row of NULLs for a record that cannot be read.
func (t *Table) AddBadRow(at Row, fields []Field, why Problem) {
	t.Reject(len(t.Rows), why)
	t.Rows = append(t.Rows, at)
	for i := range fields {
		if fields[i].Used {
			t.Cells[i] = append(t.Cells[i], NullCell())
		}
	}
}

// EachLine calls visit for each line of the block that is not blank, and returns the number of lines.
func (t *Table) EachLine(visit func(Row)) (lines int32) {
	for block, start := t.Text, 0; start < len(block); lines++ {
		var line Span
		if line, start = LineAt(block, start); line.Start < line.End {
			visit(Row{line, lines})
		}
	}
	return lines
}

// LineAt returns the line that starts at an offset, which is empty if it is blank, and the offset after its newline, even if it lacks that.
func LineAt(block []byte, start int) (line Span, next int) {
	end := len(block)
	if size := bytes.IndexByte(block[start:], '\n'); size >= 0 {
		end = start + size
	}
	if start += MarkSize(block[start:end]); !IsBlank(block[start:end], ' ') {
		line = WithoutReturn(block, Span{int32(start), int32(end)})
	}
	return line, end + 1
}

// WithoutReturn drops the carriage return of a line that ends in CRLF, or the two that Python writes on Windows.
func WithoutReturn(text []byte, line Span) Span {
	for line.End > line.Start && text[line.End-1] == '\r' {
		line.End--
	}
	return line
}

// IsBlank reports whether a line holds only white space and delimiters.
func IsBlank(line []byte, delimiter byte) bool {
	for _, c := range line {
		if c != delimiter && !IsSpace(c) {
			return false
		}
	}
	return true
}

func IsSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\t' || c == '\r' || c == '\n') }

// Resized returns s with n elements, of any value.
func Resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// TypedCell is a value that needs no converting. It takes the place of what its cell gives.
type TypedCell struct {
	Row, Field int
	Value      types.Value
}

// setTyped puts the typed cells into their columns, which have been converted.
func (t *Table) setTyped(chunk *Chunk) {
	for _, cell := range t.Typed {
		column := &chunk.Columns[cell.Field]
		if len(column.Nulls) > 0 {
			column.Nulls[cell.Row] = false
		}
		if len(column.Ints) > 0 {
			column.Ints[cell.Row] = cell.Value.N
		}
		if cell.Value.S != "" {
			column.Texts = setSparse(column.Texts, len(t.Rows), cell.Row, cell.Value.S)
		}
	}
}
