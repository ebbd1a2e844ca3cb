package operator

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	accumulate "github.com/streamsql/streamsql/internal/expr/aggregate"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// pane aggregates the rows of each interval of a grid, and forgets the groups when it ends.
type pane struct {
	groups
	op   *plan.Pane
	end  int64
	live []int32
	part vector.Batch
}

func (q *query) newPane(n *plan.Node, op *plan.Pane, out *flow.Outlet) *pane {
	return &pane{groups: q.newGroups(n, op.Grouping, accumulate.Never, op.Merge, out), op: op, end: plan.MinTime}
}

func (p *pane) Push(b *vector.Batch) {
	for start, end := 0, 0; start < b.Len(); start = end {
		if time := b.Times[start]; time >= p.end {
			p.complete(time - 1)
			p.end = p.op.Grid.Until(time)
		}
		for end++; end < b.Len() && b.Times[end] < p.end; {
			end++
		}
		p.take(p.part.View(b, start, end))
		p.live = append(p.live, p.added...)
		p.calls.AddRange(0, end-start)
	}
}

func (p *pane) complete(through int64) {
	if plan.Later(through, 1) < p.end {
		return
	}
	var failed []*flow.BadRow
	for _, group := range p.live {
		var fault *eval.Fault
		if p.op.Partial {
			p.results = p.calls.AppendPartials(p.results[:0], group)
		} else {
			p.results, fault = p.calls.AppendResults(p.results[:0], group)
		}
		if fault != nil {
			failed = append(failed, p.badGroup(group, fault, p.end-1))
		} else {
			p.emit(group, p.results, p.end-1)
		}
		p.free(group)
	}
	p.live = p.live[:0]
	p.DropAll(failed)
}

func (p *pane) Bytes() int64 { return p.bytes() + state.SizeOf(p.live) }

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
