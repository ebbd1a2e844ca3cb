package rewrite

import (
	"slices"

	"github.com/streamsql/streamsql/internal/sql/plan"
)

// skipInstants serves a query of which only the final rows are wanted. Nothing looks at the instants
// before, so the operators at its top need not give their changes.
func skipInstants(script *plan.Script, query *plan.Query) *plan.Node {
	root := query.Root
	if op, ok := root.Op.(*plan.ToStream); !ok || op.Mode != plan.Final || query.Serial {
		return nil
	}
	// Where a LIMIT ends rows that are only numbered, the last change tells the final instant.
	limited := false
	for _, other := range script.Queries {
		other.Root.Walk(func(n *plan.Node) {
			_, isLimit := n.Op.(*plan.Limit)
			limited = limited || isLimit && !n.Timeless
		})
	}
	quiet := withFirst(root, onlyAtEnd(root.Input()))
	if quiet == root || limited && query.Clock.Tick == 0 {
		return nil
	}
	return quiet
}

// onlyAtEnd returns a plan that is left with the same rows as n, and fails on the same ones. It goes
// down as far as an operator that may fail on a row which is later taken back, or that tells the time.
func onlyAtEnd(n *plan.Node) *plan.Node {
	if n.Timeless || n.InsertOnly() ||
		slices.ContainsFunc(n.Exprs(), func(e *plan.Expr) bool { return e.MayFail || e.HasNow || e.HasQuery }) {
		return n
	}
	switch op := n.Op.(type) {
	case *plan.Filter, *plan.Project:
		return n.With(onlyAtEnd(n.Input()))
	case *plan.Join:
		if _, ok := n.Input().Op.(*plan.Start); ok && !op.Probe {
			return n.With(n.Input(), onlyAtEnd(n.Inputs[1]))
		}
	case *plan.Aggregate:
		quiet, input := *op, n.Input()
		if quiet.AtEnd, quiet.Lifetime = true, 0; op.Safe() {
			input = onlyAtEnd(input)
		}
		return n.New(&quiet, input)
	case *plan.Rank:
		quiet := *op
		quiet.AtEnd = true
		return n.New(&quiet, onlyAtEnd(n.Input()))
	case *plan.Window:
		if quiet := *op; op.Kind == plan.RowsWindow && op.Range == 0 {
			quiet.AtEnd = true
			return n.New(&quiet, n.Input())
		}
	}
	return n
}
