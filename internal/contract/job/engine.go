package job

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/format/rejects"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
)

// ErrClosed is the error of a stream whose Engine is closed.
var ErrClosed = errors.New("the engine is closed")

// Engine runs one script after another, and keeps their tables and queries. The public types of the
// same names describe these methods. Any goroutine may use it.
type Engine interface {
	// Names returns the declarations, which never change.
	Names() *schema.Catalog
	// Statements returns those that have made the declarations, and the queries that a state folder keeps beside them.
	Statements() []ast.Statement
	// Start runs a script. With declares, no other changes the catalog from when it is planned. It may fail after it has started queries.
	Start(ctx context.Context, declares bool, planning Planning) (Outcome, error)
	// Evaluate returns what a script of one INSERT would write, unless that is a continuous query or changes other tables too.
	Evaluate(ctx context.Context, planning Planning) (_ []Write, isOnce bool, _ error)
	// Generic returns a script of one statement, planned for parameters of some types, as one to run often; or nil if it cannot be.
	Generic(names *schema.Catalog, script *plan.Script, given []types.Type) Generic
	// Decode fills a Write that has a target and no rows, from text that has some of its columns. The others are as in the template.
	Decode(ctx context.Context, w *Write, from Text) error
	// Hold counts the memory of a Write's new rows, until Release, which must follow even if that fails.
	Hold(*Write) error
	Release(*Write)
	// Commit applies some writes together, unless it has lately applied those of the same key.
	Commit(ctx context.Context, writes []Write, key string) (Outcome, error)
	// Stream returns the way into the stream that a script's last query reads.
	Stream(ctx context.Context, planning Planning) (Stream, error)
	// HasApplied reports whether a Script with some Key has been started.
	HasApplied(key string) bool
	Queries() []Query
	Sync(ctx context.Context) error
	Backup(ctx context.Context, folder string) error
	Close() error
	// Err returns ErrClosed once Close has been called.
	Err() error
}

// Planning plans a script against a catalog, and calls use. It may be called again if the catalog has changed meanwhile.
type Planning func(names *schema.Catalog, use func(*Script) error) error

// Script is a plan for an engine.
type Script struct {
	*plan.Script
	Names    *schema.Catalog // as it leaves them
	Settings *Settings       // that it was planned with
	Key      string          // may be empty
	// NeedsEnd refuses a bare query that would not end, and that is no subscription. Skips has a live stream skip its late rows.
	NeedsEnd, Skips bool
}

// Generic is a SELECT that answers at once, or an INSERT of some values into a stream.
type Generic interface {
	Writes() bool
	// Run returns the result, or what is to be written. It has no effect, and gives up at anything out of the ordinary: a
	// changed catalog, a warning, a fault, long work. The statement is then to be planned with its values, and run like any other.
	Run(ctx context.Context, values []types.Value) (_ Query, _ Write, ok bool)
}

// Restorer is what an engine needs of the front door, to read its state folder.
type Restorer struct {
	// Parse returns the one statement of a text. Plan may be given statements from any number of texts.
	Parse func(name, dir, text string, args []any) (ast.Statement, error)
	Plan  func(statements []ast.Statement) Planning
	// Reserve is told a serial that no later script may be below.
	Reserve func(serial int64)
}

// Outcome is what a script or a commit has done.
type Outcome struct {
	Queries        []Query
	Rows, Rejected int64
	Reasons        []string // of the first few rows that were rejected
}

// Write is rows for a stream or a table, which have not been applied.
type Write struct {
	Stream    Stream          // or else
	Statement *plan.Statement // an Insert, whose query is passed over
	Rows      []*vector.Batch // of whole records; their origins, if any, are lines of the Source
	Source    string
	Skips     bool // a bad row is left out, and does not fail the commit
	Rejected  []rejects.Record
	Bytes     int64 // that Hold has counted
	Counted   int   // likewise, of Rows
}

// Columns returns those of the records.
func (w *Write) Columns() []types.Column {
	if w.Stream != nil {
		return w.Stream.Bound().Record()
	}
	return w.Statement.Table.Columns
}

// Text is records in some format.
type Text struct {
	Name     string // of its stream or table
	Reader   io.Reader
	Warn     func(string)
	Options  []connector.Option
	Fields   []int
	Template []types.Value
}

// Stream takes records, whose columns are those of Bound's Record and whose times mean nothing.
type Stream interface {
	Bound() *plan.Stream
	Insert(ctx context.Context, records *vector.Batch) error
	InsertRow(ctx context.Context, record []types.Value) error
	Advance(ctx context.Context, promised int64) error
	Close() error
}

// Query is a query that an Engine has started.
type Query interface {
	ID() int
	Live() bool
	Plan() *plan.Query
	Report() Report
	// Take returns a batch whose rows from some on have not been taken, or nil if there are none. With wait, that is
	// only after the end.
	Take(wait bool) (b *vector.Batch, first int)
	// Return gives back a batch from Take, whose rows from the given one on are still to be taken.
	Return(b *vector.Batch, unread int)
	// Await waits until there are rows, and reports false if there will be none.
	Await(context.Context) (bool, error)
	Stop(cause error)
	// Finish has the query end once it has taken the rows that were accepted for it. It fails only if ctx is done first.
	Finish(context.Context) error
	Done() <-chan struct{}
	Err() error
}

// Report is how a Query was doing lately.
type Report struct {
	QueryStatus
	Stats         Stats
	SpilledBytes  int64
	Progress, Due int64 // plan.MinTime and plan.Forever stand for none
	Ended         bool
	Operators     []OperatorStatus
	Partitions    []Partition
}

// Partition is how one of a live source's is doing.
type Partition struct {
	Stream             *plan.Stream
	Name               string
	Newest, Progress   int64
	Silence            time.Duration
	IsQuiet, HoldsBack bool
}

// HubStatus is how a stream that rows are pushed into is doing.
type HubStatus struct {
	Stream                  *plan.Stream
	Rows, Progress          int64
	Readers, Backlog        int
	Lateness                time.Duration
	StoredRows, StoredBytes int64
	Inserts                 *Partition // nil unless the host gives it rows
}

// OperatorStatus is the work that one operator has done.
type OperatorStatus struct {
	Node *plan.Node
	Rows int64
	Time time.Duration

	StateBytes, SpilledBytes int64
}

// BadRow is an error that a row caused.
type BadRow interface {
	error
	Describe() (source string, line int64, late bool)
	Unwrap() error // a *diag.Error
}
