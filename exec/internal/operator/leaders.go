package operator

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// leaders keeps the rows of each interval of a grid that sort first so far. NULL never leads.
type leaders struct {
	*flow.Outlet
	op     *plan.Leaders
	column int
	end    int64
	best   types.Value
	rows   state.Queue // with their origins in place of times
	buffer []byte
}

func (l *leaders) Push(b *vector.Batch) {
	keys := &b.Columns[l.column]
	for i, time := range b.Times {
		if time >= l.end {
			l.complete(time - 1)
			l.end, l.best = l.op.Grid.Until(time), types.Null()
		}
		key := keys.At(i)
		order := l.op.Key.Compare(keys.Kind, key, l.best)
		if key.Null || order > 0 {
			continue
		}
		for l.best = key; order < 0 && !l.rows.Empty(); {
			l.rows.Pop()
		}
		l.buffer = state.AppendFrom(l.buffer[:0], b.Columns, i)
		l.rows.Push(int64(b.Origin(i)), l.buffer)
		l.Holding(l, l.Bytes())
	}
}

func (l *leaders) complete(through int64) {
	for plan.Later(through, 1) >= l.end && !l.rows.Empty() {
		origin := vector.Origin(l.rows.Time())
		state.DecodeInto(l.rows.Pop(), l.Batch.Columns)
		l.Commit(l.end-1, 1, origin)
	}
}

func (l *leaders) Bytes() int64 { return l.rows.Bytes() }

func (l *leaders) givesAt() int64 { return dueIf(!l.rows.Empty(), func() int64 { return l.end - 1 }) }

func (l *leaders) waitsUntil() int64 {
	return dueIf(!l.rows.Empty(), func() int64 { return l.op.Grid.Place(l.end) })
}

func (l *leaders) save(to stateScope) {
	last := l.end - 1
	to.saveQueue("rows", &l.rows, func(origin int64, row string) flow.Change {
		return flow.Change{Time: last, Weight: 1, Origin: vector.Origin(origin), Row: row}
	})
}

func (l *leaders) restore(from stateScope) {
	for b := range from.changes("rows", 0) {
		l.Push(b)
	}
}
