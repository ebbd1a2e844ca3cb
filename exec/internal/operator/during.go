package operator

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// during schedules each change for when its row enters, and the opposite change for when it leaves.
// A deletion schedules the opposite of what the insertion did, so the two cancel.
type during struct {
	*flow.Outlet
	from, until []moment
	settles     bool

	// A scheduled change is a time and a row. Those are found by hashing only if one may cancel another.
	cancels  bool
	distinct state.Index
	plain    state.Heap
	changes  []change // by id
	agenda   state.Agenda
	buffer   []byte
}

type moment struct {
	column int
	offset int64
}

type change struct {
	weight int64
	origin vector.Origin
}

func newDuring(n *plan.Node, op *plan.During, out *flow.Outlet) *during {
	place := func(m plan.Moment) moment { return moment{n.Columns.Index(m.Expr.Column), m.Offset} }
	return &during{Outlet: out, from: plan.Map(op.From, place), until: plan.Map(op.Until, place), settles: op.Settles, cancels: !n.Input().InsertOnly()}
}

func (d *during) Push(b *vector.Batch) {
	for i, time := range b.Times {
		passed := time
		if d.settles { // A row may still be taken back within the instant of its moment.
			passed = plan.Later(time, -1)
		}
		d.complete(passed)
		enter, leave, known := passed, int64(plan.Forever), true
		for _, m := range d.from {
			v := b.Columns[m.column].At(i)
			enter, known = max(enter, plan.Later(v.N, m.offset)), known && !v.Null
		}
		for _, m := range d.until {
			v := b.Columns[m.column].At(i)
			leave, known = min(leave, plan.Later(v.N, m.offset)), known && !v.Null
		}
		if !known || enter >= leave {
			continue
		}
		if enter > passed {
			d.schedule(enter, b, i, 1)
		} else {
			d.Batch.AppendRange(b, i, i+1)
			d.Spill()
		}
		if leave != plan.Forever {
			d.schedule(leave, b, i, -1)
		}
	}
}

func (d *during) schedule(time int64, b *vector.Batch, i int, sign int64) {
	d.buffer = state.AppendFrom(state.AppendInt(d.buffer[:0], time), b.Columns, i)
	id, added := int32(0), true
	if d.cancels {
		id, added = d.distinct.Insert(d.buffer)
	} else {
		id = d.plain.Put(d.buffer)
	}
	if added {
		d.changes = state.Extend(d.changes, id)
		d.changes[id] = change{origin: b.Origin(i)}
		d.agenda.Set(time, id)
	}
	d.changes[id].weight += sign * b.Weight(i)
}

func (d *during) scheduled(id int32) (time int64, row string) {
	if d.cancels {
		return state.DecodeInt(d.distinct.Key(id))
	}
	return state.DecodeInt(d.plain.Get(id))
}

func (d *during) complete(through int64) {
	for d.agenda.Due(through) {
		id := d.agenda.Pop()
		if c := d.changes[id]; c.weight != 0 {
			time, row := d.scheduled(id)
			state.DecodeInto(row, d.Batch.Columns)
			d.Commit(time, c.weight, c.origin)
		}
		if d.cancels {
			d.distinct.Delete(id)
		} else {
			d.plain.Free(id)
		}
	}
}

func (d *during) Bytes() int64 {
	return d.distinct.Bytes() + d.plain.Bytes() + state.SizeOf(d.changes) + d.agenda.Bytes()
}

func (d *during) waitsUntil() int64 { return dueIf(d.agenda.Due(plan.Forever), d.agenda.Earliest) }

func (d *during) save(to stateScope) {
	to.saveChanges("scheduled", func(add func(flow.Change)) {
		for id := range d.agenda.All() {
			if time, row := d.scheduled(id); d.changes[id].weight != 0 {
				add(flow.Change{Time: time, Weight: d.changes[id].weight, Origin: d.changes[id].origin, Row: row})
			}
		}
	})
}

func (d *during) restore(from stateScope) {
	for b := range from.changes("scheduled", 0) {
		d.schedule(b.Times[0], b, 0, 1)
	}
}
