package distributed_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/distributed"
	"github.com/streamsql/streamsql/internal/app/distributed/distributedtest"
	"github.com/streamsql/streamsql/internal/app/scripttest"
)

// Each pair is something whose rows outlast the input, differently for each key, and something that waits for their end.
func TestRowsAtTheEndHaveTheInstantOfTheLastKey(t *testing.T) {
	const script = `
		AGGREGATE total(x INT) : INT {
			TABLE t (p INT);
			INITIALIZE: { INSERT INTO t VALUES (x); }
			ITERATE: { UPDATE t SET p = p + x; }
			TERMINATE: { INSERT INTO RETURN SELECT p FROM t; }
		};
		CREATE STREAM s (ts INT, k INT, v INT) ORDER BY ts;
		INSERT INTO s VALUES (1, 1, 1), (2, 2, 2), (2, 1, 5), (15, 3, 3);
		CREATE STREAM u AS %s;
		CREATE STREAM w AS %s;
		SELECT ISTREAM(k, max(v) AS m) FROM w [RANGE 2] GROUP BY k`
	for _, lasting := range []string{
		"SELECT ISTREAM(k, v) FROM s [RANGE 3]",
		"SELECT DSTREAM(k, sum(v) AS v) FROM s [RANGE 3] GROUP BY k",
		"SELECT k, sum(v) AS v FROM s [PARTITION BY k SESSION 3] GROUP BY k",
	} {
		for _, waiting := range []string{"SELECT k, total(v) AS v FROM u GROUP BY k", "SELECT k, total(v) AS v FROM (SELECT k, total(v) AS v FROM u GROUP BY k) GROUP BY k"} {
			text := fmt.Sprintf(script, lasting, waiting)
			want := scripttest.Command(t.Context(), "", "run", "--timestamps", "-e", text)
			got, err := distributedtest.RunTuned(t, randomFor(text), distributed.Tuning{}, false, streamsql.Options{Timestamps: true}, streamsql.Text("script", text))
			if err != nil || got != want.Stdout || strings.Count(got, "\n") < 4 {
				t.Errorf("%s after %s: %v\n%s", waiting, lasting, err, scripttest.Diff(want.String(), got))
			}
		}
	}
}
