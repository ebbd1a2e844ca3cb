package test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/streamsql/streamsql"
)

// Each row of the burst has a key of its own, so whatever keeps them all holds at least burstBytes.
const (
	burstRows, burstKey = 40, 500
	burstBytes          = burstRows * burstKey
	burstStream         = "STREAM s (t INT, k TEXT) ORDER BY t SOURCE 's.csv';\n"
)

// burst returns options with a short file, whose last row comes after every window on the others has emptied.
func burst() streamsql.Options {
	var text strings.Builder
	for i := range burstRows {
		fmt.Fprintf(&text, "1,key%0*d\n", burstKey, i)
	}
	text.WriteString("1000,last\n")
	return streamsql.Options{NoHeader: true, FS: fstest.MapFS{"s.csv": {Data: []byte(text.String())}}}
}

func TestStatsOfAShortRun(t *testing.T) {
	const hoard = `AGGREGATE hoard(k TEXT) : INT { TABLE kept (k TEXT);
		INITIALIZE: ITERATE: { INSERT INTO kept VALUES (k); INSERT INTO stdout VALUES (1); }
		TERMINATE: { INSERT INTO RETURN SELECT count(DISTINCT k) FROM kept; } };`
	for _, test := range []struct {
		script  string
		final   bool
		written int64
	}{
		{"SELECT k, count(*) FROM s GROUP BY k", false, burstRows + 1},
		{"SELECT k, count(*) FROM s GROUP BY k", true, burstRows + 1},
		{"SELECT k, count(*) FROM s GROUP BY k ORDER BY k LIMIT 2", true, 2},
		{"SELECT k, count(*) FROM s [TUMBLE 10] GROUP BY k LIMIT 3", false, 3 + 1},
		{"SELECT k FROM s [RANGE 10]", false, 2 * (burstRows + 1)},
		{"SELECT k FROM s [RANGE 20 SLIDE 10]", false, 2 * (burstRows + 1)},
		{"SELECT a.t FROM s a JOIN s b ON a.k = b.k", false, burstRows + 1},
		{hoard + "SELECT hoard(k) FROM s", false, burstRows + 2},
		{"TABLE x (t INT, k TEXT) SOURCE 's.csv'; SELECT k FROM x LIMIT 1", false, 1},
		{fmt.Sprintf("TABLE x (k TEXT); INSERT INTO x VALUES ('%0*d'); SELECT k FROM x; SELECT 2", burstBytes, 0), false, 2},
	} {
		for _, workers := range []int{1, 4} {
			var out strings.Builder
			var last streamsql.Status
			options := burst()
			options.Stdout, options.Workers, options.Final, options.Watch = &out, workers, test.final, func(s streamsql.Status) { last = s }
			stats, err := streamsql.Run(t.Context(), options, streamsql.Text("q", burstStream+test.script))
			lines := int64(strings.Count(out.String(), "\n"))
			if err != nil || stats.StateBytes < burstBytes || stats.Written != test.written || lines != test.written || last.Stats != stats {
				t.Errorf("%.70s, on %d workers: %v; %d lines; %+v; last watched %+v", test.script, workers, err, lines, stats, last.Stats)
			}
		}
	}
}

func TestEachSinkCountsItsRows(t *testing.T) {
	options := burst()
	options.Sinks = map[string]string{"s": "discard:"}
	stats, err := streamsql.Run(t.Context(), options, streamsql.Text("q", burstStream+"SELECT t FROM s; SELECT t FROM s LIMIT 2"))
	if want := int64(2*(burstRows+1) + 2); err != nil || stats.Written != want {
		t.Errorf("wrote %d rows, want %d; %v", stats.Written, want, err)
	}
}

var errFull = errors.New("full")

// smallDisk takes so many bytes and no more.
type smallDisk struct{ room int }

func (d *smallDisk) Write(p []byte) (int, error) {
	n := min(len(p), d.room)
	if d.room -= n; n < len(p) {
		return n, errFull
	}
	return n, nil
}

func TestRowsThatASinkDidNotTakeAreNotWritten(t *testing.T) {
	const script = "STREAM s (t INT) SOURCE 's.csv'; SELECT 'two\nlines' AS v FROM s"
	files := fstest.MapFS{"s.csv": {Data: []byte(countTo(100_000))}}
	for format, size := range map[string]struct{ header, row int }{
		"csv": {len("v\n"), len("\"two\nlines\"\n")}, "jsonl": {0, len(`{"v":"two\nlines"}` + "\n")}, "table": {len("v\n----------\n"), len(`two\nlines` + "\n")},
	} {
		for _, rows := range []int{0, 3, 60_000} {
			for _, workers := range []int{1, 3} {
				disk := &smallDisk{size.header + rows*size.row + size.row - 3}
				stats, err := streamsql.Run(t.Context(), streamsql.Options{FS: files, Stdout: disk, Format: format, Workers: workers}, streamsql.Text("q", script))
				if !errors.Is(err, errFull) || stats.Written != int64(rows) {
					t.Errorf("%s on %d workers: wrote %d rows, want %d; %v", format, workers, stats.Written, rows, err)
				}
			}
		}
	}
	p := &probe{failsIn: "write"}
	p.fail = func() error {
		if len(p.log) > 3 { // It has been opened, and has taken two rows.
			return errFull
		}
		return nil
	}
	options := p.options()
	options.FS, options.Sinks = files, map[string]string{"stdout": "go:out"}
	if stats, err := streamsql.Run(t.Context(), options, streamsql.Text("q", script)); !errors.Is(err, errFull) || stats.Written != 2 {
		t.Errorf("a connector wrote %d rows, want 2; %v", stats.Written, err)
	}
}

func TestStatsOfAnEnginesQueries(t *testing.T) {
	options := burst()
	options.Workers = 4
	engine := openEngine(t, options, burstStream+"TABLE x (t INT, k TEXT) SOURCE 's.csv'")
	queries, err := engine.Start(t.Context(), streamsql.Text("q", "SELECT k FROM x LIMIT 2; SELECT k FROM x LIMIT 3; SELECT k, count(*) FROM s GROUP BY k"))
	noError(t, err)
	for i, want := range []int64{2, 3, burstRows + 1} {
		noError(t, queries[i].Wait())
		if status := queries[i].Status(); status.Written != want || status.Stats.Written != want || status.Stats.StateBytes < burstBytes {
			t.Errorf("query %d, which gave %d rows: %+v", i+1, want, status)
		}
	}
}
