package main

import (
	"context"
	"fmt"
	"os"
)

// patternsSuite measures MATCH_RECOGNIZE and ASOF JOIN at two sizes.
func (b *bench) patternsSuite(ctx context.Context) error {
	const keys, leastRate, mostRatio = 10_000, 3, 13
	rows := b.scaled(2_000_000)
	paths, err := b.seriesFiles(series{rows: b.scaled(100_000), keys: keys / 100, rowsPerTick: 1000}, grouped(rows, keys), grouped(10*rows, keys))
	if err != nil {
		return err
	}
	printTable(fmt.Sprintf("Rows of %s keys, from CSV to `discard:`; best of %d. A run is shown as wall time, CPU time, peak RSS.", count(keys), b.repeats),
		"Query", count(rows)+" rows", count(10*rows)+" rows", "Million rows a second (target)", "Wall ratio (target)")
	for _, q := range []namedQuery{
		{"a dip and a rise", `SELECT * FROM series MATCH_RECOGNIZE (PARTITION BY k MEASURES peak.v AS peak, last(down.v) AS bottom, count(up.*) AS rises
			PATTERN (peak down+ up+) DEFINE down AS v < prev(v), up AS v > prev(v))`},
		{"two rises within a time", `SELECT * FROM series MATCH_RECOGNIZE (PARTITION BY k MEASURES a.t AS since
			PATTERN (a b c) WITHIN 100 DEFINE b AS v > a.v, c AS v > b.v)`},
		{"an as-of join of odd values with even ones", `SELECT a.v, b.v FROM (SELECT * FROM series WHERE v % 2 = 1) a
			ASOF JOIN (SELECT * FROM series WHERE v % 2 = 0) b ON a.k = b.k AND a.t >= b.t`},
	} {
		if err := b.agreeWithPlainRun(ctx, b.onSeries(paths[0], q.text)); err != nil {
			return fmt.Errorf("%s: %w", q.name, err)
		}
		runs, err := b.race(ctx, b.repeats, os.DevNull, b.onSeries(paths[1], q.text).discarding(), b.onSeries(paths[2], q.text).discarding())
		if err != nil {
			return fmt.Errorf("%s: %w", q.name, err)
		}
		rate := float64(10*rows) / runs[1].wall.Seconds() / 1e6
		printRow(q.name, runs[0].String(), runs[1].String(), judged(fmt.Sprintf("%.1f", rate), fmt.Sprint("≥ ", leastRate), rate >= leastRate),
			ratioOf(runs[1].wall, runs[0].wall).atMost(mostRatio))
	}
	return nil
}
