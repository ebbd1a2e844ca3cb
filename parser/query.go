package parser

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

// startsQuery reports whether two tokens can start nothing but a query. A parenthesis may start one
// too, but that shows only once its inside has been read.
func startsQuery(first, second token) bool {
	switch {
	case first.key == "SELECT" || first.key == "WITH":
		return true
	case first.key == "VALUES" || first.streamOperator() != 0:
		return second.key == "(" || second.isSetOperator()
	}
	return first.isName() && second.isSetOperator()
}

func (t token) isSetOperator() bool {
	return t.key == "UNION" || t.key == "INTERSECT" || t.key == "EXCEPT"
}

// continuesQuery reports whether t, after a query in parentheses, makes it part of a larger one.
func (t token) continuesQuery() bool {
	return t.isSetOperator() || t.key == "ORDER" || t.key == "LIMIT" || t.key == "OFFSET" || t.key == "FETCH"
}

// streamOperator returns the operator that t names, or 0.
func (t token) streamOperator() ast.StreamOperator {
	switch t.key {
	case "ISTREAM":
		return ast.IStream
	case "DSTREAM":
		return ast.DStream
	case "RSTREAM":
		return ast.RStream
	}
	return 0
}

func (p *parser) query() *ast.Query {
	defer p.endTree(p.startTree())
	query := &ast.Query{Pos: p.pos()}
	if p.accept("WITH") {
		query.Recursive = p.next.isName() && p.accept("RECURSIVE")
		query.With = list(p, p.commonTable)
	}
	startsWithSelect := p.at("SELECT")
	query.Body = p.setOperations(p.setOperand(p.next.isSetOperator()))
	if inline, ok := query.Body.(*ast.ToStream); ok && startsWithSelect {
		p.orderAndLimit(inline.Query)
	} else {
		p.orderAndLimit(query)
	}
	p.grow()
	return query
}

// queryAfter reads the rest of a query, whose first operand was read before it was known to be one.
func (p *parser) queryAfter(start diag.Pos, first *ast.Query) *ast.Query {
	query := &ast.Query{Pos: start, Body: p.setOperations(first)}
	p.orderAndLimit(query)
	p.grow()
	return query
}

func (p *parser) parenthesizedQuery() *ast.Query {
	p.open("(")
	query := p.query()
	p.close(")")
	return query
}

func (p *parser) commonTable() ast.CommonTable {
	table := ast.CommonTable{Name: p.name("a name for the query")}
	if p.at("(") {
		table.Columns = p.columnNames()
	}
	if p.expect("AS"); !p.accept("MATERIALIZED") { // Neither hint changes a result.
		p.acceptPair("NOT", "MATERIALIZED")
	}
	table.Query = p.parenthesizedQuery()
	return table
}

func (p *parser) orderAndLimit(query *ast.Query) {
	query.OrderBy = p.orderBy()
	query.Skip = p.offset()
	if p.accept("FETCH") {
		p.fetch(query)
	} else if p.accept("LIMIT") && !p.accept("ALL") {
		query.Limit = p.expr()
	}
	if query.Skip == nil {
		query.Skip = p.offset()
	}
}

// offset reads "OFFSET n [ROWS]" if it is there.
func (p *parser) offset() ast.Expr {
	count := p.condition("OFFSET")
	if count != nil && !p.accept("ROWS") {
		p.accept("ROW")
	}
	return count
}

// fetch reads "FIRST [n] ROWS ONLY" or "FIRST [n] ROWS WITH TIES".
func (p *parser) fetch(query *ast.Query) {
	if !p.accept("NEXT") {
		p.expect("FIRST")
	}
	query.Limit = number(p.pos(), "1")
	if !p.at("ROW") && !p.at("ROWS") {
		query.Limit = p.expr()
	}
	if !p.accept("ROW") {
		p.expect("ROWS")
	}
	pos := p.pos()
	if query.WithTies = p.acceptPair("WITH", "TIES"); !query.WithTies {
		p.expect("ONLY")
	} else if query.OrderBy == nil {
		panic(diag.Errorf(pos, "WITH TIES needs ORDER BY").WithHint("say what the rows tie in, or write ONLY"))
	}
}

// orderBy reads "ORDER BY item, …" if it is there.
func (p *parser) orderBy() []ast.OrderItem {
	if !p.accept("ORDER") {
		return nil
	}
	p.expect("BY")
	return list(p, p.orderItem)
}

func (p *parser) orderItem() ast.OrderItem {
	item := ast.OrderItem{Expr: p.expr()}
	item.Descending = !p.accept("ASC") && p.accept("DESC")
	item.NullsFirst = item.Descending
	if p.accept("NULLS") {
		if item.NullsFirst = p.accept("FIRST"); !item.NullsFirst && !p.accept("LAST") {
			panic(p.expected("FIRST or LAST"))
		}
	}
	return item
}

// setOperations reads any set operators that follow first. INTERSECT binds tighter than the others.
func (p *parser) setOperations(first ast.QueryBody) ast.QueryBody {
	operand := func() ast.QueryBody { return p.setOperand(true) }
	intersection := func() ast.QueryBody {
		defer p.endTree(p.startTree())
		return p.setChain(operand(), true, operand)
	}
	return p.setChain(p.setChain(first, true, operand), false, intersection)
}

// setChain reads a chain of INTERSECTs, or else of UNIONs and EXCEPTs. A run of equal operators
// becomes one node.
func (p *parser) setChain(left ast.QueryBody, intersect bool, operand func() ast.QueryBody) ast.QueryBody {
	var run *ast.SetOperation
	for p.tok.isSetOperator() && p.at("INTERSECT") == intersect {
		pos, operator := p.pos(), ast.Union
		switch p.take().key {
		case "INTERSECT":
			operator = ast.Intersect
		case "EXCEPT":
			operator = ast.Except
		}
		all := p.accept("ALL")
		distinct := !all && p.accept("DISTINCT")
		right := operand()
		if run == nil || run.Operator != operator || run.All != all || run.Distinct != distinct {
			run = &ast.SetOperation{Pos: pos, Operator: operator, All: all, Distinct: distinct, Operands: []ast.QueryBody{left}}
			left = run
			p.grow()
		}
		run.Operands = append(run.Operands, right)
	}
	return left
}

// setOperand reads a query that has no set operator outside parentheses.
func (p *parser) setOperand(mayBeName bool) ast.QueryBody {
	defer p.endTree(p.startTree())
	switch {
	case p.at("SELECT"):
		return p.selectBlock()
	case p.at("("):
		return p.maybeWindowed(p.parenthesizedQuery())
	case p.at("VALUES") && (p.next.key == "(" || !mayBeName):
		return p.values()
	case p.tok.streamOperator() != 0 && p.next.key == "(":
		return p.maybeWindowed(p.toStream())
	case (mayBeName || p.next.key == "[") && p.tok.isName():
		return p.allOf(&ast.Source{Pos: p.pos(), Name: p.name("a query")})
	}
	panic(p.expectedOr("a query", "a query starts with SELECT, VALUES, WITH, ISTREAM, DSTREAM or RSTREAM"))
}

// maybeWindowed reads the window after a query, if it has one.
func (p *parser) maybeWindowed(body ast.QueryBody) ast.QueryBody {
	if !p.atWindow() {
		return body
	}
	query, ok := body.(*ast.Query)
	if !ok {
		query = &ast.Query{Pos: body.Position(), Body: body}
	}
	p.grow()
	return p.allOf(&ast.Source{Pos: query.Pos, Query: query})
}

// allOf returns "SELECT * FROM source", with the window that follows, if one does.
func (p *parser) allOf(source *ast.Source) *ast.Select {
	if p.at("[") {
		source.Window = p.window()
	}
	return &ast.Select{Pos: source.Pos, Items: []ast.SelectItem{{Expr: &ast.Star{Pos: source.Pos}, Text: "*"}}, From: []ast.FromItem{source}}
}

func (p *parser) toStream() *ast.ToStream {
	stream := &ast.ToStream{Pos: p.pos(), Operator: p.take().streamOperator(), Query: p.parenthesizedQuery()}
	if stream.Operator == ast.RStream && p.accept("EVERY") {
		stream.Every = p.duration()
	}
	return stream
}

func (p *parser) values() *ast.Values {
	values := &ast.Values{Pos: p.pos()}
	p.take()
	for more := true; more; more = p.accept(",") {
		start := p.pos()
		values.Rows = append(values.Rows, parenthesized(p, p.expr))
		values.Spans = append(values.Spans, p.spanFrom(start))
	}
	values.Where = p.condition("WHERE")
	return values
}

// condition reads a keyword and an expression if the keyword is there.
func (p *parser) condition(keyword string) ast.Expr {
	if !p.accept(keyword) {
		return nil
	}
	return p.expr()
}

// selectBlock returns a *ast.Select, inside a *ast.ToStream for "SELECT ISTREAM(…)" and the like.
func (p *parser) selectBlock() ast.QueryBody {
	block := &ast.Select{Pos: p.pos()}
	var body ast.QueryBody = block
	p.take()
	p.selectQuantifier(block)
	if p.tok.streamOperator() != 0 && p.next.key == "(" {
		body = &ast.ToStream{Pos: p.pos(), Operator: p.take().streamOperator(), Query: &ast.Query{Pos: block.Pos, Body: block}}
		p.open("(")
		p.selectQuantifier(block)
		block.Items = list(p, p.selectItem)
		p.closeList()
		if p.at(",") || p.at("AS") {
			panic(p.expected("FROM").WithHint("the whole select list goes in the parentheses: SELECT ISTREAM(a AS x, b)"))
		}
	} else {
		block.Items = list(p, p.selectItem)
	}
	if p.accept("FROM") {
		block.From = list(p, p.fromItem)
	}
	if block.From != nil && p.atSequence() {
		p.sequence(block)
	} else {
		block.Where = p.condition("WHERE")
	}
	if p.accept("GROUP") {
		p.expect("BY")
		block.GroupBy = list(p, p.groupingItem)
		if p.accept("IDLE") {
			block.Idle = p.duration()
		}
	}
	block.Having = p.condition("HAVING")
	block.Windows = p.namedWindows()
	if block.Qualify = p.condition("QUALIFY"); block.Windows == nil {
		block.Windows = p.namedWindows()
	}
	p.grow()
	return body
}

// selectQuantifier is quantifier, or reads DISTINCT ON (…).
func (p *parser) selectQuantifier(block *ast.Select) {
	pos := p.pos()
	if block.DistinctOn == nil && p.acceptPair("DISTINCT", "ON") {
		block.DistinctOn = parenthesized(p, p.expr)
	} else {
		p.quantifier(&block.Quantifier)
	}
	if block.Distinct && block.DistinctOn != nil {
		panic(repeated(pos, "DISTINCT"))
	}
}

func (p *parser) groupingItem() ast.Expr {
	pos := p.pos()
	switch {
	case p.acceptPair("(", ")"):
		return &ast.RowValue{Pos: pos}
	case p.acceptPair("GROUPING", "SETS"):
		return &ast.GroupingSets{Pos: pos, Sets: parenthesized(p, p.groupingItem)}
	}
	return p.expr()
}

// quantifier reads an optional DISTINCT or ALL. Since ALL is not reserved, it may be a column's name.
func (p *parser) quantifier(q *ast.Quantifier) {
	switch {
	case p.accept("DISTINCT"):
		q.Distinct = true
	case !p.at("ALL"):
	case p.next.key == "-" || p.next.key == "+":
		q.AllBeforeSign = p.pos()
		p.take()
	case p.next.startsOperand(),
		p.next.key == "*" && !p.after(p.next).startsOperand(),
		p.next.key == "NOT" && !slices.Contains([]string{"IN", "LIKE", "ILIKE", "BETWEEN"}, p.after(p.next).key):
		p.take()
	}
}

func (p *parser) selectItem() ast.SelectItem {
	var item ast.SelectItem
	start := p.tok.offset
	if item.Text = p.transcribe(func() { item.Expr = p.starOrExpr() }); !p.at("AS") {
		p.written.keep(start, p.prev.end())
	}
	if star, isStar := item.Expr.(*ast.Star); isStar {
		if p.accept("EXCLUDE") {
			star.Exclude = oneOrParenthesized(p, p.column)
		}
		if p.accept("REPLACE") {
			star.Replace = oneOrParenthesized(p, p.replacement)
		}
		return item
	}
	if p.atPair("AS", "(") {
		p.take()
		item.Aliases = p.columnNames()
	} else {
		item.Alias = p.alias()
	}
	return item
}

func (p *parser) replacement() (item ast.SelectItem) {
	item.Text = p.transcribe(func() { item.Expr = p.expr() })
	p.expect("AS")
	item.Alias = p.columnName()
	return item
}

func (p *parser) starOrExpr() ast.Expr {
	pos := p.pos()
	if p.accept("*") {
		return &ast.Star{Pos: pos}
	}
	if p.tok.isName() && p.next.key == "." && p.after(p.next).key == "*" {
		table := p.name("a table's name")
		p.expect(".", "*")
		return &ast.Star{Pos: pos, Table: table}
	}
	return p.expr()
}
