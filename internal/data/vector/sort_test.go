package vector

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/streamsql/streamsql/internal/data/types"
)

func TestSortIsAStableSortByCompare(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	kinds := []types.Kind{types.KindInt, types.KindText, types.KindDouble, types.KindDecimal}
	for range 2000 {
		v := Vector{Kind: kinds[random.IntN(len(kinds))]}
		spread, nulls := []int64{1, 3, 300, 70000, math.MaxInt64}[random.IntN(5)], random.IntN(4) == 0
		var rows []int32
		for row := range int32(1 + random.IntN(1<<random.IntN(11))) {
			n := random.Int64N(spread) - random.Int64N(spread)
			switch {
			case nulls && random.IntN(3) == 0:
				v.Append(types.Null())
			case v.Kind == types.KindText:
				v.Append(types.Value{S: strconv.FormatInt(n, 10)})
			case v.Kind == types.KindDouble:
				v.Append(types.FromFloat(float64(n)))
			default:
				v.Append(types.Value{N: n})
			}
			if row == 0 || random.IntN(4) > 0 {
				rows = append(rows, row)
			}
		}
		compare := func(a, b int32) int { return types.Compare(v.Kind, v.At(int(a)), v.At(int(b))) }
		want := slices.SortedStableFunc(slices.Values(rows), compare)
		if differ := v.Sort(rows); !slices.Equal(rows, want) || differ != (compare(want[0], want[len(want)-1]) != 0) {
			t.Fatalf("sorting %v gave %v and %t, want %v", v, rows, differ, want)
		}
	}
}
