// Package ast is the syntax tree. It says what was written and where; the planner says what it means.
//
// Every node embeds its position: that of its first token, unless its comment says otherwise.
package ast

import (
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
)

// Node is any part of the tree.
type Node interface{ Position() diag.Pos }

// Name is an identifier, unquoted, as it was spelled. An absent name has no Text.
type Name struct {
	diag.Pos
	Text   string
	Quoted bool // so its case counts, among columns that differ in nothing else
}

// Key returns the form in which names are compared.
func (n Name) Key() string { return strings.ToLower(n.Text) }

// Quoted spells a name so that it can be nothing else.
func Quoted(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// Span is the extent of a statement, without its semicolon.
type Span struct {
	diag.Pos
	End int
}

// Text returns the statement as it was written.
func (s Span) Text() string { return s.File.Text[s.Offset:s.End] }

// Location returns the script's name, and the line and column at which the statement starts.
func (s Span) Location() (file string, line, column int) {
	line, column = s.LineColumn()
	return s.File.Name, line, column
}

// Statement is one of the types in this file that embed a Span.
type Statement interface {
	Node
	Text() string
	Location() (file string, line, column int)
}

// Declaration is a statement that gives a name a meaning.
type Declaration interface {
	Statement
	Declared() Name
	OnConflict() Conflict
}

// Header starts a declaration.
type Header struct {
	Span
	Name     Name
	Conflict Conflict
}

// Declared returns the name.
func (h Header) Declared() Name { return h.Name }

// Replaces has the declaration take the place of any other of its name.
func (h *Header) Replaces() { h.Conflict = Replace }

// OnConflict returns the Conflict.
func (h Header) OnConflict() Conflict { return h.Conflict }

// Conflict is what a declaration does if its name is taken.
type Conflict uint8

// The choices.
const (
	Refuse  Conflict = iota
	Replace          // OR REPLACE
	Keep             // IF NOT EXISTS
)

func (c Conflict) String() string { return [...]string{"", "OR REPLACE", "IF NOT EXISTS"}[c] }

// KindOf returns the keyword for what is declared.
func KindOf(declaration Declaration) string {
	switch d := declaration.(type) {
	case *CreateStream:
		if d.Changelog {
			return "RELATION"
		} else if d.Materialized {
			return "MATERIALIZED VIEW"
		}
		return "STREAM"
	case *CreateTable:
		return "TABLE"
	case *CreateView:
		return "VIEW"
	case *CreateRoutine:
		if d.Kind != TableFunction {
			return "AGGREGATE"
		}
	}
	return "FUNCTION"
}

// Drop is DROP [kind] [IF EXISTS] name [CASCADE].
type Drop struct {
	Span
	Kind     string // as from KindOf, or empty
	Name     Name
	IfExists bool
	Cascade  bool
}

// Alter is ALTER STREAM name ADD [COLUMN] [IF NOT EXISTS] column.
type Alter struct {
	Span
	Stream      Name
	Column      ColumnDef
	IfNotExists bool
}

// ColumnDef declares a column or a parameter. Its Type is types.Unknown where it was left out.
type ColumnDef struct {
	Name  Name
	Type  types.Type
	Doubt *diag.Error // why it was inferred as TEXT, if it looks like numbers or dates

	NotNull bool
	Default Expr // may be nil
	Added   bool // by ALTER, so earlier statements do not see it
}

// ComputedColumn is "name AS expression" among a stream's columns.
type ComputedColumn struct {
	Name  Name
	Expr  Expr
	Place int // among all of the columns
}

// CreateStream is CREATE STREAM, or else CREATE RELATION if Changelog is set, or CREATE MATERIALIZED VIEW.
type CreateStream struct {
	Header
	Changelog  bool
	Columns    []ColumnDef // nil without a column list
	Computed   []ComputedColumn
	Inferred   bool // Columns were filled in from the source
	PrimaryKey []Name
	Order      *TimeClause // WATERMARK FOR and PROCTIME() are given here, and in Lateness
	Lateness   *Duration
	Sources    []Endpoint // SOURCE, then each THEN
	Target     *Endpoint
	As         *Query

	Materialized bool
	Retain       *Duration
	Discards     bool // DISCARD STATE lets it replace one whose state it cannot keep
	Unmarked     bool // it has been stored by an engine, which did not mark it; see plan.Stream
}

// IsStored reports whether an engine keeps the rows, so that they can be read at once.
func (d *CreateStream) IsStored() bool { return d.Materialized || d.Retain != nil }

// TimeClause is a stream's ORDER BY.
type TimeClause struct {
	diag.Pos
	Internal bool
	Name     Name       // the column or field; for INTERNAL, the name after AS
	Field    types.Type // INT or TIMESTAMP if written after the name, else types.Unknown
	Unit     Unit       // NoUnit, Second, Millisecond or Microsecond

	InferredUnit Unit // what the size of the times shows, if no Unit is written and the columns are inferred
}

// Endpoint is a URI with its options. It is placed at the URI.
type Endpoint struct {
	diag.Pos
	URI     string
	Options []Option
}

// Option is "name = value" in WITH (…).
type Option struct {
	Name     Name
	Value    string    // text unquoted, a word in lower case, a number or a duration as written
	Duration *Duration // set too if the value is a number or a duration
}

// CreateView is CREATE VIEW.
type CreateView struct {
	Header
	Columns []ColumnDef
	As      *Query
}

// CreateTable is CREATE TABLE, in a script or a body. MEMORY and LOCAL leave no trace.
type CreateTable struct {
	Header
	Columns    []ColumnDef // nil without a column list
	Inferred   bool        // Columns were filled in from the source
	BTree      []Name
	Hash       []Name
	PrimaryKey []Name
	Source     *Endpoint
	As         *Query // AS VALUES (…) too
}

// Settle gives a table that has its rows already the columns that it got, in place of any query.
func (d *CreateTable) Settle(columns []types.Column) {
	for i, column := range columns {
		if i == len(d.Columns) {
			d.Columns = append(d.Columns, ColumnDef{Name: Name{Pos: d.Name.Pos, Text: column.Name, Quoted: true}})
		}
		d.Columns[i].Type = column.Type
	}
	d.As = nil
}

// CreateFunction declares a scalar function.
type CreateFunction struct {
	Header
	Params  []ColumnDef
	Returns types.Type
	Body    Expr
}

// RoutineKind tells the three kinds of routine apart.
type RoutineKind uint8

// The kinds of routine.
const (
	Aggregate RoutineKind = iota
	WindowAggregate
	TableFunction
)

// CreateRoutine declares an aggregate or a table function.
type CreateRoutine struct {
	Header
	Kind    RoutineKind
	Params  []ColumnDef
	Results []ColumnDef   // for ": type", one column with no name
	Locals  []Declaration // *CreateTable, *CreateRoutine and *CreateFunction, in order

	// A block is nil if its label is absent. Labels that share a block share the pointer.
	// A body with no labels, as every table function has, is both Initialize and Iterate.
	Initialize, Iterate, Expire, Terminate *Block
}

// Block holds *Insert, *Update and *Delete statements.
type Block struct {
	diag.Pos
	Statements []Statement
}

// Insert is INSERT INTO, or a bare query, whose Target is "stdout" placed at the query.
type Insert struct {
	Span
	Target  Name // also RETURN and stdout
	Columns []Name
	Query   *Query
	Upsert  *Upsert   // may be nil
	To      *Endpoint // of "COPY (query) TO", which is otherwise given as a bare query

	Subscribes bool // it is "SUBSCRIBE query", likewise
}

// Upsert is "ON CONFLICT [(column, …)] DO NOTHING", or with Set "… DO UPDATE SET … [WHERE …]".
type Upsert struct {
	diag.Pos
	Key   []Name
	Set   []Assignment
	Where Expr // may be nil
}

// Update is UPDATE.
type Update struct {
	Span
	Table, Alias Name
	Set          []Assignment
	Where        Expr // may be nil
}

// Assignment is "a = value" or "a->b->c = value". A qualifier before the column is dropped.
type Assignment struct {
	Path  []Name
	Value Expr
}

// Delete is DELETE FROM.
type Delete struct {
	Span
	Table, Alias Name
	Where        Expr // may be nil
}

// Load is LOAD FROM 'file' INTO table.
type Load struct {
	Span
	From  Endpoint
	Table Name
}

// Advance is ADVANCE [stream] TO time.
type Advance struct {
	Span
	Stream Name
	To     Expr
}

// Include is INCLUDE 'file'.
type Include struct {
	Span
	Path string
}

// Command is a statement that is for the engine as a whole, and so has no plan.
type Command struct {
	Span
	Verb  Verb
	To    *Endpoint // of BACKUP
	Query int64     // of STOP
}

// Verb is the first word of a Command.
type Verb string

// The verbs.
const (
	Begin    Verb = "BEGIN"
	Commit   Verb = "COMMIT"
	Rollback Verb = "ROLLBACK"
	Backup   Verb = "BACKUP"
	Stop     Verb = "STOP"
)

// Holds reports whether a place is in a statement's text.
func Holds(s Statement, pos diag.Pos) bool {
	start := s.Position()
	return start.File == pos.File && start.Offset <= pos.Offset && pos.Offset < start.Offset+len(s.Text())
}

// PlaceOf returns the place by which plans know a statement: that of the name which it declares, or else its own.
func PlaceOf(s Statement) diag.Pos {
	if d, ok := s.(Declaration); ok {
		return d.Declared().Pos
	}
	return s.Position()
}

// FirstWords returns those that say what kind of statement it is.
func FirstWords(statement Statement) string {
	switch s := statement.(type) {
	case Declaration:
		return "CREATE " + KindOf(s)
	case *Insert:
		if s.Subscribes {
			return "SUBSCRIBE"
		} else if s.Target.Key() != "stdout" {
			return "INSERT"
		}
	case *Command:
		return string(s.Verb)
	case *Drop:
		return "DROP"
	case *Alter:
		return "ALTER STREAM"
	case *Update:
		return "UPDATE"
	case *Delete:
		return "DELETE"
	case *Load:
		return "LOAD"
	case *Advance:
		return "ADVANCE"
	}
	return "SELECT"
}
