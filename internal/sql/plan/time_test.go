package plan

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
	_ "time/tzdata"
)

const (
	minute = 60
	hour   = 60 * minute
	day    = 24 * hour
)

// checkGrid compares a grid with a list of consecutive boundaries and the starts of their windows,
// at each instant for which the list is long enough to tell.
func checkGrid(t *testing.T, g Grid, ends []int64, start func(i int) int64, instants []int64) {
	t.Helper()
	for _, at := range instants {
		next := slices.IndexFunc(ends, func(end int64) bool { return end > at })
		if next < 1 {
			continue
		}
		if got := g.Next(at); got != ends[next] {
			t.Fatalf("%+v: Next(%d) = %d, want %d", g, at, got, ends[next])
		}
		if got := g.Start(ends[next]); got != start(next) {
			t.Fatalf("%+v: Start(%d) = %d, want %d", g, ends[next], got, start(next))
		}
		leave := next
		for leave < len(ends) && start(leave) <= at {
			leave++
		}
		if got := g.Leave(at); leave < len(ends) && got != ends[leave] {
			t.Fatalf("%+v: Leave(%d) = %d, want %d", g, at, got, ends[leave])
		}
	}
}

func TestGridOfTicks(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 300 {
		g := Grid{Size: 1 + random.Int64N(9), Slide: 1 + random.Int64N(9), Tick: 1}
		g.Origin = random.Int64N(g.Slide)
		var ends, instants []int64
		for at := int64(-40); at <= 40; at++ {
			if instants = append(instants, at); (at-g.Origin)%g.Slide == 0 {
				ends = append(ends, at)
			}
		}
		checkGrid(t, g, ends, func(i int) int64 { return ends[i] - g.Size }, instants)
	}
}

func TestGridAtTheEndsOfTime(t *testing.T) {
	unbounded, months := Grid{Size: Forever, Slide: 10, Tick: 1}, Grid{Size: 1, Slide: 1, Months: true, Tick: 1e6}
	for name, c := range map[string]struct{ got, want int64 }{
		"an unbounded window's start":       {unbounded.Start(10), MinTime},
		"leaving an unbounded window":       {unbounded.Leave(3), Forever},
		"a boundary that would overflow":    {unbounded.Next(Forever - 1), Forever},
		"a month after the calendar's last": {months.Next(MaxInstant), Forever},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %d, want %d", name, c.got, c.want)
		}
	}
}

// wallClock returns what a zone's clocks show at an instant, as seconds since 1970.
func wallClock(zone *time.Location, at int64) int64 {
	_, offset := time.Unix(at, 0).In(zone).Zone()
	return at + int64(offset)
}

// calendarEnds walks a zone's clock a quarter of an hour at a time, and lists the instants at which it
// first shows a new period. A clock that is set back shows again those periods that fit in the time
// that it repeats.
func calendarEnds(g Grid, zone *time.Location, from, until int64) (ends []int64) {
	period := func(wall int64) int64 {
		if year, month, _ := time.Unix(wall, 0).UTC().Date(); g.Months {
			wall = int64(year-1970)*12 + int64(month-1)
		}
		const era = 1 << 20 // keeps the dividend positive
		return (wall - g.Origin + era*g.Slide) / g.Slide
	}
	latest := period(wallClock(zone, from))
	for at := from + 15*minute; at < until; at += 15 * minute {
		wall := wallClock(zone, at)
		if repeated := wallClock(zone, at-1) + 1 - wall; !g.Months && repeated >= g.Slide {
			latest = period(wall - 1)
		}
		if period(wall) > latest {
			ends, latest = append(ends, at), period(wall)
		}
	}
	return ends
}

func TestGridOnCalendar(t *testing.T) {
	changes := []struct{ zone, date string }{
		{"UTC", "1970-01-01"},
		{"UTC", "2024-02-29"},
		{"Asia/Kathmandu", "2026-01-01"},
		{"Europe/Paris", "2026-03-29"},
		{"Europe/Paris", "2026-10-25"},
		{"America/New_York", "1969-10-26"},
		{"America/Sao_Paulo", "2017-10-15"}, // Midnight is skipped.
		{"America/Sao_Paulo", "2018-02-18"},
		{"America/Havana", "2026-11-01"},      // A month's first midnight comes twice.
		{"Australia/Lord_Howe", "2026-04-05"}, // The clock moves by half an hour.
		{"Australia/Lord_Howe", "2026-10-04"},
		{"Pacific/Apia", "2011-12-30"}, // The whole day is skipped.
	}
	grids := []Grid{
		{Size: 15 * minute, Slide: 15 * minute}, {Size: hour, Slide: hour}, {Size: 2 * hour, Slide: 2 * hour},
		{Size: 5 * hour, Slide: 5 * hour}, {Size: day, Slide: day}, {Size: 7 * day, Slide: 7 * day, Origin: 4 * day},
		{Size: 1, Slide: 1, Months: true}, {Size: 3, Slide: 3, Months: true},
		{Size: 3 * hour, Slide: hour}, {Size: hour, Slide: day}, {Size: 2 * day, Slide: day}, {Size: day, Slide: 2 * day},
		{Size: day, Slide: hour}, {Size: day, Slide: 30 * minute},
	}
	for _, change := range changes {
		t.Run(change.zone+" "+change.date, func(t *testing.T) {
			zone, err := time.LoadLocation(change.zone)
			if err != nil {
				t.Fatal(err)
			}
			date, err := time.Parse(time.DateOnly, change.date)
			if err != nil {
				t.Fatal(err)
			}
			var instants []int64
			for at := date.Unix() - 2*day; at < date.Unix()+2*day; at += 30 * minute {
				instants = append(instants, at-1, at)
			}
			for _, g := range grids {
				reach := 4*day + 3*max(g.Size, g.Slide)
				if g.Tick, g.Zone = 1e6, zone; g.Months {
					reach = 3 * 31 * day * g.Slide
				}
				ends := calendarEnds(g, zone, date.Unix()-reach, date.Unix()+reach)
				checkGrid(t, g, ends, func(i int) int64 { return calendarStart(g, ends, i) }, instants)
			}
		})
	}
}

// calendarStart returns where the window that ends at ends[i] starts. One of whole days starts when
// the clock first showed, that many dates before, the latest time that it had reached by the end.
func calendarStart(g Grid, ends []int64, i int) int64 {
	switch {
	case g.Size == g.Slide:
		return ends[i-1]
	case g.Size%day != 0:
		return ends[i] - g.Size
	}
	at, reached := ends[i]-g.Size-2*day, wallClock(g.Zone, ends[i]-1)+1
	for back := int64(0); back <= hour; back += 15 * minute {
		reached = max(reached, wallClock(g.Zone, ends[i]-back-1)+1)
	}
	for wallClock(g.Zone, at) < reached-g.Size {
		at += 15 * minute
	}
	return at
}
