package convert

import (
	"errors"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/nested"
	"github.com/streamsql/streamsql/internal/data/types"
)

// JSONReader reads nested values from JSON text. The zero JSONReader is ready, and serves one goroutine.
type JSONReader struct {
	// Scalar, if it is set, reads the content of a string, or the text of any other value, as a type that is not nested.
	Scalar func(t types.Type, text string, isString bool) (types.Value, error)
	// Field, if it is set, finds the field of a ROW for a key that is spelled as none is, or returns -1 to pass over it.
	Field func(t types.Type, key string) (int, error)

	source  strings.Reader
	decoder jsontext.Decoder
	buf     []byte
	most    int   // bytes in buf
	spans   []int // the start and the end in buf of each field of the ROWs that are being read
	scratch []byte
}

var jsonReaders = sync.Pool{New: func() any { return new(JSONReader) }}

func parseNested(t types.Type, s string) (types.Value, error) {
	r := jsonReaders.Get().(*JSONReader)
	defer jsonReaders.Put(r)
	v, err := r.Read(t, s)
	v.S = strings.Clone(v.S)
	return v, err
}

// Read returns the value of a nested type that some text spells. It is valid until the next call.
// An ARRAY may also be spelled as PostgreSQL does.
func (r *JSONReader) Read(t types.Type, text string) (types.Value, error) {
	json := text
	if t.Kind == types.KindArray && strings.HasPrefix(text, "{") {
		json = bracesToJSON(text)
	}
	r.source.Reset(json)
	r.decoder.Reset(&r.source, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	r.buf, r.spans, r.most = r.buf[:0], r.spans[:0], max(nested.MaxSize, 8*len(text))
	err := r.item(t)
	if fault, ok := errors.AsType[*diag.Error](err); ok {
		return types.Value{}, fault
	}
	if _, end := r.decoder.ReadToken(); err != nil || !errors.Is(end, io.EOF) {
		return types.Value{}, misread(text, t)
	}
	return nested.Value(types.View(r.buf), t.Kind), nil
}

func misread(text string, t types.Type) *diag.Error {
	what, hint := "a ROW or a MAP", `write a JSON object, such as {"a": 1}`
	switch t.Kind {
	case types.KindArray:
		what, hint = "an ARRAY", "write a JSON array, such as [1, 2]"
	case types.KindJSON:
		what, hint = "JSON", `in JSON, text is in double quotes: "text"`
	}
	return diag.Errorf(diag.Pos{}, "cannot read %s as %s", diag.Quote(text), what).WithHint("%s", hint)
}

// item appends the next value as an item of type t.
func (r *JSONReader) item(t types.Type) error {
	opening := jsontext.Kind('{')
	if t.Kind == types.KindArray {
		opening = '['
	}
	switch next := r.decoder.PeekKind(); {
	case len(r.buf) > r.most:
		return nested.TooLarge()
	case t.Kind == types.KindJSON:
		return r.document(next)
	case !t.IsNested() || next != opening:
		return r.scalar(t)
	}
	r.buf = nested.Open(r.buf)
	err := r.members(t)
	r.buf = nested.Close(r.buf)
	return err
}

// members appends the items of the array or the object that comes next.
func (r *JSONReader) members(t types.Type) error {
	_, err := r.decoder.ReadToken()
	if r.decoder.StackDepth() > types.MaxDepth {
		return nested.TooDeep()
	}
	start := len(r.buf)
	if t.Kind == types.KindRow && err == nil {
		err = r.fields(t)
	}
	for err == nil && r.more() {
		if t.Kind == types.KindMap {
			err = r.key(t.Key())
		}
		if err == nil {
			err = r.item(t.Element())
		}
	}
	if err != nil {
		return err
	}
	if t.Kind == types.KindMap {
		r.buf = nested.SortMap(r.buf, start)
	}
	_, err = r.decoder.ReadToken()
	return err
}

func (r *JSONReader) more() bool { return r.decoder.PeekKind() != '}' && r.decoder.PeekKind() != ']' }

// text returns the content of the next value if it is a string, and otherwise its JSON. It is valid until the next is read.
func (r *JSONReader) text() (_ string, isString bool, _ error) {
	raw, err := r.decoder.ReadValue()
	switch {
	case err != nil || raw[0] != '"':
		return types.View(raw), false, err
	case !slices.Contains(raw, '\\'):
		return types.View(raw[1 : len(raw)-1]), true, nil
	}
	r.scratch, _ = jsontext.AppendUnquote(r.scratch[:0], raw) // What is not Unicode becomes U+FFFD.
	return types.View(r.scratch), true, nil
}

func (r *JSONReader) key(t types.Type) error {
	text, _, err := r.text()
	if err != nil {
		return err
	}
	key, err := Parse(t, text)
	r.buf = nested.Append(r.buf, t.Kind, key)
	return err
}

func (r *JSONReader) scalar(t types.Type) error {
	text, isString, err := r.text()
	var v types.Value
	switch {
	case err != nil:
	case text == "null" && !isString:
		v = types.Null()
	case t.IsNested():
		err = misread(text, t)
	case r.Scalar != nil:
		v, err = r.Scalar(t, text, isString)
	default:
		v, err = Parse(t, text)
	}
	r.buf = nested.Append(r.buf, t.Kind, v)
	return err
}

// fields appends the fields of a ROW, whose keys may come in any order. A key that is spelled as its field is beats any other.
func (r *JSONReader) fields(t types.Type) error {
	fields, start, base := t.Parts(), len(r.buf), len(r.spans)
	r.spans = append(r.spans, make([]int, 2*len(fields))...)
	inOrder := true
	for next := 0; r.more(); {
		key, _, err := r.text()
		at := next
		if err == nil && (at == len(fields) || fields[at].Name != key) {
			if at = t.FindField(key); r.Field != nil && (at < 0 || fields[at].Name != key) {
				at, err = r.Field(t, key)
			}
		}
		from := len(r.buf)
		switch {
		case err != nil:
		case at < 0 || fields[at].Type == types.Unknown || r.spans[base+2*at] > 0 && fields[at].Name != key:
			err = r.decoder.SkipValue()
		default:
			if r.decoder.PeekKind() == 'n' { // A field that is null is NULL, even if its type is JSON.
				err = r.scalar(fields[at].Type)
			} else {
				err = r.item(fields[at].Type)
			}
			r.spans[base+2*at], r.spans[base+2*at+1] = from, len(r.buf)
			inOrder, next = inOrder && at == next, at+1
		}
		if err != nil {
			return err
		}
	}
	read, spans := len(r.buf), r.spans[base:]
	for i := 0; len(spans) > 0; i, spans = i+1, spans[2:] {
		if spans[0] == 0 {
			r.most -= len(fields[i].Name) // The value's text will have it, though this text does not.
			r.buf = nested.Append(r.buf, types.KindNull, types.Null())
		} else if !inOrder {
			r.buf = append(r.buf, r.buf[spans[0]:spans[1]]...)
		}
	}
	if r.spans = r.spans[:base]; !inOrder {
		r.buf = slices.Delete(r.buf, start, read)
	}
	return nil
}

// document appends the next value as an item of JSON.
func (r *JSONReader) document(next jsontext.Kind) error {
	r.buf = nested.Open(r.buf)
	if start := len(r.buf); next == '[' || next == '{' {
		t, shape := jsonArray, nested.Array
		if next == '{' {
			t, shape = jsonObject, nested.Object
		}
		err := r.members(t)
		if err == nil {
			r.buf = nested.Close(nested.Enclose(r.buf, start, shape))
		}
		return err
	}
	text, isString, err := r.text()
	fits := true
	switch {
	case err != nil:
		return err
	case isString:
		r.buf = nested.AppendString(r.buf, text)
	case next == 'n':
		r.buf = nested.AppendShape(r.buf, nested.JSONNull)
	case next == '0':
		r.buf, fits = nested.AppendNumber(r.buf, text)
	default:
		r.buf = ToJSON(r.buf, types.Bool, types.FromBool(next == 't'))
	}
	if r.buf = nested.Close(r.buf); !fits {
		return outOfRange(text, types.JSON)
	}
	return nil
}

// bracesToJSON respells an array such as {a,"b c",NULL} with brackets and strings. It leaves the checking to the reader of JSON.
func bracesToJSON(text string) string {
	var json []byte
	for text = trimSpace(text); text != ""; text = trimSpace(text) {
		if at := strings.IndexByte("{},", text[0]); at >= 0 {
			json, text = append(json, "[],"[at]), text[1:]
			continue
		}
		var element []byte
		quoted, ends := text[0] == '"', `{},"`
		if quoted {
			text, ends = text[1:], `"`
		}
		for ; text != "" && strings.IndexByte(ends, text[0]) < 0; text = text[1:] {
			if text[0] == '\\' && len(text) > 1 {
				text = text[1:]
			}
			element = append(element, text[0])
		}
		switch bare := strings.TrimSpace(types.View(element)); {
		case quoted:
			json, text = AppendJSONString(json, types.View(element)), strings.TrimPrefix(text, `"`)
		case strings.EqualFold(bare, "null"):
			json = append(json, "null"...)
		default:
			json = AppendJSONString(json, bare)
		}
	}
	return string(json)
}
