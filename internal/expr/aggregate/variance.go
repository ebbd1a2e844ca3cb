package aggregate

import (
	"math"
	"math/big"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// variance is the variance or the standard deviation, of a sample or of a population. It uses the
// textbook formula, n·Σx² − (Σx)², whose cancellation does no harm because both sums are exact.
type variance struct {
	kind        types.Kind
	unitSquared *big.Int // what a DECIMAL's point divides a square by
	lost        int64    // degrees of freedom: 1 for a sample, 0 for a population
	root        bool

	groups   perGroup[moments]
	adder    adder
	divider  divider
	partials partials
	x, y, z  big.Int // scratch
}

type moments struct {
	count, notFinite int64
	sum, squares     exact
}

func newVariance(arg types.Type, population, root bool) *variance {
	a := &variance{kind: arg.Kind, root: root}
	a.unitSquared = new(big.Int).Exp(big.NewInt(100), big.NewInt(int64(arg.Scale)), nil)
	if !population {
		a.lost = 1
	}
	return a
}

func (a *variance) Add(group int32, args []types.Value, _ []byte, weight int64) {
	value := args[0]
	if value.Null {
		return
	}
	g, digits, exponent := a.groups.at(group), value.N, int32(0)
	g.count += weight
	switch {
	case value.S != "":
		large := value.Big()
		a.adder.addBig(&g.sum, large, 0, weight)
		a.adder.addBig(&g.squares, a.x.Mul(large, large), 0, weight)
		return
	case a.kind == types.KindDouble && !isFinite(value.Float()):
		g.notFinite += weight
		return
	case a.kind == types.KindDouble:
		digits, exponent = splitDouble(value.Float())
	}
	weighted := product(digits, weight)
	a.adder.add(&g.sum, weighted, exponent)
	if weighted.isInt64() {
		a.adder.add(&g.squares, product(int64(weighted.low), digits), 2*exponent)
	} else {
		a.adder.addBig(&g.squares, weighted.toBig(&a.x), 2*exponent, digits)
	}
}

func (a *variance) Result(group int32) (types.Value, error) {
	g := a.groups.get(group)
	switch {
	case g.count <= a.lost:
		return types.Null(), nil
	case g.notFinite > 0:
		return types.FromFloat(math.NaN()), nil
	case a.root:
		return types.FromFloat(a.unrounded(g).squareRoot()), nil
	}
	return types.FromFloat(a.unrounded(g).nearest()), nil
}

// unrounded returns the variance. No product overwrites its own factor, as that would allocate.
func (a *variance) unrounded(g moments) unrounded {
	spread := &a.divider.dividend
	squaresExponent := a.adder.load(&a.x, g.squares)
	spread.Mul(&a.x, a.y.SetInt64(g.count))
	sumExponent := a.adder.load(&a.x, g.sum)
	squaredSum := a.z.Mul(&a.x, &a.x)
	exponent := align(spread, squaresExponent, squaredSum, 2*sumExponent)
	spread.Sub(spread, squaredSum)
	a.divider.divisor.Mul(product(g.count, g.count-a.lost).toBig(&a.x), a.unitSquared)
	return a.divider.quotient(exponent)
}

func (a *variance) Partial(group int32) types.Value {
	g := a.groups.get(group)
	buf := a.adder.encode(a.partials.start(g.count, g.notFinite), g.sum)
	return a.partials.finish(a.adder.encode(buf, g.squares))
}

func (a *variance) Merge(group int32, partial types.Value, weight int64) {
	g := a.groups.at(group)
	sums := mergeCounts(partial.S, weight, &g.count, &g.notFinite)
	a.adder.addEncoded(&g.squares, a.adder.addEncoded(&g.sum, sums, weight), weight)
}

func (a *variance) Reset(group int32) {
	g := a.groups.take(group)
	a.adder.free(g.sum)
	a.adder.free(g.squares)
}

func (a *variance) Bytes() int64 { return state.SizeOf(a.groups) + a.adder.spills.Bytes() }
