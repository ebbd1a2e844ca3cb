package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/streamsql/streamsql"
)

// converse runs each statement in one engine, and returns what its queries give, its warnings and its errors.
func converse(t *testing.T, options streamsql.Options, statements ...string) string {
	t.Helper()
	var out strings.Builder
	firstLine := func(text string) { fmt.Fprintln(&out, strings.Split(text, "\n")[0]) }
	options.Warn = firstLine
	engine, err := streamsql.Open(options)
	if err != nil {
		t.Fatal(err)
	}
	defer engine.Close()
	var all []*streamsql.Query
	for _, sql := range statements {
		queries, err := engine.Start(t.Context(), streamsql.Text("sql", sql))
		if err != nil {
			firstLine(err.Error())
		}
		for _, q := range queries {
			if !q.Live() {
				if err := q.Wait(); err != nil {
					firstLine(err.Error())
				}
			}
		}
		if err := engine.Sync(t.Context()); err != nil {
			t.Fatal(err)
		}
		all = append(all, queries...)
		for _, q := range all {
			for row := range q.Ready() {
				fmt.Fprintln(&out, q.ID(), row.Values())
			}
		}
	}
	for _, q := range all {
		if q.Stop(); q.Live() && q.Wait() != nil {
			firstLine(q.Wait().Error())
		}
	}
	return out.String()
}

func TestEngineStatements(t *testing.T) {
	const stream = "CREATE STREAM s (t INT, v INT) ORDER BY t"
	const events = "'nexmark:bid?events=100'"
	for _, test := range []struct {
		name       string
		statements []string
		want       string
	}{
		{"a window closes when time is advanced",
			[]string{stream, "SELECT sum(v) FROM s [TUMBLE 10]", "INSERT INTO s VALUES (1, 2), (3, 4)", "SELECT 'now'", "ADVANCE TO 10"},
			"2 [now]\n1 [6]\n"},
		{"a script's rows reach its own queries",
			[]string{stream + "; INSERT INTO s VALUES (1, 2); SELECT v FROM s"}, "1 [2]\n"},
		{"rows that no query reads draw a warning",
			[]string{stream, "INSERT INTO s VALUES (1, 2)"}, "sql:1:1: no query reads s, and a stream keeps no rows\n"},
		{"a late row is refused after those before it",
			[]string{stream, "SELECT v FROM s", "INSERT INTO s VALUES (5, 1), (4, 2), (6, 3)"}, "sql:1: the row is late: t = 4 comes after 5\n1 [1]\n"},
		{"a derived stream runs from its declaration",
			[]string{stream, "CREATE STREAM d AS SELECT sum(v) OVER (ROWS UNBOUNDED PRECEDING) AS n FROM s", "INSERT INTO s VALUES (1, 2)", "SELECT n FROM d", "INSERT INTO s VALUES (2, 3)"},
			"2 [5]\n"},
		{"two queries feed one stream in time order",
			[]string{stream, "CREATE STREAM r (t INT, v INT) ORDER BY t; CREATE STREAM both_ (v INT)", "INSERT INTO both_ SELECT v FROM s", "INSERT INTO both_ SELECT v FROM r",
				"SELECT v FROM both_", "INSERT INTO s VALUES (2, 20)", "INSERT INTO r VALUES (1, 10)", "ADVANCE TO 5"},
			"3 [10]\n3 [20]\n"},
		{"a change to a table is seen by later rows only",
			[]string{stream, "CREATE TABLE n (v INT, w TEXT) AS VALUES (1, 'a')", "SELECT w FROM s JOIN n USING (v)", "INSERT INTO s VALUES (1, 1)", "UPDATE n SET w = 'b'", "INSERT INTO s VALUES (2, 1)"},
			"1 [a]\n1 [b]\n"},
		{"a query fills a table that others read",
			[]string{stream, "CREATE TABLE n (v INT)", "INSERT INTO n SELECT v FROM s", "INSERT INTO s VALUES (1, 7)", "SELECT * FROM n"}, "2 [7]\n"},
		{"each query on a source reads it from the start, with its feeders",
			[]string{"CREATE STREAM bid (auction INT) SOURCE " + events, "CREATE STREAM d (n INT)", "INSERT INTO d SELECT 1 FROM bid LIMIT 1", "SELECT * FROM d", "SELECT n + 1 FROM d"},
			"1 [1]\n2 [2]\n"},
		{"a stream of values can be read twice",
			[]string{"CREATE STREAM c (n INT) AS VALUES (4)", "SELECT * FROM c", "SELECT * FROM c"}, "1 [4]\n2 [4]\n"},
		{"a name is replaced in the middle of a script",
			[]string{"CREATE VIEW v AS SELECT 1; SELECT * FROM v; CREATE OR REPLACE VIEW v AS SELECT 2; CREATE VIEW IF NOT EXISTS v AS SELECT 3; SELECT * FROM v; DROP v; SELECT * FROM v"},
			"sql:1:163: unknown stream or table v\n1 [1]\n2 [2]\n"},
		{"what is in use cannot be dropped",
			[]string{stream, "SELECT v FROM s", "DROP STREAM s", "CREATE TABLE a (n INT); CREATE VIEW b AS SELECT n FROM a", "DROP TABLE a", "DROP VIEW a"},
			"s is in use by query 1\nsql:1:12: b depends on what this takes away: at sql:1:56, unknown stream or table a\nsql:1:11: a is no view\n"},
		{"a script that fails declares nothing",
			[]string{"CREATE TABLE a (n INT); INSERT INTO a SELECT 1 / 0", "CREATE TABLE a (n INT); SELECT count(*) FROM a"}, "sql:1:48: division by zero\n1 [0]\n"},
	} {
		if got := converse(t, streamsql.Options{}, test.statements...); got != test.want {
			t.Errorf("%s: got\n%swant\n%s", test.name, got, test.want)
		}
	}
}
