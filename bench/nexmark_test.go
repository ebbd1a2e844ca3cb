package main

import (
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestSameRows(t *testing.T) {
	for _, c := range []struct{ left, right, want string }{
		{"a,1\nb,2\n", "b,2\na,1\n", ""},
		{"+,a,1\n+,b,2\n-,a,1\n+,a,3\n", "a,3\nb,2\n", ""},
		{"2026-01-01T10:00:00.250Z,2026-01-01T10:00:10Z\n", "2026-01-01 10:00:00.25,2026-01-01T10:00:10\n", ""},
		{"1.500,1.0E7,0.30000000000000004\n", "1.5,10000000,0.3\n", ""},
		{"90799999.092\n", "90799999.093\n", `left has "90799999.092" more often than right`},
		{"9007199254740993\n", "9007199254740992\n", `right has "9007199254740992"`},
		{"2026-01-01T10:00:00.001Z\n", "2026-01-01T10:00:00.010Z\n", "differ"},
		{"2026-01-01T10:00:10Z\n", "2026-01-01T10:00:01Z\n", "differ"},
		{"1,2\n", "2,1\n", "differ"},
		{"-1,2\n", "1,2\n", "differ"},
		{"a,\n", "a,\"\"\n", "differ"},
		{"a\na\nb\n", "a\nb\nb\n", "with 3 and 3 rows"},
		{"+,a\n-,b\n+,c\n", "a\n", `right has "b"`},
		{"+,a\n-,a\n", "", "empty"},
	} {
		left, right := filepath.Join(t.TempDir(), "left"), filepath.Join(t.TempDir(), "right")
		for path, text := range map[string]string{left: c.left, right: c.right} {
			if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
				t.Fatal(err)
			}
		}
		checkError(t, fmt.Sprintf("%q and %q", c.left, c.right), sameRows(left, right), c.want)
	}
}

func TestEachPeerHasAQueryOrAnExcuse(t *testing.T) {
	b := &bench{root: ".."}
	for _, c := range []struct {
		name, text string
		leftOut    []standardQuery
	}{{"DuckDB", duckDBQueries, nil}, {"Flink", flinkQueries, []standardQuery{"q6", "q12"}}} {
		d := dialect(sections(c.text))
		for _, q := range standardQueries() {
			preamble, query, err := b.translate(d, q)
			switch {
			case err != nil:
				t.Fatal(err)
			case slices.Contains(c.leftOut, q):
				if query != "" || !strings.HasPrefix(d.excuse(q), c.name) {
					t.Errorf("%s's %s: got the query %q and the excuse %q", c.name, q, query, d.excuse(q))
				}
			case !strings.Contains(query, "SELECT") || strings.Contains(query, ";") || strings.Contains(preamble, "INCLUDE"):
				t.Errorf("%s's %s: got the query %q after %q", c.name, q, query, preamble)
			}
		}
	}
}

func TestInstallAsksForMicromamba(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	_, err := (&bench{cache: t.TempDir()}).install(t.Context(), duckDBPackage)
	checkError(t, "with nothing on the PATH", err, "micromamba is needed to install "+duckDBPackage)
}

func TestNarrowing(t *testing.T) {
	queries := standardQueries()
	set := narrowing(&queries)
	checkError(t, "q23", set("q1,q23"), `"q23" is not one of`)
	checkError(t, "q5 twice", set("q5,q1,q5"), "")
	if want := []standardQuery{"q5", "q1"}; !slices.Equal(queries, want) {
		t.Errorf("got %v, want %v", queries, want)
	}
}

func TestChart(t *testing.T) {
	run := func(n int64) measurement {
		return measurement{wall: time.Duration(n) * time.Second, cpu: time.Duration(2*n) * time.Second, peakRSS: n << 20}
	}
	c := chart{peer{name: "A & B"}, []heat{{query: "q1", theirs: run(2), ours: run(1)}, {query: "q2", theirs: run(18), ours: run(1)}}}
	const wantEnd = `
mean A & B     ░░░░░░ 6.00 s                ░░░░░░ 12.00 s               ░░░░░░ 6 MiB
     streamsql █ 1.00 s                     █ 2.00 s                     █ 1 MiB
`
	if got := c.text(); !strings.HasSuffix(got, wantEnd) {
		t.Errorf("got\n%swant it to end with%s", got, wantEnd)
	}
	var svg struct {
		Texts []string `xml:"g>text"`
	}
	if err := xml.Unmarshal(picture([]chart{c}), &svg); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"A & B", "q2", "36.00 s", "18.00×", "6.00×"} {
		if !slices.Contains(svg.Texts, want) {
			t.Errorf("the picture lacks %q among %q", want, svg.Texts)
		}
	}
}

func TestWithFigures(t *testing.T) {
	const a, b = "<!-- figures: a -->\n", "<!-- figures: b -->\n"
	got, err := withFigures("intro\n"+a+"old\n"+figuresEnd+b+"kept\n"+figuresEnd, "a", "\nnew\n")
	if want := "intro\n" + a + "\nnew\n\n" + figuresEnd + b + "kept\n" + figuresEnd; got != want || err != nil {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
	for _, page := range []string{b + figuresEnd, a, a + "prose\n" + b + figuresEnd} {
		_, err := withFigures(page, "a", "new")
		checkError(t, page, err, "no place")
	}
}

func TestTheDocsNameEachSuiteAndHoldOnlyPublishedFigures(t *testing.T) {
	page, err := os.ReadFile("../docs/performance.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range allSuites() {
		if !strings.Contains(string(page), "`"+s.name+"`") {
			t.Errorf("the page does not name %s", s.name)
		}
		if _, err := withFigures(string(page), s.name, ""); (err == nil) != s.isPublished {
			t.Errorf("%s: published is %v, but to write its figures gives the error %v", s.name, s.isPublished, err)
		}
	}
}
