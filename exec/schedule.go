package exec

import (
	"slices"
	"time"

	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/plan"
)

// schedule runs the sources until they end, or the output is complete.
func (r *run) schedule(drivers []*driver) {
	round := r.stepTogether
	if r.live {
		r.findPeers(drivers)
		round = r.stepApart
	}
	for !r.outputs.complete() {
		if furthestBehind(drivers) == nil {
			r.stopClock(drivers)
			return
		}
		moved := round(drivers)
		r.reportSkipped()
		if !moved && !r.outputs.complete() {
			r.wait()
		}
		r.env.Poll()
	}
}

// stepTogether reads the source that is furthest behind, and lets all go as far as that one has come.
// So no operator waits on more than a chunk of any input, and a run that fails stops at the same place
// in every source, however fast each was read.
func (r *run) stepTogether(drivers []*driver) (moved bool) {
	behind := furthestBehind(drivers)
	switch failure := r.env.Failure; {
	case failure != nil && (behind.horizon > failure.Time || behind.waiting || behind.failure != nil && behind.horizon == failure.Time):
		must(failure)
	case behind.failure != nil:
		must(behind.failure)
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
		if d.isAwaited() {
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
		must(d.failure)
		d.ahead, moved = d.ahead+d.next, moved || !d.waiting || d.next > 0
	}
	r.carryEnded(drivers, plan.Forever)
	if r.env.Failure != nil && !r.outputs.complete() {
		must(r.env.Failure)
	}
	// A result must not wait for a buffer to fill, even while input never pauses.
	const longestUnflushed = 2 * time.Millisecond
	if moved && time.Since(r.outputs.flushed) > longestUnflushed {
		r.outputs.flush()
	}
	return moved
}

func (r *run) findPeers(drivers []*driver) {
	for _, query := range r.script.Queries {
		if !r.isOutput(query) {
			continue
		}
		streams := r.upstream(query)
		needed, _ := plan.Split(drivers, func(d *driver) bool { return slices.Contains(streams, d.stream) })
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
	progress := int64(plan.Dawn)
	for _, peers := range d.peers {
		heard, _ := plan.Split(peers, func(peer *driver) bool { return peer.stream.Clock == d.stream.Clock && !peer.unheard() })
		if behind := furthestBehind(heard); behind != nil {
			heard = []*driver{behind}
		}
		for _, peer := range heard {
			if peer.horizon != plan.Dawn {
				progress = max(progress, plan.Later(peer.horizon, 1))
			}
		}
	}
	return progress
}

// wait writes out what is complete, and sleeps until there may be input, or the clock has moved.
func (r *run) wait() {
	r.outputs.flush()
	const clockEvery = 5 * time.Millisecond
	pause := watchEvery
	if slices.ContainsFunc(r.script.Streams, func(s *plan.Stream) bool { return s.Timing == plan.ByWallClock || s.IdleTimeout > 0 }) {
		pause = clockEvery
	}
	timer := time.NewTimer(pause)
	defer timer.Stop()
	select {
	case <-r.waker.Ready:
	case <-timer.C:
	case <-r.env.Context.Done():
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
	last := int64(plan.Dawn)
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
	if r.env.Failure != nil && !r.outputs.complete() {
		must(r.env.Failure)
	}
}
