package operator

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// lookahead applies window functions to a stream. A row leaves when all that it reads has come: with the last of the
// rows that it waits for, when its time is up, or at the end. Rows that leave together do so in their order of arrival.
type lookahead struct {
	*step
	op            *plan.Analytic
	delay, memory int64
	key, row      *eval.Key
	functions     *eval.Analytic
	// These are kept with each row, as further columns.
	arrival struct{ time, number, origin, raw *types.Value }

	keys   state.Index
	latest []int64    // by partition: the time of its last row
	byAge  state.List // the partitions, in that order
	ages   state.Links
	timers state.Timers // for each row, when its time is up
	ready  state.Timers // partitions, by the number of a row that may leave

	now, rows, through int64 // the last row's time, the rows so far, and the last timer's time
	ended              bool
}

func (q *query) newLookahead(n *plan.Node, op *plan.Analytic, out *flow.Outlet) *lookahead {
	l := &lookahead{step: q.newStep(n, out), op: op, delay: op.Delay(), memory: op.Memory(), now: plan.MinTime, through: plan.MinTime}
	added := plan.Columns{{Type: types.Int}, {Type: types.Int}, {Type: types.Int}, {Type: types.Text}}
	slots := l.scope.Slots(added)
	l.arrival.time, l.arrival.number, l.arrival.origin, l.arrival.raw = slots[0], slots[1], slots[2], slots[3]
	l.key, l.row = l.scope.Key(op.Partition), l.scope.Key(n.Input().Columns)
	l.functions = l.scope.Analytic(op.Calls, plan.Ascending(added[:1]), added.With(n.Input().Columns...))
	return l
}

func (l *lookahead) Push(b *vector.Batch) {
	for i, time := range b.Times {
		l.complete(time - 1)
		l.forgetQuiet(time)
		l.now, l.rows = time, l.rows+1
		for id := l.add(b, i, l.rows); l.mayLeave(id); {
			l.leave(id, time)
		}
	}
}

func (l *lookahead) add(b *vector.Batch, i int, number int64) int32 {
	b.Load(i, l.in)
	time := b.Times[i]
	l.arrival.time.N, l.arrival.number.N, l.arrival.origin.N, l.arrival.raw.S = time, number, int64(b.Origin(i)), b.RawAt(i)
	id, isNew := l.keys.Insert(l.key.Bytes())
	if !isNew {
		l.ages.Remove(&l.byAge, id)
	}
	l.ages.Append(&l.byAge, id)
	l.latest = state.Extend(l.latest, id)
	l.latest[id] = time
	l.functions.Append(id)
	if !l.isDue(time) {
		l.timers.Set(plan.Later(time, l.delay), id)
	}
	return id
}

// isDue reports whether the time is up for rows of an instant.
func (l *lookahead) isDue(time int64) bool {
	return l.delay < 0 || plan.Later(time, l.delay) <= l.through
}

// forgetQuiet frees the partitions whose rows have all left, and are out of the reach of any from now on.
func (l *lookahead) forgetQuiet(now int64) {
	for id := l.byAge.First(); id >= 0 && plan.Later(l.latest[id], max(l.memory, l.delay)) < now; id = l.byAge.First() {
		l.functions.Reset(id)
		l.ages.Remove(&l.byAge, id)
		l.keys.Delete(id)
	}
}

// mayLeave loads a partition's first waiting row, and reports whether it is complete.
func (l *lookahead) mayLeave(id int32) bool {
	return (l.ended || l.functions.HasRowsAhead(id)) && l.functions.Peek(id) && l.isDue(l.arrival.time.N)
}

func (l *lookahead) leave(id int32, time int64) {
	l.time, l.origin, l.raw = time, vector.Origin(l.arrival.origin.N), l.arrival.raw.S
	if fault := l.functions.Answer(id); fault != nil {
		l.failRow(fault)
		return
	}
	l.write()
	l.Spill()
}

func (l *lookahead) offer(id int32) {
	if l.mayLeave(id) {
		l.ready.Set(l.arrival.number.N, id)
	}
}

// release lets the complete rows of the offered partitions leave. A partition may have been offered more than once.
func (l *lookahead) release(time int64) {
	for l.ready.Due(plan.Forever) {
		if number, id := l.ready.Pop(); l.mayLeave(id) && l.arrival.number.N == number {
			l.leave(id, time)
			l.offer(id)
		}
	}
}

func (l *lookahead) complete(through int64) {
	for l.timers.Due(through) {
		for l.through = l.timers.Earliest(); l.timers.Due(l.through); {
			_, id := l.timers.Pop()
			l.offer(id)
		}
		l.release(l.through)
	}
}

func (l *lookahead) Progress(t int64) {
	if l.op.AwaitsRows() {
		t = l.query.LastInstant(t) // The end may yet give rows there.
	}
	l.Outlet.Progress(t)
}

func (l *lookahead) End(last int64) {
	end := max(l.now, l.Reached())
	l.complete(min(end, last))
	l.ended = true
	for id := range l.keys.All() {
		l.offer(id)
	}
	l.release(end)
	l.Outlet.End(last)
}

func (l *lookahead) waitsUntil() int64 { return dueIf(l.timers.Due(plan.Forever), l.timers.Earliest) }

func (l *lookahead) Bytes() int64 {
	return l.functions.Bytes() + l.keys.Bytes() + state.SizeOf(l.latest) + l.ages.Bytes() + l.timers.Bytes() + l.ready.Bytes()
}

func (l *lookahead) save(to stateScope) {
	to.saveNumbers(&l.now, &l.rows, &l.through)
	w := to.Write("rows")
	for id := l.byAge.First(); id >= 0; id = l.ages.Next(id) {
		for range l.functions.Rows(id) {
			change := flow.Change{Time: l.arrival.time.N, Weight: 1, Origin: vector.Origin(l.arrival.origin.N), Row: types.View(l.row.Bytes())}
			change.Write(w, l.arrival.raw.S).Int(l.arrival.number.N).End()
		}
	}
	w = to.Write("partitions")
	for id := l.byAge.First(); id >= 0; id = l.ages.Next(id) {
		l.functions.Save(id, w.Encoded(l.keys.Key(id)))
		w.End()
	}
}

func (l *lookahead) restore(from stateScope) {
	from.restoreNumbers(&l.now, &l.rows, &l.through)
	for b, rest := range from.changes("rows", 0) {
		l.add(b, 0, rest.Int())
	}
	for r := from.Read("partitions"); r.Next(); from.Poll() {
		l.functions.Restore(l.keys.Find(types.Bytes(r.Encoded(l.key.Len()))), r)
	}
}
