package connector

import (
	"slices"

	"github.com/streamsql/streamsql/internal/disk"
)

// Mark is how far one partition of a source has been read. Its Position is a checkpoint.Row that only
// the connector understands, and that later releases must understand too.
type Mark struct {
	Number   int // as in Partition; for the readers from Open, their place
	Name     string
	Position string
}

// Durable is an Output that a checkpoint can cover, so that a resumed run repeats none of its rows.
// For each checkpoint, the engine calls the three methods in turn; the next one starts only after that.
// The last two come from another goroutine, while writing goes on.
type Durable interface {
	// Mark returns the position after all rows so far, as a checkpoint.Row.
	Mark() (position string, err error)
	// Secure returns when the rows before the mark will survive a crash.
	Secure() error
	// Commit says that a checkpoint with the mark has been stored.
	Commit() error
}

// Resumable reports whether a source that no Scheme serves gives positions.
func Resumable(e Endpoint) bool {
	if IsExclusive(e) {
		return false
	}
	return !slices.ContainsFunc(Files(disk.Disk{}, e), func(path string) bool { return !holdsData(disk.Disk{}, path) })
}

// ExactSink reports whether a sink that no Scheme serves repeats no row after a crash.
func ExactSink(e Endpoint) bool {
	path := SinkFile(e)
	return e.URI == discardURI || path != "" && holdsData(disk.Disk{}, path)
}
