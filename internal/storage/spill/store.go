package spill

import (
	"encoding/binary"
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
)

// Store keeps a cell of bytes for each of some hashes, which must be well mixed. Its user takes the cells that it
// needs into memory, and later puts back all that it has. So a cell's newest run has all of it, and an empty one hides the older.
type Store struct {
	room    *Room
	base    *Base  // under the runs; may be nil
	runs    []*Run // oldest first
	lookups map[*Run]*lookup
	taken   map[uint64]bool // the hashes looked for since the last Put, and whether each had a cell

	masks  []uint64
	isNear []bool
}

// lookup is what finds the cells of one run.
type lookup struct {
	filter  filter
	expires int64
	number  int // of the block that was read last
	block   []byte
}

// NewStore returns an empty one.
func (r *Room) NewStore() *Store {
	s := &Store{room: r, lookups: map[*Run]*lookup{}, taken: map[uint64]bool{}}
	r.OnClose(s.Clear)
	return s
}

// IsEmpty reports whether nothing is on disk.
func (s *Store) IsEmpty() bool { return len(s.runs) == 0 && s.base == nil }

// Key returns the key under which a Sorter is given the parts of a cell.
func Key(buffer []byte, hash uint64) []byte { return binary.BigEndian.AppendUint64(buffer[:0], hash) }

// Take yields the place and the cell of each hash that has one which has not been taken.
func (s *Store) Take(hashes []uint64) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		s.masks, s.isNear = s.masks[:0], append(s.isNear[:0], make([]bool, len(hashes))...)
		for _, hash := range hashes {
			s.masks = append(s.masks, maskOf(hash))
		}
		for filter := range s.filters { // This way round, the waits for memory overlap.
			for i, hash := range hashes {
				if filter.mayHave(hash, s.masks[i]) {
					s.isNear[i] = true
				}
			}
		}
		for i, hash := range hashes {
			if !s.isNear[i] {
				continue
			} else if _, isTaken := s.taken[hash]; isTaken {
				continue
			}
			cell := s.find(hash)
			if s.taken[hash] = cell != ""; cell != "" && !yield(i, cell) {
				return
			}
		}
	}
}

func (s *Store) filters(yield func(filter) bool) {
	if !slices.ContainsFunc(s.runs, func(run *Run) bool { return !yield(s.lookups[run].filter) }) {
		s.base.filters(yield)
	}
}

// find returns a cell, which is valid until the next call.
func (s *Store) find(hash uint64) string {
	for _, run := range slices.Backward(s.runs) {
		l := s.lookups[run]
		if !l.filter.mayHave(hash, maskOf(hash)) {
			continue
		}
		number, startsBlock := slices.BinarySearch(run.prefixes, hash)
		if !startsBlock {
			number--
		}
		if number < 0 {
			continue
		} else if l.block == nil || l.number != number {
			if cap(l.block) > 8*shortBlock {
				l.block = nil
			}
			l.block, l.number = run.block(l.block, number), number
		}
		for rest := types.View(l.block); rest != ""; {
			var key, cell string
			if key, cell, rest = cutEntry(rest); types.Prefix(key) == hash {
				return cell
			} else if types.Prefix(key) > hash {
				break
			}
		}
	}
	return s.base.find(hash)
}

// Put drains a sorter, whose values under one Key are a cell together. They replace those that have been taken, and
// mean nothing after some time. If a cell is too large to be taken again, it changes nothing and reports false.
func (s *Store) Put(parts *Sorter, expires int64) bool {
	var key, cell []byte
	for _, hash := range slices.Collect(maps.Keys(s.taken)) {
		if key = Key(key, hash); s.taken[hash] {
			parts.Add(key, nil)
		}
	}
	w, l := newWriter(s.room.create(), shortBlock), &lookup{filter: newFilter(parts.Len()), expires: expires}
	largest, last := int(max(s.room.memoryLimit()/4, 1<<20)), ""
	for key, part := range parts.Drain {
		if key != last && last != "" {
			w.Add(last, types.View(cell))
			cell = cell[:0]
		}
		if last, cell = key, append(cell, part...); len(cell) > largest {
			w.run.Close()
			return false
		}
		l.filter.add(types.Prefix(key))
	}
	if last != "" {
		w.Add(last, types.View(cell))
	}
	if s.taken = map[uint64]bool{}; s.base != nil {
		s.base.isCovered = true
	}
	s.add(w.Finish(), l)
	s.compact()
	s.shrinkFilters()
	return true
}

func (s *Store) add(run *Run, l *lookup) {
	if run.entries == 0 {
		run.Close()
		return
	} else if len(s.runs) == 0 {
		s.room.space.stores.Add(1)
	}
	l.filter = l.filter.fitted(run.entries)
	s.runs, s.lookups[run] = append(s.runs, run), l
}

func (s *Store) remove(start, end int) {
	for _, run := range s.runs[start:end] {
		delete(s.lookups, run)
		run.Close()
	}
	if s.runs = slices.Delete(s.runs, start, end); len(s.runs) == 0 && end > start {
		s.room.space.stores.Add(-1)
	}
}

// compact merges runs by tiers, so that each cell is written once for each level, and a look-up tests few filters.
func (s *Store) compact() {
	const mostOfALevel = 8
	for first := ripe(s.runs, mostOfALevel); first >= 0; first = ripe(s.runs, mostOfALevel) {
		old, count, expires := s.runs[first:], 0, int64(math.MinInt64)
		for _, run := range old {
			count, expires, s.lookups[run].filter = count+run.entries, max(expires, s.lookups[run].expires), nil
		}
		w, l := newWriter(s.room.create(), shortBlock), &lookup{filter: newFilter(count), expires: expires}
		for key, cell := range newest(old) {
			if cell != "" || first > 0 || s.base != nil {
				w.Add(key, cell)
				l.filter.add(types.Prefix(key))
			}
		}
		w.run.level = old[0].level + 1
		s.remove(first, len(s.runs))
		s.add(w.Finish(), l)
	}
}

// newest yields the last entry of each key among some runs.
func newest(runs []*Run) iter.Seq2[string, string] {
	return func(yield func(key, cell string) bool) {
		var last, lastCell string
		for key, cell := range merged(runs) {
			if key != last && last != "" && !yield(last, lastCell) {
				return
			}
			last, lastCell = key, cell
		}
		_ = last != "" && yield(last, lastCell)
	}
}

// shrinkFilters keeps those of all stores within a third of the memory, at the price of more reads.
func (s *Store) shrinkFilters() {
	space := s.room.space
	for share := max(s.room.memoryLimit()/3/max(1, space.stores.Load()), 256<<10); s.filterBytes() > share; {
		largest := s.lookups[slices.MaxFunc(s.runs, func(a, b *Run) int { return len(s.lookups[a].filter) - len(s.lookups[b].filter) })]
		if len(largest.filter)%2 != 0 {
			return
		}
		largest.filter = largest.filter.halved()
	}
}

func (s *Store) filterBytes() (total int64) {
	for _, l := range s.lookups {
		total += 8 * int64(len(l.filter))
	}
	return total
}

// Expire drops the oldest runs, as long as they mean nothing at a time.
func (s *Store) Expire(now int64) {
	if s.base != nil && s.base.Expires < now {
		s.dropBase()
	}
	for len(s.runs) > 0 && s.lookups[s.runs[0]].expires < now {
		s.remove(0, 1)
	}
}

// Expires returns the time after which none of its cells means anything.
func (s *Store) Expires() int64 {
	latest := int64(math.MinInt64)
	if s.base != nil {
		latest = s.base.Expires
	}
	for _, l := range s.lookups {
		latest = max(latest, l.expires)
	}
	return latest
}

// Frozen returns the cells that have not been taken, to be read on any goroutine before release is called.
func (s *Store) Frozen() (cells iter.Seq[string], release func()) {
	runs, taken := slices.Clone(s.runs), maps.Clone(s.taken)
	all := func(yield func(uint64, string) bool) {
		newest(runs)(func(key, cell string) bool { return yield(types.Prefix(key), cell) })
	}
	releaseRuns, releaseBase := Retain(runs...), func() {}
	if s.base != nil {
		all, releaseBase = s.base.under(all), s.base.retain()
	}
	cells = func(yield func(string) bool) {
		for hash, cell := range all {
			if cell != "" && !taken[hash] && !yield(cell) {
				return
			}
		}
	}
	return cells, func() {
		releaseRuns()
		releaseBase()
	}
}

// Clear forgets all cells.
func (s *Store) Clear() {
	s.remove(0, len(s.runs))
	s.dropBase()
	s.taken = map[uint64]bool{}
}

// Bytes returns the memory that the next Put will free, and that which it will not.
func (s *Store) Bytes() (passing, staying int64) {
	const takenBytes = 32
	for run, l := range s.lookups {
		staying += int64(8*(len(l.filter)+cap(run.offsets)+cap(run.prefixes)) + cap(l.block))
	}
	return takenBytes * int64(len(s.taken)), staying + s.base.memory()
}
