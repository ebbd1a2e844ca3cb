package source

import (
	"errors"
	"io"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/history"
)

// A hub is saved, and reshaped, while it is held and its feeders are at rest. So no row waits to be admitted.

// SaveOrder adds to a row what ReadOrder reads.
func (o Order) SaveOrder(w *checkpoint.Writer) *checkpoint.Writer {
	return w.Bool(o.Endless).Bool(o.Unordered).Bool(o.IsLive)
}

// ReadOrder returns what a hub is to be made with.
func ReadOrder(r *checkpoint.Reader) Order { return Order{r.Bool(), r.Bool(), r.Bool()} }

// Save writes the hub's state, but for its history. It returns a mark of that, or nil.
func (h *Hub) Save(to checkpoint.Scope) *history.Mark {
	if v := h.View; v != nil {
		v.Lock()
		defer v.Unlock()
		to.Write("view").Int(v.latest).Int(v.lost).End()
		v.horizon.save(to)
		v.Rows.Save(to.In("table"))
	}
	defer h.lock()()
	failure := ""
	if h.done != nil && !errors.Is(h.done, io.EOF) {
		failure = h.done.Error()
	}
	to.Write("hub").Int(h.count).Int(h.progress).Bool(h.claimed).Bool(h.done != nil).Text(failure).Bool(h.closing).Bool(h.isDoubted).Int(h.shape.learned).End()
	h.shape.SaveFields(to)
	if h.timeline != nil {
		h.timeline.Save(to.In("timeline"))
	}
	if flow.WriteBatch(to.Write("unmerged"), h.unmerged(), 0); h.history == nil {
		return nil
	}
	h.horizon.save(to)
	return h.history.Mark()
}

// Restore undoes Save, and reads what a mark has saved as the part history, for a new hub. Resume must follow.
func (h *Hub) Restore(from checkpoint.Scope) {
	if r := from.Read("view"); r.Next() {
		h.View.latest, h.View.lost = r.Int(), r.Int()
		h.View.Become(flow.ReadBatch(from.Read("rows"), h.shape.Kinds)) // Only format 2 has that part.
		h.View.restore(from.In("table"))
		h.View.horizon = readHorizon(from, h.View.latest)
	}
	defer h.lock()()
	r := from.Read("hub")
	if !r.Next() {
		return
	}
	h.count, h.progress, h.claimed = r.Int(), r.Int(), r.Bool()
	hasEnded, failure, closing := r.Bool(), r.Text(), r.Bool()
	h.isDoubted, h.shape.learned = r.Bool(), r.Int()
	h.shape.RestoreFields(from)
	if timeline := from.In("timeline"); timeline.Read("numbers").Next() && h.openDirect() == nil {
		h.timeline.Restore(timeline)
	}
	if h.restored = h.shape.ReadRows(from.Read("unmerged"), len(h.shape.Kinds)); h.history != nil {
		h.history.Restore(from.Read("history"))
		h.horizon = readHorizon(from, h.progress)
		h.expire()
	}
	if h.closing = closing; failure != "" {
		h.end(errors.New(failure))
	} else if hasEnded {
		h.end(io.EOF)
	}
}

// Resume follows the joining of the hub's feeders.
func (h *Hub) Resume() {
	defer h.lock()()
	h.refill(h.restored)
	if h.restored = nil; h.direct != nil && h.done == nil {
		h.noteWaiting(0)
	}
}

// refill has rows wait for the producers that are behind them.
func (h *Hub) refill(rows *vector.Batch) {
	if rows != nil && rows.Len() > 0 {
		in := h.join()
		in.port.Refill(rows)
		in.leave(false)
		h.joined--
	}
}

// Suits reports whether the hub can be reshaped for a stream, whose readers would then go on.
func (h *Hub) Suits(stream *plan.Stream) bool {
	defer h.lock()()
	return h.done == nil && h.Timing == stream.Timing && h.Clock == stream.Clock && h.Changelog == stream.Changelog && h.IsView == stream.IsView
}

// Reshape makes the hub that of a stream which it Suits. Rows and readers keep the fields that have the same name and type.
func (h *Hub) Reshape(stream *plan.Stream) {
	if v := h.View; v != nil {
		v.Lock()
		defer v.Unlock()
		old := v.renew(stream)
		defer old.Rows.Close()
		v.apply(Fit(old.all(plan.MinTime), old.stream.Fields, stream))
		v.count()
	}
	defer h.lock()()
	h.admit()
	h.sorted.eachBranch((*chunkLog).offer)
	h.arrived.eachBranch((*chunkLog).offer)
	fields, old, unmerged := h.Fields, h.shape, h.unmerged()
	h.takeShape(stream, old.Env)
	h.shape.learner, h.shape.newest = old.learner, old.newest
	for _, in := range h.producers {
		in.port = h.aligner.Add(h.shape.Kinds)
	}
	if t := h.timeline; t != nil {
		held := vector.NewBatch(plan.Map(fields, func(c types.Column) types.Kind { return c.Type.Kind }))
		t.held.copyTo(held)
		h.timeline, h.completer = h.shape.newTimeline(), h.shape.newCompleter()
		h.timeline.largest, h.timeline.progress = t.largest, t.progress
		h.timeline.held.putAll(Fit(held, fields, stream))
		h.noteWaiting(0)
	}
	for _, in := range h.producers {
		if in.closed {
			in.port.Rest()
		}
	}
	h.refill(Fit(unmerged, fields, stream))
	switch {
	case stream.IsView || stream.Retain == 0:
		h.history = nil
	case h.history == nil && h.count == 0:
		h.history = history.New(h.intake.Files, plan.MinTime)
	case h.history == nil:
		h.history = history.New(h.intake.Files, plan.After(h.progress))
	}
}

// Recall returns the time from which the hub has stored every row, or plan.Forever if it stores none; and its progress.
func (h *Hub) Recall() (since, progress int64) {
	if since = plan.Forever; h.View != nil {
		h.View.Lock()
		defer h.View.Unlock()
		since = h.View.lost
	}
	defer h.lock()()
	if h.history != nil {
		since = h.history.WholeSince()
	} else if h.count == 0 && h.View == nil && h.accepted().Len() == 0 { // A view may have taken a row that waits.
		since = plan.MinTime
	}
	return since, h.progress
}

// History returns the rows that a stream has stored, and those that it has accepted but not passed on yet.
func (h *Hub) History() (_ *history.Cursor, accepted *vector.Batch, fields []types.Column) {
	defer h.lock()()
	if h.history == nil {
		return nil, h.accepted(), h.Fields
	}
	return h.history.Read(true), h.acceptedAtCut(), h.Fields
}

// HasStored reports whether the hub keeps any row, which may be one that is still on its way into the history.
func (h *Hub) HasStored() bool {
	if h.View != nil {
		return h.View.rowCount.Load() > 0
	}
	defer h.lock()()
	if h.history == nil {
		return false
	}
	rows, _ := h.history.Size()
	return rows > 0 || h.accepted().Len() > 0
}

// Unsaved returns the bytes of history that wait in memory for a checkpoint.
func (h *Hub) Unsaved() int64 {
	defer h.lock()()
	if h.history == nil {
		return 0
	}
	return h.history.Unsaved()
}
