package flow

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/vector"
)

// origins numbers the places that rows come from. A live run meets new ones for ever, so after a
// million the oldest numbers are used again.
type origins struct {
	places  []place
	numbers map[place]int
	oldest  int
}

type place struct {
	file string
	line int64
}

// Origin returns the origin to which each row of a file adds its line. For the rows of one statement
// in a script, line is that statement's, and each adds its own number; otherwise line is 0.
func (o *origins) Origin(file string, line int64) vector.Origin {
	const most = 1 << 20
	p := place{file, line}
	if o.numbers == nil {
		o.numbers = map[place]int{}
	}
	switch {
	case o.numbers[p] > 0:
	case len(o.places) < most:
		o.places = append(o.places, p)
		o.numbers[p] = len(o.places)
	default:
		delete(o.numbers, o.places[o.oldest])
		o.places[o.oldest], o.numbers[p], o.oldest = p, o.oldest+1, (o.oldest+1)%most
	}
	return vector.NewOrigin(o.numbers[p], 0)
}

// BadRow is a row that could not be read, was late, or made an expression fail.
type BadRow struct {
	Time    int64
	Origin  vector.Origin
	Raw     string
	Late    bool
	Fatal   bool        // the fault is the declaration's, so no run skips it
	Err     *diag.Error // placed in the script if an expression failed
	Context []string

	// Source and Line spell out Origin, once the row has been rejected.
	Source string
	Line   int64
}

// Reject completes a bad row, and skips it if the run does. If not, the caller must stop at it.
func (e *Env) Reject(bad *BadRow) (skipped bool) {
	if bad.Origin != 0 && e.places != nil { // A Fork leaves this to its parent.
		place := e.places[bad.Origin.File()-1]
		bad.Source, bad.Line = diag.Redact(place.file), cmp.Or(place.line, bad.Origin.Line())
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
	return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Err.Pos.Offset, b.Err.Pos.Offset), slices.Compare(a.Context, b.Context), cmp.Compare(a.Err.Cause, b.Err.Cause))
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
