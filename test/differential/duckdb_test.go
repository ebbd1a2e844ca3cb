package differential

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/app/scripttest"
)

var seeds = flag.Uint64("seeds", 3, "how many times to try every rule, with other operands and rows")

const rowCount = 40

func TestExpressions(t *testing.T) { compareAll(t, rules, 2, "") }

// Rows leave the frame, so this covers retraction too.
func TestAggregates(t *testing.T) {
	compareAll(t, aggregates, 1, " OVER (ORDER BY id ROWS 5 PRECEDING)")
}

// duckDB returns the path of that command, or skips the test.
func duckDB(t *testing.T) string {
	path := os.Getenv("DUCKDB")
	if path == "" {
		t.Skip("set DUCKDB to the path of DuckDB's command")
	}
	return path
}

func compareAll(t *testing.T, rules map[byte]string, depth int, frame string) {
	duckDB(t)
	for seed := range *seeds {
		random := rand.New(rand.NewPCG(seed, 15))
		var exprs []expr
		for _, sort := range slices.Sorted(maps.Keys(rules)) {
			for _, rule := range split(rules[sort]) {
				e := expand(random, sort, rule, int(seed)%(depth+1))
				if e.ours += frame; strings.Contains(e.theirs, " FRAME") {
					e.theirs = strings.Replace(e.theirs, " FRAME", frame, 1)
				} else {
					e.theirs += frame
				}
				exprs = append(exprs, e)
			}
		}
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { compare(t, exprs, randomRows(random, rowCount)) })
	}
}

func compare(t *testing.T, exprs []expr, rows string) {
	var ours, theirs string
	for i, e := range exprs {
		ours, theirs = fmt.Sprintf("%s,\n%s AS c%d", ours, e.ours, i), fmt.Sprintf("%s,\n%s AS c%d", theirs, e.theirs, i)
	}
	fill := "; INSERT INTO r VALUES " + rows + "; SELECT id"
	duckdb := exec.CommandContext(t.Context(), duckDB(t), "-bail", "-jsonlines")
	duckdb.Stdin = strings.NewReader("SET threads = 1; CREATE TABLE r " + columns + fill + theirs + " FROM r ORDER BY id;")
	output, err := duckdb.CombinedOutput()
	if err != nil {
		t.Fatalf("DuckDB: %v\n%s", err, output)
	}
	want := decode(t, output)
	for mode, args := range map[string][]string{
		"table":  {"-e", "CREATE TABLE r " + columns + fill + ours + " FROM r ORDER BY id"},
		"stream": {"-e", "CREATE STREAM r " + columns + " ORDER BY id" + fill + ours + " FROM r", "--batch-size", "1"},
	} {
		outcome := scripttest.Command(t.Context(), "", append([]string{"run", "--format", "jsonl"}, args...)...)
		got := decode(t, []byte(outcome.Stdout))
		if len(got) != rowCount || len(want) != rowCount {
			t.Fatalf("on a %s there are %d rows, and DuckDB has %d\n%s", mode, len(got), len(want), outcome.Stderr)
		}
		for i, e := range exprs {
			for id, name := 0, fmt.Sprint("c", i); id < rowCount; id++ {
				if a, b := got[id][name], want[id][name]; !same(e.sort, a, b) {
					t.Errorf("on a %s, %s is %#v, and in DuckDB %#v, for (%d,%s", mode, e.ours, a, b, id, row(rows, id))
					break
				}
			}
		}
	}
}

func row(rows string, id int) string {
	_, rest, _ := strings.Cut(rows, fmt.Sprintf("(%d,", id))
	return rest[:strings.IndexByte(rest, ')')+1]
}

func decode(t *testing.T, lines []byte) (rows []map[string]any) {
	decoder := json.NewDecoder(bytes.NewReader(lines))
	for decoder.UseNumber(); decoder.More(); {
		var row map[string]any
		if err := decoder.Decode(&row); err != nil {
			t.Fatalf("%v in\n%.1000s", err, lines)
		}
		rows = append(rows, row)
	}
	return rows
}

// same compares values, not their spellings. A DOUBLE may differ by the errors of rounding.
func same(sort byte, ours, theirs any) bool {
	if ours == nil || theirs == nil {
		return ours == theirs
	}
	a, b := fmt.Sprint(ours), fmt.Sprint(theirs)
	switch sort {
	case 'm', 'f':
		x, xErr := strconv.ParseFloat(a, 64)
		y, yErr := strconv.ParseFloat(b, 64)
		return xErr == nil && yErr == nil && (x == y || sort == 'f' && math.Abs(x-y) <= 1e-9*max(1, math.Abs(y)))
	case 't':
		if a = strings.TrimSuffix(strings.Replace(a, "T", " ", 1), "Z"); strings.Contains(a, ".") {
			a = strings.TrimRight(a, "0")
		}
	}
	return a == b
}
