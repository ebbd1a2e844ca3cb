package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/streamsql/streamsql/internal/connector/nexmark"
)

const distinctBids = "SELECT DISTINCT auction, bidder, price FROM bid"

// largeQueries returns the standard queries whose state grows with their input. The last stands for distinctBids.
func largeQueries() []standardQuery { return []standardQuery{"q9", "q18", "q19", "q20", "DISTINCT"} }

// largeTable stands for bids that look their auctions up in a table.
const largeTable standardQuery = "a look-up"

func (b *bench) large(q standardQuery, folder string) job {
	switch q {
	case largeTable:
		const lookUp = "CREATE TABLE item SOURCE '%s'; SELECT b.price, item.* FROM bid b JOIN item ON b.auction = item.id"
		return b.engine(b.script("standard", "schema"), "-e", fmt.Sprintf(lookUp, inSQLString(filepath.Join(folder, "auction.csv")))).reading(folder, "bid")
	case "DISTINCT":
		return b.engine(b.script("standard", "schema"), "-e", distinctBids).reading(folder, "bid")
	}
	return b.standard(q, folder)
}

// squeezed returns a job with a tenth of the memory that its state takes, and those two sizes.
func (b *bench) squeezed(ctx context.Context, j job) (_ job, state, limit int64, err error) {
	free, err := b.measure(ctx, j.discarding().with("--stats"), os.DevNull)
	if err != nil {
		return nil, 0, 0, err
	}
	state, err = stateBytes(free.stderr)
	return j.with("--max-memory", fmt.Sprint(state/10)), state, state / 10, err
}

// spillSuite measures state that is ten times the memory.
func (b *bench) spillSuite(ctx context.Context) error {
	const mostRatio = 3
	events := b.scaled(6_000_000)
	folders, err := b.auctionFolders(ctx, nexmark.Config{Schema: nexmark.Standard, Events: events}, b.standardData())
	if err != nil {
		return err
	}
	printTable(fmt.Sprintf("The continuous query over %s events, from CSV files to `discard:`; best of %d. %s", count(events), b.heatRepeats(), costsLegend),
		"Query", "State", "In memory", "With a tenth of that", "Wall ratio (target)", "Peak RSS (target)")
	for _, q := range append(largeQueries(), largeTable) {
		free := b.large(q, folders[0])
		limited, state, limit, err := b.squeezed(ctx, free)
		if err = cmp.Or(err, b.agree(ctx, free, limited, verbatim)); err != nil {
			return fmt.Errorf("%s: %w", q, err)
		}
		runs, err := b.race(ctx, b.heatRepeats(), os.DevNull, free.discarding(), limited.discarding())
		if err != nil {
			return err
		}
		most := limit + limit/4 + 64<<20
		printRow(string(q), size(state), runs[0].String(), runs[1].String(), ratioOf(runs[1].wall, runs[0].wall).atMost(mostRatio),
			judged(size(runs[1].peakRSS), "≤ "+size(most), runs[1].peakRSS <= most))
	}
	if !slices.Contains(b.peers, "flink") {
		return nil
	}
	return b.againstRocksDB(ctx, folders[1])
}

func (b *bench) againstRocksDB(ctx context.Context, folder string) error {
	const leastSpeedup, patience, memory = 5, 30 * time.Second, 64 << 20
	theirFolder, err := b.respelledForFlink(folder)
	if err != nil {
		return err
	}
	f, err := b.startFlink(ctx, fmt.Sprint("-Drocksdb.memory=", memory))
	if err != nil {
		return err
	}
	defer f.stop()
	queries := dialect(sections(flinkQueries))
	queries["DISTINCT"] = distinctBids
	if err := f.warmUp(queries, theirFolder); err != nil {
		return err
	}
	printTable(fmt.Sprintf("Against Flink %s on RocksDB, over %s events; one run each. `--max-memory` is %s, and RocksDB has as much beside Flink's heap.",
		flinkVersion, count(b.standardData().Events), size(memory)),
		"Query", "Flink's wall time", "streamsql's", "Wall speed-up (target)")
	for _, q := range largeQueries() {
		preamble, query, err := b.translate(queries, q)
		if err != nil {
			return err
		}
		theirs, err := f.execute(preamble+query, theirFolder, 2, patience, "")
		over := ""
		if errors.Is(err, errAbandoned) {
			theirs.wall, over, err = patience, "over ", nil
		}
		if err = cmp.Or(err, f.signal(ctx, "STOP")); err != nil {
			return fmt.Errorf("%s: %w", q, err)
		}
		ours, err := b.measure(ctx, b.large(q, folder).with("--max-memory", fmt.Sprint(memory)).discarding(), os.DevNull)
		if err = cmp.Or(err, f.signal(ctx, "CONT")); err != nil {
			return err
		}
		printRow(string(q), over+duration(theirs.wall), duration(ours.wall), over+ratioOf(theirs.wall, ours.wall).atLeast(leastSpeedup))
	}
	return nil
}
