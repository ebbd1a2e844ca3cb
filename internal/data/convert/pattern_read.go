package convert

import "strings"

// newReadingPattern is NewPattern, but also refuses a pattern that leaves a time in doubt.
func newReadingPattern(text string) (*Pattern, error) {
	if lower := strings.ToLower(text); strings.HasPrefix(lower, "epoch") || strings.HasPrefix(lower, "unix") {
		return nil, badPattern(text, "is not known").WithHint("a count from 1970 is " + epochFormats)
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
	for i := len(p.fields) - 2; i >= 0; i-- {
		if f, next := &p.fields[i], &p.fields[i+1]; f.isNumber() && next.isNumber() {
			f.reserved, f.abuts, next.abuts = next.reserved+next.digits(), true, true
		}
	}
	p.hasYear, p.hasDay, p.hasDayOfYear = p.count("yu") > 0, p.count("M") > 0 && p.count("d") > 0 || p.count("D") > 0, p.count("D") > 0
	return p, nil
}

// reading is the state of a pattern part way through a text.
type reading struct {
	scanner
	wallTime
	hasHalfOfDay, afternoon bool
}

// read reads all of s. What the pattern lacks comes from 1970-01-01 00:00:00.
func (p *Pattern) read(s string) (wallTime, bool) {
	r := reading{scanner: scanner{rest: s}, wallTime: wallTime{year: 1970, month: 1, day: 1}}
	if p.hasDayOfYear {
		r.month, r.day = 0, 0
	}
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
			r.field(f)
		}
	}
	if r.hasHalfOfDay && (r.hour <= 12 || !r.afternoon) {
		r.hour = r.hourOfDay(r.hour, r.afternoon)
	}
	if p.hasDayOfYear && r.dayOfYear == 0 { // It was in a part that is absent.
		r.month, r.day = max(r.month, 1), max(r.day, 1)
	}
	if !p.hasDay {
		r.weekday = 0 // There is no date for it to contradict.
	}
	return r.wallTime, r.isDone()
}

func (f *field) isNumber() bool {
	return strings.IndexByte("yudDHhmsS", f.letter) >= 0 || f.letter == 'M' && f.width <= 2
}

// digits returns the fewest digits that a number has where nothing sets it apart from its neighbours.
func (f *field) digits() int {
	if (f.letter == 'y' || f.letter == 'u') && f.width != 2 {
		return 4
	}
	return f.width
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

// number reads up to most digits. It may lack its leading zero unless it abuts another, and then it
// leaves the digits that the following numbers need, so Hmmss reads both 10203 and 110203.
func (r *reading) number(f *field, most int) int {
	if !f.abuts {
		return r.scanner.number(1, most)
	}
	run, _, _ := cutDigits(r.rest, 0)
	return r.scanner.number(f.width, max(f.width, min(most, len(run)-f.reserved)))
}

// field reads one part of a time.
func (r *reading) field(f *field) {
	switch f.letter {
	case 'y', 'u':
		if r.year = r.scanner.number(f.digits(), f.digits()); f.width == 2 {
			r.year = fullYear(r.year)
		}
	case 'M':
		if f.width <= 2 {
			r.month = r.number(f, 2)
		} else {
			r.month = r.monthName()
			r.require(r.month > 0)
		}
	case 'd':
		r.day = r.number(f, 2)
	case 'D':
		r.dayOfYear = r.number(f, 3)
		r.require(r.dayOfYear > 0)
	case 'E':
		r.weekday = r.weekdayName()
		r.require(r.weekday > 0)
	case 'H', 'h':
		r.hour = r.number(f, 2)
	case 'a':
		r.afternoon, r.hasHalfOfDay = r.halfOfDay()
		r.require(r.hasHalfOfDay)
	case 'm':
		r.minute = r.number(f, 2)
	case 's':
		r.second = r.number(f, 2)
	case 'S':
		if f.reserved > 0 {
			r.micros = r.fraction(f.width)
		} else {
			r.micros = r.fraction(len(r.rest))
		}
	default:
		r.wallTime.offset, r.hasOffset = r.scanner.offset()
		r.require(r.hasOffset)
	}
}
