package plan

import (
	"math"

	"github.com/streamsql/streamsql/internal/data/types"
)

// Extent is the values whose ExtentKey lies between two, which are included.
type Extent struct{ Least, Most int64 }

// ExtentKey returns an integer that sorts as the value with that N does.
func ExtentKey(kind types.Kind, n int64) int64 {
	if kind == types.KindDouble {
		return types.FloatOrder(n)
	}
	return n
}

// Extent returns a column whose value must lie in an extent, or else nil. It prefers one that is bounded at both ends. No test can
// fail on a row outside it.
func (o *Filter) Extent() (column *Column, extent Extent) {
	whole, extents := Extent{math.MinInt64, math.MaxInt64}, map[*Column]Extent{}
	for _, test := range o.Tests {
		if test.MayFail {
			break
		}
		for side := 0; side < 2 && test.Op == Compare; side++ {
			ref, bound, comparison := test.Args[side], test.Args[1-side], [2]Comparison{test.Comparison, test.Comparison.Mirrored()}[side]
			if kind := ref.Type.Kind; ref.Op != Ref || bound.Op != Constant || bound.Value.Null || bound.Type != ref.Type || !kind.SortsAsInt() && kind != types.KindDouble {
				continue
			}
			narrowed, known := extents[ref.Column]
			if !known {
				narrowed = whole
			}
			key := ExtentKey(ref.Type.Kind, bound.Value.N)
			if comparison == Equal || comparison == Greater || comparison == GreaterOrEqual {
				narrowed.Least = max(narrowed.Least, key)
			}
			if comparison == Equal || comparison == Less || comparison == LessOrEqual {
				narrowed.Most = min(narrowed.Most, key)
			}
			if extents[ref.Column] = narrowed; narrowed != whole && (column == nil || column == ref.Column || narrowed.isClosed() && !extent.isClosed()) {
				column, extent = ref.Column, narrowed
			}
		}
	}
	return column, extent
}

func (s Extent) isClosed() bool { return s.Least > math.MinInt64 && s.Most < math.MaxInt64 }
