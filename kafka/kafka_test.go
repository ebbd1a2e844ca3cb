package kafka

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/streamsql/streamsql"
)

func testOptions() streamsql.Options {
	return streamsql.Options{AllowNetwork: true, Connectors: []streamsql.Connector{Connector()}, NoHeader: true}
}

// awaited is an output that ends a run once it has so many lines.
type awaited struct {
	text  string
	lines int
	stop  context.CancelFunc
}

func (a *awaited) Write(p []byte) (int, error) {
	if a.text += string(p); strings.Count(a.text, "\n") >= a.lines {
		a.stop()
	}
	return len(p), nil
}

func (c *cluster) wantOutput(script, want string) {
	c.t.Helper()
	ctx, stop := context.WithCancel(c.ctx)
	defer stop()
	output := &awaited{lines: strings.Count(want, "\n"), stop: stop}
	options := testOptions()
	options.Stdout = output
	stats, err := streamsql.Run(ctx, options, streamsql.Text("test.sql", strings.ReplaceAll(script, "URI", c.uri)))
	if !errors.Is(err, context.Canceled) || output.text != want || stats.Late+stats.Bad > 0 {
		c.t.Fatalf("got %q, %+v and %v; want %q", output.text, stats, err, want)
	}
}

func TestPartitionsMergeByTime(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.send(2, "1,a", "4,e", "99,z")
	c.send(0, "4,d", "5,f", "99,z")
	c.send(1, "2,b", "3,c", "99,z")
	c.wantOutput(`CREATE STREAM bid (ts INT, item TEXT) ORDER BY ts LATENESS 0 SOURCE 'URI';
		SELECT * FROM bid WHERE ts < 99;`, "1,a\n2,b\n3,c\n4,d\n4,e\n5,f\n")
}

func TestDebeziumEventsFollowTheLogAcrossPartitions(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	event := func(op string, time, lsn int, after string) string {
		return fmt.Sprintf("{\"op\":%q,\"ts_ms\":%d,\n\"source\":{\"lsn\":%d},\"after\":%s}", op, time, lsn, after)
	}
	first, last := event("c", 1, 10, `{"id":1,"body":"long","n":1}`), event("c", 99, 99, `{"id":9}`)
	c.send(0, first, event("u", 3, 30, `{"id":1,"body":"__debezium_unavailable_value","n":2}`), `{"ts_ms":4}`, first, event("t", 6, 40, "null"), last)
	c.send(1, event("c", 5, 50, `{"id":2,"body":"new","n":3}`), "", last)
	c.wantOutput(`CREATE RELATION r (id INT, body TEXT, n INT, PRIMARY KEY (id)) ORDER BY ts_ms INT SOURCE 'URI' WITH (format = 'debezium');
		SELECT * FROM r WHERE id < 9;`, "+,1,long,1\n-,1,long,1\n+,1,long,2\n+,2,new,3\n-,1,long,2\n")
}

func TestOneScriptReadsWhatAnotherWrote(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	options := testOptions()
	options.Stdin, options.Sinks = strings.NewReader("1,tea\n2,\"a,b\"\n3,end\n"), map[string]string{"stdout": c.uri}
	_, err := streamsql.Run(c.ctx, options, streamsql.Text("test.sql", "CREATE STREAM bid (ts INT, item TEXT) ORDER BY ts SOURCE '-'; SELECT * FROM bid;"))
	check(t, err)
	c.wantOutput(`CREATE STREAM bid (ts INT, item TEXT) ORDER BY ts SOURCE 'URI' WITH (format = 'jsonl');
		SELECT item FROM bid WHERE ts < 3;`, "tea\n\"a,b\"\n")
}

func TestNetworkMustBeAllowed(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	options := testOptions()
	options.AllowNetwork = false
	for _, script := range []string{
		"CREATE STREAM s (ts INT) ORDER BY ts SOURCE '%s'; SELECT * FROM s;",
		"CREATE STREAM s (ts INT) ORDER BY ts TARGET '%s'; INSERT INTO s VALUES (1);",
	} {
		_, err := streamsql.Run(c.ctx, options, streamsql.Text("test.sql", fmt.Sprintf(script, c.uri)))
		wantError(t, err, "the host has not allowed the network")
	}
}

func TestSecretsInAScriptAreRefusedUnseen(t *testing.T) {
	for _, endpoint := range []string{
		"'kafka://ada:%s@a/t'",
		"'kafka://a/t?password=%s'",
		"'kafka://a/t' WITH (password = '%s')",
		"'kafka://a' WITH (nonsense = 1, sasl_password = '%s')",
		"'kafka://a/t' WITH (password_env = '%s!')",
		"'kafka://a/t' WITH (tls_key = '-----BEGIN %s')",
	} {
		for _, script := range []string{
			"CREATE STREAM s (ts INT) ORDER BY ts SOURCE %s; SELECT * FROM s;",
			"CREATE STREAM s (ts INT) ORDER BY ts TARGET %s; INSERT INTO s VALUES (1);",
		} {
			script = fmt.Sprintf(script, fmt.Sprintf(endpoint, secret))
			_, err := streamsql.Plan(t.Context(), testOptions(), streamsql.Text("test.sql", script))
			if err == nil || !strings.HasPrefix(err.Error(), "test.sql:1:") || strings.Contains(err.Error(), secret) {
				t.Errorf("%s: got %v", script, err)
			}
		}
	}
}

func TestRootPackageLinksNoKafkaClient(t *testing.T) {
	t.Parallel()
	listed, err := exec.Command("go", "list", "-deps", "..").Output()
	check(t, err)
	if deps := string(listed); !strings.Contains(deps, "streamsql/exec") || strings.Contains(deps, "franz-go") {
		t.Fatalf("the root package depends on\n%s", deps)
	}
}
