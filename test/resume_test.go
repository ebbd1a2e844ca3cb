package test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/scripttest"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// inFolder makes a new folder with the files the working one, and returns options that keep state there.
func inFolder(t *testing.T, files map[string]string) streamsql.Options {
	t.Chdir(t.TempDir())
	for name, text := range files {
		mustWriteFile(t, name, text)
	}
	return streamsql.Options{State: "state", AllowFiles: true, BatchSize: 1}
}

// runRounds interrupts a run when it has looked at the clock a number of times, as it does after each round.
func runRounds(t *testing.T, options streamsql.Options, script string, rounds int64) (string, error) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var looks atomic.Int64
	options.Now = func() time.Time {
		if looks.Add(1) > rounds {
			interrupt()
		}
		return time.Time{}
	}
	return runText(ctx, options, script)
}

func mustInterrupt(t *testing.T, options streamsql.Options, script string, rounds int64) string {
	t.Helper()
	out, err := runRounds(t, options, script, rounds)
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want an interrupted run", err)
	}
	return out
}

func mustResume(t *testing.T, options streamsql.Options, script, want string) {
	t.Helper()
	if got, err := runText(t.Context(), options, script); got != want || err != nil {
		t.Errorf("got the error %v\n%s", err, scripttest.Diff(want, got))
	}
}

// padded returns rows of t, k, v and padding, which fill several chunks. Some are out of order, and some jump.
func padded(from, to int) string {
	var text strings.Builder
	for i := from; i < to; i++ {
		time := i / 3
		if i%11 == 5 {
			time -= i % 4
		} else if i%97 == 50 {
			time += 100_000
		}
		fmt.Fprintf(&text, "%d,k%d,%d,%s\n", time, i%5, i%7, strings.Repeat("x", 3000))
	}
	return text.String()
}

// written returns the results, and then the rejected rows, whose order depends on where chunks end.
func written(t *testing.T) string {
	return readText(t, "out") + strings.Join(slices.Sorted(strings.Lines(readText(t, "rejects"))), "")
}

func TestARunThatIsStoppedOftenWritesTheSame(t *testing.T) {
	const columns = "(t INT, k TEXT, v INT, pad TEXT)"
	const sums = "SELECT k, sum(v) FROM s [RANGE 4] GROUP BY k;"
	const other = "CREATE STREAM u " + columns + " ORDER BY t LATENESS 3 SOURCE 'b.csv' WITH (max_jump = 50);"
	timed := func(source string) string {
		return "CREATE STREAM s " + columns + " ORDER BY t LATENESS 2 SOURCE " + source + ";"
	}
	one := timed("'a.csv' WITH (max_jump = 50)")
	for name, script := range map[string]string{
		"partitions":          timed("'?.csv' WITH (partitioned = true, max_jump = 50)") + sums,
		"glob":                timed("'?.csv' WITH (max_jump = 50)") + sums,
		"then, stop":          timed("'a.csv' WITH (max_jump = 50) THEN 'b.csv'") + sums,
		"partitions and then": timed("'[ab].csv' WITH (partitioned = true, max_jump = 50) THEN 'c.csv'") + sums,
		"numbered":            "CREATE STREAM s " + columns + " SOURCE '?.csv' WITH (partitioned = true); INSERT INTO s VALUES (1, 'k1', 9, ''); SELECT k, sum(v) FROM s [ROWS 4] GROUP BY k;",
		"limit":               one + other + "SELECT t, v FROM s LIMIT 300; SELECT t, 6 / v FROM u LIMIT 500;",
		"one sink, stop":      one + other + sums + "SELECT k, max(v) FROM u [RANGE 6 SLIDE 3] GROUP BY k; SELECT k, 6 / v FROM u;",
		"derived":             one + other + "CREATE STREAM d (t INT, v INT) ORDER BY t; INSERT INTO d SELECT t, v FROM s; INSERT INTO d SELECT t, v FROM u; SELECT t, sum(v) OVER (ROWS 3 PRECEDING) FROM d;",
		"table":               one + "CREATE TABLE seen (k TEXT, v INT); INSERT INTO seen SELECT k, v FROM s WHERE NOT EXISTS (SELECT 1 FROM seen WHERE seen.k = s.k AND seen.v = s.v); CREATE STREAM d AS SELECT t FROM s; SELECT t FROM d;",
		"aggregate in Go":     one + "SELECT k, kept(v) FROM s [RANGE 4] GROUP BY k; SELECT kept(v) OVER (ROWS 5 PRECEDING) FROM s;",
		"join, stop":          one + other + "SELECT s.t, u.t, s.k FROM s [RANGE 2] LEFT JOIN u [RANGE 2] ON s.k = u.k;",
	} {
		t.Run(name, func(t *testing.T) {
			options := inFolder(t, map[string]string{"a.csv": padded(0, 500), "b.csv": padded(380, 900), "c.csv": padded(800, 1000)})
			options.Sinks, options.Rejects, options.StopAtEnd, options.Format = map[string]string{"stdout": "out"}, "rejects", strings.HasSuffix(name, "stop"), "jsonl"
			options.Functions = []streamsql.Function{streamsql.Aggregate("kept", func() *keptTotal { return &keptTotal{} })}
			alone := options
			alone.State, alone.Workers = "", 1
			mustResume(t, alone, script, "")
			want := written(t)
			noError(t, errors.Join(os.Remove("out"), os.Remove("rejects")))
			runs := 0
			for err := context.Canceled; err != nil; runs++ {
				options.Workers = 1 + runs%3
				if _, err = runRounds(t, options, script, 1+int64(runs/4)); !errors.Is(err, context.Canceled) {
					noError(t, err)
				}
			}
			if got := written(t); got != want || runs < 3 {
				t.Errorf("after %d runs\n%s", runs, scripttest.Diff(want, got))
			}
		})
	}
}

const (
	pairs  = "CREATE STREAM s (t INT, a INT, b INT) ORDER BY t LATENESS 1 SOURCE 'a.csv' WITH (max_jump = 10);"
	firsts = "CREATE STREAM firsts TARGET 'firsts.csv' AS SELECT a FROM s;"
)

func appendTo(t *testing.T, path, text string) { mustWriteFile(t, path, readText(t, path)+text) }

func TestAnAddedQuerySeesOnlyWholeInstantsAndWholeRows(t *testing.T) {
	for _, c := range []struct{ name, before, old, added, want string }{
		{"a new column", "1,1,1\n2,2,2\n3,3,3\n", "", "SELECT t, b FROM s;", "t,b\n4,5\n5,6\n"},
		{"after a row that jumped", "1,1,1\n3,3,3\n9000,0,0\n", "", "SELECT t, a FROM s;", "t,a\n4,5\n5,6\n"},
		{"a stream that no query read", "2,2,2\n3,3,3\n4,0,0\n", "CREATE STREAM d AS SELECT t, a FROM s;", "SELECT t, a FROM d;", "t,a\n4,0\n4,5\n5,6\n"},
	} {
		t.Run(c.name, func(t *testing.T) {
			options := inFolder(t, map[string]string{"a.csv": c.before})
			options.OnError = streamsql.Skip
			mustInterrupt(t, options, pairs+firsts+c.old, 1)
			appendTo(t, "a.csv", "3,4,4\n4,5,5\n5,6,6\n")
			out := mustInterrupt(t, options, pairs+firsts+c.old+c.added, 1)
			mustResume(t, options, pairs+firsts+c.old+c.added, strings.TrimPrefix(c.want, out))
		})
	}
}

func TestWhatIsRefusedOnResuming(t *testing.T) {
	const old = "CREATE STREAM o TARGET 'out.csv' AS SELECT abs(a) AS n, sum(a) OVER (ROWS 2 PRECEDING) AS m FROM s;"
	const sum = "CREATE AGGREGATE sum(x INT): INT { INITIALIZE: ITERATE: { INSERT INTO RETURN VALUES (7); } };"
	for _, c := range []struct {
		script, want string
		sources      []string
	}{
		{pairs + "CREATE FUNCTION ABS(x INT) RETURNS INT AS 5;" + old, "would change the statement at", nil},
		{pairs + `CREATE FUNCTION "abs"(x INT) RETURNS INT AS 5;` + old, "would change the statement at", nil},
		{pairs + old + "CREATE FUNCTION abs(x INT) RETURNS INT AS 5;", "would change the statement at", nil},
		{pairs + strings.Replace(sum, "AGGREGATE", "WINDOW AGGREGATE", 1) + old, "would change the statement at", nil},
		{pairs + sum + old, "would change the statement at", nil},
		{pairs + old, "the number of sources of s is 2, but was 1", []string{"a.csv", "b.csv"}},
		{pairs + old + "SELECT b FROM s;", "needs rows of s that the checkpoint", nil},
		{pairs + "CREATE FUNCTION bs(x INT) RETURNS INT AS 5; -- harmless\n" + strings.ToLower(old), "", []string{"a.csv"}},
	} {
		options := inFolder(t, map[string]string{"a.csv": "1,1,1\n3,3,3\n9000,0,0\n", "b.csv": "4,4,4\n"})
		options.OnError = streamsql.Skip
		mustInterrupt(t, options, pairs+old, 1)
		appendTo(t, "out.csv", "torn")
		options.Sources = map[string][]string{"s": c.sources}
		if c.sources == nil {
			options.Sources = nil
		}
		_, err := runText(t.Context(), options, c.script)
		want := "n,m\n1,1\ntorn"
		if c.want == "" {
			noError(t, err)
			want = "n,m\n1,1\n3,4\n"
		} else {
			wantErrorWith(t, err, c.want)
		}
		if got := readText(t, "out.csv"); got != want {
			t.Errorf("%s: the sink holds %q", c.script, got)
		}
	}
}

func TestAFailedRunIsResumedWithItsBadRowSkipped(t *testing.T) {
	const script = "CREATE STREAM s (t INT, k TEXT, v INT, pad TEXT) ORDER BY t LATENESS 200000 SOURCE 'a.csv'; SELECT k, sum(t / (t - 100)) FROM s [RANGE 4] GROUP BY k;"
	options := inFolder(t, map[string]string{"a.csv": padded(0, 500)})
	options.Sinks, options.Workers = map[string]string{"stdout": "out"}, 2
	skipping := options
	skipping.State, skipping.OnError = "", streamsql.Skip
	mustResume(t, skipping, script, "")
	want := readText(t, "out")
	mustInterrupt(t, options, script, 2)
	_, err := runText(t.Context(), options, script)
	wantErrorWith(t, err, "division by zero")
	options.OnError = streamsql.Skip
	mustResume(t, options, script, "")
	if got := readText(t, "out"); got != want {
		t.Error(scripttest.Diff(want, got))
	}
}

func TestNoPasswordReachesACheckpoint(t *testing.T) {
	inFolder(t, nil)
	p := &probe{live: true, read: func(ctx context.Context, emit emitter) error {
		err := emit(1)
		<-ctx.Done()
		return err
	}}
	options, seen := p.options(), ""
	options.State, options.Warn = "state", func(message string) { seen += message }
	runUntilLine(t, options, `STREAM s (t INT) ORDER BY t SOURCE 'go://me:hunter2@in/x' WITH (key = 'hunter2');
		CREATE STREAM o TARGET 'go://out/x?key=hunter2' AS SELECT t FROM s; SELECT t FROM s;`, "1")
	files, _ := filepath.Glob("state/checkpoint*")
	for _, file := range files {
		seen += readText(t, file)
	}
	if strings.Contains(seen, "hunter2") || strings.Count(seen, "go://…@in/x") < 3 || strings.Count(seen, "go://out/x?…") < 3 {
		t.Errorf("the warnings and the checkpoints hold %q", seen)
	}
}

// No fingerprint depends on a secret, so none could be used to test a guess, and the secret may change.
func TestNoHashOfAPasswordReachesACheckpoint(t *testing.T) {
	const script = `STREAM s (t INT) ORDER BY t SOURCE 'go://me:PASS@in/x?token=PASS' WITH (password = 'PASS');
		CREATE STREAM o TARGET 'go://out/x' WITH (api_key = 'PASS') AS SELECT t FROM s; SELECT count(*) FROM s [RANGE 5];`
	identity := func(password string) (rows []string) {
		p := &probe{live: true, read: func(ctx context.Context, emit emitter) error {
			err := errors.Join(emit(1), emit(2))
			<-ctx.Done()
			return err
		}}
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		options := p.options()
		options.State, options.Watch = "state", func(status streamsql.Status) {
			if status.Read > 0 {
				interrupt()
			}
		}
		_, err := runText(ctx, options, strings.ReplaceAll(script, "PASS", password))
		wantErrorWith(t, err, "canceled")
		parts := []string{"statements", "outputs", "clauses", "undeclared", "inferred"}
		files, err := checkpoint.Inspect("state", parts...)
		noError(t, err)
		for _, part := range parts {
			for r := files[0].Contents.Saved.Part(part); r.Next(); {
				rows = append(rows, r.Rest())
			}
		}
		return rows
	}
	inFolder(t, nil)
	first := identity("hunter2")
	inFolder(t, nil)
	if other, resumed := identity("letmein"), identity("swordfi"); len(first) < 3 || !slices.Equal(first, other) || !slices.Equal(first, resumed) {
		t.Errorf("got\n%q\n%q\n%q", first, other, resumed)
	}
}

func TestARowThatJumpsMakesNoOverlap(t *testing.T) {
	const script = "CREATE STREAM s (t INT) ORDER BY t SOURCE 'a.csv' WITH (max_jump = 10) THEN 'b.csv'; SELECT t FROM s;"
	for _, c := range [][4]string{
		{"1\n9000\n", "3\n", "3\n4\n", "t\n1\n3\n4\n"},
		{"1\n9000\n", "", "1\n4\n", "t\n1\n4\n"},
		{"1\n9000\n", "9000\n", "9000\n9000\n9001\n", "t\n1\n9000\n9000\n9001\n"},
	} {
		options := inFolder(t, map[string]string{"a.csv": c[0], "b.csv": c[2]})
		options.OnError = streamsql.Skip
		out := mustInterrupt(t, options, script, 1)
		appendTo(t, "a.csv", c[1])
		mustResume(t, options, script, strings.TrimPrefix(c[3], out))
		options.State = ""
		mustResume(t, options, script, c[3])
	}
}

func TestAnAddedQueryGetsATableThatNoOtherRead(t *testing.T) {
	const old = pairs + firsts + "CREATE TABLE p (n INT) SOURCE 'p.csv';"
	const added = "SELECT t, (SELECT count(*) FROM p) AS n FROM s;"
	for _, writer := range []string{"", "INSERT INTO p VALUES (9);"} {
		options := inFolder(t, map[string]string{"a.csv": "1,1,1\n", "p.csv": "7\n8\n"})
		mustInterrupt(t, options, old+writer, 1)
		appendTo(t, "a.csv", "2,2,2\n")
		if writer == "" {
			mustResume(t, options, old+added, "t,n\n2,2\n")
			continue
		}
		_, err := runText(t.Context(), options, old+writer+added)
		wantErrorWith(t, err, "has p without the rows of its source")
	}
}

func TestARowThatJumpedIsCountedWhenItsSenderIsGone(t *testing.T) {
	const script = "STREAM s (t INT) ORDER BY t SOURCE 'go:in' WITH (max_jump = 10); SELECT t FROM s;"
	inFolder(t, nil)
	var warnings string
	for _, times := range [][]int{{1, 9000}, {2}} {
		p := &probe{live: true, read: func(ctx context.Context, emit emitter) (err error) {
			for _, time := range times {
				err = errors.Join(err, emit(time))
			}
			<-ctx.Done()
			return err
		}}
		ctx, interrupt := context.WithCancel(t.Context())
		options := p.options()
		options.State, options.RejectsFolder, options.Warn = "state", ".", func(message string) { warnings += message }
		options.Watch = func(status streamsql.Status) {
			if status.Read > int64(times[0]) {
				interrupt()
			}
		}
		_, err := runText(ctx, options, script)
		interrupt()
		wantErrorWith(t, err, "canceled")
	}
	if !strings.Contains(warnings, "the time 9000 is more than max_jump") {
		t.Errorf("got the warnings %q", warnings)
	}
}

type keptTotal struct{ total }

func (k *keptTotal) MarshalBinary() ([]byte, error) { return fmt.Append(nil, k.sum), nil }

func (k *keptTotal) UnmarshalBinary(state []byte) error {
	_, err := fmt.Sscan(string(state), &k.sum)
	return err
}
