package distributed_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/distributed"
	"github.com/streamsql/streamsql/internal/app/distributed/distributedtest"
)

func start(t *testing.T, events int, query string) *distributedtest.Runner {
	script := fmt.Sprintf(`CREATE STREAM bid (auction INT, url TEXT, date_time TIMESTAMP) ORDER BY date_time SOURCE 'nexmark:bid?events=%d'; %s`, events, query)
	options := streamsql.Options{Sinks: map[string]string{"stdout": "discard:"}}
	job, err := distributed.Plan(t.Context(), options, distributed.Tuning{KeyGroups: 1, RoundRows: 2000, FiringBytes: 100 << 10}, streamsql.Text("script", script))
	if err != nil {
		t.Fatal(err)
	}
	r := &distributedtest.Runner{Job: job, Random: randomFor(query)}
	t.Cleanup(r.Close)
	if err := r.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	return r
}

func finish(t *testing.T, r *distributedtest.Runner) (largestJournal int) {
	for !r.Done() {
		if err := r.Step(); err != nil {
			t.Fatal(err)
		}
		largestJournal = max(largestJournal, r.JournalBytes())
	}
	return largestJournal
}

func TestJournalOfBoundedStateIsBounded(t *testing.T) {
	r := start(t, 200_000, "SELECT ISTREAM(url) FROM bid [ROWS 10]")
	if largest := finish(t, r); largest > r.Sent/3 {
		t.Errorf("the journal grew to %d of the %d bytes sent", largest, r.Sent)
	}
}

func TestWritesFollowTheInputAndNotTheState(t *testing.T) {
	r := start(t, 200_000, "SELECT ISTREAM(auction, count(DISTINCT url)) FROM bid GROUP BY auction")
	if finish(t, r); r.Written < r.Sent || r.Written > 3*r.Sent {
		t.Errorf("%d bytes of state were written for %d sent", r.Written, r.Sent)
	}
}

func TestStateOfAnotherJobIsRefused(t *testing.T) {
	const query = "AGGREGATE f(x INT) : INT { INSERT INTO RETURN VALUES (x + %d) }; SELECT f(auction) FROM bid"
	r, other := start(t, 50_000, fmt.Sprintf(query, 10)), start(t, 50_000, fmt.Sprintf(query, 11))
	var err error
	for err == nil && r.JournalBytes() == 0 {
		err = r.Step()
	}
	for *r.Job = *other.Job; err == nil && !r.Done(); {
		err = r.Step()
	}
	if err == nil || !strings.Contains(err.Error(), "from another script") {
		t.Errorf("got the error %v", err)
	}
}

func TestBadRowAtTheEndOfARoundFailsTheJob(t *testing.T) {
	script := streamsql.Text("script", "CREATE STREAM s (t INT) ORDER BY t; INSERT INTO s VALUES (5), (4), (6); SELECT * FROM s")
	for attempt := range 50 { // In some, the next round goes to another worker.
		_, err := distributedtest.RunTuned(t, randomFor(fmt.Sprint(attempt)), distributed.Tuning{RoundRows: 1}, false, streamsql.Options{}, script)
		if err == nil || !strings.Contains(err.Error(), "the row is late") {
			t.Fatalf("got the error %v", err)
		}
	}
}

func TestInputThatWaitsIsLimited(t *testing.T) {
	script := streamsql.Text("script", "CREATE STREAM bid (url TEXT, date_time TIMESTAMP) ORDER BY date_time SOURCE 'nexmark:bid?events=50000'; SELECT url FROM bid")
	_, err := distributedtest.RunTuned(t, randomFor(""), distributed.Tuning{MostHeld: 1 << 19}, false, streamsql.Options{}, script)
	if err == nil || !strings.Contains(err.Error(), "holds more than 512 KiB of input") {
		t.Errorf("got the error %v", err)
	}
}
