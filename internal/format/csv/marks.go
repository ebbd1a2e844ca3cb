package csv

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/streamsql/streamsql/internal/format/decode"
)

// appendMarks appends the offset of each delimiter, newline and quote in text.
func appendMarks(marks []int32, text []byte, delimiter byte) []int32 {
	const segment = 4 << 10 // Any byte may be a mark, so room is made for a segment at a time.
	for start := 0; start < len(text); start += segment {
		part := text[start:min(start+segment, len(text))]
		marks = markSegment(slices.Grow(marks, len(part)), part, int32(start), delimiter)
	}
	return marks
}

// differingBytes returns a word in which the high bit of each byte says whether it differs from c.
func differingBytes(word uint64, c byte) uint64 {
	word ^= decode.LowBits * uint64(c)
	return (word&^decode.HighBits + 0x7f*decode.LowBits) | word
}

// markWords is markSegment for any processor. It looks at eight bytes at a time.
func markWords(marks []int32, text []byte, offset int32, delimiter byte) []int32 {
	for ; len(text) >= 8; text, offset = text[8:], offset+8 {
		word := binary.LittleEndian.Uint64(text)
		found := decode.HighBits &^ (differingBytes(word, delimiter) & differingBytes(word, '\n') & differingBytes(word, '"'))
		for ; found != 0; found &= found - 1 {
			marks = append(marks, offset+int32(bits.TrailingZeros64(found)/8))
		}
	}
	for i, c := range text {
		if c == delimiter || c == '\n' || c == '"' {
			marks = append(marks, offset+int32(i))
		}
	}
	return marks
}
