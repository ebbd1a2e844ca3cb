package planner_test

import (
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
