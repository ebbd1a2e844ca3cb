// Package exec runs a planned script: first its statements on tables, then all of its continuous
// queries together. It also has the engine that runs one script after another, whose queries start
// and stop apart.
//
// One goroutine drives the operators, so the output depends on nothing but the script and the input.
// Sources decode ahead of it, keyed operators work beside it, and sinks encode behind it, on goroutines
// of their own.
//
// The package is a stage of the engine, not a library: use it through package streamsql.
package exec

import (
	"cmp"
	"context"
	"io"
	"slices"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/operator"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/contract/tables"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/uda"
)

// run is one run of a script.
type run struct {
	job.Settings
	script *plan.Script
	env    *flow.Env
	stats  job.Stats

	machine tables.Machine
	inputs  map[*plan.Stream]*input // the streams that queries read
	loads   map[*plan.Statement]func() (rows int)
	files   map[*plan.Table]tableRows // those that are streamed, until they are
	origin  vector.Origin             // of the statement on tables that is running
	drivers []*driver
	outputs outputs

	live         bool // some source never ends
	followsClock bool // time may move without input
	waker        *source.Waker
	opened       []io.Closer
	positions    []connector.Positioned // nil for a source that cannot tell
	roots        []*flow.Outlet         // of each query
	operators    []operator.Running     // likewise
	gates        map[gateKey]*gate
	watched      time.Time
	piece        *job.Piece // the part of a source that it reads, as a stage of a distributed plan
	engineShare
	checkpointer
	trial

	unreported []*flow.BadRow
	rejected   *vector.Batch             // one line of the rejects
	skipped    [2]map[vector.Origin]bool // the rows that were counted lately, newest first
}

// engineShare is what a run shares with the engine that it is part of. It is zero for a run by itself.
type engineShare struct {
	shared   tables.Machine // has the global tables
	hubs     map[*plan.Stream]*source.Hub
	captured map[writerKey]*results               // the outputs that go to the host, and not to a sink
	given    map[*plan.Node]*int64                // the rows that each operator of a result on tables has given
	give     func(*plan.Statement, []types.Value) // takes the rows that statements give streams
}

func newRun(ctx context.Context, script *plan.Script, settings job.Settings) *run {
	r := &run{Settings: settings, script: script, waker: source.NewWaker(ctx), checkpointer: checkpointer{interrupt: ctx}}
	r.env = &flow.Env{Context: ctx, BatchSize: settings.BatchSize, MaxMemory: settings.MaxMemory, Ceiling: plan.Forever, Aside: func(wait func()) { wait() }, Spawn: r.waker.Go}
	if settings.StopAtEnd {
		r.env.Ceiling = plan.MinTime
	}
	return r
}

// Check reports what is wrong with the script's sources and sinks, without touching them.
func Check(script *plan.Script, settings job.Settings) error {
	return diag.CatchAbort((&run{Settings: settings, script: script, env: &flow.Env{}}).check)
}

// Run runs a script until its inputs end, something fails or ctx is done. In each case, the output
// that was complete by then is written.
func Run(ctx context.Context, script *plan.Script, settings job.Settings) (_ job.Stats, err error) {
	derive := context.WithCancel
	if settings.State != "" {
		derive = outlasting
	}
	own, cancel := derive(ctx)
	defer cancel()
	r := newRun(own, script, settings)
	r.interrupt = ctx
	func() {
		defer func() { err = cmp.Or(err, r.close()) }()
		if err = diag.CatchAbort(r.runToEnd); err == nil || ctx.Err() != nil {
			err = cmp.Or(diag.CatchAbort(r.acceptTrial), err)
		}
		err = cmp.Or(err, diag.CatchAbort(r.reportSkipped))
		r.env.Measure()
	}()
	// The counts are final only now, since closing a sink may show that rows did not reach it.
	if r.Watch != nil && r.env.OnPoll != nil {
		r.Watch(r.status())
	}
	return r.counts(), err
}

func (r *run) runToEnd() {
	if r.check(); r.State != "" && r.openStore() {
		return
	}
	r.beginTrial()
	r.open()
	r.startWatching()
	r.scheduleFirst()
	for !r.finished() {
		if moved := r.step(); !moved && !r.outputs.complete() {
			r.wait(watchEvery)
		}
		if r.store != nil {
			r.betweenRounds()
		}
	}
	if r.store != nil {
		r.finishStore()
	}
}

// open does all that comes between the check and the first row of a stream.
func (r *run) open() {
	host := r.tableHost(r.emitFromSetup)
	if r.shared == nil {
		r.machine = uda.New(host)
	} else {
		host.Undo = true // The tables outlast a statement that fails.
		r.machine = r.shared.Fork(host)
	}
	r.env.TrackStore("the storage of the script's tables", "keep fewer rows in tables, read a large file with CREATE STREAM … SOURCE",
		func() int64 { return r.machine.Bytes() + r.machine.GlobalBytes() })
	// Sinks are opened last, so that a missing file or a refused checkpoint leaves an earlier result as it is.
	r.restoring(r.restoreTables)
	loadTables := r.openTables()
	r.openInputs()
	r.planSinks()
	r.restoring(r.resumeSinks)
	r.connect()
	r.restoring(r.restoreState)
	r.openSinks()
	loadTables()
	r.setUp()
	r.restoring(r.resume)
	r.from = checkpoint.Scope{}
}

func must(err error) {
	if err != nil {
		panic(flow.Abort{Err: err})
	}
}

func (r *run) tableHost(emit func(*plan.Statement, []types.Value)) tables.Host {
	return tables.Host{Emit: emit, Poll: r.env.Poll, Undo: r.Skip, MaxRecursion: r.MaxRecursion, Counts: r.given, ScanFile: r.scanFile}
}

// connect builds the queries, and joins them to each other, to their sinks and to their sources.
func (r *run) connect() {
	r.outputs.planMergers()
	r.gates = map[gateKey]*gate{}
	r.roots = plan.Map(r.script.Queries, func(query *plan.Query) *flow.Outlet {
		built := operator.Build(operator.Host{
			Env: r.env, Workers: r.Workers, Tables: r.machine, Limits: r.tableHost(nil),
			Input:   func(stream *plan.Stream) operator.Input { return r.inputOf(query, stream) },
			Printer: func() flow.Operator { return r.outputs.printer(query) },
		}, query)
		r.operators = append(r.operators, built)
		r.outputs.attach(query, built.Root)
		return built.Root
	})
	for _, stream := range r.script.Streams {
		if in := r.inputs[stream]; in != nil {
			r.drivers = append(r.drivers, in.connect(r.script.Queries, r.roots)...)
		}
	}
	if r.live {
		r.findPeers()
	}
}

func (r *run) close() error {
	r.waker.Stop()
	for _, source := range slices.Backward(r.opened) {
		_ = source.Close() // Whatever was read from it has been checked.
	}
	err := diag.CatchAbort(r.awaitStored)
	err = cmp.Or(err, r.outputs.close())
	if r.store != nil {
		err = cmp.Or(err, r.store.Close())
	}
	return err
}
