package parser

import (
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

// isReserved reports whether t is one of the few words that are names only in quotes or after a dot.
func (t token) isReserved() bool {
	switch t.key {
	case "AND", "AS", "CASE", "DISTINCT", "ELSE", "EXCEPT", "FALSE", "FROM", "HAVING", "IN", "INTERSECT", "IS",
		"JOIN", "NOT", "NULL", "ON", "OR", "SELECT", "THEN", "TRUE", "UNION", "WHEN", "WHERE", "WITH":
		return true
	}
	return false
}

func (t token) isName() bool { return t.kind == quotedToken || t.kind == wordToken && !t.isReserved() }

// name reads a name. What says which kind is expected, for the error.
func (p *parser) name(what string) ast.Name {
	if p.tok.isReserved() {
		panic(p.expected(what).WithHint("%s", reservedHint(p.tok)))
	}
	return p.anyName(what)
}

// anyName reads a name where no keyword can stand, so that a reserved word will do.
func (p *parser) anyName(what string) ast.Name {
	if p.tok.kind != wordToken && p.tok.kind != quotedToken {
		panic(p.expected(what))
	}
	p.written.keep(p.tok.offset, p.tok.end())
	name := ast.Name{Pos: p.pos(), Quoted: p.tok.kind == quotedToken}
	if name.Text = p.take().unquoted(); name.Text == "" {
		panic(diag.Errorf(name.Pos, "a name cannot be empty").WithHint("empty text is written ''"))
	}
	return name
}

func (p *parser) columnName() ast.Name { return p.name("a column name") }

// columnNames reads "(a, b)".
func (p *parser) columnNames() []ast.Name { return parenthesized(p, p.columnName) }

// quotedText reads a string where it names something, such as a file or a time zone.
func (p *parser) quotedText(what string) ast.Name {
	if p.tok.kind == parameterToken {
		return p.textParameter(what)
	}
	if p.tok.kind != stringToken {
		panic(p.expected(what + " in single quotes"))
	}
	return ast.Name{Pos: p.pos(), Text: p.take().unquoted()}
}

// alias reads "[AS] name" if it is there.
func (p *parser) alias() ast.Name {
	if p.atPair("AS", "(") {
		return ast.Name{}
	}
	if !p.accept("AS") {
		if !p.tok.isName() || p.atClauseAfterAlias() {
			return ast.Name{}
		}
		p.bareAlias = p.tok
	}
	return p.name("an alias")
}

// atClauseAfterAlias reports whether a word that could be an alias starts a clause instead.
// That includes clauses of other dialects, so that the error points at them.
func (p *parser) atClauseAfterAlias() bool {
	switch p.tok.key {
	case "GROUP", "ORDER", "LIMIT", "QUALIFY", "INNER", "LEFT", "RIGHT", "FULL", "CROSS", "USING", "OVER", "SET",
		"NATURAL", "OUTER", "INTO":
		return true
	case "PARTITION", "CLUSTER", "SEQUENCE":
		return p.next.key == "BY"
	case "ASOF":
		return p.atAsOfJoin()
	case "BTREE", "HASH", "MATCH_RECOGNIZE":
		return p.next.key == "("
	case "SOURCE", "TARGET":
		return p.next.kind == stringToken || p.next.kind == parameterToken
	case "LATENESS", "OFFSET", "EVERY":
		return startsDuration(p.next)
	case "RETAIN":
		return startsDuration(p.next) || p.next.key == "UNBOUNDED"
	case "DISCARD":
		return p.next.key == "STATE"
	case "FETCH", "WINDOW", "FOR", "EMIT", "WITHIN", "IGNORE":
		return p.next.isName()
	}
	return false
}
