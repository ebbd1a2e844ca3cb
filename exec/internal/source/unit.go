package source

import (
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Seconds since 1970 end with the year 9999. Those from 1973 on are unlikely to be anything else.
const (
	lastSecond        = types.MaxTimestamp / 1_000_000
	firstLikelySecond = 100_000_000
)

// countsSeconds reports whether results depend on the guess that an INT time is in seconds.
func (s *Stream) countsSeconds() bool { return s.LacksUnit && s.MeetsUnit }

// furthest returns how far from zero a time may lie.
func (s *Stream) furthest() int64 {
	if s.countsSeconds() {
		return lastSecond
	}
	return plan.MaxInstant
}

// finerUnit returns the error for a time that is too large to be in seconds.
func (s *Stream) finerUnit(time int64) *diag.Error {
	name := s.Stream.Fields[s.TimeField].Name
	err := diag.Errorf(diag.Pos{}, "%s has no unit, so it counts seconds, but %d is too large for that", name, time)
	clause := "ORDER BY " + name
	if s.TimeField < s.FirstShown {
		clause += " INT"
	}
	switch size := max(time/1000, -(time / 1000)); {
	case size <= lastSecond:
		return err.WithHint("it looks like milliseconds: declare %s with %s MILLISECONDS", s.Name, clause)
	case size/1000 <= lastSecond:
		return err.WithHint("it looks like microseconds: declare %s with %s MICROSECONDS", s.Name, clause)
	}
	return err.WithHint("it looks like nanoseconds: declare %s as a TIMESTAMP, and read it with time_format = 'epoch_ns'", name)
}
