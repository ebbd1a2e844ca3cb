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

// windowCall is a call on the value v, where 0 stands for NULL.
type windowCall struct {
	function, unit string
	n              int
	start, end     int64 // ±unbounded for those edges
	ignoreNulls    bool
}

const unbounded = 1000

func randomCall(random *rand.Rand, onStream bool) windowCall {
	functions, units := []string{"sum", "max", "first_value", "last_value", "nth_value", "lag", "lead"}, []string{"ROWS", "RANGE"}
	ends := []int64{-2, -1, 0, 1, 3}
	if !onStream {
		functions, units, ends = append(functions, "ntile", "percent_rank", "cume_dist"), append(units, "GROUPS"), append(ends, unbounded)
	}
	c := windowCall{
		function: functions[random.IntN(len(functions))], unit: units[random.IntN(len(units))], n: 1 + random.IntN(3),
		start: []int64{-unbounded, -3, -1, 0, 1, 2}[random.IntN(6)], end: ends[random.IntN(len(ends))],
	}
	if c.start > 0 {
		c.end = max(c.end, 1)
	}
	c.ignoreNulls = slices.Contains(functions[2:7], c.function) && random.IntN(2) == 0
	return c
}

func (c windowCall) sql(window string) string {
	edge := func(d int64) string {
		if text := map[int64]string{-unbounded: "UNBOUNDED PRECEDING", 0: "CURRENT ROW", unbounded: "UNBOUNDED FOLLOWING"}[d]; text != "" {
			return text
		}
		return fmt.Sprint(max(d, -d), map[bool]string{true: " PRECEDING", false: " FOLLOWING"}[d < 0])
	}
	args, frame := "nullif(v, 0)", fmt.Sprintf("%s BETWEEN %s AND %s", c.unit, edge(c.start), edge(c.end))
	switch c.function {
	case "nth_value":
		args += fmt.Sprint(", ", c.n)
	case "lag", "lead":
		args, frame = args+fmt.Sprint(", ", c.n, ", -1"), ""
	case "ntile":
		args = fmt.Sprint(c.n)
	case "percent_rank", "cume_dist":
		return fmt.Sprintf("CAST(floor(%s() OVER (%s) * 64) AS INT)", c.function, window)
	}
	if c.ignoreNulls {
		args += " IGNORE NULLS"
	}
	return fmt.Sprintf("coalesce(%s(%s) OVER (%s %s), 0)", c.function, args, window, frame)
}

// result computes the call for row i of a sorted partition, by its definition.
func (c windowCall) result(rows []event, key func(event) int64, i int) int64 {
	keys := slices.Compact(plan.Map(rows, key))
	var framed, earlier, later []int64
	var below, upTo int64
	for j, e := range rows {
		distance := map[string]int64{
			"ROWS": int64(j - i), "RANGE": key(e) - key(rows[i]), "GROUPS": int64(slices.Index(keys, key(e)) - slices.Index(keys, key(rows[i]))),
		}[c.unit]
		if key(e) < key(rows[i]) {
			below++
		}
		if key(e) <= key(rows[i]) {
			upTo++
		}
		if c.ignoreNulls && e.v == 0 {
			continue
		}
		if c.start <= distance && distance <= c.end {
			framed = append(framed, e.v)
		}
		if j < i {
			earlier = append(earlier, e.v)
		} else if j > i {
			later = append(later, e.v)
		}
	}
	at := func(values []int64, place int, otherwise int64) int64 {
		if place < 0 || place >= len(values) {
			return otherwise
		}
		return values[place]
	}
	var sum int64
	var tiles []int64
	for _, v := range framed {
		sum += v
	}
	for j := range rows {
		tiles = append(tiles, int64(j%c.n+1))
	}
	slices.Sort(tiles)
	return map[string]int64{
		"sum": sum, "max": slices.Max(append(framed, 0)), "first_value": at(framed, 0, 0), "last_value": at(framed, len(framed)-1, 0),
		"nth_value": at(framed, c.n-1, 0), "lag": at(earlier, len(earlier)-c.n, -1), "lead": at(later, c.n-1, -1),
		"ntile": tiles[i], "percent_rank": 64 * below / max(1, int64(len(rows)-1)), "cume_dist": 64 * upTo / int64(len(rows)),
	}[c.function]
}

// leaves returns the instant at which row i of a stream's partition has all that the call reads.
func (c windowCall) leaves(rows []event, i int, end int64) int64 {
	awaited, count := rows[i+1:], int(c.end)
	switch {
	case c.function == "lag":
		return rows[i].t
	case c.function == "lead":
		awaited, count = where(awaited, func(e event) bool { return !c.ignoreNulls || e.v != 0 }), c.n
	case c.unit == "RANGE" || c.end <= 0:
		return rows[i].t + max(c.end, 0)
	}
	if count > len(awaited) {
		return end
	}
	return awaited[count-1].t
}

// Two random calls run on a stream or on a window, through checkpoints and on any number of workers.
func TestWindowFunctionsFollowTheirDefinitions(t *testing.T) {
	for seed := range uint64(400) {
		random, onStream := rand.New(rand.NewPCG(seed, 1)), seed%2 == 0
		a, b, events := randomCall(random, onStream), randomCall(random, onStream), randomEvents(random, 30, 3, 4)
		end, key := events[len(events)-1].t, func(e event) int64 { return e.t }
		query := fmt.Sprintf("SELECT t, k, 1000 * %s + %s FROM s WINDOW w AS (PARTITION BY k ORDER BY t)", a.sql("w"), b.sql("w"))
		if !onStream {
			const window = "PARTITION BY k ORDER BY v DESC"
			query, key = fmt.Sprintf("ISTREAM(SELECT t, k, 1000 * %s + %s FROM s [RANGE 9])", a.sql(window), b.sql(window)), func(e event) int64 { return -e.v }
		}
		q, got := planOf(t, query, planner.Options{}), &recorder{t: t, progress: plan.MinTime}
		start := func() rig { return newRig(q, 1+random.IntN(3), 1+random.IntN(8), got) }
		r := start()
		for batch := range slices.Chunk(events, 1+random.IntN(9)) {
			if r.push(batchOf(batch)); random.IntN(3) == 0 {
				r = r.handOver(t, start())
			}
		}
		r.end()

		for now := range end + 12 {
			input, want := events, map[string]int64{}
			if !onStream {
				input = where(events, func(e event) bool { return now-9 < e.t && e.t <= now })
			}
			everything.perKey(func(rows []event) []event {
				slices.SortStableFunc(rows, func(x, y event) int { return cmp.Compare(key(x), key(y)) })
				for i, e := range rows {
					if !onStream || max(a.leaves(rows, i, end), b.leaves(rows, i, end)) <= now {
						want[fmt.Sprint([]int64{e.t, e.k, 1000*a.result(rows, key, i) + b.result(rows, key, i)})]++
					}
				}
				return nil
			})(input, now)
			if !maps.Equal(got.at(now), want) {
				t.Fatalf("seed %d, at %d: %s\n got %v\nwant %v\nfrom %v", seed, now, query, got.at(now), want, events)
			}
		}
	}
}
