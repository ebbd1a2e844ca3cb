package scalar

import (
	"math"

	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/decimal"
	"github.com/streamsql/streamsql/internal/data/types"
)

// microScale is the scale at which a DECIMAL count of seconds has the digits of its microseconds.
const microScale = 6

func timeArithmeticForms() []form {
	return []form{
		{names: "+", takes: takes(anInterval, anInterval), gives: types.Interval, run: onIntervals(AddInt)},
		{names: "+ date_add", takes: takes(aTimestamp, anInterval), gives: types.Timestamp, prepare: shifting(0, AddInt)},
		{names: "+", takes: takes(aTimestamp, aNumber), gives: types.Timestamp, prepare: shifting(0, AddInt)},
		{names: "+", takes: takes(anInterval, aTimestamp), gives: types.Timestamp, prepare: shifting(1, AddInt)},
		{names: "+", takes: takes(aNumber, aTimestamp), gives: types.Timestamp, prepare: shifting(1, AddInt)},
		{names: "-", takes: takes(anInterval, anInterval), gives: types.Interval, run: onIntervals(SubInt)},
		{names: "-", takes: takes(aTimestamp, aTimestamp), gives: types.Double, safe: true, run: secondsBetween},
		{names: "- date_subtract", takes: takes(aTimestamp, anInterval), gives: types.Timestamp, prepare: shifting(0, SubInt)},
		{names: "-", takes: takes(aTimestamp, aNumber), gives: types.Timestamp, prepare: shifting(0, SubInt)},
		{names: "*", takes: takes(anInterval, aNumber), gives: types.Interval, prepare: stretching(0)},
		{names: "*", takes: takes(aNumber, anInterval), gives: types.Interval, prepare: stretching(1)},
		{names: "/", takes: takes(anInterval, aNumber), gives: types.Interval, prepare: prepareIntervalQuotient},
		{names: "+", takes: takes(anInterval), gives: types.Interval, safe: true, run: identity},
		{names: "-", takes: takes(anInterval), prepare: negating(func(int64) bool { return true })},
		{names: "abs", takes: takes(anInterval), prepare: negating(func(n int64) bool { return n < 0 })},
	}
}

// timestampResult returns micros as a TIMESTAMP, unless its computation overflowed or it is out of range.
func timestampResult(micros int64, ok bool) (types.Value, error) {
	if !ok || !convert.IsTimestamp(micros) {
		return fail(errorf("TIMESTAMP out of range: the result is outside the years 1 to 9999"))
	}
	return types.Value{N: micros}, nil
}

// intervalResult returns micros as an INTERVAL, unless its computation overflowed.
func intervalResult(micros int64, ok bool) (types.Value, error) {
	if !ok {
		return fail(errorf("INTERVAL overflow: the result is not within 292,000 years of zero"))
	}
	return types.Value{N: micros}, nil
}

// toMicros returns an INTERVAL, or a number of seconds, in the nearest whole microseconds.
func toMicros(t types.Type, v types.Value) (int64, bool) {
	switch t.Kind {
	case types.KindInterval:
		return v.N, true
	case types.KindDouble:
		// Scaling the fraction alone keeps all the microseconds of a large number.
		whole, fraction := math.Modf(v.Float())
		seconds, isInt := floatToInt(whole)
		micros, scaled := MulInt(seconds, convert.Second)
		micros, added := AddInt(micros, int64(math.Round(fraction*convert.Second)))
		return micros, isInt && scaled && added
	}
	micros := decimal.Rescale(v, t.Scale, microScale)
	return micros.N, micros.S == ""
}

func toSeconds(micros int64) types.Value {
	return types.FromFloat(decimal.Float(types.Value{N: micros}, microScale))
}

func secondsBetween(args []types.Value) (types.Value, error) {
	return toSeconds(args[0].N - args[1].N), nil
}

func onIntervals(apply func(a, b int64) (int64, bool)) Func {
	return func(args []types.Value) (types.Value, error) { return intervalResult(apply(args[0].N, args[1].N)) }
}

// shifting prepares an operator that moves the timestamp at one index by the other argument.
func shifting(at int, apply func(a, b int64) (int64, bool)) func(*call) error {
	return func(c *call) error {
		by := c.Params[1-at]
		c.runs(func(args []types.Value) (types.Value, error) {
			shift, converted := toMicros(by, args[1-at])
			micros, ok := apply(args[at].N, shift)
			return timestampResult(micros, converted && ok)
		})
		return nil
	}
}

// stretching prepares the product of the interval at one index and the other argument.
func stretching(at int) func(*call) error {
	return func(c *call) error {
		by := c.Params[1-at]
		c.runs(func(args []types.Value) (types.Value, error) {
			if by.Kind == types.KindDouble {
				return intervalResult(floatToInt(math.Round(float64(args[at].N) * args[1-at].Float())))
			}
			product, err := decimal.Mul(args[0], args[1])
			product = decimal.Rescale(product, by.Scale, 0)
			return intervalResult(product.N, err == nil && product.S == "")
		})
		return nil
	}
}

func prepareIntervalQuotient(c *call) error {
	by := c.Params[1]
	c.runs(func(args []types.Value) (types.Value, error) {
		switch {
		case args[1].N == 0:
			return fail(decimal.DivisionByZero())
		case by.Kind == types.KindDouble:
			return intervalResult(floatToInt(math.Round(float64(args[0].N) / args[1].Float())))
		}
		quotient, err := decimal.Div(args[0], 0, args[1], by.Scale, 0)
		return intervalResult(quotient.N, err == nil && quotient.S == "")
	})
	return nil
}
