// Package pgcatalog answers the queries with which PostgreSQL's clients look around: those on pg_catalog and information_schema, or
// that call functions such as version() and current_setting().
//
// They use much that the engine's language lacks, such as regclass, arrays that count from 0, and functions that give rows in a select
// list. So this is a small interpreter for PostgreSQL's SELECT. A query is parsed into a tree, and for each run bound into closures
// over a frame, which has a slot for each column of each FROM. The tables are declared in catalog.sql, and get their rows from the
// engine's catalog when a run first reads them. Faults travel as panics of a *pgsql.Error.
package pgcatalog

import (
	"context"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/app/server/postgres/pgsql"
	"github.com/streamsql/streamsql/internal/app/server/postgres/pgvalue"
)

// The limits on one query. docs/postgres.md states them.
const (
	longestQuery = 1 << 18 // bytes
	deepest      = 500     // levels of nesting
	mostSteps    = 50_000_000
	mostBytes    = 256 << 20 // that it makes, in all
	longestValue = 1 << 20
)

// Session is what a query can ask of its connection.
type Session interface {
	Catalog() *catalog.Catalog
	Database() string
	User() string
	IsReadOnly() bool
	ProcessID() int64
	Settings() map[string]string
	Setting(name string) (string, error)
	Set(name string, value *string, isLocal bool) error
}

// Concerns reports whether a query names any of this package's tables or functions, and the user has not declared that name.
func Concerns(words pgsql.Scanner, session Session) bool {
	hasBare, hasFrom := false, false // Where there is a table, current_role may be a column.
	for before := (pgsql.Token{}); words.Kind != pgsql.End; {
		word := words.Take()
		hasBare, hasFrom = hasBare || word.Is(bareFunctions...) && !before.Is("as"), hasFrom || word.Is("from")
		var isOurs bool
		switch name := word.Text; {
		case !word.IsName():
		case words.Is("."):
			isOurs = name == "pg_catalog" || name == "information_schema"
		case words.Is("("):
			isOurs = functions[name].isOwn
		case before.Is("::"):
			isOurs = referenceTypes[name] != 0
		case strings.HasPrefix(name, "pg_"):
			isOurs = definitions()["pg_catalog."+name] != nil
		}
		if before = word; isOurs {
			if _, isDeclared := session.Catalog().Lookup(word.Text); !isDeclared {
				return true
			}
		}
	}
	return hasBare && !hasFrom
}

// Query is one that has been parsed.
type Query struct{ tree *query }

// Parse reads a query, from the scanner's token to the end.
func Parse(words pgsql.Scanner) (_ *Query, err error) {
	defer pgsql.Catch(&err)
	if len(words.Source) > longestQuery {
		return nil, pgsql.Errorf(pgsql.OverLimit, "a query on the catalog can have up to %d bytes", longestQuery)
	}
	p := parser{Scanner: words}
	tree := p.query()
	p.ExpectEnd()
	return &Query{tree}, nil
}

// Describe returns the columns, and the type that each parameter's use asks for.
func (q *Query) Describe(ctx context.Context, session Session) (parameters []pgvalue.OID, _ []pgvalue.Column, err error) {
	defer pgsql.Catch(&err)
	r := newRun(ctx, session, nil)
	columns := described(r.query(q.tree, nil).columns)
	for _, oid := range r.parameters {
		parameters = append(parameters, outward(oid))
	}
	return parameters, columns, nil
}

// Run returns the rows, with values as pgvalue.AppendField takes them. The arguments are those of pgvalue.Decode.
func (q *Query) Run(ctx context.Context, session Session, args []any) (_ []pgvalue.Column, _ [][]any, err error) {
	defer pgsql.Catch(&err)
	r := newRun(ctx, session, args)
	result := r.query(q.tree, nil)
	if len(r.parameters) > len(args) {
		return nil, nil, pgsql.Errorf(pgsql.Syntax, "there is no value for $%d", len(r.parameters))
	}
	columns := described(result.columns)
	var rows [][]any
	for _, row := range result.rows() {
		conformed := make([]any, len(row))
		for i, value := range row {
			conformed[i] = r.cast(value, columns[i].Type)
		}
		rows = append(rows, conformed)
	}
	return columns, rows, nil
}

func described(columns []column) []pgvalue.Column {
	all := make([]pgvalue.Column, len(columns))
	for i, c := range columns {
		all[i] = pgvalue.Column{Name: c.name, Type: outward(c.oid), Modifier: -1}
	}
	return all
}

// outward returns the type that a client is told.
func outward(oid pgvalue.OID) pgvalue.OID {
	if element := pgvalue.ElementOf(oid); element != 0 {
		return pgvalue.TypeOf(outward(element)).Array
	}
	switch oid {
	case boolean, int2, int4, int8, objectID, float8, char, pgtype.NameOID, pgtype.JSONOID, pgtype.TimestamptzOID:
		return oid
	case pgtype.Float4OID, pgtype.NumericOID:
		return float8
	}
	return text
}

// run is the state of one query, while it is bound and then evaluated.
type run struct {
	ctx        context.Context
	session    Session
	args       []any
	parameters []pgvalue.OID
	database   *database

	frame []any
	reads []int // each slot that has been bound so far, from which an expression's dependencies follow
	depth int

	steps, bytes int
	patterns     map[string]*regexp.Regexp
}

func newRun(ctx context.Context, session Session, args []any) *run {
	return &run{ctx: ctx, session: session, args: args, database: &database{session: session, filled: map[*definition][][]any{}}, patterns: map[string]*regexp.Regexp{}}
}

// spend counts work and memory against the limits.
func (r *run) spend(steps, bytes int) {
	const between = 1 << 10 // looks at the context
	before := r.steps
	if r.steps, r.bytes = r.steps+steps, r.bytes+bytes; r.steps > mostSteps || r.bytes > mostBytes {
		fail(pgsql.OverLimit, "a query on the catalog can take up to %d steps and %d bytes", mostSteps, mostBytes)
	} else if before/between != r.steps/between && r.ctx.Err() != nil {
		fail(pgsql.Canceled, "the query has been canceled")
	}
}

// nest counts a level of nesting until its result is called.
func nest(depth *int) func() {
	if *depth++; *depth > deepest {
		fail(pgsql.OverLimit, "a query on the catalog can nest %d levels deep", deepest)
	}
	return func() { *depth-- }
}

func fail(code pgsql.Code, format string, args ...any) { panic(pgsql.Errorf(code, format, args...)) }
