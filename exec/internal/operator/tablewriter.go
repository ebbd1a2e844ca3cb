package operator

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
)

// tableWriter appends rows to a global table.
type tableWriter struct {
	*flow.Outlet
	query *query
	row   []types.Value
}

func (w *tableWriter) Push(b *vector.Batch) {
	for i := range b.Len() {
		b.Load(i, w.row)
		if err := w.query.machine.Insert(w.query.Table, w.row); err != nil {
			bad := &flow.BadRow{Time: b.Times[i], Origin: b.Origin(i), Raw: b.RawAt(i), Err: err, Query: w.query.Source}
			w.NoteValues(bad, w.query.Root.Columns, w.row)
			w.Drop(bad)
		}
	}
}
