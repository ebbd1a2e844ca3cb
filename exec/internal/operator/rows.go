package operator

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// rowsWindow holds the last rows of each key, and with a range only those that are young enough.
type rowsWindow struct {
	*flow.Outlet
	partitions
	op *plan.Window

	// With a range: all rows from oldest to youngest, and by row its key and when it leaves.
	byAge   state.List
	ages    state.Links
	expires []expiry
}

type expiry struct {
	time int64
	key  int32
}

func (w *rowsWindow) Push(b *vector.Batch) {
	w.begin(b)
	for i, time := range b.Times {
		w.complete(time)
		key, row, _ := w.add(b, i)
		if w.op.Range > 0 {
			w.expires = state.Extend(w.expires, row)
			w.expires[row] = expiry{plan.Later(time, w.op.Range), key}
			w.ages.Append(&w.byAge, row)
		}
		if w.sizes[key] > w.op.Rows {
			w.retractOldest(key, time)
		}
		for c := range b.Columns {
			w.Batch.Columns[c].AppendFrom(&b.Columns[c], i)
		}
		w.Batch.Commit(time, 1, b.Origin(i))
		w.Batch.SetLastRaw(b.RawAt(i))
		w.Spill()
	}
}

func (w *rowsWindow) retractOldest(key int32, time int64) {
	if w.op.Range > 0 {
		w.ages.Remove(&w.byAge, w.lists[key].First())
	}
	state.DecodeInto(w.takeOldest(key), w.Batch.Columns)
	w.Commit(time, -1, 0)
}

func (w *rowsWindow) complete(through int64) {
	for row := w.byAge.First(); row >= 0 && w.expires[row].time <= through; row = w.byAge.First() {
		w.retractOldest(w.expires[row].key, w.expires[row].time)
	}
}

func (w *rowsWindow) Bytes() int64 { return w.bytes() + w.ages.Bytes() + state.SizeOf(w.expires) }

func (w *rowsWindow) waitsUntil() int64 {
	return dueIf(!w.byAge.Empty(), func() int64 { return w.expires[w.byAge.First()].time })
}

func (w *rowsWindow) save(to stateScope) {
	if w.op.Range == 0 {
		w.saveRows(to, timeless)
		return
	}
	to.saveChanges("rows", func(add func(flow.Change)) {
		for row := w.byAge.First(); row >= 0; row = w.ages.Next(row) {
			add(timedRow(w.expires[row].time, w.rows.Get(row)))
		}
	})
}

func (w *rowsWindow) restore(from stateScope) {
	for b := range from.changes("rows", 0) {
		if key, row, _ := w.addSaved(b); w.op.Range > 0 {
			w.expires = state.Extend(w.expires, row)
			w.expires[row] = expiry{b.Times[0], key}
			w.ages.Append(&w.byAge, row)
		}
	}
}
