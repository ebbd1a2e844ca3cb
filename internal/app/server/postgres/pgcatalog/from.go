package pgcatalog

import (
	"cmp"
	"slices"
	"sync"

	"github.com/streamsql/streamsql/internal/app/server/postgres/pgsql"
	"github.com/streamsql/streamsql/internal/app/server/postgres/pgvalue"
)

// relation is something with rows. Nobody changes those that it returns.
type relation struct {
	columns []column
	rows    func() [][]any
	needs   []int // the latest slot that its rows depend on; with none, they are the same each time
}

type column struct {
	table, name string
	oid         pgvalue.OID
	slot        int  // once it is in a scope
	isMerged    bool // by USING, so only its table's name finds it
}

// scope has the names that an expression can use.
type scope struct {
	outer     *scope
	columns   []column
	with      map[string]relation
	selection *selection // takes aggregates and the like, or is nil where there can be none
}

func (r *run) newSlot() int {
	r.spend(1, 128)
	r.frame = append(r.frame, nil)
	return len(r.frame) - 1
}

func (r *run) find(e *expr, in *scope) column {
	for ; in != nil; in = in.outer {
		r.spend(len(in.columns), 0)
		for _, c := range in.columns {
			if c.name == e.name && (e.table == c.table || e.table == "" && !c.isMerged) {
				return c
			}
		}
	}
	panic(pgsql.Errorf(pgsql.UnknownColumn, "column %s does not exist", pgsql.Quote(e.name)).At(e.at))
}

// latestRead calls bind, and returns the greatest slot that it reads of those that there were before, or -1.
func (r *run) latestRead(bind func()) int {
	slots, logged, latest := len(r.frame), len(r.reads), -1
	bind()
	for _, slot := range r.reads[logged:] {
		if slot < slots {
			latest = max(latest, slot)
		}
	}
	return latest
}

// cached returns the relation that bind gives. If that reads no outer column, its rows are computed once.
func (r *run) cached(bind func() relation) (made relation) {
	if latest := r.latestRead(func() { made = bind() }); latest >= 0 {
		made.needs = []int{latest}
	} else {
		made.rows, made.needs = sync.OnceValue(made.rows), nil
	}
	return made
}

func (r *run) source(s *source, in *scope) relation {
	var made relation
	switch {
	case s.isRecursive && s.query.operation == "union":
		made = r.cached(func() relation { return r.recursion(s, in) })
	case s.query != nil:
		made = r.query(s.query, in)
	case s.call != nil:
		made = r.cached(func() relation { return r.callInFrom(s, in) })
	case s.joins != nil:
		made = r.cached(func() relation {
			inner := &scope{outer: in}
			each := r.join(s.joins, nil, inner)
			return relation{columns: inner.columns, rows: func() (rows [][]any) {
				each(func() { rows = append(rows, r.save(inner.columns)) })
				return rows
			}}
		})
	default:
		made = r.table(s, in)
	}
	return s.rename(made)
}

func (s *source) rename(made relation) relation {
	made.columns = slices.Clone(made.columns)
	for i := range made.columns {
		if c := &made.columns[i]; i < len(s.columns) {
			c.table, c.name = s.alias, s.columns[i]
		} else if s.joins == nil || s.alias != "" {
			c.table = s.alias
		}
	}
	return made
}

func (r *run) table(s *source, in *scope) relation {
	for ; in != nil && s.schema == ""; in = in.outer {
		if found, ok := in.with[s.name]; ok {
			r.reads = append(r.reads, found.needs...)
			return found
		}
	}
	d := definitions()[cmp.Or(s.schema, "pg_catalog")+"."+s.name]
	if d == nil {
		panic(pgsql.Errorf(pgsql.UnknownRelation, "PostgreSQL's catalog has no table %s here", pgsql.Quote(s.name)).At(s.at).
			WithHint("a query that uses pg_catalog, information_schema or their functions cannot read your tables and streams too"))
	} else if d.view != nil {
		return r.query(d.view, nil)
	}
	return relation{d.columns, func() [][]any { return r.database.rows(d) }, nil}
}

func (r *run) callInFrom(s *source, in *scope) relation {
	f, args := r.function(s.call, len(s.call.args)), r.exprs(s.call.args, &scope{outer: in})
	made := relation{columns: []column{{name: s.alias, oid: f.gives}}}
	if f.typeOf != nil {
		made.columns[0].oid = f.typeOf(args)
	}
	if s.name == "pg_get_keywords" {
		made.columns[0].name = "word"
	}
	isExpanded := s.name == "_pg_expandarray"
	if isExpanded {
		made.columns = []column{{name: "x", oid: elementOf(args[0].oid)}, {name: "n", oid: int4}}
	}
	if s.isNumbered {
		made.columns = append(made.columns, column{name: "ordinality", oid: int8})
	}
	made.rows = func() (rows [][]any) {
		values := []any{r.apply(f, evalAll(args))}
		if f.givesRows {
			values = toArray(values[0])
		}
		for i, value := range values {
			row := []any{value, int64(i + 1)}
			if isExpanded {
				row = []any{value.(element).x, row[1], row[1]}
			}
			rows = append(rows, row[:len(made.columns)])
		}
		return rows
	}
	return made
}

// step is one source of a join, with the conditions that can be tested once its row is in the frame.
type step struct {
	relation
	first, end int // its slots
	isOuter    bool
	on, where  []bound

	// If a condition says that a column equals something known earlier, the rows are found by an index.
	keyColumn int
	key       *bound
	index     map[string][][]any
}

func conjuncts(e *expr, all []*expr) []*expr {
	for ; e != nil && e.op == opAnd; e = e.args[0] {
		all = conjuncts(e.args[1], all)
	}
	if e != nil {
		all = append(all, e)
	}
	return all
}

func inOrder(e *expr) []*expr {
	all := conjuncts(e, nil)
	slices.Reverse(all)
	return all
}

// join adds the columns of some sources to a scope. It returns what puts each of their rows in the frame, and then calls found.
func (r *run) join(sources []*source, where *expr, in *scope) func(found func()) {
	steps := []*step{{relation: relation{rows: func() [][]any { return [][]any{nil} }}, first: len(r.frame), end: len(r.frame)}}
	for _, s := range sources {
		defer nest(&r.depth)()
		next := &step{relation: r.source(s, in), isOuter: s.isOuter}
		conditions := inOrder(s.on)
		for _, name := range s.using {
			earlier := r.find(&expr{name: name, at: s.at}, in)
			conditions = append(conditions, call("=", &expr{op: opColumn, table: earlier.table, name: name}, &expr{op: opColumn, table: s.alias, name: name, at: s.at}))
		}
		next.first = len(r.frame)
		for _, c := range next.columns {
			c.slot, c.isMerged = r.newSlot(), c.isMerged || slices.Contains(s.using, c.name)
			in.columns = append(in.columns, c)
		}
		next.end, steps = len(r.frame), append(steps, next)
		for _, condition := range conditions {
			next.on = append(next.on, r.expr(condition, in))
			r.considerIndex(next, condition, in)
		}
	}
	for _, condition := range inOrder(where) {
		var test bound
		latest := r.latestRead(func() { test = r.expr(condition, in).as(boolean) })
		earliest := steps[slices.IndexFunc(steps, func(s *step) bool { return latest < s.end })]
		if earliest.where = append(earliest.where, test); !earliest.isOuter {
			r.considerIndex(earliest, condition, in)
		}
	}
	return func(found func()) { r.visit(steps, found) }
}

func (r *run) considerIndex(s *step, condition *expr, in *scope) {
	if s.needs != nil || condition.op != opCall || condition.name != "=" || len(condition.args) != 2 {
		return
	}
	for i, side := range condition.args {
		other := condition.args[1-i]
		if side.op != opColumn || other.op != opColumn || s.key != nil {
			continue
		}
		own, earlier := r.find(side, in), r.find(other, in)
		if own.slot >= s.first && earlier.slot < s.first && isWhole(own.oid) && isWhole(earlier.oid) {
			s.keyColumn, s.key = own.slot-s.first, new(r.read(earlier))
		}
	}
}

func isWhole(oid pgvalue.OID) bool {
	return oid == objectID || oid == int2 || oid == int4 || oid == int8
}

func (r *run) candidates(s *step) [][]any {
	if s.key == nil {
		return s.rows()
	} else if s.index == nil {
		s.index = map[string][][]any{}
		for _, row := range s.rows() {
			key := r.keyOf(row[s.keyColumn])
			s.index[key] = append(s.index[key], row)
		}
	}
	return s.index[r.keyOf(s.key.eval())]
}

func allHold(conditions []bound) bool {
	return !slices.ContainsFunc(conditions, func(b bound) bool { return !b.holds() })
}

func (r *run) visit(steps []*step, found func()) {
	if len(steps) == 0 {
		found()
		return
	}
	s, isMatched := steps[0], false
	for _, row := range r.candidates(s) {
		r.spend(1+len(row)/32+len(s.on)+len(s.where), 0)
		if copy(r.frame[s.first:s.end], row); allHold(s.on) {
			if isMatched = true; allHold(s.where) {
				r.visit(steps[1:], found)
			}
		}
	}
	if s.isOuter && !isMatched {
		if clear(r.frame[s.first:s.end]); allHold(s.where) {
			r.visit(steps[1:], found)
		}
	}
}

// save returns the values that some columns have in the frame.
func (r *run) save(columns []column) []any {
	r.spend(1, 24+16*len(columns))
	return mapped(columns, func(c column) any { return r.frame[c.slot] })
}

func (r *run) restore(columns []column, values []any) {
	r.spend(1+len(columns)/32, 0)
	for i, c := range columns {
		r.frame[c.slot] = values[i]
	}
}
