package source

import (
	"errors"
	"io"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// Chain is the Feed that reads several, one after the other, as THEN does. Where rows carry their time,
// a source may start by repeating the end of the one before, and that overlap is dropped.
type Chain struct {
	*Stream
	record          Shape
	feeds           []Feed
	isDry           bool // the last has given io.EOF, and the stream has paused
	isBeforeUnended bool // it has given connector.ErrUnended

	before, current ending // of the sources that are done, and of the one being read
	ahead           ending // a row beyond max_jump, until the next shows whether time really jumped
	buffer          []byte
}

// ending is the latest time of some rows, and those that have it.
type ending struct {
	time int64
	rows state.Bag
}

// Chained returns an empty chain of feeds whose rows have the given shape.
func (s *Stream) Chained(record Shape) *Chain {
	c := &Chain{Stream: s, record: record, before: ending{time: plan.MinTime}, current: ending{time: plan.MinTime}}
	s.AddState("chain", c)
	return c
}

// Add adds a feed, whose rows come from the chain's Records.
func (c *Chain) Add(feed Feed) { c.feeds = append(c.feeds, feed) }

// Next implements Feed.
func (c *Chain) Next() (*vector.Batch, int64, error) {
	for ; len(c.feeds) > 0; c.moveOn() {
		tracker := c.Tracker()
		switch {
		case c.staysPaused():
			return c.pause()
		case c.isDry || tracker == nil && c.stopping:
			continue
		case tracker != nil:
			tracker.earlier = c.progressAt(c.before.time)
		}
		b, progress, err := c.feeds[0].Next()
		if len(c.feeds) > 1 && tracker != nil && !tracker.byClock {
			// Its end, which lets go of all its rows, is not the stream's, whose LATENESS still holds.
			progress = min(progress, c.progressAt(max(c.before.time, c.current.time)))
		}
		if errors.Is(err, connector.ErrUnended) {
			c.isBeforeUnended, err = c.pausesAtEnd(), nil
		}
		if !errors.Is(err, io.EOF) {
			return b, progress, err
		}
		if c.isDry = c.pausesAtEnd(); c.isDry {
			return c.pause()
		}
	}
	return nil, 0, io.EOF
}

// Tracker returns the feed that is being read, if that is one. The chain may be nil.
func (c *Chain) Tracker() (t *Tracker) {
	if c != nil && len(c.feeds) > 0 {
		t, _ = c.feeds[0].(*Tracker)
	}
	return t
}

// moveOn leaves a feed that has ended.
func (c *Chain) moveOn() {
	if c.current.time >= c.before.time {
		c.before = c.current
	}
	c.current, c.ahead, c.feeds = ending{time: plan.MinTime}, ending{}, c.feeds[1:]
}

// Records returns a partition's rows as they come, without those at its start that are overlap. It keeps
// the partition's mark up to date.
func (c *Chain) Records(p connector.Partition, marks *Marks) Feed {
	records := c.record.marked(p.Reader, marks.marker(p))
	if records.completer = c.newCompleter(); c.ComputesTime() {
		records.Fields = records.Fields[:len(records.Fields)-1]
	}
	if c.Timing != plan.ByField {
		return records
	}
	return &link{chain: c, records: records, leading: true}
}

type link struct {
	chain   *Chain
	records *records
	leading bool
}

func (l *link) Next() (*vector.Batch, int64, error) {
	c := l.chain
	b, progress, err := l.records.Next()
	if err != nil {
		return b, progress, err
	}
	if len(c.feeds) > 1 && !c.Unordered { // Otherwise the tracker does so, without the wild rows.
		c.noteEnding(b)
	}
	if l.leading && c.before.time != plan.MinTime {
		b, l.leading = c.dropOverlap(b)
	}
	return b, progress, nil
}

func (c *Chain) encode(b *vector.Batch, i int) []byte {
	c.buffer = state.AppendFrom(c.buffer[:0], b.Columns, i)
	return c.buffer
}

// dropOverlap returns the new rows of a batch, and whether more overlap may follow.
func (c *Chain) dropOverlap(b *vector.Batch) (_ *vector.Batch, more bool) {
	kept := vector.NewBatch(c.Kinds)
	for i := range b.Len() {
		switch time := b.Columns[c.timeColumn()].At(i); {
		case time.Null:
		case time.N > c.before.time:
			kept.AppendRange(b, i, b.Len())
			return kept, false
		case time.N < c.before.time:
			c.Stats.Overlap++
			continue
		case c.before.rows.Count(c.encode(b, i)) > 0:
			c.before.rows.Add(c.buffer, -1)
			c.Stats.Overlap++
			continue
		}
		kept.AppendRange(b, i, i+1)
	}
	return kept, true
}

// noteUnlessJumped is noteEnding under a max_jump. A lone row that is too far ahead will be rejected,
// so it must not make overlap of the rows that follow it.
func (c *Chain) noteUnlessJumped(b *vector.Batch) {
	for i := range b.Len() {
		time := b.Columns[c.timeColumn()].At(i)
		if time.Null {
			continue
		}
		known, ahead := max(c.before.time, c.current.time), c.ahead
		c.ahead = ending{}
		switch jumps := known != plan.MinTime && time.N > plan.Later(known, c.MaxJump); {
		case jumps && ahead.rows.Len() == 0:
			c.ahead.time = time.N
			c.ahead.rows.Add(c.encode(b, i), 1)
			continue
		case jumps:
			c.current = ahead
		}
		if time.N > c.current.time {
			c.current = ending{time: time.N}
		}
		if time.N == c.current.time {
			c.current.rows.Add(c.encode(b, i), 1)
		}
	}
}

func (c *Chain) noteEnding(b *vector.Batch) {
	if c.MaxJump > 0 {
		c.noteUnlessJumped(b)
		return
	}
	times, latest := &b.Columns[c.timeColumn()], c.current.time
	for i := range b.Len() {
		if time := times.At(i); !time.Null {
			latest = max(latest, time.N)
		}
	}
	if latest > c.current.time {
		c.current = ending{time: latest}
	}
	for i := range b.Len() {
		if time := times.At(i); !time.Null && time.N == latest {
			c.current.rows.Add(c.encode(b, i), 1)
		}
	}
}
