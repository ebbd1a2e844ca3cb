package jsonl

import (
	"io"
	"strconv"

	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/format/decode"
	"github.com/streamsql/streamsql/internal/format/encode"
	"github.com/streamsql/streamsql/internal/format/option"
)

// writer is an encode.LineFormat with no options.
type writer struct{}

func (writer) Settings() []option.Setting { return nil }

func (writer) NewWriter(to io.Writer, outputs [][]types.Column, options encode.Options) encode.Writer {
	return encode.NewLineWriter(to, outputs, options)
}

func (writer) NewLine(columns []types.Column) *encode.Line {
	if len(columns) == 0 {
		return &encode.Line{End: "{}\n"}
	}
	l, opening := &encode.Line{Null: "null", End: "}\n"}, "{"
	for c, key := range distinctKeys(columns) {
		f := encode.Field{Type: columns[c].Type, Before: string(appendString([]byte(opening), key)) + ":"}
		switch f.Type.Kind {
		case types.KindInt, types.KindRef, types.KindDecimal, types.KindBool, types.KindArray, types.KindRow, types.KindMap, types.KindJSON:
		case types.KindDouble:
			f.Escape = appendDouble
		case types.KindTimestamp:
			f.Escape = appendQuoted
		default:
			f.Escape = appendString
		}
		l.Fields, opening = append(l.Fields, f), ","
	}
	return l
}

// distinctKeys returns the columns' names, with _2, _3 and so on after a repeated one, because
// most readers of JSON silently drop all but one value of a key. A name used once never changes.
func distinctKeys(columns []types.Column) []string {
	keys := make([]string, len(columns))
	taken := make(map[string]bool, len(columns))
	for c, column := range columns {
		keys[c] = string([]rune(column.Name)) // Bytes that are not UTF-8 all read back the same.
		taken[keys[c]] = true
	}
	uses := make(map[string]int, len(columns))
	for c, name := range keys {
		if uses[name] == 0 {
			uses[name] = 1
			continue
		}
		for taken[keys[c]] {
			uses[name]++
			keys[c] = name + "_" + strconv.Itoa(uses[name])
		}
		taken[keys[c]] = true
	}
	return keys
}

// appendDouble appends a number, or a string for the values that JSON has no number for.
func appendDouble(buf []byte, text string) []byte {
	if !decode.IsDigit(text[len(text)-1]) {
		return appendQuoted(buf, text)
	}
	return append(buf, text...)
}

func appendQuoted(buf []byte, text string) []byte {
	return append(append(append(buf, '"'), text...), '"')
}

// appendString is convert.AppendJSONString, but quicker for text that needs no escape.
func appendString(buf []byte, text string) []byte {
	if text == "" || isPlain(text) {
		return appendQuoted(buf, text)
	}
	return convert.AppendJSONString(buf, text)
}

// isPlain reports whether text, which is not empty, is all ASCII that needs no escape.
func isPlain(text string) bool {
	flagged := func(word uint64) uint64 {
		pastTilde := word | (word + encode.EachByte)
		return encode.Below(word, ' ') | encode.Equal(word, '"'*encode.EachByte) | encode.Equal(word, '\\'*encode.EachByte) | pastTilde
	}
	found := flagged(encode.LastWord(text))
	for ; len(text) > encode.WordSize; text = text[encode.WordSize:] {
		found |= flagged(encode.FirstWord(text))
	}
	return found&encode.HighBits == 0
}
