package cli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/streamsql/streamsql"
)

func TestProgressLine(t *testing.T) {
	for _, c := range []struct {
		done  float64
		width int
		want  string
	}{
		{0.25, 58, " 25% [##------] 3.0M rows, 100.0k rows/s, 1m30s left"},
		{1, 58, "100% [########] 3.0M rows, 100.0k rows/s, 0s left"},
		{0, 50, "  0% 3.0M rows, 100.0k rows/s"},
		{0.5, 9, " 50% 3.0M"},
		{0.5, -1, ""},
	} {
		status := streamsql.Status{Stats: streamsql.Stats{Read: 3e6}, Done: c.done}
		if got := progressLine(status, 30*time.Second, c.width); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestProgressBarMakesWay(t *testing.T) {
	var screen strings.Builder
	bar := &progressBar{terminal: &screen, width: func() int { return 5 }}
	half, results := streamsql.Status{Done: 0.5}, bar.above(&screen)
	bar.show(half, time.Millisecond)
	bar.show(streamsql.Status{Done: -1}, time.Minute)
	bar.show(half, time.Minute)
	fmt.Fprint(results, "a,")
	bar.show(half, time.Minute)
	fmt.Fprint(results, "b\n")
	bar.show(half, time.Minute)
	bar.close()
	const drawnAndErased = "\r 50%\x1b[K" + eraseLine
	if got, want := screen.String(), drawnAndErased+"a,b\n"+drawnAndErased; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
