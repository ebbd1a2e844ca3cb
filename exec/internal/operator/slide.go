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

	waiting    *timeQueue // each row after its origin
	held       *timeQueue
	start, end int64 // of the window that rows last entered
	due        int64 // the next boundary at which something changes
	buffer     []byte
}

func (q *query) newSlideWindow(n *plan.Node, op *plan.Window, out *flow.Outlet) *slideWindow {
	w := &slideWindow{Outlet: out, op: op, width: len(n.Input().Columns), due: plan.Forever, waiting: q.newTimeQueue(n, "entering", 0), held: q.newTimeQueue(n, "rows", 0)}
	w.waiting.change = func(time int64, entry string) flow.Change {
		origin, row := state.DecodeInt(entry)
		return flow.Change{Time: time, Weight: 1, Origin: vector.Origin(origin), Row: row}
	}
	w.waiting.entry = func(buffer []byte, b *vector.Batch) (int64, []byte) {
		return b.Times[0], appendWithOrigin(buffer, b, 0)
	}
	return w
}

func appendWithOrigin(buffer []byte, b *vector.Batch, i int) []byte {
	return state.AppendFrom(state.AppendInt(buffer, int64(b.Origin(i))), b.Columns, i)
}

func (w *slideWindow) Push(b *vector.Batch) {
	for i, time := range b.Times {
		if time = w.op.Grid.Place(time); time >= w.due {
			w.complete(time)
		}
		if w.waiting.Empty() {
			w.due = min(w.due, w.op.Grid.Next(time))
		}
		w.buffer = appendWithOrigin(w.buffer[:0], b, i)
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

func (w *slideWindow) givesAt() int64 { return w.due }

func (w *slideWindow) waitsUntil() int64 {
	return dueIf(!w.waiting.Empty(), func() int64 { return w.due })
}

func (w *slideWindow) save(to stateScope) {
	to.saveNumbers(&w.start, &w.end, &w.due)
	w.held.save(to)
	w.waiting.save(to)
}

func (w *slideWindow) restore(from stateScope) {
	from.restoreNumbers(&w.start, &w.end, &w.due)
	w.held.restore(from)
	w.waiting.restore(from)
}
