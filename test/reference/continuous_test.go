package reference

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql"
)

// continuous is a generated query, with the way in which it is output.
type continuous struct {
	trial
	*generator
	result   relation
	inputs   []input
	operator string // empty if none is written
	every    int
}

func newGenerator(d dice) *generator {
	g := &generator{dice: d, budget: d.between(1, 5), streams: map[string][]event{}}
	g.mostRows = max(30/g.budget, 9)
	// Many rules apply only if all windows are alike, so most scripts have few styles.
	for range pick(d, 1, 2, 10) {
		g.styles = append(g.styles, d.between(bareStyle, sessionStyle))
	}
	return g
}

func (g *generator) continuous() continuous {
	d := g.dice
	c := continuous{generator: g, operator: pick(d, "", "", "ISTREAM", "DSTREAM", "RSTREAM")}
	c.result, c.inputs = c.timedQuery()
	sql := c.afterWith(c.result.sql)
	if c.operator != "" {
		sql = c.operator + "(" + sql + ")"
	}
	if c.operator == "RSTREAM" && !c.nestsStream && d.chance(30) {
		c.every = d.between(1, 4)
		sql += fmt.Sprint(" EVERY ", c.every)
	}
	if c.operator == "" && allAre(c.inputs, hopping, bursting) {
		c.operator = "RSTREAM"
	}
	final := c.operator == "" && !allAre(c.inputs, bare, unbounded) && d.chance(25)
	if c.script = c.declarations + sql + ";"; strings.Contains(sql, "digest(") {
		c.script = userAggregates + c.script
	}
	c.options = streamsql.Options{Final: final, Timestamps: !final, StopAtEnd: d.chance(20) || final && d.chance(60)}
	if c.log != nil {
		c.stdin = c.log.csv
	}
	return c
}

// want returns the lines of output. A query with no operator gives changes if signed is set, and
// otherwise must never delete.
func (c continuous) want(signed bool) []string {
	last, end := slices.Max(c.stamps), horizon
	if c.options.StopAtEnd {
		end = last
	}
	if c.options.Final {
		return each(c.result.inOutputOrder(c.result.at(&env{now: end})), row.csv)
	}
	reports := reportingInstants(c.inputs)
	if c.every > 0 {
		reports = func(now int) bool { return now%c.every == 0 && now <= last+c.every }
	}
	var events []event
	if c.operator != "" {
		events = c.toEvents(c.operator, c.result, reports)
	} else {
		deleted, inserted := c.toEvents("DSTREAM", c.result, nil), c.toEvents("ISTREAM", c.result, nil)
		if signed {
			inserted = withSign("+", inserted)
		}
		events = merge(withSign("-", deleted), inserted)
	}
	return timedLines(during(events, -endless, end+1))
}

func withSign(sign string, events []event) []event {
	return each(events, func(e event) event { return event{e.time, slices.Concat(row{sign}, e.row)} })
}

func timedLines(events []event) []string {
	return each(events, func(e event) string { return fmt.Sprint(e.time, ",", e.row.csv()) })
}

func TestContinuousQueries(t *testing.T) {
	t.Parallel()
	forSeeds(t, 600, func(t *testing.T, d dice) {
		c := newGenerator(d).continuous()
		output := lines(c.runEveryWay(t, d))
		signed := strings.Contains(output[0], "_op") || c.operator == "" && !allAre(c.inputs, bare, unbounded)
		got, want := output[1:], c.want(signed)
		if c.operator == "" && !signed || mayKeepArrivalOrder(c.operator, c.inputs) {
			slices.Sort(got)
			slices.Sort(want)
		}
		c.expect(t, "the reference", got, want)
	})
}

func TestQueriesOnTables(t *testing.T) {
	t.Parallel()
	forSeeds(t, 200, func(t *testing.T, d dice) {
		g := newGenerator(d)
		g.tablesOnly = true
		r := g.query(request{kinds: g.kinds()})
		c := trial{script: g.declarations + g.afterWith(r.sql), options: streamsql.Options{NoHeader: true}}
		got, want := lines(c.runEveryWay(t, d)), each(r.at(&env{}), row.csv)
		if r.orderBy == nil {
			slices.Sort(got)
			slices.Sort(want)
		}
		c.expect(t, "the reference", got, want)
	})
}

func TestStreamsKeepArrivalOrder(t *testing.T) {
	t.Parallel()
	forSeeds(t, 50, func(t *testing.T, d dice) {
		g := newGenerator(d)
		s := g.plainStream(g.kinds())
		c := trial{script: g.declarations + s.sql, options: streamsql.Options{Timestamps: true, NoHeader: true}}
		c.expect(t, "the reference", lines(c.runEveryWay(t, d)), timedLines(s.events()))
	})
}

func TestQueriesReachSpecialPlans(t *testing.T) {
	t.Parallel()
	expectPlans(t, 600, func(d dice) trial { return newGenerator(d).continuous().trial },
		"Panes [", "AggregateEach [", "Leaders [", "Stamp [", "Burst ", "During ", "kept until", "Rank row_number <= ", "Lookup", "Threshold",
		"AggregateSessions [", ", at the end", "shared with the one above")
}
