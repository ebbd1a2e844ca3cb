package kafka

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/convert"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/format/encode"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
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
		if _, err := choice(&rest[i], "jsonl", "csv", "tsv"); err != nil {
			return plan, err
		}
	}
	plan.key, plan.batchSize = rest.take("key"), defaultBatchSize
	if size := rest.take("max_record_size"); size != nil {
		if plan.batchSize, err = connector.Size(*size, largestBatch); err != nil {
			return plan, err
		}
		if plan.batchSize < smallestBatch {
			return plan, diag.Errorf(size.Pos, "the option max_record_size must be at least 1 KiB")
		}
	}
	plan.encoding, err = connector.Encoding(rest, "jsonl")
	return plan, err
}

// layout is how the rows of one output become messages.
type layout struct {
	encoder encode.MessageEncoder
	key     int // the column, or -1
	keyType types.Type
}

func (p *sinkPlan) layout(columns []types.Column) (layout, error) {
	l := layout{encoder: encode.NewMessageEncoder(columns, p.encoding), key: -1}
	if p.key == nil {
		return l, nil
	}
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	if l.key = slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, p.key.Value) }); l.key < 0 {
		return l, diag.Errorf(p.key.Pos, "the key %s is not a column of the rows that are written", diag.Quote(p.key.Value)).
			WithHint("%s", cmp.Or(diag.DidYouMean(p.key.Value, names), "the columns are "+strings.Join(names, ", ")))
	}
	l.keyType = columns[l.key].Type
	return l, nil
}

func (scheme) CheckSink(e connector.Endpoint) error {
	_, err := planSink(e)
	return err
}

func (k scheme) OpenSink(ctx context.Context, e connector.Endpoint, outputs [][]types.Column, settings connector.SinkSettings) (connector.Output, error) {
	plan, err := planSink(e)
	if err != nil {
		return nil, err
	}
	s := &sink{run: ctx, layouts: make([]layout, len(outputs)), largest: plan.batchSize - batchOverhead}
	for i, columns := range outputs {
		if s.layouts[i], err = plan.layout(columns); err != nil {
			return nil, err
		}
	}
	// The client is idempotent unless it is told otherwise, so its retries neither repeat nor reorder rows.
	s.client, err = newClient(plan.endpoint,
		connector.Settings{AllowFiles: settings.AllowFiles, AllowNetwork: settings.AllowNetwork, Warn: settings.Warn},
		kgo.DefaultProduceTopic(plan.endpoint.topic), kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.RecordPartitioner(kgo.BasicConsistentPartitioner(partitioner)), kgo.ProducerBatchMaxBytes(int32(plan.batchSize)),
		kgo.MaxBufferedBytes(max(mostBufferedBytes, plan.batchSize)), kgo.MaxBufferedRecords(mostBufferedRows),
		kgo.ProducerOnDataLossDetected(func(_ string, partition int32) {
			s.client.health.report(fmt.Sprintf("the broker may have lost rows that it had acknowledged for partition %d", partition))
		}),
	)
	if err != nil {
		return nil, err
	}
	if _, err := s.client.start(ctx, k.startLimit, latest); err != nil {
		return nil, err
	}
	s.sending, s.giveUp = context.WithCancel(context.Background())
	// An interrupted run still writes out what is complete, but does not wait long for a lost broker.
	s.forgetRun = context.AfterFunc(ctx, func() { time.AfterFunc(k.stopLimit, s.giveUp) })
	return s, nil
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

// sink writes each row as a message.
type sink struct {
	client  *client
	layouts []layout
	largest int // bytes of a key and a value
	closed  bool

	run       context.Context
	forgetRun func() bool
	sending   context.Context // is done once no more should be sent or waited for
	giveUp    context.CancelFunc

	scratch []byte
	bytes   []byte       // the unused end of a slab for keys and values
	records []kgo.Record // the same for records

	dropped atomic.Bool // a row was given up
	mutex   sync.Mutex
	err     error // the first failure
}

func (s *sink) Write(output int, b *vector.Batch) error {
	l, acknowledge := &s.layouts[output], s.acknowledge
	if err := s.failure(); err != nil {
		return err
	}
	for row := 0; row < b.Len() && s.sending.Err() == nil; row++ {
		record := s.record(l, b.Columns, row)
		if size := len(record.Key) + len(record.Value); size > s.largest {
			return s.fail(diag.Errorf(diag.Pos{}, "cannot write to %s: a row of %d bytes is too large; the limit is %d", s.client.uri, size, s.largest).
				WithHint("raise the option max_record_size, and the topic's max.message.bytes to match"))
		}
		s.client.Produce(s.sending, record, acknowledge)
	}
	if s.sending.Err() != nil {
		return s.abandon()
	}
	return nil
}

// record returns a row as a message. The client owns it until it is acknowledged, so its memory is
// cut from slabs that are never reused.
func (s *sink) record(l *layout, columns []vector.Vector, row int) *kgo.Record {
	const slabRecords = 256
	if len(s.records) == 0 {
		s.records = make([]kgo.Record, slabRecords)
	}
	record := &s.records[0]
	s.records = s.records[1:]
	if l.key >= 0 {
		if key := columns[l.key].At(row); !key.Null {
			s.scratch = convert.Append(s.scratch[:0], l.keyType, key)
			record.Key = s.keep(s.scratch)
		}
	}
	s.scratch = l.encoder.Append(s.scratch[:0], columns, row)
	record.Value = s.keep(s.scratch)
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
