package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// match binds MATCH_RECOGNIZE.
func (s *scope) match(m *ast.Match) *relation {
	input := s.source(m.Input, nil)
	fields := shown(input.fields)
	if !input.node.Timeless {
		if !isPlainStream(input.node) {
			panic(diag.Errorf(m.Pos, "MATCH_RECOGNIZE needs a table, or a stream with no window").
				WithHint("bound a match with WITHIN, or make a stream of these rows with ISTREAM(…)"))
		}
		input = &relation{node: inArrivalOrder(input.node)}
	}
	op := &plan.Match{
		Automaton: plan.NewAutomaton(m.Pattern), Rows: m.Rows, Skip: m.Skip, Within: plan.Forever, Timeouts: m.Timeouts,
		Classifier: &plan.Column{Name: "classifier()", Type: types.Text},
	}
	if op.HasExclusion && m.Rows == ast.AllRowsWithUnmatched {
		panic(diag.Errorf(m.Pattern.Pos, "a pattern with {- -} cannot be used WITH UNMATCHED ROWS").WithHint("leave out one of them, and filter by classifier()"))
	}
	computed := &stage{input: input.node}
	op.Keys = plan.Columns{}.With(computed.columns(s.with(fields, "PARTITION BY").exprs(m.PartitionBy))...)
	order := computed.order(s.with(fields, "ORDER BY").sortExprs(m.OrderBy))
	rows := s.inMatchOrder(m, op, computed.node(m.Pos), order)

	p := &pattern{Match: op, input: rows.Columns, sets: map[string]plan.Variables{}, order: m.OrderBy, isSequence: m.IsSequence}
	p.declare(m)
	if m.SkipTo.Text != "" {
		op.SkipTo = p.set(m.SkipTo)
	}
	inner := s.with(fields, "")
	op.Conditions = make([]plan.MatchExpr, len(op.Variables))
	define, conditions, measures := m.Define, "DEFINE", "MEASURES"
	if m.IsSequence {
		conditions, measures = "a sequence's WHERE", "a sequence's select list"
		define = p.definitions(inner.in(conditions, nil, nil), m)
	}
	checkDistinct(plan.Map(define, func(d ast.Definition) ast.Name { return d.Name }))
	for _, d := range define {
		variable := op.Variable(d.Name)
		if variable < 0 {
			panic(unknown("variable of the pattern", d.Name, plan.Map(op.Variables, func(v ast.Name) string { return v.Text })))
		}
		op.Conditions[variable] = p.bind(inner.in(conditions, nil, nil), variable, d.Expr)
	}
	for _, d := range m.Measures {
		measure := p.bind(inner.in(measures, nil, nil), -1, d.Expr)
		op.Measures, op.Results = append(op.Measures, measure), append(op.Results, &plan.Column{Name: d.Name.Text, Type: measure.Expr.Type})
	}
	return &relation{node: plan.New(m.Pos, op, rows), fields: matchFields(m, op, fields, order.Columns())}
}

// inMatchOrder sorts the rows, and measures WITHIN in their time.
func (s *scope) inMatchOrder(m *ast.Match, op *plan.Match, rows *plan.Node, order plan.Order) *plan.Node {
	if m.Within != nil && op.HasEnd {
		panic(diag.Errorf(m.Within.Pos, "a pattern with $ cannot have WITHIN, since its time could be up before the input ends"))
	}
	if rows.Timeless {
		if m.Within != nil {
			if len(order) == 0 || order[0].Descending || order[0].Column.Type != types.Int && order[0].Column.Type != types.Timestamp {
				panic(diag.Errorf(m.Within.Pos, "on a table, WITHIN needs a time to measure by").WithHint("start ORDER BY with a TIMESTAMP or an INT, rising"))
			}
			clock := plan.Clock{Type: order[0].Column.Type, Tick: 1}
			if clock.Type == types.Int {
				clock.Tick = ast.Second.Microseconds()
			}
			op.Time, op.Within = order[0].Column, ticks(m.Within, clock, "WITHIN", 1)
		}
		return ordered(&relation{node: rows}, append(plan.Ascending(op.Keys), order...)).node
	}
	if m.Within != nil {
		op.Within = s.length(m.Within, "WITHIN", 1)
	}
	if len(order) > 0 && (order[0].Descending || !s.timeOf(rows, order[0].Column).atInsert && !timeOrdered(rows, order[0].Column)) {
		panic(diag.Errorf(m.OrderBy[0].Expr.Position(), "on a stream, a pattern's rows are ordered first by the stream's time").
			WithHint("leave out ORDER BY, as rows come in time order; or make a stream with ORDER BY this column"))
	}
	if len(order) > 1 {
		return plan.New(m.Pos, &plan.ToStream{Mode: plan.IStream, Visible: rows.Columns, Order: order[1:], OnlySorts: true}, rows)
	}
	return rows
}

// matchFields returns the columns in the standard's order: the keys, and for all rows those of ORDER BY; the measures; the rest.
func matchFields(m *ast.Match, op *plan.Match, input []field, sorted plan.Columns) []field {
	own := func(columns plan.Columns) (fields []field) {
		for _, c := range columns {
			if at := slices.IndexFunc(input, func(f field) bool { return f.column() == c }); at >= 0 {
				fields = append(fields, field{name: input[at].name, expr: c.Ref()})
			} else if op.Keys.Has(c) {
				fields = append(fields, field{name: c.Name, expr: c.Ref()})
			}
		}
		return fields
	}
	front, rest := op.Keys, plan.Columns(nil)
	if m.Rows != ast.OneRow {
		front = front.With(sorted...)
		rest = plan.Columns(plan.Map(input, field.column)).Without(front)
	}
	passed := own(slices.Concat(front, rest))
	checkDistinct(plan.Map(m.Measures, func(d ast.Definition) ast.Name { return d.Name }))
	for _, d := range m.Measures {
		if slices.ContainsFunc(passed, func(f field) bool { return sameName(f.name, d.Name.Text) }) {
			panic(diag.Duplicate.Errorf(d.Name.Pos, "the measure %s has the name of a column that is given too", d.Name.Text).WithHint("give it another"))
		}
	}
	fields := slices.Concat(own(front), fieldsOf(op.Results), own(rest))
	if len(fields) == 0 {
		panic(diag.Errorf(m.Pos, "this MATCH_RECOGNIZE gives no column").WithHint("add MEASURES, such as MEASURES count(*) AS n"))
	}
	return fields
}
