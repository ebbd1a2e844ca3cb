package jsonl

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/streamsql/streamsql/internal/format/decode"
)

// skipPlain returns the offset of the next quote, backslash or control character, or len(text).
func skipPlain(text []byte, at int) int {
	for ; at+8 <= len(text); at += 8 {
		word := binary.LittleEndian.Uint64(text[at:])
		// Flipping bit 1 moves the quote next to the control characters, so one test finds both.
		// A borrow may flag bytes after the first that is found, but none before it.
		low, backslash := word^(2*decode.LowBits), word^('\\'*decode.LowBits)
		if found := ((low - 0x21*decode.LowBits) | (backslash - decode.LowBits)) &^ word & decode.HighBits; found != 0 {
			return at + bits.TrailingZeros64(found)/8
		}
	}
	for at < len(text) && text[at] >= ' ' && text[at] != '"' && text[at] != '\\' {
		at++
	}
	return at
}

// readEscape returns the UTF-16 unit for the escape that text starts with, and its size in bytes.
// The size is zero if there is no valid escape.
func readEscape(text []byte) (unit rune, size int) {
	if len(text) < 2 || text[0] != '\\' {
		return 0, 0
	}
	if i := strings.IndexByte(`"\/bfnrt`, text[1]); i >= 0 {
		return rune("\"\\/\b\f\n\r\t"[i]), 2
	}
	if text[1] != 'u' || len(text) < 6 {
		return 0, 0
	}
	var code [2]byte
	if _, err := hex.Decode(code[:], text[2:6]); err != nil {
		return 0, 0
	}
	return rune(binary.BigEndian.Uint16(code[:])), 6
}

// appendUnescaped appends the content of a valid string. Half a surrogate pair becomes U+FFFD.
func appendUnescaped(to, content []byte) []byte {
	for {
		at := bytes.IndexByte(content, '\\')
		if at < 0 {
			return append(to, content...)
		}
		r, size := readEscape(content[at:])
		if utf16.IsSurrogate(r) {
			second, more := readEscape(content[at+size:])
			if r = utf16.DecodeRune(r, second); r != utf8.RuneError {
				size += more
			}
		}
		to, content = utf8.AppendRune(append(to, content[:at]...), r), content[at+size:]
	}
}
