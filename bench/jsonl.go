package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/streamsql/streamsql/internal/connector/nexmark"
)

// duckDBCopyJSON takes a file of bids and a query. DuckDB is told the types, so it spends nothing on guessing.
const duckDBCopyJSON = `
CREATE VIEW bid AS FROM read_json('%s', format = 'newline_delimited', columns = {
  auction: 'BIGINT', bidder: 'BIGINT', price: 'BIGINT', channel: 'TEXT', url: 'TEXT',
  date_time: 'TIMESTAMP', extra: 'TEXT'});
COPY (%s) TO '/dev/stdout' (FORMAT csv, HEADER);`

// jsonlSuite races DuckDB from JSON Lines to CSV, and shows what quotes around every CSV field cost.
func (b *bench) jsonlSuite(ctx context.Context) error {
	duckDB, version, err := b.duckDB(ctx)
	if err != nil {
		return err
	}
	events := b.scaled(2_000_000)
	plain, quoted, jsonl, err := b.bidFiles(ctx, events)
	if err != nil {
		return err
	}
	queries := []struct{ name, text string }{
		{"projection", "SELECT auction, bidder, 0.908 * price AS euros, date_time, extra FROM bid"},
		{"filter", "SELECT auction, price FROM bid WHERE auction % 123 = 0"},
	}
	printTable(fmt.Sprintf("JSON Lines to CSV over %s events, against DuckDB %s; best of %d. %s", count(events), version, b.repeats, costsLegend),
		"Query", "DuckDB", "streamsql", "CPU speed-up", "Wall speed-up (target)")
	for _, query := range queries {
		rival := duckDB.with(fmt.Sprintf(duckDBCopyJSON, inSQLString(jsonl), query.text))
		theirs, ours, err := b.raceIfAgreed(ctx, rival, b.onBids(jsonl, query.text))
		if err != nil {
			return err
		}
		printRow(query.name, theirs.String(), ours.String(), ratioOf(theirs.cpu, ours.cpu).String(), ratioOf(theirs.wall, ours.wall).atLeast(3))
	}
	printTable("The same from CSV, plain and with every field in quotes.", "Query", "Plain", "Quoted", "CPU ratio", "Wall ratio")
	for _, query := range queries {
		without, with, err := b.raceIfAgreed(ctx, b.onBids(plain, query.text), b.onBids(quoted, query.text))
		if err != nil {
			return err
		}
		printRow(query.name, without.String(), with.String(), ratioOf(with.cpu, without.cpu).String(), ratioOf(with.wall, without.wall).String())
	}
	return nil
}

func (b *bench) raceIfAgreed(ctx context.Context, left, right job) (first, second measurement, err error) {
	if err := b.agree(ctx, left, right, withSQLTimestamps); err != nil {
		return first, second, err
	}
	runs, err := b.race(ctx, b.repeats, b.scratchFile("output.csv"), left, right)
	if err != nil {
		return first, second, err
	}
	return runs[0], runs[1], nil
}

// onBids returns a job that runs a query on a file of NEXMark's bids.
func (b *bench) onBids(path, query string) job {
	return b.engine(b.script("standard", "schema"), "-e", query, "--source", "bid="+path)
}

// bidFiles returns the paths of the same bids in three forms.
func (b *bench) bidFiles(ctx context.Context, events int64) (plain, quoted, jsonl string, err error) {
	folders, err := b.auctionFolders(ctx, nexmark.Config{Schema: nexmark.Standard, Events: events})
	if err != nil {
		return "", "", "", err
	}
	plain = filepath.Join(folders[0], "bid.csv")
	folder, err := b.cached(fmt.Sprint("bids-", events), []byte(filepath.Base(folders[0])), func(folder string) error {
		_, err := b.measure(ctx, b.onBids(plain, "SELECT * FROM bid").with("--format", "jsonl"), filepath.Join(folder, "bid.jsonl"))
		return cmp.Or(err, quoteFields(plain, filepath.Join(folder, "bid.csv")))
	})
	return plain, filepath.Join(folder, "bid.csv"), filepath.Join(folder, "bid.jsonl"), err
}

// quoteFields copies a CSV file that has no NULL, putting every field in quotes.
func quoteFields(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	records, w := csv.NewReader(source), bufio.NewWriter(target)
	for {
		fields, err := records.Read()
		if errors.Is(err, io.EOF) {
			return cmp.Or(w.Flush(), target.Close())
		} else if err != nil {
			return cmp.Or(err, target.Close())
		}
		for i, field := range fields {
			fields[i] = `"` + strings.ReplaceAll(field, `"`, `""`) + `"`
		}
		fmt.Fprintln(w, strings.Join(fields, ","))
	}
}
