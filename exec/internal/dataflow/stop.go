package dataflow

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// receives reports whether a source is sent its rows, which are lost unless they are taken in.
func (p *Endpoints) receives(e connector.Endpoint) bool {
	from := p.Schemes.Source(e)
	return from.Live && !from.IsResumable() || !from.Live && from.MayWait(p.Disk)
}

// Listens reports whether a job that has been checked has a source that is sent rows, and never ends.
func (j *Job) Listens() bool {
	return slices.ContainsFunc(j.Script.Streams, func(stream *plan.Stream) bool {
		return slices.ContainsFunc(j.sourcesOf(stream), func(e connector.Endpoint) bool { return j.IsLive(e) && j.receives(e) })
	})
}

// StopsGently reports whether an open job has rows to take in or to let go of when it is interrupted.
func (j *Job) StopsGently() bool {
	return j.Live || slices.ContainsFunc(j.scheduler.drivers, func(d *driver) bool { return d.receives })
}

// stop ends a job that has been interrupted, and aborts with the cause of that. It returns if the job finishes meanwhile.
func (s *scheduler) stop() {
	diag.Must(context.Cause(s.Env.Context))
	if s.isStopping = true; s.StopsGently() && s.takeReceived() {
		return
	}
	if !s.Recovery.Suspend() && s.StopsGently() {
		s.releaseHeld()
	}
	diag.Must(context.Cause(s.Interrupt))
}

// takeReceived reads until no source has more that it has been sent, or for as long as one may wait for a sender that
// does not pause. It reports whether the job has finished.
func (s *scheduler) takeReceived() (finished bool) {
	const longest, lookEvery = 2 * time.Second, 2 * time.Millisecond
	isBehind := func(d *driver) bool { return d.receives && d.chain.Tracker().IsBehind() }
	isArriving := func(opened io.Closer) bool {
		door, ok := opened.(connector.Doorway)
		return ok && door.IsArriving()
	}
	for start := time.Now(); time.Since(start) < longest; {
		if s.finished() {
			return true
		}
		// It asks first, since rows may pass from where they wait to where they are found in between.
		hasMore := slices.ContainsFunc(s.opened, isArriving) || slices.ContainsFunc(s.drivers, isBehind)
		if s.step() {
			continue
		}
		if !hasMore && !s.Waker.AwaitsPipe() {
			break
		}
		s.Flush()
		s.Waker.Await(lookEvery)
	}
	s.Waker.StopPolling()
	for start := time.Now(); !s.finished(); {
		if !s.step() || time.Since(start) > longest {
			return false
		}
	}
	return true
}

// releaseHeld gives the rows that are held for order to the queries. Those that would close a window on them give no more,
// so that no partial result passes for a whole one.
func (s *scheduler) releaseHeld() {
	s.Flush()
	for i, query := range s.Script.Queries {
		if query.ClosesWindows() {
			s.Queries[i].Root.Shut()
		}
	}
	s.isReleasing = true
	for _, d := range s.drivers {
		for d.stream.Stop(); !d.ended && d.failure == nil; d.push(d.horizon, s.BatchSize) {
			d.push(d.horizon, s.BatchSize)
			s.read(d)
		}
	}
	passAll := func() {
		for _, d := range s.drivers {
			last := lastRead(s.drivers, d.stream.Clock)
			if d.out.Ceiling = max(d.out.Ceiling, last); last != plan.MinTime {
				last = plan.Later(last, 1)
			}
			d.out.Progress(last)
		}
		s.Env.Drain()
	}
	passAll()
	for _, stream := range s.retimedStreams { // Each has had all its rows before it lets go of them.
		stream.Stop()
		passAll()
	}
	for _, q := range s.Queries {
		if q.Arrivals != nil {
			s.Env.Drain()
			q.Arrivals.Settle(true, s.Now())
		}
	}
	s.Env.Drain()
	s.checkFailure()
	for _, query := range s.Script.Queries { // Merged output must wait for none that has been shut.
		if m := s.Outputs.mergers[query]; m != nil {
			m.RestAll()
		}
	}
	s.Flush()
}
