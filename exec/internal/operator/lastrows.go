package operator

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// lastRows is a rowsWindow with no range that gives its rows only at the end. So it need not keep a
// row that later ones of the same batch push out.
type lastRows struct {
	*flow.Outlet
	partitions
	limit int64

	ids    []int32 // by row of the batch: its key
	coming []int32 // by key: its rows in the rest of the batch
}

func (w *lastRows) Push(b *vector.Batch) {
	w.begin(b)
	w.ids = w.ids[:0]
	for i := range b.Len() {
		key, _ := w.keyOf(i)
		w.ids, w.coming = append(w.ids, key), state.Extend(w.coming, key)
		w.coming[key]++
	}
	for i, key := range w.ids {
		if w.coming[key]--; int64(w.coming[key]) >= w.limit {
			continue
		}
		if w.push(key, b, i); w.sizes[key] > w.limit {
			w.takeOldest(key)
		}
	}
}

func (w *lastRows) complete(int64) {}

func (w *lastRows) giveAll(time int64) {
	for key := range w.keys.All() {
		for row := w.lists[key].First(); row >= 0; row = w.rows.Next(row) {
			state.DecodeInto(w.rows.Get(row), w.Batch.Columns)
			w.Commit(time, 1, 0)
		}
	}
}

func (w *lastRows) Bytes() int64 { return w.bytes() + state.SizeOf(w.coming) }

func (w *lastRows) dropKeys() {
	w.partitions.dropKeys()
	w.coming = nil
}

func (w *lastRows) save(to stateScope) { w.saveRows(to, timeless) }

func (w *lastRows) restore(from stateScope) {
	for b := range from.changes("rows", 0) {
		w.addSaved(b)
	}
}
