package source

import (
	"errors"
	"io"
	"slices"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Hub is a stream whose rows are pushed into it, by the host and by running queries, while other
// queries come and go. Each of those gets the rows from the moment that its subscription starts. A hub has no
// goroutine, and any may use it.
type Hub struct {
	// Stream is the stream as it was bound when the hub was made.
	*plan.Stream
	// These are as in a source.Stream, and are set before the hub is used.
	Endless, Unordered bool

	intake  *Intake
	account *flow.Account

	// The rest belongs to the intake's mutex.
	inbox
	shape     *Stream
	aligner   *flow.Aligner
	producers []*Producer
	joined    int // producers, ever

	pending  *chunk   // the rows that no reader has been offered
	log      []*chunk // those that some reader still needs
	first    int      // the number of the log's first chunk
	backlog  int      // the rows that the slowest reader has not taken
	logBytes int64
	spare    []*chunk
	progress int64
	done     error // io.EOF after the end

	readers  int
	awaiting int // those of them that wait for its progress
	sleepers []*Subscription
	room     chan struct{} // closed when no reader is far behind; nil unless someone waits for that
}

// chunk is some rows, which all readers share.
type chunk struct {
	rows         *vector.Batch
	progress     int64 // after them
	bytes        int64
	unread, used int // the readers that have not taken it, and that have not let go of it
}

// NewHub returns a hub that offers its readers about batchSize rows at once, and counts its memory to an account.
func (in *Intake) NewHub(stream *plan.Stream, account *flow.Account, batchSize int, now func() time.Time) *Hub {
	h := &Hub{Stream: stream, intake: in, account: account, shape: Whole(&flow.Env{BatchSize: batchSize}, stream, now), progress: plan.MinTime}
	h.aligner, h.pending = flow.NewAligner(publisher{h}), h.newChunk()
	h.single = vector.NewBatch(h.shape.Kinds[:len(stream.Record())])
	if stream.Timing == plan.ByWallClock && stream.Sources == nil {
		in.mutex.Lock()
		defer in.mutex.Unlock()
		in.clocked = append(in.clocked, h)
	}
	return h
}

// InUse reports whether anything reads the hub or gives it rows, or the host has claimed it.
func (h *Hub) InUse() bool {
	h.intake.mutex.Lock()
	defer h.intake.mutex.Unlock()
	return h.claimed || h.readers > 0 || h.isFed()
}

// HasReaders reports whether a row that is inserted now would reach any query.
func (h *Hub) HasReaders() bool {
	h.intake.mutex.Lock()
	defer h.intake.mutex.Unlock()
	return h.readers > 0
}

// isFed reports whether more rows may come: from a query, or from the host, even if it has given none yet.
func (h *Hub) isFed() bool {
	return h.claimed && h.direct == nil || slices.ContainsFunc(h.producers, func(in *Producer) bool { return !in.closed })
}

// ended returns why the hub takes no more rows.
func (h *Hub) ended() error {
	if h.done != nil && !errors.Is(h.done, io.EOF) {
		return h.done
	}
	return diag.Errorf(diag.Pos{}, "the stream %s has ended, so it takes no more rows", h.Name).WithHint("start afresh with CREATE OR REPLACE STREAM")
}

// Fail ends the stream with an error, which its readers get after the rows that they are owed.
func (h *Hub) Fail(err error) {
	h.intake.mutex.Lock()
	defer h.intake.mutex.Unlock()
	h.admit()
	h.end(err)
	h.intake.clocked = slices.DeleteFunc(h.intake.clocked, func(other *Hub) bool { return other == h })
	h.account.Close()
}

func (h *Hub) end(err error) {
	if h.done == nil {
		h.done = err
	}
	h.wake()
	h.makeRoom()
}

// bytes returns the memory of the rows that wait for their turn, or for a reader.
func (h *Hub) bytes() int64 {
	h.intake.mutex.Lock()
	defer h.intake.mutex.Unlock()
	if h.timeline == nil {
		return h.aligner.Bytes() + h.logBytes
	}
	return h.aligner.Bytes() + h.logBytes + h.timeline.bytes()
}

// condition returns that of the sources behind the hub. The host is never quiet.
func (h *Hub) condition() (c Condition) {
	c.IsQuiet = h.Unordered && !h.claimed
	for _, in := range h.producers {
		if !in.closed {
			c = c.With(in.condition)
		}
	}
	return c
}

// accepted returns a copy of the rows that have been taken in, and wait for their turn, in order.
func (h *Hub) accepted() *vector.Batch {
	var sorted heldRows
	rows := vector.NewBatch(h.shape.Kinds)
	for _, in := range h.producers {
		in.port.CopyWaiting(rows)
	}
	for _, c := range h.waiting {
		rows.AppendRange(c.rows, 0, c.rows.Len())
	}
	if h.timeline != nil {
		h.timeline.held.each(func(time int64, id int32) { h.timeline.held.copy(rows, time, id) })
	}
	sorted.putAll(rows)
	for rows.Truncate(0); sorted.Len() > 0; {
		sorted.moveFirst(rows)
	}
	return rows
}

// publisher takes the rows of a hub's producers, in order.
type publisher struct{ *Hub }

func (p publisher) Take(_ int, b *vector.Batch, start, end int) {
	if !p.Unordered {
		p.Progress(b.Times[end-1])
	}
	if p.readers == 0 {
		return
	}
	p.pending.rows.AppendRange(&vector.Batch{Columns: b.Columns, Times: b.Times, Origins: b.Origins, Raw: b.Raw}, start, end)
	if p.pending.rows.Len() >= p.shape.BatchSize {
		p.offer()
	}
}

func (p publisher) Progress(t int64) { p.progress = max(p.progress, t) }
func (publisher) End(int64)          {} // No port ends: one whose producer has left rests.

// offer hands the pending rows to all readers.
func (h *Hub) offer() {
	if h.pending.rows.Len() > 0 {
		h.publish(h.pending)
		h.pending = h.newChunk()
	}
}

func (h *Hub) publish(c *chunk) {
	if h.readers == 0 {
		h.recycle(c)
		return
	}
	c.progress, c.bytes, c.unread, c.used = h.progress, flow.BatchBytes(c.rows), h.readers, h.readers
	h.log, h.backlog, h.logBytes = append(h.log, c), h.backlog+c.rows.Len(), h.logBytes+c.bytes
}

// noteTaken is for a chunk that one more reader has taken, or will never take.
func (h *Hub) noteTaken(c *chunk) {
	if c.unread--; c.unread == 0 {
		h.backlog -= c.rows.Len()
		h.makeRoom()
	}
}

// release is for a chunk that one more reader has let go of.
func (h *Hub) release(c *chunk) {
	for c.used--; len(h.log) > 0 && h.log[0].used == 0; h.first++ {
		h.logBytes -= h.log[0].bytes
		h.recycle(h.log[0])
		h.log = slices.Delete(h.log, 0, 1)
	}
}

func (h *Hub) newChunk() *chunk {
	if last := len(h.spare) - 1; last >= 0 {
		c := h.spare[last]
		h.spare = h.spare[:last]
		return c
	}
	return &chunk{rows: vector.NewBatch(h.shape.Kinds)}
}

func (h *Hub) recycle(c *chunk) {
	const mostSpare = 128
	if len(h.spare) < mostSpare && cap(c.rows.Times) <= ReadAhead {
		c.rows.Truncate(0)
		h.spare = append(h.spare, c)
	}
}

func (h *Hub) wake() {
	for _, s := range h.sleepers {
		s.asleep = false
		s.wake()
	}
	clear(h.sleepers)
	h.sleepers = h.sleepers[:0]
}

// Room returns nil, or if a reader is far behind, a channel that is closed when none is.
func (h *Hub) Room() <-chan struct{} {
	h.intake.mutex.Lock()
	defer h.intake.mutex.Unlock()
	return h.needsRoom()
}

// needsRoom is Room for the host, which holds the mutex. Its rows that have not been admitted count too.
func (h *Hub) needsRoom() <-chan struct{} { return h.roomBelow(ReadAhead - h.rows) }

func (h *Hub) roomBelow(backlog int) <-chan struct{} {
	if h.backlog < backlog || h.done != nil {
		return nil
	}
	if h.room == nil {
		h.room = make(chan struct{})
	}
	return h.room
}

// makeRoom lets all that wait for room look again.
func (h *Hub) makeRoom() {
	if h.room != nil && (h.backlog < ReadAhead || h.done != nil) {
		close(h.room)
		h.room = nil
	}
}
