package reference

import (
	"fmt"
	"slices"
	"testing"

	"github.com/streamsql/streamsql"
)

// level is a stream of the columns e and n. Its events are at the times that decide their windows.
type level struct {
	sql    string // a query
	placed []event
	ends   bool // e is the end of a window
}

// rollUp sums n over a window on the stream with the given name and rows.
func (d dice) rollUp(name string, placed []event, style int) level {
	w, columns := d.window(style, nil), []column{{name: "e"}, {name: "n"}}
	if style == sessionStyle {
		w = sessionWindow(partition{key: func(event) row { return nil }}, d.between(1, 3))
	}
	var results []event
	for now := -horizon; now < 2*horizon; now++ {
		if w.reports(placed, now) {
			sum := total(each(w.holds(placed, now), func(r row) row { return r[1:len(columns)] }))
			results = append(results, event{now, row{now, sum}})
		}
	}
	return level{"SELECT window_end AS e, sum(n) AS n FROM " + name + " " + w.sql, inTheirPeriods(results), true}
}

// nameLevels returns declarations for the queries, and an item of FROM that has the rows of all.
func (g *generator) nameLevels(levels ...level) (declarations, item string) {
	name, query := g.name("q"), "("+levels[0].sql+")"
	if len(levels) > 1 {
		query = fmt.Sprintf("SELECT * FROM (%s) UNION ALL SELECT * FROM (%s)", asStream(levels[0]), asStream(levels[1]))
	}
	switch g.IntN(6) {
	case 0:
		return "", "(" + query + ")"
	case 1:
		return "CREATE VIEW " + name + " AS " + query + ";\n", name
	case 2:
		return "", "(WITH " + name + " AS (" + query + ") SELECT * FROM " + name + " WHERE n > 0)"
	case 3:
		return "CREATE STREAM " + name + " AS " + query + ";\n", "(SELECT e, n + 0 * count(*) OVER () AS n FROM " + name + ")"
	}
	declarations = "CREATE STREAM " + name + " (e INT, n INT)"
	if !slices.ContainsFunc(levels, func(l level) bool { return !l.ends }) && g.chance(50) {
		declarations += pick(g.dice, " ORDER BY e", " ORDER BY e LATENESS 3")
	}
	for _, l := range levels {
		declarations += ";\nINSERT INTO " + name + " " + l.sql
	}
	return declarations + ";\n", name
}

func asStream(l level) string {
	if l.ends {
		return "RSTREAM(" + l.sql + ")"
	}
	return l.sql
}

func TestWindowsOverResults(t *testing.T) {
	t.Parallel()
	forSeeds(t, 200, func(t *testing.T, d dice) {
		g, events := newGenerator(d), d.events(d.between(1, 25))
		script := declareStream("s", events) + "CREATE STREAM ones AS SELECT ts AS e, 1 AS n FROM s;\n"
		ones := level{sql: "SELECT * FROM ones", placed: each(events, func(e event) event { return event{e.time, row{e.time, 1}} })}
		first := func() level { return d.rollUp("ones", ones.placed, pick(d, tumbleStyle, slideStyle, sessionStyle)) }
		top := first()
		for range d.between(1, 2) {
			levels := []level{top}
			if d.chance(50) {
				levels = append(levels, pick(d, ones, first()))
				d.Shuffle(2, func(i, j int) { levels[i], levels[j] = levels[j], levels[i] })
			}
			declarations, item := g.nameLevels(levels...)
			var placed []event
			for _, l := range levels {
				placed = merge(placed, l.placed)
			}
			script, top = script+declarations, d.rollUp(item, placed, pick(d, tumbleStyle, slideStyle))
		}
		c := trial{script: script + top.sql, options: streamsql.Options{Timestamps: true, NoHeader: true, StopAtEnd: d.chance(25)}}
		want := each(top.placed, func(e event) event { return event{e.time + 1, e.row} })
		if c.options.StopAtEnd { // Nothing waits for a later instant than its own.
			want = during(want, -endless, events[len(events)-1].time+1)
		}
		c.expect(t, "the reference", lines(c.runEveryWay(t, d)), timedLines(want))
	})
}
