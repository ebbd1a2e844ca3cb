package kafka

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// transactionBytes keeps a transaction far shorter than its time limit.
const transactionBytes = 4 << 20

var errTakenOver = errors.New("another run has taken over")

// ledger sends messages in transactions, each of which also stores the count of all that have been
// sent, as a group's offset for the topic's first partition. Whatever fails, that count is the truth.
type ledger struct {
	scheme
	run       context.Context
	newClient func(...kgo.Opt) (*client, error)
	name      string  // of both the transactions and the group
	client    *client // after a failure, a closed one
	usable    bool
	count     int64
}

// open aborts what an earlier producer of the same name has left open, shuts that producer out, and
// then reads the count, if the broker knows one.
func (l *ledger) open(ctx context.Context) (known bool, err error) {
	if err := l.replaceClient(); err != nil {
		return false, err
	}
	err = l.client.start(ctx, l.startLimit, func(ctx context.Context) error {
		err := l.client.reach(ctx)
		if err == nil {
			l.count, known, err = l.takeOver(ctx)
		}
		return err
	})
	l.usable = err == nil
	return known, err
}

func (l *ledger) replaceClient() error {
	// From version 5 of this request, transactions follow newer rules. The client does not tell whether
	// it has chosen those, so it is held to the older ones, which addCount follows.
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(int16(kmsg.TxnOffsetCommit), 4)
	c, err := l.newClient(kgo.TransactionalID(l.name), kgo.TransactionTimeout(l.transactionLimit), kgo.MaxVersions(versions))
	if err == nil {
		l.client = c
	}
	return err
}

func (l *ledger) takeOver(ctx context.Context) (count int64, known bool, err error) {
	if _, _, err := l.client.ProducerID(ctx); err != nil {
		return 0, false, err
	}
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group, request.RequireStable = l.name, true
	request.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: l.client.topic, Partitions: []int32{0}}}
	response, err := request.RequestWith(ctx, l.client)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if errors.Is(err, kerr.GroupIDNotFound) {
		return 0, false, nil
	}
	if err != nil {
		return 0, false, err
	}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			return max(partition.Offset, 0), partition.Offset >= 0, kerr.ErrorForCode(partition.ErrorCode)
		}
	}
	return 0, false, nil
}

// send returns when the count has reached that of the outbox. It waits out a broker's absence, but
// not for long once the run has been interrupted.
func (l *ledger) send(o outbox) error {
	ctx, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	defer context.AfterFunc(l.run, func() { time.AfterFunc(l.stopLimit, giveUp) })()
	messages := checkpoint.ReadRow(o.encoded)
	messages.Encoded(2 * int(min(l.count-o.first(), o.messages)))
	for messages.More() {
		var batch []kgo.Record
		for size := 0; messages.More() && size < transactionBytes && len(batch) < mostBufferedRows; {
			key, value := messages.Value(types.KindText), messages.Text()
			record := kgo.Record{Value: []byte(value)} // Even if empty it is not nil, which would mean a deletion.
			if !key.Null {
				record.Key = []byte(key.S)
			}
			batch, size = append(batch, record), size+len(key.S)+len(value)
		}
		switch err := l.sendBatch(ctx, batch); {
		case err == nil:
		case ctx.Err() != nil:
			l.report("stopped before the broker had every row; the others are sent when the run is resumed")
			return l.run.Err()
		case errors.Is(err, errTakenOver):
			return diag.Errorf(diag.Pos{}, "cannot write to %s: %v", l.client.uri, err).
				WithHint("a state folder and its copy must not be run at the same time")
		default:
			return l.client.explain("write to", err)
		}
	}
	return nil
}

// sendBatch repeats a transaction until the count shows that it has been committed.
func (l *ledger) sendBatch(ctx context.Context, batch []kgo.Record) error {
	goal := l.count + int64(len(batch))
	for failures := 1; ; failures++ {
		began := time.Now()
		err := l.attempt(ctx, batch, goal)
		if err == nil {
			l.count = goal
			return nil
		}
		l.close()
		// A broker shuts out a producer whose transaction has run out of time just as it does one that has a successor.
		shutOut := isAny(err, kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidTxnState)
		switch {
		case shutOut && time.Since(began) < l.transactionLimit:
			return errTakenOver
		case !shutOut && !isPassing(err) && !isAny(err, kerr.InvalidProducerIDMapping, kerr.UnknownProducerID, kerr.TransactionAbortable):
			return err
		case failures == 1:
			l.report("a transaction failed, and will be tried until it succeeds: " + reason(err))
		}
		if err := wait(ctx, backoff(failures)); err != nil {
			return err
		}
	}
}

func (l *ledger) attempt(ctx context.Context, batch []kgo.Record, goal int64) error {
	if !l.usable {
		if err := l.replaceClient(); err != nil {
			return err
		}
	}
	defer context.AfterFunc(ctx, l.client.abort)()
	if !l.usable {
		count, known, err := l.takeOver(ctx)
		switch {
		case err != nil:
			return err
		case known && count != l.count && count != goal:
			return errTakenOver
		}
		l.usable = true
		if l.client.health.watch(); count == goal { // Only the answer was lost.
			return nil
		}
	}
	return l.transact(ctx, batch, goal)
}

func (l *ledger) transact(ctx context.Context, batch []kgo.Record, goal int64) error {
	if err := l.client.BeginTransaction(); err != nil {
		return err
	}
	// This comes first so that a producer which has been shut out learns it before it sends anything.
	if err := l.addCount(ctx, goal); err != nil {
		return err
	}
	records := make([]*kgo.Record, len(batch))
	for i, record := range batch {
		records[i] = &record // a copy, since the client changes it
	}
	if err := l.client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return err
	}
	return l.client.EndTransaction(ctx, kgo.TryCommit)
}

// addCount makes the open transaction store a count. The client would do so only for a member of the group.
func (l *ledger) addCount(ctx context.Context, count int64) error {
	id, epoch, err := l.client.ProducerID(ctx)
	if err != nil {
		return err
	}
	join := kmsg.NewPtrAddOffsetsToTxnRequest()
	join.TransactionalID, join.Group, join.ProducerID, join.ProducerEpoch = l.name, l.name, id, epoch
	for failures, busy := 0, true; busy; failures++ {
		var joined *kmsg.AddOffsetsToTxnResponse
		if joined, err = join.RequestWith(ctx, l.client); err == nil {
			err = kerr.ErrorForCode(joined.ErrorCode)
		}
		// The broker may still be finishing the transaction before.
		busy = errors.Is(err, kerr.ConcurrentTransactions) && wait(ctx, backoff(failures)) == nil
	}
	if err != nil {
		return err
	}
	partition := kmsg.NewTxnOffsetCommitRequestTopicPartition()
	partition.Offset = count
	commit := kmsg.NewPtrTxnOffsetCommitRequest()
	commit.TransactionalID, commit.Group, commit.ProducerID, commit.ProducerEpoch = l.name, l.name, id, epoch
	commit.Topics = []kmsg.TxnOffsetCommitRequestTopic{{Topic: l.client.topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{partition}}}
	response, err := commit.RequestWith(ctx, l.client)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			err = cmp.Or(err, kerr.ErrorForCode(partition.ErrorCode))
		}
	}
	return err
}

func (l *ledger) report(message string) { l.client.health.report(message) }

func (l *ledger) close() {
	l.usable = false
	l.client.close()
}
