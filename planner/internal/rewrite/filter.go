package rewrite

import (
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/planner/internal/decorrelate"
)

func mergeFilters(n *plan.Node) *plan.Node {
	upper, lower, ok := pair[*plan.Filter, *plan.Filter](n)
	if !ok {
		return nil
	}
	return n.Input().Input().Where(slices.Concat(lower.Tests, upper.Tests)...)
}

// splitMovable divides tests into those that can run earlier, on the same rows, and the rest.
// One that may fail does not overtake another, which might have ruled its row out.
func splitMovable(tests []*plan.Expr, fits func(*plan.Expr) bool) (moved, stayed []*plan.Expr) {
	overtakes := false
	return plan.Split(tests, func(test *plan.Expr) bool {
		moves := !test.RunsBody && (!test.MayFail || !overtakes) && fits(test)
		overtakes = overtakes || !moves
		return moves
	})
}

// actsOnEachRow reports whether n's own operator calls a body that prints or writes a global table,
// so that it must see every row that the script gives it.
func actsOnEachRow(n *plan.Node) (acts bool) {
	if !n.RunsBody {
		return false
	}
	called := n.Subqueries()
	if _, joins := n.Op.(*plan.Join); joins && n.Inputs[1].Timeless {
		called = append(called, n.Inputs[1])
	}
	for _, query := range called {
		query.Walk(func(n *plan.Node) {
			acts = acts || slices.ContainsFunc(n.Routines(), func(r *plan.Routine) bool { return r.ActsOutside })
		})
	}
	return acts
}

// pushFilter moves tests below the operator under them.
func pushFilter(n *plan.Node) *plan.Node {
	filter, ok := n.Op.(*plan.Filter)
	if !ok || actsOnEachRow(n.Input()) {
		return nil
	}
	input := n.Input()
	// through moves the tests that fit, unchanged, to the operator's first input.
	through := func(fits func(test *plan.Expr, reads plan.Columns) bool) *plan.Node {
		moved, stayed := splitMovable(filter.Tests, func(test *plan.Expr) bool { return fits(test, plan.Reads(test).Within(input.Columns)) })
		if len(moved) == 0 {
			return nil
		}
		return withFirst(input, input.Input().Where(moved...)).Where(stayed...)
	}
	readsInput := func(_ *plan.Expr, reads plan.Columns) bool { return input.Input().Columns.Covers(reads) }
	safelyReadsInput := func(test *plan.Expr, reads plan.Columns) bool { return !test.MayFail && readsInput(test, reads) }

	switch op := input.Op.(type) {
	case *plan.Project:
		return pushIntoBranches(filter, input, [][]plan.Item{op.Items})
	case *plan.Union:
		return pushIntoBranches(filter, input, plan.Map(input.Inputs, func(branch *plan.Node) (items []plan.Item) {
			for i, column := range op.Columns {
				items = append(items, plan.Item{Column: column, Expr: branch.Columns[i].Ref()})
			}
			return items
		}))
	case *plan.Sort, *plan.Number, *plan.Stamp, *plan.Guard:
		return through(readsInput)
	case *plan.During:
		return through(safelyReadsInput)
	case *plan.Window:
		if op.ByTime() {
			return through(readsInput)
		}
	case *plan.Aggregate:
		if !op.Always {
			return through(func(_ *plan.Expr, reads plan.Columns) bool { return op.Keys.Covers(reads) })
		}
	case *plan.Rank:
		return through(func(test *plan.Expr, reads plan.Columns) bool { return !test.MayFail && op.Partition.Covers(reads) })
	case *plan.Join:
		if op.Kind == plan.InnerJoin {
			joined := *op
			joined.On = slices.Concat(op.On, filter.Tests)
			return input.New(&joined, input.Inputs...)
		}
		if op.Kind != plan.FullJoin {
			return through(func(test *plan.Expr, reads plan.Columns) bool {
				return readsInput(test, reads) && (op.Kind != plan.SemiJoin || !test.MayFail)
			})
		}
	}
	return nil
}

// pushIntoBranches moves tests to each input of n, whose columns the items give in that input's
// terms. A test of a computed column stays, so that nothing is computed twice.
func pushIntoBranches(filter *plan.Filter, n *plan.Node, branches [][]plan.Item) *plan.Node {
	moved, stayed := splitMovable(filter.Tests, func(test *plan.Expr) bool {
		reads := plan.Reads(test)
		return !slices.ContainsFunc(branches, func(items []plan.Item) bool {
			return substitute(test, items) == nil || slices.ContainsFunc(items, func(item plan.Item) bool {
				return item.Expr.Op > plan.Constant && reads.Has(item.Column)
			})
		})
	})
	if len(moved) == 0 {
		return nil
	}
	inputs := slices.Clone(n.Inputs)
	for i, items := range branches {
		inputs[i] = inputs[i].Where(plan.Map(moved, func(test *plan.Expr) *plan.Expr { return substitute(test, items) })...)
	}
	return n.With(inputs...).Where(stayed...)
}

// limitRank tells a Rank how many rows the filter above it can pass, so that it keeps only those.
func limitRank(n *plan.Node) *plan.Node {
	filter, rank, ok := pair[*plan.Filter, *plan.Rank](n)
	if !ok {
		return nil
	}
	for i, test := range filter.Tests {
		comparison, bound := compared(test, rank.Result)
		if bound == nil || bound.Op != plan.Constant || bound.Value.Null {
			continue
		}
		limited, tests := *rank, slices.Delete(slices.Clone(filter.Tests), i, i+1)
		switch limit := bound.Value.N; {
		case comparison == plan.Less:
			limited.Limit = min(rank.Limit, max(limit, 1)-1)
		case comparison == plan.LessOrEqual, comparison == plan.Equal && limit == 1:
			limited.Limit = min(rank.Limit, max(limit, 0))
		case comparison == plan.Equal && max(limit, 0) < rank.Limit:
			limited.Limit, tests = max(limit, 0), filter.Tests
		default:
			continue
		}
		return n.Input().New(&limited, n.Input().Inputs...).Where(tests...)
	}
	return nil
}

// compared returns what a test compares a column with, as if the column stood on the left, or nil.
func compared(test *plan.Expr, column *plan.Column) (plan.Comparison, *plan.Expr) {
	switch {
	case test.Op != plan.Compare || column == nil:
	case test.Args[0].Column == column:
		return test.Comparison, test.Args[1]
	case test.Args[1].Column == column:
		return test.Comparison.Mirrored(), test.Args[0]
	}
	return 0, nil
}

// dropDistinct removes a DISTINCT over rows that differ already.
func dropDistinct(n *plan.Node) *plan.Node {
	op, ok := n.Op.(*plan.Aggregate)
	if !ok || len(op.Calls) > 0 || op.Always || !n.Input().Keyed || !op.Keys.Covers(n.Input().Key) {
		return nil
	}
	return n.Input().Select(op.Keys)
}

// expandAny spells IN, ANY and ALL on tables with EXISTS or with an extreme, which an index or a total
// can answer.
func expandAny(n *plan.Node) *plan.Node {
	_, filters := n.Op.(*plan.Filter)
	expanded := n.MapExprs(func(whole *plan.Expr) *plan.Expr {
		if !whole.HasQuery {
			return whole
		}
		return whole.Replace(func(e *plan.Expr) *plan.Expr {
			if e.Op != plan.Any || e.Comparison == plan.NotEqual || e.RunsBody || e.Args[0].HasNow || e.Args[0].HasQuery {
				return nil
			}
			operand, value := e.Args[0], e.Query.Columns[0].Ref()
			found := plan.NewExists(e.Query.Where(plan.NewCompare(value, plan.Equal, operand)))
			if e.Comparison != plan.Equal {
				extreme := decorrelate.Extreme(map[bool]string{true: "max", false: "min"}[e.Comparison < plan.Greater], e.Query)
				found = plan.NewTest(plan.And, plan.NewExists(e.Query),
					plan.NewCompare(plan.NewCompare(operand, e.Comparison, extreme), plan.Same, plan.NewConstant(types.Bool, types.FromBool(true))))
			}
			if filters && e == whole { // To a filter, NULL is as good as false.
				return found
			}
			unknown := plan.NewTest(plan.Or,
				plan.NewTest(plan.And, plan.NewTest(plan.IsNull, operand), plan.NewExists(e.Query)),
				plan.NewExists(e.Query.Where(plan.NewTest(plan.IsNull, value))))
			return plan.NewTest(plan.Or, found, plan.NewTest(plan.And, unknown, plan.NewConstant(types.Bool, types.Null())))
		})
	})
	if expanded == n {
		return nil
	}
	return expanded
}

// mergeProjects joins two projections, or drops one that changes nothing.
func mergeProjects(n *plan.Node) *plan.Node {
	if op, ok := n.Op.(*plan.Project); ok && slices.EqualFunc(op.Items, n.Input().Columns, func(item plan.Item, c *plan.Column) bool {
		return item.Kept() && item.Column == c
	}) {
		return n.Input()
	}
	upper, lower, ok := pair[*plan.Project, *plan.Project](n)
	if !ok {
		return nil
	}
	computed, _ := plan.Split(lower.Items, func(item plan.Item) bool { return item.Expr.Op > plan.Constant })
	unread := plan.Columns(plan.Map(computed, func(item plan.Item) *plan.Column { return item.Column }))
	all, merged := unread, slices.Clone(upper.Items)
	for i, item := range merged {
		// What the lower one computes may only be passed on, once.
		if reads := plan.Reads(item.Expr); all.Touches(reads) && (item.Expr.Op != plan.Ref || !unread.Covers(reads)) {
			return nil
		} else if item.Expr.Op == plan.Ref {
			unread = unread.Without(reads)
		}
		merged[i].Expr = substitute(item.Expr, lower.Items)
		if merged[i].Expr == nil {
			return nil
		}
	}
	return n.New(&plan.Project{Items: merged}, n.Input().Input())
}
