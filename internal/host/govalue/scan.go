package govalue

import (
	"database/sql"
	"reflect"
	"slices"
	"time"

	shopspring "github.com/shopspring/decimal"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
)

// To returns v as an int64, float64, string, bool, time.Time in UTC, time.Duration, decimal.Decimal
// or nil. An INTERVAL of more than 292 years, which no Duration holds, is given as its text.
func To(t types.Type, v types.Value) any {
	if v.Null {
		return nil
	}
	switch t.Kind {
	case types.KindArray, types.KindRow, types.KindMap, types.KindJSON:
		return toComposite(t, v)
	case types.KindText:
		return v.S
	case types.KindDouble:
		return v.Float()
	case types.KindBool:
		return v.IsTrue()
	case types.KindDecimal:
		return toDecimal(v, t.Scale)
	case types.KindTimestamp, types.KindDate:
		return toTime(v)
	case types.KindMonths:
		return text(t, v)
	case types.KindInterval:
		if d, ok := toDuration(v); ok {
			return d
		}
		return text(t, v)
	}
	return v.N
}

func toTime(v types.Value) time.Time { return time.UnixMicro(v.N).UTC() }

func toDuration(v types.Value) (time.Duration, bool) {
	d := time.Duration(v.N) * time.Microsecond
	return d, d.Microseconds() == v.N
}

func toDecimal(v types.Value, scale int) shopspring.Decimal {
	if v.S == "" {
		return shopspring.New(v.N, int32(-scale))
	}
	return shopspring.NewFromBigInt(v.Big(), int32(-scale))
}

// Scan stores v, of type t, where into points. Any value goes into a string as the CSV output
// spells it, and text is read as whatever is wanted. NULL needs **T, *any, *[]byte or a sql.Scanner.
func Scan(into any, t types.Type, v types.Value) error {
	if !v.Null && scanSame(into, t.Kind, v) {
		return nil
	}
	pointer := reflect.ValueOf(into)
	if pointer.Kind() != reflect.Pointer || pointer.IsNil() {
		return errorf("cannot scan into %T, which points nowhere", into).WithHint("pass the address of a variable, as in &x")
	}
	switch into := into.(type) {
	case *any:
		*into = To(t, v)
		return nil
	case *shopspring.Decimal: // a Scanner too, but one that panics on NaN
	case sql.Scanner:
		if err := into.Scan(toDriver(t, v)); err != nil {
			return errorf("the Scan method of %T failed: %s", into, diag.Escape(err.Error()))
		}
		return nil
	}
	return store(pointer.Elem(), t, v)
}

// scanSame stores v if into points at the Go form of its kind.
func scanSame(into any, kind types.Kind, v types.Value) bool {
	switch into := into.(type) {
	case *int64:
		return kind == types.KindInt && set(into, v.N)
	case *int:
		return kind == types.KindInt && int64(int(v.N)) == v.N && set(into, int(v.N))
	case *float64:
		return kind == types.KindDouble && set(into, v.Float())
	case *string:
		return kind == types.KindText && set(into, v.S)
	case *bool:
		return kind == types.KindBool && set(into, v.IsTrue())
	case *time.Time:
		return kind == types.KindTimestamp && set(into, toTime(v))
	}
	return false
}

func set[T any](into *T, v T) bool {
	if into != nil {
		*into = v
	}
	return into != nil
}

// toDriver returns v as one of the types that a sql.Scanner must expect.
func toDriver(t types.Type, v types.Value) any {
	if (t.Kind == types.KindDecimal || t.IsNested()) && !v.Null {
		return text(t, v)
	}
	value := To(t, v)
	if d, ok := value.(time.Duration); ok {
		return int64(d)
	}
	return value
}

func store(into reflect.Value, t types.Type, v types.Value) error {
	goType := into.Type()
	wanted, known := TypeOf(goType)
	switch {
	case v.Null && (goType.Kind() == reflect.Pointer || goType.Kind() == reflect.Slice || goType.Kind() == reflect.Map):
		into.SetZero()
		return nil
	case goType.Kind() == reflect.Pointer && goType.Elem().Kind() != reflect.Pointer:
		fresh := reflect.New(goType.Elem())
		if err := Scan(fresh.Interface(), t, v); err != nil {
			return err
		}
		into.Set(fresh)
		return nil
	case t.IsNested() && !v.Null && wanted != types.Text:
		return storeComposite(into, t, v)
	case !known && (!v.Null || !t.IsNested()):
		return errorf("cannot scan %s into the Go type %s", t, goType).WithHint("use %s, or a sql.Scanner", goName(t))
	case v.Null:
		return errorf("cannot scan NULL into the Go type %s", goType).
			WithHint("use *%[1]s or sql.Null[%[1]s], or coalesce in the query", goType)
	case goType.Kind() == reflect.String:
		into.SetString(text(t, v))
		return nil
	case isBytes(goType):
		into.SetBytes([]byte(text(t, v)))
		return nil
	case goType == decimalType:
		wanted = types.Decimal(scaleOf(t, v))
	case into.CanUint():
		wanted = types.Decimal(0) // which holds a uint64, as INT does not
	}
	converted, err := coerce(t, v, wanted)
	switch {
	case err != nil:
		return within(err, "cannot scan into the Go type %s", goType)
	case converted.Null:
		return errorf("cannot scan empty text into the Go type %s", goType).WithHint("use a string")
	case !storeSame(into, wanted, converted):
		return errorf("%s is out of range for the Go type %s", spelled(t, v), goType).WithHint("use a wider type, or a string")
	}
	return nil
}

// scaleOf returns a scale that keeps all the digits of v.
func scaleOf(t types.Type, v types.Value) int {
	if t.Kind.IsExact() {
		return t.Scale
	}
	d, _ := shopspring.NewFromString(text(t, v)) // What is not a number fails again, with a better message.
	return min(max(0, -int(d.Exponent())), types.MaxScale)
}

// storeSame stores v in a variable of a Go type that stands for t, and reports whether it fits.
func storeSame(into reflect.Value, t types.Type, v types.Value) bool {
	switch {
	case t.Kind == types.KindInterval:
		d, fits := toDuration(v)
		if !fits {
			return false
		}
		into.SetInt(int64(d))
	case t.Kind == types.KindTimestamp:
		into.Set(reflect.ValueOf(toTime(v)).Convert(into.Type()))
	case t.Kind == types.KindBool:
		into.SetBool(v.IsTrue())
	case into.Type() == decimalType:
		into.Set(reflect.ValueOf(toDecimal(v, t.Scale)))
	case into.CanInt() && !into.OverflowInt(v.N):
		into.SetInt(v.N)
	case into.CanUint() && v.Big().IsUint64() && !into.OverflowUint(v.Big().Uint64()):
		into.SetUint(v.Big().Uint64())
	case into.CanFloat() && !into.OverflowFloat(v.Float()):
		into.SetFloat(v.Float())
	default:
		return false
	}
	return true
}

// TypeOf returns the SQL type that a Go type stands for, if it is a plain one. The scale of a
// DECIMAL is left at 0.
func TypeOf(t reflect.Type) (types.Type, bool) {
	switch kind := t.Kind(); {
	case t == durationType:
		return types.Interval, true
	case t == decimalType:
		return types.Decimal(0), true
	case reflect.Int <= kind && kind <= reflect.Uintptr:
		return types.Int, true
	case kind == reflect.Float32 || kind == reflect.Float64:
		return types.Double, true
	case kind == reflect.Bool:
		return types.Bool, true
	case kind == reflect.String || isBytes(t):
		return types.Text, true
	case isTime(t):
		return types.Timestamp, true
	}
	return types.Unknown, false
}

// HoldsAll reports whether a plain Go type, or a pointer to one, has room for every value of its SQL type.
func HoldsAll(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	sqlType, _ := TypeOf(t)
	isSigned64 := t.Size() == 8 && slices.Contains([]reflect.Kind{reflect.Int, reflect.Int64, reflect.Float64}, t.Kind())
	return t != durationType && !isComposite(t) && (isSigned64 || sqlType != types.Int && sqlType != types.Double)
}
