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

// Add adds a run, which it closes at its end. It merges young runs by tiers, so that few are read at once.
func (m *Merge) Add(run *Run) {
	const mostOfALevel = 16
	m.open(run)
	byAge := slices.SortedFunc(slices.Values(m.heap), func(a, b source) int { return a.age - b.age })
	runs := make([]*Run, len(byAge))
	for i, s := range byAge {
		runs[i] = s.Run
	}
	first := ripe(runs, mostOfALevel)
	if first < 0 {
		return
	}
	var young Merge
	m.heap = nil
	for i, s := range byAge {
		if i < first {
			m.push(s)
		} else {
			young.push(s)
		}
	}
	w := run.file.room.NewWriter()
	for key, value := range young.drain {
		w.Add(key, value)
	}
	w.run.level = runs[first].level + 1
	closeAll(runs[first:])
	m.Add(w.Finish())
}

func (m *Merge) open(run *Run) {
	if c := (&Cursor{Run: run}); c.Next() {
		m.addCursor(c)
	}
}

func (m *Merge) addCursor(c *Cursor) {
	m.added++
	m.push(source{types.Prefix(c.Key), m.added, c})
}

func (m *Merge) push(s source) {
	m.heap = append(m.heap, s)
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

// Pass moves beyond that entry.
func (m *Merge) Pass() {
	if run := m.heap[0].Run; m.pass() {
		run.Close()
	}
}

func (m *Merge) pass() (wasLast bool) {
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
func (m *Merge) Bytes() (total int64) {
	for _, s := range m.heap {
		total += s.Run.offsets[1] - s.Run.offsets[0] + 16*int64(len(s.Run.prefixes))
	}
	return total
}

func (m *Merge) drain(yield func(key, value string) bool) {
	for c := m.First(); c != nil && yield(c.Key, c.Value); c = m.First() {
		m.pass()
	}
}

func merged(runs []*Run) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		var m Merge
		for _, run := range runs {
			m.open(run)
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
