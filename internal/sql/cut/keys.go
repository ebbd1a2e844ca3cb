package cut

import (
	"slices"

	"github.com/streamsql/streamsql/internal/sql/plan"
)

func isLookup(n *plan.Node) bool {
	_, isJoin := n.Op.(*plan.Join)
	return isJoin && n.Inputs[1].Timeless
}

func isStateless(n *plan.Node) bool { return n.Partitioning().Placement == plan.Stateless }

func mayReadTables(n *plan.Node) bool {
	return isLookup(n) || len(n.Subqueries()) > 0 || slices.ContainsFunc(n.Routines(), (*plan.Routine).SeesOtherGroups)
}

// below returns the columns of its input that a pending step can be split by, to split its output by some of a key.
func below(n *plan.Node, key plan.Columns) (found plan.Columns) {
	for _, column := range key {
		if project, ok := n.Op.(*plan.Project); ok {
			if e := project.Items[n.Columns.Index(column)].Expr; e.Op == plan.Ref {
				found = append(found, e.Column)
			}
		} else if n.Input().Columns.Has(column) && (isStateless(n) || n.Partitioning().Key.Has(column)) {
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
