package state

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
)

func TestLookupGivesTheIDsOfIndex(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, columns := range [][]int{{}, {0}, {1}, {1, 0}, {2}, {2, 2}, {2, 0}} {
		var plain, batched Index
		var lookup Lookup
		for range 200 {
			b, row := vector.NewBatch([]types.Kind{types.KindInt, types.KindText, types.KindInt}), make([]types.Value, 3)
			for range 1 + random.IntN(300) {
				if random.IntN(3) > 0 {
					row[0].N, row[1].S = random.Int64()>>random.IntN(64), strings.Repeat("\x00", random.IntN(9))
					row[2].N = int64(random.Int32()>>(15+random.IntN(16))) ^ -random.Int64N(2)
				}
				b.Append(row, 0, 1, 0)
			}
			keys := new(vector.Batch).Pick(b, columns)
			lookup.Begin(&batched, b, columns)
			for i := range b.Len() {
				if got, want := lookup.Find(i), plain.Find(AppendFrom(nil, keys.Columns, i)); got != want {
					t.Fatalf("columns %v: found %d, want %d", columns, got, want)
				}
				want, wantAdded := plain.Insert(AppendFrom(nil, keys.Columns, i))
				if got, added := lookup.Insert(i); got != want || added != wantAdded {
					t.Fatalf("columns %v: got the id %d and %t, want %d and %t", columns, got, added, want, wantAdded)
				}
				if random.IntN(5) == 0 {
					plain.Delete(want)
					batched.Delete(want)
				}
			}
		}
	}
}
