package scalar

import (
	"math"
	"math/big"

	"github.com/streamsql/streamsql/internal/data/decimal"
	"github.com/streamsql/streamsql/internal/data/types"
)

// numberForms are the functions that divide numbers into parts, or sort them into classes.
func numberForms() []form {
	is := func(name string, test func(float64) bool) form {
		return form{names: name, takes: takes(aDouble), gives: types.Bool, safe: true, run: func(args []types.Value) (types.Value, error) {
			return types.FromBool(test(args[0].Float())), nil
		}}
	}
	return []form{
		{names: "div", takes: takes(anInt, anInt), gives: types.Int, run: divideInts},
		{names: "div", takes: takes(anExact, anExact), prepare: prepareWholeQuotient},
		{names: "gcd", takes: takes(aWord, aWord), gives: types.Int, run: greatestDivisor},
		{names: "lcm", takes: takes(aWord, aWord), gives: types.Int, run: leastMultiple},
		{names: "width_bucket", takes: takes(anExact, anExact, anExact, anInt), gives: types.Int, prepare: prepareExactBucket},
		{names: "width_bucket", takes: takes(aDouble, aDouble, aDouble, anInt), gives: types.Int, run: doubleBucket},
		is("isnan", math.IsNaN), is("isinf", func(x float64) bool { return math.IsInf(x, 0) }), is("isfinite", isFinite),
	}
}

func isFinite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

func prepareWholeQuotient(c *call) error {
	err := atCommonScale(func(a, b types.Value) (types.Value, error) {
		if b.N == 0 {
			return fail(decimal.DivisionByZero())
		}
		return decimal.FromBig(new(big.Int).Quo(a.Big(), b.Big()))
	})(c)
	c.Result = types.Decimal(0)
	return err
}

func greatestDivisor(args []types.Value) (types.Value, error) {
	a, b := args[0].N, args[1].N
	for b != 0 {
		a, b = b, a%b
	}
	if a == math.MinInt64 {
		return fail(errorf("integer overflow in gcd(%d, %d)", args[0].N, args[1].N))
	}
	return types.Value{N: max(a, -a)}, nil
}

func leastMultiple(args []types.Value) (types.Value, error) {
	if args[0].N == 0 || args[1].N == 0 {
		return intResult(0)
	}
	if divisor, err := greatestDivisor(args); err == nil {
		if n, ok := MulInt(args[0].N/divisor.N, args[1].N); ok && n != math.MinInt64 {
			return types.Value{N: max(n, -n)}, nil
		}
	}
	return fail(errorf("integer overflow in lcm(%d, %d)", args[0].N, args[1].N))
}

// bucket completes width_bucket for numbers of any kind. For an x within the bounds, inside counts the whole buckets before it.
func bucket(kind types.Kind, args []types.Value, inside func() int64) (types.Value, error) {
	x, from, to, count := args[0], args[1], args[2], args[3].N
	direction := types.Compare(kind, to, from)
	switch {
	case count <= 0 || count > math.MaxInt32:
		return fail(errorf("width_bucket cannot make %d buckets", count).WithHint("give a count from 1 to %d", math.MaxInt32))
	case direction == 0:
		return fail(errorf("the bounds of width_bucket are equal"))
	case types.Compare(kind, x, from) == -direction:
		return intResult(0)
	case types.Compare(kind, x, to) != -direction:
		return types.Value{N: count + 1}, nil
	}
	return types.Value{N: min(inside()+1, count)}, nil
}

func prepareExactBucket(c *call) error {
	common := types.Decimal(max(c.Params[0].Scale, c.Params[1].Scale, c.Params[2].Scale))
	c.Params[0], c.Params[1], c.Params[2] = common, common, common
	c.runs(func(args []types.Value) (types.Value, error) {
		return bucket(types.KindDecimal, args, func() int64 {
			x, from, to := args[0].Big(), args[1].Big(), args[2].Big()
			return x.Quo(x.Mul(x.Sub(x, from), args[3].Big()), to.Sub(to, from)).Int64()
		})
	})
	return nil
}

func doubleBucket(args []types.Value) (types.Value, error) {
	x, from, to := args[0].Float(), args[1].Float(), args[2].Float()
	if math.IsNaN(x) || !isFinite(to-from) {
		return fail(errorf("width_bucket needs a value that is not NaN, and bounds that are a finite distance apart"))
	}
	return bucket(types.KindDouble, args, func() int64 { return int64(float64(args[3].N) * ((x - from) / (to - from))) })
}
