package test

import (
	"strings"
	"testing"

	"github.com/streamsql/streamsql"
)

const (
	logStreams   = "CREATE STREAM s (t INT) ORDER BY t; CREATE STREAM log (n INT);"
	feedsResults = "INSERT INTO log SELECT count(*) FROM s [TUMBLE 5];"
	feedsEvents  = "INSERT INTO log SELECT 100 FROM s;"
	sumsLog      = "SELECT window_start, sum(n) FROM log [TUMBLE 10]"
)

func TestEngineTellsResultsFromEvents(t *testing.T) {
	engine := openEngine(t, streamsql.Options{}, logStreams+feedsResults+feedsEvents)
	mustExec(t, engine, "INSERT INTO log SELECT 1000 * count(*) FROM s [TUMBLE 10]")
	sums, rows := queryOf(t, engine, sumsLog), queryOf(t, engine, "SELECT * FROM log WHERE n < 100")
	mustExec(t, engine, "INSERT INTO s VALUES (9), (10), (10); ADVANCE TO 21")
	wantRows(t, engine, sums, "[0 1101]", "[10 2202]")
	wantRows(t, engine, rows, "[1]", "[2]")
}

func TestEngineRefusesAWindowOnRowsThatItCannotTellApart(t *testing.T) {
	engine := openEngine(t, streamsql.Options{}, logStreams+feedsResults)
	mustExec(t, engine, feedsEvents)
	if _, err := engine.Query(t.Context(), sumsLog); err == nil || !strings.Contains(err.Error(), "both events and the results of windows") {
		t.Errorf("got the error %v", err)
	}
	rows := queryOf(t, engine, "SELECT * FROM log")
	mustExec(t, engine, "INSERT INTO s VALUES (1); ADVANCE TO 6")
	wantRows(t, engine, rows, "[100]", "[1]")
}
