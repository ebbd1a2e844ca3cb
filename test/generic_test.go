package test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	"github.com/streamsql/streamsql"
)

// A statement that a session repeats gets a generic plan, unless the engine is Unoptimized. That must not show.
func TestRepeatedStatements(t *testing.T) {
	const declarations = `CREATE STREAM s (n INT, price DECIMAL(6, 2), x DOUBLE, name TEXT DEFAULT 'none', at TIMESTAMP);
		CREATE MATERIALIZED VIEW v AS SELECT n, price, x, name, at, count(*) AS copies FROM s GROUP BY n, price, x, name, at;
		CREATE MATERIALIZED VIEW total AS SELECT count(*) AS n FROM s;
		CREATE TABLE t (n INT, name TEXT); INSERT INTO t VALUES (1, 'one'), (2, '2')`
	statements := []string{
		"INSERT INTO s (n) VALUES (?)", "INSERT INTO s (price, at) VALUES (?, now())", "INSERT INTO s (x, name) VALUES (?, DEFAULT), (?, 'b')",
		"INSERT INTO s (name) VALUES (?)", "INSERT INTO s (at) VALUES (?)", "INSERT INTO s (n) VALUES (CAST(? AS INT) + 1)",
		"INSERT INTO s (n) SELECT n FROM t WHERE n = ?", "INSERT INTO t VALUES (3, ?)",
		"SELECT * FROM v WHERE n = ? ORDER BY ALL", "SELECT count(*) FROM v WHERE price >= ?", "SELECT count(*) FROM v WHERE x BETWEEN ? AND 2",
		"SELECT name FROM v WHERE name < ? GROUP BY name ORDER BY 1", "SELECT count(*) FROM v WHERE at = ? OR at > now()",
		"SELECT n, n = ? FROM t ORDER BY 1, 2", "SELECT round(1.2345, ?)", "SELECT n FROM t ORDER BY n LIMIT ?", "SELECT 1 / (n - 1) FROM t WHERE n = ?",
		"SELECT (SELECT n FROM total), count(*) FROM t JOIN v USING (n) WHERE t.name <> ?", "SELECT n FROM t GROUP BY n HAVING count(*) > ?",
		"SELECT (SELECT sum(copies) FROM v WHERE n < ?)", "SELECT CAST(? AS INTERVAL)", "SELECT count(*) FROM t WHERE n = ? AND false",
	}
	literals := []string{"1", "2", "-1", "1.50", "-0.125", "1000.", "1e0", "9223372036854775808", "-9223372036854775808", "'2'", "'it''s'", "'2026-01-01'", "'1 month'", "NULL"}
	values := []any{1, 2, 1.5, math.NaN(), decimal.New(25, -1), "2", " 1 ", "x", "2026-01-01", true, nil, (*string)(nil), time.Unix(0, 0), time.Second, []int{1}}
	var sessions [2]*streamsql.Session
	for i := range sessions {
		engine, err := streamsql.Open(streamsql.Options{Unoptimized: i == 0, Now: func() time.Time { return time.Unix(1767225600, 0) }})
		noError(t, err)
		defer engine.Close()
		noError(t, engine.Exec(t.Context(), declarations))
		sessions[i] = engine.Session()
	}
	compare := func(sql string, args ...any) {
		if want, got := answerOf(t, sessions[0], sql, args), answerOf(t, sessions[1], sql, args); got != want {
			t.Errorf("%s with %v gave\n%s\nand not\n%s", sql, args, got, want)
		}
	}
	for range 3 {
		for _, statement := range statements {
			for _, literal := range literals {
				compare(strings.ReplaceAll(statement, "?", literal))
			}
			for _, value := range values {
				compare(strings.ReplaceAll(statement, "?", "$1"), value)
			}
		}
	}
}

func answerOf(t *testing.T, session *streamsql.Session, sql string, args []any) string {
	result, err := session.Run(t.Context(), sql, args...)
	if err != nil {
		return err.Error()
	}
	answer := fmt.Sprintln(result.Kind, result.Rows, result.Rejected, result.Warnings)
	if result.Query != nil {
		answer += fmt.Sprintln(result.Query.Columns())
		for row, err := range result.Query.Rows() {
			noError(t, err)
			answer += spellValues(row) + "\n"
		}
	}
	return answer
}

func TestRepeatedStatementIsNotPlannedAgain(t *testing.T) {
	allocations := func(options streamsql.Options) float64 {
		engine, err := streamsql.Open(options)
		noError(t, err)
		defer engine.Close()
		noError(t, engine.Exec(t.Context(), "CREATE STREAM s (k INT); CREATE MATERIALIZED VIEW v AS SELECT k, count(*) FROM s GROUP BY k"))
		session, k := engine.Session(), 0
		return testing.AllocsPerRun(100, func() {
			k++
			answerOf(t, session, fmt.Sprintf("INSERT INTO s VALUES (%d)", k), nil)
			if answer := answerOf(t, session, "SELECT * FROM v WHERE k = $1", []any{k}); !strings.HasSuffix(answer, fmt.Sprintln(k, 1)) {
				t.Fatal(answer)
			}
		})
	}
	if generic, plain := allocations(streamsql.Options{}), allocations(streamsql.Options{Unoptimized: true}); generic > plain/4 {
		t.Errorf("the statements make %v allocations, and %v when each is planned", generic, plain)
	}
}
