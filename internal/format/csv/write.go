package csv

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/format/encode"
	"github.com/streamsql/streamsql/internal/format/marks"
	"github.com/streamsql/streamsql/internal/format/option"
)

// writer is an encode.LineFormat. It quotes fields as RFC 4180 does, and also those that a reader might trim or pass over.
type writer struct {
	delimiter   byte
	spreadsheet bool // text that looks like a formula gets an apostrophe in front
}

func (d *writer) Settings() []option.Setting {
	return []option.Setting{option.Parsed("delimiter", &d.delimiter, character), option.Flag("spreadsheet", &d.spreadsheet)}
}

func (*writer) NewWriter(to io.Writer, outputs [][]types.Column, options encode.Options) encode.Writer {
	return encode.NewLineWriter(to, outputs, options)
}

func (d *writer) NewLine(columns []types.Column) *encode.Line {
	const inNoOtherValue = ",;|\t"
	l := &encode.Line{End: "\n", Quotes: true, Opening: d.quoteOpening}
	for c, column := range columns {
		f := encode.Field{Type: column.Type}
		if c > 0 {
			f.Before = string(rune(d.delimiter))
		}
		if column.Type.Kind == types.KindText {
			f.Escape = d.appendText
		} else if column.Type.IsNested() || strings.IndexByte(inNoOtherValue, d.delimiter) < 0 {
			f.Escape = func(buf []byte, text string) []byte { return d.appendField(buf, "", text) }
		}
		l.Fields, l.Header = append(l.Fields, f), d.appendText(append(l.Header, f.Before...), column.Name)
	}
	if l.Header = append(l.Header, '\n'); len(columns) > 0 && !d.spreadsheet && strings.IndexByte(inNoOtherValue, d.delimiter) >= 0 && !slices.ContainsFunc(columns, isNested) {
		l.Syntax = &marks.Set{Common: d.delimiter, Rare: '"', From: '\n', Through: '\r'}
	}
	return l
}

func isNested(column types.Column) bool { return column.Type.IsNested() }

// appendText appends a TEXT value. Empty text is quoted, which tells it from NULL.
func (d *writer) appendText(buf []byte, text string) []byte {
	// A spreadsheet skips a tab or a line end before it looks for a formula.
	const startsFormula = "=+-@\t\r\n"
	switch {
	case text == "":
		return append(buf, `""`...)
	case d.spreadsheet && strings.IndexByte(startsFormula, text[0]) >= 0:
		return d.appendField(buf, "'", text)
	case d.mayHoldSyntax(text) || !encode.HasGraphicEnds(text) && mayBeTrimmed(text):
		return d.appendField(buf, "", text)
	}
	return append(buf, text...)
}

// mayBeTrimmed reports whether text starts or ends with white space, or starts with a byte-order mark.
func mayBeTrimmed(text string) bool {
	first, _ := utf8.DecodeRuneInString(text)
	last, _ := utf8.DecodeLastRuneInString(text)
	return unicode.IsSpace(first) || unicode.IsSpace(last) || first == '\ufeff'
}

// mayHoldSyntax is true of all text that holdsSyntax, and of some that has other control characters.
func (d *writer) mayHoldSyntax(text string) bool {
	delimiters := uint64(d.delimiter) * encode.EachByte
	flagged := func(word uint64) uint64 {
		return encode.Below(word, '\r'+1) | encode.Equal(word, '"'*encode.EachByte) | encode.Equal(word, delimiters)
	}
	found := flagged(encode.LastWord(text))
	for ; len(text) > encode.WordSize; text = text[encode.WordSize:] {
		found |= flagged(encode.FirstWord(text))
	}
	return found&encode.HighBits != 0
}

// appendField appends prefix and text as one field, in quotes if it needs them.
func (d *writer) appendField(buf []byte, prefix, text string) []byte {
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
func (d *writer) holdsSyntax(text string) bool {
	for i := range len(text) {
		if c := text[i]; c == d.delimiter || c == '"' || c == '\n' || c == '\r' {
			return true
		}
	}
	return false
}

// quoteOpening quotes the first field of a file's first line, if a reader would take the line for a
// comment, or for the one in which Excel names the delimiter.
func (d *writer) quoteOpening(line []byte) []byte {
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
