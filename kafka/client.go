package kafka

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
)

// client is a connection to the brokers of one topic.
type client struct {
	*kgo.Client
	*endpoint
	health *health
	abort  context.CancelFunc // ends every wait for a broker
}

// newClient prepares a client. It connects to nothing yet.
func newClient(e *endpoint, settings connector.Settings, own ...kgo.Opt) (*client, error) {
	if !settings.AllowNetwork {
		return nil, diag.Errorf(e.pos, "cannot connect to %s: the host has not allowed the network", e.uri)
	}
	c := &client{endpoint: e, health: newHealth(e.uri, settings.Warn)}
	all := []kgo.Opt{
		kgo.SeedBrokers(e.brokers...), kgo.ClientID("streamsql"), kgo.WithHooks(c.health), kgo.DisableClientMetrics(),
		kgo.DialTimeout(3 * time.Second), // leaves time to try another broker at the start
		kgo.MetadataMinAge(250 * time.Millisecond), kgo.RetryBackoffFn(backoff),
		// These bound single requests, such as those of start. Fetching and producing never give up.
		kgo.RequestRetries(len(e.brokers) + 2), kgo.AlwaysRetryEOF(),
	}
	all = append(all, own...)
	if e.useTLS {
		config, err := e.tlsConfig(settings.AllowFiles)
		if err != nil {
			return nil, err
		}
		all = append(all, kgo.DialTLSConfig(config))
	}
	if e.mechanism != "" {
		login, err := e.login()
		if err != nil {
			return nil, err
		}
		all = append(all, kgo.SASL(login))
	}
	if e.exposesPassword(e.brokers) {
		c.health.report("sasl = 'plain' sends the password unencrypted; set tls = true")
	}
	var alive context.Context
	var err error
	alive, c.abort = context.WithCancel(context.Background())
	if c.Client, err = kgo.NewClient(append(all, kgo.WithContext(alive))...); err != nil {
		c.abort()
		return nil, c.explain("open", err)
	}
	return c, nil
}

// backoff returns the wait after some failures in a row.
func backoff(failures int) time.Duration {
	return min(10*time.Millisecond<<min(failures, 8), 2*time.Second)
}

// The places in a partition that a broker can look up.
const (
	latest   = -1
	earliest = -2
)

// What the latest place is: the high watermark, or else before any open transaction, whose records may yet count.
const (
	readUncommitted = 0
	readCommitted   = 1
)

// start makes the first requests, by calling ask until the brokers are ready. If it fails, the client is closed.
func (c *client) start(ctx context.Context, limit time.Duration, ask func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	keepAlive := context.AfterFunc(limited, c.abort) // A handshake does not watch its request's context.
	err := ask(limited)
	for failures := 1; isElection(err) && wait(limited, backoff(failures)) == nil; failures++ {
		err = ask(limited)
	}
	if inTime := keepAlive(); inTime && err == nil {
		c.health.watch()
		return nil
	}
	defer c.close()
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case limited.Err() != nil && !isElection(err):
		if err = c.health.lastFailure(); err == nil {
			err = fmt.Errorf("%w in %v", errNoAnswer, limit)
		}
	}
	return c.explain("open", err)
}

// reach proves that the topic exists, and that each of its leaders can be reached and logged in to.
func (c *client) reach(ctx context.Context) error {
	_, numbers, err := c.partitions(ctx)
	if err == nil {
		_, err = c.offsets(ctx, numbers, latest, readCommitted)
	}
	return err
}

func (c *client) offsets(ctx context.Context, numbers []int32, place int64, isolation int8) (map[int32]int64, error) {
	topic := kmsg.NewListOffsetsRequestTopic()
	topic.Topic = c.topic
	for _, number := range numbers {
		partition := kmsg.NewListOffsetsRequestTopicPartition()
		partition.Partition, partition.Timestamp = number, place
		topic.Partitions = append(topic.Partitions, partition)
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel, request.Topics = isolation, append(request.Topics, topic)
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return nil, err
	}
	offsets := map[int32]int64{}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
				return nil, err
			}
			offsets[partition.Partition] = partition.Offset
		}
	}
	if len(offsets) == 0 || len(offsets) < len(numbers) {
		return nil, kerr.LeaderNotAvailable
	}
	return offsets, nil
}

// epochEnds returns the offset at which each of the given leader epochs ended, or ends so far, in its partition's log.
// It leaves out those that the broker cannot place.
func (c *client) epochEnds(ctx context.Context, epochs map[int32]int32) (map[int32]int64, error) {
	ends := map[int32]int64{}
	if len(epochs) == 0 {
		return ends, nil
	}
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID, request.Topics = -1, []kmsg.OffsetForLeaderEpochRequestTopic{{Topic: c.topic}}
	for number, epoch := range epochs {
		partition := kmsg.NewOffsetForLeaderEpochRequestTopicPartition()
		partition.Partition, partition.LeaderEpoch = number, epoch
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, partition)
	}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return nil, err
	}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
				return nil, err
			}
			if partition.EndOffset >= 0 {
				ends[partition.Partition] = partition.EndOffset
			}
		}
	}
	return ends, nil
}

// partitions returns the numbers of the topic's partitions, in order. It never creates the topic.
func (c *client) partitions(ctx context.Context) (identity topicIdentity, numbers []int32, err error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &c.topic}}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return identity, nil, err
	}
	for _, topic := range response.Topics {
		if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
			return identity, nil, err
		}
		if identity.name = c.topic; topic.TopicID != [16]byte{} {
			identity.id = string(topic.TopicID[:])
		}
		for _, partition := range topic.Partitions {
			numbers = append(numbers, partition.Partition)
		}
	}
	slices.Sort(numbers)
	return identity, numbers, nil
}

func (c *client) close() {
	c.health.silence()
	c.abort()
	c.Close()
}

// wait returns nil after the given time, or the error of ctx if that is done first.
func wait(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
