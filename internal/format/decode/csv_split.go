package decode

import (
	"bytes"
	"strings"
)

// csvSplitter finds the newlines that are outside quotes. A quote opens a quoted field only at the
// start of a field; anywhere else outside one it is text.
type csvSplitter struct {
	delimiters string // several while the delimiter is unknown
	quoted     bool
	justClosed bool // the last byte was a closing quote, so a quote now is the second of a pair
}

func (s *csvSplitter) finish() *Fault { return nil }

func (s *csvSplitter) split(data []byte, from int) (int, *Fault) {
	if at := s.knownPoint(data, from); at > 0 {
		tail := csvSplitter{delimiters: s.delimiters}
		if end := tail.scan(data, at); end > 0 {
			*s = tail
			return end, nil
		}
	}
	return s.scan(data, from), nil
}

// knownPoint returns an offset near the end of data that is outside quotes whatever came before it,
// or 0. That holds after a lone quote that does not start a field: it either closes a quoted field
// or is text in an unquoted one. It saves visiting every quote of a block.
func (s *csvSplitter) knownPoint(data []byte, from int) int {
	const reach = 4 << 10
	for at := max(from, len(data)-reach) + 1; at < len(data); at++ {
		next := bytes.IndexByte(data[at:len(data)-1], '"')
		if next < 0 {
			break
		}
		at += next
		if data[at-1] != '"' && data[at+1] != '"' && !s.startsField(data, at) {
			return at + 1
		}
	}
	return 0
}

func (s *csvSplitter) startsField(data []byte, at int) bool {
	return at == 0 || data[at-1] == '\n' || strings.IndexByte(s.delimiters, data[at-1]) >= 0
}

// scan goes from quote to quote, and returns the end of the last whole record.
func (s *csvSplitter) scan(data []byte, at int) (end int) {
	for at < len(data) {
		quote := len(data)
		if next := bytes.IndexByte(data[at:], '"'); next >= 0 {
			quote = at + next
		}
		if !s.quoted {
			if last := bytes.LastIndexByte(data[at:quote], '\n'); last >= 0 {
				end = at + last + 1
			}
		}
		switch {
		case quote == len(data):
			s.justClosed = false
		case s.quoted:
			s.quoted, s.justClosed = false, true
		default:
			s.quoted, s.justClosed = s.justClosed && quote == at || s.startsField(data, quote), false
		}
		at = quote + 1
	}
	return end
}
