package dataflow

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/streamsql/streamsql/exec/internal/source"
)

// Hold stops a part of a graph at a cut: where its jobs have taken all that was inserted before the hold was asked for, and
// nothing later. They stay there until it is released, and so do later rows of its hubs. The rest of the graph goes on.
type Hold struct {
	graph   *Graph
	wanted  Scope
	reached chan struct{}

	// These belong to the graph's mutex.
	jobs  jobSet
	hubs  []*source.Hub
	state holdState
}

type holdState uint8

const (
	asked holdState = iota
	draining
	holding
	released
)

// Scope is some jobs and hubs. It stands for all that feeds those too.
type Scope struct {
	Jobs []*Job
	Hubs []*source.Hub
	// Alone keeps other holds from sharing its cut.
	Alone bool
	// isSync stands for every job that is live or feeds a hub. Those that are not live are not waited for.
	isSync bool
}

// Sync returns once every live job has taken all that was inserted before the call, and has flushed and reported.
// Until then, later rows wait.
func (g *Graph) Sync(ctx context.Context) error {
	hold, err := g.Hold(ctx, Scope{isSync: true})
	hold.Release()
	return err
}

// Hold returns once it has been reached, or else nil and the cause of ctx.
func (g *Graph) Hold(ctx context.Context, scope Scope) (*Hold, error) {
	h := &Hold{graph: g, wanted: scope, reached: make(chan struct{})}
	g.mutex.Lock()
	g.holds = append(g.holds, h)
	g.startWorker()
	g.mutex.Unlock()
	select {
	case <-h.reached:
		return h, nil
	case <-ctx.Done():
		h.Release()
		return nil, context.Cause(ctx)
	}
}

// TryLock locks some views if they are at a cut already, which spares their reader the wait for a Hold.
func (g *Graph) TryLock(views []*source.Hub) bool {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if g.inserted || g.turning || g.unheld != nil {
		return false
	}
	jobs, hubs := g.resolve(Scope{Hubs: views})
	for j := range jobs {
		if n := &j.node; n.stepping || n.woken != asleep || j.clockEvery > 0 {
			return false
		}
	}
	if slices.ContainsFunc(hubs, func(hub *source.Hub) bool { return g.heldHubs[hub] > 0 }) {
		return false
	}
	locked := 0
	for locked < len(views) && views[locked].View.TryLock() {
		locked++
	}
	for i := 0; i < locked && locked < len(views); i++ {
		views[i].View.Unlock()
	}
	return locked == len(views)
}

// Upstream returns the hubs of a scope, with all that feed them.
func (g *Graph) Upstream(scope Scope) []*source.Hub {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	_, hubs := g.resolve(scope)
	return hubs
}

// KeepsUp reports whether each of some jobs has lately had nothing left to take from its hubs, so that a hold would be short.
func (g *Graph) KeepsUp(jobs []*Job, lately time.Duration) bool {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return !slices.ContainsFunc(jobs, func(j *Job) bool {
		return j.node.joined && !j.node.behindSince.IsZero() && time.Since(j.node.behindSince) > lately
	})
}

// Release lets all go on. It does nothing if the hold is nil, or has been released.
func (h *Hold) Release() {
	if h == nil {
		return
	}
	g := h.graph
	g.mutex.Lock()
	was := h.state
	for j := range h.jobs {
		h.letGo(j)
	}
	h.state, g.holds = released, slices.DeleteFunc(g.holds, func(other *Hold) bool { return other == h })
	if was == draining || was == holding {
		for _, hub := range h.hubs {
			if g.heldHubs[hub]--; g.heldHubs[hub] == 0 {
				delete(g.heldHubs, hub)
			}
		}
		g.unheld = append(g.unheld, h.hubs...)
	}
	g.startWorker()
	g.mutex.Unlock()
}

// LetGo releases one job, so that it can be stopped. The hold may be nil.
func (h *Hold) LetGo(j *Job) {
	if h != nil {
		h.graph.mutex.Lock()
		defer h.graph.mutex.Unlock()
		h.letGo(j)
		h.graph.startWorker()
	}
}

func (h *Hold) letGo(j *Job) {
	if _, isHeld := h.jobs[j]; !isHeld {
		return
	}
	delete(h.jobs, j)
	if n := &j.node; h.state == draining {
		n.draining--
	} else {
		n.frozen--
	}
	if j.node.woken != asleep {
		h.graph.stir(j, asleep)
	}
}

func (g *Graph) resolve(scope Scope) (jobs jobSet, hubs []*source.Hub) {
	jobs = jobSet{}
	seen := map[*source.Hub]bool{}
	addHub := func(hub *source.Hub) {
		if !seen[hub] {
			seen[hub], hubs = true, append(hubs, hub)
		}
	}
	addJob := func(j *Job) {
		if j.node.joined {
			jobs[j] = struct{}{}
		}
		for _, hub := range j.Hubs {
			addHub(hub)
		}
	}
	for _, hub := range scope.Hubs {
		addHub(hub)
	}
	if scope.isSync {
		scope.Jobs = slices.DeleteFunc(slices.Collect(maps.Keys(g.jobs)), func(j *Job) bool { return !j.Live && j.Target == nil || j.ReadsOnce })
	}
	for _, j := range scope.Jobs {
		addJob(j)
	}
	for i := 0; i < len(hubs); i++ {
		for _, feeder := range g.feeders[hubs[i]] {
			addJob(feeder)
		}
	}
	return jobs, hubs
}

// beginHolds starts to work toward those that have been asked for, unless they must wait for the hubs of an earlier one, whose
// cut lacks some rows. It returns their hubs.
func (g *Graph) beginHolds() (begun bool, hubs []*source.Hub) {
	wanted := map[*source.Hub]bool{} // by one that waits, or is alone
	for _, h := range g.holds {
		if h.state != asked {
			continue
		}
		jobs, own := g.resolve(h.wanted)
		waits := slices.ContainsFunc(own, func(hub *source.Hub) bool {
			return g.heldHubs[hub] > 0 || wanted[hub] || h.wanted.Alone && slices.Contains(hubs, hub)
		})
		for i := 0; i < len(own) && (waits || h.wanted.Alone); i++ {
			wanted[own[i]] = true
		}
		if waits {
			continue
		}
		h.jobs, h.hubs, h.state, begun, hubs = jobs, own, draining, true, append(hubs, own...)
		for j := range jobs {
			if j.node.draining++; h.awaits(j) {
				j.node.reports = j.node.reports || h.wanted.isSync
				g.stir(j, byHub)
			}
		}
	}
	for _, hub := range hubs {
		g.heldHubs[hub]++
	}
	return begun, hubs
}

func (h *Hold) awaits(j *Job) bool { return j.Live || !h.wanted.isSync }

// checkHolds ends the wait for each that no job is behind.
func (g *Graph) checkHolds() {
	for _, h := range g.holds {
		if h.state == draining && h.isAtRest() {
			for j := range h.jobs {
				j.node.draining, j.node.frozen = j.node.draining-1, j.node.frozen+1
			}
			h.state = holding
			close(h.reached)
		}
	}
}

func (h *Hold) isAtRest() bool {
	for j := range h.jobs {
		if n := &j.node; n.joined && h.awaits(j) && (n.stepping || n.woken == byHub) {
			return false
		}
	}
	return true
}
