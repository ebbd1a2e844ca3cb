package dataflow

import (
	"slices"
	"sync"
	"time"

	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// patience is how long a round waits for one job's step. After that the job is set aside: it keeps its goroutine, and
// the rounds go on without it. So a slow function or a blocked sink holds up only the job that it is part of.
const patience = 10 * time.Millisecond

// round is how far a graph has come in its round. No goroutine is in charge: workers take jobs from the queue, and
// the last to finish a level begins the next. All methods here are called with the graph's mutex held, unless they take it.
type round struct {
	ready    [][]*Job // those that have been woken, by level
	inserted bool     // the intake has something to admit

	isOpen  bool
	level   int        // the next to begin
	queue   []*Job     // of the level that has begun
	tabled  []*Job     // likewise, those that take turns at the tables
	working []*Job     // in a step, and not set aside
	turning bool       // a worker is between two rounds, without the mutex
	joins   []*joining // those that the end of this round adds, unless they must wait

	heldHubs map[*source.Hub]int // by so many holds
	unheld   []*source.Hub       // the intake is yet to be told
	blocked  jobSet              // woken, but kept waiting until the tables are free

	workers  int       // but for those whose jobs are set aside
	idle     sync.Cond // tells that one has left
	watchdog *time.Timer
	watching bool
}

type jobSet map[*Job]struct{}

// reason is why a job is to be stepped. Each implies those before it.
type reason int8

const (
	asleep reason = iota
	byTimer
	byInput
	byHub // it has rows to take before the graph is at rest
)

func (g *Graph) wake(j *Job, why reason) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.stir(j, why)
	g.startWorker()
}

// stir has a job stepped in this round if its level is still to come, and otherwise in the next.
func (g *Graph) stir(j *Job, why reason) {
	n := &j.node
	if n.woken = max(n.woken, why); n.joined && !n.listed && !n.stepping {
		for len(g.ready) <= n.level {
			g.ready = append(g.ready, nil)
		}
		n.listed, g.ready[n.level] = true, append(g.ready[n.level], j)
	}
}

// startWorker sees to it that someone looks at what has changed.
func (g *Graph) startWorker() {
	if g.workers == 0 || g.workers < g.most && len(g.queue) > 0 {
		g.workers++
		go g.work()
	}
}

func (g *Graph) work() {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	for g.workers <= g.most {
		j := g.next()
		if j == nil {
			break
		}
		g.startWorker()
		g.step(j)
	}
	g.workers--
	g.idle.Broadcast()
}

// next returns a job to step, or nil if there is none, or if it is for another worker to go on.
func (g *Graph) next() *Job {
	for {
		if j := g.take(); j != nil || g.turning || len(g.working) > 0 {
			return j
		}
		switch {
		case g.isOpen && g.level < len(g.ready):
			g.beginLevel()
		case g.isOpen:
			g.endRound()
		case !g.beginRound():
			return nil
		}
	}
}

func (g *Graph) take() (j *Job) {
	switch {
	case len(g.tabled) > 0 && g.tables.tryTake(g.tabled[0]):
		j, g.tabled = g.tabled[0], g.tabled[1:]
	case len(g.queue) > 0:
		j, g.queue = g.queue[0], g.queue[1:]
	}
	return j
}

// beginRound reports whether there is anything to do.
func (g *Graph) beginRound() bool {
	g.checkHolds()
	if len(g.tables.turn) == 0 {
		g.release(g.blocked)
	}
	if g.joins != nil { // Nothing new comes in until they have joined.
		g.isOpen, g.level = g.hasReady() || !g.mustWait(g.joins), 0
		return g.isOpen
	}
	g.joins, g.joining = plan.Split(g.joining, g.mayJoin)
	begins, held := g.beginHolds()
	unheld := g.unheld
	if !begins && g.joins == nil && !g.inserted && unheld == nil && !g.hasReady() {
		return false
	}
	g.isOpen, g.level, g.inserted, g.unheld = true, 0, false, nil
	g.turn(func() { g.Intake.Admit(unheld, held) })
	return true
}

// mayJoin reports whether jobs would get no row that was inserted before their time, and has been held back.
func (g *Graph) mayJoin(request *joining) bool {
	if request.hold != nil || request.isOverdue || len(g.heldHubs) == 0 {
		return true
	}
	_, hubs := g.resolve(Scope{Jobs: request.jobs})
	return !slices.ContainsFunc(hubs, func(hub *source.Hub) bool { return g.heldHubs[hub] > 0 })
}

func (g *Graph) hasReady() bool {
	return slices.ContainsFunc(g.ready, func(jobs []*Job) bool { return jobs != nil })
}

// turn does work between rounds that may wake jobs.
func (g *Graph) turn(work func()) {
	g.turning = true
	g.mutex.Unlock()
	work()
	g.mutex.Lock()
	g.turning = false
}

func (g *Graph) beginLevel() {
	g.setTabledAside()
	jobs := g.ready[g.level]
	g.ready[g.level] = nil
	for _, j := range jobs {
		switch n := &j.node; {
		case n.frozen > 0:
			n.listed = false
		case j.Env.Context.Err() != nil: // It only has to close.
			g.queue = append(g.queue, j)
		case n.draining > 0 && n.woken < byHub:
			n.listed = false
		case n.yields:
			n.listed, n.yields = false, false
			g.stir(j, asleep)
		case j.SharesTables:
			g.tabled = append(g.tabled, j)
		default:
			g.queue = append(g.queue, j)
		}
	}
	g.level++
}

// setTabledAside lets the round go on without the jobs that need the tables, while something slow has those.
func (g *Graph) setTabledAside() {
	for _, j := range g.tabled {
		if j.node.listed, g.blocked[j] = false, struct{}{}; j.Env.Context.Err() != nil {
			g.stir(j, byInput)
		}
	}
	g.tabled = nil
}

// release wakes again the jobs that have been kept waiting.
func (g *Graph) release(waiting jobSet) {
	for j := range waiting {
		if j.node.woken != asleep {
			g.stir(j, asleep)
		}
	}
	clear(waiting)
}

func (g *Graph) endRound() {
	g.setTabledAside()
	if g.isOpen = false; g.mustWait(g.joins) {
		return
	}
	if joins := g.joins; joins != nil {
		g.turn(func() {
			for _, request := range joins {
				for _, j := range request.jobs {
					j.Subscribe()
				}
			}
		})
		for _, request := range joins {
			for _, j := range request.jobs {
				g.add(j)
			}
			close(request.joined)
		}
	}
	g.joins = nil
}

// mustWait reports whether jobs that are to join would get rows from before their time, through a feeder that has been
// set aside or is behind one.
func (g *Graph) mustWait(joins []*joining) bool {
	for _, request := range joins {
		if request.isOverdue || request.hold != nil {
			continue
		}
		feeders, _ := g.resolve(Scope{Jobs: request.jobs})
		for j := range feeders {
			if len(j.Hubs) > 0 && (j.node.stepping || j.node.woken == byHub) {
				return true
			}
		}
	}
	return false
}

// step lets go of the mutex while a job does its share of the round.
func (g *Graph) step(j *Job) {
	n, why, drains, reports := &j.node, j.node.woken, j.node.draining > 0, j.node.reports
	n.listed, n.stepping, n.woken, n.began, g.working = false, true, asleep, time.Now(), append(g.working, j)
	if n.behindSince.IsZero() {
		n.behindSince = n.began
	}
	g.watch()
	g.mutex.Unlock()
	again, ended := j.step(why, drains, reports)
	g.mutex.Lock()
	if again != byHub {
		n.behindSince, n.reports = time.Time{}, n.reports && n.woken == byHub
	}
	if n.stepping = false; n.isAside.Swap(false) {
		g.workers++
		n.yields = j.SharesTables && len(g.blocked) > 0
		g.release(g.blocked)
	}
	g.working = slices.DeleteFunc(g.working, func(other *Job) bool { return other == j })
	if ended {
		g.remove(j)
	} else if again != asleep || n.woken != asleep {
		g.stir(j, again)
	}
}

// setAside lets the round go on without a job that is in its step.
func (g *Graph) setAside(j *Job) {
	if at := slices.Index(g.working, j); at >= 0 {
		j.node.isAside.Store(true)
		g.working, g.workers = slices.Delete(g.working, at, at+1), g.workers-1
		g.startWorker()
	}
}

// watch has the jobs set aside that are still working when the round's patience is over.
func (g *Graph) watch() {
	switch {
	case g.watching:
	case g.watchdog == nil:
		g.watchdog = time.AfterFunc(patience, func() {
			g.mutex.Lock()
			defer g.mutex.Unlock()
			for _, j := range slices.Clone(g.working) {
				if time.Since(j.node.began) >= patience {
					g.setAside(j)
				}
			}
			if g.watching = false; len(g.working) > 0 {
				g.watch()
			}
		})
	default:
		g.watchdog.Reset(patience)
	}
	g.watching = true
}
