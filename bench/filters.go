package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// filtersSuite shows that many queries on one stream cost far less than as many runs.
func (b *bench) filtersSuite(ctx context.Context) error {
	const queries, mostRatio = 100, 10
	const selecting = "SELECT auction, price FROM bid WHERE "
	folders, err := b.auctionFolders(ctx, b.standardData())
	if err != nil {
		return err
	}
	onBids := func(script string) job {
		return b.onBids(filepath.Join(folders[0], "bid.csv"), script).with("--no-header")
	}
	printComparisons(fmt.Sprintf("Filters on the bids of %s events, for k from 0, from CSV to `discard:`; best of %d.",
		count(b.standardData().Events), b.repeats), "One query", fmt.Sprint(queries, " queries"))
	// No bid passes two filters of a kind, so together they give the rows of one query that has them all.
	for _, pattern := range []string{
		"auction % 123 = k",
		"price >= 1000 * k AND price < 1000 * (k + 1)",
		"channel = 'channel-k'",
	} {
		filters := make([]string, queries)
		for k := range filters {
			filters[k] = strings.ReplaceAll(pattern, "k", fmt.Sprint(k))
		}
		one, many := onBids(selecting+filters[0]), onBids(selecting+strings.Join(filters, ";\n"+selecting))
		if _, err := b.raceToSameRows(ctx, 1, many, onBids(selecting+strings.Join(filters, " OR "))); err != nil {
			return fmt.Errorf("%s: %w", pattern, err)
		}
		runs, err := b.race(ctx, b.repeats, os.DevNull, one.discarding(), many.discarding())
		if err != nil {
			return err
		}
		printComparison("`"+pattern+"`", runs[0], runs[1], mostRatio)
	}
	return nil
}
