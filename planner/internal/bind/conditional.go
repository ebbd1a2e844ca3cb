package bind

import (
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// conditionals has the functions that are expressions of their own, since they depend on more than the values of their
// arguments, each with how it is called.
var conditionals = map[string]string{
	"coalesce": "(a, b)", "nullif": "(a, b)", "ifnull": "(a, b)", "nvl": "(a, b)", "if": "(condition, a, b)", "now": "()",
}

func (s *scope) conditional(e *ast.Call) *plan.Expr {
	switch name, count := e.Name.Key(), len(e.Args); {
	case name == "now" && count == 0:
		return s.now(e.Pos)
	case name == "if" && (count == 2 || count == 3):
		choice := &ast.Case{Pos: e.Pos, When: e.Args[:1], Then: e.Args[1:2]}
		if count == 3 {
			choice.Else = e.Args[2]
		}
		return s.cases(choice)
	case name == "coalesce" && count > 0, (name == "ifnull" || name == "nvl") && count == 2:
		args := unify(s.exprs(e.Args), e.Pos, name)
		return plan.NewExpr(plan.Expr{Op: plan.Coalesce, Type: args[0].Type, Args: args})
	case name == "nullif" && count == 2:
		args := unify(s.exprs(e.Args), e.Pos, name)
		return plan.NewExpr(plan.Expr{Op: plan.NullIf, Type: args[0].Type, Args: args})
	default:
		panic(diag.UnknownFunction.Errorf(e.Pos, "%s cannot take %s", name, counted(count, "argument")).WithHint("write %s%s", name, conditionals[name]))
	}
}

func (s *scope) now(pos diag.Pos) *plan.Expr {
	if s.atOnce && s.timer == nil {
		if s.readsPresent = true; s.binder.names.Generic != nil {
			return s.variable(0, types.Timestamp, pos)
		}
		return plan.NewConstant(types.Timestamp, types.Value{N: s.binder.names.Now().UnixMicro()})
	}
	return plan.NewExpr(plan.Expr{Op: plan.Now, Type: s.clock(pos).Type, Pos: pos})
}
