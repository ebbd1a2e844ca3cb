package main

import (
	"context"
	"fmt"
	"os"
)

// workersSuite races two workers against one on the standard queries.
func (b *bench) workersSuite(ctx context.Context) error {
	const leastMean = 1.75
	folders, err := b.auctionFolders(ctx, b.standardSample(), b.standardData())
	if err != nil {
		return err
	}
	sample, folder := folders[0], folders[1]
	printTable(fmt.Sprintf("The continuous query over %s events, from CSV files to CSV on the null device; best of %d. %s",
		count(b.standardData().Events), b.repeats, costsLegend), "Query", "One worker", "Two workers", "Speed-up (target)")
	var heats []heat
	for _, q := range b.queries {
		checked := b.standard(q, sample)
		if q == "q12" { // Its changes depend on the clock.
			checked = checked.with("--final")
		}
		if err := b.agree(ctx, checked.with("--workers", "1"), checked.with("--workers", "2"), verbatim); err != nil {
			return err
		}
		timed := b.standard(q, folder)
		runs, err := b.race(ctx, b.repeats, os.DevNull, timed.with("--workers", "1"), timed.with("--workers", "2"))
		if err != nil {
			return err
		}
		h := heat{query: q, theirs: runs[0], ours: runs[1]}
		heats = append(heats, h)
		printRow(string(q), h.theirs.String(), h.ours.String(), h.ratio(wallTime).String())
	}
	mean := meanHeat(heats)
	printRow(meanLabel(heats), mean.theirs.String(), mean.ours.String(), mean.ratio(wallTime).atLeast(leastMean))
	return nil
}
