package encode

import (
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/format/table"
)

const (
	// A page is the rows that are held back and measured together. Either limit ends one.
	pageRows  = 1000
	pageBytes = 1 << 20
	// widestColumn keeps one long value from padding all others. A longer one is not cut: it
	// pushes the rest of its own row to the right.
	widestColumn = 100
)

// tableWriter aligns rows for people to read, a page at a time. Columns never shrink. A heading
// is shown whenever the rows under the last one would no longer match it.
type tableWriter struct {
	*destination
	headings bool
	tables   []outputTable
	shown    *outputTable // the one whose row came last

	rows  []*outputTable // the page: whose each row is
	cells []table.Cell   // and the cells of all of them, in order
	text  []byte         // which the cells point into

	out []byte
	err error
}

// outputTable is the layout of one output.
type outputTable struct {
	table.Layout
	columns []types.Column
	widened bool // since its heading was shown
}

func newTableWriter(to *destination, outputs [][]types.Column, headings bool) *tableWriter {
	w := &tableWriter{destination: to, headings: headings}
	for _, columns := range outputs {
		var shown []table.Column
		for _, column := range columns {
			shown = append(shown, table.Column{Name: column.Name, Number: column.Type.IsNumber()})
		}
		layout := table.NewLayout(shown, 0)
		if headings {
			layout.Widen(layout.Names(), widestColumn)
		}
		w.tables = append(w.tables, outputTable{Layout: layout, columns: columns})
	}
	return w
}

func (w *tableWriter) Write(output int, b *vector.Batch) error {
	t := &w.tables[output]
	for row := 0; row < b.Len() && w.err == nil; row++ {
		first := len(w.cells)
		for c, column := range t.columns {
			w.cells = append(w.cells, table.NewCell(w.spell(column.Type, b.Columns[c].At(row))))
		}
		t.widened = t.Widen(w.cells[first:], widestColumn) || t.widened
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
		w.out, cells = append(t.Append(w.out, cells[:len(t.columns)]), '\n'), cells[len(t.columns):]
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

func (w *tableWriter) addHeading(t *outputTable) {
	first := w.shown == nil
	w.shown, t.widened = t, false
	if !w.headings {
		return
	}
	if !first {
		w.out = append(w.out, '\n')
	}
	w.out = append(t.Append(w.out, t.Names()), '\n')
	w.out = append(t.Append(w.out, t.Rule()), '\n')
}
