package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/streamsql/streamsql/internal/connector/nexmark"
)

// streamMillSuite measures Stream Mill's NEXMark queries, whose aggregates are written as if every
// statement scanned its tables.
func (b *bench) streamMillSuite(ctx context.Context) error {
	const mostQ4ToQ1, mostCrowdedRatio, mostQ4ToGo = 8, 2, 2
	queries, err := b.streamMillQueries()
	if err != nil {
		return err
	}
	events := b.scaled(1_000_000)
	folders, err := b.auctionFolders(ctx,
		nexmark.Config{Schema: nexmark.StreamMill, Events: sampleEvents},
		nexmark.Config{Schema: nexmark.StreamMill, Events: events},
		nexmark.Config{Schema: nexmark.StreamMill, Events: 10 * events},
		nexmark.Config{Schema: nexmark.StreamMill, Events: 10 * events, AuctionSpan: 100 * nexmark.DefaultAuctionSpan})
	if err != nil {
		return err
	}
	sample, small, large, crowded := folders[0], folders[1], folders[2], folders[3]
	engine := func(name, folder string) job {
		return queries[name].reading(folder, "person", "auction", "bid").with("--no-header")
	}
	byHand := func(folder string) job { return job{b.scratchFile("handq4"), folder} }

	for _, name := range []string{"q1", "q3"} {
		if err := b.agreeWithPlainRun(ctx, engine(name, sample)); err != nil {
			return err
		}
	}
	for _, folder := range []string{large, crowded} {
		if err := b.agree(ctx, engine("q4", folder), byHand(folder), verbatim); err != nil {
			return err
		}
	}
	runs, err := b.race(ctx, b.repeats, os.DevNull,
		engine("q3", small), engine("q3", large),
		engine("q4", small), engine("q4", large), engine("q4", crowded), byHand(large), engine("q1", large).discarding(), engine("q4", large).discarding())
	if err != nil {
		return err
	}
	smallQ3, q3, smallQ4, q4, crowdedQ4, goQ4 := runs[0], runs[1], runs[2], runs[3], runs[4], runs[5]

	printComparisons(fmt.Sprintf("From CSV files to CSV on the null device, over %s events unless the case says otherwise; best of %d.",
		count(10*events), b.repeats), "First", "Second")
	sizes := fmt.Sprintf(": %s events, then %s", count(events), count(10*events))
	printComparison("q3"+sizes, smallQ3, q3, mostTimeGrowth)
	printComparison("q4"+sizes, smallQ4, q4, mostTimeGrowth)
	printComparison("q1, then q4, both to `discard:`", runs[6], runs[7], mostQ4ToQ1)
	printComparison("q4, then with 100 times as many auctions open", q4, crowdedQ4, mostCrowdedRatio)
	printComparison("q4 as a Go program, then in streamsql", goQ4, q4, mostQ4ToGo)
	return nil
}

// streamMillQueries returns q1, q3 and q4, from the file -streammill or else from the checkout.
func (b *bench) streamMillQueries() (map[string]job, error) {
	queries := map[string]job{}
	for _, name := range []string{"q1", "q3", "q4"} {
		queries[name] = b.engine(b.script("streammill", name))
	}
	if b.streamMill == "" {
		return queries, nil
	}
	text, err := os.ReadFile(b.streamMill)
	if err != nil {
		return nil, err
	}
	parts := sections(string(text))
	for name := range queries {
		if parts["schema"] == "" || parts[name] == "" {
			return nil, fmt.Errorf("%s needs the sections schema, q1, q3 and q4, each after a line such as \"-- name: q1\"", b.streamMill)
		}
		path := b.scratchFile(name + ".sql")
		if err := os.WriteFile(path, []byte(parts["schema"]+"\n"+parts[name]), 0o666); err != nil {
			return nil, err
		}
		queries[name] = b.engine(path)
	}
	return queries, nil
}

// sections returns, by name, the text after each line "-- name: NAME". What precedes the first is dropped.
func sections(text string) map[string]string {
	parts, current := map[string]string{}, ""
	for line := range strings.Lines(text) {
		if name, isHeading := strings.CutPrefix(line, "-- name:"); isHeading {
			current = strings.TrimSpace(name)
		} else if current != "" {
			parts[current] += line
		}
	}
	return parts
}
