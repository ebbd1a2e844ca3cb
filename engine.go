package streamsql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/exec"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/base/opaque"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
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
	options  Options
	inner    job.Engine
	serial   atomic.Int64   // of the next script
	bound    sync.WaitGroup // the goroutines that wait for a query or its context
	generics generics
	mutex    sync.Mutex
	settings job.Settings // only Stdin changes, under the mutex
	queries  map[job.Query]*Query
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

// Open returns an engine with no declarations, or with Options.State, as that folder has it. MaxMemory limits all of it together.
// Stdout takes only what the bodies of aggregates print. Rejects, Watch and a sink for "stdout" are for Run alone.
func Open(options Options) (*Engine, error) {
	settings, err := options.settings()
	if err != nil {
		return nil, err
	}
	if settings.Sinks[plan.Stdout] != "" || options.Rejects != "" || options.Watch != nil {
		return nil, errors.New("the options Rejects and Watch, and a sink for stdout, are for Run; an Engine has OnReject, Warn and its queries")
	}
	e := &Engine{options: options, settings: settings, queries: map[job.Query]*Query{}}
	if e.inner, err = exec.Open(settings, e.restorer()); err != nil {
		return nil, public(err)
	}
	return e, nil
}

// Close stops all queries where they are, and returns when nothing of the engine is running. It reports
// a sink that could not be finished. To have the queries take what was inserted, call Sync first. With Options.State it
// takes a checkpoint, from which they go on.
func (e *Engine) Close() error {
	if err := e.checkOpened(); err != nil {
		return err
	}
	defer e.bound.Wait()
	return public(e.inner.Close())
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
func (e *Engine) Start(ctx context.Context, script Script, args ...any) ([]*Query, error) {
	r, err := e.newRequest(parameters{args: args}, script)
	if err != nil {
		return nil, public(err)
	}
	outcome, err := r.start(ctx, r.statements)
	return e.wrap(outcome.Queries), public(err)
}

// wrap gives each query one Query for as long as it runs.
func (e *Engine) wrap(inner []job.Query) []*Query {
	return plan.Map(inner, func(q job.Query) *Query {
		if !q.Live() && q.Report().Ended {
			return newQuery(q)
		}
		e.mutex.Lock()
		defer e.mutex.Unlock()
		if e.queries[q] == nil {
			e.queries[q] = newQuery(q)
			e.bound.Go(func() {
				<-q.Done()
				e.mutex.Lock()
				defer e.mutex.Unlock()
				delete(e.queries, q)
			})
		}
		return e.queries[q]
	})
}

func isBare(statement ast.Statement) bool {
	insert, ok := statement.(*ast.Insert)
	return ok && insert.Target.Key() == plan.Stdout && insert.To == nil
}

// startSome is Start for SQL that must have a given number of results.
func (e *Engine) startSome(ctx context.Context, sql string, args []any, results int) ([]*Query, error) {
	r, err := e.newRequest(parameters{args: args}, Text(clientsScript, sql))
	if err != nil {
		return nil, public(err)
	}
	if bare, _ := plan.Split(r.statements, isBare); len(bare) != results {
		return nil, public(misuse("the number of bare SELECTs here is %d, not %d", len(bare), results).WithHint("Exec is for none, Query for one, and Start for any number"))
	}
	outcome, err := r.start(ctx, r.statements)
	queries := e.wrap(outcome.Queries)
	for _, q := range queries {
		if err != nil && q.Columns() != nil {
			q.Stop() // No one could read it.
		} else if q.Columns() == nil && (q.Live() || results > 0 || err != nil) {
			e.bound.Go(func() { e.warnOfFailure(q) })
		}
	}
	return queries, public(err)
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
	queries, err := e.startSome(ctx, sql, args, 0)
	if err != nil {
		return err
	}
	return e.awaitFinite(ctx, queries)
}

func (e *Engine) awaitFinite(ctx context.Context, queries []*Query) (err error) {
	_, finite := plan.Split(queries, (*Query).Live)
	for _, q := range finite {
		e.bind(ctx, q)
	}
	for _, q := range finite {
		err = cmp.Or(err, q.Wait())
	}
	return err
}

// Query is Start for SQL that has one bare SELECT, and returns that. The query fails when ctx is done.
func (e *Engine) Query(ctx context.Context, sql string, args ...any) (*Query, error) {
	queries, err := e.startSome(ctx, sql, args, 1)
	if err != nil {
		return nil, err
	}
	query := queries[slices.IndexFunc(queries, func(q *Query) bool { return q.Columns() != nil })]
	e.bind(ctx, query)
	return query, nil
}

func (e *Engine) bind(ctx context.Context, q *Query) {
	if ctx.Done() == nil || q.ended() {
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

func (e *Engine) check(ctx context.Context, script Script, given parameters) (*planner.Plan, error) {
	r, err := e.newRequest(given, script)
	if err != nil {
		return nil, public(err)
	}
	checked, err := r.check(ctx, r.statements)
	return checked, public(err)
}

// Stream returns the way to insert into a stream that has no SOURCE. Ctx bounds only the call.
func (e *Engine) Stream(ctx context.Context, name string) (*Stream, error) {
	inner, err := e.stream(ctx, name)
	if err != nil {
		return nil, public(err)
	}
	return newStream(inner), nil
}

func (e *Engine) stream(ctx context.Context, name string) (job.Stream, error) {
	// Planning a query on the stream binds it, along with all that feeds it.
	r, err := e.newRequest(parameters{}, Text(clientsScript, "SUBSCRIBE "+ast.Quoted(cmp.Or(name, " "))))
	if err != nil {
		return nil, err
	}
	if entry, _ := e.Catalog().Lookup(name); entry.Kind != catalog.Stream {
		streams, _ := plan.Split(e.Catalog().Entries(), func(e catalog.Entry) bool { return e.Kind == catalog.Stream })
		return nil, diag.UnknownRelation.Errorf(diag.Pos{}, "there is no stream %s", diag.Excerpt(name)).
			WithHint("%s", diag.DidYouMean(name, plan.Map(streams, func(e catalog.Entry) string { return e.Name })))
	}
	return e.inner.Stream(ctx, r.planning(ctx, r.statements, false))
}

// Sync waits until each Live query has taken all that was inserted before the call, and its results
// are Ready. Meanwhile results pile up without holding a query back, so no one need be reading them, and
// rows that are inserted later wait.
func (e *Engine) Sync(ctx context.Context) error {
	if err := e.checkOpened(); err != nil {
		return err
	}
	return public(e.inner.Sync(ctx))
}

// Queries returns those that have not ended, oldest first.
func (e *Engine) Queries() []*Query {
	if e.inner == nil {
		return nil
	}
	return e.wrap(e.inner.Queries())
}

// Catalog returns a copy of the declarations.
func (e *Engine) Catalog() *catalog.Catalog {
	if e.inner == nil {
		return catalog.New()
	}
	return new(opaque.Seal[catalog.Catalog](e.inner.Names()))
}
