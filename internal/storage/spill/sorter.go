package spill

import (
	"iter"
	"math/bits"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/data/types"
)

// Sorter sorts any number of entries by key, and keeps the order of equal ones. It holds no more than its room's Buffer in memory.
type Sorter struct {
	room           *Room
	buffer         func() int
	data           []byte
	entries, spare []entry
	runs           []*Run
	count          int
}

type entry struct {
	prefix                    uint64
	start, keySize, valueSize uint32
}

const entryBytes = 2 * 24 // with its spare

// NewSorter returns an empty one.
func (r *Room) NewSorter() *Sorter { return &Sorter{room: r, buffer: r.Buffer} }

// NewSorterWithin is NewSorter for one that takes its memory from another room than its disk, and more of it if that is ample.
func (r *Room) NewSorterWithin(memory *Room) *Sorter {
	const partOfLimit, most = 64, 128 << 20
	return &Sorter{room: r, buffer: func() int {
		if memory == nil {
			return most
		}
		return max(memory.Buffer(), int(min(memory.memoryLimit()/partOfLimit, most)))
	}}
}

// IsFull reports whether an entry of some size would send the others to disk.
func (s *Sorter) IsFull(size int) bool {
	return len(s.data)+size+entryBytes*len(s.entries) > s.buffer()
}

// Add adds a copy of an entry.
func (s *Sorter) Add(key, value []byte) {
	size := len(key) + len(value)
	if s.IsFull(size) {
		s.flush()
	}
	if len(s.data)+size > cap(s.data) {
		s.data = slices.Grow(s.data, max(size, min(3*len(s.data), s.buffer()-len(s.data))))
	}
	s.entries = append(s.entries, entry{types.Prefix(types.View(key)), uint32(len(s.data)), uint32(len(key)), uint32(len(value))})
	s.data, s.count = append(append(s.data, key...), value...), s.count+1
}

// Len returns the number of entries.
func (s *Sorter) Len() int { return s.count }

// Bytes returns the memory held. The sorter may be nil.
func (s *Sorter) Bytes() int64 {
	if s == nil {
		return 0
	}
	return int64(cap(s.data) + entryBytes*cap(s.entries))
}

func (s *Sorter) flush() {
	const mostRuns = 64
	if len(s.entries) == 0 {
		return
	}
	s.write(s.buffered, 0)
	s.data, s.entries = s.data[:0], s.entries[:0]
	for first := ripe(s.runs, mostRuns); first >= 0; first = ripe(s.runs, mostRuns) {
		old := slices.Clone(s.runs[first:])
		s.runs = s.runs[:first]
		s.write(merged(old), old[0].level+1)
		closeAll(old)
	}
}

func (s *Sorter) write(entries iter.Seq2[string, string], level int) {
	w := s.room.NewWriter()
	for key, value := range entries {
		w.Add(key, value)
	}
	w.run.level, s.runs = level, append(s.runs, w.Finish())
}

func (s *Sorter) key(e entry) string { return types.View(s.data[e.start:][:e.keySize]) }

func (s *Sorter) buffered(yield func(key, value string) bool) {
	s.sort()
	for _, e := range s.entries {
		if !yield(s.key(e), types.View(s.data[e.start+e.keySize:][:e.valueSize])) {
			return
		}
	}
}

// sort counts by the two highest digits in which prefixes differ, and compares only the entries that agree on those.
func (s *Sorter) sort() {
	const digitBits, fewest = 11, 256
	var differing uint64
	for _, e := range s.entries {
		differing |= e.prefix ^ s.entries[0].prefix
	}
	lowest := max(0, bits.Len64(differing)-2*digitBits)
	if len(s.entries) < fewest {
		lowest = 64
	}
	for shift := lowest; shift < min(64, lowest+2*digitBits); shift += digitBits {
		var places [1 << digitBits]uint32
		for _, e := range s.entries {
			places[e.prefix>>shift%(1<<digitBits)]++
		}
		before := uint32(0)
		for digit, count := range places {
			places[digit], before = before, before+count
		}
		sorted := slices.Grow(s.spare[:0], len(s.entries))[:len(s.entries)]
		for _, e := range s.entries {
			place := &places[e.prefix>>shift%(1<<digitBits)]
			sorted[*place], *place = e, *place+1
		}
		s.entries, s.spare = sorted, s.entries
	}
	for start, end := 0, 1; start < len(s.entries); start, end = end, end+1 {
		for end < len(s.entries) && s.entries[end].prefix>>lowest == s.entries[start].prefix>>lowest {
			end++
		}
		if end-start > 1 {
			slices.SortFunc(s.entries[start:end], s.compare)
		}
	}
}

func (s *Sorter) compare(a, b entry) int {
	if a.prefix < b.prefix {
		return -1
	} else if a.prefix > b.prefix {
		return 1
	} else if order := strings.Compare(s.key(a), s.key(b)); order != 0 {
		return order
	}
	return int(a.start) - int(b.start)
}

// Drain yields the entries in order, and leaves the sorter empty. Their strings stay valid for good.
func (s *Sorter) Drain(yield func(key, value string) bool) {
	defer s.Close()
	if s.runs == nil {
		s.buffered(yield)
		return
	}
	s.Shrink()
	merged(s.runs)(yield)
}

// Empty is Drain, but keeps the sorter's memory. So the strings are valid only until the next Add.
func (s *Sorter) Empty(yield func(key, value string) bool) {
	if s.runs != nil {
		s.Drain(yield)
		return
	}
	s.buffered(yield)
	s.data, s.entries, s.count = s.data[:0], s.entries[:0], 0
}

// Shrink moves all entries to disk.
func (s *Sorter) Shrink() {
	s.flush()
	s.data, s.entries, s.spare = nil, nil, nil
}

// Close forgets all entries.
func (s *Sorter) Close() {
	closeAll(s.runs)
	*s = Sorter{room: s.room, buffer: s.buffer}
}

// Frozen returns the entries so far in order, to be read on any goroutine before release is called.
func (s *Sorter) Frozen() (entries iter.Seq2[string, string], release func()) {
	s.flush()
	runs := slices.Clone(s.runs)
	return merged(runs), Retain(runs...)
}

func closeAll(runs []*Run) {
	for _, r := range runs {
		r.Close()
	}
}
