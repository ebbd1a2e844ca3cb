package govalue

import (
	"math"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/decimal"
	"github.com/streamsql/streamsql/internal/data/types"
)

// coerce returns v, of type from, as a value of type to. Unlike CAST, it neither rounds a number
// nor turns one kind of thing into another, except to read text.
func coerce(from types.Type, v types.Value, to types.Type) (types.Value, error) {
	switch {
	case v.Null || from == to:
		return v, nil
	case from.Kind == types.KindText && strings.TrimSpace(v.S) == "":
		return types.Null(), nil
	case from.Kind == types.KindText:
		return convert.Parse(to, v.S)
	case to == types.JSON && !from.IsNested():
		return types.Value{S: string(convert.ToJSON(nil, from, v))}, nil
	case from.IsNumber() && to.Kind == types.KindDouble:
		return toDouble(from, v)
	case from.IsNumber() && to.IsNumber():
		return toExact(from, v, to)
	case from.Kind == types.KindRef && to.Kind == types.KindInt, from == types.Date && to == types.Timestamp:
		return v, nil
	case from == types.Timestamp && to == types.Date && v.N%convert.Day == 0:
		return v, nil
	}
	return types.Value{}, errorf("%s is %s, not %s", spelled(from, v), from, to).WithHint("Go's form of %s is %s", to, goName(to))
}

func goName(t types.Type) string {
	switch t.Kind {
	case types.KindDecimal:
		return "decimal.Decimal"
	case types.KindDouble:
		return "float64"
	case types.KindText, types.KindMonths:
		return "string"
	case types.KindBool:
		return "bool"
	case types.KindTimestamp:
		return "time.Time"
	case types.KindDate:
		return "time.Time at midnight in UTC"
	case types.KindInterval:
		return "time.Duration"
	case types.KindArray:
		return "a slice"
	case types.KindRow:
		return "a struct"
	case types.KindMap:
		return "a map"
	case types.KindJSON:
		return "json.RawMessage"
	}
	return "int64"
}

func toDouble(from types.Type, v types.Value) (types.Value, error) {
	f := decimal.Float(v, from.Scale)
	if math.IsInf(f, 0) {
		return types.Value{}, errorf("%s is out of range for DOUBLE", spelled(from, v)).WithHint("DECIMAL holds larger numbers")
	}
	if from.Scale == 0 && math.Abs(f) >= 1<<53 {
		if _, accuracy := v.Big().Float64(); accuracy != 0 {
			return types.Value{}, errorf("%s has more digits than a DOUBLE keeps", spelled(from, v)).
				WithHint("keep it as an integer, or convert it yourself if it may be rounded")
		}
	}
	return types.FromFloat(f), nil
}

func toExact(from types.Type, v types.Value, to types.Type) (types.Value, error) {
	var down, up types.Value
	if from.Kind == types.KindDouble {
		var finite bool
		if down, finite = convert.FloatToDecimal(v.Float(), to.Scale, decimal.Floor); !finite {
			return types.Value{}, errorf("%s is out of range for %s", spelled(from, v), to).WithHint("only DOUBLE holds it")
		}
		up, _ = convert.FloatToDecimal(v.Float(), to.Scale, decimal.Ceiling)
		if f := v.Float(); to.Kind == types.KindInt && down == up && -(1<<63) <= f && f < 1<<63 {
			return types.Value{N: int64(f)}, nil // Past 2^53, the digits that are printed are not exact.
		}
	} else {
		down, up = decimal.Round(v, from.Scale, to.Scale, decimal.Floor), decimal.Round(v, from.Scale, to.Scale, decimal.Ceiling)
	}
	switch {
	case down != up && to.Kind == types.KindInt:
		return types.Value{}, errorf("%s is not a whole number", spelled(from, v)).WithHint("round it first, or use a type with a fraction")
	case down != up:
		return types.Value{}, errorf("%s has more than %d digits after the point", spelled(from, v), to.Scale).
			WithHint("round it first, or raise the scale of the DECIMAL")
	case to.Kind == types.KindInt && down.S != "":
		return types.Value{}, errorf("%s overflows INT", spelled(from, v)).WithHint("DECIMAL holds larger numbers")
	case to.Precision > 0 && !decimal.Fits(down, to.Precision):
		return types.Value{}, convert.PrecisionError(text(from, v), to)
	}
	return down, nil
}

// text returns a value that is not NULL as the CSV output spells it.
func text(t types.Type, v types.Value) string {
	if t.Kind == types.KindText {
		return v.S
	}
	return string(convert.Append(nil, t, v))
}

// spelled returns a value that is not NULL for a message.
func spelled(t types.Type, v types.Value) string { return diag.Excerpt(text(t, v)) }
