package test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/streamsql/streamsql"
)

func wantAnswer(t *testing.T, engine *streamsql.Engine, sql string, want ...string) {
	t.Helper()
	var got []string
	for row, err := range queryOf(t, engine, sql).Rows() {
		noError(t, err)
		got = append(got, fmt.Sprint(row.Values()))
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %q, want %q", sql, got, want)
	}
}

// awaitRow reads a subscription up to a row.
func awaitRow(t *testing.T, engine *streamsql.Engine, sql, want string) {
	t.Helper()
	for row, err := range queryOf(t, engine, sql).Rows() {
		if noError(t, err); spellValues(row) == want {
			return
		}
	}
	t.Fatalf("%s has ended without %s", sql, want)
}

func TestABackupOpensAsTheEngineThenWas(t *testing.T) {
	backup := filepath.Join(t.TempDir(), "monday")
	options := streamsql.Options{State: t.TempDir(), AllowFiles: true, RejectsFolder: "."}
	engine := openEngine(t, options, "CREATE STREAM s (n INT) RETAIN UNBOUNDED; CREATE MATERIALIZED VIEW v AS SELECT sum(n) FROM s; INSERT INTO s VALUES (1)")
	_, err := engine.Session().Load(t.Context(), streamsql.Load{Into: "s", SkipBad: true}, strings.NewReader("n\n2\nmany\n"))
	noError(t, err)
	mustExec(t, engine, "BACKUP TO $1; INSERT INTO s VALUES (4)", backup)
	wantErrorWith(t, engine.Exec(t.Context(), "BACKUP TO $1", backup), "is not empty")
	options.State = backup
	restored := openEngine(t, options, "INSERT INTO s VALUES (8)")
	wantAnswer(t, restored, "SELECT * FROM v, (SELECT count(*) FROM s) AS history", "[11 3]")
	wantAnswer(t, engine, "SELECT * FROM v", "[7]")
}

func TestAFollowedFileIsCountedOnceAcrossCrashes(t *testing.T) {
	t.Chdir(t.TempDir())
	text := "n\n0\n"
	mustWriteFile(t, "log.csv", text)
	p := &player{T: t, options: streamsql.Options{State: t.TempDir(), AllowFiles: true}}
	p.open()
	defer func() { noError(t, p.engine.Close()) }()
	mustExec(t, p.engine, `CREATE STREAM lines (n INT) SOURCE 'log.csv' WITH (follow = true) RETAIN UNBOUNDED;
		CREATE MATERIALIZED VIEW v AS SELECT count(*), sum(n) FROM (SELECT n FROM lines UNION ALL SELECT n FROM lines)`)
	for n := 1; n <= 8; n++ {
		file, err := os.OpenFile("log.csv", os.O_APPEND|os.O_WRONLY, 0)
		noError(t, err)
		fmt.Fprintln(file, n)
		noError(t, file.Close())
		awaitRow(t, p.engine, "SUBSCRIBE v", fmt.Sprint("+ ", 2*(n+1), " ", n*(n+1)))
		wantAnswer(t, p.engine, "SELECT count(*) FROM lines", fmt.Sprintf("[%d]", n+1))
		if n%3 > 0 {
			p.kill()
		} else {
			noError(t, p.engine.Close())
			p.open()
		}
	}
}

func TestAQueryWhoseFileIsGoneIsSkippedOnlyIfAsked(t *testing.T) {
	t.Chdir(t.TempDir())
	noError(t, os.Mkdir("out", 0o700))
	options := streamsql.Options{State: t.TempDir(), AllowFiles: true}
	noError(t, openEngine(t, options, `CREATE STREAM s (n INT); CREATE STREAM copied AS SELECT n FROM s TARGET 'out/s.csv';
		CREATE MATERIALIZED VIEW v AS SELECT sum(n) FROM s; INSERT INTO s VALUES (1)`).Close())
	noError(t, os.RemoveAll("out"))
	_, err := streamsql.Open(options)
	wantErrorWith(t, err, "--skip-broken")
	options.SkipBroken = true
	engine := openEngine(t, options, "INSERT INTO s VALUES (2)")
	wantAnswer(t, engine, "SELECT * FROM v", "[3]")
	wantAnswer(t, engine, "SELECT name FROM sys.queries WHERE status = 'failed'", "[copied]")
}

func TestRowsKeepTheTimesThatTheClockGaveThem(t *testing.T) {
	var seconds atomic.Int64
	p := &player{T: t, options: streamsql.Options{State: t.TempDir(), CheckpointEvery: 1000 * time.Hour, Now: func() time.Time { return time.Unix(seconds.Load(), 0) }}}
	p.open()
	defer func() { noError(t, p.engine.Close()) }()
	mustExec(t, p.engine, `CREATE STREAM s (n INT) ORDER BY INTERNAL;
		CREATE MATERIALIZED VIEW v AS SELECT minute(window_start), sum(n) FROM s [TUMBLE 1 MINUTE] RETAIN UNBOUNDED`)
	for n, at := range []int64{10, 50, 70, 200} {
		seconds.Store(at)
		mustExec(t, p.engine, "INSERT INTO s VALUES ($1)", 1<<n)
		seconds.Add(5)
		p.kill()
	}
	seconds.Store(300)
	wantAnswer(t, p.engine, "SELECT * FROM v", "[0 3]", "[1 4]", "[3 8]")
}

func insertNumbers(t *testing.T, engine *streamsql.Engine, count int) {
	t.Helper()
	_, err := engine.Session().Load(t.Context(), streamsql.Load{Into: "s"}, strings.NewReader(countTo(count)))
	noError(t, err)
}

func TestASubscriberThatFallsBehindHoldsNoOneUp(t *testing.T) {
	engine := openEngine(t, streamsql.Options{MaxBacklog: 1 << 20}, "CREATE STREAM s (n INT); CREATE MATERIALIZED VIEW v AS SELECT count(*) FROM s")
	idle := queryOf(t, engine, "SUBSCRIBE s")
	for range 4 {
		insertNumbers(t, engine, 100_000)
	}
	wantErrorWith(t, idle.Wait(), "fallen too far behind")
	wantAnswer(t, engine, "SELECT * FROM v", "[400000]")
}

func TestAQueryThatPassesItsMemoryFailsAlone(t *testing.T) {
	engine := openEngine(t, streamsql.Options{MaxQueryMemory: 2 << 20}, `CREATE STREAM s (n INT);
		CREATE MATERIALIZED VIEW greedy AS SELECT n, count(*) FROM s GROUP BY n; CREATE MATERIALIZED VIEW modest AS SELECT count(*) FROM s`)
	insertNumbers(t, engine, 300_000)
	wantAnswer(t, engine, "SELECT * FROM modest", "[300000]")
	wantAnswer(t, engine, "SELECT name FROM sys.queries WHERE error LIKE '%--max-query-memory%'", "[greedy]")
}

func TestAQueryCanBeStoppedInsideAnAggregate(t *testing.T) {
	options := streamsql.Options{State: t.TempDir()}
	p := &player{T: t, options: options, engine: openEngine(t, options, `CREATE STREAM s (n INT);
		CREATE AGGREGATE spin(n INT): INT { INITIALIZE: ITERATE: { INSERT INTO RETURN SELECT count(*) FROM generate_series(1, n) a, generate_series(1, n) b; } }
		CREATE MATERIALIZED VIEW stuck AS SELECT spin(n) FROM s; CREATE MATERIALIZED VIEW v AS SELECT count(*) FROM s; INSERT INTO s VALUES (1000000000)`)}
	wantAnswer(t, p.engine, "SELECT * FROM v", "[1]")
	mustExec(t, p.engine, "STOP QUERY 1")
	p.kill()
	defer p.engine.Close()
	wantAnswer(t, p.engine, "SELECT name, status FROM sys.queries", "[stuck stopped]", "[v running]")
}

func TestALongReadHoldsNoInsertUp(t *testing.T) {
	started := make(chan struct{})
	begin := sync.OnceValue(func() int64 { close(started); return 0 })
	engine := openEngine(t, streamsql.Options{Functions: []streamsql.Function{streamsql.Scalar("began", func(int64) int64 { return begin() })}},
		"CREATE STREAM s (n INT); CREATE MATERIALIZED VIEW v AS SELECT count(*) AS n FROM s")
	ctx, cancel := context.WithCancel(t.Context())
	var reading sync.WaitGroup
	defer reading.Wait()
	defer cancel()
	reading.Go(func() { _, _ = engine.Query(ctx, "SELECT count(*) FROM v, generate_series(began(v.n), 1000000000000)") })
	<-started
	mustExec(t, engine, "INSERT INTO s VALUES (1)")
	wantAnswer(t, engine, "SELECT * FROM v", "[1]")
}

// Money moves between two streams, a transaction at a time, while views and subscriptions come and go.
func TestReadersSeeOneCut(t *testing.T) {
	const writers, steps = 3, 60
	engine := openEngine(t, streamsql.Options{State: t.TempDir(), CheckpointEvery: time.Millisecond}, `
		CREATE STREAM debit (who INT, n INT) RETAIN UNBOUNDED; CREATE STREAM credit (who INT, n INT);
		CREATE MATERIALIZED VIEW debits AS SELECT who, count(*) AS n FROM debit GROUP BY who;
		CREATE MATERIALIZED VIEW paid AS SELECT sum(n) AS n FROM debits;
		CREATE MATERIALIZED VIEW received AS SELECT sum(n) AS n FROM credit`)
	var all sync.WaitGroup
	subscriptions := make([]*streamsql.Query, writers)
	for who := range writers {
		all.Go(func() {
			session := engine.Session()
			expect := func(want, sql string, args ...any) {
				if got := answerOf(t, session, sql, args); !strings.HasSuffix(got, want+"\n") {
					t.Errorf("%s gave %s, not %s", sql, got, want)
				}
			}
			for step := 1; step <= steps; step++ {
				expect("[]", "BEGIN; INSERT INTO debit VALUES ($1, $2); INSERT INTO credit VALUES ($1, 1); COMMIT", who, step)
				expect(fmt.Sprint(step), "SELECT n FROM debits WHERE who = $1", who)
				expect("\n0", "SELECT paid.n - received.n FROM paid, received")
				expect("\n0", "SELECT count(*) - (SELECT n FROM paid) FROM debit")
				if step == 10+who*20 {
					expect("[]", fmt.Sprintf("CREATE MATERIALIZED VIEW own%d AS SELECT max(n) FROM debit WHERE who = $1", who), who)
					subscriptions[who], _ = engine.Query(t.Context(), "SUBSCRIBE SELECT who, n FROM debit")
				}
			}
		})
	}
	all.Wait()
	for _, subscription := range subscriptions {
		rows, seen := synced(t, engine, subscription), map[string]bool{}
		for _, row := range rows {
			seen[row] = true
		}
		if len(rows) != writers*steps || len(seen) != len(rows) {
			t.Errorf("a subscriber got %d rows, %d of them different", len(rows), len(seen))
		}
	}
}

func TestHistoriesAndTablesAreReadAtTheCutOfViews(t *testing.T) {
	engine := openEngine(t, streamsql.Options{}, `CREATE STREAM s (at INT) ORDER BY at LATENESS 5 RETAIN UNBOUNDED; CREATE STREAM other (at INT) ORDER BY at;
		CREATE TABLE t (at INT); CREATE MATERIALIZED VIEW v AS SELECT count(*) AS n FROM other`)
	var writing sync.WaitGroup
	var isDone atomic.Bool
	defer writing.Wait()
	writing.Go(func() {
		defer isDone.Store(true)
		for at, session := 0, engine.Session(); at < 1000 && !t.Failed(); at++ {
			if _, err := session.Run(t.Context(), "BEGIN; INSERT INTO s VALUES ($1); INSERT INTO other VALUES ($1); INSERT INTO t VALUES ($1); COMMIT", at); err != nil {
				t.Error(err)
			}
		}
	})
	for !isDone.Load() {
		wantAnswer(t, engine, "SELECT n - (SELECT count(*) FROM s) AS history FROM v", "[0]")
		wantAnswer(t, engine, "SELECT n - (SELECT count(*) FROM t) AS in_table FROM v", "[0]")
		wantAnswer(t, engine, "SELECT count(*) - (SELECT count(*) FROM t) AS both_of_them FROM s", "[0]")
	}
}

func TestADamagedCheckpointLosesNothing(t *testing.T) {
	options := streamsql.Options{State: t.TempDir()}
	noError(t, openEngine(t, options, "CREATE STREAM s (n INT) RETAIN UNBOUNDED; CREATE MATERIALIZED VIEW v AS SELECT sum(n) FROM s; INSERT INTO s VALUES (1)").Close())
	noError(t, openEngine(t, options, "INSERT INTO s VALUES (2)").Close())
	all, _ := filepath.Glob(filepath.Join(options.State, "checkpoint-*"))
	noError(t, os.Truncate(slices.Max(all), 100))
	page, err := streamsql.DescribeState(options.State)
	if noError(t, err); !strings.Contains(page, ": damaged") || !strings.Contains(page, "VIEW v AS SELECT sum(n) FROM s\n    state: ") {
		t.Errorf("the folder is described as\n%s", page)
	}
	wantAnswer(t, openEngine(t, options, ""), "SELECT * FROM v, (SELECT count(*) FROM s) AS history", "[3 2]")
}

func TestARunAndAnEngineRefuseEachOthersFolders(t *testing.T) {
	ours, theirs := streamsql.Options{State: t.TempDir()}, streamsql.Options{State: t.TempDir()}
	noError(t, openEngine(t, ours, "CREATE TABLE t (n INT)").Close())
	_, err := runText(t.Context(), theirs, "SELECT 1")
	noError(t, err)
	_, err = streamsql.Open(theirs)
	wantErrorWith(t, err, "the state folder of a run")
	_, err = runText(t.Context(), ours, "SELECT 1")
	wantErrorWith(t, err, "the state folder of an engine")
}
