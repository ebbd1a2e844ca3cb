package exec

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/contract/tables"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/uda"
)

// engine keeps what outlasts a script: tables, the streams that rows are pushed into, and running
// queries. Each query is a run of its own, on a goroutine of its own.
type engine struct {
	settings *job.Settings
	ctx      context.Context
	cancel   context.CancelCauseFunc

	tables  tables.Machine
	turn    chan struct{} // holds a token while some run uses the tables
	lasting map[diag.Pos]*plan.Table
	loaded  []*plan.Table // all that may have rows; it belongs to the turn

	// These two are by where the stream is declared, since each script binds a stream anew.
	hubs map[diag.Pos]*source.Hub
	fed  map[diag.Pos][]diag.Pos // the statements that have been started to feed it

	mutex   sync.Mutex
	running []*running
	lastID  int
}

// errStopped is the cause of a query's end that is no failure.
var errStopped = errors.New("stopped")

// Open returns an engine with no tables and no queries. The settings may change between calls.
func Open(settings *job.Settings) job.Engine {
	settings.Stdout = &sharedWriter{to: settings.Stdout}
	e := &engine{
		settings: settings, tables: uda.New(tables.Host{}), turn: make(chan struct{}, 1),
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

func (e *engine) all() []*running {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return slices.Clone(e.running)
}

func (e *engine) number(q *running) {
	if !q.isIngest {
		e.lastID++
		q.id = e.lastID
	}
}

func (e *engine) launch(q *running) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.running = append(e.running, q)
	go q.loop()
}

func (e *engine) retire(q *running) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.running = slices.DeleteFunc(e.running, func(other *running) bool { return other == q })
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

// Sync asks each live query to catch up, after those that feed it have.
func (e *engine) Sync(ctx context.Context) error {
	live, _ := plan.Split(e.all(), (*running).Live)
	for _, q := range live {
		defer q.results.lift()()
	}
	for len(live) > 0 {
		fed := map[*source.Hub]bool{}
		for _, q := range live {
			fed[q.target] = true
		}
		var first []*running
		live, first = plan.Split(live, func(q *running) bool {
			return slices.ContainsFunc(q.reads, func(hub *source.Hub) bool { return fed[hub] })
		})
		if first == nil { // Replaced views have left a cycle among the queries.
			live, first = nil, live
		}
		for i, caughtUp := range plan.Map(first, (*running).sync) {
			select {
			case <-caughtUp:
			case <-first[i].done:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
	}
	return nil
}

func (e *engine) Close() (err error) {
	all := e.all()
	e.cancel(errStopped)
	for _, q := range all {
		<-q.done
		err = cmp.Or(err, q.closing)
	}
	for _, hub := range e.hubs {
		hub.Fail(job.ErrClosed)
	}
	return err
}
