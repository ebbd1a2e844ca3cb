package main

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/base/memory"
)

func TestSameLines(t *testing.T) {
	for _, c := range []struct{ left, right, want string }{
		{"a,1\nb,2\n", "a,1\nb,2\n", ""},
		{"1,2026-01-01T10:00:00.250Z,x\n", "1,2026-01-01 10:00:00.25,x\n", ""},
		{"2026-01-01T10:00:00Z\n", "2026-01-01 10:00:00\n", ""},
		{"2026-01-01T10:00:00.000001Z\n", "2026-01-01 10:00:00\n", "line 1 differs"},
		{"a\n1.50\n", "a\n1.5\n", "line 2 differs"},
		{"a\nXYZ\n", "a\nXY\n", "line 2 differs"},
		{"a\nb\n", "a\n", "line 2 differs"},
		{"a\n", "a\n\n", "line 2 differs"},
		{"a", "a\n", "line 1 differs"},
		{"", "", "empty"},
	} {
		checkError(t, fmt.Sprintf("%q and %q", c.left, c.right), sameLines(strings.NewReader(c.left), strings.NewReader(c.right), withSQLTimestamps), c.want)
	}
}

// checkError wants an error that contains the text, or none if the text is empty.
func checkError(t *testing.T, name string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got the error %v, want %q", name, err, want)
	}
}

func TestStateBytes(t *testing.T) {
	for _, want := range []int64{0, 512, 1536, 3 << 20, 5 << 29} {
		stats := fmt.Sprintf("read 9 rows: 0 late, 0 bad\nwrote 2 rows in 0.1 s; 90 rows read a second; %s of state at most\n", memory.Size(want))
		if got, err := stateBytes(stats); got != want || err != nil {
			t.Errorf("%q: got %d, %v", stats, got, err)
		}
	}
	for _, stats := range []string{"", "3 MiB", "a; 3 parsecs of state", "a; some KiB of state"} {
		_, err := stateBytes(stats)
		checkError(t, stats, err, "no size of state")
	}
}

func TestStageStats(t *testing.T) {
	got, err := stageStats("stage  rounds  time     sent     state written  state read\n1      14      2.085 s  1.5 KiB  0 bytes        2 MiB\n")
	if want := (stage{14, 2085 * time.Millisecond, 1536, 0, 2 << 20}); err != nil || len(got) != 1 || got[0] != want {
		t.Errorf("got %v, %v", got, err)
	}
	_, err = stageStats("skipped 1 late and 0 bad rows\n")
	checkError(t, "no table", err, "no stage")
}

func TestSections(t *testing.T) {
	got := sections("-- A preface.\n-- name: schema\na;\n\n-- name: q1 \r\n-- A remark.\nb;")
	if want := map[string]string{"schema": "a;\n\n", "q1": "-- A remark.\nb;"}; !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTargets(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{ratioOf[int64](6, 2).atMost(3), "3.00× (≤ 3: met)"},
		{ratioOf[int64](7, 2).atMost(3), "3.50× (≤ 3: **missed**)"},
		{ratioOf[int64](5, 2).atLeast(3), "2.50× (≥ 3: **missed**)"},
		{growth(0, 0, true), "NaN× (≤ 1.2: **missed**)"},
		{count(1_002_030), "1,002,030"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

func TestWindowCheckTellsRightFromWrong(t *testing.T) {
	b := &bench{cache: t.TempDir(), scratch: t.TempDir()}
	for _, c := range []windowCase{
		{bracketed("", "[ROWS %d]", 0), "min", 100, series{rows: 3000, keys: 1, rowsPerTick: 1}},
		{slidingForm(), "sum", 100, series{rows: 20_000, keys: 1, rowsPerTick: 1, gap: 1e9}},
	} {
		paths, err := b.seriesFiles(c.series)
		if err != nil {
			t.Fatal(err)
		}
		input, err := os.ReadFile(paths[0])
		if err != nil {
			t.Fatal(err)
		}
		var output strings.Builder
		query := c.form.query(c.aggregate, c.length)
		options := streamsql.Options{Stdin: bytes.NewReader(input), Stdout: &output, NoHeader: true, Timestamps: true}
		if _, err := streamsql.Run(t.Context(), options, streamsql.Text("query", seriesSchema+query)); err != nil {
			t.Fatal(err)
		}
		checkError(t, query, c.check(strings.NewReader(output.String())), "")
		checkError(t, query+" with a line more", c.check(strings.NewReader(output.String()+"1,1\n")), "results")
		c.aggregate = "max"
		checkError(t, query+" taken for max", c.check(strings.NewReader(output.String())), "the result at")
	}
}
