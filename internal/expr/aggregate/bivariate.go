package aggregate

import (
	"math"
	"math/big"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
)

const bivariates = "corr covar_pop covar_samp regr_count regr_avgx regr_avgy regr_sxx regr_syy regr_sxy regr_slope regr_intercept regr_r2"

// bivariate is a statistic of pairs (y, x). As in variance, the sums are exact and only the result is rounded.
type bivariate struct {
	name     string
	groups   perGroup[pairSums]
	adder    adder
	divider  divider
	partials partials
	term     big.Int // scratch
}

type pairSums struct {
	count, wildY, wildX int64 // the pairs, and those whose y or x is not finite
	sums                [5]exact
}

// The indexes of the sums.
const sumY, sumX, sumYY, sumXX, sumXY = 0, 1, 2, 3, 4

func bindBivariate(f *call) bool {
	numbers := f.param(0, types.Double).IsNumber() && f.param(1, types.Double).IsNumber()
	f.Params[0], f.Params[1], f.Result, f.Partial, f.Safe = types.Double, types.Double, types.Double, types.Text, true
	if f.Name == "regr_count" {
		f.Result, f.Empty = types.Int, types.Value{}
	}
	f.create = func(Removal) Accumulator { return &bivariate{name: f.Name} }
	return numbers
}

func (a *bivariate) Add(group int32, args []types.Value, _ []byte, weight int64) {
	if args[0].Null || args[1].Null {
		return
	}
	g := a.groups.at(group)
	g.count += weight
	split := func(f float64, wild *int64) (int64, int32) {
		if !isFinite(f) {
			*wild += weight
			return 0, 0
		}
		return splitDouble(f)
	}
	add := func(sum int, digits, factor int64, exponent int32) {
		if weighted := product(digits, weight); weighted.isInt64() {
			a.adder.add(&g.sums[sum], product(int64(weighted.low), factor), exponent)
		} else {
			a.adder.addBig(&g.sums[sum], weighted.toBig(&a.term), exponent, factor)
		}
	}
	y, yExponent := split(args[0].Float(), &g.wildY)
	x, xExponent := split(args[1].Float(), &g.wildX)
	add(sumY, y, 1, yExponent)
	add(sumX, x, 1, xExponent)
	add(sumYY, y, y, 2*yExponent)
	add(sumXX, x, x, 2*xExponent)
	add(sumXY, x, y, xExponent+yExponent)
}

// dyadic is digits × 2^exponent.
type dyadic struct {
	digits   *big.Int
	exponent int32
}

func (d dyadic) times(other dyadic) dyadic {
	return dyadic{new(big.Int).Mul(d.digits, other.digits), d.exponent + other.exponent}
}

// cross returns a·b − c·d.
func cross(a, b, c, d dyadic) dyadic {
	left, right := a.times(b), c.times(d)
	exponent := align(left.digits, left.exponent, right.digits, right.exponent)
	return dyadic{left.digits.Sub(left.digits, right.digits), exponent}
}

// ratio divides by a number that is above zero.
func (a *bivariate) ratio(dividend, divisor dyadic) unrounded {
	a.divider.dividend.Set(dividend.digits)
	a.divider.divisor.Set(divisor.digits)
	return a.divider.quotient(dividend.exponent - divisor.exponent)
}

func (a *bivariate) Result(group int32) (types.Value, error) {
	g := a.groups.get(group)
	wild := g.wildX + g.wildY
	switch a.name {
	case "regr_count":
		return types.Value{N: g.count}, nil
	case "regr_avgx", "regr_sxx":
		wild = g.wildX
	case "regr_avgy", "regr_syy":
		wild = g.wildY
	}
	switch {
	case g.count == 0 || g.count == 1 && a.name == "covar_samp":
		return types.Null(), nil
	case wild > 0:
		return types.FromFloat(math.NaN()), nil
	}
	result, defined := a.statistic(&g)
	if !defined {
		return types.Null(), nil
	}
	return types.FromFloat(result), nil
}

func (a *bivariate) statistic(g *pairSums) (_ float64, defined bool) {
	var s [len(g.sums)]dyadic
	for i, sum := range g.sums {
		s[i].digits = new(big.Int)
		s[i].exponent = a.adder.load(s[i].digits, sum)
	}
	n := dyadic{digits: big.NewInt(g.count)}
	// Each of these is n times a sum of products of deviations from the means.
	xx, yy, xy := cross(n, s[sumXX], s[sumX], s[sumX]), cross(n, s[sumYY], s[sumY], s[sumY]), cross(n, s[sumXY], s[sumX], s[sumY])
	var dividend, divisor dyadic
	switch a.name {
	case "regr_avgx":
		dividend, divisor = s[sumX], n
	case "regr_avgy":
		dividend, divisor = s[sumY], n
	case "regr_sxx":
		dividend, divisor = xx, n
	case "regr_syy":
		dividend, divisor = yy, n
	case "regr_sxy":
		dividend, divisor = xy, n
	case "covar_pop":
		dividend, divisor = xy, n.times(n)
	case "covar_samp":
		dividend, divisor = xy, n.times(dyadic{digits: big.NewInt(g.count - 1)})
	case "regr_slope":
		dividend, divisor = xy, xx
	case "regr_intercept":
		dividend, divisor = cross(s[sumY], s[sumXX], s[sumX], s[sumXY]), xx
	default:
		dividend, divisor = xy.times(xy), xx.times(yy)
	}
	switch {
	case a.name == "regr_r2" && xx.digits.Sign() != 0 && yy.digits.Sign() == 0:
		return 1, true
	case divisor.digits.Sign() == 0:
		return 0, false
	case a.name == "corr":
		return float64(xy.digits.Sign()) * a.ratio(dividend, divisor).squareRoot(), true
	}
	return a.ratio(dividend, divisor).nearest(), true
}

func (a *bivariate) Partial(group int32) types.Value {
	g := a.groups.get(group)
	buf := a.partials.start(g.count, g.wildY, g.wildX)
	for _, sum := range g.sums {
		buf = a.adder.encode(buf, sum)
	}
	return a.partials.finish(buf)
}

func (a *bivariate) Merge(group int32, partial types.Value, weight int64) {
	g := a.groups.at(group)
	rest := mergeCounts(partial.S, weight, &g.count, &g.wildY, &g.wildX)
	for i := range g.sums {
		rest = a.adder.addEncoded(&g.sums[i], rest, weight)
	}
}

func (a *bivariate) Reset(group int32) {
	for _, sum := range a.groups.take(group).sums {
		a.adder.free(sum)
	}
}

func (a *bivariate) Bytes() int64 { return state.SizeOf(a.groups) + a.adder.spills.Bytes() }

func (a *bivariate) Save(group int32, w *checkpoint.Writer) {
	g := a.groups.get(group)
	w.Int(g.count).Int(g.wildY).Int(g.wildX)
	for _, sum := range g.sums {
		a.adder.save(sum, w)
	}
}

func (a *bivariate) Restore(group int32, r *checkpoint.Reader) {
	g := a.groups.at(group)
	g.count, g.wildY, g.wildX = r.Int(), r.Int(), r.Int()
	for i := range g.sums {
		g.sums[i] = a.adder.restore(r)
	}
}
