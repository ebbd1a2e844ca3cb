package source

import (
	"fmt"

	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// ErrPaused stands in for the io.EOF of a stream that Pauses. It is an ErrWaiting, so the rows that wait out their
// LATENESS stay where they are, for a later run to find.
var ErrPaused = fmt.Errorf("%w, which a later run may have", ErrWaiting)

// CarryTo has a stream that has paused follow others to a time, less its LATENESS. It returns the progress that its feed
// is then to make.
func (s *Stream) CarryTo(time int64) int64 {
	s.carried = max(s.carried, s.progressAt(time))
	return s.carried
}

// pausesAtEnd reports whether the end of the feed that is being read is only a pause.
func (c *Chain) pausesAtEnd() bool { return c.Pauses && len(c.feeds) == 1 }

// staysPaused reports whether the chain is not to read on. A record with no end waits, unless time is carried past it.
func (c *Chain) staysPaused() bool {
	return c.pausesAtEnd() && (c.isDry || c.isBeforeUnended && c.carried == plan.MinTime)
}

func (c *Chain) pause() (*vector.Batch, int64, error) {
	return vector.NewBatch(c.record.Kinds), c.carried, ErrPaused
}
