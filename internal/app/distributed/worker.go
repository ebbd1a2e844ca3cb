package distributed

import (
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/base/memory"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// State is what the runner keeps for one key group: a value, a bag and an event-time timer.
type State interface {
	Cursor() ([]byte, error) // empty at first
	SetCursor([]byte) error  // nil clears it
	Journal() ([][]byte, error)
	Append(entry []byte) error
	ClearJournal() error
	// SetTimer replaces the timer. Until that fires, the stage's watermark stays at or before hold. Both are in milliseconds.
	SetTimer(fire, hold int64)
}

// Key is a key group of a stage.
type Key struct {
	Job   *Job
	Stage *plan.Stage
	Group int
}

// Worker runs the calls that one process is given. Its memory only saves work, so it may be replaced at
// any time, and a call may be undone and made again. Goroutines may share it. The zero Worker is ready.
type Worker struct{ cache cache }

// Forget frees all that the worker holds.
func (w *Worker) Forget() { w.cache.clear() }

// Accept keeps a parcel, and sees to it that Fire is called when its rows are due.
func (w *Worker) Accept(key Key, state State, data []byte) error {
	return diag.CatchAbort(func() {
		c, p, slots := key.cursor(state), readParcel(data), key.Job.slots(key.Stage)
		if p.stamp <= c.through {
			must(fmt.Errorf("the runner's watermark has passed rows that were still on their way to stage %d, so its results would be wrong\n"+
				"hint: on Prism, run with --experiments prism_disable_sdf_split", key.Stage.Number+1))
		}
		if c.held += int64(len(data)); c.held > key.Job.memory {
			must(fmt.Errorf("a key group of stage %d holds more than %v of input that it cannot use yet\n"+
				"hint: see whether a quiet partition or a slow file holds back time; or give the workers more memory", key.Stage.Number+1, memory.Size(key.Job.memory)))
		}
		must(state.Append(entry(parcelEntry, data)))
		g, _ := w.cache.take(key, c.token).(*group)
		from, fire := p.span(slots)
		if key.Stage.Live {
			fire = from
		}
		if c.isSet {
			fire, from = min(fire, c.fire), min(from, c.hold)
		}
		key.store(state, &c, alarm{true, fire, from})
		if g != nil {
			g.receive(p)
			w.cache.put(key, c.token, g)
		}
	})
}

// Fire is called when the timer fires. It runs the operators up to the end of the timer's slot.
func (w *Worker) Fire(key Key, state State, call Call) error {
	var g *group
	defer func() {
		if g != nil {
			g.Close()
		}
	}()
	return diag.CatchAbort(func() {
		c := key.cursor(state)
		if !c.isSet {
			return
		}
		if g, _ = w.cache.take(key, c.token).(*group); g == nil {
			journal, err := state.Journal()
			must(err)
			g, err = key.Job.rebuild(key.Stage, key.Group, journal, c, call)
			must(err)
		}
		g.call, g.stamp = call, c.hold
		must(g.advance(c.fire))
		g.flush(g.Reached)
		sinks, err := g.Commit()
		must(err)
		if g.hasEnded() {
			must(errors.Join(state.ClearJournal(), state.SetCursor(nil)))
			return
		}
		c.through, c.sent, c.sinks, c.held, c.alarm = c.fire, g.save(), sinks, int64(g.heldBytes()), alarm{}
		if journal := g.fold(c.through); journal != nil {
			must(state.ClearJournal())
			for _, e := range journal {
				must(state.Append(e))
			}
		}
		key.store(state, &c, g.nextAlarm(c.through))
		w.cache.put(key, c.token, g)
		g = nil
	})
}

func (k Key) cursor(state State) cursor {
	data, err := state.Cursor()
	if must(err); len(data) == 0 {
		return cursor{layout: k.Job.layout, through: k.Job.slots(k.Stage).first - 1}
	}
	c := readCursor(data)
	if c.layout != k.Job.layout {
		must(errOtherJob)
	}
	return c
}

var errOtherJob = errors.New("the runner's state is from another script, other tables or settings, or another release\nhint: start the job afresh, or submit it as it was")

// store writes a new version of a cursor, and sets the timer if that has changed.
func (k Key) store(state State, c *cursor, next alarm) {
	if slots := k.Job.slots(k.Stage); next != c.alarm && next.isSet {
		c.revision++
		state.SetTimer(slots.timer(next.fire, c.revision), slots.stamp(next.hold))
	}
	c.alarm, c.token = next, rand.Uint64()
	must(state.SetCursor(c.encode()))
}

func must(err error) {
	if err != nil {
		panic(diag.Abort{Err: err})
	}
}
