package aggregate

import (
	"math/rand/v2"

	"github.com/streamsql/streamsql/internal/base/memory"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// Seen serves DISTINCT where rows never leave and values are of one word. It keeps each group's
// values once for up to 64 calls, with a mark for each call that has been given the value.
type Seen struct {
	groups  perGroup[seenSet]
	salt    uint64 // drawn afresh for each run, so that no input can be made to collide
	held    int64
	largest int32  // the group with the most slots
	sum     uint64 // of what was read ahead, or the compiler would drop the reading
}

// seenSet is an open-addressed hash table.
type seenSet struct {
	slots []seenValue
	count int
}

type seenValue struct {
	value int64
	marks uint64 // 0 in an empty slot
}

// Mark puts marks on a value of a group for each row of some columns, and leaves in marks only those
// that were not on it before.
func (s *Seen) Mark(groups []int32, values []int64, marks []uint64) {
	if s.salt == 0 {
		s.salt = rand.Uint64() | 1
	}
	s.readAhead(groups, values)
	for i, group := range groups {
		if marks[i] == 0 {
			continue
		}
		set := s.groups.at(group)
		if 4*set.count >= 3*len(set.slots) {
			if s.grow(set); len(set.slots) > len(s.groups.get(s.largest).slots) {
				s.largest = group
			}
		}
		slot := s.find(set.slots, values[i])
		if slot.marks == 0 {
			slot.value = values[i]
			set.count++
		}
		marks[i] &^= slot.marks
		slot.marks |= marks[i]
	}
}

// readAhead reads the places where values belong, so that the waits for memory overlap.
func (s *Seen) readAhead(groups []int32, values []int64) {
	var sum uint64
	for i, group := range groups {
		if slots := s.groups.get(group).slots; len(slots) > 0 {
			sum += slots[s.hash(values[i])&uint64(len(slots)-1)].marks
		}
	}
	s.sum = sum
}

func (s *Seen) hash(value int64) uint64 { return state.Scramble(uint64(value) + s.salt) }

// find returns the slot of a value, or the empty one where it belongs.
func (s *Seen) find(slots []seenValue, value int64) *seenValue {
	mask := uint64(len(slots) - 1)
	for at := s.hash(value); ; at++ {
		if slot := &slots[at&mask]; slot.value == value || slot.marks == 0 {
			return slot
		}
	}
}

func (s *Seen) grow(set *seenSet) {
	old, size := set.slots, max(4, 2*len(set.slots))
	set.slots = memory.Make[seenValue](size, size)
	for _, slot := range old {
		if slot.marks != 0 {
			*s.find(set.slots, slot.value) = slot
		}
	}
	s.held += state.CapacityOf(set.slots) - state.CapacityOf(old)
}

// Reset empties a group.
func (s *Seen) Reset(group int32) { s.held -= state.CapacityOf(s.groups.take(group).slots) }

// Bytes returns the memory held, and what the largest set is about to take when it doubles.
func (s *Seen) Bytes() int64 {
	total, set := s.held+state.SizeOf(s.groups), s.groups.get(s.largest)
	if bytes := state.CapacityOf(set.slots); state.NearlyFull(bytes, set.count, len(set.slots)/4*3) {
		total += 2 * bytes
	}
	return total
}
