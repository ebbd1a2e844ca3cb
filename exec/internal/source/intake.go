package source

import (
	"slices"
	"sync"
	"time"

	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/history"
	"github.com/streamsql/streamsql/internal/storage/spill"
)

// Intake is the one door by which a host's rows enter the hubs of a graph. They wait there until Admit, which lets
// in those of all hubs at once. So no reader is given a row before another can have it, nor without all that were
// inserted before it, in whatever stream.
type Intake struct {
	// Notify is called when there is something to admit. It must not use a hub.
	Notify func()
	Now    func() time.Time
	// NewRoom returns where one view can spill to, or nil.
	NewRoom func() *spill.Room
	// Files is where histories are stored. It may be nil.
	Files *history.Files

	mutex   sync.Mutex // of all the hubs
	log     func(parts ...[]byte) error
	due     []*Hub
	clocked []*Hub // those that the clock moves
	ticked  time.Time
	gates   []*Gate

	isReplaying bool      // so the clock moves nothing
	stamp       time.Time // stands in for the clock while a Commit is applied
}

// inbox is what the host has given a hub. It belongs to the intake's mutex.
type inbox struct {
	direct    *Producer  // once the host has used the hub
	timeline  *timeline  // likewise
	completer *completer // likewise, if the stream needs one
	claimed   bool       // the host has, or may

	waiting []*chunk // in order, but not admitted
	fresh   []*chunk // likewise, for the log of rows as they have arrived
	rows    int      // in the former
	closing bool
	isDue   bool
	holds   int // see Admit

	cutReaders int           // see KeepCuts
	atCut      *vector.Batch // for them, the rows that waited out their LATENESS when the hold began; nil outside one

	clients
}

func (in *Intake) now() time.Time {
	if !in.stamp.IsZero() {
		return in.stamp
	}
	return in.Now()
}

// Replay stops the clock, for the sake of Redo.
func (in *Intake) Replay() {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	in.isReplaying = true
}

// LogTo ends any Replay. From then on, no Commit is applied unless log has taken its record.
func (in *Intake) LogTo(log func(parts ...[]byte) error) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	in.isReplaying, in.log = false, log
}

// Admit lets go of some hubs, offers the readers all that has been inserted into those that are not held, and then holds some
// more. Streams that are timed by the clock follow it every few milliseconds, and if they are to be held, now.
func (in *Intake) Admit(release, hold []*Hub) {
	const tickEvery = 2 * time.Millisecond
	in.mutex.Lock()
	defer in.mutex.Unlock()
	for _, h := range release {
		if h.holds--; h.holds == 0 {
			h.atCut = nil
		}
	}
	var ticking []*Hub
	if len(in.clocked) > 0 && time.Since(in.ticked) >= tickEvery {
		in.ticked, ticking = time.Now(), in.clocked
	}
	for _, h := range slices.Concat(ticking, hold) {
		h.tick()
	}
	in.due = slices.DeleteFunc(in.due, func(h *Hub) bool {
		if h.isDue = h.holds > 0; !h.isDue {
			h.admit()
		}
		return !h.isDue
	})
	for _, h := range hold {
		if h.holds++; h.cutReaders > 0 {
			h.atCut = h.unadmitted()
		}
	}
}

// KeepCuts comes before a hold under which the hub's history is to be read. Until stop is called, such a read leaves out the rows
// that have been inserted since its hold began.
func (h *Hub) KeepCuts() (stop func()) {
	defer h.lock()()
	h.cutReaders++
	return func() {
		defer h.lock()()
		h.cutReaders--
	}
}

// tick moves a stream that is timed by the clock, unless a query does.
func (h *Hub) tick() {
	isDirect := h.Timing == plan.ByWallClock && h.Sources == nil && (h.direct != nil || len(h.producers) == 0)
	if isDirect && h.holds == 0 && !h.intake.isReplaying && (h.readers > 0 || h.history != nil) && h.openDirect() == nil {
		h.timeline.number(&vector.Batch{})
		h.admit()
	}
}

func (h *Hub) admit() {
	if h.direct == nil || h.direct.closed {
		return
	}
	hasRows := len(h.waiting)+len(h.fresh)+h.arrived.backlog > 0
	h.publishFresh()
	for _, c := range h.waiting {
		if len(h.producers) > 1 {
			h.direct.port.Push(c.rows)
			h.recycle(c)
			continue
		}
		if !h.Unordered {
			c.progress = c.rows.Times[c.rows.Len()-1]
		}
		h.record(c.rows, 0, c.rows.Len())
		h.sorted.addChunk(c)
	}
	clear(h.waiting)
	h.waiting, h.rows = h.waiting[:0], 0
	count := h.count
	if h.direct.port.Progress(h.timeline.progress); h.closing {
		h.direct.leave(true)
	}
	h.makeRoom()
	h.wakeIf(hasRows || h.count > count)
}

func (h *Hub) publishFresh() {
	for _, c := range h.fresh {
		h.arrived.addChunk(c)
	}
	clear(h.fresh)
	h.fresh = h.fresh[:0]
}

// Claim notes that the host means to insert rows.
func (h *Hub) Claim() {
	defer h.lock()()
	h.claimed = true
}

// IsClaimed reports whether Claim has been called.
func (h *Hub) IsClaimed() bool {
	defer h.lock()()
	return h.claimed
}

func (h *Hub) noteWaiting(rows int) {
	if h.rows += rows; !h.isDue {
		h.isDue, h.intake.due = true, append(h.intake.due, h)
		h.intake.Notify()
	}
}

func (h *Hub) openDirect() error {
	switch {
	case h.done != nil || h.closing:
		return h.ended()
	case h.direct == nil:
		h.direct, h.timeline, h.claimed = h.join(), h.shape.newTimeline(), true
		h.timeline.progress = h.progress
		h.completer = h.shape.newCompleter()
	}
	return nil
}

// Gate keeps the host's rows out of some hubs, so that its owner's change has one place among them, in the log too.
type Gate struct {
	intake *Intake
	hubs   []*Hub
	isAll  bool
	opened chan struct{}
}

// Shut returns a gate before some hubs.
func (in *Intake) Shut(hubs []*Hub) *Gate { return in.shut(&Gate{hubs: hubs}) }

// ShutAll is Shut for all hubs.
func (in *Intake) ShutAll() *Gate { return in.shut(&Gate{isAll: true}) }

func (in *Intake) shut(g *Gate) *Gate {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	g.intake, g.opened, in.gates = in, make(chan struct{}), append(in.gates, g)
	return g
}

// Open lets rows in again. It does nothing if the gate is nil, or open.
func (g *Gate) Open() {
	if g == nil {
		return
	}
	g.intake.mutex.Lock()
	defer g.intake.mutex.Unlock()
	if at := slices.Index(g.intake.gates, g); at >= 0 {
		g.intake.gates = slices.Delete(g.intake.gates, at, at+1)
		close(g.opened)
	}
}

// barrier returns nil if the host may add rows now, or else only a promise, and otherwise what to wait for before asking again.
func (h *Hub) barrier(hasRows bool) <-chan struct{} {
	for _, g := range h.intake.gates {
		if g.isAll || slices.Contains(g.hubs, h) {
			return g.opened
		}
	}
	if !hasRows {
		return nil
	}
	return h.needsRoom()
}
