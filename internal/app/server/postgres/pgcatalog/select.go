package pgcatalog

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/internal/app/server/postgres/pgsql"
	"github.com/streamsql/streamsql/internal/app/server/postgres/pgvalue"
)

// selection is a SELECT that is being bound. Between its stages, a row is the saved values of its columns.
type selection struct {
	columns                   []column // of FROM, and then of what is computed
	aggregates, windows, sets []computed
}

// computed is a call whose value needs other rows, or gives more. It has a slot of its own.
type computed struct {
	*expr
	slot       int
	args, keys []bound // For a window, args has the partition.
	filter     bound
}

func (r *run) laterColumn(e *expr, in *scope, oid pgvalue.OID) column {
	if in.selection == nil {
		panic(pgsql.Errorf(pgsql.Syntax, "%s cannot be called here", pgsql.Quote(e.name)).At(e.at))
	}
	c := column{oid: oid, slot: r.newSlot()}
	in.selection.columns = append(in.selection.columns, c)
	return c
}

// deferred binds an aggregate or a window function.
func (r *run) deferred(e *expr, in *scope) bound {
	plain := &scope{outer: in}
	c := computed{expr: e, keys: mapped(e.order, func(key sortKey) bound { return r.expr(key.expr, plain) })}
	if e.isWindow {
		if e.name != "row_number" {
			panic(pgsql.Errorf(pgsql.Unsupported, "on the catalog, the only window function is row_number").At(e.at))
		}
		result := r.laterColumn(e, in, int8)
		c.slot, c.args = result.slot, r.exprs(e.partition, plain)
		in.selection.windows = append(in.selection.windows, c)
		return r.read(result)
	}
	// count(*) counts a constant, and string_agg has a separator.
	c.args = append(r.exprs(e.args, plain), r.expr(constant("", 0), plain), r.expr(constant("", 0), plain))
	c.filter = r.expr(cmp.Or(e.filter, constant(true, boolean)), plain)
	oid := cmp.Or(aggregates[e.name].gives, c.args[0].oid)
	if e.name == "array_agg" {
		oid = arrayOf(oid)
	}
	result := r.laterColumn(e, in, oid)
	c.slot = result.slot
	in.selection.aggregates = append(in.selection.aggregates, c)
	return r.read(result)
}

func (r *run) selection(q *query, in *scope) relation {
	each := r.join(q.from, q.where, in)
	s := &selection{columns: slices.Clone(in.columns)}
	in.selection = s
	columns, outputs := r.selectList(q, in)
	having := r.expr(cmp.Or(q.having, constant(true, boolean)), in)
	groups := mapped(q.groups, func(e *expr) bound {
		isInput := e.op == opColumn && slices.ContainsFunc(in.columns, func(c column) bool { return c.name == e.name })
		if place := outputOf(e, columns); place >= 0 && !isInput {
			return outputs[place]
		}
		return r.expr(e, in)
	})
	unsorted := relation{columns: columns, rows: func() (results [][]any) {
		var rows [][]any
		each(func() { rows = append(rows, r.save(s.columns)) })
		if len(groups) > 0 || s.aggregates != nil {
			rows = r.grouped(s, rows, groups)
		}
		rows = slices.DeleteFunc(rows, func(row []any) bool { r.restore(s.columns, row); return !having.holds() })
		for _, window := range s.windows {
			r.number(s, rows, window)
		}
		for _, row := range rows {
			r.restore(s.columns, row)
			r.expand(s.sets, func() { results = append(results, r.newRow(outputs)) })
		}
		if q.isDistinct {
			return r.distinct(results)
		}
		return results
	}}
	return r.sorted(q, unsorted, func(e *expr) int {
		outputs = append(outputs, r.expr(e, in))
		return len(outputs) - 1
	})
}

func (r *run) selectList(q *query, in *scope) (columns []column, outputs []bound) {
	const mostColumns = 1664 // as in PostgreSQL
	for _, item := range q.items {
		if item.op != opStar {
			outputs = append(outputs, r.expr(item.expr, in))
			columns = append(columns, column{name: cmp.Or(item.alias, nameOf(item.expr)), oid: outputs[len(outputs)-1].oid})
		} else {
			had := len(columns)
			for _, c := range in.columns {
				if item.table == c.table || item.table == "" && !c.isMerged {
					columns, outputs = append(columns, column{name: c.name, oid: c.oid}), append(outputs, r.read(c))
				}
			}
			if len(columns) == had {
				panic(pgsql.Errorf(pgsql.UnknownRelation, "FROM has no table for this *").At(item.at))
			}
		}
		if len(columns) > mostColumns {
			fail(pgsql.OverLimit, "a select list can have %d columns", mostColumns)
		}
	}
	return columns, outputs
}

// partition groups rows by some keys, in the order in which those first come.
func (r *run) partition(s *selection, rows [][]any, keys []bound) (parts [][][]any) {
	places := map[string]int{}
	for _, row := range rows {
		r.restore(s.columns, row)
		key := r.keyOf(evalAll(keys)...)
		if _, ok := places[key]; !ok {
			places[key], parts = len(parts), append(parts, nil)
		}
		parts[places[key]] = append(parts[places[key]], row)
	}
	return parts
}

// arrange sorts rows as a call asks.
func (r *run) arrange(s *selection, rows [][]any, by computed) {
	r.sort(rows, by.order, func(row []any, key int) any {
		r.restore(s.columns, row)
		return by.keys[key].eval()
	})
}

// grouped returns a row of each group, with its aggregates.
func (r *run) grouped(s *selection, rows [][]any, keys []bound) [][]any {
	groups := r.partition(s, rows, keys)
	if len(keys) == 0 && groups == nil {
		groups = [][][]any{nil}
	}
	return mapped(groups, func(group [][]any) []any {
		results := mapped(s.aggregates, func(a computed) any { return r.aggregate(s, group, a) })
		if r.restore(s.columns, make([]any, len(s.columns))); group != nil {
			r.restore(s.columns, group[0])
		}
		for i, a := range s.aggregates {
			r.frame[a.slot] = results[i]
		}
		return r.save(s.columns)
	})
}

func (r *run) aggregate(s *selection, group [][]any, a computed) any {
	var inputs [][]any
	group = slices.Clone(group)
	r.arrange(s, group, a)
	for _, row := range group {
		if r.restore(s.columns, row); a.filter.holds() {
			if args := r.newRow(a.args[:2]); args[0] != nil || a.name == "array_agg" {
				r.spend(0, 2*sizeOf(args))
				inputs = append(inputs, args)
			}
		}
	}
	if a.isDistinct {
		inputs = r.distinct(inputs)
	}
	if len(inputs) == 0 {
		return aggregates[a.name].ofNone
	}
	return aggregates[a.name].of(mapped(inputs, func(args []any) any { return args[0] }), toText(inputs[0][1]))
}

// number gives each row its row_number, in place.
func (r *run) number(s *selection, rows [][]any, window computed) {
	place := slices.IndexFunc(s.columns, func(c column) bool { return c.slot == window.slot })
	for _, part := range r.partition(s, rows, window.args) {
		r.arrange(s, part, window)
		for i, row := range part {
			row[place] = int64(i + 1)
		}
	}
}

// expand calls found for each row that the functions of a select list give, side by side, or once if there are none.
func (r *run) expand(sets []computed, found func()) {
	if len(sets) == 0 {
		found()
		return
	}
	values := mapped(sets, func(set computed) []any { return toArray(set.args[0].eval()) })
	for i := range slices.Max(mapped(values, func(v []any) int { return len(v) })) {
		for j, set := range sets {
			if r.frame[set.slot] = nil; i < len(values[j]) {
				r.frame[set.slot] = values[j][i]
			}
		}
		found()
	}
}

var aggregates = map[string]struct {
	gives  pgvalue.OID // or 0 for the type of its argument
	ofNone any
	of     func(values []any, separator string) any
}{
	"count":      {int8, int64(0), func(v []any, _ string) any { return int64(len(v)) }},
	"min":        {0, nil, func(v []any, _ string) any { return slices.MinFunc(v, compare) }},
	"max":        {0, nil, func(v []any, _ string) any { return slices.MaxFunc(v, compare) }},
	"bool_and":   {boolean, nil, func(v []any, _ string) any { return slices.MinFunc(v, compare) }},
	"bool_or":    {boolean, nil, func(v []any, _ string) any { return slices.MaxFunc(v, compare) }},
	"array_agg":  {0, nil, func(v []any, _ string) any { return v }},
	"string_agg": {text, nil, func(v []any, separator string) any { return joined(v, separator) }},
	"sum": {int8, nil, func(v []any, _ string) any {
		var sum int64
		for _, value := range v {
			sum += toInt(value)
		}
		return sum
	}},
}
