package operator

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	accumulate "github.com/streamsql/streamsql/internal/expr/aggregate"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// groups is the state of a GROUP BY with built-in aggregates.
type groups struct {
	*step
	keyColumns plan.Columns
	keyPlaces  []int
	keys       state.Index
	calls      *eval.BatchCalls

	// Of the current batch.
	lookup state.Lookup
	ids    []int32 // each row's group
	added  []int32 // the groups that it began

	results []types.Value
}

func (q *query) newGroups(n *plan.Node, g plan.Grouping, removal accumulate.Removal, merge bool, out *flow.Outlet) groups {
	s, input := q.newStep(n, out), n.Input().Columns
	return groups{
		step: s, keyColumns: g.Keys, keyPlaces: input.Indexes(g.Keys),
		calls: eval.Input{Scope: s.scope, Columns: input}.BatchCalls(g.Calls, removal, merge),
	}
}

// take finds the group of each row of a batch, and readies the calls to add them.
func (g *groups) take(b *vector.Batch) {
	g.lookup.Begin(&g.keys, b, g.keyPlaces)
	g.ids, g.added = g.ids[:0], g.added[:0]
	for i := range b.Len() {
		id, added := g.lookup.Insert(i)
		if added {
			g.added = append(g.added, id)
		}
		g.ids = append(g.ids, id)
	}
	g.calls.Take(b, g.ids)
}

func (g *groups) emit(group int32, results []types.Value, time int64) {
	columns := g.Batch.Columns
	state.DecodeInto(g.keys.Key(group), columns[:len(g.keyColumns)])
	for i, result := range results {
		columns[len(g.keyColumns)+i].Append(result)
	}
	g.Commit(time, 1, 0)
}

// badGroup describes a result that overflows.
func (g *groups) badGroup(group int32, fault *eval.Fault, time int64) *flow.BadRow {
	row := make([]types.Value, len(g.keyColumns))
	state.DecodeRow(g.keys.Key(group), g.keyColumns.Kinds(), row)
	return g.badKey(fault, time, g.keyColumns, row)
}

func (g *groups) free(group int32) {
	g.calls.Reset(group)
	g.keys.Delete(group)
}

func (g *groups) dropGroups() {
	g.keys = state.Index{}
	g.calls.ResetAll()
}

func (g *groups) bytes() int64 { return g.keys.Bytes() + g.calls.Bytes() }

// keyInserter returns a function that adds a saved key of some width to an index.
func keyInserter(keys *state.Index, width int) func(key *vector.Batch) (id int32, added bool) {
	var lookup state.Lookup
	places := make([]int, width)
	for c := range places {
		places[c] = c
	}
	return func(key *vector.Batch) (int32, bool) {
		lookup.Begin(keys, key, places)
		return lookup.Insert(0)
	}
}
