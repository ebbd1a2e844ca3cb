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
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/base/opaque"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/infer"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
	"github.com/streamsql/streamsql/parser"
	"github.com/streamsql/streamsql/planner"
)

// Run runs the scripts as one, until their inputs end, something fails or ctx is done. In each case
// the output that was complete by then has been written, and the counts are those so far.
// All errors in the text of a script come before any data is read, except to infer columns. If a file's later
// records change what was inferred from its start, the run begins again, before it has written anything.
func Run(ctx context.Context, options Options, scripts ...Script) (stats Stats, err error) {
	defer diag.Contain(&err)
	err = withScripts(ctx, options, scripts, true, func(checked *plan.Script, settings job.Settings) error {
		counts, err := exec.Run(ctx, checked, settings)
		stats = Stats(counts)
		return err
	})
	return stats, public(err)
}

// Plan checks the scripts as Run would, and returns how they would run. It reads data only to infer columns.
func Plan(ctx context.Context, options Options, scripts ...Script) (planned *planner.Plan, err error) {
	defer diag.Contain(&err)
	err = withScripts(ctx, options, scripts, false, func(checked *plan.Script, settings job.Settings) error {
		planned = new(opaque.Seal[planner.Plan](checked))
		return exec.Check(checked, settings)
	})
	if err != nil {
		return nil, public(err)
	}
	return planned, nil
}

// withScripts is withPlan for scripts that stand by themselves.
func withScripts(ctx context.Context, options Options, scripts []Script, sampling bool, use func(*plan.Script, job.Settings) error) error {
	settings, err := options.settings()
	if err != nil {
		return err
	}
	source := newLoader(options)
	if err := source.addAll(scripts); err != nil {
		return err
	}
	settings.Scripts = source.paths
	names := opaque.Seal[catalog.Catalog](&schema.Catalog{Once: true, Allows: plan.RulesOf(ctx)})
	return planning{options: options, settings: &settings, sampling: sampling, warns: true, keepsState: sampling && settings.State != ""}.withPlan(ctx, names, source.statements,
		func(checked *plan.Script, _ catalog.Catalog) error { return use(checked, settings) })
}

// planning says how to plan statements.
type planning struct {
	options    Options
	settings   *job.Settings
	sampling   bool // columns may be inferred from a sample, since the plan is to be run at once
	warns      bool
	keepsState bool
}

// withPlan plans statements and calls use with the plan and the catalog that it leaves. If that fails and the
// columns were only sampled, it tries again with those that hold.
func (p planning) withPlan(ctx context.Context, names catalog.Catalog, statements []parser.Statement, use func(*plan.Script, catalog.Catalog) error) error {
	settings := p.settings
	host := connector.Settings{Stdin: settings.Stdin, AllowFiles: settings.AllowFiles, Disk: settings.Disk}
	schemas := infer.New(ctx, settings.Schemes, &host, settings.Sources)
	schemas.Sampling, settings.Inferred = p.sampling, schemas
	if p.keepsState {
		stored, err := exec.OpenState(settings, syntaxOf(statements), p.buildAlone)
		if settings.Store != nil {
			defer settings.Store.Close() // All that it has stored has been synced.
		}
		if err != nil {
			return err
		}
		opaque.Open(names).Register = stored
	}
	for warned := map[string]bool{}; ; {
		var changed catalog.Catalog
		script, err := schemas.Plan(p.keepsState, func() (*plan.Script, error) {
			changed = names
			return p.build(&changed, statements)
		})
		if settings.Stdin = host.Stdin; err == nil {
			for _, warning := range slices.Concat(script.Warnings(), schemas.Warnings(script)) {
				if p.warns && !warned[warning] {
					warned[warning] = true
					settings.Warn(warning)
				}
			}
			if err = use(script, changed); err == nil {
				return nil
			}
		}
		if again, err := schemas.ShouldRetry(err); !again {
			return err
		}
	}
}

func syntaxOf(statements []parser.Statement) []ast.Statement {
	return plan.Map(statements, func(s parser.Statement) ast.Statement { return s.(ast.Statement) })
}

// buildAlone plans some of a script's statements, as if it had no others.
func (p planning) buildAlone(statements []ast.Statement, allows func(rule string) bool) (*plan.Script, error) {
	settings := *p.settings
	settings.Sinks = map[string]string{}
	for _, statement := range statements {
		if stream, ok := statement.(*ast.CreateStream); ok && p.settings.Sinks[stream.Name.Key()] != "" {
			settings.Sinks[stream.Name.Key()] = p.settings.Sinks[stream.Name.Key()]
		}
	}
	p.settings, p.options.Unoptimized = &settings, false
	names := opaque.Seal[catalog.Catalog](&schema.Catalog{Once: true, Register: new(plan.Register), Allows: allows})
	return p.build(&names, plan.Map(statements, func(s ast.Statement) parser.Statement { return s }))
}

// build plans statements, and reads the sources whose columns they leave out.
func (p planning) build(names *catalog.Catalog, statements []parser.Statement) (*plan.Script, error) {
	options, settings := p.options, p.settings
	inferring := opaque.Open(*names).Clone()
	if err := settings.Inferred.Fill(inferring, syntaxOf(statements)); err != nil {
		return nil, err
	}
	inferring.Host, inferring.Infer = settings.Functions, settings.Inferred.File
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
