package source

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// heldRows is a priority queue of rows: by time, and then by arrival.
type heldRows struct {
	state.Timers
	rows   state.Heap // a row's origin, its record and its values
	buffer []byte
}

func (h *heldRows) Len() int     { return h.rows.Len() }
func (h *heldRows) Bytes() int64 { return h.rows.Bytes() + h.Timers.Bytes() }

func (h *heldRows) put(b *vector.Batch, i int, time int64) {
	h.buffer = state.AppendValue(state.AppendInt(h.buffer[:0], int64(b.Origin(i))), types.KindText, types.Value{S: b.RawAt(i)})
	h.buffer = state.AppendFrom(h.buffer, b.Columns, i)
	h.Set(time, h.rows.Put(h.buffer))
}

// moveFirst moves the earliest row to the end of a batch, and returns its time.
func (h *heldRows) moveFirst(to *vector.Batch) int64 {
	time, id := h.Pop()
	h.copy(to, time, id)
	h.rows.Free(id)
	return time
}

func (h *heldRows) copy(to *vector.Batch, time int64, id int32) {
	change, raw := h.change(time, id)
	state.DecodeInto(change.Row, to.Columns)
	to.Commit(time, 1, change.Origin)
	to.SetLastRaw(raw)
}

func (h *heldRows) change(time int64, id int32) (_ flow.Change, raw string) {
	origin, rest := state.DecodeInt(h.rows.Get(id))
	record, row := state.DecodeValue(rest, types.KindText)
	return flow.Change{Time: time, Weight: 1, Origin: vector.Origin(origin), Row: row}, record.S
}

// each visits the rows in their order.
func (h *heldRows) each(visit func(time int64, id int32)) {
	for timers, left := h.Clone(), h.Len(); left > 0; left-- {
		visit(timers.Pop())
	}
}

func (h *heldRows) save(w *checkpoint.Writer) {
	h.each(func(time int64, id int32) {
		change, raw := h.change(time, id)
		change.Write(w, raw).End()
	})
}

func (h *heldRows) putAll(b *vector.Batch) {
	for i, time := range b.Times {
		h.put(b, i, time)
	}
}
