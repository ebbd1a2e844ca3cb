package decorrelate

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// domain is the distinct values that the outer query has for the columns a subquery reads.
//
// Pushing it into the subquery is the method of Neumann and Kemper, "Unnesting Arbitrary Queries"
// (2015). The outer columns keep their identity on the way, so no expression has to change.
type domain struct {
	outer  plan.Columns
	values *plan.Node
}

// push returns a plan with n's columns and the outer ones, which for each of the domain's values
// has the rows that n gives for it. It may have rows for other values too.
func (d domain) push(n *plan.Node) *plan.Node {
	if n.Timeless || !n.Free.Touches(d.outer) {
		return plan.New(n.Pos, &plan.Join{}, d.values, n)
	}
	switch op := n.Op.(type) {
	case *plan.Filter:
		if input := d.substitute(n.Input(), op.Tests); input != nil {
			return n.With(input)
		}
		return n.With(d.push(n.Input()))
	case *plan.Project:
		return plan.New(n.Pos, &plan.Project{Items: slices.Concat(op.Items, plan.Keep(d.outer))}, d.push(n.Input()))
	case *plan.Repeat, *plan.During:
		return n.With(d.push(n.Input()))
	case *plan.Join:
		return d.join(n, *op)
	case *plan.Union:
		return plan.New(n.Pos, &plan.Union{Columns: slices.Concat(op.Columns, d.outer)}, plan.Map(n.Inputs, func(input *plan.Node) *plan.Node {
			return d.push(input).Select(slices.Concat(input.Columns, d.outer))
		})...)
	case *plan.Aggregate:
		grouped := plan.New(n.Pos, &plan.Aggregate{Grouping: plan.Grouping{Keys: slices.Concat(op.Keys, d.outer), Calls: op.Calls}}, d.push(n.Input()))
		if op.Always {
			return WithEmptyGroups(d.values, grouped, op.Calls)
		}
		return grouped
	case *plan.Rank:
		ranked := *op
		ranked.Partition = slices.Concat(op.Partition, d.outer)
		return plan.New(n.Pos, &ranked, d.push(n.Input()))
	case *plan.Analytic:
		if !op.OnStream {
			apart := *op
			apart.Partition = slices.Concat(op.Partition, d.outer)
			return plan.New(n.Pos, &apart, d.push(n.Input()))
		}
	case *plan.Invoke:
		if op.Rerun {
			rerun := *op
			rerun.Keys = slices.Concat(op.Keys, d.outer)
			return plan.New(n.Pos, &rerun, d.push(n.Input()))
		}
	case *plan.Number:
		if lifted := hoistFilter(n); lifted != nil {
			return d.push(lifted)
		}
	}
	panic(diag.Errorf(n.Pos, "this makes or takes a stream, so it cannot depend on %s of the outer query", n.Free.Within(d.outer)[0].Name).
		WithHint("put a window on the stream, and test the outer column after it, in WHERE"))
}

// CanNumber reports whether the Number in n that gives a column counts rows which depend on no outer
// query, or does once it is hoisted.
func CanNumber(n *plan.Node, column *plan.Column) bool {
	for n.Input().Columns.Has(column) {
		n = n.Input()
	}
	for len(n.Free) > 0 {
		if n = hoistFilter(n); n == nil {
			return false
		}
		n = n.Input()
	}
	return true
}

// hoistFilter numbers rows before the filters and projections under n rather than after, which keeps
// their order. It returns nil if there are none.
func hoistFilter(n *plan.Node) *plan.Node {
	input := n.Input()
	switch op := input.Op.(type) {
	case *plan.Filter:
		return input.With(n.With(input.Input()))
	case *plan.Project:
		number := plan.Keep(n.Columns.Without(input.Columns))
		return plan.New(input.Pos, &plan.Project{Items: slices.Concat(op.Items, number)}, n.With(input.Input()))
	}
	return nil
}

// substitute does without the domain where tests equate each outer column with an inner expression:
// it returns the input with those expressions as the outer columns. Otherwise it returns nil.
func (d domain) substitute(input *plan.Node, tests []*plan.Expr) *plan.Node {
	if input.Free.Touches(d.outer) || slices.ContainsFunc(tests, func(test *plan.Expr) bool { return test.MayFail }) {
		return nil
	}
	var items []plan.Item
	for _, column := range d.outer {
		before := len(items)
		for _, test := range tests {
			for side := 0; side < 2 && len(items) == before && test.Op == plan.Compare && test.Comparison == plan.Equal; side++ {
				if inner := test.Args[1-side]; test.Args[side].Column == column && !plan.Reads(inner).Touches(d.outer) {
					items = append(items, plan.Item{Column: column, Expr: inner})
				}
			}
		}
		if len(items) == before {
			return nil
		}
	}
	return input.Extend(items...)
}

func (d domain) join(n *plan.Node, op plan.Join) *plan.Node {
	left, right := n.Inputs[0], n.Inputs[1]
	if op.Probe {
		panic(diag.Errorf(n.Pos, "a window join cannot depend on the outer query"))
	}
	if op.Kind != plan.FullJoin && (right.Timeless || !right.Free.Touches(d.outer)) {
		return n.With(d.push(left), right)
	}
	if op.Kind == plan.InnerJoin && !left.Free.Touches(d.outer) {
		return n.With(left, d.push(right))
	}
	right, same := renameApart(d.push(right), d.outer)
	op.On = slices.Concat(same, op.On)
	joined := plan.New(n.Pos, &op, d.push(left), right)
	items := plan.Keep(n.Columns)
	for i, column := range d.outer {
		item := plan.Item{Column: column, Expr: column.Ref()}
		if op.Kind == plan.FullJoin {
			item.Expr = plan.NewExpr(plan.Expr{Op: plan.Coalesce, Type: column.Type, Args: same[i].Args})
		}
		items = append(items, item)
	}
	return plan.New(n.Pos, &plan.Project{Items: items}, joined)
}

// renameApart gives n new columns in place of the shared ones, so that it can be joined to a plan
// that has them. It returns the tests that match the two.
func renameApart(n *plan.Node, shared plan.Columns) (_ *plan.Node, same []*plan.Expr) {
	items := plan.Keep(n.Columns.Without(shared))
	for _, column := range shared {
		twin := column.Twin()
		items = append(items, plan.Item{Column: twin, Expr: column.Ref()})
		same = append(same, plan.NewCompare(column.Ref(), plan.Same, twin.Ref()))
	}
	return plan.New(n.Pos, &plan.Project{Items: items}, n), same
}

// WithEmptyGroups gives a row for each row of keys: the results of its group if grouped has one, and
// otherwise what the calls give over no rows.
func WithEmptyGroups(keys, grouped *plan.Node, calls []plan.BuiltIn) *plan.Node {
	right, same := renameApart(grouped, keys.Columns)
	items := plan.Keep(keys.Columns)
	for _, call := range calls {
		value := call.Result.Ref()
		if call.Func.Empty != types.Null() {
			value = plan.NewExpr(plan.Expr{Op: plan.Coalesce, Type: value.Type, Args: []*plan.Expr{value, plan.NewConstant(value.Type, call.Func.Empty)}})
		}
		items = append(items, plan.Item{Column: call.Result, Expr: value})
	}
	return grouped.New(&plan.Project{Items: items}, grouped.New(&plan.Join{Kind: plan.LeftJoin, On: same}, keys, right))
}
