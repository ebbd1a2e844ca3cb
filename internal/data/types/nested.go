package types

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/streamsql/streamsql/internal/base/diag"
)

// JSON is the type of any JSON value.
var JSON = Type{Kind: KindJSON}

// These bound a nested type. The parser and the functions that build values refuse a larger one.
const (
	MaxDepth = 200 // of a JSON value too
	MaxParts = 10_000
)

// parts is the inside of an ARRAY, a ROW or a MAP. There is one for each distinct list, so == can compare pointers.
type parts struct {
	list        []Column
	size, depth int
}

var interned sync.Map // of *parts, by their exact spelling

func compose(kind Kind, list ...Column) Type {
	made := &parts{list: slices.Clone(list)}
	var key []byte
	for _, part := range list {
		key = fmt.Appendf(key, "%#v", part)
		made.size++
		if inner := part.Type.parts; inner != nil {
			made.size, made.depth = made.size+inner.size, max(made.depth, inner.depth)
		}
	}
	made.depth++
	found, _ := interned.LoadOrStore(string(key), made)
	return Type{Kind: kind, parts: found.(*parts)}
}

// Array returns ARRAY<element>.
func Array(element Type) Type { return compose(KindArray, Column{Type: element}) }

// Map returns MAP<key, value>. The key must not be nested.
func Map(key, value Type) Type { return compose(KindMap, Column{"key", key}, Column{"value", value}) }

// Row returns the ROW of some fields, whose names must differ.
func Row(fields ...Column) Type { return compose(KindRow, fields...) }

// FieldName returns the name of a field that was given none, at a position from 0.
func FieldName(position int) string { return "f" + strconv.Itoa(position+1) }

// IsNested reports whether t is an ARRAY, a ROW, a MAP or JSON.
func (t Type) IsNested() bool { return t.Kind.IsNested() }

// IsNested reports whether the values of kind k are made by package nested.
func (k Kind) IsNested() bool { return KindArray <= k && k <= KindJSON }

// Parts returns an ARRAY's element, a MAP's key and value, or a ROW's fields. They must not be changed.
func (t Type) Parts() []Column {
	if t.parts == nil {
		return nil
	}
	return t.parts.list
}

// Element returns the type of an ARRAY's elements, or of a MAP's values.
func (t Type) Element() Type { return t.parts.list[len(t.parts.list)-1].Type }

// Key returns the type of a MAP's keys.
func (t Type) Key() Type { return t.parts.list[0].Type }

// IsTooLarge reports whether t is beyond MaxDepth or MaxParts.
func (t Type) IsTooLarge() bool {
	return t.parts != nil && (t.parts.depth > MaxDepth || t.parts.size > MaxParts)
}

// TooLarge returns the error for a type that IsTooLarge.
func TooLarge() *diag.Error {
	return diag.Errorf(diag.Pos{}, "a type may have at most %d parts, and be nested %d deep", MaxParts, MaxDepth).WithHint("use JSON for some of it")
}

// FindField returns the field of a ROW that is spelled as name is, or else the first that differs only in case, or -1.
func (t Type) FindField(name string) int {
	if at := slices.IndexFunc(t.Parts(), func(f Column) bool { return f.Name == name }); at >= 0 {
		return at
	}
	return slices.IndexFunc(t.Parts(), func(f Column) bool { return strings.EqualFold(f.Name, name) })
}

// Sources returns, for each part of to, the part of from that a cast takes it from, or -1. Two ROWs match by name if
// one has all the names of the other, and otherwise by position, unless that would move a value away from its name. It returns nil if they do not match.
func Sources(from, to Type) []int {
	sources, named := make([]int, len(to.Parts())), 0
	for i, part := range to.Parts() {
		if i < len(from.Parts()) && from.Parts()[i].Name == part.Name {
			sources[i] = i
		} else if sources[i] = from.FindField(part.Name); sources[i] < 0 {
			continue
		}
		named++
	}
	switch {
	case named == len(sources) || named == len(from.Parts()):
		return sources
	case len(sources) != len(from.Parts()):
		return nil
	}
	for i := range sources {
		if sources[i] >= 0 && sources[i] != i {
			return nil
		}
		sources[i] = i
	}
	return sources
}

// commonParts is Common for two ARRAYs, two MAPs or two ROWs.
func commonParts(a, b Type) (Type, bool) {
	if a.Parts()[0].Name == FieldName(0) && b.Parts()[0].Name != FieldName(0) { // Names that were chosen win.
		a, b = b, a
	}
	list, sources := slices.Clone(a.Parts()), Sources(b, a)
	if len(list) != len(b.Parts()) || sources == nil {
		return Unknown, false
	}
	for i, source := range sources {
		if name := b.Parts()[max(source, 0)].Name; name != FieldName(source) && !strings.EqualFold(name, list[i].Name) {
			return Unknown, false
		}
		var ok bool
		if list[i].Type, ok = Common(list[i].Type, b.Parts()[max(source, 0)].Type); !ok || source < 0 {
			return Unknown, false
		}
	}
	return compose(a.Kind, list...), true
}

var plainName = regexp.MustCompile(`^[\pL_][\pL\d_]*$`)

// SpellParts spells an ARRAY, a ROW or a MAP, given how to spell the types in it.
func (t Type) SpellParts(spell func(Type) string) string {
	var all []string
	for _, part := range t.Parts() {
		name := part.Name + " "
		if t.Kind != KindRow {
			name = ""
		} else if !plainName.MatchString(part.Name) {
			name = `"` + strings.ReplaceAll(part.Name, `"`, `""`) + `" `
		}
		all = append(all, name+spell(part.Type))
	}
	if t.Kind == KindRow {
		return "ROW(" + strings.Join(all, ", ") + ")"
	}
	return kinds[t.Kind].name + "<" + strings.Join(all, ", ") + ">"
}
