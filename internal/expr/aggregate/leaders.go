package aggregate

import (
	"strings"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// leaders knows the least, or else the greatest, of each group's byte strings. Each form keeps only
// the entries that could come to lead under its kind of Removal. An entry is never empty.
type leaders interface {
	entryBags
	leader(group int32) string // "" if the group is empty
	Reset(group int32)
	Bytes() int64
}

func newLeaders(removal Removal, greatest bool) leaders {
	switch removal {
	case Never:
		return &soleLeaders{greatest: greatest}
	case InOrder:
		return &queuedLeaders{greatest: greatest}
	}
	return &sortedLeaders{greatest: greatest}
}

// rank is negative if entry beats rival, and zero if they are equal.
func rank(entry []byte, rival string, greatest bool) int {
	if greatest {
		return strings.Compare(rival, types.View(entry))
	}
	return strings.Compare(types.View(entry), rival)
}

// soleLeaders keeps one entry for each group, which will do if none leaves.
type soleLeaders struct {
	greatest bool
	groups   perGroup[int32] // an id in entries, plus 1
	entries  state.Heap
}

func (s *soleLeaders) add(group int32, entry []byte, weight int64) {
	if leader := s.leader(group); weight > 0 && (leader == "" || rank(entry, leader, s.greatest) < 0) {
		s.Reset(group)
		*s.groups.at(group) = s.entries.Put(entry) + 1
	}
}

func (s *soleLeaders) leader(group int32) string {
	if id := s.groups.get(group); id != 0 {
		return s.entries.Get(id - 1)
	}
	return ""
}

func (s *soleLeaders) Reset(group int32) {
	if id := s.groups.take(group); id != 0 {
		s.entries.Free(id - 1)
	}
}

func (s *soleLeaders) Bytes() int64 { return state.SizeOf(s.groups) + s.entries.Bytes() }

// queuedLeaders keeps a monotonic deque for each group. When the oldest leaves first, an entry that
// a later one beats can never lead. So the deque runs from the leader to the newest, and an entry
// that leaves is either its first or was dropped already.
type queuedLeaders struct {
	greatest bool
	groups   perGroup[state.List]
	entries  state.Rows
	copies   []int64 // by id in entries
}

func (q *queuedLeaders) add(group int32, entry []byte, weight int64) {
	deque := q.groups.at(group)
	if weight <= 0 {
		if first := deque.First(); first >= 0 && q.entries.Get(first) == string(entry) {
			if q.copies[first] += weight; q.copies[first] == 0 {
				q.entries.Take(deque, first)
			}
		}
		return
	}
	for last := deque.Last(); last >= 0; last = deque.Last() {
		order := rank(entry, q.entries.Get(last), q.greatest)
		if order == 0 {
			q.copies[last] += weight
			return
		}
		if order > 0 {
			break
		}
		q.entries.Take(deque, last)
	}
	id := q.entries.Push(deque, entry)
	q.copies = state.Extend(q.copies, id)
	q.copies[id] = weight
}

func (q *queuedLeaders) leader(group int32) string {
	if first := q.groups.get(group).First(); first >= 0 {
		return q.entries.Get(first)
	}
	return ""
}

func (q *queuedLeaders) Reset(group int32) {
	deque := q.groups.take(group)
	q.entries.Clear(&deque)
}

func (q *queuedLeaders) Bytes() int64 {
	return state.SizeOf(q.groups) + q.entries.Bytes() + state.SizeOf(q.copies)
}

// sortedBags keeps every entry of each group, in order.
type sortedBags struct {
	groups perGroup[state.Tree]
	forest state.Forest
}

func (s *sortedBags) add(group int32, entry []byte, weight int64) {
	if weight != 0 {
		s.forest.Add(s.groups.at(group), entry, weight)
	}
}

func (s *sortedBags) size(group int32) int64 { return s.forest.Total(s.groups.get(group)) }

// entry returns the entry of a group that has k before it.
func (s *sortedBags) entry(group int32, k int64) string {
	entry, _ := s.forest.At(s.groups[group], k)
	return entry
}

func (s *sortedBags) Reset(group int32) {
	tree := s.groups.take(group)
	s.forest.Clear(&tree)
}

func (s *sortedBags) Bytes() int64 { return state.SizeOf(s.groups) + s.forest.Bytes() }

// sortedLeaders lets entries leave in any order.
type sortedLeaders struct {
	sortedBags
	greatest bool
}

func (s *sortedLeaders) leader(group int32) string {
	switch size := s.size(group); {
	case size == 0:
		return ""
	case s.greatest:
		return s.entry(group, size-1)
	}
	return s.entry(group, 0)
}
