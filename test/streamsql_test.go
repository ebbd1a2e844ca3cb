package test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/streamsql/streamsql"
)

const numbersFromStdin = "STREAM s (t INT) ORDER BY t SOURCE '-';\n"

// runText returns what a script writes to standard output.
func runText(ctx context.Context, options streamsql.Options, text string) (string, error) {
	var stdout bytes.Buffer
	options.Stdout = &stdout
	_, err := streamsql.Run(ctx, options, streamsql.Text("script.sql", text))
	return stdout.String(), err
}

func wantErrorWith(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, want one with %q", err, part)
	}
}

func mustWriteFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o666); err != nil {
		t.Fatal(err)
	}
}

// countTo returns the lines 1 to n.
func countTo(n int) string {
	var lines strings.Builder
	for i := range n {
		fmt.Fprintln(&lines, i+1)
	}
	return lines.String()
}

func TestFilesNeedPermission(t *testing.T) {
	folder := t.TempDir()
	in, out, included := filepath.Join(folder, "in.csv"), filepath.Join(folder, "out.csv"), filepath.Join(folder, "included.sql")
	mustWriteFile(t, in, "1\n")
	mustWriteFile(t, included, "SELECT 1")
	tests := []struct {
		name, script string
		options      streamsql.Options
	}{
		{name: "SOURCE of a stream", script: "STREAM s (n INT) SOURCE '" + in + "'; SELECT * FROM s"},
		{name: "SOURCE of a table", script: "TABLE t (n INT) SOURCE '" + in + "'; SELECT * FROM t"},
		{name: "THEN", script: "STREAM s (n INT) ORDER BY n SOURCE '-' THEN '" + in + "'; SELECT * FROM s"},
		{name: "TARGET", script: "STREAM s (n INT) TARGET '" + out + "'; INSERT INTO s VALUES (1)"},
		{name: "LOAD", script: "TABLE t (n INT); LOAD FROM '" + in + "' INTO t; SELECT * FROM t"},
		{name: "INCLUDE", script: "INCLUDE '" + included + "'"},
		{"Sources", "STREAM s (n INT); SELECT * FROM s", streamsql.Options{Sources: map[string][]string{"s": {in}}}},
		{"Sinks", "SELECT 1", streamsql.Options{Sinks: map[string]string{"stdout": out}}},
		{"Rejects", "SELECT 1", streamsql.Options{Rejects: out}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			defer os.Remove(out)
			test.options.Stdin = strings.NewReader("")
			output, err := runText(t.Context(), test.options, test.script)
			wantErrorWith(t, err, "files")
			if _, err := os.Stat(out); err == nil || output != "" {
				t.Errorf("the refused script made a file, or wrote %q", output)
			}
			test.options.AllowFiles = true
			if _, err := runText(t.Context(), test.options, test.script); err != nil {
				t.Errorf("with AllowFiles: %v", err)
			}
		})
	}
}

func TestScriptsRunAsOneAndAFileIsReadOnce(t *testing.T) {
	folder := t.TempDir()
	schema, query := filepath.Join(folder, "schema.sql"), filepath.Join(folder, "query.sql")
	mustWriteFile(t, schema, "TABLE t (n INT); INSERT INTO t VALUES (1)")
	mustWriteFile(t, query, "INCLUDE 'schema.sql'; INCLUDE './schema.sql'; INCLUDE 'query.sql'; INSERT INTO t VALUES (2)")
	var stdout bytes.Buffer
	_, err := streamsql.Run(t.Context(), streamsql.Options{AllowFiles: true, Stdout: &stdout},
		streamsql.File(schema), streamsql.File(query), streamsql.Reader("last", strings.NewReader("SELECT * FROM t")))
	if want := "n\n1\n2\n"; err != nil || stdout.String() != want {
		t.Errorf("got %q and the error %v, want %q", &stdout, err, want)
	}
}

func TestUnreadableScript(t *testing.T) {
	_, err := streamsql.Plan(t.Context(), streamsql.Options{}, streamsql.Reader("wire", iotest.ErrReader(errors.New("cut off"))))
	wantErrorWith(t, err, "cannot read the script 'wire': cut off")
}

func TestInvalidOptions(t *testing.T) {
	tests := []struct {
		options streamsql.Options
		want    string
	}{
		{streamsql.Options{Format: "xml"}, "there is no format 'xml'"},
		{streamsql.Options{OnError: streamsql.Fail, Rejects: "rejects.jsonl"}, "only when they are skipped"},
		{streamsql.Options{Sources: map[string][]string{"s": {"-"}, "S": {"-"}}}, "given twice"},
		{streamsql.Options{Sinks: map[string]string{"s": "-", "S": "-"}}, "given twice"},
		{streamsql.Options{Workers: -1}, "negative"},
		{streamsql.Options{BatchSize: -1}, "negative"},
		{streamsql.Options{MaxMemory: -1}, "negative"},
		{streamsql.Options{MaxRecursion: -1}, "negative"},
		{streamsql.Options{MaxScriptSize: -1}, "negative"},
		{streamsql.Options{MaxNesting: -1}, "negative"},
		{streamsql.Options{MaxWindowsPerRow: -1}, "negative"},
	}
	for _, test := range tests {
		_, err := runText(t.Context(), test.options, "SELECT 1")
		wantErrorWith(t, err, test.want)
		_, err = streamsql.Plan(t.Context(), test.options, streamsql.Text("script.sql", "SELECT 1"))
		wantErrorWith(t, err, test.want)
	}
}

func TestStatsAndWarnings(t *testing.T) {
	var warnings []string
	stats, err := streamsql.Run(t.Context(), streamsql.Options{
		Stdin: strings.NewReader("5\n2\nsix\n7\n"), OnError: streamsql.Skip, Warn: func(message string) { warnings = append(warnings, message) },
	}, streamsql.Text("script.sql", numbersFromStdin+"SELECT * FROM s"))
	stats.StateBytes = 0
	if want := (streamsql.Stats{Read: 4, Used: 2, Late: 1, Bad: 1, Written: 2}); err != nil || stats != want || len(warnings) != 2 {
		t.Errorf("got %+v, the warnings %q and the error %v; want %+v and two warnings", stats, warnings, err, want)
	}
}

// These limits need scripts or inputs that are too long for a test file.
func TestLargeScriptsAndInputsMeetALimit(t *testing.T) {
	if testing.Short() {
		t.Skip("reaching the limits takes seconds")
	}
	views := func(n int, query string) string {
		var text strings.Builder
		for i := range n {
			fmt.Fprintf(&text, "VIEW v%d AS %s;\n", i, strings.ReplaceAll(query, "NEXT", fmt.Sprint("v", i+1)))
		}
		return fmt.Sprintf("%sVIEW v%d AS SELECT 1 AS n; SELECT * FROM v0", &text, n)
	}
	tests := []struct {
		script  string
		options streamsql.Options
		want    string
	}{
		{script: views(2100, "SELECT * FROM NEXT"), want: "declarations depend on each other more than 2000 deep"},
		{script: views(40, "SELECT * FROM NEXT UNION ALL SELECT * FROM NEXT"), want: "too large once its views, functions and subqueries are expanded"},
		{
			numbersFromStdin + "SELECT DISTINCT t * 2 FROM s", streamsql.Options{MaxMemory: 64 << 10, Stdin: strings.NewReader(countTo(100_000))},
			"state has passed the limit of 64 KiB; the operator Distinct of the query at script.sql:2:1 holds",
		},
		{numbersFromStdin + "SELECT * FROM s", streamsql.Options{Stdin: strings.NewReader(strings.Repeat("1", 17<<20))}, "16 MiB"},
	}
	for _, test := range tests {
		_, err := runText(t.Context(), test.options, test.script)
		wantErrorWith(t, err, test.want)
	}
}

// A synctest bubble fails the test if a goroutine that began in it is left behind, and its Wait
// returns once the run can do no more without input.
func TestCancellingClosesNoWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		stdin, feed := io.Pipe()
		defer feed.Close() // Nothing else can end a Read that is under way.
		go func() {
			if _, err := io.WriteString(feed, "1\n2\n11\n"); err != nil {
				t.Error(err)
			}
			synctest.Wait()
			cancel()
		}()
		output, err := runText(ctx, streamsql.Options{Stdin: stdin}, numbersFromStdin+"SELECT count(*) AS n FROM s [TUMBLE 10]")
		if want := "n\n2\n"; output != want || !errors.Is(err, context.Canceled) {
			t.Errorf("got %q and the error %v, want %q and a cancellation", output, err, want)
		}
	})
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

const endlessBids = "STREAM bid (price INT) SOURCE 'nexmark:bid?events=1000000000'; SELECT * FROM bid"

func TestCancellingEndsABusyRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		stdout := writerFunc(func(p []byte) (int, error) {
			cancel()
			return len(p), nil
		})
		_, err := streamsql.Run(ctx, streamsql.Options{Stdout: stdout, Workers: 3}, streamsql.Text("script.sql", endlessBids))
		if !errors.Is(err, context.Canceled) {
			t.Errorf("got the error %v, want a cancellation", err)
		}
	})
}

func TestFailingWriterEndsTheRun(t *testing.T) {
	full := errors.New("the disk is full")
	stdout := writerFunc(func([]byte) (int, error) { return 0, full })
	for _, script := range []string{"SELECT 1", endlessBids} {
		for _, workers := range []int{1, 3} {
			synctest.Test(t, func(t *testing.T) {
				_, err := streamsql.Run(t.Context(), streamsql.Options{Stdout: stdout, Workers: workers}, streamsql.Text("script.sql", script))
				if !errors.Is(err, full) {
					t.Errorf("%s on %d workers: got the error %v, want %v", script, workers, err, full)
				}
			})
		}
	}
}

func TestFailingReaderEndsTheRun(t *testing.T) {
	stdin := io.MultiReader(strings.NewReader("1\n2\n"), iotest.ErrReader(errors.New("cut off")))
	output, err := runText(t.Context(), streamsql.Options{Stdin: stdin}, numbersFromStdin+"SELECT * FROM s")
	wantErrorWith(t, err, "cut off")
	if want := "t\n1\n2\n"; output != want {
		t.Errorf("got %q, want %q", output, want)
	}
}

func TestFilteringAndProjectingAllocateNothingForARow(t *testing.T) {
	script := streamsql.Text("script.sql", `
		STREAM s (t INT, w TEXT, d DECIMAL(9,2)) ORDER BY t SOURCE '-';
		SELECT t * 2, upper(w), d * 0.5 FROM s WHERE t % 3 = 0 AND w LIKE 'w%'`)
	allocations := func(rows int) float64 {
		input := strings.ReplaceAll(countTo(rows), "\n", ",word,1.25\n")
		return testing.AllocsPerRun(2, func() {
			stats, err := streamsql.Run(t.Context(), streamsql.Options{Stdin: strings.NewReader(input), Workers: 1}, script)
			if err != nil || stats.Written != int64(rows/3) {
				t.Fatalf("wrote %d rows of %d, with the error %v", stats.Written, rows, err)
			}
		})
	}
	const few, many = 30_000, 150_000
	// What is left is for each batch or block of input.
	if each := (allocations(many) - allocations(few)) / (many - few); each > 0.01 {
		t.Errorf("%.3f allocations for each row", each)
	}
}

// The instants of the feeding query are far smaller than those of the output, and must not hold it back.
func TestAStreamTimedAnewIsNotHeldInMemory(t *testing.T) {
	stats, err := streamsql.Run(t.Context(), streamsql.Options{MaxMemory: 1 << 20}, streamsql.Text("script.sql", `
		STREAM bid (price INT, date_time TIMESTAMP) SOURCE 'nexmark:bid?events=200000';
		STREAM timed ORDER BY date_time AS SELECT * FROM bid;
		SELECT * FROM timed`))
	if err != nil || stats.Written != 184000 {
		t.Errorf("got %+v and the error %v", stats, err)
	}
}
