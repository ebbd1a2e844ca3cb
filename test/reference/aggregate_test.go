package reference

import (
	"slices"
	"strings"
)

// aggregate is a call of an aggregate as SQL, and its value for a group's rows.
type aggregate struct {
	sql  string
	kind kind
	over func(group []*env) value
}

// call folds the rows of arguments that pass the filter, if there is one.
func call(format string, k kind, fold func([]row) value, filter *expr, args ...expr) aggregate {
	sql := apply(format, k, nil, args...).sql
	if filter != nil {
		sql += " FILTER (WHERE " + filter.sql + ")"
	}
	return aggregate{sql, k, func(group []*env) value {
		group = where(group, func(e *env) bool { return filter == nil || filter.eval(e) == true })
		rows := each(group, func(e *env) row { return evalAll(args, e) })
		if strings.Contains(format, "DISTINCT") {
			rows = distinct(rows)
		}
		return fold(rows)
	}}
}

// known drops the rows whose last argument is NULL.
func known(rows []row) []row { return where(rows, func(r row) bool { return r[len(r)-1] != nil }) }

// ofKnown makes a fold ignore NULLs, and give NULL if nothing is left.
func ofKnown(fold func([]row) value) func([]row) value {
	return func(rows []row) value {
		if rows = known(rows); len(rows) == 0 {
			return nil
		}
		return fold(rows)
	}
}

func total(rows []row) (sum int) {
	for _, r := range rows {
		sum += r[0].(int)
	}
	return sum
}

// extreme gives the first argument of the earliest row whose last argument is the "min" or "max".
func extreme(name string) func([]row) value {
	find := map[string]func([]row, func(a, b row) int) row{"min": slices.MinFunc[[]row], "max": slices.MaxFunc[[]row]}[name]
	return ofKnown(func(rows []row) value {
		return find(rows, func(a, b row) int { return compare(a[len(a)-1], b[len(b)-1]) })[0]
	})
}

// aggregate returns a call on the columns. It depends on the order of rows only if they have one.
func (g *generator) aggregate(columns []column, k kind, ordered bool) aggregate {
	s := scope{own: columns}
	var filter *expr
	if g.chance(15) {
		filter = new(g.test(s))
	}
	arg, end, once := g.scalar(s, k), pick(g.dice, "min", "max"), pick(g.dice, "", "", "", "DISTINCT ")
	switch n := g.IntN(100); {
	case ordered && n < 10:
		return call("arg_"+end+"(%s, %s)", k, extreme(end), filter, arg, g.operand(columns, g.kind()))
	case ordered && n < 25:
		name := pick(g.dice, "first_value", "last_value")
		return call(name+"(%s)", k, func(rows []row) value {
			if name == "last_value" {
				rows = lastN(rows, 1)
			}
			return append(rows, row{nil})[0][0]
		}, filter, arg)
	case ordered && n < 60 && k == text:
		return call("string_agg(%s, '-')", k, ofKnown(func(rows []row) value { return strings.Join(each(rows, row.csv), "-") }), filter, arg)
	case n < 45 || k == text:
		return call(end+"(%s)", k, extreme(end), filter, arg)
	case n < 60:
		return call("count(*)", k, func(rows []row) value { return len(rows) }, filter)
	case n < 75:
		return call("count("+once+"%s)", k, func(rows []row) value { return len(known(rows)) }, filter, g.scalar(s, g.kind()))
	}
	return call("sum("+once+"%s)", k, ofKnown(func(rows []row) value { return total(rows) }), filter, arg)
}
