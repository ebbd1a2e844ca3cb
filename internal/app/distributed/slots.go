package distributed

import (
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// slots maps instants to the runner's time, which is in milliseconds. A slot is one Step of instants.
// Parcels and watermarks are stamped with the start of a slot, and timers lie strictly inside one. So when
// a timer fires, all of its slot has arrived, whether or not the runner fires timers that equal its watermark.
//
// The first and the last slot also have all instants beyond the years of a TIMESTAMP.
type slots struct {
	ticks, millis int64 // in a slot
	first, last   int64
	// slack is how far before its input's progress a stage may yet give rows. When rows are only numbered,
	// progress is the next number, and what waits for the end comes at the one before.
	slack int64
}

func (j *Job) slots(stage *plan.Stage) slots {
	s := slots{ticks: j.Step.Milliseconds(), millis: j.Step.Milliseconds()}
	if tick := stage.Clock.Tick; tick > 0 {
		s.ticks = max(1, j.Step.Microseconds()/tick)
		s.millis = s.ticks * tick / 1000
	} else {
		s.slack = int64(len(j.Owners))
	}
	s.first, s.last = types.MinTimestamp/1000/s.millis, types.MaxTimestamp/1000/s.millis-1
	return s
}

// of returns the slot of an instant.
func (s slots) of(t int64) int64 {
	slot := t / s.ticks
	if t%s.ticks < 0 {
		slot--
	}
	return min(max(slot, s.first), s.last)
}

// before returns the earliest slot in which rows may still come from some progress.
func (s slots) before(progress int64) int64 { return s.of(plan.Later(progress, -s.slack)) }

// after returns the progress that the completion of a slot makes.
func (s slots) after(slot int64) int64 {
	switch {
	case slot < s.first:
		return plan.MinTime
	case slot >= s.last:
		return plan.Forever
	}
	return (slot + 1) * s.ticks
}

func (s slots) stamp(slot int64) int64 { return slot * s.millis }

// timer returns a time inside a slot. It differs from one revision to the next, because Prism loses
// track of a timer's hold if that changes while its time does not.
func (s slots) timer(slot, revision int64) int64 {
	room := s.millis - 1
	if slot == s.last { // Such a timer is set again and again, and nothing comes after it.
		room = 1 << 40
	}
	return s.stamp(slot) + 1 + revision%room
}
