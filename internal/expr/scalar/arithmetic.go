package scalar

import (
	"math"
	"math/bits"

	"github.com/streamsql/streamsql/internal/data/decimal"
	"github.com/streamsql/streamsql/internal/data/types"
)

func arithmeticForms() []form {
	ints, exacts, doubles := takes(anInt, anInt), takes(anExact, anExact), takes(aDouble, aDouble)
	return []form{
		{names: "+", takes: ints, gives: types.Int, run: checkedInt("+", AddInt)},
		{names: "-", takes: ints, gives: types.Int, run: checkedInt("-", SubInt)},
		{names: "*", takes: ints, gives: types.Int, run: checkedInt("*", MulInt)},
		{names: "/", takes: ints, gives: types.Int, run: divideInts, prepare: safeIf(1, func(n int64) bool { return n != 0 && n != -1 })},
		{names: "% mod", takes: ints, gives: types.Int, run: modInts, prepare: safeIf(1, isNotZero)},

		{names: "+", takes: exacts, prepare: atCommonScale(decimal.Add)},
		{names: "-", takes: exacts, prepare: atCommonScale(decimal.Sub)},
		{names: "*", takes: exacts, run: multiplyDecimals, prepare: prepareProduct},
		{names: "/", takes: exacts, prepare: prepareQuotient},
		{names: "% mod", takes: exacts, prepare: atCommonScale(decimal.Mod)},

		{names: "+", takes: doubles, gives: types.Double, safe: true, run: onDoubles(func(a, b float64) float64 { return a + b })},
		{names: "-", takes: doubles, gives: types.Double, safe: true, run: onDoubles(func(a, b float64) float64 { return a - b })},
		{names: "*", takes: doubles, gives: types.Double, safe: true, run: onDoubles(func(a, b float64) float64 { return a * b })},
		{names: "/", takes: doubles, gives: types.Double, run: dividing(func(a, b float64) float64 { return a / b }), prepare: safeIf(1, isNotZero)},
		{names: "% mod", takes: doubles, gives: types.Double, run: dividing(math.Mod), prepare: safeIf(1, isNotZero)},

		{names: "+", takes: takes(aNumber), safe: true, run: identity, prepare: givesItsArgument},
		{names: "-", takes: takes(aNumber), prepare: negating(func(int64) bool { return true })},
		{names: "abs", takes: takes(aNumber), prepare: negating(func(n int64) bool { return n < 0 })},
	}
}

// AddInt returns a + b, or false on overflow.
func AddInt(a, b int64) (int64, bool) {
	sum := a + b
	return sum, (a^sum)&(b^sum) >= 0
}

// SubInt returns a - b, or false on overflow.
func SubInt(a, b int64) (int64, bool) {
	difference := a - b
	return difference, (a^b)&(a^difference) >= 0
}

// MulInt returns a * b, or false on overflow.
func MulInt(a, b int64) (int64, bool) {
	high, low := bits.Mul64(uint64(a), uint64(b))
	// The signed product fits if its high word only repeats the sign of its low one.
	return int64(low), int64(high)-a>>63&b-b>>63&a == int64(low)>>63
}

func checkedInt(operator string, apply func(a, b int64) (int64, bool)) Func {
	return func(args []types.Value) (types.Value, error) {
		n, ok := apply(args[0].N, args[1].N)
		if !ok {
			return fail(intOverflow(args[0].N, operator, args[1].N))
		}
		return types.Value{N: n}, nil
	}
}

func intOverflow(a int64, operator string, b int64) error {
	return errorf("integer overflow in %d %s %d", a, operator, b).WithHint("cast one side to DECIMAL, which holds larger numbers")
}

func divideInts(args []types.Value) (types.Value, error) {
	a, b := args[0].N, args[1].N
	switch {
	case b == 0:
		return fail(decimal.DivisionByZero())
	case b == -1 && a == math.MinInt64:
		return fail(intOverflow(a, "/", b))
	}
	return types.Value{N: a / b}, nil
}

func modInts(args []types.Value) (types.Value, error) {
	if args[1].N == 0 {
		return fail(decimal.DivisionByZero())
	}
	return types.Value{N: args[0].N % args[1].N}, nil
}

func atCommonScale(apply func(a, b types.Value) (types.Value, error)) func(*call) error {
	return func(c *call) error {
		c.Result = types.Decimal(max(c.Params[0].Scale, c.Params[1].Scale))
		c.Params[0], c.Params[1] = c.Result, c.Result
		c.runs(func(args []types.Value) (types.Value, error) { return apply(args[0], args[1]) })
		return nil
	}
}

func multiplyDecimals(args []types.Value) (types.Value, error) { return decimal.Mul(args[0], args[1]) }

func prepareProduct(c *call) error {
	c.Result = types.Decimal(c.Params[0].Scale + c.Params[1].Scale)
	if c.Result.Scale > types.MaxScale {
		return errorf("this product would have more than %d digits after the point", types.MaxScale).
			WithHint("round a factor, or cast it to DOUBLE")
	}
	return nil
}

func prepareQuotient(c *call) error {
	aScale, bScale := c.Params[0].Scale, c.Params[1].Scale
	scale := max(aScale, bScale, types.QuotientScale)
	c.Result = types.Decimal(scale)
	c.runs(func(args []types.Value) (types.Value, error) {
		return decimal.Div(args[0], aScale, args[1], bScale, scale)
	})
	return nil
}

func onDoubles(apply func(a, b float64) float64) Func {
	return func(args []types.Value) (types.Value, error) {
		return types.FromFloat(apply(args[0].Float(), args[1].Float())), nil
	}
}

// dividing is onDoubles for an operator that refuses a zero on its right.
func dividing(apply func(a, b float64) float64) Func {
	return func(args []types.Value) (types.Value, error) {
		if args[1].N == 0 {
			return fail(decimal.DivisionByZero())
		}
		return types.FromFloat(apply(args[0].Float(), args[1].Float())), nil
	}
}

func givesItsArgument(c *call) error {
	c.Result = c.Params[0]
	return nil
}

// negating prepares a function that negates its argument when its N, which has the argument's
// sign in every type, passes the test.
func negating(test func(n int64) bool) func(*call) error {
	return func(c *call) error {
		t := c.Params[0]
		c.Result, c.Safe = t, t.Kind == types.KindDecimal || t.Kind == types.KindDouble
		c.runs(func(args []types.Value) (types.Value, error) {
			switch v := args[0]; {
			case !test(v.N):
				return v, nil
			case t.Kind == types.KindDecimal:
				return decimal.Neg(v), nil
			case t.Kind == types.KindDouble:
				return types.FromFloat(-v.Float()), nil
			case v.N == math.MinInt64:
				return fail(errorf("overflow: the least %s has no opposite", t))
			default:
				return types.Value{N: -v.N}, nil
			}
		})
		return nil
	}
}
