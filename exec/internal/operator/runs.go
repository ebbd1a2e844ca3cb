package operator

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/contract/tables"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// runs feeds aggregates written in SQL the rows of each open group, and holds what they return until that ends. A group
// in which some row fails gives nothing.
type runs struct {
	*step
	window      *plan.Window
	runner      tables.Groups
	key, result *eval.Key
	keyColumns  plan.Columns
	keyPlaces   []int
	lookup      state.Lookup

	keys    state.Index
	open    openSessions
	all     []run // by key
	outputs state.Rows
	windows int64 // the number that have ended

	current            *run
	feed, finish, free func()
}

type run struct {
	group     int32 // in the runner, or -1
	output    state.List
	hasFailed bool
}

func (q *query) newRuns(n *plan.Node, op *plan.Runs, out *flow.Outlet) kept {
	r, each := &runs{step: q.newStep(n, out), window: op.Window, keyColumns: op.Each.Keys}, n.New(op.Each, n.Input())
	r.key, r.result, r.open.gap = r.scope.Key(op.Each.Keys), r.scope.Key(each.Columns), op.Window.Range
	r.keyPlaces, r.lookup.Sorts = n.Input().Columns.Indexes(op.Each.Keys), true
	r.runner = r.compiler.Groups(each, func() bool {
		r.outputs.Push(&r.current.output, r.result.Bytes())
		return true
	})
	r.feed = func() { r.current.group, _ = r.runner.Feed() }
	r.finish = func() { r.runner.Finish(r.current.group) }
	r.free = func() {
		if r.runner.Forget(); r.current.group >= 0 {
			r.runner.Free(r.current.group)
		}
		r.current.group = -1
	}
	if !each.Partitioning().Sharded {
		return r
	}
	return q.withTier(n, r)
}

func (r *runs) isSession() bool { return r.window.Kind == plan.SessionWindow }

func (r *runs) Push(b *vector.Batch) {
	if r.isSession() {
		r.lookup.Begin(&r.keys, b, r.keyPlaces)
	}
	for i, limit := 0, 0; i < b.Len(); i++ {
		for due := r.open.waitsUntil(); limit < b.Len() && (limit < i || b.Times[limit] < due && due != plan.Forever); {
			limit++
		}
		if i = r.fold(b, i, limit); i == b.Len() {
			break
		}
		time := b.Times[i]
		if r.complete(time - 1); r.isSession() {
			r.complete(time)
		}
		r.load(b, i)
		if r.current = r.enter(r.key.Bytes(), time); r.current.hasFailed {
			continue
		} else if fault := r.try(r.feed); fault != nil {
			r.failRow(fault)
			r.abandon()
		}
	}
}

// fold takes what rows it can without running a body. No group may end before the limit.
func (r *runs) fold(b *vector.Batch, start, limit int) (end int) {
	end = r.runner.Fold(b, start, limit)
	for i := start; i < end && r.isSession(); i++ {
		r.open.extend(r.lookup.Find(i), false, b.Times[i])
	}
	return end
}

// enter notes a row of a key.
func (r *runs) enter(encoded []byte, time int64) *run {
	key, first := r.keys.Insert(encoded)
	if first {
		r.all = state.Extend(r.all, key)
		r.all[key] = run{group: -1}
	}
	if first || r.isSession() {
		r.open.extend(key, first, time)
	}
	if first && !r.isSession() {
		r.open.spans[key].end = r.window.Grid.Until(time) - 1
	}
	return &r.all[key]
}

func (r *runs) abandon() {
	r.try(r.free)
	r.outputs.Clear(&r.current.output)
	r.current.hasFailed = true
}

func (r *runs) complete(through int64) {
	for key := r.open.pop(through); key >= 0; key = r.open.pop(through) {
		span := r.open.spans[key]
		r.current, r.windows = &r.all[key], r.windows+1
		if r.at(span.end); !r.current.hasFailed {
			r.conclude(span)
		}
		r.abandon()
		r.keys.Delete(key)
	}
}

func (r *runs) conclude(span span) {
	if fault := r.try(r.finish); fault != nil {
		r.fail(fault, r.keyColumns, 1, true)
		return
	}
	for row := r.current.output.First(); row >= 0; row = r.outputs.Next(row) {
		own, added := r.Batch.Columns[:r.result.Len()], r.Batch.Columns[r.result.Len():]
		state.DecodeInto(r.outputs.Get(row), own)
		if appendBounds(added, r.window.Bounds, span.start, span.end); r.window.ID != nil {
			added[len(added)-1].Append(types.Value{N: r.Unique(r.windows)})
		}
		r.Commit(span.end, 1, 0)
	}
}

func (r *runs) Bytes() int64 {
	return r.keys.Bytes() + r.open.bytes() + state.SizeOf(r.all) + r.outputs.Bytes() + r.runner.Bytes()
}

func (r *runs) givesAt() int64 { return r.open.waitsUntil() }

func (r *runs) waitsUntil() int64 {
	if due := r.open.waitsUntil(); r.isSession() || due == plan.Forever {
		return due
	}
	return r.window.Grid.Place(r.open.waitsUntil() + 1)
}

func (r *runs) layout() layout {
	open := keyedPart{name: "open", input: grouped, isOpen: always}
	if r.isSession() {
		open.isOpen, open.endOf = nil, func(row string) int64 { return checkpoint.ReadRow(lastValues(row)[0]).Int() }
	}
	return layout{
		parts: []keyedPart{open, {name: "results", input: grouped}, {name: "groups", input: grouped}}, keys: []plan.Columns{r.keyColumns},
		due: r.givesAt, ends: !r.isSession(),
	}
}

func (r *runs) dropKeys() {
	r.runner.FreeAll()
	r.keys, r.open, r.all, r.outputs, r.current = state.Index{}, openSessions{gap: r.open.gap}, nil, state.Rows{}, nil
}

func (r *runs) save(to stateScope) {
	to.saveNumbers(&r.windows)
	open, results, keyOf := to.Write("open"), to.Write("results"), map[int32]int32{}
	for key := range r.keys.All() {
		run := r.all[key]
		keyOf[run.group] = key
		open.Encoded(r.keys.Key(key)).Int(r.open.spans[key].start).Int(r.open.spans[key].end).Bool(run.hasFailed).End()
		for row := run.output.First(); row >= 0; row = r.outputs.Next(row) {
			results.Encoded(r.keys.Key(key)).Encoded(r.outputs.Get(row)).End()
		}
	}
	r.runner.Save(to.Scope, func(group int32, w *checkpoint.Writer) { w.Encoded(r.keys.Key(keyOf[group])) })
}

func (r *runs) restore(from stateScope) {
	from.restoreNumbers(&r.windows)
	kinds := r.keyColumns.Kinds()
	owns := func(key string) bool { return from.takesKey(key, kinds) }
	for saved := from.Read("open"); saved.Next(); {
		if encoded := saved.Encoded(len(kinds)); owns(encoded) {
			key, _ := r.keys.Insert(types.Bytes(encoded))
			r.open.reopen(key, saved.Int(), saved.Int())
			r.all = state.Extend(r.all, key)
			r.all[key] = run{group: -1, hasFailed: saved.Bool()}
		}
	}
	for saved := from.Read("results"); saved.Next(); {
		if encoded := saved.Encoded(len(kinds)); owns(encoded) {
			r.outputs.Push(&r.all[r.keys.Find(types.Bytes(encoded))].output, types.Bytes(saved.Rest()))
		}
	}
	r.runner.Restore(from.Scope, owns, func(group int32, saved *checkpoint.Reader) {
		r.all[r.keys.Find([]byte(saved.Encoded(len(kinds))))].group = group
	})
}
