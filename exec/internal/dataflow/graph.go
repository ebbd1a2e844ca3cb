package dataflow

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/contract/tables"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/spill"
	"github.com/streamsql/streamsql/uda"
)

// Graph is the jobs that run together, and the hubs between them. It has goroutines only while it has work.
// Any goroutine may use it.
type Graph struct {
	budget *flow.Budget
	// Intake is where the host's rows enter.
	Intake   source.Intake
	origins  flow.Origins
	tables   sharedTables
	rejected recentRejects
	// isReplaying keeps jobs from their own sources.
	isReplaying atomic.Bool
	most        int // goroutines that step jobs at once, but for those that have been set aside

	mutex   sync.Mutex
	jobs    jobSet
	depths  map[*source.Hub]int // the level of a hub's readers, which is above that of all its feeders
	joining []*joining
	feeders map[*source.Hub][]*Job
	holds   []*Hold // oldest first
	round
}

// joining is some jobs that wait for the end of a round.
type joining struct {
	jobs      []*Job
	joined    chan struct{}
	hold      *Hold // that they join at; may be nil
	isOverdue bool
}

// NewGraph returns a graph with no jobs.
func NewGraph(settings job.Settings) *Graph {
	var space *spill.Space
	if settings.MaxDisk > 0 || settings.MaxDisk == 0 && (settings.AllowFiles || settings.State != "" || spill.Eager) {
		space = spill.NewSpace(settings.State, settings.MaxDisk)
	}
	g := &Graph{budget: flow.NewBudget(settings.MaxMemory, space), most: max(1, settings.Workers), jobs: jobSet{}, depths: map[*source.Hub]int{}}
	g.feeders, g.heldHubs, g.blocked, g.idle.L = map[*source.Hub][]*Job{}, map[*source.Hub]int{}, jobSet{}, &g.mutex
	g.tables = sharedTables{Machine: uda.New(tables.Host{NewRoom: g.budget.NewRoom}), account: g.budget.Open(nil), turn: make(chan struct{}, 1)}
	g.Intake.Now = settings.Now
	g.Intake.NewRoom = func() *spill.Room {
		room := g.budget.NewRoom()
		if room != nil { // The rest of a query's limit is for its operators.
			room.Allow(settings.MaxQueryMemory, settings.MaxQueryMemory/4)
		}
		return room
	}
	g.Intake.Notify = func() {
		g.mutex.Lock()
		defer g.mutex.Unlock()
		g.inserted = true
		g.startWorker()
	}
	return g
}

// NewJob returns a job that draws on the graph's budget, and that can join it once it is open.
func (g *Graph) NewJob(ctx context.Context, script *plan.Script, settings job.Settings) *Job {
	ctx, cancel := context.WithCancelCause(ctx)
	j := newJob(ctx, script, settings, g.budget.Open(cancel))
	j.node, j.Env.Origins = node{graph: g, cancel: cancel}, &g.origins
	j.Waker.OnWake = func() { g.wake(j, byInput) }
	return j
}

// NewHub returns a stream that the host and the graph's jobs can push rows into.
func (g *Graph) NewHub(stream *plan.Stream, order source.Order, batchSize int) *source.Hub {
	return g.Intake.NewHub(stream, order, g.budget.Open(nil), batchSize)
}

// Fits is flow.Account.Fits.
func (g *Graph) Fits(bytes int64) (share int64, fits bool) { return g.tables.account.Fits(bytes) }

// Env returns an environment that has only the origins of the graph's rows.
func (g *Graph) Env() *flow.Env { return &flow.Env{Origins: &g.origins} }

// Replay has the jobs take only the rows of hubs, and those follow no clock, until Proceed. So what they do depends on the log alone.
func (g *Graph) Replay() {
	g.isReplaying.Store(true)
	g.Intake.Replay()
}

// Proceed ends Replay, and has later rows logged.
func (g *Graph) Proceed(log func(parts ...[]byte) error) {
	g.isReplaying.Store(false)
	g.Intake.LogTo(log)
	g.mutex.Lock()
	defer g.mutex.Unlock()
	for j := range g.jobs {
		g.stir(j, byInput)
	}
	g.startWorker()
}

// Join adds open jobs, at the end of a round that begins after the call. So they all start at the same row of each
// hub: after those that were inserted before the call, and before any that is inserted after it. With a hold on those
// hubs, that is at its cut.
func (g *Graph) Join(hold *Hold, jobs ...*Job) {
	const longestWait = time.Second // for a feeder that may be blocked for good
	request := &joining{jobs: jobs, hold: hold, joined: make(chan struct{})}
	defer time.AfterFunc(longestWait, func() {
		g.mutex.Lock()
		defer g.mutex.Unlock()
		request.isOverdue = true
		g.startWorker()
	}).Stop()
	g.mutex.Lock()
	g.joining = append(g.joining, request)
	g.startWorker()
	g.mutex.Unlock()
	<-request.joined
}

// add makes a job a node of the graph.
func (g *Graph) add(j *Job) {
	g.jobs[j], j.node.joined = struct{}{}, true
	for _, hub := range j.Hubs {
		j.node.level = max(j.node.level, g.depths[hub])
	}
	if j.Target != nil {
		g.feeders[j.Target] = append(g.feeders[j.Target], j)
	}
	g.raise(j, map[*Job]bool{})
	wake := func() { g.wake(j, byInput) }
	j.node.unwatch = []func() bool{context.AfterFunc(j.Env.Context, wake), context.AfterFunc(j.Interrupt, wake)}
	g.stir(j, byHub)
}

// remove follows the end of a job.
func (g *Graph) remove(j *Job) {
	j.node.joined = false
	delete(g.jobs, j)
	if g.feeders[j.Target] = slices.DeleteFunc(g.feeders[j.Target], func(other *Job) bool { return other == j }); len(g.feeders[j.Target]) == 0 {
		delete(g.feeders, j.Target)
	}
}

// raise puts the readers of what a job feeds on a later level than that job. Views that have been replaced can
// leave a cycle, whose rows then go round once in a round.
func (g *Graph) raise(feeder *Job, path map[*Job]bool) {
	hub, level := feeder.Target, feeder.node.level+1
	if hub == nil || g.depths[hub] >= level {
		return
	}
	g.depths[hub], path[feeder] = level, true
	defer delete(path, feeder)
	for j := range g.jobs {
		if !path[j] && j.node.level < level && j.Reads(hub) {
			j.node.level = level
			g.raise(j, path)
		}
	}
}

// Drop ends a hub with an error, which its readers get after the rows that they are owed.
func (g *Graph) Drop(hub *source.Hub, err error) {
	if hub.Fail(err); hub.View != nil {
		hub.View.Clear()
	}
	g.mutex.Lock()
	defer g.mutex.Unlock()
	delete(g.depths, hub)
}

// poke has the graph look again at what it waits for.
func (g *Graph) poke() {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.startWorker()
}

// Wait returns when the graph has no goroutine left. All of its jobs must have ended.
func (g *Graph) Wait() {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	for g.workers > 0 || len(g.jobs) > 0 {
		g.idle.Wait()
	}
	if g.watchdog != nil {
		g.watchdog.Stop()
		g.watching = false
	}
}
