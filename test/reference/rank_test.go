package reference

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql"
)

// timeOrder returns an ORDER BY that starts or ends with the time, or none, and how it sorts rows
// that have their number of arrival last.
func (d dice) timeOrder() (sql string, order func(a, b row) int) {
	sign := pick(d, 1, -1)
	time := "ts" + map[int]string{-1: " DESC"}[sign]
	by := func(at, sign int) func(a, b row) int {
		return func(a, b row) int { return sign * compare(a[at], b[at]) }
	}
	byTime, byValue, byArrival := by(0, sign), by(2, -1), by(len(streamColumns), sign)
	switch d.IntN(6) {
	case 0:
		return "", by(len(streamColumns), 1)
	case 1:
		return "ORDER BY " + time + ", v DESC", func(a, b row) int { return cmp.Or(byTime(a, b), byValue(a, b), byArrival(a, b)) }
	case 2:
		return "ORDER BY v DESC, " + time, func(a, b row) int { return cmp.Or(byValue(a, b), byTime(a, b), byArrival(a, b)) }
	}
	return "ORDER BY " + time, func(a, b row) int { return cmp.Or(byTime(a, b), byArrival(a, b)) }
}

func TestRanksByTime(t *testing.T) {
	t.Parallel()
	forSeeds(t, 300, func(t *testing.T, d dice) {
		g, events := newGenerator(d), d.events(d.between(1, 25))
		numbered := slices.Clone(events)
		for i, e := range events {
			numbered[i].row, g.stamps = slices.Concat(e.row, row{i}), append(g.stamps, e.time)
		}
		w := d.window(pick(d, bareStyle, bareStyle, bareStyle, unboundedStyle, nowStyle, rangeStyle, rowsStyle, tumbleStyle, slideStyle), streamColumns)
		var calls []string
		var places []func(r row, all []row) int
		for range d.between(1, 2) {
			by := d.partition(streamColumns[1:])
			keys, order := d.timeOrder()
			calls = append(calls, fmt.Sprintf("row_number() OVER (%s%s)", by.sql, keys))
			places = append(places, func(r row, all []row) int {
				return len(where(all, func(other row) bool {
					return slices.Equal(by.key(event{row: other[1:]}), by.key(event{row: r[1:]})) && order(other, r) <= 0
				}))
			})
		}
		limit, shown := d.between(1, 3), d.IntN(2)
		result := relation{at: func(e *env) (kept []row) {
			all := w.holds(numbered, e.now)
			for _, r := range all {
				if ranks := each(places, func(place func(row, []row) int) value { return place(r, all) }); ranks[0].(int) <= limit {
					kept = append(kept, slices.Concat(r[1:len(streamColumns)], ranks[1-shown:]))
				}
			}
			return kept
		}}
		operator := pick(d, "ISTREAM", "DSTREAM")
		c := trial{options: streamsql.Options{Timestamps: true, NoHeader: true}, script: declareStream("s", events) +
			"CREATE STREAM derived AS SELECT * FROM s;\n" + fmt.Sprintf("%s(SELECT %s FROM %s %s QUALIFY %s <= %d)",
			operator, strings.Join(append([]string{"k, v, w"}, calls[1-shown:]...), ", "), pick(d, "s", "derived"), w.sql, calls[0], limit)}
		got, want := lines(c.runEveryWay(t, d)), timedLines(g.toEvents(operator, result, nil))
		c.expect(t, "the reference", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
	})
}
