package source

import (
	"io"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Subscription is the Feed of a hub's rows for one query.
type Subscription struct {
	*Stream
	hub  *Hub
	wake func() // nil until it has started

	// These belong to the intake's mutex.
	next         int // the number of the chunk to take
	current      *chunk
	asleep       bool
	tookAccepted bool // having been stopped

	condition Condition // of the hub, when it was last asked
	own, lead int64     // see Follower

	failure       error
	reached       int64 // the progress that was given before the end
	origin, count vector.Origin
	origins       []vector.Origin
	recorder      *flow.Recorder
	view          vector.Batch
}

// Subscribe returns a feed that is not to be read before its Start. Messages number its rows from 1.
func (h *Hub) Subscribe(shape *Stream) *Subscription {
	shape.TrackShared(h.account, h.Pos, "the queue of rows for "+h.Name, flow.BoundIt, h.bytes)
	return &Subscription{
		Stream: shape, hub: h, recorder: shape.NewRecorder(h.Stream), origin: shape.Origin(h.Name, 0, flow.RecordedDialect(h.Stream)),
		reached: plan.MinTime, own: plan.MinTime, lead: plan.MinTime,
	}
}

// Start has the feed give the rows that come from now on. Once Next has given ErrWaiting, wake is called
// when there is more. It must not use a hub.
func (s *Subscription) Start(wake func()) {
	h := s.hub
	h.intake.mutex.Lock()
	defer h.intake.mutex.Unlock()
	h.offer()
	s.wake, s.next = wake, h.first+len(h.log)
	if h.readers++; s.IsAwaited {
		h.awaiting++
	}
}

// Next implements Feed.
func (s *Subscription) Next() (*vector.Batch, int64, error) {
	if s.failure != nil {
		return nil, 0, s.failure
	}
	c, progress, err := s.take()
	if goesOn(err) {
		s.own = progress
	}
	if c == nil {
		if s.condition.IsQuiet {
			progress = max(progress, s.lead)
		}
		return nil, progress, err
	}
	count := c.rows.Len()
	origins, source, first := slices.Grow(s.origins[:0], count)[:count], s.origin, s.count+1
	for i := range origins {
		if origins[i] = source + vector.Origin((first + vector.Origin(i)).Line()); c.rows.RawAt(i) != "" {
			origins[i] = c.rows.Origin(i) // It tells how the record is to be read.
		}
	}
	s.origins, s.count = origins, s.count+vector.Origin(count)
	s.Stats.Read += int64(count)
	s.view.Pick(c.rows, s.Shape.Fields).Origins = s.origins
	s.view.Raw = s.recorder.Records(c.rows)
	// The hub may be older than the query that has given the time's unit a meaning.
	if times, most := c.rows.Times, s.furthest(); s.Timing == plan.ByField && (s.Unordered || times[0] < -most || times[count-1] > most) {
		at := slices.IndexFunc(times, func(time int64) bool { return time < -most || time > most })
		if at < 0 {
			return &s.view, progress, nil
		}
		bad := &flow.BadRow{Time: times[at], Origin: origins[at], Fatal: true, Err: s.finerUnit(times[at])}
		s.Reject(bad)
		s.failure = bad
		if at == 0 {
			return nil, 0, bad
		}
		return new(vector.Batch).View(&s.view, 0, at), min(progress, times[at-1]), nil
	}
	return &s.view, progress, nil
}

func (s *Subscription) take() (*chunk, int64, error) {
	h := s.hub
	h.intake.mutex.Lock()
	defer h.intake.mutex.Unlock()
	if s.current != nil {
		h.release(s.current)
		s.current = nil
	}
	if s.next == h.first+len(h.log) {
		h.offer()
	}
	if h.Endless {
		s.condition = h.condition()
	}
	switch {
	case s.stopping && s.tookAccepted:
		return nil, 0, io.EOF
	case s.stopping && s.next == h.first+len(h.log):
		if rows := h.accepted(); rows.Len() > 0 {
			s.tookAccepted = true
			return &chunk{rows: rows}, max(h.progress, rows.Times[rows.Len()-1]), nil
		}
		return nil, 0, io.EOF
	case s.next < h.first+len(h.log):
		s.current = h.log[s.next-h.first]
		s.next++
		h.noteTaken(s.current)
		return s.current, s.current.progress, nil
	case h.done != nil && s.reached < h.progress:
		s.reached = h.progress
		return nil, h.progress, nil
	case h.done != nil:
		return nil, 0, h.done
	case !s.asleep:
		s.asleep, h.sleepers = true, append(h.sleepers, s)
	}
	return nil, h.progress, ErrWaiting
}

// Condition implements Follower.
func (s *Subscription) Condition() Condition { return s.condition }

// Follow implements Follower. Only an unordered hub is ever quiet, since its rows may come behind its progress.
func (s *Subscription) Follow(progress int64) { s.lead = progress }

// Own implements Follower.
func (s *Subscription) Own() int64 { return s.own }

// Due returns the time of the earliest row that waits out its LATENESS in the hub, or plan.Forever.
func (s *Subscription) Due() int64 {
	h := s.hub
	h.intake.mutex.Lock()
	defer h.intake.mutex.Unlock()
	if h.timeline == nil || h.timeline.held.Len() == 0 {
		return plan.Forever
	}
	return h.timeline.held.Earliest()
}

// Close unsubscribes.
func (s *Subscription) Close() error {
	if s.wake != nil {
		s.leave()
		s.hub.account.Shrink(s.hub.bytes())
	}
	return nil
}

func (s *Subscription) leave() {
	h := s.hub
	h.intake.mutex.Lock()
	defer h.intake.mutex.Unlock()
	h.offer()
	if s.IsAwaited {
		h.awaiting--
	}
	if h.readers--; s.asleep {
		h.sleepers = slices.DeleteFunc(h.sleepers, func(other *Subscription) bool { return other == s })
	}
	for _, c := range slices.Clone(h.log[s.next-h.first:]) {
		h.noteTaken(c)
		h.release(c)
	}
	if s.current != nil {
		h.release(s.current)
	}
}
