package convert

import (
	"strings"

	"github.com/streamsql/streamsql/internal/data/decimal"
	"github.com/streamsql/streamsql/internal/data/types"
)

// units runs from the longest to the shortest.
var units = [...]struct {
	micros        int64
	name, plural  string
	abbreviations []string
}{
	{Week, "week", "weeks", []string{"w"}},
	{Day, "day", "days", []string{"d"}},
	{Hour, "hour", "hours", []string{"h", "hr", "hrs"}},
	{Minute, "minute", "minutes", []string{"m", "min", "mins"}},
	{Second, "second", "seconds", []string{"s", "sec", "secs"}},
	{Millisecond, "millisecond", "milliseconds", []string{"ms"}},
	{1, "microsecond", "microseconds", []string{"us"}},
}

// Unit returns the microseconds in a unit of time, named in any case and number or abbreviated.
func Unit(name string) (micros int64, ok bool) {
	for i := range units {
		if unit := &units[i]; isAnyOf(name, unit.name, unit.plural) || isAnyOf(name, unit.abbreviations...) {
			return unit.micros, true
		}
	}
	return 0, false
}

// AppendInterval appends an interval in the longest unit that divides it, as in "90 seconds".
func AppendInterval(buf []byte, micros int64) []byte {
	if micros == 0 {
		return append(buf, "0 seconds"...)
	}
	longest := 0
	for micros%units[longest].micros != 0 {
		longest++
	}
	unit := &units[longest]
	count := micros / unit.micros
	buf = append(AppendInt(buf, count), ' ')
	if count == 1 || count == -1 {
		return append(buf, unit.name...)
	}
	return append(buf, unit.plural...)
}

// parseInterval reads a sum of terms such as "1 day", "-1.5h" and "02:30:00". A number alone
// counts seconds.
func parseInterval(t types.Type, s string) (types.Value, error) {
	var total types.Value
	var months int64
	for rest := s; ; {
		number, afterNumber := cutWhile(rest, func(c byte) bool { return isDigit(c) || strings.IndexByte("+-.:", c) >= 0 })
		unitName, afterUnit := cutWhile(trimSpace(afterNumber), isLetter)
		if number == s && !strings.Contains(s, ":") {
			unitName = "seconds"
		}
		term, ok := intervalTerm(number, unitName)
		if !ok {
			return types.Value{}, unreadable(s, t).
				WithHint("write numbers with units from microsecond to week, as in '1 hour 30 minutes'")
		}
		if _, inMonths := MonthsIn(unitName); inMonths && t == types.Interval {
			return types.Value{}, unreadable(s, t).WithHint("a month has no fixed length; use the type %s", types.Months)
		} else if inMonths && term.S == "" {
			months, term.N = months+term.N/NominalMonth, term.N%NominalMonth
		}
		var err error
		if total, err = decimal.Add(total, term); err != nil || total.S != "" {
			return types.Value{}, outOfRange(s, t)
		}
		if rest = trimSpace(afterUnit); rest == "" && t == types.Months {
			return JoinMonths(months, total.N)
		} else if rest == "" {
			return total, nil
		}
	}
}

// intervalTerm returns the microseconds in one term, as a DECIMAL of scale 0.
func intervalTerm(number, unitName string) (types.Value, bool) {
	if unitName == "" {
		return clockTerm(number)
	}
	const finest = 18 // digits after the point that can still matter in a count of weeks
	n, isNumber := readNumeral(number)
	unit, known := Unit(unitName)
	if months, inMonths := MonthsIn(unitName); inMonths {
		unit, known = months*NominalMonth, true
	}
	if !known || !isNumber {
		return types.Value{}, false
	}
	scale := min(len(n.fraction), finest)
	count, ok := n.decimal(scale, decimal.TowardZero)
	micros, err := decimal.Mul(count, types.Value{N: unit})
	return decimal.Rescale(micros, scale, 0), ok && err == nil
}

// clockTerm reads hours:minutes[:seconds[.fraction]].
func clockTerm(s string) (types.Value, bool) {
	s, negative := cutSign(s)
	in := scanner{rest: s}
	micros := int64(in.number(1, 9)) * Hour
	clock := wallTime{}
	in.minutesAndSeconds(&clock)
	micros += int64(clock.minute)*Minute + int64(clock.second)*Second + int64(clock.micros)
	if negative {
		micros = -micros
	}
	return types.Value{N: micros}, in.isDone() && clock.minute < 60 && clock.second < 60
}

func cutWhile(s string, belongs func(byte) bool) (prefix, rest string) {
	i := 0
	for i < len(s) && belongs(s[i]) {
		i++
	}
	return s[:i], s[i:]
}
