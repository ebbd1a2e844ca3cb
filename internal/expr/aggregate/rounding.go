package aggregate

import (
	"math"
	"math/big"
	"math/bits"
)

const (
	significandBits = 53    // of a double
	leastExponent   = -1074 // the smallest double is two to this power
)

// splitDouble returns a finite f as digits × 2^exponent, with as few digits as can be.
func splitDouble(f float64) (digits int64, exponent int32) {
	const hiddenBit = 1 << (significandBits - 1)
	raw := math.Float64bits(f)
	digits, exponent = int64(raw%hiddenBit), leastExponent
	if biased := int32(raw << 1 >> significandBits); biased != 0 {
		digits, exponent = digits|hiddenBit, leastExponent+biased-1
	}
	zeros := bits.TrailingZeros64(uint64(digits))
	if digits >>= zeros; f < 0 {
		digits = -digits
	}
	return digits, exponent + int32(zeros)
}

// unrounded is a real number known well enough to round it correctly: ±digits × 2^exponent. Unless
// it is zero it has 62 digits or more, and the last is set if any that are not kept would be.
type unrounded struct {
	digits   uint64
	exponent int
	negative bool
}

// nearest returns the nearest double, the even one on a tie, and an infinity if u is beyond them all.
func (u unrounded) nearest() float64 {
	dropped := max(bits.Len64(u.digits)-significandBits, leastExponent-u.exponent)
	if u.digits == 0 || dropped > 64 {
		return 0
	}
	const half = 1 << 63
	kept, rest := u.digits>>dropped, u.digits<<(64-dropped)
	if rest > half || rest == half && kept%2 == 1 {
		kept++
	}
	f := math.Ldexp(float64(kept), u.exponent+dropped)
	if u.negative {
		return -f
	}
	return f
}

// squareRoot is math.Sqrt(u.nearest()), but also right when only the root is in a double's range.
func (u unrounded) squareRoot() float64 {
	half := u.exponent >> 1
	u.exponent -= 2 * half
	return math.Ldexp(math.Sqrt(u.nearest()), half)
}

// quotient returns dividend × 2^exponent / divisor. The divisor is positive.
func quotient(dividend int128, exponent int32, divisor int64) unrounded {
	// Filling the dividend's 127 bits and the divisor's 64 gives a quotient of 63 or 64.
	magnitude := dividend.abs()
	up, down := 127-magnitude.width(), bits.LeadingZeros64(uint64(divisor))
	magnitude = magnitude.shiftedLeft(up)
	digits, rest := bits.Div64(magnitude.high, magnitude.low, uint64(divisor)<<down)
	return unrounded{digits | min(rest, 1), int(exponent) - up + down, dividend.isNegative()}
}

// divider divides numbers of any size. It keeps its scratch space from one division to the next.
type divider struct {
	dividend, divisor big.Int // set by the caller, and spoilt by quotient
	digits, rest      big.Int
}

// quotient returns dividend × 2^exponent / divisor. The divisor is positive.
func (d *divider) quotient(exponent int32) unrounded {
	negative := d.dividend.Sign() < 0
	up := d.divisor.BitLen() + 63 - d.dividend.BitLen()
	d.dividend.Lsh(d.dividend.Abs(&d.dividend), uint(max(up, 0)))
	d.divisor.Lsh(&d.divisor, uint(max(-up, 0)))
	d.digits.QuoRem(&d.dividend, &d.divisor, &d.rest)
	return unrounded{d.digits.Uint64() | uint64(d.rest.Sign()), int(exponent) - up, negative}
}
