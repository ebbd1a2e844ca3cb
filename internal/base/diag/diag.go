package diag

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/clipperhouse/displaywidth"
)

// File is the text of a script.
type File struct {
	Name string // as shown in messages
	Dir  string // the folder that its relative paths start from; empty for the working folder
	Text string
	// Normalize returns a part of the text without its comments, its spacing and the case of its words.
	Normalize func(text string) string

	// The rest lets an engine store a statement apart from its script, and read it again.
	Above  int   // the lines of the script that are left out before Text
	Serial int64 // of its first byte; those of a later script are higher
	Args   []any // the values of $1, $2 and so on
	// Inferred has, by the offset of their name, the columns that sources must keep.
	Inferred sync.Map
	// Rights is nil for a text of the host's own.
	Rights *Rights

	searched sync.Once
	secrets  []span
}

// Rights is what the sources and sinks of a client's text may touch.
type Rights struct {
	Files   string // the folder whose files they may, or "" for none
	Network bool
	Private []string // the files and folders that they may not, even there; these are the running engine's, and are not stored
}

// Pos is a place in a script. The zero Pos is no place.
type Pos struct {
	File   *File
	Offset int // in bytes
}

// Position returns p, so that a node which embeds a Pos can report it through an interface.
func (p Pos) Position() Pos { return p }

// Rights returns those of the text that the place is in, or nil if that is not a client's.
func (p Pos) Rights() *Rights {
	if p.File == nil {
		return nil
	}
	return p.File.Rights
}

// Serial returns the place's number among all that an engine has read.
func (p Pos) Serial() int64 { return p.File.Serial + int64(p.Offset) }

// LineColumn returns the line and the column in characters, both from 1.
func (p Pos) LineColumn() (line, column int) {
	before := p.File.Text[:p.Offset]
	start := strings.LastIndexByte(before, '\n') + 1
	return p.File.Above + strings.Count(before, "\n") + 1, utf8.RuneCountInString(before[start:]) + 1
}

// Place returns "file:line:column".
func (p Pos) Place() string {
	if p.File == nil {
		return ""
	}
	line, column := p.LineColumn()
	return fmt.Sprintf("%s:%d:%d", Escape(Redact(p.File.Name)), line, column)
}

// Caret returns the line that p is on, redacted and cut to fit a terminal, and under it a caret.
func (p Pos) Caret() string {
	const reach = 70 // characters shown on each side
	text := p.File.Text
	rest, _, _ := strings.Cut(text[p.Offset:], "\n")
	start, end := Pos{p.File, strings.LastIndexByte(text[:p.Offset], '\n') + 1}, p.Offset+len(strings.TrimRight(rest, "\r"))
	// Counted from the end, a place inside a secret is at the mark that stands for it.
	line, tail := start.Shown(end), p.Shown(end)
	before, after := []rune(line[:len(line)-len(tail)]), []rune(tail)
	if len(before) > reach {
		before = append([]rune("…"), before[len(before)-reach:]...)
	}
	if len(after) > reach {
		after = append(after[:reach], '…')
	}
	shown := func(part []rune) string { return Escape(strings.ReplaceAll(string(part), "\t", " ")) }
	left := shown(before)
	return "  " + left + shown(after) + "\n  " + strings.Repeat(" ", displaywidth.String(left)) + "^"
}

// Error is a fault that a user can mend.
type Error struct {
	Pos   Pos    // where in a script, if anywhere
	Code  Code   // may be empty
	Cause string // one line, in the user's terms
	Hint  string // the mend, if one is known
	Next  *Error // that of a later statement of the script; may be nil
}

// Errorf returns an error at pos.
func Errorf(pos Pos, format string, args ...any) *Error {
	return Code("").Errorf(pos, format, args...)
}

// WithHint sets the hint and returns e.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = Redact(fmt.Sprintf(format, args...))
	return e
}

// WithChoices sets the hint for an unknown name: the choice that is near to it, or else all of them.
func (e *Error) WithChoices(name string, choices []string) *Error {
	if e.Hint = DidYouMean(name, choices); e.Hint == "" {
		e.Hint = "choose from " + strings.Join(choices, ", ")
	}
	return e
}

// Error returns "file:line:column: cause", then the line with a caret, then the hint.
func (e *Error) Error() string { return e.Report().String() }

// Report is an Error with its place spelled out. It has the fields of parser.Error.
type Report struct {
	File         string
	Line, Column int
	Code         string
	Cause        string
	Hint         string
	Excerpt      string
	Next         error
}

// Report returns e as the public API shows it.
func (e *Error) Report() Report {
	r := Report{Code: string(cmp.Or(e.Code, Running)), Cause: e.Cause, Hint: e.Hint}
	if e.Pos.File != nil {
		r.File, r.Excerpt = Redact(e.Pos.File.Name), e.Pos.Caret()
		r.Line, r.Column = e.Pos.LineColumn()
	}
	return r
}

func (r Report) String() string {
	text := Escape(r.Cause)
	if r.Line > 0 {
		text = fmt.Sprintf("%s:%d:%d: %s\n%s", Escape(r.File), r.Line, r.Column, text, r.Excerpt)
	}
	if r.Hint != "" {
		text += "\nhint: " + Escape(r.Hint)
	}
	if r.Next != nil {
		text += "\n\n" + r.Next.Error()
	}
	return text
}

// Catch returns the Error that work panics with, if any. The parser and the planner report faults
// in that way, which spares their deep recursion a check at every call.
func Catch(work func()) (fault *Error) {
	defer func() {
		switch thrown := recover().(type) {
		case nil:
		case *Error:
			fault = thrown
		default:
			panic(thrown)
		}
	}()
	work()
	return nil
}

// At returns err as an Error, placed at pos unless it has a place already.
func At(pos Pos, err error) *Error {
	known, ok := err.(*Error) //nolint:errorlint // A wrapper's words would be lost by unwrapping.
	if !ok {
		return Errorf(pos, "%v", err)
	}
	if known.Pos.File != nil {
		return known
	}
	return &Error{Pos: pos, Code: known.Code, Cause: known.Cause, Hint: known.Hint}
}
