package decode

import (
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
)

// Objects with more keys than this, or with longer ones, have data for keys and not the names of fields.
const (
	mostFields       = 200
	longestFieldName = 256
)

// outline is what the values at one place in some JSON have in common. Where they have nothing, its kind is KindJSON.
type outline struct {
	kind    types.Kind
	inexact bool // some INT has more digits than a DOUBLE keeps
	names   []string
	parts   map[string]*outline // an array's element has no name
}

// outliner adds values to the outline of a column.
type outliner struct {
	root    outline
	places  int
	source  strings.Reader
	decoder jsontext.Decoder
}

// add adds an object or an array, and reports whether a nested value can hold it.
func (o *outliner) add(text string) bool {
	o.source.Reset(text)
	o.decoder.Reset(&o.source, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return o.value(&o.root)
}

func (o *outliner) value(at *outline) bool {
	opening := o.decoder.PeekKind()
	if opening != '{' && opening != '[' {
		raw, err := o.decoder.ReadValue()
		if text := types.View(raw); err == nil && opening != 'n' {
			kind := scalarType(text, opening == '"').Kind
			const alwaysExact = 15 // digits
			at.inexact = at.inexact || kind == types.KindInt && len(text) > alwaysExact && !isExactDouble(text)
			if at.widen(kind); kind == types.KindJSON {
				_, err = convert.Parse(types.JSON, text)
			}
		}
		return err == nil
	}
	if _, err := o.decoder.ReadToken(); err != nil || o.decoder.StackDepth() > types.MaxDepth {
		return false
	}
	if opening == '[' {
		at.widen(types.KindArray)
	} else {
		at.widen(types.KindRow)
	}
	for o.decoder.PeekKind() != '}' && o.decoder.PeekKind() != ']' {
		name := ""
		if opening == '{' {
			key, err := o.decoder.ReadToken()
			if err != nil {
				return false
			}
			if name = key.String(); name == "" || name != strings.TrimSpace(name) || len(name) > longestFieldName || !utf8.ValidString(name) {
				at.widen(types.KindJSON)
			}
		}
		if !o.value(o.part(at, name)) {
			return false
		}
	}
	_, err := o.decoder.ReadToken()
	return err == nil
}

// part returns the outline under a name, adding it if need be.
func (o *outliner) part(of *outline, name string) *outline {
	if known := of.parts[name]; known != nil {
		return known
	}
	if len(of.names) == mostFields {
		of.widen(types.KindJSON)
	} else if o.places == types.MaxParts {
		o.root.widen(types.KindJSON)
		of.widen(types.KindJSON)
	}
	if of.kind == types.KindJSON {
		return of
	}
	if o.places++; of.parts == nil {
		of.parts = map[string]*outline{}
	}
	of.names, of.parts[name] = append(of.names, name), new(outline)
	return of.parts[name]
}

func (o *outline) widen(kind types.Kind) {
	isNumber := func(k types.Kind) bool { return k == types.KindInt || k == types.KindDouble }
	switch {
	case o.kind == types.KindNull || o.kind == kind && (kind != types.KindDouble || !o.inexact):
		o.kind = kind
	case isNumber(o.kind) && isNumber(kind) && !o.inexact:
		o.kind = types.KindDouble
	default:
		*o = outline{kind: types.KindJSON}
	}
}

// inferred returns the type, and whether more values could change it although they fit it.
func (o *outline) inferred() (_ types.Type, unsure bool) {
	var fields []types.Column
	for _, name := range o.names {
		t, doubted := o.parts[name].inferred()
		fields, unsure = append(fields, types.Column{Name: name, Type: t}), unsure || doubted
	}
	switch {
	case o.kind == types.KindNull:
		return types.Text, false
	case o.kind == types.KindArray && fields == nil:
		return types.Array(types.Text), false
	case o.kind == types.KindArray:
		return types.Array(fields[0].Type), unsure
	case o.kind == types.KindRow && fields == nil:
		return types.JSON, true
	case o.kind == types.KindRow:
		return types.Row(fields...), unsure
	}
	return types.Type{Kind: o.kind}, false
}

// addNested notes a value that is not NULL. A column is nested only if all of its values are objects or arrays of JSON.
func (t *Tally) addNested(text string, form Form) {
	if t.isFlat = t.isFlat || form != JSONLiteral || text[0] != '{' && text[0] != '['; !t.isFlat {
		if t.nested == nil {
			t.nested = new(outliner)
		}
		t.isFlat = !t.nested.add(text)
	}
	if t.isFlat {
		t.nested = nil
	}
}
