package main

import (
	"context"
	"fmt"
	"os"
)

// embeddingSuite compares a program that feeds an embedded engine with one that does the work in a plain loop.
func (b *bench) embeddingSuite(ctx context.Context) error {
	rows := b.scaled(50_000_000)
	printTable(fmt.Sprintf("%s rows of three integers, made, inserted and queried on one core, with every result scanned; best of %d.", count(rows), b.repeats),
		"Query", "Fed by", "Million rows a second (target)", "A plain Go loop's", "CPU ratio", "Wall ratio")
	for _, c := range []struct {
		name, query string
		targets     [2]float64 // by rows and by batches; 0 for none
	}{
		{"a filter that keeps a tenth", "filter", [2]float64{5, 50}},
		{"a sliding sum for 100 keys", "sum", [2]float64{}},
	} {
		feeds := []string{"loop", "rows", "batches"}
		jobs, answers := make([]job, len(feeds)), make([]string, len(feeds))
		for i, feed := range feeds {
			var err error
			jobs[i] = job{b.scratchFile("embedded"), c.query, feed, fmt.Sprint(rows)}
			if answers[i], err = b.answer(ctx, jobs[i]); err != nil {
				return err
			} else if answers[i] == "" || answers[i] != answers[0] {
				return fmt.Errorf("%s, by %s: got %q, but the loop got %q", c.name, feed, answers[i], answers[0])
			}
		}
		runs, err := b.race(ctx, b.repeats, os.DevNull, jobs...)
		if err != nil {
			return err
		}
		millions := func(m measurement) float64 { return float64(rows) / 1e6 / m.wall.Seconds() }
		for i, target := range c.targets {
			loop, run := runs[0], runs[i+1]
			rate := fmt.Sprintf("%.1f", millions(run))
			if target > 0 {
				rate = judged(rate, fmt.Sprint("≥ ", target), millions(run) >= target)
			}
			printRow(c.name, feeds[i+1], rate, fmt.Sprintf("%.1f", millions(loop)), ratioOf(run.cpu, loop.cpu).String(), ratioOf(run.wall, loop.wall).String())
		}
	}
	return nil
}
