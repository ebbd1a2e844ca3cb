package exec

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// merger merges the output of several queries by instant, and then in the script's order.
type merger struct {
	aligner *flow.Aligner
	takers  []func(b *vector.Batch)
	view    vector.Batch
}

// planMergers merges the queries that share a sink. It also merges those that share a kind of time, so
// that one that has failed holds the others back, and where the output stops does not depend on batches.
// With a source that never ends it merges none, since one silent input would then stall them all.
func (o *outputs) planMergers() {
	o.mergers = map[*plan.Query]*merger{}
	if o.run.live {
		return
	}
	// There are only a few kinds of time. Those that meet in a sink go by one of them.
	sameAs, ofSink := map[plan.Clock]plan.Clock{}, map[*sink]plan.Clock{}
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
	for _, query := range o.run.script.Queries {
		if o.run.isOutput(query) || len(query.Prints) > 0 {
			members[group(query.Clock)] = append(members[group(query.Clock)], query)
		}
	}
	for _, queries := range members {
		if len(queries) == 1 && len(queries[0].Prints) == 0 {
			continue
		}
		m := &merger{}
		m.aligner = flow.NewAligner(m)
		o.run.env.Track(diag.Pos{}, func() string { return "the output that waits for other queries" }, m.aligner.Bytes)
		for _, query := range queries {
			o.mergers[query] = m
		}
	}
}

// port returns the consumer whose rows go to take: in their turn, or if m is nil, at once.
func (m *merger) port(kinds []types.Kind, take func(*vector.Batch)) flow.Operator {
	if m == nil {
		return direct(take)
	}
	m.takers = append(m.takers, take)
	return m.aligner.Add(kinds)
}

func (m *merger) Take(input int, b *vector.Batch, start, end int) {
	m.takers[input](m.view.View(b, start, end))
}
func (*merger) Progress(int64) {}
func (*merger) End(int64)      {}

type direct func(*vector.Batch)

func (d direct) Push(b *vector.Batch) { d(b) }
func (direct) Progress(int64)         {}
func (direct) End(int64)              {}
