package exec

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// running is a query of an engine: a run, and what other goroutines may know of it.
type running struct {
	engine   *engine
	query    *plan.Query
	id       int
	live     bool
	isIngest bool // it only moves a source's rows into a hub, and is shown to no one

	hubs    map[*plan.Stream]*source.Hub
	reads   []*source.Hub
	target  *source.Hub // may be nil
	tables  []*plan.Table
	results *results
	waker   *source.Waker
	cancel  context.CancelCauseFunc

	// These belong to the goroutine that runs it.
	run        *run
	producer   *source.Producer // into the target
	usesTables bool
	hasTurn    bool
	reported   time.Time

	mutex  sync.Mutex
	report job.Report
	syncs  []chan struct{}

	done         chan struct{}
	err, closing error // once done; closing is that of its sinks
}

func (e *engine) newRunning(script *plan.Script, query *plan.Query) *running {
	ctx, cancel := context.WithCancelCause(e.ctx)
	r := newRun(ctx, script, e.settingsFor(script))
	q := &running{
		engine: e, query: query, run: r, waker: r.waker, cancel: cancel, done: make(chan struct{}),
		tables: script.Earlier, usesTables: len(script.Tables)+len(script.Earlier) > 0, results: newResults(nil, nil),
	}
	if q.usesTables {
		r.shared = e.tables
	}
	r.env.Aside = q.aside
	return q
}

// attend does work for a caller, whose ctx may stop it.
func (q *running) attend(ctx context.Context, work func()) error {
	stop := context.AfterFunc(ctx, func() { q.cancel(context.Cause(ctx)) })
	err := q.withTables(work)
	if !stop() {
		return context.Cause(ctx)
	}
	return err
}

func (q *running) withTables(work func()) (err error) {
	defer diag.Contain(&err)
	defer q.yieldTurn()
	err = diag.CatchAbort(func() {
		q.takeTurn()
		work()
	})
	if q.hasTurn || !q.usesTables {
		q.run.env.Measure()
	}
	return err
}

func (q *running) takeTurn() {
	if q.usesTables {
		select {
		case q.engine.turn <- struct{}{}:
			q.hasTurn = true
		case <-q.run.env.Context.Done():
			must(context.Cause(q.run.env.Context))
		}
	}
}

func (q *running) yieldTurn() {
	if q.hasTurn {
		q.hasTurn = false
		<-q.engine.turn
	}
}

// aside lets other queries use the tables while this one waits. It is never called inside a transaction.
func (q *running) aside(wait func()) {
	q.publishLately()
	q.yieldTurn()
	wait()
	q.takeTurn()
}

func (q *running) open() {
	r := q.run
	r.env.Profile = new(flow.Profile)
	if q.query.Sink == plan.Stdout {
		q.results = newResults(q.query.Root.Columns.Kinds(), r.env)
		r.captured = map[writerKey]*results{{q.query, nil}: q.results}
	}
	r.check()
	r.open()
	q.live, r.env.OnPoll = r.live, q.publishLately
	if q.target != nil {
		q.feedTarget()
	}
	q.publish()
}

func (q *running) feedTarget() {
	r, stream := q.run, q.query.Stream
	producer, err := q.target.Join(r.env)
	must(err)
	q.producer, r.opened = producer, append(r.opened, producer)
	root := r.roots[slices.Index(r.script.Queries, q.query)]
	if q.isIngest || stream.Timing == plan.ByFeeders {
		root.Connect(producer)
		return
	}
	whole := source.Whole(r.env, stream, r.Now)
	timed := flow.NewOutlet(r.env, whole.Kinds, r.BatchSize)
	timed.Connect(producer)
	root.Connect(whole.Retimed(timed, q.query.KeepsTime))
	r.followsClock = r.followsClock || stream.Timing == plan.ByWallClock
}

func (q *running) loop() {
	r := q.run
	var syncs []chan struct{}
	err := q.withTables(func() {
		for !r.finished() {
			if syncs == nil {
				syncs = q.acceptSyncs()
			}
			switch moved := r.step(); {
			case r.outputs.complete():
			case syncs != nil && !slices.ContainsFunc(r.drivers, (*driver).lags):
				if r.flush(); r.env.Failure != nil || r.outputs.complete() {
					continue // The query ends, and that ends the wait.
				}
				q.publish()
				for _, caughtUp := range syncs {
					close(caughtUp)
				}
				syncs = nil
			case !moved && syncs == nil:
				q.sleep()
			}
			q.aside(func() {})
		}
	})
	if q.isIngest && err != nil {
		q.target.Fail(err)
	} else if q.producer != nil && q.unlessStopped(err) != nil {
		q.producer.Fail(err)
	}
	q.finish(err)
}

// sleep waits for input. It costs nothing while there is none, once the report is up to date.
func (q *running) sleep() {
	if woken := q.run.wait(watchEvery); !woken && !q.run.followsClock {
		q.publish()
		q.run.wait(0)
	}
}

// sync returns a channel that is closed once the query has taken all that its hubs have now.
func (q *running) sync() <-chan struct{} {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.syncs = append(q.syncs, make(chan struct{}))
	q.waker.Wake()
	return q.syncs[len(q.syncs)-1]
}

func (q *running) acceptSyncs() (syncs []chan struct{}) {
	q.mutex.Lock()
	syncs, q.syncs = q.syncs, nil
	q.mutex.Unlock()
	for _, d := range q.run.drivers {
		if subscription, ok := d.feed.(*source.Subscription); ok && syncs != nil {
			subscription.Mark()
		}
	}
	return syncs
}

// lags reports whether the driver has rows still to give that a Sync must wait for.
func (d *driver) lags() bool {
	if subscription, ok := d.feed.(*source.Subscription); ok {
		return !d.ended && !subscription.CaughtUp()
	}
	return !d.ended && !d.endless && !d.waiting && d.isAwaited()
}

// finish closes the run, and lets go of its state.
func (q *running) finish(err error) {
	r := q.run
	defer func() {
		q.run = nil
		q.cancel(errStopped)
		q.engine.retire(q)
		close(q.done)
		q.results.end()
	}()
	defer diag.Contain(&q.err)
	q.closing = q.unlessStopped(cmp.Or(diag.CatchAbort(r.reportSkipped), r.close()))
	q.err = cmp.Or(q.unlessStopped(err), q.closing)
	report := q.measure()
	report.Ended, report.Due, report.StateBytes, report.WaitsFor = true, plan.Forever, 0, ""
	q.setReport(report)
}

// unlessStopped drops an error that only says that the query was stopped.
func (q *running) unlessStopped(err error) error {
	if errors.Is(err, errStopped) || errors.Is(err, context.Canceled) && errors.Is(context.Cause(q.run.env.Context), errStopped) {
		return nil
	}
	return err
}

func (q *running) publishLately() {
	if time.Since(q.reported) >= watchEvery {
		q.publish()
	}
}

func (q *running) publish() {
	q.reported = time.Now()
	q.run.env.Measure()
	q.setReport(q.measure())
}

func (q *running) setReport(report job.Report) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.report = report
}

func (q *running) measure() job.Report {
	r := q.run
	report := job.Report{Stats: r.counts(), Progress: plan.Forever, Due: r.env.Due()}
	if len(r.roots) == 0 {
		return report
	}
	report.QueryStatus = r.queryStatus(slices.Index(r.script.Queries, q.query), 0)
	for _, size := range r.env.StateByQuery() {
		report.StateBytes += size
	}
	for _, stream := range q.query.Inputs {
		if in := r.inputs[stream]; !in.Ended() {
			report.Progress = min(report.Progress, in.Reached())
		}
	}
	for _, d := range r.drivers {
		if subscription, ok := d.feed.(*source.Subscription); ok {
			report.Due = min(report.Due, subscription.Due())
		}
	}
	for node, out := range r.operators[slices.Index(r.script.Queries, q.query)].Outlets {
		status := job.OperatorStatus{Node: node, Rows: out.Sent, Time: out.Spent}
		for _, d := range r.drivers {
			if scan, ok := node.Op.(*plan.Scan); ok && scan.Stream == d.stream {
				status.Time += d.out.Spent
			}
		}
		report.Operators = append(report.Operators, status)
	}
	return report
}

func (q *running) ID() int                            { return q.id }
func (q *running) Live() bool                         { return q.live }
func (q *running) Plan() *plan.Query                  { return q.query }
func (q *running) Take(wait bool) *vector.Batch       { return q.results.take(wait) }
func (q *running) Return(b *vector.Batch, unread int) { q.results.giveBack(b, unread) }
func (q *running) Done() <-chan struct{}              { return q.done }
func (q *running) Err() error                         { return q.err }

func (q *running) Report() job.Report {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return q.report
}

func (q *running) Stop(cause error) {
	q.cancel(cmp.Or(cause, errStopped))
	<-q.done
}
