package test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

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
		"running":    {script: one + "SELECT k, count(*) FROM s GROUP BY k;", revises: true},
		"numbered":   {script: "CREATE STREAM s" + columns + " SOURCE 'a.log'; SELECT k, sum(v) FROM s [ROWS 4] GROUP BY k;"},
		"glob":       {script: timed("s", "'day/*'") + "SELECT * FROM s;"},
		"partitions": {script: timed("s", "'?.log' WITH (partitioned = true)") + "SELECT * FROM s;"},
		"more parts": {script: timed("s", "'day/*' WITH (partitioned = true)") + "SELECT * FROM s;"},
		"then":       {script: timed("s", "'old' THEN 'a.log'") + "SELECT * FROM s;"},
		"one sink":   {script: two + "SELECT * FROM s; SELECT * FROM u;"},
		"join":       {script: two + "SELECT s.t, u.t, s.v FROM s [RANGE 2] JOIN u [RANGE 2] ON s.k = u.k;"},
		"derived":    {script: one + "CREATE STREAM d (t INT, v INT) ORDER BY t LATENESS 1; INSERT INTO d SELECT t, v FROM s; SELECT * FROM d;"},
	} {
		for seed := range uint64(4) {
			t.Run(fmt.Sprint(name, seed), func(t *testing.T) {
				random := rand.New(rand.NewPCG(seed, 14))
				toFile := inFolder(t, map[string]string{"a.log": "", "b.log": "", "old": "-9,k0,1\n-8,k1,2\n"})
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
					shown += out
					wantOnce(t, shown, want, c.revises)
					mustResume(t, toStdout, c.script, "")
				}
			})
		}
	}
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
