package operator

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// openSessions knows when each key will have been silent for the gap.
type openSessions struct {
	gap   int64
	spans []span     // by key
	byEnd state.List // the keys; the gap is fixed, so the least recently used ends first
	links state.Links
}

type span struct{ start, end int64 }

// extend notes a row of a key, which may be the first of its session.
func (s *openSessions) extend(key int32, first bool, time int64) {
	if first {
		s.spans = state.Extend(s.spans, key)
		s.spans[key].start = time
	} else {
		s.links.Remove(&s.byEnd, key)
	}
	s.spans[key].end = plan.Later(time, s.gap)
	s.links.Append(&s.byEnd, key)
}

// pop removes the key whose session ends first, or returns -1 if that is after the given instant.
func (s *openSessions) pop(through int64) int32 {
	key := s.byEnd.First()
	if key < 0 || s.spans[key].end > through {
		return -1
	}
	s.links.Remove(&s.byEnd, key)
	return key
}

func (s *openSessions) bytes() int64 { return state.SizeOf(s.spans) + s.links.Bytes() }

func (s *openSessions) waitsUntil() int64 {
	return dueIf(!s.byEnd.Empty(), func() int64 { return s.spans[s.byEnd.First()].end })
}

// sessions ends a window when its key has been silent for the gap.
type sessions struct {
	burst
	open openSessions
}

func (s *sessions) Push(b *vector.Batch) {
	s.begin(b)
	for i, time := range b.Times {
		s.complete(time)
		key, _, first := s.add(b, i)
		s.open.extend(key, first, time)
	}
}

func (s *sessions) complete(through int64) {
	for key := s.open.pop(through); key >= 0; key = s.open.pop(through) {
		s.emit(key, s.open.spans[key].start, s.open.spans[key].end, 0)
		s.forget(key)
	}
}

func (s *sessions) Bytes() int64 { return s.bytes() + s.open.bytes() }

func (s *sessions) waitsUntil() int64 { return s.open.waitsUntil() }

// A session's first row has the time at which it started, and any other that of its latest row.
func (s *sessions) save(to stateScope) {
	to.saveNumbers(&s.windows)
	to.saveChanges("rows", s.rows.Len(), func(add func(flow.Change)) {
		for key := s.open.byEnd.First(); key >= 0; key = s.open.links.Next(key) {
			s.listRows(key, add, func(first bool) int64 {
				if first {
					return s.open.spans[key].start
				}
				return s.open.spans[key].end - s.open.gap
			})
		}
	})
}

func (s *sessions) restore(from stateScope) {
	from.restoreNumbers(&s.windows)
	for b := range from.changes("rows", 0) {
		key, _, first := s.addSaved(b)
		s.open.extend(key, first, b.Times[0])
	}
}
