package convert

import "strings"

// DateOrder says which comes first in a date such as 03/04/2026.
type DateOrder uint8

// The orders. The zero DateOrder is unknown.
const (
	DayFirst DateOrder = iota + 1
	MonthFirst
)

// DateOrderOf reports whether s starts with a date that needs an order, and returns the one that it
// shows by having a day above 12, if it does.
func DateOrderOf(s string) (shown DateOrder, needsOrder bool) {
	in := scanner{rest: trimSpace(s)}
	var w wallTime
	switch in.orderedDate(&w, DayFirst); {
	case in.failed || w.day == w.month || min(w.day, w.month) > 12:
		return 0, false
	case w.day > 12:
		return DayFirst, true
	case w.month > 12:
		return MonthFirst, true
	}
	return 0, true
}

// readStandard reads the forms that need no pattern.
func readStandard(s string, order DateOrder) (w wallTime, ok bool) {
	in := scanner{rest: s}
	switch lead, rest, _ := cutDigits(s, 0); {
	case len(lead) == 4:
		in.isoDate(&w)
	case strings.HasPrefix(rest, ":"):
		return readStreamMill(s)
	case lead != "" && len(rest) > 1 && isDigit(rest[1]):
		in.require(order != 0)
		in.orderedDate(&w, order)
	default:
		in.namedDate(&w)
	}
	in.timeOfDay(&w)
	return w, in.isDone()
}

func (s *scanner) isoDate(w *wallTime) {
	w.year = s.number(4, 4)
	separator := s.separator("-/")
	w.month = s.number(1, 2)
	s.require(s.accept(separator))
	w.day = s.number(1, 2)
}

// orderedDate reads 31/01/2026 or 1.31.2026. A year of two digits could be any of the three parts.
func (s *scanner) orderedDate(w *wallTime, order DateOrder) {
	w.day = s.number(1, 2)
	separator := s.separator("/.-")
	w.month = s.number(1, 2)
	s.require(s.accept(separator))
	if w.year = s.number(4, 4); order == MonthFirst {
		w.day, w.month = w.month, w.day
	}
}

// namedDate reads 31 Jan 2026, 31-Jan-26 or January 31, 2026, perhaps after a weekday.
func (s *scanner) namedDate(w *wallTime) {
	if w.weekday = s.weekdayName(); w.weekday > 0 {
		s.accept(',')
		s.acceptSpaces()
	}
	if s.atDigit() {
		w.day = s.number(1, 2)
		separator := s.separator(" -/")
		w.month = s.monthName()
		s.require(s.accept(separator))
		if year, _, _ := cutDigits(s.rest, 0); len(year) == 2 && separator == '-' { // as spreadsheets and Oracle write it
			s.require(w.month > 0)
			w.year = fullYear(s.number(2, 2))
			return
		}
	} else {
		w.month = s.monthName()
		s.require(s.acceptSpaces())
		w.day = s.number(1, 2)
		s.accept(',')
		s.require(s.acceptSpaces())
	}
	s.require(w.month > 0)
	w.year = s.number(4, 4)
}

// separator reads one of some bytes, and returns it.
func (s *scanner) separator(choices string) byte {
	for _, c := range []byte(choices) {
		if s.accept(c) {
			return c
		}
	}
	s.failed = true
	return 0
}

// timeOfDay reads what may follow a date: a time, and an offset.
func (s *scanner) timeOfDay(w *wallTime) {
	if s.accept('T') || s.accept('t') || s.acceptSpaces() && s.atDigit() {
		w.hour = s.number(1, 2)
		s.minutesAndSeconds(w)
		s.acceptSpaces()
		if afternoon, found := s.halfOfDay(); found {
			w.hour = s.hourOfDay(w.hour, afternoon)
			s.acceptSpaces()
		}
	} else {
		// A sign straight after a date, as in 2026-01-02-10, need not start an offset.
		s.require(s.rest == "" || isLetter(s.rest[0]))
	}
	w.offset, w.hasOffset = s.offset()
}

// readStreamMill reads a time, then a date with the month first, then the second's fraction.
func readStreamMill(s string) (w wallTime, ok bool) {
	in := scanner{rest: s}
	w.hour = in.number(1, 2)
	in.minutesAndSeconds(&w)
	in.acceptSpaces()
	afternoon, found := in.halfOfDay()
	in.require(found && in.acceptSpaces() && w.micros == 0)
	w.hour = in.hourOfDay(w.hour, afternoon)
	w.month = in.number(1, 2)
	in.require(in.accept('/'))
	w.day = in.number(1, 2)
	in.require(in.accept('/'))
	if w.year = in.number(2, 2); in.atDigit() {
		w.year = w.year*100 + in.number(2, 2)
	} else {
		w.year = fullYear(w.year)
	}
	w.micros = in.optionalFraction()
	return w, in.isDone()
}
