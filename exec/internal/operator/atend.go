package operator

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// withholder is an operator that can keep its relation to itself, in place of giving its changes.
type withholder interface {
	kept
	timed
	stateful
	// giveAll inserts all rows of the relation.
	giveAll(time int64)
}

// atEnd makes a withholder give its rows at the last instant of its input.
type atEnd struct {
	withholder
	query    *query
	progress int64 // of the input
}

// maybeAtEnd returns op, which gives its rows at the end if the plan says so.
func (q *query) maybeAtEnd(op withholder, wanted bool) kept {
	if !wanted {
		return op
	}
	return &atEnd{withholder: op, query: q, progress: plan.MinTime}
}

// Progress stays at or before the instant that may turn out to be the last.
func (e *atEnd) Progress(t int64) {
	e.progress = max(e.progress, t)
	e.complete(plan.Later(t, -1))
	e.withholder.Progress(min(e.query.LastInstant(t), e.query.Env.Ceiling))
}

func (e *atEnd) End(last int64) {
	e.complete(last)
	e.giveAll(min(e.query.LastInstant(e.progress), last))
	e.withholder.Progress(e.progress)
	e.withholder.End(last)
}

// final is the snapshot at the end of an input that only inserts. It sorts the rows as they are, in
// their columns, as if all had come at the last instant.
type final struct {
	*net
	query  *query
	latest int64 // the time of the last row
}

func (q *query) newFinal(n *plan.Node, op *plan.ToStream, out *flow.Outlet) *final {
	return &final{net: newNet(n, op, out), query: q, latest: plan.MinTime}
}

func (f *final) Push(b *vector.Batch) {
	f.pending.AppendRange(b, 0, b.Len())
	f.latest = b.Times[b.Len()-1]
}

func (f *final) complete(int64) {}

func (f *final) Progress(t int64) { f.Outlet.Progress(f.query.LastInstant(t)) }

func (f *final) End(last int64) {
	time := max(f.latest, f.Reached())
	for i := range f.pending.Times {
		f.pending.Times[i] = time
	}
	f.net.complete(time)
	f.Outlet.End(last)
}

func (f *final) restore(from stateScope) {
	if f.net.restore(from); f.pending.Len() > 0 {
		f.latest = f.pending.Times[f.pending.Len()-1]
	}
}
