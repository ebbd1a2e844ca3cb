package sqlbeam_test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/querytest"
	"github.com/streamsql/streamsql/internal/app/scripttest"
)

var rewrite = flag.Bool("rewrite", false, "make the files under testdata expect what they give now")

func TestCommand(t *testing.T) {
	runner := querytest.Runner{
		Variants: [][]string{{"--key-groups", "1", "--step", "100ms"}},
		Main: func(_ context.Context, args []string, _ io.Reader, stdout, stderr io.Writer) int {
			outcome := runCommand(t, slices.Insert(args, 1, "--runner", "prism")...)
			_, _ = io.WriteString(stdout, outcome.Stdout)
			_, _ = io.WriteString(stderr, outcome.Stderr)
			return outcome.Status
		},
	}
	scripttest.TestWith(t, runner, *rewrite, "testdata/*.txt")
}

func TestUsage(t *testing.T) {
	const query = "CREATE STREAM s (n INT); INSERT INTO s VALUES (1); SELECT * FROM s"
	tests := []struct {
		args   []string
		status int
		want   string
	}{
		{nil, 0, "Usage:"},
		{[]string{"--help-beam"}, 0, "--parallelism"},
		{[]string{"walk"}, 2, "the only command is run"},
		{[]string{"run", "--runner", "prism"}, 2, "give a script"},
		{[]string{"run", "-e", query}, 2, "give --runner"},
		{[]string{"run", "--runner", "prism", "--workers", "2", "-e", query}, 2, "not defined: -workers"},
		{[]string{"run", "--runner", "prism", "--step", "1ms", "-e", query}, 1, "the step must be"},
		{[]string{"run", "--runner", "prism", "--async", "-e", query}, 2, "--async would end"},
		{[]string{"run", "--runner", "prism", "--state", "folder", "-e", query}, 1, "the runner keeps the state"},
		{[]string{"run", "--runner", "prism", "--max-nesting", "1", "-e", query + " WHERE (((n > 0)))"}, 1, "--max-nesting"},
		{[]string{"run", "--runner", "prism", "-e", "-- caf\xe9\n" + query}, 0, "n\n1\n"},
		{[]string{"run", "--runner", "universal", "--endpoint", "localhost:1", "-e", query}, 1, "would end up in the workers' logs"},
	}
	for _, test := range tests {
		if got := runCommand(t, test.args...); got.Status != test.status || !strings.Contains(got.Stdout+got.Stderr, test.want) {
			t.Errorf("%q: want status %d and %q, got %d and\n%s", test.args, test.status, test.want, got.Status, got)
		}
	}
}

func TestNoMessageShowsASecret(t *testing.T) {
	const stream = "CREATE STREAM s (n INT) ORDER BY n"
	for _, args := range [][]string{
		{"-e", stream + " SOURCE 'ftp://ann:hunter2@127.0.0.1/a'; SELECT * FROM s"},
		{"-e", stream + "; SELECT * FROM s", "--source", "s=https://127.0.0.1/a?x=hunter2"},
		{"--source", "ftp://ann:hunter2@127.0.0.1/a"},
		{"--sink", "s=a.csv", "--sink", "s=queue:a?x=hunter2"},
		{"-e", stream + " SOURCE 'kafka://127.0.0.1/t' WITH (password = 'hunter2'); SELECT * FROM s"},
	} {
		got := runCommand(t, append([]string{"run", "--runner", "prism"}, args...)...)
		if got.Status == 0 || strings.Contains(got.Stdout+got.Stderr, "hunter2") || !strings.Contains(got.Stderr, "…") {
			t.Errorf("%q: got\n%s", args, got)
		}
	}
}

// Prism often reports such a failure as one of its own.
func TestFailureInTheLastRoundIsReported(t *testing.T) {
	for range 8 {
		got := runCommand(t, "run", "--runner", "prism", nexmark+"standard/schema.sql", "-e", "SELECT 1 / (count(*) - 4600) FROM bid [TUMBLE 1 HOUR]")
		if got.Status != 1 || !strings.HasPrefix(got.Stderr, "-e:1:10: division by zero") {
			t.Fatalf("%.500s", got)
		}
	}
}

func TestStatsHaveALineForEachStage(t *testing.T) {
	got := runCommand(t, "run", "--runner", "prism", "--stats", nexmark+"standard/q2.sql")
	want := `^stage +rounds +time +sent +state written +state read\n1 +1 +\S+ s +1\d\d bytes +0 bytes +0 bytes\n2 +1 +\S+ s +0 bytes +[1-9]\d+ bytes +[1-9]\d+ bytes\n$`
	if !regexp.MustCompile(want).MatchString(got.Stderr) {
		t.Errorf("got\n%s", got.Stderr)
	}
}

func TestEachKeyGroupWritesItsOwnFile(t *testing.T) {
	dir, path := t.TempDir(), nexmark+"standard/q20.sql"
	if got := runCommand(t, "run", "--runner", "prism", "--key-groups", "4", "--timestamps", "--no-header", "--sink", "stdout="+dir+"/part-*.csv", path); got.Status != 0 {
		t.Fatal(got)
	}
	var got []string
	for group := range 4 {
		own := slices.Collect(strings.Lines(readFile(t, fmt.Sprintf("%s/part-%04d.csv", dir, group))))
		if got = append(got, own...); len(own) == 0 {
			t.Errorf("key group %d wrote no rows", group)
		}
	}
	want := slices.Sorted(strings.Lines(locally(t, streamsql.File(path))))
	want = slices.DeleteFunc(want, func(line string) bool { return strings.HasPrefix(line, "_time") })
	wantText(t, strings.Join(slices.Sorted(slices.Values(got)), ""), strings.Join(want, ""))
}

func TestTheRootModuleDoesNotNeedBeam(t *testing.T) {
	if strings.Contains(readFile(t, "../go.mod")+readFile(t, "../go.sum"), "apache/beam") {
		t.Error("it names Beam")
	}
}
