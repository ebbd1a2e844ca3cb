// Package planner checks a script and decides how it will run. It reads no data and runs nothing.
//
// Planning has three steps, each in a package of its own. Binding resolves names and types, and
// builds operators that follow the text. Decorrelation turns subqueries on streams into joins.
// Rewriting then applies small rules, none of which changes a result.
package planner

import (
	"cmp"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/parser"
	"github.com/streamsql/streamsql/planner/internal/bind"
	"github.com/streamsql/streamsql/planner/internal/rewrite"
)

// Plan is a checked script. Only Build makes one.
type Plan interface {
	// Explain describes the operators and their state, for people. Its wording may change.
	Explain() string
	// Warnings returns messages on what will run, but perhaps not as meant.
	Warnings() []string
}

// Options adjusts planning. The zero Options gives the defaults.
type Options struct {
	// Final makes a query that gives a relation output its rows once, at the end.
	Final bool
	// Sinks names streams whose rows are wanted as output, beside those that have a TARGET.
	Sinks []string
	// MaxWindowsPerRow limits RANGE divided by SLIDE. The default is 100,000.
	MaxWindowsPerRow int64
	// Unoptimized leaves out every rewrite that only saves time or memory. Results are the same.
	Unoptimized bool
}

// Build adds the script's declarations to names, and plans its other statements.
// INCLUDE statements must have been replaced by what they include.
func Build(names *catalog.Catalog, statements []parser.Statement, options Options) (_ Plan, err error) {
	// The steps report a fault in the script by panicking with it, which spares their deep
	// recursion a check at every call.
	defer func() {
		switch fault := recover().(type) {
		case nil:
		case *diag.Error:
			err = fault
		default:
			panic(fault)
		}
	}()
	script := bind.Script(names, statements, bind.Options{
		Final: options.Final, Sinks: options.Sinks, MaxWindowsPerRow: cmp.Or(options.MaxWindowsPerRow, 100_000),
	})
	rewrite.Script(script, !options.Unoptimized)
	return script, nil
}
