package encode

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/streamsql/streamsql/internal/data/types"
)

// csvDialect quotes fields as RFC 4180 does, and also those that a reader might trim or pass over.
type csvDialect struct {
	delimiter   byte
	delimiters  uint64 // the delimiter in each byte
	spreadsheet bool
}

func newCSVDialect(options Options) csvDialect {
	delimiter := cmp.Or(options.Delimiter, ',')
	return csvDialect{delimiter, uint64(delimiter) * eachByte, options.Spreadsheet}
}

func newCSVEncoder(columns []types.Column, dialect csvDialect) *lineEncoder {
	e := &lineEncoder{fields: make([]field, len(columns)), end: "\n", csv: dialect}
	for c, column := range columns {
		e.fields[c] = field{spelling: dialect.spelling(column.Type.Kind), typ: column.Type}
		if c > 0 {
			e.fields[c].before = string(rune(dialect.delimiter))
		}
	}
	return e
}

func (d *csvDialect) spelling(kind types.Kind) spelling {
	const inNoNumberOrTime = ",;|\t"
	switch {
	case kind == types.KindNull:
		return asNull
	case kind == types.KindText:
		return asCSVText
	case strings.IndexByte(inNoNumberOrTime, d.delimiter) < 0:
		return asCSVAny
	case kind == types.KindInt:
		return asInt
	case kind == types.KindDecimal:
		return asDecimal
	case kind == types.KindDouble:
		return asDouble
	case kind == types.KindTimestamp:
		return asTimestamp
	}
	return asCSVAny
}

func (d *csvDialect) appendHeader(buf []byte, columns []types.Column) []byte {
	for c, column := range columns {
		if c > 0 {
			buf = append(buf, d.delimiter)
		}
		buf = d.appendText(buf, column.Name)
	}
	return append(buf, '\n')
}

// appendText appends a TEXT value. Empty text is quoted, which tells it from NULL.
func (d *csvDialect) appendText(buf []byte, text string) []byte {
	// A spreadsheet skips a tab or a line end before it looks for a formula.
	const startsFormula = "=+-@\t\r\n"
	switch {
	case text == "":
		return append(buf, `""`...)
	case d.spreadsheet && strings.IndexByte(startsFormula, text[0]) >= 0:
		return d.appendField(buf, "'", text)
	case d.mayHoldSyntax(text) || (!isGraphic(text[0]) || !isGraphic(text[len(text)-1])) && mayBeTrimmed(text):
		return d.appendField(buf, "", text)
	}
	return append(buf, text...)
}

// isGraphic reports whether a byte is an ASCII character that shows.
func isGraphic(c byte) bool { return c-'!' <= '~'-'!' }

// mayBeTrimmed reports whether text starts or ends with white space, or starts with a byte-order mark.
func mayBeTrimmed(text string) bool {
	first, _ := utf8.DecodeRuneInString(text)
	last, _ := utf8.DecodeLastRuneInString(text)
	return unicode.IsSpace(first) || unicode.IsSpace(last) || first == '\ufeff'
}

// mayHoldSyntax is true of all text that holdsSyntax, and of some that has other control characters.
func (d *csvDialect) mayHoldSyntax(text string) bool {
	delimiters := d.delimiters
	suspects := func(word uint64) uint64 {
		return below(word, '\r'+1) | equal(word, '"'*eachByte) | equal(word, delimiters)
	}
	found := suspects(lastWord(text))
	for ; len(text) > wordSize; text = text[wordSize:] {
		found |= suspects(firstWord(text))
	}
	return found&highBits != 0
}

// appendField appends prefix and text as one field, in quotes if it needs them.
func (d *csvDialect) appendField(buf []byte, prefix, text string) []byte {
	if !d.holdsSyntax(prefix) && !d.holdsSyntax(text) && !mayBeTrimmed(text) {
		return append(append(buf, prefix...), text...)
	}
	buf = append(append(buf, '"'), prefix...)
	for {
		before, after, found := strings.Cut(text, `"`)
		buf = append(append(buf, before...), '"')
		if !found {
			return buf
		}
		buf, text = append(buf, '"'), after
	}
}

// holdsSyntax reports whether text has a delimiter, a quote or a line end in it.
func (d *csvDialect) holdsSyntax(text string) bool {
	for i := range len(text) {
		if c := text[i]; c == d.delimiter || c == '"' || c == '\n' || c == '\r' {
			return true
		}
	}
	return false
}

// quoteOpening quotes the first field of a file's first line, if a reader would take the line for a
// comment, or for the one in which Excel names the delimiter.
func (d *csvDialect) quoteOpening(line []byte) []byte {
	const excel = "sep="
	if line[0] != '#' && !bytes.EqualFold(line[:min(len(line), len(excel))], []byte(excel)) {
		return line
	}
	end := slices.IndexFunc(line, func(c byte) bool { return c == d.delimiter || c == '\n' })
	if end == 0 { // The delimiter follows a NULL, which quotes would turn into text.
		return line
	}
	return slices.Concat([]byte{'"'}, line[:end], []byte{'"'}, line[end:])
}
