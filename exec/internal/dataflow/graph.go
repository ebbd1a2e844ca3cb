package dataflow

import (
	"context"
	"sync"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/contract/tables"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/uda"
)

// Graph is the jobs that run together, and the hubs between them. It has goroutines only while it has work.
// Any goroutine may use it.
type Graph struct {
	budget   *flow.Budget
	intake   source.Intake
	origins  flow.Origins
	tables   sharedTables
	rejected recentRejects
	most     int // goroutines that step jobs at once, but for those that have been set aside

	mutex   sync.Mutex
	jobs    jobSet
	depths  map[*source.Hub]int // the level of a hub's readers, which is above that of all its feeders
	joining []*joining
	cuts    []*cut // those that no round has begun to work toward
	round
}

// joining is some jobs that wait for the end of a round.
type joining struct {
	jobs      []*Job
	joined    chan struct{}
	isOverdue bool
}

// cut is a wait for the graph to be at rest.
type cut struct {
	ctx     context.Context
	holder  *Job // that is to get the tables then; may be nil
	reached chan struct{}
}

// NewGraph returns a graph with no jobs.
func NewGraph(settings job.Settings) *Graph {
	g := &Graph{budget: flow.NewBudget(settings.MaxMemory), most: max(1, settings.Workers), jobs: jobSet{}, depths: map[*source.Hub]int{}}
	g.held, g.blocked, g.idle.L = jobSet{}, jobSet{}, &g.mutex
	g.tables = sharedTables{Machine: uda.New(tables.Host{}), account: g.budget.Open(nil), turn: make(chan struct{}, 1)}
	g.intake.Notify = func() {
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
func (g *Graph) NewHub(stream *plan.Stream, settings job.Settings) *source.Hub {
	return g.intake.NewHub(stream, g.budget.Open(nil), settings.BatchSize, settings.Now)
}

// Join adds open jobs, at the end of a round that begins after the call. So they all start at the same row of each
// hub: after those that were inserted before the call, and before any that is inserted after it.
func (g *Graph) Join(jobs ...*Job) {
	const longestWait = time.Second // for a feeder that may be blocked for good
	request := &joining{jobs: jobs, joined: make(chan struct{})}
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
	g.raise(j, map[*Job]bool{})
	wake := func() { g.wake(j, byInput) }
	j.node.unwatch = []func() bool{context.AfterFunc(j.Env.Context, wake), context.AfterFunc(j.Interrupt, wake)}
	g.stir(j, byHub)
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
	hub.Fail(err)
	g.mutex.Lock()
	defer g.mutex.Unlock()
	delete(g.depths, hub)
}

// Cut returns once every live job has taken all that was inserted before the call, and has flushed and reported.
// Until then, later rows wait. If holder is not nil, it gets the tables at that very point, so that all jobs see what
// it does to them from the same row on.
func (g *Graph) Cut(ctx context.Context, holder *Job) error {
	request := &cut{ctx, holder, make(chan struct{})}
	g.mutex.Lock()
	g.cuts = append(g.cuts, request)
	g.startWorker()
	g.mutex.Unlock()
	select {
	case <-request.reached:
		return nil
	case <-ctx.Done():
		g.poke() // The rows that wait can go on, and from here on the holder is left alone.
		return context.Cause(ctx)
	}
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
