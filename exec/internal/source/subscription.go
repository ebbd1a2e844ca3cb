package source

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Subscription is the Feed of a hub's rows for one query.
type Subscription struct {
	*Stream
	hub   *Hub
	waker *Waker

	// These belong to the hub's mutex.
	queue   []*chunk
	current *chunk
	behind  int // the rows in the queue
	asleep  bool

	failure       error
	reached       int64 // the progress that was given before the end
	owed          int   // see Mark
	origin, count vector.Origin
	origins       []vector.Origin
	view          vector.Batch
}

// Subscribe returns a feed of the rows that come from now on. Messages number them from 1.
func (h *Hub) Subscribe(shape *Stream, waker *Waker) *Subscription {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.offer()
	s := &Subscription{Stream: shape, hub: h, waker: waker, origin: shape.Origin(h.Name, 0), reached: plan.MinTime}
	h.readers = append(h.readers, s)
	shape.Track(h.Pos, func() string { return "the queue of rows for " + h.Name }, s.bytes)
	return s
}

func (s *Subscription) bytes() int64 {
	h := s.hub
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.timeline == nil {
		return h.aligner.Bytes()
	}
	return h.aligner.Bytes() + h.timeline.bytes()
}

// Next implements Feed.
func (s *Subscription) Next() (*vector.Batch, int64, error) {
	if s.failure != nil {
		return nil, 0, s.failure
	}
	s.owed = max(0, s.owed-1)
	c, progress, err := s.take()
	if c == nil {
		return nil, progress, err
	}
	count := c.rows.Len()
	origins, source, first := slices.Grow(s.origins[:0], count)[:count], s.origin, s.count+1
	for i := range origins {
		origins[i] = source + vector.Origin((first + vector.Origin(i)).Line())
	}
	s.origins, s.count = origins, s.count+vector.Origin(count)
	s.Stats.Read += int64(count)
	s.view.Pick(c.rows, s.Shape.Fields).Origins = s.origins
	// The hub may be older than the query that has given the time's unit a meaning.
	if times, most := c.rows.Times, s.furthest(); s.Timing == plan.ByField && (times[0] < -most || times[count-1] > most) {
		at := slices.IndexFunc(times, func(time int64) bool { return time < -most || time > most })
		bad := &flow.BadRow{Time: times[at], Origin: origins[at], Fatal: true, Err: s.finerUnit(times[at])}
		s.Reject(bad)
		s.failure = bad
		if at == 0 {
			return nil, 0, bad
		}
		return new(vector.Batch).View(&s.view, 0, at), times[at-1], nil
	}
	return &s.view, progress, nil
}

func (s *Subscription) take() (*chunk, int64, error) {
	h := s.hub
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if s.current != nil {
		h.release(s.current)
		s.current = nil
	}
	if len(s.queue) == 0 {
		h.tick()
		h.offer()
	}
	switch {
	case len(s.queue) > 0:
		s.current = s.queue[0]
		s.queue = slices.Delete(s.queue, 0, 1)
		s.fallBehind(-s.current.rows.Len())
		return s.current, s.current.progress, nil
	case h.done != nil && s.reached < h.progress:
		s.reached = h.progress
		return nil, h.progress, nil
	case h.done != nil:
		return nil, 0, h.done
	case !s.asleep:
		s.asleep, h.sleepers = true, h.sleepers+1
	}
	return nil, h.progress, ErrWaiting
}

func (s *Subscription) fallBehind(rows int) {
	h, before := s.hub, s.behind
	switch s.behind += rows; {
	case before < ReadAhead && s.behind >= ReadAhead:
		h.full++
	case before >= ReadAhead && s.behind < ReadAhead:
		if h.full--; h.full == 0 {
			h.makeRoom()
		}
	}
}

func (s *Subscription) wake() {
	if s.asleep {
		s.asleep, s.hub.sleepers = false, s.hub.sleepers-1
		s.waker.Wake()
	}
}

// Mark notes how far the hub has come, for CaughtUp.
func (s *Subscription) Mark() {
	h := s.hub
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.tick()
	h.offer()
	s.owed = len(s.queue) + 2 // Progress and the end come after the rows.
}

// CaughtUp reports whether Next has given all that the hub had at the last Mark.
func (s *Subscription) CaughtUp() bool { return s.owed == 0 }

// Due returns the time of the earliest row that waits out its LATENESS in the hub, or plan.Forever.
func (s *Subscription) Due() int64 {
	h := s.hub
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.timeline == nil || h.timeline.held.Len() == 0 {
		return plan.Forever
	}
	return h.timeline.timers.Earliest()
}

// Close unsubscribes.
func (s *Subscription) Close() error {
	h := s.hub
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.offer()
	s.wake()
	s.fallBehind(-s.behind)
	for _, c := range s.queue {
		h.release(c)
	}
	h.readers = slices.DeleteFunc(h.readers, func(other *Subscription) bool { return other == s })
	return nil
}
