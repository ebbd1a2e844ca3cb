package parser

import (
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

// A precedence says how tightly an operator binds. The order is PostgreSQL's.
type precedence uint8

const (
	notAnOperator precedence = iota
	precOr
	precAnd
	precNot
	precIs
	precComparison
	precMembership // BETWEEN, IN, LIKE and ILIKE
	precConcat     // and the operators on bits and regular expressions
	precSum
	precProduct
	precPower
	precTimeZone
	precSign
	precPostfix // "::", "->", "->>", "." and "["
)

func (p *parser) expr() ast.Expr { return p.exprAbove(notAnOperator) }

// exprAbove reads an expression up to the first operator that binds no tighter than floor.
func (p *parser) exprAbove(floor precedence) ast.Expr {
	outer, start := p.startTree(), p.pos()
	left := p.operand()
	p.grow()
	for level := p.precedence(); level > floor; level = p.precedence() {
		left = p.operation(start, left, level)
		p.grow()
	}
	p.endTree(outer)
	return left
}

// precedence returns that of the current token, taken as an operator after an operand.
func (p *parser) precedence() precedence {
	if p.atShift() {
		return precConcat
	}
	switch p.tok.key {
	case "OR":
		return precOr
	case "AND":
		return precAnd
	case "IS", "ISNULL", "NOTNULL":
		return precIs
	case "=", "<>", "<", "<=", ">", ">=":
		return precComparison
	case "NOT", "BETWEEN", "IN", "LIKE", "ILIKE":
		return precMembership
	case "^":
		return precPower
	case "||", "&", "|", "~", "~*", "!~", "!~*", "@>", "<@", "&&", "#>", "#>>":
		return precConcat
	case "+", "-":
		return precSum
	case "*", "/", "%":
		return precProduct
	case "AT":
		if p.next.key == "TIME" {
			return precTimeZone
		}
	case "::", "->", "->>", ".":
		return precPostfix
	case "[":
		if p.atSubscript() {
			return precPostfix
		}
	}
	return notAnOperator
}

// operation reads an operator and what it takes after left, which began at start.
func (p *parser) operation(start diag.Pos, left ast.Expr, level precedence) ast.Expr {
	switch level {
	case precOr, precAnd:
		chain := &ast.Logical{Pos: start, Or: level == precOr, Operands: []ast.Expr{left}}
		for keyword := p.tok.key; p.accept(keyword); {
			chain.Operands = append(chain.Operands, p.exprAbove(level))
		}
		return chain
	case precIs:
		return p.is(start, left)
	case precComparison:
		return p.comparison(left)
	case precMembership:
		return p.negatedIf(p.accept("NOT"), start, p.membership(start, left))
	case precTimeZone:
		name := ast.Name{Pos: p.pos(), Text: "timezone"}
		p.expect("AT", "TIME", "ZONE")
		return &ast.Call{Pos: start, Name: name, Args: []ast.Expr{p.exprAbove(level), left}}
	case precPostfix:
		return p.postfix(start, left)
	}
	binary := &ast.Binary{Pos: p.pos(), Left: left}
	if p.atShift() {
		binary.Operator = p.take().key
	}
	binary.Operator += p.take().key
	binary.Right = p.exprAbove(level)
	return binary
}

// atShift reports whether << or >> comes next. Each is two tokens, since > also closes the parameters of a type.
func (p *parser) atShift() bool {
	return (p.atPair("<", "<") || p.atPair(">", ">")) && p.tok.end() == p.next.offset
}

func (p *parser) negatedIf(negated bool, start diag.Pos, expr ast.Expr) ast.Expr {
	if !negated {
		return expr
	}
	p.grow()
	return &ast.Unary{Pos: start, Operator: "NOT", Operand: expr}
}

func (p *parser) is(start diag.Pos, left ast.Expr) ast.Expr {
	pos, keyword := p.pos(), p.take().key
	if keyword != "IS" {
		return p.negatedIf(keyword == "NOTNULL", start, &ast.IsNull{Pos: start, Operand: left})
	}
	negated := p.accept("NOT")
	if p.accept("NULL") || p.accept("UNKNOWN") {
		return p.negatedIf(negated, start, &ast.IsNull{Pos: start, Operand: left})
	}
	distinct := &ast.Binary{Pos: pos, Operator: "IS DISTINCT FROM", Left: left}
	switch {
	case p.at("TRUE") || p.at("FALSE"):
		distinct.Right, negated = p.operand(), !negated
	case p.accept("DISTINCT"):
		p.expect("FROM")
		distinct.Right = p.exprAbove(precIs)
	default:
		panic(p.expectedOr("NULL, TRUE, FALSE or DISTINCT FROM", "compare values with = or <>"))
	}
	return p.negatedIf(negated, start, distinct)
}

func (p *parser) comparison(left ast.Expr) ast.Expr {
	pos, operator := p.pos(), p.take().key
	if all := p.atPair("ALL", "("); all || p.atPair("ANY", "(") || p.atPair("SOME", "(") {
		p.take()
		p.open("(")
		e := &ast.Quantified{Pos: pos, Operand: left, Operator: operator, All: all, Array: p.queryOrExpr()}
		if e.Query = scalarQuery(e.Array); e.Query != nil {
			e.Array = nil
		}
		p.close(")")
		return e
	}
	right := p.exprAbove(precComparison)
	if p.precedence() == precComparison {
		panic(diag.Errorf(p.pos(), "comparisons cannot be chained").WithHint("join them with AND, or use BETWEEN"))
	}
	return &ast.Binary{Pos: pos, Operator: operator, Left: left, Right: right}
}

func (p *parser) membership(start diag.Pos, left ast.Expr) ast.Expr {
	keyword, pos := p.tok, p.pos()
	switch {
	case p.accept("IN"):
		return p.in(pos, left)
	case p.accept("BETWEEN"):
		low := p.exprAbove(precMembership)
		p.expect("AND")
		return &ast.Between{Pos: pos, Operand: left, Low: low, High: p.exprAbove(precMembership)}
	case p.accept("LIKE") || p.accept("ILIKE"):
		pattern := p.exprAbove(precMembership)
		if !p.at("ESCAPE") || !p.next.startsOperand() {
			return &ast.Binary{Pos: pos, Operator: keyword.key, Left: left, Right: pattern}
		}
		p.take()
		return &ast.Call{Pos: start, Name: p.lowerName(keyword), Args: []ast.Expr{left, pattern, p.exprAbove(precMembership)}}
	case p.at("NULL"):
		panic(p.expected("IN, BETWEEN or LIKE").WithHint("write IS NOT NULL"))
	}
	panic(p.expected("IN, BETWEEN or LIKE"))
}

func (p *parser) in(pos diag.Pos, left ast.Expr) ast.Expr {
	p.open("(")
	items := []ast.Expr{p.queryOrExpr()}
	if query := scalarQuery(items[0]); query != nil && !p.at(",") {
		p.close(")")
		return &ast.Quantified{Pos: pos, Operand: left, Operator: "=", Query: query}
	}
	for p.accept(",") {
		items = append(items, p.expr())
	}
	p.closeList()
	return &ast.InList{Pos: pos, Operand: left, List: items}
}

// queryOrExpr reads what follows an opening parenthesis, and returns a query as a *ast.Subquery.
// In "((SELECT 1) + 2)" and "((SELECT 1) UNION …)" the inner part is read once, before the choice.
func (p *parser) queryOrExpr() ast.Expr {
	opening, start := p.posAt(p.prev.offset), p.pos()
	if startsQuery(p.tok, p.next) {
		return &ast.Subquery{Pos: opening, Query: p.query()}
	}
	defer p.endTree(p.startTree())
	expr := p.expr()
	if query := scalarQuery(expr); query != nil && p.tok.continuesQuery() {
		return &ast.Subquery{Pos: opening, Query: p.queryAfter(start, query)}
	}
	return expr
}

// scalarQuery returns the query of a scalar subquery, and nil for any other expression.
func scalarQuery(expr ast.Expr) *ast.Query {
	if subquery, ok := expr.(*ast.Subquery); ok && !subquery.Exists && !subquery.Array {
		return subquery.Query
	}
	return nil
}

// prefixed reads NOT or a sign, and its operand.
func (p *parser) prefixed(level precedence) ast.Expr {
	pos, operator := p.pos(), p.take()
	onNumber := p.tok.kind == numberToken
	p.nest(operator)
	operand := p.exprAbove(level)
	p.unnest()
	if operator.key == "+" {
		return operand
	}
	if operator.key == "-" {
		switch constant := operand.(type) {
		case *ast.Literal:
			// The smallest INT has no positive form, so the sign must be part of the literal.
			if onNumber {
				constant.Pos, constant.Text = pos, "-"+constant.Text
				return constant
			}
		case *ast.Duration:
			constant.Pos, constant.Count = pos, -constant.Count
			return constant
		}
	}
	return &ast.Unary{Pos: pos, Operator: operator.key, Operand: operand}
}
