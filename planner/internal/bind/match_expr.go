package bind

import (
	"maps"
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/aggregate"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
)

// pattern binds the expressions of DEFINE and MEASURES, in which a column is that of some row of the match.
type pattern struct {
	*plan.Match
	input plan.Columns
	sets  map[string]plan.Variables // of the variables and the subsets

	order      []ast.OrderItem
	isSequence bool // it is written in SQL-TS

	defined int // the variable whose condition is being bound, or -1
	probes  []*plan.Probe
	open    *plan.Probe // whose arguments are being bound; its Of is 0 until a column has said
}

func (p *pattern) declare(m *ast.Match) {
	for variable, name := range p.Variables {
		p.sets[name.Key()] = 1 << variable
	}
	for _, subset := range m.Subsets {
		if p.sets[subset.Name.Key()] != 0 {
			panic(diag.Duplicate.Errorf(subset.Name.Pos, "%s is already a variable of the pattern", subset.Name.Text).WithHint("give the SUBSET another name"))
		}
		var set plan.Variables
		for _, name := range subset.Variables {
			set |= p.set(name)
		}
		p.sets[subset.Name.Key()] = set
	}
}

func (p *pattern) set(name ast.Name) plan.Variables {
	if name.Text == "" {
		return plan.AnyVariable
	}
	if p.sets[name.Key()] == 0 {
		panic(unknown("variable of the pattern", name, slices.Sorted(maps.Keys(p.sets))))
	}
	return p.sets[name.Key()]
}

func (p *pattern) bind(s *scope, defined int, e ast.Expr) plan.MatchExpr {
	p.defined, p.probes, s.pattern = defined, nil, p
	bind := s.expr
	if defined >= 0 {
		bind = s.test
	}
	bound := bind(e)
	if bound.HasQuery || bound.HasNow {
		panic(diag.Errorf(e.Position(), "%s can use neither a subquery nor the instant", s.clause).WithHint("compute it as a column of the input"))
	}
	return plan.MatchExpr{Expr: bound, Probes: p.probes}
}

// expr returns nil for an expression that means here what it does elsewhere.
func (p *pattern) expr(s *scope, expr ast.Expr) *plan.Expr {
	if p.isSequence {
		expr = p.standardForm(expr)
	}
	switch e := expr.(type) {
	case *ast.Column:
		if p.sets[e.Table.Key()] == 0 && s.nestedColumn(e.Table) != nil {
			return s.expr(&ast.Field{Pos: e.Name.Pos, Operand: &ast.Column{Pos: e.Pos, Name: e.Table}, Name: e.Name})
		}
		return p.ofRow(s, e, e.Table, func() *plan.Expr { return p.column(s, e) })
	case *ast.Subquery, *ast.Quantified:
		if q, ok := e.(*ast.Quantified); ok && q.Array != nil {
			return nil
		}
		panic(diag.Errorf(e.Position(), "a subquery cannot be used in %s", s.clause).WithHint("compute it as a column of the input"))
	case *ast.Call:
		return p.call(s, e)
	}
	return nil
}

func (p *pattern) column(s *scope, e *ast.Column) *plan.Expr {
	bare := &ast.Column{Pos: e.Pos, Name: e.Name}
	if bound := s.column(bare); bound.Op == plan.Ref && p.input.Has(bound.Column) {
		return bound
	}
	panic(diag.Errorf(e.Pos, "%s can read only the columns of its input", s.clause).WithHint("select %s as one of those", e.Name.Text))
}

// ofRow binds something that is read from one row of a variable: the one that the enclosing call picks, or else the last.
func (p *pattern) ofRow(s *scope, e ast.Expr, variable ast.Name, read func() *plan.Expr) *plan.Expr {
	if p.open == nil {
		return p.navigate(s, &plan.Probe{Kind: plan.LastRow}, e)
	}
	if set := p.set(variable); p.open.Of == 0 {
		p.open.Of = set
	} else if p.open.Of != set {
		panic(diag.Errorf(e.Position(), "the columns in one call must be of one variable of the pattern").WithHint("write a call for each, or name them together with SUBSET"))
	}
	return read()
}

func (p *pattern) call(s *scope, e *ast.Call) *plan.Expr {
	name := e.Name.Key()
	declared, _ := s.names.Lookup(schema.Functions, name)
	routine, _ := declared.(*ast.CreateRoutine)
	isAggregate := routine != nil && routine.Kind != ast.TableFunction || declared == nil && (aggregate.Is(name) || s.hosted(e).IsAggregate())
	picksRow := name == "first" || name == "last"
	switch {
	case e.Final && (p.defined >= 0 || !picksRow && !isAggregate):
		panic(diag.Errorf(e.Pos, "FINAL is only for first, last and aggregates, in MEASURES"))
	case name == "match_rowtime" && len(e.Args) == 0 && len(p.order) > 0:
		return p.call(s, &ast.Call{Pos: e.Pos, Name: ast.Name{Pos: e.Pos, Text: "last"}, Args: []ast.Expr{p.order[0].Expr}, Final: p.defined < 0})
	case name == "classifier":
		variable := p.classified(e)
		return p.ofRow(s, e, variable, p.Classifier.Ref)
	case !picksRow && !isAggregate && !slices.Contains([]string{"prev", "next", "match_number", "timed_out"}, name):
		return nil
	case p.open != nil:
		panic(diag.Errorf(e.Pos, "%s cannot be used inside another call that reads the match", e.Name.Text).WithHint("only prev and next may stand around first and last"))
	case name == "match_number" || name == "timed_out":
		return p.fact(e)
	case picksRow || !isAggregate:
		probe := &plan.Probe{Kind: plan.LastRow}
		return p.navigate(s, probe, p.direct(s, probe, e))
	}
	return p.aggregate(s, e)
}

func (p *pattern) classified(e *ast.Call) ast.Name {
	if checkPlain(e); len(e.Args) == 0 {
		return ast.Name{}
	}
	if c, ok := e.Args[0].(*ast.Column); ok && len(e.Args) == 1 && c.Table.Text == "" {
		return c.Name
	}
	panic(diag.Errorf(e.Pos, "classifier takes nothing, or the name of a variable or a SUBSET"))
}

func (p *pattern) fact(e *ast.Call) *plan.Expr {
	if checkPlain(e); len(e.Args) > 0 || p.defined >= 0 {
		panic(diag.Errorf(e.Pos, "%s takes no arguments, and is only for MEASURES", e.Name.Text))
	}
	if e.Name.Key() == "timed_out" {
		return p.add(&plan.Probe{Kind: plan.TimedOut}, types.Bool)
	}
	return p.add(&plan.Probe{Kind: plan.MatchNumber}, types.Int)
}

// direct says in a probe which row a call of first, last, prev or next picks, and returns what is read there.
func (p *pattern) direct(s *scope, probe *plan.Probe, e *ast.Call) ast.Expr {
	const furthest = 1000
	name, distance := e.Name.Key(), int64(0)
	isPhysical := name == "prev" || name == "next"
	switch checkPlain(e); {
	case len(e.Args) == 2:
		if distance = wholeNumber(s.expr(e.Args[1]), e.Pos, "the distance of "+name); distance > furthest {
			panic(diag.OverLimit.Errorf(e.Args[1].Position(), "the distance of %s may be at most %d", name, furthest))
		}
	case len(e.Args) != 1:
		panic(diag.Errorf(e.Pos, "%s takes a value, and optionally a number of rows", name))
	case isPhysical:
		distance = 1
	}
	if !isPhysical {
		if probe.Skip, probe.Final = distance, e.Final; name == "first" {
			probe.Kind = plan.FirstRow
		}
		return e.Args[0]
	}
	if probe.Shift = distance; name == "prev" {
		probe.Shift = -distance
	}
	if inner, ok := e.Args[0].(*ast.Call); ok && (inner.Name.Key() == "first" || inner.Name.Key() == "last") && (!inner.Final || p.defined < 0) {
		return p.direct(s, probe, inner)
	}
	return e.Args[0]
}

func (p *pattern) navigate(s *scope, probe *plan.Probe, arg ast.Expr) *plan.Expr {
	p.open = probe
	value := s.expr(arg)
	if p.open, probe.Args = nil, []*plan.Expr{value}; probe.Of == 0 {
		probe.Of = plan.AnyVariable
	}
	if p.defined >= 0 && probe.Kind == plan.LastRow && probe.Skip == 0 && probe.Of.Has(p.defined) && !probe.Reads().Has(p.Classifier) {
		if probe.Kind, probe.Of = plan.TriedRow, plan.AnyVariable; probe.Shift == 0 {
			return value
		}
	}
	return p.add(probe, value.Type)
}

func (p *pattern) aggregate(s *scope, e *ast.Call) *plan.Expr {
	probe, calls := &plan.Probe{Kind: plan.OverRows, Final: e.Final, Distinct: e.Distinct}, new(block)
	if len(e.Args) == 1 {
		if star, ok := e.Args[0].(*ast.Star); ok {
			probe.Of = p.set(star.Table)
			counted := *e
			counted.Args, e = []ast.Expr{&ast.Star{Pos: star.Pos}}, &counted
		}
	}
	p.open = probe
	results := s.in(s.clause, calls, nil).call(e)
	if p.open = nil; probe.Of == 0 {
		probe.Of = plan.AnyVariable
	}
	if len(calls.aggregates) != 1 || len(results) != 1 || results[0].expr.Op != plan.Ref || calls.aggregates[0].routine != nil && calls.aggregates[0].routine.ActsOutside {
		panic(diag.Errorf(e.Pos, "an aggregate in %s must give one column, and neither print nor change a table", s.clause))
	}
	c := calls.aggregates[0]
	probe.Func, probe.Routine, probe.Args, probe.Filter = c.builtIn, c.routine, c.args, c.filter
	probe.Order = plan.Map(c.order, func(key sortExpr) plan.SortExpr { return plan.SortExpr{Expr: key.expr, Direction: key.Direction} })
	return p.add(probe, results[0].expr.Type)
}

func (p *pattern) add(probe *plan.Probe, t types.Type) *plan.Expr {
	if slices.ContainsFunc(probe.Args, func(arg *plan.Expr) bool { return arg.HasQuery || arg.HasNow }) {
		panic(diag.Errorf(probe.Args[0].Pos, "a pattern can use neither a subquery nor the instant").WithHint("compute it as a column of the input"))
	}
	probe.Result, p.probes = &plan.Column{Type: t}, append(p.probes, probe)
	return probe.Result.Ref()
}
