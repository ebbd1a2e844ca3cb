package postgres_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

const everyType = `CREATE TABLE t (i INT, d DECIMAL(30,2), f DOUBLE, s TEXT, b BOOLEAN, ts TIMESTAMP, day DATE, span INTERVAL, months INTERVAL YEAR TO MONTH,
	j JSON, ints ARRAY<INT>, texts ARRAY<TEXT>, times ARRAY<TIMESTAMP>, prices ARRAY<DECIMAL(8,2)>, r ROW(x INT, y TEXT), m MAP<TEXT, INT>)`

// Each value must come back as it was sent, and be printed as PostgreSQL prints it.
func TestEveryTypeInTextAndBinary(t *testing.T) {
	number := func(text string) (n pgtype.Numeric) {
		must(0, n.Scan(text))
		return n
	}
	instant := time.Date(1999, 12, 31, 23, 59, 58, 250_000_000, time.UTC)
	values := []any{
		int64(math.MinInt64), number("-1234567890123456789012345.50"), 1e-7, "é'\"\\\n", true, instant, time.Date(1960, 2, 29, 0, 0, 0, 0, time.UTC),
		pgtype.Interval{Days: -1, Microseconds: -1_500_000, Valid: true}, pgtype.Interval{Months: -14, Days: 3, Valid: true},
		`{"a":[1,null]}`, []*int64{new(int64(1)), nil}, []string{"", "a b", "NULL", `"`}, []time.Time{instant}, []pgtype.Numeric{number("1.5"), number("2.25")},
		`{"x":1,"y":"z"}`, `{"k":2}`,
	}
	const printed = `-9223372036854775808|-1234567890123456789012345.50|1e-07|é'"\` + "\n" + `|t|1999-12-31 23:59:58.25+00|1960-02-29|-1 days -00:00:01.5|` +
		`-1 years -2 mons +3 days|{"a":[1,null]}|{1,NULL}|{"","a b","NULL","\""}|{"1999-12-31 23:59:58.25+00"}|{1.50,2.25}|{"x":1,"y":"z"}|{"k":2}|`
	insert := "INSERT INTO t VALUES ($1"
	for i := range values[1:] {
		insert += fmt.Sprint(", $", i+2)
	}
	s := start(t)
	conn := s.connect(everyType)
	var columns []string
	for _, field := range must(conn.Prepare(t.Context(), "", "SELECT * FROM t")).Fields {
		columns = append(columns, field.Name)
	}
	rows := [][]any{values, make([]any, len(values))}
	for _, row := range rows {
		s.exec(conn, insert+")", row...)
		s.exec(conn, insert+")", append([]any{pgx.QueryExecModeExec}, row...)...)
	}
	must(conn.CopyFrom(t.Context(), pgx.Identifier{"t"}, columns, pgx.CopyFromRows(rows)))
	for _, format := range []string{"text", "csv", "binary"} {
		var copied strings.Builder
		must(conn.PgConn().CopyTo(t.Context(), &copied, "COPY (SELECT DISTINCT * FROM t) TO STDOUT (FORMAT "+format+")"))
		must(conn.PgConn().CopyFrom(t.Context(), strings.NewReader(copied.String()), "COPY t FROM STDIN (FORMAT "+format+")"))
	}
	s.wantCount(conn, 12, "t")
	s.wantCount(conn, 2, "(SELECT DISTINCT * FROM t)")

	const query = "SELECT * FROM t WHERE b LIMIT 1"
	got := ""
	for _, value := range conn.PgConn().ExecParams(t.Context(), query, nil, nil, nil, nil).Read().Rows[0] {
		got += string(value) + "|"
	}
	if got != printed {
		t.Errorf("got  %s\nwant %s", got, printed)
	}
	decoded := func(format int16) string {
		rows := must(conn.Query(t.Context(), query, pgx.QueryResultFormats{format}))
		row := must(pgx.CollectOneRow(rows, func(row pgx.CollectableRow) ([]any, error) { return row.Values() }))
		row[5], row[12] = row[5].(time.Time).UTC(), row[12].([]any)[0].(time.Time).UTC()
		return fmt.Sprint(row...)
	}
	if text, binary := decoded(pgx.TextFormatCode), decoded(pgx.BinaryFormatCode); text != binary {
		t.Errorf("as text   %s\nas binary %s", text, binary)
	}
}

func TestBatchIsAtomic(t *testing.T) {
	s := start(t)
	conn := s.connect("CREATE TABLE t (n INT PRIMARY KEY)")
	send := func(numbers ...int) error {
		var batch pgx.Batch
		for _, n := range numbers {
			batch.Queue("INSERT INTO t VALUES (6 / $1)", n)
		}
		return conn.SendBatch(t.Context(), &batch).Close()
	}
	for _, numbers := range [][]int{{1, 2, 0}, {1, 0, 2}, {1, 2, 1}} {
		if err := send(numbers...); err == nil || conn.PgConn().TxStatus() != 'I' {
			t.Fatalf("%v gives %v and the status %c", numbers, err, conn.PgConn().TxStatus())
		}
		s.wantCount(conn, 0, "t")
	}
	var batch pgx.Batch
	var seen int
	batch.Queue("INSERT INTO t VALUES (1)")
	batch.Queue("SELECT count(*) FROM t").QueryRow(func(row pgx.Row) error { return row.Scan(&seen) })
	batch.Queue("INSERT INTO t VALUES (2)")
	if err := conn.SendBatch(t.Context(), &batch).Close(); err != nil || seen != 1 {
		t.Fatalf("a read in a batch sees %d rows: %v", seen, err)
	}
	s.wantCount(conn, 2, "t WHERE n = ANY($1) LIMIT $2::INT", []int{1, 2, 3}, 1)
}

func TestCopyIntoLiveStream(t *testing.T) {
	s := start(t)
	conn := s.connect("CREATE STREAM s (n INT, word TEXT)", "CREATE MATERIALIZED VIEW v AS SELECT n % 10 AS digit, count(word) AS words FROM s GROUP BY 1")
	const count = 50_000
	must(conn.CopyFrom(t.Context(), pgx.Identifier{"public", "s"}, []string{"n", "word"}, pgx.CopyFromSlice(count, func(i int) ([]any, error) { return []any{i, "w"}, nil })))
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "%d\t%s\n", i, []string{"w", "", `a\tb`, "w", `"`}[i%5])
	}
	must(conn.PgConn().CopyFrom(t.Context(), strings.NewReader(text.String()), "COPY s FROM STDIN"))
	_, err := conn.PgConn().CopyFrom(t.Context(), strings.NewReader("x\ty\n"+strings.Repeat(text.String(), 20)), "COPY s FROM STDIN")
	wantCode(t, err, "22000")
	s.wantCount(conn, 10, "v WHERE words = $1", 2*count/10)
}

func TestDeclaredTypesShapeTheDescription(t *testing.T) {
	conn := start(t).connect("CREATE STREAM s (at TIMESTAMP, n INT) ORDER BY at").PgConn()
	declared := []uint32{pgtype.Float8OID, pgtype.IntervalOID}
	described := must(conn.Prepare(t.Context(), "", "SUBSCRIBE SELECT n + $1, at - $2 FROM s [RANGE $2] WHERE n = $3", declared))
	got := slices.Clone(described.ParamOIDs)
	for _, field := range described.Fields[len(described.Fields)-2:] {
		got = append(got, field.DataTypeOID)
	}
	if want := ([]uint32{pgtype.Float8OID, pgtype.IntervalOID, pgtype.Int8OID, pgtype.Float8OID, pgtype.TimestamptzOID}); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestChangedColumnsAreNotSentAsTheOldOnes(t *testing.T) {
	s := start(t)
	conn := s.connect("CREATE TABLE t (n INT)")
	described := must(conn.Prepare(t.Context(), "all", "SELECT * FROM t"))
	s.exec(conn, "DROP TABLE t; CREATE TABLE t (n DOUBLE); INSERT INTO t VALUES (1)")
	wantCode(t, conn.PgConn().ExecStatement(t.Context(), described, nil, nil, []int16{1}).Read().Err, "0A000")
}
