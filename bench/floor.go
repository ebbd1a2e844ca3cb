package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// floorSuite compares the lightest queries with only reading their input.
func (b *bench) floorSuite(ctx context.Context) error {
	folders, err := b.auctionFolders(ctx, b.standardData())
	if err != nil {
		return err
	}
	counting := job{b.scratchFile("lines"), filepath.Join(folders[0], "bid.csv")}
	printTable(fmt.Sprintf("The bids of %s events, from the system's cache to CSV on the null device; best of %d. %s", count(b.standardData().Events), b.repeats, costsLegend),
		"Query", "Counting the lines", "The query", "CPU ratio", "Wall ratio")
	for _, q := range []standardQuery{"q0", "q2"} {
		runs, err := b.race(ctx, b.repeats, os.DevNull, counting, b.standard(q, folders[0]))
		if err != nil {
			return err
		}
		printRow(string(q), runs[0].String(), runs[1].String(), ratioOf(runs[1].cpu, runs[0].cpu).String(), ratioOf(runs[1].wall, runs[0].wall).String())
	}
	return nil
}
