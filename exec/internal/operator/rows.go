package operator

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// partitions keeps a list of rows for each key.
type partitions struct {
	keyColumns []int
	keys       state.Index
	rows       state.Rows
	lists      []state.List
	sizes      []int64
	lookup     state.Lookup
	buffer     []byte
}

func newPartitions(input, keys plan.Columns) partitions {
	return partitions{keyColumns: input.Indexes(keys)}
}

// begin starts on a batch.
func (p *partitions) begin(b *vector.Batch) { p.lookup.Begin(&p.keys, b, p.keyColumns) }

// add appends row i of the batch to its key's list.
func (p *partitions) add(b *vector.Batch, i int) (key, row int32, first bool) {
	key, first = p.keyOf(i)
	return key, p.push(key, b, i), first
}

func (p *partitions) keyOf(i int) (key int32, first bool) {
	key, first = p.lookup.Insert(i)
	if first {
		p.lists, p.sizes = state.Extend(p.lists, key), state.Extend(p.sizes, key)
	}
	return key, first
}

func (p *partitions) push(key int32, b *vector.Batch, i int) (row int32) {
	p.sizes[key]++
	p.buffer = state.AppendFrom(p.buffer[:0], b.Columns, i)
	return p.rows.Push(&p.lists[key], p.buffer)
}

// takeOldest removes a key's first row, and the key with its last one.
func (p *partitions) takeOldest(key int32) string {
	p.sizes[key]--
	if p.sizes[key] == 0 {
		p.keys.Delete(key)
	}
	return p.rows.Take(&p.lists[key], p.lists[key].First())
}

func (p *partitions) bytes() int64 {
	return p.keys.Bytes() + p.rows.Bytes() + state.SizeOf(p.lists) + state.SizeOf(p.sizes)
}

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
		w.Commit(time, 1, b.Origin(i))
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
