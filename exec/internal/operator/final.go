package operator

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// final is the snapshot at the end of an input that only inserts. It sorts the rows as they are, in
// their columns, as if all had come at the last instant.
type final struct {
	*net
	query  *query
	latest int64 // the time of the last row
}

func (q *query) newFinal(n *plan.Node, op *plan.ToStream, out *flow.Outlet) *final {
	return &final{net: q.newNet(n, op, out), query: q, latest: plan.MinTime}
}

func (f *final) Push(b *vector.Batch) {
	f.pending.AppendRange(b, 0, b.Len())
	f.latest = b.Times[b.Len()-1]
	f.relieve()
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

func (*final) waitsUntil() int64 { return plan.Forever }
