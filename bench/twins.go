package main

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

//go:embed twins.txt
var twinsText string

const twinsSchema = `CREATE STREAM s (t INT, k INT, v INT, n INT) ORDER BY t MILLISECONDS SOURCE '-';
AGGREGATE total(x INT) : INT {
  TABLE state(sum INT) AS VALUES (x);
  ITERATE: { UPDATE state SET sum = sum + x; }
  TERMINATE: { INSERT INTO RETURN SELECT sum FROM state; }
};
`

const bandsTable = `CREATE TABLE bands (name INT, low INT, high INT);
INSERT INTO bands SELECT i, 100 * i, 100 * i + 99 FROM generate_series(0, %d) AS g (i);
`

// twins is a plain query and its twin, on rows that are dealt out to so many files for the latter.
type twins struct {
	name, plain, twin string
	rows, files       int64
}

func allTwins() (all []twins) {
	for _, text := range strings.Split(strings.TrimSpace(twinsText), "\n\n")[1:] {
		head, queries, _ := strings.Cut(text, "\n")
		fields := append(strings.Split(head, " | "), "1")
		thousands, _ := strconv.ParseInt(fields[1], 10, 64)
		copies, _ := strconv.Atoi(fields[2])
		plain, twin, _ := strings.Cut(queries, "\n--\n")
		if plain == "=" {
			plain = all[len(all)-1].plain
		}
		c := twins{name: fields[0], plain: plain, rows: 1000 * thousands, files: 1}
		for i := range copies {
			c.twin += strings.ReplaceAll(twin, "#", strconv.Itoa(i)) + ";\n"
		}
		all = append(all, c)
	}
	const counts = "SELECT count(*) FROM s [TUMBLE 1 SECOND]"
	return append(all, twins{"4,000 partitions, against ten", counts, counts, 2_000_000, 4000})
}

// twinsSuite looks for cliffs: queries that cost many times what a plain one does for the same work.
func (b *bench) twinsSuite(ctx context.Context) error {
	const mostRatio, leastState = 3, 1 << 20
	printTable(fmt.Sprintf("From CSV to `discard:`, with one worker; best of %d. State below %s counts as that.", b.repeats, size(leastState)),
		"Twin", "Rows", "Plain: time, state", "Twin: time, state", "CPU ratio (target)", "State ratio (target)")
	for _, c := range allTwins() {
		if !strings.Contains(c.name, b.twin) {
			continue
		}
		rows := b.scaled(c.rows)
		plain, plainErr := b.onScattered(rows, min(c.files, 10), c.plain)
		twin, twinErr := b.onScattered(rows, c.files, c.twin)
		if err := cmp.Or(plainErr, twinErr, b.checkTwin(ctx, c)); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		runs, err := b.race(ctx, b.repeats, os.DevNull, plain.discarding().with("--stats"), twin.discarding().with("--stats"))
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		plainState, plainErr := stateBytes(runs[0].stderr)
		twinState, twinErr := stateBytes(runs[1].stderr)
		if err := cmp.Or(plainErr, twinErr); err != nil {
			return err
		}
		cell := func(cpu time.Duration, state int64) string { return duration(cpu) + ", " + size(state) }
		printRow(c.name, count(rows), cell(runs[0].cpu, plainState), cell(runs[1].cpu, twinState),
			ratioOf(runs[1].cpu, runs[0].cpu).atMost(mostRatio), ratioOf(max(twinState, leastState), max(plainState, leastState)).atMost(mostRatio))
	}
	return nil
}

const fewRows = 300

// checkTwin holds a twin to the rows that it gives as it is spelled, on so few that even that ends.
func (b *bench) checkTwin(ctx context.Context, c twins) error {
	j, err := b.onScattered(fewRows, min(c.files, 10), c.twin)
	if err != nil {
		return err
	}
	want, plainErr := b.answer(ctx, j.with("--unoptimized"))
	got, err := b.answer(ctx, j)
	if err = cmp.Or(plainErr, err); err == nil && got != want {
		err = errors.New("it gives other rows than with --unoptimized")
	}
	return err
}

// onScattered returns a job that runs a query on the rows of s.
func (b *bench) onScattered(rows, files int64, query string) (job, error) {
	values := int64(1_000_000)
	if rows == fewRows { // They must still meet.
		values = 1000
	}
	if strings.Contains(query, "bands") {
		query = fmt.Sprintf(bandsTable, values/100-1) + query
	}
	row := func(text []byte, t int64) []byte {
		v := t * t % 999_983 * 7919 % values
		if t%500 == 499 {
			return fmt.Appendf(text, "%d,%d,%d,\n", t, t%1000, v)
		}
		return fmt.Appendf(text, "%d,%d,%d,%[3]d\n", t, t%1000, v)
	}
	folder, err := b.cached(fmt.Sprint("scattered-", rows, "-", files), row(row(nil, 499), rows), func(folder string) (err error) {
		for file := int64(0); file < files && err == nil; file++ {
			text := []byte("t,k,v,n\n")
			for t := file; t < rows; t += files {
				text = row(text, t)
			}
			err = os.WriteFile(filepath.Join(folder, fmt.Sprintf("%04d.csv", file)), text, 0o666)
		}
		return err
	})
	schema := strings.Replace(twinsSchema, "'-'", "'"+inSQLString(filepath.Join(folder, "*.csv"))+"' WITH (partitioned = true)", 1)
	if files == 1 {
		schema = strings.Replace(twinsSchema, "'-'", "'"+inSQLString(filepath.Join(folder, "0000.csv"))+"'", 1)
	}
	return b.engine("-e", schema+query, "--workers", "1", "--no-header"), err
}
