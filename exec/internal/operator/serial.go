package operator

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// serializer takes the inputs of a query that writes a table through it one row at a time, in time
// order, so that each row sees what those before it wrote.
type serializer struct {
	inputs []*flow.Outlet
	view   vector.Batch
}

func (q *query) serialize() {
	q.size = 1
	s := &serializer{}
	aligner := flow.NewAligner(s)
	q.track(q.Root, aligner.Bytes)
	for _, stream := range q.Inputs {
		input := q.inputs[stream]
		kinds := plan.Map(input.Fields, func(field int) types.Kind { return stream.Fields[field].Type.Kind })
		port := aligner.Add(kinds)
		input.Connect(port)
		q.serial = append(q.serial, alignedInput{Port: port, kinds: kinds})
		input.Outlet = flow.NewOutlet(q.Env, kinds, 1)
		q.inputs[stream], s.inputs = input, append(s.inputs, input.Outlet)
	}
}

func (s *serializer) Take(input int, b *vector.Batch, start, end int) {
	for i := start; i < end; i++ {
		s.Progress(b.Times[i])
		s.inputs[input].Push(s.view.View(b, i, i+1))
	}
}

func (s *serializer) Progress(t int64) {
	for _, input := range s.inputs {
		input.Progress(t)
	}
}

func (s *serializer) End(last int64) {
	for _, input := range s.inputs {
		input.End(last)
	}
}
