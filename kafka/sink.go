package kafka

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/streamsql/streamsql/internal/connector/bytestream"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/format/encode"
	"github.com/streamsql/streamsql/internal/format/formats"
)

const (
	defaultBatchSize = 1_000_012 // Every version of Kafka allows this much by default.
	smallestBatch    = 1 << 10
	largestBatch     = 64 << 20
	batchOverhead    = 128 // is more than the framing of a batch with one message

	// Write waits while this much has not been acknowledged.
	mostBufferedBytes = 16 << 20
	mostBufferedRows  = 50_000
)

// sinkPlan is a sink whose URI and options have been checked.
type sinkPlan struct {
	endpoint  *endpoint
	encoding  encode.Options
	key       *connector.Option
	batchSize int
}

func planSink(e connector.Endpoint) (plan sinkPlan, err error) {
	var rest options
	if plan.endpoint, rest, err = parseEndpoint(e, "format", "key", "delimiter", "header", "spreadsheet", "max_record_size"); err != nil {
		return plan, err
	}
	if err := rest.takeHeader(); err != nil {
		return plan, err
	}
	if i := rest.index("format"); i >= 0 {
		if _, err := choice(&rest[i], formats.Written().ForPrograms().Names()...); err != nil {
			return plan, err
		}
	}
	plan.key, plan.batchSize = rest.take("key"), defaultBatchSize
	if size := rest.take("max_record_size"); size != nil {
		if plan.batchSize, err = size.Size(largestBatch); err != nil {
			return plan, err
		}
		if plan.batchSize < smallestBatch {
			return plan, diag.Errorf(size.Pos, "the option max_record_size must be at least 1 KiB")
		}
	}
	plan.encoding, err = bytestream.Encoding(rest, "jsonl")
	return plan, err
}

func (k scheme) openSink(ctx context.Context, e connector.Endpoint, outputs [][]types.Column, settings connector.SinkSettings) (connector.Output, error) {
	plan, err := planSink(e)
	if err != nil {
		return nil, err
	}
	composer, err := plan.composer(outputs)
	if err != nil {
		return nil, err
	}
	producer := func(own ...kgo.Opt) (*client, error) { return plan.producer(settings, own) }
	if settings.Durable {
		return openExactSink(ctx, e, composer, &ledger{scheme: k, run: ctx, newClient: producer}, settings)
	}
	s := &sink{composer: composer, run: ctx}
	if s.client, err = producer(); err != nil {
		return nil, err
	}
	if err := s.client.start(ctx, k.startLimit, s.client.reach); err != nil {
		return nil, err
	}
	s.sending, s.giveUp = context.WithCancel(context.Background())
	// An interrupted run still writes out what is complete, but does not wait long for a lost broker.
	s.forgetRun = context.AfterFunc(ctx, func() { time.AfterFunc(k.stopLimit, s.giveUp) })
	return s, nil
}

// producer returns a client that is idempotent, as is the default, so its retries neither repeat nor reorder rows.
func (p *sinkPlan) producer(settings connector.SinkSettings, own []kgo.Opt) (c *client, err error) {
	return newClient(p.endpoint,
		connector.Settings{AllowFiles: settings.AllowFiles, AllowNetwork: settings.AllowNetwork, Warn: settings.Warn},
		append(own, kgo.DefaultProduceTopic(p.endpoint.topic), kgo.RequiredAcks(kgo.AllISRAcks()),
			kgo.RecordPartitioner(kgo.BasicConsistentPartitioner(partitioner)), kgo.ProducerBatchMaxBytes(int32(p.batchSize)),
			kgo.MaxBufferedBytes(max(mostBufferedBytes, p.batchSize)), kgo.MaxBufferedRecords(mostBufferedRows),
			kgo.ProducerOnDataLossDetected(func(_ string, partition int32) {
				c.health.report(fmt.Sprintf("the broker may have lost rows that it had acknowledged for partition %d", partition))
			}),
		)...)
}

// partitioner spreads keys as Kafka's Java client does. Messages without one all go to the first
// partition, because Kafka keeps order only within a partition.
func partitioner(topic string) func(*kgo.Record, int) int {
	byKey := kgo.StickyKeyPartitioner(nil).ForTopic(topic)
	return func(record *kgo.Record, partitions int) int {
		if record.Key == nil {
			return 0
		}
		return byKey.Partition(record, partitions)
	}
}

// sink writes each row as a message, in a run that takes no checkpoints.
type sink struct {
	*composer
	client *client
	closed bool

	run       context.Context
	forgetRun func() bool
	sending   context.Context // is done once no more should be sent or waited for
	giveUp    context.CancelFunc

	bytes   []byte       // the unused end of a slab for keys and values
	records []kgo.Record // the same for records

	stored  atomic.Int64 // rows
	dropped atomic.Bool  // a row was given up
	mutex   sync.Mutex
	err     error // the first failure
}

func (s *sink) Write(output int, b *vector.Batch) error {
	acknowledge := s.acknowledge
	if err := s.failure(); err != nil {
		return err
	}
	for row := 0; row < b.Len() && s.sending.Err() == nil; row++ {
		key, value, err := s.compose(output, b.Columns, row)
		if err != nil {
			return s.fail(err)
		}
		s.client.Produce(s.sending, s.record(key, value), acknowledge)
	}
	if s.sending.Err() != nil {
		return s.abandon()
	}
	return nil
}

// record returns a copy of a message. The client owns it until it is acknowledged, so its memory is
// cut from slabs that are never reused.
func (s *sink) record(key, value []byte) *kgo.Record {
	const slabRecords = 256
	if len(s.records) == 0 {
		s.records = make([]kgo.Record, slabRecords)
	}
	record := &s.records[0]
	s.records = s.records[1:]
	if record.Value = s.keep(value); key != nil {
		record.Key = s.keep(key)
	}
	return record
}

// keep returns a copy of text. It is never nil, which to Kafka would mean no key, or a deletion.
func (s *sink) keep(text []byte) []byte {
	const slabBytes = 64 << 10
	if len(text) >= len(s.bytes) {
		s.bytes = make([]byte, max(len(text), slabBytes))
	}
	n := copy(s.bytes, text)
	kept := s.bytes[:n:n]
	s.bytes = s.bytes[n:]
	return kept
}

// acknowledge is called by the client when a message has been stored, or never will be.
func (s *sink) acknowledge(_ *kgo.Record, err error) {
	switch {
	case err == nil:
		s.stored.Add(1)
	case s.sending.Err() != nil:
		s.dropped.Store(true)
	default:
		_ = s.fail(s.client.explain("write to", err))
		s.giveUp()
	}
}

// Flush waits for the rows before one that was too large, too.
func (s *sink) Flush() error {
	if s.closed {
		return s.failure()
	}
	if s.client.Flush(s.sending) != nil || s.dropped.Load() {
		return s.abandon()
	}
	return s.failure()
}

func (s *sink) Close() error {
	err := s.Flush()
	if !s.closed {
		s.closed = true
		s.forgetRun()
		s.giveUp()
		s.client.close()
	}
	return err
}

// Delivered implements connector.Counter.
func (s *sink) Delivered() int64 { return s.stored.Load() }

// abandon returns why rows were given up: an earlier failure, or else the end of the run.
func (s *sink) abandon() error {
	if err := s.failure(); err != nil {
		return err
	}
	s.client.health.report("stopped before the broker had acknowledged every row")
	return s.fail(cmp.Or(s.run.Err(), context.Canceled))
}

// fail keeps the first failure and returns it.
func (s *sink) fail(err error) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.err = cmp.Or(s.err, err)
	return s.err
}

func (s *sink) failure() error { return s.fail(nil) }
