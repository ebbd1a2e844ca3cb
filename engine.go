package streamsql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/exec"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/base/opaque"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/parser"
	"github.com/streamsql/streamsql/planner"
)

// Engine runs one script after another, and keeps their declarations, their tables and their queries.
// It comes from Open, and is safe for many goroutines.
//
// A query on files reads them from the start, along with the queries that feed its inputs. A query on
// a stream that rows are inserted into, or that is read from TCP or standard input, gets the rows that
// come after it has started, and the queries of one script all start at the same row. A query fails by
// itself, except that the readers of a stream fail with the query that feeds it, if nothing else does.
type Engine struct {
	options Options
	ctx     context.Context // done once it is closing
	cancel  context.CancelCauseFunc
	bound   sync.WaitGroup // the goroutines that wait for a query or its context

	turn     chan struct{} // holds a token while a call uses the next two
	settings job.Settings
	inner    job.Engine

	mutex   sync.Mutex
	names   catalog.Catalog
	started []*Query
}

// ErrClosed is the error of a call on an Engine, or on one of its streams, after Engine.Close.
var ErrClosed = job.ErrClosed

// checkOpened refuses an Engine that has not come from Open.
func (e *Engine) checkOpened() error {
	if e.inner == nil {
		return public(misuse("this Engine has not been opened").WithHint("get one from streamsql.Open"))
	}
	return nil
}

// Open returns an engine with no declarations. MaxMemory limits all of it together. Stdout takes only
// what the bodies of aggregates print. Rejects, Watch, State and a sink for "stdout" are for Run alone.
func Open(options Options) (*Engine, error) {
	settings, err := options.settings()
	if err != nil {
		return nil, err
	}
	if settings.Sinks[plan.Stdout] != "" || options.Rejects != "" || options.Watch != nil || options.State != "" {
		return nil, errors.New("the options Rejects, Watch and State, and a sink for stdout, are for Run; an Engine has OnReject, Warn and its queries")
	}
	e := &Engine{options: options, settings: settings, turn: make(chan struct{}, 1)}
	e.inner = exec.Open(&e.settings)
	e.ctx, e.cancel = context.WithCancelCause(context.Background())
	return e, nil
}

// Close stops all queries where they are, and returns when nothing of the engine is running. It reports
// a sink that could not be finished. To have the queries take what was inserted, call Sync first.
func (e *Engine) Close() error {
	if err := e.checkOpened(); err != nil {
		return err
	}
	e.cancel(ErrClosed)
	e.turn <- struct{}{}
	defer func() { <-e.turn }()
	defer e.bound.Wait()
	return public(e.inner.Close())
}

// backPressureError is the error of work that has done nothing, because a stream that it inserts into has a
// reader that is far behind.
type backPressureError struct{ room <-chan struct{} }

func (backPressureError) Error() string { return "a query is too far behind" }

// inTurn does work while no other call changes the engine. Its context ends with ctx or the engine.
// Work that meets back-pressure waits outside its turn, so that it holds up no other call, and is done again.
func (e *Engine) inTurn(ctx context.Context, work func(context.Context) error) error {
	if err := e.checkOpened(); err != nil {
		return err
	}
	for {
		err := e.takeTurn(ctx, work)
		held, ok := errors.AsType[backPressureError](err)
		if !ok {
			return public(err)
		}
		select {
		case <-held.room:
		case <-ctx.Done():
		case <-e.ctx.Done():
		}
	}
}

func (e *Engine) takeTurn(ctx context.Context, work func(context.Context) error) (err error) {
	defer diag.Contain(&err)
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
	}
	for _, each := range []context.Context{e.ctx, ctx} {
		if each.Err() != nil {
			return context.Cause(each)
		}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(e.ctx, func() { cancel(ErrClosed) })()
	return work(ctx)
}

// Start runs a script's statements and starts its queries, with args for $1, $2 and so on. The queries
// last until they end or are stopped; ctx bounds only the call.
//
// It returns a Query for each bare SELECT, first those on tables, which have ended. It also returns one
// for each query that runs by itself: into a table, a TARGET, or a stream that is fed while it runs.
// A query that feeds a stream from files is kept, to run with each query that reads that stream.
//
// The rows of INSERT … VALUES reach the queries that the same script starts. If one of them is bad,
// Start returns those queries along with the error. After any other error it starts and declares
// nothing more, though what earlier statements did to older tables stays. A DROP or an OR REPLACE that
// follows other statements begins what counts as a new script.
func (e *Engine) Start(ctx context.Context, script Script, args ...any) (queries []*Query, err error) {
	err = e.inTurn(ctx, func(ctx context.Context) error {
		statements, err := e.parse(script, parameters{args: args})
		if err == nil {
			queries, err = e.start(ctx, statements)
		}
		return err
	})
	return queries, err
}

func (e *Engine) parse(script Script, given parameters) ([]parser.Statement, error) {
	source := newLoader(e.options)
	source.next = given
	err := source.addAll([]Script{script})
	e.settings.Scripts = source.paths
	return source.statements, err
}

func (e *Engine) start(ctx context.Context, statements []parser.Statement) (queries []*Query, err error) {
	for first := true; len(statements) > 0 && err == nil; first = false {
		count := firstScript(statements)
		err = planning{options: e.options, settings: &e.settings, sampling: true, warns: true}.withPlan(ctx, *e.Catalog(), statements[:count], func(script *plan.Script, names catalog.Catalog) error {
			if room := e.inner.Room(script); room != nil && first {
				return backPressureError{room}
			}
			started, err := e.inner.Start(ctx, script, func() {
				e.mutex.Lock()
				defer e.mutex.Unlock()
				e.names = names
			})
			queries = append(queries, e.remember(started)...)
			return err
		})
		statements = statements[count:]
	}
	return queries, err
}

// firstScript returns the number of statements that can be planned together. Declarations may come in
// any order, so a name must mean one thing throughout.
func firstScript(statements []parser.Statement) int {
	declared, used := map[string]bool{}, false
	for i, statement := range statements {
		switch s := statement.(type) {
		case *ast.Drop:
			if used || declared[s.Name.Key()] {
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

func (e *Engine) remember(started []job.Query) []*Query {
	queries := plan.Map(started, newQuery)
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.started = slices.DeleteFunc(append(e.started, queries...), (*Query).ended)
	return queries
}

// startSome is Start for SQL that must have a given number of results.
func (e *Engine) startSome(ctx context.Context, sql string, args []any, results int, started func([]*Query)) error {
	return e.inTurn(ctx, func(ctx context.Context) error {
		statements, err := e.parse(Text("sql", sql), parameters{args: args})
		if err != nil {
			return err
		}
		bare, _ := plan.Split(statements, func(statement parser.Statement) bool {
			insert, ok := statement.(*ast.Insert)
			return ok && insert.Target.Key() == plan.Stdout && insert.To == nil
		})
		if len(bare) != results {
			return misuse("the number of bare SELECTs here is %d, not %d", len(bare), results).WithHint("Exec is for none, Query for one, and Start for any number")
		}
		queries, err := e.start(ctx, statements)
		for _, q := range queries {
			if err != nil && q.Columns() != nil {
				q.Stop() // No one could read it.
			} else if q.Columns() == nil && (q.Live() || results > 0 || err != nil) {
				e.bound.Go(func() { e.warnOfFailure(q) })
			}
		}
		if err == nil {
			started(queries)
		}
		return err
	})
}

// warnOfFailure waits for a query that no caller has been given.
func (e *Engine) warnOfFailure(q *Query) {
	err := q.Wait()
	defer diag.Contain(new(error)) // A panic in Warn has nowhere to be reported.
	if err != nil {
		e.settings.Warn(fmt.Sprintf("the query at %s has failed: %v", q.Status().Place, err))
	}
}

// Exec is Start for SQL that has no bare SELECT. It waits for the queries that are not Live. If one of
// the others fails, Options.Warn is told.
func (e *Engine) Exec(ctx context.Context, sql string, args ...any) error {
	var finite []*Query
	err := e.startSome(ctx, sql, args, 0, func(queries []*Query) {
		_, finite = plan.Split(queries, (*Query).Live)
		for _, q := range finite {
			e.bind(ctx, q)
		}
	})
	for _, q := range finite {
		if failure := q.Wait(); err == nil {
			err = failure
		}
	}
	return err
}

// Query is Start for SQL that has one bare SELECT, and returns that. The query fails when ctx is done.
func (e *Engine) Query(ctx context.Context, sql string, args ...any) (query *Query, err error) {
	err = e.startSome(ctx, sql, args, 1, func(queries []*Query) {
		query = queries[slices.IndexFunc(queries, func(q *Query) bool { return q.Columns() != nil })]
		e.bind(ctx, query)
	})
	return query, err
}

func (e *Engine) bind(ctx context.Context, q *Query) {
	if ctx.Done() == nil {
		return
	}
	e.bound.Go(func() {
		select {
		case <-ctx.Done():
			q.inner.Stop(context.Cause(ctx))
		case <-q.inner.Done():
		}
	})
}

// Plan checks and plans a script as Start would, and changes nothing. It reads data only to infer columns.
func (e *Engine) Plan(ctx context.Context, script Script, args ...any) (*planner.Plan, error) {
	return e.check(ctx, script, parameters{args: args})
}

func (e *Engine) check(ctx context.Context, script Script, given parameters) (checked *planner.Plan, err error) {
	err = e.inTurn(ctx, func(ctx context.Context) error {
		statements, err := e.parse(script, given)
		if err != nil {
			return err
		}
		built, err := e.planOnly(ctx, statements)
		if err == nil {
			checked = new(opaque.Seal[planner.Plan](built))
		}
		return err
	})
	return checked, err
}

func (e *Engine) planOnly(ctx context.Context, statements []parser.Statement) (script *plan.Script, err error) {
	err = planning{options: e.options, settings: &e.settings}.withPlan(ctx, *e.Catalog(), statements, func(built *plan.Script, _ catalog.Catalog) error {
		script = built
		return nil
	})
	return script, err
}

// Stream returns the way to insert into a stream that has no SOURCE. It waits for any script that
// is being started; ctx bounds only the call.
func (e *Engine) Stream(ctx context.Context, name string) (stream *Stream, err error) {
	err = e.inTurn(ctx, func(ctx context.Context) error {
		entry, _ := e.Catalog().Lookup(name)
		if entry.Kind != catalog.Stream {
			streams, _ := plan.Split(e.Catalog().Entries(), func(e catalog.Entry) bool { return e.Kind == catalog.Stream })
			return misuse("there is no stream %s", diag.Excerpt(name)).WithHint("%s", diag.DidYouMean(name, plan.Map(streams, func(e catalog.Entry) string { return e.Name })))
		}
		// Planning a query on the stream binds it, along with all that feeds it.
		statements, err := e.parse(Text("sql", `SELECT * FROM "`+strings.ReplaceAll(name, `"`, `""`)+`"`), parameters{})
		if err != nil {
			return err
		}
		script, err := e.planOnly(ctx, statements)
		if err != nil {
			return err
		}
		bound := script.Queries[len(script.Queries)-1].Inputs[0]
		inner, err := e.inner.Stream(script, bound)
		if err == nil {
			stream = newStream(inner, bound)
		}
		return err
	})
	return stream, err
}

// Sync waits until each Live query has taken all that was inserted before the call, and its results
// are Ready. Meanwhile results pile up without holding a query back, so no one need be reading them, and
// rows that are inserted later wait.
func (e *Engine) Sync(ctx context.Context) error {
	if err := e.checkOpened(); err != nil {
		return err
	}
	if err := e.inner.Sync(ctx); err != nil {
		return err
	}
	return cmp.Or(context.Cause(e.ctx), context.Cause(ctx))
}

// Queries returns those that have not ended, oldest first.
func (e *Engine) Queries() []*Query {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.started = slices.DeleteFunc(e.started, (*Query).ended)
	return slices.Clone(e.started)
}

// Catalog returns a copy of the declarations.
func (e *Engine) Catalog() *catalog.Catalog {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return new(e.names)
}
