package operator

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// stateless computes its output from each row alone. It tries the whole batch at once, and goes row
// by row to find the one that fails.
type stateless struct {
	*step
	oneRow  func()
	allRows func() // nil if there is no batch form; it sets result from input
	input   *vector.Batch
	result  *vector.Batch

	inflates bool
}

func (s *stateless) Push(b *vector.Batch) {
	s.input = b
	if s.allRows != nil && !s.HasPendingErrors() && eval.Catch(s.allRows) == nil {
		s.Outlet.Push(s.result)
		return
	}
	if s.inflates {
		s.eachBySize(b)
	} else {
		s.each(b, s.oneRow)
	}
}

// eachBySize is each for results that may be huge, which are sent on before they fill a batch.
func (s *stateless) eachBySize(b *vector.Batch) {
	const mostHeld, bytesInRow = 1 << 20, 256
	held := 0
	for i := range b.Len() {
		s.onRow(b, i, s.oneRow)
		size := 0
		for _, slot := range s.out {
			size += len(slot.S)
		}
		s.Work(1 + size/bytesInRow)
		if held += size; held > mostHeld {
			s.Flush()
			held = 0
		}
	}
}

// hasBatchForm reports whether n may be evaluated twice, and ahead of the rows before it.
func hasBatchForm(n *plan.Node) bool {
	return !slices.ContainsFunc(n.Exprs(), func(e *plan.Expr) bool { return e.RunsBody || e.Inflates })
}

// temporariesOf estimates how many columns the batch form of n fills.
func temporariesOf(n *plan.Node) (count int) {
	for _, e := range n.Exprs() {
		count += e.Size - 1
	}
	return count
}

func (q *query) newFilter(n *plan.Node, op *plan.Filter, out *flow.Outlet) *stateless {
	s := &stateless{step: q.newStep(n, out), inflates: n.Inflates()}
	passes := s.scope.Test(op.Tests...)
	s.oneRow = func() { _ = passes() && s.write() }
	if !hasBatchForm(n) {
		return s
	}
	selectors := plan.Map(op.Tests, eval.Input{Scope: s.scope, Columns: n.Columns}.Selector)
	kept := vector.NewBatch(n.Columns.Kinds())
	var rows []int32
	temporaries := temporariesOf(n)
	s.allRows = func() {
		rows = slices.Grow(rows[:0], s.input.Len())[:s.input.Len()]
		for i := range rows {
			rows[i] = int32(i)
		}
		for i := 0; i < len(selectors) && len(rows) > 0; i++ {
			rows = selectors[i](s.input, rows)
		}
		s.result = s.input
		if len(rows) < s.input.Len() {
			kept.Truncate(0)
			kept.AppendRows(s.input, rows)
			s.result = kept
		}
		s.KeepRoom(8 * int64(temporaries*s.input.Len()+(len(n.Columns)+2)*kept.Len()))
	}
	return s
}

func (q *query) newProject(n *plan.Node, op *plan.Project, out *flow.Outlet) *stateless {
	s := &stateless{step: q.newStep(n, out), result: new(vector.Batch), inflates: n.Inflates()}
	exprs := n.Exprs()
	// An item may compute a new value for a column that another reads, so the results get other slots.
	values := plan.Map(exprs, s.scope.Compile)
	s.out = s.scope.Slots(plan.Map(n.Columns, (*plan.Column).Twin))
	s.oneRow = func() {
		for i, value := range values {
			*s.out[i] = value()
		}
		s.write()
	}
	if !hasBatchForm(n) {
		return s
	}
	kernels := plan.Map(exprs, eval.Input{Scope: s.scope, Columns: n.Input().Columns}.Kernel)
	columns, temporaries := make([]vector.Vector, len(op.Items)), temporariesOf(n)
	s.allRows = func() {
		s.KeepRoom(8 * int64(temporaries*s.input.Len()))
		for i, kernel := range kernels {
			columns[i] = *kernel(s.input)
		}
		*s.result = *s.input
		s.result.Columns = columns
	}
	return s
}

// newLookup joins each row with a table or a table function.
func (q *query) newLookup(n *plan.Node, out *flow.Outlet) *stateless {
	s := &stateless{step: q.newStep(n, out)}
	lookUp := s.compiler.Lookup(n, s.write)
	s.oneRow = func() { lookUp() }
	return s
}
