package bind

import (
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// noteDoubts records which columns of a declaration were inferred as TEXT but look like numbers or dates,
// or come as they are from such columns of its defining query, which may be nil.
func (b *binder) noteDoubts(d ast.Declaration, columns []ast.ColumnDef, defining *relation) {
	b.doubts[d] = plan.Map(columns, func(c ast.ColumnDef) *diag.Error { return c.Doubt })
	if len(columns) == 0 && defining != nil {
		b.doubts[d] = plan.Map(defining.fields, func(f field) *diag.Error { return doubtOf(f.expr) })
	}
}

// withDoubts marks those columns in a scan of the declaration.
func (b *binder) withDoubts(r *relation, d ast.Declaration) *relation {
	for i, f := range shown(r.fields) {
		if i < len(b.doubts[d]) {
			f.column().Doubt = b.doubts[d][i]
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
		panic(diag.UnknownFunction.At(pos, err).WithHint("%s; %s", c.Doubt.Cause, c.Doubt.Hint))
	} else if err != nil {
		panic(diag.UnknownFunction.At(pos, err))
	}
}

func doubtOf(exprs ...*plan.Expr) *diag.Error {
	if c := doubtful(exprs); c != nil {
		return c.Doubt
	}
	return nil
}

func doubtful(exprs []*plan.Expr) *plan.Column {
	for _, e := range exprs {
		if e.Column != nil && e.Column.Doubt != nil {
			return e.Column
		}
	}
	return nil
}
