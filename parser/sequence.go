package parser

import (
	"strconv"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

// atSequence reports whether the clauses of SQL-TS, Stream Mill's language of patterns, follow FROM.
func (p *parser) atSequence() bool {
	if p.atPair("ORDER", "BY") {
		return p.after(p.after(p.next)).key == "AS"
	}
	return p.atPair("AS", "(") || p.next.key == "BY" && (p.at("PARTITION") || p.at("CLUSTER") || p.at("SEQUENCE"))
}

// sequence reads those clauses and WHERE. It makes the block select from a Match, whose measures are the items that it had.
func (p *parser) sequence(block *ast.Select) {
	input, isSource := block.From[0].(*ast.Source)
	if !isSource || len(block.From) > 1 {
		panic(diag.Errorf(p.pos(), "a sequence is sought in one stream or table").WithHint("put the join in a subquery"))
	}
	m := &ast.Match{Pos: p.pos(), Input: input, IsSequence: true}
	if p.acceptPair("PARTITION", "BY") || p.acceptPair("CLUSTER", "BY") {
		m.PartitionBy = list(p, p.expr)
	}
	if p.acceptPair("ORDER", "BY") || p.acceptPair("SEQUENCE", "BY") {
		m.OrderBy = list(p, p.orderItem)
	}
	if !p.accept("AS") {
		panic(p.expected("AS and a sequence").WithHint("write AS (X, *Y, Z); the PARTITION BY of a window goes in its brackets"))
	}
	m.Pattern = &ast.Pattern{Pos: p.pos(), Parts: parenthesized(p, p.sequencePart)}
	m.Where = p.condition("WHERE")
	for i, item := range block.Items {
		pos := item.Expr.Position()
		measure := ast.Name{Pos: pos, Text: "#" + strconv.Itoa(i+1)}
		m.Measures = append(m.Measures, ast.Definition{Name: measure, Expr: item.Expr})
		block.Items[i].Expr = &ast.Column{Pos: pos, Name: measure}
		if item.Alias.Text != "" {
			continue
		}
		switch e := item.Expr.(type) {
		case *ast.Column:
			block.Items[i].Alias = e.Name
		case *ast.Field:
			block.Items[i].Alias = e.Name
		default:
			block.Items[i].Alias = ast.Name{Pos: pos, Text: item.Text}
		}
	}
	block.From[0] = &ast.Source{Pos: input.Pos, Match: m}
}

func (p *parser) sequencePart() *ast.Pattern {
	pos, isStarred := p.pos(), p.accept("*")
	part := &ast.Pattern{Pos: pos, Kind: ast.Variable, Variable: p.patternVariable()}
	if isStarred {
		return &ast.Pattern{Pos: pos, Kind: ast.Repetition, Parts: []*ast.Pattern{part}, Least: 1, Most: -1}
	}
	return part
}
