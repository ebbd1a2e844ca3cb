package source

import (
	"errors"
	"io"
	"slices"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/history"
)

// Hub is a stream whose rows are pushed into it, by the host and by running queries, while other
// queries come and go. Each of those gets the rows from the moment that its subscription starts, after any that are
// stored. A hub has no goroutine, and any may use it.
type Hub struct {
	// Stream is the stream as it was bound when the hub was made, or last reshaped. It belongs to the intake's mutex,
	// except for whoever may reshape it.
	*plan.Stream
	Order
	// View keeps the rows of a materialized view, and is otherwise nil.
	View *View

	intake  *Intake
	account *flow.Account

	// The rest belongs to the intake's mutex.
	inbox
	shape     *Stream
	history   *history.History // nil unless it is a stream with RETAIN
	horizon   horizon          // of that
	aligner   *flow.Aligner
	producers []*Producer
	joined    int           // producers that have, and have not been stopped
	restored  *vector.Batch // the rows that waited for a producer, until Resume

	// The first has the rows in such order as the hub keeps. Where that means waiting, the second has them as they come.
	sorted, arrived chunkLog
	spare           []*vector.Batch
	count           int64 // of all rows
	progress        int64
	done            error                      // io.EOF after the end
	readers         int                        // of either log, or of the history
	awaiting        int                        // those of them that wait for its progress
	followers       int                        // those that need its time to move
	feeding         map[*Subscription]struct{} // those of its producers that may read a branch
	room            chan struct{}              // closed when no reader is far behind; nil unless someone waits for that
}

// Order says how the rows of a hub come. It never changes once the hub is used.
type Order struct {
	Endless, Unordered bool // as in a source.Stream
	// IsLive has the host's rows taken as those of a live source are.
	IsLive bool
}

// NewHub returns a hub that offers its readers about batchSize rows at once, and counts its memory to an account.
func (in *Intake) NewHub(stream *plan.Stream, order Order, account *flow.Account, batchSize int) *Hub {
	h := &Hub{Order: order, intake: in, account: account, progress: plan.MinTime, horizon: horizonAt(plan.MinTime), feeding: map[*Subscription]struct{}{}}
	h.sorted, h.arrived = chunkLog{hub: h, trunk: &h.sorted}, chunkLog{hub: h, trunk: &h.arrived}
	h.takeShape(stream, &flow.Env{BatchSize: batchSize})
	in.mutex.Lock()
	defer in.mutex.Unlock()
	if stream.IsView {
		h.View = newView(h)
	} else if stream.Retain > 0 {
		h.history = history.New(in.Files, plan.MinTime)
	}
	if stream.Timing == plan.ByWallClock && stream.Sources == nil {
		in.clocked = append(in.clocked, h)
	}
	if order.IsLive {
		h.hear()
	}
	return h
}

func (h *Hub) takeShape(stream *plan.Stream, env *flow.Env) {
	h.Stream, h.shape, h.spare = stream, Whole(env, stream, h.intake.now), nil
	h.shape.Unordered = h.Unordered && h.IsLive
	h.aligner = flow.NewAligner(publisher{h})
	h.aligner.Unordered = h.Unordered
}

// lock takes the intake's mutex until the result is called.
func (h *Hub) lock() (unlock func()) {
	h.intake.mutex.Lock()
	return h.intake.mutex.Unlock
}

// Bound returns the hub's Stream, for any goroutine.
func (h *Hub) Bound() *plan.Stream {
	defer h.lock()()
	return h.Stream
}

// InUse reports whether anything reads the hub or gives it rows, or the host has claimed it, or it stores rows.
func (h *Hub) InUse() bool {
	defer h.lock()()
	return h.claimed || h.readers > 0 || h.isFed() || h.IsStored()
}

// HasReaders reports whether a row that is inserted now would reach any query.
func (h *Hub) HasReaders() bool {
	defer h.lock()()
	return h.readers > 0
}

// Failure returns the error that the hub has ended with, and whether it has ended at all.
func (h *Hub) Failure() (hasEnded bool, _ error) {
	defer h.lock()()
	if errors.Is(h.done, io.EOF) {
		return true, nil
	}
	return h.done != nil, h.done
}

// Status returns how the hub is doing.
func (h *Hub) Status() job.HubStatus {
	var status job.HubStatus
	if h.View != nil {
		status.StoredRows, status.StoredBytes = h.View.rowCount.Load(), h.View.byteCount.Load()+h.View.diskBytes.Load()
	}
	defer h.lock()()
	status.Stream, status.Rows, status.Progress, status.Readers, status.Backlog = h.Stream, h.count, h.progress, h.readers, h.backlog()+h.rows
	if status.Lateness = max(h.shape.Delay(), h.condition().Lateness); h.history != nil {
		status.StoredRows, status.StoredBytes = h.history.Size()
	}
	if h.direct != nil && !h.direct.closed {
		status.Inserts = &job.Partition{Stream: h.Stream, Name: "inserts", Newest: h.timeline.largest, Progress: h.timeline.progress, IsQuiet: h.heard.IsQuiet}
		if h.IsLive {
			status.Inserts.Silence = max(0, h.intake.now().Sub(h.lastHeard)).Truncate(time.Millisecond)
		}
	}
	return status
}

// isFed reports whether more rows may come: from a query, or from the host, even if it has given none yet.
func (h *Hub) isFed() bool {
	return h.claimed && h.direct == nil || slices.ContainsFunc(h.producers, func(in *Producer) bool { return !in.closed })
}

// Ended returns why a hub that has ended takes no more rows.
func (h *Hub) Ended() error {
	defer h.lock()()
	return h.ended()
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
	defer h.lock()()
	h.admit()
	h.end(err)
	h.intake.clocked = slices.DeleteFunc(h.intake.clocked, func(other *Hub) bool { return other == h })
	h.account.Close()
}

func (h *Hub) end(err error) {
	if h.done == nil {
		h.done = err
	}
	if h.timer != nil {
		h.timer.Stop()
	}
	h.wake()
	h.makeRoom()
}

// bytes returns the memory of the rows that wait for their turn, or for a reader.
func (h *Hub) bytes() int64 {
	defer h.lock()()
	total := h.aligner.Bytes() + h.sorted.bytes + h.arrived.bytes
	if h.timeline != nil {
		total += h.timeline.bytes()
	}
	if h.View != nil && h.done != nil { // Until then its query answers for it.
		total += h.View.Bytes() - h.View.excused.Load()
	}
	return total
}

// condition returns that of the sources behind the hub. The host is quiet only if it is live.
func (h *Hub) condition() Condition {
	c := Condition{IsQuiet: h.Unordered, HasPaused: true}
	if h.claimed || h.IsLive {
		c = c.With(h.heard)
	}
	for _, in := range h.producers {
		if !in.closed && in != h.direct {
			c = c.With(in.condition)
		}
	}
	if h.IsView && h.Changelog { // Its changes apply when they come.
		c.IsQuiet = c.HasPaused
	}
	return c
}

// accepted returns a copy of the rows that have been taken in, and wait for their turn, in order.
func (h *Hub) accepted() *vector.Batch { return h.withUnmerged(h.unadmitted()) }

// acceptedAtCut is accepted, for a reader that has called KeepCuts.
func (h *Hub) acceptedAtCut() *vector.Batch {
	if h.atCut == nil {
		return h.accepted()
	}
	return h.withUnmerged(h.atCut)
}

// unadmitted returns a copy of the host's rows that no reader has been offered in order.
func (h *Hub) unadmitted() *vector.Batch {
	rows := vector.NewBatch(h.shape.Kinds)
	for _, c := range h.waiting {
		rows.AppendRange(c.rows, 0, c.rows.Len())
	}
	if h.timeline != nil {
		h.timeline.held.copyTo(rows)
	}
	return rows
}

// withUnmerged returns a sorted copy of some rows and of the unmerged ones.
func (h *Hub) withUnmerged(more *vector.Batch) *vector.Batch {
	var sorted heldRows
	rows := h.unmerged()
	rows.AppendRange(more, 0, more.Len())
	sorted.putAll(rows)
	for rows.Truncate(0); sorted.Len() > 0; {
		sorted.moveFirst(rows)
	}
	return rows
}

// unmerged returns a copy of the rows that one producer has given, and that wait for another.
func (h *Hub) unmerged() *vector.Batch {
	rows := vector.NewBatch(h.shape.Kinds)
	for _, in := range h.producers {
		in.port.CopyWaiting(rows)
	}
	return rows
}

// publisher takes the rows of a hub's producers, in order.
type publisher struct{ *Hub }

func (p publisher) Take(_ int, b *vector.Batch, start, end int) {
	if !p.Unordered {
		p.Progress(b.Times[end-1])
	}
	p.record(b, start, end)
	p.sorted.add(b, start, end)
}

func (p publisher) Progress(t int64) {
	if t <= p.progress {
		return
	}
	if p.Unordered { // Which rows are late must not depend on when a reader looks.
		p.sorted.offer()
	}
	if p.progress = t; p.history != nil {
		p.horizon.advance(p.Stream, t)
		p.expire()
	}
}

func (publisher) End(int64) {} // No port ends: one whose producer has left rests.

// record counts rows that the readers are given, and adds them to any history.
func (h *Hub) record(b *vector.Batch, start, end int) {
	if h.count += int64(end - start); h.history != nil {
		h.history.Append(h.Fields, b, start, end)
		for _, time := range b.Times[start:end] {
			h.horizon.hear(h.Stream, time)
		}
		h.expire()
	}
}

func (h *Hub) expire() { h.history.Expire(h.horizon.expiry(h.Stream, h.progress)) }

// wake wakes all readers that wait for more.
func (h *Hub) wake() {
	for _, log := range []*chunkLog{&h.sorted, &h.arrived} {
		log.eachBranch(func(l *chunkLog) { l.sleepers.wake(true) })
	}
}

// wakeIf is sleepers.wake for the readers of all rows.
func (h *Hub) wakeIf(hasNews bool) {
	h.sorted.sleepers.wake(hasNews)
	h.arrived.sleepers.wake(hasNews)
}

func (h *Hub) backlog() int { return max(h.sorted.backlog, h.arrived.backlog) }

// Room returns nil, or if a reader is far behind, a channel that is closed when none is.
func (h *Hub) Room() <-chan struct{} {
	defer h.lock()()
	return h.needsRoom()
}

// needsRoom is Room for the host, which holds the mutex. Its rows that have not been admitted count too.
func (h *Hub) needsRoom() <-chan struct{} { return h.roomBelow(ReadAhead - h.rows) }

func (h *Hub) roomBelow(backlog int) <-chan struct{} {
	if h.backlog() < backlog || h.done != nil {
		return nil
	}
	if h.room == nil {
		h.room = make(chan struct{})
	}
	return h.room
}

// makeRoom lets all that wait for room look again.
func (h *Hub) makeRoom() {
	if h.room != nil && (h.backlog() < ReadAhead || h.done != nil) {
		close(h.room)
		h.room = nil
	}
}
