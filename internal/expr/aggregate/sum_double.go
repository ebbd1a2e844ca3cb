package aggregate

import (
	"math"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// doubleSum is sum and avg of DOUBLE.
type doubleSum struct {
	average  bool
	groups   perGroup[doubleTotal]
	adder    adder
	divider  divider
	partials partials
}

type doubleTotal struct {
	count        int64
	above, below int64 // the infinities of each sign; a NaN counts as one of both, whose sum it is
	finite       exact
}

func (a *doubleSum) Add(group int32, args []types.Value, _ []byte, weight int64) {
	if args[0].Null {
		return
	}
	g, f := a.groups.at(group), args[0].Float()
	g.count += weight
	if isFinite(f) {
		digits, exponent := splitDouble(f)
		a.adder.add(&g.finite, product(digits, weight), exponent)
		return
	}
	if !math.IsInf(f, -1) {
		g.above += weight
	}
	if !math.IsInf(f, 1) {
		g.below += weight
	}
}

func isFinite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }

func (a *doubleSum) Result(group int32) (types.Value, error) {
	g, divisor := a.groups.get(group), int64(1)
	if a.average {
		divisor = g.count
	}
	switch {
	case g.count == 0:
		return types.Null(), nil
	case g.above > 0 && g.below > 0:
		return types.FromFloat(math.NaN()), nil
	case g.above > 0:
		return types.FromFloat(math.Inf(1)), nil
	case g.below > 0:
		return types.FromFloat(math.Inf(-1)), nil
	case g.finite.spill == 0:
		return types.FromFloat(quotient(g.finite.digits, g.finite.exponent, divisor).nearest()), nil
	}
	exponent := a.adder.load(&a.divider.dividend, g.finite)
	a.divider.divisor.SetInt64(divisor)
	return types.FromFloat(a.divider.quotient(exponent).nearest()), nil
}

func (a *doubleSum) Partial(group int32) types.Value {
	g := a.groups.get(group)
	return a.partials.finish(a.adder.encode(a.partials.start(g.count, g.above, g.below), g.finite))
}

func (a *doubleSum) Merge(group int32, partial types.Value, weight int64) {
	g := a.groups.at(group)
	a.adder.addEncoded(&g.finite, mergeCounts(partial.S, weight, &g.count, &g.above, &g.below), weight)
}

func (a *doubleSum) Reset(group int32) { a.adder.free(a.groups.take(group).finite) }
func (a *doubleSum) Bytes() int64      { return state.SizeOf(a.groups) + a.adder.spills.Bytes() }
