package operator

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// stamp gives each row of a relation the bounds of the current window.
type stamp struct {
	*flow.Outlet
	instants
	op     *plan.Stamp
	width  int
	rows   state.Bag
	end    int64 // of the window whose rows are out
	buffer []byte
}

func newStamp(n *plan.Node, op *plan.Stamp, out *flow.Outlet) *stamp {
	s := &stamp{Outlet: out, op: op, width: len(n.Input().Columns)}
	s.close = func() {
		s.end = s.now
		s.emitAll(1)
	}
	return s
}

func (s *stamp) Take(input int, b *vector.Batch, start, end int) {
	for i := start; i < end; i++ {
		s.complete(b.Times[i] - 1)
		if !s.open {
			s.enter(b.Times[i])
			s.emitAll(-1)
		}
		if input == 0 {
			s.buffer = state.AppendFrom(s.buffer[:0], b.Columns, i)
			s.rows.Add(s.buffer, b.Weight(i))
		}
	}
}

func (s *stamp) emitAll(sign int64) {
	start := s.op.Grid.Start(s.end)
	for row, count := range s.rows.All() {
		state.DecodeInto(row, s.Batch.Columns[:s.width])
		appendBounds(s.Batch.Columns[s.width:], s.op.Bounds, start, s.end)
		s.Commit(s.now, sign*count, 0)
	}
}

func (s *stamp) Bytes() int64 { return s.rows.Bytes() }

func (s *stamp) save(to stateScope) {
	to.saveNumbers(&s.end, &s.now, new(types.FromBool(s.open).N))
	to.saveChanges("rows", func(add func(flow.Change)) {
		for row, count := range s.rows.All() {
			add(flow.Change{Weight: count, Row: row})
		}
	})
}

func (s *stamp) restore(from stateScope) {
	var open int64
	from.restoreNumbers(&s.end, &s.now, &open)
	s.open = open != 0
	for b := range from.changes("rows", 0) {
		s.buffer = state.AppendFrom(s.buffer[:0], b.Columns, 0)
		s.rows.Add(s.buffer, b.Weight(0))
	}
}
