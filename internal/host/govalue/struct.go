package govalue

import (
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
)

// Struct matches the fields of a struct type to columns. It is safe for many goroutines.
type Struct struct {
	goType reflect.Type
	fields []boundField // one for each column
}

type boundField struct {
	field
	appender
	column string
}

// Bind finds a field for each column: the one whose `sql:"name"` tag or else whose name is the
// column's, ignoring case and underscores. The tag "-" hides a field, and the fields of an embedded
// struct count unless a shallower one has their name. A field with no column is left alone. A
// column with no field is an error in both directions, so that a misspelling loses nothing.
func Bind(structType reflect.Type, columns []types.Column) (*Struct, error) {
	if structType.Kind() != reflect.Struct {
		return nil, errorf("%s is not a struct", structType).WithHint("use a struct with a field for each column")
	}
	fields := fieldsOf(structType, field{}, nil)
	s := &Struct{goType: structType}
	for _, column := range columns {
		found, err := findField(structType, fields, column.Name)
		if err != nil {
			return nil, err
		}
		for _, other := range s.fields {
			if slices.Equal(other.index, found.index) {
				return nil, errorf("columns %s and %s both match the field %s of %s",
					diag.Escape(other.column), diag.Escape(column.Name), found.name, structType).
					WithHint("rename one with AS, or give each a field with a tag")
			}
		}
		s.fields = append(s.fields, boundField{found, newAppender(found.typ, column.Type), column.Name})
	}
	return s, nil
}

// Append appends rows, a slice of the struct or of pointers to it, to the columns. After an error
// they are as they were.
func (s *Struct) Append(rows reflect.Value, into []vector.Vector) error {
	count, element := rows.Len(), rows.Type().Elem()
	if element != s.goType && (element.Kind() != reflect.Pointer || element.Elem() != s.goType) {
		return errorf("%s is not a slice of %s", rows.Type(), s.goType)
	}
	if count == 0 || len(s.fields) == 0 {
		return nil
	}
	had := into[0].Len()
	for c := range s.fields {
		if err := s.fields[c].appendAll(rows, &into[c]); err != nil {
			index := into[c].Len() - had
			for i := range c + 1 {
				into[i].Truncate(had)
			}
			return within(err, "index %d, column %s", index, diag.Escape(s.fields[c].column))
		}
	}
	return nil
}

func (f *boundField) appendAll(rows reflect.Value, into *vector.Vector) error {
	element := rows.Type().Elem()
	all := run{rows.UnsafePointer(), element.Size(), rows.Len()}
	arePointers := element.Kind() == reflect.Pointer
	if !arePointers && len(f.hops) == 0 {
		return f.append(run{unsafe.Add(all.first, f.offset), all.stride, all.count}, into)
	}
	for i := range all.count {
		row := all.at(i)
		if arePointers {
			if row = *(*unsafe.Pointer)(row); row == nil {
				return errorf("the row is a nil pointer").WithHint("leave it out of the slice")
			}
		}
		if address := f.in(row); address == nil {
			into.Append(types.Null())
		} else if err := f.append(run{first: address, count: 1}, into); err != nil {
			return err
		}
	}
	return nil
}

// Scan stores a row of the columns in a struct, which must be addressable.
func (s *Struct) Scan(into reflect.Value, from []vector.Vector, row int) error {
	for c := range s.fields {
		f := &s.fields[c]
		target := into
		for _, i := range f.index {
			if target.Kind() == reflect.Pointer && target.IsNil() {
				if !target.CanSet() {
					return errorf("cannot make the embedded %s of %s, which is not exported", target.Type(), s.goType).
						WithHint("embed the struct itself, not a pointer to it")
				}
				target.Set(reflect.New(target.Type().Elem()))
			}
			target = reflect.Indirect(target).Field(i)
		}
		if err := Scan(target.Addr().Interface(), f.t, from[c].At(row)); err != nil {
			return within(err, "column %s", diag.Escape(f.column))
		}
	}
	return nil
}

// field is a field of a struct, or of one embedded in it.
type field struct {
	name   string // its tag, if it has one
	typ    reflect.Type
	index  []int     // as for reflect's FieldByIndex
	hops   []uintptr // the offsets of the embedded pointers that lead to it
	offset uintptr   // from where the last of those points
}

// in returns the field's address in a struct, or nil if an embedded pointer is nil.
func (f *field) in(row unsafe.Pointer) unsafe.Pointer {
	for _, hop := range f.hops {
		if row = *(*unsafe.Pointer)(unsafe.Add(row, hop)); row == nil {
			return nil
		}
	}
	return unsafe.Add(row, f.offset)
}

// fieldsOf lists the fields of t, which lies at the given place inside the outer structs.
func fieldsOf(t reflect.Type, place field, outer []reflect.Type) (fields []field) {
	if slices.Contains(outer, t) {
		return nil
	}
	for i := range t.NumField() {
		declared := t.Field(i)
		tag := declared.Tag.Get("sql")
		f := field{declared.Name, declared.Type, append(slices.Clip(place.index), i), place.hops, place.offset + declared.Offset}
		inner := f.typ
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		switch {
		case tag == "-":
		case tag == "" && declared.Anonymous && IsRecord(inner):
			if inner != f.typ {
				f.hops, f.offset = append(slices.Clip(f.hops), f.offset), 0
			}
			fields = append(fields, fieldsOf(inner, f, append(outer, t))...)
		case declared.IsExported():
			if tag != "" {
				f.name = tag
			}
			fields = append(fields, f)
		}
	}
	return fields
}

// IsRecord reports whether t is a struct that holds a row, unlike time.Time or sql.NullString,
// which hold one value.
func IsRecord(t reflect.Type) bool {
	_, isPlain := TypeOf(t)
	pointer := reflect.PointerTo(t)
	return t.Kind() == reflect.Struct && !isPlain && !pointer.Implements(valuerType) && !pointer.Implements(scannerType)
}

func findField(structType reflect.Type, fields []field, column string) (field, error) {
	loose := func(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }
	// Of two that match, the shallower wins, and then the one with the column's own underscores.
	distance := func(f field) int {
		if strings.EqualFold(f.name, column) {
			return 2 * len(f.index)
		}
		return 2*len(f.index) + 1
	}
	matches := slices.DeleteFunc(slices.Clone(fields), func(f field) bool { return loose(f.name) != loose(column) })
	slices.SortStableFunc(matches, func(a, b field) int { return distance(a) - distance(b) })
	switch column := diag.Escape(column); {
	case len(matches) == 0 && strings.Contains(column, "("):
		return field{}, errorf("%s has no field for the column %s", structType, column).
			WithHint("give the column a field's name with AS, or tag a field with `sql:%q`", column)
	case len(matches) == 0:
		return field{}, errorf("%s has no field for the column %s", structType, column).
			WithHint("add an exported field of that name, or tag one with `sql:%q`", column)
	case len(matches) > 1 && distance(matches[0]) == distance(matches[1]):
		return field{}, errorf("%s has two fields for the column %s", structType, column).WithHint("tag one with `sql:\"-\"`")
	}
	return matches[0], nil
}
