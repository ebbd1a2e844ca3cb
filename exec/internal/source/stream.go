package source

import (
	"slices"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Stream is the shape of a stream's records, and how they are timed.
type Stream struct {
	Shape
	*plan.Stream
	Now  func() time.Time
	Warn func(message string)

	// Endless says that its source never ends, and that the clock may tell which partitions are quiet and which times wild.
	Endless bool
	// Unordered has it pass rows on as they come, and learn its lateness. Its progress is then a watermark, which a row may be behind.
	Unordered bool
	// IsAwaited says that some query waits for its progress.
	IsAwaited bool
	// Pauses has its sources give ErrPaused at their end, for as long as it is set.
	Pauses bool

	newest int64 // the largest time that has been let in
	learner
	// The last row of a live source's partition jumped. If the next row, in another, does too, then time really has.
	jumpedLast bool
	stopping   bool
	carried    int64 // see CarryTo

	feeders []*retimer

	states []namedState
	kinds  map[string]int

	// These are set by Restore.
	Restored     []*flow.Outlet // to be resumed
	LatestHeld   int64          // the latest time of any row that was restored
	HasUntimed   bool           // some have no instant yet: those of INSERT … VALUES, or ones that are far ahead
	Lacking      []int          // the fields that some were saved without, here or by an earlier run
	LacksThrough int64          // the latest time of those
	savedFields  []savedField
}

// NewStream returns a stream that is in order.
func NewStream(shape Shape, stream *plan.Stream, now func() time.Time) *Stream {
	return &Stream{Shape: shape, Stream: stream, Now: now, newest: plan.MinTime, carried: plan.MinTime}
}

// Whole returns the shape that has all fields of a stream.
func Whole(env *flow.Env, stream *plan.Stream, now func() time.Time) *Stream {
	return NewStream(NewShape(env, nil, stream.Fields, slices.Repeat([]bool{true}, len(stream.Fields))), stream, now)
}

// NewOutlet returns one for the stream's rows, in such order as they have.
func (s *Stream) NewOutlet() *flow.Outlet {
	out := flow.NewOutlet(s.Env, s.Kinds, s.BatchSize)
	out.Unordered = s.Unordered
	return out
}

// Spell returns a time as a script would write it.
func (s *Stream) Spell(time int64) string { return plan.Literal(s.Clock.Type, types.Value{N: time}) }

// Stop has the stream's sources read no more, give the rows that they hold, and end.
func (s *Stream) Stop() { s.stopping = true }

func (s *Stream) timeColumn() int { return slices.Index(s.Shape.Fields, s.TimeField) }

// trackHeld counts rows that wait for their turn against the limit on memory.
func (s *Stream) trackHeld(holder string, bytes func() int64, excused func(int64) int64) {
	pos, name, mend := s.Pos, holder+s.Name, flow.BoundIt
	if s.Lateness == plan.Forever {
		pos, name, mend = diag.Pos{}, "the LATENESS UNBOUNDED of "+s.Name, "declare a shorter LATENESS, sort the input beforehand"
	}
	s.TrackYielding(pos, func() string { return name }, mend, bytes, excused)
}
