package eval

import (
	"slices"
	"testing"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/aggregate"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// The state goes back and forth between Calls and BatchCalls, which shares sets among its calls.
func TestCallsAndBatchCallsSaveAlike(t *testing.T) {
	g := newGenerator(t, 1)
	var calls []plan.BuiltIn
	for _, arg := range g.columns[:4] {
		for _, filter := range []*plan.Column{nil, g.columns[4]} {
			f, err := aggregate.Resolve("count", []types.Type{arg.Type}, nil, true)
			if err != nil {
				t.Fatal(err)
			}
			calls = append(calls, plan.BuiltIn{Func: f, Distinct: true, Args: plan.Columns{arg}, Filter: filter})
		}
	}
	in := Input{Scope: NewScope(), Columns: g.columns}
	row, undisturbed, saved := in.Row(g.columns), in.Calls(calls, aggregate.Never), in.Calls(calls, aggregate.Never)
	for step := range 20 {
		b, batched := g.batch(), in.BatchCalls(calls, aggregate.Never, false)
		batched.Restore(1, checkpoint.ReadRow(checkpoint.Row(func(w *checkpoint.Writer) { saved.Save(0, w) })))
		groups := make([]int32, b.Len())
		for i := range groups {
			b.Load(i, row)
			undisturbed.Add(0, 1)
			groups[i] = 1
		}
		batched.Take(b, groups)
		batched.AddRange(0, b.Len())
		saved.Reset(0)
		saved.Restore(0, checkpoint.ReadRow(checkpoint.Row(func(w *checkpoint.Writer) { batched.Save(1, w) })))
		want := undisturbed.MustAppendResults(nil, 0)
		if got, again := batched.MustAppendResults(nil, 1), saved.MustAppendResults(nil, 0); !slices.Equal(got, want) || !slices.Equal(again, want) {
			t.Fatalf("step %d: got %v and then %v, want %v", step, got, again, want)
		}
	}
}
