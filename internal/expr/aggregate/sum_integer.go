package aggregate

import (
	"github.com/streamsql/streamsql/internal/data/decimal"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// integerTotals sums and counts values that are whole numbers of some unit: INT, DECIMAL, INTERVAL.
type integerTotals struct {
	groups perGroup[integerTotal]
	large  perGroup[exact] // the sum of the values that do not fit 64 bits; empty until there is one
	adder  adder
}

// An integerTotal cannot overflow: fewer than 2^63 rows of at most 2^63 each fit 127 bits.
type integerTotal struct {
	count int64
	sum   int128
}

func (a *integerTotals) Add(group int32, args []types.Value, _ []byte, weight int64) {
	// This is add, but spares the common case a call.
	if value := &args[0]; value.S != "" {
		a.add(group, *value, 1, weight)
	} else if !value.Null {
		g := a.groups.at(group)
		g.count += weight
		g.sum = g.sum.plus(product(value.N, weight))
	}
}

func (a *integerTotals) AddAll(groups []int32, args, weights []int64) {
	for i, group := range groups {
		g := a.groups.at(group)
		g.count += weights[i]
		g.sum = g.sum.plus(product(args[i], weights[i]))
	}
}

// add adds weight copies of the sum of count rows.
func (a *integerTotals) add(group int32, sum types.Value, count, weight int64) {
	g := a.groups.at(group)
	g.count += count * weight
	if sum.S == "" {
		g.sum = g.sum.plus(product(sum.N, weight))
	} else {
		a.adder.addBig(a.large.at(group), sum.Big(), 0, weight)
	}
}

// total returns the sum of a group as a DECIMAL's digits, and the number of its rows.
func (a *integerTotals) total(group int32) (sum types.Value, count int64) {
	g := a.groups.get(group)
	if g.sum.isInt64() && int(group) >= len(a.large) {
		return types.Value{N: int64(g.sum.low)}, g.count
	}
	digits := &a.adder.sum
	exponent := a.adder.load(digits, a.large.get(group))
	digits.Lsh(digits, uint(exponent))
	return types.FromBig(digits.Add(digits, g.sum.toBig(&a.adder.term))), g.count
}

func (a *integerTotals) Reset(group int32) {
	a.groups.take(group)
	a.adder.free(a.large.take(group))
}

func (a *integerTotals) Bytes() int64 {
	return state.SizeOf(a.groups) + state.SizeOf(a.large) + a.adder.spills.Bytes()
}

// integerSum is sum of INT, DECIMAL or INTERVAL. Its partial is the sum before any check of range.
type integerSum struct {
	integerTotals
	result types.Type
}

func (a *integerSum) Result(group int32) (types.Value, error) {
	sum := a.Partial(group)
	switch {
	case sum.S == "" || a.result.Kind == types.KindDecimal:
		return sum, nil
	case a.result == types.Interval:
		return types.Value{}, errorf("INTERVAL overflow: the sum is over 292,000 years").
			WithHint("sum a number of seconds instead")
	}
	return types.Value{}, errorf("integer overflow: the sum %s does not fit an INT", sum.Big()).
		WithHint("write sum(CAST(x AS DECIMAL)), which has any size")
}

func (a *integerSum) Partial(group int32) types.Value {
	sum, count := a.total(group)
	if count == 0 {
		return types.Null()
	}
	return sum
}

// Merge counts a partial as one row, since a sum needs to know only whether it has any.
func (a *integerSum) Merge(group int32, partial types.Value, weight int64) {
	if !partial.Null {
		a.add(group, partial, 1, weight)
	}
}

// integerAverage is avg of INT, DECIMAL or INTERVAL.
type integerAverage struct {
	integerTotals
	scale    int // of the argument
	result   types.Type
	divider  divider
	partials partials
}

func (a *integerAverage) Result(group int32) (types.Value, error) {
	const exactIntegers = 1 << significandBits
	sum, count := a.total(group)
	switch {
	case count == 0:
		return types.Null(), nil
	case a.result.Kind != types.KindDouble:
		return decimal.Div(sum, a.scale, types.Value{N: count}, 0, a.result.Scale)
	case sum.S != "":
		a.divider.dividend.Set(sum.Big())
		a.divider.divisor.SetInt64(count)
		return types.FromFloat(a.divider.quotient(0).nearest()), nil
	case -exactIntegers <= sum.N && sum.N <= exactIntegers && count <= exactIntegers:
		return types.FromFloat(float64(sum.N) / float64(count)), nil
	}
	return types.FromFloat(quotient(product(sum.N, 1), 0, count).nearest()), nil
}

func (a *integerAverage) Partial(group int32) types.Value {
	sum, count := a.total(group)
	return a.partials.finish(state.AppendValue(a.partials.start(count), types.KindDecimal, sum))
}

func (a *integerAverage) Merge(group int32, partial types.Value, weight int64) {
	var count int64
	sum, _ := state.DecodeValue(mergeCounts(partial.S, 1, &count), types.KindDecimal)
	a.add(group, sum, count, weight)
}
