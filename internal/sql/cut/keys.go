package cut

import (
	"slices"

	"github.com/streamsql/streamsql/internal/sql/plan"
)

func isLookup(n *plan.Node) bool {
	_, isJoin := n.Op.(*plan.Join)
	return isJoin && n.Inputs[1].Timeless
}

func isStateless(n *plan.Node) bool {
	switch n.Op.(type) {
	case *plan.Filter, *plan.Project, *plan.Repeat:
		return true
	}
	return isLookup(n)
}

func mayReadTables(n *plan.Node) bool {
	return isLookup(n) || len(n.Subqueries()) > 0 || slices.ContainsFunc(n.Routines(), (*plan.Routine).SeesOtherGroups)
}

// canWait reports whether an operator is better run in the stage of the one that reads it: because it
// gives more changes than it takes, or because only that one knows whether its order matters.
func canWait(n *plan.Node) bool {
	switch op := n.Op.(type) {
	case *plan.Window:
		return op.Kind != plan.RowsWindow
	case *plan.During, *plan.ToStream, *plan.Leaders:
		return true
	}
	return false
}

// givesRowsAtTheEnd reports whether some of an operator's rows have the instant at which its input ends.
func givesRowsAtTheEnd(n *plan.Node) bool {
	switch op := n.Op.(type) {
	case *plan.Invoke:
		return !op.Rerun && (op.Blocking() || op.Idle > 0)
	case *plan.Over:
		return op.Calls[0].Closes()
	}
	return false
}

// keyOf returns the columns of its input by which, or by some of which, an operator of one input may be split.
func keyOf(n *plan.Node) plan.Columns {
	if slices.ContainsFunc(n.Routines(), (*plan.Routine).SeesOtherGroups) {
		return nil
	}
	switch op := n.Op.(type) {
	case *plan.Window:
		if op.Kind == plan.RowsWindow {
			return op.Partition
		}
		return n.Input().Columns
	case *plan.During:
		return n.Input().Columns
	case *plan.ToStream:
		return op.Visible
	case *plan.Burst:
		return op.Window.Partition
	case *plan.Sessions:
		return op.Window.Partition
	case *plan.Pane:
		return op.Keys
	case *plan.Aggregate:
		return op.Keys
	case *plan.Invoke:
		return op.Keys
	case *plan.Number:
		return op.Partition
	case *plan.Rank:
		return op.Partition
	case *plan.Over:
		key := op.Calls[0].Partition
		for _, call := range op.Calls {
			key = key.Within(call.Partition)
		}
		return key
	}
	return nil
}

// needsOrder reports whether an operator of one input needs that in its order of arrival, given whether
// its own output is wanted so.
func needsOrder(n *plan.Node, wanted bool) bool {
	switch op := n.Op.(type) {
	case *plan.Number, *plan.Limit, *plan.Over:
		return true
	case *plan.Window:
		return wanted || op.Kind == plan.RowsWindow
	case *plan.Burst:
		return op.Window.Kind == plan.CountWindow
	case *plan.Invoke:
		return !op.Rerun
	case *plan.Leaders:
		return wanted
	}
	return wanted && isStateless(n)
}

// below returns the columns of its input that a pending step can be split by, to split its output by some of a key.
func below(n *plan.Node, key plan.Columns) (found plan.Columns) {
	for _, column := range key {
		if project, ok := n.Op.(*plan.Project); ok {
			if e := project.Items[n.Columns.Index(column)].Expr; e.Op == plan.Ref {
				found = append(found, e.Column)
			}
		} else if n.Input().Columns.Has(column) && (isStateless(n) || keyOf(n).Has(column)) {
			found = append(found, column)
		}
	}
	return found
}

// above returns the columns of an operator that equal a column of its stage's key, given those of each input.
func above(n *plan.Node, equal []plan.Columns) (found plan.Columns) {
	switch op := n.Op.(type) {
	case *plan.Project:
		for _, item := range op.Items {
			if item.Expr.Op == plan.Ref && equal[0].Has(item.Expr.Column) {
				found = append(found, item.Column)
			}
		}
		return found
	case *plan.Join:
		switch op.Kind {
		case plan.InnerJoin:
			return slices.Concat(equal...)
		case plan.FullJoin:
			return nil
		}
	}
	return equal[0].Within(n.Columns)
}
