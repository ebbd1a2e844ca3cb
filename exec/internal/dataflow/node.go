package dataflow

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
)

const (
	// timeSlice is how long a job goes on in one round, once it has taken what its hubs have for it.
	timeSlice = 2 * time.Millisecond
	// A job looks at the clock this often if that moves its time, and less often if it only tells how long a source has been silent.
	clockEvery  = 5 * time.Millisecond
	listenEvery = 50 * time.Millisecond
	reportEvery = 100 * time.Millisecond
)

// node is a job's place in a graph. It is zero for a job that is part of none.
type node struct {
	graph  *Graph
	cancel context.CancelCauseFunc

	// These belong to the graph's mutex.
	joined, listed, stepping bool
	yields                   bool // it has kept others from the tables, and sits out a round
	level                    int
	woken                    reason
	began                    time.Time // its step
	behindSince              time.Time // zero if its last step left nothing in its hubs
	draining, frozen         int       // the holds that it works toward, and that it has reached
	reports                  bool      // at the end of its next step

	isAside   atomic.Bool
	isTimed   atomic.Bool // its timer has been set again
	hasTables bool
	timer     *time.Timer
	unwatch   []func() bool
}

// Cancel has the job end, with a cause. Any goroutine may call it.
func (j *Job) Cancel(cause error) { j.node.cancel(cause) }

// Reads reports whether a hub is one of the job's.
func (j *Job) Reads(hub *source.Hub) bool {
	return slices.Contains(slices.Collect(maps.Values(j.Hubs)), hub)
}

// Do does work on a job that has not joined its graph, such as opening it. If ctx is done first, so is the job.
func (j *Job) Do(ctx context.Context, work func()) error {
	stop := context.AfterFunc(ctx, func() { j.Cancel(context.Cause(ctx)) })
	err := j.attempt(func() {
		j.takeTables()
		work()
	})
	j.measure()
	if j.yieldTables(); !stop() {
		return context.Cause(ctx)
	}
	return err
}

// attempt returns what stopped some work, if anything did.
func (*Job) attempt(work func()) (err error) {
	defer diag.Contain(&err)
	return diag.CatchAbort(work)
}

// measure brings the peak of the job's state up to date, unless another is changing the tables that are part of it.
func (j *Job) measure() {
	if j.node.hasTables || !j.SharesTables {
		_ = j.attempt(j.Env.Measure) // After a fault of the engine, state may be in no shape to tell its size.
	}
}

// Subscribe starts the job's reading of its hubs, as joining the graph does.
func (j *Job) Subscribe() {
	for _, d := range j.scheduler.drivers {
		if subscription, ok := d.feed.(*source.Subscription); ok {
			subscription.Start(func() { j.node.graph.wake(j, byHub) })
		}
	}
}

// step does the job's share of a round. It returns why the job needs another even if nothing wakes it, or else
// that it has ended. With drains, the graph is working toward a hold.
func (j *Job) step(why reason, drains, reports bool) (again reason, ended bool) {
	err := j.attempt(func() {
		diag.Must(context.Cause(j.Env.Context))
		if again, ended = j.advance(why, drains, reports); ended {
			j.Recovery.Finish()
		}
	})
	if ended = ended || err != nil; ended {
		j.End(err)
	}
	j.yieldTables()
	return again, ended
}

func (j *Job) advance(why reason, drains, reports bool) (again reason, ended bool) {
	s, start := &j.scheduler, time.Now()
	if !j.Live && (drains || j.isReplaying()) {
		if j.Flush(); drains {
			return byInput, false
		}
		return asleep, false
	}
	for !s.finished() {
		if j.Interrupt.Err() != nil && !s.inTail {
			s.stop()
			break
		}
		moved := s.step()
		if moved {
			why = byInput
		}
		isOver := time.Since(start) > timeSlice
		rests := !moved || (drains || isOver) && !s.lags(drains)
		if rests && (!moved || drains) && !j.Outputs.Complete() {
			j.Flush()
		}
		j.Recovery.AtRest(!moved)
		switch {
		case j.Outputs.Complete() || j.Env.Failure != nil: // The next pass ends the job.
		case rests:
			return j.rest(moved, reports || why == byTimer && j.clockEvery == 0), false
		case isOver && j.node.isAside.Load(): // It may have the tables, and others their turn.
			return byHub, false
		}
	}
	return asleep, j.Recovery.MayEnd()
}

func (j *Job) isReplaying() bool { return j.node.graph.isReplaying.Load() }

// Wake has the job stepped. Any goroutine may call it.
func (j *Job) Wake() { j.node.graph.wake(j, byInput) }

// CatchUp has an open job take the rows that its hubs have stored, before it joins its graph. Those must be held.
func (j *Job) CatchUp() {
	j.Subscribe()
	for j.scheduler.step() && !j.Outputs.Complete() {
		diag.Must(context.Cause(j.Env.Context))
	}
	j.Env.Drain()
}

// IsToRecall reports whether a job that has not been stepped is to start with the rows that its hubs have stored.
func (j *Job) IsToRecall() bool { return j.Recalls && j.node.began.IsZero() }

// OpenInherited opens the sinks that Open has left. If that fails, so does the job's first step.
func (j *Job) OpenInherited() {
	if err := j.attempt(j.Outputs.openInherited); err != nil {
		j.Cancel(err)
	}
}

// IsRecalling reports whether the job is behind in the history of a hub.
func (j *Job) IsRecalling() bool {
	return slices.ContainsFunc(j.scheduler.drivers, func(d *driver) bool {
		subscription, ok := d.feed.(*source.Subscription)
		return ok && subscription.IsRecalling()
	})
}

// rest ends a step that has left no row behind. An idle job costs nothing, once its report is up to date.
func (j *Job) rest(hasMore, reports bool) (again reason) {
	if reports && !j.Restless {
		j.report()
	}
	if hasMore {
		return byInput
	}
	wait := j.clockEvery
	for i := 0; wait > 0 && i < len(j.scheduler.drivers); i++ {
		wait = max(wait, j.scheduler.drivers[i].chain.Tracker().Pace())
	}
	if wait == 0 && (!reports || j.Restless || j.scheduler.isUnsettled()) {
		wait = reportEvery
	}
	switch n := &j.node; {
	case wait == 0:
	case n.timer == nil:
		n.timer = time.AfterFunc(wait, func() {
			n.isTimed.Store(false)
			n.graph.wake(j, byTimer)
		})
	case !n.isTimed.Swap(true):
		n.timer.Reset(wait)
	}
	return asleep
}

// heedClock has the job stepped at least so often.
func (j *Job) heedClock(every time.Duration) { j.clockEvery = min(cmp.Or(j.clockEvery, every), every) }

func (j *Job) reportLately() {
	if time.Since(j.watched) >= reportEvery {
		j.report()
	}
}

func (j *Job) report() {
	if j.watched = time.Now(); j.Report != nil {
		j.Report()
	}
}

// aside implements flow.Env.Aside. The rounds go on meanwhile, and other jobs can use the tables.
func (j *Job) aside(wait func()) {
	if g := j.node.graph; g != nil {
		if j.Env.OnPoll != nil {
			j.Env.OnPoll()
		}
		j.yieldTables()
		g.mutex.Lock()
		g.setAside(j)
		g.mutex.Unlock()
	}
	wait()
	j.takeTables()
}

// End closes a job of a graph, and tells Ended. The graph does so for one that has joined it.
func (j *Job) End(cause error) {
	if j.Failed != nil && cause != nil {
		j.Failed(cause)
	}
	if cause == nil || j.Interrupt.Err() != nil {
		cause = cmp.Or(j.attempt(j.trial.accept), cause)
	}
	closing := j.attempt(j.rejects.report)
	for _, d := range j.scheduler.drivers {
		j.scheduler.letGo(d)
	}
	j.measure()
	j.yieldTables()
	closing = cmp.Or(closing, j.attempt(func() { diag.Must(j.Close()) }))
	for _, stop := range j.node.unwatch {
		stop()
	}
	if j.node.timer != nil {
		j.node.timer.Stop()
	}
	j.Ended(cause, closing)
	j.Cancel(nil)
}
