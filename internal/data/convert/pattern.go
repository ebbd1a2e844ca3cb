package convert

import (
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/base/diag"
)

// Pattern is a layout for timestamps in the letters of Java's DateTimeFormatter, such as
// dd/MMM/yyyy:HH:mm:ss Z. Text in single quotes stands for itself, and a part in square brackets
// may be absent from what is read. A Pattern never changes, so goroutines may share it.
type Pattern struct {
	fields []field

	hasYear, hasDay, hasDayOfYear bool // set for reading
}

// field is a run of one pattern letter, a square bracket, or literal text.
type field struct {
	letter byte // 0 for literal text
	width  int
	text   string

	reserved int  // for reading: the digits of the numbers that follow it with nothing between
	abuts    bool // likewise: a number comes just before it or after it
}

// widest returns how often a pattern letter may be repeated, or 0 if c is not one.
func widest(c byte) int {
	switch c {
	case 'a':
		return 1
	case 'd', 'H', 'h', 'm', 's':
		return 2
	case 'D', 'X', 'x', 'Z', 'z':
		return 3
	case 'y', 'u', 'M', 'E':
		return 4
	case 'S':
		return 9
	}
	return 0
}

const patternHint = "write a pattern such as 'yyyy-MM-dd HH:mm:ss.SSS', with any other letters in single quotes"

// NewPattern checks and prepares a pattern.
func NewPattern(text string) (*Pattern, error) {
	const longest = 1000
	if len(text) > longest {
		return nil, badPattern(text, "is longer than 1000 bytes")
	}
	p := &Pattern{}
	optional := false
	for rest := text; rest != ""; {
		next := field{text: rest[:1]}
		size := 1
		switch c := rest[0]; {
		case c == '\'':
			if next.text, size = quotedText(rest); size == 0 {
				return nil, badPattern(text, "has a quote that is not closed")
			}
		case c == '[' && !optional, c == ']' && optional:
			next, optional = field{letter: c}, !optional
		case c == '[', c == ']':
			return nil, badPattern(text, "has square brackets that do not pair up")
		case c == '%' && len(rest) > 1 && isLetter(rest[1]):
			return nil, badPattern(text, "uses % codes")
		case isLetter(c) && c != 'T':
			size = len(rest) - len(strings.TrimLeft(rest, rest[:1]))
			if size > widest(c) {
				return nil, badPattern(text, "has the unknown part "+diag.Excerpt(rest[:size]))
			}
			next = field{letter: c, width: size}
		}
		p.fields, rest = append(p.fields, next), rest[size:]
	}
	switch {
	case optional:
		return nil, badPattern(text, "has square brackets that do not pair up")
	case p.count("D") > 0 && p.count("M") > 0 && p.count("d") == 0:
		return nil, badPattern(text, "has a month and D, the day of the year").WithHint("the day of the month is dd")
	case p.count("y") > 0 && p.count("d") > 0 && p.count("m") > 0 && p.count("M") == 0:
		return nil, badPattern(text, "has minutes but no month").WithHint("the month is MM, and minutes are mm")
	}
	return p, nil
}

// quotedText returns what the quote at the start of s stands for and its size, or 0 if it is not
// closed. Inside or outside quotes, two of them stand for one.
func quotedText(s string) (text string, size int) {
	if strings.HasPrefix(s, "''") {
		return "'", 2
	}
	for i := 1; i < len(s); i++ {
		if strings.HasPrefix(s[i:], "''") {
			i++
		} else if s[i] == '\'' {
			return strings.ReplaceAll(s[1:i], "''", "'"), i + 1
		}
	}
	return "", 0
}

func badPattern(text, fault string) *diag.Error {
	return diag.Errorf(diag.Pos{}, "the time pattern %s %s", diag.Quote(text), fault).WithHint(patternHint)
}

// count returns how many fields have one of the letters.
func (p *Pattern) count(letters string) int {
	count := 0
	for _, f := range p.fields {
		if strings.IndexByte(letters, f.letter) >= 0 {
			count++
		}
	}
	return count
}

// Grain returns a length of time between whose multiples the pattern's text stays the same.
func (p *Pattern) Grain() int64 {
	grain := int64(Day)
	for _, f := range p.fields {
		switch f.letter {
		case 'H', 'h', 'a':
			grain = min(grain, Hour)
		case 'm':
			grain = min(grain, Minute)
		case 's':
			grain = min(grain, Second)
		case 'S':
			grain = min(grain, int64(fractionPlaces[min(f.width, len(fractionPlaces))-1]))
		}
	}
	return grain
}

// Append appends a timestamp, in UTC.
func (p *Pattern) Append(buf []byte, micros int64) []byte {
	year, month, day := Date(micros)
	seconds := int(SinceMultiple(micros, Day) / Second)
	hour := seconds / 3600
	for _, f := range p.fields {
		switch f.letter {
		case 'y', 'u':
			if f.width == 2 {
				buf = f.appendNumber(buf, year%100)
			} else {
				buf = f.appendNumber(buf, year)
			}
		case 'M':
			if f.width <= 2 {
				buf = f.appendNumber(buf, month)
			} else {
				buf = f.appendName(buf, time.Month(month).String())
			}
		case 'd':
			buf = f.appendNumber(buf, day)
		case 'D':
			buf = f.appendNumber(buf, DayOfYear(micros))
		case 'E':
			buf = f.appendName(buf, time.Weekday(Weekday(micros)).String())
		case 'H':
			buf = f.appendNumber(buf, hour)
		case 'h':
			buf = f.appendNumber(buf, (hour+11)%12+1)
		case 'a':
			buf = append(buf, "AP"[hour/12], 'M')
		case 'm':
			buf = f.appendNumber(buf, seconds/60%60)
		case 's':
			buf = f.appendNumber(buf, seconds%60)
		case 'S':
			buf = append(appendPadded(buf, int(SinceMultiple(micros, Second)), 6), "000"...)[:len(buf)+f.width]
		case 'X':
			buf = append(buf, 'Z')
		case 'x':
			buf = append(buf, [...]string{"+00", "+0000", "+00:00"}[f.width-1]...)
		case 'Z':
			buf = append(buf, "+0000"...)
		case 'z':
			buf = append(buf, "UTC"...)
		default:
			buf = append(buf, f.text...)
		}
	}
	return buf
}

func (f field) appendNumber(buf []byte, n int) []byte {
	if n >= [...]int{1, 10, 100, 1000, 10000}[f.width] {
		return AppendInt(buf, int64(n))
	}
	return appendPadded(buf, n, f.width)
}

func (f field) appendName(buf []byte, name string) []byte {
	if f.width < 4 {
		name = name[:3]
	}
	return append(buf, name...)
}
