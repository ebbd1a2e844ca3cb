package jsonl

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
	"math/bits"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/format/decode"
)

// slot is the value that a record has for a wanted key.
type slot struct {
	decode.Span              // all of the JSON value; empty if the key is missing
	escaped     bool         // it is a string with a backslash
	how         decode.Match // its key is like the column's name
	tied        bool         // so is another key
}

// scanner checks the grammar of one record and notes where the wanted values are. Its methods
// take the offset of a value and return the offset after it, or failed.
type scanner struct {
	text                   []byte // ends where the record does
	slots                  []slot
	maxNesting             int
	escaped                bool // the last string had a backslash
	matched, tied, refused bool // some key is wanted; some slot has been tied; some key makes the record bad
	why                    decode.Problem
}

const failed = -1

// peek returns the byte at an offset, or zero past the end.
func (s *scanner) peek(at int) byte {
	if uint(at) < uint(len(s.text)) {
		return s.text[at]
	}
	return 0
}

func (s *scanner) skipSpace(at int) int {
	for decode.IsSpace(s.peek(at)) {
		at++
	}
	return at
}

func (s *scanner) expected(what string, at int) int {
	s.why = decode.Problem{Cause: "the JSON ends where it needs " + what}
	if at < len(s.text) {
		const enough = 400 // bytes for an excerpt
		s.why.Cause = "the JSON needs " + what + " at " + diag.Quote(string(s.text[at:min(at+enough, len(s.text))]))
	}
	return failed
}

// value scans a value within depth objects and arrays. Keys may be nil.
func (s *scanner) value(at, depth int, keys *keySet) int {
	switch c := s.peek(at); c {
	case '"':
		return s.quoted(at)
	case '{', '[':
		if depth == s.maxNesting {
			s.why = decode.Problem{Cause: fmt.Sprintf("the JSON is nested deeper than the limit of %d", s.maxNesting), Hint: "raise the option max_nesting"}
			return failed
		}
		if c == '{' {
			return s.object(at, depth+1, keys)
		}
		return s.array(at, depth+1)
	case 't':
		return s.word(at, "true")
	case 'f':
		return s.word(at, "false")
	case 'n':
		return s.word(at, "null")
	case 'N': // Python and JavaScript's libraries write these.
		return s.word(at, "NaN")
	case 'I':
		return s.word(at, "Infinity")
	}
	return s.number(at)
}

func (s *scanner) object(at, depth int, keys *keySet) int {
	at++
	for position := 0; ; position++ {
		var wanted *member
		if usual := keys.usualAt(position); len(usual) > 0 && bytes.HasPrefix(s.text[at:], usual) {
			at, wanted = s.skipSpace(at+len(usual)), keys.usual[position].member
		} else if end := s.skipSpace(at); s.peek(end) == '}' {
			return end + 1
		} else if at, wanted = s.key(at, position, keys); at == failed {
			return failed
		}
		if wanted == nil {
			at = s.value(at, depth, nil)
		} else {
			at = s.wantedValue(at, depth, wanted)
		}
		if at == failed {
			return failed
		}
	}
}

// key scans from an opening brace, or from the end of a value, to the start of the next value.
func (s *scanner) key(from, position int, keys *keySet) (at int, wanted *member) {
	start := s.skipSpace(from)
	if position > 0 {
		if s.peek(start) != ',' {
			return s.expected("a comma or }", start), nil
		}
		start = s.skipSpace(start + 1)
	}
	if s.peek(start) != '"' {
		return s.expected("a key in double quotes", start), nil
	}
	end := s.quoted(start)
	if end == failed {
		return failed, nil
	}
	if at = s.skipSpace(end); s.peek(at) != ':' {
		return s.expected("a colon", at), nil
	}
	at = s.skipSpace(at + 1)
	if keys != nil {
		name := s.text[start+1 : end-1]
		if s.escaped {
			name = appendUnescaped(nil, name)
		}
		wanted = keys.find(types.View(name))
		keys.remember(position, s.text[from:at], wanted)
	}
	return at, wanted
}

func (s *scanner) wantedValue(at, depth int, wanted *member) int {
	end := s.value(at, depth, wanted.nested)
	s.matched, s.refused = true, s.refused || wanted.refused
	if wanted.slot < 0 {
		return end
	}
	if held := &s.slots[wanted.slot]; wanted.how > held.how {
		*held = slot{Span: decode.Span{Start: int32(at), End: int32(end)}, escaped: s.escaped, how: wanted.how}
	} else if wanted.how == held.how {
		held.tied, s.tied = true, true
	}
	return end
}

// members yields the keys of the object that the text holds, each with its value, as far as they are well
// formed. The last value may have no end. A key is valid only until the next.
func (s *scanner) members() iter.Seq2[string, decode.Span] {
	return func(yield func(string, decode.Span) bool) {
		for at := s.skipSpace(0) + 1; ; at = s.skipSpace(at) + len(",") {
			start := s.skipSpace(at)
			if s.peek(start) != '"' || s.peek(at-1) == '}' {
				return
			}
			end := s.quoted(start)
			if end == failed {
				return
			}
			key := s.text[start+1 : end-1]
			if s.escaped {
				key = appendUnescaped(nil, key)
			}
			value := s.skipSpace(s.skipSpace(end) + len(":"))
			if at = s.value(value, 1, nil); !yield(types.View(key), decode.Span{Start: int32(value), End: int32(at)}) || at == failed {
				return
			}
		}
	}
}

func (s *scanner) array(at, depth int) int {
	if at = s.skipSpace(at + 1); s.peek(at) == ']' {
		return at + 1
	}
	for {
		if at = s.value(at, depth, nil); at == failed {
			return failed
		}
		switch at = s.skipSpace(at); s.peek(at) {
		case ']':
			return at + 1
		case ',':
			at = s.skipSpace(at + 1)
		default:
			return s.expected("a comma or ]", at)
		}
	}
}

func (s *scanner) word(at int, word string) int {
	if end := at + len(word); end <= len(s.text) && string(s.text[at:end]) == word {
		return end
	}
	return s.expected("a value", at)
}

func (s *scanner) number(start int) int {
	at := start
	if s.peek(at) == '-' {
		at++
	}
	end := s.skipDigits(at)
	if end == at && s.peek(at) == 'I' {
		return s.word(at, "Infinity")
	} else if end == at {
		return s.expected("a value", start)
	}
	if s.text[at] == '0' && end > at+1 {
		return s.expected("a number without a leading zero", start)
	}
	if s.peek(end) == '.' {
		at = end + 1
		end = s.skipDigits(at)
	}
	if end > at && s.peek(end)|0x20 == 'e' {
		if at = end + 1; s.peek(at) == '+' || s.peek(at) == '-' {
			at++
		}
		end = s.skipDigits(at)
	}
	if end == at {
		return s.expected("a digit", at)
	}
	return end
}

func (s *scanner) skipDigits(at int) int {
	for ; at+8 <= len(s.text); at += 8 {
		word := binary.LittleEndian.Uint64(s.text[at:]) ^ '0'*decode.LowBits
		if others := (word | (word + 0x76*decode.LowBits)) & decode.HighBits; others != 0 {
			return at + bits.TrailingZeros64(others)/8
		}
	}
	for s.peek(at)-'0' <= 9 {
		at++
	}
	return at
}

// quoted scans a string.
func (s *scanner) quoted(at int) int {
	s.escaped = false
	for at++; ; {
		at = skipPlain(s.text, at)
		switch {
		case at == len(s.text):
			return s.expected("a closing quote", at)
		case s.text[at] == '"':
			return at + 1
		case s.text[at] != '\\':
			return s.expected("an escape for the control character", at)
		}
		_, size := readEscape(s.text[at:])
		if size == 0 {
			return s.expected(`a valid escape, such as \\,`, at)
		}
		at, s.escaped = at+size, true
	}
}

// IsObject reports whether a line is one JSON object.
func IsObject(line []byte) bool {
	s := scanner{text: bytes.TrimSpace(line), maxNesting: decode.DefaultNesting}
	return s.peek(0) == '{' && s.value(0, 0, nil) == len(s.text)
}
