package source

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/spill"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// heldRows is a priority queue of rows: by time, and then by arrival.
type heldRows struct {
	timers state.Timers
	rows   state.Heap // a row's origin, its record and its values
	buffer []byte

	claim     *spill.Claim // may be nil
	cold      spill.Merge  // older rows, under their times
	coldCount int
}

func (h *heldRows) Len() int     { return h.rows.Len() + h.coldCount }
func (h *heldRows) Bytes() int64 { return h.rows.Bytes() + h.timers.Bytes() + h.cold.Bytes() }

// Due reports whether a row is held that has a time, or an earlier one.
func (h *heldRows) Due(time int64) bool {
	return h.timers.Due(time) || h.coldCount > 0 && h.coldTime() <= time
}

// Earliest returns the time of the first row.
func (h *heldRows) Earliest() int64 {
	if h.isColdFirst() {
		return h.coldTime()
	}
	return h.timers.Earliest()
}

func (h *heldRows) coldTime() int64 {
	time, _ := state.DecodeInt(h.cold.First().Key)
	return time
}

func (h *heldRows) isColdFirst() bool {
	return h.coldCount > 0 && (h.rows.Len() == 0 || h.coldTime() <= h.timers.Earliest())
}

func (h *heldRows) put(b *vector.Batch, i int, time int64) {
	const weighEvery = 256
	h.buffer = state.AppendValue(state.AppendInt(h.buffer[:0], int64(b.Origin(i))), types.KindText, types.Value{S: b.RawAt(i)})
	h.buffer = state.AppendFrom(h.buffer, b.Columns, i)
	h.timers.Set(time, h.rows.Put(h.buffer))
	if (h.rows.Len()%weighEvery == 0 || spill.Eager) && h.claim.MustYield(h.Bytes()-h.cold.Bytes()) {
		h.evict()
	}
}

func (h *heldRows) evict() {
	w := h.claim.NewWriter()
	for h.coldCount += h.rows.Len(); h.timers.Due(plan.Forever); {
		time, id := h.timers.Pop()
		h.buffer = state.AppendInt(h.buffer[:0], time)
		w.Add(types.View(h.buffer), h.rows.Get(id))
	}
	h.timers, h.rows = state.Timers{}, state.Heap{}
	h.cold.Add(w.Finish())
	h.claim.Weigh()
}

// moveFirst moves the earliest row to the end of a batch, and returns its time.
func (h *heldRows) moveFirst(to *vector.Batch) int64 {
	if h.isColdFirst() {
		time := h.coldTime()
		appendHeld(to, time, h.cold.First().Value)
		h.cold.Pass()
		h.coldCount--
		return time
	}
	time, id := h.timers.Pop()
	appendHeld(to, time, h.rows.Get(id))
	h.rows.Free(id)
	return time
}

func appendHeld(to *vector.Batch, time int64, held string) {
	change, raw := changeOf(time, held)
	state.DecodeInto(change.Row, to.Columns)
	to.Commit(time, 1, change.Origin)
	to.SetLastRaw(raw)
}

func changeOf(time int64, held string) (_ flow.Change, raw string) {
	origin, rest := state.DecodeInt(held)
	record, row := state.DecodeValue(rest, types.KindText)
	return flow.Change{Time: time, Weight: 1, Origin: vector.Origin(origin), Row: row}, record.S
}

// inMemory yields the rows that are not on disk, in their order.
func (h *heldRows) inMemory(yield func(time int64, held string) bool) {
	for timers := h.timers.Clone(); timers.Due(plan.Forever); {
		if time, id := timers.Pop(); !yield(time, h.rows.Get(id)) {
			return
		}
	}
}

// copyTo appends all rows to a batch. There must be no claim.
func (h *heldRows) copyTo(b *vector.Batch) {
	for time, held := range h.inMemory {
		appendHeld(b, time, held)
	}
}

func (h *heldRows) save(to checkpoint.Scope, part string) {
	write := func(w *checkpoint.Writer, time int64, held string) {
		change, raw := changeOf(time, held)
		change.Write(w, raw).End()
	}
	if h.coldCount > 0 {
		rows, release := h.cold.Frozen()
		to.Snapshot.Defer(release)
		to.WriteLater(part, func(w *checkpoint.Writer) {
			for key, held := range rows {
				time, _ := state.DecodeInt(key)
				write(w, time, held)
			}
		})
	}
	w := to.Write(part)
	for time, held := range h.inMemory {
		write(w, time, held)
	}
}

func (h *heldRows) putAll(b *vector.Batch) {
	for i, time := range b.Times {
		h.put(b, i, time)
	}
}
