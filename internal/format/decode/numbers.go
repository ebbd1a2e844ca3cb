package decode

import (
	"math"
	"net/netip"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
)

// Words with the lowest or the highest bit of each byte set.
const (
	LowBits  = 0x0101010101010101
	HighBits = 0x8080808080808080
)

// parseNumber reads a number by its column's decimal mark, which it may have to settle.
func (c *converter) parseNumber(field int, text string, form Form) (types.Value, error) {
	t, mark := c.config.Fields[field].Type, c.file.history.convention(field)
	if form == JSONLiteral {
		mark = point
	}
	if mark == point || strings.IndexByte(text, '.') < 0 {
		if strings.IndexByte(text, ',') < 0 && (t.Kind != types.KindDecimal || !c.config.Inferred) {
			if value, err := convert.Parse(t, text); err == nil {
				return value, nil
			}
		}
	}
	text = strings.TrimSpace(text)
	clue, isNumber := numberClue(text)
	switch {
	case !isNumber:
		return convert.Parse(t, text)
	case clue == noClue:
		mark = point
	case mark == unsettled:
		mark = c.settle(field, clue)
	}
	if mark == undecided {
		return types.Value{}, diag.Errorf(diag.Pos{}, "%s could have a fraction or thousands, and no other value shows which", diag.Quote(text)).
			WithHint("set decimal_separator to the mark that starts a fraction: '.' or ','")
	}
	var ok bool
	if c.digits, ok = appendPlainNumber(c.digits[:0], text, mark); !ok {
		err := diag.Errorf(diag.Pos{}, "cannot read %s as %s", diag.Quote(text), t)
		if c.config.DecimalSeparator != 0 {
			return types.Value{}, err.WithHint("the option decimal_separator is '%c'", mark)
		}
		return types.Value{}, err.WithHint("the column's fractions were taken to start with '%c'; write them all alike, or set decimal_separator", mark)
	}
	plain := types.View(c.digits)
	if places, ok := placesOf(plain); t.Kind == types.KindDecimal && c.config.Inferred && (!ok || places > t.Scale) {
		return types.Value{}, diag.Errorf(diag.Pos{}, "%s has more digits than the values that %s was inferred from", diag.Quote(text), t)
	}
	if whole, fraction, _ := strings.Cut(plain, "."); t.Kind == types.KindInt && !c.config.Inferred && strings.Trim(fraction, "0") == "" {
		plain = whole // Data frames write whole numbers so, in a column that has gaps.
	}
	value, err := convert.Parse(t, plain)
	if err != nil { // The message must show the value as the file has it.
		known := diag.At(diag.Pos{}, err)
		known.Cause = strings.Replace(known.Cause, diag.Quote(plain), diag.Quote(text), 1)
		return value, known
	}
	return value, nil
}

// numberClue reports whether text is a number by either decimal mark, and what it says about the mark.
func numberClue(text string) (_ clue, isNumber bool) {
	var buffer [32]byte
	_, byPoint := appendPlainNumber(buffer[:0], text, point)
	_, byComma := appendPlainNumber(buffer[:0], text, comma)
	switch {
	case byPoint && !byComma:
		return clue{shows: point}, true
	case byComma && !byPoint:
		return clue{shows: comma}, true
	case strings.Contains(text, "."):
		return clue{doubts: point}, byPoint
	case strings.Contains(text, ","):
		return clue{doubts: comma}, byPoint
	}
	return noClue, byPoint
}

// appendPlainNumber appends a number as SQL writes it, or reports false if text is none with the given decimal
// mark. Groups of three digits may be set apart by the other mark, by spaces or by apostrophes.
func appendPlainNumber(plain []byte, text string, mark convention) (_ []byte, ok bool) {
	if rest, negative := strings.CutPrefix(text, "\u2212"); negative {
		plain, text = append(plain, '-'), rest
	} else if text != "" && (text[0] == '-' || text[0] == '+') {
		plain, text = append(plain, text[0]), text[1:]
	}
	whole, text := cutDigits(text)
	plain = append(plain, whole...)
	separator, size := utf8.DecodeRuneInString(text)
	grouped := separator != rune(mark) && strings.ContainsRune(".,' \u00a0\u202f\u2019", separator)
	if grouped && (whole == "" || len(whole) > 3 || whole[0] == '0') {
		return plain, false
	}
	for between := text[:size]; grouped && strings.HasPrefix(text, between); {
		var group string
		group, text = cutDigits(text[size:])
		isLakh := between == "," && len(group) == 2 && len(whole) <= 2 && strings.HasPrefix(text, between) // India writes 12,50,000.
		if len(group) != 3 && !isLakh {
			return plain, false
		}
		plain = append(plain, group...)
	}
	fraction := ""
	if text != "" && text[0] == byte(mark) {
		if fraction, text = cutDigits(text[1:]); mark == comma && (whole == "" || fraction == "") {
			return plain, false
		}
		plain = append(append(plain, '.'), fraction...)
	}
	if len(text) > 1 && text[0]|0x20 == 'e' && !grouped {
		exponent, rest := cutDigits(strings.TrimPrefix(strings.TrimPrefix(text[1:], "+"), "-"))
		return append(plain, text...), whole+fraction != "" && exponent != "" && rest == ""
	}
	return plain, text == "" && len(whole)+len(fraction) > 0
}

func cutDigits(text string) (digits, rest string) {
	n := 0
	for n < len(text) && IsDigit(text[n]) {
		n++
	}
	return text[:n], text[n:]
}

func IsDigit(c byte) bool { return c-'0' <= 9 }

// isCode reports whether a number is written as postal codes, telephone numbers and IP addresses are.
func isCode(text string) bool {
	const shortestTelephone = 7
	if digits, rest := cutDigits(strings.TrimPrefix(text, "+")); text[0] == '+' && len(digits) >= shortestTelephone && rest == "" {
		return true
	}
	if strings.Count(text, ".") == 3 {
		if _, err := netip.ParseAddr(text); err == nil {
			return true
		}
	}
	digits, rest := cutDigits(strings.TrimLeft(text, "+-"))
	return len(digits) > 1 && digits[0] == '0' || strings.HasPrefix(rest, " ") && !strings.ContainsAny(rest, ".,")
}

// placesOf returns the digits of a plain number's fraction. It reports false unless an inferred DECIMAL could
// hold the number: one with a whole part too long for a DOUBLE is more likely a name than an amount.
func placesOf(plain string) (places int, ok bool) {
	const mostPlaces = 38
	whole, rest := cutDigits(strings.TrimLeft(plain, "+-"))
	fraction, rest := cutDigits(strings.TrimPrefix(rest, "."))
	return len(fraction), rest == "" && len(whole) <= alwaysKept && len(fraction) <= mostPlaces
}

// A DOUBLE keeps any number of so many digits. One of more it keeps if they spell it, as NumPy's 19 do.
const alwaysKept, mostKept = 15, 40

// keepsDigits reports whether f, which was read from text, has all of its digits.
func keepsDigits(f float64, text string) bool {
	if len(text) <= alwaysKept && math.Abs(f) > 1e-300 || math.IsInf(f, 0) || math.IsNaN(f) {
		return true
	}
	mantissa, _, hasExponent := strings.Cut(strings.ToLower(text), "e")
	if !hasExponent && !strings.ContainsAny(text, ".,") {
		return len(digitsOf(text)) <= alwaysKept
	}
	written := strings.Trim(digitsOf(mantissa), "0")
	spelled := func(places int) string {
		mantissa, _, _ := strings.Cut(strconv.FormatFloat(math.Abs(f), 'e', places, 64), "e")
		return strings.Trim(digitsOf(mantissa), "0")
	}
	return written == spelled(-1) || len(written) <= mostKept && written == spelled(len(written)-1)
}

func digitsOf(text string) string {
	return strings.Map(func(r rune) rune {
		if '0' <= r && r <= '9' {
			return r
		}
		return -1
	}, text)
}
