package test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/app/scripttest"
	"github.com/streamsql/streamsql/internal/base/opaque"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/parser"
	"github.com/streamsql/streamsql/planner"
)

// The folder has one job, whose input is in two halves. Beside it is a folder for each format, with the
// checkpoint and the output that a release of that format left after the first half. Those never change.
const fixtures = "../testdata/checkpoint"

const rowsInFirstHalf = 31

var newFormat = flag.String("new-format", "", "add the fixture of a new checkpoint format, under this `name`")

// addFiles appends each file in one folder to its namesake in another.
func addFiles(t *testing.T, to, from string) {
	t.Helper()
	err := fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return errors.Join(err, os.MkdirAll(filepath.Join(to, name), 0o700))
		}
		before, _ := os.ReadFile(filepath.Join(to, name))
		added, err := os.ReadFile(filepath.Join(from, name))
		return errors.Join(err, os.WriteFile(filepath.Join(to, name), append(before, added...), 0o600))
	})
	if err != nil {
		t.Fatal(err)
	}
}

// enterJob moves to a new folder that has the files of the given ones.
func enterJob(t *testing.T, folders ...string) {
	dir := t.TempDir()
	for _, folder := range folders {
		addFiles(t, dir, filepath.Join(fixtures, folder))
	}
	t.Chdir(dir)
}

func jobOptions() streamsql.Options {
	return streamsql.Options{AllowFiles: true, Timestamps: true, State: "state", Sinks: map[string]string{"stdout": "out.csv"}}
}

func TestEveryCheckpointFormatResumes(t *testing.T) {
	if *newFormat != "" {
		t.Run("new format", addFormat)
	}
	want, err := os.ReadFile(filepath.Join(fixtures, "want.csv"))
	formats, _ := filepath.Glob(filepath.Join(fixtures, "format*"))
	if err != nil || len(formats) == 0 {
		t.Fatalf("found the formats %q, and the error %v", formats, err)
	}
	finish := func(t *testing.T, workers int, readBefore int64) {
		options, counts := jobOptions(), []int64(nil)
		options.Workers, options.Watch = workers, func(status streamsql.Status) { counts = append(counts, status.Read) }
		_, err := streamsql.Run(t.Context(), options, streamsql.File("script.sql"))
		got, _ := os.ReadFile("out.csv")
		if err != nil || string(got) != string(want) {
			t.Errorf("with %d workers: got the error %v\n%s", workers, err, scripttest.Diff(string(want), string(got)))
		}
		if len(counts) == 0 || counts[0] != readBefore {
			t.Errorf("the rows read were %v, and should have started at %d", counts, readBefore)
		}
	}
	t.Run("left alone", func(t *testing.T) {
		enterJob(t, "first", "rest")
		finish(t, 1, 0)
	})
	for _, format := range formats {
		for _, workers := range []int{1, 3} {
			t.Run(filepath.Base(format), func(t *testing.T) {
				enterJob(t, "first", "rest", filepath.Base(format))
				description, err := streamsql.DescribeState("state")
				for kind := range strings.FieldsSeq("stamp threshold join output number limit window burst sessions ticks leaders during pane aggregate rank over rerun invoke") {
					if !strings.Contains(description, kind+"#") {
						t.Errorf("the checkpoint has no %s; got the error %v", kind, err)
					}
				}
				finish(t, workers, rowsInFirstHalf)
			})
		}
	}
}

// readAndStop interrupts a script when it has read some rows, which are all that there are, but has not yet seen their end.
func readAndStop(ctx context.Context, t *testing.T, options streamsql.Options, script streamsql.Script, rows int64) {
	t.Helper()
	for read := int64(0); read < rows; {
		ctx, interrupt := context.WithCancel(ctx)
		looks := 0
		options.Now = func() time.Time {
			if looks++; looks > 1 {
				interrupt()
			}
			return time.Time{}
		}
		stats, err := streamsql.Run(ctx, options, script)
		if interrupt(); !errors.Is(err, context.Canceled) {
			t.Fatalf("got the error %v", err)
		}
		read = stats.Read
	}
}

func addFormat(t *testing.T) {
	to, _ := filepath.Abs(filepath.Join(fixtures, *newFormat))
	enterJob(t, "first")
	options := jobOptions()
	options.Workers = 2
	readAndStop(t.Context(), t, options, streamsql.File("script.sql"), rowsInFirstHalf)
	output, err := os.ReadFile("out.csv")
	addFiles(t, filepath.Join(to, "state"), "state")
	if err := errors.Join(err, os.WriteFile(filepath.Join(to, "out.csv"), output, 0o644)); err != nil {
		t.Fatal(err)
	}
}

// Checkpoints hold fingerprints, so a release that gives a statement another can resume none that has it.
func TestFingerprintsNeverChange(t *testing.T) {
	statements, err := parser.Parse(parser.Script{Text: readText(t, filepath.Join(fixtures, "fingerprints.sql"))}, parser.Limits{})
	noError(t, err)
	names := opaque.Seal[catalog.Catalog](&schema.Catalog{Once: true, Register: new(plan.Register)})
	planned, err := planner.Build(&names, statements, planner.Options{})
	noError(t, err)
	var got strings.Builder
	for line, e := range opaque.Open(*planned).Register.Entries {
		fmt.Fprintln(&got, line+1, e.Meaning, plan.Map(e.Output, func(c plan.Output) string { return c.Meaning }), plan.Map(e.Clauses, func(c plan.Clause) string { return c.Meaning }))
	}
	if want := readText(t, filepath.Join(fixtures, "fingerprints.txt")); got.String() != want {
		t.Error(scripttest.Diff(want, got.String()))
	}
}

// The job in edition1 was begun by a release whose language gave its queries other meanings and other
// steps. Its want.csv is what that release gave when left alone.
func TestQueriesResumeWithTheirFirstMeaning(t *testing.T) {
	want, err := os.ReadFile(filepath.Join(fixtures, "edition1/want.csv"))
	if err != nil {
		t.Fatal(err)
	}
	enterJob(t, "edition1/first", "edition1/rest", "edition1/saved")
	// Each run is interrupted, so all but the first resume from a checkpoint of this release.
	runs := 0
	for err = context.Canceled; errors.Is(err, context.Canceled); runs++ {
		ctx, interrupt := context.WithCancel(t.Context())
		options, looks, warned := jobOptions(), 0, 0
		options.Workers, options.BatchSize = 1+runs%3, 1
		options.Warn = func(message string) { warned += strings.Count(message, "keeps the meaning") }
		options.Now = func() time.Time {
			if looks++; looks > 1+runs {
				interrupt()
			}
			return time.Time{}
		}
		_, err = streamsql.Run(ctx, options, streamsql.File("script.sql"))
		if interrupt(); warned != 12 {
			t.Fatalf("run %d warned of %d queries, and ended with %v", runs+1, warned, err)
		}
	}
	got, _ := os.ReadFile("out.csv")
	if err != nil || runs < 2 || string(got) != string(want) {
		t.Errorf("after %d runs: got the error %v\n%s", runs, err, scripttest.Diff(string(want), string(got)))
	}
}

// The job in inferred2 is of that release too. Its script is wrong for the columns that are inferred today.
func TestAScriptThatNeedsItsOldColumnsResumes(t *testing.T) {
	want := readText(t, filepath.Join(fixtures, "inferred2/want.csv"))
	enterJob(t, "inferred2/first", "inferred2/rest", "inferred2/saved")
	stats, err := streamsql.Run(t.Context(), jobOptions(), streamsql.File("script.sql"))
	if got := readText(t, "out.csv"); err != nil || got != want || stats.Resumed == 0 {
		t.Errorf("resumed after %d rows, with the error %v\n%s", stats.Resumed, err, scripttest.Diff(want, got))
	}
}

// The job in inferred1 was begun by a release that inferred other columns, and kept only a hash of them.
func TestInferredColumnsAreRecoveredFromTheirHash(t *testing.T) {
	want := readText(t, filepath.Join(fixtures, "inferred1/want.csv"))
	enterJob(t, "inferred1/first", "inferred1/rest", "inferred1/saved")
	stats, err := streamsql.Run(t.Context(), jobOptions(), streamsql.File("script.sql"))
	if got := readText(t, "out.csv"); err != nil || got != want || stats.Resumed != 8 {
		t.Errorf("resumed after %d rows, with the error %v\n%s", stats.Resumed, err, scripttest.Diff(want, got))
	}
}

// What the migration has recovered must outlast it.
func TestMigratedColumnsAreStored(t *testing.T) {
	want := readText(t, filepath.Join(fixtures, "inferred1/want.csv"))
	enterJob(t, "inferred1/first", "inferred1/rest", "inferred1/saved")
	readAndStop(t.Context(), t, jobOptions(), streamsql.File("script.sql"), 1)
	noError(t, os.Remove("town.csv"))
	described, _ := streamsql.DescribeState("state")
	_, err := streamsql.Run(t.Context(), jobOptions(), streamsql.File("script.sql"))
	if got := readText(t, "out.csv"); err != nil || got != want || !strings.Contains(described, fmt.Sprint("in format ", checkpoint.Version)) {
		t.Errorf("got the error %v\n%s\n%s", err, scripttest.Diff(want, got), described)
	}
}

func TestFormat1KnowsAStatementOnlyByItsText(t *testing.T) {
	enterJob(t, "first", "rest", "format1")
	script := readText(t, "script.sql")
	_, err := runText(t.Context(), jobOptions(), strings.Replace(script, "'fed', u, v", "'fed', u", 1))
	wantErrorWith(t, err, "until this release has taken a checkpoint")
	_, err = runText(t.Context(), jobOptions(), `CREATE WINDOW AGGREGATE "lag"(x INT): INT { INITIALIZE: ITERATE: { INSERT INTO RETURN VALUES (7); } };`+script)
	wantErrorWith(t, err, "would change the statement at")
}

func TestPatternsAndNestedValuesResume(t *testing.T) {
	want := readText(t, filepath.Join(fixtures, "patterns/want.csv"))
	for resumed, folders := range map[int64][]string{0: nil, 7: {"patterns/saved"}} {
		t.Run(fmt.Sprint("after ", resumed), func(t *testing.T) {
			enterJob(t, append([]string{"patterns/first", "patterns/rest"}, folders...)...)
			stats, err := streamsql.Run(t.Context(), jobOptions(), streamsql.File("script.sql"))
			if got := readText(t, "out.csv"); err != nil || got != want || stats.Resumed != resumed {
				t.Errorf("resumed after %d rows, with the error %v\n%s", stats.Resumed, err, scripttest.Diff(want, got))
			}
		})
	}
}
