package source

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Hub is a stream whose rows are pushed into it, by the host and by running queries, while other
// queries come and go. Each of those gets the rows from the moment that it subscribes. A hub has no
// goroutine, and any may use it.
type Hub struct {
	// Stream is the stream as it was bound when the hub was made.
	*plan.Stream

	mutex     sync.Mutex
	shape     *Stream
	aligner   *flow.Aligner
	producers []*Producer
	joined    int       // producers, ever
	direct    *Producer // the host's, once it has used it
	timeline  *timeline // likewise
	claimed   bool      // the host has, or may

	pending  *chunk // the rows that no reader has been offered
	spare    []*chunk
	progress int64
	done     error // io.EOF after the end

	readers  []*Subscription
	sleepers int           // of those
	full     int           // likewise, the ones that are ReadAhead behind
	room     chan struct{} // closed when none is; nil unless someone waits for that
	numbers  []vector.Origin
	single   *vector.Batch // for InsertRow
}

// chunk is some rows, which all readers share.
type chunk struct {
	rows     *vector.Batch
	progress int64 // after them
	readers  int
}

// NewHub returns a hub that offers its readers about batchSize rows at once.
func NewHub(stream *plan.Stream, batchSize int, now func() time.Time) *Hub {
	h := &Hub{Stream: stream, shape: Whole(&flow.Env{BatchSize: batchSize}, stream, now), progress: plan.MinTime}
	h.aligner, h.pending = flow.NewAligner(publisher{h}), h.newChunk()
	h.single = vector.NewBatch(h.shape.Kinds[:len(stream.Record())])
	return h
}

// Whole returns the shape that has all fields of a stream.
func Whole(env *flow.Env, stream *plan.Stream, now func() time.Time) *Stream {
	return &Stream{Shape: NewShape(env, nil, stream.Fields, slices.Repeat([]bool{true}, len(stream.Fields))), Stream: stream, Now: now}
}

// InUse reports whether anything reads the hub or gives it rows, or the host has claimed it.
func (h *Hub) InUse() bool {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.claimed || len(h.readers) > 0 || h.isFed()
}

// Claim notes that the host means to insert rows.
func (h *Hub) Claim() {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.claimed = true
}

// HasReaders reports whether a row that is inserted now would reach any query.
func (h *Hub) HasReaders() bool {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return len(h.readers) > 0
}

// Insert waits until no reader is far behind, and is then Add.
func (h *Hub) Insert(ctx context.Context, records *vector.Batch) error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if err := h.awaitRoom(ctx); err != nil {
		return err
	}
	return h.add(records, plan.MinTime)
}

// InsertRow is Insert for one record. If no other row can come before it, it goes straight to the readers.
func (h *Hub) InsertRow(ctx context.Context, record []types.Value) error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if err := h.awaitRoom(ctx); err != nil {
		return err
	}
	if err := h.openDirect(); err != nil {
		return err
	}
	time, isNext := int64(0), false
	if len(h.producers) == 1 {
		time, isNext = h.timeline.addNext(record)
	}
	if !isNext {
		h.single.Truncate(0)
		h.single.Append(record, 0, 1, 0)
		return h.add(h.single, plan.MinTime)
	}
	if len(h.readers) > 0 {
		h.pending.rows.Append(record, time, 1, 0)
	}
	h.direct.port.Progress(h.timeline.progress)
	h.offerIfFull()
	h.wake()
	return nil
}

// awaitRoom lets go of the mutex while it waits.
func (h *Hub) awaitRoom(ctx context.Context) error {
	for room := h.needsRoom(); room != nil; room = h.needsRoom() {
		h.mutex.Unlock()
		err := await(ctx, room)
		h.mutex.Lock()
		if err != nil {
			return err
		}
	}
	return nil
}

// Add takes records that have no instants yet, and a promise that follows them. At a bad one it stops,
// and returns a *flow.BadRow whose Line counts the records from 1.
func (h *Hub) Add(records *vector.Batch, promised int64) error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.add(records, promised)
}

func (h *Hub) add(records *vector.Batch, promised int64) error {
	if err := h.openDirect(); err != nil {
		return err
	}
	for len(h.numbers) < records.Len() {
		h.numbers = append(h.numbers, h.shape.Origin(h.Name, 0)+vector.Origin(len(h.numbers)+1))
	}
	records.Origins = h.numbers[:records.Len()]
	ready, bad := h.timeline.add(records, promised)
	records.Origins = nil
	h.direct.pass(ready, h.timeline.progress)
	h.wake()
	if bad != nil {
		return bad
	}
	return nil
}

func (h *Hub) openDirect() error {
	switch {
	case h.done != nil || h.direct != nil && h.direct.closed:
		return h.ended()
	case h.direct == nil:
		h.direct, h.timeline, h.claimed = h.join(), h.shape.newTimeline(), true
		h.timeline.progress = h.progress
	}
	return nil
}

// ended returns why the hub takes no more rows.
func (h *Hub) ended() error {
	if h.done != nil && !errors.Is(h.done, io.EOF) {
		return h.done
	}
	return diag.Errorf(diag.Pos{}, "the stream %s has ended, so it takes no more rows", h.Name).WithHint("start afresh with CREATE OR REPLACE STREAM")
}

// Close says that the host will add no more rows. The stream ends when no query feeds it either.
func (h *Hub) Close() {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.openDirect() == nil {
		ready, _ := h.timeline.finish(math.MaxInt) // Only a source has a max_jump, to fail on.
		h.direct.pass(ready, h.timeline.progress)
		h.direct.leave(true)
	}
}

// Fail ends the stream with an error, which its readers get after the rows that they are owed.
func (h *Hub) Fail(err error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.end(err)
}

func (h *Hub) end(err error) {
	if h.done == nil {
		h.done = err
	}
	h.wake()
	h.makeRoom()
}

// tick moves a stream that is timed by the clock, and that no source or query moves.
func (h *Hub) tick() {
	if h.Timing == plan.ByWallClock && h.Sources == nil && (h.direct != nil || len(h.producers) == 0) && h.openDirect() == nil {
		h.direct.pass(h.timeline.number(&vector.Batch{}), h.timeline.progress)
	}
}

// publisher takes the rows of a hub's producers, in order.
type publisher struct{ *Hub }

func (p publisher) Take(_ int, b *vector.Batch, start, end int) {
	p.Progress(b.Times[end-1])
	if len(p.readers) > 0 {
		p.pending.rows.AppendRange(&vector.Batch{Columns: b.Columns, Times: b.Times}, start, end)
		p.offerIfFull()
	}
}

func (p publisher) Progress(t int64) { p.progress = max(p.progress, t) }
func (publisher) End(int64)          {} // No port ends: one whose producer has left rests.

func (h *Hub) offerIfFull() {
	if h.pending.rows.Len() >= h.shape.BatchSize {
		h.offer()
	}
}

// offer hands the pending rows to all readers.
func (h *Hub) offer() {
	if h.pending.rows.Len() == 0 {
		return
	}
	h.pending.progress, h.pending.readers = h.progress, len(h.readers)
	for _, s := range h.readers {
		s.queue = append(s.queue, h.pending)
		s.fallBehind(h.pending.rows.Len())
	}
	h.pending = h.newChunk()
}

func (h *Hub) newChunk() *chunk {
	if last := len(h.spare) - 1; last >= 0 {
		c := h.spare[last]
		h.spare = h.spare[:last]
		return c
	}
	return &chunk{rows: vector.NewBatch(h.shape.Kinds)}
}

func (h *Hub) release(c *chunk) {
	const mostSpare = 128
	if c.readers--; c.readers == 0 && len(h.spare) < mostSpare && cap(c.rows.Times) <= ReadAhead {
		c.rows.Truncate(0)
		h.spare = append(h.spare, c)
	}
}

func (h *Hub) wake() {
	for i := 0; h.sleepers > 0; i++ {
		h.readers[i].wake()
	}
}

// Room returns nil, or if a reader is far behind, a channel that is closed when none is.
func (h *Hub) Room() <-chan struct{} {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.needsRoom()
}

// needsRoom is Room for a caller that holds the mutex.
func (h *Hub) needsRoom() <-chan struct{} {
	if h.full == 0 || h.done != nil {
		return nil
	}
	if h.room == nil {
		h.room = make(chan struct{})
	}
	return h.room
}

func (h *Hub) makeRoom() {
	if h.room != nil {
		close(h.room)
		h.room = nil
	}
}

func await(ctx context.Context, signal <-chan struct{}) error {
	select {
	case <-signal:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// isFed reports whether more rows may come: from a query, or from the host, even if it has given none yet.
func (h *Hub) isFed() bool {
	return h.claimed && h.direct == nil || slices.ContainsFunc(h.producers, func(in *Producer) bool { return !in.closed })
}
