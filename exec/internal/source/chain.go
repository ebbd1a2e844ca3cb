package source

import (
	"errors"
	"io"

	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/state"
	"github.com/streamsql/streamsql/internal/vector"
)

// chain is the Feed that reads several, one after the other. Where rows carry their time, a feed may
// start by repeating the end of the one before, and that overlap is dropped.
type chain struct {
	*Stream
	feeds []Feed

	latest      int64
	atLatest    state.Bag // the rows that have that time
	overlapping bool
	kept        *vector.Batch
	buffer      []byte
}

// Chained reads the feeds in turn, as THEN does.
func (s *Stream) Chained(feeds []Feed) Feed {
	return &chain{Stream: s, feeds: feeds, latest: plan.Dawn, kept: vector.NewBatch(s.Kinds)}
}

func (c *chain) Next() (*vector.Batch, int64, error) {
	for len(c.feeds) > 0 {
		b, progress, err := c.feeds[0].Next()
		if errors.Is(err, io.EOF) {
			c.feeds, c.overlapping = c.feeds[1:], true
			continue
		}
		if !goesOn(err) || c.Timing != plan.ByField {
			return b, progress, err
		}
		if c.overlapping {
			b = c.dropOverlap(b)
		}
		if len(c.feeds) > 1 {
			c.noteLatest(b)
		}
		return b, progress, err
	}
	return nil, 0, io.EOF
}

func (c *chain) encode(b *vector.Batch, i int) []byte {
	c.buffer = state.AppendFrom(c.buffer[:0], b.Columns, i)
	return c.buffer
}

func (c *chain) dropOverlap(b *vector.Batch) *vector.Batch {
	c.kept.Truncate(0)
	for i := range b.Len() {
		switch time := b.Columns[c.timeColumn()].At(i); {
		case time.Null:
		case time.N > c.latest:
			c.overlapping = false
			c.kept.AppendRange(b, i, b.Len())
			return c.kept
		case time.N < c.latest:
			c.Stats.Overlap++
			continue
		case c.atLatest.Count(c.encode(b, i)) > 0:
			c.atLatest.Add(c.buffer, -1)
			c.Stats.Overlap++
			continue
		}
		c.kept.AppendRange(b, i, i+1)
	}
	return c.kept
}

func (c *chain) noteLatest(b *vector.Batch) {
	times := &b.Columns[c.timeColumn()]
	latest := c.latest
	for i := range b.Len() {
		if time := times.At(i); !time.Null {
			latest = max(latest, time.N)
		}
	}
	if latest > c.latest {
		c.latest, c.atLatest = latest, state.Bag{}
	}
	for i := range b.Len() {
		if time := times.At(i); !time.Null && time.N == latest {
			c.atLatest.Add(c.encode(b, i), 1)
		}
	}
}
