package aggregate

import (
	"encoding/binary"
	"math/big"
	"math/bits"
)

// int128 is an integer in two's complement. Its arithmetic wraps, so callers see to the range.
type int128 struct{ high, low uint64 }

func product(a, b int64) int128 {
	high, low := bits.Mul64(uint64(a), uint64(b))
	return int128{high - uint64(a>>63&b) - uint64(b>>63&a), low}
}

func (a int128) plus(b int128) int128 {
	low, carry := bits.Add64(a.low, b.low, 0)
	high, _ := bits.Add64(a.high, b.high, carry)
	return int128{high, low}
}

func (a int128) negated() int128 { return int128{^a.high, ^a.low}.plus(int128{low: 1}) }

func (a int128) isZero() bool     { return a.high|a.low == 0 }
func (a int128) isNegative() bool { return int64(a.high) < 0 }
func (a int128) isInt64() bool    { return int64(a.high) == int64(a.low)>>63 }

func (a int128) abs() int128 {
	if a.isNegative() {
		return a.negated()
	}
	return a
}

// width returns the number of bits that a needs besides its sign.
func (a int128) width() int {
	sign := uint64(int64(a.high) >> 63)
	if a.high != sign {
		return 64 + bits.Len64(a.high^sign)
	}
	return bits.Len64(a.low ^ sign)
}

func (a int128) shiftedLeft(count int) int128 {
	n := uint(count)
	if n >= 64 {
		return int128{high: a.low << (n - 64)}
	}
	return int128{a.high<<n | a.low>>(64-n), a.low << n}
}

// toBig stores a in z, and returns z.
func (a int128) toBig(z *big.Int) *big.Int {
	if a.isInt64() {
		return z.SetInt64(int64(a.low))
	}
	var bytes [16]byte
	magnitude := a.abs()
	binary.BigEndian.PutUint64(bytes[:], magnitude.high)
	binary.BigEndian.PutUint64(bytes[8:], magnitude.low)
	if z.SetBytes(bytes[:]); a.isNegative() {
		z.Neg(z)
	}
	return z
}

// int128Of converts an integer that fits.
func int128Of(z *big.Int) int128 {
	var bytes [16]byte
	z.FillBytes(bytes[:])
	magnitude := int128{binary.BigEndian.Uint64(bytes[:]), binary.BigEndian.Uint64(bytes[8:])}
	if z.Sign() < 0 {
		return magnitude.negated()
	}
	return magnitude
}
