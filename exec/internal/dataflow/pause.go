package dataflow

import (
	"slices"
)

// A job that keeps state, and whose time stops at the end of its input, pauses there: a later run goes on with what has been
// added. So its last checkpoint is of the moment before it treats the input as ended. What it writes after that is its tail.

// carryPaused passes on what the drivers that have paused have up to the others' horizon. Rows that are merged with theirs wait for
// the tail, since the next run may find earlier ones; but not without end, for a source that has stopped growing.
func (s *scheduler) carryPaused(horizon int64) {
	const mostWaiting = 1 << 20
	for _, d := range s.drivers {
		if !d.paused {
			continue
		}
		d.push(min(horizon, d.horizon), s.BatchSize)
		if horizon > d.horizon && s.Stats.Read-d.lastGave > mostWaiting && d.stream.CarryTo(min(horizon, lastRead(s.drivers, d.stream.Clock))) > d.horizon {
			lastGave := d.lastGave
			for s.read(d); !d.paused && d.failure == nil; s.read(d) { // It has had a record with no end.
				d.push(d.horizon, s.BatchSize)
			}
			d.push(min(horizon, d.horizon), s.BatchSize)
			d.lastGave = lastGave
		}
	}
}

// beginTail follows the pause of the last source, and lets them all end. It reports whether any had paused.
func (s *scheduler) beginTail() bool {
	if !slices.ContainsFunc(s.drivers, func(d *driver) bool { return d.paused }) {
		return false
	}
	s.Recovery.Pause()
	s.inTail = true
	for _, d := range s.drivers {
		d.paused, d.stream.Pauses = false, false
	}
	return true
}
