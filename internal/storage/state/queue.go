package state

import (
	"encoding/binary"
	"slices"

	"github.com/streamsql/streamsql/internal/base/invariants"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/storage/spill"
)

// Queue holds byte strings, each with a time, first in, first out.
type Queue struct {
	// Claim, unless it is nil, says when the entries go to disk.
	Claim *spill.Claim

	// The oldest entries may have been read back, and the next may be on disk, a chunk in each entry of a run.
	thawed string
	cold   []coldRun
	isCopy bool // so it does not own those runs

	chunks [][]byte
	offset int   // of the first entry, in the first chunk
	size   int64 // of the entries in chunks
	wasted int64 // at the ends of the chunks before the last

	added     int64 // the bytes of all entries that it has been given
	uncharged int64 // bytes that it has borrowed, and that another queue counts; those are the last that it has
}

type coldRun struct {
	spill.Cursor
	left  int64 // the bytes of the entries that have not been read back; only about, for a segment
	close func()
	// decode, for a segment, gives the entries that one of its values stands for.
	decode func(value string, add func(time int64, row []byte))
}

const entryHeader = 12 // a time and a length

// Push adds a copy of row.
func (q *Queue) Push(time int64, row []byte) {
	const smallest, largest = 1 << 10, 256 << 10
	need, last := entryHeader+len(row), len(q.chunks)-1
	isFull := last < 0 || need > cap(q.chunks[last])-len(q.chunks[last])
	if (isFull || spill.Eager) && q.size > 0 && q.Claim.MustYield(q.Bytes()) {
		q.evict()
		last, isFull = -1, true
	}
	if isFull {
		if last >= 0 {
			q.wasted += int64(cap(q.chunks[last]) - len(q.chunks[last]))
		}
		q.chunks = append(q.chunks, newChunk(max(need, smallest, int(min(q.size, largest))), q.size))
		last++
	}
	q.chunks[last], q.size, q.added = appendEntry(q.chunks[last], time, row), q.size+int64(need), q.added+int64(need)
}

func appendEntry(chunk []byte, time int64, row []byte) []byte {
	chunk = binary.LittleEndian.AppendUint64(chunk, uint64(time))
	return append(binary.LittleEndian.AppendUint32(chunk, uint32(len(row))), row...)
}

// StartWith gives an empty queue, which has a claim, the values of some segments from a hash on. Each must stand for at least one
// entry, and is read when that is needed, perhaps by a copy on another goroutine.
func (q *Queue) StartWith(segments spill.Segments, least uint64, decode func(value string, add func(time int64, row []byte))) {
	for _, s := range segments {
		if c := s.From(least); !c.IsAtLast() {
			q.cold = append(q.cold, coldRun{c, s.Bytes, q.Claim.Borrow(spill.Segments{s}, 1), decode})
		}
	}
}

// Borrow adds the entries of another queue, which has no claim, without copying them. Nothing may be pushed after that.
// Free ones are not counted as its memory, until some come that are not free.
func (q *Queue) Borrow(from *Queue, areFree bool) {
	if !areFree {
		q.uncharged = 0
	}
	for i, chunk := range from.chunks {
		if i == 0 {
			chunk = chunk[from.offset:]
		}
		if len(chunk) > 0 {
			q.borrow(chunk)
		}
	}
	if q.added += from.size; areFree {
		q.uncharged += from.size
	}
}

func (q *Queue) borrow(entries []byte) {
	if last := len(q.chunks) - 1; last >= 0 {
		chunk := q.chunks[last]
		spare := chunk[len(chunk):cap(chunk)]
		if len(spare) > 0 && &spare[0] == &entries[0] && !spill.Eager {
			q.chunks[last], q.size = chunk[:len(chunk)+len(entries)], q.size+int64(len(entries))
			return
		}
		if q.wasted += int64(len(spare)); q.size > 0 && q.Claim.MustYield(q.Bytes()) {
			q.evict()
		}
	}
	q.chunks, q.size = append(q.chunks, entries), q.size+int64(len(entries))
}

// Skip removes all entries of a queue that has no claim, and keeps the room after them.
func (q *Queue) Skip() {
	if last := len(q.chunks) - 1; last >= 0 {
		q.chunks, q.offset, q.size, q.wasted = [][]byte{q.chunks[last]}, len(q.chunks[last]), 0, 0
	}
}

// HasSpilled reports whether it has put any of its entries on disk.
func (q *Queue) HasSpilled() bool { return len(q.cold) > 0 && q.cold[len(q.cold)-1].decode == nil }

func (q *Queue) evict() {
	var last *spill.Run
	if q.HasSpilled() {
		last = q.cold[len(q.cold)-1].Run
	}
	w := q.Claim.NewWriterAfter(last)
	for q.chunks[0] = q.chunks[0][q.offset:]; len(q.chunks) > 0; q.chunks = q.chunks[1:] {
		if len(q.chunks[0]) > 0 {
			w.Add("", types.View(q.chunks[0]))
		}
	}
	run := w.Finish()
	q.cold = append(q.cold, coldRun{Cursor: spill.Cursor{Run: run}, left: q.size, close: run.Close})
	q.chunks, q.offset, q.size, q.wasted = nil, 0, 0, 0
	q.Claim.Weigh()
}

// thaw reads the next chunk from disk, and drops a run that has no more.
func (q *Queue) thaw() {
	first := &q.cold[0]
	first.Next()
	if q.thawed, first.left = first.Value, first.left-int64(len(first.Value)); first.decode != nil {
		var chunk []byte
		first.decode(first.Value, func(time int64, row []byte) { chunk = appendEntry(chunk, time, row) })
		q.thawed = types.View(chunk)
	}
	if first.IsAtLast() {
		q.dropRun()
	}
}

func (q *Queue) dropRun() {
	if !q.isCopy {
		q.cold[0].close()
	}
	q.cold[0], q.cold = coldRun{}, q.cold[1:]
}

// Added returns the bytes of all entries that have been pushed or borrowed.
func (q *Queue) Added() int64 { return q.added }

// Length returns the bytes of the entries that it has, wherever they are.
func (q *Queue) Length() int64 {
	total := int64(len(q.thawed)) + q.size
	for _, run := range q.cold {
		total += run.left
	}
	return total
}

// KeepLast removes all entries but those by which Added has last grown by so much.
func (q *Queue) KeepLast(bytes int64) {
	for len(q.cold) > 0 && q.cold[0].decode != nil {
		q.dropRun()
	}
	for excess := q.Length() - bytes; excess > 0; {
		if q.thawed == "" && len(q.cold) > 0 && q.cold[0].left <= excess {
			excess -= q.cold[0].left
			q.dropRun()
			continue
		}
		size := int(min(int64(len(q.front())), excess))
		q.pass(size)
		excess -= int64(size)
	}
}

// Frozen returns a copy that can be emptied on another goroutine, while q goes on, until release is called.
func (q *Queue) Frozen() (_ Queue, release func()) {
	copied, runs := *q, make([]*spill.Run, len(q.cold))
	copied.Claim, copied.isCopy, copied.cold, copied.chunks = nil, true, slices.Clone(q.cold), slices.Clone(q.chunks)
	for i, c := range q.cold {
		runs[i] = c.Run
	}
	return copied, spill.Retain(runs...)
}

// Empty reports whether the queue holds nothing.
func (q *Queue) Empty() bool { return q.size == 0 && q.thawed == "" && len(q.cold) == 0 }

func (q *Queue) front() []byte {
	if q.thawed == "" && len(q.cold) > 0 {
		q.thaw()
	}
	if q.thawed != "" {
		return types.Bytes(q.thawed)
	}
	if invariants.Enabled {
		invariants.Assert(q.size > 0, "an empty queue has no first entry")
	}
	for q.offset == len(q.chunks[0]) {
		q.wasted -= int64(cap(q.chunks[0]) - len(q.chunks[0]))
		q.chunks[0] = nil
		q.chunks, q.offset = q.chunks[1:], 0
	}
	return q.chunks[0][q.offset:]
}

// Time returns the time of the first entry.
func (q *Queue) Time() int64 { return int64(binary.LittleEndian.Uint64(q.front())) }

// Front returns the first entry.
func (q *Queue) Front() (time int64, row string) {
	entry := q.front()
	return int64(binary.LittleEndian.Uint64(entry)), types.View(entry[entryHeader:][:binary.LittleEndian.Uint32(entry[8:])])
}

// Pop removes the first entry and returns its row.
func (q *Queue) Pop() string {
	entry := q.front()
	size := entryHeader + int(binary.LittleEndian.Uint32(entry[8:]))
	q.pass(size)
	return types.View(entry[entryHeader:size])
}

func (q *Queue) pass(bytes int) {
	if q.thawed != "" {
		q.thawed = q.thawed[bytes:]
	} else {
		q.offset, q.size = q.offset+bytes, q.size-int64(bytes)
	}
}

// Bytes returns the memory held.
func (q *Queue) Bytes() int64 {
	if q.uncharged >= q.size && q.uncharged > 0 {
		return int64(len(q.thawed))
	}
	return q.size - q.uncharged + q.wasted + int64(len(q.thawed))
}
