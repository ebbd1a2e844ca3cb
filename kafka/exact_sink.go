package kafka

import (
	"context"
	"crypto/rand"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
)

const (
	messagesKind  = "messages"
	mostHeldBytes = 32 << 20
)

// outbox is some messages that end a count of all those that a sink has been given.
type outbox struct {
	count    int64
	messages int64
	encoded  string // for each, its key or NULL, and its value
}

func (o *outbox) first() int64 { return o.count - o.messages }

// exactSink sends no message until a checkpoint holds it. So a transaction is open only while
// messages are being sent, however rare checkpoints are, and a crash at any point loses none:
// the ledger tells a resumed run which of the checkpoint's messages are still to be sent.
type exactSink struct {
	*composer
	ledger *ledger
	held   []byte // the messages since the last mark, as in an outbox
	count  int64  // of all messages, those held too
	sent   int64  // the ledger's count at the start; messages up to it are not sent again
	before int64  // what count was at the start
	err    error

	mutex  sync.Mutex // is held while marked is being sent
	marked outbox
}

func openExactSink(ctx context.Context, e connector.Endpoint, composer *composer, ledger *ledger, settings connector.SinkSettings) (connector.Output, error) {
	s := &exactSink{composer: composer, ledger: ledger}
	// Nothing is sent under a name until a checkpoint holds it, so a new sink needs only one that no other has.
	ledger.name = "streamsql-" + settings.RunID + "-" + rand.Text()
	if settings.Resume != "" {
		if err := connector.ReadPosition(e, settings.Resume, messagesKind, s.readPosition); err != nil {
			return nil, err
		}
	}
	// Some stored checkpoints give all sinks on a topic one name, whose count is then true of none of them.
	shared := slices.ContainsFunc(settings.Siblings, func(position string) bool { return nameIn(position) == ledger.name })
	if shared {
		options := crc32.NewIEEE()
		for _, o := range e.Options {
			fmt.Fprintf(options, "%s=%q", o.Name, o.Value)
		}
		ledger.name += fmt.Sprintf("-%08x", options.Sum32())
	}
	known, err := ledger.open(ctx)
	if err != nil {
		return nil, err
	}
	switch first := s.marked.first(); {
	case settings.Resume == "":
	case !known && (first > 0 || shared):
		if ledger.count = first; s.marked.messages > 0 {
			ledger.report(fmt.Sprintf("the broker no longer knows which rows it was sent, so the last %d may be repeated", s.marked.messages))
		}
	case ledger.count < first:
		ledger.close()
		cause := fmt.Sprintf("the broker has %d of the %d rows that it had acknowledged", ledger.count, first)
		return nil, connector.CannotResume(e, "writing to "+e.URI, cause, "restore the topic and the offset of the group "+ledger.name)
	case ledger.count > s.marked.count:
		ledger.report(fmt.Sprintf("the next %d rows were sent after a later checkpoint, so they are not sent again", ledger.count-s.marked.count))
	}
	s.count, s.before, s.sent = s.marked.count, s.marked.count, ledger.count
	if err := s.Commit(); err != nil {
		ledger.close()
		return nil, err
	}
	return s, nil
}

func (s *exactSink) readPosition(r *checkpoint.Reader) {
	s.ledger.name, s.marked = r.Text(), outbox{count: connector.ReadCount(r), messages: connector.ReadCount(r)}
	if s.marked.first() < 0 {
		panic("there are more messages than were counted")
	}
	s.marked.encoded = r.Encoded(2 * int(s.marked.messages))
}

// nameIn returns the ledger's name in a position, or "" if that is not of a Kafka sink.
func nameIn(position string) (name string) {
	_ = checkpoint.Catch(func() { // The sink whose position it is reports a fault in it.
		if r := checkpoint.ReadRow(position); r.More() && r.Text() == messagesKind {
			name = r.Text()
		}
	})
	return name
}

func (s *exactSink) Write(output int, b *vector.Batch) error {
	if s.IsFull() {
		s.mutex.Lock() // A slow broker slows the run.
		defer s.mutex.Unlock()
	}
	for row := 0; row < b.Len() && s.err == nil; row++ {
		var key, value []byte
		if key, value, s.err = s.compose(output, b.Columns, row); s.err != nil {
			break
		}
		if s.count++; s.count > s.sent {
			s.held = state.AppendValue(s.held, types.KindText, types.Value{S: types.View(key), Null: key == nil})
			s.held = state.AppendValue(s.held, types.KindText, types.Value{S: types.View(value)})
		}
	}
	return s.err
}

// IsFull implements connector.Holder.
func (s *exactSink) IsFull() bool { return len(s.held) >= mostHeldBytes }

// Flush sends nothing, since only a checkpoint can.
func (s *exactSink) Flush() error { return s.err }

func (s *exactSink) Mark() (string, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	m := &s.marked
	m.messages += max(s.count-max(m.count, s.sent), 0)
	m.count, m.encoded, s.held = s.count, m.encoded+types.View(s.held), nil
	return connector.Position(messagesKind, func(w *checkpoint.Writer) {
		w.Text(s.ledger.name).Int(m.count).Int(m.messages).Encoded(m.encoded)
	}), s.err
}

// Secure has nothing to do, as the messages are in the position.
func (s *exactSink) Secure() error { return nil }

func (s *exactSink) Commit() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if err := s.ledger.send(s.marked); err != nil {
		return err
	}
	s.marked = outbox{count: s.marked.count}
	return nil
}

// Close drops the messages that no checkpoint holds. A resumed run makes them again.
func (s *exactSink) Close() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.ledger.close()
	return s.err
}

// Delivered implements connector.Counter.
func (s *exactSink) Delivered() int64 { return max(0, min(s.ledger.count, s.count)-s.before) }
