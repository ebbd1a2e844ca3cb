package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"

	"github.com/streamsql/streamsql"
)

const (
	runningAverage = `
AGGREGATE running_mean(x INT) : DOUBLE {
  TABLE tally(total INT, n INT);
  INITIALIZE: {
    INSERT INTO tally VALUES (x, 1);
    INSERT INTO RETURN VALUES (x);
  }
  ITERATE: {
    UPDATE tally SET total = total + x, n = n + 1;
    INSERT INTO RETURN SELECT CAST(total AS DOUBLE) / n FROM tally;
  }
};
SELECT k, running_mean(v) FROM series GROUP BY k`

	finalAverage = `
AGGREGATE final_mean(x INT) : DOUBLE {
  TABLE tally(total INT, n INT);
  INITIALIZE: { INSERT INTO tally VALUES (x, 1); }
  ITERATE:    { UPDATE tally SET total = total + x, n = n + 1; }
  TERMINATE:  { INSERT INTO RETURN SELECT CAST(total AS DOUBLE) / n FROM tally; }
};
SELECT k, final_mean(v) FROM series GROUP BY k`

	runningName = "an average returned at each row"
	finalName   = "an average returned by `TERMINATE`"

	fewGroups = 1000
)

type namedQuery struct{ name, text string }

// grouped returns a series with many rows in an instant, which is the built-in GROUP BY's best case.
func grouped(rows, groups int64) series { return series{rows: rows, keys: groups, rowsPerTick: 1000} }

// aggregateSuite measures what it costs to write an average in SQL rather than call avg.
func (b *bench) aggregateSuite(ctx context.Context) error {
	rows := b.scaled(3_000_000)
	if err := b.aggregateTimes(ctx, rows); err != nil {
		return err
	}
	if err := b.allocations(ctx, rows); err != nil {
		return err
	}
	return b.groupSizes(ctx)
}

func (b *bench) aggregateTimes(ctx context.Context, rows int64) error {
	const mostRatio = 1.5
	paths, err := b.seriesFiles(grouped(rows, fewGroups))
	if err != nil {
		return err
	}
	printComparisons(fmt.Sprintf("%s rows in %s groups, from CSV to `discard:`; best of %d.", count(rows), count(fewGroups), b.repeats),
		"Built-in `avg`", "Written in SQL")
	for _, c := range []struct{ name, builtIn, written string }{
		{runningName, "SELECT k, avg(v) OVER (PARTITION BY k) FROM series", runningAverage},
		{finalName, "SELECT k, avg(v) FROM series GROUP BY k", finalAverage},
	} {
		// Of the four queries only the built-in GROUP BY gives a relation, and so heeds --final.
		builtIn, written := b.onSeries(paths[0], c.builtIn).with("--final"), b.onSeries(paths[0], c.written)
		if err := b.agree(ctx, builtIn, written, verbatim); err != nil {
			return err
		}
		runs, err := b.race(ctx, b.repeats, os.DevNull, builtIn.discarding(), written.discarding())
		if err != nil {
			return err
		}
		printComparison(c.name, runs[0], runs[1], mostRatio)
	}
	return nil
}

// allocations counts at two sizes, so that the cost of starting cancels out.
func (b *bench) allocations(ctx context.Context, rows int64) error {
	const mostPerRow = 0.01 // This allows a few for each batch, and none for each row.
	few, many := rows/5, rows
	paths, err := b.seriesFiles(grouped(few, fewGroups), grouped(many, fewGroups))
	if err != nil {
		return err
	}
	printTable("Allocations of a whole run, from CSV to CSV.", "Query", count(few)+" rows", count(many)+" rows", "For each further row (target)")
	for _, query := range []namedQuery{
		{runningName, runningAverage},
		{finalName, finalAverage},
		{"a filter", "SELECT * FROM series WHERE v % 3 = 0 AND k < 900"},
		{"a projection", "SELECT k + 1, 0.908 * v, v / 2e0 FROM series"},
	} {
		runs, err := profiles(ctx, query.text, paths)
		if err != nil {
			return err
		}
		perRow := float64(runs[1].allocations-runs[0].allocations) / float64(many-few)
		printRow(query.name, count(runs[0].allocations), count(runs[1].allocations),
			judged(fmt.Sprintf("%.4f", perRow), fmt.Sprint("< ", mostPerRow), perRow < mostPerRow))
	}
	return nil
}

// groupSizes compares as many rows in few groups and in many, so that buffers cancel out.
func (b *bench) groupSizes(ctx context.Context) error {
	const mostBytes = 150
	// All groups appear in the first third of the rows. The rest must be more than the engine reads ahead,
	// so that every group exists by the time that the input ends.
	groups := max(b.scaled(1_000_000), 250_000)
	paths, err := b.seriesFiles(grouped(3*groups, fewGroups), grouped(3*groups, groups))
	if err != nil {
		return err
	}
	printTable(fmt.Sprintf("Bytes for each of %s groups.", count(groups)), "Query", "Live heap (target)", "State, as the engine counts it (target)")
	perGroup := func(few, many int64) string {
		each := float64(many-few) / float64(groups-fewGroups)
		return judged(fmt.Sprintf("%.0f", each), fmt.Sprint("< ", mostBytes), each > 0 && each < mostBytes)
	}
	for _, query := range []namedQuery{{runningName, runningAverage}, {finalName, finalAverage}} {
		runs, err := profiles(ctx, query.text, paths)
		if err != nil {
			return err
		}
		printRow(query.name, perGroup(runs[0].liveHeap, runs[1].liveHeap), perGroup(runs[0].stateBytes, runs[1].stateBytes))
	}
	return nil
}

// profile is the use of memory by a run inside this process.
type profile struct {
	allocations int64
	liveHeap    int64 // bytes, as the input ends
	stateBytes  int64
}

// profiles runs a query on each of some series' files.
func profiles(ctx context.Context, query string, paths []string) ([]profile, error) {
	runs := make([]profile, len(paths))
	for i, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		input := &heapProbe{Reader: file}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		stats, err := streamsql.Run(ctx, streamsql.Options{Stdin: input, OnError: streamsql.Fail}, streamsql.Text("query", seriesSchema+query))
		runtime.ReadMemStats(&after)
		if err != nil {
			return nil, err
		}
		runs[i] = profile{int64(after.Mallocs - before.Mallocs), input.liveHeap, stats.StateBytes}
	}
	return runs, nil
}

// heapProbe measures the live heap just before it tells its reader of the end, when a query still needs
// all of its state.
type heapProbe struct {
	io.Reader
	liveHeap int64
}

func (p *heapProbe) Read(buffer []byte) (int, error) {
	n, err := p.Reader.Read(buffer)
	if errors.Is(err, io.EOF) && p.liveHeap == 0 {
		// What is allocated during a collection survives it, and pools take two collections to empty.
		runtime.GC()
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		p.liveHeap = int64(stats.HeapAlloc)
	}
	return n, err
}
