package scalar

import (
	"cmp"
	"math"

	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/decimal"
	"github.com/streamsql/streamsql/internal/data/types"
)

func mathForms() []form {
	return []form{
		{names: "ceil ceiling", takes: takes(aNumber), prepare: rounding(decimal.Ceiling, math.Ceil)},
		{names: "floor", takes: takes(aNumber), prepare: rounding(decimal.Floor, math.Floor)},
		{names: "round", takes: takes(aNumber, anInt), optional: 1, prepare: rounding(decimal.HalfAwayFromZero, math.Round)},
		{names: "trunc", takes: takes(aNumber, anInt), optional: 1, prepare: rounding(decimal.TowardZero, math.Trunc)},
		{names: "sign", takes: takes(anExact), gives: types.Int, safe: true, run: exactSign},
		{names: "sign", takes: takes(aDouble), gives: types.Double, safe: true, run: doubleSign},
		{names: "sqrt", takes: takes(aDouble), gives: types.Double, run: squareRoot},
		{names: "power pow ^", takes: takes(aDouble, aDouble), gives: types.Double, run: power},
		{names: "exp", takes: takes(aDouble), gives: types.Double, run: exponential},
		{names: "ln", takes: takes(aDouble), gives: types.Double, run: logarithm(math.Log)},
		{names: "log10 log", takes: takes(aDouble), gives: types.Double, run: logarithm(log10)},
		{names: "log2", takes: takes(aDouble), gives: types.Double, run: logarithm(math.Log2)},
		{names: "cbrt", takes: takes(aDouble), gives: types.Double, safe: true, run: cubeRoot},
		{names: "log", takes: takes(aDouble, aDouble), gives: types.Double, run: logarithmToBase},
		{names: "greatest", takes: takes(anyValue), repeats: true, safe: true, lax: true, prepare: extreme(+1)},
		{names: "least", takes: takes(anyValue), repeats: true, safe: true, lax: true, prepare: extreme(-1)},
	}
}

// rounding prepares a function that rounds to whole numbers, or to as many digits after the point
// as a second argument says.
func rounding(way decimal.Rounding, whole func(float64) float64) func(*call) error {
	return func(c *call) error {
		from := c.Params[0]
		digits, isConstant := c.constant(1)
		isConstant = isConstant || len(c.args) == 1
		c.Result, c.Safe = from, isConstant && digits.N >= 0
		if from.Kind == types.KindDouble {
			c.runs(func(args []types.Value) (types.Value, error) {
				return roundDouble(args[0].Float(), digitsWanted(args), way, whole)
			})
			return nil
		}
		if from.Kind == types.KindDecimal {
			c.Result = types.Decimal(from.Scale)
			if isConstant {
				c.Result.Scale = int(min(max(digits.N, 0), types.MaxScale))
			}
		}
		scale := c.Result.Scale
		c.runs(func(args []types.Value) (types.Value, error) {
			digits := min(digitsWanted(args), from.Scale)
			v := decimal.Rescale(decimal.Round(args[0], from.Scale, digits, way), digits, scale)
			if from.Kind == types.KindInt && v.S != "" {
				return fail(errorf("integer overflow in rounding %d", args[0].N).WithHint("cast it to DECIMAL first"))
			}
			return v, nil
		})
		return nil
	}
}

// digitsWanted returns the optional second argument, cut to a range beyond which nothing changes.
func digitsWanted(args []types.Value) int {
	if len(args) == 1 {
		return 0
	}
	return int(min(max(args[1].N, -2*decimal.MaxDigits), types.MaxScale))
}

// roundDouble rounds the digits with which x is printed, so that round(2.675e0, 2) is 2.68.
func roundDouble(x float64, digits int, way decimal.Rounding, whole func(float64) float64) (types.Value, error) {
	if digits == 0 {
		return types.FromFloat(whole(x)), nil
	}
	v, finite := convert.FloatToDecimal(x, digits, way)
	if !finite {
		return types.FromFloat(x), nil
	}
	rounded := decimal.Float(decimal.Rescale(v, digits, max(digits, 0)), max(digits, 0))
	return finiteResult("round", rounded, x)
}

// finiteResult returns result, unless it is infinite although no operand was.
func finiteResult(name string, result float64, operands ...float64) (types.Value, error) {
	overflowed := math.IsInf(result, 0)
	for _, operand := range operands {
		overflowed = overflowed && !math.IsInf(operand, 0)
	}
	if overflowed {
		return fail(errorf("DOUBLE overflow: the result of %s is too large", name))
	}
	return types.FromFloat(result), nil
}

func exactSign(args []types.Value) (types.Value, error) { return intResult(cmp.Compare(args[0].N, 0)) }

func doubleSign(args []types.Value) (types.Value, error) {
	if math.IsNaN(args[0].Float()) {
		return args[0], nil
	}
	return types.FromFloat(float64(cmp.Compare(args[0].N, 0))), nil
}

func squareRoot(args []types.Value) (types.Value, error) {
	if args[0].Float() < 0 {
		return fail(errorf("cannot take the square root of the negative number %s", spell(types.Double, args[0])))
	}
	return types.FromFloat(math.Sqrt(args[0].Float())), nil
}

func cubeRoot(args []types.Value) (types.Value, error) {
	return types.FromFloat(math.Cbrt(args[0].Float())), nil
}

func power(args []types.Value) (types.Value, error) {
	base, exponent := args[0].Float(), args[1].Float()
	switch {
	case base == 0 && exponent < 0:
		return fail(errorf("division by zero: cannot raise 0 to a negative power"))
	case base < 0 && math.Floor(exponent) < exponent:
		return fail(errorf("cannot raise the negative number %s to the fractional power %s",
			spell(types.Double, args[0]), spell(types.Double, args[1])))
	}
	return finiteResult("power", math.Pow(base, exponent), base, exponent)
}

func exponential(args []types.Value) (types.Value, error) {
	return finiteResult("exp", math.Exp(args[0].Float()), args[0].Float())
}

func logarithm(apply func(float64) float64) Func {
	return func(args []types.Value) (types.Value, error) {
		if args[0].Float() <= 0 {
			return fail(noLogarithm(args[0]))
		}
		return types.FromFloat(apply(args[0].Float())), nil
	}
}

func logarithmToBase(args []types.Value) (types.Value, error) {
	base, x := args[0].Float(), args[1].Float()
	switch {
	case base <= 0:
		return fail(noLogarithm(args[0]))
	case x <= 0:
		return fail(noLogarithm(args[1]))
	case base == 1:
		return fail(errorf("division by zero: no logarithm has the base 1"))
	}
	return types.FromFloat(wholeIfExact(math.Log(x)/math.Log(base), base, x)), nil
}

func log10(x float64) float64 { return wholeIfExact(math.Log10(x), 10, x) }

// wholeIfExact removes the rounding error from the logarithm of a whole power of the base, which
// would make floor(log10(1000)) 2.
func wholeIfExact(logarithm, base, x float64) float64 {
	if whole := math.Round(logarithm); math.Abs(whole-logarithm) < 1e-9 && math.Pow(base, whole) == x {
		return whole
	}
	return logarithm
}

func noLogarithm(v types.Value) error {
	return errorf("cannot take the logarithm of %s, which is not above zero", spell(types.Double, v))
}

// extreme prepares greatest (+1) or least (-1), which ignore NULLs.
func extreme(direction int) func(*call) error {
	return func(c *call) error {
		common, err := commonType(c)
		for i := range c.Params {
			c.Params[i] = common
		}
		c.Result = common
		c.runs(func(args []types.Value) (types.Value, error) {
			best := args[0]
			for _, v := range args[1:] {
				if best.Null || !v.Null && types.Compare(common.Kind, v, best) == direction {
					best = v
				}
			}
			return best, nil
		})
		return err
	}
}

// commonType returns the type that holds all arguments. Beside a time, constant text is one too.
func commonType(c *call) (types.Type, error) {
	common := types.Unknown
	for _, arg := range c.args {
		if arg.Type == types.Timestamp || arg.Type == types.Interval || arg.Type == types.Date || arg.Type == types.Months {
			common = arg.Type
		}
	}
	isTime := common != types.Unknown
	for _, arg := range c.args {
		if isTime && arg.isConstantText() {
			continue
		}
		wider, ok := types.Common(common, arg.Type)
		if !ok {
			return common, errorf("%s cannot compare %s with %s", c.Name, common, arg.Type).WithHint("cast its arguments to one type")
		}
		common = wider
	}
	return common, nil
}
