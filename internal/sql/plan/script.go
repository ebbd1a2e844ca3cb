package plan

import (
	"slices"
	"time"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

// Stdout is the name of the sink that bare queries write to.
const Stdout = "stdout"

// The options of a source that are about time, and so are not the reader's.
const (
	MaxJumpOption     = "max_jump"
	IdleTimeoutOption = "idle_timeout"
)

// Script is a whole script, checked and ready to run.
type Script struct {
	Source   []ast.Statement
	Streams  []*Stream
	Tables   []*Table   // the global ones that it declares
	Earlier  []*Table   // those of earlier scripts that it uses
	Dropped  []diag.Pos // where the names that it drops or replaces were declared
	Routines []*Routine
	Setup    []*Statement // on tables alone; they run first, in order
	Code     *Column      // SQLCODE between them
	Prints   []*Statement // of those and of the bodies that they run
	Queries  []*Query     // the continuous ones, in the script's order
	Warned   []*diag.Error

	Parameters []*types.Type // of those that have no value yet, from $1; Unknown where nothing says
	Variables  []Variable    // of a generic plan

	HasRevisedTimes bool // it has a DATE literal or a cast to TIMESTAMP(p), which older checkpoints took for plain timestamps

	// Snapshots are the tables that stand for what an engine stores. Each is read by one statement.
	Snapshots []*Table
	// Waits is the place in the script of a statement that reads what an engine stores, and so must wait for those before it; or 0.
	Waits int
	// IsWhole says that it has every stream and standing query of its catalog, since it may have changed their meaning.
	IsWhole bool
	// Cascades lets it stop the queries that need what it drops.
	Cascades bool

	Register *Register // of the statements in Source; nil unless the catalog has one
}

// Variable is a column that stands for one use of a parameter, or for the time. If its type is not the parameter's, that is
// text to be read as a literal is.
type Variable struct {
	*Column
	Parameter int // from 1, or 0 for the time
	Pos       diag.Pos
}

// Warnings returns messages on what will run, but perhaps not as meant.
func (s *Script) Warnings() []string { return Map(s.Warned, (*diag.Error).Error) }

// Timing says where the instants of a stream's rows come from.
type Timing uint8

// The timings.
const (
	ByRowNumber Timing = iota
	ByField
	ByWallClock
	ByFeeders // the queries that give the rows
)

// Stream is a stream, or a relation read from a changelog.
type Stream struct {
	Name string
	Pos  diag.Pos

	// Fields are the declared columns, and before them in a record any that are not columns: the
	// time, then a changelog's _op. A wall clock's named column, or a computed time, comes last and is in no record.
	Fields     []types.Column
	FirstShown int
	Marked     bool   // the last field is no column either, and tells the results of windows from other rows
	Used       []bool // by any query
	Inferred   bool   // the columns come from the source, not from the script

	Completion *Completion // may be nil

	Wanted map[int]types.Type // for some fields that are ROWs: the type, with NULL for each field of it that no query reads

	Timing      Timing
	TimeField   int // or -1
	Clock       Clock
	Lateness    int64         // Forever if the stream is sorted as a whole
	HasLateness bool          // it is declared, if only as 0
	MaxJump     int64         // or 0
	IdleTimeout time.Duration // or 0

	// An INT time with no unit counts seconds, which matters only once a duration has a unit.
	LacksUnit, MeetsUnit bool

	Changelog  bool
	Debezium   bool // some source of the changelog has that format, and so may repeat events or truncate
	PrimaryKey []int

	Sources []ast.Endpoint
	Target  *ast.Endpoint

	IsView bool  // it is materialized; if it is also a Changelog, its changes are those of a query, and so are exact
	Retain int64 // for how many ticks an engine keeps its rows; 0 if it keeps none, or those of a relation
}

// IsStored reports whether an engine keeps the rows.
func (s *Stream) IsStored() bool { return s.IsView || s.Retain > 0 }

// Shown returns the fields that are columns, which start at FirstShown.
func (s *Stream) Shown() []types.Column {
	if s.Marked {
		return s.Fields[s.FirstShown : len(s.Fields)-1]
	}
	return s.Fields[s.FirstShown:]
}

// Record returns the fields that come from a source or an INSERT.
func (s *Stream) Record() []types.Column {
	if s.TimeField >= 0 && (s.Timing == ByWallClock || s.ComputesTime()) {
		return s.Fields[:s.TimeField]
	}
	return s.Fields
}

// Table is a global table, or one that each group of a routine has for itself.
type Table struct {
	Name    string
	Pos     diag.Pos
	Columns []types.Column
	BTree   []int    // the fields that order a scan
	Key     []int    // those of its PRIMARY KEY
	NotNull []int    // those that refuse NULL, which include the Key
	Owner   *Routine // nil if global
	OneRow  bool     // it never holds a second row
	Used    []bool   // which columns some plan reads; nil if none reads the table at all
	Source  *ast.Endpoint

	Inferred bool               // the columns come from the source, not from the script
	Wanted   map[int]types.Type // as in Stream
	IsFile   bool               // it stands for a file that FROM names
	Streamed bool               // it stays empty, and its one scan reads the source
	Lasting  bool               // later scripts may use it

	// A table among a script's Snapshots has the rows of a stored stream as they are now, or else is one of the schema sys.
	Of       diag.Pos // where that stream is declared
	IsView   bool
	IsSystem bool
}

// TakesIndexes reports whether the table keeps rows that an index, or totals, could spare a scan of.
func (t *Table) TakesIndexes() bool { return !t.OneRow && !t.Streamed }

// Field returns a column, or one of OIDField and HandleField.
func (t *Table) Field(field int) types.Column {
	switch field {
	case OIDField:
		return types.Column{Name: "OID", Type: types.Type{Kind: types.KindRef, Table: ast.Name{Text: t.Name}.Key()}}
	case HandleField:
		return types.Column{Name: "row", Type: types.Int}
	}
	return t.Columns[field]
}

// Routine is an aggregate or a table function.
type Routine struct {
	Name    string
	Pos     diag.Pos
	Kind    ast.RoutineKind
	Params  Columns
	Code    *Column // SQLCODE
	Results []types.Column
	Tables  []*Table
	Outer   *Routine // the one that declares it, if any

	ActsOutside bool   // it prints, or writes a global table
	Meaning     string // of its bound body and all that this calls, if the script has a Register

	InWindow *Table // of a window aggregate

	// Prepare fills the tables that are declared with AS, before a group's first row.
	Prepare, Initialize, Iterate, Expire, Terminate []*Statement
}

// Incremental reports whether r is a WINDOW AGGREGATE.
func (r *Routine) Incremental() bool { return r.Kind == ast.WindowAggregate }

// SeesOtherGroups reports whether what r does for one group could depend on, or show in, any other:
// through a global table, what it prints, or OIDs, which count the rows of all groups.
func (r *Routine) SeesOtherGroups() (sees bool) {
	routines := []*Routine{r}
	for i := 0; i < len(routines); i++ {
		for _, statement := range routines[i].Statements() {
			sees = sees || slices.ContainsFunc(statement.Query.Tables(), func(t *Table) bool { return t.Owner == nil })
			statement.Query.Walk(func(n *Node) {
				scan, ok := n.Op.(*TableScan)
				sees = sees || ok && slices.Contains(scan.Fields, OIDField)
				more, _ := Split(n.Routines(), func(called *Routine) bool { return !slices.Contains(routines, called) })
				routines = append(routines, more...)
			})
		}
	}
	return sees || r.ActsOutside
}

// Action is what a statement does with the rows of its query.
type Action uint8

// The actions.
const (
	Insert  Action = iota // adds them to Table
	Update                // applies the Assignments
	Delete                // removes from Table the rows whose handles they are
	Return                // gives them to the caller
	Print                 // writes them to standard output
	Feed                  // adds them to Stream
	Advance               // promises that Stream has no more rows up to the one value
	Load                  // has no query, and reads Table's rows from From
)

// Statement is a statement on tables alone. It reads all of its rows before it acts on any.
type Statement struct {
	Source      ast.Statement
	Action      Action
	Query       *Node
	Table       *Table
	Stream      *Stream
	Assignments []Assignment
	Output      []types.Column // what Print writes
	From        *ast.Endpoint
	Written     []*Table // the global ones that it changes, through bodies too; set outside bodies
	Rules       *Rules   // set outside bodies
	Upsert      *Upsert  // of an Insert; may be nil
}

// Upsert is what an Insert does with a row whose key is taken, in place of failing.
type Upsert struct {
	Excluded Columns    // hold that row
	Update   *Statement // reads them, and changes the row that has the key; nil to do nothing
}

// WithUpdates returns the statements, each followed by the Update of its Upsert if it has one.
func WithUpdates(statements ...*Statement) (all []*Statement) {
	for _, s := range statements {
		if all = append(all, s); s.Upsert != nil && s.Upsert.Update != nil {
			all = append(all, s.Upsert.Update)
		}
	}
	return all
}

// AsQuery returns a Print statement in the form of a query, to describe it.
func (s *Statement) AsQuery() *Query {
	return &Query{Source: s.Source, Root: s.Query, Output: s.Output, Sink: SinkOf(s.Source)}
}

// CopyTarget returns where a statement writes if it is a COPY, and otherwise nil.
func CopyTarget(statement ast.Statement) *ast.Endpoint {
	if insert, ok := statement.(*ast.Insert); ok {
		return insert.To
	}
	return nil
}

// SinkOf returns the name of the sink that a bare query or a COPY writes to.
func SinkOf(statement ast.Statement) string {
	if to := CopyTarget(statement); to != nil {
		return diag.Quote(to.URI) + " at " + to.Place() // Its options may not be those of another COPY.
	}
	return Stdout
}

// Assignment sets a field of a row. Handle and Value are places in the rows of an Update's query.
type Assignment struct {
	Table                *Table
	Field, Handle, Value int
}

// Query is a continuous query. Its Root gives a stream, which goes to one of Stream, Table and Sink.
type Query struct {
	Source ast.Statement
	Root   *Node
	Clock  Clock
	Output []types.Column
	Rules  *Rules

	Stream *Stream
	Table  *Table
	Sink   string // from SinkOf, or the name in lower case of the stream that it copies out

	KeepsTime bool // the time field of Stream gets each row's own instant, so progress holds for it too

	Inputs  []*Stream
	Prints  []*Statement    // in the bodies that it runs
	Written []*Table        // the global ones that it changes
	Serial  bool            // it writes a global table, so it must take one row at a time
	Twins   map[*Node]*Node // for a node that repeats the work of an earlier one, that one

	// These are for an engine.
	Subscribes bool   // it is ended, and not waited for, if its reader falls behind
	ReadsOnce  bool   // it takes only the rows that its streams have stored
	Signature  string // the fingerprint of all that it means, its select list too
}

// IsCopy reports whether the query only writes a stream to its sink. Its Source is then the stream's declaration.
func (q *Query) IsCopy() bool { return q.Sink != "" && q.Sink != SinkOf(q.Source) }

// GivesChanges reports whether the output is a relation's changes, each marked as + or -.
func (q *Query) GivesChanges() bool {
	root, ok := q.Root.Op.(*ToStream)
	return ok && root.Mode == Changes
}

// Bounded reports whether the state of every operator is.
func (q *Query) Bounded() bool {
	all := true
	q.Root.Walk(func(n *Node) {
		_, bounded := n.State()
		all = all && bounded
	})
	return all
}

// LastInstant returns the instant at which an input ends, if it ends after some progress. Rows that
// are only numbered promise the next number at once, so that their own instant is complete.
func (q *Query) LastInstant(progress int64) int64 {
	if q.Clock.Tick == 0 {
		return Later(progress, -1)
	}
	return progress
}
