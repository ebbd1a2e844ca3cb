package types

import (
	"cmp"
	"math"
	"math/big"
	"strings"
)

// Value is one value of a type that the holder knows. It fits in registers, and each SQL value has
// exactly one form, so == is IS NOT DISTINCT FROM:
//
//	INT, REF    N
//	BOOLEAN     N is 0 or 1
//	TIMESTAMP   N is microseconds since 1970-01-01 UTC
//	DATE        N is that of its midnight
//	INTERVAL    N is microseconds; for one with months, see convert.JoinMonths
//	DOUBLE      N is the bits, with one zero and one NaN; see FromFloat
//	DECIMAL     N is the value times 10^scale if that fits; else see FromBig
//	TEXT        S
//	nested      S; see package nested
//	NULL        Null is set, and N and S are zero
type Value struct {
	N    int64
	S    string
	Null bool
}

// The range of a TIMESTAMP: the years 1 to 9999, which RFC 3339 can spell.
const (
	MinTimestamp = -62135596800_000000
	MaxTimestamp = 253402300799_999999
)

// Null returns NULL.
func Null() Value { return Value{Null: true} }

// FromBool returns a BOOLEAN.
func FromBool(b bool) Value {
	if b {
		return Value{N: 1}
	}
	return Value{}
}

// IsTrue reports whether a BOOLEAN is true, as opposed to false or NULL.
func (v Value) IsTrue() bool { return v.N != 0 }

// FromFloat returns a DOUBLE. Negative zero becomes zero, and every NaN the same NaN.
func FromFloat(f float64) Value { return Value{N: FloatBits(f)} }

// FloatBits returns the N of FromFloat.
func FloatBits(f float64) int64 {
	const nan = 0x7ff8 << 48
	switch {
	case f == 0:
		return 0
	case math.IsNaN(f):
		return nan
	}
	return int64(math.Float64bits(f))
}

// Float returns a DOUBLE's number.
func (v Value) Float() float64 { return math.Float64frombits(uint64(v.N)) }

// FloatOrder maps a DOUBLE's bits to an integer that sorts as the number does, with NaN last.
// It is its own inverse.
func FloatOrder(bits int64) int64 { return bits ^ int64(uint64(bits>>63)>>1) }

// FromBig returns the DECIMAL with the given digits, point removed. One too large for N has its
// sign, 1 or -1, in N and the big-endian bytes of its magnitude in S.
func FromBig(digits *big.Int) Value {
	if digits.IsInt64() {
		return Value{N: digits.Int64()}
	}
	return Value{N: int64(digits.Sign()), S: string(digits.Bytes())}
}

// Big returns a DECIMAL's digits, point removed.
func (v Value) Big() *big.Int {
	if v.S == "" {
		return big.NewInt(v.N)
	}
	digits := new(big.Int).SetBytes([]byte(v.S))
	if v.N < 0 {
		digits.Neg(digits)
	}
	return digits
}

// Compare orders two values of one type, with NULL last.
func Compare(kind Kind, a, b Value) int {
	switch {
	case a.Null || b.Null:
		return int(FromBool(a.Null).N - FromBool(b.Null).N)
	case kind.Layout() == AsString:
		return strings.Compare(a.S, b.S)
	case kind.Layout() == AsFloat:
		return cmp.Compare(FloatOrder(a.N), FloatOrder(b.N))
	case a.S != "" || b.S != "":
		return a.Big().Cmp(b.Big())
	}
	return cmp.Compare(a.N, b.N)
}
