package pgcatalog

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/internal/app/server/postgres/pgsql"
)

func (r *run) query(q *query, outer *scope) relation {
	defer nest(&r.depth)()
	return r.cached(func() relation {
		in := &scope{outer: outer, with: map[string]relation{}}
		for _, s := range q.with {
			in.with[s.alias] = r.source(s, in)
		}
		switch {
		case q.items != nil:
			return r.limited(q, r.selection(q, in), in)
		case q.values != nil:
			return r.limited(q, r.sorted(q, r.values(q, in), nil), in)
		}
		return r.limited(q, r.sorted(q, r.combination(q, in), nil), in)
	})
}

func (r *run) values(q *query, in *scope) (made relation) {
	rows := mapped(q.values, func(row []*expr) []bound { return r.exprs(row, in) })
	for i, b := range rows[0] {
		made.columns = append(made.columns, column{name: "column" + toText(int64(i+1)), oid: b.oid})
	}
	if slices.ContainsFunc(rows, func(row []bound) bool { return len(row) != len(rows[0]) }) {
		fail(pgsql.Syntax, "the rows of VALUES differ in length")
	}
	made.rows = func() [][]any { return mapped(rows, r.newRow) }
	return made
}

func (r *run) newRow(of []bound) []any {
	r.spend(len(of), 24+16*len(of))
	return evalAll(of)
}

func (r *run) combination(q *query, in *scope) relation {
	left, right := r.query(q.left, in), r.query(q.right, in)
	if len(left.columns) != len(right.columns) {
		fail(pgsql.Syntax, "the sides of a %s differ in their number of columns", q.operation)
	}
	columns := slices.Clone(left.columns)
	for i := range columns {
		columns[i].oid = cmp.Or(columns[i].oid, right.columns[i].oid)
	}
	return relation{columns: columns, rows: func() [][]any {
		rows, others := slices.Clone(left.rows()), right.rows()
		if r.spend(len(rows)+len(others), 24*(len(rows)+len(others))); q.operation == "union" {
			rows = append(rows, others...)
		}
		if !q.keepsAll {
			rows = r.distinct(rows)
		}
		if q.operation == "union" {
			return rows
		}
		counts := map[string]int{}
		for _, row := range others {
			counts[r.keyOf(row...)]++
		}
		return slices.DeleteFunc(rows, func(row []any) bool {
			key := r.keyOf(row...)
			counts[key]--
			return counts[key] >= 0 == (q.operation == "except")
		})
	}}
}

// recursion runs the right side of a union on the latest rows, which it finds in a slot, until it gives no new ones.
func (r *run) recursion(s *source, in *scope) relation {
	first, slot := r.query(s.query.left, in), r.newSlot()
	latest := s.rename(relation{first.columns, func() [][]any { return r.frame[slot].([][]any) }, []int{slot}})
	logged := len(r.reads)
	next := r.query(s.query.right, &scope{outer: in, with: map[string]relation{s.alias: latest}})
	if len(next.columns) != len(first.columns) {
		fail(pgsql.Syntax, "the sides of a union differ in their number of columns")
	}
	recurs := slices.Contains(r.reads[logged:], slot)
	return relation{columns: first.columns, rows: func() (all [][]any) {
		for round, found := 0, first.rows(); recurs || round < 2; round, found = round+1, next.rows() {
			had := len(all)
			if r.spend(1, 1024+24*len(found)); s.query.keepsAll {
				all = append(all, found...)
			} else {
				all = r.distinct(append(all, found...))
			}
			if r.frame[slot] = all[had:]; recurs && len(all) == had {
				break
			}
		}
		return all
	}}
}

// distinct drops repeats in place.
func (r *run) distinct(rows [][]any) [][]any {
	seen := map[string]bool{}
	return slices.DeleteFunc(rows, func(row []any) bool {
		key := r.keyOf(row...)
		defer func() { seen[key] = true }()
		return seen[key]
	})
}

// outputOf returns the column that an entry of ORDER BY or GROUP BY names by its number or alias, or -1.
func outputOf(e *expr, columns []column) int {
	if n, isNumber := e.value.(int64); isNumber && e.op == opConstant {
		if n < 1 || n > int64(len(columns)) {
			fail(pgsql.UnknownColumn, "there is no column number %d", n)
		}
		return int(n - 1)
	}
	return slices.IndexFunc(columns, func(c column) bool { return e.op == opColumn && e.table == "" && c.name == e.name })
}

// sorted applies ORDER BY. For a key that is not among the columns, hide adds a value to the end of each row, and returns its place.
func (r *run) sorted(q *query, input relation, hide func(*expr) int) relation {
	places := mapped(q.order, func(key sortKey) int {
		if place := outputOf(key.expr, input.columns); place >= 0 {
			return place
		} else if hide == nil {
			fail(pgsql.UnknownColumn, "this ORDER BY can name only the columns of the result")
		}
		return hide(key.expr)
	})
	return relation{columns: input.columns, rows: func() [][]any {
		rows := input.rows()
		r.sort(rows, q.order, func(row []any, key int) any { return row[places[key]] })
		return mapped(rows, func(row []any) []any { return row[:len(input.columns)] })
	}}
}

func (r *run) sort(rows [][]any, keys []sortKey, value func(row []any, key int) any) {
	slices.SortStableFunc(rows, func(a, b []any) int {
		for i, key := range keys {
			x, y := value(a, i), value(b, i)
			r.spend(1+sizeOf(x)/128, 0)
			order, isReversed := compare(x, y), key.descends
			if x == nil || y == nil {
				isReversed = key.nullsFirst
			}
			if order != 0 && isReversed {
				return -order
			} else if order != 0 {
				return order
			}
		}
		return 0
	})
}

func (r *run) limited(q *query, input relation, in *scope) relation {
	count := func(e *expr) bound { return r.expr(cmp.Or(e, constant(nil, 0)), &scope{outer: in.outer}).as(int8) }
	offset, limit := count(q.offset), count(q.limit)
	return relation{columns: input.columns, rows: func() [][]any {
		rows := input.rows()
		within := func(n any) int64 { return min(max(toInt(n), 0), int64(len(rows))) }
		if n := offset.eval(); n != nil {
			rows = rows[within(n):]
		}
		if n := limit.eval(); n != nil {
			rows = rows[:within(n)]
		}
		return rows
	}}
}
