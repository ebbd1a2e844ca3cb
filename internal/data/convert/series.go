package convert

import "github.com/streamsql/streamsql/internal/base/diag"

// Series is what the times of a column so far say about the next one, where its text leaves that open:
// which year it is in, and which of two instants in the hour that the clocks repeat. The zero Series
// has had no time yet.
type Series struct {
	Last     int64
	Count    int64 // of the times in a row that equal Last
	Before   int64 // the same for the time before those
	Step     int64 // from that time to Last
	Inside   bool  // Last is in a repeated hour
	Backward bool  // the series came to that hour from its end, as a file with the newest row first does
}

// Month is the longest that one can be.
const Month = 31 * Day

// How far times may step back by being out of order. A longer step means that the clocks were set
// back, or that a new year has begun.
const (
	disorderInHour = 5 * Minute
	disorderInYear = Month
)

// LacksYear reports whether the format has a day but no year.
func (p *TimeParser) LacksYear() bool {
	return p.pattern != nil && p.pattern.hasDay && !p.pattern.hasYear
}

// NeedsSeries reports whether a time can depend on those before it.
func (p *TimeParser) NeedsSeries() bool { return p.LacksYear() || p.clock.zone != nil && !p.IsEpoch() }

// ParseNext is Parse for the next time of a series, to which it adds it. If the format lacks a year,
// the first time of a series is in the given one.
func (p *TimeParser) ParseNext(s string, series *Series, year int) (micros int64, err error) {
	if p.LacksYear() {
		micros, err = p.parseInYear(trimSpace(s), series, year)
	} else {
		micros, err = p.Parse(s)
	}
	if err != nil {
		return 0, err
	}
	if p.repeat > 0 {
		micros = series.choose(micros-p.repeat, micros)
	}
	if series.Inside = p.repeat > 0; series.Count > 0 && micros == series.Last {
		series.Count++
	} else {
		series.Last, series.Count, series.Before, series.Step = micros, 1, series.Count, micros-series.Last
	}
	return micros, nil
}

// choose returns the first of two instants that the series has not passed.
func (s *Series) choose(earlier, later int64) int64 {
	repeat := later - earlier
	if s.Count == 0 {
		return earlier
	}
	if !s.Inside {
		s.Backward = s.Last > later
	}
	first, second, passed := earlier, later, s.Last-earlier
	if s.Backward {
		first, second, passed = later, earlier, later-s.Last
	}
	// Hourly readings show the hour twice with nothing between, each time with the usual number of rows.
	hourly := passed == 0 && max(s.Step, -s.Step) == repeat && s.Count == s.Before
	if passed > disorderInHour || hourly {
		return second
	}
	return first
}

func (p *TimeParser) parseInYear(s string, series *Series, year int) (int64, error) {
	written, err := p.read(s)
	if err != nil {
		return 0, err
	}
	if written.year = year; series.Count > 0 {
		from := max(series.Last-disorderInYear, Midnight(1, 1, 1))
		written.year, _, _ = Date(from)
		if Midnight(written.year, max(written.month, 1), max(written.day, written.dayOfYear)) < from {
			written.year++
		}
	}
	micros, err := p.instant(s, written)
	if err != nil {
		fault := diag.At(diag.Pos{}, err)
		return 0, fault.WithHint("the year was taken to be %d, and %s; if it is another, give the year of the first time in the option year", written.year, fault.Hint)
	}
	return micros, nil
}

// FirstYear returns the year in which some times without one start, given that they were written by a
// certain moment: the latest that puts none after that, and has their leap days and weekdays.
func (p *TimeParser) FirstYear(texts []string, written int64) (best int) {
	const cycle = 28        // years, after which the calendar repeats
	latest := written + Day // The writer's clock may have been in another zone.
	year, _, _ := Date(latest)
	best, fewest := year, len(texts)
	for oldest := max(year-cycle, 1); year >= oldest && fewest > 0; year-- {
		var series Series
		faults, last := 0, int64(0)
		for _, text := range texts {
			if micros, err := p.ParseNext(text, &series, year); err != nil {
				faults++
			} else {
				last = max(last, micros)
			}
		}
		if last <= latest && faults < fewest {
			best, fewest = year, faults
		}
	}
	return best
}
