package test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"strings"
	"testing"

	"github.com/streamsql/streamsql"
)

// liveRun is a run in the background. Its tests never sleep: each waits for the line that it expects.
type liveRun struct {
	*testing.T
	stdin     *io.PipeWriter
	stdout    *bufio.Scanner
	addresses chan string
	statuses  chan streamsql.Status
	warnings  []string // safe to read after stop
	stop      func() (rest string, stats streamsql.Stats, err error)
}

func startLive(t *testing.T, options streamsql.Options, script string) *liveRun {
	in, stdin := io.Pipe()
	stdout, out := io.Pipe()
	r := &liveRun{T: t, stdin: stdin, stdout: bufio.NewScanner(stdout), addresses: make(chan string, 8), statuses: make(chan streamsql.Status)}
	options.Stdin, options.Stdout, options.AllowNetwork, options.NoHeader = in, out, true, true
	options.Warn = func(message string) {
		if address, ok := strings.CutPrefix(message, "listening on tcp://"); ok {
			r.addresses <- strings.Fields(address)[0]
		} else {
			r.warnings = append(r.warnings, message)
		}
	}
	options.Watch = func(status streamsql.Status) {
		select {
		case r.statuses <- status:
		default:
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	var stats streamsql.Stats
	var err error
	go func() {
		stats, err = streamsql.Run(ctx, options, streamsql.Text("live.sql", script))
		close(r.addresses)
		out.Close()
	}()
	r.stop = func() (rest string, _ streamsql.Stats, _ error) {
		cancel()
		for r.stdout.Scan() {
			rest += r.stdout.Text() + "\n"
		}
		stdin.Close()
		return rest, stats, err
	}
	t.Cleanup(func() { _, _, _ = r.stop() })
	return r
}

// connect connects to the next source that listens.
func (r *liveRun) connect() net.Conn {
	conn, err := net.Dial("tcp", <-r.addresses)
	if err != nil {
		_, _, cause := r.stop()
		r.Fatal(err, cause)
	}
	r.Cleanup(func() { conn.Close() })
	return conn
}

func (r *liveRun) send(to io.Writer, text string) {
	if _, err := io.WriteString(to, text); err != nil {
		r.Fatal(err)
	}
}

func (r *liveRun) expect(lines ...string) {
	r.Helper()
	for _, want := range lines {
		if r.stdout.Scan(); r.stdout.Text() != want {
			got := r.stdout.Text()
			_, _, err := r.stop()
			r.Fatalf("got %q, want %q; the run gave %v", got, want, err)
		}
	}
}

func TestLiveWindowsCloseAtOnceAndAnInterruptClosesNone(t *testing.T) {
	r := startLive(t, streamsql.Options{OnError: streamsql.Skip}, `
		STREAM s (t INT) ORDER BY t SOURCE 'tcp://:0';
		SELECT window_end, count(*) FROM s [TUMBLE 10]`)
	conn := r.connect()
	r.send(conn, "1\n2\nmany\n10\n")
	r.expect("10,2")
	r.send(conn, "3\n11\n35\n")
	r.expect("20,2")
	rest, stats, err := r.stop()
	stats.StateBytes = 0
	if want := (streamsql.Stats{Read: 7, Used: 5, Late: 1, Bad: 1, Written: 2}); rest != "" || stats != want || !errors.Is(err, context.Canceled) {
		t.Errorf("after the interrupt came %q, %+v and %v", rest, stats, err)
	}
	if len(r.warnings) != 2 || !strings.Contains(r.warnings[1], "#1:5: the row is late") {
		t.Errorf("the warnings are %q", r.warnings)
	}
}

func TestASilentSourceStallsOnlyTheQueriesThatNeedIt(t *testing.T) {
	r := startLive(t, streamsql.Options{}, `
		STREAM a (t INT) ORDER BY t LATENESS 0 SOURCE 'tcp://:0';
		STREAM b (t INT) ORDER BY t LATENESS 0 SOURCE 'tcp://:0';
		SELECT 'both', t FROM a UNION SELECT 'both', t FROM b;
		SELECT 'a', t FROM a`)
	a, b := r.connect(), r.connect()
	r.send(a, "5\n")
	r.expect("a,5")
	for status := range r.statuses {
		if status.Read == 1 {
			if status.Queries[0].WaitsFor != "b" || status.Streams[0].Seconds != 5 || !math.IsInf(status.Streams[1].Seconds, -1) || status.Done != -1 {
				t.Errorf("the status is %+v", status)
			}
			break
		}
	}
	r.send(b, "2\n7\n")
	r.expect("both,2", "both,5")
}

func TestTheClockClosesTheLastWindow(t *testing.T) {
	for name, stream := range map[string]string{
		"idle_timeout": "(t INT) ORDER BY t MILLISECONDS SOURCE '-' WITH (idle_timeout = 1 MILLISECOND)",
		"INTERNAL":     "(t INT) ORDER BY INTERNAL SOURCE '-'",
	} {
		t.Run(name, func(t *testing.T) {
			r := startLive(t, streamsql.Options{}, "STREAM s "+stream+"; SELECT sum(t) FROM s [TUMBLE 5 MILLISECONDS]")
			r.send(r.stdin, "7\n")
			r.expect("7")
		})
	}
}

func TestANumberedRowIsCompleteAtOnce(t *testing.T) {
	r := startLive(t, streamsql.Options{}, "STREAM s (v INT) SOURCE '-'; SELECT ISTREAM(sum(v)) FROM s")
	r.send(r.stdin, "2\n")
	r.expect("2")
	r.send(r.stdin, "3\n")
	r.expect("5")
}

func TestThenGoesOnLive(t *testing.T) {
	r := startLive(t, streamsql.Options{}, `
		STREAM s (t INT) ORDER BY t SOURCE '-' THEN 'tcp://:0';
		SELECT window_end, count(*) FROM s [TUMBLE 10]`)
	r.send(r.connect(), "11\n12\n13\n20\n")
	r.send(r.stdin, "1\n11\n12\n")
	r.stdin.Close()
	r.expect("10,1", "20,3")
	if _, stats, _ := r.stop(); stats.Overlap != 2 || stats.Used != 5 {
		t.Errorf("the counts are %+v", stats)
	}
}

func TestFailStopsALiveRun(t *testing.T) {
	r := startLive(t, streamsql.Options{OnError: streamsql.Fail}, "STREAM s (v INT) SOURCE 'tcp://:0'; SELECT 6 / v FROM s")
	r.send(r.connect(), "2\n0\n3\n")
	r.expect("3", "")
	if _, _, err := r.stop(); err == nil || !strings.Contains(err.Error(), "#1:2: division by zero") {
		t.Errorf("the run gave %v", err)
	}
}

func TestASourceThatNeverSpeaksHoldsNothingBackOnceIdle(t *testing.T) {
	r := startLive(t, streamsql.Options{}, `
		STREAM quiet (t INT) ORDER BY t SOURCE 'tcp://:0' WITH (idle_timeout = 1 MILLISECOND);
		STREAM busy (t INT) ORDER BY t SOURCE '-';
		SELECT * FROM quiet UNION SELECT * FROM busy`)
	r.send(r.stdin, "5\n7\n")
	r.expect("5", "7")
}

func TestTheClockGoesOnFromAnArchive(t *testing.T) {
	r := startLive(t, streamsql.Options{}, `
		STREAM s (t INT) ORDER BY t MILLISECONDS SOURCE '-' THEN 'tcp://:0' WITH (idle_timeout = 1 MILLISECOND);
		SELECT sum(t) FROM s [TUMBLE 10]`)
	r.send(r.stdin, "7\n")
	r.stdin.Close()
	r.expect("7")
}
