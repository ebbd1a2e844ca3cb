package nested

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
)

// Shape is what a JSON value is. It is the value's first item, and the shapes are in the order of PostgreSQL's jsonb.
type Shape int64

// The shapes, with the items that follow each.
const (
	JSONNull Shape = iota
	String         // its text
	Negative       // as Positive, with the exponent negated, each digit taken from 9, and a colon after them
	Zero
	Positive // the number of digits before its point, and a text of its digits without zeros at either end
	False
	True
	Array  // its length, and a JSON item for each element
	Object // its number of members, and for each a text and a JSON item; shorter keys come first
)

func (s Shape) String() string {
	return [...]string{"null", "string", "number", "number", "number", "boolean", "boolean", "array", "object"}[s]
}

// ShapeOf returns the shape of a JSON value and the items after it, leaving out the length of an array or an object.
func ShapeOf(json string) (Shape, string) {
	first, rest := Next(json, types.KindInt)
	if Shape(first.N) >= Array {
		rest = Skip(rest, 1)
	}
	return Shape(first.N), rest
}

// AppendShape appends a JSON value that is only its shape.
func AppendShape(buf []byte, shape Shape) []byte { return appendInt(buf, int64(shape)) }

// AppendString appends a JSON string.
func AppendString(buf []byte, text string) []byte { return appendText(AppendShape(buf, String), text) }

// AppendNumber appends the number that some text spells as JSON does. It reports false if the exponent is beyond 32 bits.
func AppendNumber(buf []byte, text string) (_ []byte, ok bool) {
	text, negative := strings.CutPrefix(text, "-")
	var exponent int64
	if at := strings.IndexAny(text, "eE"); at >= 0 {
		var err error
		if exponent, err = strconv.ParseInt(text[at+1:], 10, 32); err != nil {
			return buf, false
		}
		text = text[:at]
	}
	whole, fraction, _ := strings.Cut(text, ".")
	digits := strings.TrimLeft(whole+fraction, "0")
	exponent += int64(len(digits) - len(fraction))
	switch digits = strings.TrimRight(digits, "0"); {
	case digits == "":
		return AppendShape(buf, Zero), true
	case negative:
		return appendText(appendInt(AppendShape(buf, Negative), -exponent), complement(digits)+":"), true
	}
	return appendText(appendInt(AppendShape(buf, Positive), exponent), digits), true
}

func complement(digits string) string {
	return strings.Map(func(digit rune) rune { return '0' + '9' - digit }, digits)
}

// SpellNumber appends the text of a number, given what ShapeOf returns for it.
func SpellNumber(buf []byte, shape Shape, items string) []byte {
	const zeros = "0000000000000000000000000000000000000000" // the most that are written out
	if shape == Zero {
		return append(buf, '0')
	}
	exponent, rest := Next(items, types.KindInt)
	point, digits := exponent.N, Value(rest, types.KindText).S
	if shape == Negative {
		buf, point, digits = append(buf, '-'), -point, complement(digits[:len(digits)-1])
	}
	switch padding := point - int64(len(digits)); {
	case padding > int64(len(zeros)) || -point > int64(len(zeros)):
		buf = append(buf, strings.TrimSuffix(digits[:1]+"."+digits[1:], ".")...)
		return strconv.AppendInt(append(buf, 'e'), point-1, 10)
	case padding >= 0:
		return append(append(buf, digits...), zeros[:padding]...)
	case point > 0:
		return append(append(append(buf, digits[:point]...), '.'), digits[point:]...)
	}
	return append(append(append(buf, "0."...), zeros[:-point]...), digits...)
}

// Enclose makes an Array or an Object, in place, of the items that buf has from start on. Of members with one key it keeps the last.
func Enclose(buf []byte, start int, shape Shape) []byte {
	itemsEach := int64(1)
	if shape == Object {
		itemsEach = 2
		buf = sortPairs(buf, start, func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b)) })
	}
	var head [16]byte
	return slices.Insert(buf, start, appendInt(AppendShape(head[:0], shape), Len(types.View(buf[start:]))/itemsEach)...)
}

// Member returns the value that a JSON object has for a key, or NULL.
func Member(json, key string) types.Value {
	if shape, items := ShapeOf(json); shape == Object {
		for name, value := range Pairs(items) {
			if Value(name, types.KindText).S == key {
				return Value(value, types.KindJSON)
			}
		}
	}
	return types.Null()
}

// Index returns the element of a JSON array at a position from 0, or from the end if that is negative, or NULL.
func Index(json string, position int64) types.Value {
	shape, items := ShapeOf(json)
	if shape != Array {
		return types.Null()
	}
	if position < 0 {
		position += Len(items)
	}
	return At(items, position, types.KindJSON)
}

// CheckJSON refuses a JSON value that has been put together, if it is too large or too deep.
func CheckJSON(json string) error {
	if len(json) > MaxSize {
		return TooLarge()
	}
	for json != "" {
		length, depth := measure(json)
		if json = json[length:]; depth > types.MaxDepth {
			return TooDeep()
		}
	}
	return nil
}

// TooDeep returns the error for a JSON value beyond types.MaxDepth.
func TooDeep() *diag.Error {
	return diag.Errorf(diag.Pos{}, "the JSON is nested more than %d deep", types.MaxDepth)
}
