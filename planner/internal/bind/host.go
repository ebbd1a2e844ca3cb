package bind

import (
	"fmt"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/host/gofunc"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// hosted returns the Go function or aggregate that a call names, or nil.
func (s *scope) hosted(e *ast.Call) *gofunc.Function { return s.binder.names.Host[e.Name.Key()] }

// hostedArguments converts the arguments of such a call as those of any user's function are.
func (s *scope) hostedArguments(e *ast.Call, args []*plan.Expr) ([]*plan.Expr, []types.Type) {
	params, err := s.hosted(e).Params(plan.Map(args, func(arg *plan.Expr) types.Type { return arg.Type }))
	check(e.Pos, err)
	converted := make([]*plan.Expr, len(args))
	for i, arg := range args {
		converted[i] = assign(arg, params[i], e.Args[i].Position(), fmt.Sprintf("argument %d of %s", i+1, e.Name.Text))
	}
	return converted, params
}

// hostedScalar binds a call of a Go function. It is never folded, so planning runs none of the host's code.
func (s *scope) hostedScalar(e *ast.Call) *plan.Expr {
	checkPlain(e)
	args, params := s.hostedArguments(e, s.exprs(e.Args))
	function := s.hosted(e).Scalar(params, e.Pos)
	return plan.NewExpr(plan.Expr{Op: plan.Call, Type: function.Result, Pos: e.Pos, Func: function, Args: args})
}

// hostedAggregate resolves a call of a Go aggregate, whose arguments have been bound.
func (s *scope) hostedAggregate(c *call) {
	e := c.source
	args, params := s.hostedArguments(e, c.args)
	function, err := s.hosted(e).Aggregate(params, e.Distinct, len(e.OrderBy) > 0, e.Pos)
	check(e.Pos, err)
	c.builtIn, c.args = function, args
}
