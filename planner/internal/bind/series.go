package bind

import (
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/scalar"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// series binds generate_series, whose one column gets the given name.
func (s *scope) series(e *ast.Call, name string) *relation {
	misused := diag.Errorf(e.Pos, "generate_series takes a first value, a last one and a step").
		WithHint("give INTs or DECIMALs, whose step is 1 unless it is given, or two TIMESTAMPs and an INTERVAL")
	args := s.exprs(e.Args)
	if len(args) == 2 {
		args = append(args, plan.NewConstant(types.Int, types.Value{N: 1}))
	}
	if len(args) != 3 {
		panic(misused)
	}
	if step := args[2]; step.Type.IsNumber() || step.Type == types.Unknown && args[0].Type != types.Timestamp {
		t := types.Int
		for _, arg := range args {
			wider, ok := types.Common(t, arg.Type)
			if t = wider; !ok || t == types.Double {
				panic(misused)
			}
		}
		args = coerceAll(args, []types.Type{t, t, t}, e.Pos)
	} else {
		for i, bound := range args[:2] {
			args[i] = assign(bound, types.Timestamp, e.Args[i].Position(), "a bound of a series of times")
		}
		if isTextLiteral(step) || step.Type == types.Unknown {
			t := types.Interval
			if _, err := convert.Parse(t, step.Value.S); err != nil {
				t = types.Months
			}
			args[2] = coerce(step, t, e.Pos)
		}
	}
	add, err := scalar.Resolve("+", []scalar.Arg{{Type: args[0].Type}, {Type: args[2].Type}})
	if err != nil || add.Result.Kind != args[0].Type.Kind {
		panic(misused)
	}
	args = coerceAll(args, []types.Type{add.Params[0], add.Params[0], add.Params[1]}, e.Pos)
	node := plan.New(e.Pos, &plan.Series{Args: args, Add: add, Column: &plan.Column{Name: name, Type: add.Result}})
	checkOnTables(node, "the arguments of a table function")
	return &relation{node: node, fields: fieldsOf(node.Columns)}
}
