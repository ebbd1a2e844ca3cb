package exec

import (
	"slices"
	"time"

	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// finished reports whether the output is complete, or else all sources have ended, and then ends the run.
func (r *run) finished() bool {
	if !r.outputs.complete() && furthestBehind(r.drivers) == nil {
		r.stopClock(r.drivers)
		return true
	}
	return r.outputs.complete()
}

// step does one round of work, and reports whether there may be more without waiting.
func (r *run) step() (moved bool) {
	if r.live {
		moved = r.stepApart(r.drivers)
	} else {
		moved = r.stepTogether(r.drivers)
	}
	// Each round reports the rows that it skips, so shards may not lag if the report is to be repeatable.
	if len(r.unreported) > 0 || r.Skip && !r.live {
		r.env.Drain()
		r.reportSkipped()
	}
	if !r.outputs.complete() {
		r.env.Poll()
	}
	return moved
}

// stepTogether reads the source that is furthest behind, and lets all go as far as that one has come.
// So no operator waits on more than a chunk of any input, and a run that fails stops at the same place
// in every source, however fast each was read.
func (r *run) stepTogether(drivers []*driver) (moved bool) {
	behind := furthestBehind(drivers)
	if r.env.Failure != nil || behind.failure != nil {
		if r.env.Drain(); r.outputs.complete() {
			return true
		}
	}
	switch failure := r.env.Failure; {
	case failure != nil && (behind.horizon > failure.Time || behind.waiting || behind.failure != nil && behind.horizon == failure.Time):
		must(failure)
	case behind.failure != nil:
		r.failAt(behind)
	}
	r.read(behind)
	horizon := int64(plan.Forever)
	next := furthestBehind(drivers)
	if next != nil {
		horizon = next.horizon
	}
	for _, d := range drivers {
		d.push(horizon, r.BatchSize)
	}
	r.carryEnded(drivers, horizon)
	return !behind.waiting || next != behind
}

// stepApart is the round for a run that has a live source, whose silence must stall only the queries
// that need it. Each source gives what it has, unless it is far ahead of all that it is merged with.
func (r *run) stepApart(drivers []*driver) (moved bool) {
	for _, d := range drivers {
		// A hub is never left waiting, since the host may fill one stream before it turns to another.
		if _, pushed := d.feed.(*source.Subscription); pushed || d.isAwaited() {
			d.ahead = 0
		}
		if d.ended || d.ahead > source.ReadAhead {
			continue
		}
		if d.unheard() {
			d.tracker.Follow(d.pastPeers())
		}
		r.read(d)
		d.push(d.horizon, r.BatchSize)
		if d.failure != nil {
			r.env.Drain()
			r.failAt(d)
		}
		d.ahead, moved = d.ahead+d.next, moved || !d.waiting || d.next > 0
	}
	r.carryEnded(drivers, plan.Forever)
	r.checkFailure()
	// A result must not wait for a buffer to fill, even while input never pauses.
	const longestUnflushed = 2 * time.Millisecond
	if moved && time.Since(r.outputs.flushed) > longestUnflushed {
		r.flush()
	}
	return moved
}

// checkFailure aborts if a bad row has stopped some query, and the output is not complete without it.
func (r *run) checkFailure() {
	if r.env.Failure == nil {
		return
	}
	if r.env.Drain(); !r.outputs.complete() {
		must(r.env.Failure)
	}
}

// flush lets readers see all that the input so far has released.
func (r *run) flush() {
	r.env.Drain()
	r.reportSkipped()
	r.outputs.flush()
}

func (r *run) findPeers() {
	for _, query := range r.script.Queries {
		if !r.isOutput(query) {
			continue
		}
		streams := r.upstream(query)
		needed, _ := plan.Split(r.drivers, func(d *driver) bool { return slices.Contains(streams, d.stream) })
		for _, d := range needed {
			d.peers = append(d.peers, needed)
		}
	}
}

// isAwaited reports whether some query has no input that is further behind than d.
func (d *driver) isAwaited() bool {
	return slices.ContainsFunc(d.peers, func(peers []*driver) bool {
		return !slices.ContainsFunc(peers, func(peer *driver) bool {
			return !peer.ended && peer.stream.Clock == d.stream.Clock && peer.horizon < d.horizon
		})
	})
}

func (d *driver) unheard() bool { return d.tracker != nil && d.tracker.Unheard() }

// pastPeers returns the least progress at which d holds back none of the sources it is merged with.
func (d *driver) pastPeers() int64 {
	progress := int64(plan.MinTime)
	for _, peers := range d.peers {
		heard, _ := plan.Split(peers, func(peer *driver) bool { return peer.stream.Clock == d.stream.Clock && !peer.unheard() })
		if behind := furthestBehind(heard); behind != nil {
			heard = []*driver{behind}
		}
		for _, peer := range heard {
			if peer.horizon != plan.MinTime {
				progress = max(progress, plan.Later(peer.horizon, 1))
			}
		}
	}
	return progress
}

// wait writes out what is complete, and sleeps until there may be input, or the clock has moved, or
// the longest time has passed unless that is 0. It reports whether there may be input.
func (r *run) wait(longest time.Duration) (woken bool) {
	if r.flush(); r.outputs.complete() || r.env.Failure != nil {
		return true
	}
	if r.followsClock {
		longest = 5 * time.Millisecond
	}
	var expired <-chan time.Time
	if longest > 0 {
		timer := time.NewTimer(longest)
		defer timer.Stop()
		expired = timer.C
	}
	r.env.Aside(func() {
		select {
		case <-r.waker.Ready:
			woken = true
		case <-expired:
		case <-r.interrupt.Done():
		}
	})
	return woken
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

// carryEnded moves the sources that have ended along with the others, where time is not to run on.
func (r *run) carryEnded(drivers []*driver, horizon int64) {
	for _, d := range drivers {
		if d.ended && r.StopAtEnd {
			d.out.Progress(min(horizon, lastRead(drivers, d.stream.Clock)))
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
func (r *run) stopClock(drivers []*driver) {
	for _, d := range drivers {
		d.out.End(lastRead(drivers, d.stream.Clock))
	}
	r.checkFailure()
}
