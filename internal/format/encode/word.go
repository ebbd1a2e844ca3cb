package encode

// Text is searched eight bytes at a time for the few bytes that need quotes or escapes.
const (
	wordSize = 8
	eachByte = 0x0101010101010101 // times a byte, that byte in all eight places
	highBits = 0x80 * eachByte
)

// firstWord returns the first eight bytes of text. It compiles to a single load.
func firstWord(text string) uint64 {
	_ = text[7]
	return uint64(text[0]) | uint64(text[1])<<8 | uint64(text[2])<<16 | uint64(text[3])<<24 |
		uint64(text[4])<<32 | uint64(text[5])<<40 | uint64(text[6])<<48 | uint64(text[7])<<56
}

// lastWord returns a word that holds the last eight bytes of text or, if it is shorter, all of its
// bytes and no others, in any order. The text must not be empty.
func lastWord(text string) uint64 {
	n := len(text)
	switch {
	case n >= wordSize:
		return firstWord(text[n-wordSize:])
	case n >= wordSize/2:
		return halfWord(text) | halfWord(text[n-wordSize/2:])<<32
	}
	return uint64(text[0])*(eachByte>>16) | uint64(text[n/2])<<48 | uint64(text[n-1])<<56
}

func halfWord(text string) uint64 {
	_ = text[3]
	return uint64(uint32(text[0]) | uint32(text[1])<<8 | uint32(text[2])<<16 | uint32(text[3])<<24)
}

// below returns a word with one of highBits set if and only if some byte of word is less than
// limit, which is ASCII. Its other bits mean nothing.
func below(word uint64, limit byte) uint64 { return (word - uint64(limit)*eachByte) &^ word }

// equal is like below, for a byte of word that is the one repeated in pattern, which is ASCII.
func equal(word, pattern uint64) uint64 { return ((word ^ pattern) - eachByte) &^ word }
