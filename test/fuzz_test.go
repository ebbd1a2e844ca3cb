package test

import (
	"context"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamsql/streamsql"
)

// fuzzData runs before each script, so that mutations are spent on queries.
const fuzzData = `
CREATE STREAM s (t INT, k TEXT, v INT, d DECIMAL(6,2), f DOUBLE) ORDER BY t;
INSERT INTO s VALUES (-1, 'a', 1, 1.5, 1e3), (2, 'b', NULL, -0.25, NULL), (2, NULL, 0, NULL, 0e0), (7, 'a', 9223372036854775807, 0, -1e308);
CREATE STREAM e (at TIMESTAMP, k TEXT, ok BOOLEAN) ORDER BY at LATENESS 1 HOUR;
INSERT INTO e VALUES ('2026-03-29 00:30:00', 'a', true), ('2026-03-29 00:10:00', '{"a":[1]}', NULL), ('2026-03-29 02:00:00', '', false);
CREATE TABLE b (k TEXT, v INT) BTREE(k);
INSERT INTO b VALUES ('a', 1), ('a', 2), (NULL, NULL);
AGGREGATE echo (x INT) : INT { INITIALIZE: ITERATE: TERMINATE: { INSERT INTO RETURN VALUES (x) } };
`

func fuzzSeeds() []string {
	return []string{
		`SELECT t, v / 2, d * f, k || 'x', CASE WHEN v > 0 THEN d ELSE v END, TRY_CAST(k AS INT), v::TEXT FROM s WHERE k LIKE 'a%' OR v IN (0, NULL)`,
		`SELECT ISTREAM(k, sum(d), count(DISTINCT v) FILTER (WHERE f > 0), median(f)) FROM s [RANGE 3] GROUP BY k HAVING count(*) > 0`,
		`SELECT window_start, window_end, avg(d), arg_max(k, v), string_agg(k, ',' ORDER BY v) FROM s [RANGE 4 SLIDE 2]`,
		`RSTREAM(SELECT k, max(v), CURRENT_TIME FROM s [PARTITION BY k ROWS 2 RANGE 5] GROUP BY 1) EVERY 2`,
		`DSTREAM(SELECT * FROM s [NOW] a FULL JOIN s [ROWS 2] c USING (k) LEFT JOIN b ON b.v = a.v)`,
		`SELECT k, count(*) FROM e [PARTITION BY k SESSION 30 MINUTES] GROUP BY k; SELECT sum(v) FROM s [ROWS 2 SLIDE 2]`,
		`SELECT window_end, bool_or(ok) FROM e [TUMBLE 1 DAY AT TIME ZONE 'Europe/Paris']; SELECT count(*) FROM e [TUMBLE 1 MONTH]`,
		`SELECT date_trunc('hour', at), at + INTERVAL '10' SECOND, extract(year FROM at), json_value(k, '$.a[0]'), regexp_extract(k, '(a)', 1) FROM e`,
		`SELECT * FROM e WHERE at > CURRENT_TIME - 10 MINUTES`,
		`SELECT * FROM s [TUMBLE 5] WHERE v = (SELECT max(v) FROM s [TUMBLE 5])`,
		`SELECT (SELECT min(v) FROM s [RANGE 2] c WHERE c.k = a.k), v >= ALL (SELECT v FROM b) FROM s a WHERE NOT EXISTS (SELECT 1 FROM s [NOW] n WHERE n.t > a.t)`,
		`SELECT a.t, c.t FROM s a, s c WHERE c.t BETWEEN a.t AND a.t + 3 AND a.k = c.k LIMIT 3`,
		`WITH q AS (SELECT k, v FROM s [RANGE 3]) q EXCEPT ALL b UNION (SELECT * FROM q ORDER BY v DESC LIMIT 1) INTERSECT VALUES ('a', 1)`,
		`SELECT k, rank() OVER (PARTITION BY k ORDER BY d DESC) AS r FROM s [RANGE 9] QUALIFY r <= 2`,
		`SELECT lag(k) OVER (), sum(d) OVER (PARTITION BY k RANGE BETWEEN 2 PRECEDING AND CURRENT ROW), min(f) OVER (ROWS 1 PRECEDING) FROM s`,
		`SELECT k, count(*) OVER (RANGE 4 PRECEDING SLIDE 2) FROM s; SELECT * FROM s a, TABLE(s OVER (RANGE 2 PRECEDING a)) c`,
		`CREATE VIEW w (x) AS SELECT v FROM s; CREATE STREAM o (x INT); INSERT INTO o SELECT * FROM w; INSERT INTO o w UNION w; SELECT DISTINCT x FROM o; ADVANCE s TO 9`,
		`CREATE STREAM o ORDER BY n LATENESS 2 AS SELECT 5 - t AS n FROM s; SELECT * FROM (ISTREAM(SELECT count(*) FROM o)) [RANGE UNBOUNDED SLIDE 2]`,
		`CREATE RELATION r (k TEXT, v INT, PRIMARY KEY (k)) ORDER BY t INT SOURCE '-'; SELECT * FROM r JOIN b USING (k)`,
		`UPDATE b SET v = v + 1 WHERE k IN (SELECT k FROM b); DELETE FROM b WHERE SQLCODE = 1; SELECT k, sum(v) FROM b GROUP BY k ORDER BY 2`,
		`TABLE n (name TEXT, up REF(n)); INSERT INTO n VALUES ('a', NULL); INSERT INTO n SELECT 'b', OID FROM n; UPDATE n SET up->name = 'c' WHERE up <> NULL; SELECT up->name FROM n`,
		`SELECT k, echo(v), count(*) FROM s [TUMBLE 3] GROUP BY k; SELECT echo(v) OVER (ROWS 1 PRECEDING) FROM b; SELECT echo(v) FROM s WHERE v IN (SELECT echo(v) FROM b)`,
		`CREATE FUNCTION twice (x INT) RETURNS INT AS x * 2; FUNCTION parts (x INT) : (y INT) { INSERT INTO RETURN VALUES (x), (twice(x)) }; SELECT y FROM s, TABLE(parts(t))`,
		`AGGREGATE top (x INT) : (y INT, n INT) { TABLE m (y INT); INITIALIZE: ITERATE: { INSERT INTO m VALUES (x); DELETE FROM m WHERE y < x }
			TERMINATE: { INSERT INTO RETURN SELECT max(y), count(*) FROM m } }; SELECT k, top(v) FROM s GROUP BY k IDLE 2; SELECT top(t)->n FROM s [RANGE 3]`,
		`WINDOW AGGREGATE total (x INT) : INT { TABLE m (n INT) AS VALUES (0); INITIALIZE: ITERATE: { UPDATE m SET n = n + x; INSERT INTO RETURN SELECT n FROM m }
			EXPIRE: { UPDATE m SET n = n - oldest().x } }; SELECT total(t) OVER (PARTITION BY k ROWS 1 PRECEDING SLIDE 2) FROM s`,
		`AGGREGATE down (x INT) : INT { INSERT INTO RETURN VALUES (x); INSERT INTO RETURN SELECT down(x - 1) FROM (VALUES (1)) WHERE x > 0 }; SELECT down(t) FROM s`,
	}
}

// FuzzScript checks that any text is either run or refused. The bits of flags choose the options.
func FuzzScript(f *testing.F) {
	for i, script := range fuzzSeeds() {
		if _, err := streamsql.Plan(f.Context(), streamsql.Options{}, streamsql.Text("data", fuzzData), streamsql.Text("seed", script)); err != nil {
			f.Errorf("a seed is no valid script: %v", err)
		}
		f.Add(script, uint8(i))
	}
	f.Fuzz(runAnyText)
}

func runAnyText(t *testing.T, script string, flags uint8) {
	if text := strings.ToLower(script); strings.Contains(text, "://") || strings.Contains(text, "port") {
		t.Skip("the script may name a socket")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	options := streamsql.Options{
		Stdin: strings.NewReader("t,_op,k,v\n1,+,a,1\n2,+,a,2\n3,-,a,2\n"), Workers: 1, MaxMemory: 4 << 20, MaxRecursion: 50,
		Unoptimized: flags&1 != 0, Final: flags&2 != 0, StopAtEnd: flags&4 != 0, Timestamps: flags&8 != 0, BatchSize: int(flags >> 6),
	}
	if flags&16 != 0 {
		options.OnError = streamsql.Skip
	}
	_, err := streamsql.Run(ctx, options, streamsql.Text("data", fuzzData), streamsql.Text("script", script))
	if err != nil && strings.HasPrefix(err.Error(), "internal error") {
		t.Fatalf("%s\n%v", script, err)
	}
}

// FuzzSplicedScript replaces phrases of the seeds by others of the same sort. Unlike changed bytes, these
// mostly get past the parser.
func FuzzSplicedScript(f *testing.F) {
	const (
		nested   = `\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)`
		operands = `NULL (SELECT(NULL)) 0 4611686018427387904 9223372036854775807 1e308 0.5 '' true CURRENT_TIME SQLCODE OID window_start count(*) ` +
			`row_number()OVER() oldest().x (SELECT(v)FROM(s)) (SELECT(max(v))FROM(b)) EXISTS(SELECT(t)) (SELECT(sum(t)))`
	)
	seeds := fuzzSeeds()
	sorts := []struct {
		pattern *regexp.Regexp
		phrases []string
	}{
		{regexp.MustCompile(`\b(?:[ac]\.)?(?:[tkvdfxyn]|\d+|at|ok)\b|\b[a-z_]+` + nested + `(?: OVER ` + nested + `)?`), strings.Fields(operands)},
		{regexp.MustCompile(`\b(?:[tkvdfxyn]|\d+)\b`), strings.Fields(operands)},
		{regexp.MustCompile(`\b[sbe]\b(?: \[[^]]*\])?`), []string{"(SELECT * FROM s LIMIT 1)", "(SELECT * FROM s WHERE false)", "s JOIN b USING (k, v)"}},
		{regexp.MustCompile(`\bSELECT (?:[^();}]|` + nested + `)*`), nil},
		{regexp.MustCompile(` (?:WHERE|GROUP BY|HAVING|QUALIFY|ORDER BY|LIMIT) (?:[^();}A-Z]|` + nested + `)*|$`), nil},
		{regexp.MustCompile(`OVER ` + nested), nil},
		{regexp.MustCompile(`\b(?:sum|count|m[ia][nx]|avg|lag|echo|top|total|down|twice|parts)\b`), nil},
	}
	for i, sort := range sorts {
		sorts[i].phrases = slices.Concat(sort.phrases, sort.pattern.FindAllString(strings.Join(seeds, ";"), -1))
	}
	for seed := range uint64(500) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 0))
		script := seeds[random.IntN(len(seeds))]
		for range 1 + random.IntN(3) {
			sort := sorts[random.IntN(len(sorts))]
			if places := sort.pattern.FindAllStringIndex(script, -1); places != nil {
				at := places[random.IntN(len(places))]
				script = script[:at[0]] + sort.phrases[random.IntN(len(sort.phrases))] + script[at[1]:]
			}
		}
		runAnyText(t, script, uint8(random.Uint32()))
	})
}
