package encode

import (
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
)

const (
	// A page is the rows that are held back and measured together. Either limit ends one.
	pageRows  = 1000
	pageBytes = 1 << 20
	// widestColumn keeps one long value from padding all others. A longer one is not cut: it
	// pushes the rest of its own row to the right.
	widestColumn = 100
	columnGap    = 2
)

// tableWriter aligns rows for people to read, a page at a time. Columns never shrink. A heading
// is shown whenever the rows under the last one would no longer match it.
type tableWriter struct {
	*destination
	headings bool
	tables   []table
	shown    *table // the one whose row came last

	rows  []*table // the page: whose each row is
	cells []cell   // and the cells of all of them, in order
	text  []byte   // which the cells point into

	out []byte
	err error
}

// table is the layout of one output.
type table struct {
	columns []types.Column
	names   []cell
	widths  []int
	widened bool // since its heading was shown
}

// cell is text that is safe to show, and the number of a terminal's columns that it takes.
type cell struct {
	text  string
	width int
}

func newCell(text string) cell {
	text = diag.Escape(text)
	return cell{text, diag.Width(text)}
}

func newTableWriter(to *destination, outputs [][]types.Column, headings bool) *tableWriter {
	w := &tableWriter{destination: to, headings: headings, tables: make([]table, len(outputs))}
	for i, columns := range outputs {
		t := &w.tables[i]
		*t = table{columns: columns, widths: make([]int, len(columns))}
		for c, column := range columns {
			t.names = append(t.names, newCell(column.Name))
			if headings {
				t.fit(c, t.names[c])
			}
		}
	}
	return w
}

func (t *table) fit(column int, value cell) {
	if needed := min(value.width, widestColumn); needed > t.widths[column] {
		t.widths[column], t.widened = needed, true
	}
}

func (w *tableWriter) Write(output int, b *vector.Batch) error {
	t := &w.tables[output]
	for row := 0; row < b.Len() && w.err == nil; row++ {
		for c, column := range t.columns {
			value := newCell(w.spell(column.Type, b.Columns[c].At(row)))
			t.fit(c, value)
			w.cells = append(w.cells, value)
		}
		if w.rows = append(w.rows, t); len(w.rows) >= pageRows || len(w.text) >= pageBytes {
			w.err = w.Flush()
		}
	}
	return w.err
}

// spell returns a value as text, which is valid until the page is written.
func (w *tableWriter) spell(t types.Type, v types.Value) string {
	if v.Null || t.Kind == types.KindNull {
		return "NULL"
	}
	start := len(w.text)
	w.text = convert.Append(w.text, t, v)
	return types.View(w.text[start:])
}

func (w *tableWriter) Flush() error {
	if w.err != nil {
		return w.err
	}
	cells := w.cells
	for _, t := range w.rows {
		if t != w.shown || t.widened {
			w.addHeading(t)
		}
		w.out, cells = t.appendLine(w.out, cells[:len(t.columns)]), cells[len(t.columns):]
	}
	w.err = w.deliver(w.out, len(w.rows))
	w.rows, w.cells, w.text, w.out = w.rows[:0], w.cells[:0], w.text[:0], w.out[:0]
	return w.err
}

// Close shows the heading of a lone output that had no rows, so that there is something to see.
func (w *tableWriter) Close() error {
	if len(w.tables) == 1 && w.shown == nil && len(w.rows) == 0 {
		w.addHeading(&w.tables[0])
	}
	return w.Flush()
}

func (w *tableWriter) addHeading(t *table) {
	first := w.shown == nil
	w.shown, t.widened = t, false
	if !w.headings {
		return
	}
	if !first {
		w.out = append(w.out, '\n')
	}
	w.out = t.appendLine(w.out, t.names)
	for c, n := range t.widths {
		if c > 0 {
			w.out = appendSpaces(w.out, columnGap)
		}
		w.out = append(w.out, strings.Repeat("-", n)...)
	}
	w.out = append(w.out, '\n')
}

// appendLine appends one cell for each column, numbers to the right, and no padding after the last.
func (t *table) appendLine(out []byte, cells []cell) []byte {
	owed := 0
	for c, value := range cells {
		padding := max(t.widths[c]-value.width, 0)
		if t.columns[c].Type.IsNumber() {
			owed, padding = owed+padding, 0
		}
		if value.text != "" {
			out, owed = append(appendSpaces(out, owed), value.text...), 0
		}
		owed += padding + columnGap
	}
	return append(out, '\n')
}

func appendSpaces(out []byte, n int) []byte {
	for range n {
		out = append(out, ' ')
	}
	return out
}
