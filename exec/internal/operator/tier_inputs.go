package operator

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/spill"
)

// room returns the part of the job's disk that is for n's operator, or nil if there is none.
func (q *query) room(n *plan.Node) *spill.Room {
	if q.rooms[n] == nil {
		q.rooms[n] = q.Env.Room.NewAnnex()
	}
	return q.rooms[n]
}

// claim returns that of n's operator, or nil if the job has no disk.
func (q *query) claim(n *plan.Node) *spill.Claim {
	if q.claims[n] == nil {
		q.claims[n] = q.room(n).NewClaim()
	}
	return q.claims[n]
}

// unary is a spillable with one input.
type unary interface {
	spillable
	flow.Operator
}

// tiered is an operator of one input with the disk under it.
type tiered struct {
	*tier
	inner unary
	part  vector.Batch
}

// withTier returns op, with the disk under it if it can have that.
func (q *query) withTier(n *plan.Node, op unary) kept {
	if t := q.newTier(n, op); t != nil {
		return &tiered{tier: t, inner: op}
	}
	return op
}

func (t *tiered) Push(b *vector.Batch) {
	for start, end := 0, 0; start < b.Len(); start = end {
		if end = t.ready(0, b, start, b.Len()); end-start == b.Len() {
			t.inner.Push(b)
		} else {
			t.inner.Push(t.part.View(b, start, end))
		}
	}
}

func (t *tiered) Progress(time int64) { t.inner.Progress(time) }

func (t *tiered) End(last int64) {
	t.end(last)
	t.inner.End(last)
}

// giveAll is for an operator that is a withholder.
func (t *tiered) giveAll(time int64) {
	give := func() { t.inner.(withholder).giveAll(time) }
	give()
	t.unwatch()
	t.drain(give)
}

// tieredJoin is a join with the disk under it.
type tieredJoin struct {
	*tier
	join *join
}

func (q *query) joinWithTier(n *plan.Node, j *join) flow.Aligned {
	if t := q.newTier(n, j); t != nil {
		return &tieredJoin{t, j}
	}
	return j
}

func (t *tieredJoin) Take(input int, b *vector.Batch, start, end int) {
	for stop := 0; start < end; start = stop {
		stop = t.ready(input^t.join.first, b, start, end)
		t.join.Take(input, b, start, stop)
	}
}

func (t *tieredJoin) Progress(time int64) { t.join.Progress(time) }
func (t *tieredJoin) End(last int64)      { t.join.End(last) }
