package jsonl

import (
	"bytes"

	"github.com/streamsql/streamsql/internal/format/decode"
)

// valueEnd finds the end of a JSON value by its brackets and quotes alone, so that even a malformed
// value has one. It can be given the value in parts.
type valueEnd struct {
	depth    int
	inString bool
	escaped  bool
}

// find returns the offset after the value, or -1 if it goes on past text.
func (v *valueEnd) find(text []byte, at int) int {
	for ; at < len(text); at++ {
		if v.inString {
			if v.escaped {
				v.escaped = false
				continue
			}
			if at = skipPlain(text, at); at == len(text) {
				break
			}
			// No string holds a newline, so one that lacks its closing quote spoils only its own line.
			v.escaped, v.inString = text[at] == '\\', text[at] != '"' && text[at] != '\n'
			continue
		}
		switch c := text[at]; {
		case c == '"':
			v.inString = true
		case c == '{' || c == '[':
			v.depth++
		case v.depth == 0 && (c == ',' || c == ']' || decode.IsSpace(c)):
			return at
		case c == '}' || c == ']':
			if v.depth--; v.depth <= 0 {
				return at + 1
			}
		}
	}
	return -1
}

// valueSplitter splits JSON whose records are the elements of an array, or follow one another. It
// overwrites with spaces all that stands around the records, so a block holds only those.
type valueSplitter struct {
	wrapper wrapper
	inArray bool
	inValue bool
	value   valueEnd
	unread  int // the bytes at the end that are part of something in the wrapper, and must be seen again

	cutInArray bool // as of the last end that was returned
}

func (s *valueSplitter) InArray() bool { return s.cutInArray }

func (s *valueSplitter) Resume(inArray bool) {
	if s.inArray, s.cutInArray = inArray, inArray; inArray {
		s.wrapper.depth, s.wrapper.found = len(s.wrapper.path), true
	}
}

func (s *valueSplitter) Split(data []byte, at int) (end int, fault *decode.Fault) {
	for at, s.unread = at-s.unread, 0; at < len(data); {
		next := at + 1
		switch c := data[at]; {
		case s.inValue:
			if next = s.value.find(data, at); next < 0 {
				return end, nil
			}
			s.inValue = false
		case decode.IsSpace(c):
		case c == ',':
			data[at] = ' '
		case c == decode.ByteOrderMark[0] && bytes.HasPrefix([]byte(decode.ByteOrderMark), data[at:min(at+len(decode.ByteOrderMark), len(data))]):
			if next = at + len(decode.ByteOrderMark); next > len(data) {
				s.unread = len(data) - at
				return end, nil
			}
			blank(data[at:next])
		case s.wrapper.path != nil && !s.inArray:
			if next, s.inArray, fault = s.wrapper.pass(data, at); next == at {
				s.unread = len(data) - at
				return end, fault
			}
			blank(data[at:next])
		case c == '[' && !s.inArray, c == ']' && s.inArray:
			data[at], s.inArray = ' ', !s.inArray
		case c == ']':
			return end, decode.Faultf("", "the JSON has a ] that closes no array")
		default:
			s.inValue, s.value = true, valueEnd{}
			continue
		}
		if at = next; s.inArray || s.wrapper.depth == 0 {
			end, s.cutInArray = at, s.inArray
		}
	}
	return end, nil
}

// blank overwrites text with spaces, but keeps its lines.
func blank(text []byte) {
	for i, c := range text {
		if c != '\n' {
			text[i] = ' '
		}
	}
}

func (s *valueSplitter) Finish() *decode.Fault {
	switch {
	case s.inArray:
		return decode.Faultf("the file may have been cut short", "the JSON array is never closed")
	case s.wrapper.depth > 0:
		return decode.Faultf("the file may have been cut short", "the JSON object around the records is never closed")
	}
	return nil
}

// scanValues fills t from a block of a valueSplitter, and returns the number of newlines in it.
func (r *records) scanValues(t *decode.Table) (line int32) {
	block := t.Text
	for at := 0; at < len(block); {
		if decode.IsSpace(block[at]) {
			if block[at] == '\n' {
				line++
			}
			at++
			continue
		}
		// A valid object ends where the splitter took it to, so only other values are measured again.
		end := r.scan(block, at)
		if end == failed || block[at] != '{' {
			if end = new(valueEnd).find(block, at); end < 0 {
				end = len(block)
			}
			r.scanWhole(block[:end], at)
		}
		r.addRecord(t, decode.Row{Span: decode.Span{Start: int32(at), End: int32(end)}, Line: line}, at)
		line += int32(bytes.Count(block[at:end], []byte{'\n'}))
		at = end
	}
	return line
}
