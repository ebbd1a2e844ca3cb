package source

import (
	"io"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Producer is one thing that gives a hub rows. The hub merges them by time.
type Producer struct {
	hub       *Hub
	port      *flow.Port
	closed    bool
	condition Condition

	// The rest is for one that takes the rows of a query, and belongs to that query's job.
	env     *flow.Env
	stream  *plan.Stream
	defines bool          // the query is the stream's AS, so its rows are behind only if it has replaced another
	unsent  *vector.Batch // a view takes only whole instants
	isMuted bool
	draft   contents // of a view, while it is muted
}

func (h *Hub) join() *Producer {
	for i, in := range slices.Backward(h.producers) {
		if in.closed && in.port.Waiting() == 0 {
			h.producers = slices.Delete(h.producers, i, i+1)
			h.aligner.Remove(i)
		}
	}
	in := &Producer{hub: h, port: h.aligner.Add(h.shape.Kinds)}
	h.producers, h.joined = append(h.producers, in), h.joined+1
	return in
}

// Join returns the consumer for a query's rows, which have all fields of the stream, and their instants.
func (h *Hub) Join(env *flow.Env, stream *plan.Stream, defines bool) (*Producer, error) {
	defer h.lock()()
	if h.closing {
		h.admit()
	}
	if h.done != nil {
		return nil, h.ended()
	}
	in := h.join()
	in.env, in.stream, in.defines = env, stream, defines
	in.unsent = vector.NewBatch(plan.Map(stream.Fields, func(c types.Column) types.Kind { return c.Type.Kind }))
	return in, nil
}

// Mute keeps the query's rows and progress from the hub, until Unmute. That returns what a view would have made of them.
func (in *Producer) Mute() {
	if in.isMuted = true; in.stream.IsView {
		in.draft = newContents(nil, in.stream)
	}
}

// Unmute ends Mute.
func (in *Producer) Unmute() (rows *vector.Batch) {
	if in.isMuted = false; in.stream.IsView {
		rows, in.draft = in.draft.all(plan.MinTime), contents{}
	}
	return rows
}

// Bytes returns the memory of the rows that the hub stores.
func (in *Producer) Bytes() int64 {
	switch {
	case in.draft.Rows != nil:
		return in.draft.Rows.Bytes()
	case in.hub.View != nil:
		return in.hub.View.Bytes() + flow.BatchBytes(in.unsent)
	}
	return in.hub.Unsaved()
}

// Excused returns how much of that can spill.
func (in *Producer) Excused() int64 {
	if in.draft.Rows != nil || in.hub.View == nil {
		return 0
	}
	return in.hub.View.excused.Load()
}

// pass returns the rows as the hub has taken them, and what to wait for if a reader is far behind.
func (in *Producer) pass(b *vector.Batch) (_ *vector.Batch, room <-chan struct{}) {
	h := in.hub
	defer h.lock()()
	if reached := h.progress; b.Times[0] < reached && !h.Unordered && !in.defines {
		diag.Must(diag.Errorf(h.Pos, "a query gives %s rows for the time %s, but it has moved on to %s", h.Name, h.shape.Spell(b.Times[0]), h.shape.Spell(reached)).
			WithHint("start all the queries that feed a stream in one script"))
	} else if b.Times[0] < reached && !h.Unordered {
		b = notBefore(b, reached)
	}
	if h.arrived.add(b, 0, b.Len()); len(h.producers) == 1 {
		publisher{h}.Take(0, b, 0, b.Len())
	} else {
		in.port.Push(b)
	}
	if in.condition.IsQuiet, in.condition.HasPaused = false, false; !h.Unordered {
		in.port.Progress(b.Times[b.Len()-1])
	}
	h.wakeIf(true)
	return b, h.roomBelow(ReadAhead)
}

// notBefore returns a view of a batch in which no time is earlier than one.
func notBefore(b *vector.Batch, earliest int64) *vector.Batch {
	later := *b
	later.Times = plan.Map(b.Times, func(time int64) int64 { return max(time, earliest) })
	return &later
}

// Tell passes the condition of the query's sources on to the hub's readers. It reports whether any waits for progress.
func (in *Producer) Tell(c Condition) (isAwaited bool) {
	h := in.hub
	defer h.lock()()
	if c != in.condition {
		in.condition = c
		h.wake()
	}
	return h.awaiting > 0
}

func (in *Producer) leave(ended bool) {
	if in.closed {
		return
	}
	in.closed = true
	in.port.Rest()
	if in.hub.wake(); ended && !in.hub.isFed() {
		in.hub.end(io.EOF)
	}
}

// Fail is End for a query that has failed. If the stream has had its rows from nothing else, it fails too.
func (in *Producer) Fail(err error) {
	h := in.hub
	defer h.lock()()
	if !in.closed && h.joined == 1 && !h.claimed {
		h.end(err)
	}
	in.leave(true)
}

// Push implements flow.Operator. It waits while a reader is far behind.
func (in *Producer) Push(b *vector.Batch) {
	switch {
	case in.stream.IsView:
		in.unsent.AppendRange(&vector.Batch{Columns: b.Columns, Times: b.Times}, 0, b.Len())
	case !in.isMuted:
		if _, room := in.pass(b); room != nil {
			in.env.Await(room)
		}
	}
}

// show gives a view the rows so far, and its readers the same.
func (in *Producer) show(progress int64) (room <-chan struct{}) {
	defer in.unsent.Truncate(0)
	if in.isMuted {
		in.draft.apply(in.unsent)
		in.draft.expire(progress)
		return nil
	} else if in.unsent.Len() == 0 && (in.stream.Changelog || in.stream.Retain == plan.Forever) {
		return nil
	}
	v := in.hub.View
	v.Lock()
	defer v.Unlock()
	if rows := in.unsent; rows.Len() > 0 {
		rows, room = in.pass(rows)
		v.apply(rows)
	}
	v.expire(progress)
	v.count()
	return room
}

// Progress implements flow.Operator.
func (in *Producer) Progress(t int64) {
	var room <-chan struct{}
	if in.stream.IsView {
		room = in.show(t)
	}
	if !in.isMuted {
		in.advance(t)
	}
	if room != nil {
		in.env.Await(room)
	}
}

func (in *Producer) advance(t int64) {
	h := in.hub
	defer h.lock()()
	if count := h.count; t > in.port.Reached() {
		in.port.Progress(t)
		h.wakeIf(h.count > count)
	}
}

// End implements flow.Operator.
func (in *Producer) End(int64) {
	if in.stream.IsView {
		in.show(plan.MinTime)
	}
	defer in.hub.lock()()
	in.leave(true)
}

// Close makes a producer that has not ended hold nothing back. The stream goes on.
func (in *Producer) Close() error {
	defer in.hub.lock()()
	if !in.closed {
		in.hub.joined--
	}
	in.leave(false)
	return nil
}
