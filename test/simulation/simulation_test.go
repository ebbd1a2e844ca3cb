package simulation

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/base/opaque"
	"github.com/streamsql/streamsql/internal/connector"
)

var runs = flag.Uint64("runs", 150, "the number of scenarios")

func scenarios() uint64 {
	if testing.Short() {
		return *runs / 5
	}
	return *runs
}

const declarations = `STREAM a (ts INT, id INT, k INT) ORDER BY ts MILLISECONDS SOURCE 'sim:a';
STREAM b (ts INT, id INT, k INT) ORDER BY ts MILLISECONDS SOURCE 'sim:b';
`

type query struct {
	text     string
	takesAny bool // no row is late for it
	isSummed bool // each row counts as many times as its first column says
}

const tumble = "SELECT window_start, k, count(*) AS n, sum(id * id) AS ids FROM a [TUMBLE 10 SECONDS] GROUP BY k"

// The sums of squares of ids tell which rows a result stands for.
var queries = []query{
	{text: "SELECT id FROM a UNION ALL SELECT id FROM b WHERE k > 0", takesAny: true},
	{text: "SELECT 1 AS w, * FROM ISTREAM(" + totals + ") UNION ALL SELECT -1, * FROM DSTREAM(" + totals + ")", takesAny: true, isSummed: true},
	{text: "SELECT a.id, b.id AS other FROM a JOIN b ON a.id % 50 = b.id % 50", takesAny: true},
	{text: tumble},
	{text: "SELECT window_start, count(*) AS n, sum(id * id) AS ids FROM b [RANGE 25 SECONDS SLIDE 10 SECONDS]"},
	{text: "SELECT a.id, b.id AS other FROM a [TUMBLE 5 SECONDS] JOIN b [TUMBLE 5 SECONDS] USING (k)"},
	{text: "SELECT ISTREAM(count(*) AS n, sum(id * id) AS ids) FROM a [RANGE 7 SECONDS]"},
	{text: "SELECT window_start, k, sum(id * id) AS ids FROM b [PARTITION BY k SESSION 5 SECONDS] GROUP BY k"},
}

const totals = "SELECT k, count(*) AS n, sum(id * id) AS ids FROM a GROUP BY k"

// outcome is what became of a scenario's rows.
type outcome struct {
	folder   string
	rejected map[string]map[int64]int // by the line of the query, or "" for all; and then by id
}

// run runs queries over a scenario, through all of its restarts.
func (s *scenario) run(t *testing.T, queries []query) outcome {
	o := outcome{t.TempDir(), map[string]map[int64]int{}}
	script, rejects := declarations, filepath.Join(o.folder, "rejects.jsonl")
	options := streamsql.Options{AllowFiles: true, NoHeader: true, Rejects: rejects, Sinks: map[string]string{}, Workers: 1 + s.IntN(2), BatchSize: 1 + s.IntN(50)}
	for i, q := range queries {
		script += fmt.Sprintf("CREATE STREAM q%d AS %s;\n", i, q.text)
		options.Sinks[fmt.Sprint("q", i)] = o.results(i)
	}
	if s.restarts != nil {
		options.State, options.CheckpointEvery = filepath.Join(o.folder, "state"), time.Minute
	}
	synctest.Test(t, func(t *testing.T) {
		c := clock{time.Now()}
		options.Now = c.now
		for _, r := range append(s.restarts, restart{period{math.MaxInt64, 0}, true}) {
			ctx, interrupt := context.WithCancel(t.Context())
			f := feed{s, c, math.MaxInt64}
			if r.isCrash {
				f.crash = r.from
			} else {
				defer time.AfterFunc((r.from-c.elapsed())/speed, interrupt).Stop()
			}
			options.Connectors = []streamsql.Connector{opaque.Seal[streamsql.Connector, connector.Scheme](f)}
			_, err := streamsql.Run(ctx, options, streamsql.Text("sim.sql", script))
			if interrupt(); err == nil {
				return
			} else if !errors.Is(err, context.Canceled) && !errors.Is(err, errCrash) {
				t.Fatal(err)
			}
			_ = c.await(t.Context(), r.until)
		}
	})
	for _, line := range readLines(t, rejects) {
		var record struct {
			Line  int64
			Query string
		}
		if err := json.Unmarshal([]byte(line), &record); err != nil {
			t.Fatal(err)
		}
		place := strings.Split(record.Query+":", ":")[1]
		if o.rejected[place] == nil {
			o.rejected[place] = map[int64]int{}
		}
		o.rejected[place][record.Line]++
	}
	return o
}

func (o outcome) results(query int) string { return filepath.Join(o.folder, fmt.Sprint(query, ".csv")) }

// lateFor returns the ids of the rows that one query has rejected.
func (o outcome) lateFor(query int) map[int64]int {
	return o.rejected[fmt.Sprint(strings.Count(declarations, "\n")+1+query)]
}

func readLines(t *testing.T, path string) []string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return slices.Collect(strings.Lines(string(text)))
}

// batch returns a query's results over sorted files of the rows that it kept.
func (s *scenario) batch(t *testing.T, q query, isRejected func(row) bool) []string {
	var out strings.Builder
	files := fstest.MapFS{}
	for _, name := range []string{"a", "b"} {
		rows, text := slices.DeleteFunc(s.rowsOf("sim:"+name), isRejected), []byte("ts,id,k\n")
		slices.SortFunc(rows, func(a, b row) int { return cmp.Compare(a.time, b.time) })
		for _, r := range rows {
			text = fmt.Appendln(text, r)
		}
		files[name+".csv"] = &fstest.MapFile{Data: text}
	}
	options := streamsql.Options{FS: files, Stdout: &out, NoHeader: true, Workers: 1, Sources: map[string][]string{"a": {"a.csv"}, "b": {"b.csv"}}, Sinks: map[string]string{"q": "-"}}
	if _, err := streamsql.Run(t.Context(), options, streamsql.Text("batch.sql", declarations+"CREATE STREAM q AS "+q.text)); err != nil {
		t.Fatal(err)
	}
	return slices.Collect(strings.Lines(out.String()))
}

// bag counts the lines of a query's results.
func (q query) bag(lines []string) map[string]int {
	counts := map[string]int{}
	for _, line := range lines {
		weight := 1
		if q.isSummed {
			sign, rest, _ := strings.Cut(line, ",")
			if line = rest; sign == "-1" {
				weight = -1
			}
		}
		counts[line] += weight
	}
	maps.DeleteFunc(counts, func(_ string, count int) bool { return count == 0 })
	return counts
}

// check fails unless each row is in each query's results or else in the rejects, once.
func (s *scenario) check(t *testing.T, queries []query, o outcome) {
	for i, q := range queries {
		late := o.lateFor(i)
		if len(late) > 0 && (q.takesAny || s.isOrderly) {
			t.Errorf("%s\nhas rejected the rows %v", q.text, late)
		}
		got, want := q.bag(readLines(t, o.results(i))), q.bag(s.batch(t, q, func(r row) bool {
			times := late[r.id] + o.rejected[""][r.id]
			if times > 1 || r.isWild != (o.rejected[""][r.id] > 0) {
				t.Errorf("the row %+v has been rejected %d times, %d of them for all queries", r, times, o.rejected[""][r.id])
			}
			return times > 0
		}))
		for _, line := range slices.Concat(slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want))) {
			if got[line] != want[line] {
				t.Errorf("%s\ngives %q %d times, but %d times over a file", q.text, line, got[line], want[line])
				break
			}
		}
	}
}

func TestEachRowIsUsedOrRejected(t *testing.T) {
	for seed := range scenarios() {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := troubled(seed)
			s.check(t, queries, s.run(t, queries))
		})
	}
}

// A server writes a request's line when it is done, with the time at which it began.
func TestFewRowsOfALogAreLate(t *testing.T) {
	even := func(s *scenario) time.Duration { return s.upTo(time.Minute) }
	longTail := func(s *scenario) time.Duration {
		return min(time.Minute, time.Duration(math.Exp(2*s.NormFloat64())*1e8))
	}
	for _, c := range []struct {
		name   string
		delay  func(*scenario) time.Duration
		missed time.Duration // of the server's life, before the run began
		grace  time.Duration // after that, for learning
	}{
		{"even", even, 0, 0},
		{"long tail", longTail, 0, 0},
		{"long tail, joined late", longTail, time.Minute, 0},
		// Its first two rows may be a minute apart and in order, which closes the windows between them.
		{"even, joined late", even, time.Minute, time.Minute},
	} {
		t.Run(c.name, func(t *testing.T) {
			rows, late, lateSince, only := 0, 0, 0, []query{{text: tumble}}
			for seed := range 1 + scenarios()/100 {
				s := newScenario(seed, 20*time.Minute)
				s.add("sim:a", &partition{leaves: s.length}, 100*time.Millisecond, 0, func() time.Duration { return c.delay(s) })
				s.streams["sim:b"] = nil
				p := s.streams["sim:a"][0]
				p.rows = slices.DeleteFunc(p.rows, func(r row) bool { return r.arrives < c.missed })
				o := s.run(t, only)
				s.check(t, only, o)
				rows, late = rows+len(p.rows), late+len(o.lateFor(0))
				for _, r := range p.rows {
					if r.arrives >= c.missed+c.grace {
						lateSince += o.lateFor(0)[r.id]
					}
				}
			}
			t.Logf("%d of %d rows are late, %.3f%%; %d of them after the first %v", late, rows, 100*float64(late)/float64(rows), lateSince, c.grace)
			if 1000*lateSince >= rows {
				t.Error("that is 0.1% or more")
			}
		})
	}
}
