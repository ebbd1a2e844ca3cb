package aggregate

import (
	"math"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// quantile is median and quantile: SQL's percentile_cont, of DOUBLE, TIMESTAMP or INTERVAL.
//
// Each product below is converted explicitly, which stops the compiler from fusing it with a sum,
// so that every platform gives the same bits.
type quantile struct {
	sortedBags
	kind types.Kind
	q    float64
	key  []byte
}

func (a *quantile) Add(group int32, args []types.Value, _ []byte, weight int64) {
	if !args[0].Null {
		a.key = state.AppendValue(a.key[:0], a.kind, args[0])
		a.add(group, a.key, weight)
	}
}

func (a *quantile) Result(group int32) (types.Value, error) {
	last := a.size(group) - 1
	if last < 0 {
		return types.Null(), nil
	}
	whole, part := math.Modf(float64(a.q * float64(last)))
	k := int64(min(uint64(whole), uint64(last)))
	low, _ := state.DecodeValue(a.entry(group, k), a.kind)
	if part == 0 {
		return low, nil
	}
	high, _ := state.DecodeValue(a.entry(group, k+1), a.kind)
	if a.kind == types.KindDouble {
		return types.FromFloat(between(low.Float(), high.Float(), part)), nil
	}
	gap := uint64(high.N - low.N)
	return types.Value{N: low.N + int64(min(uint64(math.Round(part*float64(gap))), gap))}, nil
}

// between returns the number that lies part of the way from low to high.
func between(low, high, part float64) float64 {
	if gap := high - low; isFinite(gap) {
		return low + float64(part*gap)
	}
	return float64((1-part)*low) + float64(part*high)
}
