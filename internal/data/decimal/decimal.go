// Package decimal does exact arithmetic on DECIMAL values.
//
// A value is its digits with the point removed (see types.FromBig), and the caller knows its
// scale. Operands are never NULL. Results are canonical, and cost no allocation while they fit in
// 64 bits.
package decimal

import (
	"math"
	"math/big"
	"math/bits"
	"strconv"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
)

// MaxDigits bounds a result, so that repeated squaring cannot exhaust memory.
const MaxDigits = 10_000

// Add returns a + b, all three of one scale.
func Add(a, b types.Value) (types.Value, error) {
	if sum := a.N + b.N; bothSmall(a, b) && (a.N^sum)&(b.N^sum) >= 0 {
		return types.Value{N: sum}, nil
	}
	return FromBig(new(big.Int).Add(a.Big(), b.Big()))
}

// Sub returns a - b, all three of one scale.
func Sub(a, b types.Value) (types.Value, error) {
	if difference := a.N - b.N; bothSmall(a, b) && (a.N^b.N)&(a.N^difference) >= 0 {
		return types.Value{N: difference}, nil
	}
	return FromBig(new(big.Int).Sub(a.Big(), b.Big()))
}

// Mul returns a * b, whose scale is the sum of theirs.
func Mul(a, b types.Value) (types.Value, error) {
	if high, low := bits.Mul64(magnitude(a.N), magnitude(b.N)); bothSmall(a, b) && high == 0 && low <= math.MaxInt64 {
		return types.Value{N: a.N * b.N}, nil
	}
	return FromBig(new(big.Int).Mul(a.Big(), b.Big()))
}

// Mod returns the remainder of a / b, with the sign of a. All three have one scale.
func Mod(a, b types.Value) (types.Value, error) {
	switch {
	case b.N == 0:
		return types.Value{}, DivisionByZero()
	case bothSmall(a, b):
		return types.Value{N: a.N % b.N}, nil
	}
	return types.FromBig(new(big.Int).Rem(a.Big(), b.Big())), nil
}

// Div returns a / b at the given scale, rounded half away from zero.
func Div(a types.Value, aScale int, b types.Value, bScale, scale int) (types.Value, error) {
	if b.N == 0 {
		return types.Value{}, DivisionByZero()
	}
	shift := scale + bScale - aScale
	if bothSmall(a, b) && 0 <= shift && shift < len(powersOfTen) {
		divisor := magnitude(b.N)
		if high, low := bits.Mul64(magnitude(a.N), uint64(powersOfTen[shift])); high < divisor {
			if quotient, rest := bits.Div64(high, low, divisor); quotient < math.MaxInt64 {
				if rest >= divisor-rest {
					quotient++
				}
				if a.N^b.N < 0 {
					quotient = -quotient
				}
				return types.Value{N: int64(quotient)}, nil
			}
		}
	}
	return FromBig(divide(shifted(a, max(shift, 0)), shifted(b, max(-shift, 0)), HalfAwayFromZero))
}

// Neg returns -v.
func Neg(v types.Value) types.Value {
	if v.S == "" && v.N != math.MinInt64 {
		return types.Value{N: -v.N}
	}
	return types.FromBig(new(big.Int).Neg(v.Big()))
}

// Float returns the double nearest to v, which is an infinity if v is beyond them all.
func Float(v types.Value, scale int) float64 {
	const exactIntegers, exactPowers = 1 << 53, 22
	var scratch [32]byte
	var text []byte
	switch {
	case v.S != "":
		text = v.Big().Append(nil, 10)
	case scale == 0 || magnitude(v.N) <= exactIntegers && scale <= exactPowers:
		// Both operands are exact, so the quotient is rounded only once.
		return float64(v.N) / math.Pow10(scale)
	default:
		text = strconv.AppendInt(scratch[:0], v.N, 10)
	}
	text = strconv.AppendInt(append(text, 'e'), int64(-scale), 10)
	nearest, _ := strconv.ParseFloat(types.View(text), 64) // Its only error comes with the infinity.
	return nearest
}

// Fits reports whether v has at most the given number of digits.
func Fits(v types.Value, digits int) bool {
	if v.S == "" {
		return digits >= len(powersOfTen) || magnitude(v.N) < uint64(powersOfTen[digits])
	}
	return fitsBig(v.Big(), digits)
}

func fitsBig(n *big.Int, digits int) bool {
	// A digit holds more than three bits, which settles most cases without a power of ten.
	return n.BitLen() <= 3*digits || n.CmpAbs(bigPowerOfTen(digits)) < 0
}

// FromBig is types.FromBig, but refuses more than MaxDigits.
func FromBig(digits *big.Int) (types.Value, error) {
	if !fitsBig(digits, MaxDigits) {
		return types.Value{}, diag.Errorf(diag.Pos{}, "DECIMAL overflow: the result has more than %d digits", MaxDigits).
			WithHint("cast to DOUBLE if an approximate result will do")
	}
	return types.FromBig(digits), nil
}

// DivisionByZero returns the error for a zero divisor, which is the same for every type.
func DivisionByZero() error {
	return diag.ZeroDivisor.Errorf(diag.Pos{}, "division by zero").WithHint("divide by nullif(divisor, 0) to get NULL instead")
}

func bothSmall(a, b types.Value) bool { return len(a.S)|len(b.S) == 0 }

func magnitude(n int64) uint64 {
	if n < 0 {
		return -uint64(n)
	}
	return uint64(n)
}
