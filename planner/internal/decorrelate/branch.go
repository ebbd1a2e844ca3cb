package decorrelate

import (
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// branches joins the subqueries in the arguments of AND, OR, coalesce or CASE, noting for each argument
// what must hold for it to be evaluated.
func (j *joiner) branches(e *plan.Expr) *plan.Expr {
	outer := j.reached
	defer func() { j.reached = outer }()
	is := func(arg *plan.Expr, v types.Value) *plan.Expr {
		return plan.NewCompare(arg, plan.Same, plan.NewConstant(arg.Type, v))
	}
	joined, passed := *e, slices.Clone(outer) // passed holds while no earlier argument has decided
	joined.Args = slices.Clone(e.Args)
	for i := 0; i < len(e.Args); i++ {
		j.reached = passed
		arg := j.expr(e.Args[i])
		joined.Args[i] = arg
		decides := plan.NewTest(plan.Not, is(arg, types.Null()))
		switch {
		case e.Op == plan.And || e.Op == plan.Or:
			decides = is(arg, types.FromBool(e.Op == plan.Or))
		case e.Op == plan.Switch && i == 0, i == len(e.Args)-1:
			continue
		case e.Op != plan.Coalesce:
			if e.Op == plan.Switch {
				arg = plan.NewCompare(joined.Args[0], plan.Equal, arg)
			}
			decides = is(arg, types.FromBool(true))
			i++
			j.reached = slices.Concat(passed, []*plan.Expr{decides})
			joined.Args[i] = j.expr(e.Args[i])
		}
		passed = append(passed, plan.NewTest(plan.Not, decides))
	}
	return plan.NewExpr(joined)
}

// guards returns the tests that a row must pass before a correlated subquery may fail for it.
func (j *joiner) guards(query *plan.Node) []*plan.Expr {
	if !query.MayFail || !query.Free.Touches(j.node.Columns) || slices.ContainsFunc(j.reached, func(test *plan.Expr) bool { return test.HasNow }) {
		return nil
	}
	return slices.Clone(j.reached)
}
