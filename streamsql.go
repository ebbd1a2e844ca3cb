// Package streamsql runs continuous SQL queries over ordered streams. It speaks CQL, with its windows
// and stream operators, and Stream Mill's ESL, whose aggregates are written in SQL.
//
// Run takes a whole script from its sources to its sinks. An Engine keeps declarations and tables, starts
// and stops queries while data flows, takes rows from the program and gives it the results.
//
// The same script and input give the same bytes, whatever the number of workers or the size of batches.
// The package has no global state, and opens no file that a script names unless it is allowed to.
package streamsql

import (
	"context"
	"maps"
	"slices"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/exec"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/job"
	"github.com/streamsql/streamsql/internal/opaque"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/parser"
	"github.com/streamsql/streamsql/planner"
)

// Run runs the scripts as one, until their inputs end, something fails or ctx is done. In each case
// the output that was complete by then has been written, and the counts are those so far.
// All errors in the text of a script come before any data is read, except to infer columns.
func Run(ctx context.Context, options Options, scripts ...Script) (stats Stats, err error) {
	defer diag.Contain(&err)
	checked, settings, err := prepare(ctx, options, scripts)
	if err != nil {
		return Stats{}, public(err)
	}
	counts, err := exec.Run(ctx, checked, settings)
	return Stats(counts), public(err)
}

// Plan checks the scripts as Run would, and returns how they would run. It reads data only to infer columns.
func Plan(ctx context.Context, options Options, scripts ...Script) (_ *planner.Plan, err error) {
	defer diag.Contain(&err)
	checked, settings, err := prepare(ctx, options, scripts)
	if err == nil {
		err = exec.Check(checked, settings)
	}
	if err != nil {
		return nil, public(err)
	}
	return new(opaque.Seal[planner.Plan](checked)), nil
}

func prepare(ctx context.Context, options Options, scripts []Script) (*plan.Script, job.Settings, error) {
	settings, err := options.settings()
	if err != nil {
		return nil, settings, err
	}
	source := newLoader(options)
	if err := source.addAll(scripts); err != nil {
		return nil, settings, err
	}
	settings.Scripts = source.paths
	names := opaque.Seal[catalog.Catalog](&schema.Catalog{Once: true})
	checked, err := build(ctx, &names, source.statements, options, &settings)
	if err != nil {
		return nil, settings, err
	}
	for _, warning := range checked.Warnings() {
		settings.Warn(warning)
	}
	return checked, settings, nil
}

// build plans statements, and reads the start of the sources whose columns they leave out.
func build(ctx context.Context, names *catalog.Catalog, statements []parser.Statement, options Options, settings *job.Settings) (*plan.Script, error) {
	if err := inferColumns(ctx, opaque.Open(*names), statements, settings); err != nil {
		return nil, err
	}
	inferring := opaque.Open(*names).Clone()
	inferring.Host = settings.Functions
	inferring.Infer = func(name ast.Name, file *ast.Endpoint) ([]ast.ColumnDef, error) {
		return columnsOf(ctx, name, types.Column{}, file, settings)
	}
	changed := opaque.Seal[catalog.Catalog](inferring)
	var declared []string
	for _, statement := range statements {
		if stream, ok := statement.(*ast.CreateStream); ok {
			declared = append(declared, stream.Name.Key())
			if uris, isGiven := settings.Sources[stream.Name.Key()]; isGiven && len(uris) == 0 && !stream.Changelog {
				stream.Sources = nil
			}
		}
	}
	// An engine's sinks may be for the streams of its other scripts.
	sinks, _ := plan.Split(slices.Sorted(maps.Keys(settings.Sinks)), func(name string) bool {
		return name != plan.Stdout && (inferring.Once || slices.Contains(declared, name))
	})
	checked, err := planner.Build(&changed, statements, planner.Options{
		Final: options.Final, Sinks: sinks, MaxWindowsPerRow: options.MaxWindowsPerRow, Unoptimized: options.Unoptimized,
	})
	if err != nil {
		return nil, err
	}
	*names, opaque.Open(changed).Infer = changed, nil
	return opaque.Open(*checked), nil
}
