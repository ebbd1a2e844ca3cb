package scalar

import (
	"encoding/binary"
	"math/bits"
	"unicode"
	"unicode/utf8"
	"unsafe"
)

// These loops take text eight bytes at a time while they can. A byte that is not part of valid
// UTF-8 counts as one character, and is never changed.
const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

// wordAt returns the eight bytes of s from at, the first lowest.
func wordAt(s string, at int) uint64 {
	return binary.LittleEndian.Uint64(unsafe.Slice(unsafe.StringData(s), len(s))[at:])
}

// asciiPrefix returns how many bytes at the start of s are ASCII.
func asciiPrefix(s string) int {
	at := 0
	for at+8 <= len(s) && wordAt(s, at)&highBits == 0 {
		at += 8
	}
	for at < len(s) && s[at] < utf8.RuneSelf {
		at++
	}
	return at
}

func countCharacters(s string) int {
	ascii := asciiPrefix(s)
	return ascii + utf8.RuneCountInString(s[ascii:])
}

// skipCharacters returns the offset that follows the first count characters of s, within s.
func skipCharacters(s string, count int64) int {
	wanted := int(min(max(count, 0), int64(len(s))))
	at := asciiPrefix(s[:wanted])
	for wanted -= at; wanted > 0 && at < len(s); wanted-- {
		_, size := utf8.DecodeRuneInString(s[at:])
		at += size
	}
	return at
}

// firstToChange returns the first of the 26 ASCII letters that a change of case affects.
func firstToChange(to int) byte {
	if to == unicode.LowerCase {
		return 'A'
	}
	return 'a'
}

// hasCase reports whether s is all ASCII, and in unicode.LowerCase or unicode.UpperCase already.
func hasCase(s string, to int) bool {
	first := firstToChange(to)
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf || s[i]-first < 26 {
			return false
		}
	}
	return true
}

// appendInCase appends s in unicode.LowerCase or unicode.UpperCase.
func appendInCase(buf []byte, s string, to int) []byte {
	const caseBit = 'a' ^ 'A'
	first := firstToChange(to)
	at := 0
	for ; at+8 <= len(s) && wordAt(s, at)&highBits == 0; at += 8 {
		// Each sum carries into the high bit of the bytes that are at or past a letter.
		word := wordAt(s, at)
		letters := (word + lowBits*uint64(0x80-first)) &^ (word + lowBits*uint64(0x80-first-26)) & highBits
		buf = binary.LittleEndian.AppendUint64(buf, word^letters/0x80*caseBit)
	}
	for at < len(s) {
		if c := s[at]; c < utf8.RuneSelf {
			if c-first < 26 {
				c ^= caseBit
			}
			buf, at = append(buf, c), at+1
			continue
		}
		r, size := utf8.DecodeRuneInString(s[at:])
		if size == 1 {
			buf = append(buf, s[at])
		} else {
			buf = utf8.AppendRune(buf, unicode.To(to, r))
		}
		at += size
	}
	return buf
}

// partBetweenBytes is partAt for a delimiter of one byte.
func partBetweenBytes(s string, delimiter byte, index int64) (string, bool) {
	start, at := 0, 0
	for ; at+8 <= len(s); at += 8 {
		others := wordAt(s, at) ^ lowBits*uint64(delimiter)
		// The sum carries into the high bit of every byte that has a lower bit set.
		for found := ^(others&^highBits + (highBits - lowBits) | others) & highBits; found != 0; found &= found - 1 {
			end := at + bits.TrailingZeros64(found)/8
			if index == 0 {
				return s[start:end], true
			}
			start, index = end+1, index-1
		}
	}
	for ; at < len(s); at++ {
		if s[at] == delimiter {
			if index == 0 {
				return s[start:at], true
			}
			start, index = at+1, index-1
		}
	}
	if index > 0 {
		return "", false
	}
	return s[start:], true
}
