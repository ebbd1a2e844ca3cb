package distributed_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/distributed"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// submitted prepares a job on the stream s. It returns the first mark, and a function by which a new worker reads a round of times.
func submitted(t *testing.T, declaration string) (distributed.Mark, func(distributed.Mark) ([]int64, distributed.Mark, error)) {
	job, err := distributed.Plan(t.Context(), streamsql.Options{}, distributed.Tuning{RoundRows: 1}, streamsql.Text("script", declaration+"; SELECT * FROM s"))
	check(t, err)
	start, err := job.Prepare(t.Context())
	check(t, err)
	return start.Pieces[job.Stages[0]][0], func(mark distributed.Mark) (times []int64, next distributed.Mark, err error) {
		var worker distributed.Worker
		defer worker.Forget()
		next, _, err = worker.Read(job, job.Stages[0], mark, distributed.Call{Send: func(_ *plan.Stage, _ int, _ int64, parcel []byte) {
			rows, err := job.Rows(parcel)
			check(t, err)
			times = append(times, rows.Times...)
		}})
		return times, next, err
	}
}

func TestFilesAreThoseAtSubmission(t *testing.T) {
	dir := t.TempDir()
	write := func(name string) { check(t, os.WriteFile(filepath.Join(dir, name), []byte("v\n1\n"), 0o600)) }
	write("a.csv")
	write("c.csv")
	mark, read := submitted(t, fmt.Sprintf("CREATE STREAM s (v INT) SOURCE '%s/*.csv'", dir))
	write("b.csv")
	rows := 0
	for mark != nil {
		times, next, err := read(mark)
		check(t, err)
		rows, mark = rows+len(times), next
	}
	if rows != 2 {
		t.Errorf("got %d rows, want 2", rows)
	}
}

// topic returns the declaration of a stream on a new topic, and a function that sends it a row.
func topic(t *testing.T, options string) (string, func(ts int64)) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "s"))
	check(t, err)
	t.Cleanup(cluster.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("s"))
	check(t, err)
	t.Cleanup(client.Close)
	return fmt.Sprintf("CREATE STREAM s (ts INT) ORDER BY ts SOURCE 'kafka://%s/s' WITH (format = 'csv'%s)", cluster.ListenAddrs()[0], options),
		func(ts int64) { check(t, client.ProduceSync(t.Context(), kgo.StringRecord(fmt.Sprint(ts))).FirstErr()) }
}

// firstRound reads from one mark again and again, until that gives something.
func firstRound(mark distributed.Mark, read func(distributed.Mark) ([]int64, distributed.Mark, error)) (times []int64, err error) {
	for attempt := 0; attempt < 50 && len(times) == 0 && err == nil; attempt++ {
		times, _, err = read(mark)
	}
	return times, err
}

func TestTheEndOfATopicIsThatAtSubmission(t *testing.T) {
	declaration, produce := topic(t, ", start = 'end'")
	produce(1)
	mark, read := submitted(t, declaration)
	produce(2)
	if times, err := firstRound(mark, read); err != nil || fmt.Sprint(times) != "[2]" {
		t.Errorf("got %v, %v", times, err)
	}
}

func TestLiveTimeBeyondTheRunnersIsAnError(t *testing.T) {
	declaration, produce := topic(t, "")
	produce(1_700_000_000_000)
	if _, err := firstRound(submitted(t, declaration)); err == nil || !strings.Contains(err.Error(), "MILLISECONDS") {
		t.Errorf("got the error %v", err)
	}
}
