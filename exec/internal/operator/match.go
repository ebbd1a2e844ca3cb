package operator

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/contract/tables"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// match finds a pattern in each partition of a stream. A match leaves at the instant that decides it: with a row, when
// its time is up, or at the end. Those of one instant that no row decides leave in the order of their keys.
type match struct {
	*step
	op      *plan.Match
	matcher tables.Matcher
	keys    state.Index
	lookup  state.Lookup
	key     []int
	now     int64

	// Each partition that has a deadline has one timer, which may be early, or left by an earlier one with its number.
	timers   state.Timers
	hasTimer []bool
	due      []int32
}

func (q *query) newMatch(n *plan.Node, op *plan.Match, out *flow.Outlet) kept {
	o := &match{step: q.newStep(n, out), op: op, key: n.Input().Columns.Indexes(op.Keys), now: plan.MinTime}
	o.matcher = o.compiler.Matcher(n, func() bool {
		o.judge()
		o.write()
		o.Spill()
		return true
	})
	return q.withTier(n, o)
}

func (o *match) Push(b *vector.Batch) {
	o.lookup.Begin(&o.keys, b, o.key)
	var partition int32
	push := func() { o.matcher.Push(partition, o.time) }
	for i, time := range b.Times {
		if o.now = time; o.timers.Due(time) {
			o.complete(time)
		}
		o.load(b, i)
		partition, _ = o.lookup.Insert(i)
		o.run(push)
		o.settle(partition)
	}
}

// run does work that may call an aggregate written in SQL.
func (o *match) run(work func()) {
	if o.node.RunsBody {
		o.try(work)
	} else {
		work()
	}
	o.judge()
}

func (o *match) judge() {
	if fault := o.matcher.Fault(); fault != nil {
		o.report(fault)
	}
}

func (o *match) report(fault *eval.Fault) {
	bad := o.badRow(fault, o.time, "")
	bad.Raw = o.raw
	o.Drop(bad)
}

// settle frees a partition that is idle, and sees to the timer of any other.
func (o *match) settle(partition int32) {
	if o.matcher.IsIdle(partition) {
		o.matcher.Free(partition)
		o.keys.Delete(partition)
		return
	}
	if o.op.Within == plan.Forever {
		return
	}
	if o.hasTimer = state.Extend(o.hasTimer, partition); !o.hasTimer[partition] {
		if deadline := o.matcher.Deadline(partition); deadline != plan.Forever {
			o.timers.Set(deadline, partition)
			o.hasTimer[partition] = true
		}
	}
}

// complete ends the attempts whose time is up, before the rows of that instant.
func (o *match) complete(through int64) {
	for o.timers.Due(through) {
		time := o.timers.Earliest()
		for o.due = o.due[:0]; o.timers.Due(time); {
			_, partition := o.timers.Pop()
			o.hasTimer[partition] = false
			switch deadline := o.matcher.Deadline(partition); {
			case deadline <= time:
				o.due = append(o.due, partition)
			case deadline != plan.Forever:
				o.settle(partition)
			}
		}
		o.inKeyOrder(time, func(partition int32) {
			o.keys.Touch(partition)
			o.run(func() { o.matcher.Expire(partition, time) })
			o.settle(partition)
		})
	}
}

func (o *match) inKeyOrder(time int64, visit func(partition int32)) {
	slices.SortFunc(o.due, func(a, b int32) int { return strings.Compare(o.keys.Key(a), o.keys.Key(b)) })
	for _, partition := range o.due {
		o.at(time)
		visit(partition)
	}
}

func (o *match) Progress(t int64) {
	t = o.query.LastInstant(t) // The end may yet give rows there.
	o.Complete(t)              // A row of that instant would be too late for them.
	o.now = max(o.now, t)
	o.Outlet.Progress(t)
}

func (o *match) End(last int64) {
	o.complete(last)
	o.finishAll(last)
	o.Outlet.End(last)
}

func (o *match) finishAll(last int64) {
	o.due = slices.Collect(o.keys.All())
	o.inKeyOrder(max(o.now, o.time), func(partition int32) { o.run(func() { o.matcher.Finish(partition, last == plan.Forever) }) })
}

func (o *match) layout() layout {
	partitions := keyedPart{name: "partitions", input: grouped}
	if o.op.Within != plan.Forever {
		partitions.endOf = func(row string) int64 { return checkpoint.ReadRow(lastValues(row)[1]).Int() }
	}
	return layout{
		parts: []keyedPart{partitions, {name: "rows"}}, keys: []plan.Columns{o.op.Keys}, indexes: []*state.Index{&o.keys},
		endsInOrder: true, atEnd: o.finishAll, order: (*keyReader).packed,
	}
}

func (o *match) dropKeys() {
	o.matcher.FreeAll()
	o.keys, o.timers, o.hasTimer, o.due = state.Index{}, state.Timers{}, nil, nil
}

func (o *match) waitsUntil() int64 { return dueIf(o.timers.Due(plan.Forever), o.timers.Earliest) }

func (o *match) Bytes() int64 {
	return o.matcher.Bytes() + o.keys.Bytes() + o.timers.Bytes() + state.SizeOf(o.hasTimer) + state.SizeOf(o.due)
}

func (o *match) save(to stateScope) {
	to.saveNumbers(&o.now, &o.time)
	partitions, rows := to.Write("partitions"), to.Write("rows")
	for partition := range to.Keys(&o.keys) {
		o.matcher.Save(partition, partitions.Encoded(o.keys.Key(partition)), func(time int64, values []byte) {
			timedRow(time, types.View(values)).Write(rows, "").End()
		})
		partitions.Int(o.matcher.Deadline(partition)).End()
	}
}

func (o *match) restore(from stateScope) {
	from.restoreNumbers(&o.now, &o.time)
	rows, row := from.readChanges("rows", 0), vector.NewBatch(o.node.Input().Columns.Kinds())
	load := func() int64 {
		rows.Next()
		row.Truncate(0)
		flow.ReadChange(rows, row)
		row.Load(0, o.in)
		return row.Times[0]
	}
	for r, kinds := from.Read("partitions"), o.op.Keys.Kinds(); r.Next(); from.Poll() {
		key := r.Encoded(len(o.key))
		from.takesKey(key, kinds) // It has no shards, so it takes all.
		partition, _ := o.keys.Insert(types.Bytes(key))
		o.run(func() { o.matcher.Restore(partition, r, load) })
		o.settle(partition)
	}
}
