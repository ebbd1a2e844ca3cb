package flow

import (
	"context"
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/memory"
	"github.com/streamsql/streamsql/internal/vector"
)

// Env is the state that the operators of one run share.
type Env struct {
	Context   context.Context
	BatchSize int
	MaxMemory int64 // 0 for three quarters of what the process may use

	// Skip takes each bad row. If it is nil, a bad row stops the run instead.
	Skip func(*BadRow)
	// Failure is then the earliest one so far.
	Failure *BadRow
	// PeakState is the most memory that state was seen to hold.
	PeakState int64
	// Ceiling is an instant that time is sure to reach: plan.Forever, unless the run stops the clock.
	// Progress may be beyond it, since a SLIDE window's runs ahead of its input's.
	Ceiling int64

	files   []string
	holders []holder
	work    int
}

type holder struct {
	pos   diag.Pos
	name  func() string
	bytes func() int64
}

// Abort is the panic that ends a run at once, from however deep: for an interrupt, a sink that cannot
// be written, or too much state.
type Abort struct{ Err error }

// Origin returns the origin of line 0 of a file. Adding a line to it gives that line's.
func (e *Env) Origin(file string) vector.Origin {
	if len(e.files) == 0 || e.files[len(e.files)-1] != file {
		if at := slices.Index(e.files, file); at >= 0 {
			return vector.NewOrigin(at+1, 0)
		}
		e.files = append(e.files, file)
	}
	return vector.NewOrigin(len(e.files), 0)
}

// Track counts some state against the limit on memory.
func (e *Env) Track(pos diag.Pos, name func() string, bytes func() int64) {
	e.holders = append(e.holders, holder{pos, name, bytes})
}

// Work counts rows, and polls after every few thousand.
func (e *Env) Work(rows int) {
	if e.work += rows; e.work > 4096+16*len(e.holders) {
		e.Poll()
	}
}

// Poll aborts the run if it has been interrupted, or holds too much.
func (e *Env) Poll() {
	if e.work = 0; e.Context.Err() != nil {
		panic(Abort{context.Cause(e.Context)})
	}
	var total, most int64
	var largest holder
	for _, h := range e.holders {
		bytes := h.bytes()
		if total += bytes; bytes > most {
			most, largest = bytes, h
		}
	}
	e.PeakState = max(e.PeakState, total)
	const surelyAvailable = 16 << 20 // spares a small run from asking the system
	if e.MaxMemory == 0 && total > surelyAvailable {
		e.MaxMemory = memory.Available() / 4 * 3
	}
	if e.MaxMemory > 0 && total > e.MaxMemory {
		panic(Abort{diag.Errorf(largest.pos, "state has passed the limit of %s; %s holds %s", memory.Size(e.MaxMemory), largest.name(), memory.Size(most)).
			WithHint("bound it with a window or with IDLE, or raise the limit with --max-memory")})
	}
}

// BadRow is a row that could not be read, was late, or made an expression fail.
type BadRow struct {
	Time    int64
	Origin  vector.Origin
	Raw     string
	Late    bool
	Err     *diag.Error // placed in the script if an expression failed
	Context []string

	// Source and Line spell out Origin, once the row has been rejected.
	Source string
	Line   int64
}

// Reject completes a bad row, and skips it if the run does. If not, the caller must stop at it.
func (e *Env) Reject(bad *BadRow) (skipped bool) {
	if bad.Origin != 0 {
		bad.Source, bad.Line = e.files[bad.Origin.File()-1], bad.Origin.Line()
	}
	if e.Skip != nil {
		e.Skip(bad)
	}
	return e.Skip != nil
}

// Fail records a failure, unless there is an earlier one.
func (e *Env) Fail(bad *BadRow) {
	if f := e.Failure; f == nil || bad.Time < f.Time || bad.Time == f.Time && bad.Source == f.Source && bad.Line < f.Line {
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
