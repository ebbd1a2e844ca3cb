package source

import (
	"cmp"
	"context"
	"math"
	"sync"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Intake is the one door by which a host's rows enter the hubs of a graph. They wait there until Admit, which lets
// in those of all hubs at once. So no reader is given a row before another can have it, nor without all that were
// inserted before it, in whatever stream.
type Intake struct {
	// Notify is called when there is something to admit. It must not use a hub.
	Notify func()

	mutex   sync.Mutex // of all the hubs
	due     []*Hub
	clocked []*Hub // those that the clock moves
	ticked  time.Time
}

// inbox is what the host has given a hub. It belongs to the intake's mutex.
type inbox struct {
	direct    *Producer  // once the host has used the hub
	timeline  *timeline  // likewise
	completer *completer // likewise, if the stream needs one
	claimed   bool       // the host has, or may

	waiting []*chunk // in order, but not admitted
	rows    int      // in those
	closing bool
	isDue   bool

	numbers []vector.Origin
	single  *vector.Batch // for InsertRow
}

// Admit offers the readers all that has been inserted. Streams that are timed by the clock follow it every
// few milliseconds, and with exactly, now.
func (in *Intake) Admit(exactly bool) {
	const tickEvery = 2 * time.Millisecond
	in.mutex.Lock()
	defer in.mutex.Unlock()
	if len(in.clocked) > 0 && (exactly || time.Since(in.ticked) >= tickEvery) {
		in.ticked = time.Now()
		for _, h := range in.clocked {
			h.tick()
		}
	}
	for _, h := range in.due {
		h.isDue = false
		h.admit()
	}
	clear(in.due)
	in.due = in.due[:0]
}

// tick moves a stream that is timed by the clock, unless a query does.
func (h *Hub) tick() {
	if h.readers > 0 && (h.direct != nil || len(h.producers) == 0) && h.openDirect() == nil {
		h.timeline.number(&vector.Batch{})
		h.admit()
	}
}

func (h *Hub) admit() {
	if h.direct == nil || h.direct.closed {
		return
	}
	for _, c := range h.waiting {
		if len(h.producers) > 1 {
			h.direct.port.Push(c.rows)
			h.recycle(c)
			continue
		}
		h.offer()
		h.progress = max(h.progress, c.rows.Times[c.rows.Len()-1])
		h.publish(c)
	}
	clear(h.waiting)
	h.waiting, h.rows = h.waiting[:0], 0
	if h.direct.port.Progress(h.timeline.progress); h.closing {
		h.direct.leave(true)
	}
	h.makeRoom()
	h.wake()
}

// Claim notes that the host means to insert rows.
func (h *Hub) Claim() {
	h.intake.mutex.Lock()
	defer h.intake.mutex.Unlock()
	h.claimed = true
}

// Insert waits until no reader is far behind, and is then Add.
func (h *Hub) Insert(ctx context.Context, records *vector.Batch) error {
	h.intake.mutex.Lock()
	defer h.intake.mutex.Unlock()
	if err := h.awaitRoom(ctx); err != nil {
		return err
	}
	return h.add(records, plan.MinTime)
}

// InsertRow is Insert for one record. If no other row can come before it, it makes no batch.
func (h *Hub) InsertRow(ctx context.Context, record []types.Value) error {
	h.intake.mutex.Lock()
	defer h.intake.mutex.Unlock()
	if err := h.awaitRoom(ctx); err != nil {
		return err
	}
	if err := h.openDirect(); err != nil {
		return err
	}
	time, isNext := h.timeline.addNext(record)
	if !isNext {
		h.single.Truncate(0)
		h.single.Append(record, 0, 1, 0)
		return h.add(h.single, plan.MinTime)
	}
	h.lastWaiting().Append(record, time, 1, 0)
	h.noteWaiting(1)
	return nil
}

// awaitRoom lets go of the mutex while it waits.
func (h *Hub) awaitRoom(ctx context.Context) error {
	for room := h.needsRoom(); room != nil; room = h.needsRoom() {
		h.intake.mutex.Unlock()
		select {
		case <-room:
		case <-ctx.Done():
		}
		if h.intake.mutex.Lock(); ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}

// Add takes records that have no instants yet, and a promise that follows them. At a bad one it stops,
// and returns a *flow.BadRow whose Line counts the records from 1.
func (h *Hub) Add(records *vector.Batch, promised int64) error {
	h.intake.mutex.Lock()
	defer h.intake.mutex.Unlock()
	return h.add(records, promised)
}

func (h *Hub) add(records *vector.Batch, promised int64) error {
	if err := h.openDirect(); err != nil {
		return err
	}
	for len(h.numbers) < records.Len() {
		h.numbers = append(h.numbers, h.shape.Origin(h.Name, 0, flow.RecordedDialect(h.Stream))+vector.Origin(len(h.numbers)+1))
	}
	records.Origins = h.numbers[:records.Len()]
	completed, incomplete := records, (*flow.BadRow)(nil)
	if h.completer != nil {
		if completed, incomplete, _ = h.completer.complete(records, h.shape.Reject); incomplete != nil {
			promised = plan.MinTime
		}
	}
	ready, bad := h.timeline.add(completed, promised)
	records.Origins = nil
	if h.keep(ready); bad != nil || incomplete != nil {
		return cmp.Or(bad, incomplete)
	}
	return nil
}

// keep has timed rows wait to be admitted, along with the timeline's progress.
func (h *Hub) keep(b *vector.Batch) {
	if b.Len() > 0 {
		h.lastWaiting().AppendRange(&vector.Batch{Columns: b.Columns, Times: b.Times}, 0, b.Len())
	}
	h.noteWaiting(b.Len())
}

func (h *Hub) lastWaiting() *vector.Batch {
	if len(h.waiting) == 0 || h.waiting[len(h.waiting)-1].rows.Len() >= h.shape.BatchSize {
		h.waiting = append(h.waiting, h.newChunk())
	}
	return h.waiting[len(h.waiting)-1].rows
}

func (h *Hub) noteWaiting(rows int) {
	if h.rows += rows; !h.isDue {
		h.isDue, h.intake.due = true, append(h.intake.due, h)
		h.intake.Notify()
	}
}

func (h *Hub) openDirect() error {
	switch {
	case h.done != nil || h.closing:
		return h.ended()
	case h.direct == nil:
		h.direct, h.timeline, h.claimed = h.join(), h.shape.newTimeline(), true
		h.timeline.progress = h.progress
		h.completer = h.shape.newCompleter()
	}
	return nil
}

// Close says that the host will add no more rows. The stream ends when no query feeds it either.
func (h *Hub) Close() {
	h.intake.mutex.Lock()
	defer h.intake.mutex.Unlock()
	if h.openDirect() == nil {
		ready, _ := h.timeline.finish(math.MaxInt) // Only a source has a max_jump, to fail on.
		h.closing = true
		h.keep(ready)
	}
}
