package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
)

// memoryCase is a script whose state grows with its input, a series with a new key in every row.
type memoryCase struct {
	name, script string
	rows         int64 // that make about 200 MiB of state
}

func memoryCases() []memoryCase {
	const fresh = `AGGREGATE fresh (x INT) : INT { TABLE seen (y INT);
		INSERT INTO RETURN SELECT x WHERE NOT EXISTS (SELECT * FROM seen WHERE y = x); INSERT INTO seen VALUES (x); };`
	return []memoryCase{
		{"`GROUP BY`", "SELECT k, count(*), sum(v), max(v) FROM series GROUP BY k", 1_200_000},
		{"`DISTINCT`", "SELECT DISTINCT k, 'visitor number ' || v FROM series", 1_800_000},
		{"a join", "SELECT a.v, b.t FROM series a JOIN series b ON a.k = b.k", 900_000},
		{"a `RANGE` window", "SELECT median(k) FROM series [RANGE 1 DAY]", 1_800_000},
		{"a sliding window", "SELECT k, sum(v) FROM series [RANGE 2 DAYS SLIDE 1 DAY] GROUP BY k", 900_000},
		{"a rank", "SELECT k, v FROM series QUALIFY row_number() OVER (PARTITION BY k ORDER BY v DESC) <= 3", 900_000},
		{"sessions", "SELECT k, count(*), sum(v) FROM series [PARTITION BY k SESSION 1 DAY] GROUP BY k", 900_000},
		{"an aggregate's tables", fresh + "SELECT k % 1000, fresh(k) FROM series GROUP BY k % 1000", 900_000},
		{"a global table", "CREATE TABLE copy (k INT, name TEXT); INSERT INTO copy SELECT k, 'visitor number ' || v FROM series", 1_800_000},
	}
}

// memorySuite sets the peak RSS of a run against its --max-memory.
func (b *bench) memorySuite(ctx context.Context) error {
	printTable("Peak RSS divided by `--max-memory`, which is a twentieth above the peak of state where that is enough, and two thirds of that peak where the state "+
		"spills or the run is stopped. A figure is the worse of one worker and two. The target is 1.25 times the limit plus 64 MiB.",
		"State", "Its peak", "Enough", "Too little", "Enough, with `--state`", "Too little, with `--state`")
	for _, c := range memoryCases() {
		rows := b.scaled(c.rows)
		paths, err := b.seriesFiles(series{rows: rows, keys: rows, rowsPerTick: 1})
		if err != nil {
			return err
		}
		var peak int64
		var worst [4]footprint
		for _, workers := range []string{"1", "2"} {
			state, all, err := b.footprints(ctx, b.onSeries(paths[0], c.script).discarding().with("--workers", workers))
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			for i, f := range all {
				if peak = max(peak, state); worst[i].limit == 0 || f.overTarget() > worst[i].overTarget() {
					worst[i] = f
				}
			}
		}
		printRow(c.name, size(peak), worst[0].String(), worst[1].String(), worst[2].String(), worst[3].String())
	}
	return b.buffersTable(ctx)
}

// footprint is the peak RSS of a run under a limit.
type footprint struct{ peakRSS, limit int64 }

func (f footprint) overTarget() ratio { return ratioOf(f.peakRSS, f.limit+f.limit/4+64<<20) }

func (f footprint) String() string {
	if f.peakRSS == 0 || f.overTarget() > 1 {
		return ratioOf(f.peakRSS, f.limit).String() + " (**missed**)"
	}
	return ratioOf(f.peakRSS, f.limit).String()
}

// footprints runs a job under a limit that it fits and one that it does not, without checkpoints and then with them.
func (b *bench) footprints(ctx context.Context, j job) (state int64, all []footprint, err error) {
	free, err := b.measure(ctx, j.with("--stats"), os.DevNull)
	if err != nil {
		return 0, nil, err
	}
	if state, err = stateBytes(free.stderr); err != nil {
		return 0, nil, err
	}
	folder := b.scratchFile("state")
	for _, j := range []job{j, j.with("--state", folder, "--checkpoint-every", "200ms")} {
		for _, limit := range []int64{state + state/20, state / 3 * 2} {
			limited := j.with("--max-memory", fmt.Sprint(limit))
			if limit < state {
				limited = job{"sh", "-c", `"$@" || echo "exit status $?" >&2`, "sh"}.with(limited...)
			}
			run, err := b.measure(ctx, limited, os.DevNull)
			if err = cmp.Or(err, os.RemoveAll(folder)); err != nil {
				return 0, nil, err
			} else if strings.Contains(run.stderr, "exit status") && !strings.Contains(run.stderr, "has passed the limit") {
				return 0, nil, fmt.Errorf("%q was stopped by something else than its limit: %s", j, run.stderr)
			}
			all = append(all, footprint{run.peakRSS, limit})
		}
	}
	return state, all, nil
}

// buffersTable measures scripts that keep no state.
func (b *bench) buffersTable(ctx context.Context) error {
	rows, queries := b.scaled(5_000_000), b.scaled(10_000)
	paths, err := b.seriesFiles(series{rows: rows, keys: rows, rowsPerTick: rows}, series{rows: 5000, keys: 1, rowsPerTick: 1})
	if err != nil {
		return err
	}
	var filters strings.Builder
	for i := range queries {
		fmt.Fprintf(&filters, "SELECT t, k FROM series WHERE v %% %d = %d;\n", queries, i)
	}
	printTable("Queries that keep no state, with the default limit.", "Script", "Peak RSS")
	for _, c := range []struct{ name, script, input string }{
		{"one query on " + count(rows) + " rows that share a time", "SELECT * FROM series", paths[0]},
		{"two such queries on one sink", "SELECT * FROM series; SELECT k, v FROM series", paths[0]},
		{count(queries) + " filters on one stream", filters.String(), paths[1]},
	} {
		script := b.scratchFile("buffers.sql")
		if err := os.WriteFile(script, []byte(seriesSchema+c.script), 0o666); err != nil {
			return err
		}
		runs, err := b.race(ctx, b.repeats, os.DevNull, b.engine(script, "--source", "series="+c.input))
		if err != nil {
			return err
		}
		printRow(c.name, size(runs[0].peakRSS))
	}
	return nil
}
