package operator

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// analytic applies window functions to a relation. One row may change the results of all in its partition, so those
// are retracted at the partition's first change in an instant, and given anew when the instant ends.
type analytic struct {
	*step
	instants
	key, order, row *eval.Key
	functions       *eval.Analytic

	keys       state.Index
	forest     state.Forest
	partitions []sortedRows
	changed    []int32
	entry      []byte
}

type sortedRows struct {
	rows    state.Tree // sealed entries: the sort key, then the row
	changed bool
}

func (q *query) newAnalytic(n *plan.Node, op *plan.Analytic, out *flow.Outlet) kept {
	if op.OnStream {
		return q.newLookahead(n, op, out)
	}
	a, columns := &analytic{step: q.newStep(n, out)}, n.Input().Columns
	a.key, a.order, a.row = a.scope.Key(op.Partition), a.scope.SortKey(slices.Concat(op.Order, op.Ties)), a.scope.Key(columns)
	a.functions = a.scope.Analytic(op.Calls, op.Order, columns)
	a.close = func() {
		for _, id := range a.changed {
			a.emit(id, 1)
			if a.partitions[id].changed = false; a.partitions[id].rows == 0 {
				a.keys.Delete(id)
			}
		}
		a.changed = a.changed[:0]
	}
	return q.withTier(n, a)
}

func (a *analytic) Push(b *vector.Batch) {
	for i, time := range b.Times {
		a.enter(time)
		id := a.locate(b, i)
		if a.touch(id) {
			a.emit(id, -1)
		}
		a.forest.Add(&a.partitions[id].rows, a.entry, b.Weight(i))
	}
}

// locate makes the entry for a row, and returns its partition.
func (a *analytic) locate(b *vector.Batch, i int) int32 {
	b.Load(i, a.in)
	a.entry = a.order.Append(a.entry[:0])
	keySize := len(a.entry)
	a.entry = state.Seal(a.row.Append(a.entry), keySize)
	id, _ := a.keys.Insert(a.key.Bytes())
	a.partitions = state.Extend(a.partitions, id)
	return id
}

// touch notes a change to a partition, and reports whether it is the instant's first.
func (a *analytic) touch(id int32) bool {
	if a.partitions[id].changed {
		return false
	}
	a.partitions[id].changed, a.changed = true, append(a.changed, id)
	return true
}

// emit inserts or retracts the results of a partition. A row that fails was not inserted, so it is not retracted.
func (a *analytic) emit(id int32, weight int64) {
	a.at(a.now)
	a.forest.Ascend(a.partitions[id].rows, "", func(entry string, count int64) bool {
		_, row := state.Unseal(entry)
		for a.row.Decode(row); count > 0; count-- {
			a.functions.Append(0)
			a.Work(1)
		}
		return true
	})
	for a.functions.Peek(0) {
		if fault := a.functions.Answer(0); fault == nil {
			a.writeCopies(weight)
			a.Spill()
		} else if weight > 0 {
			a.fail(fault, a.node.Input().Columns, 1, true)
		}
	}
	a.functions.Reset(0)
}

func (a *analytic) Bytes() int64 {
	return a.keys.Bytes() + a.forest.Bytes() + a.functions.Bytes() + state.SizeOf(a.partitions)
}

func (a *analytic) layout() layout {
	return layout{
		parts: []keyedPart{{name: "rows"}, {name: "changed", isOpen: always}},
		keys:  []plan.Columns{a.node.Op.(*plan.Analytic).Partition}, due: a.waitsUntil,
		indexes: []*state.Index{&a.keys}, openKeys: keysOf(&a.keys, &a.changed),
	}
}

func (a *analytic) dropKeys() {
	a.keys, a.forest, a.partitions, a.changed, a.open = state.Index{}, state.Forest{}, nil, nil, false
}

func (a *analytic) save(to stateScope) {
	to.saveChanges("rows", func(add func(flow.Change)) {
		for id := range to.Keys(&a.keys) {
			if !a.partitions[id].changed {
				listEntries(&a.forest, a.partitions[id].rows, 0, add)
			}
		}
	})
	to.saveChanges("changed", func(add func(flow.Change)) {
		for _, id := range a.changed {
			listEntries(&a.forest, a.partitions[id].rows, a.now, add)
		}
	})
}

func (a *analytic) restore(from stateScope) {
	for _, part := range []string{"rows", "changed"} {
		for b := range from.changes(part, 0) {
			if part == "changed" {
				a.enter(b.Times[0])
				a.touch(a.locate(b, 0))
			}
			id := a.locate(b, 0)
			a.forest.Add(&a.partitions[id].rows, a.entry, b.Weight(0))
		}
	}
}
