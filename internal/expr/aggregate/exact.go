package aggregate

import (
	"math/big"
	"slices"

	"github.com/streamsql/streamsql/internal/storage/state"
)

// exact is a sum of binary fractions with no rounding: an integer times a power of two. The integer
// lies in place while it fits, as it does unless the terms differ in size by some twenty digits.
// Otherwise it spills to the adder that made it. The zero exact is zero.
type exact struct {
	digits   int128
	exponent int32
	spill    int32 // the id, plus 1, of the encoded number in adder.spills; 0 if it lies in place
}

// inPlace is the width of two integers whose sum is sure to fit an int128.
const inPlace = 125

// adder does arithmetic on exact numbers, and holds those that have spilled.
type adder struct {
	spills            state.Heap
	sum, term, factor big.Int // scratch, so that the slow path does not allocate either
	scaled            big.Int
	bytes             []byte
}

// add adds term × 2^exponent to e.
func (a *adder) add(e *exact, term int128, exponent int32) {
	if term.isZero() {
		return
	}
	if e.spill == 0 {
		if e.digits.isZero() {
			e.digits, e.exponent = term, exponent
			return
		}
		lowest := min(e.exponent, exponent)
		sumShift, termShift := int(e.exponent-lowest), int(exponent-lowest)
		if e.digits.width()+sumShift <= inPlace && term.width()+termShift <= inPlace {
			e.digits, e.exponent = e.digits.shiftedLeft(sumShift).plus(term.shiftedLeft(termShift)), lowest
			return
		}
	}
	a.addBig(e, term.toBig(&a.term), exponent, 1)
}

// addBig adds weight × term × 2^exponent to e.
func (a *adder) addBig(e *exact, term *big.Int, exponent int32, weight int64) {
	sum, sumExponent := &a.sum, a.load(&a.sum, *e)
	term = a.scaled.Mul(term, a.factor.SetInt64(weight))
	exponent = align(sum, sumExponent, term, exponent)
	exponent = trim(sum.Add(sum, term), exponent)
	a.free(*e)
	if sum.BitLen() <= inPlace {
		*e = exact{digits: int128Of(sum), exponent: exponent}
		return
	}
	a.bytes = appendBinary(a.bytes[:0], sum, exponent)
	*e = exact{spill: a.spills.Put(a.bytes) + 1}
}

// load stores the integer of e in z, and returns its exponent.
func (a *adder) load(z *big.Int, e exact) int32 {
	if e.spill == 0 {
		e.digits.toBig(z)
		return e.exponent
	}
	exponent, _ := decodeBinary(z, a.spills.Get(e.spill-1))
	return exponent
}

// free releases what e holds, which may not be used again.
func (a *adder) free(e exact) {
	if e.spill != 0 {
		a.spills.Free(e.spill - 1)
	}
}

// encode appends e in a form that depends only on its value.
func (a *adder) encode(buf []byte, e exact) []byte {
	exponent := trim(&a.sum, a.load(&a.sum, e))
	return appendBinary(buf, &a.sum, exponent)
}

// addEncoded adds weight times the number at the start of s to e, and returns the rest of s.
func (a *adder) addEncoded(e *exact, s string, weight int64) string {
	exponent, rest := decodeBinary(&a.term, s)
	a.addBig(e, &a.term, exponent, weight)
	return rest
}

// align shifts x or y so that both have one exponent, and returns it.
func align(x *big.Int, xExponent int32, y *big.Int, yExponent int32) int32 {
	lowest := min(xExponent, yExponent)
	x.Lsh(x, uint(xExponent-lowest))
	y.Lsh(y, uint(yExponent-lowest))
	return lowest
}

// trim moves the factors of two from z to its exponent, and returns that.
func trim(z *big.Int, exponent int32) int32 {
	if z.Sign() == 0 {
		return 0
	}
	zeros := z.TrailingZeroBits()
	z.Rsh(z, zeros)
	return exponent + int32(zeros)
}

// appendBinary encodes z × 2^exponent as the exponent, a length with the sign of z, and a magnitude.
func appendBinary(buf []byte, z *big.Int, exponent int32) []byte {
	size := (z.BitLen() + 7) / 8
	buf = state.AppendInt(state.AppendInt(buf, int64(exponent)), int64(size*z.Sign()))
	buf = slices.Grow(buf, size)[:len(buf)+size]
	z.FillBytes(buf[len(buf)-size:])
	return buf
}

func decodeBinary(z *big.Int, s string) (exponent int32, rest string) {
	power, s := state.DecodeInt(s)
	signedSize, s := state.DecodeInt(s)
	size := max(signedSize, -signedSize)
	if z.SetBytes([]byte(s[:size])); signedSize < 0 {
		z.Neg(z)
	}
	return int32(power), s[size:]
}
