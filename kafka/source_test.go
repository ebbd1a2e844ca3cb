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
)

func TestEveryPartitionIsAnnouncedAndReadByItself(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.send(0, "1,tea", "2,jam")
	c.send(2, "3,figs")
	_, partitions := c.open()
	if len(partitions) != 3 || partitions[1].Number != 1 || partitions[2].Name != c.uri+"#2" {
		t.Fatalf("got the partitions %v", partitions)
	}
	c.wantRecords(partitions[2], "0:3:figs")
	c.wantRecords(partitions[0], "0:1:tea", "1:2:jam")
	c.send(1, "4,oats")
	chunk, err := partitions[1].Next(c.ctx)
	if check(t, err); chunk.File != c.uri+"#1" || len(chunk.Lines) != 1 {
		t.Fatalf("got the chunk %v", chunk)
	}
}

func TestOddMessagesLeaveTheirNeighboursAlone(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.send(0, `1,"open`, "", "2,\"two\nlines\"\n", `{"n":3,"item":"x"}`)
	check(t, c.peer().ProduceSync(c.ctx, &kgo.Record{Key: []byte("tombstone")}).FirstErr())
	c.send(0, "4,tea")
	_, partitions := c.open()
	c.wantRecords(partitions[0], "0:a quote is never closed", "2:2:two\nlines", "3:the message is read as CSV, but holds JSON", "5:4:tea")
}

func TestStartAtEndAndNewPartitions(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.send(0, `{"n":1,"item":"old"}`)
	source, partitions := c.open("start=end", "format=jsonl")
	c.send(0, "{\n  \"n\": 2,\n  \"item\": \"new\"\n}")
	c.wantRecords(partitions[0], "1:2:new")

	request := kmsg.NewPtrCreatePartitionsRequest()
	request.Topics = []kmsg.CreatePartitionsRequestTopic{{Topic: testTopic, Count: 2}}
	_, err := request.RequestWith(c.ctx, c.peer())
	check(t, err)
	c.send(1, `{"n":3,"item":"first"}`)
	added, err := source.Accept(c.ctx)
	if check(t, err); len(added) != 1 || added[0].Number != 1 {
		t.Fatalf("got the partitions %v", added)
	}
	c.wantRecords(added[0], "0:3:first")
}

func TestOnlyCommittedMessagesAreRead(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	_, partitions := c.open()
	producer := c.peer(kgo.TransactionalID("test"))
	for i, outcome := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
		check(t, producer.BeginTransaction())
		check(t, producer.ProduceSync(c.ctx, kgo.StringRecord(fmt.Sprint(i, ",tea"))).FirstErr())
		check(t, producer.EndTransaction(c.ctx, outcome))
	}
	c.wantRecords(partitions[0], "2:1:tea")
}

func TestUnreadPartitionIsPausedAndLosesNothing(t *testing.T) {
	t.Parallel()
	const limit, count, size = 64 << 10, 600, 10 << 10
	c := newCluster(t, 2)
	_, partitions := c.open()
	unread := partitions[0].Reader.(*reader)
	unread.mutex.Lock()
	unread.limit = limit
	unread.mutex.Unlock()

	producer, padding := c.peer(kgo.ProducerBatchCompression(kgo.NoCompression())), strings.Repeat("x", size)
	for i := range count {
		producer.Produce(c.ctx, kgo.StringRecord(fmt.Sprint(i, ",", padding)), nil)
	}
	check(t, producer.Flush(c.ctx))
	// Each of these takes a fetch, which would bring more of the other partition if it were not paused.
	for i := range 8 {
		c.send(1, fmt.Sprint(i, ",tea"))
		c.wantRecords(partitions[1], fmt.Sprintf("%d:%d:tea", i, i))
	}
	unread.mutex.Lock()
	paused, held := unread.paused, unread.size
	unread.mutex.Unlock()
	if oneFetch := 1<<20 + size; !paused || held > limit+oneFetch {
		t.Fatalf("paused is %v, with %d bytes held", paused, held)
	}
	for i, record := range c.read(unread, count) {
		if record != fmt.Sprintf("%d:%d:%s", i, i, padding) {
			t.Fatalf("record %d is %.20s", i, record)
		}
	}
}

func TestSourceOutlastsALostBroker(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.send(0, "1,tea")
	_, partitions := c.open()
	c.wantRecords(partitions[0], "0:1:tea")
	for i := 1; i <= 2; i++ {
		c.port.down()
		c.wantWarning("lost the broker")
		cancelled, cancel := context.WithCancel(c.ctx)
		go cancel()
		if _, err := partitions[0].Next(cancelled); !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v from a cancelled wait", err)
		}
		c.port.up()
		c.send(0, "2,jam")
		c.wantRecords(partitions[0], fmt.Sprint(i, ":2:jam"))
		c.wantWarning("is back")
	}
}

func TestRepeatedFailuresWarnOnce(t *testing.T) {
	var warnings []string
	h := newHealth("kafka://a/t", func(message string) { warnings = append(warnings, message) })
	h.watch()
	refused := errors.New("refused")
	for _, err := range []error{nil, refused, refused, refused, nil, nil, context.Canceled} {
		h.OnBrokerConnect(kgo.BrokerMetadata{Host: "a", Port: 1}, 0, nil, err)
	}
	want := []string{"kafka://a/t: lost the broker a:1, and will keep trying: refused", "kafka://a/t: the broker a:1 is back"}
	if !slices.Equal(warnings, want) {
		t.Fatalf("got %q", warnings)
	}
}

func TestDeletedMessagesAreReported(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.send(0, "0,gone", "1,tea")
	check(t, c.DeleteRecords(testTopic, 0, 1))
	_, partitions := c.open()
	c.wantRecords(partitions[0], "1:1:tea")

	fault := c.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.NotLeaderForPartition, Count: -1})
	check(t, fault.Wait(c.ctx, 1))
	c.send(0, "2,jam", "3,figs")
	check(t, c.DeleteRecords(testTopic, 0, 3))
	fault.Remove()
	_, err := partitions[0].Next(c.ctx)
	wantError(t, err, c.uri+"#0: messages are lost", "retention.ms")
}

func TestRefusedFetchIsAnError(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	_, partitions := c.open()
	_, err := partitions[0].Next(c.ctx)
	wantError(t, err, "cannot read "+c.uri+": the user is not authorised")
}

func TestDeletedTopicIsAnError(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.send(0, "1,tea")
	_, partitions := c.open()
	c.wantRecords(partitions[0], "0:1:tea")
	check(t, c.DeleteTopic(testTopic))
	_, err := partitions[0].Next(c.ctx)
	wantError(t, err, "the topic was deleted")
}

func TestFailuresAtTheStart(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, kfake.AllowAutoTopicCreation())
	refusing, silent := newPort(t), newPort(t)
	refusing.down()
	open := func(k scheme, uri string) error {
		source, err := k.openSource(c.ctx, endpointOf(uri), testSchema(), c.settings())
		if err == nil {
			return source.Close()
		}
		return err
	}
	wantError(t, open(testScheme(), c.uri+"2"), "the topic does not exist", "creates no topics")
	wantError(t, open(testScheme(), prefix+refusing.Addr().String()+"/bids"), "cannot reach "+refusing.Addr().String(), "check the address")
	wantError(t, open(scheme{startLimit: 50 * time.Millisecond}, prefix+silent.Addr().String()+"/bids"), "no broker answered in 50ms")
	for _, brokers := range [][2]*port{{refusing, c.port}, {c.port, refusing}} {
		check(t, open(testScheme(), fmt.Sprintf("kafka://%s,%s/bids", brokers[0].Addr(), brokers[1].Addr())))
	}
}

func TestOnePartitionHasItsFirstMessagesOnceItIsOpen(t *testing.T) {
	c := newCluster(t, 2)
	check(t, c.peer(kgo.RecordPartitioner(kgo.ManualPartitioner())).ProduceSync(c.ctx, &kgo.Record{Partition: 1, Value: []byte("1,lamp")}).FirstErr())
	settings := c.settings()
	settings.Partition, settings.Partitions = 1, 2
	opened, err := testScheme().openSource(c.ctx, endpointOf(c.uri), testSchema(), settings)
	check(t, err)
	defer opened.Close()
	if messages, err := opened.(*source).reader(1).pop(); messages == nil {
		t.Errorf("got no messages, and the error %v", err)
	}
}
