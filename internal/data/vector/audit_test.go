//go:build invariants

package vector

import (
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/base/invariants"
	"github.com/streamsql/streamsql/internal/data/types"
)

func TestEachAssertionCanFail(t *testing.T) {
	oneRow := func(kind types.Kind) *Batch {
		b := NewBatch([]types.Kind{kind})
		b.Append([]types.Value{{N: 7}}, 1, 1, 0)
		return b
	}
	for want, misuse := range map[string]func(*Batch){
		"a column has not one value": func(b *Batch) { b.Columns[0].Truncate(0); b.AppendRange(oneRow(types.KindInt), 0, 1) },
		"weights, origins":           func(b *Batch) { b.Origins = []Origin{1, 2}; b.AppendRange(oneRow(types.KindInt), 0, 1) },
		"another kind":               func(b *Batch) { b.AppendRows(oneRow(types.KindDouble), []int32{0}) },
		"a NULL hides a value":       func(b *Batch) { b.Columns[0].Nulls = []bool{true}; b.Lend() },
		"the weight 0":               func(b *Batch) { b.Weights = []int64{0}; b.Lend() },
	} {
		if got := invariants.Catch(func() { misuse(oneRow(types.KindInt)) }); !strings.Contains(string(got), want) {
			t.Errorf("got the violation %q, want one with %q", string(got), want)
		}
	}
}
