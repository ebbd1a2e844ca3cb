// Package parser turns the text of a script into statements.
//
// It reads by recursive descent, a method for each construct, and never backtracks, so time is
// linear in the length of the script. The parser checks form alone; the planner checks meaning.
package parser

import (
	"cmp"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
)

// Statement is one statement of a script. Pass it to the planner to learn what it means.
type Statement interface {
	// Text returns the statement as it was written, without its semicolon.
	Text() string
	// Location returns the script's name, and the line and column, from 1, at which the statement starts.
	Location() (file string, line, column int)
}

// Script is a text to parse.
type Script struct {
	Name string // as shown in messages
	Dir  string // the folder that its relative paths start from; empty for the working folder
	Text string
	// Args has a value for each of $1, $2, …: nil, a bool, a number, a string, a time.Time, a
	// time.Duration or a decimal.Decimal. A parameter may stand for a constant, a count, a duration or a URI.
	Args []any
	// Unbound says that the values are not known yet. A plan then tells their types. Each must stand for a constant or a count.
	// Any of Args that is not nil stands in for a value of its type.
	Unbound bool
}

// Limits bound the scripts that Parse accepts. A zero field means the default.
type Limits struct {
	ScriptBytes int // the length of the text; 16 MiB by default
	Nesting     int // parentheses, braces, CASEs, NOTs and signs inside each other; 200 by default
}

const (
	defaultScriptBytes = 16 << 20
	defaultNesting     = 200
)

// Parse returns the statements of a script, or its faults as an *Error.
// It reads no file: INCLUDE is returned like any other statement. It is safe for concurrent use.
func Parse(script Script, limits Limits) ([]Statement, error) {
	return parseNoting(script, limits, nil)
}

func parseNoting(script Script, limits Limits, notes *written) (statements []Statement, err error) {
	if most := cmp.Or(limits.ScriptBytes, defaultScriptBytes); len(script.Text) > most {
		return nil, new(Error(scriptTooLarge(script, most).Report()))
	}
	// An editor hides a byte-order mark, so it must not count as a column.
	file := &diag.File{Name: script.Name, Dir: script.Dir, Text: strings.TrimPrefix(script.Text, "\ufeff"), Normalize: normalize, Args: script.Args}

	p := &parser{cursor{file: file, written: notes, maxNesting: cmp.Or(limits.Nesting, defaultNesting), args: script.Args, unbound: script.Unbound, argsUsed: make([]bool, len(script.Args))}}
	if fault := diag.Catch(func() { statements = p.script() }); fault != nil {
		return nil, diag.Public(fault, diag.Syntax, func(r diag.Report) *Error { return new(Error(r)) })
	}
	return statements, nil
}

// A parser has a method for each construct, which starts at the construct's first token and stops
// after its last. A method reports an error by panicking with a *diag.Error, which Parse recovers.
type parser struct{ cursor }
