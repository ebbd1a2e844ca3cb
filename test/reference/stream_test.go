package reference

import (
	"cmp"
	"slices"
)

// timedQuery returns a query that reads more than tables, with its inputs.
func (g *generator) timedQuery() (relation, []input) {
	enclosing := g.inputs
	g.inputs = nil
	r := g.query(request{kinds: g.kinds()})
	for len(g.inputs) == 0 {
		r = combine(r, "UNION ALL", g.block(request{kinds: each(r.columns, func(c column) kind { return c.kind })}))
	}
	own := g.inputs
	g.inputs = enclosing
	return r, own
}

func allAre(inputs []input, classes ...class) bool {
	return !slices.ContainsFunc(inputs, func(in input) bool { return !slices.Contains(classes, in.class) })
}

// mayKeepArrivalOrder reports whether the order within an instant depends on more than the inputs.
func mayKeepArrivalOrder(operator string, inputs []input) bool {
	return operator == "ISTREAM" && allAre(inputs, bare, unbounded) || operator == "RSTREAM" && allAre(inputs, instant)
}

func reportingInstants(inputs []input) func(now int) bool {
	return func(now int) bool {
		return slices.ContainsFunc(inputs, func(in input) bool { return in.reports(now) })
	}
}

// inOutputOrder sorts rows by r's ORDER BY, and then by all columns.
func (r relation) inOutputOrder(rows []row) []row {
	if rows = sorted(rows, compareRows); r.orderBy != nil {
		return sorted(rows, r.orderBy)
	}
	return rows
}

// toEvents applies ISTREAM, DSTREAM or RSTREAM by their definitions, at every tick.
func (g *generator) toEvents(operator string, r relation, reports func(now int) bool) (events []event) {
	var before []row
	for now := slices.Min(g.stamps); now <= horizon; now++ {
		var given []row
		rows := r.at(&env{now: now})
		switch {
		case operator == "ISTREAM":
			given = minus(rows, before)
		case operator == "DSTREAM":
			given = minus(before, rows)
		case reports(now):
			given = rows
		}
		events = append(events, each(r.inOutputOrder(given), func(r row) event { return event{now, r} })...)
		before = rows
	}
	return events
}

// nestedStream returns a subquery that can take a window.
func (g *generator) nestedStream() stream {
	g.nestsStream = true
	if g.chance(35) {
		s := g.plainStream(g.kinds())
		s.sql = "(" + s.sql + ")"
		return s
	}
	r, inputs := g.timedQuery()
	operator := pick(g.dice, where([]string{"ISTREAM", "DSTREAM", "RSTREAM"}, func(operator string) bool {
		return !mayKeepArrivalOrder(operator, inputs)
	})...)
	events := func() []event { return g.toEvents(operator, r, reportingInstants(inputs)) }
	return stream{"(" + operator + "(" + r.sql + "))", r.columns, false, events, natureOf(inputs)}
}

// plainStream filters, projects and merges streams with no window, which keeps the order of arrival.
func (g *generator) plainStream(kinds []kind) stream {
	source, s := g.source(), scope{own: streamColumns}
	items, test := g.scalars(s, kinds), g.test(s)
	columns, list := g.selectList(items)
	left := stream{"SELECT " + list + " FROM " + source.sql + " WHERE " + test.sql, columns, true, func() (events []event) {
		for _, arrival := range source.events() {
			if e := (&env{columns: streamColumns, row: arrival.row}); test.eval(e) == true {
				events = append(events, event{arrival.time, evalAll(items, e)})
			}
		}
		return events
	}, ofEvents}
	if g.chance(60) {
		return left
	}
	right := g.plainStream(kinds)
	return stream{left.sql + " UNION " + right.sql, columns, true, func() []event { return merge(left.events(), right.events()) }, ofEvents}
}

// merge puts the left side's events first within an instant.
func merge(left, right []event) []event {
	return slices.SortedStableFunc(slices.Values(slices.Concat(left, right)), func(a, b event) int { return cmp.Compare(a.time, b.time) })
}
