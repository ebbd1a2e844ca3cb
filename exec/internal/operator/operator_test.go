package operator

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/planner"
)

// A meaning gives a relation at one instant, from all events up to it. A stream is the relation of its rows so far.
type meaning func(past []event, now int64) []event

// examples has, for each operator with state, a query that needs it and what that means. Every query
// gives three columns, so that its rows are events again.
var examples = []struct {
	operator, query string
	final           bool
	want            meaning
}{
	{operator: "rangeWindow", query: "ISTREAM(SELECT * FROM s [RANGE 5])", want: younger(5)},
	{operator: "rowsWindow", query: "ISTREAM(SELECT * FROM s [PARTITION BY k ROWS 2])", want: everything.perKey(last(2))},
	{operator: "lastRows", query: "SELECT * FROM s [PARTITION BY k ROWS 2]", final: true, want: everything.perKey(last(2))},
	{operator: "slideWindow", query: "ISTREAM(SELECT * FROM s [RANGE 6 SLIDE 2])", want: sliding(6, 2)},
	{operator: "ticks", query: "RSTREAM(SELECT * FROM s [RANGE 6 SLIDE 2])", want: sliding(6, 2).reportedEach(2)},
	{operator: "snapshot", query: "RSTREAM(SELECT * FROM s [TUMBLE 4])", want: sliding(4, 4).reportedEach(4)},
	{operator: "stamp", query: "ISTREAM(SELECT window_end, k, v FROM s [RANGE 6 SLIDE 2])", want: func(past []event, now int64) []event {
		return plan.Map(sliding(6, 2)(past, now), func(e event) event { return event{now - now%2, e.k, e.v} })
	}},
	{operator: "slideWindow", query: "ISTREAM(SELECT t, k, v FROM CUMULATE(TABLE s, DESCRIPTOR(t), 2, 6))", want: func(past []event, now int64) []event {
		return sliding((now-now%2+5)%6+1, 2)(past, now)
	}},
	{operator: "counter", query: "ISTREAM(SELECT * FROM s [PARTITION BY k ROWS 3 SLIDE 2])", want: func(past []event, now int64) []event {
		return everything.perKey(func(rows []event) (out []event) {
			for end := 2; end <= len(rows); end += 2 {
				if rows[end-1].t == now {
					out = append(out, last(3)(rows[:end])...)
				}
			}
			return out
		})(past, now)
	}},
	{operator: "sessions", query: "ISTREAM(SELECT * FROM s [PARTITION BY k SESSION 3])", want: session(3)},
	{operator: "sessionGroups", query: "ISTREAM(SELECT count(*), k, sum(v) FROM s [PARTITION BY k SESSION 3] GROUP BY k)", want: session(3).perKey(totals)},
	{operator: "during", query: "ISTREAM(SELECT * FROM s WHERE CURRENT_TIME < t + v)", want: func(past []event, now int64) []event {
		return where(past, func(e event) bool { return now < e.t+e.v })
	}},
	{operator: "aggregate", query: "ISTREAM(SELECT count(*), k, sum(v) FROM s [RANGE 5] GROUP BY k)", want: younger(5).perKey(totals)},
	{operator: "pane", query: "ISTREAM(SELECT count(*), k, sum(v) FROM s [RANGE 6 SLIDE 2] GROUP BY k)", want: sliding(6, 2).perKey(totals)},
	{operator: "rank", query: "ISTREAM(" + highest("s [RANGE 9]") + ")", want: younger(9).perKey(best(2))},
	{operator: "top", query: "ISTREAM(" + highest("s") + ")", want: everything.perKey(best(2))},
	{operator: "leaders", query: "ISTREAM(SELECT * FROM s [TUMBLE 4] WHERE v = (SELECT max(v) FROM s [TUMBLE 4]))", want: func(past []event, now int64) []event {
		rows := sliding(4, 4)(past, now)
		return where(rows, func(e event) bool { return e.v == best(1)(rows)[0].v })
	}},
	{operator: "threshold", query: "ISTREAM(SELECT * FROM s [RANGE 9] WHERE v > (SELECT min(v) FROM s [RANGE 3]))", want: func(past []event, now int64) []event {
		return where(younger(9)(past, now), func(e event) bool {
			return slices.ContainsFunc(younger(3)(past, now), func(bar event) bool { return e.v > bar.v })
		})
	}},
	{operator: "join", query: "ISTREAM(SELECT a.t, a.k, coalesce(b.v, -1) FROM s [RANGE 5] a LEFT JOIN s [RANGE 2] b ON a.k = b.k)", want: func(past []event, now int64) (out []event) {
		for _, a := range younger(5)(past, now) {
			matches := where(younger(2)(past, now), func(b event) bool { return a.k == b.k })
			if len(matches) == 0 {
				matches = []event{{v: -1}}
			}
			out = append(out, plan.Map(matches, func(b event) event { return event{a.t, a.k, b.v} })...)
		}
		return out
	}},
	{operator: "over", query: "SELECT t, k, sum(v) OVER (PARTITION BY k ROWS 2 PRECEDING) FROM s", want: everything.perKey(func(rows []event) (out []event) {
		for i, e := range rows {
			out = append(out, event{e.t, e.k, totals(last(3)(rows[:i+1]))[0].v})
		}
		return out
	})},
	{operator: "lookahead", query: "SELECT * FROM (SELECT t, k, lead(v) OVER (PARTITION BY k) AS v FROM s) WHERE v >= 0", want: everything.perKey(func(rows []event) (out []event) {
		for i, e := range rows[1:] {
			out = append(out, event{rows[i].t, e.k, e.v})
		}
		return out
	})},
	{operator: "analytic", query: "ISTREAM(SELECT t, k, sum(v) OVER (PARTITION BY k) FROM s [RANGE 5])", want: younger(5).perKey(func(rows []event) []event {
		return plan.Map(rows, func(e event) event { return event{e.t, e.k, totals(rows)[0].v} })
	})},
	{operator: "invoke", query: "SELECT 0, k, running(v) FROM s GROUP BY k", want: everything.perKey(runningSums)},
	{operator: "rerun", query: "ISTREAM(SELECT 0, k, running(v) FROM s [RANGE 5] GROUP BY k)", want: younger(5).perKey(runningSums)},
	{operator: "runs", query: "ISTREAM(SELECT 0, k, running(v) FROM s [TUMBLE 4] GROUP BY k)", want: sliding(4, 4).perKey(runningSums)},
	{operator: "runs", query: "ISTREAM(SELECT 0, k, running(v) FROM s [PARTITION BY k SESSION 3] GROUP BY k)", want: session(3).perKey(runningSums)},
	{operator: "number", query: "ISTREAM(SELECT 0, k, last_value(v) FROM s [RANGE 5] GROUP BY k)", want: younger(5).perKey(func(rows []event) []event {
		return []event{{0, rows[0].k, rows[len(rows)-1].v}}
	})},
	{operator: "limit", query: "SELECT * FROM s LIMIT 7", want: func(past []event, _ int64) []event { return past[:min(7, len(past))] }},
	{operator: "net", query: "DSTREAM(SELECT * FROM s [RANGE 5])", want: func(past []event, now int64) []event {
		return where(past, func(e event) bool { return e.t+5 <= now })
	}},
	{operator: "final", query: "SELECT count(*), k, sum(v) FROM s GROUP BY k", final: true, want: everything.perKey(totals)},
}

func highest(from string) string {
	return "SELECT t, k, v FROM (SELECT *, row_number() OVER (PARTITION BY k ORDER BY v DESC, t) AS r FROM " + from + ") WHERE r <= 2"
}

func where(rows []event, test func(event) bool) []event {
	passed, _ := plan.Split(rows, test)
	return passed
}

var everything meaning = func(past []event, _ int64) []event { return past }

func younger(length int64) meaning {
	return func(past []event, now int64) []event {
		return where(past, func(e event) bool { return e.t > now-length })
	}
}

func sliding(size, slide int64) meaning {
	return func(past []event, now int64) []event {
		end := now - now%slide
		return where(past, func(e event) bool { return end-size <= e.t && e.t < end })
	}
}

func session(gap int64) meaning {
	return func(past []event, now int64) []event {
		return everything.perKey(func(rows []event) (run []event) {
			for _, e := range where(rows, func(e event) bool { return e.t < now }) {
				if len(run) > 0 && e.t >= run[len(run)-1].t+gap {
					run = nil
				}
				run = append(run, e)
			}
			return where(run, func(event) bool { return run[len(run)-1].t+gap == now })
		})(past, now)
	}
}

func (m meaning) perKey(f func([]event) []event) meaning {
	return func(past []event, now int64) (out []event) {
		groups := map[int64][]event{}
		for _, e := range m(past, now) {
			groups[e.k] = append(groups[e.k], e)
		}
		for _, rows := range groups {
			out = append(out, f(rows)...)
		}
		return out
	}
}

func (m meaning) reportedEach(period int64) meaning {
	return func(past []event, now int64) (out []event) {
		for t := int64(0); t <= now; t += period {
			out = append(out, m(past, t)...)
		}
		return out
	}
}

func last(n int) func([]event) []event {
	return func(rows []event) []event { return rows[max(0, len(rows)-n):] }
}

func best(n int) func([]event) []event {
	return func(rows []event) []event {
		return slices.SortedFunc(slices.Values(rows), func(a, b event) int {
			return cmp.Or(cmp.Compare(b.v, a.v), cmp.Compare(a.t, b.t))
		})[:min(n, len(rows))]
	}
}

func totals(rows []event) []event {
	return []event{{int64(len(rows)), rows[0].k, last(1)(runningSums(rows))[0].v}}
}

func runningSums(rows []event) []event {
	var sum int64
	return plan.Map(rows, func(e event) event {
		sum += e.v
		return event{0, e.k, sum}
	})
}

// Input comes in batches of any size. Between them the query may move, by a checkpoint, to another number of workers.
func TestOperatorsGiveWhatTheirQueriesMean(t *testing.T) {
	for _, example := range examples {
		t.Run(example.operator, func(t *testing.T) {
			q := planOf(t, example.query, planner.Options{Final: example.final})
			if !newRig(q, 1, 1).has(example.operator) {
				t.Fatal("the query does not use this operator")
			}
			for seed := range uint64(20) {
				random, got := rand.New(rand.NewPCG(seed, 0)), &recorder{t: t, progress: plan.MinTime}
				start := func() rig { return newRig(q, 1+random.IntN(3), 1+random.IntN(8), got) }
				events, r := randomEvents(random, 40, 3, 6), start()
				for batch := range slices.Chunk(events, 1+random.IntN(9)) {
					if r.push(batchOf(batch)); random.IntN(3) == 0 {
						r = r.handOver(t, start())
					}
				}
				r.end()

				first, end := int64(0), events[len(events)-1].t
				if example.final {
					first = end
				}
				for now := first; now < end+12; now++ {
					want := map[string]int64{}
					for _, e := range example.want(where(events, func(e event) bool { return e.t <= now }), now) {
						want[fmt.Sprint([]int64{e.t, e.k, e.v})]++
					}
					if !maps.Equal(got.at(now), want) {
						t.Fatalf("seed %d, at %d:\n got %v\nwant %v\nfrom %v", seed, now, got.at(now), want, events)
					}
				}
			}
		})
	}
}

// BenchmarkOperators times each example's query on one worker, with nothing decoded or encoded.
func BenchmarkOperators(b *testing.B) {
	const rows, batchSize = 1 << 16, 1024
	batches := plan.Map(slices.Collect(slices.Chunk(randomEvents(rand.New(rand.NewPCG(1, 0)), rows, 1000, 1000), batchSize)), batchOf)
	for _, example := range examples {
		b.Run(example.operator, func(b *testing.B) {
			q := planOf(b, example.query, planner.Options{Final: example.final})
			for b.Loop() {
				r := newRig(q, 1, batchSize)
				for _, batch := range batches {
					r.push(batch)
				}
				r.end()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
		})
	}
}
