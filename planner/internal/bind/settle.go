package bind

import (
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// settled makes streams of the outer and mark joins that lie on the way from n down to base, where they are bounded in time.
func (s *scope) settled(n, base *plan.Node) *plan.Node {
	if n == base || n.Timeless || len(n.Inputs) == 0 {
		return n
	}
	n = n.With(append([]*plan.Node{s.settled(n.Input(), base)}, n.Inputs[1:]...)...)
	return s.settledJoin(n)
}

// settledJoin holds back what a row gives for want of a match, until it can have none. Any other node is returned as it is.
func (s *scope) settledJoin(n *plan.Node) *plan.Node {
	op, ok := n.Op.(*plan.Join)
	if !ok || n.InsertOnly() || len(n.Free) > 0 || !isPlainStream(n.Inputs[0]) || !isPlainStream(n.Inputs[1]) {
		return n
	}
	deadlines := []*plan.Moment{plan.Deadline(op.On, n.Inputs[0], n.Inputs[1])}
	if op.Kind == plan.FullJoin {
		deadlines = append(deadlines, plan.Deadline(op.On, n.Inputs[1], n.Inputs[0]))
	}
	for _, deadline := range deadlines {
		if deadline == nil || len(plan.Reads(deadline.Expr)) == 0 {
			return n
		}
	}
	if !revises(s.rules, settleJoins) {
		return n
	}
	var items []plan.Item
	inputs, during := []*plan.Node{n.Inputs[0], n.Inputs[1]}, &plan.During{Settles: true}
	for side, deadline := range deadlines {
		var matched *plan.Expr
		if op.Kind == plan.MarkJoin {
			matched = op.Mark.Ref()
		} else {
			found := plan.Item{Column: &plan.Column{Name: "found", Type: types.Bool}, Expr: plan.NewConstant(types.Bool, types.FromBool(true))}
			inputs[1-side], matched = inputs[1-side].Extend(found), found.Column.Ref()
		}
		atOnce := plan.NewConstant(deadline.Expr.Type, types.Value{N: plan.MinTime})
		due := plan.NewExpr(plan.Expr{Op: plan.Coalesce, Type: atOnce.Type, Args: []*plan.Expr{deadline.Expr, atOnce}})
		due = plan.NewExpr(plan.Expr{Op: plan.Case, Type: atOnce.Type, Args: []*plan.Expr{matched, atOnce, due}})
		item := plan.Item{Column: &plan.Column{Name: "deadline", Type: due.Type}, Expr: due}
		items, during.From = append(items, item), append(during.From, plan.Moment{Expr: item.Column.Ref(), Offset: deadline.Offset})
	}
	return plan.New(n.Pos, during, n.With(inputs...).Extend(items...)).Select(n.Columns)
}
