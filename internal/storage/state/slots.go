package state

import "github.com/streamsql/streamsql/internal/base/invariants"

// Slots is an open-addressed hash table of ids. It knows their hashes; the caller knows their keys.
type Slots struct {
	slots Array[uint64] // a hash in the high half and an id plus 1 in the low; 0 if empty
	count int
}

// Probe is a walk over the ids that share a hash.
type Probe struct{ hash, at uint32 }

// Probe starts a walk.
func (s *Slots) Probe(hash uint32) Probe { return Probe{hash, hash} }

// Next returns the next id of the walk, or -1. It finds none in pages, so that it can be inlined.
func (s *Slots) Next(p *Probe) int32 {
	for slots := s.slots.Flat; len(slots) > 0; {
		slot := slots[p.at&uint32(len(slots)-1)]
		p.at++
		if slot == 0 || uint32(slot>>32) == p.hash {
			return int32(slot) - 1
		}
	}
	return -1
}

// NextInPages is Next for slots that are in pages, and finds none in others.
func (s *Slots) NextInPages(p *Probe) int32 {
	for s.slots.pages != nil && s.count > 0 {
		slot := *s.slots.Peek(int(p.at) & s.mask())
		p.at++
		if slot == 0 || uint32(slot>>32) == p.hash {
			return int32(slot) - 1
		}
	}
	return -1
}

func (s *Slots) mask() int { return s.slots.Len() - 1 }

// Add adds an id.
func (s *Slots) Add(hash uint32, id int32) {
	if s.count++; 2*s.count > s.slots.Len() {
		s.slots.renew(max(16, 2*s.slots.Len()), func(old []uint64) {
			for _, slot := range old {
				if slot != 0 {
					s.place(slot)
				}
			}
		})
	}
	s.place(uint64(hash)<<32 | uint64(id+1))
}

func (s *Slots) place(slot uint64) {
	mask := s.mask()
	at := int(slot>>32) & mask
	for *s.slots.Peek(at) != 0 {
		at = (at + 1) & mask
	}
	*s.slots.At(at) = slot
}

// Remove removes an id that was added with this hash. Later slots shift back to close the gap.
func (s *Slots) Remove(hash uint32, id int32) {
	mask := s.mask()
	gap := int(hash) & mask
	for int32(*s.slots.Peek(gap)) != id+1 {
		if invariants.Enabled {
			invariants.Assert(*s.slots.Peek(gap) != 0, "an id is not in the hash table under its hash")
		}
		gap = (gap + 1) & mask
	}
	for at := (gap + 1) & mask; ; at = (at + 1) & mask {
		slot := *s.slots.Peek(at)
		if slot == 0 {
			break
		} else if home := int(slot >> 32); (at-home)&mask >= (at-gap)&mask {
			*s.slots.At(gap), gap = slot, at
		}
	}
	*s.slots.At(gap) = 0
	s.count--
}

// Bytes returns the memory needed, as SizeOf does.
func (s *Slots) Bytes() int64 {
	if s.slots.pages != nil {
		return s.slots.Bytes()
	}
	bytes := CapacityOf(s.slots.Flat)
	if NearlyFull(bytes, s.count, len(s.slots.Flat)/2) {
		return 2 * bytes
	}
	return bytes
}

func (s *Slots) page(p *Pager)     { s.slots.page(p) }
func (s *Slots) evict(writes bool) { s.slots.evict(writes) }
