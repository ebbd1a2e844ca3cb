package streamsql

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"path/filepath"
	"slices"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/base/opaque"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
	"github.com/streamsql/streamsql/parser"
	"github.com/streamsql/streamsql/planner"
)

// clientsScript is the name of SQL that comes with none.
const clientsScript = "sql"

// request is some statements on their way to an engine.
type request struct {
	*Engine
	statements []ast.Statement
	settings   job.Settings
	script     job.Script // has the choices for each of its scripts
	isReadOnly bool
}

func (e *Engine) newRequest(given parameters, scripts ...Script) (*request, error) {
	if err := e.checkOpened(); err != nil {
		return nil, err
	}
	source := newLoader(e.options)
	source.next, source.serial = given, &e.serial
	err := source.addAll(scripts)
	r := e.requestOf(syntaxOf(source.statements))
	r.settings.Scripts = source.paths
	return r, err
}

func (e *Engine) requestOf(statements []ast.Statement) *request {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return &request{Engine: e, statements: statements, settings: e.settings}
}

// restorer returns what reads the statements of a state folder.
func (e *Engine) restorer() job.Restorer {
	reserve := func(serial int64) { e.serial.Store(max(e.serial.Load(), serial)) }
	return job.Restorer{
		Reserve: reserve,
		Parse: func(name, dir, text string, args []any) (ast.Statement, error) {
			if e.options.FS != nil { // Its paths start nowhere.
				dir = filepath.Dir(name)
			}
			statements, err := parser.Parse(parser.Script{Name: name, Dir: dir, Text: text, Args: args}, parser.Limits{ScriptBytes: len(text), Nesting: math.MaxInt32})
			if err != nil {
				return nil, err
			}
			statement := statements[0].(ast.Statement)
			statement.Position().File.Serial = math.MaxInt64 / 2 // unless it has one of its own
			return statement, nil
		},
		Plan: func(statements []ast.Statement) job.Planning {
			return e.requestOf(statements).planning(context.Background(), statements, false)
		},
	}
}

// splitError says that only so many statements can be planned together.
type splitError int

func (splitError) Error() string { return "a statement reads what those before it write" }

// planning returns what plans some statements, with runs, to be run at once.
func (r *request) planning(ctx context.Context, statements []ast.Statement, runs bool) job.Planning {
	return func(names *schema.Catalog, use func(*job.Script) error) error {
		stdin, settings := r.settings.Stdin, r.settings
		if runs { // A stored statement stays, whatever its path has come to lead to.
			if err := settings.Schemes.CheckDeclared(statements); err != nil {
				return err
			}
		}
		p := planning{options: r.options, settings: &settings, sampling: runs, warns: runs}
		parsed := plan.Map(statements, func(s ast.Statement) parser.Statement { return s })
		return p.withPlan(ctx, opaque.Seal[catalog.Catalog](names), parsed, func(built *plan.Script, changed catalog.Catalog) error {
			if stdin != nil && settings.Inferred.HasRead() {
				r.keepStdin(settings.Stdin)
			}
			if built.Waits > 0 && runs {
				return splitError(built.Waits)
			} else if err := r.checkWrites(built); err != nil {
				return err
			}
			script := r.script
			script.Script, script.Names, script.Settings = built, opaque.Open(changed), &settings
			return use(&script)
		})
	}
}

// keepStdin takes the reader that gives again what inference has read of standard input.
func (r *request) keepStdin(stdin io.Reader) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.settings.Stdin, r.Engine.settings.Stdin = stdin, stdin
}

// checkWrites refuses what the body of an aggregate may not do: print for a client, or change a table for a reader.
func (r *request) checkWrites(script *plan.Script) error {
	prints := slices.Clone(script.Prints)
	for _, q := range script.Queries {
		prints = append(prints, q.Prints...)
	}
	for _, printing := range prints {
		if pos := printing.Source.Position(); pos.Rights() != nil && !slices.Contains(script.Setup, printing) {
			return connector.DeniedOutput(pos)
		}
	}
	if r.isReadOnly && (slices.ContainsFunc(script.Setup, func(s *plan.Statement) bool { return s.Written != nil }) ||
		slices.ContainsFunc(script.Queries, func(q *plan.Query) bool { return isBare(q.Source) && q.Written != nil })) {
		return readOnly(script.Source[0])
	}
	return nil
}

func (r *request) check(ctx context.Context, statements []ast.Statement) (checked *planner.Plan, err error) {
	defer diag.Contain(&err)
	if err := r.inner.Err(); err != nil || ctx.Err() != nil {
		return nil, cmp.Or(err, context.Cause(ctx))
	}
	err = r.planning(ctx, statements, false)(r.inner.Names(), func(script *job.Script) error {
		checked = new(opaque.Seal[planner.Plan](script.Script))
		return nil
	})
	return checked, err
}

// start runs statements, as few scripts as their order allows.
func (r *request) start(ctx context.Context, statements []ast.Statement) (all job.Outcome, err error) {
	if len(statements) == 0 {
		return all, cmp.Or(r.inner.Err(), context.Cause(ctx))
	}
	if slices.ContainsFunc(statements, declares) {
		defer r.generics.forget()
	}
	for count := firstScript(statements); len(statements) > 0 && err == nil; {
		if command, ok := statements[0].(*ast.Command); ok {
			err = r.command(ctx, command)
		} else {
			var outcome job.Outcome
			outcome, err = r.inner.Start(ctx, slices.ContainsFunc(statements[:count], declares), r.planning(ctx, statements[:count], true))
			if split, ok := errors.AsType[splitError](err); ok {
				count, err = int(split), nil
				continue
			}
			all.Queries, all.Reasons = append(all.Queries, outcome.Queries...), append(all.Reasons, outcome.Reasons...)
			all.Rows, all.Rejected = all.Rows+outcome.Rows, all.Rejected+outcome.Rejected
		}
		statements = statements[count:]
		count = firstScript(statements)
	}
	return all, err
}

func declares(statement ast.Statement) bool {
	switch statement.(type) {
	case ast.Declaration, *ast.Drop, *ast.Alter:
		return true
	}
	return false
}

// firstScript returns the number of statements that can be planned together. Declarations may come in
// any order, so a name must mean one thing throughout.
func firstScript(statements []ast.Statement) int {
	declared, used := map[string]bool{}, false
	for i, statement := range statements {
		switch s := statement.(type) {
		case *ast.Command:
			return max(1, i)
		case *ast.Alter:
			if used {
				return i
			}
		case *ast.Drop:
			if used || declared[s.Name.Key()] || s.Cascade && len(declared) > 0 {
				return i
			}
		case ast.Declaration:
			if s.OnConflict() == ast.Replace && (used || declared[s.Declared().Key()]) {
				return i
			}
			declared[s.Declared().Key()] = true
		default:
			used = true
		}
	}
	return len(statements)
}

func (r *request) command(ctx context.Context, command *ast.Command) error {
	switch command.Verb {
	case ast.Backup:
		folder, err := r.backupFolder(command.To)
		if err != nil {
			return err
		}
		return r.inner.Backup(ctx, folder)
	case ast.Stop:
		for _, q := range r.inner.Queries() {
			if int64(q.ID()) == command.Query {
				q.Stop(nil)
				return nil
			}
		}
		return diag.UnknownName.Errorf(command.Pos, "no query %d is running", command.Query).WithHint("sys.queries lists them")
	}
	return diag.Errorf(command.Pos, "%s needs a session", command.Verb).WithHint("use the server, or Engine.Session")
}

func (r *request) backupFolder(to *ast.Endpoint) (string, error) {
	folder := to.URI
	if !filepath.IsAbs(folder) {
		folder = filepath.Join(to.File.Dir, folder)
	}
	if !r.settings.AllowFiles {
		return "", diag.Denied.Errorf(to.Pos, "cannot write to %s: the host has not allowed files", diag.Quote(to.URI))
	}
	if to.Rights() == nil {
		return folder, nil
	}
	folder, err := r.settings.Disk.For(to.Pos).Resolve(folder)
	return folder, cmp.Or(connector.Denied(to.Pos, to.URI, err), err)
}
