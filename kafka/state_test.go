package kafka

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/streamsql/streamsql"
)

// lineWatch is an output that ends a run once it has a line.
type lineWatch struct {
	text, line string
	stop       context.CancelFunc
}

func (w *lineWatch) Write(p []byte) (int, error) {
	if w.text += string(p); strings.Contains("\n"+w.text, "\n"+w.line+"\n") {
		w.stop()
	}
	return len(p), nil
}

// Each run ends in one of three ways: by an interrupt, by failing between a checkpoint and its
// commit, or by an interrupt after which its checkpoints are lost.
func TestTopicToTopicIsExactAcrossRuns(t *testing.T) {
	t.Parallel()
	from, to, random := newCluster(t, 2), newCluster(t, 1), rand.New(rand.NewPCG(3, 3))
	script := fmt.Sprintf(`CREATE STREAM bid (ts INT, item TEXT) ORDER BY ts SOURCE '%s';
		CREATE STREAM counted (n INT, item TEXT) ORDER BY n TARGET '%s' WITH (format = 'csv');
		INSERT INTO counted SELECT COUNT(*) OVER (ROWS UNBOUNDED PRECEDING), item FROM bid WHERE item = 'x';
		SELECT n FROM counted;`, from.uri, to.uri)
	options, n := testOptions(), 0
	options.State = filepath.Join(t.TempDir(), "state")
	for round := range 10 {
		for range 1 + random.IntN(4) {
			n++
			from.send(random.Int32N(2), fmt.Sprint(n, ",x"))
		}
		for partition := range int32(2) {
			from.send(partition, fmt.Sprint(n+1, ",moves time on"))
		}
		before, fault := filepath.Join(t.TempDir(), "state"), kfake.Fault{Observe: true}
		switch round % 4 {
		case 2:
			fault = kfake.Fault{Keys: []kmsg.Key{kmsg.EndTxn}, Err: kerr.InvalidRequest}
		case 3, 0:
			if round > 0 {
				check(t, os.CopyFS(before, os.DirFS(options.State)))
			}
		}
		faults := to.Fault(fault)
		ctx, stop := context.WithCancel(from.ctx)
		options.Stdout = &lineWatch{line: fmt.Sprint(n), stop: stop}
		options.CheckpointEvery = []time.Duration{time.Hour, time.Millisecond}[round%2]
		_, err := streamsql.Run(ctx, options, streamsql.Text("test.sql", script))
		stop()
		if faults.Remove(); round%4 == 2 {
			wantError(t, err, "INVALID_REQUEST")
		} else if !errors.Is(err, context.Canceled) {
			t.Fatalf("round %d: got %v", round, err)
		}
		if _, err := os.Stat(before); err == nil {
			check(t, errors.Join(os.RemoveAll(options.State), os.Rename(before, options.State)))
		}
	}
	to.wantCommitted(upTo(n)...)
}

func TestAFullSinkBringsACheckpointForward(t *testing.T) {
	t.Parallel()
	const rowSize, rows = 1 << 16, 2 * mostHeldBytes >> 16
	c, options := newCluster(t, 1), testOptions()
	var input strings.Builder
	for n := range rows {
		fmt.Fprintf(&input, "%d,%s\n", n, strings.Repeat("x", rowSize))
	}
	options.Stdin, options.Sinks = strings.NewReader(input.String()+"bad\n"), map[string]string{"stdout": c.uri}
	options.State, options.CheckpointEvery = t.TempDir(), time.Hour
	_, err := streamsql.Run(c.ctx, options, streamsql.Text("test.sql", "CREATE STREAM s (n INT, item TEXT) ORDER BY n SOURCE '-'; SELECT * FROM s;"))
	wantError(t, err, fmt.Sprint("stdin:", rows+1))
	if sent := len(c.committed()); sent < rows/3 {
		t.Errorf("only %d of %d rows were sent before the run failed", sent, rows)
	}
}

func TestTwoSinksOnOneTopicEachSendAllTheirRows(t *testing.T) {
	t.Parallel()
	c, options := newCluster(t, 1), testOptions()
	options.Stdin, options.State = strings.NewReader("1,x\n2,x\n3,x\n4,x\n"), t.TempDir()
	_, err := streamsql.Run(c.ctx, options, streamsql.Text("test.sql", fmt.Sprintf(`
		CREATE STREAM s (n INT, item TEXT) ORDER BY n SOURCE '-';
		CREATE STREAM low (n INT, item TEXT) ORDER BY n TARGET '%s' WITH (format = 'csv');
		CREATE STREAM high (n INT, item TEXT) ORDER BY n TARGET '%[1]s' WITH (format = 'csv', key = 'item');
		INSERT INTO low SELECT * FROM s WHERE n < 3;
		INSERT INTO high SELECT * FROM s WHERE n >= 3;`, c.uri)))
	check(t, err)
	c.wantCommitted(1, 2, 3, 4)
}

func TestAnEngineCountsATopicOnceAcrossCrashes(t *testing.T) {
	t.Parallel()
	c, options := newCluster(t, 2), testOptions()
	options.State = t.TempDir()
	schema := streamsql.Text("test.sql", fmt.Sprintf(`CREATE STREAM bid (ts INT, item TEXT) ORDER BY ts SOURCE '%s';
		CREATE MATERIALIZED VIEW counted AS SELECT count(*), sum(ts) FROM bid`, c.uri))
	for n := int64(1); n <= 6; n++ {
		c.send(int32(n%2), fmt.Sprint(n, ",x"))
		engine, err := streamsql.Open(options)
		check(t, err)
		check(t, engine.Apply(c.ctx, schema))
		changes, err := engine.Query(c.ctx, "SUBSCRIBE counted")
		check(t, err)
		for row, err := range changes.Rows() {
			if check(t, err); row.Values()[0] != "+" || row.Values()[1].(int64) < n {
				continue
			} else if got := row.Values(); got[1] != n || got[2] != n*(n+1)/2 {
				t.Errorf("after %d records the view has %v", n, got)
			}
			break
		}
		if n%3 != 0 { // The next goes on without the checkpoint that closing takes.
			crashed := t.TempDir()
			check(t, os.CopyFS(crashed, os.DirFS(options.State)))
			options.State = crashed
		}
		check(t, engine.Close())
	}
}
