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
func checkOrder(pos diag.Pos, ranked ...*plan.Expr) {
	if c := doubtful(ranked); c != nil {
		panic(diag.Errorf(pos, "%s, so its order would be that of text", c.Doubt.Cause).WithHint("%s; for the order of text, write %s || ''", c.Doubt.Hint, diag.Excerpt(c.Name)))
	}
}

// checkResolved is check for a function that may have refused its arguments. If one is such a column, the
// hint says why that is TEXT.
func checkResolved(pos diag.Pos, err error, args []*plan.Expr) {
	if c := doubtful(args); err != nil && c != nil {
		panic(diag.At(pos, err).WithHint("%s; %s", c.Doubt.Cause, c.Doubt.Hint))
	}
	check(pos, err)
}

func doubtful(exprs []*plan.Expr) *plan.Column {
	for _, e := range exprs {
		if e.Column != nil && e.Column.Doubt != nil {
			return e.Column
		}
	}
	return nil
}
