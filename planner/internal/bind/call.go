package bind

import (
	"maps"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/aggregate"
	"github.com/streamsql/streamsql/internal/expr/scalar"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// block collects the calls in one SELECT that need an operator. An expression refers to such a call
// by its result columns.
type block struct {
	aggregates, windows []*call
	groupings           []*call // of grouping()
	namedWindows        []ast.NamedWindow
}

func (b *block) all() []*call { return slices.Concat(b.aggregates, b.windows, b.groupings) }

// call is a call of an aggregate, or one with OVER. It has a builtIn, a routine or neither.
type call struct {
	source  *ast.Call
	builtIn *aggregate.Function
	routine *plan.Routine
	args    []*plan.Expr
	filter  *plan.Expr // may be nil
	order   []sortExpr
	results plan.Columns

	partition []*plan.Expr // these two are those of OVER
	sequence  []sortExpr
}

type sortExpr struct {
	expr *plan.Expr
	state.Direction
}

func directionOf(item ast.OrderItem) state.Direction {
	return state.Direction{Descending: item.Descending, NullsFirst: item.NullsFirst}
}

func (s *scope) sortExprs(items []ast.OrderItem) []sortExpr {
	return plan.Map(items, func(item ast.OrderItem) sortExpr {
		key := s.expr(item.Expr)
		checkOrder(item.Expr.Position(), key)
		return sortExpr{key, directionOf(item)}
	})
}

// mapExprs replaces each expression of c.
func (c *call) mapExprs(f func(*plan.Expr) *plan.Expr) {
	each := func(key sortExpr) sortExpr { return sortExpr{f(key.expr), key.Direction} }
	c.args, c.partition = plan.Map(c.args, f), plan.Map(c.partition, f)
	c.order, c.sequence = plan.Map(c.order, each), plan.Map(c.sequence, each)
	if c.filter != nil {
		c.filter = f(c.filter)
	}
}

func (c *call) equals(other *call) bool {
	same := func(a, b []*plan.Expr) bool { return slices.EqualFunc(a, b, (*plan.Expr).Equals) }
	return c.source.Name.Key() == other.source.Name.Key() && c.routine == other.routine &&
		c.source.Distinct == other.source.Distinct && c.source.WithinGroup == other.source.WithinGroup && same(c.args, other.args) && same(c.partition, other.partition) &&
		(c.filter == other.filter || c.filter != nil && other.filter != nil && c.filter.Equals(other.filter)) &&
		sameOrder(c.order, other.order) && sameOrder(c.sequence, other.sequence) && c.source.IgnoreNulls == other.source.IgnoreNulls &&
		(c.source.Over == nil || sameFrame(c.source.Over, other.source.Over))
}

func rankingOf(name string) (plan.Ranking, bool) {
	at := slices.Index([]string{"row_number", "rank", "dense_rank"}, name)
	return plan.Ranking(at), at >= 0
}

// call binds a call of any kind, and returns its one or more results. Only those of a user's
// aggregate have names.
func (s *scope) call(e *ast.Call) []field {
	if e.Final && s.pattern == nil {
		panic(diag.Errorf(e.Pos, "outside a sequence, * stands alone, as in count(*)"))
	}
	s.checkAll(e.Quantifier)
	name := e.Name.Key()
	declared, owner := s.names.Lookup(schema.Functions, name)
	incremental, incrementalOwner := s.names.Lookup(schema.WindowAggregates, name)
	if incremental != nil && e.Over != nil {
		declared, owner = incremental, incrementalOwner
	} else if e.Over != nil {
		s.noteUndeclared(plan.WindowEntry, e)
	}
	if declared == nil {
		s.noteUndeclared(plan.FunctionEntry, e)
	}
	_, ranks := rankingOf(name)
	switch d := declared.(type) {
	case *ast.CreateRoutine:
		if d.Kind == ast.TableFunction {
			panic(diag.Errorf(e.Pos, "%s is a table function", e.Name.Text).WithHint("call it in FROM: TABLE(%s(…))", e.Name.Text))
		}
		return s.collect(e, s.routine(d, owner))
	case *ast.CreateFunction:
		checkPlain(e)
		return []field{{expr: s.inline(d, owner, s.arguments(e, s.params(d.Params)))}}
	}
	switch {
	case aggregate.Is(name) && s.hosted(e) == nil || s.hosted(e).IsAggregate() || ranks || name == "lag" || windowFunctionOf(e) != plan.Aggregated && s.hosted(e) == nil:
		return s.collect(e, nil)
	case s.hosted(e) != nil:
		return []field{{expr: s.hostedScalar(e)}}
	case incremental != nil:
		panic(diag.Errorf(e.Pos, "%s is a WINDOW AGGREGATE, so it needs OVER", e.Name.Text).
			WithHint("write, say, %s(…) OVER (ROWS 9 PRECEDING)", e.Name.Text))
	case name == "grouping" || name == "grouping_id":
		return []field{{expr: s.grouping(e)}}
	case name == "oldest":
		checkPlain(e)
		return s.oldest(e)
	}
	return []field{{expr: s.scalarCall(e)}}
}

func checkPlain(e *ast.Call) {
	if e.Over != nil || e.IgnoreNulls || e.Distinct || e.Filter != nil || len(e.OrderBy) > 0 {
		panic(diag.Errorf(e.Pos, "%s is not an aggregate, so it takes no OVER, DISTINCT, FILTER or ORDER BY", e.Name.Text))
	}
}

func (s *scope) scalarCall(e *ast.Call) *plan.Expr {
	name := e.Name.Key()
	known := slices.Concat(scalar.Names(), slices.Collect(maps.Keys(conditionals)), []string{"like", "ilike"})
	if bound := s.groupBound(e); bound != nil {
		return bound
	}
	if name == "unnest" && s.selecting != nil && s.aggregates != nil && s.windows != nil {
		return s.selecting.element(s, e)
	}
	if !slices.Contains(known, name) {
		fault := unknown("function", e.Name, slices.Concat(s.names.Names(schema.Functions), s.binder.names.Host.Names(), aggregate.Names(), known))
		switch name {
		case "random", "rand", "uuid", "gen_random_uuid":
			fault.Hint = "results must be repeatable; to sample or to make an id, hash a key with crc32 or md5"
		case "generate_series":
			fault.Hint = "it gives rows, so call it in FROM: SELECT i FROM generate_series(1, 3) AS i"
		case "tumble", "hop", "session":
			fault.Hint = "it can be one of the keys of GROUP BY, and " + name + "_start and " + name + "_end then give its bounds"
		}
		if isUnnester(e.Name) {
			fault.Cause, fault.Hint = name+" gives rows, so it belongs in FROM", "write SELECT x FROM t, "+name+"(t.column) AS x"
		}
		panic(fault)
	}
	checkPlain(e)
	if conditionals[name] != "" {
		return s.conditional(e)
	}
	return callScalar(name, s.exprs(s.withUnitQuoted(e)), e.Pos)
}

// arguments binds the arguments of a call to a user's function or aggregate.
func (s *scope) arguments(e *ast.Call, params plan.Columns) []*plan.Expr {
	if len(e.Args) != len(params) {
		panic(diag.UnknownFunction.Errorf(e.Pos, "%s takes %s, but this gives %d", e.Name.Text, counted(len(params), "argument"), len(e.Args)))
	}
	args := make([]*plan.Expr, len(params))
	for i, param := range params {
		args[i] = assign(s.expr(e.Args[i]), param.Type, e.Args[i].Position(), "the parameter "+param.Name)
	}
	return args
}

// collect hands a call to the enclosing block. Equal calls share their results.
func (s *scope) collect(e *ast.Call, routine *plan.Routine) []field {
	var list *[]*call
	inner := s.in("the arguments of an aggregate", nil, nil)
	switch {
	case e.Over == nil && s.aggregates != nil:
		list = &s.aggregates.aggregates
	case e.Over != nil && s.windows != nil:
		list, inner = &s.windows.windows, s.in("the arguments of a call with OVER", s.aggregates, nil)
		e = s.windows.withWindow(e, routine != nil)
	case e.Over != nil:
		panic(diag.Errorf(e.Pos, "OVER cannot be used in %s", s.clause).WithHint("test its result in QUALIFY, or compute it in a subquery"))
	case s.clause == "WHERE":
		panic(diag.Grouping.Errorf(e.Pos, "the aggregate %s cannot be used in WHERE", e.Name.Text).WithHint("test its result in HAVING, or compute it in a subquery"))
	default:
		panic(diag.Grouping.Errorf(e.Pos, "the aggregate %s cannot be used in %s", e.Name.Text, s.clause).WithHint("compute it in a subquery"))
	}
	c := &call{source: e, routine: routine}
	switch {
	case routine == nil && (aggregate.Is(e.Name.Key()) || s.hosted(e) != nil):
		inner.builtIn(c)
	case e.Distinct || e.Filter != nil:
		panic(diag.Errorf(e.Pos, "only built-in aggregates take DISTINCT and FILTER").WithHint("select the rows for %s in a subquery", e.Name.Text))
	case len(e.OrderBy) > 0 && e.Over != nil:
		panic(diag.Errorf(e.Pos, "with OVER, %s takes its rows in the order of the frame", e.Name.Text).WithHint("move ORDER BY into OVER (…)"))
	case routine != nil:
		c.args, c.order = inner.arguments(e, routine.Params), inner.sortExprs(e.OrderBy)
		c.results = plan.Map(routine.Results, func(r types.Column) *plan.Column { return &plan.Column{Name: r.Name, Type: r.Type} })
	default:
		inner.positional(c)
	}
	if e.IgnoreNulls {
		c.ignoreNulls()
	}
	if e.Over != nil {
		c.partition, c.sequence = inner.exprs(e.Over.PartitionBy), inner.sortExprs(e.Over.OrderBy)
	}
	if at := slices.IndexFunc(*list, c.equals); at >= 0 {
		c = (*list)[at]
	} else {
		*list = append(*list, c)
	}
	if routine == nil {
		return []field{{expr: c.results[0].Ref()}}
	}
	return fieldsOf(c.results)
}

// checkCounted refuses count(table.*) where it is not count(*) in every dialect.
func (s *scope) checkCounted(table ast.Name) {
	at := slices.IndexFunc(s.fields, func(f field) bool { return sameName(f.table, table.Text) })
	if at < 0 {
		panic(unknown("table or alias", table, plan.Map(s.fields, func(f field) string { return f.table })))
	} else if s.fields[at].padded {
		panic(diag.Ambiguous.Errorf(table.Pos, "count(%s.*) could mean all rows of this outer join, or only those with a match", table.Text).
			WithHint("write count(*), or count a column of %s that is never NULL", table.Text))
	}
}

func (s *scope) builtIn(c *call) {
	e := c.source
	if everyRow := e.Name.Key() == "count" && len(e.Args) == 1 && is[*ast.Star](e.Args[0]); !everyRow {
		c.args = s.exprs(e.Args)
	} else if table := e.Args[0].(*ast.Star).Table; table.Text != "" {
		s.checkCounted(table)
	}
	descending := s.withinGroup(c)
	s.checkOwnRows(c)
	if s.hosted(e) != nil {
		s.hostedAggregate(c)
	} else {
		argTypes := plan.Map(c.args, func(arg *plan.Expr) types.Type { return arg.Type })
		function, err := aggregate.Resolve(e.Name.Key(), argTypes, plan.Map(c.args, constantOf), e.Distinct)
		checkResolved(e.Pos, err, c.args)
		if descending {
			function, err = aggregate.ResolveDescending(e.Name.Key(), argTypes, plan.Map(c.args, constantOf))
			check(e.Pos, err)
		}
		if name := e.Name.Key(); name == "min" || name == "max" {
			checkOrder(e.Pos, c.args...)
		}
		c.builtIn, c.args = function, coerceAll(c.args, function.Params, e.Pos)
	}
	c.order, c.results = s.sortExprs(e.OrderBy), plan.Columns{{Name: e.Name.Key(), Type: c.builtIn.Result}}
	if e.Distinct && c.order == nil && c.builtIn.Result.IsNested() && strings.HasSuffix(c.builtIn.Name, "_agg") { // PostgreSQL gives these sorted.
		c.order = []sortExpr{{expr: c.args[0]}}
	}
	if e.Filter == nil {
		return
	}
	c.filter = s.test(e.Filter)
	for i, arg := range c.args {
		if arg.MayFail { // A row that FILTER rules out must raise no error.
			c.args[i] = plan.NewExpr(plan.Expr{Op: plan.Case, Type: arg.Type, Args: []*plan.Expr{c.filter, arg, plan.NewConstant(arg.Type, types.Null())}})
		}
	}
}

// checkOwnRows refuses an aggregate of nothing but an outer query's columns. SQL gives it to that query.
func (s *scope) checkOwnRows(c *call) {
	reads := plan.Reads(c.args...)
	for at := s; at.outer != nil; at = at.outer { // The outermost scope holds parameters.
		if !slices.ContainsFunc(at.fields, func(f field) bool { return reads.Has(f.column()) }) {
			continue
		}
		if at == s {
			return
		}
		panic(diag.Errorf(c.source.Pos, "%s here reads only the columns of an outer query", c.source.Name.Text).
			WithHint("compute it in that query, under an alias, and use the alias here"))
	}
}

func wholeNumber(e *plan.Expr, pos diag.Pos, what string) int64 {
	if e.Wanted != nil { // A count is never NULL, so another value stands in for the parameter.
		*e.Wanted, e.Type, e.Value = types.Int, types.Int, types.Value{N: 1}
	}
	if e.Op != plan.Constant || e.Type != types.Int || e.Value.Null || e.Value.N < 0 {
		panic(diag.Errorf(pos, "%s must be a constant whole number, zero or more", what))
	}
	return e.Value.N
}
