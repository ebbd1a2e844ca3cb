package csv

import (
	"bytes"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/format/decode"
)

// Quoting says what a double quote at the start of a field means.
type Quoting uint8

// The choices of Quoting.
const (
	DetectQuotes Quoting = iota // it opens a quoted field, except in the lines of a tab file that show otherwise
	WithQuotes
	NoQuotes // it is text
)

// dialect is how a file sets its fields apart. Its methods are the definition of CSV here, which the
// splitter and the scanner share so that they agree on where each record ends.
type dialect struct {
	delimiter byte
	escape    byte // or 0
	quoting   Quoting
	padded    bool // spaces around a field are not part of it
}

// field is a field as it is written, without its quotes.
type field struct {
	decode.Span
	quoted bool
}

// mostSpaces may stand between a quote and a delimiter.
const mostSpaces = 256

// isEscaped reports whether an odd number of escapes comes just before text[at].
func (d *dialect) isEscaped(text []byte, at int) bool {
	if d.escape == 0 {
		return false
	}
	start := at
	for start > 0 && text[start-1] == d.escape {
		start--
	}
	return (at-start)%2 == 1
}

// nextQuote returns the offset of the first quote in text[from:] that is not escaped, or len(text).
func (d *dialect) nextQuote(text []byte, from int) int {
	for ; ; from++ {
		next := bytes.IndexByte(text[from:], '"')
		if next < 0 {
			return len(text)
		}
		if from += next; !d.isEscaped(text, from) {
			return from
		}
	}
}

// opens reports whether a quote that is outside any quoted field opens one, as it does if only spaces
// come before it in its field. The text starts with a record.
func (d *dialect) opens(text []byte, quote int) bool {
	at := quote
	for at > 0 && text[at-1] == ' ' && d.delimiter != ' ' && quote-at < mostSpaces {
		at--
	}
	if bytes.HasSuffix(text[:at], []byte(decode.ByteOrderMark)) {
		at -= len(decode.ByteOrderMark)
		return at == 0 || text[at-1] == '\n' && !d.isEscaped(text, at-1)
	}
	return at == 0 || (text[at-1] == '\n' || text[at-1] == d.delimiter) && !d.isEscaped(text, at-1)
}

// closure is how a quoted field ends.
type closure uint8

const (
	unknown   closure = iota // the text ends first
	closed                   // the field ends with the quote
	malformed                // text follows the quote
)

// closing finds the next quote in a quoted field that is not one of a pair.
func (d *dialect) closing(text []byte, from int) (quote int, how closure) {
	for quote = d.nextQuote(text, from); quote+1 < len(text) && text[quote+1] == '"'; {
		quote = d.nextQuote(text, quote+2)
	}
	for at := quote + 1; at < len(text); at++ {
		switch c := text[at]; {
		case c == d.delimiter || c == '\n':
			return quote, closed
		case !decode.IsSpace(c) || at-quote > mostSpaces:
			return quote, malformed
		}
	}
	return quote, unknown
}

const (
	doubleQuotes = `write a quote inside a quoted field twice: ""`
	setEscape    = `if a backslash sets a quote apart, set escape = '\'`
)

// record appends the fields of the record at text[start], and returns the offset of the newline that
// ends it. The text must end in one. A quote that is not closed spoils only its own line.
func (d *dialect) record(fields []field, text []byte, start int) (_ []field, end int, why decode.Problem) {
	for at := start; ; at = end + 1 {
		quote := at
		for text[quote] == ' ' && d.delimiter != ' ' && quote-at < mostSpaces {
			quote++
		}
		if text[quote] != '"' || d.quoting == NoQuotes {
			end = d.fieldEnd(text, at)
			fields = append(fields, field{d.trim(text, at, end), false})
		} else {
			closing, how := d.closing(text, quote+1)
			if newline := bytes.IndexByte(text[quote:closing], '\n'); how != closed && newline >= 0 {
				return fields, quote + newline, decode.Problem{Cause: "a quote is never closed", Hint: "close the quote, and " + doubleQuotes}
			} else if how != closed {
				why = decode.Problem{Cause: "a quoted field has text after its closing quote", Hint: doubleQuotes}
			}
			end = d.fieldEnd(text, closing+1)
			fields = append(fields, field{decode.Span{Start: int32(quote + 1), End: int32(closing)}, true})
		}
		if text[end] == '\n' {
			return fields, end, why
		}
	}
}

// fieldEnd returns the offset of the next delimiter or newline.
func (d *dialect) fieldEnd(text []byte, at int) int {
	for ; at < len(text)-1 && text[at] != d.delimiter && text[at] != '\n'; at++ {
		if d.escape != 0 && text[at] == d.escape {
			at++
		}
	}
	return min(at, len(text)-1)
}

// trim drops from an unquoted field the carriage return of a CRLF, and any padding.
func (d *dialect) trim(text []byte, start, end int) decode.Span {
	if text[end] == '\n' {
		end = int(decode.WithoutReturn(text, decode.Span{Start: int32(start), End: int32(end)}).End)
	}
	for d.padded && start < end && text[start] == ' ' {
		start++
	}
	for d.padded && start < end && text[end-1] == ' ' {
		end--
	}
	return decode.Span{Start: int32(start), End: int32(end)}
}

// appendContent appends what a field stands for. An escape before anything but a quote, a delimiter,
// a line end or itself is text, so a Windows path survives it.
func (d *dialect) appendContent(to, written []byte, quoted bool) []byte {
	for i := 0; i < len(written); i++ {
		if i+1 < len(written) {
			switch c, next := written[i], written[i+1]; {
			case c == '"' && quoted:
				i++
			case c == d.escape && c != 0 && (next == '"' || next == c || next == d.delimiter || next == '\n' || next == '\r'):
				i++
			}
		}
		to = append(to, written[i])
	}
	return to
}

// line is a record at the top of a file, as it is read to find the header.
type line struct {
	dialect
	start, end int      // the second is past its newline
	fields     []string // nil if it is malformed
}

// line reads the record at text[start]. The text must end in a newline.
func (d dialect) line(text []byte, start int) line {
	const most = 1 << 20 // fields; this bounds the memory that a line of delimiters takes
	first := text[start : start+bytes.IndexByte(text[start:], '\n')]
	l := line{dialect: d, start: start, end: start + len(first) + 1}
	if bytes.Count(first, []byte{d.delimiter}) > most {
		return l
	}
	fields, end, why := d.record(nil, text, start)
	if why.Cause != "" && d.isLoose() {
		d.quoting = NoQuotes
		fields, end, why = d.record(fields[:0], text, start)
	}
	isTight := func(f field) bool {
		if f.quoted {
			return text[f.Start-2] != ' '
		}
		return text[f.Start] != ' '
	}
	if l.end = end + 1; why.Cause == "" {
		l.padded = d.delimiter != ' ' && len(fields) > 1 && !slices.ContainsFunc(fields[1:], isTight)
		for _, f := range fields {
			l.fields = append(l.fields, strings.TrimSpace(string(d.appendContent(nil, text[f.Start:f.End], f.quoted))))
		}
	}
	return l
}

// isLoose reports whether quotes are text in the lines that make no sense otherwise.
func (d *dialect) isLoose() bool {
	return d.delimiter == '\t' && d.quoting == DetectQuotes && d.escape == 0
}

// filled returns the number of the line's fields that are not empty, and of those up to the last of them.
func (l *line) filled() (count, reach int) {
	for i, text := range l.fields {
		if text != "" {
			count, reach = count+1, i+1
		}
	}
	return count, reach
}

// isLone reports whether the line has only its first field, as a title does.
func (l *line) isLone() bool {
	_, reach := l.filled()
	return reach <= 1
}
