//go:build !purego

package marks

import "golang.org/x/sys/cpu"

var hasAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasPOPCNT

// setBits is setBitsByWords for at least one word, and at most a segment.
func (s Set) setBits(words []uint64, text []byte) (uncommon int) {
	if !hasAVX2 {
		return s.setBitsByWords(words, text)
	}
	_ = text[len(words)*wordSize-1]
	// A sum that puts the range's end at 127 leaves just the range greater than a bound.
	return setBitsAVX2(&words[0], &text[0], len(words), s.Common, s.Rare, 127-s.Through, 126-(s.Through-s.From))
}

// appendOffsets is appendOffsetsByBits for at least one word. There must be room for all their bits, and it may be overwritten.
func appendOffsets(offsets []int32, words []uint64, offset int32) []int32 {
	if !hasAVX2 {
		return appendOffsetsByBits(offsets, words, offset)
	}
	room := offsets[len(offsets):][:len(words)*wordSize]
	return offsets[:len(offsets)+offsetsBMI(&room[0], &words[0], len(words), offset)]
}

//go:noescape
func setBitsAVX2(words *uint64, text *byte, count int, common, rare, addend, bound byte) int

//go:noescape
func offsetsBMI(offsets *int32, words *uint64, count int, offset int32) int
