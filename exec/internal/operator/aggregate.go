package operator

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	accumulate "github.com/streamsql/streamsql/internal/aggregate"
	"github.com/streamsql/streamsql/internal/eval"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/state"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// groups is the state of a GROUP BY with built-in aggregates.
type groups struct {
	*step
	keyColumns plan.Columns
	key        *eval.Key
	keys       state.Index
	calls      *eval.Calls
	results    []types.Value
}

func (q *query) newGroups(n *plan.Node, g plan.Grouping, removal accumulate.Removal, out *flow.Outlet) groups {
	s := q.newStep(n, out)
	return groups{step: s, keyColumns: g.Keys, key: s.scope.Key(g.Keys), calls: s.scope.Calls(g.Calls, removal)}
}

func (g *groups) emit(group int32, results []types.Value, time, weight int64) {
	columns := g.Batch.Columns
	state.DecodeInto(g.keys.Key(group), columns[:len(g.keyColumns)])
	for i, result := range results {
		columns[len(g.keyColumns)+i].Append(result)
	}
	g.Commit(time, weight, 0)
}

// failGroup handles a result that overflows.
func (g *groups) failGroup(group int32, fault *eval.Fault, time int64) {
	row := make([]types.Value, len(g.keyColumns))
	state.DecodeRow(g.keys.Key(group), g.keyColumns.Kinds(), row)
	g.Drop(g.badRow(fault, time, clause("for the group ", g.keyColumns, row)))
}

func (g *groups) free(group int32) {
	g.calls.Reset(group)
	g.keys.Delete(group)
}

func (g *groups) bytes() int64 { return g.keys.Bytes() + g.calls.Bytes() }

// aggregate keeps a row for each group. When an instant is complete, it replaces the rows of the
// groups whose results have changed.
type aggregate struct {
	groups
	instants
	merge bool

	sizes   []int64 // by group: its rows
	touched []bool  // by group: in this instant
	changed []changedGroup
	before  []types.Value // their results when the instant began
}

type changedGroup struct {
	id     int32
	hadRow bool
	origin vector.Origin
}

func (q *query) newAggregate(n *plan.Node, op *plan.Aggregate, out *flow.Outlet) *aggregate {
	a := &aggregate{groups: q.newGroups(n, op.Grouping, n.Input().Removal, out), merge: op.Merge}
	a.close = a.replaceRows
	return a
}

func (a *aggregate) Push(b *vector.Batch) {
	for i, time := range b.Times {
		a.enter(time)
		b.Load(i, a.in)
		group, added := a.keys.Insert(a.key.Bytes())
		if added {
			a.sizes, a.touched = state.Extend(a.sizes, group), state.Extend(a.touched, group)
		}
		if !a.touched[group] {
			var fault *eval.Fault
			a.before, fault = a.calls.AppendResults(a.before, group)
			a.touched[group], a.changed = true, append(a.changed, changedGroup{group, !added && fault == nil, b.Origin(i)})
		}
		weight := b.Weight(i)
		a.sizes[group] += weight
		if a.merge {
			a.calls.Merge(group, weight)
		} else {
			a.calls.Add(group, weight)
		}
	}
}

func (a *aggregate) replaceRows() {
	width := len(a.before) / len(a.changed)
	for i, group := range a.changed {
		before, hasRow := a.before[i*width:(i+1)*width], a.sizes[group.id] > 0
		if hasRow {
			var fault *eval.Fault
			a.results, fault = a.calls.AppendResults(a.results[:0], group.id)
			if fault != nil {
				a.origin, hasRow = group.origin, false
				a.failGroup(group.id, fault, a.now)
			}
		}
		same := group.hadRow && hasRow && slices.Equal(before, a.results)
		if group.hadRow && !same {
			a.emit(group.id, before, a.now, -1)
		}
		if hasRow && !same {
			a.emit(group.id, a.results, a.now, 1)
		}
		a.touched[group.id] = false
		if a.sizes[group.id] == 0 {
			a.free(group.id)
		}
	}
	a.changed, a.before = a.changed[:0], a.before[:0]
}

func (a *aggregate) Bytes() int64 {
	return a.bytes() + state.SizeOf(a.sizes) + state.SizeOf(a.touched) + state.SizeOf(a.changed) + state.SizeOf(a.before)
}
