package parser

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

func (p *parser) script() []Statement {
	var statements []Statement
	var faults diag.Faults
	p.seek(0)
	for p.skipSemicolons(); p.tok.kind != endToken && !faults.IsFull(); p.skipSemicolons() {
		start := p.tok
		if fault := diag.Catch(func() { statements = append(statements, p.statement()) }); fault != nil {
			faults = faults.With(fault)
			p.skipStatement(start)
		}
	}
	if faults != nil {
		panic(faults.First())
	}
	p.checkArgsUsed()
	return statements
}

// skipStatement goes on after a statement that has a fault, at the first semicolon past that which is outside any body.
func (p *parser) skipStatement(start token) {
	t, depth := start, 0
	for ; t.kind != endToken && (t.key != ";" || depth != 0 || t.offset < p.tok.offset); t = p.after(t) {
		depth += map[string]int{"{": 1, "}": -1}[t.key]
	}
	p.cursor = cursor{file: p.file, maxNesting: p.maxNesting, args: p.args, unbound: p.unbound, argsUsed: p.argsUsed}
	p.seek(t.offset)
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
	if p.prev.key == "}" || p.atStatementEnd() {
		return statement
	}
	err := p.expected("';'")
	if slices.Contains(strings.Fields(statementKeywords), p.tok.key) {
		err.Hint = "end each statement with ';'"
	}
	panic(err)
}

func (p *parser) atStatementEnd() bool { return p.at(";") || p.atBlockEnd() }

func (p *parser) unterminatedStatement() ast.Statement {
	start := p.pos()
	if p.at("(") || p.at("VALUES") || startsQuery(p.tok, p.next) {
		query := p.query()
		return &ast.Insert{Span: p.spanFrom(start), Target: ast.Name{Pos: start, Text: "stdout"}, Query: query}
	}
	switch p.tok.key {
	case "INSERT":
		p.expect("INSERT", "INTO")
		target, columns, query, upsert := p.relationName("a name"), p.insertColumns(), p.query(), p.upsert()
		return &ast.Insert{Span: p.spanFrom(start), Target: target, Columns: columns, Query: query, Upsert: upsert}
	case "UPDATE":
		return p.update()
	case "DELETE":
		p.expect("DELETE", "FROM")
		table, alias, where := p.relationName("a name"), p.alias(), p.condition("WHERE")
		return &ast.Delete{Span: p.spanFrom(start), Table: table, Alias: alias, Where: where}
	case "COPY":
		return p.copyTo()
	case "LOAD":
		return p.load()
	case "ADVANCE":
		return p.advance()
	case "DROP":
		return p.drop()
	case "ALTER":
		return p.alter()
	case "SUBSCRIBE":
		return p.subscribe()
	case "BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT", "BACKUP", "STOP":
		return p.command()
	case "INCLUDE":
		p.take()
		path := p.location()
		return &ast.Include{Span: p.spanFrom(start), Path: path.Text}
	}
	return p.declaration()
}

const declarationKinds = "STREAM, RELATION, VIEW, MATERIALIZED VIEW, TABLE, FUNCTION or AGGREGATE"

// declarationKind reads the keyword for what is declared, if it is there. WINDOW AGGREGATE gives WINDOW.
func (p *parser) declarationKind() string {
	switch kind := p.tok.key; kind {
	case "WINDOW":
		p.expect("WINDOW", "AGGREGATE")
		return kind
	case "MATERIALIZED":
		p.expect("MATERIALIZED", "VIEW")
		return materializedView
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
	if created && (p.at("TEMPORARY") || p.at("TEMP")) { // All declarations are.
		p.take()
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
	if p.take(); p.next.isName() && p.next.key != "CASCADE" {
		drop.Kind = strings.Replace(p.declarationKind(), "WINDOW", "AGGREGATE", 1)
	}
	drop.IfExists = p.acceptPair("IF", "EXISTS")
	drop.Name = p.relationName("a name")
	drop.Cascade = !p.accept("RESTRICT") && p.accept("CASCADE")
	drop.Span = p.spanFrom(start)
	return drop
}

func (p *parser) copyTo() *ast.Insert {
	start := p.pos()
	if p.take(); !p.at("(") {
		panic(p.expected("a query in parentheses").WithHint("write COPY (SELECT * FROM t) TO 'file', or LOAD FROM 'file' INTO t"))
	}
	query := p.parenthesizedQuery()
	p.expect("TO")
	to := p.endpoint()
	return &ast.Insert{Span: p.spanFrom(start), Target: ast.Name{Pos: start, Text: "stdout"}, Query: query, To: &to}
}

func (p *parser) load() *ast.Load {
	start := p.pos()
	p.expect("LOAD", "FROM")
	from := p.endpoint()
	p.expect("INTO")
	table := p.name("a name")
	p.addOptions(&from)
	return &ast.Load{Span: p.spanFrom(start), From: from, Table: table}
}

func (p *parser) advance() *ast.Advance {
	start, advance := p.pos(), &ast.Advance{}
	if p.take(); !p.at("TO") {
		advance.Stream = p.name("a name")
	}
	p.expect("TO")
	advance.To = p.expr()
	advance.Span = p.spanFrom(start)
	return advance
}

func (p *parser) update() *ast.Update {
	start := p.pos()
	p.take()
	table, alias := p.relationName("a name"), p.alias()
	p.expect("SET")
	set, where := list(p, p.assignment), p.condition("WHERE")
	return &ast.Update{Span: p.spanFrom(start), Table: table, Alias: alias, Set: set, Where: where}
}

// assignment reads "[table.]column[->field…] = value", and drops the table.
func (p *parser) assignment() ast.Assignment {
	path := []ast.Name{p.name("a name")}
	if p.accept(".") {
		path[0] = p.name("a name")
	}
	for p.accept("->") {
		if path = append(path, p.name("a name")); len(path) > maxHeight {
			panic(diag.Errorf(path[0].Pos, "references are chained more than %d deep", maxHeight))
		}
	}
	p.expect("=")
	return ast.Assignment{Path: path, Value: p.expr()}
}

// insertColumns reads the column list of an INSERT, unless the parenthesis opens its query.
func (p *parser) insertColumns() []ast.Name {
	if !p.at("(") || p.next.key == "(" || startsQuery(p.next, p.after(p.next)) {
		return nil
	}
	return p.columnNames()
}
