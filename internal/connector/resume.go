package connector

import (
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// Mark is how far one partition of a source has been read. Its Position is a checkpoint.Row that only
// the connector understands, and that later releases must understand too.
type Mark struct {
	Number   int // as in Partition; for the readers of a source that ends, their place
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

// Holder is a Durable that keeps its rows in memory until a checkpoint covers them.
type Holder interface {
	// IsFull reports whether the next checkpoint should not wait for its time. It is called between writes.
	IsFull() bool
}

const startAfresh = "start afresh with an empty state folder"

// CannotResume returns the refusal of a source or a sink that is not as a checkpoint left it.
func CannotResume(e Endpoint, what, cause, mend string) error {
	return diag.Errorf(e.Pos, "cannot resume %s: %s", what, cause).WithHint("%s, or %s", mend, startAfresh)
}

// Position returns a position of the given kind, whose other values write adds.
// docs/checkpoint-positions.md describes each kind.
func Position(kind string, write func(*checkpoint.Writer)) string {
	return checkpoint.Row(func(w *checkpoint.Writer) { write(w.Text(kind)) })
}

// ReadPosition calls read for the values of a position, which must be of the given kind and hold no others.
func ReadPosition(e Endpoint, position, kind string, read func(*checkpoint.Reader)) error {
	r := checkpoint.ReadRow(position)
	var found string
	err := checkpoint.Catch(func() {
		if found = r.Text(); found == kind {
			read(r)
		}
	})
	switch {
	case err == nil && found != kind:
		return CannotResume(e, diag.Quote(e.URI), "its position in the checkpoint is of the kind "+diag.Quote(found)+", not "+diag.Quote(kind),
			"give it the URI and the options that it had")
	case err != nil || r.More():
		return CannotResume(e, diag.Quote(e.URI), "its position in the checkpoint is malformed", "use the release that wrote it")
	}
	return nil
}

// ReadCount reads an integer that cannot be negative, for the read of ReadPosition.
func ReadCount(r *checkpoint.Reader) int64 {
	n := r.Int()
	if n < 0 {
		panic("a count is negative")
	}
	return n
}
