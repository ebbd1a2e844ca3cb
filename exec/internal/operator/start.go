package operator

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// start inserts one row at the earliest time on any of the query's inputs, and ends.
type start struct {
	*flow.Outlet
	atOnce      bool
	evenIfEmpty bool // a final answer is wanted even of no input
}

func (q *query) connectStart(n *plan.Node, out *flow.Outlet) {
	root, _ := q.Root.Op.(*plan.ToStream)
	s := &start{Outlet: out, evenIfEmpty: root != nil && root.Mode == plan.Final, atOnce: q.StartsAtOnce}
	aligner := flow.NewAligner(s)
	q.starts[n] = s
	var waiting ports
	inputs := plan.Map(n.Inputs, q.build)
	if len(inputs) == 0 {
		inputs = plan.Map(q.Inputs, func(stream *plan.Stream) *flow.Outlet { return q.inputs[stream].Outlet })
	}
	for i, input := range inputs {
		waiting = append(waiting, alignedInput{Port: aligner.Add(nil)})
		input.Connect(&firstRow{Port: waiting[i].Port})
	}
	q.states[n] = []saver{waiting}
}

func (s *start) Take(_ int, b *vector.Batch, first, _ int) { s.begin(b.Times[first]) }

func (s *start) begin(time int64) {
	s.Commit(time, 1, 0)
	s.Outlet.End(plan.Forever)
}

func (s *start) Progress(t int64) {
	if s.atOnce && t != plan.MinTime && !s.Ended() {
		s.begin(t)
	}
	s.Outlet.Progress(t)
}

func (s *start) End(last int64) {
	if s.evenIfEmpty {
		s.begin(max(0, s.Reached()))
	}
	s.Outlet.End(last)
}

// firstRow passes on the time of a stream's first row, and then ends.
type firstRow struct {
	*flow.Port
	seen bool
}

func (f *firstRow) Push(b *vector.Batch) {
	if !f.seen {
		f.Port.Push(&vector.Batch{Times: b.Times[:1]})
		f.End(plan.Forever)
	}
}

func (f *firstRow) Progress(t int64) {
	if !f.seen {
		f.Port.Progress(t)
	}
}

func (f *firstRow) End(last int64) {
	if !f.seen {
		f.seen = true
		f.Port.End(last)
	}
}
