package scalar

import (
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/decimal"
	"github.com/streamsql/streamsql/internal/data/types"
)

// Cast returns the function, named "cast", that converts a value as CAST does.
func Cast(from, to types.Type) (*Function, error) {
	f := &Function{Name: "cast", Params: []types.Type{from}, Result: to}
	switch {
	case from == to, from.Kind == types.KindNull,
		to == types.Int && (from.Kind == types.KindBool || from.Kind == types.KindRef), from == types.Date && to == types.Timestamp:
		f.Safe = true
		f.runs(identity)
	case from == types.Timestamp && to == types.Date:
		f.Safe = true
		f.runs(dateOf)
	case from == types.Interval && to == types.Months:
		f.runs(func(args []types.Value) (types.Value, error) { return convert.JoinMonths(0, args[0].N) })
	case from == types.Months && to == types.Interval:
		f.runs(func(args []types.Value) (types.Value, error) {
			if months, _ := convert.SplitMonths(args[0].N); months != 0 {
				return fail(errorf("%s has no fixed length, so it is no INTERVAL", spell(from, args[0])).WithHint("use the type %s", from))
			}
			return args[0], nil
		})
	case to == types.Text:
		f.Safe = true
		f.builds(func(out *builder, args []types.Value) (types.Value, error) {
			return out.keep(convert.Append(out.buf, from, args[0])), nil
		})
	case from == types.Text && to == types.Timestamp:
		f.New = newTimestampReader
	case from == types.Text:
		f.runs(func(args []types.Value) (types.Value, error) { return convert.Parse(to, args[0].S) })
	case from.IsNested() || to.IsNested():
		return castNested(f, from, to)
	case from == types.Int && to == types.Bool:
		f.Safe = true
		f.runs(func(args []types.Value) (types.Value, error) { return types.FromBool(args[0].N != 0), nil })
	case from.IsNumber() && to == types.Interval:
		f.runs(func(args []types.Value) (types.Value, error) { return intervalResult(toMicros(from, args[0])) })
	case from == types.Interval && to.IsNumber():
		castExact(f, types.Decimal(microScale), to)
	case from == types.Double && to.IsNumber():
		castDouble(f, to)
	case from.IsNumber() && to.IsNumber():
		castExact(f, from, to)
	default:
		return nil, noCast(from, to)
	}
	return f, nil
}

func noCast(from, to types.Type) error {
	err := errorf("cannot cast %s to %s", from, to)
	switch {
	case from.IsNumber() && to == types.Timestamp:
		err.Hint = "to_timestamp(n) reads a number as seconds since 1970"
	case from == types.Timestamp && to.IsNumber():
		err.Hint = "epoch(t) gives the seconds since 1970, and epoch_ms(t) the milliseconds"
	case from.IsNumber() && to == types.Bool:
		err.Hint = "compare it instead, as in x <> 0"
	}
	return err
}

func newTimestampReader() Func {
	var parser convert.TimeParser
	return func(args []types.Value) (types.Value, error) { return readTimestamp(&parser, args) }
}

// castExact completes a cast from an INT or a DECIMAL to another number.
func castExact(f *Function, from, to types.Type) {
	switch to.Kind {
	case types.KindDouble:
		f.Safe = true
		f.runs(func(args []types.Value) (types.Value, error) {
			return types.FromFloat(decimal.Float(args[0], from.Scale)), nil
		})
	case types.KindInt:
		f.runs(func(args []types.Value) (types.Value, error) {
			whole := decimal.Round(args[0], from.Scale, 0, decimal.TowardZero)
			if whole.S != "" {
				return fail(beyondInt(from, args[0]))
			}
			return whole, nil
		})
	default:
		f.Safe = to.Precision == 0
		f.runs(func(args []types.Value) (types.Value, error) {
			v := decimal.Rescale(args[0], from.Scale, to.Scale)
			if to.Precision > 0 && !decimal.Fits(v, to.Precision) {
				return fail(convert.PrecisionError(spell(from, args[0]), to))
			}
			return v, nil
		})
	}
}

// castDouble completes a cast from a DOUBLE to an INT or a DECIMAL.
func castDouble(f *Function, to types.Type) {
	if to == types.Int {
		f.runs(func(args []types.Value) (types.Value, error) {
			n, ok := floatToInt(args[0].Float())
			if !ok {
				return fail(beyondInt(types.Double, args[0]))
			}
			return types.Value{N: n}, nil
		})
		return
	}
	f.runs(func(args []types.Value) (types.Value, error) {
		v, finite := convert.FloatToDecimal(args[0].Float(), to.Scale, decimal.HalfAwayFromZero)
		switch {
		case !finite:
			return fail(errorf("cannot cast %s to %s", spell(types.Double, args[0]), to).WithHint("TRY_CAST gives NULL instead"))
		case to.Precision > 0 && !decimal.Fits(v, to.Precision):
			return fail(convert.PrecisionError(spell(types.Double, args[0]), to))
		}
		return v, nil
	})
}

// floatToInt cuts f toward zero, or reports false if that is no INT.
func floatToInt(f float64) (int64, bool) { return int64(f), -(1<<63) <= f && f < 1<<63 }

func beyondInt(t types.Type, v types.Value) error {
	return errorf("integer overflow: %s does not fit in an INT", diag.Excerpt(spell(t, v))).WithHint("TRY_CAST gives NULL instead")
}

// spell returns a value as text, for a message.
func spell(t types.Type, v types.Value) string { return string(convert.Append(nil, t, v)) }
