// Package exec runs a planned script: first its statements on tables, then all of its continuous
// queries together. Package engine runs one script after another, whose queries start
// and stop apart. Both only decide what the jobs of a graph are: package dataflow runs them, durable keeps their
// state across a crash, and stage serves a distributed runner.
//
// The package is a stage of the engine, not a library: use it through package streamsql.
package exec

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/streamsql/streamsql/exec/internal/dataflow"
	"github.com/streamsql/streamsql/exec/internal/durable"
	"github.com/streamsql/streamsql/exec/internal/engine"
	"github.com/streamsql/streamsql/exec/internal/stage"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Check reports what is wrong with the script's sources and sinks, without touching them.
func Check(script *plan.Script, settings job.Settings) error {
	return diag.CatchAbort(func() { (&dataflow.Endpoints{Settings: settings, Script: script}).Check(false) })
}

// An interrupted run has this long to take in what it has received, and to store a checkpoint, before it is stopped where it is.
const grace = 5 * time.Second

// Run runs a script until its inputs end, something fails or ctx is done. In each case, the output
// that was complete by then is written.
func Run(ctx context.Context, script *plan.Script, settings job.Settings) (_ job.Stats, err error) {
	own, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancel(nil)
	var isPatient atomic.Bool
	isPatient.Store(settings.State != "")
	defer context.AfterFunc(ctx, func() {
		if isPatient.Load() {
			select {
			case <-time.After(grace):
			case <-own.Done():
			}
		}
		cancel(context.Cause(ctx))
	})()
	graph, ended := dataflow.NewGraph(settings), make(chan error, 1)
	j := graph.NewJob(own, script, settings)
	j.Interrupt, j.Restless = ctx, settings.Watch != nil || settings.State != ""
	j.Outputs.Isolated = settings.State == "" // A later checkpoint would pass rows that the sink never got.
	j.Ended = func(cause, closing error) {
		if j.Outputs.Failure != nil && (ctx.Err() != nil || errors.Is(cause, syscall.EPIPE)) {
			cause = nil // A wish to stop must not hide that rows were lost.
		}
		ended <- cmp.Or(cause, j.Outputs.Failure, closing)
	}
	if settings.Watch != nil {
		j.Report = func() { settings.Watch(j.Status()) }
	}
	isOpen := false
	err = j.Do(own, func() {
		if j.Check(); j.Listens() { // A client may send rows before the job is open.
			isPatient.Store(true)
		}
		if settings.State == "" || !durable.Attach(j) {
			j.Open()
			isOpen = true
		}
	})
	if err == nil && isOpen {
		isPatient.Store(settings.State != "" || j.StopsGently())
		graph.Join(nil, j)
	} else {
		j.End(err)
	}
	err = <-ended
	graph.Wait()
	// The counts are final only now, since closing a sink may show that rows did not reach it.
	if isOpen && j.Report != nil {
		j.Report()
	}
	return j.Counts(), err
}

// Open returns an engine as its state folder has it, or else with no tables and no queries.
func Open(settings job.Settings, restorer job.Restorer) (job.Engine, error) {
	return engine.Open(settings, restorer)
}

// Distribute cuts a script into stages, or says why it can run only on one machine.
func Distribute(script *plan.Script, settings job.Settings) (job.Distributed, error) {
	return stage.Distribute(script, settings)
}

// OpenState must come before the planning of a script whose settings have a State. See durable.Open.
func OpenState(settings *job.Settings, statements []ast.Statement, planner durable.Planner) (*plan.Register, error) {
	return durable.Open(settings, statements, planner)
}
