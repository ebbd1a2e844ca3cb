package convert

import (
	"strings"
	"time"
)

// newReadingPattern is NewPattern, but also refuses a pattern that leaves a time in doubt.
func newReadingPattern(text string) (*Pattern, error) {
	if lower := strings.ToLower(text); strings.HasPrefix(lower, "epoch") || strings.HasPrefix(lower, "unix") {
		return nil, badPattern(text, "is not known").WithHint("a count from 1970 is 'epoch_s', 'epoch_ms' or 'epoch_us'")
	}
	p, err := NewPattern(text)
	switch {
	case err != nil:
		return nil, err
	case p.count("yuMdDHhms") == 0:
		return nil, badPattern(text, "has no part of a date or a time")
	case p.count("M") > 1 || p.count("m") > 1:
		return nil, badPattern(text, "has the month or the minutes twice").WithHint("the month is MM, and minutes are mm")
	case p.count("h") > 0 && p.count("a") == 0:
		return nil, badPattern(text, "has a 12-hour clock without AM or PM").WithHint("write HH for a 24-hour clock, or add a for AM or PM")
	}
	return p, nil
}

// reading is the state of a pattern part way through a text.
type reading struct {
	scanner
	wallTime
	dayOfYear               int
	hasHalfOfDay, afternoon bool
}

// read reads all of s. What the pattern lacks comes from 1970-01-01 00:00:00.
func (p *Pattern) read(s string) (wallTime, bool) {
	r := reading{scanner: scanner{rest: s}, wallTime: wallTime{year: 1970, month: 1, day: 1}}
	var beforeOptional reading
	for i := range p.fields {
		switch f := &p.fields[i]; f.letter {
		case 0:
			r.literal(f.text)
		case '[':
			beforeOptional = r
		case ']':
			if r.failed {
				r = beforeOptional
			}
		default:
			r.field(f, i+1 < len(p.fields) && p.fields[i+1].isNumber())
		}
	}
	if r.hasHalfOfDay && (r.hour <= 12 || !r.afternoon) {
		r.hour = r.hourOfDay(r.hour, r.afternoon)
	}
	if r.dayOfYear > 0 {
		var year int
		year, r.month, r.day = Date(Midnight(r.year, 1, r.dayOfYear))
		r.require(year == r.year)
	}
	return r.wallTime, r.isDone()
}

func (f *field) isNumber() bool {
	return strings.IndexByte("yudDHhmsS", f.letter) >= 0 || f.letter == 'M' && f.width <= 2
}

// literal reads text. A space stands for any run of them, as logs pad their days.
func (r *reading) literal(text string) {
	if text == " " {
		r.require(r.acceptSpaces())
		return
	}
	var found bool
	r.rest, found = strings.CutPrefix(r.rest, text)
	r.require(found)
}

// field reads one part of a time. A number may lack its leading zero unless it abuts the next.
func (r *reading) field(f *field, abuts bool) {
	least := 1
	if abuts {
		least = f.width
	}
	switch f.letter {
	case 'y', 'u':
		if f.width == 2 {
			r.year = fullYear(r.number(2, 2))
		} else {
			r.year = r.number(4, 4)
		}
	case 'M':
		if f.width <= 2 {
			r.month = r.number(least, 2)
		} else {
			r.month = 1 + r.name(12, func(i int) string { return time.Month(i + 1).String() })
		}
	case 'd':
		r.day = r.number(least, 2)
	case 'D':
		r.dayOfYear = r.number(least, 3)
		r.require(r.dayOfYear > 0)
	case 'E':
		r.name(7, func(i int) string { return time.Weekday(i).String() })
	case 'H', 'h':
		r.hour = r.number(least, 2)
	case 'a':
		r.afternoon, r.hasHalfOfDay = r.halfOfDay()
		r.require(r.hasHalfOfDay)
	case 'm':
		r.minute = r.number(least, 2)
	case 's':
		r.second = r.number(least, 2)
	case 'S':
		if abuts {
			r.micros = r.fraction(f.width)
		} else {
			r.micros = r.fraction(len(r.rest))
		}
	default:
		r.wallTime.offset, r.hasOffset = r.scanner.offset()
		r.require(r.hasOffset)
	}
}

// name reads one of count English names, whole or cut to three letters, and returns its index.
func (r *reading) name(count int, nameAt func(int) string) int {
	for i := range count {
		if name := nameAt(i); r.acceptWord(name[:3]) {
			r.acceptWord(name[3:])
			return i
		}
	}
	r.failed = true
	return 0
}
