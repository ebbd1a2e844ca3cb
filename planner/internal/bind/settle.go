package bind

import (
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// settled returns the rows of a block's FROM and WHERE as a stream, if only joins that are bounded in time keep them from being one.
// Otherwise something needs each row from when it arrives, and they are returned as they are.
func (s *scope) settled(rows *plan.Node) *plan.Node {
	if rows.InsertOnly() || len(rows.Free) > 0 || s.wantsChanges {
		return rows
	}
	if stream := settleAll(rows); isPlainStream(stream) && revises(s.rules, settleJoins) {
		return stream
	}
	return rows
}

func settleAll(n *plan.Node) *plan.Node {
	if n.InsertOnly() || !is[*plan.Join](n.Op) && !is[*plan.Filter](n.Op) && !is[*plan.Project](n.Op) {
		return n
	}
	return settledJoin(n.With(plan.Map(n.Inputs, settleAll)...))
}

// settledJoin holds back what a row gives for want of a match, until it can have none. Any other node is returned as it is.
func settledJoin(n *plan.Node) *plan.Node {
	op, ok := n.Op.(*plan.Join)
	if !ok || n.InsertOnly() || !isPlainStream(n.Inputs[0]) || !isPlainStream(n.Inputs[1]) {
		return n
	}
	deadlines := []*plan.Moment{plan.Deadline(op.On, n.Inputs[0], n.Inputs[1].Instant)}
	if op.Kind == plan.FullJoin {
		deadlines = append(deadlines, plan.Deadline(op.On, n.Inputs[1], n.Inputs[0].Instant))
	}
	for _, deadline := range deadlines {
		if deadline == nil || len(plan.Reads(deadline.Expr)) == 0 {
			return n
		}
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
