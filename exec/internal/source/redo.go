package source

import (
	"context"
	"encoding/binary"
	"slices"
	"time"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// This file has a Commit's record in the log, which docs/log-format.md describes. It holds all that the clock has
// done to a hub, so its rows get the same instants again, and are late for the same queries.

func (c *Commit) pack() {
	for i := range c.Insertions {
		c.Insertions[i].pack()
	}
}

func (insertion *Insertion) pack() {
	if len(insertion.packed) == len(insertion.Records) {
		return
	}
	insertion.packed = nil
	for _, b := range insertion.Records {
		packed := make([]byte, 0, 6*len(b.Columns)*b.Len()+8)
		for i := range b.Len() {
			packed = state.AppendFrom(packed, b.Columns, i)
		}
		insertion.packed = append(insertion.packed, packed)
	}
}

// Record returns a record of the log that has some parts, and no rows.
func Record(parts []byte) [][]byte {
	return [][]byte{binary.AppendUvarint(nil, uint64(len(parts))), parts}
}

func (in *Intake) recordOf(c *Commit, more []byte) [][]byte {
	var parts checkpoint.Snapshot
	var rows [][]byte
	w := parts.Part("inserts")
	c.pack()
	for _, insertion := range c.Insertions {
		if h := insertion.Hub; h.done == nil && !h.closing {
			w.Text(h.Name).Int(in.stamp.UnixMicro()).Int(h.timeline.progress).Int(h.shape.learned).Int(insertion.Promised).Bool(insertion.Closes)
			for _, b := range insertion.Records {
				w.Int(int64(b.Len()))
			}
			w.End()
			rows = append(rows, insertion.packed...)
		}
	}
	return append(Record(append(parts.Bytes(), more...)), rows...)
}

// ReadRecord splits a record of the log into its parts and its rows. It reads under checkpoint.Catch.
func ReadRecord(record []byte) (parts *checkpoint.Saved, rows string) {
	size, head := binary.Uvarint(record)
	parts = new(checkpoint.Saved)
	parts.AddBytes(record[head:][:size])
	return parts, types.View(record[head:][size:])
}

// Redo applies the insertions of a record, during a Replay. It reads under checkpoint.Catch.
func (in *Intake) Redo(parts *checkpoint.Saved, rows string, hubOf func(name string) *Hub) {
	var seen []*Hub
	for r := parts.Part("inserts"); r.Next(); {
		h := hubOf(r.Text())
		rows, seen = h.redo(r, rows, !slices.Contains(seen, h)), append(seen, h)
	}
}

// redo applies one insertion. What the record says of the hub is from before the first.
func (h *Hub) redo(r *checkpoint.Reader, rows string, isFirst bool) (rest string) {
	defer h.lock()()
	for room := h.needsRoom(); room != nil; room = h.needsRoom() {
		_ = h.intake.await(context.Background(), room)
	}
	h.intake.stamp = time.UnixMicro(r.Int())
	defer func() { h.intake.stamp = time.Time{} }()
	progress, learned := r.Int(), r.Int()
	insertion, width := &Insertion{Promised: r.Int(), Closes: r.Bool()}, len(h.Record())
	if h.ComputesTime() {
		width++
	}
	for r.More() {
		b := vector.NewBatch(h.shape.Kinds[:width])
		b.Times = make([]int64, r.Int())
		for range b.Len() {
			rows = state.DecodeInto(rows, b.Columns)
		}
		insertion.Records = append(insertion.Records, b)
	}
	if h.openDirect() == nil {
		if isFirst {
			h.shape.learner, h.timeline.progress = learner{learned: learned}, max(h.timeline.progress, progress)
		}
		h.take(insertion)
	}
	return rows
}
