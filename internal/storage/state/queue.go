package state

import (
	"encoding/binary"
	"math"
	"math/bits"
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
	cold   []spill.Cursor
	isCopy bool // so it does not own those runs

	chunks [][]byte
	offset int   // of the first entry, in the first chunk
	size   int64 // of the entries in chunks
	wasted int64 // at the ends of the chunks before the last

	uncharged int64 // bytes that it has borrowed, and that another queue counts; those are the last that it has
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
	chunk := binary.LittleEndian.AppendUint64(q.chunks[last], uint64(time))
	q.chunks[last] = append(binary.LittleEndian.AppendUint32(chunk, uint32(len(row))), row...)
	q.size += int64(need)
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
	if areFree {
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

// HasSpilled reports whether any entries are on disk.
func (q *Queue) HasSpilled() bool { return len(q.cold) > 0 }

func (q *Queue) evict() {
	var last *spill.Run
	if len(q.cold) > 0 {
		last = q.cold[len(q.cold)-1].Run
	}
	w := q.Claim.NewWriterAfter(last)
	for q.chunks[0] = q.chunks[0][q.offset:]; len(q.chunks) > 0; q.chunks = q.chunks[1:] {
		if len(q.chunks[0]) > 0 {
			w.Add("", types.View(q.chunks[0]))
		}
	}
	run := spill.Cursor{Run: w.Finish()}
	q.cold, q.chunks, q.offset, q.size, q.wasted = append(q.cold, run), nil, 0, 0, 0
	q.Claim.Weigh()
}

// thaw reads the next chunk from disk, and drops a run that has no more.
func (q *Queue) thaw() {
	first := &q.cold[0]
	first.Next()
	if q.thawed = first.Value; first.IsAtLast() {
		if !q.isCopy {
			first.Run.Close()
		}
		*first, q.cold = spill.Cursor{}, q.cold[1:]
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

// Pop removes the first entry and returns its row.
func (q *Queue) Pop() string {
	entry := q.front()
	size := entryHeader + int(binary.LittleEndian.Uint32(entry[8:]))
	if q.thawed != "" {
		q.thawed = q.thawed[size:]
	} else {
		q.offset, q.size = q.offset+size, q.size-int64(size)
	}
	return types.View(entry[entryHeader:size])
}

// Bytes returns the memory held.
func (q *Queue) Bytes() int64 {
	if q.uncharged >= q.size && q.uncharged > 0 {
		return int64(len(q.thawed))
	}
	return q.size - q.uncharged + q.wasted + int64(len(q.thawed))
}

// Timers holds ids that fall due at given times. Those due together come out in the order set.
type Timers struct {
	audits invariants.Pacer
	heap   []timer
	set    uint64
	latest int64
}

type timer struct {
	time  int64
	order uint64
	id    int32
}

func (a timer) before(b timer) bool { return a.lead(b) != 0 }

// lead is 1 if a comes before b, and else 0. It has no branch, since none could be predicted.
func (a timer) lead(b timer) int {
	_, borrow := bits.Sub64(a.order, b.order, 0)
	_, borrow = bits.Sub64(uint64(a.time)^1<<63, uint64(b.time)^1<<63, borrow)
	return int(borrow)
}

// Set makes id due at time.
func (t *Timers) Set(time int64, id int32) {
	if t.set++; len(t.heap) == 0 || time > t.latest {
		t.latest = time
	}
	t.heap = append(t.heap, timer{})
	t.raise(len(t.heap)-1, timer{time, t.set, id})
}

// raise puts a timer in a gap of the heap, or as far above it as it belongs.
func (t *Timers) raise(gap int, added timer) {
	for ; gap > 0 && added.before(t.heap[(gap-1)/2]); gap = (gap - 1) / 2 {
		t.heap[gap] = t.heap[(gap-1)/2]
	}
	t.heap[gap] = added
}

// Due reports whether an id is due at or before time.
func (t *Timers) Due(time int64) bool { return len(t.heap) > 0 && t.heap[0].time <= time }

// Clone returns a copy.
func (t *Timers) Clone() *Timers {
	return &Timers{heap: slices.Clone(t.heap), set: t.set, latest: t.latest}
}

// Earliest returns the time of the earliest timer.
func (t *Timers) Earliest() int64 { return t.heap[0].time }

// Peek returns what Pop would.
func (t *Timers) Peek() (time int64, id int32) { return t.heap[0].time, t.heap[0].id }

// Latest returns the time of the latest timer, or the least of all times.
func (t *Timers) Latest() int64 {
	if len(t.heap) == 0 {
		return math.MinInt64
	}
	return t.latest
}

// Pop removes the earliest timer.
func (t *Timers) Pop() (time int64, id int32) {
	if invariants.Enabled {
		t.audit()
	}
	heap := t.heap
	first, size, gap := heap[0], len(heap)-1, 0
	for child := 1; child < size; child = 2*gap + 1 {
		child += heap[child+1].lead(heap[child])
		if child == size {
			break // The last timer itself belongs here.
		}
		heap[gap], gap = heap[child], child
	}
	t.raise(gap, heap[size])
	t.heap = heap[:size]
	return first.time, first.id
}

// Bytes returns the memory held.
func (t *Timers) Bytes() int64 { return SizeOf(t.heap) }
