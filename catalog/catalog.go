// Package catalog records what names mean: the streams, tables, views, functions and aggregates
// that scripts have declared. Package planner adds to a catalog. Names ignore case.
package catalog

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/opaque"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
)

// Catalog is a set of declarations. The zero Catalog is empty. A copy of one is cheap, and changes
// apart from it. Many goroutines may read a Catalog while none plans with it.
type Catalog opaque.Box[*schema.Catalog]

// New returns an empty catalog.
func New() *Catalog { return new(Catalog) }

// Entry describes a declaration.
type Entry struct {
	Name    string
	Kind    Kind
	Columns []Column // of a function or an aggregate, its results
	Time    string   // the field that a stream or a relation is ordered by, if any
	Text    string   // the declaration, as it was written
	// Key names the columns of its PRIMARY KEY, and NotNull those that are declared so.
	Key, NotNull []string
}

// Kind is what a declaration declares, as SQL's word for it in lower case.
type Kind string

// The kinds.
const (
	Stream    Kind = "stream"
	Relation  Kind = "relation"
	Table     Kind = "table"
	View      Kind = "view"
	Function  Kind = "function"
	Aggregate Kind = "aggregate"

	MaterializedView Kind = "materialized view"
)

// Column is a named, typed column.
type Column struct {
	Name string
	Type Type
	// Scale is the number of digits after the point of a DECIMAL, and Precision the most digits that
	// it may have in all, or 0 for any number.
	Precision, Scale int
}

// Type is a SQL type without its parameters, as a script spells it. An ARRAY, a ROW or a MAP is spelled in full, as in ARRAY<INT>.
type Type string

// The types.
const (
	Int       Type = "INT"
	Decimal   Type = "DECIMAL"
	Double    Type = "DOUBLE"
	Text      Type = "TEXT"
	Bool      Type = "BOOLEAN"
	Timestamp Type = "TIMESTAMP"
	Date      Type = "DATE"
	Months    Type = "INTERVAL YEAR TO MONTH"
	Interval  Type = "INTERVAL"
	Ref       Type = "REF"
	JSON      Type = "JSON"
	Null      Type = "NULL" // of a bare NULL in a select list
)

// Entries returns all declarations, oldest first.
func (c *Catalog) Entries() []Entry { return plan.Map(opaque.Open(*c).Clone().Entries(), entryOf) }

// Lookup returns the declaration of a name. Where a function shares its name with a stream or a
// table, it returns the latter.
func (c *Catalog) Lookup(name string) (Entry, bool) {
	for _, space := range []schema.Namespace{schema.Relations, schema.Functions, schema.WindowAggregates} {
		if declaration, holder := opaque.Open(*c).Lookup(space, name); declaration != nil {
			return entryOf(holder.Entry(declaration)), true
		}
	}
	return Entry{}, false
}

func entryOf(e schema.Entry) Entry {
	entry := Entry{
		Name: e.Declared().Text, Kind: Kind(strings.ToLower(ast.KindOf(e.Declaration))), Time: e.Time, Text: e.Text(),
		Columns: types.Describe[Column](e.Columns),
	}
	var columns []ast.ColumnDef
	var key []ast.Name
	switch d := e.Declaration.(type) {
	case *ast.CreateTable:
		columns, key = d.Columns, d.PrimaryKey
	case *ast.CreateStream:
		columns, key = d.Columns, d.PrimaryKey
	}
	for _, name := range key {
		if at := slices.IndexFunc(columns, func(c ast.ColumnDef) bool { return c.Name.Key() == name.Key() }); at >= 0 {
			entry.Key = append(entry.Key, columns[at].Name.Text)
		}
	}
	for _, column := range columns {
		if column.NotNull {
			entry.NotNull = append(entry.NotNull, column.Name.Text)
		}
	}
	return entry
}
