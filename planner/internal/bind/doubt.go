package bind

import (
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// withDoubts marks the columns of a declaration's scan that were inferred as TEXT, but look like numbers or dates.
func withDoubts(r *relation, columns []ast.ColumnDef) *relation {
	for i, f := range shown(r.fields) {
		if i < len(columns) {
			f.column().Doubt = columns[i].Doubt
		}
	}
	return r
}

// checkOrder refuses to rank such a column's values, since as text 9 comes after 10.
func checkOrder(e *plan.Expr, pos diag.Pos) {
	if e.Column != nil && e.Column.Doubt != nil {
		panic(diag.Errorf(pos, "%s, so its order would be that of text", e.Column.Doubt.Cause).WithHint("%s; for the order of text, write %s || ''", e.Column.Doubt.Hint, diag.Excerpt(e.Column.Name)))
	}
}
