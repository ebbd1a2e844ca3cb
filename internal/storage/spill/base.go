package spill

import (
	"iter"
	"math"
	"math/bits"
)

// Base is the cells that a Store starts with, which lie in the segments of a checkpoint. They are read only when they are taken.
type Base struct {
	Segments
	Expires int64
	// Owns picks this store's cells, where so many Sharers have the same segments.
	Owns    func(cell string) bool
	Sharers int64

	next      uint64 // the cells of all lower hashes have been taken
	isCovered bool   // by a run, so some cells are no longer the newest
	near      Segments
	release   func()
}

// StartWith gives an empty store its base. No other goroutine may be using those segments.
func (s *Store) StartWith(b *Base) {
	filterBytes := int64(0)
	for _, segment := range b.Segments {
		filterBytes += segment.Bytes - segment.filterAt()
	}
	halvings := 0
	if limit := s.room.memoryLimit(); limit > 0 {
		halvings = min(bits.Len64(uint64(filterBytes/max(1, limit/8))), 12)
	}
	for _, segment := range b.Segments {
		if segment.filter == nil {
			segment.readFilter(halvings)
		}
	}
	s.base, b.release = b, s.room.Borrow(b.Segments, b.Sharers)
}

func (s *Store) dropBase() {
	if b := s.base; b != nil {
		b.release()
		s.base = nil
	}
}

func (b *Base) filters(yield func(filter) bool) {
	for i := 0; b != nil && i < len(b.Segments) && yield(b.Segments[i].filter); {
		i++
	}
}

func (b *Base) find(hash uint64) string {
	if b == nil || hash < b.next {
		return ""
	}
	b.near = b.near[:0]
	for _, segment := range b.Segments {
		if segment.filter.mayHave(hash, maskOf(hash)) {
			b.near = append(b.near, segment)
		}
	}
	for _, cell := range b.near.Cells(hash, hash) {
		if b.Owns(cell) {
			return cell
		}
	}
	return ""
}

// TakeSome takes about so many bytes of the base's cells, unless the store has been put to. When it has taken them all, the store is empty.
func (s *Store) TakeSome(bytes int64, take func(cell string)) {
	b := s.base
	if b == nil || b.isCovered {
		return
	}
	most := b.next + min(math.MaxUint64/uint64(1+b.Bytes()/bytes), math.MaxUint64-b.next)
	for hash, cell := range b.Cells(b.next, most) {
		if _, isTaken := s.taken[hash]; !isTaken && b.Owns(cell) {
			take(cell)
		}
	}
	if b.next = most + 1; most == math.MaxUint64 {
		s.Clear()
	}
}

// under returns the cells of some runs, among which it puts those of the base that they do not cover.
func (b *Base) under(cells iter.Seq2[uint64, string]) iter.Seq2[uint64, string] {
	segments, least, owns := b.Segments, b.next, b.Owns
	return func(yield func(uint64, string) bool) {
		next, stop := iter.Pull2(cells)
		defer stop()
		upper, upperCell, more := next()
		for hash, cell := range segments.Cells(least, math.MaxUint64) {
			for ; more && upper < hash; upper, upperCell, more = next() {
				if !yield(upper, upperCell) {
					return
				}
			}
			if (!more || upper > hash) && owns(cell) && !yield(hash, cell) {
				return
			}
		}
		for more && yield(upper, upperCell) {
			upper, upperCell, more = next()
		}
	}
}

func (b *Base) memory() (total int64) {
	if b == nil {
		return 0
	}
	for _, segment := range b.Segments {
		total += 8*int64(len(segment.filter)) + 16*segment.Blocks
	}
	return total / b.Sharers
}
