package test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	"github.com/streamsql/streamsql"
)

// total is sum, and can take rows back.
type total struct{ sum int64 }

func (t *total) Add(n int64)            { t.sum += n }
func (t *total) Remove(n int64)         { t.sum -= n }
func (t *total) Result() (int64, error) { return t.sum, nil }

// list is string_agg, and cannot.
type list struct{ items []string }

func (l *list) Add(item string)         { l.items = append(l.items, item) }
func (l *list) Result() (string, error) { return strings.Join(l.items, ","), nil }

type factors struct {
	A int64
	B *int64
}

// dot is sum(a * coalesce(b, 1)).
type dot struct{ sum int64 }

func (d *dot) Add(f factors) {
	if f.B != nil {
		f.A *= *f.B
	}
	d.sum += f.A
}
func (d *dot) Result() (int64, error) { return d.sum, nil }

// touchy panics when it is given 13, and has no result after 7.
type touchy struct{ last int8 }

func (t *touchy) Add(n int8) {
	if t.last = n; n == 13 {
		panic("unlucky")
	}
}

func (t *touchy) Result() (int8, error) {
	if t.last == 7 {
		return 0, errors.New("not seven")
	}
	return t.last, nil
}

type misremoves struct{ total }

func (misremoves) Remove(int) {}

func goFunctions() []streamsql.Function {
	return []streamsql.Function{
		streamsql.Aggregate("total", func() *total { return &total{} }),
		streamsql.Aggregate("list", func() *list { return &list{} }),
		streamsql.Aggregate("dot", func() *dot { return &dot{} }),
		streamsql.Aggregate("touchy", func() *touchy { return &touchy{} }),
		streamsql.Scalar("Twice", func(n int64) int64 { return 2 * n }),
		streamsql.Scalar("shout", strings.ToUpper),
		streamsql.Scalar("pick", func(n int) string { return []string{"a", "b"}[n] }),
		streamsql.Scalar("span", time.ParseDuration),
		streamsql.Scalar("later", time.Time.Add),
		streamsql.Scalar("third", func(d decimal.Decimal) decimal.Decimal { return d.Div(decimal.NewFromInt(3)) }),
		streamsql.Scalar("spell", func(values ...any) string { return fmt.Sprintf("%T", values[len(values)-1]) }),
		streamsql.Scalar("flip", func(n *uint8) *int { return map[bool]*int{true: new(1)}[n == nil] }),
		streamsql.Scalar("garble", func() string { return "\xff" }),
	}
}

func TestGoScalars(t *testing.T) {
	options := streamsql.Options{Functions: goFunctions(), NoHeader: true}
	for call, want := range map[string]string{
		"TWICE(21)": "42", "twice('4')": "8", "twice(NULL) IS NULL": "true", "shout('é')": "É", "shout(1)": "1", "pick(1)": "b",
		"later('2026-01-02', span('90m'))": "2026-01-02T01:30:00Z", "third(2)": "0.666667", "third(1.00000000)": "0.33333333",
		"spell(1, 2.5)": "decimal.Decimal", "spell(NULL)": "<nil>", "flip(NULL)": "1", "flip(3) IS NULL": "true",
		"CASE WHEN twice(1) = 2 THEN 'a' ELSE pick(9) END": "a",
	} {
		if got, err := runText(t.Context(), options, "SELECT "+call); got != want+"\n" || err != nil {
			t.Errorf("%s gave %q and %v, want %s", call, got, err, want)
		}
	}
	for script, want := range map[string]string{
		"SELECT twice(1, 2)":                            "write twice(INT)",
		"SELECT twice(true)":                            "argument 1 of twice is INT, but this is BOOLEAN",
		"SELECT twice(1) OVER ()":                       "is not an aggregate",
		"SELECT twise(1)":                               "did you mean twice?",
		"SELECT totl(1)":                                "did you mean total?",
		"SELECT flip(256)":                              "argument 1 of flip: 256 is out of range",
		"SELECT span('soon')":                           `span: time: invalid duration "soon"`,
		"SELECT garble()":                               "the result of garble: ",
		"SELECT pick(2)":                                "the panic began in github.com/streamsql/streamsql/test.goFunctions",
		"SELECT touchy(300)":                            "300 is out of range",
		"SELECT touchy(7)":                              "touchy: not seven",
		"SELECT dot(DISTINCT 1, 2)":                     "cannot have DISTINCT",
		"SELECT total(*)":                               "*",
		"SELECT 1 WHERE total(1) = 1":                   "cannot be used in WHERE",
		"CREATE FUNCTION twice(n INT) RETURNS INT AS n": "is a function of the host program",
	} {
		_, err := runText(t.Context(), options, script)
		wantErrorWith(t, err, want)
	}
}

func TestBadDefinitionsAreRefused(t *testing.T) {
	for want, f := range map[string]streamsql.Function{
		"built in":             streamsql.Scalar("Cast", strings.ToUpper),
		"has that name":        streamsql.Scalar("coalesce", strings.ToUpper),
		"the same name":        streamsql.Scalar("TOTAL", strings.ToUpper),
		"a name is letters":    streamsql.Scalar("a-b", strings.ToUpper),
		"must be a func":       streamsql.Scalar("f", 1),
		"returns chan int":     streamsql.Scalar("f", func() chan int { return nil }),
		"takes func(":          streamsql.Scalar("f", strings.Map),
		"a value and an error": streamsql.Scalar("f", strings.CutPrefix),
		"constructor is nil":   streamsql.Aggregate[*total]("f", nil),
		"method Remove":        streamsql.Aggregate("f", func() *misremoves { return nil }),
		"is empty":             {},
	} {
		_, err := streamsql.Open(streamsql.Options{Functions: append(goFunctions(), f)})
		wantErrorWith(t, err, want)
	}
}

func TestPlanningCallsNoGoCode(t *testing.T) {
	plan, err := streamsql.Plan(t.Context(), streamsql.Options{Functions: []streamsql.Function{
		streamsql.Scalar("f", func(int) int { t.Error("f was called"); return 0 }),
		streamsql.Aggregate("g", func() *list { t.Error("g was called"); return nil }),
	}}, streamsql.Text("q", numbersFromStdin+"SELECT g(t + f(1)) FROM s [ROWS 2]"))
	noError(t, err)
	if text := plan.Explain(); !strings.Contains(text, "f(1)") || !strings.Contains(text, "each group's values") {
		t.Errorf("got the plan\n%s", text)
	}
}

func TestAnErrorIsABadRowAndAPanicIsNot(t *testing.T) {
	run := func(query string) (string, error) {
		options := streamsql.Options{Functions: goFunctions(), NoHeader: true, OnError: streamsql.Skip, Stdin: strings.NewReader("t\n1\n7\n8\n13\n")}
		return runText(t.Context(), options, numbersFromStdin+query)
	}
	if got, err := run("SELECT span(CASE WHEN t = 7 THEN 'x' ELSE t || 's' END) FROM s WHERE t < 9"); got != "1 second\n8 seconds\n" || err != nil {
		t.Errorf("got %q and %v", got, err)
	}
	for query, want := range map[string]string{
		"SELECT TRY_CAST(pick(t) AS INT) FROM s":          "the Go function pick panicked: runtime error: index out of range",
		"SELECT touchy(t) FROM s [ROWS 2]":                "the Go aggregate touchy panicked: unlucky",
		"SELECT touchy(t) OVER (ROWS 1 PRECEDING) FROM s": "the Go aggregate touchy panicked: unlucky",
		"AGGREGATE a(n INT) : TEXT { INITIALIZE: ITERATE: { INSERT INTO RETURN VALUES (pick(n)); } }; SELECT a(t) FROM s": "the Go function pick panicked",
	} {
		_, err := run(query)
		wantErrorWith(t, err, want)
	}
}

func TestAPanicEndsOnlyItsQuery(t *testing.T) {
	engine, err := streamsql.Open(streamsql.Options{Functions: goFunctions()})
	if err != nil {
		t.Fatal(err)
	}
	defer engine.Close()
	queries, err := engine.Start(t.Context(), streamsql.Text("q", `
		STREAM s (t INT) ORDER BY t; TABLE kept (name TEXT);
		SELECT pick(t) FROM s; SELECT twice(t) FROM s;`))
	if err != nil {
		t.Fatal(err)
	}
	wantErrorWith(t, engine.Exec(t.Context(), "INSERT INTO kept VALUES (pick(0)), (pick(5))"), "pick panicked")
	if err := errors.Join(engine.Exec(t.Context(), "INSERT INTO s VALUES (5), (6); ADVANCE s TO 9"), engine.Sync(t.Context())); err != nil {
		t.Fatal(err)
	}
	wantErrorWith(t, queries[0].Wait(), "pick panicked")
	count, err := engine.Query(t.Context(), "SELECT count(*) FROM kept")
	if err != nil {
		t.Fatal(err)
	}
	var got []any
	for _, q := range []*streamsql.Query{queries[1], count} {
		for row := range q.Ready() {
			got = append(got, row.Values()...)
		}
	}
	if fmt.Sprint(got) != "[10 12 0]" {
		t.Errorf("got %v", got)
	}
}

func TestGoAggregatesAgreeWithBuiltInOnes(t *testing.T) {
	random, rows := rand.New(rand.NewPCG(1, 2)), "t,k,x,y\n"
	sometimes := func() string { return []string{"", "1", "2", "3", "5", "8"}[random.IntN(6)] }
	for i := range 120 {
		rows += fmt.Sprintf("%d,%d,%s,%s\n", i/2+i/40*20, random.IntN(3), sometimes(), sometimes())
	}
	const stream, table = "STREAM s (t INT, k INT, x INT, y INT) ORDER BY t SOURCE '-';", "TABLE s (t INT, k INT, x INT, y INT) SOURCE '-';"
	for _, query := range []string{
		stream + "SELECT k, @ FROM s GROUP BY k",
		stream + "SELECT @ FROM s [RANGE 7]",
		stream + "SELECT k, @ FROM s [ROWS 9] GROUP BY k",
		stream + "SELECT k, @ FROM s [TUMBLE 10] GROUP BY k",
		stream + "SELECT k, @ FROM s [RANGE 12 SLIDE 4] GROUP BY k",
		stream + "SELECT @ FROM s [ROWS 12 SLIDE 4]",
		stream + "SELECT k, @ FROM s [PARTITION BY k SESSION 3] GROUP BY k",
		stream + "SELECT @ FROM s [PARTITION BY k ROWS 3]",
		stream + "SELECT @ FROM s [RANGE 5] JOIN (SELECT k FROM s [RANGE 2]) AS other USING (k)",
		stream + "SELECT t, (SELECT @ FROM s [RANGE 5] WHERE k = a.k) FROM s [NOW] AS a",
		stream + "SELECT t, @ OVER (PARTITION BY k ROWS 3 PRECEDING) FROM s",
		stream + "SELECT t, @ OVER (RANGE 4 PRECEDING) FROM s",
		stream + "SELECT t, @ OVER (PARTITION BY k ROWS UNBOUNDED PRECEDING) FROM s",
		table + "SELECT k, @ FROM s GROUP BY k ORDER BY k",
		table + "SELECT @ FROM s WHERE k > 9",
		stream + `AGGREGATE recent(at INT, a INT, b INT) : TEXT {
			TABLE seen (t INT, x INT, y INT);
			INITIALIZE: ITERATE: {
				INSERT INTO seen VALUES (at, a, b); DELETE FROM seen WHERE t < at - 5; INSERT INTO RETURN SELECT @ FROM seen;
			}
		}; SELECT k, recent(t, x, y) FROM s GROUP BY k`,
	} {
		for hosted, builtIn := range map[string]string{
			"total(x)": "sum(x)", "total(DISTINCT x)": "sum(DISTINCT x)", "total(x ORDER BY y)": "sum(x)",
			"list(x)": "string_agg(x)", "list(DISTINCT x)": "string_agg(DISTINCT x)", "list(x ORDER BY y DESC)": "string_agg(x ORDER BY y DESC)",
			"list(x) FILTER (WHERE y > 1)": "string_agg(x) FILTER (WHERE y > 1)", "dot(x, y)": "sum(x * coalesce(y, 1))",
		} {
			run := func(call string, options streamsql.Options) string {
				options.Functions, options.NoHeader, options.Stdin = goFunctions(), true, strings.NewReader(rows)
				got, err := runText(t.Context(), options, strings.Replace(query, "@", call, 1))
				if err != nil || got == "" {
					t.Fatalf("%s in %s gave %q and %v", call, query, got, err)
				}
				return got
			}
			want := run(builtIn, streamsql.Options{})
			for _, options := range []streamsql.Options{{}, {Unoptimized: true, BatchSize: 3}} {
				if got := run(hosted, options); got != want {
					t.Errorf("%s in %s gave\n%.200s\nwant\n%.200s", hosted, query, got, want)
				}
			}
		}
	}
}

func TestGoFunctionsHideBuiltInOnes(t *testing.T) {
	var options streamsql.Options
	for _, name := range []string{"md5", "mode", "if", "now"} {
		options.Functions = append(options.Functions, streamsql.Scalar(name, strings.ToUpper))
	}
	got, err := runText(t.Context(), options, "SELECT md5('a') || mode('b') || if('c') || now('d') AS own")
	if want := "own\nABCD\n"; err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestDatesAndMonthsInGo(t *testing.T) {
	options := streamsql.Options{Functions: []streamsql.Function{
		streamsql.Scalar("shown", func(v any) string { return fmt.Sprint(v) }),
		streamsql.Scalar("weekday", func(day time.Time) string { return day.Weekday().String() }),
	}}
	got, err := runText(t.Context(), options, "SELECT shown(DATE '2026-01-01') AS a, shown(14 MONTHS) AS b, weekday(DATE '2026-01-01') AS c")
	if want := "a,b,c\n2026-01-01 00:00:00 +0000 UTC,1 year 2 months,Thursday\n"; err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}
