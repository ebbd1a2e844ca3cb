package parser

import (
	"slices"
	"strings"

	"github.com/alecthomas/participle/v2/lexer"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

// collectionSyntax declares a stream, a relation, a view or a table. It admits the clauses of all
// four, so that one which is out of place gets an error that says why.
type collectionSyntax struct {
	Name    part[ast.Name] `parser:"@@"`
	Columns []columnSyntax `parser:"('(' @@ (',' @@)* ')')?"`
	Clauses []clauseSyntax `parser:"@@*"`
}

type columnSyntax struct {
	Pos        lexer.Position
	PrimaryKey part[[]ast.Name] `parser:"(?= 'PRIMARY' 'KEY') Word Word @@"`
	Name       part[ast.Name]   `parser:"| @@"`
	Type       part[types.Type] `parser:"@@"`
}

type clauseSyntax struct {
	Pos      lexer.Position
	Order    part[*ast.TimeClause] `parser:"'ORDER' 'BY' @@"`
	Lateness part[*ast.Duration]   `parser:"| 'LATENESS' @@"`
	Sources  []endpointSyntax      `parser:"| 'SOURCE' @@ ('THEN' @@)*"`
	Target   *endpointSyntax       `parser:"| 'TARGET' @@"`
	Index    part[[]ast.Name]      `parser:"| ('BTREE' | 'HASH') @@ | 'MEMORY' | 'LOCAL'"`
	As       part[*ast.Query]      `parser:"| 'AS' @@"`
}

// clauses holds the clauses of a declaration by their first keyword.
type clauses map[string]clauseSyntax

func (p *parser) collection(header ast.Header, kind string) ast.Declaration {
	s := p.collections()
	header.Span, header.Name = p.spanFrom(header.Pos), s.Name.value()
	written := p.checkClauses(kind, s.Clauses)
	as := optional(written["AS"].As)
	switch {
	case as != nil:
	case kind == "VIEW":
		panic(p.expected("AS and a query"))
	case s.Columns == nil && s.Clauses == nil && !p.at(";") && p.tok.kind != endToken:
		panic(p.expected("a column list or AS"))
	case s.Columns == nil && kind == "RELATION": // Those of a stream or a table can be inferred.
		panic(diag.Errorf(header.Name.Pos, "%s has no column list", diag.Quote(header.Name.Text)).
			WithHint("list its columns after its name: (id INT, name TEXT)"))
	}
	columns, key := p.columnDefs(s.Columns, kind == "RELATION")
	if as == nil {
		requireTypes(columns)
	}
	switch kind {
	case "VIEW":
		return &ast.CreateView{Header: header, Columns: columns, As: as}
	case "TABLE":
		return written.table(&ast.CreateTable{Header: header, Columns: columns, As: as})
	}
	stream := &ast.CreateStream{Header: header, Changelog: kind == "RELATION", Columns: columns, PrimaryKey: key, As: as}
	return p.stream(stream, written)
}

// checkClauses refuses clauses that are repeated, exclude each other or do not suit the kind.
func (p *parser) checkClauses(kind string, all []clauseSyntax) clauses {
	var allowed, rivals []string
	switch kind {
	case "STREAM":
		allowed, rivals = []string{"ORDER BY", "LATENESS", "SOURCE", "TARGET", "AS"}, []string{"SOURCE TARGET", "SOURCE AS"}
	case "RELATION":
		allowed = []string{"ORDER BY", "LATENESS", "SOURCE"}
	case "TABLE":
		allowed, rivals = []string{"BTREE", "HASH", "MEMORY", "LOCAL", "SOURCE", "AS"}, []string{"BTREE HASH"}
	default:
		allowed = []string{"AS"}
	}
	written := clauses{}
	for _, clause := range all {
		pos, keyword := p.posAt(clause.Pos.Offset), scan(p.file.Text, clause.Pos.Offset).key
		if keyword == "ORDER" {
			keyword = "ORDER BY"
		}
		if !slices.Contains(allowed, keyword) {
			panic(diag.Errorf(pos, "a %s cannot have %s", kind, keyword).WithHint("it may have %s", strings.Join(allowed, ", ")))
		}
		if _, twice := written[keyword]; twice {
			panic(repeated(pos, keyword))
		}
		for earlier := range written {
			if slices.Contains(rivals, earlier+" "+keyword) || slices.Contains(rivals, keyword+" "+earlier) {
				panic(diag.Errorf(pos, "a %s cannot have both %s and %s", kind, earlier, keyword))
			}
		}
		written[keyword] = clause
	}
	return written
}

func (c clauses) table(table *ast.CreateTable) *ast.CreateTable {
	table.BTree, table.Hash = optional(c["BTREE"].Index), optional(c["HASH"].Index)
	for _, source := range c["SOURCE"].Sources {
		endpoint := source.endpoint(nil)
		if table.Source != nil {
			panic(diag.Errorf(endpoint.Pos, "a TABLE has one source").WithHint("add more files with LOAD FROM 'file' INTO the table"))
		}
		table.Source = &endpoint
	}
	return table
}

func (p *parser) stream(stream *ast.CreateStream, c clauses) *ast.CreateStream {
	if clause, found := c["ORDER BY"]; found {
		stream.Order = clause.Order.value()
		stream.Order.Pos = p.posAt(clause.Pos.Offset)
	} else if stream.Changelog {
		panic(p.expectedOr("ORDER BY", "a RELATION needs the time of each change: ORDER BY ts INT"))
	}
	stream.Lateness = optional(c["LATENESS"].Lateness)
	for _, source := range c["SOURCE"].Sources {
		stream.Sources = append(stream.Sources, source.endpoint(nil))
	}
	if target := c["TARGET"].Target; target != nil {
		stream.Target = new(target.endpoint(nil))
	}
	return stream
}

// columnDefs separates the columns of a list from its PRIMARY KEY.
func (p *parser) columnDefs(entries []columnSyntax, mayHaveKey bool) (columns []ast.ColumnDef, key []ast.Name) {
	for _, entry := range entries {
		switch pos := p.posAt(entry.Pos.Offset); {
		case entry.PrimaryKey == nil:
			columns = append(columns, ast.ColumnDef{Name: entry.Name.value(), Type: entry.Type.value()})
		case !mayHaveKey:
			panic(diag.Errorf(pos, "only a RELATION has a PRIMARY KEY").
				WithHint("to index a TABLE, write BTREE(…) or HASH(…) after its columns"))
		case key != nil:
			panic(repeated(pos, "PRIMARY KEY"))
		case len(entries) == 1:
			panic(diag.Errorf(pos, "a RELATION needs columns beside its PRIMARY KEY"))
		default:
			key = entry.PrimaryKey.value()
		}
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
