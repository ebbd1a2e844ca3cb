package exec

import (
	"context"
	"errors"
	"io"
	"sort"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
)

// driver pushes the rows of one feed into the operators.
type driver struct {
	feed  source.Feed
	out   *flow.Outlet
	clock plan.Clock
	slow  bool

	rows    *vector.Batch // read, and from next on not yet pushed
	next    int
	horizon int64 // the feed's progress after those rows
	reached int64 // the latest time that has been pushed
	ended   bool
	failure error

	view vector.Batch
}

// schedule runs the sources to their end. In each round it reads the one that is furthest behind, and
// lets all go as far as that one has come. So no operator waits on more than a chunk of any input,
// and a run that fails stops at the same place in every source, however fast each was read.
func (r *run) schedule(drivers []*driver) {
	for !r.outputs.complete() {
		behind := furthestBehind(drivers)
		failure := r.env.Failure
		switch {
		case failure != nil && (behind == nil || behind.horizon > failure.Time || behind.failure != nil && behind.horizon == failure.Time):
			must(failure)
		case behind == nil:
			r.stopClock(drivers)
			return
		case behind.failure != nil:
			must(behind.failure)
		}
		r.read(behind)
		horizon := int64(plan.Forever)
		if behind = furthestBehind(drivers); behind != nil {
			if horizon = behind.horizon; r.StopAtEnd {
				r.env.Ceiling = horizon
			}
		}
		for _, d := range drivers {
			d.push(horizon, r.BatchSize)
		}
		for _, d := range drivers {
			if d.ended && r.StopAtEnd {
				d.out.Progress(min(horizon, lastRead(drivers, d.clock)))
			}
		}
		r.env.Poll()
	}
}

// furthestBehind returns the driver that has not ended with the least horizon, or nil. On a tie, one
// that has failed comes last.
func furthestBehind(drivers []*driver) (behind *driver) {
	for _, d := range drivers {
		if !d.ended && (behind == nil || d.horizon < behind.horizon || d.horizon == behind.horizon && behind.failure != nil && d.failure == nil) {
			behind = d
		}
	}
	return behind
}

func (r *run) read(d *driver) {
	if d.slow {
		r.outputs.flush()
	}
	rows, progress, err := d.feed.Next()
	switch d.rows, d.next = rows, 0; {
	case err == nil:
		d.horizon = max(d.horizon, progress)
	case r.env.Context.Err() != nil:
		must(context.Cause(r.env.Context))
	case !errors.Is(err, io.EOF):
		d.failure = err
	case r.StopAtEnd:
		d.ended = true
	default:
		d.ended = true
		d.out.End(plan.Forever)
	}
}

// push passes on the rows up to and including the instant through, and then that progress.
func (d *driver) push(through int64, size int) {
	if d.ended {
		return
	}
	if d.rows != nil {
		times := d.rows.Times
		for end := sort.Search(len(times), func(i int) bool { return times[i] > through }); d.next < end; {
			stop := min(end, d.next+size)
			d.out.Push(d.view.View(d.rows, d.next, stop))
			if d.next, d.reached = stop, times[stop-1]; stop < end {
				d.out.Progress(d.reached)
			}
		}
	}
	d.reached = max(d.reached, plan.Later(through, -1))
	d.out.Progress(through)
}

// lastRead returns the latest time that any source with the given kind of time has reached.
func lastRead(drivers []*driver, clock plan.Clock) int64 {
	last := int64(plan.Dawn)
	for _, d := range drivers {
		if d.clock == clock {
			last = max(last, d.reached)
		}
	}
	return last
}

// stopClock ends the sources whose time was not to run on.
func (r *run) stopClock(drivers []*driver) {
	for _, d := range drivers {
		d.out.End(lastRead(drivers, d.clock))
	}
	if r.env.Failure != nil && !r.outputs.complete() {
		must(r.env.Failure)
	}
}
