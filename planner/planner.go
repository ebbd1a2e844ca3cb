// Package planner checks a script and decides how it will run. It reads no data and runs nothing.
//
// Planning has three steps, each in a package of its own. Binding resolves names and types, and
// builds operators that follow the text. Decorrelation turns subqueries on streams into joins.
// Rewriting then applies small rules, none of which changes a result.
package planner

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/base/opaque"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
	"github.com/streamsql/streamsql/parser"
	"github.com/streamsql/streamsql/planner/internal/bind"
	"github.com/streamsql/streamsql/planner/internal/rewrite"
)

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

// Build checks a script against the declarations in names, plans it, and adds its own declarations
// to names. After a fault, which is a *parser.Error, names is as it was. Nil stands for an empty catalog.
//
// Build reads no file, so streams and tables must list their columns, and INCLUDE statements must
// have been replaced by what they include. DROP and OR REPLACE must come before any query.
func Build(names *catalog.Catalog, statements []parser.Statement, options Options) (_ *Plan, err error) {
	defer diag.Contain(&err)
	if names == nil {
		names = catalog.New()
	}
	var script *plan.Script
	var changed *schema.Catalog
	before := opaque.Open(*names).Clone()
	allows := func(rule string) bool {
		return (before.Allows == nil || before.Allows(rule)) && (!options.Unoptimized || bind.IsRevision(rule))
	}
	bindAll := func(statements []ast.Statement, timesAsBefore bool) *plan.Script {
		changed = before.Clone()
		script = bind.Script(changed, statements, bind.Options{
			Final: options.Final, Sinks: options.Sinks, MaxWindowsPerRow: cmp.Or(options.MaxWindowsPerRow, 100_000), Allows: allows,
			TimesAsBefore: timesAsBefore,
		})
		return script
	}
	if fault := diag.Catch(func() {
		written := plan.Map(statements, func(s parser.Statement) ast.Statement { return s.(ast.Statement) })
		timesAsBefore := bind.NeedsTimesAsBefore(before, func(asBefore bool) *plan.Script { return bindAll(written, asBefore) })
		bindAll(written, timesAsBefore)
		if before.Register != nil {
			if ordered := script.Register.InStoredOrder(); !slices.Equal(ordered, script.Source) {
				bindAll(ordered, timesAsBefore)
			}
		}
		if before.Once {
			rewrite.MarkWanted(script)
		}
		rewrite.Script(script, allows, before.Once)
	}); fault != nil {
		return nil, diag.Public(fault, diag.Meaning, func(r diag.Report) *parser.Error { return new(parser.Error(r)) })
	}
	*names = opaque.Seal[catalog.Catalog](changed)
	return new(opaque.Seal[Plan](script)), nil
}
