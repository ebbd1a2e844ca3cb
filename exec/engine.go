package exec

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/streamsql/streamsql/exec/internal/dataflow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// engine keeps what outlasts a script: tables, the streams that rows are pushed into, and running
// queries. Each query is a job of its graph.
type engine struct {
	settings *job.Settings
	ctx      context.Context
	cancel   context.CancelCauseFunc

	graph   *dataflow.Graph
	cuts    atomic.Int32 // that are being waited for
	lasting map[diag.Pos]*plan.Table
	loaded  []*plan.Table // all that may have rows

	// These two are by where the stream is declared, since each script binds a stream anew.
	hubs map[diag.Pos]*source.Hub
	fed  map[diag.Pos][]diag.Pos // the statements that have been started to feed it

	mutex   sync.Mutex
	running []*query
	lastID  int
}

// errStopped is the cause of a query's end that is no failure.
var errStopped = errors.New("stopped")

// Open returns an engine with no tables and no queries. The settings may change between calls.
func Open(settings *job.Settings) job.Engine {
	settings.Stdout = &sharedWriter{to: settings.Stdout}
	e := &engine{
		settings: settings, graph: dataflow.NewGraph(*settings),
		lasting: map[diag.Pos]*plan.Table{}, hubs: map[diag.Pos]*source.Hub{}, fed: map[diag.Pos][]diag.Pos{},
	}
	e.ctx, e.cancel = context.WithCancelCause(context.Background())
	return e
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

func (e *engine) all() []*query {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return slices.Clone(e.running)
}

func (e *engine) number(q *query) {
	if !q.isIngest {
		e.lastID++
		q.id = e.lastID
	}
}

func (e *engine) launch(queries []*query) {
	if len(queries) == 0 {
		return
	}
	e.mutex.Lock()
	e.running = append(e.running, queries...)
	e.mutex.Unlock()
	e.graph.Join(plan.Map(queries, func(q *query) *dataflow.Job { return q.job })...)
}

func (e *engine) retire(q *query) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.running = slices.DeleteFunc(e.running, func(other *query) bool { return other == q })
}

func (e *engine) Stream(script *plan.Script, stream *plan.Stream) (_ job.Stream, err error) {
	var hub *source.Hub
	err = diag.CatchAbort(func() {
		hub = e.newRoutes(script).direct(stream, diag.Pos{})
		hub.Claim()
	})
	return hub, err
}

func (e *engine) Room(script *plan.Script) <-chan struct{} {
	for _, statement := range script.Setup {
		if statement.Action != plan.Feed || e.hubs[statement.Stream.Pos] == nil {
			continue
		}
		if room := e.hubs[statement.Stream.Pos].Room(); room != nil {
			return room
		}
	}
	return nil
}

func (e *engine) Sync(ctx context.Context) error { return e.cut(ctx, nil) }

// cut is dataflow.Graph.Cut, during which no live query is held back by its unread results.
func (e *engine) cut(ctx context.Context, holder *dataflow.Job) error {
	defer e.liftLimits()()
	return e.graph.Cut(ctx, holder)
}

// liftLimits lets live queries go on however many of their results are unread, until restore is called.
func (e *engine) liftLimits() (restore func()) {
	e.cuts.Add(1)
	for _, q := range e.all() {
		q.results.makeRoom()
	}
	return func() { e.cuts.Add(-1) }
}

// dropHub forgets the hub of the stream that is declared at a place, if it has one.
func (e *engine) dropHub(pos diag.Pos) {
	if hub := e.hubs[pos]; hub != nil {
		e.graph.Drop(hub, diag.Errorf(diag.Pos{}, "the stream %s has been dropped or replaced", hub.Name).WithHint("ask the engine for it again"))
	}
	delete(e.hubs, pos)
	delete(e.fed, pos)
}

func (e *engine) Close() (err error) {
	all := e.all()
	e.cancel(errStopped)
	for _, q := range all {
		<-q.done
		err = cmp.Or(err, q.closing)
	}
	for _, hub := range e.hubs {
		e.graph.Drop(hub, job.ErrClosed)
	}
	e.graph.Wait()
	return err
}
