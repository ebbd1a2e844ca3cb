package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/scalar"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

func isTextLiteral(e *plan.Expr) bool {
	return e.Op == plan.Constant && e.Type == types.Text && !e.Value.Null
}

// cast converts e as CAST does.
func cast(e *plan.Expr, to types.Type, pos diag.Pos) *plan.Expr {
	if e.Wanted != nil && *e.Wanted == types.Unknown {
		*e.Wanted = to
	}
	switch {
	case e.Type == to, e.Type.Kind == types.KindDecimal && to == types.Decimal(e.Type.Scale):
		return e
	case e.Wanted != nil && e.Type == types.Unknown && to == types.Int: // It may be a count, as in LIMIT $1::INT.
		return plan.NewExpr(plan.Expr{Op: plan.Constant, Type: to, Value: types.Null(), Pos: e.Pos, Wanted: e.Wanted})
	case e.Type == types.Unknown && !e.MayFail:
		return plan.NewConstant(to, types.Null())
	}
	function, err := scalar.Cast(e.Type, to)
	check(pos, err)
	return apply(plan.Call, function, []*plan.Expr{e}, pos)
}

// coerce converts e to a type that the context asks for. A literal that does not fit is an error now,
// not when a row comes.
func coerce(e *plan.Expr, to types.Type, pos diag.Pos) *plan.Expr {
	if isTextLiteral(e) && to != types.Text && to != types.Unknown {
		value, err := convert.Parse(to, e.Value.S)
		if e.Pos.File != nil {
			pos = e.Pos
		}
		if check(pos, err); to.IsNested() {
			checkKeys(pos, to, e.Value.S)
		}
		return plan.NewConstant(to, value)
	}
	return cast(e, to, pos)
}

// assign converts e for storing in, or passing to, what is described.
func assign(e *plan.Expr, to types.Type, pos diag.Pos, what string) *plan.Expr {
	_, related := types.Common(e.Type, to)
	if to.IsNested() { // It takes what its parts can be cast from, and JSON any nested value.
		related = e.Type == types.Unknown || e.Type.Kind == to.Kind || to == types.JSON && e.Type.IsNested()
	}
	if !related && to != types.Text && !isTextLiteral(e) && (e.Type != types.Text || to != types.Timestamp && to != types.Date) {
		fault := diag.WrongType.Errorf(pos, "%s is %s, but this is %s", what, to, e.Type).WithHint("check the order of the values")
		if _, err := scalar.Cast(e.Type, to); err == nil {
			fault.Hint += ", or use CAST(… AS " + to.String() + ")"
		}
		panic(fault)
	}
	return coerce(e, to, pos)
}

// commonType returns the type that all of the expressions can take.
func commonType(exprs []*plan.Expr, pos diag.Pos, what string) types.Type {
	literals, others := plan.Split(exprs, isTextLiteral)
	common := types.Unknown
	for _, e := range others {
		wider, ok := types.Common(common, e.Type)
		if !ok {
			panic(diag.WrongType.Errorf(pos, "%s cannot mix %s and %s", what, common, e.Type).WithHint("use CAST to give them one type"))
		}
		common = wider
	}
	if common == types.Unknown && len(literals) > 0 {
		return types.Text
	}
	return common
}

// unify converts the expressions to their common type.
func unify(exprs []*plan.Expr, pos diag.Pos, what string) []*plan.Expr {
	common := commonType(exprs, pos, what)
	return plan.Map(exprs, func(e *plan.Expr) *plan.Expr { return coerce(e, common, pos) })
}

// comparands is unify for operands of a comparison, where an interval beside a number is seconds.
func comparands(pos diag.Pos, exprs ...*plan.Expr) []*plan.Expr {
	exprs = byNominalLength(exprs, pos)
	if slices.ContainsFunc(exprs, func(e *plan.Expr) bool { return e.Type.IsNumber() }) {
		exprs = plan.Map(exprs, func(e *plan.Expr) *plan.Expr {
			if e.Type == types.Interval {
				return cast(e, types.Decimal(6), pos)
			}
			return e
		})
	}
	return unify(exprs, pos, "a comparison")
}

func constantOf(e *plan.Expr) *types.Value {
	if e.Op != plan.Constant {
		return nil
	}
	return &e.Value
}

// callScalar calls a built-in function or operator.
func callScalar(name string, args []*plan.Expr, pos diag.Pos) *plan.Expr {
	function, err := scalar.Resolve(name, plan.Map(args, argOf))
	checkResolved(pos, err, args)
	if name == "greatest" || name == "least" {
		checkOrder(pos, args...)
	}
	return apply(plan.Call, function, coerceAll(args, function.Params, pos), pos)
}

func coerceAll(args []*plan.Expr, params []types.Type, pos diag.Pos) []*plan.Expr {
	converted := make([]*plan.Expr, len(args))
	for i, arg := range args {
		converted[i] = coerce(arg, params[i], pos)
	}
	return converted
}

// apply builds a call, or its value if the arguments are constants. A call that fails stays as it
// is, since it may be in a branch that never runs.
func apply(op plan.ExprOp, function *scalar.Function, args []*plan.Expr, pos diag.Pos) *plan.Expr {
	const longestFolded = 1 << 10 // a script must not fill memory with constants
	if !slices.ContainsFunc(args, func(e *plan.Expr) bool { return e.Op != plan.Constant }) {
		values := plan.Map(args, func(e *plan.Expr) types.Value { return e.Value })
		if !function.Lax && slices.Contains(values, types.Null()) {
			return plan.NewConstant(function.Result, types.Null())
		}
		if value, err := function.New()(values); err == nil && len(value.S) <= longestFolded {
			return plan.NewConstant(function.Result, value)
		}
	}
	return plan.NewExpr(plan.Expr{Op: op, Type: function.Result, Pos: pos, Func: function, Args: args})
}

// unbound returns a NULL in place of a parameter. Converting it records the parameter's type.
func (b *binder) unbound(e *ast.Parameter) *plan.Expr {
	if b.names.Generic != nil {
		panic(needsValue(e))
	}
	for len(b.script.Parameters) < e.Unbound {
		b.script.Parameters = append(b.script.Parameters, new(types.Unknown))
	}
	return plan.NewExpr(plan.Expr{Op: plan.Constant, Type: types.Unknown, Value: types.Null(), Pos: e.Pos, Wanted: b.script.Parameters[e.Unbound-1]})
}
