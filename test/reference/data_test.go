package reference

import (
	"slices"
	"strings"
)

// The columns of the generated streams. Tables and changelogs have all but the first.
var streamColumns = []column{{"ts", integer, timestamp}, {"k", integer, ordinary}, {"v", integer, ordinary}, {"w", text, ordinary}}

func (d dice) row() row { return row{d.nullable(integer), d.nullable(integer), d.nullable(text)} }

// instants returns times in order, with ties and gaps, that may start before zero.
func (d dice) instants(count int) (all []int) {
	for now := d.between(-4, 3); len(all) < count && now < horizon/2; now += pick(d, 0, 0, 1, 1, 1, 2, 4) {
		all = append(all, now)
	}
	return all
}

func (d dice) events(count int) []event {
	r := d.row()
	return each(d.instants(count), func(now int) event {
		if d.chance(80) {
			r = d.row()
		}
		return event{now, slices.Concat(row{now}, r)}
	})
}

func insert(name string, rows []row) string {
	if len(rows) == 0 {
		return ""
	}
	return "INSERT INTO " + name + " VALUES " + commas(rows, row.sql) + ";\n"
}

func declareStream(name string, events []event) string {
	return "CREATE STREAM " + name + " (ts INT, k INT, v INT, w TEXT) ORDER BY ts;\n" + insert(name, rowsOf(events))
}

// changelog is a relation that is read from standard input.
type changelog struct {
	declaration, csv string
	changes          []event
	after            [][]row // the contents after each change
}

func (d dice) changelog(name string) *changelog {
	key := pick(d, "", ", PRIMARY KEY (k)")
	log := &changelog{declaration: "CREATE RELATION " + name + " (k INT, v INT, w TEXT" + key + ") ORDER BY at INT SOURCE '-';\n"}
	records := []string{"at,_op,k,v,w"}
	var rows []row
	for _, now := range d.instants(d.between(1, 9)) {
		sign, r := "+", d.row()
		if len(rows) > 0 && d.chance(35) {
			sign, r = "-", pick(d, rows...)
			rows = minus(rows, []row{r})
		} else {
			if key != "" {
				r[0] = d.datum(integer)
			}
			rows = append(where(rows, func(old row) bool { return key == "" || old[0] != r[0] }), r)
		}
		records = append(records, slices.Concat(row{now, sign}, r).csv())
		log.changes, log.after = append(log.changes, event{now, r}), append(log.after, rows)
	}
	log.csv = strings.Join(records, "\n") + "\n"
	return log
}

func (c *changelog) at(now int) []row {
	if applied := len(during(c.changes, -endless, now+1)); applied > 0 {
		return sorted(c.after[applied-1], compareRows)
	}
	return nil
}
