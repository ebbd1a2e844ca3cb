package state

import (
	"math"
	"math/bits"
	"slices"

	"github.com/streamsql/streamsql/internal/base/invariants"
)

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
