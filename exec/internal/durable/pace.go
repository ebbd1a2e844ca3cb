package durable

import "time"

// Pace keeps checkpoints within one part in ten of the time, by the real clock. The zero Pace is rested.
//
// The time for archives follows what has changed, so a longer wait would only make it longer. It does not count for a job
// that has time to spare, or else the checkpoints of a busy feed would grow ever rarer.
type Pace struct {
	start            time.Time
	took, onArchives time.Duration

	idle      time.Duration // since start
	idleSince time.Time     // zero while the job is busy
}

// NewPace returns that after a checkpoint, which has just been stored.
func NewPace(start time.Time, onArchives time.Duration) Pace {
	return Pace{start: start, took: time.Since(start), onArchives: onArchives}
}

// note is told after each step of a job whether that has to wait for input.
func (p *Pace) note(waits bool) {
	if !p.idleSince.IsZero() {
		p.idle, p.idleSince = p.idle+time.Since(p.idleSince), time.Time{}
	}
	if waits {
		p.idleSince = time.Now()
	}
}

// hasTimeToSpare reports whether the job has waited for input for half of the time since the checkpoint was stored.
func (p *Pace) hasTimeToSpare() bool { return 2*p.idle >= time.Since(p.start)-p.took }

// IsRested reports whether the next checkpoint may start.
func (p *Pace) IsRested(hasTimeToSpare bool) bool {
	const share = 10
	cost := p.took
	if hasTimeToSpare {
		cost -= p.onArchives
	}
	return time.Since(p.start) >= share*cost
}
