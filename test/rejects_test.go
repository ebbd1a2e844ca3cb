package test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/scripttest"
)

func TestBadRowsAreReportedAlikeForAnyWorkers(t *testing.T) {
	const stream = "CREATE STREAM s (t INT, k TEXT, v INT) ORDER BY t SOURCE 'a.csv';"
	var rows strings.Builder
	for i := range 60 {
		fmt.Fprintf(&rows, "%d,k%d,%d\n", i/12, i*i%9, []int64{1, math.MaxInt64, math.MaxInt64}[i%7%3])
	}
	options := inFolder(t, map[string]string{"a.csv": rows.String()})
	options.State, options.Rejects = "", "rejects"
	for _, query := range []string{
		"SELECT k, sum(v), min(v) FROM s [RANGE 4] GROUP BY k",
		"SELECT k, sum(v) FROM s [RANGE 4 SLIDE 2] GROUP BY k",
		"SELECT a.k, a.v + b.v FROM s [RANGE 2] a JOIN s [RANGE 1] b ON a.k = b.k",
		"SELECT k, sum(v) FROM s [RANGE 2 SLIDE 2] GROUP BY k",
		"SELECT a.k FROM s [RANGE 2] a JOIN s [RANGE 1] b ON a.k = b.k AND a.v + b.v > 1",
	} {
		for _, options.StopAtEnd = range []bool{false, true} {
			var want string
			for _, options.Workers = range []int{1, 2, 3} {
				warnings := ""
				options.Warn = func(message string) { warnings += message + "\n" }
				out, err := runText(t.Context(), options, stream+query)
				noError(t, err)
				failing := options
				failing.Rejects = ""
				before, failure := runText(t.Context(), failing, stream+query)
				wantErrorWith(t, failure, "integer overflow")
				if got := fmt.Sprint(out, warnings, readText(t, "rejects"), before, failure); want == "" {
					want = got
				} else if got != want || warnings == "" {
					t.Errorf("%s, with %d workers\n%s", query, options.Workers, scripttest.Diff(want, got))
				}
			}
		}
	}
}

func TestAFailureInTerminateNamesItsOwnGroup(t *testing.T) {
	_, err := runText(t.Context(), streamsql.Options{Workers: 1}, `
		CREATE AGGREGATE inverse(x INT): INT {
			TABLE seen (n INT);
			INITIALIZE: ITERATE: { INSERT INTO seen VALUES (x); }
			TERMINATE: { INSERT INTO RETURN SELECT 1 / n FROM seen; }
		};
		CREATE STREAM s (k TEXT, v INT);
		INSERT INTO s VALUES ('zero', 0), ('one', 1);
		SELECT k, inverse(v) FROM s GROUP BY k;`)
	wantErrorWith(t, err, "k = 'zero'")
}
