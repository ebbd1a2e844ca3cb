package test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/streamsql/streamsql"
)

func runOnJSON(t testing.TB, path, script string, options streamsql.Options) {
	t.Helper()
	options.AllowFiles = true
	if _, err := streamsql.Run(t.Context(), options, streamsql.Text("q.sql", strings.ReplaceAll(script, "FILE", path))); err != nil {
		t.Fatal(err)
	}
}

func writeJSON(t testing.TB, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestNestedTypesFitRecordsBeyondTheSample(t *testing.T) {
	const usual = `{"id":0,"r":{"a":1,"e":{},"xs":[]}}` + "\n"
	for _, late := range []string{
		`{"a":1,"e":{},"xs":[],"new":2}`, `{"a":1.5,"e":{},"xs":[]}`, `{"a":"1","e":{},"xs":[]}`, `{"a":1,"e":{},"xs":[1]}`, `[1]`, `"word"`,
	} {
		var out strings.Builder
		path := writeJSON(t, filepath.Join(t.TempDir(), "s.jsonl"), strings.Repeat(usual, 35_000)+`{"id":1,"r":`+late+"}\n")
		runOnJSON(t, path, "SELECT r FROM 'FILE' WHERE id = 1", streamsql.Options{Stdout: &out, Format: "jsonl"})
		if want := `{"r":` + late + "}\n"; out.String() != want {
			t.Errorf("got %s, want %s", &out, want)
		}
	}
}

func TestAResumedRunKeepsItsNestedColumns(t *testing.T) {
	const first, second = `{"t":1,"r":{"a":[1],"b":{"c":"x"}}}` + "\n", `{"t":2,"r":{"a":[2],"new":1}}` + "\n"
	for query, want := range map[string]string{
		"r.a[1] AS n, r":               `{"n":2,"r":{"a":[2],"b":null}}`,
		"r":                            `{"r":{"a":[2],"new":1}}`,
		"json_value(r, '$.new') AS it": `{"it":"1"}`,
	} {
		dir, out := t.TempDir(), new(strings.Builder)
		for _, text := range []string{first, first + second} {
			out.Reset()
			runOnJSON(t, writeJSON(t, filepath.Join(dir, "s.jsonl"), text), "CREATE STREAM s ORDER BY t SOURCE 'FILE'; SELECT "+query+" FROM s",
				streamsql.Options{Stdout: out, Format: "jsonl", State: filepath.Join(dir, "state"), StopAtEnd: true})
		}
		if out.String() != want+"\n" {
			t.Errorf("%s gives %s, not %s", query, out, want)
		}
	}
}

func TestGoFunctionsTakeAndGiveNestedValues(t *testing.T) {
	type line struct {
		SKU      string
		UnitCost int
	}
	var out strings.Builder
	costs := streamsql.Scalar("costs", func(lines []line) map[string]int { return map[string]int{lines[0].SKU: lines[0].UnitCost} })
	runOnJSON(t, "", "SELECT costs([{unit_cost: 3, sku: 'tea'}])['tea'] AS n", streamsql.Options{Stdout: &out, Format: "csv", Functions: []streamsql.Function{costs}})
	if out.String() != "n\n3\n" {
		t.Errorf("got %s", &out)
	}
}

// BenchmarkNestedField reads the same value from the top of a record, and from an object in it.
func BenchmarkNestedField(b *testing.B) {
	const customer = `"name":"Customer %[1]d","street":"%[1]d Long Road","city":"City %[2]d","zip":%[1]d`
	for _, c := range [][4]string{
		{"flat", customer, "name TEXT, street TEXT, city TEXT, zip INT", "city"},
		{"nested", `"customer":{` + customer + "}", "customer ROW(name TEXT, street TEXT, city TEXT, zip INT)", "customer.city"},
	} {
		var text strings.Builder
		for i := range 200_000 {
			fmt.Fprintf(&text, `{"id":%[1]d,`+c[1]+`,"total":12.5}`+"\n", i, i%100)
		}
		path := writeJSON(b, filepath.Join(b.TempDir(), "s.jsonl"), text.String())
		b.Run(c[0], func(b *testing.B) {
			for b.Loop() {
				runOnJSON(b, path, "CREATE STREAM s (id INT, "+c[2]+") SOURCE 'FILE'; SELECT id, "+c[3]+" FROM s", streamsql.Options{Stdout: io.Discard, Workers: 1})
			}
		})
	}
}

func TestNestedStateResumesAfterAnyRecord(t *testing.T) {
	const script = `CREATE STREAM s (t INT, r ROW(k TEXT, xs INT[]), j JSON) ORDER BY t SOURCE 'FILE';
		SELECT ISTREAM(a.r, array_agg(DISTINCT x), map_agg(a.t, b.j), min(b.r)) FROM s [RANGE 4] a JOIN s [ROWS 3] b ON a.j = b.j, UNNEST(a.r.xs) AS x GROUP BY a.r`
	var records string
	var whole, resumed strings.Builder
	dir := t.TempDir()
	for i := range 8 {
		records += fmt.Sprintf(`{"t":%d,"r":{"k":"\u0000%d","xs":[%d,0,null]},"j":{"n":[%d]}}`+"\n", i, i%2, i%3, i%2)
		runOnJSON(t, writeJSON(t, filepath.Join(dir, "s.jsonl"), records), script,
			streamsql.Options{Stdout: &resumed, Format: "jsonl", State: filepath.Join(dir, "state"), StopAtEnd: true})
	}
	runOnJSON(t, filepath.Join(dir, "s.jsonl"), script, streamsql.Options{Stdout: &whole, Format: "jsonl", State: filepath.Join(dir, "other"), StopAtEnd: true})
	if resumed.String() != whole.String() || strings.Count(whole.String(), "\n") < 8 {
		t.Errorf("resumed:\n%swhole:\n%s", &resumed, &whole)
	}
}
