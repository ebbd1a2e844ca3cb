package operator

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// threshold filters rows against a bar: the one row that its other input has for their key. It keeps
// the rows sorted by the value that is compared, so that moving the bar visits only those it passes.
// Within an instant the bars move first.
type threshold struct {
	*step
	instants
	op       *plan.Threshold
	passes   func() bool
	barSlots eval.Slots
	isPivot  []bool // for each column of a bar

	rowKey, barKey  *joinKey
	value, row, bar *eval.Key
	keys            state.Index
	forest          state.Forest
	groups          []thresholdGroup
	moved           []int32

	before, after []types.Value
	low, high     []byte
}

type thresholdGroup struct {
	rows    state.Tree // sealed entries: the value, then the row
	bars    state.Tree // it may hold two halfway through an instant
	applied state.Tree // the bar that the output reflects
	moved   bool
}

func (q *query) newThreshold(n *plan.Node, op *plan.Threshold, out *flow.Outlet) *threshold {
	bar := n.Inputs[1].Columns
	t := &threshold{step: q.newStep(n, out), op: op, isPivot: plan.Map(bar, op.Pivots.Has)}
	t.passes, t.barSlots, t.close = t.scope.Test(op.Tests...), t.scope.Slots(bar), t.moveBars
	t.rowKey, t.barKey = t.newJoinKey(op.Keys, 0), t.newJoinKey(op.Keys, 1)
	t.value, t.row, t.bar = t.scope.Key(plan.Columns{op.Value}), t.scope.Key(n.Columns), t.scope.Key(bar)
	return t
}

func (t *threshold) Take(input int, b *vector.Batch, start, end int) {
	for i := start; i < end; i++ {
		t.enter(b.Times[i])
		if input == 0 {
			t.takeBar(b, i)
		} else {
			t.takeRow(b, i)
		}
	}
}

// group returns the id of the current row's key, or -1 if that matches nothing.
func (t *threshold) group(key *joinKey) int32 {
	key.compute()
	if !key.matches {
		return -1
	}
	id, _ := t.keys.Insert(key.bytes)
	t.groups = state.Extend(t.groups, id)
	return id
}

func (t *threshold) takeBar(b *vector.Batch, i int) {
	for c, slot := range t.barSlots {
		*slot = b.Columns[c].At(i)
	}
	if id := t.group(t.barKey); id >= 0 {
		g := &t.groups[id]
		t.forest.Add(&g.bars, t.bar.Bytes(), b.Weight(i))
		if !g.moved {
			g.moved, t.moved = true, append(t.moved, id)
		}
	}
}

func (t *threshold) takeRow(b *vector.Batch, i int) {
	t.moveBars()
	t.load(b, i)
	id := t.group(t.rowKey)
	if id < 0 {
		return
	}
	g := &t.groups[id]
	t.low = t.value.Append(t.low[:0])
	keySize := len(t.low)
	t.low = state.Seal(t.row.Append(t.low), keySize)
	t.forest.Add(&g.rows, t.low, t.weight)
	t.after = t.readBar(t.after, g.applied)
	if t.clears(t.after) {
		t.write()
		t.Spill()
	}
	t.dropIfEmpty(id)
}

// readBar returns the row in a tree, or no values if it has none.
func (t *threshold) readBar(row []types.Value, tree state.Tree) []types.Value {
	if tree == 0 {
		return row[:0]
	}
	encoded, _ := t.forest.At(tree, 0)
	t.bar.Decode(encoded)
	return t.barSlots.AppendTo(row[:0])
}

// clears reports whether the row in the slots passes the tests against a bar.
func (t *threshold) clears(bar []types.Value) bool {
	if len(bar) == 0 {
		return false
	}
	t.barSlots.Set(bar)
	return t.passes()
}

func (t *threshold) moveBars() {
	t.at(t.now)
	for _, id := range t.moved {
		g := &t.groups[id]
		t.before, t.after = t.readBar(t.before, g.applied), t.readBar(t.after, g.bars)
		t.forest.Clear(&g.applied)
		if g.bars != 0 {
			t.forest.Add(&g.applied, t.bar.Bytes(), 1)
		}
		if !slices.Equal(t.before, t.after) {
			t.revisit(g.rows)
		}
		g.moved = false
		t.dropIfEmpty(id)
	}
	t.moved = t.moved[:0]
}

// revisit emits the rows on which the bars before and after disagree.
func (t *threshold) revisit(rows state.Tree) {
	t.findSpan()
	t.forest.Ascend(rows, types.View(t.low), func(entry string, count int64) bool {
		value, row := state.Unseal(entry)
		if len(t.high) > 0 && value > types.View(t.high) {
			return false
		}
		t.row.Decode(row)
		if change := types.FromBool(t.clears(t.after)).N - types.FromBool(t.clears(t.before)).N; change != 0 {
			t.writeCopies(change * count)
			t.Spill()
		}
		return true
	})
}

// findSpan sets low and high to the least and greatest places of the pivots that have moved, or to
// nothing if more than that has changed.
func (t *threshold) findSpan() {
	t.low, t.high = t.low[:0], t.high[:0]
	if len(t.before) != len(t.after) {
		return
	}
	kind, low, high := t.op.Value.Type.Kind, types.Null(), types.Null()
	for c, isPivot := range t.isPivot {
		if t.before[c] == t.after[c] {
			continue
		}
		if !isPivot || t.before[c].Null || t.after[c].Null {
			return
		}
		for _, v := range [...]types.Value{t.before[c], t.after[c]} {
			if types.Compare(kind, v, low) < 0 {
				low = v
			}
			if high.Null || types.Compare(kind, v, high) > 0 {
				high = v
			}
		}
	}
	t.low, t.high = state.AppendValue(t.low, kind, low), state.AppendValue(t.high, kind, high)
}

func (t *threshold) dropIfEmpty(id int32) {
	if t.groups[id] == (thresholdGroup{}) {
		t.keys.Delete(id)
	}
}

func (t *threshold) Bytes() int64 { return t.keys.Bytes() + t.forest.Bytes() + state.SizeOf(t.groups) }

func (t *threshold) save(to stateScope) {
	to.saveChanges("rows", func(add func(flow.Change)) {
		for id := range t.keys.All() {
			listEntries(&t.forest, t.groups[id].rows, 0, add)
		}
	})
	write := func(w *checkpoint.Writer, tree state.Tree, time, sign int64) {
		t.forest.Ascend(tree, "", func(row string, count int64) bool {
			flow.Change{Time: time, Weight: sign * count, Row: row}.Write(w, "").End()
			return true
		})
	}
	bars, changes := to.Write("bars"), to.Write("changes")
	for id := range t.keys.All() {
		write(bars, t.groups[id].applied, 0, 1)
	}
	for _, id := range t.moved {
		write(changes, t.groups[id].applied, t.now, -1)
		write(changes, t.groups[id].bars, t.now, 1)
	}
}

func (t *threshold) restore(from stateScope) {
	t.Muted(func() {
		for b := range from.changes("bars", 1) {
			t.takeBar(b, 0)
		}
		for b := range from.changes("rows", 0) {
			t.takeRow(b, 0)
		}
		t.moveBars()
	})
	for b := range from.changes("changes", 1) {
		t.Take(0, b, 0, 1)
	}
}
