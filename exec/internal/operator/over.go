package operator

import (
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/contract/tables"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// over applies frames to a stream. A row goes out at once, unless a frame includes the later rows of
// its instant.
type over struct {
	*step
	instants
	frames        tables.Frames
	admit, answer func()
	closes        bool
	admitted      *vector.Batch // the rows of the open instant; nil if no frame has peers
}

func (q *query) newOver(n *plan.Node, op *plan.Over, out *flow.Outlet) kept {
	o := &over{step: q.newStep(n, out), closes: op.Calls[0].Closes()}
	o.frames = o.compiler.Frames(n, o.write)
	o.admit = func() { o.frames.Admit(o.time) }
	o.answer = func() { o.frames.Answer(o.time) }
	if slices.ContainsFunc(op.Calls, func(call plan.OverCall) bool { return call.Peers }) {
		o.admitted = vector.NewBatch(n.Input().Columns.Kinds())
	}
	o.close = func() {
		for i := range o.admitted.Len() {
			o.attempt(o.admitted, i, o.answer)
		}
		o.admitted.Truncate(0)
	}
	if !n.Partitioning().Sharded { // What keeps its partitions from being dealt out keeps them from leaving too.
		return o
	}
	return q.withTier(n, o)
}

func (o *over) Push(b *vector.Batch) {
	o.frames.Foresee(b)
	for i, time := range b.Times {
		if o.admitted == nil {
			o.attempt(b, i, o.answer)
		} else if o.enter(time); o.attempt(b, i, o.admit) {
			o.admitted.AppendRange(b, i, i+1)
		}
	}
}

func (o *over) attempt(b *vector.Batch, i int, work func()) bool {
	o.load(b, i)
	fault := o.try(work)
	if fault != nil {
		o.failRow(fault)
		o.try(o.frames.Forget)
	}
	return fault == nil
}

func (o *over) Progress(t int64) {
	if o.closes {
		t = o.query.LastInstant(t) // The end may yet give rows there.
	}
	o.Outlet.Progress(t)
}

func (o *over) End(last int64) {
	o.complete(last)
	o.at(max(o.time, o.Reached()))
	if fault := o.try(o.frames.Finish); fault != nil {
		o.fail(fault, nil, 1, true)
	}
	o.Outlet.End(last)
}

func (o *over) Bytes() int64 {
	if o.admitted == nil {
		return o.frames.Bytes()
	}
	return o.frames.Bytes() + flow.BatchBytes(o.admitted)
}

func (o *over) layout() layout {
	calls := o.node.Op.(*plan.Over).Calls
	l, longest := layout{keys: []plan.Columns{calls[0].Partition}, results: len(calls), indexes: o.frames.Keys()}, int64(0)
	for i, call := range calls {
		l.parts, longest = append(l.parts, keyedPart{name: fmt.Sprint("call#", i+1), input: grouped}), max(longest, call.Range)
	}
	if longest != plan.Forever {
		l.expires = func() int64 { return plan.Later(o.time, longest) }
	}
	return l
}

func (o *over) dropKeys() { o.frames.FreeAll() }

func (o *over) save(to stateScope) {
	to.saveNumbers(&o.time)
	o.frames.Save(to.Scope)
	if o.admitted != nil {
		flow.WriteBatch(to.Write("admitted"), o.admitted, 0)
	}
}

func (o *over) restore(from stateScope) {
	from.restoreNumbers(&o.time)
	kinds := o.node.Op.(*plan.Over).Calls[0].Partition.Kinds()
	o.frames.Restore(from.frames(), func(key string) bool { return from.takesKey(key, kinds) })
	for b := range from.changes("admitted", 0) {
		o.enter(b.Times[0])
		o.admitted.AppendRange(b, 0, 1)
	}
}
