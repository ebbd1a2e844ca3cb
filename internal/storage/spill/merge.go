package spill

import (
	"iter"
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
)

// Merge reads sorted runs as one. Of equal keys, those of the run that was added first come first. The zero Merge is empty.
type Merge struct {
	heap  []source // with the least on top
	added int
}

type source struct {
	prefix uint64
	age    int
	*Cursor
}

func (a *source) before(b *source) bool {
	if a.prefix != b.prefix {
		return a.prefix < b.prefix
	}
	return a.Key < b.Key || a.Key == b.Key && a.age < b.age
}

// Add adds a run.
func (m *Merge) Add(run *Run) {
	c := &Cursor{Run: run}
	if m.added++; !c.Next() {
		return
	}
	m.heap = append(m.heap, source{types.Prefix(c.Key), m.added, c})
	for at := len(m.heap) - 1; at > 0 && m.heap[at].before(&m.heap[(at-1)/2]); at = (at - 1) / 2 {
		m.heap[at], m.heap[(at-1)/2] = m.heap[(at-1)/2], m.heap[at]
	}
}

// First returns the cursor that is at the least entry, or nil at the end.
func (m *Merge) First() *Cursor {
	if len(m.heap) == 0 {
		return nil
	}
	return m.heap[0].Cursor
}

// Pass moves beyond that entry, and reports whether it was the last of its run.
func (m *Merge) Pass() (wasLast bool) {
	moved := m.heap[0]
	if wasLast = !moved.Next(); wasLast {
		if moved, m.heap = m.heap[len(m.heap)-1], m.heap[:len(m.heap)-1]; len(m.heap) == 0 {
			return true
		}
	} else {
		moved.prefix = types.Prefix(moved.Key)
	}
	heap, at := m.heap, 0
	for child := 1; child < len(heap); child = 2*at + 1 {
		if child+1 < len(heap) && heap[child+1].before(&heap[child]) {
			child++
		}
		if !heap[child].before(&moved) {
			break
		}
		heap[at], at = heap[child], child
	}
	heap[at] = moved
	return wasLast
}

// Frozen returns the entries that have not been passed, for one reading on any goroutine before release is called.
func (m *Merge) Frozen() (entries iter.Seq2[string, string], release func()) {
	copied, runs := &Merge{heap: slices.Clone(m.heap)}, []*Run(nil)
	for i, s := range copied.heap {
		copied.heap[i].Cursor, runs = new(*s.Cursor), append(runs, s.Run)
	}
	return copied.drain, Retain(runs...)
}

// Bytes returns about the memory held.
func (m *Merge) Bytes() int64 { return int64(len(m.heap)) * longBlock }

func (m *Merge) drain(yield func(key, value string) bool) {
	for c := m.First(); c != nil && yield(c.Key, c.Value); c = m.First() {
		m.Pass()
	}
}

func merged(runs []*Run) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		var m Merge
		for _, run := range runs {
			m.Add(run)
		}
		m.drain(yield)
	}
}

// ripe returns where the last runs start if there are so many of one level, which are then due to be merged into one of the next; or else -1.
func ripe(runs []*Run, count int) int {
	if Eager {
		count = 3
	}
	if first := len(runs) - count; first >= 0 && runs[first].level == runs[len(runs)-1].level {
		return first
	}
	return -1
}
