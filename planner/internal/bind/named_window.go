package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// nameWindows binds the clause WINDOW. Each of its windows may build on an earlier one.
func (b *block) nameWindows(windows []ast.NamedWindow) {
	checkDistinct(plan.Map(windows, func(w ast.NamedWindow) ast.Name { return ast.Name{Pos: w.Name.Pos, Text: w.Name.Text} }))
	for _, w := range windows {
		b.namedWindows = append(b.namedWindows, ast.NamedWindow{Name: w.Name, Over: b.writtenOut(w.Over)})
	}
}

// writtenOut returns an OVER with the clauses of the window that it names, if it names one.
func (b *block) writtenOut(over *ast.Over) *ast.Over {
	if over.Base.Text == "" {
		return over
	}
	at := slices.IndexFunc(b.namedWindows, func(w ast.NamedWindow) bool { return sameName(w.Name.Text, over.Base.Text) })
	if at < 0 {
		fault := unknown("window", over.Base, plan.Map(b.namedWindows, func(w ast.NamedWindow) string { return w.Name.Text }))
		if fault.Hint == "" {
			fault.Hint = "define it after WHERE, GROUP BY and HAVING: WINDOW " + diag.Excerpt(over.Base.Text) + " AS (PARTITION BY …)"
		}
		panic(fault)
	}
	whole := *b.namedWindows[at].Over
	adds := func(clause string, isWritten, isInherited bool) bool {
		if isWritten && isInherited {
			panic(diag.Errorf(over.Base.Pos, "the window %s has %s already", over.Base.Text, clause).WithHint("remove one of the two"))
		}
		return isWritten
	}
	if adds("PARTITION BY", over.PartitionBy != nil, whole.PartitionBy != nil) {
		whole.PartitionBy = over.PartitionBy
	}
	if adds("ORDER BY", over.OrderBy != nil, whole.OrderBy != nil) {
		whole.OrderBy = over.OrderBy
	}
	if adds("a frame", over.HasFrame() || over.Slide != nil, whole.HasFrame() || whole.Slide != nil) {
		whole.Rows, whole.Range, whole.Between, whole.Frame, whole.Slide = over.Rows, over.Range, over.Between, over.Frame, over.Slide
	}
	whole.Pos = over.Pos
	return &whole
}

// withWindow returns a call with its OVER written out. A function that reads no frame does not inherit one.
func (b *block) withWindow(e *ast.Call, isUsers bool) *ast.Call {
	if e.Over.Base.Text == "" {
		return e
	}
	whole := *e
	whole.Over = b.writtenOut(e.Over)
	if _, ranks := rankingOf(e.Name.Key()); !isUsers && !e.Over.HasFrame() && (ranks || windowFunctionOf(e) > plan.NthValue) {
		whole.Over.Rows, whole.Over.Range, whole.Over.Between, whole.Over.Frame = nil, nil, false, nil
	}
	return &whole
}
