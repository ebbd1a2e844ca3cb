package test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql"
)

const keptInState = "state/streamsql-rejects.jsonl"

// keptRecords returns the raw record of each line in a file of skipped rows.
func keptRecords(t *testing.T, path string) (records []string) {
	t.Helper()
	for line := range strings.Lines(readText(t, path)) {
		var row struct{ Raw string }
		noError(t, json.Unmarshal([]byte(line), &row))
		records = append(records, row.Raw)
	}
	return records
}

// crashAfter does some work, and then loses the checkpoints that it has taken.
func crashAfter(t *testing.T, work func()) {
	before := filepath.Join(t.TempDir(), "state")
	noError(t, os.MkdirAll("state", 0o700))
	noError(t, os.CopyFS(before, os.DirFS("state")))
	work()
	noError(t, os.Rename(keptInState, filepath.Join(before, filepath.Base(keptInState))))
	noError(t, os.RemoveAll("state"))
	noError(t, os.Rename(before, "state"))
}

func TestSkippedRowsAreKeptOnceAcrossCrashes(t *testing.T) {
	const script = "CREATE STREAM s (n INT, v INT) ORDER BY n LATENESS 0 SOURCE 'log.csv' WITH (follow = true); SELECT n / v FROM s;"
	for seed := range uint64(3) {
		random, options := rand.New(rand.NewPCG(seed, 14)), inFolder(t, map[string]string{"log.csv": "n,v\n1,1\n"})
		options.RejectsFolder = "."
		runUntilLine(t, options, script, "1")
		var want []string
		for n := 2; n < 12; n++ {
			for range 1 + random.IntN(3) {
				want = append(want, []string{"0,1", "no,1", fmt.Sprint(n, ",0")}[random.IntN(3)])
				appendTo(t, "log.csv", want[len(want)-1]+"\n")
			}
			appendTo(t, "log.csv", fmt.Sprint(n, ",1\n"))
			if run := func() { runUntilLine(t, options, script, fmt.Sprint(n)) }; random.IntN(2) == 0 {
				crashAfter(t, run)
			} else {
				run()
			}
			if got := keptRecords(t, keptInState); !slices.Equal(got, want) {
				t.Fatalf("seed %d, after %d: got %q, want %q", seed, n, got, want)
			}
		}
	}
}

func TestSkippedRowsThatCannotBeReadAgainOutliveACrash(t *testing.T) {
	inFolder(t, nil)
	run := func(rows ...[]any) {
		source := &probe{live: true, read: func(ctx context.Context, emit emitter) error {
			err := emitting(rows...)(ctx, emit)
			<-ctx.Done()
			return err
		}}
		options := source.options()
		options.State, options.RejectsFolder = "state", "."
		runUntilLine(t, options, numbersFromGo+"SELECT t FROM s;", fmt.Sprint(rows[len(rows)-1][0]))
	}
	run([]any{"one"}, []any{1})
	crashAfter(t, func() { run([]any{"two, too"}, []any{2}) })
	run([]any{"three"}, []any{3})
	if got, want := keptRecords(t, keptInState), []string{"one", `"two, too"`, "three"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestALiveQueryFailsUnlessItsBadRowHasSomewhereToGo(t *testing.T) {
	refuse := func([]streamsql.RejectedRow) error { return errors.New("no room") }
	for want, options := range map[string]streamsql.Options{
		"division by zero":         {},
		"no room":                  {OnReject: refuse},
		"cannot keep skipped rows": {RejectsFolder: filepath.Join(t.TempDir(), "absent")},
	} {
		engine := openEngine(t, options, timedNumbers)
		query := queryOf(t, engine, "SELECT 1 / v FROM s")
		mustExec(t, engine, "INSERT INTO s VALUES (1, 0), (2, 1)")
		wantErrorWith(t, query.Wait(), want)
	}
}

func TestAHandlerGetsWholeRowsThroughHubs(t *testing.T) {
	var got []string
	source := &probe{live: true}
	started := make(chan struct{})
	source.read = func(ctx context.Context, emit emitter) error {
		<-started
		return emitting([]any{1, 0, "a,b"}, []any{2, "x", "c"}, []any{3, 1, "d"})(ctx, emit)
	}
	options := source.options()
	options.OnReject = func(rows []streamsql.RejectedRow) error {
		for _, row := range rows {
			got = append(got, fmt.Sprintf("%s %s %s%s %t", row.Stream, row.Format, row.Raw, row.Values, row.Query != ""))
		}
		return nil
	}
	engine := openEngine(t, options, `
		CREATE STREAM fed (t INT, v INT, note TEXT) ORDER BY t SOURCE 'go:rows';
		CREATE STREAM put (t INT, v INT, note TEXT) ORDER BY t;`)
	queries := []*streamsql.Query{
		queryOf(t, engine, "SELECT 1 / v FROM fed"),
		queryOf(t, engine, "SELECT 1 / v FROM put"),
		queryOf(t, engine, "SELECT 1 / sum(v) FROM put [TUMBLE 2] GROUP BY note"),
	}
	close(started)
	put := streamOf(t, engine, "put")
	noError(t, put.Insert(t.Context(), 1, 0, "unread"))
	noError(t, put.Close())
	for _, query := range queries {
		noError(t, query.Wait())
	}
	slices.Sort(got)
	want := []string{`  {"sum":0} true`, `fed csv 1,0,"a,b" true`, `fed csv 2,x,c false`, `put jsonl {"t":1,"v":0,"note":"unread"} true`}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRowsThatNoQueryGotAreNotUsed(t *testing.T) {
	options := inFolder(t, map[string]string{"a.csv": "t,v\n1,1\n2,1\n3,0\n4,1\n5,1\n"})
	options.State = ""
	for query, used := range map[string]int64{"SELECT t FROM s": 5, "SELECT t FROM s LIMIT 2": 2, "SELECT t / v FROM s": 2} {
		for _, options.BatchSize = range []int{1, 1024} {
			stats, _ := streamsql.Run(t.Context(), options, streamsql.Text("test.sql", "CREATE STREAM s (t INT, v INT) ORDER BY t SOURCE 'a.csv';"+query))
			if stats.Used != used || stats.Read != stats.Used+stats.Bad+stats.Unused {
				t.Errorf("%s, in batches of %d: got %+v, want %d used", query, options.BatchSize, stats, used)
			}
		}
	}
}
