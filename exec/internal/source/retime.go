package source

import (
	"errors"
	"math"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// retimer is the operator that passes a query's rows through a timeline.
type retimer struct {
	*flow.Outlet
	timeline  *timeline
	keepsTime bool
	guard     *Tracker // has the timeline as its one partition, and keeps wild times from it; nil if none can come

	hasBacklog func() bool
	watch      stopwatch
	silence    time.Duration
}

// Retimed returns an operator that gives a query's rows new instants, and sends them to out.
// With keepsTime those are the ones that they had, so the query's progress holds for the stream. HasBacklog
// is asked of the query's sources, when it is silent.
func (s *Stream) Retimed(out *flow.Outlet, keepsTime bool, hasBacklog func() bool) flow.Operator {
	r := &retimer{Outlet: out, timeline: s.newTimeline(), keepsTime: keepsTime, hasBacklog: hasBacklog}
	s.feeders = append(s.feeders, r)
	r.timeline.track()
	if s.Endless && s.Timing == plan.ByField && !keepsTime {
		r.guard = (&Chain{Stream: s, record: s.Shape}).newTracker(func() ([]connector.Partition, error) { return nil, ErrWaiting }, nil, false)
		r.guard.addPartition(0).timeline = r.timeline
	}
	s.AddState("feeder", r)
	return out.Guard(r)
}

func (r *retimer) Push(b *vector.Batch) {
	r.watch, r.silence = stopwatch{}, 0
	if r.guard == nil {
		r.pass(r.timeline.add(b, plan.MinTime))
		return
	}
	r.guard.screen(r.guard.partitions[0], b, r.guard.Now())
	r.judge(false)
}

// judge passes on the rows that the guard has let in. With isLast, it leaves none in doubt.
func (r *retimer) judge(isLast bool) {
	t := r.guard
	if t == nil {
		return
	}
	p := t.partitions[0]
	if isLast {
		t.accept, p.idle = nil, true
	}
	t.judgeDoubts(t.Now())
	bad, _ := errors.AsType[*flow.BadRow](p.failure)
	p.failure = nil
	r.pass(t.rows, bad)
	t.rows.Truncate(0)
}

func (r *retimer) pass(ready *vector.Batch, bad *flow.BadRow) {
	r.Outlet.Push(ready)
	if bad != nil {
		r.Drop(bad)
	}
}

func (r *retimer) Progress(t int64) {
	r.judge(r.timeline.stopping)
	switch line := r.timeline; {
	case line.Timing == plan.ByWallClock:
		line.number(r.Batch)
	case line.stopping && line.Timing == plan.ByField:
		r.pass(line.add(r.Batch, plan.Later(line.newest, 1)))
	case r.keepsTime:
		r.pass(line.add(r.Batch, t))
	case line.Endless && line.Timing == plan.ByField:
		r.listen(line.Now())
	}
	r.Outlet.Progress(r.timeline.progress)
}

// listen moves the progress of a live feeder as a Tracker does that of a partition.
func (r *retimer) listen(now time.Time) {
	line, wait := r.timeline, patience
	if lap := r.watch.lap(now); lap > 0 && !r.hasBacklog() {
		r.silence += lap
	}
	progress := int64(plan.MinTime)
	if line.Unordered {
		line.forget(now)
		progress = line.watermark(line.largest, r.silence)
	}
	if line.largest == plan.MinTime {
		wait = briefPatience
	}
	for i := 0; r.silence >= wait && i < len(line.feeders); i++ {
		progress = max(progress, line.feeders[i].timeline.progress)
	}
	r.pass(line.add(r.Batch, progress))
}

func (r *retimer) End(last int64) {
	r.judge(true)
	r.pass(r.timeline.finish(math.MaxInt))
	if last != plan.Forever && !r.keepsTime {
		last = r.timeline.largest
	}
	r.Outlet.Progress(r.timeline.progress)
	r.Outlet.End(last)
}
