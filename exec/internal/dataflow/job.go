package dataflow

import (
	"context"
	"io"
	"iter"
	"slices"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/tee"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/contract/tables"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/uda"
)

// Job is some queries that succeed or fail together, with their sources and sinks. It is for one goroutine at a
// time: that of its maker until it joins a graph, and then whichever steps it.
type Job struct {
	Endpoints
	Links
	Env   *flow.Env
	Waker *source.Waker
	Stats job.Stats
	Live  bool // some source never ends; known after Check

	// These are there after Open.
	Machine tables.Machine
	Inputs  map[*plan.Stream]*Input // the streams that queries read
	Queries []*Query                // as in the script
	Outputs Outputs
	// Producer is that of the Target, and Fed gives its rows their instants, unless they have them.
	Producer *source.Producer
	Fed      *source.Stream
	// Changed counts the rows that statements on tables have inserted, updated or deleted.
	Changed int64

	loader    loader
	scheduler scheduler
	rejects   skipper
	trial     trial
	node      node

	ordering       *Ordering
	retimedStreams []*source.Stream
	clockEvery     time.Duration // 0 unless time may move without input
	opened         []io.Closer
	positions      []connector.Positioned // nil for a source that cannot tell
	watched        time.Time
}

// Links ties a job to what lies outside its script. Each is optional, and is set before Open.
type Links struct {
	// Recovery keeps the job's state from one run to the next.
	Recovery Recovery
	// Interrupt asks the job to stop. If the job's own context outlasts it, that first takes in what it has received.
	Interrupt context.Context
	// Piece is the part of a source that the job reads, as a stage of a distributed plan.
	Piece *job.Piece

	// Hubs has the streams that are pushed to the job.
	Hubs map[*plan.Stream]*source.Hub
	// HubSupply is that of their rows.
	HubSupply connector.Supply
	// Recalls has it start with the rows that those have stored, and ReadsOnce has it end after them.
	Recalls, ReadsOnce bool
	// Target is the stream that the job feeds. Ingests says that its query gives the rows of that stream's source, which have their instants.
	Target  *source.Hub
	Ingests bool
	// Mutes keeps the job's rows from the Target, until Producer.Unmute.
	Mutes bool
	// Inherits leaves the sinks that go on from a position unopened, until OpenInherited: another job is still writing to them.
	Inherits bool
	// Present and Keeps are as in a tables.Host, for the statements on tables. Provide gives the rows of a snapshot that is Streamed.
	Present map[*plan.Table]tables.Rows
	Keeps   []*plan.Table
	Provide func(*plan.Table) iter.Seq[[]types.Value]
	// Tees has one for each source of the streams that other jobs read from the start too.
	Tees map[*plan.Stream][]tee.Tee
	// SharesTables says that the global tables are the graph's, and not the job's own.
	SharesTables bool
	// Capture returns what takes the rows of a query, or else of a statement, in place of a sink; or nil.
	Capture func(*plan.Query, *plan.Statement) connector.Output
	// Give takes the rows that statements give streams.
	Give func(*plan.Statement, []types.Value)
	// Counted gets the rows that each operator of a result on tables has given.
	Counted map[*plan.Node]*int64

	// Report is called about ten times a second while there is news, or with Restless, all the time.
	Report   func()
	Restless bool
	// Failed is called with what has stopped the job, before it is closed.
	Failed func(cause error)
	// Ended is called once the job has been closed: with what stopped it, and with what went wrong in closing it.
	Ended func(cause, closing error)
}

// manyQueries is the number in one job beyond which their buffers take more memory than they are worth.
const manyQueries = 512

// NewJob returns a job that is part of no graph, and is not scheduled but called.
func NewJob(ctx context.Context, script *plan.Script, settings job.Settings) *Job {
	return newJob(ctx, script, settings, flow.NewBudget(settings.MaxMemory, nil).Open(nil))
}

func newJob(ctx context.Context, script *plan.Script, settings job.Settings, account *flow.Account) *Job {
	// Each query has buffers for a whole batch, so very many queries get shorter batches.
	const shortestBatch = 128
	settings.BatchSize = min(settings.BatchSize, max(shortestBatch, settings.BatchSize*manyQueries/max(1, len(script.Queries))))
	j := &Job{Endpoints: Endpoints{settings, script}, Waker: source.NewWaker(ctx), Inputs: map[*plan.Stream]*Input{}}
	j.Links = Links{Recovery: afresh{}, Interrupt: ctx, Capture: func(*plan.Query, *plan.Statement) connector.Output { return nil }}
	j.loader.Job, j.scheduler.Job, j.rejects.Job, j.trial.Job, j.Outputs.job = j, j, j, j, j
	account.Limit = settings.MaxQueryMemory
	j.Env = &flow.Env{Context: ctx, BatchSize: settings.BatchSize, Account: account, Room: account.NewRoom(), Ceiling: plan.Forever, Aside: j.aside, Spawn: j.Waker.Go}
	if settings.StopAtEnd {
		j.Env.Ceiling = plan.MinTime
	}
	return j
}

// Check aborts if something is wrong with the job's sources and sinks, without touching them.
func (j *Job) Check() { j.Live = j.Endpoints.Check(len(j.Hubs) > 0) }

// Open does all that comes between the check and the first row of a stream.
func (j *Job) Open() {
	j.trial.begin()
	j.newMachine()
	// Sinks are opened last, so that a missing file or a refused checkpoint leaves an earlier result as it is.
	j.Recovery.RestoreTables()
	loadTables := j.loader.openTables()
	j.openInputs()
	j.Outputs.Plan()
	j.Recovery.RestoreSinks()
	j.connect()
	j.Recovery.RestoreState()
	j.Env.Poll() // A query that never gets a row takes memory too.
	j.Outputs.open()
	loadTables()
	j.loader.setUp()
	j.Recovery.Resume()
	// A job that resumes with a live source, and had none, may have been saved with rows that its drivers held back.
	for i := 0; j.Live && i < len(j.scheduler.drivers); i++ {
		if d := j.scheduler.drivers[i]; d.horizon > plan.MinTime || d.out.Unordered {
			d.push(d.horizon, j.BatchSize)
		}
	}
	if j.Report != nil {
		j.Env.OnPoll = j.reportLately
		j.report()
	}
}

// LoadTables is Open for a job that only fills its tables, and the Inputs that it has been given.
func (j *Job) LoadTables() {
	j.newMachine()
	j.rejects.start()
	j.loader.openTables()()
	j.loader.setUp()
	j.rejects.report()
}

func (j *Job) newMachine() {
	const name, mend = "the storage of the script's tables", "keep fewer rows in tables, read a large file with CREATE STREAM … SOURCE"
	host := j.TableHost()
	host.Emit, host.Present, host.Keeps, host.MaxTime = j.loader.emitFromSetup, j.Present, j.Keeps, 0
	if !j.SharesTables {
		host.NewRoom = j.Env.Room.NewAnnex
		j.Machine = uda.New(host)
		j.Env.TrackStore(name, mend, func() int64 { return j.Machine.Bytes() + j.Machine.GlobalBytes() })
		j.Env.Excuse(j.Machine.GlobalExcused)
		return
	}
	host.Undo = true // The tables outlast a statement that fails.
	shared := &j.node.graph.tables
	j.Machine = shared.Fork(host)
	j.Env.TrackStore(name, mend, j.Machine.Bytes)
	j.Env.TrackShared(shared.account, diag.Pos{}, name, mend, j.Machine.GlobalBytes)
	j.Env.Excuse(j.Machine.GlobalExcused)
}

// TableHost returns what SQL on tables needs from the job, but for Emit.
func (j *Job) TableHost() tables.Host {
	return tables.Host{Poll: j.Env.Poll, Undo: j.Skip, MaxRecursion: j.MaxRecursion, MaxTime: j.MaxRowTime, Counts: j.Counted, ScanFile: j.loader.scanFile}
}

// Own has the job close something when it ends.
func (j *Job) Own(opened io.Closer) { j.opened = append(j.opened, opened) }

// Flush lets readers see all that the input so far has released.
func (j *Job) Flush() {
	j.Env.Drain()
	j.rejects.report()
	j.Outputs.flush()
}

// Close releases all that the job has opened. It reports a sink or a checkpoint that could not be finished.
func (j *Job) Close() error {
	j.Waker.Stop()
	for _, opened := range slices.Backward(j.opened) {
		_ = opened.Close() // Whatever was read from it has been checked.
	}
	j.Env.Account.Close()
	defer j.Env.Room.Close()
	return j.Recovery.Close(j.Outputs.close)
}
