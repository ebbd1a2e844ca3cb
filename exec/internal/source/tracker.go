package source

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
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
	record     Shape
	accept     func() ([]connector.Partition, error) // nil when no more will join
	partitions []*partition                          // in the order of their ties
	aligner    *flow.Aligner

	rows     *vector.Batch
	none     *vector.Batch
	progress int64

	heard    time.Time // when a partition last gave something
	coasting bool      // all are idle, so progress follows the clock
	coasted  int64     // the progress at which that began
}

type partition struct {
	connector.Partition
	feed     Feed
	timeline *timeline
	port     *flow.Port
	heard    time.Time

	polled      bool // reading it does not block
	idle, ended bool
}

// Tracked merges the partitions that accept gives. It returns io.EOF when there will be no more.
func (s *Stream) Tracked(record Shape, accept func() ([]connector.Partition, error)) *Tracker {
	t := &Tracker{Stream: s, record: record, accept: accept, rows: vector.NewBatch(record.Kinds), none: vector.NewBatch(record.Kinds), progress: plan.Dawn}
	t.aligner = flow.NewAligner(t)
	s.Track(s.Pos, func() string { return "the merging of the partitions of " + s.Name }, func() int64 {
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

// Next implements Feed.
func (t *Tracker) Next() (*vector.Batch, int64, error) {
	t.rows.Truncate(0)
	now := t.Now()
	moved, err := t.admit(now)
	if t.accept == nil && len(t.partitions) == 0 && err == nil {
		err = io.EOF
	}
	behind := t.furthestBehind()
	for i := 0; err == nil && i < len(t.partitions); i++ {
		switch p := t.partitions[i]; {
		case p.ended:
		case p == behind || p.polled && p.port.Waiting() < ReadAhead:
			var gave bool
			gave, err = t.read(p, now)
			moved = moved || gave
		default:
			p.heard = now // It is not silent: it is not being asked.
		}
	}
	if err != nil && t.rows.Len() == 0 {
		return nil, 0, err
	}
	if err != nil { // It will come again, after these rows.
		t.accept = func() ([]connector.Partition, error) { return nil, err }
		return t.rows, t.progress, nil
	}
	t.carryIdle(now)
	if t.dropEnded(); !moved {
		err = ErrWaiting
	}
	return t.rows, t.progress, err
}

// admit adds the partitions that have joined, and reports whether there were any.
func (t *Tracker) admit(now time.Time) (bool, error) {
	if t.accept == nil {
		return false, nil
	}
	joined, err := t.accept()
	for _, source := range joined {
		p := &partition{Partition: source, timeline: t.newTimeline(), heard: now}
		_, p.polled = source.Reader.(polledReader)
		if p.feed = t.record.Records(source.Reader); t.Timing == plan.ByField {
			p.feed = &timed{timeline: p.timeline, input: p.feed}
		}
		at, _ := slices.BinarySearchFunc(t.partitions, p, func(a, b *partition) int {
			return cmp.Or(cmp.Compare(a.Number, b.Number), cmp.Compare(a.Name, b.Name), -1)
		})
		t.partitions, p.port = slices.Insert(t.partitions, at, p), t.aligner.Insert(at, t.Kinds)
	}
	if errors.Is(err, io.EOF) {
		t.accept, err = nil, nil
	}
	if errors.Is(err, ErrWaiting) {
		return false, nil
	}
	return true, err
}

// furthestBehind returns the active partition with the least progress, or nil.
func (t *Tracker) furthestBehind() (behind *partition) {
	for _, p := range t.partitions {
		if !p.idle && !p.ended && (behind == nil || p.port.Reached() < behind.port.Reached()) {
			behind = p
		}
	}
	return behind
}

// read reads a partition once, and reports whether it gave anything.
func (t *Tracker) read(p *partition, now time.Time) (bool, error) {
	t.carry(p, t.progress)
	b, progress, err := p.feed.Next()
	switch {
	case errors.Is(err, ErrWaiting):
		p.idle = p.idle || t.IdleTimeout > 0 && now.Sub(p.heard) >= t.IdleTimeout
		return false, nil
	case errors.Is(err, io.EOF):
		p.ended, p.port.Idle = true, true
		p.port.Progress(plan.Dawn)
		return true, p.Close()
	case err != nil:
		return false, err
	}
	p.idle, p.port.Idle, p.heard, t.heard, t.coasting = false, false, now, now, false
	if t.Timing != plan.ByField {
		t.rows.AppendRange(b, 0, b.Len())
		return true, nil
	}
	p.pass(b, progress)
	return true, nil
}

func (p *partition) pass(b *vector.Batch, progress int64) {
	if b.Len() > 0 {
		p.port.Push(b)
	}
	p.port.Progress(progress)
}

// carry brings a partition up to some progress, so that any row of it before that is late.
// An idle one holds nothing back once the rows that waited out their LATENESS are gone.
func (t *Tracker) carry(p *partition, progress int64) {
	if t.Timing != plan.ByField || progress <= p.timeline.progress && p.port.Idle == p.idle {
		return
	}
	ready, _ := p.timeline.add(t.none, progress)
	if p.pass(ready, p.timeline.progress); p.idle && p.timeline.held.Len() == 0 {
		p.port.Idle = true
		p.port.Progress(plan.Dawn)
	}
}

// carryIdle moves the idle partitions along with the active ones or, if there are none, with the clock.
func (t *Tracker) carryIdle(now time.Time) {
	if t.IdleTimeout == 0 || t.Timing != plan.ByField {
		return
	}
	target := t.progress
	if behind := t.furthestBehind(); behind != nil {
		target = behind.port.Reached()
	} else if silence := now.Sub(t.heard) - t.IdleTimeout; silence >= 0 {
		for _, p := range t.partitions {
			target = max(target, p.timeline.progress)
		}
		if !t.coasting {
			t.coasting, t.coasted = true, target
		}
		if t.coasted != plan.Dawn {
			target = max(target, plan.Later(t.coasted, silence.Microseconds()/t.Clock.Tick))
		}
	}
	for _, p := range t.partitions {
		if p.idle && !p.ended {
			t.carry(p, target)
		}
	}
	if t.furthestBehind() == nil {
		t.Progress(target)
	}
}

func (t *Tracker) dropEnded() {
	for i, p := range slices.Backward(t.partitions) {
		if p.ended && p.port.Waiting() == 0 {
			t.partitions = slices.Delete(t.partitions, i, i+1)
			t.aligner.Remove(i)
		}
	}
}

// Close closes the partitions that are still open.
func (t *Tracker) Close() error {
	var all []error
	for _, p := range t.partitions {
		if !p.ended {
			all = append(all, p.Close())
		}
	}
	return errors.Join(all...)
}
