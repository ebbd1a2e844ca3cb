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
	// A session that is restored may be older than those, so it has a timer in their place, until its next row.
	restored state.Timers
}

type span struct {
	start, end int64
	hasTimer   bool
}

// extend notes a row of a key, which may be the first of its session.
func (s *openSessions) extend(key int32, first bool, time int64) {
	if first {
		s.spans = state.Extend(s.spans, key)
		s.spans[key].start = time
	} else if !s.spans[key].hasTimer {
		s.links.Remove(&s.byEnd, key)
	}
	s.spans[key].end, s.spans[key].hasTimer = plan.Later(time, s.gap), false
	s.links.Append(&s.byEnd, key)
}

// reopen adds a session, in any order.
func (s *openSessions) reopen(key int32, start, end int64) {
	s.spans = state.Extend(s.spans, key)
	s.spans[key] = span{start, end, true}
	s.restored.Set(end, key)
}

// first returns the key whose session ends first, or -1.
func (s *openSessions) first() int32 {
	key := s.byEnd.First()
	for ; s.restored.Due(plan.Forever); s.restored.Pop() {
		if end, timed := s.restored.Peek(); !s.spans[timed].hasTimer || s.spans[timed].end != end {
			continue
		} else if key < 0 || end <= s.spans[key].end {
			return timed
		}
		break
	}
	return key
}

// pop removes the key whose session ends first, or returns -1 if that is after the given instant.
func (s *openSessions) pop(through int64) int32 {
	key := s.first()
	if key < 0 || s.spans[key].end > through {
		return -1
	} else if !s.spans[key].hasTimer {
		s.links.Remove(&s.byEnd, key)
	}
	s.spans[key].hasTimer = false
	return key
}

func (s *openSessions) bytes() int64 {
	return state.SizeOf(s.spans) + s.links.Bytes() + s.restored.Bytes()
}

func (s *openSessions) waitsUntil() int64 {
	key := s.first()
	return dueIf(key >= 0, func() int64 { return s.spans[key].end })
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
	to.saveChanges("rows", func(add func(flow.Change)) {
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
