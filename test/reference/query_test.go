package reference

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// request is what the place of a query asks of it.
type request struct {
	kinds  []kind
	outer  []column // the columns that it may be correlated with
	single bool     // it must have at most one row
}

func (g *generator) query(want request) relation {
	before := len(g.inputs)
	switch n := g.IntN(100); {
	case want.single && n < 85:
		return g.block(want)
	case want.single:
		want.single = false
		return g.limit(g.block(want), 1, before)
	case n < 15 && g.budget > 1:
		left, right := g.query(want), g.query(want)
		// A plain UNION of streams with no window would merge them.
		windowed := slices.ContainsFunc(g.inputs[before:], func(in input) bool { return in.class != bare })
		union := map[bool]string{true: "UNION", false: "UNION DISTINCT"}[windowed]
		return combine(left, pick(g.dice, union, "UNION ALL", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL"), right)
	case n >= 88:
		return g.limit(g.block(want), g.between(1, 3), before)
	}
	return g.block(want)
}

func combine(left relation, operator string, right relation) relation {
	return relation{sql: "(" + left.sql + ") " + operator + " (" + right.sql + ")", columns: left.columns, at: func(e *env) []row {
		a, b := left.at(e), right.at(e)
		switch operator {
		case "UNION ALL":
			return slices.Concat(a, b)
		case "INTERSECT ALL":
			return minus(a, minus(a, b))
		case "INTERSECT":
			return distinct(minus(a, minus(a, b)))
		case "EXCEPT ALL":
			return minus(a, b)
		case "EXCEPT":
			return minus(distinct(a), b)
		}
		return distinct(slices.Concat(a, b))
	}}
}

// ordering returns an ORDER BY list. On tables ties keep the order of a scan, which bags do not have,
// so there it is total.
func (g *generator) ordering(columns []column, total bool) (sql string, order func(a, b row) int) {
	places := where(g.Perm(len(columns)), func(at int) bool { return columns[at].role != windowID })
	if !total {
		places = places[:min(g.between(1, 2), len(places))]
	}
	signs := each(columns, func(column) int { return pick(g.dice, 1, -1) })
	sql = commas(places, func(at int) string { return columns[at].name + map[int]string{-1: " DESC"}[signs[at]] })
	return sql, func(a, b row) int {
		return cmp.Or(each(places, func(at int) int { return signs[at] * compare(a[at], b[at]) })...)
	}
}

// limit takes the first rows of r, whose inputs are those from firstInput on.
func (g *generator) limit(r relation, count, firstInput int) relation {
	keys, order := g.ordering(r.columns, len(g.inputs) == firstInput)
	return relation{sql: fmt.Sprintf("%s ORDER BY %s LIMIT %d", r.sql, keys, count), columns: r.columns, orderBy: order, at: func(e *env) []row {
		rows := sorted(sorted(r.at(e), compareRows), order)
		return rows[:min(count, len(rows))]
	}}
}

// selection is the clauses of a block that follow WHERE.
type selection struct {
	items   []expr
	clauses string
	rows    func(outer *env, passed []*env) []*env // gives the rows that the items are computed for
}

func (g *generator) block(want request) relation {
	before := len(g.inputs)
	from, tests := g.from(!want.single)
	onTables, windowed := len(g.inputs) == before, !allAre(g.inputs[before:], bare)
	s := scope{from.columns, want.outer, true}
	tests = append(tests, g.filters(from, s)...)
	var chosen selection
	switch n := g.IntN(100); {
	case want.single || n < 35:
		chosen = g.grouping(from, want, windowed)
	case n < 47:
		chosen = g.ranking(s, want.kinds, onTables)
	default:
		chosen = selection{items: g.scalars(s, want.kinds), rows: func(_ *env, passed []*env) []*env { return passed }}
	}
	if len(tests) > 0 {
		chosen.clauses = " WHERE " + strings.Join(each(tests, exprSQL), " AND ") + chosen.clauses
	}
	columns, list := g.selectList(chosen.items)
	once := pick(g.dice, "DISTINCT ", "", "", "", "", "", "")
	return relation{sql: "SELECT " + once + list + " FROM " + from.sql + chosen.clauses, columns: columns, at: func(outer *env) []row {
		passed := where(each(from.at(outer), func(r row) *env { return outer.with(from.columns, r) }), func(e *env) bool {
			return !slices.ContainsFunc(tests, func(test expr) bool { return test.eval(e) != true })
		})
		rows := each(chosen.rows(outer, passed), func(e *env) row { return evalAll(chosen.items, e) })
		if once != "" {
			return distinct(rows)
		}
		return rows
	}}
}

func (g *generator) scalars(s scope, kinds []kind) []expr {
	return each(kinds, func(k kind) expr { return g.scalar(s, k) })
}

func (g *generator) selectList(items []expr) (columns []column, sql string) {
	sql = commas(items, func(item expr) string {
		columns = append(columns, column{name: g.name("x"), kind: item.kind})
		return item.sql + " AS " + columns[len(columns)-1].name
	})
	return columns, sql
}

func (g *generator) filters(from relation, s scope) (tests []expr) {
	if len(s.outer) > 0 && g.chance(85) {
		tests = append(tests, g.link(s.outer, s.own))
	}
	if g.chance(45) {
		tests = append(tests, g.test(s))
	}
	if times := times(s.own); len(times) > 0 && g.chance(10) {
		tests = append(tests, g.clockTest(times))
	}
	if from.again != nil && g.chance(8) {
		tests = append(tests, g.leaderTest(from))
	}
	return tests
}

// leaderTest compares a column with its extreme over the same window.
func (g *generator) leaderTest(from relation) expr {
	twin, at, end := from.again(), g.IntN(len(from.columns)), pick(g.dice, "min", "max")
	best := call(end+"(%s)", twin.columns[at].kind, extreme(end), nil, twin.columns[at].ref())
	query := expr{"(SELECT " + best.sql + " FROM " + twin.sql + ")", best.kind, func(e *env) value {
		return best.over(each(twin.at(e), func(r row) *env { return e.with(twin.columns, r) }))
	}}
	return comparison(from.columns[at].ref(), "=", query)
}

// grouping aggregates. Each call stands as a column, named by its text, in a row for each group.
func (g *generator) grouping(from relation, want request, windowed bool) selection {
	var keys, implied []column
	for _, c := range from.columns {
		switch {
		case want.single:
		case c.role == windowID, c.role == windowBound && g.chance(30):
			implied = append(implied, c)
		case g.chance(80 / len(from.columns)):
			keys = append(keys, c)
		}
	}
	calls := each(append(g.kinds(), want.kinds...), func(k kind) aggregate {
		// With no window a user's aggregate would take the rows one by one, and with no key it could give no row.
		if k == integer && windowed && from.ordered && len(keys) > 0 && g.chance(10) {
			return digest(g.operand(from.columns, k))
		}
		return g.aggregate(from.columns, k, from.ordered)
	})
	results := each(calls, func(a aggregate) column { return column{a.sql, a.kind, aggregated} })
	chosen := selection{items: g.scalars(scope{own: slices.Concat(results, keys), outer: want.outer}, want.kinds)}
	chosen.items[0] = results[len(results)-len(want.kinds)].ref()
	if len(keys) > 0 {
		chosen.clauses = " GROUP BY " + commas(keys, func(c column) string { return c.name })
	}
	// A window's bound joins the key by being used.
	var having []expr
	for _, c := range where(implied, func(c column) bool { return c.role == windowBound }) {
		if last := len(chosen.items) - 1; len(having) == 0 && last > 0 && want.kinds[last] == integer {
			chosen.items[last] = arithmetic(chosen.items[last], "+", c.ref())
		} else {
			having = append(having, comparison(c.ref(), "<>", constant(integer, g.datum(integer))))
		}
	}
	if g.chance(25) {
		having = append(having, g.test(scope{own: slices.Concat(results, keys), subqueries: true}))
	}
	if len(having) > 0 {
		chosen.clauses += " HAVING " + strings.Join(each(having, exprSQL), " AND ")
	}
	keys = append(keys, implied...)
	key := func(e *env) row { return evalAll(each(keys, column.ref), e) }
	chosen.rows = func(outer *env, passed []*env) []*env {
		all := [][]*env{passed}
		if len(keys) > 0 {
			all = groups(passed, key)
		}
		return where(each(all, func(group []*env) *env {
			e := outer.with(results, each(calls, func(a aggregate) value { return a.over(group) }))
			if len(keys) > 0 {
				e = e.with(keys, key(group[0]))
			}
			return e
		}), func(e *env) bool { return decidedBy(false)(evalAll(having, e)) == true })
	}
	return chosen
}

func (g *generator) ranking(s scope, kinds []kind, onTables bool) selection {
	function := pick(g.dice, "row_number", "rank", "dense_rank")
	// A key that is plainly a time would settle ties by arrival, which bags do not have.
	keys, order := g.ordering(each(s.own, func(c column) column {
		if function == "row_number" && c.kind == integer && !onTables {
			c.name = fmt.Sprintf("coalesce(%[1]s, %[1]s)", c.name)
		}
		return c
	}), onTables)
	var partition []expr
	over := "ORDER BY " + keys
	if g.chance(60) {
		partition = []expr{g.operand(s.own, g.kind())}
		over = "PARTITION BY " + partition[0].sql + " " + over
	}
	rank := column{name: function + "() OVER (" + over + ")"}
	chosen := selection{items: each(kinds, func(k kind) expr {
		if k == integer && g.chance(35) {
			return rank.ref()
		}
		return g.scalar(s, k)
	})}
	qualify := comparison(rank.ref(), pick(g.dice, "<=", "<=", "<", "=", ">"), constant(integer, g.between(1, 3)))
	chosen.clauses = " QUALIFY " + qualify.sql
	chosen.rows = func(_ *env, passed []*env) (ranked []*env) {
		for _, part := range groups(passed, func(e *env) row { return evalAll(partition, e) }) {
			slices.SortFunc(part, func(a, b *env) int { return cmp.Or(order(a.row, b.row), compareRows(a.row, b.row)) })
			place := 0
			for i, e := range part {
				switch tied := i > 0 && order(part[i-1].row, e.row) == 0; {
				case function == "row_number", function == "rank" && !tied:
					place = i + 1
				case !tied:
					place++
				}
				ranked = append(ranked, e.with([]column{rank}, row{place}))
			}
		}
		return where(ranked, func(e *env) bool { return qualify.eval(e) == true })
	}
	return chosen
}
