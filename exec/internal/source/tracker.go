package source

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"sort"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// ReadAhead is the number of rows by which an input that may be live can run ahead of what is waited
// for. Past that it is not read, which holds its producer back.
const ReadAhead = 1 << 16

// Tracker is the Feed that merges a source's partitions, and the one place that knows their progress:
// the least of those that are active. Partitions may join, fall idle, wake and end, and none of that
// moves time back.
//
// Where rows do not carry their time, they pass as they come, still to be timed.
type Tracker struct {
	*Stream
	chain      *Chain
	accept     func() ([]connector.Partition, error) // nil when no more will join
	partitions []*partition                          // in the order of their ties
	aligner    *flow.Aligner
	marks      *Marks
	restored   bool // some partitions wait for their readers to join again

	rows, none *vector.Batch
	progress   int64
	failure    error

	heard     time.Time // when a record last came
	byClock   bool      // all are silent, so progress follows the clock
	clockFrom int64     // the progress at which that began, or plan.MinTime if there was none
	earlier   int64     // the progress of the source before a THEN
	lead      int64     // see Follow
}

type partition struct {
	connector.Partition
	records  Feed
	timeline *timeline
	port     *flow.Port
	heard    time.Time
	failure  error

	polled      bool // reading it does not block
	idle        bool // it is silent or has ended, and is carried along by the others
	ended       bool
	pastOverlap bool // for one that was restored
}

// Tracked merges the partitions that accept gives. It returns io.EOF when there will be no more.
func (c *Chain) Tracked(accept func() ([]connector.Partition, error), marks *Marks) *Tracker {
	s, record := c.Stream, c.record
	t := &Tracker{
		Stream: s, chain: c, accept: accept, marks: marks, rows: vector.NewBatch(record.Kinds), none: vector.NewBatch(record.Kinds),
		progress: plan.MinTime, clockFrom: plan.MinTime, earlier: plan.MinTime, lead: plan.MinTime,
	}
	t.aligner = flow.NewAligner(t)
	s.AddState("partitions", t)
	s.trackHeld("the merging of the partitions of ", func() int64 {
		total := t.aligner.Bytes()
		for _, p := range t.partitions {
			total += p.timeline.bytes()
		}
		return total
	})
	return t
}

// Take implements flow.Aligned.
func (t *Tracker) Take(_ int, b *vector.Batch, start, end int) {
	t.rows.AppendRange(b, start, end)
	t.Progress(b.Times[end-1])
}

// Progress implements flow.Aligned.
func (t *Tracker) Progress(time int64) { t.progress = max(t.progress, time) }

// End implements flow.Aligned. No port ever ends: its partition's going leaves it idle.
func (t *Tracker) End(int64) {}

// Unheard reports whether the source is idle without ever having had a time for the clock to move on.
func (t *Tracker) Unheard() bool { return t.byClock && t.clockFrom == plan.MinTime }

// Follow gives the progress that an Unheard source takes on, so that it holds nothing back.
func (t *Tracker) Follow(progress int64) { t.lead = progress }

// Next implements Feed.
func (t *Tracker) Next() (*vector.Batch, int64, error) {
	if t.failure != nil {
		return nil, 0, t.failure
	}
	t.rows.Truncate(0)
	now := t.Now()
	if t.heard.IsZero() {
		t.heard = now
		for _, p := range t.partitions { // They have been restored.
			p.heard = now
			p.port.Progress(p.timeline.progress)
		}
	}
	moved := t.admit(now)
	behind := t.furthestBehind()
	for _, p := range t.partitions {
		switch {
		case p.ended && p.timeline.jumped.Len() > 0 && t.failure == nil: // It was restored, and its reader has not come back.
			if bad := t.giveUpJump(p); bad != nil {
				t.failure = bad
			}
		case p.ended || p.records == nil || t.failure != nil:
		case p == behind || p.polled && p.port.Waiting() < ReadAhead:
			moved = t.read(p, now) || moved
		default:
			p.heard = now // It is not silent: it is not being asked.
		}
	}
	t.carryIdle(now)
	t.dropEnded()
	if t.accept == nil && len(t.partitions) == 0 {
		t.failure = cmp.Or(t.failure, io.EOF)
	}
	if !moved && t.failure == nil {
		return t.rows, t.progress, ErrWaiting
	}
	return t.rows, t.progress, nil
}

// admit adds the partitions that have joined, and reports whether there were any.
func (t *Tracker) admit(now time.Time) bool {
	if t.accept == nil {
		return false
	}
	joined, err := t.accept()
	for _, source := range joined {
		p := t.partitionFor(source)
		p.Partition, p.records, p.heard = source, t.chain.Records(source, t.marks), now
		_, p.polled = source.Reader.(polledReader)
		if records, ok := p.records.(*link); ok {
			records.leading = !p.pastOverlap
		}
	}
	if t.restored && !errors.Is(err, ErrWaiting) { // Those that exist at the start all come at once.
		t.restored = false
		for _, p := range t.partitions {
			if p.records == nil {
				p.ended, p.idle = true, true
			}
		}
	}
	if errors.Is(err, io.EOF) {
		t.accept = nil
	} else if !goesOn(err) {
		t.failure = err
	}
	return !errors.Is(err, ErrWaiting)
}

// partitionFor returns the restored partition that waits for a reader, or else a new one.
func (t *Tracker) partitionFor(source connector.Partition) *partition {
	order := func(p *partition) int {
		return cmp.Or(cmp.Compare(p.Number, source.Number), cmp.Compare(p.Name, source.Name))
	}
	for i := 0; t.restored && i < len(t.partitions); i++ {
		if p := t.partitions[i]; order(p) == 0 && p.records == nil && !p.ended {
			return p
		}
	}
	at := sort.Search(len(t.partitions), func(i int) bool { return order(t.partitions[i]) > 0 })
	t.partitions = slices.Insert(t.partitions, at, &partition{timeline: t.newTimeline(), port: t.aligner.Insert(at, t.Kinds)})
	return t.partitions[at]
}

// furthestBehind returns the active partition with the least progress, or nil.
func (t *Tracker) furthestBehind() (behind *partition) {
	for _, p := range t.partitions {
		if !p.idle && (behind == nil || p.port.Reached() < behind.port.Reached()) {
			behind = p
		}
	}
	return behind
}

// read reads a partition once, and reports whether it gave anything. A failure ends the source only
// when its partition is read again, after the others have caught up with the rows before it.
func (t *Tracker) read(p *partition, now time.Time) bool {
	t.failure = p.failure
	if t.failure != nil {
		return true
	}
	b, _, err := p.records.Next()
	switch {
	case errors.Is(err, ErrWaiting):
		p.idle = p.idle || t.IdleTimeout > 0 && now.Sub(p.heard) >= t.IdleTimeout
		return false
	case errors.Is(err, io.EOF):
		if bad := t.giveUpJump(p); bad != nil {
			p.failure = bad
			return true
		}
		p.ended, p.idle, t.failure = true, true, p.Close()
	case err != nil:
		p.failure = err
	case t.Timing != plan.ByField:
		t.rows.AppendRange(b, 0, b.Len())
	case b.Len() > 0:
		t.carry(p, t.progress)
		p.idle, p.heard, t.heard, t.byClock = false, now, now, false
		p.add(b, plan.MinTime)
	}
	return true
}

// giveUpJump lets a jump count towards the next only where partitions come and go. Among those that are
// there from the start, which row is next would depend on how they were read.
func (t *Tracker) giveUpJump(p *partition) *flow.BadRow {
	t.jumpedLast = t.jumpedLast || t.accept != nil && p.timeline.jumped.Len() > 0
	return p.timeline.giveUpJump()
}

func (p *partition) add(b *vector.Batch, promised int64) {
	ready, bad := p.timeline.add(b, promised)
	if bad != nil {
		p.failure = bad
	}
	if ready.Len() > 0 {
		p.port.Push(ready)
	}
	p.port.Progress(p.timeline.progress)
}

// carry brings a partition up to some progress, so that any row of it before that is late.
// An idle one holds nothing back once the rows that waited out their LATENESS are gone.
func (t *Tracker) carry(p *partition, progress int64) {
	if p.ended && t.accept == nil { // Nothing can still come before its rows.
		progress = max(progress, p.timeline.largest)
	}
	if t.Timing == plan.ByField && progress > p.timeline.progress {
		p.add(t.none, progress)
	}
	if p.idle && p.timeline.held.Len() == 0 {
		p.port.Rest()
	}
}

// carryIdle moves the idle partitions along with the active ones or, if there are none, with the clock.
func (t *Tracker) carryIdle(now time.Time) {
	behind, target := t.furthestBehind(), t.progress
	if behind != nil {
		target = behind.port.Reached()
	} else {
		for _, p := range t.partitions {
			target = max(target, p.timeline.progress)
		}
		target = t.idleProgress(target, now)
	}
	for _, p := range t.partitions {
		if p.idle && !p.port.Resting() {
			t.carry(p, target)
		}
	}
	if behind == nil {
		t.Progress(target)
	}
}

// idleProgress returns the progress of a source that has no active partition, and had reached from.
func (t *Tracker) idleProgress(from int64, now time.Time) int64 {
	silence := now.Sub(t.heard) - t.IdleTimeout
	if t.IdleTimeout == 0 || t.Timing != plan.ByField || silence < 0 {
		return from
	}
	if !t.byClock {
		t.byClock, t.clockFrom = true, max(from, t.earlier)
	}
	if t.Unheard() {
		return max(from, t.lead)
	}
	return max(from, plan.Later(t.clockFrom, silence.Microseconds()/t.Clock.Tick))
}

func (t *Tracker) dropEnded() {
	for i, p := range slices.Backward(t.partitions) {
		if p.ended && p.port.Waiting() == 0 && p.timeline.held.Len() == 0 {
			t.partitions = slices.Delete(t.partitions, i, i+1)
			t.aligner.Remove(i)
		}
	}
}

// Close closes the partitions that are still open.
func (t *Tracker) Close() error {
	var all []error
	for _, p := range t.partitions {
		if !p.ended && p.records != nil {
			all = append(all, p.Close())
		}
	}
	return errors.Join(all...)
}
