package convert

import "github.com/streamsql/streamsql/internal/data/types"

// Lengths of time, in the microseconds that a TIMESTAMP and an INTERVAL count.
const (
	Millisecond = 1000
	Second      = 1000 * Millisecond
	Minute      = 60 * Second
	Hour        = 60 * Minute
	Day         = 24 * Hour
	Week        = 7 * Day
)

// The calendar repeats every era of 400 years. Counting from a first of March puts each leap day
// at the end of its year, and starting an era before the year 0 keeps every number positive.
const (
	daysInEra      = 146097
	daysBefore1970 = 719468 + daysInEra
)

// Date returns the day on which a timestamp falls, in UTC.
func Date(micros int64) (year, month, day int) {
	quarterDays := 4*(uint64(micros+daysBefore1970*Day)/Day) + 3
	century := quarterDays / daysInEra
	quarterDays = quarterDays%daysInEra | 3
	year = int(100*century+quarterDays/1461) - 400
	sinceMarch := quarterDays % 1461 / 4
	months := (5*sinceMarch + 2) / 153
	day = int(sinceMarch-(153*months+2)/5) + 1
	if months >= 10 {
		return year + 1, int(months) - 9, day
	}
	return year, int(months) + 3, day
}

// Midnight returns the timestamp at which a day starts, in UTC. Days past the month's end run on.
func Midnight(year, month, day int) int64 {
	if month <= 2 {
		year, month = year-1, month+12
	}
	years := uint64(year + 400)
	days := 365*years + years/4 - years/100 + years/400 + (153*uint64(month-3)+2)/5
	return (int64(days) + int64(day-1) - daysBefore1970) * Day
}

// SinceMultiple returns how far micros is past the last multiple of unit, also before 1970.
func SinceMultiple(micros, unit int64) int64 {
	rest := micros % unit
	return rest + unit&(rest>>63)
}

// Weekday returns the day of the week on which a timestamp falls, from 0 for Sunday.
func Weekday(micros int64) int {
	const thursday = 4 // the first day of 1970
	return int(SinceMultiple(micros+thursday*Day, Week) / Day)
}

// DayOfYear returns the day of the year on which a timestamp falls, from 1.
func DayOfYear(micros int64) int {
	year, _, _ := Date(micros)
	return int((micros-Midnight(year, 1, 1))/Day) + 1
}

// IsTimestamp reports whether micros lies in the range of a TIMESTAMP.
func IsTimestamp(micros int64) bool {
	return types.MinTimestamp <= micros && micros <= types.MaxTimestamp
}

// DaysInMonth returns the length of a month, counted from 1.
func DaysInMonth(year, month int) int {
	switch {
	case month != 2:
		return 30 + (month+month/8)&1
	case year%4 == 0 && (year%100 != 0 || year%400 == 0):
		return 29
	}
	return 28
}
