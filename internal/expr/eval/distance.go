package eval

import (
	"cmp"
	"math/big"

	"github.com/streamsql/streamsql/internal/data/decimal"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Edge returns a function that tells whether a value of a sort key comes before (-1), at (0) or after (1) the
// point at some distance after another value. Neither is NULL. It cannot overflow.
func Edge(key plan.SortKey, distance int64) func(value, from types.Value) int {
	t, sign := key.Column.Type, 1
	if key.Descending {
		sign, distance = -1, -distance
	}
	switch t.Kind {
	case types.KindDouble:
		return func(value, from types.Value) int {
			return sign * types.Compare(t.Kind, value, types.FromFloat(from.Float()+float64(distance)))
		}
	case types.KindDecimal:
		limit, gap := decimal.Rescale(types.Value{N: distance}, 0, t.Scale).Big(), new(big.Int)
		return func(value, from types.Value) int { return sign * gap.Sub(value.Big(), from.Big()).Cmp(limit) }
	}
	return func(value, from types.Value) int {
		point := from.N + distance
		if overflowed := (point < from.N) != (distance < 0); overflowed {
			return sign * cmp.Compare(0, distance)
		}
		return sign * cmp.Compare(value.N, point)
	}
}
