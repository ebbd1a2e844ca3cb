package source

import (
	"time"

	"github.com/streamsql/streamsql/internal/sql/plan"
)

const (
	// longestLateness is the most that is learned. A row that is later than this teaches nothing.
	longestLateness = 5 * time.Minute
	// After each such period, the lateness falls by a quarter, unless the period's rows needed it.
	forgetEvery = 10 * time.Minute
)

// learner is the lateness of a stream that declares none, in ticks.
type learner struct {
	learned int64
	needed  int64 // by the rows of this period
	since   time.Time
}

// learn takes note of a row that came so many ticks behind.
func (s *Stream) learn(delay int64) {
	if delay+delay/2 <= s.needed {
		return
	}
	if most := s.ticks(longestLateness); delay <= most {
		s.needed = min(most, delay+(delay+1)/2)
		s.learned = max(s.learned, s.needed)
	}
}

func (l *learner) forget(now time.Time) {
	if l.since.IsZero() {
		l.since = now
	}
	if now.Sub(l.since) >= forgetEvery {
		l.learned, l.needed, l.since = max(l.needed, l.learned/4*3), 0, now
	}
}

// lateness returns the one that holds now, declared or learned.
func (s *Stream) lateness() int64 {
	if s.Unordered {
		return s.learned
	}
	return s.Lateness
}

// Delay returns the lateness that holds now, as a duration.
func (s *Stream) Delay() time.Duration {
	const longest = 1 << 52 // microseconds that still fit
	return time.Duration(min(s.lateness(), longest/s.tick())*s.tick()) * time.Microsecond
}

// progressAt returns the progress that a row's time makes.
func (s *Stream) progressAt(time int64) int64 {
	if s.Lateness == plan.Forever {
		return plan.MinTime
	}
	return plan.Later(time, -s.lateness())
}

// watermark is progressAt for a feed that has paused since: whatever was delayed has had that much longer to come.
func (s *Stream) watermark(largest int64, silence time.Duration) int64 {
	return plan.Later(largest, -max(0, s.learned-s.ticks(silence)))
}

func (s *Stream) ticks(d time.Duration) int64 { return d.Microseconds() / s.tick() }

// tick returns the microseconds in a tick.
func (s *Stream) tick() int64 { return s.tickOf(s.newest) }

// tickOf goes by the size of a time, if the script has not said what it counts and no result depends on that.
func (s *Stream) tickOf(time int64) int64 {
	tick := max(1, s.Clock.Tick)
	for s.LacksUnit && !s.MeetsUnit && tick > 1 && time > lastSecond {
		tick, time = tick/1000, time/1000
	}
	return tick
}

// stopwatch measures silence. It leaves out the run's own pauses, during which it has not listened.
type stopwatch struct{ last, really time.Time }

// lap returns the time since the last lap, or 0 if that is too short to be worth one.
func (w *stopwatch) lap(now time.Time) time.Duration {
	const shortest, longestHeeded = time.Millisecond, 500 * time.Millisecond
	lap := now.Sub(w.last)
	if lap >= 0 && lap < shortest {
		w.really = time.Now()
		return 0
	}
	if w.really.IsZero() {
		lap = 0
	} else if pause := time.Since(w.really); pause > longestHeeded {
		lap -= pause
	}
	w.last, w.really = now, time.Now()
	return max(0, lap)
}
