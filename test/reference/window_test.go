package reference

import (
	"fmt"
	"math"
	"slices"
)

type event struct {
	time int
	row  row
}

// stream gives its events only once the whole query is known, since that decides when time starts.
type stream struct {
	sql      string
	columns  []column
	filtered bool // it has a WHERE and no stream operator
	events   func() []event
	nature   nature
}

// nature says whether rows are events, results of windows that end at their instant, or some of each.
type nature uint8

const (
	ofEvents nature = 1 << iota
	ofResults
)

func natureOf(inputs []input) (all nature) {
	for _, in := range inputs {
		all |= in.nature
	}
	return all
}

// inTheirPeriods moves results to the last tick of the periods that they describe.
func inTheirPeriods(results []event) []event {
	return each(results, func(e event) event { return event{e.time - 1, e.row} })
}

// window says which rows of a stream it holds at an instant, and whether that is a reporting instant.
type window struct {
	sql     string
	class   class
	added   []column
	holds   func(events []event, now int) []row
	reports func(events []event, now int) bool
}

// class is what the rules on default operators and on the order of output ask of an input.
type class uint8

const (
	bare class = iota // a stream with no window written
	unbounded
	instant // [NOW]
	sliding // RANGE, ROWS, or a changelog
	hopping // a time SLIDE
	bursting
)

var (
	boundColumns = []column{{"window_start", integer, windowBound}, {"window_end", integer, windowBound}}
	idColumn     = column{"window", integer, windowID}
)

const endless = math.MaxInt32

// during returns the events with from <= time < until.
func during(events []event, from, until int) []event {
	return where(events, func(e event) bool { return from <= e.time && e.time < until })
}

func rowsOf(events []event, added ...value) []row {
	return each(events, func(e event) row { return slices.Concat(e.row, added) })
}

func arrives(events []event, now int) bool { return len(during(events, now, now+1)) > 0 }

func lastMultiple(t, step int) int { return t - (t%step+step)%step }

func rangeWindow(sql string, c class, size int) window {
	return window{sql: sql, class: c, reports: arrives, holds: func(events []event, now int) []row {
		return rowsOf(during(events, now-size+1, now+1))
	}}
}

// partition is a PARTITION BY clause, which may be empty.
type partition struct {
	sql string
	key func(event) row
}

func (d dice) partition(columns []column) partition {
	if d.chance(45) {
		return partition{"", func(event) row { return nil }}
	}
	places := d.Perm(len(columns))[:min(pick(d, 1, 1, 2), len(columns))]
	return partition{
		"PARTITION BY " + commas(places, func(at int) string { return columns[at].name }) + " ",
		func(e event) row { return each(places, func(at int) value { return e.row[at] }) },
	}
}

func rowsWindow(by partition, count, age int) window {
	sql := fmt.Sprintf("[%sROWS %d RANGE %d]", by.sql, count, age)
	if age == endless {
		sql = fmt.Sprintf("[%sROWS %d]", by.sql, count)
	}
	return window{sql: sql, class: sliding, reports: arrives, holds: func(events []event, now int) (held []row) {
		events = during(events, now-age+1, now+1)
		for i, e := range events {
			if len(where(events[i:], func(later event) bool { return slices.Equal(by.key(later), by.key(e)) })) <= count {
				held = append(held, e.row)
			}
		}
		return held
	}}
}

func slideWindow(sql string, size, step int) window {
	return window{sql, hopping, boundColumns,
		func(events []event, now int) []row {
			end := lastMultiple(now, step)
			return rowsOf(during(events, end-size, end), end-size, end)
		},
		func(events []event, now int) bool { return now%step == 0 && len(during(events, now-size, now)) > 0 },
	}
}

func unboundedSlideWindow(step int) window {
	return window{fmt.Sprintf("[RANGE UNBOUNDED SLIDE %d]", step), hopping, nil,
		func(events []event, now int) []row { return rowsOf(during(events, -endless, lastMultiple(now, step))) },
		slideWindow("", step, step).reports,
	}
}

// burstWindow holds, for one tick, whatever ending finds to end with the last row of a prefix of a
// partition. It is also given the rest of the partition.
func burstWindow(sql string, by partition, added []column, ending func(prefix, rest []event, now int) []row) window {
	holds := func(events []event, now int) (held []row) {
		for _, part := range groups(events, by.key) {
			for n := 1; n <= len(part); n++ {
				id := len(held)
				for _, r := range ending(part[:n], part[n:], now) {
					held = append(held, append(r, id))
				}
			}
		}
		return held
	}
	return window{sql, bursting, append(slices.Clone(added), idColumn), holds,
		func(events []event, now int) bool { return len(holds(events, now)) > 0 }}
}

func countWindow(by partition, count, every int) window {
	size := fmt.Sprint(count)
	if count == endless {
		size = "UNBOUNDED"
	}
	return burstWindow(fmt.Sprintf("[%sROWS %s SLIDE %d]", by.sql, size, every), by, nil, func(prefix, _ []event, now int) []row {
		if len(prefix)%every != 0 || prefix[len(prefix)-1].time != now {
			return nil
		}
		return rowsOf(lastN(prefix, count))
	})
}

func sessionWindow(by partition, gap int) window {
	return burstWindow(fmt.Sprintf("[%sSESSION %d]", by.sql, gap), by, boundColumns, func(prefix, rest []event, now int) []row {
		first := len(prefix) - 1
		if prefix[first].time+gap != now || len(rest) > 0 && rest[0].time < now {
			return nil
		}
		for first > 0 && prefix[first].time-prefix[first-1].time < gap {
			first--
		}
		return rowsOf(prefix[first:], prefix[first].time, now)
	})
}

// The styles of window. Those from countStyle on may end several windows at one instant.
const (
	bareStyle = iota
	unboundedStyle
	nowStyle
	rangeStyle
	rowsStyle
	tumbleStyle
	slideStyle
	unboundedSlideStyle
	countStyle
	sessionStyle
)

func (d dice) window(style int, columns []column) window {
	size, step, count := d.between(2, 6), d.between(1, 5), d.between(1, 3)
	switch style {
	case bareStyle:
		return rangeWindow("", bare, endless)
	case unboundedStyle:
		return rangeWindow(pick(d, "[RANGE UNBOUNDED]", "[ROWS UNBOUNDED]"), unbounded, endless)
	case nowStyle:
		return rangeWindow("[NOW]", instant, 1)
	case rangeStyle:
		return rangeWindow(fmt.Sprintf("[RANGE %d]", size), sliding, size)
	case rowsStyle:
		return rowsWindow(d.partition(columns), count, pick(d, endless, step))
	case tumbleStyle:
		return slideWindow(fmt.Sprintf("[TUMBLE %d]", step), step, step)
	case slideStyle:
		return slideWindow(fmt.Sprintf("[RANGE %d SLIDE %d]", size-1, step), size-1, step)
	case unboundedSlideStyle:
		return unboundedSlideWindow(step)
	case countStyle:
		return countWindow(d.partition(columns), pick(d, count, count, endless), d.between(1, 3))
	}
	return sessionWindow(d.partition(columns), count)
}
