package operator

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// limit ends a stream after some rows.
type limit struct {
	*flow.Outlet
	left      int64
	endsEarly bool // otherwise it passes on the progress and the end of its input
	view      vector.Batch
}

// newLimit returns a limit that ends with its last row, unless that would run a clock on that the run
// stops: an early end closes all windows over the limit.
func (q *query) newLimit(n *plan.Node, op *plan.Limit, out *flow.Outlet) *limit {
	timeMatters := q.Stream != nil
	q.Root.Walk(func(above *plan.Node) {
		if above.WaitsForTime() || above.WaitsForEnd() {
			above.Walk(func(below *plan.Node) { timeMatters = timeMatters || below == n })
		}
	})
	return &limit{Outlet: out, left: op.Count, endsEarly: q.Env.Ceiling == plan.Forever || !timeMatters}
}

func (o *limit) Push(b *vector.Batch) {
	count := min(o.left, int64(b.Len()))
	o.Outlet.Push(o.view.View(b, 0, int(count)))
	o.left -= count
	if o.left == 0 && o.endsEarly {
		o.End(plan.Forever)
	}
}

func (o *limit) Progress(t int64) {
	o.Outlet.Progress(t)
	if o.left == 0 && o.endsEarly {
		o.End(plan.Forever)
	}
}

func (o *limit) save(to stateScope) { to.saveNumbers(&o.left) }

func (o *limit) restore(from stateScope) { from.restoreNumbers(&o.left) }
