package reference

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql"
)

// userAggregates declares a plain aggregate that depends on the order of rows, and an incremental one.
const userAggregates = `AGGREGATE digest (x INT) : INT {
  TABLE state (n INT) AS VALUES (0);
  INITIALIZE: ITERATE: { UPDATE state SET n = (n * 5 + coalesce(x, 4)) % 11 }
  TERMINATE: { INSERT INTO RETURN SELECT n FROM state }
};
WINDOW AGGREGATE running (x INT) : INT {
  TABLE state (n INT) AS VALUES (0);
  INITIALIZE: ITERATE: {
    UPDATE state SET n = n + coalesce(x, 0);
    INSERT INTO RETURN SELECT n * 100 + (SELECT count(*) FROM inwindow) * 10 + coalesce(oldest().x, 9) FROM state }
  EXPIRE: { UPDATE state SET n = n - coalesce(x, 0) }
};
`

func orElse(v value, otherwise int) int {
	if v == nil {
		return otherwise
	}
	return v.(int)
}

func digest(arg expr) aggregate {
	return call("digest(%s)", integer, func(rows []row) value {
		n := 0
		for _, r := range rows {
			n = (n*5 + orElse(r[0], 4)) % 11
		}
		return n
	}, nil, arg)
}

func running(arg expr) aggregate {
	return call("running(%s)", integer, func(rows []row) value {
		return total(known(rows))*100 + len(rows)*10 + orElse(rows[0][0], 9)
	}, nil, arg)
}

func lag(arg expr, back int) aggregate {
	return call(fmt.Sprintf("lag(%%s, %d)", back), arg.kind, func(rows []row) value {
		if len(rows) <= back {
			return nil
		}
		return rows[len(rows)-1-back][0]
	}, nil, arg)
}

// frame gives the rows of a partition that its i-th row sees.
type frame struct {
	sql  string
	rows func(part []event, i int) []event
}

func (d dice) rowsFrame() frame {
	n := d.between(0, 4)
	if d.chance(25) {
		return frame{"ROWS UNBOUNDED PRECEDING", func(part []event, i int) []event { return part[:i+1] }}
	}
	sql := fmt.Sprintf(pick(d, "ROWS %d PRECEDING", "ROWS BETWEEN %d PRECEDING AND CURRENT ROW"), n)
	return frame{sql, func(part []event, i int) []event { return lastN(part[:i+1], n+1) }}
}

func rangeFrame(size int) frame {
	return frame{fmt.Sprintf("RANGE %d PRECEDING", size), func(part []event, i int) []event {
		return during(part[:i+1], part[i].time-size+1, endless)
	}}
}

func peersFrame(size int) frame {
	return frame{fmt.Sprintf("RANGE BETWEEN %d PRECEDING AND CURRENT ROW", size), func(part []event, i int) []event {
		return during(part, part[i].time-size, part[i].time+1)
	}}
}

// frameCall returns a call. Only one whose frame ends at the current row may be lag or incremental.
func (g *generator) frameCall(endsAtRow bool) aggregate {
	switch arg, n := g.operand(streamColumns, integer), g.IntN(100); {
	case n < 15:
		return digest(arg)
	case n < 35 && endsAtRow:
		return running(arg)
	case n < 50 && endsAtRow:
		return lag(g.operand(streamColumns, g.kind()), g.between(1, 3))
	}
	return g.aggregate(streamColumns, g.kind(), true)
}

func (a aggregate) overEvents(events []event) value {
	return a.over(each(events, func(e event) *env { return &env{columns: streamColumns, row: e.row} }))
}

// place returns the partition of the i-th event, and its place there.
func (p partition) place(events []event, i int) (part []event, at int) {
	same := func(e event) bool { return slices.Equal(p.key(e), p.key(events[i])) }
	return where(events, same), len(where(events[:i], same))
}

func runOnEvents(t *testing.T, d dice, events []event, query string) (trial, []string) {
	t.Helper()
	c := trial{script: declareStream("s", events) + userAggregates + query, options: streamsql.Options{Timestamps: true, NoHeader: true}}
	return c, lines(c.runEveryWay(t, d))
}

func TestFrames(t *testing.T) {
	t.Parallel()
	forSeeds(t, 150, func(t *testing.T, d dice) {
		g, events, query := newGenerator(d), d.events(d.between(1, 30)), "SELECT *"
		want := slices.Clone(events)
		for range d.between(1, 3) {
			by, f, a := d.partition(streamColumns), pick(d, d.rowsFrame(), rangeFrame(d.between(1, 5))), g.frameCall(true)
			if d.chance(25) {
				f, a = peersFrame(d.between(0, 4)), g.frameCall(false)
			}
			order := pick(d, "", "ORDER BY ts ")
			if d.chance(15) {
				f, a, order = frame{"", peersFrame(endless).rows}, g.aggregate(streamColumns, g.kind(), true), "ORDER BY ts"
			}
			query += fmt.Sprintf(", %s OVER (%s%s%s) AS %s", a.sql, by.sql, order, f.sql, g.name("x"))
			for i := range want {
				want[i].row = slices.Concat(want[i].row, row{a.overEvents(f.rows(by.place(events, i)))})
			}
		}
		c, got := runOnEvents(t, d, events, query+" FROM s")
		c.expect(t, "the reference", got, timedLines(want))
	})
}

func TestFramesThatSlideByRows(t *testing.T) {
	t.Parallel()
	forSeeds(t, 60, func(t *testing.T, d dice) {
		events, by, f, a, every := d.events(d.between(1, 30)), d.partition(streamColumns), d.rowsFrame(), newGenerator(d).frameCall(true), d.between(1, 5)
		var want []event
		for i, e := range events {
			if part, at := by.place(events, i); (at+1)%every == 0 {
				want = append(want, event{e.time, slices.Concat(e.row, row{a.overEvents(f.rows(part, at))})})
			}
		}
		c, got := runOnEvents(t, d, events, fmt.Sprintf("SELECT *, %s OVER (%s%s SLIDE %d) FROM s", a.sql, by.sql, f.sql, every))
		c.expect(t, "the reference", got, timedLines(want))
	})
}

func TestFramesThatSlideByTime(t *testing.T) {
	t.Parallel()
	forSeeds(t, 60, func(t *testing.T, d dice) {
		events, by, a := d.events(d.between(1, 15)), d.partition(streamColumns), newGenerator(d).frameCall(d.chance(50))
		if strings.HasPrefix(a.sql, "lag") { // These frames refuse it.
			a = digest(streamColumns[1].ref())
		}
		size, step := d.between(1, 6), d.between(1, 5)
		var windows []event
		for end := lastMultiple(events[0].time, step); end < horizon; end += step {
			for _, part := range groups(during(events, end-size, end), by.key) {
				windows = append(windows, event{end, slices.Concat(part[len(part)-1].row, row{a.overEvents(part)})})
			}
		}
		c, got := runOnEvents(t, d, events, fmt.Sprintf("SELECT *, %s OVER (%sRANGE %d PRECEDING SLIDE %d) FROM s", a.sql, by.sql, size, step))
		c.expect(t, "the reference", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(timedLines(windows))))
	})
}

func TestWindowJoins(t *testing.T) {
	t.Parallel()
	forSeeds(t, 60, func(t *testing.T, d dice) {
		g, probes, others := newGenerator(d), d.events(d.between(1, 15)), d.events(d.between(1, 15))
		left, right := g.alias(relation{columns: streamColumns}), g.alias(relation{columns: streamColumns})
		test, size, unit := g.link(left.columns, right.columns), d.between(1, 4), pick(d, "ROWS", "RANGE")
		var want []event
		for _, probe := range probes {
			seen := during(others, probe.time-size+1, probe.time+1)
			if unit == "ROWS" {
				seen = lastN(during(others, -endless, probe.time+1), size+1)
			}
			for _, other := range seen {
				if both := slices.Concat(probe.row, other.row); test.eval(&env{columns: slices.Concat(left.columns, right.columns), row: both}) == true {
					want = append(want, event{probe.time, both})
				}
			}
		}
		c, got := runOnEvents(t, d, probes, declareStream("u", others)+
			fmt.Sprintf("SELECT * FROM s r1, TABLE(u OVER (%s %d PRECEDING r1)) r2 WHERE %s", unit, size, test.sql))
		c.expect(t, "the reference", got, timedLines(want))
	})
}

// tableOrder is an ORDER BY inside OVER, on a table that has the columns of a stream.
type tableOrder struct {
	sql     string
	compare func(a, b event) int
	first   int // the place of its first key
}

func (d dice) tableOrder(places []int) tableOrder {
	o := tableOrder{compare: func(event, event) int { return 0 }}
	for i, at := range places {
		sign, nulls, before := pick(d, 1, -1), pick(d, 1, -1), o.compare
		o.sql += []string{"ORDER BY ", ", "}[min(i, 1)] + streamColumns[at].name + map[int]string{-1: " DESC"}[sign] +
			map[int]string{1: " NULLS LAST", -1: " NULLS FIRST"}[nulls]
		o.first, o.compare = places[0], func(a, b event) int {
			if a.row[at] == nil || b.row[at] == nil {
				return cmp.Or(before(a, b), nulls*compare(a.row[at], b.row[at]))
			}
			return cmp.Or(before(a, b), sign*compare(a.row[at], b.row[at]))
		}
	}
	return o
}

func TestFramesOnTables(t *testing.T) {
	t.Parallel()
	forSeeds(t, 200, func(t *testing.T, d dice) {
		rows, by, a := d.events(d.between(1, 20)), d.partition(streamColumns), newGenerator(d).aggregate(streamColumns, integer, true)
		d.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
		order, reach := d.tableOrder(d.Perm(len(streamColumns))[:d.between(0, 2)]), endless
		spelled := pick(d, "", "RANGE UNBOUNDED PRECEDING", "RANGE BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW", "RANGE CURRENT ROW")
		if d.chance(40) {
			order, reach = d.tableOrder([]int{d.IntN(3)}), d.between(0, 3)
			spelled = fmt.Sprintf(pick(d, "RANGE %d PRECEDING", "RANGE BETWEEN %d PRECEDING AND CURRENT ROW"), reach)
		}
		inFrame := func(other, current event) bool {
			x, y := other.row[order.first], current.row[order.first]
			if place := order.compare(other, current); place >= 0 || spelled == "RANGE CURRENT ROW" {
				return place == 0
			}
			return reach == endless || x != nil && y != nil && max(x.(int)-y.(int), y.(int)-x.(int)) <= reach
		}
		inOrder := slices.SortedStableFunc(slices.Values(rows), order.compare)
		var want []string
		for i, current := range inOrder {
			part, _ := by.place(inOrder, i)
			result := a.overEvents(where(part, func(other event) bool { return inFrame(other, current) }))
			want = append(want, slices.Concat(current.row, row{result}).csv())
		}
		c := trial{options: streamsql.Options{NoHeader: true}, script: "CREATE TABLE t (ts INT, k INT, v INT, w TEXT);\n" + insert("t", rowsOf(rows)) +
			fmt.Sprintf("SELECT *, %s OVER (%s%s %s) FROM t", a.sql, by.sql, order.sql, spelled)}
		c.expect(t, "the reference", lines(c.runEveryWay(t, d)), want)
	})
}
