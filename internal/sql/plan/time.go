package plan

import (
	"math"
	"time"

	"github.com/streamsql/streamsql/internal/data/types"
)

// The ends of time. No row's instant is further than MaxInstant from zero.
const (
	MinTime    = math.MinInt64
	Forever    = math.MaxInt64
	MaxInstant = 1 << 62
)

// Later returns t + d, stopping at the ends of time.
func Later(t, d int64) int64 {
	sum := t + d
	switch {
	case d > 0 && sum < t:
		return Forever
	case d < 0 && sum > t:
		return MinTime
	}
	return sum
}

// After returns the progress that ADVANCE TO t promises.
func After(t int64) int64 { return min(max(t, -MaxInstant), MaxInstant) + 1 }

// Clock is a kind of time.
type Clock struct {
	Type types.Type // INT or TIMESTAMP
	Tick int64      // in microseconds; 0 when time is the row's number
}

func (c Clock) String() string {
	switch {
	case c.Type == types.Timestamp:
		return "timestamps"
	case c.Tick == 0:
		return "row numbers"
	}
	return "INT " + map[int64]string{1: "microseconds", 1e3: "milliseconds", 1e6: "seconds"}[c.Tick]
}

// Grid places the boundaries of a time SLIDE window. Each boundary is the end of one window.
type Grid struct {
	Size, Slide int64 // in ticks, or in months; Size is Forever for RANGE UNBOUNDED
	Months      bool
	Cumulates   bool           // a window starts at the last multiple of Size before its end
	Origin      int64          // a boundary on the wall clock
	Zone        *time.Location // nil for UTC
	Tick        int64          // in microseconds; matters with Months or a Zone

	// Lag is 1 if the rows are results, each given at the end of the period that it describes, and else 0.
	// A row then falls where that period's last tick does, so a window takes in the instant of its end.
	Lag int64
}

// Place returns the time that decides which windows hold a row of the instant t.
func (g Grid) Place(t int64) int64 { return Later(t, -g.Lag) }

// Until returns the first instant whose rows fall after the boundary that follows those of t.
func (g Grid) Until(t int64) int64 { return Later(g.Next(g.Place(t)), g.Lag) }

// Tumbles reports whether each row is in exactly one window.
func (g Grid) Tumbles() bool { return g.Size == g.Slide }

// OnCalendar reports whether the distance between boundaries may vary.
func (g Grid) OnCalendar() bool { return g.Months || g.Zone != nil }

// Panes returns the coarsest tumbling grid that has the start and the end of every window, which must
// not be OnCalendar.
func (g Grid) Panes() Grid {
	for rest := g.Size; rest != 0 && rest != Forever; {
		g.Slide, rest = rest, g.Slide%rest
	}
	g.Size, g.Cumulates = g.Slide, false
	return g
}

// Next returns the first boundary after t.
func (g Grid) Next(t int64) int64 {
	if g.Zone == nil {
		return g.nextOnWall(t)
	}
	offset, change := g.zoneAt(t)
	for wall := g.nextOnWall(t + offset); ; {
		if wall-offset < change {
			return wall - offset
		}
		// The zone's offset changes first. A boundary that the clock jumps over falls on the jump.
		at, before := change, offset
		offset, change = g.zoneAt(at)
		if wall <= at+offset {
			return at
		}
		// When the clock is set back, a boundary comes again only if windows are short enough to
		// fit in the repeated time.
		if !g.Months && g.Slide <= before-offset {
			wall = g.nextOnWall(at + offset - 1)
		}
	}
}

// nextOnWall returns the first boundary after t on a clock that never jumps.
func (g Grid) nextOnWall(t int64) int64 {
	if !g.Months {
		return Later(t, g.Slide-modulo(modulo(t, g.Slide)-g.Origin, g.Slide))
	}
	year, month, _ := g.moment(t).Date()
	months := int64(year-1970)*12 + int64(month-1)
	months += g.Slide - modulo(months, g.Slide)
	next := time.Date(1970, time.Month(months+1), 1, 0, 0, 0, 0, time.UTC).UnixMicro() / g.Tick
	if next <= t {
		return Forever // t is past the end of the calendar
	}
	return next
}

func modulo(a, b int64) int64 {
	a %= b
	if a < 0 {
		return a + b
	}
	return a
}

// moment returns t as a time, brought within the years that a TIMESTAMP has.
func (g Grid) moment(t int64) time.Time {
	return time.UnixMicro(min(max(t, types.MinTimestamp/g.Tick), types.MaxTimestamp/g.Tick) * g.Tick).UTC()
}

// zoneAt returns the zone's offset at t, and when it next changes.
func (g Grid) zoneAt(t int64) (offset, change int64) {
	local := g.moment(t).In(g.Zone)
	_, seconds := local.Zone()
	change = Forever
	if _, end := local.ZoneBounds(); !end.IsZero() && end.UnixMicro()/g.Tick > t {
		change = end.UnixMicro() / g.Tick
	}
	return int64(seconds) * 1e6 / g.Tick, change
}

// latestWall returns the latest time that the zone's clock has shown up to t. Unlike the clock it never
// goes back, so neither do the starts of windows that are measured by it.
func (g Grid) latestWall(t int64) int64 {
	wall := func(t int64) int64 {
		offset, _ := g.zoneAt(t)
		return Later(t, offset)
	}
	if change, _ := g.moment(t).In(g.Zone).ZoneBounds(); !change.IsZero() {
		return max(wall(t), wall(change.UnixMicro()/g.Tick-1))
	}
	return wall(t)
}

// longest returns a length that no window's exceeds.
func (g Grid) longest() int64 {
	day := 86400e6 / g.Tick
	if g.Months {
		return (31*g.Size + 2) * day
	}
	return Later(g.Size, 2*day)
}

// Start returns the start of the window that ends at a boundary.
func (g Grid) Start(end int64) int64 {
	switch {
	case g.Size == Forever:
		return MinTime
	case g.Cumulates:
		return Later(end-1, -modulo(modulo(end-1, g.Size)-g.Origin, g.Size))
	case g.OnCalendar() && g.Tumbles():
		return search(Later(end, -g.longest()), end, func(t int64) bool { return g.Next(t) >= end })
	case g.Zone != nil && g.Size%(86400e6/g.Tick) == 0:
		wall := Later(g.latestWall(end-1), 1-g.Size)
		return search(Later(end, -g.longest()), end, func(t int64) bool { return g.latestWall(t) >= wall })
	}
	return Later(end, -g.Size)
}

// Leave returns the first boundary whose window starts after t.
func (g Grid) Leave(t int64) int64 {
	switch {
	case g.Size == Forever:
		return Forever
	case g.Tumbles():
		return g.Next(g.Next(t))
	case g.Cumulates:
		return g.Next(Later(g.Start(t+1), g.Size))
	case !g.OnCalendar():
		return g.Next(Later(t, g.Size))
	}
	return g.Next(search(t, Later(t, g.longest()), func(at int64) bool { return g.Start(g.Next(at)) > t }))
}

// search returns the first instant from low to high that passes a test, which all later ones pass.
func search(low, high int64, passes func(int64) bool) int64 {
	for low < high {
		if middle := low + int64(uint64(high-low)/2); passes(middle) {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low
}
