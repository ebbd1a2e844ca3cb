package test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/streamsql/streamsql"
)

const scatteredKeys = `STREAM s (t INT, k INT, name TEXT) ORDER BY t SOURCE 'in.csv';
AGGREGATE joined(x INT) : TEXT {
  TABLE seen(x INT);
  INITIALIZE: ITERATE: { INSERT INTO seen VALUES (x) }
  TERMINATE: { INSERT INTO RETURN SELECT string_agg(x::TEXT, '+') FROM seen }
};
`

// scatteredRows has keys of which some come back soon, some late, and some never.
func scatteredRows(count int) string {
	var rows strings.Builder
	for i := range count {
		k := []int{i, i / 2, i * 7919 % count}[i%3]
		fmt.Fprintf(&rows, "%d,%d,visitor number %d\n", i/10, k, k%5000)
	}
	return rows.String()
}

// Each query runs in memory, then with little, and then so again with a failure at the end, after which it resumes on other workers.
func TestStateThatDoesNotFitGivesTheSameBytes(t *testing.T) {
	queries := []string{
		"SELECT DISTINCT k, name FROM s",
		"SELECT a.t, b.t FROM s a LEFT JOIN s b ON a.k = b.k AND a.t < b.t",
		"SELECT k, count(*), min(name) FROM s [TUMBLE 2500] GROUP BY k",
		"SELECT k, count(*) AS n FROM s [RANGE 2000 SLIDE 1000] GROUP BY k ORDER BY n DESC",
		"SELECT * FROM s QUALIFY row_number() OVER (PARTITION BY k ORDER BY name, t DESC) <= 2",
		"SELECT k, lag(name) OVER (PARTITION BY k) FROM s",
		"SELECT k, joined(t) FROM s GROUP BY k",
		"SELECT k, joined(t) FROM s GROUP BY k IDLE 1000",
		"SELECT k, joined(t) FROM s [TUMBLE 2500] GROUP BY k",
		"SELECT k, joined(t) FROM s [PARTITION BY k SESSION 1000] GROUP BY k",
		"SELECT DSTREAM(name) FROM s [RANGE 2500]",
		"SELECT k, count(*), window_end FROM s [PARTITION BY k SESSION 1000] GROUP BY k",
		"SELECT * FROM s MATCH_RECOGNIZE (PARTITION BY k MEASURES a.name AS name, count(*) AS n PATTERN (a b*) WITHIN 2000 DEFINE b AS t > a.t)",
		"SELECT a.t, b.name FROM s a ASOF JOIN s b ON a.k = b.k AND a.t > b.t",
	}
	if testing.Short() {
		queries = queries[:1]
	}
	rows := scatteredRows(30_000)
	for i, query := range queries {
		dir := t.TempDir()
		input, output := filepath.Join(dir, "in.csv"), filepath.Join(dir, "out.csv")
		options := streamsql.Options{AllowFiles: true, Workers: 2, Final: i%2 == 0, Sources: map[string][]string{"s": {input}}, Sinks: map[string]string{"stdout": output}}
		run := func(rows string) (streamsql.Stats, string, error) {
			if err := os.WriteFile(input, []byte(rows), 0o666); err != nil {
				t.Fatal(err)
			}
			stats, err := streamsql.Run(t.Context(), options, streamsql.Text("script.sql", scatteredKeys+query))
			text, _ := os.ReadFile(output)
			return stats, string(text), err
		}
		_, want, err := run(rows)
		if err != nil {
			t.Fatal(err)
		}
		options.MaxMemory, options.BatchSize = 400<<10, 100
		if stats, got, err := run(rows); got != want || err != nil || stats.DiskBytes == 0 {
			t.Errorf("%s: %v, with %d bytes on disk; the same output is %t", query, err, stats.DiskBytes, got == want)
		}
		options.State, options.CheckpointEvery = filepath.Join(dir, "state"), time.Nanosecond
		_, _, err = run(rows + "bad\n")
		wantErrorWith(t, err, "in.csv:30001")
		options.Workers = 1 + 2*(i%2)
		if _, got, err := run(rows); got != want || err != nil {
			t.Errorf("%s, resumed: %v; the same output is %t", query, err, got == want)
		}
	}
}

func TestWhatCannotSpillIsRefused(t *testing.T) {
	const script = "STREAM s (t INT, k INT, name TEXT) ORDER BY t SOURCE '-';"
	for _, c := range []struct {
		options        streamsql.Options
		query, message string
	}{
		{streamsql.Options{}, "SELECT DISTINCT k FROM s", "state has passed the limit of 512 KiB; the operator Distinct"},
		{streamsql.Options{AllowFiles: true, MaxDisk: -1}, "SELECT DISTINCT k FROM s", "state has passed the limit of 512 KiB; the operator Distinct"},
		{streamsql.Options{AllowFiles: true}, "SELECT k % 50, count(DISTINCT k) FROM s GROUP BY 1 HAVING count(*) < 0", "since its keys are large, and are all in use at once"},
		{streamsql.Options{MaxDisk: 1000}, "SELECT DISTINCT k FROM s", "has passed the limit of 1000 bytes in"},
		{streamsql.Options{AllowFiles: true}, "SELECT t < 0, count(DISTINCT k || name || t) FROM s GROUP BY 1", "state could not go to disk, since "},
	} {
		c.options.MaxMemory, c.options.Stdin = 512<<10, strings.NewReader(scatteredRows(100_000))
		_, err := runText(t.Context(), c.options, script+c.query)
		wantErrorWith(t, err, c.message)
	}
}

func TestAFolderThatCannotBeWrittenMattersOnlyAtTheLimit(t *testing.T) {
	const script = "STREAM s (t INT, k INT, name TEXT) ORDER BY t SOURCE '-'; SELECT DSTREAM(name) FROM s [RANGE 100000]"
	run := func(limit int64) (streamsql.Stats, error) {
		options := streamsql.Options{AllowFiles: true, MaxMemory: limit, Stdin: strings.NewReader(scatteredRows(100_000)), Stdout: io.Discard}
		return streamsql.Run(t.Context(), options, streamsql.Text("script.sql", script))
	}
	stats, err := run(0)
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	if _, err := run(stats.StateBytes * 11 / 10); err != nil {
		t.Error(err)
	}
	_, err = run(stats.StateBytes / 2)
	wantErrorWith(t, err, "missing cannot be written to")
}

func TestAnEngineSpillsAndRestarts(t *testing.T) {
	options := streamsql.Options{State: t.TempDir(), MaxMemory: 1 << 20}
	keys := make([]int64, 50_000)
	for round := range int64(2) {
		engine := openEngine(t, options, `CREATE STREAM IF NOT EXISTS s (k INT);
			CREATE MATERIALIZED VIEW IF NOT EXISTS v AS SELECT count(*) AS n FROM (SELECT DISTINCT k FROM s)`)
		stream, err := engine.Stream(t.Context(), "s")
		for i := range keys {
			keys[i] = int64(i) + round*25_000
		}
		for start := 0; start < len(keys) && err == nil; start += 1000 {
			if err = stream.InsertColumns(t.Context(), keys[start:start+1000]); err == nil {
				err = engine.Sync(t.Context())
			}
		}
		if err != nil {
			t.Fatal(err)
		}
		query, err := engine.Query(t.Context(), "SELECT n, disk_bytes FROM v, sys.queries WHERE name = 'v'")
		var count, spilled int64
		if err == nil {
			err = query.Each(func(row streamsql.Row) error { return row.Scan(&count, &spilled) })
		}
		if err != nil || count != 50_000+round*25_000 || spilled == 0 {
			t.Errorf("got %d keys, %d bytes on disk, and %v", count, spilled, err)
		}
		var operators streamsql.OperatorStatus
		for _, query := range engine.Queries() {
			for _, status := range query.Operators() {
				operators.StateBytes, operators.SpilledBytes = operators.StateBytes+status.StateBytes, operators.SpilledBytes+status.SpilledBytes
			}
		}
		if operators.StateBytes == 0 || operators.SpilledBytes == 0 {
			t.Errorf("the operators hold %+v", operators)
		}
		if err := engine.Close(); err != nil {
			t.Fatal(err)
		}
		options.MaxMemory, options.MaxQueryMemory = 0, options.MaxMemory // Either limit makes it spill.
	}
}

func TestTablesAndViewsSpillAndRestart(t *testing.T) {
	const rows = 16_000
	options := streamsql.Options{State: t.TempDir(), MaxMemory: 2 << 20}
	for round := range 2 {
		engine := openEngine(t, options, `CREATE STREAM IF NOT EXISTS s (k INT); CREATE TABLE IF NOT EXISTS t (k INT PRIMARY KEY, note TEXT);
			CREATE MATERIALIZED VIEW IF NOT EXISTS v AS SELECT k, count(*) AS n, repeat('v', 200) || k AS note FROM s GROUP BY k`)
		for start := 0; start < rows; start += 1000 {
			series := fmt.Sprintf(" FROM generate_series(%d, %d) AS g (i)", start, start+999)
			mustExec(t, engine, "INSERT INTO s SELECT i"+series)
			if noError(t, engine.Sync(t.Context())); round == 0 {
				mustExec(t, engine, "INSERT INTO t SELECT i, repeat('t', 200) || i"+series)
			}
		}
		mustExec(t, engine, "DELETE FROM t WHERE k = $1", round)
		mustExec(t, engine, "UPDATE t SET note = note || '!' WHERE k = 777")
		wantAnswer(t, engine, "SELECT count(*), sum(n), count(*) FILTER (WHERE note = repeat('v', 200) || k) FROM v", fmt.Sprint([]int{rows, rows * (round + 1), rows}))
		wantAnswer(t, engine, "SELECT count(*), count(*) FILTER (WHERE note = repeat('t', 200) || k) FROM t", fmt.Sprint([]int{rows - round - 1, rows - round - 2}))
		wantAnswer(t, engine, "SELECT right(note, 4 + n), n FROM t JOIN (SELECT k, n FROM v) USING (k) WHERE k = 777", []string{"[t777! 1]", "[t777!! 2]"}[round])
		mustExec(t, engine, "CREATE OR REPLACE TABLE picked AS SELECT n FROM v WHERE k = 3") // It reads a copy.
		wantAnswer(t, engine, "SELECT * FROM picked", fmt.Sprint([]int{round + 1}))
		_, err := engine.Query(t.Context(), "SUBSCRIBE v")
		wantErrorWith(t, err, "would have to be in memory")
		noError(t, engine.Close())
		if segments, _ := filepath.Glob(filepath.Join(options.State, "segment-*")); len(segments) < 3 {
			t.Errorf("the folder has the segments %q", segments)
		}
	}
}

// With an edit, the rows of an archive do not fit as they are.
func TestArchivesResumeAnEditedScript(t *testing.T) {
	const query = "SELECT k, count(*)%s FROM s [RANGE 900] WHERE name <> '' GROUP BY k"
	rows := scatteredRows(20_000)
	half := strings.Index(rows, "\n1000,") + 1
	options := inFolder(t, map[string]string{"in.csv": rows[:half]})
	options.StopAtEnd, options.Final, options.NoHeader, options.BatchSize, options.MaxMemory = true, true, true, 100, 3<<20
	_, err := runText(t.Context(), options, scatteredKeys+fmt.Sprintf(query, ", min(t), max(name)"))
	segments, _ := filepath.Glob("state/segment-*")
	if noError(t, err); len(segments) < 2 {
		t.Fatalf("the folder has the segments %q", segments)
	}
	appendTo(t, "in.csv", rows[half:])
	alone, edited := options, scatteredKeys+fmt.Sprintf(query, ", max(t)")
	alone.State = ""
	want, err := runText(t.Context(), alone, edited)
	noError(t, err)
	mustResume(t, options, edited, want)
}
