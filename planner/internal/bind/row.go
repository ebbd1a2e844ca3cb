package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/planner/internal/decorrelate"
)

// rowTest binds a comparison of row values as comparisons of their items. It returns nil for any other expression.
func (s *scope) rowTest(expr ast.Expr) *plan.Expr {
	switch e := expr.(type) {
	case *ast.Binary:
		comparison, compares := comparisonOf(e.Operator)
		switch {
		case compares && rowValueOf(e.Left) != nil && rowValueOf(e.Right) != nil:
			return compareRows(s.row(rowValueOf(e.Left)), comparison, s.row(rowValueOf(e.Right)), e.Pos)
		case !spelledOut(e.Left, e.Right):
		case compares:
			return compareRows(s.row(e.Left), comparison, s.row(e.Right), e.Pos)
		case e.Operator == "IS DISTINCT FROM":
			return not(compareRows(s.row(e.Left), plan.Same, s.row(e.Right), e.Pos))
		}
	case *ast.Between:
		if spelledOut(e.Operand, e.Low, e.High) {
			operand := s.row(e.Operand)
			return plan.NewTest(plan.And,
				compareRows(operand, plan.GreaterOrEqual, s.row(e.Low), e.Pos), compareRows(operand, plan.LessOrEqual, s.row(e.High), e.Pos))
		}
	case *ast.InList:
		if is[*ast.RowValue](e.Operand) && spelledOut(e.List...) {
			operand := s.row(e.Operand)
			return plan.NewTest(plan.Or, plan.Map(e.List, func(row ast.Expr) *plan.Expr {
				return compareRows(operand, plan.Equal, s.row(row), row.Position())
			})...)
		}
	case *ast.Quantified:
		if is[*ast.RowValue](e.Operand) && e.Query != nil {
			return s.quantifiedRow(e, false)
		}
	case *ast.IsNull:
		if is[*ast.RowValue](e.Operand) { // In SQL its IS NOT NULL is not the opposite of its IS NULL, as the tree has it.
			panic(diag.Errorf(e.Pos, "a row value cannot be tested for NULL").WithHint("test each of its values"))
		}
	}
	return nil
}

// rowValueOf returns (a, b) for that or for ROW(a, b), and otherwise nil.
func rowValueOf(e ast.Expr) *ast.RowValue {
	if call, ok := e.(*ast.Call); ok && call.Name.Key() == "row" && len(call.Args) > 0 {
		checkPlain(call)
		return &ast.RowValue{Pos: call.Pos, Items: call.Args}
	}
	row, _ := e.(*ast.RowValue)
	return row
}

// spelledOut reports whether some of the operands are row values, and any others are subqueries.
func spelledOut(operands ...ast.Expr) bool {
	return slices.ContainsFunc(operands, func(e ast.Expr) bool { return is[*ast.RowValue](e) }) && !slices.ContainsFunc(operands, func(e ast.Expr) bool {
		subquery, ok := e.(*ast.Subquery)
		return !is[*ast.RowValue](e) && (!ok || subquery.Exists)
	})
}

// row binds the items of a row value, or the columns of a subquery's one row.
func (s *scope) row(e ast.Expr) (items []*plan.Expr) {
	subquery, ok := e.(*ast.Subquery)
	if !ok {
		return s.exprs(e.(*ast.RowValue).Items)
	}
	for more := true; more; {
		result := s.subquery(subquery.Query) // Each is a scalar subquery, and needs columns of its own.
		column := result.columns()[len(items)]
		items = append(items, plan.NewExpr(plan.Expr{Op: plan.Scalar, Type: column.Type, Pos: subquery.Pos, Query: result.node.Select(plan.Columns{column})}))
		more = len(items) < len(result.fields)
	}
	return items
}

func compareRows(left []*plan.Expr, c plan.Comparison, right []*plan.Expr, pos diag.Pos) *plan.Expr {
	if len(left) != len(right) {
		panic(diag.Errorf(pos, "a row of %s cannot be compared with one of %d", counted(len(left), "value"), len(right)).WithHint("give both the same number"))
	}
	var tests []*plan.Expr
	for i := range left {
		if orders := c >= plan.Less && c != plan.Same; orders && i < len(left)-1 { // The first pair that is not equal decides.
			equal := compare(left[i], plan.Equal, right[i], pos)
			tests = append(tests, not(plan.NewCompare(equal, plan.Same, plan.NewConstant(types.Bool, types.FromBool(true)))))
		}
		tests = append(tests, compare(left[i], c, right[i], pos))
	}
	switch {
	case len(tests) == 1:
		return tests[0]
	case c == plan.Equal || c == plan.Same:
		return plan.NewTest(plan.And, tests...)
	case c == plan.NotEqual:
		return plan.NewTest(plan.Or, tests...)
	}
	return plan.NewTest(plan.Case, tests...)
}

// quantifiedRow binds IN, ANY or ALL on a row value, with EXISTS. For a filter, NULL is as good as false.
func (s *scope) quantifiedRow(e *ast.Quantified, filters bool) *plan.Expr {
	operand, result := s.row(e.Operand), s.subquery(e.Query)
	comparison, _ := comparisonOf(e.Operator)
	if e.All {
		comparison = comparison.Negated()
	}
	values := plan.Map(result.fields, field.value)
	test := compareRows(operand, comparison, values, e.Pos)
	exists := func(tests ...*plan.Expr) *plan.Expr { return plan.NewExists(decorrelate.Filter(result.node, tests)) }
	found := exists(test.Conjuncts()...)
	if filters && !e.All {
		return found
	}
	// Only a NULL on one side makes the test NULL, and looking for those first spares most rows a search.
	hasNull := func(row []*plan.Expr) *plan.Expr {
		return plan.NewTest(plan.Or, plan.Map(row, func(item *plan.Expr) *plan.Expr { return plan.NewTest(plan.IsNull, item) })...)
	}
	undecided := plan.NewTest(plan.IsNull, test)
	unknown := plan.NewTest(plan.Or,
		plan.NewTest(plan.And, hasNull(operand), exists(undecided)),
		plan.NewTest(plan.And, exists(hasNull(values)), exists(hasNull(values), undecided)))
	found = plan.NewTest(plan.Or, found, plan.NewTest(plan.And, unknown, plan.NewConstant(types.Bool, types.Null())))
	if e.All {
		return not(found)
	}
	return found
}

// filterTest is test for a condition that only keeps or drops rows.
func (s *scope) filterTest(condition ast.Expr) *plan.Expr {
	if e, ok := condition.(*ast.Quantified); ok && is[*ast.RowValue](e.Operand) && e.Query != nil {
		return s.quantifiedRow(e, true)
	}
	return s.test(condition)
}
