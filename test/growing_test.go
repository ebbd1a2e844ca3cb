package test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/scripttest"
)

// logLines returns rows of t, k and v that share their times, and are up to two out of order.
func logLines(random *rand.Rand, from, to int) string {
	var text strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintf(&text, "%d,k%d,%d\n", i/3-random.IntN(3), random.IntN(3), random.IntN(5))
	}
	return text.String()
}

func TestRunsOverGrowingFilesAddUpToOne(t *testing.T) {
	const columns = " (t INT, k TEXT, v INT)"
	timed := func(name, source string) string {
		return "CREATE STREAM " + name + columns + " ORDER BY t LATENESS 2 SOURCE " + source + ";"
	}
	const windows = "SELECT window_end, k, sum(v) FROM s [TUMBLE 4] GROUP BY k;"
	one, two := timed("s", "'a.log'"), timed("s", "'a.log'")+timed("u", "'b.log'")
	for name, c := range map[string]struct {
		script  string
		revises bool // a run may give a result that a later row of its instant changes
	}{
		"filter":     {script: one + "SELECT * FROM s WHERE 6 / v > 1;"},
		"windows":    {script: one + windows, revises: true},
		"running":    {script: one + "SELECT k, count(*) FROM s GROUP BY k;"},
		"numbered":   {script: "CREATE STREAM s" + columns + " SOURCE 'a.log'; SELECT k, sum(v) FROM s [ROWS 4] GROUP BY k;"},
		"glob":       {script: timed("s", "'day/*'") + "SELECT * FROM s;"},
		"partitions": {script: timed("s", "'?.log' WITH (partitioned = true)") + "SELECT * FROM s;"},
		"more parts": {script: timed("s", "'day/*' WITH (partitioned = true)") + "SELECT * FROM s;"},
		"then":       {script: timed("s", "'old' THEN 'a.log'") + "SELECT * FROM s;"},
		"one sink":   {script: two + "SELECT * FROM s; SELECT * FROM u;"},
		"apart":      {script: timed("s", "'a.log'") + timed("u", "'slow'") + "SELECT * FROM s; SELECT * FROM u;"},
		"lagging":    {script: timed("s", "'a.log'") + timed("u", "'slow'") + "SELECT s.t, u.t FROM s [RANGE 2] JOIN u [RANGE 2] ON s.k = u.k;"},
		"half lines": {script: timed("s", "'cut'") + "SELECT * FROM s;", revises: true},
		"half parts": {script: timed("s", "'[ac][.u][lt]*' WITH (partitioned = true)") + "SELECT * FROM s;", revises: true},
		"join":       {script: two + "SELECT s.t, u.t, s.v FROM s [RANGE 2] JOIN u [RANGE 2] ON s.k = u.k;"},
		"subquery":   {script: two + "SELECT t, (SELECT sum(v) FROM u WHERE u.k = s.k AND u.t BETWEEN s.t - 1 AND s.t + 2) FROM s;"},
		"derived":    {script: one + "CREATE STREAM d (t INT, v INT) ORDER BY t LATENESS 1; INSERT INTO d SELECT t, v FROM s; SELECT * FROM d;"},
	} {
		for seed := range uint64(4) {
			t.Run(fmt.Sprint(name, seed), func(t *testing.T) {
				random := rand.New(rand.NewPCG(seed, 14))
				toFile := inFolder(t, map[string]string{"a.log": "", "b.log": "", "slow": "", "old": "-9,k0,1\n-8,k1,2\n"})
				noError(t, os.Mkdir("day", 0o700))
				toFile.StopAtEnd, toFile.NoHeader, toFile.Workers, toFile.Rejects = true, true, 1+int(seed%2), "rejects"
				toStdout := toFile
				toFile.Sinks, toStdout.State, toStdout.Rejects = map[string]string{"stdout": "out"}, "other", "other rejects"
				alone, shown, rows := toStdout, "", 0
				alone.State, alone.Rejects = "", "all rejects"
				for day := range 6 {
					more := rows + random.IntN(4)*random.IntN(12)
					appendTo(t, "a.log", logLines(random, rows, more))
					appendTo(t, "b.log", logLines(random, rows, more))
					mustWriteFile(t, fmt.Sprint("day/", day), logLines(random, rows, more))
					appendTo(t, "slow", logLines(random, rows/3, more/3))
					whole := readText(t, "b.log") // Its last line is cut in or after its last value.
					mustWriteFile(t, "cut", strings.TrimSuffix(strings.ReplaceAll(whole, "\n", "0\n"), []string{"\n", "0\n"}[day%2]))
					rows = more
					want, err := runText(t.Context(), alone, c.script)
					noError(t, err)
					mustResume(t, toFile, c.script, "")
					if got := readText(t, "out"); got != want {
						t.Fatalf("on day %d the file differs\n%s", day, scripttest.Diff(want, got))
					}
					if got, want := strings.Count(readText(t, "rejects"), "\n"), strings.Count(readText(t, "all rejects"), "\n"); got != want {
						t.Fatalf("on day %d there are %d rejects, not %d", day, got, want)
					}
					out, err := runText(t.Context(), toStdout, c.script)
					noError(t, err)
					if shown += out; strings.HasPrefix(want, "+,") {
						wantOnce(t, applied(shown), applied(want), false)
					} else {
						wantOnce(t, shown, want, c.revises)
					}
					mustResume(t, toStdout, c.script, "")
				}
			})
		}
	}
}

// applied returns the rows that are left after some changes.
func applied(changes string) string {
	var rows []string
	for line := range strings.Lines(changes) {
		if at := slices.Index(rows, line[1:]); line[0] == '-' && at >= 0 {
			rows = slices.Delete(rows, at, at+1)
		} else {
			rows = append(rows, line[1:])
		}
	}
	return strings.Join(rows, "")
}

func TestWhatARunFromCronLeavesForTheNext(t *testing.T) {
	const totals = "CREATE STREAM s (t INT, v INT) ORDER BY t SOURCE 's.csv'; SELECT sum(v) FROM s"
	start := func(t *testing.T, text string) streamsql.Options {
		options := inFolder(t, map[string]string{"s.csv": text})
		options.StopAtEnd, options.Final, options.NoHeader = true, true, true
		return options
	}
	t.Run("a record that is too short", func(t *testing.T) {
		options := start(t, "1,10\n2")
		mustResume(t, options, totals, "10\n")
		appendTo(t, "s.csv", ",5\n")
		mustResume(t, options, totals, "15\n")
	})
	t.Run("the tail of a pipe", func(t *testing.T) {
		options := start(t, "")
		options.Sources, options.Sinks = map[string][]string{"s": {"-"}}, map[string]string{"stdout": "out"}
		for _, text := range []string{"1,10\n", "2,5\n"} {
			options.Stdin = strings.NewReader(text)
			mustResume(t, options, totals, "")
		}
		if got := readText(t, "out"); got != "15\n" {
			t.Errorf("the file has %q", got)
		}
	})
	t.Run("no guess at a type", func(t *testing.T) {
		_, err := runText(t.Context(), start(t, "t,v\n1,\n"), "CREATE STREAM s ORDER BY t SOURCE 's.csv'; SELECT max(v) FROM s")
		wantErrorWith(t, err, "the column v of s has no value yet")
	})
	t.Run("not a table", func(t *testing.T) {
		options := start(t, "v\n1\n")
		mustResume(t, options, "SELECT sum(v) FROM 's.csv'", "1\n")
		mustResume(t, options, "SELECT sum(v) FROM 's.csv'", "")
		appendTo(t, "s.csv", "2\n")
		_, err := runText(t.Context(), options, "SELECT sum(v) FROM 's.csv'")
		wantErrorWith(t, err, "a file that it read as a table has changed")
	})
}

// wantOnce fails unless some lines are those of want, in any order and perhaps among others.
func wantOnce(t *testing.T, got, want string, amongOthers bool) {
	t.Helper()
	rest := slices.Collect(strings.Lines(got))
	for line := range strings.Lines(want) {
		at := slices.Index(rest, line)
		if at < 0 {
			t.Fatalf("%q is missing from\n%s", line, got)
		}
		rest = slices.Delete(rest, at, at+1)
	}
	if len(rest) > 0 && !amongOthers {
		t.Fatalf("%q are too many", rest)
	}
}

func TestAFinishedRunSaysThatItsFilesHaveGrown(t *testing.T) {
	const script = "CREATE STREAM s (t INT) ORDER BY t SOURCE '*.csv'; SELECT * FROM s"
	for _, c := range []struct{ name, file, text, want string }{
		{"the same", "b.csv", "1\n", ""},
		{"a blank line", "b.csv", "1\n\n", ""},
		{"an empty file", "c.csv", "t\n", ""},
		{"a row", "b.csv", "1\n2\n", "'b.csv' has rows that it did not read"},
		{"a later file", "c.csv", "2\n", "'c.csv' has rows that it did not read"},
		{"an earlier file", "a.csv", "0\n", "are no longer those that it read"},
		{"another text", "b.csv", "7\n", "are no longer those that it read"},
	} {
		t.Run(c.name, func(t *testing.T) {
			options := inFolder(t, map[string]string{"b.csv": "1\n"})
			mustResume(t, options, script, "t\n1\n")
			if mustWriteFile(t, c.file, c.text); c.want == "" {
				mustResume(t, options, script, "")
				return
			}
			_, err := runText(t.Context(), options, script)
			wantErrorWith(t, err, c.want)
		})
	}
	t.Run("behind a LIMIT", func(t *testing.T) {
		options := inFolder(t, map[string]string{"b.csv": countTo(200_000)})
		mustResume(t, options, script+" LIMIT 0", "t\n")
		mustResume(t, options, script+" LIMIT 0", "")
	})
}
