package scalar

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
)

// These functions spell times in PostgreSQL's templates and in C's % codes. To read by either, it is put into a convert.Pattern.
func templateForms() []form {
	return []form{
		{names: "to_char", takes: takes(aTimestamp, aText), gives: types.Text, safe: true, prepare: spelling(0, cutTemplate)},
		{names: "strftime", takes: takes(aTimestamp, aText), gives: types.Text, safe: true, prepare: spelling(0, cutCode)},
		{names: "strftime", takes: takes(aText, aTimestamp), gives: types.Text, safe: true, prepare: spelling(1, cutCode)},
		{names: "strptime", takes: takes(aText, aText), gives: types.Timestamp, prepare: reading(cutCode)},
		{names: "to_date", takes: takes(aText), gives: types.Date, run: readDate},
		{names: "to_date", takes: takes(aText, aText), gives: types.Date, prepare: reading(cutTemplate)},
	}
}

// piece is a number, a name, or else literal text.
type piece struct {
	number  func(time.Time) int
	name    func(time.Time) string
	width   int    // a number is filled with zeros before it, and a name with spaces after it
	pattern string // the letters that read it, if any do

	text    string // as it was written
	recase  func(string) string
	ordinal func(string) string // if set, a suffix such as "th" follows in this case
}

func numeral(width int, pattern string, number func(time.Time) int) piece {
	return piece{number: number, width: width, pattern: pattern}
}

func fraction(digits int) piece {
	return numeral(digits, strings.Repeat("S", digits), func(t time.Time) int { return t.Nanosecond() / [...]int{1e9, 1e8, 1e7, 1e6, 1e5, 1e4, 1e3}[digits] })
}

func named(width int, pattern, layout string) piece {
	return piece{name: func(t time.Time) string { return t.Format(layout) }, width: width, pattern: pattern}
}

func isoYear(t time.Time) int { year, _ := t.ISOWeek(); return year }

// templates has the pieces by PostgreSQL's names.
var templates = map[string]piece{
	"YYYY": numeral(4, "yyyy", time.Time.Year),
	"YYY":  numeral(3, "", func(t time.Time) int { return t.Year() % 1000 }),
	"YY":   numeral(2, "yy", func(t time.Time) int { return t.Year() % 100 }),
	"Y":    numeral(1, "", func(t time.Time) int { return t.Year() % 10 }),
	"IYYY": numeral(4, "", isoYear),
	"IYY":  numeral(3, "", func(t time.Time) int { return isoYear(t) % 1000 }),
	"IY":   numeral(2, "", func(t time.Time) int { return isoYear(t) % 100 }),
	"I":    numeral(1, "", func(t time.Time) int { return isoYear(t) % 10 }),
	"CC":   numeral(2, "", func(t time.Time) int { return (t.Year() + 99) / 100 }),
	"Q":    numeral(1, "", func(t time.Time) int { return int(t.Month()+2) / 3 }),
	"MM":   numeral(2, "MM", func(t time.Time) int { return int(t.Month()) }),
	"WW":   numeral(2, "", func(t time.Time) int { return (t.YearDay() + 6) / 7 }),
	"W":    numeral(1, "", func(t time.Time) int { return (t.Day() + 6) / 7 }),
	"IW":   numeral(2, "", func(t time.Time) int { _, week := t.ISOWeek(); return week }),
	"DDD":  numeral(3, "DDD", time.Time.YearDay),
	"DD":   numeral(2, "dd", time.Time.Day),
	"D":    numeral(1, "", func(t time.Time) int { return int(t.Weekday()) + 1 }),
	"ID":   numeral(1, "", func(t time.Time) int { return int(t.Weekday()+6)%7 + 1 }),
	"IDDD": numeral(3, "", func(t time.Time) int { _, week := t.ISOWeek(); return 7*week + int(t.Weekday()+6)%7 - 6 }),
	"J":    numeral(1, "", func(t time.Time) int { return int((t.UnixMicro()-types.MinTimestamp)/convert.Day) + 1721426 }),
	"HH24": numeral(2, "HH", time.Time.Hour),
	"HH12": numeral(2, "hh", clockHour), "HH": numeral(2, "hh", clockHour),
	"MI":   numeral(2, "mm", time.Time.Minute),
	"SS":   numeral(2, "ss", time.Time.Second),
	"SSSS": numeral(1, "", secondOfDay), "SSSSS": numeral(1, "", secondOfDay),
	"MS": fraction(3), "US": fraction(6),
	"FF1": fraction(1), "FF2": fraction(2), "FF3": fraction(3), "FF4": fraction(4), "FF5": fraction(5), "FF6": fraction(6),

	"MONTH": named(9, "MMMM", "January"), "MON": named(0, "MMM", "Jan"), "DAY": named(9, "EEEE", "Monday"), "DY": named(0, "EEE", "Mon"),
	"AM": named(0, "a", "PM"), "PM": named(0, "a", "PM"),
	"TZ": named(0, "z", "MST"), "OF": named(0, "XXX", "-07"), "TZH": named(0, "XXX", "-07"), "TZH:TZM": named(0, "XXX", "-07:00"),
	"TZHTZM": named(0, "Z", "-0700"),
}

// foreignTemplates are those of PostgreSQL that are refused, since as literal text they would pass unnoticed.
const foreignTemplates = " Y,YYY A.M. P.M. A.D. B.C. AD BC RM TM FX TZM "

func clockHour(t time.Time) int   { return (t.Hour()+11)%12 + 1 }
func secondOfDay(t time.Time) int { return 3600*t.Hour() + 60*t.Minute() + t.Second() }

// A cutter returns the pieces that a text starts with, and the rest of it.
type cutter func(text string) (_ []piece, rest string, _ error)

func cutTemplate(text string) ([]piece, string, error) {
	if inside, found := strings.CutPrefix(text, `"`); found {
		literal, rest, _ := strings.Cut(inside, `"`)
		return []piece{{text: literal}}, rest, nil
	}
	bare := strings.TrimPrefix(strings.TrimPrefix(text, "FM"), "fm")
	for size := min(len(bare), len("TZH:TZM")); size > 0; size-- {
		word, rest := bare[:size], bare[size:]
		upper := strings.ToUpper(word)
		p, known := templates[upper]
		switch isTitle := word == upper[:1]+strings.ToLower(upper[1:]) && len(p.pattern) >= 3 && p.name != nil; {
		case word == upper:
			p.recase = strings.ToUpper
		case word == strings.ToLower(word):
			p.recase = strings.ToLower
		case !isTitle:
			continue
		}
		if !strings.Contains(word, " ") && strings.Contains(foreignTemplates, " "+upper+" ") {
			return nil, "", errorf("the template %s is not supported", word).WithHint("if it is plain text, put it in double quotes")
		}
		if !known {
			continue
		}
		if p.text = word; bare != text {
			p.width = 0
		}
		if suffix := rest[:min(2, len(rest))]; p.number != nil && (suffix == "TH" || suffix == "th") {
			p.ordinal, p.pattern, rest = map[string]func(string) string{"TH": strings.ToUpper, "th": strings.ToLower}[suffix], "", rest[2:]
		}
		return []piece{p}, rest, nil
	}
	size := skipCharacters(bare, 1)
	return []piece{{text: bare[:size]}}, bare[size:], nil
}

// codes has the templates that each % code stands for, between spaces or other marks that stand for themselves.
var codes = map[byte]string{
	'Y': "YYYY", 'y': "YY", 'G': "IYYY", 'm': "MM", 'd': "DD", 'j': "DDD", 'u': "ID", 'V': "IW",
	'H': "HH24", 'I': "HH12", 'M': "MI", 'S': "SS", 'f': "US", 'g': "MS", 'p': "AM",
	'a': "Dy", 'A': "FMDay", 'b': "Mon", 'h': "Mon", 'B': "FMMonth", 'z': "OF", 'Z': "TZ", '%': "%",
	'F': "YYYY-MM-DD", 'x': "YYYY-MM-DD", 'T': "HH24:MI:SS", 'X': "HH24:MI:SS", 'c': "YYYY-MM-DD HH24:MI:SS",
}

// otherCodes are those for which there is no template.
var otherCodes = map[byte]piece{
	'w': numeral(1, "", func(t time.Time) int { return int(t.Weekday()) }),
	'U': numeral(2, "", func(t time.Time) int { return (t.YearDay() + 6 - int(t.Weekday())) / 7 }),
	'W': numeral(2, "", func(t time.Time) int { return (t.YearDay() + 6 - int(t.Weekday()+6)%7) / 7 }),
	'e': named(0, "d", "_2"),
}

func cutCode(text string) (pieces []piece, rest string, err error) {
	if text[0] != '%' {
		size := skipCharacters(text, 1)
		return []piece{{text: text[:size]}}, text[size:], nil
	}
	rest, unpadded := strings.CutPrefix(text[1:], "-")
	code := cmp.Or(rest, " ")[0]
	if p, known := otherCodes[code]; known {
		pieces = []piece{p}
	} else if pieces, err = cutAll(codes[code], cutTemplate); pieces == nil {
		return nil, "", errorf("there is no code %s", diag.Quote(text[:len(text)-len(rest)+skipCharacters(rest, 1)])).
			WithHint("write codes such as '%%Y-%%m-%%d %%H:%%M:%%S', and %%%% for a percent sign")
	}
	if pieces[0].text != "%" && len(pieces) == 1 {
		pieces[0].text = text[:len(text)-len(rest)+1]
	}
	if unpadded {
		pieces[0].width = 0
	}
	return pieces, rest[1:], err
}

func cutAll(text string, cut cutter) (all []piece, err error) {
	if len(text) > 1000 {
		return nil, errorf("the format %s is longer than 1000 bytes", diag.Quote(text))
	}
	for text != "" && err == nil {
		var pieces []piece
		pieces, text, err = cut(text)
		all = append(all, pieces...)
	}
	return all, err
}

func (p *piece) append(buf []byte, t time.Time) []byte {
	switch start := len(buf); {
	case p.name != nil:
		name := p.name(t)
		if p.recase != nil {
			name = p.recase(name)
		}
		for buf = append(buf, name...); len(buf)-start < p.width; {
			buf = append(buf, ' ')
		}
	case p.number != nil:
		var scratch [20]byte
		n := p.number(t)
		digits := strconv.AppendInt(scratch[:0], int64(n), 10)
		buf = append(append(buf, "000000"[:max(p.width-len(digits), 0)]...), digits...)
		if p.ordinal != nil {
			suffix := "th"
			if last := n % 10; last < 4 && n/10%10 != 1 {
				suffix = [...]string{"th", "st", "nd", "rd"}[last]
			}
			buf = append(buf, p.ordinal(suffix)...)
		}
	default:
		buf = append(buf, p.text...)
	}
	return buf
}

// spelling prepares a function that spells the timestamp at one index by the other argument.
func spelling(at int, cut cutter) func(*call) error {
	type speller struct {
		pieces []piece
		out    builder
	}
	return withCompiled(1-at, noOption, func(text, _ string) (speller, error) {
		pieces, err := cutAll(text, cut)
		return speller{pieces: pieces}, err
	}, func(s *speller, args []types.Value) (types.Value, error) {
		t, buf := time.UnixMicro(args[at].N).UTC(), s.out.buf
		for i := range s.pieces {
			buf = s.pieces[i].append(buf, t)
		}
		return s.out.keep(buf), nil
	})
}

func reading(cut cutter) func(*call) error {
	return func(c *call) error {
		return withCompiled(1, noOption, func(text, _ string) (convert.TimeParser, error) {
			parser, err := compileReader(text, cut)
			parser.Dates = c.Result == types.Date
			return parser, err
		}, readTimestamp)(c)
	}
}

func compileReader(text string, cut cutter) (convert.TimeParser, error) {
	pieces, err := cutAll(text, cut)
	pattern, literal := "", ""
	for _, p := range pieces {
		switch {
		case p.number == nil && p.name == nil:
			literal += p.text
		case p.pattern == "":
			err = errorf("%s can be written, but not read", p.text).WithHint("read a year, a month and a day")
		default:
			pattern, literal = pattern+quoted(literal)+p.pattern, ""
		}
	}
	if err != nil {
		return convert.TimeParser{}, err
	}
	return compileTimeParser(pattern+quoted(literal), "")
}

var patternWord = regexp.MustCompile(`'|[A-Za-z%[\]][^ ]*`)

// quoted returns the pattern that stands for a text. Its spaces stay outside quotes, where each reads any run of them.
func quoted(literal string) string {
	return patternWord.ReplaceAllStringFunc(literal, func(word string) string {
		if word == "'" {
			return "''"
		}
		return "'" + strings.ReplaceAll(word, "'", "''") + "'"
	})
}

// compileEitherReader takes a format for a template of PostgreSQL's if it is no pattern, as one with YYYY or HH24 never is.
func compileEitherReader(format, _ string) (convert.TimeParser, error) {
	parser, err := compileTimeParser(format, "")
	if upper := strings.ToUpper(format); err != nil && (strings.Contains(format, "YY") || strings.Contains(upper, "HH24") || strings.Contains(upper, ":MI")) {
		return compileReader(format, cutTemplate)
	}
	return parser, err
}
