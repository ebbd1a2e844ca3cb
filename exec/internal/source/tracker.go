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
// Where rows do not carry their time, they pass as they come, still to be timed. So they do in an unordered stream, with their times.
type Tracker struct {
	*Stream
	chain      *Chain
	accept     func() ([]connector.Partition, error) // nil when no more will join
	partitions []*partition                          // in the order of their ties
	aligner    *flow.Aligner
	marks      *Marks
	restored   bool // some partitions wait for their readers to join again
	begun      bool
	usesClock  bool // to tell which partitions are quiet, and which times wild

	rows, none *vector.Batch
	progress   int64
	failure    error

	measured   int64 // bytes
	unmeasured int   // rows that have been read since

	quiet
	doubts
}

type partition struct {
	connector.Partition
	records  Feed
	timeline *timeline
	port     *flow.Port
	doubted  *vector.Batch // rows whose times may be wild
	failure  error

	polled      bool // reading it does not block
	idle        bool // it is quiet or has ended, and is carried along by the others
	ended       bool
	pastOverlap bool // for one that was restored

	hearing
	trail
}

// trail is the largest time that a partition had between one and two ReadAheads of rows ago.
type trail struct {
	older, old int64
	rows       int // since old
	lead       int // the ReadAheads of rows that it has given since it was within one of the partition furthest behind
}

// Tracked merges the partitions that accept gives. It returns io.EOF when there will be no more.
// The name is that of its state in a checkpoint.
func (c *Chain) Tracked(name string, accept func() ([]connector.Partition, error), marks *Marks, finite bool) *Tracker {
	t := c.newTracker(accept, marks, finite)
	c.AddState(name, t)
	c.trackHeld("the merging of the partitions of ", t.bytes, nil)
	return t
}

// manyPartitions is the number past which a pass over them all is not made for the sake of one.
const manyPartitions = 64

func (t *Tracker) bytes() int64 {
	if len(t.partitions) > manyPartitions && t.unmeasured < 8*len(t.partitions) {
		return t.measured
	}
	t.measured, t.unmeasured = t.aligner.Bytes(), 0
	for _, p := range t.partitions {
		t.measured += p.timeline.bytes() + flow.BatchBytes(p.doubted)
	}
	return t.measured
}

func (c *Chain) newTracker(accept func() ([]connector.Partition, error), marks *Marks, finite bool) *Tracker {
	s, record := c.Stream, c.record
	t := &Tracker{
		Stream: s, chain: c, accept: accept, marks: marks, rows: vector.NewBatch(record.Kinds), none: vector.NewBatch(record.Kinds), progress: plan.MinTime,
		usesClock: s.Endless && s.Timing == plan.ByField && (!finite || s.Unordered),
		quiet:     quiet{isFinite: finite, clockFrom: plan.MinTime, earlier: plan.MinTime, lead: plan.MinTime},
	}
	t.aligner = flow.NewAligner(t)
	t.aligner.Unordered = s.Unordered
	return t
}

// Take implements flow.Aligned.
func (t *Tracker) Take(_ int, b *vector.Batch, start, end int) {
	if t.rows.AppendRange(b, start, end); !t.Unordered {
		t.Progress(b.Times[end-1])
	}
}

// Gather implements flow.Gatherer.
func (t *Tracker) Gather(b *vector.Batch, rows []int32) {
	t.rows.AppendRows(b, rows)
	t.Progress(b.Times[rows[len(rows)-1]])
}

// Progress implements flow.Aligned.
func (t *Tracker) Progress(time int64) { t.progress = max(t.progress, time) }

// End implements flow.Aligned. No port ever ends: its partition's going leaves it idle.
func (t *Tracker) End(int64) {}

// Next implements Feed.
func (t *Tracker) Next() (*vector.Batch, int64, error) {
	if t.failure != nil {
		return nil, 0, t.failure
	}
	t.rows.Truncate(0)
	now := t.Now()
	if !t.begun {
		t.begun = true
		for _, p := range t.partitions { // They have been restored.
			p.port.Progress(p.timeline.progress)
		}
	}
	if t.stopping {
		t.accept = nil
	}
	moved := t.admit()
	behind := t.furthestBehind()
	for _, p := range t.partitions {
		switch p.isSilent = false; {
		case t.failure != nil:
		case p.ended && p.timeline.jumped.Len() > 0: // It was restored, and its reader has not come back.
			if bad := t.giveUpJump(p); bad != nil {
				t.failure = bad
			}
		case p.ended:
			t.failure = p.failure
		case t.stopping:
			t.end(p)
		case p.records != nil && (p == behind || p.polled && !t.isFarAhead(p, behind) || t.runsLow(p)):
			moved = t.read(p, now) || moved
		}
	}
	t.listen(now, moved)
	t.judgeDoubts(now)
	t.moveOn(now)
	t.dropEnded()
	isOpen := func(p *partition) bool { return !p.ended || p.failure != nil }
	if t.chain.pausesAtEnd() && t.accept == nil && t.failure == nil && !slices.ContainsFunc(t.partitions, isOpen) {
		return t.rows, t.progress, ErrPaused
	}
	if t.accept == nil && len(t.partitions) == 0 {
		t.failure = cmp.Or(t.failure, io.EOF)
	}
	if !moved && t.failure == nil && !t.stopping {
		return t.rows, t.progress, ErrWaiting
	}
	return t.rows, t.progress, nil
}

// runsLow reports whether one of many partitions will soon be the one that is furthest behind.
func (t *Tracker) runsLow(p *partition) bool {
	const fewRows = 32
	return len(t.partitions) > manyPartitions && t.Timing == plan.ByField && !t.Unordered && p.failure == nil && p.port.Waiting()+p.timeline.held.Len() < fewRows
}

// isFarAhead reports whether a partition is not to be read, since its rows would only pile up while they wait for another's.
// Where some queries need not wait, it goes much further ahead of one that has nothing to give.
func (t *Tracker) isFarAhead(p, behind *partition) bool {
	const longestLead = 16
	switch {
	case !t.Unordered:
		return p.port.Waiting() >= ReadAhead
	case !t.IsAwaited || behind == nil || p.older <= behind.timeline.largest:
		p.lead = 0
		return false
	}
	return behind.isBehind || p.lead >= longestLead
}

// admit adds the partitions that have joined, and reports whether there were any.
func (t *Tracker) admit() bool {
	if t.accept == nil {
		return false
	}
	joined, err := t.accept()
	for _, source := range joined {
		p := t.partitionFor(source)
		p.Partition, p.records = source, t.chain.Records(source, t.marks)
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
	return t.addPartition(at)
}

func (t *Tracker) addPartition(at int) *partition {
	p := &partition{timeline: t.newTimeline(), port: t.aligner.Insert(at, t.Kinds), doubted: t.none, trail: trail{older: plan.MinTime, old: plan.MinTime}}
	t.partitions = slices.Insert(t.partitions, at, p)
	return p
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
		p.isSilent = true
		return false
	case errors.Is(err, io.EOF):
		t.end(p)
	case errors.Is(err, connector.ErrUnended):
		t.chain.isBeforeUnended = t.chain.pausesAtEnd()
	case err != nil:
		p.failure = err
	case t.Timing != plan.ByField:
		t.rows.AppendRange(b, 0, b.Len())
	case b.Len() > 0:
		t.unmeasured += b.Len()
		t.hear(p)
		t.screen(p, b, now)
	}
	return true
}

func (t *Tracker) end(p *partition) {
	if bad := t.giveUpJump(p); bad != nil {
		if p.failure = bad; t.stopping {
			t.failure = bad
		}
		return
	}
	if p.ended, p.idle, p.isBehind = true, true, false; p.records != nil {
		t.failure = p.Close()
	}
}

// let takes rows of a partition that are not in doubt.
func (t *Tracker) let(p *partition, b *vector.Batch) {
	if b.Len() == 0 || p.failure != nil {
		return
	}
	if t.Unordered && len(t.chain.feeds) > 1 {
		t.chain.noteEnding(b)
	}
	p.add(b, plan.MinTime)
	if p.rows += b.Len(); p.rows >= ReadAhead {
		p.trail = trail{older: p.old, old: p.timeline.largest, lead: p.lead + 1}
	}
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
	if p.ended && t.accept == nil && !t.Unordered && !t.chain.pausesAtEnd() { // Nothing can still come before its rows.
		progress = max(progress, p.timeline.largest)
	}
	if t.Timing == plan.ByField && progress > p.timeline.progress {
		p.add(t.none, progress)
	}
	if p.idle && p.timeline.held.Len() == 0 {
		p.port.Rest()
	}
}

// moveOn gives the active partitions their watermarks, if the stream has those. It moves the idle ones along with
// them or, if there are none, with the clock.
func (t *Tracker) moveOn(now time.Time) {
	if t.Unordered {
		t.forget(now)
		for _, p := range t.partitions {
			switch {
			case p.idle:
			case p.isBehind: // The rows that follow may show more disorder.
				t.carry(p, t.progressAt(p.older))
			default:
				t.carry(p, t.watermark(p.timeline.largest, p.silence))
			}
		}
	}
	behind, target := t.furthestBehind(), t.progress
	if behind != nil {
		target = behind.port.Reached()
	} else {
		for _, p := range t.partitions {
			target = max(target, p.timeline.progress)
		}
		target = t.idleProgress(max(target, t.carried))
	}
	for _, p := range t.partitions {
		if p.idle && !p.port.Resting() {
			t.carry(p, target)
		}
	}
	if behind == nil {
		t.Progress(target)
	}
	t.noteHolder(behind, now)
}

func (t *Tracker) dropEnded() {
	for i, p := range slices.Backward(t.partitions) {
		if p.ended && p.port.Waiting()+p.timeline.held.Len()+p.doubted.Len() == 0 && p.failure == nil {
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
