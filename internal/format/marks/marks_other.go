//go:build !amd64 || purego

package marks

func (s Set) setBits(words []uint64, text []byte) (uncommon int) {
	return s.setBitsByWords(words, text)
}

func appendOffsets(offsets []int32, words []uint64, offset int32) []int32 {
	return appendOffsetsByBits(offsets, words, offset)
}
