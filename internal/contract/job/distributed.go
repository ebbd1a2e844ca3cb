package job

import (
	"context"

	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// Distributed is a script cut into stages, which it can start one copy of at a time. Moving rows between
// those, and keeping their state, is up to the caller. Goroutines may share it.
type Distributed interface {
	Plan() *plan.Distributed
	// Prepare runs the statements on tables, and saves the tables. It returns the pieces of each stage's source.
	Prepare(ctx context.Context, tables checkpoint.Scope, groups func(*plan.Stage) int) (map[*plan.Stage][]Piece, error)
	// OpenReader starts a stage on a piece of its source: at the start, or where a Reader was saved.
	OpenReader(host Host, piece Piece, saved *checkpoint.Saved) (Reader, error)
	// OpenGroup starts a stage for one key group: empty, or as a Group was saved.
	OpenGroup(host Host, saved *checkpoint.Saved) (Group, error)
}

// Piece is a part of a source that is in order by itself. Rows of one instant are in the order of their pieces.
type Piece struct {
	Files                 [][]string // for each of the source's endpoints, as they were at submission
	Partition, Partitions int        // of a connector's source, if the second is not 0
	Start                 string     // that partition's position at submission
	Literals              bool       // it is not the source, but the rows that the script inserts
	Inserts               bool       // it has those rows, alone or after the source's
	Seed                  []byte     // those rows; needed only until the piece has been saved
}

// Host is what a copy of a stage needs from its caller.
type Host struct {
	Stage         *plan.Stage
	Group, Groups int
	Tables        *checkpoint.Saved // from Prepare, if the stage reads them
	// Send takes the borrowed rows of a link, and Skip each bad row that is skipped.
	Send func(*plan.Link, *vector.Batch)
	Skip func(message string, late bool)
}

// Operators is a copy of a stage. After an error it can only be closed.
type Operators interface {
	// Reached returns the progress of the rows that a link takes, and whether they have ended.
	Reached(*plan.Link) (progress int64, ended bool)
	// Save writes the state, unless that cannot be done just now.
	Save(to checkpoint.Scope) (saved bool)
	Bytes() int64
	Close()
}

// Reader is a copy of a stage that has a source.
type Reader interface {
	Operators
	// Read takes in about so many rows, or those that come soon, and sends all that they give. It returns
	// a time that no later row is before.
	Read(rows int) (progress int64, ended bool, err error)
}

// Group is a copy of a stage that has exchanges.
type Group interface {
	Operators
	// Feed gives an exchange some rows, perhaps none, then progress, and then perhaps its end.
	Feed(exchange *plan.Node, rows *vector.Batch, progress int64, ends bool) error
	// Due returns the earliest time of any row that would come without more rows being fed, or plan.Forever.
	Due() int64
	// Mute drops all output until Unmute, which tells where each of the stage's Writes has come to.
	Mute()
	Unmute(positions []string)
	// Commit returns when the sinks have all rows for good, with their positions.
	Commit() (positions []string, err error)
}
