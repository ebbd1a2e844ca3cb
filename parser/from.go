package parser

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

// fromItem reads a source and the joins that follow it.
func (p *parser) fromItem() ast.FromItem {
	defer p.endTree(p.startTree())
	item := p.joinOperand()
	for {
		pos, cross, asOf := p.pos(), p.at("CROSS"), p.atAsOfJoin() && p.accept("ASOF")
		natural := p.next.key != "CROSS" && p.accept("NATURAL")
		kind, found := p.joinOperator()
		if !found && natural {
			panic(p.expected("JOIN"))
		} else if !found {
			return item
		}
		join := &ast.Join{Pos: pos, Kind: kind, Natural: natural, AsOf: asOf, Left: item, Right: p.joinOperand()}
		switch {
		case cross || natural:
		case p.accept("ON"):
			join.On = p.expr()
		case p.accept("USING"):
			join.Using = p.columnNames()
		default:
			panic(p.expectedOr("ON or USING", "to pair all rows, write CROSS JOIN"))
		}
		item = join
		p.grow()
	}
}

func (p *parser) joinOperator() (kind ast.JoinKind, found bool) {
	switch p.tok.key {
	case "JOIN":
		p.take()
		return ast.InnerJoin, true
	case "INNER", "CROSS":
		kind = ast.InnerJoin
	case "LEFT":
		kind = ast.LeftJoin
	case "RIGHT":
		kind = ast.RightJoin
	case "FULL":
		kind = ast.FullJoin
	default:
		return kind, false
	}
	p.take()
	if kind != ast.InnerJoin {
		p.accept("OUTER")
	}
	p.expect("JOIN")
	return kind, true
}

// joinOperand reads a source with its window and alias, or a join in parentheses.
func (p *parser) joinOperand() ast.FromItem {
	if p.at("LATERAL") && p.next.isName() && p.after(p.next).key == "(" && slices.ContainsFunc([]string{"TABLE", "GENERATE_SERIES", "UNNEST", "JSON"}, func(start string) bool {
		return strings.HasPrefix(p.next.key, start)
	}) {
		p.take()
	}
	pos := p.pos()
	var source *ast.Source
	switch {
	case p.atPair("LATERAL", "("):
		p.take()
		source = &ast.Source{Query: p.parenthesizedQuery(), Lateral: true}
	case p.at("("):
		item := p.parenthesizedFromItem()
		if source, _ = item.(*ast.Source); source == nil {
			return item
		}
	case p.acceptPair("TABLE", "("):
		p.nest(p.prev)
		source = p.namedSource()
		p.sourceWindow(source)
		p.close(")")
	default:
		source = p.namedSource()
	}
	source.Pos = pos
	if p.sourceAlias(source); p.atPair("MATCH_RECOGNIZE", "(") {
		return p.matched(source)
	}
	return source
}

// sourceAlias reads an alias, and what may stand before or after it.
func (p *parser) sourceAlias(source *ast.Source) {
	p.sourceWindow(source)
	p.systemTime(source)
	if source.Alias.Text == "" {
		if source.Alias = p.alias(); source.Alias.Text != "" && p.at("(") {
			source.Columns = p.columnNames()
		}
	}
	p.sourceWindow(source)
	p.systemTime(source)
}

func (p *parser) systemTime(source *ast.Source) {
	if source.AsOf == nil && p.acceptPair("FOR", "SYSTEM_TIME") {
		p.expect("AS", "OF")
		source.AsOf = p.operand()
	}
}

// atAsOfJoin reports whether ASOF starts a join. Before JOIN alone it could be an alias, but is not taken for one.
func (p *parser) atAsOfJoin() bool {
	return p.at("ASOF") && (p.next.key == "JOIN" || p.next.key == "LEFT" || p.next.key == "INNER")
}

// parenthesizedFromItem reads the parentheses once, and only then decides whether they hold a query.
func (p *parser) parenthesizedFromItem() ast.FromItem {
	defer p.endTree(p.startTree())
	p.open("(")
	start := p.pos()
	var item ast.FromItem
	if startsQuery(p.tok, p.next) {
		item = &ast.Source{Query: p.query()}
	} else {
		item = p.fromItem()
		source, ok := item.(*ast.Source)
		if ok && source.Query != nil && source.Window == nil && source.Windowing == nil && source.Alias.Text == "" && p.tok.continuesQuery() {
			source.Query = p.queryAfter(start, source.Query)
		}
	}
	p.close(")")
	p.grow()
	return item
}

// namedSource reads the name of a stream, a table or a file, or a call of a table function.
func (p *parser) namedSource() *ast.Source {
	const what = "a stream, a table or a subquery"
	switch {
	case p.tok.kind == stringToken || p.tok.kind == parameterToken:
		path := p.quotedText("a file name")
		file := &ast.Endpoint{Pos: path.Pos, URI: path.Text}
		if p.next.key == "(" && p.accept("WITH") {
			file.Options = parenthesized(p, p.option)
		}
		return &ast.Source{File: file}
	case p.tok.key == "/" || p.tok.key == "." || p.tok.isName() && p.next.key == "/":
		panic(diag.Errorf(p.pos(), "a file's path needs single quotes").WithHint("write FROM 'folder/file.csv'"))
	case !p.tok.isName():
		panic(p.missingOperand(what))
	case p.atSchema("sys"):
		p.take()
		p.take()
		return &ast.Source{Name: p.name("the name of a table"), System: true}
	case p.atSchema("public"):
		return &ast.Source{Name: p.relationName(what)}
	case p.next.key == ".":
		panic(diag.Errorf(p.posAt(p.next.offset), "the name of a stream or a table has one part").
			WithHint("put a file's path in single quotes, or a name that has a dot in double quotes"))
	case p.next.key != "(":
		return &ast.Source{Name: p.name(what)}
	case p.atWindowing():
		return p.windowing()
	case p.tok.streamOperator() != 0:
		query := &ast.Query{Pos: p.pos(), Body: p.toStream()}
		return &ast.Source{Query: query}
	}
	if argument := p.after(p.next); argument.key == "TABLE" && p.after(argument).isName() {
		panic(diag.Errorf(p.pos(), "a table function such as %s cannot take a TABLE", diag.Excerpt(p.tok.text)).WithHint("only TUMBLE, HOP, CUMULATE and SESSION do"))
	}
	return &ast.Source{Call: p.call(), Ordinality: p.acceptPair("WITH", "ORDINALITY")}
}

// sourceWindow reads a window in brackets or the frame of a window join, if one is there.
func (p *parser) sourceWindow(source *ast.Source) {
	switch {
	case !p.at("[") && !p.at("OVER"):
	case source.Window != nil || source.Frame != nil || source.Windowing != nil:
		panic(repeated(p.pos(), "a window"))
	case p.at("["):
		source.Window = p.window()
	case source.Name.Text == "":
		panic(diag.Errorf(p.pos(), "in FROM, OVER must follow the name of a stream").
			WithHint("name the query first: STREAM s AS SELECT …"))
	default:
		source.Frame = p.frameJoin()
	}
}

func (p *parser) frameJoin() *ast.FrameJoin {
	frame := &ast.FrameJoin{Pos: p.pos()}
	p.take()
	p.open("(")
	if frame.Rows = p.accept("ROWS"); !frame.Rows && !p.accept("RANGE") {
		panic(p.expected("RANGE or ROWS"))
	}
	frame.Size = *p.extent(frame.Rows)
	p.expect("PRECEDING")
	frame.Anchor = p.name("the name of the stream that the frame precedes")
	p.close(")")
	return frame
}
