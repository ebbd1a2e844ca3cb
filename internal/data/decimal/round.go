package decimal

import (
	"cmp"
	"math"
	"math/big"
	"math/bits"

	"github.com/streamsql/streamsql/internal/data/types"
)

// Rounding says where a value goes when it loses digits.
type Rounding uint8

// The ways to round.
const (
	HalfAwayFromZero Rounding = iota
	TowardZero
	Floor
	Ceiling
)

var powersOfTen = [...]int64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18,
}

// Rescale returns v, of scale from, at scale to. It rounds half away from zero.
func Rescale(v types.Value, from, to int) types.Value { return Round(v, from, to, HalfAwayFromZero) }

// Round is Rescale with a choice of rounding. A negative scale counts tens, hundreds and so on.
func Round(v types.Value, from, to int, rounding Rounding) types.Value {
	switch {
	case to == from:
		return v
	case to > from:
		return addDigits(v, to-from)
	case v.S != "" || from-to >= len(powersOfTen):
		return types.FromBig(divide(v.Big(), bigPowerOfTen(from-to), rounding))
	}
	unit := powersOfTen[from-to]
	rest := v.N % unit
	return types.Value{N: v.N/unit + rounding.step(cmp.Compare(rest, 0), 2*magnitude(rest) >= uint64(unit))}
}

func addDigits(v types.Value, count int) types.Value {
	if v.S == "" && count < len(powersOfTen) {
		if high, low := bits.Mul64(magnitude(v.N), uint64(powersOfTen[count])); high == 0 && low <= math.MaxInt64 {
			return types.Value{N: v.N * powersOfTen[count]}
		}
	}
	return types.FromBig(shifted(v, count))
}

// step returns what to add to a quotient that was cut toward zero, given the sign and the size of
// the fraction that it lost.
func (r Rounding) step(sign int, halfOrMore bool) int64 {
	if r == HalfAwayFromZero && halfOrMore || r == Floor && sign < 0 || r == Ceiling && sign > 0 {
		return int64(sign)
	}
	return 0
}

func divide(dividend, divisor *big.Int, rounding Rounding) *big.Int {
	quotient, rest := new(big.Int).QuoRem(dividend, divisor, new(big.Int))
	step := rounding.step(rest.Sign()*divisor.Sign(), rest.Lsh(rest, 1).CmpAbs(divisor) >= 0)
	return quotient.Add(quotient, big.NewInt(step))
}

// shifted returns the digits of v followed by count zeros.
func shifted(v types.Value, count int) *big.Int {
	digits := v.Big()
	return digits.Mul(digits, bigPowerOfTen(count))
}

func bigPowerOfTen(exponent int) *big.Int {
	if exponent < len(powersOfTen) {
		return big.NewInt(powersOfTen[exponent])
	}
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil)
}
