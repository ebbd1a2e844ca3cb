package parser

import "github.com/streamsql/streamsql/internal/base/diag"

// Error is a fault that a user can mend, most often at a place in a script. The planner and the
// engine return it too. The wording of its texts may change.
type Error struct {
	File         string // the script's name
	Line, Column int    // from 1, or 0 if the fault has no place; a column counts characters
	Code         string // its kind, as an SQLSTATE such as "42703"; it stays the same in later releases
	Cause        string
	Hint         string // the mend, if one is known
	Excerpt      string // the line of the script, and under it a caret
	// Next is the *Error of a later statement, or nil. Up to 20 are told at once, and faults of form hide those of meaning.
	Next error
}

// Error returns "file:line:column: cause", then the excerpt and the hint, and then the next. It is safe to print on a terminal.
func (e *Error) Error() string { return diag.Report(*e).String() }
