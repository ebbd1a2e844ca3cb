package operator

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// slideWindow changes only at the boundaries of its grid, and visits only those at which it does.
// The window that ends at b holds no row of time b, so it is complete once progress reaches b.
// Here a row's time, and progress, are as the grid places them.
type slideWindow struct {
	*flow.Outlet
	op    *plan.Window
	width int // of the input

	waiting    state.Queue // each row after its origin
	held       state.Queue
	start, end int64 // of the window that rows last entered
	due        int64 // the next boundary at which something changes
	buffer     []byte
}

func (w *slideWindow) Push(b *vector.Batch) {
	for i, time := range b.Times {
		if time = w.op.Grid.Place(time); time >= w.due {
			w.complete(time)
		}
		if w.waiting.Empty() {
			w.due = min(w.due, w.op.Grid.Next(time))
		}
		w.buffer = state.AppendFrom(state.AppendInt(w.buffer[:0], int64(b.Origin(i))), b.Columns, i)
		w.waiting.Push(time, w.buffer)
	}
}

func (w *slideWindow) complete(through int64) {
	w.Holding(w, w.Bytes())
	for grid := w.op.Grid; w.due <= through && w.due != plan.Forever; {
		end, start := w.due, grid.Start(w.due)
		for !w.held.Empty() && w.held.Time() < start {
			w.emit(w.held.Pop(), end, -1, 0)
		}
		for w.start, w.end = start, end; !w.waiting.Empty(); {
			time := w.waiting.Time()
			origin, row := state.DecodeInt(w.waiting.Pop())
			if time < start {
				continue // It fell in the gap between two windows.
			}
			w.emit(row, end, 1, vector.Origin(origin))
			if grid.Size != plan.Forever {
				w.held.Push(time, types.Bytes(row))
			}
		}
		w.due = plan.Forever
		if !w.held.Empty() {
			w.due = max(grid.Leave(w.held.Time()), grid.Next(end))
		}
	}
}

func (w *slideWindow) emit(row string, time, weight int64, origin vector.Origin) {
	state.DecodeInto(row, w.Batch.Columns[:w.width])
	appendBounds(w.Batch.Columns[w.width:], w.op.Bounds, w.start, w.end)
	w.Commit(time, weight, origin)
}

// appendBounds appends those of a window's bounds that are wanted, and returns the remaining columns.
func appendBounds(columns []vector.Vector, bounds plan.Bounds, start, end int64) []vector.Vector {
	if bounds.Start != nil {
		columns[0].Append(boundValue(bounds.Start, start))
		columns = columns[1:]
	}
	if bounds.End != nil {
		columns[0].Append(boundValue(bounds.End, end))
		columns = columns[1:]
	}
	return columns
}

// boundValue returns NULL for a bound that its type cannot hold, such as an unbounded window's start.
func boundValue(column *plan.Column, t int64) types.Value {
	if t == plan.MinTime || t == plan.Forever || column.Type.Kind == types.KindTimestamp && (t < types.MinTimestamp || t > types.MaxTimestamp) {
		return types.Null()
	}
	return types.Value{N: t}
}

func (w *slideWindow) Progress(t int64) {
	t = min(w.op.Grid.Place(t), w.Ceiling)
	w.Outlet.Progress(plan.Later(t, 1))
}

func (w *slideWindow) Bytes() int64 { return w.waiting.Bytes() + w.held.Bytes() }

// ticks marks the boundaries at which a slideWindow would hold a row.
type ticks struct {
	*flow.Outlet
	grid   plan.Grid
	latest int64 // the time of the last row
	next   int64 // the next boundary that might hold it
}

func (t *ticks) Push(b *vector.Batch) {
	for _, time := range b.Times {
		if time = t.grid.Place(time); time >= t.next {
			t.complete(time)
		}
		t.latest = time
		if t.next == plan.Forever {
			t.next = t.grid.Next(time)
		}
	}
}

func (t *ticks) complete(through int64) {
	for t.next <= through && t.next != plan.Forever {
		holds := t.grid.Start(t.next) <= t.latest
		if holds {
			t.Commit(t.next, 1, 0)
		}
		t.next = t.grid.Next(t.next)
		if !holds || t.grid.Size == plan.Forever {
			t.next = plan.Forever
		}
	}
}

func (t *ticks) Progress(time int64) {
	time = min(t.grid.Place(time), t.Ceiling)
	t.Outlet.Progress(plan.Later(time, 1))
}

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
