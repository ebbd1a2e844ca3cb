// Package govalue converts between the values of a host program and the engine's.
//
// A conversion that would change a value is refused, with two exceptions that users expect: times
// lose what is finer than a microsecond, and a fraction becomes the nearest float. Errors are
// *diag.Error without a position.
package govalue

import (
	"database/sql"
	"database/sql/driver"
	"math"
	"math/big"
	"reflect"
	"time"
	"unicode/utf8"

	shopspring "github.com/shopspring/decimal"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/decimal"
	"github.com/streamsql/streamsql/internal/data/types"
)

var (
	timeType     = reflect.TypeFor[time.Time]()
	durationType = reflect.TypeFor[time.Duration]()
	decimalType  = reflect.TypeFor[shopspring.Decimal]()
	valuerType   = reflect.TypeFor[driver.Valuer]()
	scannerType  = reflect.TypeFor[sql.Scanner]()
)

// deepest bounds the pointers and Valuers that are followed, since they may lead in a circle.
const deepest = 16

// From returns v as a value of type t. A string is read as a field of a CSV file is.
func From(v any, t types.Type) (types.Value, error) {
	switch v := v.(type) {
	case nil:
		return types.Null(), nil
	case int:
		if t.Kind == types.KindInt {
			return types.Value{N: int64(v)}, nil
		}
	case int64:
		if t.Kind == types.KindInt {
			return types.Value{N: v}, nil
		}
	case float64:
		if t.Kind == types.KindDouble {
			return types.FromFloat(v), nil
		}
	case string:
		if t.Kind == types.KindText {
			return fromString(v)
		}
	case bool:
		if t.Kind == types.KindBool {
			return types.FromBool(v), nil
		}
	case time.Time:
		if t.Kind == types.KindTimestamp {
			return fromTime(v)
		}
	}
	if inner := reflect.Indirect(reflect.ValueOf(v)); t.IsNested() && inner.IsValid() {
		if inner.Kind() == reflect.Interface && !inner.IsNil() {
			inner = reflect.Indirect(inner.Elem())
		}
		if inner.IsValid() && isComposite(inner.Type()) {
			return fromComposite(inner, t)
		}
	}
	own, value, err := Constant(v)
	if err != nil {
		return types.Value{}, err
	}
	return coerce(own, value, t)
}

// Constant returns v in the SQL type that suits it best. Nil and nil pointers are an untyped NULL.
func Constant(v any) (types.Type, types.Value, error) { return constant(v, 0) }

func constant(v any, depth int) (types.Type, types.Value, error) {
	reflected := reflect.ValueOf(v)
	if v == nil || reflected.Kind() == reflect.Pointer && reflected.IsNil() {
		return types.Unknown, types.Null(), nil
	}
	switch v := v.(type) {
	case Stored:
		return v.Type, v.Value, nil
	case shopspring.Decimal:
		return fromDecimal(v)
	case *shopspring.Decimal:
		return fromDecimal(*v)
	case shopspring.NullDecimal: // This and the next two would lose their type as Valuers.
		return orNull(v.Decimal, v.Valid)
	case sql.Null[shopspring.Decimal]:
		return orNull(v.V, v.Valid)
	case sql.Null[time.Duration]:
		return orNull(v.V, v.Valid)
	case *shopspring.NullDecimal, *sql.Null[shopspring.Decimal], *sql.Null[time.Duration]:
		return constant(reflected.Elem().Interface(), depth)
	case driver.Valuer:
		if depth > deepest {
			break
		}
		inner, err := v.Value()
		if err != nil {
			return types.Unknown, types.Value{}, errorf("the Value method of %T failed: %s", v, diag.Escape(err.Error()))
		}
		return constant(inner, depth+1)
	}
	return constantByKind(reflect.Indirect(reflected), depth)
}

func orNull(v any, valid bool) (types.Type, types.Value, error) {
	if !valid {
		v = nil
	}
	return Constant(v)
}

func constantByKind(v reflect.Value, depth int) (t types.Type, value types.Value, err error) {
	switch kind := v.Kind(); {
	case v.Type() == durationType:
		return types.Interval, types.Value{N: time.Duration(v.Int()).Microseconds()}, nil
	case v.CanInt():
		return types.Int, types.Value{N: v.Int()}, nil
	case v.CanUint() && v.Uint() <= math.MaxInt64:
		return types.Int, types.Value{N: int64(v.Uint())}, nil
	case v.CanUint():
		return types.Decimal(0), types.FromBig(new(big.Int).SetUint64(v.Uint())), nil
	case v.CanFloat():
		return types.Double, types.FromFloat(v.Float()), nil
	case kind == reflect.Bool:
		return types.Bool, types.FromBool(v.Bool()), nil
	case kind == reflect.String:
		value, err = fromString(v.String())
		return types.Text, value, err
	case isBytes(v.Type()) && v.IsNil():
		return types.Unknown, types.Null(), nil
	case isBytes(v.Type()):
		value, err = fromString(string(v.Bytes()))
		return types.Text, value, err
	case isTime(v.Type()):
		if v.Type() != timeType {
			v = v.Convert(timeType)
		}
		instant, _ := reflect.TypeAssert[time.Time](v)
		value, err = fromTime(instant)
		return types.Timestamp, value, err
	case (kind == reflect.Pointer || kind == reflect.Interface) && depth <= deepest:
		return constant(v.Interface(), depth+1)
	}
	if t, known := AnyTypeOf(v.Type()); known {
		value, err = fromComposite(v, t)
		return t, value, err
	}
	return t, value, errorf("the Go type %s has no SQL type", v.Type()).
		WithHint("use a number, a string, a bool, a time.Time, a time.Duration, a decimal.Decimal, a driver.Valuer, or a slice, a map or a struct of those")
}

func isBytes(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
}

func isTime(t reflect.Type) bool {
	return t == timeType || t.Kind() == reflect.Struct && t.ConvertibleTo(timeType)
}

func fromString(s string) (types.Value, error) {
	if !utf8.ValidString(s) {
		return types.Value{}, errorf("%s is not valid UTF-8", diag.Quote(s)).
			WithHint("mend it with strings.ToValidUTF8, or encode binary data as hex or base64")
	}
	return types.Value{S: s}, nil
}

func fromTime(t time.Time) (types.Value, error) {
	micros, ok := toMicros(t)
	if !ok {
		return types.Value{}, errorf("the year %d is out of range for TIMESTAMP", t.UTC().Year()).
			WithHint("a TIMESTAMP lies in the years 1 to 9999")
	}
	return types.Value{N: micros}, nil
}

// toMicros reports whether t is in range. It asks the seconds, since the microseconds may wrap around.
func toMicros(t time.Time) (int64, bool) {
	const first, last = types.MinTimestamp / convert.Second, types.MaxTimestamp / convert.Second
	seconds := t.Unix()
	return seconds*convert.Second + int64(t.Nanosecond()/1000), first <= seconds && seconds <= last
}

func fromDecimal(d shopspring.Decimal) (types.Type, types.Value, error) {
	scale := -int(d.Exponent())
	if scale > types.MaxScale || d.NumDigits()-min(scale, 0) > decimal.MaxDigits {
		return types.Unknown, types.Value{}, errorf("a decimal.Decimal is out of range for DECIMAL").
			WithHint("a DECIMAL has at most %d digits, and %d after the point", decimal.MaxDigits, types.MaxScale)
	}
	return types.Decimal(max(scale, 0)), decimal.Rescale(types.FromBig(d.Coefficient()), scale, max(scale, 0)), nil
}

func errorf(format string, args ...any) *diag.Error { return diag.Errorf(diag.Pos{}, format, args...) }

// within returns err with the place where it arose before its cause.
func within(err error, format string, args ...any) error {
	inner := diag.At(diag.Pos{}, err)
	outer := errorf(format, args...)
	outer.Cause, outer.Hint = outer.Cause+": "+inner.Cause, inner.Hint
	return outer
}

// Stored is what Constant has made of a script's argument. It is kept with each statement of that script, used or not.
type Stored struct {
	Type  types.Type
	Value types.Value
}

// IsStored reports whether an argument is a Stored.
func IsStored(arg any) bool {
	_, is := arg.(Stored)
	return is
}
