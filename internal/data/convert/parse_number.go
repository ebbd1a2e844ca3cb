package convert

import (
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/decimal"
	"github.com/streamsql/streamsql/internal/data/types"
)

// safeDigits is how many digits always fit in an int64.
const safeDigits = 18

// ParseInt reads an optional sign and digits, and nothing else. It reports false for other text
// and on overflow, where Parse gives the reason.
func ParseInt(s string) (int64, bool) {
	digits, negative := cutSign(s)
	if len(digits) == 0 || len(digits) > safeDigits {
		n, err := strconv.ParseInt(s, 10, 64)
		return n, err == nil
	}
	var n int64
	for ; len(digits) >= 8; digits = digits[8:] {
		eight, ok := eightDigits(digits)
		if !ok {
			return 0, false
		}
		n = n*1e8 + eight
	}
	for i := range len(digits) {
		if !isDigit(digits[i]) {
			return 0, false
		}
		n = n*10 + int64(digits[i]-'0')
	}
	if negative {
		n = -n
	}
	return n, true
}

// eightDigits reads the first eight bytes of s at once, joining neighbours into twos, fours and eight.
func eightDigits(s string) (int64, bool) {
	word := load64(s) - 0x3030303030303030
	if (word|(word+0x7676767676767676))&0x8080808080808080 != 0 {
		return 0, false
	}
	word = (word*10 + word>>8) & 0x00ff00ff00ff00ff
	word = (word*100 + word>>16) & 0x0000ffff0000ffff
	return int64(uint32(word*10000 + word>>32)), true
}

// load64 returns the first eight bytes of s, the first lowest. It compiles to one load.
func load64(s string) uint64 {
	_ = s[7]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}

func cutSign(s string) (rest string, negative bool) {
	if s != "" && (s[0] == '-' || s[0] == '+') {
		return s[1:], s[0] == '-'
	}
	return s, false
}

// cutDigits splits s after its leading digits, and appends them to n, which may wrap around.
func cutDigits(s string, n int64) (digits, rest string, extended int64) {
	i := 0
	for ; i < len(s) && isDigit(s[i]); i++ {
		n = n*10 + int64(s[i]-'0')
	}
	return s[:i], s[i:], n
}

// numeral is a number as it is written, such as -12.50e3.
type numeral struct {
	negative        bool
	whole, fraction string // the digits on each side of the point
	exponent        int
	digits          int64 // whole and fraction as one signed number, if isShort
}

func (n *numeral) isShort() bool { return len(n.whole)+len(n.fraction) <= safeDigits }

// scale returns the number of digits that follow the point once the exponent is applied.
func (n *numeral) scale() int { return len(n.fraction) - n.exponent }

// readNumeral reports whether all of s is a numeral.
func readNumeral(s string) (n numeral, ok bool) {
	s, n.negative = cutSign(s)
	n.whole, s, n.digits = cutDigits(s, 0)
	if s != "" && s[0] == '.' {
		n.fraction, s, n.digits = cutDigits(s[1:], n.digits)
	}
	if n.negative {
		n.digits = -n.digits
	}
	if s != "" && s[0]|0x20 == 'e' {
		const farthest = 1e9 // is beyond every type, and keeps sums of exponents from overflowing
		unsigned, negative := cutSign(s[1:])
		digits, rest, exponent := cutDigits(unsigned, 0)
		if digits == "" {
			return n, false
		}
		if exponent > farthest || len(strings.TrimLeft(digits, "0")) > safeDigits {
			exponent = farthest
		}
		if negative {
			exponent = -exponent
		}
		n.exponent, s = int(exponent), rest
	}
	return n, s == "" && len(n.whole)+len(n.fraction) > 0
}

// decimal returns n at the given scale, or false if that takes more than decimal.MaxDigits.
func (n *numeral) decimal(scale int, rounding decimal.Rounding) (types.Value, bool) {
	if n.isShort() && n.exponent == 0 {
		return decimal.Round(types.Value{N: n.digits}, len(n.fraction), scale, rounding), true
	}
	digits := strings.TrimLeft(n.whole+n.fraction, "0")
	if digits == "" {
		return types.Value{}, true
	}
	kept := len(digits) + scale - n.scale() // how many digits the result has before it is rounded
	switch {
	case kept > decimal.MaxDigits:
		return types.Value{}, false
	case kept < 0:
		digits, kept = "1", -1
	case len(digits) > kept+2:
		// Of the digits after the first that is lost, it only matters whether any is not zero.
		sticky := "0"
		if strings.TrimLeft(digits[kept+1:], "0") != "" {
			sticky = "1"
		}
		digits = digits[:kept+1] + sticky
	}
	exact, _ := new(big.Int).SetString(digits, 10)
	if n.negative {
		exact.Neg(exact)
	}
	v := decimal.Round(types.FromBig(exact), len(digits), kept, rounding)
	return v, decimal.Fits(v, decimal.MaxDigits)
}

func parseInt(s string) (int64, error) {
	if n, ok := ParseInt(s); ok {
		return n, nil
	}
	switch _, ok := readNumeral(s); {
	case !ok:
		return 0, unreadable(s, types.Int)
	case strings.ContainsAny(s, ".eE"):
		return 0, unreadable(s, types.Int).WithHint("an INT is written with digits only; read this as DECIMAL or DOUBLE")
	}
	return 0, diag.Errorf(diag.Pos{}, "%s overflows INT", diag.Quote(s)).WithHint("DECIMAL holds larger numbers")
}

func parseDecimal(t types.Type, s string) (types.Value, error) {
	n, ok := readNumeral(s)
	if !ok {
		return types.Value{}, unreadable(s, t)
	}
	v, ok := n.decimal(t.Scale, decimal.HalfAwayFromZero)
	switch {
	case !ok:
		return types.Value{}, outOfRange(s, t).WithHint("a DECIMAL has at most %d digits", decimal.MaxDigits)
	case t.Precision > 0 && !decimal.Fits(v, t.Precision):
		return types.Value{}, PrecisionError(s, t)
	}
	return v, nil
}

// PrecisionError returns the error for a number, given as text, that is too large for the DECIMAL t.
func PrecisionError(number string, t types.Type) error {
	return diag.Errorf(diag.Pos{}, "%s overflows %s", diag.Quote(number), t).
		WithHint("that type has room for %d of its digits before the point; raise its precision", t.Precision-t.Scale)
}

// FloatToDecimal returns the digits with which f is printed, rounded to the given scale: 2.675 is
// a tie, although the nearest double lies just below it. It reports false unless f is finite.
func FloatToDecimal(f float64, scale int, rounding decimal.Rounding) (types.Value, bool) {
	var scratch [32]byte
	n, ok := readNumeral(types.View(strconv.AppendFloat(scratch[:0], f, 'e', -1, 64)))
	if !ok {
		return types.Value{}, false
	}
	return decimal.Round(types.Value{N: n.digits}, n.scale(), scale, rounding), true
}

func parseDouble(s string) (types.Value, error) {
	const exactDigits = 15
	n, ok := readNumeral(s)
	if !ok {
		return parseNonFinite(s)
	}
	if n.exponent == 0 && len(n.whole)+len(n.fraction) <= exactDigits {
		return types.FromFloat(float64(n.digits) / math.Pow10(len(n.fraction))), nil
	}
	f, err := strconv.ParseFloat(s, 64)
	if err != nil {
		return types.Value{}, outOfRange(s, types.Double)
	}
	return types.FromFloat(f), nil
}

func parseNonFinite(s string) (types.Value, error) {
	word, negative := cutSign(s)
	switch {
	case isAnyOf(word, "nan"):
		return types.FromFloat(math.NaN()), nil
	case !isAnyOf(word, "infinity", "inf"):
		return types.Value{}, unreadable(s, types.Double)
	case negative:
		return types.FromFloat(math.Inf(-1)), nil
	}
	return types.FromFloat(math.Inf(1)), nil
}
