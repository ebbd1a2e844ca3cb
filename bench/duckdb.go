package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/streamsql/streamsql/internal/nexmark"
)

// duckDBCopy takes a file of bids and a query. DuckDB is told the types, so it spends nothing on guessing.
const duckDBCopy = `
CREATE VIEW bid AS FROM read_csv('%s', header = true, auto_detect = false, columns = {
  auction: 'BIGINT', bidder: 'BIGINT', price: 'BIGINT', channel: 'TEXT', url: 'TEXT',
  date_time: 'TIMESTAMP', extra: 'TEXT'});
COPY (%s) TO '/dev/stdout' (FORMAT csv, HEADER);`

// duckDBSuite races DuckDB from one CSV file to another.
func (b *bench) duckDBSuite(ctx context.Context) error {
	const leastSpeedup, mostRSS = 3, 100 << 20
	program, err := exec.LookPath(b.duckdb)
	if err != nil {
		return fmt.Errorf("%w; install DuckDB, or give its path with -duckdb", err)
	}
	version, err := b.answer(ctx, job{program, "--version"})
	if err != nil {
		return err
	}
	events := b.scaled(2_000_000)
	folders, err := b.auctionFolders(ctx, nexmark.Config{Schema: nexmark.Standard, Events: events})
	if err != nil {
		return err
	}
	bids := strings.ReplaceAll(filepath.Join(folders[0], "bid.csv"), "'", "''")

	printTable(fmt.Sprintf("CSV file to CSV file over %s events, against DuckDB %s; best of %d. %s",
		count(events), strings.TrimSpace(version), b.repeats, costsLegend),
		"Query", "DuckDB", "streamsql", "CPU speed-up", "Wall speed-up (target)", "Peak RSS (target)")
	for _, query := range []struct{ name, text string }{
		{"q1", "SELECT auction, bidder, 0.908 * price AS euros, date_time, extra FROM bid"},
		{"q2", "SELECT auction, price FROM bid WHERE auction % 123 = 0"},
	} {
		rival := job{program, "-init", os.DevNull, "-c", fmt.Sprintf(duckDBCopy, bids, query.text)}
		engine := b.engine(b.script("standard", query.name)).reading(folders[0], "bid")
		if err := b.agree(ctx, rival, engine, withSQLTimestamps); err != nil {
			return err
		}
		runs, err := b.race(ctx, b.repeats, b.scratchFile("output.csv"), rival, engine)
		if err != nil {
			return err
		}
		theirs, ours := runs[0], runs[1]
		printRow(query.name, theirs.String(), ours.String(),
			ratioOf(theirs.cpu, ours.cpu).String(), ratioOf(theirs.wall, ours.wall).atLeast(leastSpeedup),
			judged(size(ours.peakRSS), "< "+size(mostRSS), ours.peakRSS > 0 && ours.peakRSS < mostRSS))
	}
	return nil
}
