package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/streamsql/streamsql/exec/internal/dataflow"
	"github.com/streamsql/streamsql/exec/internal/durable"
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// query is a query of an engine: a job of its graph, and what other goroutines may know of that.
type query struct {
	plan      *plan.Query
	id        int
	live      bool
	signature string // of all that its job does

	// These belong to the engine's turn and mutex. They change when its statement is replaced by one that means the same.
	key    key
	source ast.Statement

	hubs       map[*plan.Stream]*source.Hub
	target     *source.Hub // may be nil
	tables     []*plan.Table
	written    []*plan.Table
	pinned     []*plan.Table      // see plan.Query.Pinned
	rules      map[int64][]string // of each query of its job, by the serial of that one's statement
	hasSources bool               // of its own, whose rows no log has
	results    *results
	engine     *engine

	cancel, interrupt func(cause error)
	job               *dataflow.Job   // until it has ended; it belongs to whoever steps it, or holds it
	member            *durable.Member // likewise; nil if its state is never saved
	isLeaving         atomic.Bool     // its end is part of a change that has its own record

	mutex  sync.Mutex
	report job.Report

	done         chan struct{}
	err, closing error // once done; closing is that of its sinks
	wasStopped   bool  // likewise

	obituary [2]string // the name and the text of one that has failed, and whose statement is gone
}

// key is what a query is to the statement that it comes from.
type key struct {
	serial int64 // of the statement's ast.PlaceOf
	role   role
}

type role string

const (
	runs    role = "own"
	copies  role = "sink"   // it writes a stream to its TARGET
	ingests role = "source" // it only moves a source's rows into a hub, and is shown to no one
)

func (k key) String() string { return fmt.Sprint(k.serial, ":", k.role) }

func keyOf(p *plan.Query) key {
	k := key{ast.PlaceOf(p.Source).Serial(), runs}
	if _, isIngest := p.Source.(*ast.Advance); isIngest {
		k.role = ingests
	} else if p.IsCopy() {
		k.role = copies
	}
	return k
}

// isStored reports whether the query runs by itself, and not for the host to read.
func (q *query) isStored() bool { return q.plan.Sink != plan.Stdout }

// isDeclared reports whether the query is part of the catalog, and so stays listed after its end.
func (q *query) isDeclared() bool { return q.target != nil || q.key.role == copies }

// newQuery returns the query that does a task, with a job that is yet to be opened.
func (e *engine) newQuery(t *task, settings job.Settings) *query {
	q := t.query(e)
	if !q.isStored() {
		settings.State = ""
	}
	if t.plan.ReadsOnce {
		settings.StopAtEnd, settings.Fail = isFinal(t.plan), !settings.Skip
	}
	j := e.graph.NewJob(e.jobs, t.script, settings)
	q.job, q.cancel = j, j.Cancel
	j.Interrupt, q.interrupt = context.WithCancelCause(j.Env.Context)
	j.Env.Profile, j.Hubs, j.Target, j.Report = new(flow.Profile), q.hubs, q.target, q.publish
	j.SharesTables, j.ReadsOnce, j.Ingests = len(q.tables) > 0, t.plan.ReadsOnce, q.key.role == ingests
	j.HubSupply, j.Ended = t.supply, q.ended
	return q
}

func isFinal(p *plan.Query) bool {
	root, ok := p.Root.Op.(*plan.ToStream)
	return ok && root.Mode == plan.Final
}

// open opens the query's job, or else ends it.
func (q *query) open(ctx context.Context, origin durable.Origin, then func()) error {
	j, e := q.job, q.engine
	err := j.Do(ctx, func() {
		if !q.isStored() {
			q.capture()
		}
		if j.Check(); q.isStored() && (e.folder != nil || q.isDeclared()) {
			if e.folder != nil {
				origin.Request = e.folder.request
			}
			q.member = durable.Enlist(j, q.plan, origin)
		}
		j.Open()
		then()
	})
	if err != nil {
		q.abandon(err)
		return err
	}
	q.live = j.Live && !j.ReadsOnce
	q.results.liftable, j.Failed = q.live, q.failed
	return nil
}

func (q *query) capture() {
	q.results = newResults(q.plan.Root.Columns.Kinds(), q.job.Env, q.engine)
	q.job.Capture = func(p *plan.Query, statement *plan.Statement) connector.Output {
		if p == q.plan && statement == nil {
			return q.results
		}
		return nil
	}
	if q.plan.Subscribes && len(q.hubs) > 0 {
		q.results.limit, q.results.isRecalling = q.engine.settings.MaxBacklog, q.job.IsRecalling
		for _, hub := range q.hubs {
			if hub.View != nil {
				q.results.limit += 4 * hub.View.Bytes() // Its present rows come all at once.
			}
		}
	}
}

// abandon ends a job that has not joined the graph. What it was to feed is as it was.
func (q *query) abandon(cause error) {
	q.isLeaving.Store(true)
	q.job.Failed = nil
	q.job.End(cause)
}

// failed tells the readers of what the query feeds.
func (q *query) failed(cause error) {
	isStopped := q.unlessStopped(cause) == nil
	switch {
	case q.target == nil || q.isLeaving.Load() || q.engine.jobs.Err() != nil:
	case q.key.role == ingests:
		q.target.Fail(cause)
	case q.target.View != nil: // Its rows would go stale.
		if isStopped {
			cause = fmt.Errorf("the query of %s has been stopped", q.plan.Stream.Name)
		}
		q.job.Producer.Fail(cause)
		q.target.View.Clear()
	case !isStopped:
		q.job.Producer.Fail(cause)
	}
}

func (q *query) publish() {
	q.job.Env.Measure()
	q.setReport(q.job.ReportOn(q.plan))
}

func (q *query) ended(cause, closing error) {
	defer func() {
		q.engine.retire(q)
		close(q.done)
		q.results.end()
	}()
	defer diag.Contain(&q.err)
	q.closing = q.unlessStopped(closing)
	q.err = cmp.Or(q.unlessStopped(cause), q.closing)
	q.wasStopped = cause != nil && q.err == nil
	report := q.job.ReportOn(q.plan)
	report.Ended, report.Due, report.StateBytes, report.SpilledBytes, report.WaitsFor, report.Partitions = true, plan.Forever, 0, 0, "", nil
	q.setReport(report)
}

// retire follows the end of a query.
func (e *engine) retire(q *query) {
	const mostFailures = 100
	e.mutex.Lock()
	_, hasRun := e.running[q]
	delete(e.running, q)
	k, isNews := q.key, hasRun && !q.isLeaving.Load() && e.jobs.Err() == nil
	if !q.isDeclared() && e.stored[k] == q {
		delete(e.stored, k)
	}
	if isNews && q.err != nil && !q.isDeclared() && !errors.Is(q.err, context.Canceled) {
		e.failures = append(e.failures[max(0, len(e.failures)-mostFailures+1):], q)
	}
	q.job, q.member = nil, nil
	e.mutex.Unlock()
	if isNews && q.isStored() && e.folder != nil {
		e.folder.noteEnd(k, q)
	}
}

// unlessStopped drops an error that only says that the query was stopped.
func (q *query) unlessStopped(err error) error {
	if errors.Is(err, errStopped) || errors.Is(err, context.Canceled) && errors.Is(context.Cause(q.job.Env.Context), errStopped) {
		return nil
	}
	return err
}

func (q *query) setReport(report job.Report) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.report = report
}

func (q *query) hasEnded() bool {
	select {
	case <-q.done:
		return true
	default:
		return false
	}
}

// status returns the word for how the query is doing, and any error.
func (q *query) status() (word, failure string) {
	switch {
	case !q.hasEnded():
		return "running", ""
	case q.err != nil:
		return "failed", q.err.Error()
	case q.wasStopped:
		return "stopped", ""
	}
	return "ended", ""
}

func (q *query) ID() int                                 { return q.id }
func (q *query) Live() bool                              { return q.live }
func (q *query) Plan() *plan.Query                       { return q.plan }
func (q *query) Take(wait bool) (*vector.Batch, int)     { return q.results.take(wait) }
func (q *query) Return(b *vector.Batch, unread int)      { q.results.giveBack(b, unread) }
func (q *query) Await(ctx context.Context) (bool, error) { return q.results.await(ctx) }
func (q *query) Done() <-chan struct{}                   { return q.done }
func (q *query) Err() error                              { return q.err }

func (q *query) Report() job.Report {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return q.report
}

func (q *query) Finish(ctx context.Context) error {
	if !q.live || q.hasEnded() {
		q.Stop(nil)
		return nil
	}
	defer q.engine.liftLimits()()
	if err := q.engine.graph.Sync(ctx); err != nil {
		return err
	}
	q.interrupt(errStopped)
	select {
	case <-q.done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (q *query) Stop(cause error) {
	if q.hasEnded() {
		return
	}
	q.cancel(cmp.Or(cause, errStopped))
	if <-q.done; q.isStored() && !q.isLeaving.Load() {
		_ = q.engine.sync() // If that fails, so does the next change.
	}
}

// asEnded makes a query that has no job stand for one that had ended when it was stored.
func (q *query) asEnded(status, failure string) *query {
	if q.wasStopped = status == "stopped"; status == "failed" {
		q.err = errors.New(failure)
	}
	q.report.Ended, q.report.Progress, q.report.Due = true, plan.MinTime, plan.Forever
	close(q.done)
	q.results.end()
	return q
}
