package engine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/streamsql/streamsql/exec/internal/dataflow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/contract/tables"
	"github.com/streamsql/streamsql/internal/format/rejects"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
)

// engine implements job.Engine.
type engine struct {
	settings job.Settings
	ctx      context.Context // done once it is closing
	cancel   context.CancelCauseFunc
	graph    *dataflow.Graph
	folder   *folder // nil unless it has a state folder

	jobs     context.Context // outlasts ctx, for the last checkpoint
	stopJobs context.CancelCauseFunc
	calls    sync.RWMutex  // is shared by the calls in progress
	cuts     atomic.Int32  // that are being waited for
	blocked  sync.Map      // has the results that hold their queries back
	waiting  atomic.Int64  // bytes, in transactions
	turn     chan struct{} // holds a token while someone changes the next group, which takes the mutex too
	loaded   []*plan.Table // all that may have rows; it belongs to the turn

	mutex   sync.Mutex
	names   *schema.Catalog
	lasting map[diag.Pos]*plan.Table
	hubs    map[diag.Pos]*source.Hub // by where the stream is declared, since each script binds a stream anew
	stored  map[key]*query           // those that run or belong to a declaration, but for the ones that the host reads

	running  map[*query]struct{}
	failures []*query // the latest that belong to no declaration
	lastID   int
	keys     keys
	recent   recentRejects
}

// errStopped is the cause of a query's end that is no failure.
var errStopped = errors.New("stopped")

// errStale ends an attempt at a script whose catalog has changed since it was planned.
var errStale = errors.New("the catalog has changed")

// Open returns an engine as its state folder has it, or else with no tables and no queries.
func Open(settings job.Settings, restorer job.Restorer) (_ job.Engine, err error) {
	e := &engine{
		graph: dataflow.NewGraph(settings), turn: make(chan struct{}, 1), names: &schema.Catalog{Now: settings.Now},
		lasting: map[diag.Pos]*plan.Table{}, hubs: map[diag.Pos]*source.Hub{}, stored: map[key]*query{}, running: map[*query]struct{}{},
	}
	settings.Stdout, settings.Recent = &sharedWriter{to: settings.Stdout}, func(records []rejects.Record) { e.recent.add(records, settings.Now()) }
	e.settings = settings
	e.ctx, e.cancel = context.WithCancelCause(context.Background())
	e.jobs, e.stopJobs = context.WithCancelCause(context.Background())
	if settings.State != "" {
		if err := e.recover(restorer); err != nil {
			_ = e.Close()
			return nil, err
		}
	}
	return e, nil
}

type sharedWriter struct {
	sync.Mutex
	to io.Writer
}

func (w *sharedWriter) Write(p []byte) (int, error) {
	w.Lock()
	defer w.Unlock()
	return w.to.Write(p)
}

// call does work, which may abort, with a context that also ends when the engine closes.
func (e *engine) call(ctx context.Context, work func(context.Context)) (err error) {
	e.calls.RLock()
	defer e.calls.RUnlock()
	if err := cmp.Or(context.Cause(e.ctx), context.Cause(ctx)); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(e.ctx, func() { cancel(job.ErrClosed) })()
	defer diag.Contain(&err)
	return diag.CatchAbort(func() { work(ctx) })
}

// takeTurn aborts if ctx is done first.
func (e *engine) takeTurn(ctx context.Context) (yield func()) {
	select {
	case e.turn <- struct{}{}:
	case <-ctx.Done():
		diag.Must(context.Cause(ctx))
	}
	return sync.OnceFunc(func() { <-e.turn })
}

func (e *engine) Err() error { return context.Cause(e.ctx) }

func (e *engine) Names() *schema.Catalog {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return e.names
}

// withStanding returns the catalog along with the queries that a state folder keeps beside it.
func (e *engine) withStanding() *schema.Catalog {
	names := e.Names().Clone()
	for _, q := range e.storedQueries() {
		if insert, ok := q.source.(*ast.Insert); ok && e.folder != nil && q.target == nil {
			names.Standing = append(names.Standing, insert)
		}
	}
	return names
}

func (e *engine) Statements() []ast.Statement { return e.withStanding().Statements() }

func (e *engine) hubAt(pos diag.Pos) *source.Hub {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return e.hubs[pos]
}

func (e *engine) allHubs() []*source.Hub {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	places := slices.SortedFunc(maps.Keys(e.hubs), func(a, b diag.Pos) int { return cmp.Compare(a.Serial(), b.Serial()) })
	return plan.Map(places, func(pos diag.Pos) *source.Hub { return e.hubs[pos] })
}

func byID(a, b *query) int {
	return cmp.Or(cmp.Compare(a.id, b.id), cmp.Compare(a.key.serial, b.key.serial))
}

// all returns the queries that are running, oldest first.
func (e *engine) all() []*query {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return slices.SortedFunc(maps.Keys(e.running), byID)
}

func (e *engine) storedQueries() []*query {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return slices.SortedFunc(maps.Values(e.stored), byID)
}

func (e *engine) storedAt(k key) *query {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return e.stored[k]
}

// jobOf returns that of a query, or nil unless it is running.
func (e *engine) jobOf(q *query) *dataflow.Job {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if _, runs := e.running[q]; !runs {
		return nil
	}
	return q.job
}

// jobsOf returns those of the running queries for which a test holds.
func (e *engine) jobsOf(test func(*query) bool) (jobs []*dataflow.Job) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	for q := range e.running {
		if test(q) {
			jobs = append(jobs, q.job)
		}
	}
	return jobs
}

func (e *engine) Queries() (shown []job.Query) {
	for _, q := range e.all() {
		if q.key.role != ingests {
			shown = append(shown, q)
		}
	}
	return shown
}

func (e *engine) Sync(ctx context.Context) error {
	return e.call(ctx, func(ctx context.Context) {
		defer e.liftLimits()()
		diag.Must(e.graph.Sync(ctx))
	})
}

// hold is dataflow.Graph.Hold, on the way to which no live query is held back by its unread results. It may abort.
func (e *engine) hold(ctx context.Context, scope dataflow.Scope) *dataflow.Hold {
	if scope.Jobs == nil && scope.Hubs == nil {
		return nil
	}
	defer e.liftLimits()()
	hold, err := e.graph.Hold(ctx, scope)
	diag.Must(err)
	return hold
}

// liftLimits lets live queries go on however many of their results are unread, until restore is called.
func (e *engine) liftLimits() (restore func()) {
	if e.cuts.Add(1) == 1 {
		e.blocked.Range(func(r, _ any) bool {
			r.(*results).makeRoom()
			return true
		})
	}
	return func() { e.cuts.Add(-1) }
}

func (e *engine) Close() (err error) {
	if e.cancel(job.ErrClosed); e.folder != nil {
		e.folder.worker.Wait()
	}
	e.calls.Lock()
	defer e.calls.Unlock()
	all := e.all()
	if e.folder != nil && e.jobs.Err() == nil {
		defer func() { err = cmp.Or(err, e.folder.release()) }()
		err = e.folder.suspend()
	}
	e.stopJobs(errStopped)
	for _, q := range all {
		<-q.done
		err = cmp.Or(err, q.closing)
	}
	for _, hub := range e.allHubs() {
		e.graph.Drop(hub, job.ErrClosed)
	}
	e.graph.Wait()
	return cmp.Or(err, e.graph.WithTables(context.Background(), tables.Machine.ForgetAll))
}
