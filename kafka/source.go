package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/streamsql/streamsql/internal/connector/bytestream"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/format/decode"
)

// sourcePlan is a source whose URI and options have been checked.
type sourcePlan struct {
	endpoint    *endpoint
	config      *decode.Config
	format      decode.Format
	startsAtEnd bool
}

func planSource(e connector.Endpoint, s connector.Schema) (plan sourcePlan, err error) {
	var rest options
	plan.endpoint, rest, err = parseEndpoint(e, "format", "start", "delimiter", "quotes", "escape", "header", "short_rows", "decimal_separator",
		"encoding", "null", "time_format", "time_zone", "year", "pattern", "max_record_size", "max_nesting")
	if err != nil {
		return plan, err
	}
	if err := rest.takeHeader(); err != nil {
		return plan, err
	}
	start, err := choice(rest.take("start"), "beginning", "end")
	if err != nil {
		return plan, err
	}
	plan.startsAtEnd = start == "end"
	plan.config, plan.format, err = bytestream.Decoding(rest, s)
	return plan, err
}

func (k scheme) openSource(ctx context.Context, e connector.Endpoint, schema connector.Schema, settings connector.Settings) (connector.Source, error) {
	plan, err := planSource(e, schema)
	if err != nil {
		return nil, err
	}
	settings.Apply(plan.config, true)
	if plan.startsAtEnd && len(settings.Resume) == 0 && settings.Start != "" { // Every attempt must take the same end.
		settings.Resume = []connector.Mark{{Number: settings.Partition, Position: settings.Start}}
	}
	bookmarks, err := readMarks(e, settings.Resume)
	if err != nil {
		return nil, err
	}
	c, err := newClient(plan.endpoint, settings,
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()), // Otherwise the client would pass over deleted messages in silence.
		// A position must pass the marker that ends a transaction, or its deletion would look like a loss.
		kgo.KeepControlRecords(),
		kgo.FetchMaxBytes(16<<20),
		// A broker answers as soon as it has a message, so this wait delays only a partition that
		// is resumed while the others of its broker are quiet.
		kgo.FetchMaxWait(100*time.Millisecond),
	)
	if err != nil {
		return nil, err
	}
	var topic extent
	if err := c.start(ctx, k.startLimit, func(ctx context.Context) error { return topic.ask(ctx, c, bookmarks) }); err != nil {
		return nil, err
	}
	starts := placesAt(topic.end)
	if !plan.startsAtEnd || len(bookmarks) > 0 {
		if starts, err = topic.resume(e, bookmarks); err != nil {
			c.close()
			return nil, err
		}
	}
	s := &source{plan: plan, client: c, discoverEvery: k.discoverEvery, partitions: settings.Partitions, readers: map[int32]*reader{}}
	if err := s.checkCount(len(starts)); err != nil {
		c.close()
		return nil, err
	}
	if settings.Marks {
		s.position = topic.topic.position
	}
	maps.DeleteFunc(starts, func(number int32, _ place) bool { return s.partitions > 0 && int(number) != settings.Partition })
	s.first = s.add(starts)
	for i := 0; settings.Marks && i < len(s.first); i++ {
		number := int32(s.first[i].Number)
		s.first[i].Position = s.position(starts[number])
		if s.reader(number).decoder.Resume(starts[number].history) != nil {
			c.close()
			return nil, connector.CannotResume(e, e.URI, "its position in the checkpoint is malformed", "use the release that wrote it")
		}
	}
	s.polling.Go(s.poll)
	s.polling.Go(s.watchEnds)
	if only := int32(settings.Partition); s.partitions > 0 && starts[only].offset < topic.end[only] {
		s.reader(only).awaitFirstFetch(ctx)
	}
	return s, nil
}

// source fetches all partitions of a topic through one client, and hands the messages to their readers.
type source struct {
	plan          sourcePlan
	client        *client
	discoverEvery time.Duration
	partitions    int                   // if not 0, the topic must keep this many, and others read the rest of them
	first         []connector.Partition // until Accept has returned them
	position      func(place) string    // nil unless chunks have positions
	polling       sync.WaitGroup

	mutex   sync.Mutex
	readers map[int32]*reader
}

func (s *source) Accept(ctx context.Context) ([]connector.Partition, error) {
	found := s.first
	s.first = nil
	for missing := false; len(found) == 0; {
		if err := wait(ctx, s.discoverEvery); err != nil {
			return nil, err
		}
		// Other failures are reported by the fetches that they also hold up.
		_, numbers, err := s.client.partitions(ctx)
		if isMissingTopic(err) && !missing {
			s.client.health.report("the topic no longer exists")
		}
		missing = isMissingTopic(err)
		if err := s.checkCount(len(numbers)); err != nil {
			return nil, err
		}
		numbers = slices.DeleteFunc(numbers, func(number int32) bool { return s.partitions > 0 || s.reader(number) != nil })
		if len(numbers) > 0 { // All of a new partition came after the run's start.
			firsts, _ := s.client.offsets(ctx, numbers, earliest, readCommitted)
			found = s.add(placesAt(firsts))
		}
	}
	return found, nil
}

func (s *source) checkCount(partitions int) error {
	if s.partitions == 0 || partitions <= s.partitions {
		return nil
	}
	return diag.Errorf(s.client.pos, "%s has %d partitions, but had %d when the job was submitted", s.client.uri, partitions, s.partitions).
		WithHint("submit the job again, so that all of them are read")
}

// add starts to fetch partitions.
func (s *source) add(starts map[int32]place) (added []connector.Partition) {
	if len(starts) == 0 {
		return nil
	}
	s.mutex.Lock()
	limit, offsets := queueLimit(len(s.readers)+len(starts)), map[int32]kgo.Offset{}
	for _, number := range slices.Sorted(maps.Keys(starts)) {
		name := fmt.Sprintf("%s#%d", s.client.uri, number)
		r, at := newReader(s, number, name, limit), starts[number]
		r.backlog.passed(at.offset)
		s.readers[number], offsets[number] = r, kgo.NewOffset().At(at.offset).WithEpoch(at.epoch)
		added = append(added, connector.Partition{Number: int(number), Name: name, Behind: r.backlog.behind, Reader: r})
	}
	s.mutex.Unlock()
	s.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{s.client.topic: offsets})
	return added
}

func (s *source) reader(number int32) *reader {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.readers[number]
}

// poll runs until the client is closed. It never waits for a reader, so none can starve another.
func (s *source) poll() {
	for alive := s.client.Context(); ; {
		fetches := s.client.PollFetches(alive)
		if alive.Err() != nil {
			return
		}
		// Once the client has found a log cut short it fetches from the cut, and may hand that over ahead of the news.
		fetches.EachError(func(_ string, number int32, err error) {
			if is[*kgo.ErrDataLoss](err) {
				s.fail(s.reader(number), err)
			}
		})
		fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
			r := s.reader(fetched.Partition)
			if r != nil && len(fetched.Records) > 0 {
				r.backlog.heard(fetched.HighWatermark, time.Now(), believeEnds)
				r.push(fetched.Records)
			}
			if fetched.Err != nil && !isPassing(fetched.Err) {
				s.fail(r, fetched.Err)
			}
		})
	}
}

// fail ends a partition with an error, or all of them if r is nil.
func (s *source) fail(r *reader, err error) {
	if r == nil {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		for _, r := range s.readers {
			r.fail(s.client.explain("read", err))
		}
		return
	}
	if errors.Is(err, kerr.OffsetOutOfRange) || is[*kgo.ErrDataLoss](err) {
		r.fail(diag.Errorf(diag.Pos{}, "%s: messages are lost: the broker deleted them before they were read, or cut its log short", r.name).
			WithHint("if the run fell behind, raise the topic's retention.ms or retention.bytes"))
		return
	}
	r.fail(s.client.explain("read", err))
}

func (s *source) Close() error {
	s.client.close()
	s.polling.Wait()
	return nil
}
