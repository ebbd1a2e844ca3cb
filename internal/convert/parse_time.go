package convert

import (
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
)

// TimeParser reads timestamps of one format, for one goroutine. The zero TimeParser reads the
// standard forms, in UTC.
type TimeParser struct {
	format     string
	pattern    *Pattern // if format is a pattern
	epochScale int      // if format counts from 1970: the digits after the point in a microsecond
	clock      WallClock

	// The last ISO time up to its minutes, as text and counted like a timestamp.
	minuteText [2]uint64
	minute     int64
	hasMinute  bool
}

// NewTimeParser returns a parser for a format: a Pattern, epoch_s, epoch_ms, epoch_us, or "" for
// the standard forms. Those are ISO 8601 (2026-01-02 or 2026/01/02; then perhaps T or a space and
// a time with or without seconds, fraction and offset) and Stream Mill's (01:08:33 PM 10/6/92.2332).
// A time without an offset is read in zone; nil is UTC.
func NewTimeParser(format string, zone *time.Location) (*TimeParser, error) {
	p := &TimeParser{format: format, clock: NewWallClock(zone)}
	switch strings.ToLower(format) {
	case "", "epoch_us":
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

// Parse returns the timestamp that s spells. Spaces around it and digits finer than a microsecond
// are ignored.
func (p *TimeParser) Parse(s string) (int64, error) {
	if micros, ok := p.parseInSameMinute(s); ok {
		return micros, nil
	}
	s = trimSpace(s)
	var written wallTime
	var ok bool
	switch {
	case p.pattern != nil:
		written, ok = p.pattern.read(s)
	case p.format != "":
		return p.parseEpoch(s)
	case len(s) > 2 && (s[1] == ':' || s[2] == ':'):
		written, ok = readStreamMill(s)
	default:
		written, ok = readISO(s)
	}
	switch {
	case !ok:
		return 0, p.mismatch(s)
	case !written.exists():
		return 0, unreadable(s, types.Timestamp).WithHint("there is no such date or time of day")
	}
	micros := written.shown() - written.offset
	if !written.hasOffset {
		micros = p.clock.Instant(micros)
	}
	if !IsTimestamp(micros) {
		return 0, outOfRange(s, types.Timestamp).WithHint("years run from 1 to 9999")
	}
	if p.format == "" {
		p.rememberMinute(s, written)
	}
	return micros, nil
}

// rememberMinute keeps the minute of a time in a standard form, if its first 16 bytes spell that
// minute on a 24-hour clock.
func (p *TimeParser) rememberMinute(s string, written wallTime) {
	if len(s) < secondLength || s[13] != ':' || s[16] != ':' {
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
		micros = p.clock.Instant(micros)
	case "Z":
	default:
		offset, _ := in.offset()
		micros -= offset
		in.require(in.rest == "")
	}
	return micros, !in.failed && IsTimestamp(micros)
}

func (p *TimeParser) parseEpoch(s string) (int64, error) {
	n, ok := readNumeral(s)
	if !ok {
		return 0, p.mismatch(s)
	}
	micros, ok := n.decimal(p.epochScale, decimal.Floor)
	if !ok || micros.S != "" || !IsTimestamp(micros.N) {
		return 0, outOfRange(s, types.Timestamp).
			WithHint("as %s it is outside the years 1 to 9999; time_format may be epoch_s, epoch_ms or epoch_us", p.format)
	}
	return micros.N, nil
}

func readISO(s string) (w wallTime, ok bool) {
	in := scanner{rest: s}
	w.year = in.number(4, 4)
	separator := byte('-')
	if strings.HasPrefix(in.rest, "/") {
		separator = '/'
	}
	in.require(in.accept(separator))
	w.month = in.number(1, 2)
	in.require(in.accept(separator))
	w.day = in.number(1, 2)
	if in.accept('T') || in.accept('t') || in.acceptSpaces() && in.atDigit() {
		w.hour = in.number(1, 2)
		in.minutesAndSeconds(&w)
		in.acceptSpaces()
		if afternoon, found := in.halfOfDay(); found {
			w.hour = in.hourOfDay(w.hour, afternoon)
			in.acceptSpaces()
		}
	} else {
		// A sign straight after a date, as in 2026-01-02-10, need not start an offset.
		in.require(in.rest == "" || isLetter(in.rest[0]))
	}
	w.offset, w.hasOffset = in.offset()
	return w, in.isDone()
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

// mismatch explains why s does not have the parser's format.
func (p *TimeParser) mismatch(s string) error {
	const whereToGiveFormat = "as the source's time_format, or to to_timestamp"
	err := unreadable(s, types.Timestamp)
	if p.format != "" {
		return err.WithHint("it does not have the format %s", diag.Quote(p.format))
	}
	if _, isNumber := readNumeral(s); isNumber {
		return err.WithHint("a bare number could count any unit; give 'epoch_s', 'epoch_ms' or 'epoch_us' " + whereToGiveFormat)
	}
	first, rest, _ := cutDigits(s, 0)
	if first != "" && len(first) <= 2 && len(rest) > 1 && strings.IndexByte("/.-", rest[0]) >= 0 && isDigit(rest[1]) {
		return err.WithHint("the day or the month could come first; give a pattern such as "+
			"'dd%[1]cMM%[1]cyyyy HH:mm' or 'MM%[1]cdd%[1]cyyyy HH:mm' "+whereToGiveFormat, rest[0])
	}
	return err.WithHint("write it as 2026-01-31 10:00:00, or give a pattern such as 'dd/MMM/yyyy:HH:mm:ss Z' " + whereToGiveFormat)
}
