package convert

import (
	"math"
	"strconv"
	"unicode"
	"unicode/utf8"

	"github.com/streamsql/streamsql/internal/data/nested"
	"github.com/streamsql/streamsql/internal/data/types"
)

// appendJSON appends any value as JSON text, which is the text of a nested one.
func appendJSON(buf []byte, t types.Type, v types.Value) []byte {
	switch {
	case v.Null:
		return append(buf, "null"...)
	case t.Kind == types.KindJSON:
		return appendDocument(buf, v.S)
	case t.Kind == types.KindText:
		return AppendJSONString(buf, v.S)
	case isBare(t, v):
		return Append(buf, t, v)
	case !t.IsNested():
		return append(Append(append(buf, '"'), t, v), '"')
	}
	brackets := "{}"
	if t.Kind == types.KindArray {
		brackets = "[]"
	}
	buf = append(buf, brackets[0])
	for i, rest := 0, v.S; rest != ""; i++ {
		if i > 0 {
			buf = append(buf, ',')
		}
		part := t.Element()
		if t.Kind != types.KindArray {
			var key string
			key, part, rest = nextKey(t, i, rest)
			buf = append(AppendJSONString(buf, key), ':')
		}
		v, rest = nested.Next(rest, part.Kind)
		buf = appendJSON(buf, part, v)
	}
	return append(buf, brackets[1])
}

// isBare reports whether JSON has a number or a boolean for v.
func isBare(t types.Type, v types.Value) bool {
	if t.Kind == types.KindDouble {
		return !math.IsNaN(v.Float()) && !math.IsInf(v.Float(), 0)
	}
	return t.IsNumber() || t.Kind == types.KindBool || t.Kind == types.KindRef
}

// nextKey returns the name and the type of member i of a ROW or a MAP, given the items from there on, and those from its value on.
func nextKey(t types.Type, i int, items string) (name string, _ types.Type, rest string) {
	if t.Kind == types.KindRow {
		return t.Parts()[i].Name, t.Parts()[i].Type, items
	}
	key, rest := nested.Next(items, t.Key().Kind)
	if t.Key() != types.Text {
		key.S = string(Append(nil, t.Key(), key))
	}
	return key.S, t.Element(), rest
}

func appendDocument(buf []byte, json string) []byte {
	shape, items := nested.ShapeOf(json)
	switch shape {
	case nested.JSONNull:
		return append(buf, "null"...)
	case nested.False, nested.True:
		return strconv.AppendBool(buf, shape == nested.True)
	case nested.String:
		return AppendJSONString(buf, nested.Value(items, types.KindText).S)
	case nested.Array:
		return appendJSON(buf, jsonArray, types.Value{S: items})
	case nested.Object:
		return appendJSON(buf, jsonObject, types.Value{S: items})
	}
	return nested.SpellNumber(buf, shape, items)
}

// The items of a JSON array and a JSON object are laid out as those of these types are, but for the order of keys.
var jsonArray, jsonObject = types.Array(types.JSON), types.Map(types.Text, types.JSON)

// ToJSON appends the JSON value that stands for any value. It may be too deep; see nested.CheckJSON.
func ToJSON(buf []byte, t types.Type, v types.Value) []byte {
	switch {
	case v.Null:
		return nested.AppendShape(buf, nested.JSONNull)
	case t.Kind == types.KindJSON:
		return append(buf, v.S...)
	case t.Kind == types.KindText:
		return nested.AppendString(buf, v.S)
	case t.Kind == types.KindBool:
		return nested.AppendShape(buf, nested.False+nested.Shape(v.N))
	case isBare(t, v):
		buf, _ = nested.AppendNumber(buf, types.View(Append(nil, t, v)))
		return buf
	case !t.IsNested():
		return nested.AppendString(buf, types.View(Append(nil, t, v)))
	}
	start, shape := len(buf), nested.Object
	if t.Kind == types.KindArray {
		shape = nested.Array
	}
	for i, rest := 0, v.S; rest != "" && len(buf)-start <= nested.MaxSize; i++ {
		part := t.Element()
		if shape == nested.Object {
			var key string
			key, part, rest = nextKey(t, i, rest)
			buf = nested.Append(buf, types.KindText, types.Value{S: key})
		}
		v, rest = nested.Next(rest, part.Kind)
		buf = nested.Close(ToJSON(nested.Open(buf), part, v))
	}
	return nested.Enclose(buf, start, shape)
}

// AppendJSONString appends text in quotes. A byte that is not UTF-8 becomes U+FFFD.
func AppendJSONString(buf []byte, text string) []byte {
	buf = append(buf, '"')
	copied := 0
	for at := 0; at < len(text); {
		r, size := utf8.DecodeRuneInString(text[at:])
		if needsEscape(r) || r == utf8.RuneError && size == 1 {
			buf = appendEscape(append(buf, text[copied:at]...), r)
			copied = at + size
		}
		at += size
	}
	return append(append(buf, text[copied:]...), '"')
}

// needsEscape goes beyond what JSON demands, to the other control characters, which a terminal
// acts on, and the separators that some readers take for the end of a line.
func needsEscape(r rune) bool {
	return r == '"' || r == '\\' || unicode.IsControl(r) || r == '\u2028' || r == '\u2029'
}

func appendEscape(buf []byte, r rune) []byte {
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
