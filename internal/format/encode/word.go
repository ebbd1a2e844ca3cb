package encode

// Text is searched eight bytes at a time for the few bytes that need quotes or escapes.
const (
	WordSize = 8
	EachByte = 0x0101010101010101 // times a byte, that byte in all eight places
	HighBits = 0x80 * EachByte
)

// FirstWord returns the first eight bytes of text. It compiles to a single load.
func FirstWord(text string) uint64 {
	_ = text[7]
	return uint64(text[0]) | uint64(text[1])<<8 | uint64(text[2])<<16 | uint64(text[3])<<24 |
		uint64(text[4])<<32 | uint64(text[5])<<40 | uint64(text[6])<<48 | uint64(text[7])<<56
}

// LastWord returns a word that holds the last eight bytes of text or, if it is shorter, all of its
// bytes and no others, in any order. The text must not be empty.
func LastWord(text string) uint64 {
	n := len(text)
	switch {
	case n >= WordSize:
		return FirstWord(text[n-WordSize:])
	case n >= WordSize/2:
		return halfWord(text) | halfWord(text[n-WordSize/2:])<<32
	}
	return uint64(text[0])*(EachByte>>16) | uint64(text[n/2])<<48 | uint64(text[n-1])<<56
}

func halfWord(text string) uint64 {
	_ = text[3]
	return uint64(uint32(text[0]) | uint32(text[1])<<8 | uint32(text[2])<<16 | uint32(text[3])<<24)
}

// Below returns a word with one of HighBits set if and only if some byte of word is less than
// limit, which is ASCII. Its other bits mean nothing.
func Below(word uint64, limit byte) uint64 { return (word - uint64(limit)*EachByte) &^ word }

// Equal is like Below, for a byte of word that is the one repeated in pattern, which is ASCII.
func Equal(word, pattern uint64) uint64 { return ((word ^ pattern) - EachByte) &^ word }
