package test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/scripttest"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/parser"
)

// halfway runs the fixtures' job through the first half of its input, and returns what resumes a script on the rest.
// That checks the output, and returns how the checkpoint between the two is described.
func halfway(first context.Context, t *testing.T) (finish func(context.Context, string) string) {
	folder, _ := filepath.Abs(fixtures)
	enterJob(t, "first")
	readAndStop(first, t, jobOptions(), streamsql.File("script.sql"), rowsInFirstHalf)
	addFiles(t, ".", filepath.Join(folder, "rest"))
	return func(second context.Context, script string) string {
		t.Helper()
		readAndStop(second, t, jobOptions(), streamsql.Text("script", script), rowsInFirstHalf+1)
		described, _ := streamsql.DescribeState("state")
		_, err := streamsql.Run(second, jobOptions(), streamsql.Text("script", script))
		if got, want := readText(t, "out.csv"), readText(t, filepath.Join(folder, "want.csv")); err != nil || got != want {
			t.Errorf("got the error %v\n%s", err, scripttest.Diff(want, got))
		}
		return described
	}
}

func TestARunResumesAfterARuleIsSwitched(t *testing.T) {
	script, rules := readText(t, filepath.Join(fixtures, "first/script.sql")), map[string]bool{}
	_, err := streamsql.Plan(plan.WithRules(t.Context(), func(rule string) bool { rules[rule] = true; return true }),
		streamsql.Options{AllowFiles: true}, streamsql.Text("script", script))
	if noError(t, err); len(rules) < 20 {
		t.Fatalf("found only the rules %v", rules)
	}
	// A query keeps the operators that it began with.
	makes := map[string]string{"aggregatePanes": "pane#", "keepLeaders": "leaders#", "sortByThreshold": "threshold#", "aggregateSessions": "sessions#"}
	for _, rule := range slices.Sorted(maps.Keys(rules)) {
		if testing.Short() && makes[rule] == "" {
			continue
		}
		without := plan.WithRules(t.Context(), func(other string) bool { return other != rule })
		for name, phases := range map[string][2]context.Context{"on": {without, t.Context()}, "off": {t.Context(), without}} {
			t.Run(rule+" "+name, func(t *testing.T) {
				described := halfway(phases[0], t)(phases[1], script)
				if kind := makes[rule]; kind != "" && strings.Contains(described, kind) != (name == "off") {
					t.Errorf("looked for %s in\n%s", kind, described)
				}
			})
		}
	}
}

// A rule of the binder changes results, so a query that began without it must go on so, wherever it writes.
func TestAQueryKeepsItsMeaningAfterARevision(t *testing.T) {
	const script = readings + `CREATE STREAM fives AS SELECT count(*) AS n FROM s [TUMBLE 5]; CREATE STREAM tens (n INT);
		INSERT INTO tens SELECT sum(n) FROM fives [TUMBLE 10]; SELECT n FROM tens`
	before := plan.WithRules(t.Context(), func(rule string) bool { return rule != "windowsByPeriod" })
	options := inFolder(t, map[string]string{"s.csv": readingsOf(0, 15)})
	options.Sinks = map[string]string{"stdout": "out.csv"}
	readAndStop(before, t, options, streamsql.Text("script", script), 15)
	appendTo(t, "s.csv", readingsOf(15, 40))
	mustResume(t, options, script, "")
	if got := readText(t, "out.csv"); got != "n\n10\n20\n10\n" {
		t.Errorf("got %q", got)
	}
	mustResume(t, streamsql.Options{AllowFiles: true}, script, "n\n20\n20\n")
}

func TestADateStaysATimestampInARunThatBeganSo(t *testing.T) {
	const script = readings + "CREATE STREAM d AS SELECT DATE '2026-01-01' + count(*) AS d FROM s [TUMBLE 10]; SELECT * FROM d"
	before := plan.WithRules(t.Context(), func(rule string) bool { return rule != "revisedTimes" })
	for want, began := range map[string]context.Context{"d\n2026-01-01T00:00:20Z\n2026-01-01T00:00:10Z\n": before, "d\n2026-01-21\n2026-01-11\n": t.Context()} {
		options := inFolder(t, map[string]string{"s.csv": readingsOf(0, 15)})
		options.Sinks = map[string]string{"stdout": "out.csv"}
		readAndStop(began, t, options, streamsql.Text("script", script), 15)
		appendTo(t, "s.csv", readingsOf(15, 30))
		mustResume(t, options, script, "")
		if got := readText(t, "out.csv"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestARunResumesAfterItsStatementsAreReordered(t *testing.T) {
	statements, err := parser.Parse(parser.Script{Text: readText(t, filepath.Join(fixtures, "first/script.sql"))}, parser.Limits{})
	noError(t, err)
	texts := plan.Map(statements, parser.Statement.Text)
	for seed := range uint64(5) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rand.New(rand.NewPCG(seed, 0)).Shuffle(len(texts), func(i, j int) { texts[i], texts[j] = texts[j], texts[i] })
			halfway(t.Context(), t)(t.Context(), strings.Join(texts, ";\n"))
		})
	}
}

const (
	readings    = "CREATE STREAM s (t INT, k TEXT, v INT, w INT) ORDER BY t SOURCE 's.csv';\n"
	openInstant = 22
)

// readingsOf returns two rows for each instant. The last of one call shares its instant with the first of the next.
func readingsOf(from, to int) (text string) {
	for i := from; i < to; i++ {
		text += fmt.Sprintf("%d,k%d,%d,%d\n", i/2, i%3, 1+i*i%7, i%5)
	}
	return text
}

// beforeEdit runs a script into the middle of the open instant, and then lets its input grow.
func beforeEdit(t *testing.T, script string, adjust func(*streamsql.Options)) streamsql.Options {
	const rows = 2*openInstant + 1
	options := inFolder(t, map[string]string{"s.csv": readingsOf(0, rows)})
	options.Sinks, options.Timestamps, options.Workers = map[string]string{"stdout": "out.jsonl"}, true, 2
	if adjust != nil {
		adjust(&options)
	}
	readAndStop(t.Context(), t, options, streamsql.Text("script", script), rows)
	appendTo(t, "s.csv", readingsOf(rows, 2*rows))
	return options
}

// from returns the lines of JSON whose time is at least an instant.
func from(instant int, lines string) (kept string) {
	for line := range strings.Lines(lines) {
		var time int
		if _, err := fmt.Sscanf(line, `{"_time":%d`, &time); err != nil || time >= instant {
			kept += line
		}
	}
	return kept
}

func TestASelectListMayChangeAboveAWindow(t *testing.T) {
	for _, c := range []struct {
		query, before, after string
		rebuilt              bool
	}{
		{"SELECT @ FROM s [RANGE 9]", "k, v, w", "w, k", false},
		{"SELECT @ FROM s [RANGE 9]", "k, v, w", "upper(k) AS u, v * w + 1 AS x", false},
		{"SELECT @ FROM s [PARTITION BY k ROWS 4]", "k, v, w", "k, v - w AS d", false},
		{"SELECT @ FROM s [RANGE 10 SLIDE 5]", "k, v", "v + 1 AS x", false},
		{"SELECT @ FROM s [PARTITION BY k SESSION 9]", "v, w", "w", false},
		{"SELECT @ FROM s [PARTITION BY k ROWS 4 SLIDE 4]", "v, w", "-w AS x", false},
		{"RSTREAM(SELECT @ FROM s [ROWS 9] ORDER BY w) EVERY 4", "k, v", "v * 2 AS x", false},
		{"SELECT @ FROM s [RANGE 9] GROUP BY k", "k, sum(v), min(w), count(DISTINCT w)", "count(DISTINCT w) AS n, sum(v) * 2 AS x, k", false},
		{"SELECT @ FROM s [RANGE 9] GROUP BY k", "k, sum(v)", "k, max(v), sum(v), avg(v + 1)", true},
		{"SELECT @ FROM s [ROWS 12] WHERE w > 0 GROUP BY k", "k, sum(w)", "k, median(w), count(*)", true},
		{"SELECT @ FROM s [RANGE 9]", "max(v), sum(v)", "sum(v) + 1 AS x", false},
		{"SELECT @ FROM s GROUP BY k", "k, max(v), sum(w)", "sum(w), k", false},
		{"SELECT @ FROM s [TUMBLE 10] GROUP BY k", "k, count(*), sum(v)", "k, sum(v) / count(*) AS mean", false},
		{"SELECT @ FROM s [RANGE 10 SLIDE 5] GROUP BY k", "k, min(w), count(*), sum(v)", "sum(v), k, min(w)", false},
		{"SELECT @ FROM s [PARTITION BY k SESSION 9] GROUP BY k", "k, min(w), sum(v)", "k, sum(v)", false},
		{"SELECT @ FROM s [RANGE 5] a JOIN s [RANGE 3] b USING (k)", "k, a.v, b.v, b.w", "a.v + b.w AS x", false},
		{"SELECT @ FROM s [ROWS 9] a FULL JOIN s [PARTITION BY k ROWS 1] b ON a.w = b.w", "a.t, a.k, b.v", "b.v", false},
		{"SELECT @ FROM s [RANGE 9] WHERE v > (SELECT avg(v) FROM s [RANGE 9])", "k, w", "w", false},
		{"SELECT @ FROM s [RANGE 9] QUALIFY rank() OVER (PARTITION BY k ORDER BY v) <= 2", "t, w", "k, w", false},
		{"SELECT @ FROM s", "lag(v) OVER (PARTITION BY k), sum(w) OVER (ROWS 5 PRECEDING)", "t, sum(w) OVER (ROWS 5 PRECEDING) AS x", false},
		{"SELECT @, lead(w) OVER (PARTITION BY k) FROM s", "t, v", "v + 1 AS x", false},
		{"SELECT @, sum(w) OVER (PARTITION BY k) FROM s [RANGE 9]", "t, v", "v + 1 AS x", false},
		{"CREATE STREAM c (n INT, k TEXT, v INT NOT NULL, w INT DEFAULT 1, t AS n + 0, WATERMARK FOR t AS t - 4) SOURCE 's.csv'; SELECT @ FROM c [RANGE 9]", "k, w", "w + 1 AS x", false},
		{"CREATE STREAM d AS SELECT @ FROM s; SELECT k, sum(v) FROM d [RANGE 9] GROUP BY k", "k, v", "w, v, k", false},
	} {
		for _, unoptimized := range []bool{false, true} {
			t.Run(fmt.Sprint(c.query, " ", c.after, " ", unoptimized), func(t *testing.T) {
				options := beforeEdit(t, readings+strings.Replace(c.query, "@", c.before, 1), func(o *streamsql.Options) { o.Unoptimized = unoptimized })
				noError(t, resumeEdited(t, options, readings+strings.Replace(c.query, "@", c.after, 1), c.rebuilt))
				if from(openInstant+1, readText(t, "out.jsonl")) == "" {
					t.Error("there were no rows to compare")
				}
			})
		}
	}
}

// resumeEdited returns the error of a run with a new select list, or checks what it writes. That is what it would
// have written if it had always had that list, except in the open instant if an aggregate may have been rebuilt.
func resumeEdited(t *testing.T, options streamsql.Options, script string, rebuilt bool) error {
	t.Helper()
	written, warned := readText(t, "out.jsonl"), ""
	options.Workers, options.Warn = 3, func(message string) { warned += message }
	if _, err := runText(t.Context(), options, script); err != nil {
		return err
	}
	got, kept := strings.CutPrefix(readText(t, "out.jsonl"), written)
	options.State = ""
	mustResume(t, options, script, "")
	want := readText(t, "out.jsonl")
	if rebuilt {
		got = from(openInstant+1, got)
	}
	if !kept || !strings.HasSuffix(want, got) || !strings.HasSuffix(got, from(openInstant+1, want)) {
		t.Error(scripttest.Diff(from(openInstant, want), got))
	}
	if !strings.Contains(warned, "the select list of this query has changed") {
		t.Errorf("got the warnings %q", warned)
	}
	return nil
}

func TestAnyNewSelectListIsRightOrRefused(t *testing.T) {
	plain := strings.Split("k|v|w|t|v + w|upper(k)|w > 2", "|")
	calls := strings.Split("k|sum(v)|max(w)|min(v)|count(*)|count(DISTINCT w)|avg(v + w)|max(w) - 1|last_value(v)|string_agg(k, '')|count(*) FILTER (WHERE w > 1)", "|")
	paired := strings.Split("a.k|a.v|a.w|b.v|b.w|b.t|a.v + b.v|coalesce(b.w, 9)", "|")
	windows := strings.Split("|[RANGE 9]|[ROWS 7]|[PARTITION BY k ROWS 3]|[PARTITION BY k ROWS 3 RANGE 4]|[TUMBLE 10]|[RANGE 10 SLIDE 5]|[RANGE 9 SLIDE 2]|"+
		"[PARTITION BY k ROWS 4 SLIDE 2]|[PARTITION BY k SESSION 9]", "|")
	shapes := []struct {
		query string
		items []string
	}{
		{"SELECT @ FROM s #", plain}, {"SELECT @ FROM s # WHERE v > w", plain}, {"RSTREAM(SELECT @ FROM s #) EVERY 4", plain},
		{"SELECT @ FROM s # GROUP BY k", calls}, {"SELECT @ FROM s # WHERE w > 0 GROUP BY k HAVING sum(v) > 3", calls}, {"SELECT @ FROM s #", calls[1:]},
		{"SELECT @ FROM s # WHERE v >= ALL (SELECT v FROM s #)", plain}, {"SELECT @ FROM s # WHERE v > (SELECT avg(v) FROM s [RANGE 9])", plain}, {"SELECT @ FROM s # WHERE w NOT IN (SELECT v FROM s [ROWS 2])", plain},
		{"SELECT @ FROM s # QUALIFY row_number() OVER (PARTITION BY k ORDER BY v) <= 2", plain}, {"SELECT @ FROM s # QUALIFY rank() OVER (ORDER BY w) <= 3", plain},
		{"SELECT @ FROM s # a JOIN s [RANGE 5] b ON a.k = b.k", paired}, {"SELECT @ FROM s [ROWS 8] a FULL JOIN s # b ON a.w = b.v", paired},
		{"SELECT @ FROM s [RANGE 6] a LEFT JOIN s [RANGE 6] b ON a.w = b.v", paired}, {"SELECT @ FROM (SELECT * FROM s # UNION ALL SELECT t, k, w, v FROM s #) x", plain},
	}
	resumed := 0
	for seed := range uint64(*editSeeds) {
		random := rand.New(rand.NewPCG(seed, 1))
		shape := shapes[random.IntN(len(shapes))]
		query := strings.ReplaceAll(shape.query, "#", windows[random.IntN(len(windows))])
		with := func(name string, count int) string {
			items := plan.Map(random.Perm(len(shape.items))[:count], func(at int) string { return fmt.Sprint(shape.items[at], " AS ", name, at) })
			return readings + strings.Replace(query, "@", strings.Join(items, ", "), 1)
		}
		before, after := with("old", 3+random.IntN(4)), with("new", 1+random.IntN(3))
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Log(before, after)
			options := beforeEdit(t, before, func(o *streamsql.Options) { o.Unoptimized, o.Final = random.IntN(3) == 0, random.IntN(6) == 0 })
			if err := resumeEdited(t, options, after, strings.Contains(query, "GROUP BY")); err != nil {
				wantErrorWith(t, err, "start afresh")
			} else {
				resumed++
			}
		})
	}
	if t.Log(resumed, "resumed"); resumed < *editSeeds/3 {
		t.Errorf("only %d of %d resumed", resumed, *editSeeds)
	}
}

var editSeeds = flag.Int("edits", 100, "the `number` of random changes to select lists")

func TestANewAggregateIsNullInTheRowsThatTheOpenInstantRetracts(t *testing.T) {
	options := beforeEdit(t, readings+"SELECT k, count(v) AS n FROM s [RANGE 3] WHERE k = 'k2' GROUP BY k", nil)
	written := readText(t, "out.jsonl")
	mustResume(t, options, readings+"SELECT k, count(v) AS n, max(v) AS most FROM s [RANGE 3] WHERE k = 'k2' GROUP BY k", "")
	const want = `{"_time":22,"_op":"-","k":"k2","n":2,"most":null}` + "\n" + `{"_time":22,"_op":"+","k":"k2","n":2,"most":5}` + "\n"
	if got := readText(t, "out.jsonl"); !strings.HasPrefix(got, written+want) {
		t.Errorf("got %s", strings.TrimPrefix(got, written))
	}
}

func TestAnEditThatChangesWhatStateMeansIsRefused(t *testing.T) {
	const (
		double = "CREATE FUNCTION f(x INT) RETURNS INT AS x * 2;"
		count  = "CREATE AGGREGATE n(x INT): INT { TABLE c(n INT); INITIALIZE: ITERATE: { INSERT INTO c VALUES (1); INSERT INTO RETURN SELECT count(*) FROM c; } };"
		held   = "CREATE STREAM late (t INT, k TEXT, v INT, w INT) ORDER BY t LATENESS 4 SOURCE 's.csv';"
	)
	// Each script has its first and its second form between braces. The error must point at the text in at.
	edit := regexp.MustCompile(`\{\{(.*?)\|(.*?)\}\}`)
	for _, c := range []struct{ script, at, want string }{
		{"SELECT k, sum(v) FROM s [RANGE {{9|8}}] GROUP BY k", "[RANGE 8]", "Window [RANGE 8] cannot go on from the checkpoint in 'state', which has Window [RANGE 9]"},
		{"SELECT count(*) FROM s [RANGE 9] GROUP BY {{k|w}}", "SELECT", "by w cannot go on from the checkpoint in 'state', which has Aggregate count(*) by k"},
		{"SELECT k, sum(v) FROM s [RANGE 9] WHERE w > {{0|1}} GROUP BY k", "SELECT", "this clause has changed, or what it reads has"},
		{"SELECT DISTINCT k{{|, v}} FROM s [RANGE 9]", "", "which has Distinct by k"},
		{"{{SELECT t FROM s; |}}CREATE STREAM o TARGET 'o.csv' AS SELECT k FROM s", "", "has been removed: at script:2:1, select t from s"},
		{"SELECT t FROM s WHERE v > {{1|2}}", "SELECT", "this statement, or what it uses, has changed"},
		{strings.Replace(double, "2", "{{2|3}}", 1) + "SELECT count(*) FROM s [RANGE 9] WHERE f(v) > 4", "SELECT", "this clause has changed, or what it reads has"},
		{strings.Replace(count, "(1)", "({{1|2}})", 1) + "SELECT k, n(v) FROM s GROUP BY k", "", "this clause has changed, or what it reads has"},
		{strings.Replace(held, "4", "{{4|5}}", 1) + "SELECT t FROM late", "CREATE", "this statement, or what it uses, has changed"},
		{"CREATE STREAM c (n INT, k TEXT, v INT, w INT, t AS n + {{0|1}}) ORDER BY t SOURCE 's.csv'; SELECT k FROM c", "CREATE", "this statement, or what it uses, has changed"},
		{`{{|CREATE FUNCTION "abs"(x INT) RETURNS INT AS 5;}}SELECT abs(v) FROM s`, "CREATE", "would change the statement at script:2:8"},
		{`{{|CREATE FUNCTION abs(x INT) RETURNS INT AS 5;}}SELECT t FROM s WHERE "abs" /* */ (v) > 1`, "CREATE", "would change the statement at script:2:23"},
		{"SELECT {{k|k, v}} FROM s [RANGE 9]", "[RANGE 9]", "the checkpoint has the rows of Window [RANGE 9] without v"},
		{"SELECT k, sum(v){{|, max(w)}} FROM s [RANGE 9] GROUP BY k", "[RANGE 9]", "the checkpoint has the rows of Window [RANGE 9] without w"},
		{"SELECT k, sum(v){{|, max(v)}} FROM s [TUMBLE 10] GROUP BY k", "", "neither the state of max(v) nor the rows to compute it from"},
		{"SELECT lag(v) OVER (){{|, sum(v) OVER () AS total}} FROM s", "", "neither the state of"},
		{"SELECT count(w){{|, sum(1 / w)}} FROM s [RANGE 9]", "", "the select list fails on a saved row"},
		{held + "SELECT t{{|, v}} FROM late", "late", "has rows of late without v, which no query read then"},
		{"SELECT {{k|t}} FROM s [RANGE 9]; SELECT v FROM s [RANGE 9]; {{|SELECT w FROM s [RANGE 9]}}", "SELECT t", "cannot be told from the others"},
	} {
		t.Run(c.script, func(t *testing.T) {
			options := beforeEdit(t, readings+edit.ReplaceAllString(c.script, "$1"), nil)
			written, edited := readText(t, "out.jsonl"), edit.ReplaceAllString(c.script, "$2")
			_, err := runText(t.Context(), options, readings+edited)
			wantErrorWith(t, err, c.want)
			fault, _ := errors.AsType[*streamsql.Error](err)
			if !strings.Contains(fault.Hint, "start afresh") || c.at != "" && (fault.Line != 2 || !strings.HasPrefix(edited[fault.Column-1:], c.at)) {
				t.Errorf("got %v", err)
			}
			if readText(t, "out.jsonl") != written {
				t.Error("the refused run has changed the output")
			}
			mustResume(t, options, readings+edit.ReplaceAllString(c.script, "$1"), "")
		})
	}
}

func TestEditsThatMeanTheSameAreNoEdits(t *testing.T) {
	const before = "CREATE VIEW unused AS SELECT 1 AS one; CREATE FUNCTION f(x INT) RETURNS INT AS x * 2; SELECT k, sum(f(v)) AS n FROM s [RANGE 9] WHERE w > 0 GROUP BY k"
	const after = `CREATE VIEW recent AS SELECT * FROM S [RANGE 9] x WHERE (x."w" > 0); SELECT k, SUM(v * 2) AS n FROM recent GROUP BY 1`
	options := beforeEdit(t, readings+before, nil)
	options.Warn = func(message string) { t.Errorf("got the warning %s", message) }
	mustResume(t, options, readings+after, "")
	got := readText(t, "out.jsonl")
	options.State = ""
	mustResume(t, options, readings+before, "")
	if want := readText(t, "out.jsonl"); got != want {
		t.Error(scripttest.Diff(want, got))
	}
}

func TestNewColumnsNeverComeUnderAnOldHeader(t *testing.T) {
	const edited = readings + "SELECT t, v AS value FROM s WHERE t % 22 = 0"
	options := beforeEdit(t, readings+"SELECT t, k FROM s WHERE t % 22 = 0", func(o *streamsql.Options) { o.Sinks["stdout"], o.Timestamps = "old.csv", false })
	_, err := runText(t.Context(), options, edited)
	wantErrorWith(t, err, "--sink stdout=FILE")
	noError(t, os.Rename("old.csv", "moved.csv"))
	options.Sinks["stdout"] = "moved.csv"
	_, err = runText(t.Context(), options, edited)
	wantErrorWith(t, err, "no longer those in the header of 'old.csv'")
	options.Sinks["stdout"] = "new.csv"
	mustResume(t, options, edited, "")
	if old, fresh := readText(t, "moved.csv"), readText(t, "new.csv"); old != "t,k\n0,k0\n0,k1\n22,k2\n" || fresh != "t,value\n22,3\n44,3\n44,5\n" {
		t.Errorf("got %q, and then %q", old, fresh)
	}
}

func TestAPipeGetsAHeaderForNewColumns(t *testing.T) {
	options := beforeEdit(t, readings+"SELECT t, k FROM s WHERE t = 44", func(o *streamsql.Options) { o.Sinks, o.Timestamps = nil, false })
	mustResume(t, options, readings+"SELECT v FROM s WHERE t = 44", "v\n3\n5\n")
}

// The aggregate never saw the rows that were skipped, so it must not see them leave.
func TestAnExpressionThatSkippedRowsCannotBeDropped(t *testing.T) {
	options := beforeEdit(t, readings+"SELECT count(*), max(6 / w) FROM s [RANGE 9]", func(o *streamsql.Options) { o.OnError = streamsql.Skip })
	_, err := runText(t.Context(), options, readings+"SELECT count(*) FROM s [RANGE 9]")
	wantErrorWith(t, err, "may lack rows that were skipped")
}

// Rows that wait out their LATENESS get NULL for a field that only an added query reads.
func TestAFieldThatWasPaddedIsNotTakenForSaved(t *testing.T) {
	const added = "SELECT t, b FROM s;"
	options := inFolder(t, map[string]string{"a.csv": "1,1,1\n2,2,2\n3,3,3\n"})
	options.Sinks = map[string]string{"firsts": "firsts.jsonl"}
	mustInterrupt(t, options, pairs+firsts, 1)
	appendTo(t, "a.csv", "3,4,4\n")
	mustInterrupt(t, options, pairs+firsts+added, 1)
	_, err := runText(t.Context(), options, pairs+strings.Replace(firsts, "SELECT a", "SELECT a, b", 1)+added)
	wantErrorWith(t, err, "has rows of s without b")
}
