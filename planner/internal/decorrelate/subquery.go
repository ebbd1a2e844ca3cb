// Package decorrelate turns subqueries that read streams into joins, so that they are kept up to date
// by their changes instead of being run again. Subqueries on tables alone stay as they are.
// It reports a fault in the script by panicking with a *diag.Error.
package decorrelate

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/aggregate"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Lift returns a table as a relation that holds its rows from the query's first instant.
func Lift(n *plan.Node) *plan.Node {
	if !n.Timeless {
		return n
	}
	return plan.New(n.Pos, &plan.Join{}, plan.New(n.Pos, &plan.Start{}), n)
}

// ReadsStream reports whether e has a subquery on a stream.
func ReadsStream(e *plan.Expr) (found bool) {
	if e.HasQuery {
		e.Walk(func(part *plan.Expr) { found = found || part.Query != nil && !part.Query.Timeless })
	}
	return found
}

// Exprs returns the expressions with each subquery on a stream replaced by columns, and the input
// with those columns added.
func Exprs(input *plan.Node, exprs []*plan.Expr) (*plan.Node, []*plan.Expr) {
	if !slices.ContainsFunc(exprs, ReadsStream) {
		return input, exprs
	}
	j := newJoiner(input)
	exprs = plan.Map(exprs, j.expr)
	return j.node, exprs
}

// Filter returns the rows of input that pass each test in turn.
func Filter(input *plan.Node, tests []*plan.Expr) *plan.Node {
	// Tests that cannot fail go first, so that the joins get fewer rows.
	early, tests := plan.Split(tests, func(test *plan.Expr) bool { return !test.MayFail && !ReadsStream(test) })
	node := input.Where(early...)
	for len(tests) > 0 {
		plain := slices.IndexFunc(tests, ReadsStream)
		if plain < 0 {
			return node.Where(tests...)
		}
		j := newJoiner(node.Where(tests[:plain]...))
		for tests = tests[plain:]; len(tests) > 0 && ReadsStream(tests[0]); tests = tests[1:] {
			j.filter(tests[0])
			if len(tests) > 1 && tests[1].MayFail {
				j.base = j.node // The next subquery must not see the rows that this one ruled out.
			}
		}
		node = j.node
	}
	return node
}

// JoinCondition moves each subquery on a stream out of an outer join's condition, to the side it reads.
func JoinCondition(left, right *plan.Node, on []*plan.Expr) (_, _ *plan.Node, _ []*plan.Expr) {
	on = plan.Map(on, func(test *plan.Expr) *plan.Expr {
		return test.Replace(func(part *plan.Expr) *plan.Expr {
			if part.Query == nil || part.Query.Timeless {
				return nil
			}
			side := &left
			if reads := plan.Reads(part); reads.Touches(right.Columns) {
				side = &right
				if reads.Touches(left.Columns) {
					panic(diag.Errorf(part.Query.Pos, "in the ON of an outer join, a subquery on a stream can read only one side").
						WithHint("make the inner join a subquery, and outer-join that"))
				}
			}
			j := newJoiner(*side)
			part = j.expr(part)
			*side = j.node
			return part
		})
	})
	return left, right, on
}

// joiner joins subqueries to a relation, one after the other.
type joiner struct {
	base *plan.Node // has every row of node, and is where correlated values are taken from
	node *plan.Node
	done map[*plan.Node]*plan.Expr // by subquery, for an expression that is used twice

	reached []*plan.Expr // the tests under which the expression being joined is evaluated
}

func newJoiner(input *plan.Node) *joiner {
	lifted := Lift(input)
	return &joiner{base: lifted, node: lifted, done: map[*plan.Node]*plan.Expr{}}
}

// filter applies a test. A semi-join never takes back a row of insert-only inputs, so it is preferred.
func (j *joiner) filter(test *plan.Expr) {
	switch {
	case test.Op == plan.Exists:
		j.exists(plan.SemiJoin, test.Query)
	case test.Op == plan.Any && !ReadsStream(test.Args[0]) && (test.Comparison == plan.Equal || test.Query.InsertOnly()):
		j.exists(plan.SemiJoin, matches(test, test.Args[0]))
	default:
		test = j.expr(test)
		j.node = j.node.Where(test)
	}
}

// matches returns the rows of ANY's subquery for which its comparison is true.
func matches(e, operand *plan.Expr) *plan.Node {
	return e.Query.Where(plan.NewCompare(operand, e.Comparison, e.Query.Columns[0].Ref()))
}

func (j *joiner) expr(e *plan.Expr) *plan.Expr {
	return e.Replace(func(part *plan.Expr) *plan.Expr {
		switch {
		case !part.HasQuery:
			return part
		case part.Op >= plan.And && part.Op <= plan.Switch:
			return j.branches(part)
		case part.Query == nil || part.Query.Timeless:
			return nil
		}
		if j.done[part.Query] == nil {
			j.done[part.Query] = j.subquery(part)
		}
		return j.done[part.Query]
	})
}

func (j *joiner) subquery(e *plan.Expr) *plan.Expr {
	switch e.Op {
	case plan.Exists:
		return j.exists(plan.MarkJoin, e.Query)
	case plan.Any:
		return j.anyOf(e)
	}
	return j.scalar(e)
}

// exists adds a semi-join, or a mark join whose mark it returns.
func (j *joiner) exists(kind plan.JoinKind, query *plan.Node) *plan.Expr {
	op := &plan.Join{Kind: kind}
	if kind == plan.MarkJoin {
		op.Mark = &plan.Column{Name: "found", Type: types.Bool}
	}
	// Most subqueries are correlated only by their WHERE, which can then be the join's condition.
	right, tests := peel(query, j.node.Columns)
	op.On = slices.Concat(j.guards(query), tests)
	if right.Free.Touches(j.node.Columns) {
		right, op.On = j.forEachRow(query)
	}
	j.node = plan.New(query.Pos, op, j.node, Lift(right))
	if op.Mark == nil {
		return nil
	}
	return op.Mark.Ref()
}

// peel takes off the top of a plan the filters that read the outer columns, and returns their tests.
// The plan may gain columns.
func peel(n *plan.Node, outer plan.Columns) (*plan.Node, []*plan.Expr) {
	if !n.Free.Touches(outer) {
		return n, nil
	}
	switch op := n.Op.(type) {
	case *plan.Filter:
		input, tests := peel(n.Input(), outer)
		own, correlated := plan.Split(op.Tests, func(test *plan.Expr) bool { return !test.MayFail && !plan.Reads(test).Touches(outer) })
		return input.Where(own...), append(tests, correlated...)
	case *plan.Project:
		computed, _ := plan.Split(op.Items, func(item plan.Item) bool { return !item.Kept() })
		if !slices.ContainsFunc(computed, func(item plan.Item) bool { return item.Expr.MayFail || plan.Reads(item.Expr).Touches(outer) }) {
			input, tests := peel(n.Input(), outer)
			return input.Extend(computed...), tests
		}
	}
	return n, nil
}

// scalar joins a scalar subquery and returns its value.
func (j *joiner) scalar(e *plan.Expr) *plan.Expr {
	query, value := e.Query, e.Query.Columns[0].Ref()
	if !query.OneRow {
		count, only := builtIn("count"), builtIn("min", value.Column)
		query = summary(query, count, only)
		value = plan.NewExpr(plan.Expr{Op: plan.Single, Type: e.Type, Pos: e.Pos, Args: []*plan.Expr{count.Result.Ref(), only.Result.Ref()}})
	}
	// The select list is computed outside, where a CASE around the subquery can rule it out.
	for top, ok := query.Op.(*plan.Project); ok && !slices.ContainsFunc(query.Exprs(), hasQuery); top, ok = query.Op.(*plan.Project) {
		query, value = query.Input(), value.Replace(func(part *plan.Expr) *plan.Expr {
			if at := slices.IndexFunc(top.Items, func(item plan.Item) bool { return item.Column == part.Column }); at >= 0 {
				return top.Items[at].Expr
			}
			return nil
		})
	}
	j.joinOneRow(query)
	return value
}

func hasQuery(e *plan.Expr) bool { return e.HasQuery }

func (j *joiner) joinOneRow(query *plan.Node) {
	if j.node.Columns.Touches(query.Columns) {
		return // An earlier clause of the block used the same subquery.
	}
	right, on := j.forEachRow(query)
	op := &plan.Join{On: on, Subquery: true}
	if len(j.guards(query)) > 0 { // A row that does not reach the subquery is not in its domain.
		op.Kind = plan.LeftJoin
	}
	j.node = plan.New(query.Pos, op, j.node, right)
}

// anyOf joins what "operand op ANY (query)" depends on, and returns its value under SQL's rules for
// NULL. For all but equality, the least and greatest values decide.
func (j *joiner) anyOf(e *plan.Expr) *plan.Expr {
	operand, value := j.expr(e.Args[0]), e.Query.Columns[0]
	missing := plan.Item{Column: &plan.Column{Name: value.Name + " IS NULL", Type: types.Bool}, Expr: plan.NewTest(plan.IsNull, value.Ref())}
	least, greatest, someNull := builtIn("min", value), builtIn("max", value), builtIn("bool_or", missing.Column)
	j.joinOneRow(summary(e.Query.Extend(missing), least, greatest, someNull))
	var found *plan.Expr
	switch e.Comparison {
	case plan.Equal:
		found = j.exists(plan.MarkJoin, matches(e, operand))
	case plan.NotEqual:
		found = plan.NewTest(plan.Or, plan.NewCompare(operand, e.Comparison, least.Result.Ref()), plan.NewCompare(operand, e.Comparison, greatest.Result.Ref()))
	case plan.Less, plan.LessOrEqual:
		found = plan.NewCompare(operand, e.Comparison, greatest.Result.Ref())
	default:
		found = plan.NewCompare(operand, e.Comparison, least.Result.Ref())
	}
	answer := func(v types.Value) *plan.Expr { return plan.NewConstant(types.Bool, v) }
	return plan.NewTest(plan.Case,
		plan.NewTest(plan.IsNull, someNull.Result.Ref()), answer(types.FromBool(false)), // There are no rows.
		found, answer(types.FromBool(true)),
		plan.NewTest(plan.Or, someNull.Result.Ref(), plan.NewTest(plan.IsNull, operand)), answer(types.Null()),
		answer(types.FromBool(false)))
}

func builtIn(name string, args ...*plan.Column) plan.BuiltIn {
	argTypes := plan.Map(args, func(c *plan.Column) types.Type { return c.Type })
	function, err := aggregate.Resolve(name, argTypes, make([]*types.Value, len(args)), false)
	if err != nil {
		panic(diag.At(diag.Pos{}, err))
	}
	return plan.BuiltIn{Func: function, Args: args, Result: &plan.Column{Name: name, Type: function.Result}}
}

func summary(input *plan.Node, calls ...plan.BuiltIn) *plan.Node {
	return plan.New(input.Pos, &plan.Aggregate{Grouping: plan.Grouping{Calls: calls}, Always: true}, input)
}

// Extreme returns the scalar subquery for the "min" or the "max" of a query's one column.
func Extreme(name string, query *plan.Node) *plan.Expr {
	extreme := summary(query, builtIn(name, query.Columns[0]))
	return plan.NewExpr(plan.Expr{Op: plan.Scalar, Type: extreme.Columns[0].Type, Pos: query.Pos, Query: extreme})
}

// forEachRow returns a plan that gives a subquery's rows for every row of the relation at once, and
// the condition that picks out those of one row.
func (j *joiner) forEachRow(query *plan.Node) (*plan.Node, []*plan.Expr) {
	outer := query.Free.Within(j.node.Columns)
	if len(outer) == 0 {
		return query, nil
	}
	guards := j.guards(query)
	if !j.base.Columns.Covers(outer.With(plan.Reads(guards...).Within(j.node.Columns)...)) {
		j.base = j.node
	}
	d := domain{outer, plan.New(query.Pos, &plan.Aggregate{Grouping: plan.Grouping{Keys: outer}}, j.base.Where(guards...))}
	return renameApart(d.push(query), outer)
}

// Lateral returns a plan that has the rows of a correlated query on streams for all rows of left at once,
// and the condition that joins the two.
func Lateral(left, query *plan.Node) (*plan.Node, []*plan.Expr) {
	if right, tests := peel(query, left.Columns); !right.Free.Touches(left.Columns) {
		return right, tests
	}
	return newJoiner(left).forEachRow(query)
}
