package parser

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

type insertSyntax struct {
	Target  part[ast.Name]      `parser:"'INSERT' 'INTO' @@"`
	Columns part[targetColumns] `parser:"@@"`
	Query   part[*ast.Query]    `parser:"@@"`
}

type updateSyntax struct {
	Table part[ast.Name]     `parser:"'UPDATE' @@"`
	Alias part[aliasName]    `parser:"@@"`
	Set   []assignmentSyntax `parser:"'SET' @@ (',' @@)*"`
	Where part[ast.Expr]     `parser:"('WHERE' @@)?"`
}

type assignmentSyntax struct {
	First     part[ast.Name]   `parser:"@@"`
	Qualified part[ast.Name]   `parser:"('.' @@)?"`
	Fields    []part[ast.Name] `parser:"('->' @@)*"`
	Value     part[ast.Expr]   `parser:"'=' @@"`
}

type deleteSyntax struct {
	Table part[ast.Name]  `parser:"'DELETE' 'FROM' @@"`
	Alias part[aliasName] `parser:"@@"`
	Where part[ast.Expr]  `parser:"('WHERE' @@)?"`
}

type loadSyntax struct {
	From    endpointSyntax `parser:"'LOAD' 'FROM' @@"`
	Table   part[ast.Name] `parser:"'INTO' @@"`
	Options *optionsSyntax `parser:"@@?"`
}

type advanceSyntax struct {
	Stream part[ast.Name] `parser:"'ADVANCE' ('TO' | @@ 'TO')"`
	To     part[ast.Expr] `parser:"@@"`
}

type includeSyntax struct {
	Path part[location] `parser:"'INCLUDE' @@"`
}

func (p *parser) script() []Statement {
	var statements []Statement
	p.seek(0)
	for p.skipSemicolons(); p.tok.kind != endToken; p.skipSemicolons() {
		statements = append(statements, p.statement())
	}
	p.checkArgsUsed()
	return statements
}

func (p *parser) skipSemicolons() {
	for p.at(";") {
		p.take()
	}
}

// statement reads a statement and checks that it ends there. It leaves the semicolon.
func (p *parser) statement() ast.Statement {
	outer := p.startTree()
	statement := p.unterminatedStatement()
	p.endTree(outer)
	if p.prev.key == "}" || p.tok.endsClauses() && !p.at("{") {
		return statement
	}
	err := p.expected("';'")
	if slices.Contains(strings.Fields(statementKeywords), p.tok.key) {
		err.Hint = "end each statement with ';'"
	}
	panic(err)
}

func (p *parser) unterminatedStatement() ast.Statement {
	start := p.pos()
	if p.at("(") || p.at("VALUES") || startsQuery(p.tok, p.next) {
		query := p.query()
		return &ast.Insert{Span: p.spanFrom(start), Target: ast.Name{Pos: start, Text: "stdout"}, Query: query}
	}
	switch p.tok.key {
	case "INSERT":
		s := p.inserts()
		return &ast.Insert{Span: p.spanFrom(start), Target: s.Target.value(), Columns: s.Columns.value(), Query: s.Query.value()}
	case "UPDATE":
		return p.update()
	case "DELETE":
		s := p.deletes()
		return &ast.Delete{Span: p.spanFrom(start), Table: s.Table.value(), Alias: ast.Name(s.Alias.value()), Where: optional(s.Where)}
	case "LOAD":
		s := p.loads()
		return &ast.Load{Span: p.spanFrom(start), From: s.From.endpoint(s.Options), Table: s.Table.value()}
	case "ADVANCE":
		s := p.advances()
		return &ast.Advance{Span: p.spanFrom(start), Stream: optional(s.Stream), To: s.To.value()}
	case "DROP":
		return p.drop()
	case "INCLUDE":
		s := p.includes()
		return &ast.Include{Span: p.spanFrom(start), Path: s.Path.value().Text}
	}
	return p.declaration()
}

const declarationKinds = "STREAM, RELATION, VIEW, TABLE, FUNCTION or AGGREGATE"

// declarationKind reads the keyword for what is declared, if it is there. WINDOW AGGREGATE gives WINDOW.
func (p *parser) declarationKind() string {
	switch kind := p.tok.key; kind {
	case "WINDOW":
		p.expect("WINDOW", "AGGREGATE")
		return kind
	case "STREAM", "RELATION", "VIEW", "TABLE", "FUNCTION", "AGGREGATE":
		return p.take().key
	}
	return ""
}

func (p *parser) declaration() ast.Declaration {
	header := ast.Header{Span: ast.Span{Pos: p.pos()}}
	created := p.accept("CREATE") || p.accept("REGISTER")
	if created && p.accept("OR") {
		p.expect("REPLACE")
		header.Conflict = ast.Replace
	}
	kind := p.declarationKind()
	switch {
	case kind == "" && created:
		panic(p.expected(declarationKinds))
	case kind == "":
		panic(p.expected("a statement"))
	case p.atPair("IF", "NOT") && header.Conflict == ast.Replace:
		panic(diag.Errorf(p.pos(), "OR REPLACE and IF NOT EXISTS exclude each other").WithHint("keep one of them"))
	case p.acceptPair("IF", "NOT"):
		p.expect("EXISTS")
		header.Conflict = ast.Keep
	}
	if kind == "FUNCTION" || kind == "AGGREGATE" || kind == "WINDOW" {
		return p.routine(header, kind)
	}
	return p.collection(header, kind)
}

func (p *parser) drop() *ast.Drop {
	start, drop := p.pos(), &ast.Drop{}
	if p.take(); p.next.isName() {
		drop.Kind = strings.Replace(p.declarationKind(), "WINDOW", "AGGREGATE", 1)
	}
	drop.IfExists = p.acceptPair("IF", "EXISTS")
	drop.Name = p.name("a name")
	drop.Span = p.spanFrom(start)
	return drop
}

func (p *parser) update() *ast.Update {
	start := p.pos()
	s := p.updates()
	update := &ast.Update{Span: p.spanFrom(start), Table: s.Table.value(), Alias: ast.Name(s.Alias.value()), Where: optional(s.Where)}
	for _, set := range s.Set {
		path := []ast.Name{set.First.value()}
		if set.Qualified != nil {
			path[0] = set.Qualified.value()
		}
		for _, field := range set.Fields {
			path = append(path, field.value())
		}
		if len(path) > maxHeight {
			panic(diag.Errorf(path[0].Pos, "references are chained more than %d deep", maxHeight))
		}
		update.Set = append(update.Set, ast.Assignment{Path: path, Value: set.Value.value()})
	}
	return update
}

// insertColumns reads the column list of an INSERT, unless the parenthesis opens its query.
func (p *parser) insertColumns() targetColumns {
	if !p.at("(") || p.next.key == "(" || startsQuery(p.next, p.after(p.next)) {
		return nil
	}
	return p.columnNames()
}
