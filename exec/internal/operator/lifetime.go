package operator

import (
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// lifetimes finds the keys that have outlived a plan.Lifetime. It looks only when half as many have been added as there
// have ever been at once, so it needs no timers, and at most as many keys are dead as alive.
type lifetimes struct {
	ticks int64   // 0 if keys live for good
	now   int64   // unknownTime until a row has come, or a checkpoint
	born  []int64 // by key
	added int     // since it last looked
	dead  []int32
}

// unknownTime is also when a restored key was born. Its life counts from when it is first looked at.
const unknownTime = plan.Forever

func newLifetimes(l plan.Lifetime) lifetimes { return lifetimes{ticks: int64(l), now: unknownTime} }

// resume tells the time of a checkpoint, by which all of its keys were born.
func (l *lifetimes) resume(from stateScope) {
	if !from.isOwn {
		l.now = from.whole.built[from.node].Reached()
	}
}

func (l *lifetimes) add(key int32, now int64) {
	if l.ticks > 0 {
		l.born = state.Extend(l.born, key)
		l.born[key], l.added = now, l.added+1
	}
}

// expired returns some keys that nothing can change from now on.
func (l *lifetimes) expired(keys *state.Index, now int64) []int32 {
	if l.now = now; 2*l.added <= len(l.born) {
		return nil
	}
	l.added, l.dead = 0, l.dead[:0]
	for key := range keys.All() {
		if l.born[key] = min(l.born[key], now); plan.Later(l.born[key], l.ticks) <= now {
			l.dead = append(l.dead, key)
		}
	}
	return l.dead
}

// end returns a time by which all present keys have expired.
func (l *lifetimes) end() int64 {
	if l.ticks == 0 {
		return plan.Forever
	}
	return plan.Later(l.now, l.ticks)
}

func (l *lifetimes) dropKeys() { l.born, l.added, l.dead = nil, 0, nil }

func (l *lifetimes) bytes() int64 { return state.SizeOf(l.born) + state.SizeOf(l.dead) }
