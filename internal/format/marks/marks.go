// Package marks finds the few bytes of a text that have a meaning in its format, many at a time.
//
// It works in two passes, as simdjson does: the first sets a bit for each mark, and the second turns bits into offsets.
// Each has a form in Go, and one in vector instructions where those are known.
package marks

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// Set is the bytes that are marks: two, and a range of ASCII. None may be in it twice.
type Set struct{ Common, Rare, From, Through byte }

// A segment's bits stay in the nearest cache, and so does the room for its offsets.
const (
	wordSize    = 64
	segmentSize = 63 * wordSize
)

type bitmap [segmentSize / wordSize]uint64

// Append appends the offset of each mark in text, and returns how many of them are not Common.
func (s Set) Append(offsets []int32, text []byte) (_ []int32, uncommon int) {
	var found bitmap
	for start := 0; start < len(text); start += segmentSize {
		words, count := s.scan(&found, text[start:])
		offsets, uncommon = appendOffsets(slices.Grow(offsets, len(words)*wordSize), words, int32(start)), uncommon+count
	}
	return offsets, uncommon
}

// Count returns the number of marks in text.
func (s Set) Count(text []byte) (count int) {
	var found bitmap
	for start := 0; start < len(text); start += segmentSize {
		words, _ := s.scan(&found, text[start:])
		for _, word := range words {
			count += bits.OnesCount64(word)
		}
	}
	return count
}

// scan returns the bits of the first segment of text.
func (s Set) scan(found *bitmap, text []byte) (words []uint64, uncommon int) {
	whole := min(len(text), segmentSize) / wordSize
	if words = found[:whole]; whole > 0 {
		uncommon = s.setBits(words, text)
	}
	if rest := text[whole*wordSize:]; whole < len(found) && len(rest) > 0 {
		words = append(words, 0)
		for i, c := range rest {
			if isRare := c == s.Rare || c-s.From <= s.Through-s.From; isRare {
				words[whole], uncommon = words[whole]|1<<i, uncommon+1
			} else if c == s.Common {
				words[whole] |= 1 << i
			}
		}
	}
	return words, uncommon
}

// setBitsByWords fills words from the first 64 bytes of text for each, and returns the number of marks that are not Common.
func (s Set) setBitsByWords(words []uint64, text []byte) (uncommon int) {
	const ones, low, high = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f, 0x8080808080808080
	const gather = 0x0002040810204081 // brings the high bits of all bytes into the last
	equal := func(word uint64, c byte) uint64 {
		word ^= ones * uint64(c)
		return ^(word&low + low | word)
	}
	from, past := ones*uint64(0x80-s.From), ones*uint64(0x7f-s.Through)
	for i := range words {
		var found uint64
		for shift := 0; shift < wordSize; shift, text = shift+8, text[8:] {
			word := binary.LittleEndian.Uint64(text)
			rare := (equal(word, s.Rare) | (word&low+from)&^(word&low+past|word)) & high
			found |= (rare | equal(word, s.Common)&high) * gather >> 56 << shift
			uncommon += bits.OnesCount64(rare)
		}
		words[i] = found
	}
	return uncommon
}

// appendOffsetsByBits appends the place of each bit that is set, counted from an offset.
func appendOffsetsByBits(offsets []int32, words []uint64, offset int32) []int32 {
	for _, word := range words {
		for ; word != 0; word &= word - 1 {
			offsets = append(offsets, offset+int32(bits.TrailingZeros64(word)))
		}
		offset += wordSize
	}
	return offsets
}
