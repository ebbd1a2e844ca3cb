package test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/streamsql/streamsql"
)

// shapes has queries that some rule is for, with a sign of that rule in their plans. Each "{a|b}" is a choice.
var shapes = []struct{ sign, query string }{
	{"bucket", "SELECT * FROM s {[ROWS 9]|[RANGE 6]|} a {JOIN|LEFT JOIN} r {[ROWS 7]|[TUMBLE 5]} b ON " +
		"{a.v BETWEEN b.v - 2 AND b.v + {0|1|3}|abs(a.v - b.v) {<|<=} 2|b.v - a.v {>|>=} 1 AND a.v + 4 {>|>=} b.v|a.v > b.v + 3 AND a.v < b.v + 2|a.v - b.v = 1}{| AND a.t <> b.t}"},
	{"bucket", "SELECT * FROM s [ROWS 9] a WHERE {|NOT} EXISTS (SELECT * FROM r [ROWS 5] b WHERE a.big BETWEEN b.big - 2 AND b.big + 2)"},
	{"copy", "SELECT * FROM s {[ROWS 9]|[RANGE 6]} a {JOIN|LEFT JOIN} r [ROWS 7] b ON " +
		"{a.v = b.v OR a.v = b.k|a.v IN (b.k, b.v, b.t)|a.v = b.v OR b.k = a.k|a.k = b.k AND a.v < 3 OR a.v = b.k OR a.k = b.v|a.k = b.k OR a.k = b.k}"},
	{"right kept until", "SELECT * FROM {s|(SELECT * FROM s UNION ALL SELECT * FROM r)|late|(SELECT t, k, lag(v) OVER () AS v FROM s)} a JOIN " +
		"{late|pairs|(SELECT t - 2 AS t, k, v FROM r)|(SELECT x.t, y.k, y.v FROM s x, r y WHERE abs(x.t - y.t) <= 2)} b ON {a.k = b.k AND|} " +
		"{b.t BETWEEN a.t - 1 AND a.t + 3|abs(a.t - b.t) < 3|a.t = b.t}"},
	{"each key kept", "SELECT a.t, a.v, (SELECT {max(b.v)|count(*)|count(DISTINCT b.v)|median(b.v)} FROM {r|late} b WHERE {a.k = b.k AND|} b.t BETWEEN a.t - {0|3} AND a.t + {0|2})" +
		"{|, (SELECT sum(c.v) FROM s c WHERE c.t BETWEEN a.t - 2 AND a.t + 4)|, CASE WHEN a.v > 0 THEN (SELECT min(6 / c.v) FROM s c WHERE c.v <> 0 AND abs(c.t - a.t) < 2) END} FROM {s|pairs} a"},
	{"each key kept.*\n.*Scan", "SELECT * FROM s a WHERE a.v {>|<=} (SELECT avg(b.v) FROM r b WHERE {a.k = b.k AND|} b.t BETWEEN a.t - 5 AND a.t + {0|1})"},
	{"each key kept", "SELECT * FROM s a WHERE a.v {> ALL|< ANY|NOT IN} (SELECT b.v FROM r b WHERE b.t BETWEEN a.t - 2 AND a.t + 1)"},
	{"each key kept", "SELECT {a.t|b.t|a.t - 1, b.k}, count(*), max(b.v) FROM s a {JOIN|LEFT JOIN} r b ON b.t BETWEEN a.t - 2 AND a.t + 3 GROUP BY ALL"},
	{"low <=? \\S+ AND high >", "SELECT s.t, name FROM s {JOIN|LEFT JOIN} ranges ON {v BETWEEN low AND high|low < v AND high > k|high >= v AND low <= v + 1 AND name <> 3}"},
	{"Union", "SELECT s.t, name FROM s {JOIN|LEFT JOIN} ranges ON {v = low OR v = high|v IN (low, high, name)|low = k AND high > 2 OR high = v}"},
	{"Sort", "SELECT * FROM {s|(SELECT 1 AS k UNION ALL SELECT 2) s}, ranges c, {ranges|(SELECT * FROM ranges ORDER BY name DESC)} b, ranges a " +
		"WHERE a.low = s.k AND b.high = a.high AND c.low = b.{low|name}{| AND 10 / (c.name + 1) > 1}"},
	{"Join by", "SELECT a.t, b.t, c.t, d.t FROM s [ROWS 4] a, r [ROWS 5] d, ranges e, s [RANGE 3] c, r [ROWS 6] b WHERE a.k = b.k AND b.v = c.v AND c.k = e.low AND e.high = d.v"},
	{"Stamp.*\n.*(Rank|Aggregate|Distinct)", "SELECT {window_end, median(v)|window_start AS w, count(DISTINCT k + v)|DISTINCT window_end, k} FROM s [RANGE 9 SLIDE {2|3}]"},
	{"Stamp.*\n.*Rank", "SELECT window_end, k, v FROM s [RANGE 9 SLIDE {2|3}] " +
		"{ORDER BY v DESC LIMIT 2|QUALIFY {rank|row_number}() OVER (PARTITION BY window_end, k ORDER BY v) <= 2}"},
	{"RunEach", "SELECT {|window_end,} k, {latest(v)|latest(v), count(*)|each(v + 1)} FROM s {[TUMBLE 5]|[TUMBLE 12]|[PARTITION BY k SESSION 4]|[PARTITION BY k SESSION 9]} {|WHERE v > 1} GROUP BY k"},
}

var choice = regexp.MustCompile(`\{[^{}]*\}`)

func TestRulesChangeNoResult(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	rows := func(count int, row func(i int) string) string {
		all := make([]string, count)
		for i := range all {
			all[i] = "(" + row(i) + ")"
		}
		return strings.Join(all, ", ")
	}
	small := func() string { return pick("NULL", "-3", "-1", "0", "1", "2", "3", "4", "6") }
	stream := func(name string) string {
		time := 0
		return fmt.Sprintf("CREATE STREAM %s (t INT, k INT, v INT, big INT) ORDER BY t; INSERT INTO %[1]s VALUES %s;\n", name, rows(40, func(int) string {
			time += random.IntN(3)
			return fmt.Sprint(time, ", ", small(), ", ", small(), ", ", pick("9223372036854775805", "9223372036854775802", "-9223372036854775806", "-9223372036854775804", "NULL"))
		}))
	}
	tries := 40
	if testing.Short() { // With no rules, the joins of five are cross products.
		tries = 5
	}
	for _, shape := range shapes {
		shaped := 0
		for range tries {
			query := shape.query
			for choice.MatchString(query) {
				query = choice.ReplaceAllStringFunc(query, func(options string) string { return pick(strings.Split(options[1:len(options)-1], "|")...) })
			}
			script := stream("s") + stream("r") + "CREATE TABLE ranges (name INT, low INT, high INT); INSERT INTO ranges VALUES " +
				rows(12, func(i int) string { return fmt.Sprint(i, ", ", small(), ", ", small()) }) + `;
				CREATE STREAM late AS SELECT t - 1 AS t, k, v FROM r;
				CREATE STREAM pairs AS SELECT x.t, y.k, x.v FROM s x, r y WHERE y.t BETWEEN x.t AND x.t + 2;
				AGGREGATE latest(x INT) : INT { TABLE last(x INT) AS VALUES (x); ITERATE: { DELETE FROM last; INSERT INTO last VALUES (x); } TERMINATE: { INSERT INTO RETURN SELECT * FROM last; } };
				AGGREGATE each(x INT) : INT { INITIALIZE: ITERATE: { INSERT INTO RETURN SELECT 12 / (x - 3) WHERE x > 0; } };
				` + query
			options := streamsql.Options{Timestamps: true, OnError: streamsql.Skip, StopAtEnd: random.IntN(4) == 0, Final: strings.HasPrefix(shape.sign, "each key") && random.IntN(3) == 0, Unoptimized: true}
			want, err := runText(t.Context(), options, script)
			noError(t, err)
			options.Unoptimized, options.BatchSize, options.Workers = false, 1+random.IntN(20), 1+random.IntN(2)
			if got, err := runText(t.Context(), options, script); got != want || err != nil {
				t.Fatalf("%s\ngave the error %v and\n%s\nand not\n%s", script, err, got, want)
			}
			plan, err := streamsql.Plan(t.Context(), options, streamsql.Text("query", script))
			noError(t, err)
			if text := plan.Explain(); strings.Count(want, "\n") > 1 && regexp.MustCompile(shape.sign).MatchString(text[max(0, strings.LastIndex(text, "into stdout")):]) {
				shaped++
			}
		}
		if shaped < tries/4 {
			t.Errorf("only %d queries like %s have rows, and plans with %q", shaped, shape.query, shape.sign)
		}
	}
}

// Many queries that each want one key or one range get their rows from a router. A test that may fail, put first, keeps them from it.
func TestRoutingChangesNoResult(t *testing.T) {
	random, input := rand.New(rand.NewPCG(2, 2)), "t,k,name,v,x\n"
	for row := range 3000 {
		input += fmt.Sprintf("%d,%s,n%d,%d,%s\n", row/3, strings.TrimPrefix(fmt.Sprint(random.IntN(30)-1), "-1"), random.IntN(25), 1+random.IntN(2000),
			[]string{"", "NaN", "-0.0", "-inf", fmt.Sprint(random.NormFloat64() * 9), fmt.Sprint(-random.IntN(20))}[random.IntN(6)])
	}
	for _, c := range []struct {
		options streamsql.Options
		query   string
	}{
		{query: "SELECT t, v FROM s WHERE ? k = #"},
		{query: "SELECT t, 100 / (v - 7) FROM s WHERE ? name = 'n#'"},
		{query: "SELECT t, 100 / (v - 7) FROM s WHERE ? k = #", options: streamsql.Options{OnError: streamsql.Skip, BatchSize: 7}},
		{query: "SELECT name, sum(v) FROM s [RANGE 50] WHERE ? k = # GROUP BY name", options: streamsql.Options{Workers: 2}},
		{query: "SELECT name, sum(v) FROM s [RANGE 50] WHERE ? k = # GROUP BY name", options: streamsql.Options{StopAtEnd: true}},
		{query: "SELECT count(*) FROM s WHERE ? k = #"},
		{query: "SELECT t FROM s WHERE ? k = # LIMIT 3"},
		{query: "SELECT t, v FROM s WHERE ? k > 2 AND v BETWEEN #00 AND #99"},
		{query: "SELECT t, k FROM s WHERE ? # >= k"},
		{query: "SELECT t, x FROM s WHERE ? x > -#.5e0 AND x <= -#e0"},
		{query: "SELECT t, x FROM s WHERE ? x > #e0", options: streamsql.Options{BatchSize: 7}},
	} {
		run := func(first string) string {
			script := "CREATE STREAM s (t INT, k INT, name TEXT, v INT, x DOUBLE) ORDER BY t SOURCE '-';"
			for k := range 20 {
				script += strings.NewReplacer("#", fmt.Sprint(k%18), "?", first).Replace(c.query) + ";"
			}
			c.options.Stdin, c.options.Timestamps, c.options.NoHeader = strings.NewReader(input), true, true
			out, err := runText(t.Context(), c.options, script)
			return fmt.Sprintln(out, err != nil)
		}
		if got, want := run(""), run("1 / v >= 0 AND"); got != want || len(got) < 100 {
			t.Errorf("%s gave\n%.300s\nand not\n%.300s", c.query, got, want)
		}
	}
}

func TestTheLagsOfWorkersDoNotMultiply(t *testing.T) {
	var read, readAtFirstResult atomic.Int64
	options := streamsql.Options{FS: fstest.MapFS{"s.csv": {Data: []byte(countTo(20_000))}}, Workers: 2, BatchSize: 4, Functions: []streamsql.Function{
		streamsql.Scalar("entering", func(n int64) int64 { read.Add(1); return n }),
		streamsql.Scalar("leaving", func(n int64) int64 { readAtFirstResult.CompareAndSwap(0, read.Load()); return n }),
	}}
	_, err := runText(t.Context(), options, `CREATE STREAM s (n INT) SOURCE 's.csv';
		CREATE VIEW a AS SELECT n % 2 AS k, count(*) AS n FROM s WHERE entering(n) < 3 GROUP BY k;
		CREATE VIEW b AS SELECT n % 2 AS k, count(*) AS n FROM a GROUP BY 1;
		SELECT leaving(count(*)) FROM b GROUP BY n`)
	if noError(t, err); readAtFirstResult.Load() == 0 || readAtFirstResult.Load() > 2000 {
		t.Errorf("the first result came after %d rows", readAtFirstResult.Load())
	}
}
