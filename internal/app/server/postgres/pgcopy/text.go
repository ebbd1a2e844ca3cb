package pgcopy

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/app/server/postgres/pgsql"
)

// null is how a line that is written again spells it.
const null = `\N`

// AsCSV returns COPY's text or CSV as a file that the engine reads to the same rows, and the options for that. A record can have up to most bytes.
//
// The engine's reader is fast, and agrees with PostgreSQL's on most lines, so those pass untouched. A line with anything that the two might read
// differently is cut into fields here, and written again with each in quotes.
func (f *Format) AsCSV(from io.Reader, columns []string, most int) (io.Reader, map[string]string) {
	delimiter := string(f.delimiter)
	options := map[string]string{"format": "csv", "delimiter": delimiter, "header": "false", "quotes": "true", "comment": "", "decimal_separator": ".", "null": null}
	if f.hasHeader {
		options["skip_rows"] = "1"
	}
	if !strings.HasPrefix(f.encoding, "utf") {
		options["encoding"] = strings.Replace(f.encoding, "win1", "windows-1", 1)
	}
	unmarked := bufio.NewReader(from) // Excel starts a file with a byte-order mark.
	if start, _ := unmarked.Peek(len("\ufeff")); string(start) == "\ufeff" {
		_, _ = unmarked.Discard(len(start))
	}
	t := &translator{Format: f, from: unmarked, most: most, awaitsHeader: f.hasHeader, neverNull: f.forces("force_not_null", columns), nullInQuotes: f.forces("force_null", columns)}
	marks := []string{`"`, `\`, "\r", "\ufeff", "\n\n", "\n ", "\n\t", "\n" + delimiter} // The last four may start a line that the engine takes for blank.
	if f.quote != '"' {
		marks = append(marks, string(f.quote))
	}
	if f.null != "" {
		marks = append(marks, f.null)
	}
	if f.null != "" || slices.Contains(t.neverNull, true) { // To the engine an empty field is always NULL.
		marks = append(marks, delimiter+delimiter, delimiter+"\n")
	}
	slices.Sort(marks)
	for _, mark := range slices.Compact(marks) {
		t.marks = append(t.marks, doubt{text: []byte(mark)})
	}
	return t, options
}

type translator struct {
	*Format
	from                    io.Reader
	most                    int
	neverNull, nullInQuotes []bool
	marks                   []doubt

	in           []byte // read, and from the start of a record
	out          bytes.Buffer
	field        []byte
	awaitsHeader bool
	started      bool // The first row is always written again, since the engine tells a file's habits from it.
	err          error
}

// doubt is text that keeps a line from passing untouched, and the last byte of its next occurrence.
type doubt struct {
	text []byte
	next int
}

func (t *translator) Read(p []byte) (int, error) {
	for t.out.Len() == 0 && t.err == nil {
		t.err = t.refill()
	}
	if t.out.Len() == 0 {
		return 0, t.err
	}
	return t.out.Read(p)
}

func (t *translator) refill() error {
	const block = 1 << 16
	had := len(t.in)
	if had > t.most {
		return pgsql.Errorf(pgsql.OverLimit, "a row of this COPY is longer than the limit of %d bytes", t.most).WithHint("look for a quote that is never closed")
	}
	wanted := max(block, had) // It doubles, so that a long record is not read over and over.
	t.in = slices.Grow(t.in, wanted+1)
	count, err := io.ReadFull(t.from, t.in[had:had+wanted])
	isLast := err == io.EOF || err == io.ErrUnexpectedEOF //nolint:errorlint // These are ReadFull's own.
	if err != nil && !isLast {
		return err
	}
	if t.in = t.in[:had+count]; isLast && len(t.in) > 0 && t.in[len(t.in)-1] != '\n' {
		t.in = append(t.in, '\n')
	}
	used, err := t.translate(t.in[:bytes.LastIndexByte(t.in, '\n')+1])
	switch t.in = t.in[:copy(t.in, t.in[used:])]; {
	case errors.Is(err, io.EOF): // The client may yet fail the COPY.
		if _, err := io.Copy(io.Discard, t.from); err != nil {
			return err
		}
	case isLast && len(t.in) > 0:
		return pgsql.Errorf(pgsql.BadCopy, "the data ends inside a quote or an escape, in the row %s", pgsql.Quote(string(t.in)))
	case !isLast:
		return nil
	}
	return io.EOF
}

// translate takes whole lines, and returns how many bytes of them are whole records, or io.EOF at the line that ends the data.
func (t *translator) translate(lines []byte) (at int, _ error) {
	for i := range t.marks {
		t.marks[i].next = -1
	}
	for at < len(lines) {
		if t.started && lines[at] != t.delimiter && lines[at] > ' ' {
			plain := bytes.LastIndexByte(lines[at:t.nextDoubt(lines, at)], '\n') + 1
			t.out.Write(lines[at : at+plain])
			if at += plain; at == len(lines) {
				break
			}
		}
		if rest := lines[at:]; bytes.HasPrefix(rest, []byte("\\.\n")) || bytes.HasPrefix(rest, []byte("\\.\r\n")) {
			return at, io.EOF
		}
		record, length := t.appendRecord(t.out.AvailableBuffer(), lines[at:])
		if length == 0 {
			break
		} else if t.started = !t.awaitsHeader; t.awaitsHeader {
			record, t.awaitsHeader = []byte("header\n"), false // It keeps the numbers of the lines right.
		}
		t.out.Write(record)
		at += length
	}
	return at, nil
}

func (t *translator) nextDoubt(lines []byte, at int) int {
	first := len(lines)
	for i := range t.marks {
		mark := &t.marks[i]
		if mark.next < at {
			mark.next = len(lines)
			if found := bytes.Index(lines[at:], mark.text); found >= 0 {
				mark.next = at + found + len(mark.text) - 1
			}
		}
		first = min(first, mark.next)
	}
	return first
}

// appendRecord translates the first record of some lines, and returns its length, or 0 if they end first.
func (t *translator) appendRecord(out, lines []byte) (_ []byte, length int) {
	for column := 0; ; column++ {
		start := length
		end, isQuoted := t.readField(lines, start)
		if end == len(lines) {
			return out, 0
		}
		isNull := !isQuoted && string(lines[start:end]) == t.null
		if column < len(t.neverNull) {
			isNull = isNull && !t.neverNull[column] || isQuoted && t.nullInQuotes[column] && string(t.field) == t.null
		}
		if isNull {
			out = append(out, null...)
		} else {
			out = appendQuoted(out, t.field, '"', '"')
		}
		if lines[end] == '\r' {
			end++
		}
		if out, length = append(out, lines[end]), end+1; lines[end] == '\n' {
			return out, length
		}
	}
}

// readField sets t.field, and returns the offset of the delimiter or line end after it.
func (t *translator) readField(lines []byte, at int) (end int, isQuoted bool) {
	field, inQuotes := t.field[:0], false
	for ; at < len(lines); at++ {
		c := lines[at]
		switch {
		case !inQuotes && (c == t.delimiter || c == '\n' || c == '\r' && lines[at+1] == '\n'):
			t.field = field
			return at, isQuoted
		case !t.isCSV && c == '\\':
			var length int
			c, length = pgsql.Unescape(lines[at+1:])
			at += length
		case inQuotes && c == t.escape && (lines[at+1] == t.quote || lines[at+1] == t.escape):
			at++
			c = lines[at]
		case t.isCSV && c == t.quote:
			inQuotes, isQuoted = !inQuotes, true
			continue
		}
		field = append(field, c)
	}
	return at, isQuoted
}

func appendQuoted(out, text []byte, quote, escape byte) []byte {
	out = append(out, quote)
	for _, c := range text {
		if c == quote || c == escape {
			out = append(out, escape)
		}
		out = append(out, c)
	}
	return append(out, quote)
}
