package test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/streamsql/streamsql"
)

func TestAnInterruptGivesHeldRowsToTheQueriesThatCanUseThem(t *testing.T) {
	for name, source := range map[string]string{"TCP": "tcp://:0", "standard input": "-"} {
		t.Run(name, func(t *testing.T) {
			r := startLive(t, streamsql.Options{}, `
				STREAM s (t INT) ORDER BY t LATENESS 100 SOURCE '`+source+`';
				SELECT t FROM s;
				SELECT 'window', count(*) FROM s [TUMBLE 1000]`)
			to := io.Writer(r.stdin)
			if source != "-" {
				to = r.connect()
			}
			r.send(to, "t\n990\n1050\n1020\n")
			for status := range r.statuses {
				if status.Read == 3 {
					break
				}
			}
			if rest, stats, err := r.stop(); rest != "990\n1020\n1050\n" || stats.Used != 3 || !errors.Is(err, context.Canceled) {
				t.Errorf("after the interrupt came %q, %+v and %v", rest, stats, err)
			}
		})
	}
}

func TestAQueryWithNoWindowWaitsForNothing(t *testing.T) {
	r := startLive(t, streamsql.Options{}, `
		STREAM a (t INT) ORDER BY t SOURCE 'tcp://:0';
		STREAM b (t INT) ORDER BY t SOURCE 'tcp://:0';
		SELECT t FROM a UNION DISTINCT SELECT t FROM b`)
	a, b := r.connect(), r.connect()
	r.send(a, "500\n")
	r.expect("500")
	r.send(b, "2\n")
	r.expect("2")
	r.send(a, "2\n1\n")
	r.expect("1")
	if _, stats, _ := r.stop(); stats.Late != 0 {
		t.Errorf("the counts are %+v", stats)
	}
}

func TestAWildTimeThatAQueryComputesMakesNoRowLate(t *testing.T) {
	for _, lateness := range []string{"", "LATENESS 0"} {
		r := startLive(t, streamsql.Options{OnError: streamsql.Skip}, `
			STREAM line (said TEXT) SOURCE 'tcp://:0';
			STREAM s (t INT) ORDER BY t `+lateness+`;
			INSERT INTO s SELECT CAST(said AS INT) FROM line;
			SELECT window_end, count(*) FROM s [TUMBLE 10]`)
		r.send(r.connect(), "1\n4070908800\n2\n11\n")
		r.expect("10,2")
		if _, stats, _ := r.stop(); stats.Late != 0 || stats.Bad != 1 {
			t.Errorf("the counts are %+v", stats)
		}
	}
}

func TestFinishTakesAllRowsThatWereAccepted(t *testing.T) {
	engine := openEngine(t, streamsql.Options{}, "CREATE STREAM s (t INT) ORDER BY t LATENESS 100")
	query := queryOf(t, engine, "SELECT t FROM s")
	mustExec(t, engine, "INSERT INTO s VALUES (3), (1), (2)")
	finished := make(chan error, 1)
	go func() { finished <- query.Finish(t.Context()) }()
	var got []string
	for row, err := range query.Rows() {
		noError(t, err)
		got = append(got, fmt.Sprint(row.Values()))
	}
	if noError(t, <-finished); strings.Join(got, "") != "[1][2][3]" {
		t.Errorf("got %q", got)
	}
}

func TestAnInterruptTakesInEveryClient(t *testing.T) {
	r := startLive(t, streamsql.Options{OnError: streamsql.Skip}, "STREAM s (t INT, note TEXT) ORDER BY t SOURCE 'tcp://:0'; SELECT t FROM s")
	address := <-r.addresses
	for n := range 100 {
		r.addresses <- address
		conn := r.connect()
		if r.send(conn, "1,a\n"); n > 0 {
			conn.Close()
		} else {
			r.send(conn, "2,\"never closed\n3,c\n4,cut sh")
		}
	}
	if rest, stats, _ := r.stop(); strings.Count(rest, "1\n") != 100 || !strings.Contains(rest, "3\n") || stats.Used != 101 || stats.Bad != 2 {
		t.Errorf("got %q and %+v", rest, stats)
	}
}

func TestOneStrayQuoteHoldsUpNoLiveSource(t *testing.T) {
	t.Parallel()
	const text = "1,a\n2,\"b\n3,c\n4,d\n"
	path := filepath.Join(t.TempDir(), "log.csv")
	mustWriteFile(t, path, text)
	for _, source := range []string{"'tcp://:0'", "'" + path + "' WITH (follow = true)", "'tcp://:0' WITH (max_record_size = 10)"} {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			r := startLive(t, streamsql.Options{OnError: streamsql.Skip, AllowFiles: true}, "STREAM s (t INT, note TEXT) SOURCE "+source+"; SELECT t FROM s")
			if strings.Contains(source, "tcp") {
				r.send(r.connect(), text)
			}
			r.expect("1", "3", "4")
			if _, stats, _ := r.stop(); stats.Bad != 1 {
				t.Errorf("the counts are %+v", stats)
			}
		})
	}
}

func TestAQuietFeederHoldsNoWindow(t *testing.T) {
	t.Parallel()
	for _, time := range []string{"t", "t + 0 * v"} {
		r := startLive(t, streamsql.Options{}, `
			STREAM s (t INT, v INT) ORDER BY t SOURCE 'tcp://:0';
			STREAM d (t INT) ORDER BY t;
			INSERT INTO d SELECT `+time+` FROM s WHERE v < 4;
			INSERT INTO d SELECT `+time+` FROM s WHERE v >= 4;
			SELECT window_end, count(*) FROM d [TUMBLE 10]`)
		r.send(r.connect(), "10,1\n21,1\n100,1\n")
		r.expect("20,1", "30,1")
	}
}

func TestAnInterruptLetsGoOfTheRowsOfEveryFeeder(t *testing.T) {
	r := startLive(t, streamsql.Options{}, `
		STREAM s (t INT, v INT) SOURCE 'tcp://:0';
		STREAM d (t INT) ORDER BY t LATENESS 5;
		INSERT INTO d SELECT t FROM s WHERE v < 4;
		INSERT INTO d SELECT t FROM s WHERE v >= 4;
		SELECT t, lag(t) OVER () FROM d`)
	r.send(r.connect(), "10,5\n12,1\n13,1\n")
	if rest, _, _ := r.stop(); rest != "10,\n12,10\n13,12\n" {
		t.Errorf("got %q", rest)
	}
}
