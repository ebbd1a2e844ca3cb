package kafka

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/streamsql/streamsql/internal/connector"
)

// awaitBehind returns once a partition says what is wanted.
func (c *cluster) awaitBehind(p connector.Partition, want bool) {
	c.t.Helper()
	for p.Behind() != want {
		if wait(c.ctx, time.Millisecond) != nil {
			c.t.Fatalf("Behind never became %v for %s", want, p.Name)
		}
	}
}

func TestPartitionIsBehindUntilItsLastMessageIsRead(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	c.send(0, "1,a", "2,b")
	_, partitions := c.open()
	c.awaitBehind(partitions[1], false)
	if !partitions[0].Behind() {
		t.Fatal("a partition with a backlog is not behind")
	}
	c.wantRecords(partitions[0], "0:1:a", "1:2:b")
	c.awaitBehind(partitions[0], false)
}

func TestOpenTransactionIsABacklogAndItsMarkerIsNot(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	producer := c.peer(kgo.TransactionalID("peer"))
	check(t, producer.BeginTransaction())
	check(t, producer.ProduceSync(c.ctx, &kgo.Record{Value: []byte("1,a")}).FirstErr())
	_, partitions := c.open("start=end")
	go partitions[0].Next(c.ctx) //nolint:errcheck // It passes over the marker, and waits until the test ends.
	c.awaitBehind(partitions[1], false)
	if !partitions[0].Behind() {
		t.Fatal("a partition with an open transaction is not behind")
	}
	check(t, producer.EndTransaction(c.ctx, kgo.TryAbort))
	c.awaitBehind(partitions[0], false)
}

func TestPartitionIsBehindWhileItsBrokerIsLostOrStalled(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	_, partitions := c.open()
	c.awaitBehind(partitions[0], false)
	c.port.down()
	c.awaitBehind(partitions[0], true)
	c.port.up()
	c.awaitBehind(partitions[0], false)

	stalled, recovered := make(chan struct{}), make(chan struct{})
	c.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		c.DropControl()
		close(stalled)
		select { // This holds up the whole broker.
		case <-recovered:
		case <-c.ctx.Done():
		}
		return nil, nil, false
	})
	<-stalled
	c.awaitBehind(partitions[0], true)
	close(recovered)
	c.awaitBehind(partitions[0], false)
}
