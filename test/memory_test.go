package test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/streamsql/streamsql"
)

func TestThousandsOfQueriesCountAgainstTheLimit(t *testing.T) {
	var script strings.Builder
	script.WriteString(numbersFromStdin)
	for i := range 3000 {
		fmt.Fprintf(&script, "SELECT t + 1 FROM s WHERE t = %d;", i)
	}
	got, err := runText(t.Context(), streamsql.Options{MaxMemory: 64 << 20, NoHeader: true, Stdin: strings.NewReader(countTo(300))}, script.String())
	if rows := strings.Count(got, "\n"); err != nil || rows != 300 {
		t.Errorf("got %d rows and %v", rows, err)
	}
	_, err = runText(t.Context(), streamsql.Options{MaxMemory: 1 << 20, Stdin: strings.NewReader("")}, script.String())
	if err == nil || !strings.Contains(err.Error(), "their buffers") {
		t.Errorf("under a small limit, got %v", err)
	}
}

// A run near its limit writes its checkpoints without a copy. Each must be one that a run can resume from.
func TestARunNearItsLimitResumes(t *testing.T) {
	for _, query := range []string{
		"SELECT a.t FROM s a JOIN s b ON a.t = b.t + 9000", "SELECT t % 9000, sum(t) FROM s GROUP BY t % 9000", "SELECT DSTREAM(t) FROM s [RANGE 15000]",
	} {
		dir := t.TempDir()
		input, output := filepath.Join(dir, "in.csv"), filepath.Join(dir, "out.csv")
		script := streamsql.Text("script.sql", "STREAM s (t INT) ORDER BY t SOURCE '"+input+"';"+query)
		options := streamsql.Options{AllowFiles: true, Workers: 2, Sinks: map[string]string{"stdout": output}}
		run := func() (streamsql.Stats, string, error) {
			stats, err := streamsql.Run(t.Context(), options, script)
			text, _ := os.ReadFile(output)
			return stats, string(text), err
		}
		rows := countTo(100_000)
		if err := os.WriteFile(input, []byte(rows), 0o666); err != nil {
			t.Fatal(err)
		}
		whole, want, err := run()
		if err != nil {
			t.Fatal(err)
		}
		// A bad row at the end stops the run after its checkpoints, and is then taken away.
		options.State, options.CheckpointEvery, options.MaxMemory = filepath.Join(dir, "state"), time.Nanosecond, whole.StateBytes*5/4
		err = os.WriteFile(input, []byte(rows+"bad\n"), 0o666)
		if _, _, stopped := run(); stopped == nil || !strings.Contains(stopped.Error(), "bad") {
			t.Fatalf("%s: got %v", query, stopped)
		}
		if err = errors.Join(err, os.Truncate(input, int64(len(rows)))); err != nil {
			t.Fatal(err)
		}
		if stats, got, err := run(); err != nil || got != want || stats.Resumed == 0 {
			t.Errorf("%s: resumed after %d rows with %v, and gave %d bytes for %d", query, stats.Resumed, err, len(got), len(want))
		}
	}
}
