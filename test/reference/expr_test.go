package reference

import (
	"fmt"
	"slices"
	"strings"
)

type column struct {
	name string
	kind kind
	role role
}

type role uint8

const (
	ordinary    role = iota
	timestamp        // a stream's own time
	windowBound      // window_start or window_end
	aggregated       // the result of an aggregate, which a subquery cannot read
	windowID         // tells apart the windows that end at one instant; SQL cannot name it
)

// env is an instant, and the current row of each enclosing block.
type env struct {
	now     int
	columns []column
	row     row
	outer   *env
}

func (e *env) with(columns []column, r row) *env { return &env{e.now, columns, r, e} }

// expr is an expression as SQL, and its meaning.
type expr struct {
	sql  string
	kind kind
	eval func(*env) value
}

func exprSQL(x expr) string { return x.sql }

func evalAll(list []expr, e *env) row { return each(list, func(x expr) value { return x.eval(e) }) }

func (c column) ref() expr {
	return expr{c.name, c.kind, func(e *env) value {
		for !slices.Contains(e.columns, c) {
			e = e.outer
		}
		return e.row[slices.Index(e.columns, c)]
	}}
}

func constant(k kind, v value) expr { return expr{literal(v), k, func(*env) value { return v }} }

// apply fills the arguments into a format, and gives their values to f.
func apply(format string, k kind, f func(args row) value, args ...expr) expr {
	sql := fmt.Sprintf(format, each(args, func(x expr) any { return x.sql })...)
	return expr{sql, k, func(e *env) value { return f(evalAll(args, e)) }}
}

// strict makes f give NULL for a NULL argument.
func strict(f func(row) value) func(row) value {
	return func(args row) value {
		if slices.Contains(args, nil) {
			return nil
		}
		return f(args)
	}
}

func arithmetic(a expr, operator string, b expr) expr {
	return apply("(%s "+strings.ReplaceAll(operator, "%", "%%")+" %s)", integer, strict(func(v row) value {
		x, y := v[0].(int), v[1].(int)
		switch operator {
		case "+":
			return x + y
		case "-":
			return x - y
		case "*":
			return x * y
		case "/":
			return x / y
		}
		return x % y
	}), a, b)
}

func holds(a value, operator string, b value) value {
	if a == nil || b == nil {
		return nil
	}
	switch order := compare(a, b); {
	case order < 0:
		return operator[0] == '<'
	case order > 0:
		return operator[0] == '>' || operator == "<>"
	}
	return operator[len(operator)-1] == '='
}

func comparison(a expr, operator string, b expr) expr {
	return apply("%s "+operator+" %s", integer, func(v row) value { return holds(v[0], operator, v[1]) }, a, b)
}

// decidedBy returns OR for true, and AND for false.
func decidedBy(deciding bool) func(row) value {
	return func(truths row) value {
		switch {
		case slices.Contains(truths, value(deciding)):
			return deciding
		case slices.Contains(truths, nil):
			return nil
		}
		return !deciding
	}
}

func and(a, b expr) expr { return apply("%s AND %s", integer, decidedBy(false), a, b) }

func not(a expr) expr {
	return apply("NOT (%s)", integer, strict(func(v row) value { return v[0] == false }), a)
}

// scope is the columns that an expression may read.
type scope struct {
	own, outer []column
	subqueries bool
}

func (s scope) flat() scope { return scope{own: s.own, outer: s.outer} }

func (d dice) kind() kind { return pick(d, integer, integer, integer, text) }

func (d dice) operator() string { return pick(d, "=", "=", "<>", "<", "<=", ">", ">=") }

// datum draws from few values, so that rows repeat and keys match.
func (d dice) datum(k kind) value {
	if k == text {
		return pick(d, "a", "b", "ab")
	}
	return d.between(0, 3)
}

func (d dice) nullable(k kind) value {
	if d.chance(15) {
		return nil
	}
	return d.datum(k)
}

// operand returns one of the columns, or a constant if none has the kind.
func (d dice) operand(columns []column, k kind) expr {
	fitting := where(columns, func(c column) bool { return c.kind == k && c.role != windowID })
	if len(fitting) == 0 {
		return constant(k, d.datum(k))
	}
	return pick(d, fitting...).ref()
}

func (g *generator) scalar(s scope, k kind) expr {
	switch n := g.IntN(100); {
	case g.mayFail && k == integer && g.chance(15):
		return arithmetic(g.scalar(s, k), "/", g.operand(s.own, k))
	case n < 5 && len(s.outer) > 0:
		return g.operand(s.outer, k)
	case n < 70:
		return g.operand(s.own, k)
	case n < 77 && s.subqueries && g.budget > 0:
		return g.scalarSubquery(s, k)
	case n < 81:
		return apply("coalesce(%s, %s)", k, func(v row) value { return v[max(slices.IndexFunc(v, func(x value) bool { return x != nil }), 0)] },
			g.scalar(s, k), constant(k, g.datum(k)))
	case n < 85:
		return apply("CASE WHEN %s THEN %s END", k, func(v row) value { return map[value]value{true: v[1]}[v[0]] }, g.test(s), g.scalar(s, k))
	case n < 88:
		return constant(k, g.datum(k))
	case k == text:
		return apply("(%s || %s)", k, strict(func(v row) value { return v[0].(string) + v[1].(string) }), g.scalar(s, k), g.operand(s.own, k))
	case n < 94:
		return arithmetic(g.scalar(s, k), pick(g.dice, "+", "-", "*"), g.operand(s.own, k))
	}
	return arithmetic(g.scalar(s, k), pick(g.dice, "+", "/", "%"), constant(k, 2))
}

func (g *generator) test(s scope) expr {
	k := g.kind()
	switch n := g.IntN(100); {
	case n < 35 && s.subqueries && g.budget > 0:
		return g.subqueryTest(s, k)
	case n < 55:
		return comparison(g.scalar(s, k), g.operator(), constant(k, g.datum(k)))
	case n < 72:
		return comparison(g.scalar(s, k), g.operator(), g.scalar(s, k))
	case n < 77:
		return apply("%s IS NULL", k, func(v row) value { return v[0] == nil }, g.scalar(s, k))
	case n < 81:
		return apply("%s IS DISTINCT FROM %s", k, func(v row) value { return v[0] != v[1] }, g.scalar(s, k), g.scalar(s, k))
	case n < 85:
		return apply("%s IN (%s, %s)", k, func(v row) value { return decidedBy(true)(row{holds(v[0], "=", v[1]), holds(v[0], "=", v[2])}) },
			g.scalar(s, k), constant(k, g.datum(k)), constant(k, g.nullable(k)))
	case n < 90:
		return not(g.test(s))
	case n < 93:
		return and(g.test(s), g.test(s))
	}
	return apply("(%s OR %s)", k, decidedBy(true), g.test(s), g.test(s))
}

// link returns a test that relates two sets of columns, as a join or a correlated subquery does.
func (g *generator) link(left, right []column) expr {
	k := g.kind()
	a, b := g.operand(left, k), g.operand(right, k)
	leftTimes, rightTimes := times(left), times(right)
	switch n := g.IntN(100); {
	case n < 25 && len(leftTimes) > 0 && len(rightTimes) > 0:
		a, b = g.operand(leftTimes, integer), g.operand(rightTimes, integer)
		between := func(v row) value { return decidedBy(false)(row{holds(v[0], ">=", v[1]), holds(v[0], "<=", v[2])}) }
		return apply("%s BETWEEN %s AND %s", k, between, b,
			arithmetic(a, "-", constant(integer, g.datum(integer))), arithmetic(a, "+", g.operand(left, integer)))
	case n < 70:
		return comparison(a, "=", b)
	case n < 77:
		return apply("%s IS NOT DISTINCT FROM %s", k, func(v row) value { return v[0] == v[1] }, a, b)
	case n < 85:
		return and(g.link(left, right), g.test(scope{own: slices.Concat(left, right)}))
	}
	return comparison(a, g.operator(), b)
}

func times(columns []column) []column {
	return where(columns, func(c column) bool { return c.role == timestamp })
}

// clockTest compares one of the times with CURRENT_TIME.
func (g *generator) clockTest(times []column) expr {
	shift := g.between(-4, 2)
	now := expr{fmt.Sprintf("CURRENT_TIME %+d", shift), integer, func(e *env) value { return e.now + shift }}
	sides := []expr{g.operand(times, integer), now}
	first := g.IntN(2)
	return comparison(sides[first], pick(g.dice, "<", "<=", ">", ">="), sides[1-first])
}

// subquery returns a query of one column, which may read the columns of s.
func (g *generator) subquery(s scope, k kind, single bool) relation {
	want := request{kinds: []kind{k}, single: single}
	if g.chance(60) {
		want.outer = where(slices.Concat(s.own, s.outer), func(c column) bool { return c.role != aggregated })
	}
	return g.query(want)
}

func (g *generator) scalarSubquery(s scope, k kind) expr { return g.subquery(s, k, true).asValue() }

func (r relation) asValue() expr {
	return expr{"(" + r.sql + ")", r.columns[0].kind, func(e *env) value {
		if rows := r.at(e); len(rows) > 0 {
			return rows[0][0]
		}
		return nil
	}}
}

func (g *generator) subqueryTest(s scope, k kind) expr {
	if g.chance(20) {
		return comparison(g.scalar(s, k), g.operator(), g.scalarSubquery(s, k))
	}
	query := g.subquery(s, k, false)
	if g.chance(35) {
		exists := expr{"EXISTS (" + query.sql + ")", k, func(e *env) value { return len(query.at(e)) > 0 }}
		return pick(g.dice, exists, not(exists))
	}
	left, operator, some := g.scalar(s.flat(), k), g.operator(), g.chance(50)
	spelling := operator + map[bool]string{true: " ANY", false: " ALL"}[some]
	if g.chance(40) {
		operator, spelling = map[bool]string{true: "=", false: "<>"}[some], map[bool]string{true: "IN", false: "NOT IN"}[some]
	}
	return expr{left.sql + " " + spelling + " (" + query.sql + ")", k, func(e *env) value {
		return decidedBy(some)(each(query.at(e), func(r row) value { return holds(left.eval(e), operator, r[0]) }))
	}}
}
