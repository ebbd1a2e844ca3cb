package operator

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

func (q *query) newWindow(n *plan.Node, op *plan.Window, out *flow.Outlet) kept {
	switch op.Kind {
	case plan.RangeWindow:
		w := &rangeWindow{Outlet: out, length: op.Range, held: q.newTimeQueue(n, leavingPart, op.Range)}
		w.group = q.windowGroup(w, n.Input())
		return w
	case plan.RowsWindow:
		rows := newPartitions(n.Input().Columns, op.Partition)
		if op.AtEnd {
			return q.maybeAtEnd(q.withTier(n, &lastRows{Outlet: out, partitions: rows, limit: op.Rows}), true)
		} else if op.Range == 0 {
			return q.withTier(n, &rowsWindow{Outlet: out, op: op, partitions: rows})
		}
		return &rowsWindow{Outlet: out, op: op, partitions: rows}
	}
	return q.newSlideWindow(n, op, out)
}

// rangeWindow lets each row in at once, and retracts it a fixed time later.
type rangeWindow struct {
	*flow.Outlet
	length  int64
	held    *timeQueue // by the time at which they came
	group   *windowGroup
	batches int // that it has been given
}

func (w *rangeWindow) Push(b *vector.Batch) {
	w.complete(b.Times[0])
	w.group.add(w, b)
	for start, end := 0, 0; start < b.Len(); start = end {
		end = b.InstantEnd(start)
		w.complete(b.Times[start])
		w.Batch.AppendRange(b, start, end)
		w.Spill()
	}
}

// leaves returns when the oldest row does.
func (w *rangeWindow) leaves() int64 { return plan.Later(w.held.Time(), w.length) }

func (w *rangeWindow) complete(through int64) {
	w.Holding(w, w.Bytes())
	for !w.held.Empty() && w.leaves() <= through {
		time := w.leaves()
		state.DecodeInto(w.held.Pop(), w.Batch.Columns)
		w.Commit(time, -1, 0)
	}
}

func (w *rangeWindow) Bytes() int64 { return w.held.Bytes() }

func (w *rangeWindow) givesAt() int64 { return dueIf(!w.held.Empty(), w.leaves) }

func (w *rangeWindow) waitsUntil() int64 { return dueIf(w.length > 1 && !w.held.Empty(), w.leaves) }

const leavingPart = "leaving"

func (w *rangeWindow) save(to stateScope) { w.held.save(to) }

func (w *rangeWindow) restore(from stateScope) { w.held.restore(from) }
