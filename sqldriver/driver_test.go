package sqldriver_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/sqldriver"
)

const counted = "CREATE STREAM s (n INT); CREATE MATERIALIZED VIEW v AS SELECT count(*) AS c FROM s"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T, name, script string) *sql.DB {
	db := must(sql.Open("streamsql", name))
	t.Cleanup(func() { db.Close() })
	must(db.Exec(script))
	return db
}

func wantCount(t *testing.T, db *sql.DB, query string, want int) {
	t.Helper()
	var got int
	if err := db.QueryRow(query).Scan(&got); err != nil || got != want {
		t.Errorf("%s gives %d and %v, want %d", query, got, err, want)
	}
}

func wantCode(t *testing.T, err error, code string) {
	t.Helper()
	if fault, ok := errors.AsType[*streamsql.Error](err); !ok || fault.Code != code {
		t.Errorf("got %v, want an error with the code %s", err, code)
	}
}

func second[T any](_ T, err error) error { return err }

func TestAFolderIsKeptAndHasOneOwner(t *testing.T) {
	folder := t.TempDir()
	db := open(t, folder, counted)
	db.SetMaxIdleConns(0)
	var group sync.WaitGroup
	for n := range 20 {
		group.Go(func() { must(db.Exec("INSERT INTO s VALUES ($1)", n)) })
	}
	group.Wait()
	if _, err := sql.Open("streamsql", folder); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("a second opening gives %v", err)
	}
	check(db.Close())

	alone := must(db.Driver().Open(folder))
	must(must(alone.Prepare("INSERT INTO s VALUES ($1)")).Exec([]driver.Value{int64(1)})) //nolint:staticcheck // The old way must work too.
	check(alone.Close())
	wantCount(t, open(t, folder, ""), "SELECT c FROM v", 21)
}

func TestEachDatabaseInMemoryIsItsOwn(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"", ":memory:", "", ":memory:"} {
		db := open(t, name, counted)
		wantCount(t, db, "SELECT c FROM v", 0)
		if err := second(db.Exec("COPY (SELECT 1 AS n) TO 'n.csv'")); err == nil || !strings.Contains(err.Error(), "not allowed files") {
			t.Errorf("writing a file gives %v", err)
		}
	}
}

func TestEveryTypeGoesInAndComesOut(t *testing.T) {
	day := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		declared, name string
		in, out        any
	}{
		{"INT", "INT", int64(math.MinInt64), int64(math.MinInt64)},
		{"DOUBLE", "DOUBLE", math.Inf(1), math.Inf(1)},
		{"DECIMAL(30, 2)", "DECIMAL", decimal.RequireFromString("12345678901234567890123.5"), "12345678901234567890123.50"},
		{"DECIMAL(30, 0)", "DECIMAL", uint64(math.MaxUint64), "18446744073709551615"},
		{"TEXT", "TEXT", "it's $1", "it's $1"},
		{"TEXT", "TEXT", sql.NullString{Valid: true}, ""},
		{"BOOLEAN", "BOOLEAN", true, true},
		{"TIMESTAMP", "TIMESTAMP", day.Add(time.Microsecond).In(time.FixedZone("", 3600)), day.Add(time.Microsecond)},
		{"DATE", "DATE", day, day},
		{"INTERVAL", "INTERVAL", 90 * time.Second, 90 * time.Second},
		{"INTERVAL YEAR TO MONTH", "INTERVAL YEAR TO MONTH", "14 months", "1 year 2 months"},
		{"JSON", "JSON", json.RawMessage(`{"a":[1,null]}`), []byte(`{"a":[1,null]}`)},
		{"ARRAY<INT>", "ARRAY<INT>", []int{1, 2}, []byte("[1,2]")},
		{"MAP<TEXT, INT>", "MAP<TEXT, INT>", map[string]int{"a": 1}, []byte(`{"a":1}`)},
		{"ROW(a INT)", "ROW(a INT)", struct{ A int }{1}, []byte(`{"a":1}`)},
	} {
		t.Run(c.declared, func(t *testing.T) {
			db := open(t, "", "CREATE TABLE t (x "+c.declared+")")
			insert := must(db.Prepare("INSERT INTO t VALUES ($1)"))
			if err := errors.Join(second(insert.Exec(c.in)), second(insert.Exec(nil))); err != nil {
				t.Fatal(err)
			}
			rows := must(must(db.Prepare("SELECT x FROM t")).Query())
			defer rows.Close()
			column := must(rows.ColumnTypes())[0]
			got, null := reflect.New(column.ScanType()), any(0)
			if !rows.Next() || rows.Scan(got.Interface()) != nil || !rows.Next() || rows.Scan(&null) != nil || rows.Next() || rows.Err() != nil {
				t.Fatal("cannot read the two rows:", rows.Err())
			}
			if !reflect.DeepEqual(got.Elem().Interface(), c.out) || null != nil || column.DatabaseTypeName() != c.name || column.Name() != "x" {
				t.Errorf("got %#v and %v as %s, want %#v and NULL as %s", got.Elem(), null, column.DatabaseTypeName(), c.out, c.name)
			}
		})
	}
}

func TestSizesOfColumns(t *testing.T) {
	rows := must(open(t, "", "CREATE TABLE t (d DECIMAL(5, 2), s TEXT)").Query("SELECT * FROM t"))
	defer rows.Close()
	columns := must(rows.ColumnTypes())
	precision, scale, _ := columns[0].DecimalSize()
	_, _, textIsDecimal := columns[1].DecimalSize()
	if length, _ := columns[1].Length(); precision != 5 || scale != 2 || textIsDecimal || length != math.MaxInt64 {
		t.Errorf("got DECIMAL(%d, %d), %t and the length %d", precision, scale, textIsDecimal, length)
	}
}

func TestRowsAffected(t *testing.T) {
	db := open(t, "", counted+"; CREATE TABLE t (n INT)")
	for _, c := range []struct {
		text string
		want int64
	}{
		{"INSERT INTO t VALUES (1), (2), (3)", 3}, {"UPDATE t SET n = 0 WHERE n > 1", 2}, {"INSERT INTO s SELECT n FROM t", 3},
		{"DELETE FROM t WHERE n = 1", 1}, {"SELECT * FROM t", 0}, {"DROP TABLE t", 0},
	} {
		if got := must(must(db.Exec(c.text)).RowsAffected()); got != c.want {
			t.Errorf("%s affects %d rows, want %d", c.text, got, c.want)
		}
	}
	if err := db.QueryRow("INSERT INTO s VALUES (1)").Scan(); !errors.Is(err, sql.ErrNoRows) {
		t.Errorf("a statement with no rows gives %v", err)
	}
	wantCount(t, db, "SELECT c FROM v", 4)
}

func TestMistakes(t *testing.T) {
	db := open(t, "", counted)
	wantCode(t, second(db.Query("SELECT nope FROM v")), "42703")
	wantCode(t, second(db.Query("SELECT * FROM s")), "0A000")
	wantCode(t, second(db.Exec("SUBSCRIBE s")), "0A000")
	wantCode(t, second(db.Exec("SELECT $1", sql.Named("a", 1))), "42601")
	wantCode(t, second(db.BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelSerializable})), "0A000")
	for _, err := range []error{
		second(db.Exec("SELECT $1")), second(db.Exec("SELECT $1", 1, 2)), second(db.Exec("SELECT $1", make(chan int))),
		second(db.Exec("SELECT 1 / (c - c) FROM v")), sql.OpenDB(sqldriver.Connector{}).Ping(),
	} {
		if err == nil {
			t.Error("a mistake has passed")
		}
	}
	wantCount(t, db, "SELECT count(*) FROM sys.queries WHERE status = 'running'", 1)
}

func TestTransactions(t *testing.T) {
	db := open(t, "", counted)
	db.SetMaxOpenConns(2)
	begin := func() *sql.Tx {
		tx := must(db.Begin())
		must(tx.Exec("INSERT INTO s VALUES (1), (2)"))
		return tx
	}
	tx := begin()
	wantCount(t, db, "SELECT c FROM v", 0)
	check(tx.Commit())
	check(begin().Rollback())

	tx = begin()
	wantCode(t, second(tx.Exec("DROP STREAM s")), "25001")
	wantCode(t, tx.Commit(), "25P02")

	tx = must(db.BeginTx(t.Context(), &sql.TxOptions{ReadOnly: true}))
	must(tx.Exec("SELECT c FROM v"))
	wantCode(t, second(tx.Exec("INSERT INTO s VALUES (1)")), "42501")
	check(tx.Rollback())
	wantCount(t, db, "SELECT c FROM v", 2)

	// No transaction may go back to the pool.
	wantCode(t, second(db.Exec("BEGIN; INSERT INTO s VALUES (1)")), "25001")
	wantCode(t, second(db.Exec("BEGIN; SELECT nope; COMMIT")), "42703")
	must(db.Exec("BEGIN; INSERT INTO s VALUES (1); COMMIT"))
	must(db.Exec("INSERT INTO s VALUES (1)"))
	wantCount(t, db, "SELECT c FROM v", 4)
}

func TestWhatEndsASubscription(t *testing.T) {
	for name, want := range map[string]error{"its context": context.Canceled, "its transaction's": context.Canceled, "closing": streamsql.ErrClosed} {
		t.Run(name, func(t *testing.T) {
			db := open(t, "", counted)
			ctx, end := context.WithCancel(t.Context())
			defer end()
			var rows *sql.Rows
			switch name {
			case "its context":
				rows = must(db.QueryContext(ctx, "SUBSCRIBE s"))
			case "its transaction's":
				rows = must(must(db.BeginTx(ctx, nil)).Query("SUBSCRIBE s"))
			default:
				rows, end = must(db.Query("SUBSCRIBE s")), func() { db.Close() }
			}
			must(db.Exec("INSERT INTO s VALUES (1)"))
			if !rows.Next() {
				t.Fatal(rows.Err())
			}
			go end()
			if rows.Next() || !errors.Is(rows.Err(), want) {
				t.Errorf("got %v, want %v", rows.Err(), want)
			}
		})
	}
}

func TestClosingRowsStopsTheirQuery(t *testing.T) {
	db := open(t, "", "CREATE STREAM s (at INT) ORDER BY at RETAIN 10; INSERT INTO s VALUES (7)")
	wantCount(t, db, "SUBSCRIBE s", 7)
	wantCount(t, db, "SELECT count(*) FROM sys.queries", 0)
}

func TestCancellingAStatement(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	engine := must(streamsql.Open(streamsql.Options{Functions: []streamsql.Function{streamsql.Scalar("cancel", func(n int64) int64 { cancel(); return n })}}))
	defer engine.Close()
	db := sql.OpenDB(sqldriver.Connector{Engine: engine})
	if _, err := db.ExecContext(ctx, "SELECT sum(cancel(n)) FROM generate_series(1, 1000000000000) AS g (n)"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	wantCount(t, db, "SELECT 1", 1)
}

func TestRejectedRowsAreAnError(t *testing.T) {
	engine := must(streamsql.Open(streamsql.Options{LiveInserts: true}))
	var warnings []string
	db := sql.OpenDB(sqldriver.Connector{Engine: engine, Warn: func(message string) { warnings = append(warnings, message) }})
	must(db.Exec("CREATE STREAM s (at INT) ORDER BY at LATENESS 1 RETAIN 100; INSERT INTO s VALUES (10)"))
	tx := must(db.Begin())
	must(tx.Exec("INSERT INTO s VALUES (1), (11)"))
	for i, err := range []error{
		tx.Commit(), second(db.Exec("INSERT INTO s VALUES (2), (12)")), second(db.Query("INSERT INTO s VALUES (3), (13)")),
		second(db.Exec("INSERT INTO s VALUES (4); INSERT INTO s VALUES (14)")),
	} {
		if got, ok := errors.AsType[*sqldriver.RejectedError](err); !ok || got.Rejected != 1 || !strings.Contains(err.Error(), "late") {
			t.Errorf("case %d gives %v", i, err)
		}
	}
	wantCount(t, db, "SELECT count(*) FROM sys.rejects", 4)
	if len(warnings) != 4 {
		t.Errorf("got the warnings %q", warnings)
	}

	check(db.Close())
	db = sql.OpenDB(sqldriver.Connector{Engine: engine})
	check(db.Ping())
	if check(engine.Close()); !errors.Is(db.Ping(), streamsql.ErrClosed) {
		t.Error("a closed engine answers")
	}
}
