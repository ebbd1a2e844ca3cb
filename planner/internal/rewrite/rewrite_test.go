package rewrite

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/contract/tables"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
	"github.com/streamsql/streamsql/parser"
	"github.com/streamsql/streamsql/planner/internal/bind"
	"github.com/streamsql/streamsql/uda"
)

func everyRule(string) bool { return true }

func bound(tb testing.TB, text string) *plan.Script {
	statements, err := parser.Parse(parser.Script{Text: text}, parser.Limits{})
	if err != nil {
		tb.Fatal(err)
	}
	return bind.Script(new(schema.Catalog), plan.Map(statements, func(s parser.Statement) ast.Statement { return s.(ast.Statement) }), bind.Options{Allows: everyRule})
}

// shapes are queries with the columns a and b. Each @ stands for another, each # for a small number, and
// each ~ for a comparison.
var shapes = []string{
	"SELECT a, b FROM @ WHERE a ~ #",
	"SELECT b AS a, a + # AS b FROM @ WHERE b ~ # AND a ~ b",
	"SELECT DISTINCT a, b FROM @",
	"SELECT a, max(b) AS b FROM @ GROUP BY a",
	"SELECT count(*) AS a, min(b) AS b FROM @ WHERE a = #",
	"SELECT a, b FROM @ ORDER BY b, a LIMIT #",
	"SELECT a, b FROM @ UNION ALL SELECT b, a FROM @",
	"SELECT x.a, y.b FROM @ x, @ y WHERE x.b = y.a AND y.b ~ #",
	"SELECT x.a, y.b FROM @ x LEFT JOIN @ y ON x.b = y.a AND x.a ~ #",
	"SELECT a, b FROM @ x WHERE EXISTS (SELECT 1 FROM @ y WHERE y.a = x.b AND x.a ~ #)",
	"SELECT a, b FROM @ WHERE b ~ ALL (SELECT a FROM @)",
	"SELECT a, b FROM @ WHERE a NOT IN (SELECT b FROM @)",
	"SELECT a, r AS b FROM (SELECT a, rank() OVER (PARTITION BY a ORDER BY b) AS r FROM @) WHERE r ~ #",
}

func randomRelation(random *rand.Rand, depth int) string {
	if depth == 0 {
		return "t"
	}
	var text strings.Builder
	for _, r := range shapes[random.IntN(len(shapes))] {
		switch r {
		case '@':
			text.WriteString(randomRelation(random, random.IntN(depth)))
		case '#':
			fmt.Fprint(&text, random.IntN(4))
		case '~':
			text.WriteString([]string{"=", "<>", "<", "<=", ">", ">="}[random.IntN(6)])
		default:
			text.WriteRune(r)
		}
	}
	return "(" + text.String() + ")"
}

func randomScript(random *rand.Rand, queries int) string {
	value := func() string { return []string{"0", "1", "2", "3", "NULL"}[random.IntN(5)] }
	statements := []string{"TABLE t (a INT, b INT)"}
	for range 8 {
		statements = append(statements, fmt.Sprintf("INSERT INTO t VALUES (%s, %s)", value(), value()))
	}
	for range queries {
		statements = append(statements, "SELECT "+[]string{"a", "b", "*"}[random.IntN(3)]+" FROM "+randomRelation(random, 4))
	}
	return strings.Join(statements, ";\n")
}

// printed runs a script on tables, and returns its rows, sorted.
func printed(t *testing.T, text string, optimize bool) (rows []string) {
	script := bound(t, text)
	Script(script, func(string) bool { return optimize }, true)
	machine := uda.New(tables.Host{Poll: func() {}, Emit: func(_ *plan.Statement, row []types.Value) { rows = append(rows, fmt.Sprint(row)) }})
	for _, statement := range script.Setup {
		if fault := machine.Atomically(machine.Compiler().Statement(statement, script.Code)); fault != nil {
			t.Fatalf("%s: %v", text, fault.Err)
		}
	}
	slices.Sort(rows)
	return rows
}

func TestRulesChangeNoRows(t *testing.T) {
	const scripts = 500
	empty := 0
	for seed := range uint64(scripts) {
		text := randomScript(rand.New(rand.NewPCG(seed, 0)), 1)
		want := printed(t, text, false)
		if got := printed(t, text, true); !slices.Equal(got, want) {
			t.Fatalf("%s:\n got %v\nwant %v", text, got, want)
		} else if len(got) == 0 {
			empty++
		}
	}
	if empty > scripts/2 {
		t.Errorf("%d of %d queries give no rows, and so show little", empty, scripts)
	}
}

// Each step passes on the columns c0 to c5, and reads only the one that it names.
func TestOnlyFieldsThatAreReadAreScanned(t *testing.T) {
	steps := []string{
		"SELECT * FROM %s WHERE c%d > 0",
		"SELECT * FROM %s WHERE c%d IN (SELECT n FROM other)",
		"SELECT x.* FROM %s x JOIN other ON c%d = n",
		"SELECT c0, c1, c2, c3, c4, c5 FROM (SELECT *, sum(c%[2]d) OVER (ROWS 2 PRECEDING) AS total FROM %[1]s) WHERE total > 0",
	}
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		from, shown, want := "s", random.IntN(6), make([]bool, 6)
		want[shown] = true
		for range random.IntN(4) {
			read := random.IntN(6)
			from, want[read] = "("+fmt.Sprintf(steps[random.IntN(len(steps))], from, read)+")", true
		}
		text := fmt.Sprintf(`STREAM s (c0 INT, c1 INT, c2 INT, c3 INT, c4 INT, c5 INT) SOURCE 's.csv'; TABLE other (n INT);
			SELECT c%d FROM %s`, shown, from)
		script := bound(t, text)
		Script(script, everyRule, true)
		if s := script.Streams[0]; !slices.Equal(s.Used[s.FirstShown:], want) {
			t.Fatalf("%s:\n got %v\nwant %v", text, s.Used[s.FirstShown:], want)
		}
	}
}

func BenchmarkScript(b *testing.B) {
	text := randomScript(rand.New(rand.NewPCG(1, 0)), 100)
	for b.Loop() {
		b.StopTimer()
		script := bound(b, text)
		b.StartTimer()
		Script(script, everyRule, true)
	}
}
