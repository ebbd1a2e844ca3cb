package test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/app/scripttest"
)

// nexmarkOutput runs a query, such as "cql/q1", which must give rows and no message.
func nexmarkOutput(t *testing.T, query string, flags ...string) string {
	t.Helper()
	args := slices.Concat([]string{"run", filepath.Join("../testdata/nexmark", query+".sql")}, flags)
	outcome := scripttest.Command(t.Context(), "", args...)
	if outcome.Status != 0 || outcome.Stderr != "" || strings.Count(outcome.Stdout, "\n") < 2 {
		t.Fatalf("%q: want rows and no message, got status %d\n%.1000s", args, outcome.Status, outcome)
	}
	return outcome.Stdout
}

// summarize stands for a long output: its size, its digest and its first lines.
func summarize(output string) string {
	lines := slices.Collect(strings.Lines(output))
	return fmt.Sprintf("%d rows, SHA-256 %x\n%s", len(lines)-1, sha256.Sum256([]byte(output)), strings.Join(lines[:min(len(lines), 4)], ""))
}

func TestNexmark(t *testing.T) {
	paths, err := filepath.Glob("../testdata/nexmark/*/q*.sql")
	if err != nil || len(paths) == 0 {
		t.Fatal("found no queries", err)
	}
	for _, path := range paths {
		query := filepath.Base(filepath.Dir(path)) + "/" + strings.TrimSuffix(filepath.Base(path), ".sql")
		t.Run(query, func(t *testing.T) {
			t.Parallel()
			mode := "--timestamps"
			if query == "standard/q12" { // It reads the clock, so only its last result is always the same.
				mode = "--final"
			}
			golden := strings.TrimSuffix(path, ".sql") + ".out"
			if *rewrite {
				if err := os.WriteFile(golden, []byte(summarize(nexmarkOutput(t, query, mode))), 0o666); err != nil {
					t.Fatal(err)
				}
			}
			want, err := os.ReadFile(golden)
			if err != nil {
				t.Fatal(err)
			}
			for _, flags := range scripttest.Configurations() {
				if testing.Short() && slices.Contains(flags, "--unoptimized") {
					continue // Look-ups then scan whole tables, which takes minutes under the race detector.
				}
				if got := summarize(nexmarkOutput(t, query, append(flags, mode)...)); got != string(want) {
					t.Errorf("%s:1: with %q\n%s", golden, flags, scripttest.Diff(string(want), got))
				}
			}
		})
	}
}

// The two dialects reach their answers through different operators, so each checks the other.
func TestNexmarkDialectsAgree(t *testing.T) {
	tests := []struct {
		streamMill, cql string
		flags           []string
		inAnyOrder      bool
	}{
		{streamMill: "q1", cql: "q1"},
		{streamMill: "q2", cql: "q2"},
		{streamMill: "q3", cql: "q3", inAnyOrder: true},
		{streamMill: "q4_closed", cql: "q4", flags: []string{"--final"}},
		{streamMill: "q5", cql: "q5", flags: []string{"--timestamps"}},
		{streamMill: "q6", cql: "q6", flags: []string{"--final"}},
		{streamMill: "q7", cql: "q7", flags: []string{"--timestamps"}},
		{streamMill: "q8", cql: "q8", inAnyOrder: true},
	}
	for _, test := range tests {
		t.Run(test.streamMill, func(t *testing.T) {
			t.Parallel()
			output := func(query string) string {
				lines := slices.Collect(strings.Lines(nexmarkOutput(t, query, test.flags...)))
				if test.inAnyOrder {
					slices.Sort(lines)
				}
				return strings.Join(lines, "")
			}
			if want, got := output("cql/"+test.cql), output("streammill/"+test.streamMill); got != want {
				t.Errorf("Stream Mill's answer differs from CQL's\n%.2000s", scripttest.Diff(want, got))
			}
		})
	}
}
