package source

import (
	"slices"
	"sync"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// chunk is some rows of a hub, which all readers share.
type chunk struct {
	rows             *vector.Batch
	stream           *plan.Stream // whose fields they have
	before, progress int64        // the hub's, on either side of them
	bytes            int64
	unread, used     int // the readers that have not taken it, and that have not let go of it

	recording sync.Once
	records   []string
}

// raw returns a record for each row. The first reader to ask makes them for all.
func (c *chunk) raw() []string {
	c.recording.Do(func() { c.records = flow.Records(c.stream, c.rows) })
	return c.records
}

// chunkLog is the chunks that some readers of a hub have yet to take. It belongs to the intake's mutex.
type chunkLog struct {
	hub      *Hub
	pending  *chunk // the rows that no reader has been offered; may be nil
	chunks   []*chunk
	first    int // the number of the first of those
	readers  int
	sleepers sleepers

	trunk *chunkLog // that it is a branch of, or else itself
	// These are a trunk's, and count its branches too.
	branches branches
	backlog  int // the rows that the slowest reader has not taken
	bytes    int64
}

// sleepers is the readers that wait for more.
type sleepers []*Subscription

// wake wakes them all if there is news other than progress, and otherwise those that progress matters to.
func (all *sleepers) wake(hasNews bool) {
	*all = slices.DeleteFunc(*all, func(s *Subscription) bool {
		if s.asleep = !hasNews && s.IgnoresProgress; !s.asleep {
			s.wake()
		}
		return !s.asleep
	})
}

func (l *chunkLog) end() int { return l.first + len(l.chunks) }

// add is for rows that come after the hub's present progress.
func (l *chunkLog) add(b *vector.Batch, start, end int) {
	if l.route(b, start, end); l.readers == 0 || start == end {
		return
	}
	if l.pending == nil {
		if l.pending = l.hub.newChunk(); l.hub.Unordered {
			l.pending.before = l.hub.progress
		}
	}
	l.pending.rows.AppendRange(&vector.Batch{Columns: b.Columns, Times: b.Times, Origins: b.Origins, Raw: b.Raw}, start, end)
	if l.pending.rows.Len() >= l.hub.shape.BatchSize {
		l.offer()
	}
}

// offer hands the pending rows to all readers.
func (l *chunkLog) offer() {
	if c := l.pending; c != nil {
		l.pending, c.progress = nil, l.hub.progress
		l.publish(c)
	}
}

// addChunk is add for rows that need no copy.
func (l *chunkLog) addChunk(c *chunk) {
	l.offer()
	l.route(c.rows, 0, c.rows.Len())
	l.publish(c)
}

func (l *chunkLog) publish(c *chunk) {
	if l.readers == 0 {
		l.hub.recycle(c)
		return
	}
	c.bytes, c.unread, c.used = flow.BatchBytes(c.rows), l.readers, l.readers
	l.chunks, l.trunk.backlog, l.trunk.bytes = append(l.chunks, c), l.trunk.backlog+c.rows.Len(), l.trunk.bytes+c.bytes
}

// noteTaken is for a chunk that one more reader has taken, or will never take.
func (l *chunkLog) noteTaken(c *chunk) {
	if c.unread--; c.unread == 0 {
		l.trunk.backlog -= c.rows.Len()
		l.hub.makeRoom()
	}
}

// release is for a chunk that one more reader has let go of.
func (l *chunkLog) release(c *chunk) {
	for c.used--; len(l.chunks) > 0 && l.chunks[0].used == 0; l.first++ {
		l.trunk.bytes -= l.chunks[0].bytes
		l.hub.recycle(l.chunks[0])
		l.chunks = slices.Delete(l.chunks, 0, 1)
	}
}

func (h *Hub) newChunk() *chunk {
	c := &chunk{stream: h.Stream, before: plan.MinTime, progress: plan.MinTime}
	if last := len(h.spare) - 1; last >= 0 {
		c.rows, h.spare = h.spare[last], h.spare[:last]
	} else {
		c.rows = vector.NewBatch(h.shape.Kinds)
	}
	return c
}

func (h *Hub) recycle(c *chunk) {
	const mostSpare = 128
	if len(h.spare) < mostSpare && cap(c.rows.Times) <= ReadAhead && c.stream == h.Stream {
		c.rows.Truncate(0)
		h.spare = append(h.spare, c.rows)
	}
}

// lastOf returns the last of some chunks that wait to be admitted, or a new one if that is full or is not to be added to.
func (h *Hub) lastOf(chunks *[]*chunk, isNew bool) *chunk {
	if isNew || len(*chunks) == 0 || (*chunks)[len(*chunks)-1].rows.Len() >= h.shape.BatchSize {
		*chunks = append(*chunks, h.newChunk())
	}
	return (*chunks)[len(*chunks)-1]
}
