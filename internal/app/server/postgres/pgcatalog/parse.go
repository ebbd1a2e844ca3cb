package pgcatalog

import (
	"github.com/streamsql/streamsql/internal/app/server/postgres/pgsql"
)

// query is a SELECT, or else VALUES if it has those, or else a set operation.
type query struct {
	with []*source

	isDistinct    bool
	items         []item
	from          []*source
	where, having *expr
	groups        []*expr

	values [][]*expr

	operation   string
	keepsAll    bool
	left, right *query

	order         []sortKey
	limit, offset *expr
}

type item struct {
	*expr
	alias string
}

type sortKey struct {
	*expr
	descends, nullsFirst bool
}

// source is an entry of FROM or WITH: a table, a call, a query, or joins in parentheses.
type source struct {
	at           pgsql.Token
	schema, name string
	call         *expr
	query        *query
	joins        []*source

	alias       string
	columns     []string
	isNumbered  bool // WITH ORDINALITY
	isRecursive bool

	isOuter bool // LEFT JOIN
	on      *expr
	using   []string
}

type parser struct {
	pgsql.Scanner
	depth int
}

// reserved has the words that can follow an expression or a table, and so are no alias.
var reserved = []string{
	"from", "where", "group", "having", "order", "limit", "offset", "fetch", "union", "intersect", "except", "for", "into", "window",
	"join", "inner", "left", "right", "full", "cross", "natural", "on", "using", "with", "select", "when", "then", "else", "end",
}

// list reads one thing or more, with commas between.
func list[T any](p *parser, read func() T) (all []T) {
	for more := true; more; more = p.Accept(",") {
		all = append(all, read())
	}
	return all
}

func (p *parser) startsQuery() bool { return p.Is("select", "with", "values") }

func (p *parser) query() *query {
	defer nest(&p.depth)()
	var with []*source
	if p.Accept("with") {
		isRecursive := p.Accept("recursive")
		with = list(p, func() *source {
			s := &source{alias: p.Name(), columns: p.Names(), isRecursive: isRecursive}
			p.Expect("as")
			s.query = p.subquery()
			return s
		})
	}
	q := p.operations(func() *query { return p.operations(p.term, "intersect") }, "union", "except")
	q.with = append(with, q.with...)
	if order := p.order(); order != nil {
		q.order = order
	}
	for {
		switch {
		case p.Accept("limit", "all"):
		case p.Accept("limit"):
			q.limit = p.expr()
		case p.Accept("offset"):
			q.offset = p.expr()
		default:
			return q
		}
	}
}

func (p *parser) refuse(words ...string) {
	if p.Is(words...) {
		panic(pgsql.Errorf(pgsql.Unsupported, "a query on the catalog cannot have %s here", pgsql.Quote(p.Text)).At(p.Token))
	}
}

func (p *parser) subquery() *query {
	p.Expect("(")
	q := p.query()
	p.Expect(")")
	return q
}

func (p *parser) operations(operand func() *query, words ...string) *query {
	q := operand()
	for p.Is(words...) {
		q = &query{left: q, operation: p.Take().Text, keepsAll: !p.Accept("distinct") && p.Accept("all")}
		q.right = operand()
	}
	return q
}

func (p *parser) term() *query {
	q := new(query)
	switch {
	case p.Is("("):
		q.items, q.from = []item{{expr: &expr{op: opStar}}}, []*source{{query: p.subquery()}}
		return q
	case p.Accept("table"):
		q.items, q.from = []item{{expr: &expr{op: opStar}}}, []*source{p.source()}
		return q
	case p.Accept("values"):
		q.values = list(p, p.exprs)
		return q
	}
	p.Expect("select")
	q.isDistinct = !p.Accept("all") && p.Accept("distinct")
	p.refuse("on")
	q.items = list(p, func() item { return item{p.expr(), p.alias()} })
	if p.Accept("from") {
		q.from = p.joins()
	}
	if p.Accept("where") {
		q.where = p.expr()
	}
	if p.Accept("group", "by") {
		q.groups = list(p, p.expr)
	}
	if p.Accept("having") {
		q.having = p.expr()
	}
	return q
}

func (p *parser) alias() string {
	if p.Accept("as") || p.IsName() && !p.Is(reserved...) {
		return p.Name()
	}
	return ""
}

func (p *parser) order() []sortKey {
	if !p.Accept("order", "by") {
		return nil
	}
	return list(p, func() sortKey {
		key := sortKey{expr: p.expr(), descends: !p.Accept("asc") && p.Accept("desc")}
		key.nullsFirst = p.Accept("nulls", "first") || !p.Accept("nulls", "last") && key.descends
		return key
	})
}

// joins returns sources that are each joined to all before them.
func (p *parser) joins() []*source {
	all := []*source{p.source()}
	for {
		p.refuse("right", "full", "natural")
		if p.Accept(",") || p.Accept("cross", "join") {
			all = append(all, p.source())
			continue
		}
		isOuter := p.Accept("left", "join") || p.Accept("left", "outer", "join")
		if !isOuter && !p.Accept("join") && !p.Accept("inner", "join") {
			return all
		}
		s := p.source()
		if s.isOuter = isOuter; p.Accept("using") {
			s.using = p.Names()
		} else {
			p.Expect("on")
			s.on = p.expr()
		}
		all = append(all, s)
	}
}

func (p *parser) source() *source {
	defer nest(&p.depth)()
	p.AcceptAny("lateral", "only")
	s := &source{at: p.Token}
	switch {
	case p.Is("(") && p.Peek().Is("select", "with", "values"):
		s.query = p.subquery()
	case p.Accept("("):
		s.joins = p.joins()
		p.Expect(")")
	default:
		if s.name = p.Name(); p.Accept(".") {
			s.schema, s.name = s.name, p.Name()
		}
		if s.alias = s.name; p.Is("(") {
			s.call = p.call(s.name, s.at)
			s.isNumbered = p.Accept("with", "ordinality")
		}
	}
	if alias := p.alias(); alias != "" {
		s.alias, s.columns = alias, p.Names()
	}
	return s
}
