package reference

import (
	"fmt"
	"slices"
	"strings"
	"sync"
)

// relation is a query or a FROM item as SQL, and its rows at any instant.
type relation struct {
	sql     string
	columns []column
	at      func(*env) []row
	ordered bool               // the language defines the order in which an aggregate sees the rows
	orderBy func(a, b row) int // nil without ORDER BY
	again   func() relation    // the same window on the same stream under a new alias, or nil
}

// input is a window or a changelog that a query reads.
type input struct {
	class   class
	reports func(now int) bool
	nature  nature
}

// named is a view or a WITH query.
type named struct {
	relation
	inputs []input
}

// generator makes one script.
type generator struct {
	dice
	budget   int   // roughly, how many more FROM items there may be
	styles   []int // of window
	names    int
	mostRows int // of a stream

	tablesOnly bool
	mayFail    bool // expressions may divide by zero

	declarations string
	with         []string
	streams      map[string][]event
	table        []row
	log          *changelog
	shared       []named

	inputs      []input // of the query being made, but for those under a window
	stamps      []int   // the times of all rows that the script reads
	nestsStream bool
}

// horizon is an instant by which every generated query has stopped changing.
const horizon = 80

func (g *generator) name(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

// alias makes a FROM item.
func (g *generator) alias(r relation) relation {
	name := g.name("r")
	return relation{sql: r.sql + " " + name, at: r.at, ordered: r.ordered, columns: each(r.columns, func(c column) column {
		return column{name + "." + c.name, c.kind, c.role}
	})}
}

// everyInstant makes at of a function of time alone.
func everyInstant(rows func(now int) []row) func(*env) []row {
	rows = remember(rows)
	return func(e *env) []row { return rows(e.now) }
}

func (g *generator) source() stream {
	name := pick(g.dice, "s", "s", "u")
	events, ok := g.streams[name]
	if !ok {
		events = g.events(g.between(1, g.mostRows))
		g.streams[name] = events
		g.declarations += declareStream(name, events)
		g.stamps = append(g.stamps, each(events, func(e event) int { return e.time })...)
	}
	return stream{name, streamColumns, false, func() []event { return events }, ofEvents}
}

// item returns a FROM item that is no join. Unless bursts is set, it has no window that splits groups.
func (g *generator) item(bursts bool) relation {
	g.budget--
	switch n := g.IntN(100); {
	case n < 25 && len(g.shared) > 0:
		shared := pick(g.dice, g.shared...)
		g.inputs = append(g.inputs, shared.inputs...)
		return g.alias(shared.relation)
	case n < 20 && g.budget >= 0:
		g.budget++
		return g.alias(g.derived())
	case n < 28 && len(g.stamps) > 0 || g.tablesOnly:
		return g.alias(g.tableItem())
	case n >= 92:
		return g.alias(g.changelogItem())
	case n >= 82 && g.budget >= 0:
		return g.windowed(g.nestedStream(), bursts)
	}
	return g.windowed(g.source(), bursts)
}

func (g *generator) tableItem() relation {
	if g.table == nil {
		g.table = each(make([]row, g.between(0, 6)), func(row) row { return g.row() })
		g.declarations += "CREATE TABLE t (k INT, v INT, w TEXT);\n" + insert("t", g.table)
	}
	return relation{sql: "t", columns: streamColumns[1:], at: func(*env) []row { return g.table }}
}

func (g *generator) changelogItem() relation {
	if g.log == nil {
		g.log = g.changelog("c")
		g.declarations += g.log.declaration
		g.stamps = append(g.stamps, each(g.log.changes, func(e event) int { return e.time })...)
	}
	g.inputs = append(g.inputs, input{sliding, func(now int) bool { return arrives(g.log.changes, now) }, ofEvents})
	return relation{sql: "c", columns: streamColumns[1:], at: everyInstant(g.log.at), ordered: true}
}

func (g *generator) windowed(s stream, bursts bool) relation {
	style := pick(g.dice, g.styles...)
	if style >= countStyle && !bursts {
		style = tumbleStyle
	}
	if style == bareStyle && s.filtered {
		style = unboundedStyle // With no window it would be a mere subquery, which reports before its WHERE.
	}
	hops := style >= tumbleStyle && style <= unboundedSlideStyle
	if hops && s.nature == ofEvents|ofResults {
		style, hops = rangeStyle, false // Which rows are results then depends on the shape of the query.
	}
	w, events, gives := g.window(style, s.columns), sync.OnceValue(s.events), s.nature
	if hops && s.nature == ofResults {
		events = sync.OnceValue(func() []event { return inTheirPeriods(s.events()) })
	}
	if hops || style == sessionStyle {
		gives = ofResults
	}
	g.inputs = append(g.inputs, input{w.class, func(now int) bool { return w.reports(events(), now) }, gives})
	r := relation{
		sql: s.sql + " " + w.sql, columns: slices.Concat(s.columns, w.added), ordered: true,
		at: everyInstant(func(now int) []row { return w.holds(events(), now) }),
	}
	item := g.alias(r)
	if w.class != bursting {
		item.again = func() relation { return g.alias(r) }
	}
	return item
}

func (g *generator) kinds() []kind {
	return each(make([]kind, g.between(1, 3)), func(kind) kind { return g.kind() })
}

// derived returns a subquery, which it may name so that later items can read it too.
func (g *generator) derived() relation {
	before := len(g.inputs)
	query := g.query(request{kinds: g.kinds()})
	r := relation{sql: "(" + query.sql + ")", columns: query.columns, at: everyInstant(func(now int) []row { return query.at(&env{now: now}) })}
	if g.chance(40) {
		r.sql = g.name("q")
		g.with = append(g.with, r.sql+" AS ("+query.sql+")")
		g.shared = append(g.shared, named{r, slices.Clone(g.inputs[before:])})
	}
	return r
}

func (g *generator) afterWith(query string) string {
	if len(g.with) == 0 {
		return query
	}
	return "WITH " + strings.Join(g.with, ",\n") + "\n" + query
}

// from returns a FROM clause, and the tests that its commas leave to WHERE.
func (g *generator) from(bursts bool) (r relation, tests []expr) {
	r = g.item(bursts)
	for joins := 0; joins < 2 && g.budget > 0 && g.chance(35); joins++ {
		right := g.item(bursts)
		on, kind := g.link(r.columns, right.columns), pick(g.dice, "INNER", "LEFT", "RIGHT", "FULL", ",", ",")
		if kind == "," || len(tests) > 0 {
			r, tests = join(r, ",", right, constant(integer, true)), append(tests, on)
		} else {
			r = join(r, kind, right, on)
		}
	}
	return r, tests
}

func join(left relation, kind string, right relation, on expr) relation {
	sql := left.sql + " " + kind + " JOIN " + right.sql + " ON " + on.sql
	if kind == "," {
		sql = left.sql + ", " + right.sql
	}
	columns := slices.Concat(left.columns, right.columns)
	// A look-up in a table is left out, as it keeps the order of arrival.
	return relation{sql: sql, columns: columns, ordered: left.ordered && right.ordered, at: everyInstant(func(now int) (joined []row) {
		e := &env{now: now}
		rights := right.at(e)
		matched := make([]bool, len(rights))
		for _, l := range left.at(e) {
			before := len(joined)
			for i, r := range rights {
				if both := slices.Concat(l, r); on.eval(e.with(columns, both)) == true {
					joined, matched[i] = append(joined, both), true
				}
			}
			if len(joined) == before && (kind == "LEFT" || kind == "FULL") {
				joined = append(joined, slices.Concat(l, make(row, len(right.columns))))
			}
		}
		for i, r := range rights {
			if !matched[i] && (kind == "RIGHT" || kind == "FULL") {
				joined = append(joined, slices.Concat(make(row, len(left.columns)), r))
			}
		}
		return sorted(joined, compareRows)
	})}
}
