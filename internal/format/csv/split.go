package csv

import (
	"bytes"

	"github.com/streamsql/streamsql/internal/format/decode"
)

// splitter finds the newlines that are outside quotes.
type splitter struct {
	dialect
	next int // where to go on, which may be before the bytes that are new
	open int // the offset after the quote that opened the current field, or 0 outside quotes

	overLines bool // that field has a newline
}

// IsOpen implements decode.QuoteSplitter.
func (s *splitter) IsOpen() bool { return s.open > 0 && s.overLines }

// GiveUp implements decode.QuoteSplitter.
func (s *splitter) GiveUp(data []byte) (end int) {
	end = s.open + bytes.IndexByte(data[s.open:], '\n') + 1
	*s = splitter{dialect: s.dialect}
	return end
}

func (s *splitter) Finish() *decode.Fault { return nil }

func (s *splitter) Split(data []byte, _ int) (end int, _ *decode.Fault) {
	if at := s.knownPoint(data); at > 0 {
		tail := splitter{dialect: s.dialect, next: at}
		if end = tail.scan(data); end > 0 {
			*s = tail
		}
	}
	if end == 0 {
		end = s.scan(data)
	}
	s.next, s.open = s.next-end, max(s.open-end, 0) // The next call starts after the records that are whole.
	return end, nil
}

// knownPoint returns an offset near the end of data that is outside quotes whatever came
// before it, or 0. That holds after a lone quote that cannot open a field: it ends one, or is text.
// It saves visiting every quote of a block.
func (s *splitter) knownPoint(data []byte) int {
	const reach = 4 << 10
	if s.quoting == NoQuotes || s.escape != 0 {
		return 0
	}
	for at := max(s.next, len(data)-reach) + 1; at < len(data); at++ {
		if at = s.nextQuote(data, at); at < len(data)-1 && data[at-1] != '"' && data[at+1] != '"' && !s.opens(data, at) {
			return at + 1
		}
	}
	return 0
}

// scan goes from quote to quote, and returns the end of the last whole record.
func (s *splitter) scan(data []byte) (end int) {
	for {
		if s.open > 0 {
			quote, how := s.closing(data, s.next)
			if how == unknown {
				s.next, s.overLines = quote, s.overLines || bytes.IndexByte(data[s.next:quote], '\n') >= 0
				return end
			}
			s.next = quote + 1
			if newline := bytes.IndexByte(data[s.open:quote], '\n'); how == malformed && newline >= 0 {
				s.next = s.open + newline + 1
				end = s.next
			}
			s.open, s.overLines = 0, false
		}
		quote := len(data)
		if s.quoting != NoQuotes {
			quote = s.nextQuote(data, s.next)
		}
		end = max(end, s.lastLineEnd(data[:quote]))
		if s.next = min(quote+1, len(data)); quote == len(data) {
			return end
		}
		if s.opens(data, quote) {
			s.open = s.next
		}
	}
}

// lastLineEnd returns the offset after the last newline in data[s.next:] that is not escaped, or 0.
func (s *splitter) lastLineEnd(data []byte) int {
	for rest := data[s.next:]; ; {
		last := bytes.LastIndexByte(rest, '\n')
		if last < 0 {
			return 0
		}
		if !s.isEscaped(data, s.next+last) {
			return s.next + last + 1
		}
		rest = rest[:last]
	}
}
