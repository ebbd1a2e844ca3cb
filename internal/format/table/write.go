package table

import (
	"io"

	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/format"
	"github.com/streamsql/streamsql/internal/format/encode"
	"github.com/streamsql/streamsql/internal/format/option"
)

const (
	// A page is the rows that are held back and measured together. Either limit ends one.
	pageRows  = 1000
	pageBytes = 1 << 20
	// widestColumn keeps one long value from padding all others. A longer one is not cut: it
	// pushes the rest of its own row to the right.
	widestColumn = 100
)

// writer aligns rows for people to read, a page at a time. Columns never shrink. A heading
// is shown whenever the rows under the last one would no longer match it.
type writer struct {
	*encode.Destination
	headings bool
	tables   []outputTable
	shown    *outputTable // the one whose row came last

	rows  []*outputTable // the page: whose each row is
	cells []Cell         // and the cells of all of them, in order
	text  []byte         // which the cells point into

	out []byte
	err error
}

// outputTable is the layout of one output.
type outputTable struct {
	Layout
	columns []types.Column
	widened bool // since its heading was shown
}

// Format is the format table.
var Format = format.Format{Name: "table", Writer: func() encode.Format { return aligned{} }, HasHeader: true, ForPeople: true}

// aligned is an encode.Format with no options.
type aligned struct{}

func (aligned) Settings() []option.Setting { return nil }

func (aligned) NewWriter(to io.Writer, outputs [][]types.Column, options encode.Options) encode.Writer {
	w := &writer{Destination: &encode.Destination{To: to}, headings: options.Header}
	for _, columns := range outputs {
		var shown []Column
		for _, column := range columns {
			shown = append(shown, Column{Name: column.Name, Number: column.Type.IsNumber()})
		}
		layout := NewLayout(shown, 0)
		if w.headings {
			layout.Widen(layout.Names(), widestColumn)
		}
		w.tables = append(w.tables, outputTable{Layout: layout, columns: columns})
	}
	return w
}

func (w *writer) Write(output int, b *vector.Batch) error {
	t := &w.tables[output]
	for row := 0; row < b.Len() && w.err == nil; row++ {
		first := len(w.cells)
		for c, column := range t.columns {
			w.cells = append(w.cells, NewCell(w.spell(column.Type, b.Columns[c].At(row))))
		}
		t.widened = t.Widen(w.cells[first:], widestColumn) || t.widened
		if w.rows = append(w.rows, t); len(w.rows) >= pageRows || len(w.text) >= pageBytes {
			w.err = w.Flush()
		}
	}
	return w.err
}

// spell returns a value as text, which is valid until the page is written.
func (w *writer) spell(t types.Type, v types.Value) string {
	if v.Null || t.Kind == types.KindNull {
		return "NULL"
	}
	start := len(w.text)
	w.text = convert.Append(w.text, t, v)
	return types.View(w.text[start:])
}

func (w *writer) Flush() error {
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
	w.err = w.Deliver(w.out, len(w.rows))
	w.rows, w.cells, w.text, w.out = w.rows[:0], w.cells[:0], w.text[:0], w.out[:0]
	return w.err
}

// Close shows the heading of a lone output that had no rows, so that there is something to see.
func (w *writer) Close() error {
	if len(w.tables) == 1 && w.shown == nil && len(w.rows) == 0 {
		w.addHeading(&w.tables[0])
	}
	return w.Flush()
}

func (w *writer) addHeading(t *outputTable) {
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
