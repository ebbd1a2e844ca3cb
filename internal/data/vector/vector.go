package vector

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/memory"
	"github.com/streamsql/streamsql/internal/data/types"
)

// Vector is a column: the fields of its types.Values, each in a slice of its own. A slice that
// would hold only zeros may be empty, but TEXT always fills Texts and every other kind Ints.
//
// The slices are reused from batch to batch. The bytes of the strings are not: they never change.
type Vector struct {
	Kind  types.Kind
	Ints  []int64
	Texts []string // for DECIMAL, filled only when a value is too large for Ints
	Nulls []bool
}

// Len returns the number of values.
func (v *Vector) Len() int { return max(len(v.Ints), len(v.Texts)) }

// At returns value i.
func (v *Vector) At(i int) (value types.Value) {
	if i < len(v.Ints) {
		value.N = v.Ints[i]
	}
	if i < len(v.Texts) {
		value.S = v.Texts[i]
	}
	value.Null = i < len(v.Nulls) && v.Nulls[i]
	return value
}

// Same reports whether values i and j are not distinct.
func (v *Vector) Same(i, j int) bool {
	return (len(v.Ints) == 0 || v.Ints[i] == v.Ints[j]) && (len(v.Texts) == 0 || v.Texts[i] == v.Texts[j]) &&
		(len(v.Nulls) == 0 || v.Nulls[i] == v.Nulls[j])
}

// SameRows reports whether two rows of some columns are equal.
func SameRows(columns []Vector, i, j int) bool {
	for c := range columns {
		if !columns[c].Same(i, j) {
			return false
		}
	}
	return true
}

// Append adds a value.
func (v *Vector) Append(value types.Value) {
	if value.Null || len(v.Nulls) > 0 {
		v.Nulls = append(padded(v.Nulls, v.Len()), value.Null)
	}
	if v.Kind.Layout() == types.AsString {
		v.Texts = append(v.Texts, value.S)
		return
	}
	if value.S != "" || len(v.Texts) > 0 {
		v.Texts = append(padded(v.Texts, len(v.Ints)), value.S)
	}
	v.Ints = append(v.Ints, value.N)
}

// AppendRange adds the values of from in [start, end).
func (v *Vector) AppendRange(from *Vector, start, end int) {
	have := v.Len()
	v.Ints = appendRange(v.Ints, have, from.Ints, start, end)
	v.Texts = appendRange(v.Texts, have, from.Texts, start, end)
	v.Nulls = appendRange(v.Nulls, have, from.Nulls, start, end)
}

// AppendRows adds the given values of from.
func (v *Vector) AppendRows(from *Vector, rows []int32) {
	have := v.Len()
	v.Ints = appendRows(v.Ints, have, from.Ints, rows)
	v.Texts = appendRows(v.Texts, have, from.Texts, rows)
	v.Nulls = appendRows(v.Nulls, have, from.Nulls, rows)
}

// AppendFrom adds value i of from.
func (v *Vector) AppendFrom(from *Vector, i int) {
	switch {
	case len(v.Nulls) > 0 || len(from.Nulls) > 0 || v.Kind.Layout() == types.AsBig:
		v.Append(from.At(i))
	case v.Kind.Layout() == types.AsString:
		v.Texts = append(v.Texts, from.Texts[i])
	default:
		v.Ints = append(v.Ints, from.Ints[i])
	}
}

// Slice returns a view of the values in [start, end).
func (v *Vector) Slice(start, end int) Vector {
	return Vector{v.Kind, slice(v.Ints, start, end), slice(v.Texts, start, end), slice(v.Nulls, start, end)}
}

// Truncate keeps the first n values, and the memory for more.
func (v *Vector) Truncate(n int) {
	v.Ints, v.Texts, v.Nulls = truncate(v.Ints, n), truncate(v.Texts, n), truncate(v.Nulls, n)
}

// The functions below treat an empty slice as any number of zeros.

func padded[T any](s []T, n int) []T {
	if len(s) >= n {
		return s
	}
	return append(s, make([]T, n-len(s))...)
}

// roomy makes room for n more. It doubles, where append would copy a long slice over and over.
func roomy[T any](s []T, n int) []T {
	if len(s)+n <= cap(s) {
		return s
	}
	return append(memory.Make[T](0, max(len(s)+n, 2*cap(s))), s...)
}

func appendRange[T any](to []T, have int, from []T, start, end int) []T {
	switch {
	case len(from) > 0 && end-start == 1 && len(to) == have && have < cap(to): // A merge of many inputs takes most rows singly.
		return append(to, from[start])
	case len(from) > 0:
		return append(roomy(padded(to, have), end-start), from[start:end]...)
	case len(to) > 0:
		return padded(to, have+end-start)
	}
	return to
}

func appendRows[T any](to []T, have int, from []T, rows []int32) []T {
	if len(from) == 0 {
		return appendRange(to, have, from, 0, len(rows))
	}
	to = slices.Grow(padded(to, have), len(rows))[:have+len(rows)]
	added := to[have:][:len(rows)]
	for i, row := range rows {
		added[i] = from[row]
	}
	return to
}

func slice[T any](s []T, start, end int) []T {
	if len(s) == 0 {
		return nil
	}
	return s[start:end:end]
}

func truncate[T any](s []T, n int) []T { return s[:min(n, len(s))] }
