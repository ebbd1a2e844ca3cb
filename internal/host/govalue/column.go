package govalue

import (
	"reflect"
	"slices"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
)

// Length returns the length of a slice that holds a column.
func Length(slice any) (int, error) {
	v := reflect.ValueOf(slice)
	if v.Kind() != reflect.Slice {
		return 0, errorf("a column must be a slice, not %T", slice).WithHint("pass one slice for each column, such as []int64 or []string")
	}
	return v.Len(), nil
}

// Column appends the elements of a slice as values of type t. After an error, into is as it was.
func Column(slice any, t types.Type, into *vector.Vector) error {
	count, err := Length(slice)
	if err != nil {
		return err
	}
	v := reflect.ValueOf(slice)
	element, had := v.Type().Elem(), into.Len()
	if err := newAppender(element, t).append(run{v.UnsafePointer(), element.Size(), count}, into); err != nil {
		index := into.Len() - had
		into.Truncate(had)
		return within(err, "index %d", index)
	}
	return nil
}

// run is Go values of one type at equal distances in memory: a slice, or one field of a slice of structs.
type run struct {
	first  unsafe.Pointer
	stride uintptr
	count  int
}

func (r run) at(i int) unsafe.Pointer { return unsafe.Add(r.first, uintptr(i)*r.stride) }

// appender appends values of one Go type to columns of one SQL type.
type appender struct {
	goType reflect.Type
	t      types.Type
	// bulk, if the types agree, appends a run up to its first bad value. It leaves Nulls alone.
	bulk func(run, *vector.Vector)
}

func newAppender(goType reflect.Type, t types.Type) appender {
	a := appender{goType: goType, t: t}
	isPlain := goType.PkgPath() == "" || goType != durationType && !reflect.PointerTo(goType).Implements(valuerType)
	switch kind := goType.Kind(); {
	case !isPlain:
	case t.Kind == types.KindInt && (kind == reflect.Int64 || kind == reflect.Int && goType.Size() == 8):
		a.bulk = appendInt64s
	case t.Kind == types.KindInt && kind == reflect.Int32:
		a.bulk = appendInt32s
	case t.Kind == types.KindDouble && kind == reflect.Float64:
		a.bulk = appendFloats
	case t.Kind == types.KindBool && kind == reflect.Bool:
		a.bulk = appendBools
	case t.Kind == types.KindText && kind == reflect.String:
		a.bulk = appendStrings
	case t.Kind == types.KindTimestamp && goType == timeType:
		a.bulk = appendTimes
	}
	return a
}

// append appends the values of r, up to the first that fails.
func (a appender) append(r run, into *vector.Vector) error {
	done := 0
	if a.bulk != nil {
		had := into.Len()
		a.bulk(r, into)
		done = into.Len() - had
		if len(into.Nulls) > 0 {
			clear(extend(&into.Nulls, done))
		}
	}
	for i := done; i < r.count; i++ {
		value, err := From(reflect.NewAt(a.goType, r.at(i)).Interface(), a.t)
		if err != nil {
			return err
		}
		into.Append(value)
	}
	return nil
}

// extend lengthens *s by n elements, and returns them.
func extend[T any](s *[]T, n int) []T {
	had := len(*s)
	*s = slices.Grow(*s, n)[:had+n]
	return (*s)[had:]
}

func appendInt64s(r run, into *vector.Vector) {
	added := extend(&into.Ints, r.count)
	if r.stride == 8 {
		copy(added, unsafe.Slice((*int64)(r.first), r.count))
		return
	}
	for i := range added {
		added[i] = *(*int64)(r.at(i))
	}
}

func appendInt32s(r run, into *vector.Vector) {
	added := extend(&into.Ints, r.count)
	for i := range added {
		added[i] = int64(*(*int32)(r.at(i)))
	}
}

func appendFloats(r run, into *vector.Vector) {
	added := extend(&into.Ints, r.count)
	for i := range added {
		added[i] = types.FloatBits(*(*float64)(r.at(i)))
	}
}

func appendBools(r run, into *vector.Vector) {
	added := extend(&into.Ints, r.count)
	for i := range added {
		added[i] = types.FromBool(*(*bool)(r.at(i))).N
	}
}

func appendStrings(r run, into *vector.Vector) {
	added := extend(&into.Texts, r.count)
	for i := range added {
		if added[i] = *(*string)(r.at(i)); !utf8.ValidString(added[i]) {
			into.Texts = into.Texts[:len(into.Texts)-len(added)+i]
			return
		}
	}
}

func appendTimes(r run, into *vector.Vector) {
	added := extend(&into.Ints, r.count)
	for i := range added {
		micros, ok := toMicros(*(*time.Time)(r.at(i)))
		if !ok {
			into.Ints = into.Ints[:len(into.Ints)-len(added)+i]
			return
		}
		added[i] = micros
	}
}
