package parser

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

// clauses holds what follows the columns of a stream, a relation, a view or a table.
type clauses struct {
	written     []string // their keywords
	order       *ast.TimeClause
	lateness    *ast.Duration
	sources     []ast.Endpoint
	target      *ast.Endpoint
	btree, hash []ast.Name
	as          *ast.Query
	retain      *ast.Duration
	discards    bool
}

const materializedView = "MATERIALIZED VIEW"

func (p *parser) collection(header ast.Header, kind string) ast.Declaration {
	header.Name = p.relationName("a name")
	var columns []ast.ColumnDef
	var key []ast.Name
	var entries streamEntries
	if kind == "TABLE" {
		p.refuseFlinkTable(p.prev)
	}
	if p.at("(") {
		columns, key = p.columnDefs(strings.TrimPrefix(kind, "MATERIALIZED "), &entries)
	}
	c := p.clauses(kind)
	entries.addTo(&c)
	header.Span = p.spanFrom(header.Pos)
	switch {
	case c.as != nil:
	case kind == "VIEW" || kind == materializedView:
		panic(p.expected("AS and a query"))
	case columns == nil && c.written == nil && !p.at(";") && p.tok.kind != endToken:
		panic(p.expected("a column list or AS"))
	case columns == nil && kind == "RELATION": // Those of a stream or a table can be inferred.
		panic(diag.Errorf(header.Name.Pos, "%s has no column list", diag.Quote(header.Name.Text)).
			WithHint("list its columns after its name: (id INT, name TEXT)"))
	default:
		requireTypes(columns)
	}
	switch {
	case kind == "VIEW":
		return &ast.CreateView{Header: header, Columns: columns, As: c.as}
	case kind == "TABLE" && len(c.sources) > 1:
		panic(diag.Errorf(c.sources[1].Pos, "a TABLE has one source").WithHint("add more files with LOAD FROM 'file' INTO the table"))
	case kind == "TABLE":
		table := &ast.CreateTable{Header: header, Columns: columns, BTree: c.btree, Hash: c.hash, PrimaryKey: key, As: c.as}
		if c.sources != nil {
			table.Source = &c.sources[0]
		}
		return table
	case kind == "RELATION" && c.order == nil:
		panic(p.expectedOr("ORDER BY", "a RELATION needs the time of each change: ORDER BY ts INT"))
	}
	return &ast.CreateStream{
		Header: header, Changelog: kind == "RELATION", Columns: columns, Computed: entries.computed, PrimaryKey: key,
		Order: c.order, Lateness: c.lateness, Sources: c.sources, Target: c.target, As: c.as,
		Materialized: kind == materializedView, Retain: c.retain, Discards: c.discards,
	}
}

// clauses reads the clauses of all kinds, so that one which is out of place gets an error that says why.
func (p *parser) clauses(kind string) (c clauses) {
	for {
		pos, keyword := p.pos(), p.tok.key
		switch {
		case p.accept("ORDER"):
			p.expect("BY")
			keyword, c.order = "ORDER BY", p.timeClause()
			c.order.Pos = pos
		case p.accept("LATENESS"):
			c.lateness = p.extent(false)
		case p.accept("RETAIN"):
			c.retain = p.extent(false)
		case p.acceptPair("DISCARD", "STATE"):
			keyword, c.discards = "DISCARD STATE", true
		case p.accept("SOURCE"):
			for c.sources = []ast.Endpoint{p.endpoint()}; p.accept("THEN"); {
				p.checkListLength(len(c.sources))
				c.sources = append(c.sources, p.endpoint())
			}
		case p.accept("TARGET"):
			c.target = new(p.endpoint())
		case p.accept("BTREE"):
			c.btree = p.columnNames()
		case p.accept("HASH"):
			c.hash = p.columnNames()
		case p.accept("AS"):
			c.as = p.query()
		case !p.accept("MEMORY") && !p.accept("LOCAL"):
			return c
		}
		checkClause(pos, kind, keyword, c.written)
		c.written = append(c.written, keyword)
	}
}

// checkClause refuses a clause that does not suit the kind, or that an earlier one repeats or excludes.
func checkClause(pos diag.Pos, kind, keyword string, written []string) {
	var allowed, rivals []string
	switch kind {
	case "STREAM":
		allowed, rivals = []string{"ORDER BY", "LATENESS", "SOURCE", "TARGET", "AS", "RETAIN", "DISCARD STATE"}, []string{"SOURCE TARGET", "SOURCE AS"}
	case materializedView:
		allowed = []string{"TARGET", "AS", "RETAIN", "DISCARD STATE"}
	case "RELATION":
		allowed = []string{"ORDER BY", "LATENESS", "SOURCE"}
	case "TABLE":
		allowed, rivals = []string{"BTREE", "HASH", "MEMORY", "LOCAL", "SOURCE", "AS"}, []string{"BTREE HASH"}
	default:
		allowed = []string{"AS"}
	}
	if !slices.Contains(allowed, keyword) {
		panic(diag.Errorf(pos, "a %s cannot have %s", kind, keyword).WithHint("it may have %s", strings.Join(allowed, ", ")))
	}
	if slices.Contains(written, keyword) {
		panic(repeated(pos, keyword))
	}
	for _, earlier := range written {
		if slices.Contains(rivals, earlier+" "+keyword) || slices.Contains(rivals, keyword+" "+earlier) {
			panic(diag.Errorf(pos, "a %s cannot have both %s and %s", kind, earlier, keyword))
		}
	}
}

// columnDefs reads a list of columns, among which a PRIMARY KEY may stand. A routine's lists have no kind.
func (p *parser) columnDefs(kind string, others *streamEntries) (columns []ast.ColumnDef, key []ast.Name) {
	entries := parenthesized(p, func() diag.Pos {
		pos := p.pos()
		if p.streamEntry(others, kind, len(columns)) {
			return pos
		}
		if p.primaryKey(kind, key) {
			key = p.columnNames()
			return pos
		}
		column := ast.ColumnDef{Name: p.name("a name"), Type: p.columnType()}
		if kind != "" && kind != "VIEW" {
			p.constraints(&column, kind, &key)
		}
		columns = append(columns, column)
		return pos
	})
	if columns == nil && key == nil {
		panic(diag.Errorf(entries[0], "a %s needs a column that is not computed", kind).WithHint("list those that its source has"))
	}
	if columns == nil {
		panic(diag.Errorf(entries[0], "a %s needs columns beside its PRIMARY KEY", kind))
	}
	return columns, key
}

func requireTypes(columns []ast.ColumnDef) {
	for _, column := range columns {
		if column.Type == types.Unknown {
			panic(diag.Errorf(column.Name.Pos, "expected a type after %s", diag.Quote(column.Name.Text)).WithHint(typesHint))
		}
	}
}

// timeClause reads what follows a stream's ORDER BY.
func (p *parser) timeClause() *ast.TimeClause {
	if p.accept("INTERNAL") {
		clause := &ast.TimeClause{Internal: true}
		if p.at("AS") && p.next.isName() && !startsQuery(p.next, p.after(p.next)) {
			clause.Name = p.alias()
		}
		return clause
	}
	clause := &ast.TimeClause{Name: p.name("the name of the time column")}
	if p.at(".") {
		panic(diag.Errorf(p.pos(), "the time must be a column, not a field of one").WithHint("list a computed column, such as ts AS meta.time, and write ORDER BY ts"))
	}
	if field := typeNamed(p.tok.key); field != types.Unknown {
		if field != types.Int && field != types.Timestamp {
			panic(p.expected("INT or TIMESTAMP"))
		}
		clause.Field = p.dataType()
	}
	if clause.Unit = unitNamed(p.tok.key); clause.Unit != ast.NoUnit {
		if clause.Field == types.Timestamp {
			panic(diag.Errorf(p.pos(), "a TIMESTAMP takes no unit").WithHint("for a count since 1970, write INT before the unit"))
		}
		if clause.Unit > ast.Second {
			panic(p.expected("SECONDS, MILLISECONDS or MICROSECONDS"))
		}
		p.take()
	}
	return clause
}
