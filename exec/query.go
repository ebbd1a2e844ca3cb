package exec

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/streamsql/streamsql/exec/internal/dataflow"
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// query is a query of an engine: a job of its graph, and what other goroutines may know of that.
type query struct {
	plan     *plan.Query
	id       int
	live     bool
	isIngest bool // it only moves a source's rows into a hub, and is shown to no one

	hubs              map[*plan.Stream]*source.Hub
	target            *source.Hub // may be nil
	tables            []*plan.Table
	results           *results
	cancel, interrupt func(cause error)
	engine            *engine
	job               *dataflow.Job // until it has ended; it belongs to whoever steps it

	mutex  sync.Mutex
	report job.Report

	done         chan struct{}
	err, closing error // once done; closing is that of its sinks
}

// newQuery returns the job that runs a script for the sake of one query, or with none, for its statements on tables.
func (e *engine) newQuery(script *plan.Script, p *plan.Query) *query {
	j := e.graph.NewJob(e.ctx, script, e.settingsFor(script))
	q := &query{plan: p, job: j, cancel: j.Cancel, engine: e, done: make(chan struct{}), tables: script.Earlier, results: newResults(nil, nil)}
	j.Interrupt, q.interrupt = context.WithCancelCause(j.Env.Context)
	j.SharesTables = len(script.Tables)+len(script.Earlier) > 0
	j.Ended = func(cause, closing error) {
		defer func() {
			q.job = nil
			e.retire(q)
			close(q.done)
			q.results.end()
		}()
		q.finish(cause, closing)
	}
	return q
}

func (q *query) open() {
	j := q.job
	j.Env.Profile, j.Hubs, j.Target, j.Report = new(flow.Profile), q.hubs, q.target, q.publish
	if q.plan.Sink == plan.Stdout {
		q.results = newResults(q.plan.Root.Columns.Kinds(), j.Env)
		j.Capture = func(p *plan.Query, statement *plan.Statement) connector.Output {
			if p == q.plan && statement == nil {
				return q.results
			}
			return nil
		}
	}
	j.Check()
	j.Open()
	if q.live = j.Live; q.target == nil {
		return
	}
	producer := j.Feed(q.plan, q.isIngest || q.plan.Stream.Timing == plan.ByFeeders)
	j.Failed = func(cause error) {
		switch {
		case q.isIngest:
			q.target.Fail(cause)
		case q.unlessStopped(cause) != nil:
			producer.Fail(cause)
		}
	}
}

func (q *query) publish() {
	q.job.Env.Measure()
	q.setReport(q.job.ReportOn(q.plan))
}

func (q *query) finish(cause, closing error) {
	defer diag.Contain(&q.err)
	q.closing = q.unlessStopped(closing)
	q.err = cmp.Or(q.unlessStopped(cause), q.closing)
	report := q.job.ReportOn(q.plan)
	report.Ended, report.Due, report.StateBytes, report.WaitsFor = true, plan.Forever, 0, ""
	q.setReport(report)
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

func (q *query) ID() int                            { return q.id }
func (q *query) Live() bool                         { return q.live }
func (q *query) Plan() *plan.Query                  { return q.plan }
func (q *query) Take(wait bool) *vector.Batch       { return q.results.take(wait) }
func (q *query) Return(b *vector.Batch, unread int) { q.results.giveBack(b, unread) }
func (q *query) Done() <-chan struct{}              { return q.done }
func (q *query) Err() error                         { return q.err }

func (q *query) Report() job.Report {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return q.report
}

func (q *query) Finish(ctx context.Context) error {
	if !q.live {
		q.Stop(nil)
		return nil
	}
	defer q.engine.liftLimits()()
	if err := q.engine.graph.Cut(ctx, nil); err != nil {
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
	q.cancel(cmp.Or(cause, errStopped))
	<-q.done
}
