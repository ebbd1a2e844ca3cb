package govalue

import (
	"encoding/json"
	"reflect"
	"slices"
	"sync"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/nested"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
)

var rawJSONType = reflect.TypeFor[json.RawMessage]()

// AnyTypeOf is TypeOf for slices, maps and structs too. Inside those, any and json.RawMessage stand for JSON.
func AnyTypeOf(t reflect.Type) (types.Type, bool) { return anyTypeOf(t, nil) }

func anyTypeOf(t reflect.Type, outer []reflect.Type) (whole types.Type, known bool) {
	if t.Kind() == reflect.Pointer && outer != nil {
		t = t.Elem()
	}
	plain, known := TypeOf(t)
	switch {
	case outer != nil && (t == rawJSONType || t == reflect.TypeFor[any]()):
		return types.JSON, true
	case known && plain.Kind == types.KindDecimal && outer != nil:
		return types.Decimal(types.QuotientScale), true
	case known || !isComposite(t) || slices.Contains(outer, t):
		return plain, known
	}
	known = true
	part := func(of reflect.Type) types.Type {
		inner, ok := anyTypeOf(of, append(outer, t))
		known = known && ok
		return inner
	}
	switch t.Kind() {
	case reflect.Struct:
		var columns []types.Column
		for _, f := range fieldsOf(t, field{}, nil) {
			if !slices.ContainsFunc(columns, func(c types.Column) bool { return c.Name == f.name }) {
				columns = append(columns, types.Column{Name: f.name, Type: part(f.typ)})
			}
		}
		whole, known = types.Row(columns...), known && columns != nil
	case reflect.Map:
		whole = types.Map(part(t.Key()), part(t.Elem()))
		known = known && !whole.Key().IsNested()
	default:
		whole = types.Array(part(t.Elem()))
	}
	if known = known && !whole.IsTooLarge(); !known {
		return types.Unknown, false
	}
	return whole, true
}

// isComposite reports whether a Go type holds parts that have SQL values of their own.
func isComposite(t reflect.Type) bool {
	kind := t.Kind()
	return IsRecord(t) || (kind == reflect.Slice || kind == reflect.Array || kind == reflect.Map) && !isBytes(t) && !t.Implements(valuerType)
}

var structs sync.Map // of *Struct, by structKey

type structKey struct {
	goType reflect.Type
	row    types.Type
}

func structFor(goType reflect.Type, row types.Type) (*Struct, error) {
	if known, ok := structs.Load(structKey{goType, row}); ok {
		return known.(*Struct), nil
	}
	s, err := Bind(goType, row.Parts())
	if err == nil {
		structs.Store(structKey{goType, row}, s)
	}
	return s, err
}

// fromComposite is From for a slice, a map or a struct. A nil one is NULL.
func fromComposite(v reflect.Value, t types.Type) (_ types.Value, err error) {
	var items []byte
	add := func(part reflect.Value, of types.Type) {
		value := types.Null()
		switch {
		case err != nil || !part.IsValid() || part.Interface() == nil:
		case of == types.JSON: // Here a string is a JSON string, as it is for encoding/json.
			value, err = fromMarshaled(part.Interface())
		default:
			value, err = From(part.Interface(), of)
		}
		items = nested.Append(items, of.Kind, value)
	}
	switch kind := v.Kind(); {
	case (kind == reflect.Slice || kind == reflect.Map) && v.IsNil():
		return types.Null(), nil
	case t == types.JSON:
		return fromMarshaled(v.Interface())
	case t.Kind == types.KindArray && (kind == reflect.Slice || kind == reflect.Array):
		for i := range v.Len() {
			add(v.Index(i), t.Element())
		}
	case t.Kind == types.KindMap && kind == reflect.Map:
		for key, value := range v.Seq2() {
			add(key, t.Key())
			add(value, t.Element())
		}
		if items = nested.SortMap(items, 0); err == nil && nested.Len(types.View(items)) != 2*int64(v.Len()) {
			err = errorf("as %s, some keys of the map are NULL or equal", t.Key())
		}
	case t.Kind == types.KindRow && kind == reflect.Map && v.Type().Key().Kind() == reflect.String:
		values := make([]reflect.Value, len(t.Parts()))
		for key, value := range v.Seq2() {
			at := t.FindField(key.String())
			if at < 0 || values[at].IsValid() {
				return types.Value{}, errorf("%s has no field of its own for the key %s", diag.Excerpt(t.String()), diag.Quote(key.String()))
			}
			values[at] = value
		}
		for i, value := range values {
			add(value, t.Parts()[i].Type)
		}
	case t.Kind == types.KindRow && kind == reflect.Struct:
		s, unbound := structFor(v.Type(), t)
		if unbound != nil {
			return types.Value{}, unbound
		}
		for _, f := range s.fields {
			value, _ := v.FieldByIndexErr(f.index) // Behind a nil pointer it is NULL.
			add(value, f.t)
		}
	default:
		err = errorf("the Go type %s is not %s", v.Type(), diag.Excerpt(t.String())).WithHint("Go's form of it is %s", goName(t))
	}
	return types.Value{S: types.View(items)}, err
}

func fromMarshaled(v any) (types.Value, error) {
	text, err := json.Marshal(v)
	if err != nil {
		return types.Value{}, errorf("cannot make JSON of %T: %s", v, diag.Escape(err.Error()))
	}
	return convert.Parse(types.JSON, string(text))
}

// toComposite is To for a nested value.
func toComposite(t types.Type, v types.Value) any {
	part := func(of types.Type, item string) any { return To(of, nested.Value(item, of.Kind)) }
	elements, members := []any{}, map[string]any{}
	switch t.Kind {
	case types.KindArray:
		for item := range nested.Items(v.S) {
			elements = append(elements, part(t.Element(), item))
		}
		return elements
	case types.KindRow:
		for i, item := range slices.Collect(nested.Items(v.S)) {
			members[t.Parts()[i].Name] = part(t.Parts()[i].Type, item)
		}
	case types.KindMap:
		for key, item := range nested.Pairs(v.S) {
			members[text(t.Key(), nested.Value(key, t.Key().Kind))] = part(t.Element(), item)
		}
	default:
		return json.RawMessage(text(t, v))
	}
	return members
}

// storeComposite is store for a nested value that is not NULL, and a Go type that takes no text.
func storeComposite(into reflect.Value, t types.Type, v types.Value) (err error) {
	goType := into.Type()
	part := func(goType reflect.Type, of types.Type, value types.Value) reflect.Value {
		pointer := reflect.New(goType)
		if err == nil {
			err = Scan(pointer.Interface(), of, value)
		}
		return pointer.Elem()
	}
	switch kind := goType.Kind(); {
	case t == types.JSON:
		into.SetZero()
		if err := json.Unmarshal([]byte(text(t, v)), into.Addr().Interface()); err != nil {
			return errorf("cannot scan JSON into the Go type %s: %s", goType, diag.Escape(err.Error()))
		}
	case t.Kind == types.KindArray && kind == reflect.Slice:
		into.Set(reflect.MakeSlice(goType, 0, int(nested.Len(v.S))))
		for item := range nested.Items(v.S) {
			into.Set(reflect.Append(into, part(goType.Elem(), t.Element(), nested.Value(item, t.Element().Kind))))
		}
	case t.Kind == types.KindMap && kind == reflect.Map:
		into.Set(reflect.MakeMap(goType))
		for key, item := range nested.Pairs(v.S) {
			into.SetMapIndex(part(goType.Key(), t.Key(), nested.Value(key, t.Key().Kind)), part(goType.Elem(), t.Element(), nested.Value(item, t.Element().Kind)))
		}
	case t.Kind == types.KindRow && kind == reflect.Map:
		into.Set(reflect.MakeMap(goType))
		for i, item := range slices.Collect(nested.Items(v.S)) {
			f := t.Parts()[i]
			into.SetMapIndex(part(goType.Key(), types.Text, types.Value{S: f.Name}), part(goType.Elem(), f.Type, nested.Value(item, f.Type.Kind)))
		}
	case t.Kind == types.KindRow && IsRecord(goType):
		s, unbound := structFor(goType, t)
		if unbound != nil {
			return unbound
		}
		columns := make([]vector.Vector, len(t.Parts()))
		for i, item := range slices.Collect(nested.Items(v.S)) {
			columns[i].Kind = t.Parts()[i].Type.Kind
			columns[i].Append(nested.Value(item, columns[i].Kind))
		}
		return s.Scan(into, columns, 0)
	default:
		return errorf("cannot scan %s into the Go type %s", diag.Excerpt(t.String()), goType).WithHint("use %s, or a string", goName(t))
	}
	return err
}
