package planview_test

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/planview"
)

const odd = "\"]; click q1n0 <b>`x`</b> #35; %%{init}%% $$ *_ [a](b) direction LR \x1b\u009b\u202e\nend"

// run returns a query that has ended.
func run(t *testing.T, sql string) planview.Query {
	t.Helper()
	engine, err := streamsql.Open(streamsql.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer engine.Close()
	query, err := engine.Query(t.Context(), sql)
	if err == nil {
		err = query.Wait()
	}
	if err != nil {
		t.Fatal(err)
	}
	return planview.Query{Plan: query.Plan(), Measured: query.Operators()}
}

const oddQuery = "SELECT a FROM t WHERE a <> '" + odd + "'"

func runOdd(t *testing.T) planview.Query {
	return run(t, "TABLE t (a TEXT); INSERT INTO t VALUES ('x'), ('y'), ('"+odd+"'); "+oddQuery)
}

func TestMermaidLabelsStayText(t *testing.T) {
	diagram := planview.Mermaid.Queries(runOdd(t))
	plain := regexp.MustCompile(`^(flowchart TD|  subgraph q1 \["Query 1"\]|  end|    q1n\d --> q1n\d|    q1n\d\["([\w ,.()\[\]=+/'-]|#\d+;)*<br>rows \d"\])\n$`)
	for line := range strings.Lines(diagram) {
		if !plain.MatchString(line) {
			t.Errorf("the line %q has more than text", line)
		}
	}
	if !strings.Contains(diagram, "#60;b#62;#96;x#96;") || !strings.Contains(diagram, "[a]#40;b) direction#32;LR") {
		t.Errorf("the text is not escaped:\n%s", diagram)
	}
}

func TestJSONReadsBack(t *testing.T) {
	type operator struct {
		Kind   string
		Inputs []int
		Rows   int
	}
	var got struct {
		Queries []struct {
			Text      string
			Operators []operator
		}
	}
	text := planview.JSON.Queries(runOdd(t))
	if err := json.Unmarshal([]byte(text), &got); err != nil || strings.ContainsAny(text, "\x1b\u009b\u202e") {
		t.Fatalf("got %q and %v", text, err)
	}
	want := []operator{{"Filter", []int{1}, 2}, {"ScanTable", nil, 3}}
	same := func(a, b operator) bool {
		return a.Kind == b.Kind && a.Rows == b.Rows && slices.Equal(a.Inputs, b.Inputs)
	}
	if query := got.Queries[0]; query.Text != oddQuery || !slices.EqualFunc(query.Operators, want, same) {
		t.Errorf("got %+v, want %v", query, want)
	}
}

func TestSharedOperatorsAreWrittenOnce(t *testing.T) {
	query := run(t, `STREAM b (price INT) SOURCE 'nexmark:bid?events=50';
		WITH c AS (SELECT price, count(*) AS n FROM b [ROWS 5] GROUP BY price) SELECT x.n FROM c x JOIN c y ON x.price = y.price AND x.n = y.n`)
	shared := slices.ContainsFunc(query.Tree(), func(line planview.Line) bool { return strings.HasSuffix(line.Text, "shared with the one above") })
	if diagram := planview.Mermaid.Queries(query); !shared || strings.Count(diagram, "Aggregate") != 1 {
		t.Errorf("got %v and\n%s", query.Tree(), diagram)
	}
}
