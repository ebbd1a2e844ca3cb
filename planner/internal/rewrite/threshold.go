package rewrite

import (
	"slices"

	"github.com/streamsql/streamsql/internal/sql/plan"
)

// sortByThreshold serves a filter such as "v > (SELECT avg(v) …)". As a join, each change of the
// average would pair every row with both its old value and its new one.
func sortByThreshold(n *plan.Node) *plan.Node {
	_, join, ok := pair[*plan.Project, *plan.Join](n)
	if !ok || join.Kind != plan.InnerJoin || join.Probe || join.Lifetime > 0 {
		return nil
	}
	left, right := n.Input().Inputs[0], n.Input().Inputs[1]
	if right.Timeless || right.InsertOnly() || !join.MatchesOnce(left, right) || plan.Reads(n.Exprs()...).Touches(right.Columns) ||
		slices.ContainsFunc(n.Input().Exprs(), func(e *plan.Expr) bool { return e.HasQuery || !atWorstOverflows(e) }) {
		return nil
	}
	op := &plan.Threshold{Keys: join.Keys}
	var value *plan.Expr
	var computed [2][]plan.Item
	column := func(side int, e *plan.Expr) *plan.Column {
		computed[side] = append(computed[side], plan.Item{Column: &plan.Column{Name: e.String(), Type: e.Type}, Expr: e})
		return computed[side][len(computed[side])-1].Column
	}
	split := func(part *plan.Expr) *plan.Expr {
		if readsOnly(part, right) {
			return column(1, part).Ref()
		}
		for side := 0; side < 2 && part.Op == plan.Compare; side++ {
			own, pivot := part.Args[side], part.Args[1-side]
			if !readsOnly(own, left) || !readsOnly(pivot, right) || value != nil && !value.Equals(own) {
				continue
			}
			if value == nil {
				value, op.Value = own, own.Column
				if own.Op != plan.Ref {
					op.Value = column(0, own)
				}
			}
			op.Pivots = append(op.Pivots, column(1, pivot))
			comparison := [2]plan.Comparison{part.Comparison, part.Comparison.Mirrored()}[side]
			return plan.NewCompare(op.Value.Ref(), comparison, op.Pivots[len(op.Pivots)-1].Ref())
		}
		return nil
	}
	op.Tests = plan.Map(join.On, func(test *plan.Expr) *plan.Expr { return test.Replace(split) })
	keyed := plan.Reads(plan.Map(join.Keys, func(key plan.JoinKey) *plan.Expr { return key.Sides[1] })...)
	bar := right.New(&plan.Project{Items: append(plan.Keep(keyed), computed[1]...)}, right)
	threshold := n.Input().New(op, left.Extend(computed[0]...), bar)
	if value == nil || slices.ContainsFunc(threshold.Exprs(), mayFail) {
		return nil
	}
	return n.With(threshold)
}

// stampLast tests the rows of an overlapping window against a bar before they get the window's bounds,
// since these change every row at each boundary. The bar too must move only at those boundaries.
func stampLast(n *plan.Node) *plan.Node {
	op, ok := n.Op.(*plan.Threshold)
	if !ok {
		return nil
	}
	stamped := n.Input()
	if project, ok := stamped.Op.(*plan.Project); ok && !slices.ContainsFunc(project.Items, func(item plan.Item) bool { return !item.Kept() }) {
		stamped = stamped.Input()
	}
	stamp, ok := stamped.Op.(*plan.Stamp)
	if !ok || stamp.Grid.Size == plan.Forever || tellsTime(n) || !movesWith(n.Inputs[1], stamp.Grid) ||
		plan.Reads(n.Exprs()...).With(op.Value).Touches(plan.Columns{}.With(stamp.Start, stamp.End)) {
		return nil
	}
	return withFirst(stamped, withFirst(n, stamped.Input())).Select(n.Columns)
}

// movesWith reports whether n changes only at the query's first instant and the boundaries of a grid.
func movesWith(n *plan.Node, grid plan.Grid) bool {
	switch op := n.Op.(type) {
	case *plan.Start:
		return true
	case *plan.Window:
		return op.Kind == plan.SlideWindow && op.Grid == grid
	case *plan.Filter, *plan.Project, *plan.Aggregate, *plan.Join:
		return !tellsTime(n) && !slices.ContainsFunc(n.Inputs, func(input *plan.Node) bool { return !movesWith(input, grid) })
	}
	return false
}

func tellsTime(n *plan.Node) bool {
	return slices.ContainsFunc(n.Exprs(), func(e *plan.Expr) bool { return e.HasNow })
}
