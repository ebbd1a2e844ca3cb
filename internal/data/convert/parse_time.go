package convert

import (
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/decimal"
	"github.com/streamsql/streamsql/internal/data/types"
)

// TimeParser reads timestamps of one format, for one goroutine. The zero TimeParser reads the
// standard forms, in UTC.
type TimeParser struct {
	// Order says how to read a date such as 03/04/2026 where there is no format. By default it is refused.
	Order DateOrder
	// Dates makes it give the midnight of the day that is written, whatever time and offset follow.
	Dates bool

	format     string
	pattern    *Pattern // if format is a pattern
	epochScale int      // if format counts from 1970: the digits after the point in a microsecond
	clock      WallClock
	repeat     int64 // if the clocks showed the last time twice, how far apart; else 0

	// The last ISO time up to its minutes, as text and counted like a timestamp.
	minuteText [2]uint64
	minute     int64
	hasMinute  bool
}

const epochFormats = "'epoch_s', 'epoch_ms', 'epoch_us' or 'epoch_ns'"

// NewTimeParser returns a parser for a format: a Pattern, epoch_s, epoch_ms, epoch_us, epoch_ns, or ""
// for the standard forms. Those are ISO 8601 (2026-01-02 or 2026/01/02; then perhaps T or a space and
// a time with or without seconds, fraction and offset), the same with the month's name (2 Jan 2026 or
// Jan 2, 2026), and Stream Mill's (01:08:33 PM 10/6/92.2332).
// A time without an offset is read in zone; nil is UTC.
func NewTimeParser(format string, zone *time.Location) (*TimeParser, error) {
	p := &TimeParser{format: format, clock: NewWallClock(zone)}
	switch strings.ToLower(format) {
	case "", "epoch_us":
	case "epoch_ns":
		p.epochScale = -3
	case "epoch_ms":
		p.epochScale = 3
	case "epoch_s":
		p.epochScale = 6
	default:
		var err error
		if p.pattern, err = newReadingPattern(format); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// IsEpoch reports whether the format is a count from 1970.
func (p *TimeParser) IsEpoch() bool { return p.format != "" && p.pattern == nil }

// Parse returns the timestamp that s spells. Spaces around it and digits finer than a microsecond
// are ignored. A time that the zone's clocks show twice is the later one.
func (p *TimeParser) Parse(s string) (int64, error) {
	p.repeat = 0
	if micros, ok := p.parseInSameMinute(s); ok {
		return micros, nil
	}
	if s = trimSpace(s); p.IsEpoch() {
		micros, err := p.parseEpoch(s, p.epochScale)
		if p.Dates {
			micros -= SinceMultiple(micros, Day)
		}
		return micros, err
	}
	written, err := p.read(s)
	if err != nil {
		return 0, err
	}
	micros, err := p.instant(s, written)
	if err == nil && p.format == "" && !p.Dates {
		p.rememberMinute(s, written)
	}
	return micros, err
}

func (p *TimeParser) read(s string) (written wallTime, err error) {
	var ok bool
	if p.pattern != nil {
		written, ok = p.pattern.read(s)
	} else {
		written, ok = readStandard(s, p.Order)
	}
	if !ok {
		return written, p.mismatch(s)
	}
	return written, nil
}

// instant checks a time that was read from s, and returns when it is.
func (p *TimeParser) instant(s string, written wallTime) (int64, error) {
	if why := written.settle(); why != "" {
		return 0, unreadable(s, p.gives()).WithHint("%s", why)
	}
	if p.Dates {
		written = wallTime{year: written.year, month: written.month, day: written.day, hasOffset: true}
	}
	micros := written.shown() - written.offset
	if p.repeat = 0; !written.hasOffset {
		micros, p.repeat = p.clock.instants(micros)
	}
	if !IsTimestamp(micros) {
		return 0, outOfRange(s, p.gives()).WithHint("years run from 1 to 9999")
	}
	return micros, nil
}

// rememberMinute keeps the minute of a time in a standard form, if its first 16 bytes spell that
// minute on a 24-hour clock.
func (p *TimeParser) rememberMinute(s string, written wallTime) {
	if len(s) < secondLength || s[4] != s[7] || isDigit(s[4]) || s[13] != ':' || s[16] != ':' {
		return
	}
	if hour, ok := ParseInt(s[11:13]); ok && int(hour) == written.hour && hour < 24 {
		written.second, written.micros = 0, 0
		p.minuteText, p.minute, p.hasMinute = [2]uint64{load64(s), load64(s[8:])}, written.shown(), true
	}
}

// parseInSameMinute reads an ISO time that differs from the last one only after its minutes.
func (p *TimeParser) parseInSameMinute(s string) (int64, bool) {
	if !p.hasMinute || len(s) < secondLength || load64(s) != p.minuteText[0] || load64(s[8:]) != p.minuteText[1] {
		return 0, false
	}
	tens, ones := s[17]-'0', s[18]-'0'
	if s[16] != ':' || tens > 5 || ones > 9 {
		return 0, false
	}
	micros := p.minute + int64(tens*10+ones)*Second
	in := scanner{rest: s[secondLength:]}
	if in.accept('.') {
		micros += int64(in.fraction(len(in.rest)))
	}
	switch in.rest {
	case "":
		micros, p.repeat = p.clock.instants(micros)
	case "Z":
	default:
		offset, _ := in.offset()
		micros -= offset
		in.require(in.rest == "")
	}
	return micros, !in.failed && IsTimestamp(micros)
}

func (p *TimeParser) parseEpoch(s string, scale int) (int64, error) {
	n, ok := readNumeral(s)
	if !ok {
		return 0, p.mismatch(s)
	}
	micros, ok := n.decimal(scale, decimal.Floor)
	if !ok || micros.S != "" || !IsTimestamp(micros.N) {
		return 0, outOfRange(s, types.Timestamp).
			WithHint("as %s it is outside the years 1 to 9999; time_format may be %s", p.format, epochFormats)
	}
	return micros.N, nil
}

// EpochScale tells the unit of a count from 1970 by its size, as the digits that follow its point in a
// microsecond: 6 for seconds, 3, 0, and -3 for nanoseconds. It takes the time to lie between 1979 and
// 2128, and reports false if it does so in no unit.
func EpochScale(count float64) (scale int, ok bool) {
	for scale = 6; scale >= -3; scale, count = scale-3, count/1000 {
		if 3e8 <= count && count < 5e9 {
			return scale, true
		}
	}
	return 0, false
}

// ParseCount reads a count from 1970 in the unit that EpochScale gives it.
func (p *TimeParser) ParseCount(s string) (micros int64, ok bool) {
	s = trimSpace(s)
	count, err := parseDouble(s)
	scale, ok := EpochScale(count.Float())
	if err != nil || !ok {
		return 0, false
	}
	micros, err = p.parseEpoch(s, scale)
	return micros, err == nil
}

// mismatch explains why s does not have the parser's format.
func (p *TimeParser) mismatch(s string) error {
	const whereToGiveFormat = "as the source's time_format, or to to_timestamp"
	err := unreadable(s, p.gives())
	if p.format != "" {
		return err.WithHint("it does not have the format %s", diag.Quote(p.format))
	}
	if _, isNumber := readNumeral(s); isNumber {
		return err.WithHint("a bare number could count any unit; give " + epochFormats + " " + whereToGiveFormat)
	}
	first, rest, _ := cutDigits(s, 0)
	if first != "" && len(first) <= 2 && len(rest) > 1 && strings.IndexByte("/.-", rest[0]) >= 0 && isDigit(rest[1]) {
		return err.WithHint("the day or the month could come first; give a pattern such as "+
			"'dd%[1]cMM%[1]cyyyy[ HH:mm][:ss]' or 'MM%[1]cdd%[1]cyyyy[ HH:mm][:ss]' "+whereToGiveFormat, rest[0])
	}
	return err.WithHint("write it as 2026-01-31 10:00:00, or give a pattern such as 'dd/MMM/yyyy:HH:mm:ss Z' " + whereToGiveFormat)
}

func (p *TimeParser) gives() types.Type {
	if p.Dates {
		return types.Date
	}
	return types.Timestamp
}
