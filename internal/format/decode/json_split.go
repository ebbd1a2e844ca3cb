package decode

import "bytes"

// startJSON tells JSON Lines from an array, or from objects that are spread over lines.
func (in *Input) startJSON() {
	for in.has(1) && isSpace(in.pending[0]) {
		in.skip(1)
	}
	in.splitter = lineSplitter{}
	if in.hasPrefix("[") || in.hasPrefix("{\n") || in.hasPrefix("{\r\n") {
		in.splitter, in.layout.freeForm = &valueSplitter{}, true
	}
}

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
		case v.depth == 0 && (c == ',' || c == ']' || isSpace(c)):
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
// overwrites the array's own brackets and commas with spaces, so a block holds only the records.
type valueSplitter struct {
	inArray bool
	inValue bool
	value   valueEnd
}

func (s *valueSplitter) split(data []byte, at int) (end int, fault *Fault) {
	for at < len(data) {
		if s.inValue {
			if at = s.value.find(data, at); at < 0 {
				break
			}
			end, s.inValue = at, false
			continue
		}
		switch c := data[at]; {
		case isSpace(c):
		case c == ',':
			data[at] = ' '
		case c == '[' && !s.inArray, c == ']' && s.inArray:
			data[at], s.inArray = ' ', !s.inArray
		case c == ']':
			return end, faultf("", "the JSON has a ] that closes no array")
		default:
			s.inValue, s.value = true, valueEnd{}
			continue
		}
		at++
		end = at
	}
	return end, nil
}

func (s *valueSplitter) finish() *Fault {
	if s.inArray {
		return faultf("the file may have been cut short", "the JSON array is never closed")
	}
	return nil
}

// scanValues fills t from a block of a valueSplitter, and returns the number of newlines in it.
func (r *jsonRecords) scanValues(t *table) (line int32) {
	block := t.text
	for at := 0; at < len(block); {
		if isSpace(block[at]) {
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
		r.addRecord(t, row{span{int32(at), int32(end)}, line}, at)
		line += int32(bytes.Count(block[at:end], []byte{'\n'}))
		at = end
	}
	return line
}
