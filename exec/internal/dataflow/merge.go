package dataflow

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Merger merges the output of several queries by instant, and then in the script's order.
type Merger struct {
	*flow.Aligner
	takers []func(b *vector.Batch)
	view   vector.Batch
}

// NewMerger returns a merger with no ports.
func NewMerger() *Merger {
	m := &Merger{}
	m.Aligner = flow.NewAligner(m)
	return m
}

// planMergers merges the queries that share a sink. It also merges those that share a kind of time, so
// that one that has failed holds the others back, and where the output stops does not depend on batches.
// With a source that never ends it merges none, since one silent input would then stall them all.
func (o *Outputs) planMergers() {
	o.mergers = map[*plan.Query]*Merger{}
	if o.job.Live {
		return
	}
	// There are only a few kinds of time. Those that meet in a sink go by one of them.
	sameAs, ofSink := map[plan.Clock]plan.Clock{}, map[*Sink]plan.Clock{}
	group := func(clock plan.Clock) plan.Clock {
		for other, joined := sameAs[clock]; joined; other, joined = sameAs[clock] {
			clock = other
		}
		return clock
	}
	for key, w := range o.writers {
		if key.query == nil {
			continue
		}
		own := group(key.query.Clock)
		if other, shared := ofSink[w.sink]; shared && group(other) != own {
			sameAs[own] = group(other)
		}
		ofSink[w.sink] = own
	}
	members := map[plan.Clock][]*plan.Query{}
	for _, query := range o.job.Script.Queries {
		if o.job.isOutput(query) || len(query.Prints) > 0 {
			members[group(query.Clock)] = append(members[group(query.Clock)], query)
		}
	}
	for _, queries := range members {
		if len(queries) == 1 && len(queries[0].Prints) == 0 {
			continue
		}
		m := NewMerger()
		o.job.Env.Track(diag.Pos{}, func() string { return "the output that waits for other queries" }, m.Bytes)
		for _, query := range queries {
			o.mergers[query] = m
		}
	}
}

// Port returns the consumer whose rows go to take: in their turn, or if m is nil, at once.
func (m *Merger) Port(kinds []types.Kind, take func(*vector.Batch)) flow.Operator {
	if m == nil {
		return Direct(take)
	}
	m.takers = append(m.takers, take)
	return m.Add(kinds)
}

// Take implements flow.Aligned.
func (m *Merger) Take(input int, b *vector.Batch, start, end int) {
	m.takers[input](m.view.View(b, start, end))
}

// Progress implements flow.Aligned.
func (*Merger) Progress(int64) {}

// End implements flow.Aligned.
func (*Merger) End(int64) {}

// Direct is the consumer that only takes rows.
type Direct func(*vector.Batch)

// Push implements flow.Operator.
func (d Direct) Push(b *vector.Batch) { d(b) }

// Progress implements flow.Operator.
func (Direct) Progress(int64) {}

// End implements flow.Operator.
func (Direct) End(int64) {}
