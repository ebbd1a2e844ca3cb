package scalar

import (
	"math"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
)

func timeForms() []form {
	return []form{
		{names: "extract date_part", takes: takes(aText, aTimestamp), safe: true, prepare: prepareExtract},
		{names: "extract date_part", takes: takes(aText, anInterval), safe: true, prepare: prepareExtract},
		{names: "year quarter month week day hour minute second epoch epoch_ms epoch_us dayofmonth dayofweek dayofyear", takes: takes(aTimestamp), safe: true, prepare: prepareNamedField},
		{names: "day hour minute second epoch epoch_ms", takes: takes(anInterval), safe: true, prepare: prepareNamedField},
		{names: "extract date_part", takes: takes(aText, someMonths), safe: true, prepare: prepareExtract},
		{names: "year month day hour minute second epoch", takes: takes(someMonths), safe: true, prepare: prepareNamedField},
		{names: "extract date_part", takes: takes(aText, aDouble), gives: types.Double, safe: true, prepare: prepareEpochOfSeconds},
		{names: "epoch", takes: takes(aDouble), gives: types.Double, safe: true, prepare: prepareEpochOfSeconds},
		{names: "unix_timestamp", takes: takes(aTimestamp), gives: types.Int, safe: true, run: func(args []types.Value) (types.Value, error) {
			return types.Value{N: (args[0].N - convert.SinceMultiple(args[0].N, convert.Second)) / convert.Second}, nil
		}},
		{names: "to_timestamp_ltz", takes: takes(anInt, anInt), gives: types.Timestamp, run: fromEpochCount},
		{names: "epoch_ms", takes: takes(aWord), gives: types.Timestamp, run: func(args []types.Value) (types.Value, error) {
			return unit{micros: convert.Millisecond}.add(0, args[0].N)
		}},
		{
			names: "date_format", takes: takes(aTimestamp, aText), gives: types.Text, safe: true,
			prepare: withCompiled(1, noOption, compileDateFormat, (*dateFormat).apply),
		},
		{names: "to_timestamp from_unixtime", takes: takes(aNumber), gives: types.Timestamp, prepare: prepareFromSeconds},
		{names: "to_timestamp", takes: takes(aText, aText), optional: 1, gives: types.Timestamp, prepare: prepareFromText},
		{
			names: "timezone", takes: takes(aText, aTimestamp), gives: types.Timestamp,
			prepare: withCompiled(0, noOption, compileZone, wallClockTime),
		},
	}
}

func prepareNamedField(c *call) error { return c.extracts(c.Name, 0) }

func prepareExtract(c *call) error {
	field, known := c.constant(0)
	if !known {
		return errorf("the field of %s must be a constant", c.Name).WithHint("write extract(hour FROM t)")
	}
	return c.extracts(field.S, 1)
}

// prepareEpochOfSeconds serves extract(epoch FROM b - a), where the difference already is what PostgreSQL needs the call for.
func prepareEpochOfSeconds(c *call) error {
	last := len(c.args) - 1
	if field, _ := c.constant(0); last == 1 && singular(field.S) != "epoch" || c.args[last].Type != types.Double {
		return errorf("%s takes a time or an interval here, and this is %s", c.Name, c.args[last].Type).
			WithHint("for a count from 1970 use to_timestamp(n), and for seconds between two times CAST(n AS INTERVAL)")
	}
	c.runs(func(args []types.Value) (types.Value, error) { return args[last], nil })
	return nil
}

func fromEpochCount(args []types.Value) (types.Value, error) {
	if digits := args[1].N; digits < 0 || digits > microScale {
		return fail(errorf("a count from 1970 cannot have %d digits after the second", digits).WithHint("give 0 for seconds, 3 for milliseconds or 6 for microseconds"))
	}
	return unit{micros: int64(math.Pow10(microScale - int(args[1].N)))}.add(0, args[0].N)
}

// extracts makes the call give a field of the timestamp or interval at an index.
func (c *call) extracts(name string, at int) error {
	field := singular(name)
	if field == "epoch" {
		c.Result = types.Double
		c.runs(func(args []types.Value) (types.Value, error) { return toSeconds(args[at].N), nil })
		if c.Params[at] == types.Months {
			c.runs(func(args []types.Value) (types.Value, error) { return toSeconds(monthsEpoch(args[at].N)), nil })
		}
		return nil
	}
	read, known := timestampField(field), "year, quarter, month, week, day, dow, isodow, doy, isoyear, "
	switch c.Params[at] {
	case types.Interval:
		read, known = intervalField(field), "day, "
	case types.Months:
		read, known = monthsField(field), "year, month, day, "
	}
	if read == nil {
		return errorf("%s is not a field of %s", diag.Quote(name), c.Params[at]).
			WithHint("its fields are %shour, minute, second, millisecond, microsecond and epoch", known)
	}
	c.Result = types.Int
	c.runs(func(args []types.Value) (types.Value, error) { return types.Value{N: read(args[at].N)}, nil })
	return nil
}

// singular returns the name of a unit in lower case and without the s of a plural.
func singular(unit string) string {
	unit = strings.ToLower(unit)
	if strings.HasSuffix(unit, "ms") || strings.HasSuffix(unit, "us") {
		return unit
	}
	return strings.TrimSuffix(unit, "s")
}

// timestampField returns the function that reads a field, or nil.
func timestampField(name string) func(micros int64) int64 {
	switch name {
	case "year":
		return func(t int64) int64 { year, _, _ := convert.Date(t); return int64(year) }
	case "quarter":
		return func(t int64) int64 { _, month, _ := convert.Date(t); return int64(month+2) / 3 }
	case "month":
		return func(t int64) int64 { _, month, _ := convert.Date(t); return int64(month) }
	case "day", "dayofmonth":
		return func(t int64) int64 { _, _, day := convert.Date(t); return int64(day) }
	case "week":
		return func(t int64) int64 { _, week := time.UnixMicro(t).UTC().ISOWeek(); return int64(week) }
	case "isoyear":
		return func(t int64) int64 { year, _ := time.UnixMicro(t).UTC().ISOWeek(); return int64(year) }
	case "dow", "dayofweek":
		return func(t int64) int64 { return int64(convert.Weekday(t)) }
	case "isodow":
		return func(t int64) int64 { return int64(convert.Weekday(t)+6)%7 + 1 }
	case "doy", "dayofyear":
		return func(t int64) int64 { return int64(convert.DayOfYear(t)) }
	case "hour":
		return func(t int64) int64 { return convert.SinceMultiple(t, convert.Day) / convert.Hour }
	case "epoch_us":
		return func(t int64) int64 { return t }
	case "epoch_ms":
		return func(t int64) int64 { return (t - convert.SinceMultiple(t, convert.Millisecond)) / convert.Millisecond }
	}
	if read := intervalField(name); read != nil {
		return func(t int64) int64 { return read(convert.SinceMultiple(t, convert.Day)) }
	}
	return nil
}

// intervalField returns the function that reads a field, or nil. As in PostgreSQL, milliseconds
// and microseconds include the seconds.
func intervalField(name string) func(micros int64) int64 {
	switch name {
	case "day":
		return func(d int64) int64 { return d / convert.Day }
	case "hour":
		return func(d int64) int64 { return d % convert.Day / convert.Hour }
	case "minute":
		return func(d int64) int64 { return d % convert.Hour / convert.Minute }
	case "second":
		return func(d int64) int64 { return d % convert.Minute / convert.Second }
	case "millisecond":
		return func(d int64) int64 { return d % convert.Minute / convert.Millisecond }
	case "microsecond":
		return func(d int64) int64 { return d % convert.Minute }
	case "epoch_ms":
		return func(d int64) int64 { return d / convert.Millisecond }
	}
	return nil
}

// dateFormat is a pattern with its last text, which holds from start until end.
type dateFormat struct {
	pattern    *convert.Pattern
	grain      int64
	start, end int64
	text       string
	out        builder
}

func compileDateFormat(text, _ string) (dateFormat, error) {
	pattern, err := convert.NewPattern(text)
	if err != nil {
		return dateFormat{}, err
	}
	return dateFormat{pattern: pattern, grain: pattern.Grain()}, nil
}

func (f *dateFormat) apply(args []types.Value) (types.Value, error) {
	if t := args[0].N; t < f.start || t >= f.end {
		f.start = t - convert.SinceMultiple(t, f.grain)
		f.end = f.start + f.grain
		f.text = f.out.keep(f.pattern.Append(f.out.buf, t)).S
	}
	return textResult(f.text)
}

func prepareFromSeconds(c *call) error {
	from := c.Params[0]
	c.runs(func(args []types.Value) (types.Value, error) {
		t, err := timestampResult(toMicros(from, args[0]))
		if err != nil {
			return fail(errorf("%s(%s) is out of range: it is outside the years 1 to 9999", c.Name, diag.Excerpt(spell(from, args[0]))).
				WithHint("it counts seconds; divide milliseconds by 1000.0"))
		}
		return t, nil
	})
	return nil
}

func prepareFromText(c *call) error {
	if len(c.args) == 1 {
		c.New = newTimestampReader
		return nil
	}
	return withCompiled(1, noOption, compileEitherReader, readTimestamp)(c)
}

func compileTimeParser(format, _ string) (convert.TimeParser, error) {
	parser, err := convert.NewTimeParser(format, nil)
	if err != nil {
		return convert.TimeParser{}, err
	}
	return *parser, nil
}

func readTimestamp(parser *convert.TimeParser, args []types.Value) (types.Value, error) {
	micros, err := parser.Parse(args[0].S)
	return types.Value{N: micros}, err
}

func compileZone(name, _ string) (convert.WallClock, error) {
	zone, err := convert.Zone(name)
	return convert.NewWallClock(zone), err
}

func wallClockTime(clock *convert.WallClock, args []types.Value) (types.Value, error) {
	return timestampResult(clock.Shows(args[1].N), true)
}
