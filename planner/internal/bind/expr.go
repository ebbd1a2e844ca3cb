package bind

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/scalar"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

func (s *scope) expr(e ast.Expr) *plan.Expr {
	bound := s.anyExpr(e)
	s.spend(e.Position(), bound.Size)
	return bound
}

func (s *scope) exprs(list []ast.Expr) []*plan.Expr { return plan.Map(list, s.expr) }

func (s *scope) anyExpr(expr ast.Expr) *plan.Expr {
	if s.pattern != nil {
		if bound := s.pattern.expr(s, expr); bound != nil {
			return bound
		}
	}
	if test := s.rowTest(expr); test != nil {
		return test
	}
	switch e := expr.(type) {
	case *ast.RowValue:
		return callScalar("row", s.exprs(e.Items), e.Pos)
	case *ast.Literal:
		if e.Kind == types.KindDate && !s.revisesTimes(e.Pos) {
			return literal(&ast.Literal{Pos: e.Pos, Kind: types.KindTimestamp, Text: e.Text})
		}
		return literal(e)
	case *ast.Parameter:
		if e.Unbound > 0 {
			return s.unbound(e)
		}
		return plan.NewExpr(plan.Expr{Op: plan.Constant, Type: e.Type, Value: e.Value, Pos: e.Pos})
	case *ast.Duration:
		if e.Unit == ast.Month {
			months, err := convert.JoinMonths(e.Count, 0)
			check(e.Pos, err)
			return plan.NewConstant(types.Months, months)
		}
		length := ticks(e, plan.Clock{Type: types.Timestamp, Tick: 1}, "an interval", plan.MinTime)
		return plan.NewConstant(types.Interval, types.Value{N: length})
	case *ast.Column:
		return s.column(e)
	case *ast.Unary:
		if e.Operator == "NOT" {
			return not(s.test(e.Operand))
		}
		return callScalar(e.Operator, []*plan.Expr{s.expr(e.Operand)}, e.Pos)
	case *ast.Binary:
		return s.binary(e)
	case *ast.Logical:
		if e.Or {
			return plan.NewTest(plan.Or, plan.Map(e.Operands, s.test)...)
		}
		return plan.NewTest(plan.And, plan.Map(e.Operands, s.test)...)
	case *ast.IsNull:
		return plan.NewTest(plan.IsNull, s.expr(e.Operand))
	case *ast.Between:
		operand := s.expr(e.Operand)
		return plan.NewTest(plan.And,
			compare(operand, plan.GreaterOrEqual, s.operand(e.Low, operand.Type), e.Pos), compare(operand, plan.LessOrEqual, s.operand(e.High, operand.Type), e.Pos))
	case *ast.InList:
		return plan.NewTest(plan.In, comparands(e.Pos, s.exprs(slices.Concat([]ast.Expr{e.Operand}, e.List))...)...)
	case *ast.Subscript:
		return s.subscript(e)
	case *ast.Quantified:
		if e.Array != nil {
			return s.anyElement(e)
		}
		return s.quantified(e)
	case *ast.Subquery:
		if e.Array {
			return s.arrayOf(e)
		}
		if e.Exists {
			return plan.NewExists(s.subquery(e.Query).node)
		}
		rows := s.oneColumn(e.Query)
		return plan.NewExpr(plan.Expr{Op: plan.Scalar, Type: rows.Columns[0].Type, Pos: e.Pos, Query: rows})
	case *ast.Case:
		return s.cases(e)
	case *ast.Cast:
		return s.rounded(explicitCast(s.castOperand(e), e), e)
	case *ast.Field:
		return s.member(e)
	case *ast.Call:
		results := s.call(e)
		if len(results) > 1 {
			panic(diag.Errorf(e.Pos, "%s gives %d columns, where one is needed", e.Name.Text, len(results)).
				WithHint("pick one: %s(…)->%s", e.Name.Text, results[0].name))
		}
		return results[0].expr
	}
	panic(diag.Errorf(expr.Position(), "* stands only in a select list, or in count(*)"))
}

func explicitCast(operand *plan.Expr, e *ast.Cast) *plan.Expr {
	if !e.Try && e.Type == types.Interval && (operand.Type == types.Months || spellsMonths(operand)) {
		return coerce(operand, types.Months, e.Pos)
	}
	if !e.Try || operand.Type == e.Type || operand.Type == types.Unknown {
		return cast(operand, e.Type, e.Pos)
	}
	function, err := scalar.Cast(operand.Type, e.Type)
	check(e.Pos, err)
	return apply(plan.Try, function, []*plan.Expr{operand}, e.Pos)
}

func literal(e *ast.Literal) *plan.Expr {
	t := types.Type{Kind: e.Kind}
	switch e.Kind {
	case types.KindNull:
		return plan.NewConstant(t, types.Null())
	case types.KindInt:
		if _, fits := convert.ParseInt(e.Text); !fits {
			t = types.Decimal(0)
		}
	case types.KindDecimal:
		_, fraction, _ := strings.Cut(e.Text, ".")
		t.Scale = len(fraction)
		if t.Scale > types.MaxScale {
			panic(diag.OverLimit.Errorf(e.Pos, "a number may have at most %d digits after the point", types.MaxScale))
		}
	}
	value, err := convert.Parse(t, e.Text)
	check(e.Pos, err)
	return plan.NewExpr(plan.Expr{Op: plan.Constant, Type: t, Value: value, Pos: e.Pos})
}

// test binds an expression that must be true or false.
func (s *scope) test(e ast.Expr) *plan.Expr {
	bound := s.expr(e)
	if bound.Type != types.Bool && bound.Type != types.Unknown {
		panic(diag.WrongType.Errorf(e.Position(), "a condition must be BOOLEAN, and this is %s", bound.Type).WithHint("compare it with something"))
	}
	return cast(bound, types.Bool, e.Position())
}

func not(e *plan.Expr) *plan.Expr {
	switch {
	case e.Op == plan.Not:
		return e.Args[0]
	case e.Op == plan.Compare && e.Comparison != plan.Same:
		return plan.NewCompare(e.Args[0], e.Comparison.Negated(), e.Args[1])
	}
	return plan.NewTest(plan.Not, e)
}

func comparisonOf(operator string) (plan.Comparison, bool) {
	at := slices.Index([]string{"=", "<>", "<", "<=", ">", ">="}, operator)
	return plan.Comparison(at), at >= 0
}

func (s *scope) binary(e *ast.Binary) *plan.Expr {
	if comparison, ok := comparisonOf(e.Operator); ok {
		left := s.expr(e.Left)
		return compare(left, comparison, s.operand(e.Right, left.Type), e.Pos)
	}
	left, right := s.expr(e.Left), s.expr(e.Right)
	if e.Operator == "IS DISTINCT FROM" {
		return not(compare(left, plan.Same, right, e.Pos))
	}
	if e.Operator[0] == '#' {
		return alongPath(left, right, e)
	}
	return callScalar(strings.ToLower(e.Operator), []*plan.Expr{left, right}, e.Pos)
}

func compare(left *plan.Expr, c plan.Comparison, right *plan.Expr, pos diag.Pos) *plan.Expr {
	// Stream Mill's programs test a REF with = NULL and <> NULL.
	refAndNull := min(left.Type.Kind, right.Type.Kind) == types.KindNull && max(left.Type.Kind, right.Type.Kind) == types.KindRef
	if c != plan.Equal && c != plan.NotEqual && c != plan.Same {
		checkOrder(pos, left, right)
	}
	both := comparands(pos, left, right)
	switch {
	case refAndNull && c == plan.Equal:
		return plan.NewCompare(both[0], plan.Same, both[1])
	case refAndNull && c == plan.NotEqual:
		return not(plan.NewCompare(both[0], plan.Same, both[1]))
	}
	return plan.NewCompare(both[0], c, both[1])
}

func (s *scope) cases(e *ast.Case) *plan.Expr {
	op, args := plan.Case, []*plan.Expr(nil)
	var whens []*plan.Expr
	if e.Operand == nil {
		whens = plan.Map(e.When, s.test)
	} else {
		all := comparands(e.Pos, s.exprs(slices.Concat([]ast.Expr{e.Operand}, e.When))...)
		op, args, whens = plan.Switch, all[:1:1], all[1:]
	}
	otherwise := plan.NewConstant(types.Unknown, types.Null())
	if e.Else != nil {
		otherwise = s.expr(e.Else)
	}
	results := unify(append(s.exprs(e.Then), otherwise), e.Pos, "the results of CASE")
	for i, when := range whens {
		args = append(args, when, results[i])
	}
	return plan.NewExpr(plan.Expr{Op: op, Type: results[0].Type, Args: append(args, results[len(whens)])})
}

func (s *scope) subquery(q *ast.Query) *relation { return s.query(q, nil) }

// oneColumn binds a subquery that must give one column.
func (s *scope) oneColumn(q *ast.Query) *plan.Node {
	result := s.subquery(q)
	if len(result.fields) != 1 {
		panic(diag.Errorf(q.Pos, "this subquery must give one column, but it gives %d", len(result.fields)))
	}
	return result.node.Select(result.columns())
}

// quantified binds ANY, and ALL as the opposite of an ANY.
func (s *scope) quantified(e *ast.Quantified) *plan.Expr {
	operand, rows := s.expr(e.Operand), s.oneColumn(e.Query)
	both := comparands(e.Pos, operand, rows.Columns[0].Ref())
	if both[1].Op != plan.Ref {
		rows = plan.New(e.Pos, &plan.Project{Items: []plan.Item{itemFor(both[1])}}, rows)
	}
	comparison, _ := comparisonOf(e.Operator)
	if e.All {
		comparison = comparison.Negated()
	}
	found := plan.NewExpr(plan.Expr{Op: plan.Any, Type: types.Bool, Pos: e.Pos, Comparison: comparison, Args: both[:1], Query: rows})
	if e.All {
		return not(found)
	}
	return found
}

// member binds "operand->name" and "operand.name".
func (s *scope) member(e *ast.Field) *plan.Expr {
	call, ok := e.Operand.(*ast.Call)
	if !ok {
		return s.inside(s.expr(e.Operand), e)
	}
	results := s.call(call)
	if found := find(results, "", e.Name); found != nil {
		return found
	}
	if len(results) == 1 && (results[0].name == "" || results[0].expr.Type.Kind == types.KindRef || results[0].expr.Type.IsNested()) {
		return s.inside(results[0].expr, e)
	}
	panic(unknown("column", e.Name, plan.Map(results, func(f field) string { return f.name })))
}
