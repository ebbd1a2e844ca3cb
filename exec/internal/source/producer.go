package source

import (
	"io"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/vector"
)

// Producer is one thing that gives a hub rows. The hub merges them by time.
type Producer struct {
	hub    *Hub
	port   *flow.Port
	closed bool
	env    *flow.Env // of the query that it takes the rows of, if any

	condition Condition
}

func (h *Hub) join() *Producer {
	for i, in := range slices.Backward(h.producers) {
		if in.closed && in.port.Waiting() == 0 {
			h.producers = slices.Delete(h.producers, i, i+1)
			h.aligner.Remove(i)
		}
	}
	h.aligner.Unordered = h.Unordered
	in := &Producer{hub: h, port: h.aligner.Add(h.shape.Kinds)}
	h.producers, h.joined = append(h.producers, in), h.joined+1
	return in
}

// Join returns the consumer for a query's rows, which have all fields of the stream, and their instants.
func (h *Hub) Join(env *flow.Env) (*Producer, error) {
	h.intake.mutex.Lock()
	defer h.intake.mutex.Unlock()
	if h.closing {
		h.admit()
	}
	if h.done != nil {
		return nil, h.ended()
	}
	in := h.join()
	in.env = env
	return in, nil
}

func (in *Producer) pass(b *vector.Batch) {
	if h := in.hub; len(h.producers) == 1 {
		publisher{h}.Take(0, b, 0, b.Len())
	} else {
		in.port.Push(b)
	}
	if in.condition.IsQuiet = false; !in.hub.Unordered {
		in.port.Progress(b.Times[b.Len()-1])
	}
}

// Tell passes the condition of the query's sources on to the hub's readers. It reports whether any waits for progress.
func (in *Producer) Tell(c Condition) (isAwaited bool) {
	h := in.hub
	h.intake.mutex.Lock()
	defer h.intake.mutex.Unlock()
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
	h.intake.mutex.Lock()
	defer h.intake.mutex.Unlock()
	if !in.closed && h.joined == 1 && !h.claimed {
		h.end(err)
	}
	in.leave(true)
}

// Push implements flow.Operator. It waits while a reader is far behind.
func (in *Producer) Push(b *vector.Batch) {
	h := in.hub
	h.intake.mutex.Lock()
	reached := h.progress
	isLate := b.Times[0] < reached && !h.Unordered
	if !isLate {
		in.pass(b)
		h.wake()
	}
	room := h.roomBelow(ReadAhead)
	h.intake.mutex.Unlock()
	if isLate {
		panic(flow.Abort{Err: diag.Errorf(h.Pos, "a query gives %s rows for the time %s, but it has moved on to %s", h.Name, h.shape.Spell(b.Times[0]), h.shape.Spell(reached)).
			WithHint("start all the queries that feed a stream in one script")})
	}
	if room != nil {
		in.env.Await(room)
	}
}

// Progress implements flow.Operator.
func (in *Producer) Progress(t int64) {
	in.hub.intake.mutex.Lock()
	defer in.hub.intake.mutex.Unlock()
	if t > in.port.Reached() {
		in.port.Progress(t)
		in.hub.wake()
	}
}

// End implements flow.Operator.
func (in *Producer) End(int64) {
	in.hub.intake.mutex.Lock()
	defer in.hub.intake.mutex.Unlock()
	in.leave(true)
}

// Close makes a producer that has not ended hold nothing back. The stream goes on.
func (in *Producer) Close() error {
	in.hub.intake.mutex.Lock()
	defer in.hub.intake.mutex.Unlock()
	in.leave(false)
	return nil
}
