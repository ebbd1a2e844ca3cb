package rewrite

import (
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/planner/internal/decorrelate"
)

// dropUnboundedWindow removes a window that never retracts: the stream's changes are the relation's.
func dropUnboundedWindow(n *plan.Node) *plan.Node {
	if window, ok := n.Op.(*plan.Window); ok && window.Kind == plan.UnboundedWindow {
		return n.Input()
	}
	return nil
}

// splitBurst spells a count or session window as its rows, each held for one tick.
func splitBurst(n *plan.Node) *plan.Node {
	window, ok := n.Op.(*plan.Window)
	if !ok || window.Kind != plan.CountWindow && window.Kind != plan.SessionWindow {
		return nil
	}
	return n.New(&plan.Window{Kind: plan.RangeWindow, Range: 1}, n.New(&plan.Burst{Window: window}, n.Input()))
}

// lowerAggregateAll gives an aggregate without GROUP BY its row for the instants when its input is empty.
func lowerAggregateAll(n *plan.Node) *plan.Node {
	op, ok := n.Op.(*plan.Aggregate)
	if !ok || !op.Always || n.Timeless {
		return nil
	}
	grouped := n.New(&plan.Aggregate{Grouping: op.Grouping}, n.Input())
	return decorrelate.WithEmptyGroups(n.New(&plan.Start{}), grouped, op.Calls)
}

// lowerLookup makes the condition of a join with a table a filter on that table, which then runs
// with the columns of each row on the left as constants.
func lowerLookup(n *plan.Node) *plan.Node {
	op, ok := n.Op.(*plan.Join)
	if !ok || !n.Inputs[1].Timeless || len(op.On) == 0 {
		return nil
	}
	return n.New(&plan.Join{Kind: op.Kind}, n.Input(), n.Inputs[1].Where(op.On...))
}
