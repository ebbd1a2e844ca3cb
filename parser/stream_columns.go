package parser

import (
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

// streamEntries is what a stream's list of columns has beside those that are read.
type streamEntries struct {
	computed []ast.ComputedColumn
	order    *ast.TimeClause
	lateness *ast.Duration
}

// streamEntry reads a computed column or a WATERMARK, if one is next after some ordinary columns.
func (p *parser) streamEntry(to *streamEntries, kind string, ordinary int) (found bool) {
	pos, isWatermark := p.pos(), p.atPair("WATERMARK", "FOR")
	switch {
	case !isWatermark && p.next.key != "AS" || kind == "":
		return false
	case kind != "STREAM" && kind != "RELATION":
		panic(diag.Errorf(pos, "a %s has no computed columns and no WATERMARK", kind).WithHint("declare a STREAM, or compute the column in a query"))
	case isWatermark:
		p.watermark(to)
		return true
	}
	name := p.name("a name")
	if p.take(); !p.acceptPair("PROCTIME", "(") {
		to.computed = append(to.computed, ast.ComputedColumn{Name: name, Expr: p.expr(), Place: ordinary + len(to.computed)})
		return true
	}
	p.expect(")")
	to.setOrder(&ast.TimeClause{Pos: pos, Internal: true, Name: name})
	return true
}

// watermark reads "WATERMARK FOR time AS time [- lateness]".
func (p *parser) watermark(to *streamEntries) {
	pos := p.pos()
	p.expect("WATERMARK", "FOR")
	time := p.columnName()
	to.setOrder(&ast.TimeClause{Pos: pos, Name: time})
	p.expect("AS")
	start, isTime := p.pos(), p.tok.isName() && p.columnName().Key() == time.Key()
	if to.lateness = (&ast.Duration{Pos: start}); isTime && p.accept("-") {
		to.lateness = p.duration()
	}
	if !isTime || !p.at(",") && !p.at(")") {
		panic(diag.Errorf(start, "a watermark is its column, less a duration").WithHint("write, say, %s - INTERVAL '5' SECOND", time.Text))
	}
}

func (e *streamEntries) setOrder(order *ast.TimeClause) {
	if e.order != nil {
		panic(diag.Errorf(order.Pos, "a stream has one time").WithHint("keep one of WATERMARK, PROCTIME() and ORDER BY"))
	}
	e.order = order
}

// addTo gives a declaration the clauses that its list of columns has spelled.
func (e *streamEntries) addTo(c *clauses) {
	if c.order != nil {
		e.setOrder(c.order)
	}
	if c.order = e.order; e.lateness != nil && c.lateness != nil {
		panic(diag.Errorf(c.lateness.Pos, "the WATERMARK has given the lateness already").WithHint("remove one of them"))
	} else if e.lateness != nil {
		c.lateness = e.lateness
	}
}
