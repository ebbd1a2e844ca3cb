package parser

import (
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

// startsOperand reports whether t starts an operand and could not be an operator, as a sign could.
func (t token) startsOperand() bool {
	switch t.key {
	case "(", "CASE", "NULL", "TRUE", "FALSE":
		return true
	}
	return t.isName() || t.kind == numberToken || t.kind == stringToken || t.kind == parameterToken
}

// operand reads an expression that starts with no other expression.
func (p *parser) operand() ast.Expr {
	if call := p.runningOrFinal(); call != nil {
		return call
	}
	pos := p.pos()
	switch {
	case p.atIntervalLiteral(),
		(p.tok.kind == numberToken || p.tok.kind == parameterToken) && (unitNamed(p.next.key) != ast.NoUnit || p.next.isForeignUnit()):
		return p.interval()
	case p.tok.kind == parameterToken:
		return p.parameter()
	case p.tok.kind == numberToken:
		return number(pos, p.take().text)
	case p.tok.kind == stringToken:
		return &ast.Literal{Pos: pos, Kind: types.KindText, Text: p.take().unquoted()}
	case p.next.kind == stringToken && (p.at("TIMESTAMP") || p.at("TIMESTAMPTZ") || p.at("DATE")):
		return &ast.Literal{Pos: pos, Kind: typeNamed(p.take().key).Kind, Text: p.take().unquoted()}
	}
	if literal := p.nestedLiteral(); literal != nil {
		return literal
	}
	switch p.tok.key {
	case "NULL":
		p.take()
		return &ast.Literal{Pos: pos, Kind: types.KindNull}
	case "TRUE", "FALSE":
		return &ast.Literal{Pos: pos, Kind: types.KindBool, Text: strings.ToLower(p.take().text)}
	case "NOT":
		return p.prefixed(precNot)
	case "-", "+":
		return p.prefixed(precSign)
	case "~":
		return p.prefixed(precConcat)
	case "CASE":
		return p.caseExpr()
	case "(":
		return p.parenthesizedExpr()
	}
	switch {
	case !p.tok.isName() || p.atPair("GROUP", "BY") || p.atPair("ORDER", "BY"):
		panic(p.missingOperand("an expression"))
	case p.next.key == "(":
		return p.callLike()
	}
	return p.column()
}

// missingOperand returns the error for a token that should have started what. A reserved word may
// be meant as a name, or may start the next clause too early; its neighbours tell which.
func (p *parser) missingOperand(what string) *diag.Error {
	err := p.expected(what)
	switch {
	case err.Hint != "":
	case p.at("SELECT") && p.next.key != ",":
		err.Hint = "a subquery needs parentheses of its own"
	case p.tok.isReserved() && !p.next.startsOperand() && p.next.key != "*":
		err.Hint = reservedHint(p.tok)
	case p.prev.key == "," && (p.tok.kind == wordToken || p.at(")") || p.at("{") || p.atStatementEnd()):
		err.Hint = "remove the comma before it"
	}
	return err
}

func number(pos diag.Pos, text string) *ast.Literal {
	kind := types.KindInt
	if strings.ContainsAny(text, "eE") {
		kind = types.KindDouble
	} else if strings.Contains(text, ".") {
		kind = types.KindDecimal
	}
	if text[0] == '.' {
		text = "0" + text
	}
	return &ast.Literal{Pos: pos, Kind: kind, Text: strings.TrimSuffix(text, ".")}
}

func (p *parser) column() *ast.Column {
	column := &ast.Column{Pos: p.pos(), Name: p.columnName()}
	if p.accept(".") {
		column.Table, column.Name = column.Name, p.anyName("a column name")
	}
	return column
}

func (p *parser) parenthesizedExpr() ast.Expr {
	pos := p.pos()
	p.open("(")
	expr := p.queryOrExpr()
	if p.accept(",") {
		expr = &ast.RowValue{Pos: pos, Items: append([]ast.Expr{expr}, list(p, p.expr)...)}
	}
	p.close(")")
	return expr
}

func (p *parser) caseExpr() *ast.Case {
	expr := &ast.Case{Pos: p.pos()}
	p.open("CASE")
	if !p.at("WHEN") {
		if p.at(",") || p.at("FROM") {
			panic(p.expected("WHEN").WithHint("%s", reservedHint(p.prev)))
		}
		expr.Operand = p.expr()
	}
	p.expect("WHEN")
	for more := true; more; more = p.accept("WHEN") {
		expr.When = append(expr.When, p.expr())
		p.expect("THEN")
		expr.Then = append(expr.Then, p.expr())
	}
	if expr.Else = p.condition("ELSE"); expr.Else == nil && !p.at("END") {
		panic(p.expected("WHEN, ELSE or END"))
	}
	p.close("END")
	return expr
}
