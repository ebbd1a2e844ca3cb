package operator

import "github.com/streamsql/streamsql/internal/sql/plan"

// timed is an operator that has work to do when time passes. Its outlet calls complete before it
// passes on progress or the end.
type timed interface {
	// complete does what is due at the instants up to and including through.
	complete(through int64)
}

// instants makes an operator timed, where its work comes at the end of each instant that had changes.
type instants struct {
	now   int64
	open  bool
	close func()
}

func (in *instants) complete(through int64) {
	if in.open && in.now <= through {
		in.open = false
		in.close()
	}
}

// enter makes t the open instant.
func (in *instants) enter(t int64) {
	if t != in.now || !in.open {
		in.complete(t)
		in.now, in.open = t, true
	}
}

func (in *instants) waitsUntil() int64 { return dueIf(in.open, func() int64 { return in.now }) }

// waiter is an operator that may hold rows until time has passed.
type waiter interface {
	// waitsUntil returns an instant whose completion would release some, or plan.Forever. It tells
	// a user what a query waits for, so an exactWaiter leaves out what is unlikely to show.
	waitsUntil() int64
}

// exactWaiter is a waiter that leaves something out, which a key group's watermark must not.
type exactWaiter interface {
	// givesAt returns the earliest time of any row that it would give without further input.
	givesAt() int64
}

func dueIf(holds bool, time func() int64) int64 {
	if holds {
		return time()
	}
	return plan.Forever
}
