package convert

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strconv"

	"github.com/streamsql/streamsql/internal/data/types"
)

// asciiZeros turns a word of eight digit values into their characters.
const asciiZeros = 0x3030303030303030

// AppendInt appends n. Like the other Append functions, it may write to buf's spare capacity
// beyond the text that it adds.
func AppendInt(buf []byte, n int64) []byte {
	u := uint64(n)
	if n < 0 {
		buf, u = append(buf, '-'), -u
	}
	switch {
	case u < 1e8:
		return appendLeading(buf, u)
	case u < 1e16:
		buf = appendLeading(buf, u/1e8)
	default:
		buf = appendFirst(appendLeading(buf, u/1e16), spreadDigits(u/1e8%1e8), 8)
	}
	return appendFirst(buf, spreadDigits(u%1e8), 8)
}

// spreadDigits returns the eight digits of n, one in each byte and the first lowest.
func spreadDigits(n uint64) uint64 {
	high := uint32(n) / 1e4
	return uint64(fourDigits[high]) | uint64(fourDigits[uint32(n)-high*1e4])<<32
}

var fourDigits = func() (table [1e4]uint32) {
	for n := range uint32(1e4) {
		table[n] = table[n/10]>>8 | n%10<<24
	}
	return table
}()

// appendFirst appends the first count of the spread digits.
func appendFirst(buf []byte, digits uint64, count int) []byte {
	return binary.LittleEndian.AppendUint64(buf, digits|asciiZeros)[:len(buf)+count]
}

// appendLeading appends n, which is below 1e8, without leading zeros.
func appendLeading(buf []byte, n uint64) []byte {
	digits := spreadDigits(n)
	zeros := bits.TrailingZeros64(digits|1<<56) / 8
	return appendFirst(buf, digits>>(8*zeros&63), 8-zeros)
}

// appendPadded appends n in exactly width digits, which is at most eight and enough.
func appendPadded(buf []byte, n, width int) []byte {
	return appendFirst(buf, spreadDigits(uint64(n))>>(8*(8-width)&63), width)
}

// AppendDecimal appends v with exactly scale digits after the point.
func AppendDecimal(buf []byte, v types.Value, scale int) []byte {
	first := len(buf) // where the digits start
	if v.N < 0 {
		first++
	}
	if v.S == "" {
		buf = AppendInt(buf, v.N)
	} else {
		buf = append(buf, v.Big().String()...)
	}
	if scale == 0 {
		return buf
	}
	if zeros := scale + 1 - (len(buf) - first); zeros > 0 {
		buf = slices.Grow(buf, zeros)[:len(buf)+zeros]
		copy(buf[first+zeros:], buf[first:])
		for i := range zeros {
			buf[first+i] = '0'
		}
	}
	point := len(buf) - scale
	buf = append(buf, 0)
	copy(buf[point+1:], buf[point:])
	buf[point] = '.'
	return buf
}

// AppendDouble appends the fewest digits that read back as f. Only below 1e-6 and from 1e21 is
// there an exponent, as in 1e-7 and 1e+21.
func AppendDouble(buf []byte, f float64) []byte {
	size := math.Abs(f)
	switch {
	case size < 1e15 && f == float64(int64(f)):
		return AppendInt(buf, int64(f))
	case 1e-6 <= size && size < 1e21:
		return strconv.AppendFloat(buf, f, 'f', -1, 64)
	case math.IsNaN(f):
		return append(buf, "NaN"...)
	case math.IsInf(f, 1):
		return append(buf, "Infinity"...)
	case math.IsInf(f, -1):
		return append(buf, "-Infinity"...)
	}
	buf = strconv.AppendFloat(buf, f, 'e', -1, 64)
	if end := len(buf); buf[end-3] == '-' && buf[end-2] == '0' {
		return append(buf[:end-2], buf[end-1])
	}
	return buf
}
