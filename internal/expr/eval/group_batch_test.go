package eval

import (
	"slices"
	"testing"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/expr/aggregate"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// builtIns returns calls on the first two or three columns, so that many share their argument.
func (g *generator) builtIns(count int) (calls []plan.BuiltIn) {
	filters, _ := plan.Split(g.columns, func(c *plan.Column) bool { return c.Type == types.Bool })
	columns, distinct := g.columns[:1+g.IntN(3)], pick(g, 0, 50, 100)
	for range count {
		arg := pick(g, columns...)
		function, err := aggregate.Resolve(pick(g, "count", "count", "sum", "avg", "min", "max"), []types.Type{arg.Type}, nil, g.IntN(100) < distinct)
		if err != nil {
			g.t.Fatal(err)
		}
		calls = append(calls, plan.BuiltIn{Func: function, Args: plan.Columns{arg}, Filter: pick(g, nil, filters[0], filters[1])})
	}
	return calls
}

func TestBatchCallsAgreeWithRowForm(t *testing.T) {
	everyGroup := []int32{0, 1, 2, 3}
	for seed := range uint64(200) {
		g, scope := newGenerator(t, seed), NewScope()
		calls, row := g.builtIns(pick(g, 1, 4, 4, 120)), scope.Row(g.columns)
		byRows, batched := scope.Calls(calls, aggregate.Never), Input{NewScope(), g.columns}.BatchCalls(calls, aggregate.Never, false)
		for range 8 {
			b := g.batch()
			var groups []int32
			for i := range b.Len() {
				groups, b.Weights = append(groups, pick(g, everyGroup...)), append(b.Weights, pick[int64](g, 1, 1, 3))
				b.Load(i, row)
				byRows.Add(groups[i], b.Weights[i])
			}
			middle := g.IntN(b.Len())
			batched.Take(b, groups)
			batched.AddRange(0, middle)
			batched.AddRange(middle, b.Len())

			results := vector.NewBatch(plan.Map(calls, func(call plan.BuiltIn) types.Kind { return call.Func.Result.Kind }))
			faults, checked := batched.ResultsInto(results.Columns, everyGroup), batched.ResultsInto(nil, everyGroup)
			for i, group := range everyGroup {
				got := make([]types.Value, len(calls))
				results.Load(i, got)
				want, fault := byRows.AppendResults(nil, group)
				if fails := fault != nil; !slices.Equal(got, want) || fails != (faults.At(i) != nil) || fails != (checked.At(i) != nil) {
					t.Fatalf("seed %d, group %d: got %v and %v, want %v and %v", seed, group, got, faults.At(i), want, fault)
				}
			}
			group := pick(g, everyGroup...)
			byRows.Reset(group)
			batched.Reset(group)
		}
	}
}
