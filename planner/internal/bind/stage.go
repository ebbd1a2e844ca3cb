package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/planner/internal/decorrelate"
)

// stage turns expressions into columns, for an operator that takes only columns.
type stage struct {
	input *plan.Node
	items []plan.Item
}

// itemFor gives e a new column.
func itemFor(e *plan.Expr) plan.Item {
	const largestSpelled = 12
	name := "expression"
	if e.Size <= largestSpelled {
		name = diag.Excerpt(e.String())
	}
	return plan.Item{Column: &plan.Column{Name: name, Type: e.Type}, Expr: e}
}

func (s *stage) column(e *plan.Expr) *plan.Column {
	if e.Op == plan.Ref && s.input.Columns.Has(e.Column) {
		return e.Column
	}
	if at := slices.IndexFunc(s.items, func(item plan.Item) bool { return item.Expr.Equals(e) }); at >= 0 {
		return s.items[at].Column
	}
	return s.fresh(e)
}

// fresh returns a column for e that no other expression shares.
func (s *stage) fresh(e *plan.Expr) *plan.Column {
	s.items = append(s.items, itemFor(e))
	return s.items[len(s.items)-1].Column
}

func (s *stage) columns(exprs []*plan.Expr) plan.Columns { return plan.Map(exprs, s.column) }

func (s *stage) order(keys []sortExpr) plan.Order {
	return plan.Map(keys, func(key sortExpr) plan.SortKey {
		return plan.SortKey{Column: s.column(key.expr), Direction: key.Direction}
	})
}

// node returns the input with all of the columns added.
func (s *stage) node(pos diag.Pos) *plan.Node {
	if len(s.items) == 0 {
		return s.input
	}
	return project(pos, s.input, append(plan.Keep(s.input.Columns), s.items...))
}

// project computes items, whose subqueries may read streams.
func project(pos diag.Pos, input *plan.Node, items []plan.Item) *plan.Node {
	input, exprs := decorrelate.Exprs(input, plan.Map(items, func(item plan.Item) *plan.Expr { return item.Expr }))
	items = slices.Clone(items)
	for i := range items {
		items[i].Expr = exprs[i]
	}
	return plan.New(pos, &plan.Project{Items: items}, input)
}
