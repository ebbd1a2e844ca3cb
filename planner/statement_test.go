package planner_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/parser"
	"github.com/streamsql/streamsql/planner"
)

func TestStatementsSayWhatTheyReadAndWrite(t *testing.T) {
	statements, err := parser.Parse(parser.Script{Name: "s.sql", Text: `
		CREATE STREAM bid (ts INT, item INT, price INT, note TEXT) ORDER BY ts;
		CREATE TABLE item (id INT, name TEXT, tax INT);
		CREATE TABLE seen (id INT);
		CREATE VIEW gross AS SELECT ts, name, price + tax AS price FROM bid JOIN item ON item = id WHERE note <> '';
		AGGREGATE fresh (x INT) : INT { INSERT INTO RETURN SELECT x WHERE x NOT IN (SELECT id FROM seen); INSERT INTO seen VALUES (x); };
		UPDATE item SET tax = 1;
		CREATE STREAM firsts AS SELECT fresh(item) FROM bid;
		SELECT window_end, name, max(price), count(*) FROM gross [TUMBLE 10] GROUP BY name
		UNION ALL SELECT ts, note, 0, 0 FROM bid [TUMBLE 10]`}, parser.Limits{})
	if err != nil {
		t.Fatal(err)
	}
	for _, unoptimized := range []bool{false, true} {
		plan, err := planner.Build(nil, statements, planner.Options{Unoptimized: unoptimized})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, s := range plan.Statements() {
			got = append(got, fmt.Sprint(s.Kind, s.Reads, s.Writes))
		}
		got = append(got, fmt.Sprint(plan.Queries()[1].Lineage()))
		if got, want := strings.Join(got, "\n"), `CREATE STREAM[] [bid]
CREATE TABLE[] [item]
CREATE TABLE[] [seen]
CREATE VIEW[] [gross]
CREATE AGGREGATE[] [fresh]
UPDATE[item] [item]
CREATE STREAM[bid seen] [firsts seen]
SELECT[bid item] []
[[{bid ts}] [{item name} {bid note}] [{bid price} {item tax}] []]`; got != want {
			t.Errorf("got\n%s", got)
		}
	}
}

func TestParametersGetTheTypesThatTheirUsesAskFor(t *testing.T) {
	const declared = "CREATE TABLE t (n INT, at TIMESTAMP, x DOUBLE, tags TEXT[]); CREATE STREAM s (n INT, b BOOLEAN);"
	for sql, want := range map[string]string{
		"SELECT $1, x + $2 FROM t WHERE at > $4 LIMIT $3":  "TEXT DOUBLE INT TIMESTAMP",
		"INSERT INTO t VALUES ($1, $2, $3, $4)":            "INT TIMESTAMP DOUBLE ARRAY<TEXT>",
		"INSERT INTO s (b, n) VALUES ($1, $2), ($3, $4)":   "BOOLEAN INT BOOLEAN INT",
		"SELECT ntile($1) OVER (ORDER BY n) FROM t":        "INT",
		"UPDATE t SET x = $1 WHERE n IN ($2, $3) OR $4":    "DOUBLE INT INT BOOLEAN",
		"SELECT upper($1), $2::DATE FROM s WHERE n = $3+1": "TEXT DATE INT",
	} {
		statements, err := parser.Parse(parser.Script{Text: declared + sql, Unbound: true}, parser.Limits{})
		if err != nil {
			t.Fatal(err)
		}
		plan, err := planner.Build(nil, statements, planner.Options{})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, parameter := range plan.Parameters() {
			got = append(got, fmt.Sprint(parameter.Type))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", sql, got, want)
		}
	}
}

func TestFaultsHaveCodes(t *testing.T) {
	for sql, want := range map[string]string{
		"SELECT FROM;":                       "42601",
		"SELECT 1 FROM u; SELECT m FROM t":   "42P01 42703",
		"SELECT f(n) FROM t; SELECT n":       "42883 42703",
		"SELECT upper(n, n) FROM t":          "42883",
		"SELECT n FROM t a, t b":             "42702",
		"CREATE TABLE t (n INT)":             "42710",
		"SELECT n FROM t WHERE n":            "42804",
		"SELECT n, count(*) FROM t":          "42803",
		"SELECT sum(n) OVER w FROM t":        "42704",
		"SELECT n FROM t [NOW]":              "42000",
		"SELECT " + strings.Repeat("(", 300): "54000",
	} {
		statements, err := parser.Parse(parser.Script{Text: "CREATE TABLE t (n INT);" + sql}, parser.Limits{})
		if err == nil {
			_, err = planner.Build(nil, statements, planner.Options{})
		}
		var got []string
		for fault, ok := errors.AsType[*parser.Error](err); ok; fault, ok = errors.AsType[*parser.Error](fault.Next) {
			got = append(got, fault.Code)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%.40s: got %v, want %s", sql, got, want)
		}
	}
}

func TestParametersStayUnboundAfterAFault(t *testing.T) {
	_, err := parser.Parse(parser.Script{Text: "SELECT FROM; SELECT $1", Unbound: true}, parser.Limits{})
	if fault, ok := errors.AsType[*parser.Error](err); !ok || fault.Next != nil {
		t.Errorf("got %v, want one fault", err)
	}
}
