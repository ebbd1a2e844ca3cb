package streamsql_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/scripttest"
)

func TestSkippedRowsAreReportedInOneOrderForAnyWorkers(t *testing.T) {
	var rows strings.Builder
	for i := range 60 {
		fmt.Fprintf(&rows, "%d,k%d,%d\n", i/12, i*i%9, []int64{1, math.MaxInt64, math.MaxInt64}[i%7%3])
	}
	options := inFolder(t, map[string]string{"a.csv": rows.String()})
	options.State, options.Rejects = "", "rejects"
	for _, query := range []string{
		"SELECT k, sum(v), min(v) FROM s [RANGE 4] GROUP BY k",
		"SELECT k, sum(v) FROM s [RANGE 4 SLIDE 2] GROUP BY k",
		"SELECT a.k FROM s [RANGE 2] a JOIN s [RANGE 1] b ON a.k = b.k AND a.v + b.v > 1",
	} {
		for _, options.StopAtEnd = range []bool{false, true} {
			var want string
			for _, options.Workers = range []int{1, 2, 3} {
				warnings := ""
				options.Warn = func(message string) { warnings += message + "\n" }
				out, err := runText(t.Context(), options, "CREATE STREAM s (t INT, k TEXT, v INT) ORDER BY t SOURCE 'a.csv';"+query)
				noError(t, err)
				if got := out + warnings + readText(t, "rejects"); want == "" {
					want = got
				} else if got != want || warnings == "" {
					t.Errorf("%s, with %d workers\n%s", query, options.Workers, scripttest.Diff(want, got))
				}
			}
		}
	}
}
