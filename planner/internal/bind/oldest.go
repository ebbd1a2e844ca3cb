package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
)

// oldest binds oldest() and oldest(column): the first row of inwindow.
func (s *scope) oldest(e *ast.Call) []field {
	declared, owner := s.names.Lookup(schema.Relations, inWindow)
	if body := s.bodies[owner]; body == nil || !body.Incremental() {
		panic(diag.Errorf(e.Pos, "oldest() is only for the body of a WINDOW AGGREGATE"))
	}
	table := s.table(declared.(*ast.CreateTable), owner)
	if c, ok := append(slices.Clip(e.Args), nil)[0].(*ast.Column); ok && len(e.Args) == 1 && c.Table.Text == "" && c.Name.Key() == inWindow {
		return []field{{expr: s.isOldest(table, e.Pos)}}
	}
	var results []field
	for i, column := range table.Columns {
		results = append(results, field{table: inWindow, name: column.Name, expr: firstOf(table, i, e.Pos)})
	}
	switch {
	case len(results) == 0:
		panic(diag.Errorf(e.Pos, "oldest() has nothing to give, as the aggregate has no parameters"))
	case len(e.Args) == 0:
		return results
	case len(e.Args) > 1 || !is[*ast.Column](e.Args[0]):
		panic(diag.Errorf(e.Pos, "oldest takes one column of inwindow, or nothing").WithHint("write oldest().%s", results[0].name))
	}
	return []field{{expr: (&scope{statementState: s.statementState, fields: results}).expr(e.Args[0])}}
}

// isOldest binds oldest(inwindow), a test of the row of inwindow that a statement is looking at.
func (s *scope) isOldest(table *plan.Table, pos diag.Pos) *plan.Expr {
	oid := s.lookup(&ast.Column{Pos: pos, Table: ast.Name{Text: inWindow}, Name: ast.Name{Pos: pos, Text: "oid"}})
	if oid == nil || oid.Type.Kind != types.KindRef {
		panic(diag.Errorf(pos, "oldest(inwindow) tests a row of inwindow, and there is none here").WithHint("write oldest().column for a value"))
	}
	return plan.NewCompare(oid, plan.Equal, firstOf(table, plan.OIDField, pos))
}

// firstOf returns a field of a table's first row.
func firstOf(table *plan.Table, field int, pos diag.Pos) *plan.Expr {
	column := &plan.Column{Name: table.Field(field).Name, Type: table.Field(field).Type}
	rows := plan.New(pos, &plan.TableScan{Table: table, Fields: []int{field}, Columns: plan.Columns{column}})
	return plan.NewExpr(plan.Expr{Op: plan.Scalar, Type: column.Type, Pos: pos, Query: plan.New(pos, &plan.Limit{Count: 1}, rows)})
}
