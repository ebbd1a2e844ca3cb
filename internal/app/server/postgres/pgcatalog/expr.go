package pgcatalog

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/internal/app/server/postgres/pgsql"
	"github.com/streamsql/streamsql/internal/app/server/postgres/pgvalue"
)

// bound is an expression that can be evaluated on the run's frame.
type bound struct {
	oid  pgvalue.OID // 0 for NULL, a string or a parameter, until its use tells
	eval func() any
	// expect, unless it is nil, takes the type that its use asks for.
	expect func(pgvalue.OID)
}

func (b bound) holds() bool {
	value := b.eval()
	return value != nil && toBool(value)
}

func (b bound) as(oid pgvalue.OID) bound {
	if b.expect != nil && oid != 0 {
		b.expect(oid)
	}
	return b
}

func evalAll(all []bound) []any { return mapped(all, func(b bound) any { return b.eval() }) }

// commonType returns the first that is known.
func commonType(all []bound) (oid pgvalue.OID) {
	for _, b := range all {
		oid = cmp.Or(oid, b.oid)
	}
	for _, b := range all {
		b.as(oid)
	}
	return oid
}

func (r *run) exprs(all []*expr, in *scope) []bound {
	return mapped(all, func(e *expr) bound { return r.expr(e, in) })
}

func (r *run) expr(e *expr, in *scope) bound {
	defer nest(&r.depth)()
	r.spend(1, 256)
	switch e.op {
	case opConstant:
		return bound{oid: e.oid, eval: func() any { return e.value }}
	case opParameter:
		return r.parameter(e.value.(int))
	case opColumn:
		return r.read(r.find(e, in))
	case opCall:
		return r.call(e, in)
	case opCast:
		operand := r.expr(e.args[0], in).as(e.oid)
		return bound{oid: e.oid, eval: func() any { return r.cast(operand.eval(), e.oid) }}
	case opCase:
		return choice(r.exprs(e.args, in))
	case opAnd, opOr:
		args := r.exprs(e.args, in)
		return bound{oid: boolean, eval: func() any { return decide(e.op == opOr, args, bound.value) }}
	case opQuantified:
		return r.quantified(e, in)
	case opExists, opScalar, opRows:
		return r.subquery(e, in)
	}
	panic(pgsql.Errorf(pgsql.Syntax, "* can stand only in a select list").At(e.at))
}

func (b bound) value() any { return b.eval() }

func (r *run) parameter(index int) bound {
	r.parameters = append(r.parameters, make([]pgvalue.OID, max(0, index+1-len(r.parameters)))...)
	var value any
	if index < len(r.args) {
		value = fromArgument(r.args[index])
		r.spend(0, sizeOf(value))
	}
	return bound{eval: func() any { return value }, expect: func(oid pgvalue.OID) { r.parameters[index] = cmp.Or(r.parameters[index], oid) }}
}

func (r *run) read(c column) bound {
	r.reads = append(r.reads, c.slot)
	return bound{oid: c.oid, eval: func() any { return r.frame[c.slot] }}
}

func choice(args []bound) bound {
	results := []bound{args[len(args)-1]}
	for i := len(args) - 2; i > 0; i -= 2 {
		results = append(results, args[i])
	}
	return bound{oid: commonType(results), eval: func() any {
		for i := 0; i+1 < len(args); i += 2 {
			if args[i].holds() {
				return args[i+1].eval()
			}
		}
		return results[0].eval()
	}}
}

// decide is OR over some verdicts if decisive is true, and otherwise AND.
func decide[T any](decisive bool, all []T, judge func(T) any) any {
	var otherwise any = !decisive
	for _, one := range all {
		if verdict := judge(one); verdict == nil {
			otherwise = nil
		} else if toBool(verdict) == decisive {
			return decisive
		}
	}
	return otherwise
}

func (r *run) quantified(e *expr, in *scope) bound {
	operator, left := r.function(e, 2), r.expr(e.args[0], in)
	right := r.expr(e.args[1], in).as(arrayOf(left.oid))
	return bound{oid: boolean, eval: func() any {
		value, among := left.eval(), right.eval()
		if among == nil {
			return nil
		}
		return decide(e.value == true, toArray(among), func(other any) any { return r.apply(operator, []any{value, other}) })
	}}
}

func (r *run) subquery(e *expr, in *scope) bound {
	inner := r.query(e.query, in)
	oid := inner.columns[0].oid
	switch e.op {
	case opExists:
		return bound{oid: boolean, eval: func() any { return len(inner.rows()) > 0 }}
	case opRows:
		return bound{oid: arrayOf(oid), eval: func() any {
			rows := inner.rows()
			values := mapped(rows, func(row []any) any {
				if len(row) > 1 {
					return row
				}
				return row[0]
			})
			r.spend(len(rows), 0)
			checkLength(sizeOf(values) / 8) // Its values are mostly short, and so count for more than their length.
			return values
		}}
	}
	return bound{oid: oid, eval: func() any {
		rows := inner.rows()
		if len(rows) > 1 || len(inner.columns) > 1 {
			fail(pgsql.TooManyRows, "a subquery that stands for a value gives more than one")
		} else if len(rows) == 0 {
			return nil
		}
		return rows[0][0]
	}}
}

func (r *run) function(e *expr, args int) function {
	f, ok := functions[e.name]
	if !ok || args < f.least {
		panic(pgsql.Errorf(pgsql.UnknownFunction, "a query on the catalog has no function %s of %d arguments", pgsql.Quote(e.name), args).At(e.at))
	}
	return f
}

func (r *run) call(e *expr, in *scope) bound {
	if _, isAggregate := aggregates[e.name]; isAggregate || e.isWindow {
		return r.deferred(e, in)
	}
	f, args := r.function(e, len(e.args)), r.exprs(e.args, in)
	for i, oid := range f.takes[:min(len(args), len(f.takes))] {
		args[i].as(oid)
	}
	b := bound{oid: f.gives, eval: func() any { return r.apply(f, evalAll(args)) }}
	if f.typeOf != nil {
		b.oid = f.typeOf(args)
	}
	if e.name == "array" {
		b.expect = func(oid pgvalue.OID) { mapped(args, func(b bound) bound { return b.as(elementOf(oid)) }) }
	}
	if f.givesRows {
		slot := r.laterColumn(e, in, b.oid)
		in.selection.sets = append(in.selection.sets, computed{slot: slot.slot, args: []bound{b}})
		return r.read(slot)
	}
	return b
}

func (r *run) apply(f function, args []any) any {
	if !f.isLax && slices.Contains(args, nil) {
		return nil
	}
	size := 0
	for _, arg := range args {
		if size += sizeOf(arg); size > longestValue {
			fail(pgsql.OverLimit, "in a query on the catalog, a function can take up to %d bytes", longestValue)
		}
	}
	result := f.call(r, args)
	if r.spend(1+size/128, 0); f.gives != boolean {
		r.spend(0, sizeOf(result))
	}
	return result
}

// nameOf returns the name that PostgreSQL gives a column with no alias.
func nameOf(e *expr) string {
	switch {
	case e.op == opCast && nameOf(e.args[0]) != nameless:
		return nameOf(e.args[0])
	case e.op == opScalar && len(e.query.items) > 0:
		return cmp.Or(e.query.items[0].alias, nameOf(e.query.items[0].expr))
	case e.op == opCall && e.name == ".":
		return toText(e.args[1].value)
	case e.op == opCall && e.name == "[]":
		return nameOf(e.args[0])
	case e.name == "" || e.op != opColumn && levels[e.name] != 0:
		return nameless
	}
	return e.name
}

const nameless = "?column?"
