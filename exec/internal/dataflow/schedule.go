package dataflow

import (
	"errors"
	"slices"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// scheduler decides which of a job's sources is read next, and how far each is passed on.
type scheduler struct {
	*Job
	drivers []*driver
	// Once it has been interrupted, it reads only what has been received, and then lets go of what is held.
	isStopping, isReleasing bool
	inTail                  bool // which is short, and is written even if it is interrupted
}

// finished reports whether the output is complete, or else all sources have ended, and then ends the run.
func (s *scheduler) finished() bool {
	if s.Outputs.Complete() || furthestBehind(s.drivers) != nil {
		return s.Outputs.Complete()
	}
	if s.beginTail() {
		return false
	}
	s.stopClock()
	return true
}

// step does one round of work, and reports whether there may be more without waiting.
func (s *scheduler) step() (moved bool) {
	if s.Live {
		moved = s.stepApart()
	} else {
		moved = s.stepTogether()
	}
	// Each round reports the rows that it skips, so shards may not lag if the report is to be repeatable.
	if len(s.rejects.unreported) > 0 || s.Skip && !s.Live {
		s.Env.Drain()
		s.rejects.report()
	}
	if !s.Outputs.Complete() {
		s.Env.Poll()
	}
	return moved
}

// stepTogether reads the source that is furthest behind, and lets all go as far as that one has come.
// So no operator waits on more than a chunk of any input, and a run that fails stops at the same place
// in every source, however fast each was read.
func (s *scheduler) stepTogether() (moved bool) {
	behind := furthestBehind(s.drivers)
	if s.Env.Failure != nil || behind.failure != nil {
		if s.Env.Drain(); s.Outputs.Complete() {
			return true
		}
	}
	switch failure := s.Env.Failure; {
	case failure != nil && (behind.horizon > failure.Time || behind.waiting || behind.failure != nil && behind.horizon == failure.Time):
		diag.Must(failure)
	case behind.failure != nil:
		s.failAt(behind)
	}
	s.read(behind)
	horizon := int64(plan.Forever)
	next := furthestBehind(s.drivers)
	if next != nil {
		horizon = next.horizon
	}
	for _, d := range s.drivers {
		if !d.paused {
			d.push(horizon, s.BatchSize)
		}
	}
	s.carryPaused(horizon)
	s.carryEnded(horizon)
	return !behind.waiting || next != behind
}

// stepApart is the round for a run that has a live source, whose silence must stall only the queries
// that need it. Each source gives what it has, unless it is far ahead of all that it is merged with.
func (s *scheduler) stepApart() (moved bool) {
	for _, d := range s.drivers {
		// A hub is never left waiting, since the host may fill one stream before it turns to another.
		if _, pushed := d.feed.(*source.Subscription); !pushed && s.node.graph != nil && s.isReplaying() {
			d.waiting = true
			continue
		} else if pushed || d.isAwaited() {
			d.ahead = 0
		}
		if d.ended || s.isStopping && !d.receives || !s.isStopping && d.ahead > source.ReadAhead {
			continue
		}
		if f := d.follower(); f != nil && d.stream.IsAwaited {
			f.Follow(d.pastPeers(f))
		}
		s.read(d)
		d.push(d.horizon, s.BatchSize)
		if d.failure != nil {
			s.Env.Drain()
			s.failAt(d)
		}
		d.ahead, moved = d.ahead+d.next, moved || !d.waiting || d.next > 0
	}
	s.carryEnded(plan.Forever)
	s.settle()
	s.tellTarget()
	s.checkFailure()
	// A result must not wait for a buffer to fill, even while input never pauses.
	const longestUnflushed = 2 * time.Millisecond
	if moved && time.Since(s.Outputs.flushed) > longestUnflushed {
		s.Flush()
	}
	return moved
}

// checkFailure aborts if a bad row has stopped some query, and the output is not complete without it.
func (s *scheduler) checkFailure() {
	if s.Env.Failure == nil {
		return
	}
	if s.Env.Drain(); !s.Outputs.Complete() {
		diag.Must(s.Env.Failure)
	}
}

// lags reports whether a hub has rows that have not been taken, or with wholly, whether a source that ends has
// rows that some query waits for.
func (s *scheduler) lags(wholly bool) bool {
	return slices.ContainsFunc(s.drivers, func(d *driver) bool {
		_, pushed := d.feed.(*source.Subscription)
		return !d.ended && !d.waiting && (pushed || wholly && !d.endless && d.isAwaited())
	})
}

// furthestBehind returns the driver that has neither ended nor paused with the least horizon, or nil. On a tie, one
// that has failed comes last.
func furthestBehind(drivers []*driver) (behind *driver) {
	for _, d := range drivers {
		if !d.ended && !d.paused && (behind == nil || d.horizon < behind.horizon || d.horizon == behind.horizon && behind.failure != nil && d.failure == nil) {
			behind = d
		}
	}
	return behind
}

// carryEnded moves the sources that have ended along with the others, where time is not to run on.
func (s *scheduler) carryEnded(horizon int64) {
	for _, d := range s.drivers {
		if d.ended && s.StopAtEnd {
			d.out.Progress(min(horizon, lastRead(s.drivers, d.stream.Clock)))
		}
	}
}

// lastRead returns the latest time that any source with the given kind of time has reached.
func lastRead(drivers []*driver, clock plan.Clock) int64 {
	last := int64(plan.MinTime)
	for _, d := range drivers {
		if d.stream.Clock == clock {
			last = max(last, d.reached)
		}
	}
	return last
}

// stopClock ends the sources whose time was not to run on.
func (s *scheduler) stopClock() {
	for _, d := range s.drivers {
		d.out.End(lastRead(s.drivers, d.stream.Clock))
	}
	s.checkFailure()
}

// failAt aborts with the failure of a driver. If that is a late row, and the input ends, it first reads
// on, to tell what would let all rows in.
func (s *scheduler) failAt(d *driver) {
	if bad, ok := errors.AsType[*flow.BadRow](d.failure); ok && bad.Late && !d.endless {
		s.Flush()
		own, _ := plan.Split(s.drivers, func(other *driver) bool { return other.stream == d.stream && !other.endless })
		d.stream.Survey(s.Interrupt, s.Waker, bad, plan.Map(own, func(d *driver) source.Feed { return d.feed }))
	}
	diag.Must(d.failure)
}
