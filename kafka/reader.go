package kafka

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/format/decode"
)

// queueLimit returns how many bytes may wait in each of so many partitions before it is paused.
func queueLimit(partitions int) int {
	const budget, least, most = 64 << 20, 64 << 10, 8 << 20
	return min(max(budget/partitions, least), most)
}

// reader holds the messages of one partition from their fetch until the engine asks for them.
// The partition is paused while its queue is over the limit, and resumed when half is left.
type reader struct {
	name     string
	client   *kgo.Client
	self     map[string][]int32 // the partition, as the client names it
	limit    int
	changed  chan struct{}      // wakes Next
	position func(place) string // as in source
	backlog  backlog

	// These belong to the caller of Next.
	decoder *decode.MessageDecoder
	chunk   connector.Chunk

	mutex  sync.Mutex
	queue  []*piece
	size   int // of the queue, in bytes
	paused bool
	err    error // follows the queue
}

// piece is the messages of one chunk.
type piece struct {
	decode.Messages
	epoch int32 // the leader epoch of the last
}

func newReader(s *source, number int32, name string, limit int) *reader {
	return &reader{
		name: name, client: s.client.Client, self: map[string][]int32{s.client.topic: {number}}, limit: limit, position: s.position,
		changed: make(chan struct{}, 1), decoder: decode.NewMessageDecoder(s.plan.config, s.plan.format),
	}
}

// push queues copies of records, since each would keep alive the whole response that it came in.
func (r *reader) push(records []*kgo.Record) {
	const piecesInQueue = 32
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.err != nil {
		return
	}
	for _, record := range records {
		if len(r.queue) == 0 || r.queue[len(r.queue)-1].Size() >= r.limit/piecesInQueue {
			r.queue = append(r.queue, new(piece))
		}
		last := r.queue[len(r.queue)-1]
		r.size -= last.Size()
		if record.Attrs.IsControl() {
			record.Value = nil // It is skipped, as a blank message is.
		}
		last.Add(record.Offset, record.Value)
		r.size, last.epoch = r.size+last.Size(), record.LeaderEpoch
	}
	r.settle()
	r.wake()
}

// fail makes Next return err after the messages that came before it.
func (r *reader) fail(err error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.err == nil {
		r.err = err
	}
	r.settle()
	r.wake()
}

// settle pauses or resumes the partition. The caller holds the mutex.
func (r *reader) settle() {
	switch {
	case !r.paused && (r.size >= r.limit || r.err != nil):
		r.paused = true
		r.client.PauseFetchPartitions(r.self)
	case r.paused && r.size <= r.limit/2 && r.err == nil:
		r.paused = false
		r.client.ResumeFetchPartitions(r.self)
	}
}

func (r *reader) wake() {
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

// pop returns the oldest messages. If there are none, it returns the reader's error, if any.
func (r *reader) pop() (*piece, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if len(r.queue) == 0 {
		return nil, r.err
	}
	oldest := r.queue[0]
	r.queue[0], r.queue = nil, r.queue[1:]
	r.size -= oldest.Size()
	r.settle()
	return oldest, nil
}

// awaitFirstFetch keeps a slow broker from passing for a quiet partition, with a caller that may read only
// briefly and then start again elsewhere. It gives up, since all that is left may be an open transaction.
func (r *reader) awaitFirstFetch(ctx context.Context) {
	const longest = 5 * time.Second
	select {
	case <-r.changed:
	case <-ctx.Done():
	case <-time.After(longest):
	}
}

func (r *reader) Next(ctx context.Context) (*connector.Chunk, error) {
	for ctx.Err() == nil {
		messages, err := r.pop()
		if err != nil {
			return nil, err
		}
		if messages == nil {
			select {
			case <-r.changed:
			case <-ctx.Done():
			}
			continue
		}
		r.chunk.File = r.name
		if r.decoder.Decode(&messages.Messages, &r.chunk); r.position != nil {
			r.chunk.Position = r.position(place{messages.Last() + 1, messages.epoch, r.chunk.History})
		}
		r.backlog.passed(messages.Last() + 1)
		if len(r.chunk.Lines)+len(r.chunk.Bad) > 0 || r.position != nil {
			return &r.chunk, nil
		}
	}
	return nil, ctx.Err()
}

// Close stops the fetching of the partition.
func (r *reader) Close() error {
	r.fail(context.Canceled)
	return nil
}
