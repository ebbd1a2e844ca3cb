//go:build invariants

package flow

import (
	"testing"

	"github.com/streamsql/streamsql/internal/base/invariants"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
)

// scribbler is an operator that changes the batches that it borrows.
type scribbler struct{ Operator }

func (scribbler) Push(b *vector.Batch) { b.Columns[0].Ints[0]++ }

func TestAnOutletHoldsOperatorsToTheContract(t *testing.T) {
	emit := func(o *Outlet, times ...int64) {
		for _, time := range times {
			o.Emit([]types.Value{{N: 7}}, time, 1, 0)
		}
		o.Flush()
	}
	for _, c := range []struct {
		want invariants.Violation
		run  func(*Outlet)
	}{
		{"", func(o *Outlet) { emit(o, 1, 2, 2); emit(o, 2); o.Progress(5); emit(o, 5) }},
		{"the times of a batch go back", func(o *Outlet) { emit(o, 2, 1) }},
		{"a row is before the progress", func(o *Outlet) { emit(o, 2); emit(o, 1) }},
		{"a row is before the progress", func(o *Outlet) { o.Progress(5); emit(o, 4) }},
		{"a column has not one value for each row", func(o *Outlet) { o.Commit(1, 1, 0); o.Flush() }},
		{"an operator changed a batch that it had borrowed", func(o *Outlet) { o.Connect(scribbler{}); emit(o, 1) }},
	} {
		outlet := NewOutlet(&Env{Context: t.Context()}, []types.Kind{types.KindInt}, 100)
		if got := invariants.Catch(func() { c.run(outlet) }); got != c.want {
			t.Errorf("got the violation %q, want %q", string(got), string(c.want))
		}
	}
}
