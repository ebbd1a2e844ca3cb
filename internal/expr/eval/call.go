package eval

import (
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/scalar"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

func (s *Scope) call(e *plan.Expr) Func {
	args, values := plan.Map(e.Args, s.Operand), make([]types.Value, len(e.Args))
	function, strict := e.Func.New(), !e.Func.Lax
	invoke := func() types.Value {
		for i := range values {
			if values[i].Null && strict {
				return types.Null()
			}
		}
		result, err := function(values)
		if err == nil {
			return result
		}
		if e.Op != plan.Try {
			s.fail(e, err)
		}
		return types.Null()
	}
	if sign := additionSign(e); sign != 0 {
		left, right := args[0], args[1]
		return func() types.Value {
			a, b := left.Value(), right.Value()
			if sum, ok := scalar.AddInt(a.N, sign*b.N); ok && !a.Null && !b.Null && b.N != plan.MinTime {
				return types.Value{N: sum}
			}
			values[0], values[1] = a, b
			return invoke()
		}
	}
	return func() types.Value {
		for i, arg := range args {
			values[i] = arg.Value()
		}
		return invoke()
	}
}

// additionSign returns 1 for a sum of INTs, -1 for a difference, and otherwise 0. Counters and
// totals are so common in aggregates that they skip the general call.
func additionSign(e *plan.Expr) int64 {
	if e.Op != plan.Call || e.Type != types.Int || len(e.Args) != 2 || e.Args[0].Type != types.Int {
		return 0
	}
	return map[string]int64{"+": 1, "-": -1}[e.Func.Name]
}

// fail reports a failed call, with the values that it read.
func (s *Scope) fail(e *plan.Expr, err error) {
	columns := plan.Reads(e)
	if len(columns) == 0 {
		Fail(e.Pos, err)
	}
	Fail(e.Pos, err, "where "+Describe(columns, s.Slots(columns).AppendTo(nil)))
}
