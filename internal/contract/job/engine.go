package job

import (
	"context"
	"errors"
	"time"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// ErrClosed is the error of a stream whose Engine is closed.
var ErrClosed = errors.New("the engine is closed")

// Engine runs one script after another, and keeps their tables and queries. The public types of the
// same names describe these methods. Start, Stream and Close are for one goroutine at a time.
type Engine interface {
	// Room returns nil, or if the script inserts into a stream that has a reader far behind, a channel that is
	// closed when that has caught up.
	Room(*plan.Script) <-chan struct{}
	// Start calls commit once nothing can undo the script's declarations. It may fail after that.
	Start(ctx context.Context, script *plan.Script, commit func()) ([]Query, error)
	Stream(script *plan.Script, stream *plan.Stream) (Stream, error)
	Sync(ctx context.Context) error
	Close() error
}

// Stream takes records, whose columns are those of plan.Stream.Record and whose times mean nothing.
type Stream interface {
	Insert(ctx context.Context, records *vector.Batch) error
	InsertRow(ctx context.Context, record []types.Value) error
	Add(records *vector.Batch, promised int64) error
	Close()
}

// Query is a query that an Engine has started.
type Query interface {
	ID() int
	Live() bool
	Plan() *plan.Query
	Report() Report
	// Take returns the rows that have not been taken, or nil if there are none. With wait, that is
	// only after the end.
	Take(wait bool) *vector.Batch
	// Return gives back a batch from Take, whose rows from the given one on are still to be taken.
	Return(b *vector.Batch, unread int)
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
	Progress, Due int64 // plan.MinTime and plan.Forever stand for none
	Ended         bool
	Operators     []OperatorStatus
}

// OperatorStatus is the work that one operator has done.
type OperatorStatus struct {
	Node *plan.Node
	Rows int64
	Time time.Duration
}

// BadRow is an error that a row caused.
type BadRow interface {
	error
	Describe() (source string, line int64, late bool)
	Unwrap() error // a *diag.Error
}
