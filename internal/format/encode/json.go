package encode

import (
	"math"
	"strconv"
	"unicode"
	"unicode/utf8"

	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
)

func newJSONEncoder(columns []types.Column) *lineEncoder {
	if len(columns) == 0 {
		return &lineEncoder{end: "{}\n"}
	}
	e := &lineEncoder{fields: make([]field, len(columns)), null: "null", end: "}\n"}
	opening := "{"
	for c, key := range distinctKeys(columns) {
		t := columns[c].Type
		before := string(appendJSONString([]byte(opening), key)) + ":"
		e.fields[c] = field{spelling: jsonSpelling(t.Kind), typ: t, before: before}
		opening = ","
	}
	return e
}

func jsonSpelling(kind types.Kind) spelling {
	switch kind {
	case types.KindNull:
		return asNull
	case types.KindInt, types.KindRef:
		return asInt
	case types.KindDecimal:
		return asDecimal
	case types.KindDouble:
		return asJSONDouble
	case types.KindText:
		return asJSONText
	case types.KindBool:
		return asBare
	case types.KindTimestamp:
		return asJSONTimestamp
	}
	return asJSONAny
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

// appendJSONDouble appends a number, or a string for the values that JSON has no number for.
func appendJSONDouble(buf []byte, f float64) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return append(convert.AppendDouble(append(buf, '"'), f), '"')
	}
	return convert.AppendDouble(buf, f)
}

// appendJSONString appends text in quotes. A byte that is not UTF-8 becomes U+FFFD.
func appendJSONString(buf []byte, text string) []byte {
	buf = append(buf, '"')
	if text == "" || isPlainJSON(text) {
		return append(append(buf, text...), '"')
	}
	copied := 0
	for at := 0; at < len(text); {
		r, size := utf8.DecodeRuneInString(text[at:])
		if needsJSONEscape(r) || r == utf8.RuneError && size == 1 {
			buf = appendJSONEscape(append(buf, text[copied:at]...), r)
			copied = at + size
		}
		at += size
	}
	return append(append(buf, text[copied:]...), '"')
}

// isPlainJSON reports whether text, which is not empty, is all ASCII that needs no escape.
func isPlainJSON(text string) bool {
	suspects := func(word uint64) uint64 {
		pastTilde := word | (word + eachByte)
		return below(word, ' ') | equal(word, '"'*eachByte) | equal(word, '\\'*eachByte) | pastTilde
	}
	found := suspects(lastWord(text))
	for ; len(text) > wordSize; text = text[wordSize:] {
		found |= suspects(firstWord(text))
	}
	return found&highBits == 0
}

// needsJSONEscape goes beyond what JSON demands, to the other control characters, which a terminal
// acts on, and the separators that some readers take for the end of a line.
func needsJSONEscape(r rune) bool {
	return r == '"' || r == '\\' || unicode.IsControl(r) || r == '\u2028' || r == '\u2029'
}

func appendJSONEscape(buf []byte, r rune) []byte {
	const hex = "0123456789abcdef"
	switch r {
	case '"', '\\':
		return append(buf, '\\', byte(r))
	case '\n':
		return append(buf, `\n`...)
	case '\r':
		return append(buf, `\r`...)
	case '\t':
		return append(buf, `\t`...)
	}
	return append(buf, '\\', 'u', hex[r>>12&15], hex[r>>8&15], hex[r>>4&15], hex[r&15])
}
