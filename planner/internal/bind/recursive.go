package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// bindRecursive binds a query of WITH RECURSIVE, which need not read itself.
func (c *commonTable) bindRecursive() *relation {
	// meaning returns a scope in which the query's own name stands for what working returns.
	meaning := func(working func(diag.Pos) *relation) *scope {
		s := c.scope.with(nil, "")
		s.common = &commonTable{CommonTable: c.CommonTable, scope: c.scope, working: working}
		return s
	}
	outside := meaning(func(use diag.Pos) *relation {
		panic(diag.Errorf(use, "%s cannot read itself here", c.Name.Text).
			WithHint("write (first rows UNION [ALL] a query that reads %s), with no WITH, ORDER BY or LIMIT for the whole", c.Name.Text))
	})
	q := c.Query
	union, _ := q.Body.(*ast.SetOperation)
	if union != nil && union.Operator == ast.Union && q.With == nil && q.OrderBy == nil && q.Limit == nil && q.Skip == nil && !slices.Contains(outside.notRecursive, q) {
		earlier, last := *union, len(union.Operands)-1
		first := union.Operands[0]
		if earlier.Operands = union.Operands[:last]; last > 1 {
			first = &earlier
		}
		seed := outside.queryBody(first, nil).renamed(c.Name, c.Columns)
		op := &plan.Recursive{Name: c.Name.Text, Round: &plan.Column{Name: "round", Type: types.Int}, Distinct: !union.All}
		op.Columns = plan.Map(seed.fields, func(f field) *plan.Column { return &plan.Column{Name: f.name, Type: f.expr.Type} })
		read := false
		step := meaning(func(use diag.Pos) *relation {
			if read {
				panic(diag.Errorf(use, "%s can read itself only once", c.Name.Text).WithHint("join it with the tables that it came from, a step at a time"))
			}
			read = true
			node := plan.New(use, &plan.WorkingRows{Name: op.Name, Round: op.Round.Ref(), Columns: plan.Map(op.Columns, (*plan.Column).Twin)})
			return &relation{node: node, fields: fieldsOf(node.Columns)}
		}).queryBody(union.Operands[last], nil)
		if read {
			return recursion(op, seed, step, union.Operands[last].Position())
		}
		outside.notRecursive = append(outside.notRecursive, q)
	}
	return outside.subquery(q).renamed(c.Name, c.Columns)
}

// recursion applies op to its first rows and its step, which is at pos and must give the same types.
func recursion(op *plan.Recursive, seed, step *relation, pos diag.Pos) *relation {
	if !seed.node.Timeless || !step.node.Timeless {
		panic(diag.Errorf(pos, "the recursive query %s can read only tables", op.Name).
			WithHint("to run it for each row of a stream, put it in a subquery that reads that row's columns"))
	}
	checkWidth(pos, op.Name, len(op.Columns), len(step.fields))
	var items []plan.Item
	for i, column := range op.Columns {
		value, t := step.fields[i].value(), column.Type
		common := commonType([]*plan.Expr{column.Ref(), value}, pos, "the column "+column.Name)
		if common.Kind != t.Kind || common != t && t.Precision == 0 {
			panic(diag.WrongType.Errorf(pos, "the column %s is %s in the first rows of %s, and what this gives does not fit in that", column.Name, t, op.Name).
				WithHint("CAST it in the first rows to the type that all should have"))
		}
		items = append(items, itemFor(coerce(value, t, pos)))
	}
	node := plan.New(pos, op, seed.node.Select(seed.columns()), plan.New(pos, &plan.Project{Items: items}, step.node))
	return &relation{node: node, fields: fieldsOf(op.Columns)}
}
