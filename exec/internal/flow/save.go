package flow

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// Change is a row that an operator holds, with its values encoded. In a checkpoint it is its time, its
// weight, its origin, its record as it was read or else NULL, and its values.
type Change struct {
	Time, Weight int64
	Origin       vector.Origin
	Row          string
}

// ChangeHead is the number of values that a saved change has before those of its row.
const ChangeHead = 4

// Write starts a row with the change. More values may follow.
func (c Change) Write(w *checkpoint.Writer, raw string) *checkpoint.Writer {
	return w.Int(c.Time).Int(c.Weight).Int(int64(c.Origin)).Value(types.KindText, types.Value{S: raw, Null: raw == ""}).Encoded(c.Row)
}

// WriteBatch writes the rows of a batch from start on.
func WriteBatch(w *checkpoint.Writer, b *vector.Batch, start int) {
	var row []byte
	for i := start; i < b.Len(); i++ {
		row = state.AppendFrom(row[:0], b.Columns, i)
		Change{b.Times[i], b.Weight(i), b.Origin(i), types.View(row)}.Write(w, b.RawAt(i)).End()
	}
}

// ReadChange appends the change that a row starts with.
func ReadChange(r *checkpoint.Reader, b *vector.Batch) {
	time, weight, origin, raw := r.Int(), r.Int(), vector.Origin(r.Int()), r.Text()
	for c := range b.Columns {
		b.Columns[c].Append(r.Value(b.Columns[c].Kind))
	}
	b.Commit(time, weight, origin)
	b.SetLastRaw(raw)
}

// ReadBatch returns all changes of a part.
func ReadBatch(r *checkpoint.Reader, kinds []types.Kind) *vector.Batch {
	b := vector.NewBatch(kinds)
	for r.Next() {
		ReadChange(r, b)
	}
	return b
}

// Save adds to a row how far the outlet has come. It has no rows waiting between rounds.
func (o *Outlet) Save(w *checkpoint.Writer) *checkpoint.Writer {
	return w.Int(o.progress).Bool(o.ended).Int(o.last).Int(o.Sent)
}

// Restore undoes Save. The consumers learn of it from Resume.
func (o *Outlet) Restore(r *checkpoint.Reader) {
	o.progress, o.ended, o.last, o.Sent = r.Int(), r.Bool(), r.Int(), r.Int()
	o.closed, o.resumesEnded = o.ended, o.ended
}

// Resume repeats the restored progress or end, once all state has been restored. That is how operators
// with no state of their own, and the ports of aligners, find out again.
func (o *Outlet) Resume() {
	for _, consumer := range o.consumers {
		if o.resumesEnded || !o.closed {
			consumer.Progress(o.progress)
		}
		if o.resumesEnded {
			consumer.End(o.last)
		}
	}
}

// Muted does work whose output the consumers had before the checkpoint, and drops that.
func (o *Outlet) Muted(work func()) {
	o.closed = true
	work()
	o.Flush()
	o.closed = false
}

// Repeat does work that gives the consumers rows from before the outlet's progress, which they have not had.
func (o *Outlet) Repeat(work func()) {
	progress := o.progress
	o.progress = plan.MinTime
	work()
	o.Flush()
	o.progress = progress
}

// Save writes the rows that wait in the port. Its progress comes again when its producer resumes.
func (p *Port) Save(to checkpoint.Scope, part string) {
	if WriteBatch(to.Write(part), p.waiting, p.next); p.backlog.rows == 0 {
		return
	}
	b := p.newBatch()
	rest, release := p.backlog.frozen()
	to.Snapshot.Defer(release)
	to.WriteLater(part, func(w *checkpoint.Writer) {
		for ; rest.rows > 0; b.Truncate(0) {
			rest.pop(b)
			WriteBatch(w, b, 0)
		}
	})
}

func (p *Port) newBatch() *vector.Batch {
	return vector.NewBatch(plan.Map(p.waiting.Columns, func(v vector.Vector) types.Kind { return v.Kind }))
}

// Refill gives a new port the rows that waited in it, or in the same port of several shards. If it is called again, that is with later ones.
func (p *Port) Refill(b *vector.Batch) {
	order := make([]int32, b.Len())
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortStableFunc(order, func(i, j int32) int { return cmp.Compare(b.Times[i], b.Times[j]) })
	if len(order) > 0 {
		sorted := p.newBatch()
		sorted.AppendRows(b, order)
		p.hold(sorted)
	}
	p.requeue()
}
