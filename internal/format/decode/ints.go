package decode

import (
	"encoding/binary"

	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
)

// readInts reads cells up to the first that is not an optional sign and digits, and returns their number.
func readInts(values []int64, cells []Span, text []byte) int {
	for i := 0; i < len(cells); i++ {
		if i += readNaturals(values[i:], cells[i:], text); i == len(cells) {
			break
		}
		ok := !cells[i].IsNull()
		if ok {
			values[i], ok = convert.ParseInt(types.View(text[cells[i].Start:cells[i].End]))
		}
		if !ok {
			return i
		}
	}
	return len(cells)
}

// naturalReach is the most digits that readNaturals takes. It loads that many bytes up to a cell's end, and masks those before the cell.
const naturalReach = 16

// readNaturalsByWords reads cells up to the first that is not just a few digits, or ends too near the start of text, and returns their number.
func readNaturalsByWords(values []int64, cells []Span, text []byte) int {
	values = values[:len(cells)]
	for i, cell := range cells {
		size := cell.End - cell.Start
		if uint32(size-1) >= naturalReach || cell.End < naturalReach {
			return i
		}
		words, high := (*[naturalReach]byte)(text[cell.End-naturalReach:]), uint64(0)
		low := lastDigits(words[8:], min(size, 8))
		if size > 8 {
			high = lastDigits(words[:8], size-8)
		}
		if !areDigits(low) || !areDigits(high) {
			return i
		}
		values[i] = joinDigits(high)*1e8 + joinDigits(low)
	}
	return len(cells)
}

// lastDigits returns the last few of eight characters, less '0' each, after leading zeros.
func lastDigits(text []byte, count int32) uint64 {
	return (binary.LittleEndian.Uint64(text) ^ '0'*LowBits) & (^uint64(0) << ((64 - 8*count) & 63))
}

func areDigits(word uint64) bool { return (word|(word+0x76*LowBits))&HighBits == 0 }

// EndsInDigits reports whether the last few of eight characters are all digits.
func EndsInDigits(text []byte, count int32) bool { return areDigits(lastDigits(text, count)) }

// joinDigits joins neighbours into twos, and those into the whole.
func joinDigits(word uint64) int64 {
	const everyOther = 0x000000ff000000ff
	word = word*10 + word>>8
	return int64(((word&everyOther)*(100+1e6<<32) + (word>>16&everyOther)*(1+1e4<<32)) >> 32)
}
