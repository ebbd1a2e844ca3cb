package parser

import (
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

// callLike reads an operand that starts with a name and a parenthesis.
func (p *parser) callLike() ast.Expr {
	pos := p.pos()
	switch {
	case p.accept("EXISTS"):
		return &ast.Subquery{Pos: pos, Exists: true, Query: p.parenthesizedQuery()}
	case p.at("CAST") || p.at("TRY_CAST"):
		cast := &ast.Cast{Pos: pos, Try: p.take().key == "TRY_CAST"}
		p.open("(")
		cast.Operand = p.expr()
		p.expect("AS")
		p.castTo(cast)
		p.close(")")
		return cast
	case p.tok.streamOperator() != 0:
		panic(diag.Errorf(pos, "%s is not a function", p.tok.key).
			WithHint("put it around the whole select list or the whole query: SELECT %s(a, b) FROM …", p.tok.key))
	}
	return p.call()
}

func (p *parser) call() *ast.Call {
	keyword := p.tok.key
	call := &ast.Call{Pos: p.pos(), Name: p.name("a function's name")}
	p.open("(")
	if !p.at(")") {
		p.quantifier(&call.Quantifier)
		p.leadingArguments(keyword, call)
		for p.accept(",") {
			p.checkListLength(len(call.Args))
			call.Args = append(call.Args, p.expr())
		}
		call.IgnoreNulls = p.nullTreatment()
		call.OrderBy = p.orderBy()
	}
	p.closeList()
	if p.next.key == "NULLS" && p.after(p.next).key != ")" && !call.IgnoreNulls { // Otherwise it is an enclosing call's.
		call.IgnoreNulls = p.nullTreatment()
	}
	if p.acceptPair("WITHIN", "GROUP") {
		p.withinGroup(call)
	}
	if p.acceptPair("FILTER", "(") {
		p.nest(p.prev)
		p.expect("WHERE")
		call.Filter = p.expr()
		p.close(")")
	}
	if p.at("OVER") {
		call.Over = p.over()
	}
	return call
}

func (p *parser) withinGroup(call *ast.Call) {
	if call.OrderBy != nil {
		panic(diag.Errorf(p.posAt(p.prev.offset), "this call already has an ORDER BY").WithHint("keep either that or WITHIN GROUP"))
	}
	p.open("(")
	if call.WithinGroup, call.OrderBy = true, p.orderBy(); call.OrderBy == nil {
		panic(p.expected("ORDER BY"))
	}
	p.closeList()
}

// leadingArguments reads the arguments before the first comma: one, or several in the forms that
// standard SQL writes with keywords.
func (p *parser) leadingArguments(function string, call *ast.Call) {
	switch {
	case function == "EXTRACT" && p.next.key == "FROM" && (p.tok.isName() || p.tok.kind == stringToken):
		field := p.lowerName(p.take())
		p.take()
		call.Args = []ast.Expr{&ast.Literal{Pos: field.Pos, Kind: types.KindText, Text: field.Text}, p.expr()}
	case function == "POSITION":
		call.Args = []ast.Expr{p.exprAbove(precMembership)}
		if p.accept("IN") {
			call.Args = append(call.Args, p.expr())
		}
	case function == "SUBSTRING" || function == "SUBSTR":
		call.Args = p.substringArguments()
	case function == "OVERLAY":
		if call.Args = []ast.Expr{p.expr()}; p.accept("PLACING") {
			call.Args = append(call.Args, p.substringArguments()...)
		}
	case function == "FLOOR":
		if call.Args = []ast.Expr{p.expr()}; p.accept("TO") {
			unit := p.name("a unit of time")
			call.Name.Text, call.Args = "date_trunc", []ast.Expr{&ast.Literal{Pos: unit.Pos, Kind: types.KindText, Text: unit.Key()}, call.Args[0]}
		}
	case function == "TRIM":
		p.trimArguments(call)
	case function == "ROW" || function == "STRUCT":
		p.rowArguments(call)
	case function == "JSON_OBJECT" || function == "JSON_OBJECTAGG" || function == "JSON_ARRAY":
		p.jsonArguments(function, call)
	case p.next.isName() && p.accept("*"): // SQL-TS: all the rows of a variable.
		call.Args, call.Final = []ast.Expr{p.expr()}, true
	case p.at("*") && p.next.key != ")":
		panic(p.expected("an expression").WithHint("* stands alone, as in count(*)"))
	default:
		call.Args = []ast.Expr{p.starOrExpr()}
	}
}

// substringArguments reads "s [FROM start] [FOR length]".
func (p *parser) substringArguments() []ast.Expr {
	args := []ast.Expr{p.expr()}
	if p.accept("FROM") {
		args = append(args, p.expr())
	} else if p.at("FOR") {
		args = append(args, &ast.Literal{Pos: p.pos(), Kind: types.KindInt, Text: "1"})
	}
	if p.accept("FOR") {
		args = append(args, p.expr())
	}
	return args
}

// trimArguments reads "[LEADING | TRAILING | BOTH] [[characters] FROM] s".
func (p *parser) trimArguments(call *ast.Call) {
	if p.next.key == "FROM" || p.next.startsOperand() {
		switch {
		case p.accept("LEADING"):
			call.Name.Text = "ltrim"
		case p.accept("TRAILING"):
			call.Name.Text = "rtrim"
		default:
			p.accept("BOTH")
		}
	}
	if !p.at("FROM") {
		call.Args = []ast.Expr{p.expr()}
	}
	if p.accept("FROM") {
		call.Args = append([]ast.Expr{p.expr()}, call.Args...)
	}
}

// lowerName returns a keyword as the name that stands for it in a call.
func (p *parser) lowerName(t token) ast.Name {
	return ast.Name{Pos: p.posAt(t.offset), Text: strings.ToLower(t.unquoted())}
}
