package scalar

import (
	"math"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
)

// unitForms are the functions that count time in units, or cut it into them.
func unitForms() []form {
	byName := func(use func(unit, []types.Value) (types.Value, error)) func(*call) error {
		return withCompiled(0, noOption, compileUnit, func(u *unit, args []types.Value) (types.Value, error) { return use(*u, args) })
	}
	between := takes(aText, aTimestamp, aTimestamp)
	return []form{
		{names: "date_trunc", takes: takes(aText, aTimestamp), gives: types.Timestamp, safe: true, prepare: byName(truncate)},
		{names: "date_trunc", takes: takes(aText, aTimestamp, aText), gives: types.Timestamp, prepare: withCompiled(0, 2, compileLocalUnit, (*localUnit).truncate)},
		{names: "date_diff datediff", takes: between, gives: types.Int, safe: true, prepare: byName(boundariesBetween)},
		{names: "timestampdiff", takes: between, gives: types.Int, safe: true, prepare: byName(unitsBetween)},
		{
			names: "date_add dateadd timestampadd", takes: takes(aText, anInt, aTimestamp), gives: types.Timestamp,
			prepare: byName(func(u unit, args []types.Value) (types.Value, error) { return u.add(args[2].N, args[1].N) }),
		},
		{names: "date_bin", takes: takes(anInterval, aTimestamp, aTimestamp), gives: types.Timestamp, prepare: prepareBucket},
		{names: "time_bucket", takes: takes(anInterval, aTimestamp, aTimestamp), optional: 1, gives: types.Timestamp, prepare: prepareBucket},
		{names: "time_bucket", takes: takes(someMonths, aTimestamp, aTimestamp), optional: 1, gives: types.Timestamp, prepare: prepareBucket},
		{names: "round", takes: takes(aTimestamp, anInt), gives: types.Timestamp, run: roundSeconds, prepare: safeIf(1, func(n int64) bool { return n >= 0 })},
	}
}

// unit is a number of months, or else a fixed length.
type unit struct{ months, micros int64 }

// IsUnit reports whether a word names a unit of time.
func IsUnit(word string) bool {
	_, err := compileUnit(word, "")
	return err == nil
}

func compileUnit(name, _ string) (unit, error) {
	if months, known := convert.MonthsIn(name); known {
		return unit{months: months}, nil
	}
	micros, known := convert.Unit(name)
	if !known {
		return unit{}, errorf("time has no unit %s", diag.Quote(name)).
			WithHint("the units are year, quarter, month, week, day, hour, minute, second, millisecond and microsecond")
	}
	return unit{micros: micros}, nil
}

func monthIndex(t int64) int64 {
	year, month, _ := convert.Date(t)
	return int64(12*year + month - 1)
}

// floor returns the start of the unit that holds t, where one starts at origin, or for months in the month of origin.
func (u unit) floor(t, origin int64) (int64, bool) {
	if u.months == 0 {
		return SubInt(t, convert.SinceMultiple(t-origin, u.micros))
	}
	index := monthIndex(t)
	if index -= convert.SinceMultiple(index-monthIndex(origin), u.months); index < 0 {
		return 0, false
	}
	return convert.Midnight(int(index/12), int(index%12)+1, 1), true
}

func (u unit) add(t, count int64) (types.Value, error) {
	move := AddInt
	if u.months != 0 {
		move = addMonths
	}
	distance, fits := MulInt(count, u.months+u.micros)
	t, ok := move(t, distance)
	return timestampResult(t, fits && ok)
}

// start is floor for a unit that has a name. The first timestamp is midnight on a Monday, so each of those starts there.
func (u unit) start(t int64) int64 {
	t, _ = u.floor(t, types.MinTimestamp)
	return t
}

func truncate(u unit, args []types.Value) (types.Value, error) {
	return types.Value{N: u.start(args[1].N)}, nil
}

// boundariesBetween counts the starts of units, except that for weeks it counts those of days, in sevens, as DuckDB does.
func boundariesBetween(u unit, args []types.Value) (types.Value, error) {
	from, to := args[1].N, args[2].N
	if u.months != 0 {
		return types.Value{N: monthIndex(to)/u.months - monthIndex(from)/u.months}, nil
	}
	grain := unit{micros: min(u.micros, convert.Day)}
	return types.Value{N: (grain.start(to) - grain.start(from)) / u.micros}, nil
}

func unitsBetween(u unit, args []types.Value) (types.Value, error) {
	if u.months == 0 {
		return types.Value{N: (args[2].N - args[1].N) / u.micros}, nil
	}
	from, to, sign := args[1].N, args[2].N, int64(1)
	if to < from {
		from, to, sign = to, from, -1
	}
	months := monthIndex(to) - monthIndex(from)
	if reached, _ := addMonths(from, months); reached > to {
		months--
	}
	return types.Value{N: sign * months / u.months}, nil
}

type localUnit struct {
	unit
	clock convert.WallClock
}

func compileLocalUnit(name, zone string) (u localUnit, err error) {
	if u.unit, err = compileUnit(name, ""); err == nil {
		u.clock, err = compileZone(zone, "")
	}
	return u, err
}

// truncate keeps the offset of t within a day, so that the two hours which a clock shows alike stay apart.
func (u *localUnit) truncate(args []types.Value) (types.Value, error) {
	shown := u.clock.Shows(args[1].N)
	if !convert.IsTimestamp(shown) {
		return timestampResult(shown, false)
	}
	if u.months == 0 && u.micros < convert.Day {
		return timestampResult(args[1].N-(shown-u.start(shown)), true)
	}
	return timestampResult(u.clock.Instant(u.start(shown)), true)
}

func prepareBucket(c *call) error {
	name, inMonths := c.Name, c.Params[0] == types.Months
	widthOf := func(n int64) (u unit, err error) {
		if u.micros = n; inMonths {
			u.months, u.micros = convert.SplitMonths(n)
		}
		if n <= 0 || u.months != 0 && u.micros != 0 {
			err = errorf("the width of %s must be above zero, and either whole months or a fixed length", name)
		}
		return u, err
	}
	givesDate := name == "time_bucket" && c.args[1].Type == types.Date
	if givesDate {
		c.Result = types.Date
	}
	c.runs(func(args []types.Value) (types.Value, error) {
		width, err := widthOf(args[0].N)
		if err != nil {
			return fail(err)
		}
		origin := convert.Midnight(2000, 1, 3) // a Monday
		if len(args) == 3 {
			origin = args[2].N
		}
		start, err := timestampResult(width.floor(args[1].N, origin))
		if givesDate {
			start.N -= convert.SinceMultiple(start.N, convert.Day)
		}
		return start, err
	})
	if width, known := c.constant(0); known {
		_, err := widthOf(width.N)
		return err
	}
	return nil
}

func roundSeconds(args []types.Value) (types.Value, error) {
	if args[1].N < 0 {
		return fail(errorf("a TIMESTAMP cannot have %d digits after the point", args[1].N).WithHint("use date_trunc or time_bucket for longer units"))
	}
	grain := int64(math.Pow10(microScale - int(min(args[1].N, microScale))))
	return timestampResult(unit{micros: grain}.floor(min(args[0].N+grain/2, types.MaxTimestamp), 0)) // The last second has no next.
}
