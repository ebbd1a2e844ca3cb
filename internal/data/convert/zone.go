package convert

import (
	"math"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/base/diag"
)

// Zone returns the zone with an IANA name such as Europe/Paris, or the fixed one that lies an
// offset such as +02:00 east of UTC. No name gives the machine's own zone.
func Zone(name string) (*time.Location, error) {
	in := scanner{rest: name}
	if offset, ok := in.offset(); ok && in.isDone() {
		if offset == 0 {
			return time.UTC, nil
		}
		return time.FixedZone(strings.Clone(name), int(offset/Second)), nil
	}
	// IANA's names start with a capital, unlike "localtime" and the other files kept beside them.
	if name != "" && 'A' <= name[0] && name[0] <= 'Z' && !isAnyOf(name, "local", "localtime") {
		if zone, err := time.LoadLocation(strings.Clone(name)); err == nil {
			return zone, nil
		}
	}
	return nil, diag.Errorf(diag.Pos{}, "unknown time zone %s", diag.Quote(name)).
		WithHint("write a name such as 'Europe/Paris' or 'UTC', or an offset such as '+02:00'")
}

// WallClock converts between instants and what a zone's clocks show, both counted like timestamps.
// It remembers the offset last in force, so it serves one goroutine. The zero WallClock is in UTC.
type WallClock struct {
	zone       *time.Location
	start, end int64 // the instants between which offset holds
	offset     int64
}

// NewWallClock returns the clock of a zone; nil is UTC.
func NewWallClock(zone *time.Location) WallClock {
	if zone == time.UTC {
		return WallClock{}
	}
	return WallClock{zone: zone}
}

// Shows returns what the clock shows at an instant.
func (c *WallClock) Shows(instant int64) int64 { return instant + c.offsetAt(instant) }

// Instant returns when the clock shows a time. As in PostgreSQL, a time that it shows twice is
// the later instant, and one that it skips is read with the offset from before the jump.
func (c *WallClock) Instant(shown int64) int64 {
	instant, _ := c.instants(shown)
	return instant
}

// instants is Instant, and also returns how long before that the clock showed the same time, or 0.
func (c *WallClock) instants(shown int64) (instant, repeat int64) {
	if c.zone == nil {
		return shown, 0
	}
	earlier, later := c.offsetAt(shown-Day), c.offsetAt(shown+Day)
	switch {
	case c.offsetAt(shown-later) != later:
		return shown - earlier, 0
	case earlier > later && c.offsetAt(shown-earlier) == earlier:
		return shown - later, earlier - later
	}
	return shown - later, 0
}

func (c *WallClock) offsetAt(instant int64) int64 {
	if c.zone == nil || c.start <= instant && instant < c.end {
		return c.offset
	}
	local := time.UnixMicro(instant).In(c.zone)
	_, seconds := local.Zone()
	start, end := local.ZoneBounds()
	c.start, c.end, c.offset = math.MinInt64, math.MaxInt64, int64(seconds)*Second
	if !start.IsZero() {
		c.start = start.UnixMicro()
		// Where a zone's yearly rule takes over from its history, start may lie too far back.
		if _, endFromStart := start.ZoneBounds(); !endFromStart.Equal(end) {
			c.start = instant
		}
	}
	if !end.IsZero() {
		c.end = end.UnixMicro()
	}
	return c.offset
}
