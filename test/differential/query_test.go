package differential

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/app/scripttest"
)

// grammar gives the forms that each {symbol} can take. The inputs are p (a, b, c) and q (a, d, e). An order that
// picks rows covers all that is selected, since the engines may settle ties differently.
var grammar = map[string][]string{
	"query": {
		"SELECT a, b, c, grouping(a, c), {aggregate}, {aggregate} FROM p WHERE {test} GROUP BY {sets}",
		"SELECT * FROM (SELECT a, b, c, {aggregate} AS n FROM p GROUP BY {sets} HAVING grouping(b) = {bit}) WHERE {test}",
		"SELECT a, b, c, rank() OVER (PARTITION BY grouping(a) ORDER BY count(*)) FROM p GROUP BY {sets}",
		"SELECT {value} AS x, {p}, {aggregate} FROM p WHERE {test} GROUP BY ALL",
		"SELECT DISTINCT ON ({p}) a, b, c FROM p WHERE {test} ORDER BY {order}",
		"SELECT DISTINCT ON ({p}, {p} + 1) a, b, c FROM p ORDER BY {order} {limit}",
		"SELECT a, b, c FROM p WHERE {test} ORDER BY {order} {limit}",
		"SELECT * FROM (SELECT * FROM p ORDER BY {order} {limit}) WHERE {test}",
		"SELECT * EXCLUDE (b) REPLACE ({value} AS c), {value} AS x, x * 2 AS y, x + y FROM p",
		"SELECT a, b, c, {test} FROM p",
		"SELECT a, b, c, {search} FROM p",
		"SELECT * FROM p WHERE {search}",
		"SELECT * FROM p NATURAL {kind} JOIN q",
		"SELECT a, b, c FROM p NATURAL {kind} JOIN (SELECT d AS c, a FROM q) x WHERE {test}",
		"SELECT * FROM p, LATERAL ({lateral}) x",
		"SELECT * FROM p LEFT JOIN LATERAL ({lateral}) x ON true WHERE {test}",
		"SELECT * FROM p, LATERAL ({lateral}) x (y), LATERAL (SELECT count(*) FROM q WHERE d < y + b) z",
		"SELECT * FROM p, generate_series({p}, {p}, {step}) AS g (i)",
		"SELECT a, (WITH RECURSIVE r (n) AS (SELECT b UNION SELECT (n * {digit} + c) % 7 FROM r) SELECT sum(n) FROM r) FROM p",
		"WITH RECURSIVE r (n, depth) AS (SELECT {digit}, 0 {union} SELECT e, depth + 1 FROM r JOIN edge ON d = n WHERE depth < 3) SELECT * FROM r, p WHERE n = a",
	},
	"sets": {
		"ROLLUP (a, b, c)", "CUBE (a, b, c)", "a, ROLLUP (b), CUBE (c)", "ROLLUP ((a, b), c)", "c, CUBE ({p}, (a, b))",
		"GROUPING SETS ((a, b, c), ({p}), (), ())", "GROUPING SETS (ROLLUP (a, b), (c, {p}))",
	},
	"aggregate": {"count(*)", "sum({value})", "min({p})", "count(DISTINCT {p})", "max({p}) FILTER (WHERE {test})"},
	"test": {
		"true", "{p} IS NULL", "{p} {op} {value}", "{p} {op} {value}",
		"({p}, {p}) {op} ({p}, {digit})", "({p}, {p}) IS {not} DISTINCT FROM ({p}, {digit})",
	},
	"search": {"(b, c) {not} IN (SELECT d, e FROM q WHERE {link})", "{not} (c, {digit}) IN (SELECT a, d FROM q WHERE true)"},
	"lateral": {
		"SELECT d FROM q WHERE {link}", "SELECT d + b AS s FROM q WHERE {link}", "SELECT sum(e) + c AS s FROM q WHERE {link}",
		"SELECT e FROM q WHERE {link} ORDER BY e DESC NULLS LAST {limit}", "SELECT DISTINCT e FROM q WHERE {link}",
		"SELECT count(*) AS s FROM q WHERE {link} GROUP BY ROLLUP (e, d) HAVING count(*) > 0", "SELECT b + c AS s WHERE {test}",
	},
	"link":      {"q.a = p.a", "d {op} b", "q.a = p.a AND e {op} c", "d > {digit}"},
	"order":     {"a {direction}, b {direction}, c {direction}", "c {direction}, a {direction}, b {direction}"},
	"direction": {"NULLS FIRST", "NULLS LAST", "DESC NULLS FIRST", "DESC NULLS LAST"},
	"limit":     {"LIMIT {digit} OFFSET {digit}", "OFFSET 2", "OFFSET 1 ROW FETCH NEXT 2 ROWS ONLY"}, // DuckDB 1.5.1 gives no rows for OFFSET 0 alone.
	"value":     {"{p}", "{p} + {p}", "coalesce({p}, {digit})"},
	"kind":      {"", "LEFT", "RIGHT", "FULL"},
	"union":     {"UNION", "UNION ALL"},
	"op":        {"=", "<>", "<", "<=", ">", ">="},
	"not":       {"", "NOT"},
	"p":         {"a", "b", "c"},
	"step":      {"1", "2", "-1"},
	"digit":     {"0", "1", "2", "3"},
	"bit":       {"0", "1"},
}

var symbol = regexp.MustCompile(`\{\w+\}`)

func derive(random *rand.Rand, form string) string {
	return symbol.ReplaceAllStringFunc(form, func(name string) string {
		return derive(random, pick(random, grammar[strings.Trim(name, "{}")]...))
	})
}

func smallRows(random *rand.Rand) string {
	rows := "VALUES ({digit}, {digit}, {digit})" + strings.Repeat(", ({digit}, {digit}, {digit})", random.IntN(9))
	return strings.ReplaceAll(derive(random, rows), "3", "NULL")
}

// definitions spell comparisons of rows as the standard defines them, since DuckDB takes a NULL in a row for a value.
var definitions = [][2]string{
	{`ROW = ROW`, "($1 = $3 AND $2 = $4)"},
	{`ROW <> ROW`, "($1 <> $3 OR $2 <> $4)"},
	{`ROW ([<>])(=?) ROW`, "($1 $3 $5 OR $1 = $5 AND $2 $3$4 $6)"},
	{
		`ROW (NOT )? ?IN \(SELECT (\w), (\w) (FROM [^)]*)\)`,
		"$3 (SELECT CASE WHEN bool_or(m) THEN true WHEN bool_or(m IS NULL) THEN NULL ELSE false END FROM (SELECT $1 = $4 AND $2 = $5 AS m $6))",
	},
}

func forDuckDB(script string) string {
	for _, definition := range definitions {
		script = regexp.MustCompile(strings.ReplaceAll(definition[0], "ROW", `\((\w), (\w)\)`)).ReplaceAllString(script, definition[1])
	}
	return strings.ReplaceAll(script, "KIND", "TABLE")
}

func sortedLines(text string) []string { return slices.Sorted(strings.Lines(text)) }

// TestQueries runs generated queries on tables, and on streams whose final rows must be the same.
func TestQueries(t *testing.T) {
	const separator = "end of result\n"
	duckdb, count := duckDB(t), 100*int(*seeds)
	var scripts []string
	var all strings.Builder
	for seed := range uint64(count) {
		random := rand.New(rand.NewPCG(seed, 0))
		query, p, q := derive(random, "{query}"), smallRows(random), smallRows(random)
		script := fmt.Sprintf(`CREATE KIND p (a INT, b INT, c INT); INSERT INTO p %s; CREATE KIND q (a INT, d INT, e INT); INSERT INTO q %s;
			CREATE TABLE edge (a INT, d INT, e INT); INSERT INTO edge %[2]s; %s;`, p, q, query)
		scripts = append(scripts, script)
		fmt.Fprintf(&all, "BEGIN; %s ROLLBACK;\n.print %s", forDuckDB(script), separator)
	}
	command := exec.CommandContext(t.Context(), duckdb, "-csv", "-noheader", "-nullvalue", "", "-bail", "-no-init")
	command.Stdin = strings.NewReader(all.String())
	output, err := command.CombinedOutput()
	results := strings.Split(string(output), separator)
	if err != nil || len(results) != count+1 {
		t.Fatalf("%v after %d queries: %s", err, len(results)-1, results[len(results)-1])
	}
	for seed, script := range scripts {
		want := sortedLines(results[seed])
		for _, kind := range []string{"TABLE", "STREAM"} {
			script := strings.ReplaceAll(script, "KIND", kind)
			got := scripttest.Command(t.Context(), "", "run", "--no-header", "--final", "-e", script)
			if !slices.Equal(sortedLines(got.Stdout), want) || got.Status != 0 {
				t.Errorf("seed %d: %s\n%s\nDuckDB gives:\n%s", seed, script, got, results[seed])
			}
		}
	}
}
