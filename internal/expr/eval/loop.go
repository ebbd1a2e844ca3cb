package eval

import (
	"math"
	"math/bits"
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/scalar"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// A loop combines two columns that have no NULLs. It reports false if some row needs the row form.
type loop func(out, a, b []int64) bool

func loopOf(e *plan.Expr) loop {
	if len(e.Args) < 2 || e.Size > largestKernel {
		return nil
	}
	switch kind := e.Args[0].Type.Kind; e.Op {
	case plan.Compare:
		if kind.Layout() != types.AsString {
			return compareLoop(e.Comparison, kind == types.KindDouble)
		}
	case plan.And, plan.Or:
		if allCheap(e.Args[1:]) {
			return logicalLoop(e.Op == plan.Or)
		}
	case plan.Call:
		if divisor := e.Args[1].Value.N; e.Type == types.Int && e.Args[1].Op == plan.Constant && 1 < divisor && divisor <= math.MaxUint32 &&
			kind == types.KindInt && (e.Func.Name == "/" || e.Func.Name == "%") {
			return constantDivisor{uint64(divisor), math.MaxUint64/uint64(divisor) + 1, e.Func.Name == "%"}.divide
		}
		if kind.IsExact() && e.Args[1].Type.Kind.IsExact() {
			return arithmeticLoop(e.Func.Name, e.Type == types.Int)
		}
		if kind == types.KindDouble && e.Args[1].Type == types.Double && slices.Contains([]string{"+", "-", "*", "/"}, e.Func.Name) {
			return floatLoop(e.Func.Name[0])
		}
	}
	return nil
}

func compareLoop(comparison plan.Comparison, floats bool) loop {
	less, equal, greater := comparison.Holds(-1), comparison.Holds(0), comparison.Holds(1)
	return func(out, a, b []int64) bool {
		switch {
		case floats:
			compareFloats(out, a, b, comparison)
		case less == greater:
			markEqual(out, a, b, less)
		case less == equal:
			markLess(out, b, a, equal)
		default:
			markLess(out, a, b, equal)
		}
		return true
	}
}

func markEqual(out, a, b []int64, negate bool) {
	a, b = a[:len(out)], b[:len(out)]
	for i := range out {
		out[i] = truth(a[i] == b[i] != negate)
	}
}

func markLess(out, a, b []int64, negate bool) {
	a, b = a[:len(out)], b[:len(out)]
	for i := range out {
		out[i] = truth(a[i] < b[i] != negate)
	}
}

func compareFloats(out, a, b []int64, comparison plan.Comparison) {
	a, b = a[:len(out)], b[:len(out)]
	for i := range out {
		out[i] = truth(comparison.Holds(order(types.FloatOrder(a[i]), types.FloatOrder(b[i]))))
	}
}

// truth returns the N of a BOOLEAN, without a branch.
func truth(b bool) (n int64) {
	if b {
		n = 1
	}
	return n
}

func logicalLoop(or bool) loop {
	need := 2 - truth(or)
	return func(out, a, b []int64) bool {
		markAtLeast(out, a, b, need)
		return true
	}
}

func markAtLeast(out, a, b []int64, need int64) {
	a, b = a[:len(out)], b[:len(out)]
	for i := range out {
		out[i] = truth(a[i]+b[i] >= need)
	}
}

// arithmeticLoop serves INTs, and DECIMALs as their scaled digits.
func arithmeticLoop(operator string, integers bool) loop {
	switch {
	case operator == "+":
		return checkedLoop(scalar.AddInt)
	case operator == "-":
		return checkedLoop(scalar.SubInt)
	case operator == "*":
		return checkedLoop(scalar.MulInt)
	case integers && (operator == "/" || operator == "%"):
		return divisionLoop(operator == "%")
	}
	return nil
}

func floatLoop(operator byte) loop {
	return func(out, a, b []int64) bool {
		a, b = a[:len(out)], b[:len(out)]
		for i := range out {
			x, y := math.Float64frombits(uint64(a[i])), math.Float64frombits(uint64(b[i]))
			switch {
			case operator == '+':
				x += y
			case operator == '-':
				x -= y
			case operator == '*':
				x *= y
			case y == 0:
				return false
			default:
				x /= y
			}
			out[i] = types.FloatBits(x)
		}
		return true
	}
}

func checkedLoop(operate func(a, b int64) (int64, bool)) loop {
	return func(out, a, b []int64) bool {
		a, b = a[:len(out)], b[:len(out)]
		for i := range out {
			result, ok := operate(a[i], b[i])
			if !ok {
				return false
			}
			out[i] = result
		}
		return true
	}
}

func divisionLoop(remainder bool) loop {
	return func(out, a, b []int64) bool {
		a, b = a[:len(out)], b[:len(out)]
		for i := range out {
			switch {
			case b[i] <= 0:
				return false
			case remainder:
				out[i] = a[i] % b[i]
			default:
				out[i] = a[i] / b[i]
			}
		}
		return true
	}
}

// constantDivisor divides by multiplying, which is exact for operands of 32 bits.
type constantDivisor struct {
	divisor   uint64
	inverse   uint64 // 2^64 / divisor, rounded up
	remainder bool
}

func (d constantDivisor) divide(out, a, _ []int64) bool {
	divisor, inverse, remainder := int64(d.divisor), d.inverse, d.remainder
	for i, n := range a[:len(out)] {
		high, _ := bits.Mul64(inverse, uint64(n))
		quotient := int64(high)
		if uint64(n) > math.MaxUint32 {
			quotient = n / divisor
		}
		if remainder {
			quotient = n - quotient*divisor
		}
		out[i] = quotient
	}
	return true
}
