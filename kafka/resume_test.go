package kafka

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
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
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// marked is a partition that keeps its last position in a mark.
type marked struct {
	connector.Reader
	mark *connector.Mark
}

func (m marked) Next(ctx context.Context) (*connector.Chunk, error) {
	chunk, err := m.Reader.Next(ctx)
	if err == nil {
		m.mark.Position = chunk.Position
	}
	return chunk, err
}

// resume opens a source from marks, calls use, and returns the marks that it has come to.
func (c *cluster) resume(marks []connector.Mark, use func([]marked), options ...string) ([]connector.Mark, error) {
	settings := c.settings()
	settings.Marks, settings.Resume = true, marks
	source, err := testScheme().openSource(c.ctx, endpointOf(c.uri, options...), testSchema(), settings)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	partitions, err := source.Accept(c.ctx)
	marks, readers := make([]connector.Mark, len(partitions)), make([]marked, len(partitions))
	for i, p := range partitions {
		marks[i], readers[i] = connector.Mark{Number: p.Number, Position: p.Position}, marked{p, &marks[i]}
	}
	use(readers)
	return marks, err
}

func TestResumedSourceReadsEachCommittedMessageOnce(t *testing.T) {
	t.Parallel()
	c, random := newCluster(t, 2), rand.New(rand.NewPCG(1, 1))
	c.send(0, "0,before the start")
	marks, err := c.resume(nil, func([]marked) {}, "start=end")
	check(t, err)
	producer := c.peer(kgo.TransactionalID("peer"))
	var got, want [2][]string
	for n := range 20 {
		number, commits := random.IntN(2), random.IntN(3) > 0
		check(t, producer.BeginTransaction())
		record, err := producer.ProduceSync(c.ctx, &kgo.Record{Partition: int32(number), Value: fmt.Appendf(nil, "%d,x", n)}).First()
		check(t, errors.Join(err, producer.EndTransaction(c.ctx, kgo.TransactionEndTry(commits))))
		if commits {
			want[number] = append(want[number], fmt.Sprintf("%d:%d:x", record.Offset, n))
		}
		marks, err = c.resume(marks, func(partitions []marked) {
			for i, p := range partitions {
				if n == 19 || random.IntN(2) == 0 {
					got[i] = append(got[i], c.read(p, len(want[i])-len(got[i]))...)
				}
			}
		}, "start=end")
		check(t, err)
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestResumedSourceKeepsItsDecimalMark(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	var marks []connector.Mark
	var got []string
	for _, message := range []string{`"1.000.000",x`, "2.500,x"} {
		c.send(0, message)
		var err error
		marks, err = c.resume(marks, func(partitions []marked) { got = append(got, c.read(partitions[0], 1)...) })
		check(t, err)
	}
	if fmt.Sprint(got) != "[0:1000000:x 1:2500:x]" {
		t.Errorf("got %v", got)
	}
}

func TestResumingATopicThatChanged(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	start, err := c.resume(nil, func([]marked) {})
	check(t, err)
	c.writeAndCommit(c.exactSink(testScheme(), ""), 1, 1)
	end, err := c.resume(start, func(p []marked) { c.wantRecords(p[0], "0:1:x") })
	check(t, err)

	check(t, c.DeleteRecords(testTopic, 0, 2)) // the message and its transaction's marker
	_, err = c.resume(start, nil)
	wantError(t, err, "deleted the messages from offset 0 to 1 of its partition 0")
	grow := kmsg.NewPtrCreatePartitionsRequest()
	grow.Topics = []kmsg.CreatePartitionsRequestTopic{{Topic: testTopic, Count: 2}}
	_, err = grow.RequestWith(c.ctx, c.peer())
	check(t, err)
	c.send(1, "2,y")
	_, err = c.resume(end, func(p []marked) { c.wantRecords(p[1], "0:2:y") }, "start=end")
	check(t, err)

	_, err = newCluster(t, 1).resume(start, nil)
	wantError(t, err, "made anew")
	_, err = c.resume([]connector.Mark{{Position: topicIdentity{name: testTopic}.position(place{offset: 9})}}, nil)
	wantError(t, err, "ends at offset 2, but the checkpoint had reached 9")
	_, err = c.resume([]connector.Mark{{Position: end[0].Position[:len(end[0].Position)/2]}}, nil)
	wantError(t, err, "cannot resume")
}

func TestResumedSourceNoticesALogThatWasCutAndHasGrownAgain(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.send(0, "1,a")
	marks, err := c.resume(nil, func(p []marked) { c.wantRecords(p[0], "0:1:a") })
	check(t, err)
	c.ShufflePartitionLeaders()
	c.send(0, "2,b", "3,c")
	later, err := c.resume(marks, func(p []marked) { c.wantRecords(p[0], "1:2:b", "2:3:c") })
	check(t, err)
	later, err = c.resume(later, func([]marked) {}) // A run that reads nothing keeps the epoch.
	check(t, err)
	bookmarks, err := readMarks(endpointOf(c.uri), later)
	check(t, err)
	b := bookmarks[0]
	if b.offset != 3 || b.epoch != 1 {
		t.Fatalf("got the place %+v", b.place)
	}

	// This is what a run has stored that read a second message from the first leader, which the second never had.
	_, err = c.resume([]connector.Mark{{Position: b.topic.position(place{offset: 2, epoch: 0})}}, nil)
	wantError(t, err, "cut back to offset 1 and written again, but the checkpoint had reached 2")
}

func (c *cluster) tryExactSink(ctx context.Context, k scheme, position string, options ...string) (*exactSink, error) {
	settings := connector.SinkSettings{AllowNetwork: true, Warn: c.settings().Warn, Durable: true, Resume: position, RunID: "run"}
	output, err := k.openSink(ctx, endpointOf(c.uri, append(options, "format=csv")...), [][]types.Column{testColumns()}, settings)
	if err != nil {
		return nil, err
	}
	c.t.Cleanup(func() { output.Close() })
	return output.(*exactSink), nil
}

func (c *cluster) exactSink(k scheme, position string, options ...string) *exactSink {
	c.t.Helper()
	s, err := c.tryExactSink(c.ctx, k, position, options...)
	check(c.t, err)
	return s
}

// writeAndMark writes so many rows, numbered from first, and returns the position after them.
func (c *cluster) writeAndMark(s *exactSink, first, rows int) string {
	c.t.Helper()
	check(c.t, errors.Join(s.Write(0, rowsOf(int64(first), slices.Repeat([]string{"x"}, rows)...)), s.Flush()))
	position, err := s.Mark()
	check(c.t, errors.Join(err, s.Secure()))
	return position
}

func (c *cluster) writeAndCommit(s *exactSink, first, rows int) string {
	c.t.Helper()
	position := c.writeAndMark(s, first, rows)
	check(c.t, s.Commit())
	return position
}

// committed returns what a careful consumer finds in the first partition, which must have no open transaction.
func (c *cluster) committed() (records []*kgo.Record) {
	c.send(0, "end")
	for consumer := c.peer(kgo.ConsumeTopics(testTopic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(50*time.Millisecond)); ; {
		fetches := consumer.PollFetches(c.ctx)
		check(c.t, fetches.Err())
		for _, record := range fetches.Records() {
			if string(record.Value) == "end" {
				return records
			}
			records = append(records, record)
		}
	}
}

func (c *cluster) wantCommitted(numbers ...int) {
	c.t.Helper()
	var got, want []string
	for _, record := range c.committed() {
		got = append(got, string(record.Value))
	}
	for _, n := range numbers {
		want = append(want, fmt.Sprint(n, ",x"))
	}
	if !slices.Equal(got, want) {
		c.t.Fatalf("got  %.400s\nwant %.400s", strings.Join(got, " "), strings.Join(want, " "))
	}
}

func upTo(n int) (numbers []int) {
	for i := range n {
		numbers = append(numbers, i+1)
	}
	return numbers
}

func TestExactSinkSendsEachRowOnceWhereverItCrashes(t *testing.T) {
	t.Parallel()
	type saved struct {
		position string
		rows     int
	}
	c, random := newCluster(t, 1), rand.New(rand.NewPCG(2, 2))
	checkpoints, furthest := []saved{{c.writeAndCommit(c.exactSink(testScheme(), ""), 1, 0), 0}}, 0
	for range 40 {
		if len(checkpoints) > 1 && random.IntN(4) == 0 {
			checkpoints = checkpoints[:len(checkpoints)-1] // The newest is damaged.
		}
		at := checkpoints[len(checkpoints)-1]
		s := c.exactSink(testScheme(), at.position)
		for crashed := false; !crashed; {
			rows := random.IntN(5)
			at = saved{c.writeAndMark(s, at.rows+1, rows), at.rows + rows}
			crash := random.IntN(6)
			if crashed = crash < 4; crash == 0 { // before the checkpoint is stored
				break
			}
			checkpoints, furthest = append(checkpoints, at), max(furthest, at.rows)
			switch crash {
			case 1: // before the transaction
			case 2: // with the transaction open
				fault := c.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.EndTxn}, Err: kerr.InvalidRequest})
				if err := s.Commit(); (err != nil) != (fault.Hits() > 0) {
					t.Fatalf("the commit gave %v after %d faults", err, fault.Hits())
				}
				fault.Remove()
			default:
				if crashed { // after the commit, with a row that no checkpoint holds
					check(t, s.Write(0, rowsOf(0, "unmarked")))
				}
				check(t, s.Commit())
			}
		}
		check(t, s.Close())
	}
	last := checkpoints[len(checkpoints)-1]
	c.writeAndCommit(c.exactSink(testScheme(), last.position), last.rows+1, furthest-last.rows)
	c.wantCommitted(upTo(furthest)...)
}

func TestExactSinkResumesBetweenTheTransactionsOfOneCheckpoint(t *testing.T) {
	t.Parallel()
	const rows = mostBufferedRows + 10
	c := newCluster(t, 1)
	s, ends := c.exactSink(testScheme(), ""), 0
	position := c.writeAndMark(s, 1, rows)
	c.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.EndTxn}, Err: kerr.InvalidRequest, When: func(kmsg.Request) bool { ends++; return ends == 2 }})
	wantError(t, s.Commit(), "cannot write")
	c.exactSink(testScheme(), position)
	c.wantCommitted(upTo(rows)...)
}

func TestExactSinkKeepsKeys(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	s := c.exactSink(testScheme(), "", "key=item")
	check(t, s.Write(0, rowsOf(1, "", "a\x00b", "NULL")))
	position := c.writeAndMark(s, 0, 0)
	for size := 1; size < len(position); size++ {
		_, err := c.tryExactSink(c.ctx, testScheme(), position[:size])
		wantError(t, err, "cannot resume")
	}
	c.exactSink(testScheme(), position)
	var keys [][]byte
	for _, record := range c.committed() {
		keys = append(keys, record.Key)
	}
	if len(keys) != 3 || keys[0] == nil || len(keys[0]) > 0 || string(keys[1]) != "a\x00b" || keys[2] != nil {
		t.Errorf("got the keys %q", keys)
	}
}

func TestZombieIsShutOut(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	zombie := c.exactSink(testScheme(), "")
	position := c.writeAndMark(zombie, 1, 2)
	successor := c.exactSink(testScheme(), position)
	wantError(t, zombie.Commit(), "another run has taken over")
	c.writeAndCommit(successor, 3, 1)
	c.wantCommitted(1, 2, 3)
}

func TestTransactionThatRunsOutOfTimeIsRepeated(t *testing.T) {
	t.Parallel()
	c, k := newCluster(t, 1), testScheme()
	k.transactionLimit = 500 * time.Millisecond
	s := c.exactSink(k, "")
	// The end of the transaction is put off until the broker has aborted it, and so has written its marker.
	fault := c.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.EndTxn}, Err: kerr.ConcurrentTransactions, Count: -1})
	watcher := c.peer(kgo.ConsumeTopics(testTopic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(50*time.Millisecond))
	go func() {
		watcher.PollFetches(c.ctx)
		fault.Remove()
	}()
	c.writeAndCommit(s, 1, 2)
	c.wantWarning("a transaction failed")
	c.wantCommitted(1, 2)
}

func TestExactSinkWithoutItsCount(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	s := c.exactSink(testScheme(), "")
	c.writeAndCommit(s, 1, 2)
	position := c.writeAndCommit(s, 3, 1)

	forget := kmsg.NewPtrDeleteGroupsRequest()
	forget.Groups = []string{s.ledger.name}
	_, err := forget.RequestWith(c.ctx, c.peer())
	check(t, err)
	s = c.exactSink(testScheme(), position)
	c.wantWarning("the last 1 may be repeated")
	position = c.writeAndMark(s, 4, 0)
	c.wantCommitted(1, 2, 3, 3)

	s.ledger.count = 0
	check(t, s.ledger.sendBatch(c.ctx, []kgo.Record{{Value: []byte("turns the count back")}}))
	_, err = c.tryExactSink(c.ctx, testScheme(), position)
	wantError(t, err, "the broker has 1 of the 3 rows")
}

func TestInterruptedCommitIsFinishedOnResuming(t *testing.T) {
	t.Parallel()
	c, k := newCluster(t, 1), testScheme()
	k.stopLimit = time.Millisecond
	ctx, interrupt := context.WithCancel(c.ctx)
	s, err := c.tryExactSink(ctx, k, "")
	check(t, err)
	position := c.writeAndMark(s, 1, 2)
	c.port.down()
	interrupt()
	if err := s.Commit(); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	c.port.up()
	c.exactSink(testScheme(), position)
	c.wantCommitted(1, 2)
}

func TestCommitWaitsOutAnOutage(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	s := c.exactSink(testScheme(), "")
	c.writeAndMark(s, 1, 2)
	c.port.down()
	done := make(chan error)
	go func() { done <- s.Commit() }()
	for !strings.Contains(<-c.warnings, "a transaction failed") {
	}
	c.port.up()
	check(t, <-done)
	c.wantCommitted(1, 2)
}

func TestCommitWhoseAnswerIsLostIsNotRepeated(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	s := c.exactSink(testScheme(), "")
	c.writeAndMark(s, 1, 2)
	before := s.marked
	check(t, s.Commit())
	s.ledger.close()
	s.ledger.count, s.marked = 0, before
	c.writeAndCommit(s, 3, 0)
	c.writeAndCommit(s, 3, 1)
	c.wantCommitted(1, 2, 3)
}

// Positions like these are in users' checkpoints, so every release must resume from these very bytes.
func TestStoredPositionsAreStillRead(t *testing.T) {
	t.Parallel()
	const (
		messages = "\x01messages\x00\x01\x01streamsql-old\x00\x01\x19\x02\x19\x02" + "\xff\x011,x\x00\x01" + "\x01key\x00\x01\x012,x\x00\x01"
		offset   = "\x01offset\x00\x01\x01bids\x00\x01\x01\x00\x01\x19\x01"
	)
	c := newCluster(t, 1)
	c.exactSink(testScheme(), messages)
	_, err := c.resume([]connector.Mark{{Position: offset}}, func(p []marked) { c.wantRecords(p[0], "1:2:x") })
	check(t, err)
}

func TestSinksThatWereStoredUnderOneNameGoTheirOwnWays(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	first := c.exactSink(testScheme(), "")
	c.writeAndCommit(first, 1, 2)
	positions := []string{c.writeAndMark(first, 3, 1), connector.Position(messagesKind, func(w *checkpoint.Writer) {
		w.Text(first.ledger.name).Int(1).Int(1).Encoded("\xff\x014,x\x00\x01")
	})}
	for range 2 { // The second time, it has crashed before its next checkpoint.
		var sinks []connector.Output
		for i, option := range []string{"format=csv", "delimiter=,"} {
			settings := connector.SinkSettings{AllowNetwork: true, Warn: c.settings().Warn, Durable: true, Resume: positions[i], Siblings: positions[1-i : 2-i]}
			sink, err := testScheme().openSink(c.ctx, endpointOf(c.uri, option), [][]types.Column{testColumns()}, settings)
			check(t, err)
			sinks = append(sinks, sink)
		}
		check(t, errors.Join(sinks[0].Close(), sinks[1].Close()))
	}
	c.wantWarning("the last 1 may be repeated")
	c.wantCommitted(1, 2, 3, 4)
}

func TestSinksCountOnlyWhatTheBrokerHas(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	exact := c.exactSink(testScheme(), "")
	c.writeAndCommit(exact, 1, 3)
	c.writeAndMark(exact, 4, 2)
	if check(t, exact.Close()); exact.Delivered() != 3 {
		t.Errorf("the exact sink delivered %d rows, want 3", exact.Delivered())
	}
	plain := c.sink("max_record_size=1KiB")
	wantError(t, plain.Write(0, rowsOf(1, "a", "b", strings.Repeat("c", 2000), "d")), "too large")
	if _ = plain.Close(); plain.(connector.Counter).Delivered() != 2 {
		t.Errorf("the plain sink delivered %d rows, want 2", plain.(connector.Counter).Delivered())
	}
}
