package operator

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// ticks marks the boundaries at which a slideWindow would hold a row.
type ticks struct {
	*flow.Outlet
	grid   plan.Grid
	latest int64 // the time of the last row
	next   int64 // the next boundary that might hold it
}

func (t *ticks) Push(b *vector.Batch) {
	for _, time := range b.Times {
		if time = t.grid.Place(time); time >= t.next {
			t.complete(time)
		}
		t.latest = time
		if t.next == plan.Forever {
			t.next = t.grid.Next(time)
		}
	}
}

func (t *ticks) complete(through int64) {
	for t.next <= through && t.next != plan.Forever {
		holds := t.grid.Start(t.next) <= t.latest
		if holds {
			t.Commit(t.next, 1, 0)
		}
		t.next = t.grid.Next(t.next)
		if !holds || t.grid.Size == plan.Forever {
			t.next = plan.Forever
		}
	}
}

func (t *ticks) Progress(time int64) {
	time = min(t.grid.Place(time), t.Ceiling)
	t.Outlet.Progress(plan.Later(time, 1))
}

func (t *ticks) waitsUntil() int64 {
	return dueIf(t.next != plan.Forever && t.grid.Start(t.next) <= t.latest, func() int64 { return t.next })
}

func (t *ticks) save(to stateScope) { to.saveNumbers(&t.latest, &t.next) }

func (t *ticks) restore(from stateScope) { from.restoreNumbers(&t.latest, &t.next) }
