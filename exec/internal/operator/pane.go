package operator

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/vector"
	accumulate "github.com/streamsql/streamsql/internal/expr/aggregate"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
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

func (p *pane) givesAt() int64 { return dueIf(p.keys.Len() > 0, func() int64 { return p.end - 1 }) }

func (p *pane) waitsUntil() int64 {
	return dueIf(p.keys.Len() > 0, func() int64 { return p.op.Grid.Place(p.end) })
}

func (p *pane) layout() layout {
	return layout{
		parts: []keyedPart{{name: "groups", input: grouped, isOpen: always}}, keys: []plan.Columns{p.keyColumns}, indexes: []*state.Index{&p.keys},
		results: len(p.op.Calls), due: p.givesAt, ends: true,
	}
}

func (p *pane) dropKeys() {
	p.dropGroups()
	p.live = nil
}

func (p *pane) save(to stateScope) {
	w, live := to.Write("groups"), slices.Values(p.live)
	if to.OnlyChanged {
		live = p.keys.Changed()
	}
	for id := range live {
		key := checkpoint.ReadRow(p.keys.Key(id)).Encoded(len(p.keyColumns))
		p.calls.Save(id, w.Encoded(key).Int(p.end))
		w.End()
	}
}

func (p *pane) restore(from stateScope) {
	insert := keyInserter(&p.keys, len(p.keyColumns))
	for key, r := range from.groups(from.readCalls(), p.keyColumns) {
		// Several shards may have had partial results for one key. Bytes after the key keep them apart.
		id, added := insert(key)
		if !added {
			id, _ = p.keys.Insert(state.AppendInt([]byte(p.keys.Key(id)), int64(len(p.live))))
		}
		p.live, p.end = append(p.live, id), r.Int()
		p.calls.Restore(id, r)
	}
}
