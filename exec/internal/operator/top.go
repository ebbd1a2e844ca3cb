package operator

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// top is a rank by row_number with a small limit, over an input that only inserts. Each partition's
// first rows lie side by side in order, in place of a tree.
type top struct {
	*flow.Outlet
	instants
	op        *plan.Rank
	limit     int
	kinds     []types.Kind
	partition []int // places among the columns
	order     plan.Order
	sorted    []int // the places of its columns

	keys   state.Index
	heap   state.Heap // the rows
	places []topPlace // limit for each partition; those in use come first

	// The partitions that the open instant has changed, with the places that they had before it.
	touched  []int32
	previous []topPlace
	isOpen   []bool // by partition
	evicted  []int32

	lookup  state.Lookup
	buffer  []byte
	rival   []types.Value
	emitted int32 // the row that was output last, as in a place
}

type topPlace struct {
	prefix uint64 // of its sort key, which settles most comparisons
	row    int32  // its id, plus 1; 0 if the place is free
}

func (q *query) newRank(n *plan.Node, op *plan.Rank, out *flow.Outlet) kept {
	const mostPlaces = 16
	if !n.Input().InsertOnly() || op.Ranking != plan.RowNumber || op.Limit < 1 || op.Limit > mostPlaces {
		return q.maybeAtEnd(q.withTier(n, newRankTrees(n, op, out)), op.AtEnd)
	}
	columns := n.Input().Columns
	t := &top{
		Outlet: out, op: op, limit: int(op.Limit), kinds: columns.Kinds(), partition: columns.Indexes(op.Partition),
		order: slices.Concat(op.Order, plan.Ascending(columns)), rival: make([]types.Value, len(columns)),
	}
	t.sorted, t.close = plan.Map(t.order, func(key plan.SortKey) int { return columns.Index(key.Column) }), t.giveChanges
	return q.maybeAtEnd(q.withTier(n, t), op.AtEnd)
}

func (t *top) placesOf(partition int32) []topPlace {
	return t.places[int(partition)*t.limit:][:t.limit]
}

func (t *top) Push(b *vector.Batch) {
	t.lookup.Begin(&t.keys, b, t.partition)
	for i, time := range b.Times {
		t.enter(time)
		t.add(b, i, !t.op.AtEnd)
	}
}

// add takes a row of the batch that the lookup has begun. If it shows, the instant's end gives the difference.
func (t *top) add(b *vector.Batch, i int, shows bool) {
	partition, added := t.lookup.Insert(i)
	if added { // No partition is ever freed, so this is the next.
		t.places, t.isOpen = state.Lengthen(t.places, len(t.places)+t.limit), append(t.isOpen, false)
	}
	for range min(b.Weight(i), int64(t.limit)) {
		t.insert(partition, b, i, shows)
	}
}

func (t *top) prefixOf(b *vector.Batch, i int) uint64 {
	t.buffer = t.buffer[:0]
	for k := 0; k < len(t.order) && len(t.buffer) < 8; k++ {
		v := &b.Columns[t.sorted[k]]
		t.buffer = t.order[k].Append(t.buffer, v.Kind, v.At(i))
	}
	return types.Prefix(types.View(t.buffer))
}

// precedes reports whether row i of a batch sorts before a row that has the same prefix.
func (t *top) precedes(b *vector.Batch, i int, p topPlace) bool {
	state.DecodeRow(t.heap.Get(p.row-1), t.kinds, t.rival)
	for k, c := range t.sorted {
		if value := b.Columns[c].At(i); value != t.rival[c] {
			return t.order[k].Compare(t.kinds[c], value, t.rival[c]) < 0
		}
	}
	return false
}

func (t *top) insert(partition int32, b *vector.Batch, i int, shows bool) {
	places, prefix, at := t.placesOf(partition), t.prefixOf(b, i), t.limit
	for ; at > 0; at-- {
		if p := places[at-1]; p.row != 0 && (p.prefix < prefix || p.prefix == prefix && !t.precedes(b, i, p)) {
			break
		}
	}
	if at == t.limit {
		return
	}
	if !t.isOpen[partition] && shows {
		t.isOpen[partition], t.touched, t.previous = true, append(t.touched, partition), append(t.previous, places...)
	}
	if last := places[t.limit-1]; last.row != 0 {
		t.evicted = append(t.evicted, last.row-1)
	}
	copy(places[at+1:], places[at:])
	t.buffer = state.AppendFrom(t.buffer[:0], b.Columns, i)
	places[at] = topPlace{prefix, t.heap.Put(t.buffer) + 1}
}

func (t *top) giveChanges() {
	for i, partition := range t.touched {
		before, after := t.previous[i*t.limit:][:t.limit], t.placesOf(partition)
		for at := range after {
			if before[at] != after[at] { // In this order, a row that moves down one place is decoded once.
				t.give(after[at], at, 1, before)
				t.give(before[at], at, -1, after)
			}
		}
		t.isOpen[partition] = false
	}
	for _, id := range t.evicted {
		t.heap.Free(id)
	}
	t.touched, t.previous, t.evicted = t.touched[:0], t.previous[:0], t.evicted[:0]
	t.emitted = 0
}

// give emits the row in a place, unless its number is not shown and it is among the others too.
func (t *top) give(p topPlace, at int, weight int64, others []topPlace) {
	if p.row == 0 || t.op.Result == nil && slices.Contains(others, p) {
		return
	}
	columns := t.Batch.Columns[:len(t.kinds)]
	if last := t.Batch.Len() - 1; last >= 0 && p.row == t.emitted {
		for c := range columns {
			columns[c].AppendFrom(&columns[c], last)
		}
	} else {
		state.DecodeInto(t.heap.Get(p.row-1), columns)
	}
	if t.emitted = p.row; t.op.Result != nil {
		t.Batch.Columns[len(columns)].Append(types.Value{N: int64(at) + 1})
	}
	t.Commit(t.now, weight, 0)
}

func (t *top) giveAll(time int64) {
	t.now = time
	for i, p := range t.places {
		t.give(p, i%t.limit, 1, nil)
	}
}

func (t *top) Bytes() int64 {
	return t.keys.Bytes() + t.heap.Bytes() + state.SizeOf(t.places) + state.SizeOf(t.isOpen) + state.SizeOf(t.previous) + state.SizeOf(t.evicted)
}

func (t *top) layout() layout {
	l := rankLayout(t.op, &t.instants, &t.keys, keysOf(&t.keys, &t.touched))
	l.listed = func() int { return t.heap.Len() }
	return l
}

func (t *top) dropKeys() {
	t.keys, t.heap, t.places, t.isOpen = state.Index{}, state.Heap{}, nil, nil
	t.touched, t.previous, t.evicted, t.emitted, t.open = nil, nil, nil, 0, false
}

func (t *top) restore(from stateScope) {
	for b := range from.changes("rows", 0) {
		t.lookup.Begin(&t.keys, b, t.partition)
		t.add(b, 0, false)
	}
	for b := range from.changes("changes", 0) {
		t.Push(b)
	}
}

func (t *top) save(to stateScope) {
	list := func(places, except []topPlace, time int64, add func(flow.Change)) {
		for _, p := range places {
			if p.row != 0 && !slices.Contains(except, p) {
				add(timedRow(time, t.heap.Get(p.row-1)))
			}
		}
	}
	to.saveChanges("rows", func(add func(flow.Change)) {
		for partition := range to.Keys(&t.keys) {
			if !t.isOpen[partition] {
				list(t.placesOf(partition), nil, 0, add)
			}
		}
		list(t.previous, nil, 0, add)
	})
	to.saveChanges("changes", func(add func(flow.Change)) {
		for i, partition := range t.touched {
			list(t.placesOf(partition), t.previous[i*t.limit:][:t.limit], t.now, add)
		}
	})
}
