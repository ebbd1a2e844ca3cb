package source

import (
	"fmt"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// A row whose time is far ahead of both the clock and the stream would make all later rows late, so it is kept in doubt.
// The next row that is not shows it to be wild. If only more of its kind come, the feed is ahead as a whole.
const (
	farAhead   = longestLateness
	widestZone = 26 * time.Hour
	doubtFor   = 5 * time.Second
	fewRows    = 10 // that may be wild in a run, though no others come, in a feed that has kept to the clock
)

// doubts is what a tracker knows of the rows that its partitions have in doubt, and of a feed that is ahead.
type doubts struct {
	rows   int
	since  time.Time
	isTold bool

	ahead     int64 // the stream's newest time less the clock, when that time came; at least 0
	widestGap int64 // that has proved real while the stream was ahead
	part      vector.Batch
}

// farFrom returns the clock in the ticks of a time, and how many of those are far. A row within the LATENESS makes none late.
func (s *Stream) farFrom(now time.Time, time int64) (clock, far int64) {
	tick := s.tickOf(time)
	return now.UnixMicro() / tick, max(farAhead.Microseconds()/tick, s.MaxJump, min(s.Lateness, plan.MaxInstant/4))
}

func (s *Stream) wildRow(time int64) *flow.BadRow {
	cause := fmt.Sprintf("the time %s is far ahead of both the clock and the rest of %s", s.Spell(time), s.Name)
	return &flow.BadRow{Err: &diag.Error{Cause: cause, Hint: "mend the row, or the clock of what sent it"}}
}

// screen lets in the rows of a partition, but for those that it doubts.
func (t *Tracker) screen(p *partition, b *vector.Batch, now time.Time) {
	if !t.usesClock {
		t.let(p, b)
		return
	}
	times, newest, start := &b.Columns[t.timeColumn()], t.newest, 0
	clock, far := t.farFrom(now, newest)
	for i, time := range times.Ints {
		if time <= newest && t.doubts.rows == 0 || times.At(i).Null || time > t.furthest() {
			continue
		}
		if newest == plan.MinTime {
			clock, far = t.farFrom(now, time)
		}
		margin := far
		if newest > clock+far {
			margin = max(far, 4*t.widestGap)
		}
		switch {
		case time > plan.Later(max(newest, clock+t.ahead), margin):
			t.let(p, t.part.View(b, start, i))
			t.doubt(p, b, i, now)
			start = i + 1
			continue
		case t.doubts.rows > 0 && time <= clock+far:
			t.rejectDoubted(t.partitions...)
		case p.doubted.Len() > 0: // Among partitions that are all ahead, one may only be further on.
			t.rejectDoubted(p)
		}
		newest = max(newest, time)
	}
	if newest > t.newest {
		t.ahead = max(0, newest-clock)
	}
	t.let(p, t.part.View(b, start, b.Len()))
}

func (t *Tracker) doubt(p *partition, b *vector.Batch, i int, now time.Time) {
	if p.doubted.Len() == 0 {
		p.doubted = vector.NewBatch(t.chain.record.Kinds)
	}
	if t.doubts.rows++; t.doubts.rows == 1 {
		t.since = now
	}
	p.doubted.AppendRange(b, i, i+1)
}

// judgeDoubts decides on the rows in doubt, once they have waited, or cannot.
func (t *Tracker) judgeDoubts(now time.Time) {
	if t.doubts.rows == 0 {
		return
	}
	if t.since.IsZero() { // They have been restored.
		t.since = now
	}
	isLast := t.accept == nil && t.furthestBehind() == nil
	cannotWait := isLast || t.doubts.rows >= ReadAhead
	switch {
	case !cannotWait && (now.Sub(t.since) < doubtFor || t.hasBacklog && t.silence == 0):
	case t.isAheadAsAWhole(now):
		t.believeDoubted(now)
	case cannotWait:
		t.rejectDoubted(t.partitions...)
	case !t.isTold:
		t.isTold = true
		t.Warn("rows of " + diag.Excerpt(t.Name) + " are far ahead of the clock, and wait until more rows show whether their times are right")
	}
}

func (t *Tracker) isAheadAsAWhole(now time.Time) bool {
	var first int64
	isContradicted := false
	for _, p := range t.partitions {
		if p.doubted.Len() > 0 {
			first = p.doubted.Columns[t.timeColumn()].Ints[0]
		} else if !p.idle && p.timeline.largest != plan.MinTime {
			isContradicted = true
		}
	}
	if t.newest == plan.MinTime {
		clock, _ := t.farFrom(now.Add(widestZone), first)
		return t.doubts.rows > 1 || first <= clock
	}
	if clock, far := t.farFrom(now, t.newest); t.newest > clock+far {
		return t.doubts.rows > 1
	}
	return t.doubts.rows > fewRows && !isContradicted
}

func (t *Tracker) believeDoubted(now time.Time) {
	for _, p := range t.partitions {
		if p.doubted.Len() > 0 {
			t.wake(p) // None of them may be passed by another.
		}
	}
	for _, p := range t.partitions {
		last := t.newest
		clock, far := t.farFrom(now, last)
		for i, time := range p.doubted.Columns[t.timeColumn()].Ints {
			if i > 0 || last > clock+far {
				t.widestGap = max(t.widestGap, min(plan.Later(time, -last), plan.MaxInstant/4))
			}
			last = max(last, time)
		}
		t.let(p, p.doubted)
		p.doubted, p.idle = t.none, p.idle || p.ended
	}
	t.Warn(fmt.Sprintf("the feed of %s is taken to be ahead of the clock as a whole, at %s; rows of the present time would be late", diag.Excerpt(t.Name), t.Spell(t.newest)))
	clock, _ := t.farFrom(now, t.newest)
	t.doubts.rows, t.ahead = 0, max(0, t.newest-clock)
}

func (t *Tracker) rejectDoubted(partitions ...*partition) {
	for _, p := range partitions {
		for i, time := range p.doubted.Columns[t.timeColumn()].Ints {
			bad := p.timeline.reject(p.doubted, i, t.wildRow(time))
			if bad != nil && p.failure == nil {
				p.failure = bad
			}
		}
		t.doubts.rows, p.doubted = t.doubts.rows-p.doubted.Len(), t.none
	}
}
