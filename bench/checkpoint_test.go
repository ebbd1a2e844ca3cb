package main

import (
	"strings"
	"testing"
	"time"

	"github.com/streamsql/streamsql/internal/app/scripttest"
)

func TestCheckpointStatsAreReadAsPrinted(t *testing.T) {
	run := func(flags ...string) string {
		args := job{"run", "--stats", "-e", "STREAM s (n INT) SOURCE '-'; SELECT n FROM s WHERE n > 1"}.with(flags...)
		return scripttest.Command(t.Context(), strings.Repeat("1\n2\n", 3), args...).Stderr
	}
	stats := run("--state", t.TempDir())
	if taken, _, err := checkpointStats(stats); taken < 1 || err != nil || rowCounts(stats) != "read 6 rows, wrote 3 rows" {
		t.Errorf("got %d, %v and %q from %q", taken, err, rowCounts(stats), stats)
	}
	if _, pause, err := checkpointStats("checkpoints taken: 3; the longest pause was 0.012500 s"); pause != 12500*time.Microsecond || err != nil {
		t.Errorf("got %v, %v", pause, err)
	}
	_, _, err := checkpointStats(run())
	checkError(t, "a run without --state", err, "no count of checkpoints")
}
