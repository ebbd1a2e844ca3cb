package source

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// How long a quiet partition holds the others back, unless idle_timeout says.
const (
	briefPatience = time.Second // if it has never sent a row, or feeds a relation
	patience      = time.Minute
	// The user is told of one that has done so for this long, and of no other for a patience after that.
	tellAfter = 10 * time.Second
)

// hearing is how long a partition has given nothing. Time counts as silence only while the run listens, and is
// known to be caught up with it.
type hearing struct {
	isSilent bool // it has just been asked, and had nothing
	isBehind bool
	silence  time.Duration
	waited   time.Duration // caught up or not
}

// quiet is the same for a whole source, and what moves its time when no partition does.
type quiet struct {
	isFinite   bool // so it has a backlog until it ends
	watch      stopwatch
	silence    time.Duration
	hasBacklog bool

	byClock   bool  // all are idle, so progress follows the clock
	clockFrom int64 // the progress at which that began, or plan.MinTime if there was none
	earlier   int64 // the progress of the source before a THEN
	lead      int64 // see Follow

	holder *partition // that keeps rows of others waiting; may be nil
	told   time.Time
}

// hear wakes a partition that has given rows.
func (t *Tracker) hear(p *partition) {
	p.hearing, t.silence, t.byClock = hearing{isBehind: t.isBehind(p)}, 0, false
	t.wake(p)
}

func (t *Tracker) wake(p *partition) {
	t.carry(p, t.progress)
	p.idle = false
	p.port.Progress(p.timeline.progress)
}

func (t *Tracker) isBehind(p *partition) bool {
	return t.usesClock && (t.isFinite || p.Behind != nil && p.Behind())
}

// listen adds the time since the last call to the silence of those that have had nothing.
func (t *Tracker) listen(now time.Time, moved bool) {
	lap := t.watch.lap(now)
	t.hasBacklog = false
	for _, p := range t.partitions {
		if p.isSilent && (lap > 0 || p.isBehind) {
			p.isBehind, p.waited = t.isBehind(p), p.waited+lap
			switch {
			case !p.isBehind:
				p.silence += lap
				p.idle = p.idle || p.silence >= t.patience(p.timeline.largest)
			case p.idle:
				t.wake(p)
			}
		}
		t.hasBacklog = t.hasBacklog || p.isBehind
	}
	if !moved && !t.hasBacklog {
		t.silence += lap
	}
}

// patience returns how long a partition or a source that has come to some time may be silent, and hold others back.
func (t *Tracker) patience(largest int64) time.Duration {
	switch {
	case t.IdleTimeout > 0:
		return t.IdleTimeout
	case !t.usesClock:
		return plan.Forever
	case largest == plan.MinTime || t.Changelog:
		return briefPatience
	}
	return patience
}

// idleProgress returns the progress of a source that has no active partition, and had reached from.
func (t *Tracker) idleProgress(from int64) int64 {
	if t.Unordered {
		from = max(from, t.watermark(t.newest, t.silence))
	}
	overdue := t.silence - t.patience(t.newest)
	switch {
	case t.Timing != plan.ByField || overdue < 0:
		return from
	case t.IdleTimeout == 0 && t.followsLog() && t.newest != plan.MinTime: // Its last commit is whole by now.
		return max(from, t.lead, t.newest+1)
	case t.IdleTimeout == 0:
		return max(from, t.lead)
	case !t.byClock:
		t.byClock, t.clockFrom = true, max(from, t.earlier)
	}
	if t.clockFrom == plan.MinTime {
		return max(from, t.lead)
	}
	return max(from, plan.Later(t.clockFrom, t.ticks(overdue)))
}

// Pace returns how often it is worth asking a quiet source how long it has been so, since each partition is looked at. The tracker may be nil.
func (t *Tracker) Pace() time.Duration {
	const forEach, longest = 40 * time.Microsecond, 400 * time.Millisecond // which the stopwatch still heeds
	if t == nil {
		return 0
	}
	return min(longest, forEach*time.Duration(len(t.partitions)))
}

// IsBehind reports whether some partition has rows that have not been read. The tracker may be nil.
func (t *Tracker) IsBehind() bool {
	return t != nil && slices.ContainsFunc(t.partitions, func(p *partition) bool { return !p.ended && p.Behind != nil && p.Behind() })
}

// Condition implements Follower.
func (t *Tracker) Condition() Condition {
	c := Condition{
		Lateness: t.Delay(), HasBacklog: t.hasBacklog, HasPaused: t.silence >= briefPatience,
		IsQuiet: t.silence >= t.patience(t.newest) && t.doubts.rows == 0 && (t.IdleTimeout == 0 || t.byClock && t.clockFrom == plan.MinTime),
	}
	if t.holder != nil {
		c.HeldBy = diag.Redact(cmp.Or(t.holder.Name, t.Name))
	}
	return c
}

// Follow implements Follower.
func (t *Tracker) Follow(progress int64) { t.lead = progress }

// Own implements Follower.
func (t *Tracker) Own() int64 {
	if t.byClock && t.clockFrom != plan.MinTime {
		return t.progress
	}
	return min(t.progress, t.newest)
}

// noteHolder is given the partition that is furthest behind, if any is active.
func (t *Tracker) noteHolder(p *partition, now time.Time) {
	if t.holder = nil; p == nil || !t.usesClock || !t.IsAwaited || p.waited == 0 || max(t.newest, plan.Later(t.lead, -1)) <= p.timeline.largest {
		return
	}
	if t.holder = p; p.waited < tellAfter || !t.told.IsZero() && now.Sub(t.told) < patience {
		return
	}
	t.told = now
	why := fmt.Sprintf("has been silent for %v; the others go on without it after %v, or the idle_timeout that you set", p.silence.Round(time.Second), t.patience(p.timeline.largest))
	if p.isBehind {
		why = fmt.Sprintf("has given nothing for %v, and may have rows that cannot be read yet", p.waited.Round(time.Second))
	}
	t.Warn("the time of " + diag.Excerpt(t.Name) + " is held back by " + diag.Quote(t.Condition().HeldBy) + ", which " + why)
}

// Partitions describes those that have not ended. The tracker may be nil.
func (t *Tracker) Partitions() (all []job.Partition) {
	for i := 0; t != nil && i < len(t.partitions); i++ {
		if p := t.partitions[i]; !p.ended {
			name := diag.Redact(cmp.Or(p.Name, strconv.Itoa(p.Number)))
			all = append(all, job.Partition{
				Stream: t.Stream.Stream, Name: name, Newest: p.timeline.largest, Progress: p.port.Reached(), Silence: p.silence, IsQuiet: p.idle, HoldsBack: p == t.holder,
			})
		}
	}
	return all
}
