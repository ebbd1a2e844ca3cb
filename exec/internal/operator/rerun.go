package operator

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/contract/tables"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// rerun applies plain aggregates written in SQL to a relation. A body cannot take a row back, so each
// group that has changed is run afresh over its rows, and its last results are retracted.
type rerun struct {
	*step
	instants
	op                      *plan.Invoke
	runner                  tables.Groups
	key, order, row, result *eval.Key

	keys    state.Index
	forest  state.Forest
	outputs state.Rows
	groups  []rerunGroup
	changed []int32
	entry   []byte

	group, running int32 // the group being run, and its id in runner or -1
	run, release   func()
}

type rerunGroup struct {
	rows    state.Tree // sealed entries: the order of arrival, then the row
	output  state.List
	changed bool
}

func (q *query) newRerun(n *plan.Node, op *plan.Invoke, out *flow.Outlet) *rerun {
	r := &rerun{step: q.newStep(n, out), op: op, running: -1}
	r.key, r.order = r.scope.Key(op.Keys), r.scope.SortKey(op.Order)
	r.row, r.result = r.scope.Key(n.Input().Columns), r.scope.Key(n.Columns)
	r.runner = r.compiler.Groups(n, func() bool {
		r.outputs.Push(&r.groups[r.group].output, r.result.Bytes())
		return true
	})
	r.run, r.close = r.runGroup, r.rerunChanged
	r.release = func() {
		r.runner.Forget()
		if r.running >= 0 {
			r.runner.Free(r.running)
		}
		r.running = -1
	}
	return r
}

func (r *rerun) Push(b *vector.Batch) {
	for i, time := range b.Times {
		r.enter(time)
		b.Load(i, r.in)
		id, _ := r.keys.Insert(r.key.Bytes())
		r.groups = state.Extend(r.groups, id)
		group := &r.groups[id]
		if !group.changed {
			group.changed, r.changed = true, append(r.changed, id)
		}
		r.entry = r.order.Append(r.entry[:0])
		keySize := len(r.entry)
		r.entry = state.Seal(r.row.Append(r.entry), keySize)
		r.forest.Add(&group.rows, r.entry, b.Weight(i))
	}
}

func (r *rerun) rerunChanged() {
	r.at(r.now)
	for _, r.group = range r.changed {
		group := &r.groups[r.group]
		r.emit(group.output, -1)
		r.outputs.Clear(&group.output)
		group.changed = false
		if group.rows == 0 {
			r.keys.Delete(r.group)
			continue
		}
		if fault := r.try(r.run); fault != nil {
			r.outputs.Clear(&group.output)
			r.fail(fault, r.node.Input().Columns.Without(r.op.Order.Columns()).With(r.op.Keys...), 1, true)
		}
		r.try(r.release)
		r.emit(group.output, 1)
	}
	r.changed = r.changed[:0]
}

func (r *rerun) runGroup() {
	r.forest.Ascend(r.groups[r.group].rows, "", func(entry string, count int64) bool {
		_, row := state.Unseal(entry)
		for range count {
			r.row.Decode(row)
			r.running, _ = r.runner.Feed()
		}
		return true
	})
	r.runner.Finish(r.running)
}

func (r *rerun) emit(rows state.List, weight int64) {
	for row := rows.First(); row >= 0; row = r.outputs.Next(row) {
		state.DecodeInto(r.outputs.Get(row), r.Batch.Columns)
		r.Commit(r.now, weight, 0)
	}
}

func (r *rerun) Bytes() int64 {
	return r.keys.Bytes() + r.forest.Bytes() + r.outputs.Bytes() + state.SizeOf(r.groups) + r.runner.Bytes()
}

func (r *rerun) save(to stateScope) {
	to.saveChanges("rows", func(add func(flow.Change)) {
		for id := range r.keys.All() {
			listEntries(&r.forest, r.groups[id].rows, 0, add)
		}
	})
	results, changed := to.Write("results"), to.Write("changed")
	for id := range r.keys.All() {
		for row := r.groups[id].output.First(); row >= 0; row = r.outputs.Next(row) {
			results.Encoded(r.outputs.Get(row)).End()
		}
	}
	for _, id := range r.changed {
		changed.Encoded(r.keys.Key(id)).Int(r.now).End()
	}
}

func (r *rerun) restore(from stateScope) {
	for b := range from.changes("rows", 0) {
		r.Push(b)
	}
	for _, id := range r.changed {
		r.groups[id].changed = false
	}
	r.changed, r.open = r.changed[:0], false
	slots := r.scope.Slots(r.op.Keys)
	groupOf := func(key *vector.Batch) int32 {
		for c, slot := range slots {
			*slot = key.Columns[c].At(0)
		}
		id, _ := r.keys.Insert(r.key.Bytes())
		r.groups = state.Extend(r.groups, id)
		return id
	}
	for key, rest := range from.groups(from.Read("results"), r.op.Keys) {
		id := groupOf(key)
		r.outputs.Push(&r.groups[id].output, append(r.key.Bytes(), types.Bytes(rest.Rest())...))
	}
	for key, rest := range from.groups(from.Read("changed"), r.op.Keys) {
		id := groupOf(key)
		r.enter(rest.Int())
		r.groups[id].changed, r.changed = true, append(r.changed, id)
	}
}
