package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// A generic plan serves for any values of its parameters. A constant can decide a type, a count or the form of a function, so a
// parameter may then stand only where it decides nothing: where it is compared, cast or stored.

// operand binds an expression in such a place, where text would be read as some type.
func (s *scope) operand(e ast.Expr, wanted types.Type) *plan.Expr {
	parameter, ok := e.(*ast.Parameter)
	if !ok || parameter.Unbound == 0 || s.binder.names.Generic == nil {
		return s.expr(e)
	}
	t := s.binder.names.Generic[parameter.Unbound-1]
	switch isPlain := wanted.IsNumber() || slices.Contains([]types.Type{types.Text, types.Bool, types.Timestamp, types.Date}, wanted); {
	case t == types.Text && isPlain:
		t = wanted
	case t == types.Text:
		panic(needsValue(parameter))
	}
	variable := s.variable(parameter.Unbound, t, parameter.Pos)
	if t == types.Unknown {
		return plan.NewConstant(t, types.Null())
	}
	return variable
}

// operands binds a row of VALUES, whose types may be known.
func (s *scope) operands(row []ast.Expr, want []types.Type) []*plan.Expr {
	if len(want) != len(row) {
		return s.exprs(row)
	}
	bound := make([]*plan.Expr, len(row))
	for i, e := range row {
		bound[i] = s.operand(e, want[i])
	}
	return bound
}

func (s *scope) castOperand(e *ast.Cast) *plan.Expr {
	if e.Type == types.Interval { // Its text may spell months.
		return s.expr(e.Operand)
	}
	return s.operand(e.Operand, types.Text)
}

func (b *binder) variable(parameter int, t types.Type, pos diag.Pos) *plan.Expr {
	column := &plan.Column{Name: "$", Type: t}
	b.script.Variables = append(b.script.Variables, plan.Variable{Column: column, Parameter: parameter, Pos: pos})
	return column.Ref()
}

func needsValue(e *ast.Parameter) *diag.Error {
	return diag.Errorf(e.Pos, "the plan may depend on this value")
}
