package convert

import (
	"fmt"
	"strings"
	"time"
)

// wallTime is a date and a time of day as they were written, not yet checked.
type wallTime struct {
	year, month, day             int
	hour, minute, second, micros int
	offset                       int64 // east of UTC, in microseconds
	hasOffset                    bool

	// These are 0 unless they were written. Sunday is 1.
	dayOfYear, weekday int
}

// settle turns the day of the year into a date. It says why the time cannot be, or returns "".
func (w *wallTime) settle() (why string) {
	const noSuchTime = "there is no such date or time of day"
	if w.dayOfYear > 0 {
		year, month, day := Date(Midnight(w.year, 1, w.dayOfYear))
		if year != w.year || w.month > 0 && w.month != month || w.day > 0 && w.day != day {
			return noSuchTime
		}
		w.month, w.day = month, day
	}
	if !w.exists() {
		return noSuchTime
	}
	if w.weekday > 0 {
		if actual := Weekday(Midnight(w.year, w.month, w.day)); actual != w.weekday-1 {
			return fmt.Sprintf("%d %s %d is a %s", w.day, time.Month(w.month), w.year, time.Weekday(actual))
		}
	}
	return ""
}

// exists reports whether the calendar and the clock have such a time. A leap second and 24:00:00
// do, and run on into what follows them.
func (w *wallTime) exists() bool {
	return 1 <= w.month && w.month <= 12 && 1 <= w.day && w.day <= DaysInMonth(w.year, w.month) &&
		(w.hour < 24 || w.hour == 24 && w.minute|w.second|w.micros == 0) && w.minute < 60 &&
		(w.second < 60 || w.second == 60 && w.minute == 59)
}

// shown returns the time counted like a timestamp, without regard to the offset.
func (w *wallTime) shown() int64 {
	return Midnight(w.year, w.month, w.day) + int64(w.hour*3600+w.minute*60+w.second)*Second + int64(w.micros)
}

// scanner reads the parts of a time from the front of a text. A missing part sets failed, so a
// caller checks once, at the end.
type scanner struct {
	rest   string
	failed bool
}

func (s *scanner) isDone() bool { return !s.failed && s.rest == "" }

func (s *scanner) require(ok bool) { s.failed = s.failed || !ok }

// accept reads c if it comes next.
func (s *scanner) accept(c byte) bool {
	if s.rest == "" || s.rest[0] != c {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

// acceptWord reads word, in any case, if it comes next.
func (s *scanner) acceptWord(word string) bool {
	if len(s.rest) < len(word) || !strings.EqualFold(s.rest[:len(word)], word) {
		return false
	}
	s.rest = s.rest[len(word):]
	return true
}

// acceptSpaces reads any spaces, and reports whether there was one.
func (s *scanner) acceptSpaces() bool {
	found := false
	for s.accept(' ') {
		found = true
	}
	return found
}

func (s *scanner) atDigit() bool { return s.rest != "" && isDigit(s.rest[0]) }

// number reads as many digits as it can, between least and most.
func (s *scanner) number(least, most int) int {
	digits, _, n := cutDigits(s.rest[:min(most, len(s.rest))], 0)
	s.require(len(digits) >= least)
	s.rest = s.rest[len(digits):]
	return int(n)
}

// fraction reads at least one and at most the given number of digits that follow a point, as
// microseconds. Finer digits are dropped, which keeps a time within its second.
func (s *scanner) fraction(most int) int {
	micros, count := 0, 0
	for most = min(most, len(s.rest)); count < most && isDigit(s.rest[count]); count++ {
		if count < len(fractionPlaces) {
			micros += int(s.rest[count]-'0') * fractionPlaces[count]
		}
	}
	s.require(count > 0)
	s.rest = s.rest[count:]
	return micros
}

var fractionPlaces = [...]int{1e5, 1e4, 1e3, 100, 10, 1}

// optionalFraction reads a point or a comma and its digits, if they come next.
func (s *scanner) optionalFraction() int {
	if s.accept('.') || s.accept(',') {
		return s.fraction(len(s.rest))
	}
	return 0
}

// minutesAndSeconds reads :mm[:ss[.fraction]].
func (s *scanner) minutesAndSeconds(w *wallTime) {
	s.require(s.accept(':'))
	w.minute = s.number(2, 2)
	if s.accept(':') {
		w.second = s.number(2, 2)
		w.micros = s.optionalFraction()
	}
}

// monthName reads the name of a month, and returns its number, or 0 if there is none.
func (s *scanner) monthName() int {
	return s.name(12, func(i int) string { return time.Month(i + 1).String() })
}

// weekdayName is monthName for the days of the week, from Sunday.
func (s *scanner) weekdayName() int {
	return s.name(7, func(i int) string { return time.Weekday(i).String() })
}

// name reads one of count English names, whole or cut to three letters, and returns its place from 1.
func (s *scanner) name(count int, nameAt func(int) string) int {
	for i := range count {
		if name := nameAt(i); s.acceptWord(name[:3]) {
			s.acceptWord(name[3:])
			return i + 1
		}
	}
	return 0
}

// halfOfDay reads AM or PM if it comes next.
func (s *scanner) halfOfDay() (afternoon, found bool) {
	afternoon = s.acceptWord("PM")
	return afternoon, afternoon || s.acceptWord("AM")
}

// hourOfDay turns an hour of a twelve-hour clock into one from 0 to 23.
func (s *scanner) hourOfDay(hour int, afternoon bool) int {
	s.require(hour <= 12)
	if afternoon {
		return hour%12 + 12
	}
	return hour % 12
}

// offset reads Z, UTC, GMT or ±hh[[:]mm], if one comes next, as microseconds east of UTC.
func (s *scanner) offset() (micros int64, found bool) {
	if s.accept('Z') || s.accept('z') {
		return 0, true
	}
	west := s.accept('-')
	if !west && !s.accept('+') {
		return 0, s.acceptWord("UTC") || s.acceptWord("GMT")
	}
	before := len(s.rest)
	hours, minutes := s.number(1, 2), 0
	if twoDigits := before-len(s.rest) == 2; s.accept(':') || twoDigits && s.atDigit() {
		minutes = s.number(2, 2)
	}
	s.require(hours <= 18 && minutes < 60)
	micros = int64(hours)*Hour + int64(minutes)*Minute
	if west {
		micros = -micros
	}
	return micros, true
}

// fullYear returns the year that two digits stand for: 69 to 99 are 19xx, and the rest 20xx.
func fullYear(twoDigits int) int {
	if twoDigits >= 69 {
		return 1900 + twoDigits
	}
	return 2000 + twoDigits
}
