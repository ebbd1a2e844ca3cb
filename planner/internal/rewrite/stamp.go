package rewrite

import (
	"slices"

	"github.com/streamsql/streamsql/internal/sql/plan"
)

// liftStamp gives a window's bounds to the results of an aggregate or a limited rank, and not to its input. The bounds are
// the same in all rows, so they part no groups and settle no ties; but they change every row that has them at each boundary.
func liftStamp(n *plan.Node) *plan.Node {
	if len(n.Inputs) != 1 || n.Timeless {
		return nil
	}
	rows, stamp, bounds := unstamped(n.Input())
	if stamp == nil {
		return nil
	}
	var lowered plan.Op
	switch op := n.Op.(type) {
	case *plan.Aggregate:
		if op.Always || (plan.Grouping{Calls: op.Calls}).Reads().Touches(bounds) {
			return nil
		}
		lowered = &plan.Aggregate{Grouping: plan.Grouping{Keys: op.Keys.Without(bounds), Calls: op.Calls}, Merge: op.Merge}
	case *plan.Rank:
		if op.Limit == plan.NoLimit {
			return nil
		}
		rank := *op
		rank.Partition = op.Partition.Without(bounds)
		rank.Order, _ = plan.Split(op.Order, func(key plan.SortKey) bool { return !bounds.Has(key.Column) })
		lowered = &rank
	default:
		return nil
	}
	return stamp(n.New(lowered, rows)).Select(n.Columns)
}

// unstamped returns n without its window's bounds, and what gives those to some rows again; or else nil.
func unstamped(n *plan.Node) (rows *plan.Node, stamp func(*plan.Node) *plan.Node, bounds plan.Columns) {
	switch op := n.Op.(type) {
	case *plan.Stamp:
		return n.Input(), func(rows *plan.Node) *plan.Node { return withFirst(n, rows) }, plan.Columns{}.With(op.Start, op.End)
	case *plan.Project:
		rows, below, bounds := unstamped(n.Input())
		onBounds, items := plan.Split(op.Items, func(item plan.Item) bool { return plan.Reads(item.Expr).Touches(bounds) })
		if below == nil || n.RunsBody || tellsTime(n) || slices.ContainsFunc(n.Exprs(), func(e *plan.Expr) bool { return e.HasQuery }) ||
			slices.ContainsFunc(onBounds, func(item plan.Item) bool { return item.Expr.Op != plan.Ref }) {
			return nil, nil, nil
		}
		_, copies := plan.Split(onBounds, plan.Item.Kept)
		stamp = func(rows *plan.Node) *plan.Node { return below(rows).Extend(copies...) }
		return n.New(&plan.Project{Items: items}, rows), stamp, bounds.With(plan.Map(copies, func(item plan.Item) *plan.Column { return item.Column })...)
	}
	return nil, nil, nil
}
