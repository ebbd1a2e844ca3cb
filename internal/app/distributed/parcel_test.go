package distributed

import (
	"reflect"
	"testing"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// Bytes that are no parcel must be an error, and the rows of any other must come back from a new one.
func FuzzParcel(f *testing.F) {
	kinds := []types.Kind{types.KindInt, types.KindText}
	rows := vector.NewBatch(kinds)
	f.Add(parcel{ends: true}.encode(rows))
	rows.Times, rows.Weights = []int64{-1 << 63, 1<<63 - 1}, []int64{1, -2}
	rows.Columns[0].Ints, rows.Columns[0].Nulls, rows.Columns[1].Texts = []int64{7, 0}, []bool{false, true}, []string{"", "né"}
	f.Add(parcel{link: 1, sender: 2, sequence: 3, stamp: -4}.encode(rows))
	f.Fuzz(func(t *testing.T, data []byte) {
		var p *parcel
		var rows *vector.Batch
		if checkpoint.Catch(func() { p = readParcel(data); rows = p.decode(kinds) }) != nil {
			return
		}
		again := readParcel(p.encode(rows)).decode(kinds)
		for row := range rows.Len() {
			for c := range kinds {
				if got, want := again.Columns[c].At(row), rows.Columns[c].At(row); got != want {
					t.Fatalf("got %v, want %v", got, want)
				}
			}
		}
		if !reflect.DeepEqual([]any{again.Times, again.Weights, again.Origins}, []any{rows.Times, rows.Weights, rows.Origins}) {
			t.Fatalf("got %v, want %v", again, rows)
		}
	})
}
