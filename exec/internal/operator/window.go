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
		return &rangeWindow{Outlet: out, length: op.Range, held: state.Queue{Claim: q.claim(n)}}
	case plan.RowsWindow:
		rows := newPartitions(n.Input().Columns, op.Partition)
		if op.AtEnd {
			return q.maybeAtEnd(q.withTier(n, &lastRows{Outlet: out, partitions: rows, limit: op.Rows}), true)
		} else if op.Range == 0 {
			return q.withTier(n, &rowsWindow{Outlet: out, op: op, partitions: rows})
		}
		return &rowsWindow{Outlet: out, op: op, partitions: rows}
	}
	return &slideWindow{Outlet: out, op: op, width: len(n.Input().Columns), due: plan.Forever, waiting: state.Queue{Claim: q.claim(n)}, held: state.Queue{Claim: q.claim(n)}}
}

// rangeWindow lets each row in at once, and retracts it a fixed time later.
type rangeWindow struct {
	*flow.Outlet
	length int64
	held   state.Queue // by the time at which they leave
	buffer []byte
}

func (w *rangeWindow) Push(b *vector.Batch) {
	for start, end := 0, 0; start < b.Len(); start = end {
		end = b.InstantEnd(start)
		w.complete(b.Times[start])
		for i := start; i < end; i++ {
			w.buffer = state.AppendFrom(w.buffer[:0], b.Columns, i)
			w.held.Push(plan.Later(b.Times[i], w.length), w.buffer)
		}
		w.Batch.AppendRange(b, start, end)
		w.Spill()
	}
}

func (w *rangeWindow) complete(through int64) {
	w.Holding(w, w.Bytes())
	for !w.held.Empty() && w.held.Time() <= through {
		time := w.held.Time()
		state.DecodeInto(w.held.Pop(), w.Batch.Columns)
		w.Commit(time, -1, 0)
	}
}

func (w *rangeWindow) Bytes() int64 { return w.held.Bytes() }

func (w *rangeWindow) givesAt() int64 { return dueIf(!w.held.Empty(), w.held.Time) }

func (w *rangeWindow) waitsUntil() int64 {
	return dueIf(w.length > 1 && !w.held.Empty(), w.held.Time)
}

func (w *rangeWindow) save(to stateScope) { to.saveQueue("leaving", &w.held, timedRow) }

func (w *rangeWindow) restore(from stateScope) { from.restoreQueue("leaving", &w.held) }
