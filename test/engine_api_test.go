package test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/shopspring/decimal"

	"github.com/streamsql/streamsql"
)

// openEngine returns an engine that has run some SQL, and is closed with the test.
func openEngine(t *testing.T, options streamsql.Options, sql string) *streamsql.Engine {
	t.Helper()
	engine, err := streamsql.Open(options)
	noError(t, err)
	t.Cleanup(func() { noError(t, engine.Close()) })
	mustExec(t, engine, sql)
	return engine
}

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustExec(t *testing.T, engine *streamsql.Engine, sql string, args ...any) {
	t.Helper()
	noError(t, engine.Exec(t.Context(), sql, args...))
}

func queryOf(t *testing.T, engine *streamsql.Engine, sql string, args ...any) *streamsql.Query {
	t.Helper()
	query, err := engine.Query(t.Context(), sql, args...)
	noError(t, err)
	return query
}

func streamOf(t *testing.T, engine *streamsql.Engine, name string) *streamsql.Stream {
	t.Helper()
	stream, err := engine.Stream(t.Context(), name)
	noError(t, err)
	return stream
}

// synced returns the rows that a query has for all that was inserted, or if it is not live, all its rows.
func synced(t *testing.T, engine *streamsql.Engine, query *streamsql.Query) (rows []string) {
	t.Helper()
	if !query.Live() {
		noError(t, query.Wait())
	}
	noError(t, engine.Sync(t.Context()))
	for row := range query.Ready() {
		rows = append(rows, fmt.Sprint(row.Values()))
	}
	return rows
}

func wantRows(t *testing.T, engine *streamsql.Engine, query *streamsql.Query, want ...string) {
	t.Helper()
	if got := synced(t, engine, query); !slices.Equal(got, want) {
		t.Errorf("%s: got %q, want %q", query.Text(), got, want)
	}
}

const timedNumbers = "CREATE STREAM s (t INT, v INT) ORDER BY t;"

func TestParameters(t *testing.T) {
	engine := openEngine(t, streamsql.Options{}, "CREATE TABLE n (v INT) AS VALUES (1), (2), (3)")
	noon := time.Date(2026, 3, 2, 13, 0, 0, 0, time.FixedZone("", 3600))
	wantRows(t, engine, queryOf(t, engine, "SELECT $1, $2, $3, $4, $5, $6, $7, $6 + $7", nil, true, int64(math.MinInt64), 0.1, decimal.RequireFromString("1.25"), noon, time.Minute),
		"[<nil> true -9223372036854775808 0.1 1.25 2026-03-02 12:00:00 +0000 UTC 1m0s 2026-03-02 12:01:00 +0000 UTC]")
	wantRows(t, engine, queryOf(t, engine, "SELECT $1, '$1' -- $2", "'; DROP TABLE n; --"), "['; DROP TABLE n; -- $1]")
	wantRows(t, engine, queryOf(t, engine, "SELECT v FROM n WHERE v > $2 LIMIT $1", 1, 1), "[2]")
	wantRows(t, engine, queryOf(t, engine, "SELECT 5 -$1, v FROM n ORDER BY $2 DESC LIMIT 1", -1, 2), "[6 1]")

	// A declaration keeps its values.
	mustExec(t, engine, "CREATE VIEW large AS SELECT v FROM n WHERE v > $1", 2)
	wantRows(t, engine, queryOf(t, engine, "SELECT v + $1 FROM large", 10), "[13]")

	for _, args := range [][]any{{}, {1, 2}, {struct{}{}}, {"\xff"}} {
		if _, err := engine.Query(t.Context(), "SELECT $1", args...); !errors.As(err, new(*streamsql.Error)) {
			t.Errorf("%q: got the error %v", args, err)
		}
	}
}

func TestReplaceKeepAndDrop(t *testing.T) {
	engine := openEngine(t, streamsql.Options{}, timedNumbers+`
		CREATE TABLE n (v INT) AS VALUES (1);
		CREATE FUNCTION f (x INT) RETURNS INT AS x + 1`)
	mustExec(t, engine, "CREATE TABLE IF NOT EXISTS n (w TEXT) AS VALUES ('a')")
	wantRows(t, engine, queryOf(t, engine, "SELECT * FROM n"), "[1]")
	mustExec(t, engine, "CREATE OR REPLACE TABLE n (w TEXT) AS VALUES ('a')")
	wantRows(t, engine, queryOf(t, engine, "SELECT * FROM n"), "[a]")
	wantErrorWith(t, engine.Exec(t.Context(), "CREATE TABLE n (v INT)"), "OR REPLACE")
	mustExec(t, engine, "DROP TABLE n; DROP TABLE IF EXISTS n")
	wantErrorWith(t, engine.Exec(t.Context(), "DROP TABLE n"), "n")

	// A running query keeps the meaning that it started with.
	stream, before := streamOf(t, engine, "s"), queryOf(t, engine, "SELECT f(v) FROM s")
	mustExec(t, engine, "CREATE OR REPLACE FUNCTION f (x INT) RETURNS INT AS x + 2")
	after := queryOf(t, engine, "SELECT f(v) FROM s")
	noError(t, stream.Insert(t.Context(), 9, 10))
	wantRows(t, engine, before, "[11]")
	wantRows(t, engine, after, "[12]")

	const replace = "CREATE OR REPLACE STREAM s (t INT, v INT) ORDER BY t"
	wantErrorWith(t, engine.Exec(t.Context(), replace), "s is in use by query")
	before.Stop()
	after.Stop()
	mustExec(t, engine, replace)
	wantErrorWith(t, stream.Insert(t.Context(), 10, 0), "the stream s has been dropped or replaced")
	fresh := queryOf(t, engine, "SELECT t FROM s")
	noError(t, streamOf(t, engine, "s").Insert(t.Context(), 1, 0))
	wantRows(t, engine, fresh, "[1]")
}

func TestEachRowSeesTheTableAsItWasWhenInserted(t *testing.T) {
	engine := openEngine(t, streamsql.Options{}, timedNumbers+"CREATE TABLE n (version INT) AS VALUES (0); CREATE STREAM derived AS SELECT * FROM s")
	stream, query := streamOf(t, engine, "s"), queryOf(t, engine, "SELECT count(*), count(*) FILTER (WHERE v = version) FROM (SELECT * FROM derived, n) [TUMBLE 1000]")
	for version := range 200 {
		noError(t, stream.Insert(t.Context(), version, version))
		mustExec(t, engine, "UPDATE n SET version = version + 1")
	}
	noError(t, stream.Close())
	wantRows(t, engine, query, "[200 200]")
}

func TestAFileNeedsNoDeclarationButNeedsPermission(t *testing.T) {
	path := filepath.Join(t.TempDir(), "it's.csv")
	mustWriteFile(t, path, "item,price\nlamp,20\ndesk,150\n")
	_, err := openEngine(t, streamsql.Options{}, "").Query(t.Context(), "SELECT * FROM $1", path)
	wantErrorWith(t, err, "not allowed")

	engine := openEngine(t, streamsql.Options{AllowFiles: true}, "")
	wantRows(t, engine, queryOf(t, engine, "SELECT item, price + 1 FROM $1 WHERE price > 100", path), "[desk 151]")
	mustWriteFile(t, path, "colour\nred\n")
	wantRows(t, engine, queryOf(t, engine, "SELECT * FROM $1", path), "[red]")
	if entries := engine.Catalog().Entries(); len(entries) > 0 {
		t.Errorf("the catalog has %v", entries)
	}
}

func TestAFileInFromNeedNotFitInMemory(t *testing.T) {
	options := streamsql.Options{MaxMemory: 1 << 20, FS: fstest.MapFS{"big.csv": {Data: []byte("n\n" + strings.Repeat("1\n", 200_000))}}}
	for _, query := range []string{
		"SELECT * FROM 'big.csv'", "SELECT n, sum(n) FROM 'big.csv' WHERE n = 1 GROUP BY n", "SELECT max(n) FROM 'big.csv'",
		"SELECT n FROM 'big.csv' ORDER BY n DESC LIMIT 3", "SELECT count(*) FROM 'big.csv' a JOIN (VALUES (1)) b (n) ON a.n = b.n",
		"AGGREGATE tally (n INT) : INT { TABLE t (n INT); INITIALIZE: { INSERT INTO t VALUES (n) } ITERATE: { UPDATE t SET n = t.n + 1 } " +
			"TERMINATE: { INSERT INTO RETURN SELECT t.n FROM t } }; SELECT tally(n) FROM 'big.csv'",
	} {
		_, err := streamsql.Run(t.Context(), options, streamsql.Text("sql", query))
		noError(t, err)
	}
	_, err := streamsql.Run(t.Context(), options, streamsql.Text("sql", "CREATE TABLE big SOURCE 'big.csv'; SELECT * FROM big"))
	wantErrorWith(t, err, "read a large file with CREATE STREAM")
}

func TestLateRows(t *testing.T) {
	engine := openEngine(t, streamsql.Options{}, "CREATE STREAM s (t INT) ORDER BY t LATENESS 2")
	stream, query := streamOf(t, engine, "s"), queryOf(t, engine, "SELECT t FROM s")
	wantBadRow := func(err error, line int64, late bool) {
		t.Helper()
		if bad, ok := errors.AsType[*streamsql.RowError](err); !ok || bad.Source != "s" || bad.Line != line || bad.Late != late || !errors.As(err, new(*streamsql.Error)) {
			t.Errorf("got the error %#v, want one for row %d", err, line)
		}
	}
	wantBadRow(stream.InsertColumns(t.Context(), []int{5, 4, 6, 3, 7}), 4, true)
	wantBadRow(stream.Insert(t.Context(), nil), 1, false)
	wantRows(t, engine, query, "[4]")
	noError(t, stream.Advance(t.Context(), 10))
	noError(t, stream.Advance(t.Context(), 1))
	wantBadRow(stream.Insert(t.Context(), 10), 1, true)
	noError(t, stream.Insert(t.Context(), 11))
	noError(t, stream.Close())
	wantRows(t, engine, query, "[5]", "[6]", "[11]")
}

func TestAHostsRowsAreCompleted(t *testing.T) {
	engine := openEngine(t, streamsql.Options{}, "CREATE STREAM s (n INT, t AS 12 / n, v INT DEFAULT 7, w INT NOT NULL) ORDER BY t")
	stream, query := streamOf(t, engine, "s"), queryOf(t, engine, "SELECT t, v FROM s")
	noError(t, stream.Insert(t.Context(), 12, nil, 0))
	wantErrorWith(t, stream.Insert(t.Context(), 6, 1, nil), "s:1: w is NULL")
	wantErrorWith(t, stream.InsertColumns(t.Context(), []int{4, 0, 3}, []int{1, 2, 3}, []int{0, 0, 0}), "s:2: division by zero")
	mustExec(t, engine, "INSERT INTO s (n, w) VALUES (2, 0)")
	wantRows(t, engine, query, "[1 7]", "[3 1]", "[6 7]")

	mustExec(t, engine, "CREATE STREAM feeder (n INT); INSERT INTO s SELECT n, n, n FROM feeder; INSERT INTO feeder VALUES (1)")
	noError(t, stream.Close())
	wantRows(t, engine, query, "[12 1]")
}

func TestAValueThatDoesNotFitInsertsNothing(t *testing.T) {
	engine := openEngine(t, streamsql.Options{}, timedNumbers)
	stream, query, ctx := streamOf(t, engine, "s"), queryOf(t, engine, "SELECT * FROM s"), t.Context()
	type row struct{ T, V any }
	for _, test := range []struct {
		err  error
		want string
	}{
		{stream.Insert(ctx, 9), "takes 2 columns"},
		{stream.Insert(ctx, 9, 1.5), "column v: 1.5 is not a whole number"},
		{stream.InsertColumns(ctx, []int{8, 9}, []int{1}), "column v: it has 1 values"},
		{stream.InsertColumns(ctx, []int{8, 9}, []string{"1", "x"}), "column v: index 1"},
		{stream.InsertColumns(ctx, 9, nil), "must be a slice"},
		{stream.InsertStructs(ctx, nil), "takes a struct"},
		{stream.InsertStructs(ctx, (*row)(nil)), "nil pointer"},
		{stream.InsertStructs(ctx, []row{{8, 1}, {9, true}}), "index 1, column v"},
		{stream.InsertStructs(ctx, struct{ T int }{9}), "no field for the column v"},
		{stream.Advance(ctx, time.Now()), "not INT"},
	} {
		if wantErrorWith(t, test.err, test.want); !errors.As(test.err, new(*streamsql.Error)) {
			t.Errorf("%v is a %T", test.err, test.err)
		}
	}
	noError(t, errors.Join(stream.InsertStructs(ctx, []row{}), stream.InsertColumns(ctx, []int{}, []int(nil)), stream.Insert(ctx, 1, nil), stream.Insert(ctx, 2, 3)))
	wantRows(t, engine, query, "[1 <nil>]", "[2 3]")
}

func TestAQueryFailsByItself(t *testing.T) {
	engine := openEngine(t, streamsql.Options{OnError: streamsql.Fail}, timedNumbers)
	stream, failing, other := streamOf(t, engine, "s"), queryOf(t, engine, "SELECT\n  6 / v FROM s"), queryOf(t, engine, "SELECT v FROM s")
	noError(t, stream.InsertColumns(t.Context(), []int{1, 2, 3}, []int{3, 0, 2}))
	wantRows(t, engine, failing, "[2]")
	if !failing.Status().Ended {
		t.Error("after Sync, the query has not failed")
	}
	bad, isRow := errors.AsType[*streamsql.RowError](failing.Wait())
	cause, isPlaced := errors.AsType[*streamsql.Error](failing.Wait())
	if !isRow || !isPlaced || bad.Source != "s" || bad.Line != 2 || cause.Line != 2 || cause.Cause != "division by zero" {
		t.Errorf("got %#v, caused by %#v", bad, cause)
	}
	noError(t, stream.Insert(t.Context(), 4, 1))
	wantRows(t, engine, other, "[3]", "[0]", "[2]", "[1]")
}

func TestTheReadersOfAStreamFailWithItsOnlyFeeder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var warnings []string
		options := streamsql.Options{OnError: streamsql.Fail, Warn: func(message string) { warnings = append(warnings, message) }}
		engine := openEngine(t, options, timedNumbers+`
			CREATE STREAM only AS SELECT 6 / v AS q FROM s;
			CREATE STREAM shared (q INT);
			INSERT INTO shared SELECT 6 / v FROM s;
			INSERT INTO shared SELECT v FROM s`)
		first, second, other := queryOf(t, engine, "SELECT q FROM only"), queryOf(t, engine, "SELECT q FROM only"), queryOf(t, engine, "SELECT q FROM shared")
		stream := streamOf(t, engine, "s")
		noError(t, errors.Join(stream.InsertColumns(t.Context(), []int{1, 2, 3}, []int{3, 0, 1}), stream.Close()))
		for _, query := range []*streamsql.Query{first, second} {
			wantErrorWith(t, query.Wait(), "s:2: division by zero")
			wantRows(t, engine, query, "[2]")
		}
		noError(t, other.Wait())
		wantRows(t, engine, other, "[2]", "[3]", "[0]", "[1]")
		noError(t, engine.Close())
		if slices.Sort(warnings); len(warnings) != 2 || !strings.HasPrefix(warnings[0], "the query at sql:2:4 has failed: s:2: division by zero") {
			t.Errorf("got the warnings %q", warnings)
		}
	})
}

func TestAStreamThatTheHostHoldsOutlastsItsBackfill(t *testing.T) {
	engine := openEngine(t, streamsql.Options{}, timedNumbers+"CREATE STREAM past (t INT, v INT) ORDER BY t AS VALUES (1, 1), (2, 2)")
	stream, query := streamOf(t, engine, "s"), queryOf(t, engine, "SELECT t FROM s")
	mustExec(t, engine, "INSERT INTO s SELECT * FROM past")
	noError(t, errors.Join(stream.Insert(t.Context(), 3, 3), stream.Close(), query.Wait()))
	wantRows(t, engine, query, "[1]", "[2]", "[3]")
}

func TestInsertStampsOrNumbersEachRow(t *testing.T) {
	var now atomic.Int64
	engine := openEngine(t, streamsql.Options{Now: func() time.Time { return time.UnixMicro(now.Load()) }},
		"CREATE STREAM numbered (v INT); CREATE STREAM stamped (v INT) ORDER BY INTERNAL")
	for name, want := range map[string][]int64{"numbered": {1, 2, 3}, "stamped": {50, 50, 70}} {
		now.Store(0)
		stream, query := streamOf(t, engine, name), queryOf(t, engine, "SELECT v FROM "+name)
		for _, micros := range []int64{50, 40, 70} { // A clock may be set back.
			now.Store(micros)
			noError(t, stream.Insert(t.Context(), 0))
		}
		noError(t, stream.Close())
		var got []int64
		noError(t, query.Each(func(row streamsql.Row) error {
			got = append(got, row.Instant().Int())
			return nil
		}))
		if !slices.Equal(got, want) {
			t.Errorf("%s: got the instants %d, want %d", name, got, want)
		}
	}
}

func TestContexts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine := openEngine(t, streamsql.Options{}, timedNumbers)
		stream, reason := streamOf(t, engine, "s"), errors.New("the user has left")
		ctx, cancel := context.WithCancelCause(t.Context())
		started, err := engine.Start(ctx, streamsql.Text("sql", "SELECT v FROM s"))
		noError(t, err)
		bound, err := engine.Query(ctx, "SELECT count(*) FROM s [TUMBLE 10]")
		noError(t, err)
		noError(t, stream.Insert(ctx, 1, 1))

		cancel(reason)
		_, planErr := engine.Plan(ctx, streamsql.Text("sql", "SELECT v FROM s"))
		_, streamErr := engine.Stream(ctx, "s")
		for what, err := range map[string]error{
			"reading": bound.Each(func(row streamsql.Row) error { return fmt.Errorf("got the row %v", row.Values()) }),
			"Insert":  stream.Insert(ctx, 2, 2),
			"Advance": stream.Advance(ctx, 9),
			"Exec":    engine.Exec(ctx, "DROP s"),
			"Sync":    engine.Sync(ctx),
			"Plan":    planErr,
			"Stream":  streamErr,
		} {
			if !errors.Is(err, reason) {
				t.Errorf("%s: got the error %v", what, err)
			}
		}
		noError(t, stream.Insert(t.Context(), 3, 3))
		wantRows(t, engine, started[0], "[1]", "[3]")
	})
}

func TestAContextEndsAPlanThatWaitsForColumns(t *testing.T) {
	silent, writer := io.Pipe()
	defer writer.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = writer.Write([]byte("a,")) // This returns once inference is reading.
		cancel()
	}()
	_, err := streamsql.Plan(ctx, streamsql.Options{Stdin: silent}, streamsql.Text("sql", "CREATE STREAM s SOURCE '-'; SELECT * FROM s"))
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got the error %v", err)
	}
}

func TestAContextEndsAStatementThatWouldRunForAges(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	engine := openEngine(t, streamsql.Options{}, "CREATE TABLE n (v INT) AS VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)")
	defer time.AfterFunc(10*time.Millisecond, cancel).Stop()
	if _, err := engine.Query(ctx, "SELECT sum(a.v) FROM n a, n b, n c, n d, n e, n f, n g, n h, n i, n j, n k, n l"); !errors.Is(err, context.Canceled) {
		t.Errorf("got the error %v", err)
	}
	wantRows(t, engine, queryOf(t, engine, "SELECT count(*) FROM n"), "[10]")
}

func TestTheRowThatComesWithAnErrorIsEmpty(t *testing.T) {
	var row streamsql.Row
	wantErrorWith(t, row.Scan(new(int)), "there is no row to scan")
	wantErrorWith(t, row.Scan(new(struct{ V int })), "there is no row to scan")
	if row.Values() != nil || !row.Instant().IsZero() {
		t.Errorf("got %v at %v", row.Values(), row.Instant())
	}
}

func TestASlipInACallIsToldItsMend(t *testing.T) {
	engine := openEngine(t, streamsql.Options{}, timedNumbers)
	type pair struct{ V, Max int }
	wantErrorWith(t, streamOf(t, engine, "s").Insert(t.Context(), pair{}), "InsertStructs takes a struct")
	wantErrorWith(t, engine.Exec(t.Context(), "SELECT 1"), "the number of bare SELECTs here is 1, not 0")
	scan := func(into any) error {
		return queryOf(t, engine, "SELECT 1 AS v, max(2)").Each(func(row streamsql.Row) error { return row.Scan(into) })
	}
	wantErrorWith(t, scan(pair{}), "or one to a struct")
	wantErrorWith(t, scan(&pair{}), "give the column a field's name with AS")
}

func TestLeavingALoop(t *testing.T) {
	engine := openEngine(t, streamsql.Options{}, timedNumbers)
	query := queryOf(t, engine, "SELECT v FROM s; INSERT INTO s VALUES (1, 1), (2, 2), (3, 3)")
	noError(t, engine.Sync(t.Context()))
	for range query.Ready() {
		break
	}
	if query.Status().Ended {
		t.Error("leaving Ready stopped the query")
	}
	for range query.Rows() {
		break
	}
	if !query.Status().Ended || len(engine.Queries()) > 0 {
		t.Error("leaving Rows did not stop the query")
	}
	wantRows(t, engine, query, "[3]")
}

func TestASourceCanBeLeftForInserts(t *testing.T) {
	options := streamsql.Options{Sources: map[string][]string{"S": nil}}
	engine := openEngine(t, options, "CREATE STREAM s (v INT) SOURCE 'tcp://:0'")
	query := queryOf(t, engine, "SELECT v FROM s")
	noError(t, streamOf(t, engine, "s").Insert(t.Context(), 1))
	wantRows(t, engine, query, "[1]")
}
