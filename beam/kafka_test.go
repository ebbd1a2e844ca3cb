package sqlbeam_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	jobpb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/jobmanagement_v1"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners/prism"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/streamsql/streamsql"
	sqlbeam "github.com/streamsql/streamsql/beam"
	"github.com/streamsql/streamsql/kafka"
)

const partitions = 3

// broker has the topic bids, and the topics local and beam for the two engines' results.
type broker struct {
	t       *testing.T
	ctx     context.Context
	address string
	client  *kgo.Client
}

func newBroker(t *testing.T, resultPartitions int32) *broker {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, "bids"), kfake.SeedTopics(resultPartitions, "local", "beam"))
	check(t, err)
	t.Cleanup(cluster.Close)
	b := &broker{t: t, ctx: deadline(t), address: cluster.ListenAddrs()[0]}
	b.client = b.connect(kgo.DefaultProduceTopic("bids"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	return b
}

func (b *broker) connect(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(b.address))...)
	check(b.t, err)
	b.t.Cleanup(client.Close)
	return client
}

// produce sends each partition 100 seconds of bids, of which many are out of order, a few are late and
// one cannot be read. The last is for the item last, and then time is moved on.
func (b *broker) produce(random *rand.Rand, start int, last string) {
	var records []*kgo.Record
	add := func(partition int32, at int, item string) {
		records = append(records, &kgo.Record{Partition: partition, Value: fmt.Appendf(nil, `{"at":%d,"item":%q,"price":%d}`, at, item, random.IntN(100))})
	}
	for partition := range int32(partitions) {
		for i := range 400 {
			delay := random.IntN(4)
			if i > 100 && i%50 == 0 {
				delay = 20
			}
			add(partition, start+i/4-delay, fmt.Sprint("item ", random.IntN(8)))
		}
		records = append(records, &kgo.Record{Partition: partition, Value: []byte("{")})
		add(partition, start+100, last)
		add(partition, start+200, "item 0")
	}
	check(b.t, b.client.ProduceSync(b.ctx, records...).FirstErr())
}

// reader returns a function that reads a topic up to the first message that names an item.
func (b *broker) reader(topic string) func(last string) []string {
	client := b.connect(kgo.ConsumeTopics(topic))
	return func(last string) (messages []string) {
		for len(messages) == 0 || !strings.Contains(messages[len(messages)-1], last) {
			fetches := client.PollRecords(b.ctx, 1)
			check(b.t, fetches.Err())
			fetches.EachRecord(func(r *kgo.Record) { messages = append(messages, string(r.Value)) })
		}
		return messages
	}
}

func (b *broker) script(topic, query string) streamsql.Script {
	return streamsql.Text("script", fmt.Sprintf(`
		CREATE STREAM bid (at INT, item TEXT, price INT) ORDER BY at LATENESS 3 SECONDS SOURCE 'kafka://%s/bids' WITH (format = 'jsonl');
		CREATE STREAM result (at INT, item TEXT, total INT) TARGET 'kafka://%[1]s/%s';
		INSERT INTO result %s`, b.address, topic, query))
}

// background starts a job, and returns a function that stops it and waits for that.
func (b *broker) background(run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(b.ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := run(ctx); ctx.Err() == nil {
			b.t.Errorf("a live job has ended, with the error %v", err)
		}
	}()
	stop = func() {
		cancel()
		<-done
	}
	b.t.Cleanup(stop)
	return stop
}

// submit starts a job that is cancelled when the test ends.
func (b *broker) submit(options sqlbeam.Options, script streamsql.Script) func(context.Context) error {
	pipeline, scope := beam.NewPipelineWithRoot()
	_, err := sqlbeam.Transform(b.ctx, scope, options, script)
	check(b.t, err)
	b.t.Cleanup(func() {
		all, err := jobs.GetJobs(context.Background(), &jobpb.GetJobsRequest{})
		check(b.t, err)
		for _, job := range all.GetJobInfo() {
			_, err := jobs.Cancel(context.Background(), &jobpb.CancelJobRequest{JobId: job.GetJobId()})
			check(b.t, err)
		}
	})
	return func(ctx context.Context) error {
		_, err := prism.Execute(ctx, pipeline)
		return err
	}
}

// A job must give the results of the first bids before it is sent any more.
func TestKafkaWithLateAndDisorderedRecords(t *testing.T) {
	const windows = "SELECT window_end, item, sum(price) FROM bid [RANGE 10 SLIDE 5] GROUP BY item"
	const running = "SELECT at, item, sum(price) OVER (PARTITION BY item ROWS 3 PRECEDING) FROM bid"
	tests := []struct {
		name, query string
		worker      sqlbeam.Calls
		step        time.Duration
		repeats     bool
	}{
		{name: "windows", query: windows},
		{name: "order within an instant", query: running, step: 7 * time.Second},
		{name: "lost caches", query: running, step: 10 * time.Second, worker: new(forgetful)},
		{name: "retries", query: windows, worker: new(retrying), repeats: true},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if test.worker != nil {
				sqlbeam.UseWorker(t, test.worker)
			}
			b, random := newBroker(t, 1), rand.New(rand.NewPCG(1, 2))
			var stats streamsql.Stats
			stopLocal := b.background(func(ctx context.Context) (err error) {
				options := streamsql.Options{OnError: streamsql.Skip, AllowNetwork: true, Connectors: []streamsql.Connector{kafka.Connector()}}
				stats, err = streamsql.Run(ctx, options, b.script("local", test.query))
				return err
			})
			b.background(b.submit(sqlbeam.Options{OnError: streamsql.Skip, KeyGroups: 4, Step: test.step}, b.script("beam", test.query)))
			readLocal, readBeam := b.reader("local"), b.reader("beam")
			var want, got []string
			for round, last := range []string{"stop 1", "stop 2"} {
				b.produce(random, 1000*(round+1), last)
				want, got = append(want, readLocal(last)...), append(got, readBeam(last)...)
			}
			if test.repeats {
				got = withoutRepeats(got)
			}
			wantText(t, strings.Join(got, "\n"), strings.Join(want, "\n"))
			if stopLocal(); stats.Late != 2*partitions*5 || stats.Bad != 2*partitions || len(want) < 300 {
				t.Errorf("the input had %d late and %d bad rows, and gave %d results", stats.Late, stats.Bad, len(want))
			}
		})
	}
}

func withoutRepeats(messages []string) (firsts []string) {
	for _, message := range messages {
		if !slices.Contains(firsts, message) {
			firsts = append(firsts, message)
		}
	}
	return firsts
}

func TestKafkaSinkKeepsTheOrderOfEachKey(t *testing.T) {
	b := newBroker(t, 4)
	const rows, keys = 2000, 7
	var values []string
	for n := range rows {
		values = append(values, fmt.Sprintf("(%d, %d, 'key %d')", n/20, n, n%keys))
	}
	script := fmt.Sprintf(`CREATE STREAM s (at INT, n INT, k TEXT) ORDER BY at; INSERT INTO s VALUES %s;
		CREATE STREAM out (n INT, k TEXT) TARGET 'kafka://%s/beam' WITH (key = 'k', format = 'csv');
		INSERT INTO out SELECT n, k FROM s`, strings.Join(values, ","), b.address)
	check(t, b.submit(sqlbeam.InSmallRounds(sqlbeam.Options{}, false), streamsql.Text("script", script))(b.ctx))
	client, seen := b.connect(kgo.ConsumeTopics("beam")), map[string]int{}
	for total := 0; total < rows; {
		fetches := client.PollFetches(b.ctx)
		check(t, fetches.Err())
		for _, r := range fetches.Records() {
			key := string(r.Key)
			if want := fmt.Sprint(seen[key]*keys+int(key[len(key)-1]-'0'), ",", key); string(r.Value) != want {
				t.Fatalf("got %q, want %q", r.Value, want)
			}
			seen[key]++
			total++
		}
	}
}

func TestKafkaTopicMustNotGrow(t *testing.T) {
	b := newBroker(t, 1)
	run := b.submit(sqlbeam.Options{}, b.script("beam", "SELECT * FROM bid"))
	grow := kmsg.NewPtrCreatePartitionsRequest()
	grow.Topics = []kmsg.CreatePartitionsRequestTopic{{Topic: "bids", Count: partitions + 1}}
	_, err := grow.RequestWith(b.ctx, b.client)
	check(t, err)
	wantError(t, run(b.ctx), "has 4 partitions, but had 3 when the job was submitted")
}
