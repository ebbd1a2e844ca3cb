package aggregate

import (
	"math"
	"math/bits"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// discreteQuantile is SQL's percentile_disc: the first value at or past a fraction of the rows.
type discreteQuantile struct {
	quantile
	descending bool
}

func bindDiscreteQuantile(f *call) bool {
	if !f.param(1, types.Double).IsNumber() {
		return false
	}
	q, _ := fraction(f.Params[1], f.constants)
	f.Params[1], f.Result, f.Safe, f.Keeps = types.Double, f.Params[0], true, true
	f.create = func(Removal) Accumulator { return &discreteQuantile{quantile{kind: f.Result.Kind, q: q}, f.descending} }
	return true
}

func (a *discreteQuantile) Result(group int32) (types.Value, error) {
	size := a.size(group)
	if size == 0 {
		return types.Null(), nil
	}
	k := int64(min(max(uint64(math.Ceil(a.q*float64(size))), 1), uint64(size))) - 1
	if a.descending {
		k = size - 1 - k
	}
	value, _ := state.DecodeValue(a.entry(group, k), a.kind)
	return value, nil
}

// approxQuantile is a discreteQuantile of values that are rounded to keptBits. That makes it a histogram whose buckets
// grow with their values, so it is small, its error is relative, and unlike most sketches it can forget a row.
type approxQuantile struct {
	discreteQuantile
	rounded [1]types.Value
}

const keptBits = 8

func bindApproxQuantile(f *call) bool {
	if f.param(0, types.Double).IsNumber() {
		f.Params[0] = types.Double
	}
	if !bindDiscreteQuantile(f) {
		return false
	}
	exact := f.create
	f.Keeps = false
	f.create = func(removal Removal) Accumulator {
		return &approxQuantile{discreteQuantile: *exact(removal).(*discreteQuantile)}
	}
	return f.Result == types.Double || f.Result == types.Interval
}

func (a *approxQuantile) Add(group int32, args []types.Value, _ []byte, weight int64) {
	a.rounded[0] = coarse(a.kind, args[0])
	a.quantile.Add(group, a.rounded[:], nil, weight)
}

// coarse rounds half away from zero, unless that would overflow.
func coarse(kind types.Kind, v types.Value) types.Value {
	if v.Null {
		return v
	}
	if kind == types.KindDouble {
		fraction, exponent := math.Frexp(v.Float())
		if rounded := math.Ldexp(math.Round(fraction*(1<<keptBits)), exponent-keptBits); isFinite(rounded) {
			return types.FromFloat(rounded)
		}
		return v
	}
	size := uint64(max(v.N, -v.N))
	dropped := max(bits.Len64(size)-keptBits, 0)
	if size = (size + 1<<dropped>>1) >> dropped << dropped; size > math.MaxInt64 {
		return v
	}
	return types.Value{N: int64(size) * (v.N>>63 | 1)}
}
