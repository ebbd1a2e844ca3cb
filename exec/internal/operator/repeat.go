package operator

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/vector"
)

// repeat multiplies each row's weight by one of its columns.
type repeat struct {
	*flow.Outlet
	count   int
	weights []int64
	view    vector.Batch
}

func (o *repeat) Push(b *vector.Batch) {
	o.weights = o.weights[:0]
	for i, count := range b.Columns[o.count].Ints {
		o.weights = append(o.weights, count*b.Weight(i))
	}
	o.view = *b
	o.view.Weights = o.weights
	o.Outlet.Push(&o.view)
}
