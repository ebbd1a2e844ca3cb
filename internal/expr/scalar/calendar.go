package scalar

import (
	"math"
	"time"

	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/decimal"
	"github.com/streamsql/streamsql/internal/data/types"
)

// dateArithmeticForms come before those of timestamps, which would take a DATE too, and count seconds.
func dateArithmeticForms() []form {
	return []form{
		{names: "+ date_add", takes: takes(aDate, aNumber), gives: types.Date, prepare: addingDays(0, 1)},
		{names: "+", takes: takes(aNumber, aDate), gives: types.Date, prepare: addingDays(1, 1)},
		{names: "-", takes: takes(aDate, aNumber), gives: types.Date, prepare: addingDays(0, -1)},
		{names: "-", takes: takes(aDate, aSpelledDate), gives: types.Int, safe: true, run: daysBetween},
		{names: "-", takes: takes(aSpelledDate, aDate), gives: types.Int, safe: true, run: daysBetween},
	}
}

// calendarForms come after those of fixed intervals, since an interval of months can hold one of those too.
func calendarForms() []form {
	two, ints := takes(someMonths, someMonths), takes(anInt, anInt, anInt)
	return []form{
		{names: "+ date_add", takes: takes(aTimestamp, someMonths), gives: types.Timestamp, run: shiftingByMonths(0, 1)},
		{names: "+", takes: takes(someMonths, aTimestamp), gives: types.Timestamp, run: shiftingByMonths(1, 1)},
		{names: "- date_subtract", takes: takes(aTimestamp, someMonths), gives: types.Timestamp, run: shiftingByMonths(0, -1)},
		{names: "+", takes: two, gives: types.Months, run: summingMonths(1)},
		{names: "-", takes: two, gives: types.Months, run: summingMonths(-1)},
		{names: "-", takes: takes(someMonths), prepare: negating(func(int64) bool { return true })},
		{names: "*", takes: takes(someMonths, aDouble), gives: types.Months, run: scalingMonths(0, false)},
		{names: "*", takes: takes(aDouble, someMonths), gives: types.Months, run: scalingMonths(1, false)},
		{names: "/", takes: takes(someMonths, aDouble), gives: types.Months, run: scalingMonths(0, true)},
		{names: "age", takes: takes(aTimestamp, aTimestamp), gives: types.Months, safe: true, run: age},
		{names: "make_date", takes: ints, gives: types.Date, run: makeTimestamp},
		{names: "make_timestamp", takes: takes(anInt, anInt, anInt, anInt, anInt, aDouble), gives: types.Timestamp, run: makeTimestamp},
		{names: "date", takes: takes(aText), gives: types.Date, run: readDate},
		{names: "date to_date", takes: takes(aTimestamp), gives: types.Date, safe: true, run: dateOf},
		{names: "last_day", takes: takes(aTimestamp), gives: types.Date, safe: true, run: func(args []types.Value) (types.Value, error) {
			year, month, _ := convert.Date(args[0].N)
			return types.Value{N: convert.Midnight(year, month, convert.DaysInMonth(year, month))}, nil
		}},
		{names: "dayname", takes: takes(aTimestamp), gives: types.Text, safe: true, run: func(args []types.Value) (types.Value, error) {
			return textResult(time.Weekday(convert.Weekday(args[0].N)).String())
		}},
		{names: "monthname", takes: takes(aTimestamp), gives: types.Text, safe: true, run: func(args []types.Value) (types.Value, error) {
			return textResult(time.UnixMicro(args[0].N).UTC().Month().String())
		}},
	}
}

// NominalLength returns the function by which intervals of months are compared, in which a month has 30 days.
func NominalLength() *Function {
	f := &Function{Name: "nominal_length", Params: []types.Type{types.Months}, Result: types.Interval, Safe: true}
	f.runs(func(args []types.Value) (types.Value, error) {
		months, rest := convert.SplitMonths(args[0].N)
		return types.Value{N: months*convert.NominalMonth + rest}, nil
	})
	return f
}

func dateOf(args []types.Value) (types.Value, error) {
	return types.Value{N: args[0].N - convert.SinceMultiple(args[0].N, convert.Day)}, nil
}

func readDate(args []types.Value) (types.Value, error) { return convert.Parse(types.Date, args[0].S) }

func daysBetween(args []types.Value) (types.Value, error) {
	return types.Value{N: (args[0].N - args[1].N) / convert.Day}, nil
}

// addingDays prepares an operator that moves the date at one index by the other argument.
func addingDays(at int, sign int64) func(*call) error {
	return func(c *call) error {
		if by := c.Params[1-at]; by != types.Int {
			return errorf("a DATE moves by whole days, and this is %s", by).WithHint("cast it to INT, or multiply it by INTERVAL '1' DAY")
		}
		c.runs(func(args []types.Value) (types.Value, error) {
			return unit{micros: sign * convert.Day}.add(args[at].N, args[1-at].N)
		})
		return nil
	}
}

// addMonths moves a time to the same day of another month, or to that month's last if it is shorter.
func addMonths(t, months int64) (int64, bool) {
	year, month, day := convert.Date(t)
	index, ok := AddInt(int64(12*year+month-1), months)
	if !ok || index < 0 || index > 12*10_001 { // The year beyond each end may still be left by a rest.
		return 0, false
	}
	year, month = int(index/12), int(index%12)+1
	return convert.Midnight(year, month, min(day, convert.DaysInMonth(year, month))) + convert.SinceMultiple(t, convert.Day), true
}

func shiftingByMonths(at int, sign int64) Func {
	return func(args []types.Value) (types.Value, error) {
		months, rest := convert.SplitMonths(sign * args[1-at].N)
		t, ok := addMonths(args[at].N, months)
		return timestampResult(t+rest, ok)
	}
}

func summingMonths(sign int64) Func {
	return func(args []types.Value) (types.Value, error) {
		months, rest := convert.SplitMonths(args[0].N)
		moreMonths, moreRest := convert.SplitMonths(sign * args[1].N)
		return convert.JoinMonths(months+moreMonths, rest+moreRest)
	}
}

// scalingMonths multiplies or divides the interval at one index. A fraction of a month counts 30 days.
func scalingMonths(at int, divides bool) Func {
	return func(args []types.Value) (types.Value, error) {
		by := args[1-at].Float()
		if divides && by == 0 {
			return fail(decimal.DivisionByZero())
		}
		scaled := func(n int64) float64 {
			if divides {
				return float64(n) / by
			}
			return float64(float64(n) * by)
		}
		months, rest := convert.SplitMonths(args[at].N)
		whole, fraction := math.Modf(scaled(months))
		months, fits := floatToInt(whole)
		rest, restFits := floatToInt(math.Round(float64(fraction*convert.NominalMonth) + scaled(rest)))
		if !fits || !restFits {
			months = math.MaxInt64
		}
		return convert.JoinMonths(months, rest)
	}
}

// age subtracts field by field. As in PostgreSQL, days are borrowed from the month of the earlier time.
func age(args []types.Value) (types.Value, error) {
	later, earlier, sign := args[0].N, args[1].N, int64(1)
	if later < earlier {
		later, earlier, sign = earlier, later, -1
	}
	year, month, _ := convert.Date(later)
	firstYear, firstMonth, _ := convert.Date(earlier)
	months := int64(12*(year-firstYear) + month - firstMonth)
	rest := later - convert.Midnight(year, month, 1) - (earlier - convert.Midnight(firstYear, firstMonth, 1))
	if rest < 0 {
		months, rest = months-1, rest+int64(convert.DaysInMonth(firstYear, firstMonth))*convert.Day
	}
	return convert.JoinMonths(sign*months, sign*rest)
}

// makeTimestamp takes the fields of a date, and perhaps those of a time of day.
func makeTimestamp(args []types.Value) (types.Value, error) {
	year, month, day := args[0].N, args[1].N, args[2].N
	if year < 1 || year > 9999 || month < 1 || month > 12 || day < 1 || day > int64(convert.DaysInMonth(int(year), int(month))) {
		return fail(errorf("there is no date with the year %d, month %d and day %d", year, month, day))
	}
	t := convert.Midnight(int(year), int(month), int(day))
	if len(args) == 3 {
		return types.Value{N: t}, nil
	}
	hour, minute, second := args[3].N, args[4].N, args[5].Float()
	if hour < 0 || hour > 23 || minute < 0 || minute > 59 || second < 0 || second > 60 || math.IsNaN(second) {
		return fail(errorf("there is no time of day with the hour %d, minute %d and second %v", hour, minute, second))
	}
	return timestampResult(t+hour*convert.Hour+minute*convert.Minute+int64(math.Round(second*convert.Second)), true)
}

// monthsField returns the function that reads a field of an interval of months, or nil.
func monthsField(name string) func(n int64) int64 {
	ofRest := intervalField(name)
	switch {
	case name == "year":
		return func(n int64) int64 { months, _ := convert.SplitMonths(n); return months / 12 }
	case name == "month":
		return func(n int64) int64 { months, _ := convert.SplitMonths(n); return months % 12 }
	case ofRest == nil || name == "epoch_ms":
		return nil
	}
	return func(n int64) int64 { _, rest := convert.SplitMonths(n); return ofRest(rest) }
}

// monthsEpoch counts 365.25 days for each whole year and 30 for each other month, as PostgreSQL does.
func monthsEpoch(n int64) int64 {
	months, rest := convert.SplitMonths(n)
	return months/12*(365*convert.Day+6*convert.Hour) + months%12*convert.NominalMonth + rest
}
