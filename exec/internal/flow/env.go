package flow

import (
	"context"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/spill"
)

// Env is the state that the operators of one job share.
type Env struct {
	Context   context.Context
	BatchSize int
	// Account is what the state is charged to. Without one, it has no limit.
	Account *Account

	// Room is where state goes that does not fit in memory. It may be nil.
	Room *spill.Room
	// Skip takes each bad row. If it is nil, a bad row stops the run instead.
	Skip func(*BadRow)
	// KeepsRejects says that the rows which it takes are kept, so they need their records or their values.
	KeepsRejects bool
	// Failure is, without Skip, the earliest one so far.
	Failure *BadRow
	// Doomed says that some bad row was not skipped, though the run may not have reached it yet.
	Doomed bool
	// PeakState is the most memory that state was seen to hold.
	PeakState int64
	// Buffers estimates what the operators take beside their state: themselves, and the batches that they work on.
	Buffers int64
	// Owner is the query that state is counted to, while its operators are built.
	Owner *plan.Query
	// OnPoll, if set, is called at each Poll.
	OnPoll func()
	// Ceiling is an instant that time is sure to reach: plan.Forever, unless the run stops the clock.
	// Progress may be beyond it, since a SLIDE window's runs ahead of its input's.
	Ceiling int64
	// Aside makes a call that waits for another goroutine.
	Aside func(wait func())
	// Spawn starts a goroutine that the run cancels, and waits for, when it closes.
	Spawn func(work func(context.Context))
	// Groups is the number of key groups that run these operators, of which this is Group. It is 0 unless
	// they are a stage of a distributed plan that takes parcels, whose rows have tags or nothing for origins.
	Groups, Group int64
	// Profile may be nil.
	Profile *Profile
	// Origins is made when it is first needed, unless it is shared.
	Origins *Origins

	budget   *Budget // in a Fork
	holders  []holder
	crest    crest
	waiters  []func() int64
	laggards []func() bool
	work     int
}

type holder struct {
	owner *plan.Query
	pos   diag.Pos
	name  func() string
	mend  string // how to hold less
	bytes func() int64
	// shared is the account of what several jobs hold together; nil for what is one job's own.
	shared *Account
	// excused returns the part of its bytes that would spill before it passed the limit. It may be nil.
	excused func(bytes int64) int64
}

// BoundIt is the mend for state that keeps growing.
const BoundIt = "bound it with a window or with IDLE"

// crest is the most that one holder has told of since state was last measured.
type crest struct {
	holder interface{ Bytes() int64 }
	bytes  int64
}

// Abort is the panic that ends a run at once, from however deep: for an interrupt, a sink that cannot
// be written, or too much state.
type Abort = diag.Abort

// Fork returns an environment for operators on another goroutine, which gives all bad rows to skip.
func (e *Env) Fork(skip func(*BadRow)) *Env {
	fork := &Env{Context: e.Context, Room: e.Room, BatchSize: e.BatchSize, Ceiling: e.Ceiling, Skip: skip, KeepsRejects: e.KeepsRejects}
	if e.Account != nil {
		fork.budget = e.Account.budget
	}
	if e.Profile != nil {
		fork.Profile = new(Profile)
	}
	return fork
}

// Unique turns a count into a number that no other key group gives.
func (e *Env) Unique(count int64) int64 { return count*max(1, e.Groups) + e.Group }

// TrackLag counts something whose output may lag behind its input. The function makes it catch up,
// and reports whether it had to.
func (e *Env) TrackLag(drain func() bool) { e.laggards = append(e.laggards, drain) }

// Drain passes on all output that the input so far has released.
func (e *Env) Drain() {
	for again := true; again; {
		again = false
		for _, drain := range e.laggards {
			again = drain() || again
		}
	}
}

// StateBytes returns the memory that all state holds now.
func (e *Env) StateBytes() (total int64) {
	for _, h := range e.holders {
		total += h.bytes()
	}
	return total
}

// Excused returns how much of that does not count against the limit, since it can spill.
func (e *Env) Excused() (total int64) {
	for _, h := range e.holders {
		if h.excused != nil {
			total += h.excused(h.bytes())
		}
	}
	return total
}

// Track counts some state against the limit on memory.
func (e *Env) Track(pos diag.Pos, name func() string, bytes func() int64) {
	e.TrackYielding(pos, name, BoundIt, bytes, nil)
}

// TrackYielding is Track for state that has a spill.Claim.
func (e *Env) TrackYielding(pos diag.Pos, name func() string, mend string, bytes func() int64, excused func(bytes int64) int64) {
	e.holders = append(e.holders, holder{e.Owner, pos, name, mend, bytes, nil, excused})
}

// TrackStore is Track for what is no operator's state, and so needs another mend than a window.
func (e *Env) TrackStore(name, mend string, bytes func() int64) {
	e.TrackShared(nil, diag.Pos{}, name, mend, bytes)
}

// Excuse tells how much of what was last tracked can spill.
func (e *Env) Excuse(excused func() int64) {
	e.holders[len(e.holders)-1].excused = func(bytes int64) int64 { return min(bytes, excused()) }
}

// TrackShared is TrackStore for what several jobs hold together, which is charged once, to an account of its own.
func (e *Env) TrackShared(account *Account, pos diag.Pos, name, mend string, bytes func() int64) {
	e.holders = append(e.holders, holder{e.Owner, pos, func() string { return name }, mend, bytes, account, nil})
}

// TrackWait counts something that holds rows until the instant that it returns is complete.
func (e *Env) TrackWait(until func() int64) { e.waiters = append(e.waiters, until) }

// Due returns the earliest instant that held rows wait for, or plan.Forever.
func (e *Env) Due() int64 {
	due := int64(plan.Forever)
	for _, until := range e.waiters {
		due = min(due, until())
	}
	return due
}

// Await waits for a signal, or aborts the run if that is interrupted first.
func (e *Env) Await(signal <-chan struct{}) {
	outer := e.Profile.Charge(nil)
	e.Aside(func() {
		select {
		case <-signal:
		case <-e.Context.Done():
			panic(Abort{Err: context.Cause(e.Context)})
		}
	})
	e.Profile.Charge(outer)
}

// Work counts rows, and polls after every few thousand.
func (e *Env) Work(rows int) {
	e.work += rows
	if e.work > 4096+128*len(e.holders) {
		e.Poll()
	}
}

// addBuffers counts more buffers, and brings the next poll nearer.
func (e *Env) addBuffers(bytes int64) { e.Buffers, e.work = e.Buffers+bytes, e.work+int(bytes/16) }

// Holding is for state that shrinks when rows leave, unlike most, which keeps its room. Told its size
// before they do, PeakState misses no burst that comes and goes between two measurements.
func (e *Env) Holding(holder interface{ Bytes() int64 }, bytes int64) {
	if bytes > e.crest.bytes {
		e.crest = crest{holder, bytes}
	}
}

// Measure brings PeakState up to date.
func (e *Env) Measure() { e.notePeak(e.StateBytes()) }

func (e *Env) notePeak(total int64) {
	if e.crest.holder != nil {
		total += max(0, e.crest.bytes-e.crest.holder.Bytes())
	}
	e.PeakState, e.crest = max(e.PeakState, total), crest{}
}

// Poll aborts the run if it has been interrupted, or holds too much.
func (e *Env) Poll() {
	e.work = 0
	if e.Context.Err() != nil {
		panic(Abort{Err: context.Cause(e.Context)})
	}
	var own, excused, total, mostBlame int64
	var largest holding
	shared := make([]holding, 0, 4)
	for _, h := range e.holders {
		bytes := h.bytes()
		total += bytes
		blame := bytes
		if h.excused != nil {
			blame -= h.excused(bytes)
		}
		if h.shared != nil {
			shared = append(shared, holding{h, blame})
			continue
		}
		own, excused = own+bytes, excused+bytes-blame
		if blame > mostBlame || largest.name == nil {
			largest, mostBlame = holding{h, bytes}, blame
		}
	}
	e.notePeak(total)
	if e.OnPoll != nil {
		e.OnPoll()
	}
	if e.Account != nil {
		diag.Must(e.Account.charge(own, excused, e.Buffers, largest, shared))
	} else if e.budget != nil {
		diag.Must(e.budget.check(own-excused, largest, e.Room))
	}
}

// StateByQuery returns the memory that each query holds now.
func (e *Env) StateByQuery() map[*plan.Query]int64 {
	sizes := map[*plan.Query]int64{}
	for _, h := range e.holders {
		if h.owner != nil {
			sizes[h.owner] += h.bytes()
		}
	}
	return sizes
}
