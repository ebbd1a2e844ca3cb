package flow

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/format/decode"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

// BadRow is a row that could not be read, was late, or made an expression fail.
type BadRow struct {
	Time    int64
	Origin  vector.Origin
	Raw     string
	Values  string // as JSON, if there is no Raw
	Late    bool
	Fatal   bool          // the fault is the declaration's, so no run skips it
	Err     *diag.Error   // placed in the script if an expression failed, or if the row is late for one query
	Query   ast.Statement // of the query whose step failed; nil before any query, and for a late row
	Context []string

	// These spell out Origin, once the row has been rejected.
	Source  string
	Line    int64
	Dialect decode.Dialect
}

// Reject completes a bad row, and skips it if the run does. If not, the caller must stop at it.
func (e *Env) Reject(bad *BadRow) (skipped bool) {
	if e.Origins != nil { // A Fork leaves this to its parent.
		e.Origins.spell(bad)
	}
	if e.Skip == nil || bad.Fatal {
		e.Doomed = true
		return false
	}
	e.Skip(bad)
	return true
}

// Compare orders bad rows by what they say, which does not depend on the order in which they were found.
func Compare(a, b *BadRow) int {
	if a.Origin != b.Origin {
		return cmp.Compare(a.Origin, b.Origin)
	}
	return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Err.Pos.Offset, b.Err.Pos.Offset), slices.Compare(a.Context, b.Context),
		cmp.Compare(a.Err.Cause, b.Err.Cause), cmp.Compare(a.Values, b.Values))
}

// Fail records a failure, unless there is an earlier one.
func (e *Env) Fail(bad *BadRow) {
	if f := e.Failure; f == nil || bad.Time < f.Time || bad.Time == f.Time && bad.Source == f.Source &&
		(bad.Line < f.Line || bad.Line == f.Line && bad.Err.Pos.Offset < f.Err.Pos.Offset) {
		e.Failure = bad
	}
}

// Summary returns the first line of the message.
func (b *BadRow) Summary() string {
	switch cause := diag.Escape(b.Err.Cause); {
	case b.Source != "":
		return fmt.Sprintf("%s:%d: %s", diag.Escape(b.Source), b.Line, cause)
	case b.Err.Pos.File != nil:
		return b.Err.Pos.Place() + ": " + cause
	default:
		return cause
	}
}

// Error gives the row's place and the cause, then the place in the script, the circumstances and the mend.
func (b *BadRow) Error() string {
	text := b.Summary()
	if b.Err.Pos.File != nil {
		if b.Source != "" {
			text += "\n" + b.Err.Pos.Place() + ": the row failed here"
		}
		text += "\n" + b.Err.Pos.Caret()
	}
	for _, phrase := range b.Context {
		text += "\n  " + diag.Escape(phrase)
	}
	if b.Err.Hint != "" {
		text += "\nhint: " + diag.Escape(b.Err.Hint)
	}
	return text
}

// Describe implements job.BadRow.
func (b *BadRow) Describe() (source string, line int64, late bool) { return b.Source, b.Line, b.Late }

// Unwrap returns the fault.
func (b *BadRow) Unwrap() error { return b.Err }
