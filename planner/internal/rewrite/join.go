package rewrite

import (
	"slices"

	"github.com/streamsql/streamsql/internal/sql/plan"
)

// runsEarly reports whether a join may apply a test to rows that might have no match. An equality
// that can only overflow qualifies, since the alternative is a cross product.
func runsEarly(test *plan.Expr) bool {
	return !test.MayFail || test.Op == plan.Compare && test.Comparison == plan.Equal && atWorstOverflows(test)
}

func atWorstOverflows(e *plan.Expr) bool {
	only := !e.MayFail || !e.HasQuery
	e.Walk(func(part *plan.Expr) {
		if part.Op == plan.Single || part.Op == plan.Call && !part.Func.Safe && !slices.Contains([]string{"+", "-", "*"}, part.Func.Name) {
			only = false
		}
	})
	return only
}

// pushJoinTests moves the tests that read only one side of a join to that side.
func pushJoinTests(n *plan.Node) *plan.Node {
	op, ok := n.Op.(*plan.Join)
	if !ok || op.Kind == plan.FullJoin || actsOnEachRow(n) {
		return nil
	}
	joined, inputs := *op, slices.Clone(n.Inputs)
	for side, input := range n.Inputs {
		if keepsUnmatched := op.Kind == plan.LeftJoin || op.Kind == plan.MarkJoin; side == 0 && keepsUnmatched || side == 1 && input.Timeless {
			continue
		}
		_, joins := input.Op.(*plan.Join)
		var moved []*plan.Expr
		moved, joined.On = plan.Split(joined.On, func(test *plan.Expr) bool {
			return (!test.MayFail || joins && runsEarly(test)) && !plan.Reads(test).Touches(n.Inputs[1-side].Columns)
		})
		inputs[side] = input.Where(moved...)
	}
	if len(joined.On) == len(op.On) {
		return nil
	}
	return n.New(&joined, inputs...)
}

// readsOnly reports whether e reads some columns, all of them those of one side.
func readsOnly(e *plan.Expr, side *plan.Node) bool {
	reads := plan.Reads(e)
	return len(reads) > 0 && side.Columns.Covers(reads)
}

// keyOf returns a test as a key of the join of two sides, if it is one.
func keyOf(test *plan.Expr, left, right *plan.Node) (key plan.JoinKey, ok bool) {
	if test.Op != plan.Compare || test.Comparison != plan.Equal && test.Comparison != plan.Same || test.RunsBody {
		return key, false
	}
	for _, sides := range [][2]*plan.Expr{{test.Args[0], test.Args[1]}, {test.Args[1], test.Args[0]}} {
		if readsOnly(sides[0], left) && readsOnly(sides[1], right) {
			return plan.JoinKey{Sides: sides, NullSafe: test.Comparison == plan.Same}, true
		}
	}
	return key, false
}

// avoidCrossJoin turns (a × b) ⋈ c into (a ⋈ c) ⋈ b, where a key links c with a.
func avoidCrossJoin(n *plan.Node) *plan.Node {
	upper, lower, ok := pair[*plan.Join, *plan.Join](n)
	reorders := func(op *plan.Join, n *plan.Node) bool {
		return op.Kind == plan.InnerJoin && !op.Probe && !n.Inputs[1].Timeless
	}
	if !ok || !reorders(upper, n) || !reorders(lower, n.Input()) || len(lower.On) > 0 {
		return nil
	}
	third := n.Inputs[1]
	for side, linked := range n.Input().Inputs {
		keys, others := plan.Split(upper.On, func(test *plan.Expr) bool {
			_, isKey := keyOf(test, linked, third)
			return isKey && runsEarly(test)
		})
		if len(keys) > 0 {
			first := n.New(&plan.Join{On: keys}, linked, third)
			return n.Input().New(&plan.Join{On: others}, first, n.Input().Inputs[1-side]).Select(n.Columns)
		}
	}
	return nil
}

// hashJoin finds the keys of a join on streams, and how long each side's rows can still match.
func hashJoin(n *plan.Node) *plan.Node {
	op, ok := n.Op.(*plan.Join)
	if !ok || len(op.Keys) > 0 || op.Deadlines != [2]*plan.Moment{} {
		return nil
	}
	hashed := *op
	if n.Inputs[0].InsertOnly() && n.Inputs[1].InsertOnly() && !op.Probe {
		for side, input := range n.Inputs {
			hashed.Deadlines[side] = plan.Deadline(op.On, input, n.Inputs[1-side].Instant)
		}
	}
	hashed.On = nil
	for _, test := range op.On {
		if key, isKey := keyOf(test, n.Inputs[0], n.Inputs[1]); isKey && (runsEarly(test) || len(hashed.Keys)+len(hashed.On) == 0 && !op.Subquery) {
			hashed.Keys = append(hashed.Keys, key)
		} else {
			hashed.On = append(hashed.On, test)
		}
	}
	if len(hashed.Keys) == 0 && hashed.Deadlines == op.Deadlines {
		return nil
	}
	return n.New(&hashed, n.Inputs...)
}
