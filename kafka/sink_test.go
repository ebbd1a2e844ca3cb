package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
)

func (c *cluster) trySink(ctx context.Context, k scheme, options ...string) (connector.Output, error) {
	settings := connector.SinkSettings{AllowNetwork: true, AllowFiles: true, Format: "table", Warn: c.settings().Warn}
	output, err := k.openSink(ctx, endpointOf(c.uri, options...), [][]types.Column{testColumns()}, settings)
	if err == nil {
		c.t.Cleanup(func() { output.Close() })
	}
	return output, err
}

func (c *cluster) sink(options ...string) connector.Output {
	c.t.Helper()
	output, err := c.trySink(c.ctx, testScheme(), options...)
	check(c.t, err)
	return output
}

// rowsOf returns rows that are numbered from first. The item "NULL" is NULL.
func rowsOf(first int64, items ...string) *vector.Batch {
	b := vector.NewBatch([]types.Kind{types.KindInt, types.KindText})
	for i, item := range items {
		value := types.Value{S: item}
		if item == "NULL" {
			value = types.Null()
		}
		b.Append([]types.Value{{N: first + int64(i)}, value}, 0, 1, 0)
	}
	return b
}

// stored returns the messages that the broker has at this moment, by partition.
func (c *cluster) stored() map[int32][]*kgo.Record {
	left, stored := int64(0), map[int32][]*kgo.Record{}
	for _, partition := range c.PartitionInfos(testTopic) {
		left += partition.HighWatermark
	}
	for consumer := c.peer(kgo.ConsumeTopics(testTopic), kgo.FetchMaxWait(50*time.Millisecond)); left > 0; {
		fetches := consumer.PollFetches(c.ctx)
		check(c.t, fetches.Err())
		for _, record := range fetches.Records() {
			stored[record.Partition] = append(stored[record.Partition], record)
			left--
		}
	}
	return stored
}

func (c *cluster) wantStored(want ...string) {
	c.t.Helper()
	var got []string
	for _, record := range c.stored()[0] {
		got = append(got, string(record.Value))
	}
	if !slices.Equal(got, want) {
		c.t.Fatalf("got  %q\nwant %q", got, want)
	}
}

func TestSinkWritesAMessageForEachRow(t *testing.T) {
	t.Parallel()
	for option, want := range map[string][]string{
		"header=false": {`{"n":1,"item":"a\nb"}`, `{"n":2,"item":null}`},
		"format=csv":   {"1,\"a\nb\"", "2,"},
		"format=tsv":   {"1\t\"a\nb\"", "2\t"},
		"delimiter=;":  {"1;\"a\nb\"", "2;"},
	} {
		c := newCluster(t, 3)
		output := c.sink(option)
		check(t, output.Write(0, rowsOf(1, "a\nb", "NULL")))
		check(t, output.Flush())
		c.wantStored(want...)
		check(t, output.Close())
		check(t, output.Close())
	}
}

func TestKeyChoosesThePartition(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 4)
	output := c.sink("key=ITEM", "format=csv")
	items := []string{"tea", "jam", "figs", "oats", "rice", "", "NULL"}
	check(t, output.Write(0, rowsOf(100, slices.Repeat(items, 50)...)))
	check(t, output.Close())
	stored, homes, count := c.stored(), map[string]int32{}, 0
	for partition, records := range stored {
		for i, record := range records {
			key := string(record.Key)
			if record.Key == nil {
				key = "NULL"
			}
			if home, seen := homes[key]; seen && home != partition || i > 0 && string(records[i-1].Value) >= string(record.Value) {
				t.Fatalf("%q is out of place in partition %d", record.Value, partition)
			}
			homes[key] = partition
			count++
		}
	}
	if count != 50*len(items) || len(homes) != len(items) || len(stored) < 2 || homes["NULL"] != 0 {
		t.Fatalf("got %d messages, with the keys at %v", count, homes)
	}
}

func TestSinkOutlastsALostBroker(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	output := c.sink("format=csv")
	c.port.down()
	check(t, output.Write(0, rowsOf(1, "tea")))
	c.wantWarning("lost the broker")
	c.port.up()
	check(t, output.Flush())
	c.wantWarning("is back")

	// The broker stores the next row, but its answer never arrives.
	c.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		c.DropControl()
		c.port.down()
		return nil, nil, false
	})
	check(t, output.Write(0, rowsOf(2, "jam")))
	c.wantWarning("lost the broker")
	check(t, output.Write(0, rowsOf(3, "figs")))
	c.port.up()
	check(t, output.Flush())
	c.wantStored("1,tea", "2,jam", "3,figs")
}

func TestLostBrokerHoldsWriteBackUntilTheRunEnds(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	k := testScheme()
	k.stopLimit = 0
	output, err := c.trySink(ctx, k)
	check(t, err)
	c.port.down()
	result := make(chan error)
	go func() { result <- output.Write(0, rowsOf(0, make([]string, mostBufferedRows+1)...)) }()
	c.wantWarning("lost the broker")
	cancel()
	if err := <-result; !errors.Is(err, context.Canceled) || !errors.Is(output.Close(), context.Canceled) {
		t.Fatalf("got %v", err)
	}
	c.wantWarning("stopped before the broker had acknowledged every row")
}

func TestInterruptedSinkStillDelivers(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	ctx, cancel := context.WithCancel(c.ctx)
	output, err := c.trySink(ctx, testScheme(), "format=csv")
	cancel()
	check(t, err)
	check(t, output.Write(0, rowsOf(1, "tea")))
	check(t, output.Close())
	c.wantStored("1,tea")
}

func TestRowThatIsTooLargeEndsTheOutput(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	output := c.sink("format=csv", "max_record_size=2KiB")
	largest := strings.Repeat("x", 2048-batchOverhead-len("1,"))
	wantError(t, output.Write(0, rowsOf(1, largest, largest+"x", "tea")), "a row of 1921 bytes is too large", "max_record_size")
	wantError(t, output.Write(0, rowsOf(4, "jam")), "too large")
	wantError(t, output.Close(), "too large")
	c.wantStored("1," + largest)
}

func TestRefusedWriteIsAnError(t *testing.T) {
	t.Parallel()
	for refusal, want := range map[*kerr.Error]string{
		kerr.TopicAuthorizationFailed: "the user is not authorised",
		kerr.MessageTooLarge:          "a message, or a batch of them, is larger than the topic allows",
	} {
		c := newCluster(t, 1)
		output := c.sink()
		c.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: refusal, Count: -1})
		_ = output.Write(0, rowsOf(1, "tea")) // The failure may show here already.
		wantError(t, output.Flush(), fmt.Sprintf("cannot write to %s: %s", c.uri, want))
		wantError(t, output.Write(0, rowsOf(2, "jam")), want)
	}
}

func TestSinkFailuresAtTheStart(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	_, err := c.trySink(c.ctx, testScheme(), "key=iten")
	wantError(t, err, "the key 'iten' is not a column", "did you mean item?")
	c.uri += "2"
	_, err = c.trySink(c.ctx, testScheme())
	wantError(t, err, "the topic does not exist")
}
