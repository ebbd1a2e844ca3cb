package operator

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// limit ends a stream after some rows.
type limit struct {
	*flow.Outlet
	left int64
	view vector.Batch
}

func (o *limit) Push(b *vector.Batch) {
	count := min(o.left, int64(b.Len()))
	o.Outlet.Push(o.view.View(b, 0, int(count)))
	o.left -= count
	if o.left == 0 {
		o.End(plan.Forever)
	}
}

func (o *limit) Progress(t int64) {
	o.Outlet.Progress(t)
	if o.left == 0 {
		o.End(plan.Forever)
	}
}

func (o *limit) save(to stateScope) { to.saveNumbers(&o.left) }

func (o *limit) restore(from stateScope) { from.restoreNumbers(&o.left) }
