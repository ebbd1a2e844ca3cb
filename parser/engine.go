package parser

import (
	"strconv"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

// This file has the statements that only an engine, which outlasts its scripts, has a use for.

// relationName reads the name of a stream, a table or a view. PostgreSQL's tools put its schema first.
func (p *parser) relationName(what string) ast.Name {
	if p.atSchema("public") {
		p.take()
		p.take()
	}
	return p.name(what)
}

func (p *parser) atSchema(name string) bool {
	return p.next.key == "." && p.tok.isName() && (ast.Name{Text: p.tok.text}.Key() == name || p.tok.text == `"`+name+`"`)
}

func (p *parser) alter() *ast.Alter {
	start, alter := p.pos(), &ast.Alter{}
	if p.take(); !p.accept("STREAM") {
		panic(p.expected("STREAM").WithHint("only a stream can be altered; change a view with CREATE OR REPLACE, and copy a table with CREATE TABLE … AS SELECT"))
	}
	alter.Stream = p.relationName("a name")
	p.expect("ADD")
	p.accept("COLUMN")
	if alter.IfNotExists = p.acceptPair("IF", "NOT"); alter.IfNotExists {
		p.expect("EXISTS")
	}
	alter.Column = ast.ColumnDef{Name: p.name("a name"), Type: p.columnType(), Added: true}
	p.constraints(&alter.Column, "STREAM", new([]ast.Name))
	requireTypes([]ast.ColumnDef{alter.Column})
	alter.Span = p.spanFrom(start)
	return alter
}

// subscribe reads "SUBSCRIBE [TO] name | query".
func (p *parser) subscribe() *ast.Insert {
	start := p.pos()
	if p.take(); p.next.isName() || p.next.key == "(" || startsQuery(p.next, p.after(p.next)) {
		p.accept("TO")
	}
	query := &ast.Query{Pos: p.pos()}
	if p.at("(") || startsQuery(p.tok, p.next) {
		query = p.query()
	} else {
		source := &ast.Source{Pos: query.Pos, Name: p.relationName("a name or a query")}
		query.Body = &ast.Select{Pos: query.Pos, Items: []ast.SelectItem{{Expr: &ast.Star{Pos: query.Pos}, Text: "*"}}, From: []ast.FromItem{source}}
	}
	return &ast.Insert{Span: p.spanFrom(start), Target: ast.Name{Pos: start, Text: "stdout"}, Query: query, Subscribes: true}
}

func (p *parser) command() *ast.Command {
	start, word := p.pos(), p.take().key
	command := &ast.Command{Verb: ast.Verb(word)}
	switch word {
	case "BACKUP":
		p.expect("TO")
		folder := p.quotedText("a folder")
		command.To = &ast.Endpoint{Pos: folder.Pos, URI: folder.Text}
	case "STOP":
		p.accept("QUERY")
		number, err := strconv.ParseInt(p.tok.text, 10, 64)
		if err != nil {
			panic(p.expected("the number of a query").WithHint("sys.queries lists them"))
		}
		p.take()
		command.Query = number
	default:
		synonyms := map[string]ast.Verb{"START": ast.Begin, "END": ast.Commit, "ABORT": ast.Rollback}
		if verb, ok := synonyms[word]; ok {
			command.Verb = verb
		}
		_ = p.accept("TRANSACTION") || p.accept("WORK")
		if command.Verb == ast.Begin {
			p.transactionModes()
		}
	}
	command.Span = p.spanFrom(start)
	return command
}

// transactionModes reads those that drivers send, and that change nothing.
func (p *parser) transactionModes() {
	for {
		switch pos := p.pos(); {
		case p.acceptPair("ISOLATION", "LEVEL"):
			if !p.acceptPair("READ", "COMMITTED") && !p.acceptPair("READ", "UNCOMMITTED") {
				panic(diag.Errorf(pos, "each statement of a transaction reads what has been committed by then").
					WithHint("leave the isolation level out, and read in one statement what must agree"))
			}
		case !p.acceptPair("READ", "WRITE") && !p.acceptPair("READ", "ONLY") && !p.accept(","):
			return
		}
	}
}
