package source

import (
	"io"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/history"
)

// Subscription is the Feed of a hub's rows for one query.
type Subscription struct {
	*Stream
	Reading
	hub  *Hub
	wake func() // nil until it has started

	past   *chunk          // stored rows, which come before all others; may be nil
	cursor *history.Cursor // likewise

	// These belong to the intake's mutex.
	log          *chunkLog // nil until it has caught up with the hub
	next         int       // the number of the chunk to take
	current      *chunk
	asleep       bool
	tookAccepted bool // having been stopped

	condition Condition // of the hub, when it was last asked
	own, lead int64     // see Follower

	failure       error
	reached       int64 // the progress that has been given
	fitted        *plan.Stream
	origin, count vector.Origin
	origins       []vector.Origin
	view          vector.Batch
}

// Reading says how a query reads a hub.
type Reading struct {
	Recalls         bool // it starts with the rows that are stored
	Once            bool // and ends after those
	IgnoresProgress bool
	RejectsNone     bool // so its rows need no records
	Key             *Key // may be nil; it drops all rows but these, and need not hear of the others' times
	Feeds           *Hub // may be nil
}

// Subscribe returns a feed that is not to be read before its Start. If the shape is Unordered, it gives rows as they come.
// Messages number them from 1.
func (h *Hub) Subscribe(shape *Stream, reading Reading) *Subscription {
	if h.View != nil && reading.Recalls {
		h.View.CheckCopy(shape.Pos, "start a query from them", "read it with a SELECT that ends")
	}
	shape.TrackShared(h.account, shape.Pos, "the queue of rows for "+shape.Name, flow.BoundIt, h.bytes)
	return &Subscription{Stream: shape, Reading: reading, hub: h, reached: plan.MinTime, own: plan.MinTime, lead: plan.MinTime}
}

// Start has the feed give the rows that come from now on, unless it has started. Once Next has given ErrWaiting, wake is called
// when there is more. It must not use a hub.
func (s *Subscription) Start(wake func()) {
	h := s.hub
	if s.wake != nil {
		return
	} else if h.View != nil {
		h.View.Lock()
		defer h.View.Unlock()
	}
	if h.View != nil && s.Recalls {
		s.past = &chunk{rows: h.View.all(h.Status().Progress), stream: h.View.stream, before: plan.MinTime, progress: plan.MinTime}
		for i := 0; s.Once && s.Changelog && i < s.past.rows.Len(); i++ { // Like a table's, they are there for all of a history.
			s.past.rows.Times[i] = -plan.MaxInstant
		}
	}
	defer h.lock()()
	if s.wake = wake; !s.Once {
		h.readers++
	}
	if s.IsAwaited {
		h.awaiting++
	}
	if s.Key != nil && s.Feeds != nil {
		s.Feeds.feeding[s] = struct{}{}
	}
	if s.follows() {
		h.followers++
		for feeding := range h.feeding {
			feeding.wake()
		}
	}
	if h.history != nil && s.Recalls {
		s.cursor = h.history.Read(s.Once)
	}
	if s.cursor == nil || s.Once {
		s.attach()
	}
}

// attach follows the last row of any history. The rows that wait in the hub are in none yet.
func (s *Subscription) attach() {
	h, log := s.hub, &s.hub.sorted
	if s.Unordered && !h.Unordered && !h.IsView {
		log = &h.arrived
	}
	if s.cursor != nil && s.Once {
		s.past = &chunk{rows: h.acceptedAtCut(), stream: h.Stream, before: plan.MinTime, progress: plan.MinTime}
	} else if s.cursor != nil && log == &h.arrived {
		s.past = &chunk{rows: h.accepted(), stream: h.Stream, before: plan.MinTime, progress: plan.MinTime}
	}
	if s.Once {
		s.lead = h.progress
		return
	}
	if log == &h.arrived { // Those are for earlier readers.
		h.publishFresh()
	}
	s.join(log)
}

func (s *Subscription) join(log *chunkLog) {
	log.offer()
	s.log, s.next = log, log.end()
	log.readers++
}

// Next implements Feed.
func (s *Subscription) Next() (*vector.Batch, int64, error) {
	if s.failure != nil {
		return nil, 0, s.failure
	}
	c, progress, err := s.take()
	if goesOn(err) {
		s.own = max(s.own, progress)
	}
	if c == nil || c.rows.Len() == 0 {
		if s.condition.IsQuiet {
			progress = max(progress, s.lead)
		}
		s.reached = max(s.reached, progress)
		return nil, progress, err
	}
	rows := s.rowsOf(c)
	if s.Changelog && rows.Times[0] < s.reached { // It has followed others while it was quiet.
		rows, progress = notBefore(rows, s.reached), max(progress, s.reached)
	}
	if !s.Unordered {
		progress = max(progress, rows.Times[rows.Len()-1])
	}
	s.reached = max(s.reached, progress)
	return s.checkUnit(rows, progress)
}

// rowsOf returns the fields of a chunk that the query uses, with their origins.
func (s *Subscription) rowsOf(c *chunk) *vector.Batch {
	if c.stream != s.fitted {
		s.fitted, s.origin = c.stream, s.Origin(s.Name, 0, flow.RecordedDialect(c.stream))
	}
	count := c.rows.Len()
	origins, first := slices.Grow(s.origins[:0], count)[:count], s.count+1
	for i := range origins {
		if origins[i] = s.origin + vector.Origin((first + vector.Origin(i)).Line()); c.rows.RawAt(i) != "" {
			origins[i] = c.rows.Origin(i) // It tells how the record is to be read.
		}
	}
	s.origins, s.count = origins, s.count+vector.Origin(count)
	s.Stats.Read += int64(count)
	s.view.Pick(Fit(c.rows, c.stream.Fields, s.Stream.Stream), s.Shape.Fields).Origins = origins
	if s.view.Raw = c.rows.Raw; s.KeepsRejects && !s.RejectsNone {
		s.view.Raw = c.raw()
	}
	return &s.view
}

// checkUnit stops at a time that is too large. The hub may be older than the query that has given the time's unit a meaning.
func (s *Subscription) checkUnit(rows *vector.Batch, progress int64) (*vector.Batch, int64, error) {
	times, most := rows.Times, s.furthest()
	if s.Timing != plan.ByField || !s.Unordered && times[0] >= -most && times[len(times)-1] <= most {
		return rows, progress, nil
	}
	at := slices.IndexFunc(times, func(time int64) bool { return time < -most || time > most })
	if at < 0 {
		return rows, progress, nil
	}
	bad := &flow.BadRow{Time: times[at], Origin: rows.Origin(at), Fatal: true, Err: s.finerUnit(times[at])}
	s.Reject(bad)
	if s.failure = bad; at == 0 {
		return nil, 0, bad
	}
	return new(vector.Batch).View(rows, 0, at), min(progress, times[at-1]), nil
}

func (s *Subscription) take() (*chunk, int64, error) {
	if s.cursor != nil {
		if c, err := s.recall(); c != nil {
			return c, c.progress, nil
		} else if err != nil {
			return nil, 0, err
		}
	}
	if c := s.past; c != nil {
		s.past = nil
		return c, plan.MinTime, nil
	} else if s.Once && s.reached < s.lead {
		return nil, s.lead, nil
	} else if s.Once {
		return nil, 0, io.EOF
	}
	h := s.hub
	defer h.lock()()
	if s.current != nil {
		s.log.release(s.current)
		s.current = nil
	}
	if s.next == s.log.end() {
		if s.log.offer(); s.next == s.log.end() {
			s.chooseLog()
		}
	}
	log := s.log
	if h.Endless {
		s.condition = h.condition()
	}
	switch isBehind := s.next < log.end(); {
	case s.stopping && s.tookAccepted:
		return nil, 0, io.EOF
	case s.stopping && !isBehind:
		if rows := h.accepted(); rows.Len() > 0 && log.trunk == &h.sorted {
			s.tookAccepted = true
			return &chunk{rows: rows, stream: h.Stream}, max(h.progress, rows.Times[rows.Len()-1]), nil
		}
		return nil, 0, io.EOF
	case isBehind && log.chunks[s.next-log.first].before > s.own:
		return nil, log.chunks[s.next-log.first].before, nil
	case isBehind:
		s.current = log.chunks[s.next-log.first]
		s.next++
		log.noteTaken(s.current)
		s.condition.IsQuiet = false
		return s.current, s.current.progress, nil
	case h.done != nil && s.own < h.progress:
		return nil, h.progress, nil
	case h.done != nil:
		return nil, 0, h.done
	case !s.asleep:
		s.asleep, log.sleepers = true, append(log.sleepers, s)
	}
	return nil, h.progress, ErrWaiting
}

// recall returns the next rows of the history, or nil once it has caught up. Until then it holds no one back. Its progress
// leaves none of them late.
func (s *Subscription) recall() (*chunk, error) {
	h := s.hub
	unlock := h.lock()
	stream, progress, isDone := h.Stream, h.progress, s.cursor.IsDone()
	if isDone && !s.Once {
		s.attach()
	}
	if unlock(); isDone {
		s.cursor.Close()
		s.cursor = nil
		return nil, nil
	}
	rows, columns, later, err := s.cursor.Next()
	if err != nil {
		return nil, err
	}
	return &chunk{rows: Fit(rows, columns, stream), stream: stream, progress: min(progress, later)}, nil
}

// IsRecalling reports whether the feed is behind in the hub's history, and so holds no one back.
func (s *Subscription) IsRecalling() bool { return s.cursor != nil }

// Condition implements Follower.
func (s *Subscription) Condition() Condition { return s.condition }

// Follow implements Follower. A hub is quiet only if its rows may come behind its progress.
func (s *Subscription) Follow(progress int64) {
	if !s.Once {
		s.lead = progress
	}
}

// Own implements Follower.
func (s *Subscription) Own() int64 { return s.own }

// Due returns the time of the earliest row that waits out its LATENESS in the hub, or plan.Forever.
func (s *Subscription) Due() int64 {
	h := s.hub
	defer h.lock()()
	if h.timeline == nil || h.timeline.held.Len() == 0 || s.log != nil && s.log.trunk == &h.arrived {
		return plan.Forever
	}
	return h.timeline.held.Earliest()
}

// Close unsubscribes.
func (s *Subscription) Close() error {
	if s.cursor != nil {
		s.cursor.Close()
	}
	if s.wake != nil {
		s.leave()
		s.hub.account.Shrink(s.hub.bytes())
	}
	return nil
}

func (s *Subscription) leave() {
	h := s.hub
	defer h.lock()()
	if s.IsAwaited {
		h.awaiting--
	}
	if !s.Once {
		h.readers--
	}
	if s.follows() {
		h.followers--
	}
	if s.Feeds != nil {
		delete(s.Feeds.feeding, s)
	}
	if s.log != nil {
		s.detach()
	}
}

func (s *Subscription) detach() {
	log := s.log
	log.offer()
	if log.readers--; s.asleep {
		s.asleep, log.sleepers = false, slices.DeleteFunc(log.sleepers, func(other *Subscription) bool { return other == s })
	}
	if log.readers == 0 && log != log.trunk {
		log.trunk.prune(*s.Key)
	}
	for _, c := range slices.Clone(log.chunks[s.next-log.first:]) {
		log.noteTaken(c)
		log.release(c)
	}
	if s.current != nil {
		log.release(s.current)
	}
}
