package jsonl

import (
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/format/decode"
)

// wrapper follows the objects that stand around the array of records, so that a valueSplitter can blank them
// out. It holds only one member at a time, so the whole may be of any size.
type wrapper struct {
	path     []string // the keys that lead to the array; nil if there is no wrapper
	detected bool     // so a second array of objects makes it doubtful
	depth    int      // the objects on the path that are open
	found    bool     // the outermost has had its array
}

// pass goes over what starts at data[at], which is not in the array. It returns the offset after that, which
// is at if more data is needed, and whether the array has begun.
func (w *wrapper) pass(data []byte, at int) (next int, inArray bool, fault *decode.Fault) {
	switch c := data[at]; {
	case w.depth == 0 && c == '{':
		w.depth, w.found = 1, false
	case w.depth > 0 && c == '}':
		if w.depth--; w.depth == 0 && !w.found {
			return at, false, w.faultf("an object has no array of records under %s")
		}
	case w.depth > 0 && c == '"':
		return w.passMember(data, at)
	default:
		return at, false, w.faultf("the JSON is not an object with an array of records under %s")
	}
	return at + 1, false, nil
}

func (w *wrapper) passMember(data []byte, at int) (next int, inArray bool, fault *decode.Fault) {
	s := scanner{text: data}
	end := at + 1
	for ; end < len(data) && data[end] != '"'; end++ {
		if data[end] == '\\' {
			end++
		}
	}
	colon := s.skipSpace(end + 1)
	value := s.skipSpace(colon + 1)
	switch {
	case value >= len(data):
		return at, false, nil
	case s.quoted(at) == failed || data[colon] != ':':
		return at, false, w.faultf("the object around %s is malformed")
	}
	if key := appendUnescaped(nil, data[at+1:end]); strings.EqualFold(string(key), w.path[w.depth-1]) {
		if isLast := w.depth == len(w.path); isLast && data[value] == '[' {
			w.found = true
			return value + 1, true, nil
		} else if !isLast && data[value] == '{' {
			w.depth++
			return value + 1, false, nil
		}
	}
	if end = new(valueEnd).find(data, value); end < 0 {
		return at, false, nil
	}
	if w.detected && data[value] == '[' && s.peek(s.skipSpace(value+1)) == '{' {
		return at, false, w.faultf("an object has another array of objects beside %s")
	}
	if data[value] != '{' && data[end-1] == '}' { // That brace closes the wrapper.
		end--
	}
	return end, false, nil
}

func (w *wrapper) faultf(format string) *decode.Fault {
	return decode.Faultf("name the array with the option records, or set records = '' if each object is a record", format, diag.Quote(strings.Join(w.path, ".")))
}
