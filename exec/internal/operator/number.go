package operator

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/vector"
)

// number adds a column that counts the rows.
type number struct {
	*flow.Outlet
	next    int64
	numbers vector.Vector
	columns []vector.Vector
	view    vector.Batch
}

func (o *number) Push(b *vector.Batch) {
	o.numbers = vector.Vector{Kind: o.Batch.Columns[len(b.Columns)].Kind, Ints: o.numbers.Ints[:0]}
	for range b.Len() {
		o.numbers.Ints = append(o.numbers.Ints, o.next)
		o.next++
	}
	o.columns = append(append(o.columns[:0], b.Columns...), o.numbers)
	o.view = *b
	o.view.Columns = o.columns
	o.Outlet.Push(&o.view)
}

func (o *number) save(to stateScope) { to.saveNumbers(&o.next) }

func (o *number) restore(from stateScope) { from.restoreNumbers(&o.next) }
