package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/streamsql/streamsql/internal/nexmark"
)

const (
	// mostTimeGrowth is how many times as long ten times the events may take.
	mostTimeGrowth = 13
	// mostFlatGrowth is how much memory may grow, over ten times the events, and still be called flat.
	mostFlatGrowth = 1.5
)

// The answers of q4 and q9 have a row for each auction, so only their join can be flat. These are the
// joins alone, with the columns that each query takes from them.
const (
	bidsWhileOpen = " FROM auction a JOIN bid b ON b.auction = a.id AND b.date_time BETWEEN a.date_time AND a.expires"
	joinOfQ4      = "SELECT a.id, a.category, b.price" + bidsWhileOpen
	joinOfQ9      = "SELECT a.*, b.bidder, b.price, b.date_time AS bid_time, b.extra AS bid_extra" + bidsWhileOpen
)

type scalingCase struct {
	name               string
	job                job
	flatRSS, flatState bool
}

func (b *bench) scalingCases() []scalingCase {
	var cases []scalingCase
	for number := range 23 {
		name := fmt.Sprint("q", number)
		isFlat := slices.Contains([]int{5, 7, 8, 11}, number)
		cases = append(cases, scalingCase{name, b.engine(b.script("standard", name)), isFlat, isFlat})
	}
	schema := b.engine(b.script("standard", "schema"))
	return append(cases,
		scalingCase{name: "q4's join", job: schema.with("-e", joinOfQ4), flatState: true},
		scalingCase{name: "q9's join", job: schema.with("-e", joinOfQ9), flatState: true})
}

func (c scalingCase) on(folder string) job {
	j := c.job.reading(folder, "person", "auction", "bid")
	switch c.name {
	case "q12":
		return j.with("--source", "arriving="+folder+"/bid.csv")
	case "q13":
		return j.reading(folder, "side")
	}
	return j
}

// scalingSuite runs each standard query on some events and on ten times as many.
func (b *bench) scalingSuite(ctx context.Context) error {
	events := b.scaled(500_000)
	folders, err := b.auctionFolders(ctx,
		nexmark.Config{Schema: nexmark.Standard, Events: sampleEvents, Rate: 100},
		nexmark.Config{Schema: nexmark.Standard, Events: events},
		nexmark.Config{Schema: nexmark.Standard, Events: 10 * events})
	if err != nil {
		return err
	}
	printTable(fmt.Sprintf("From CSV files to `discard:`; best of %d at the small size, and one run at the large. %s", b.repeats, costsLegend),
		"Query", count(events)+" events", count(10*events)+" events", "Wall ratio (target)", "RSS ratio (target)", "State", "State ratio (target)")
	var failures error
	for _, c := range b.scalingCases() {
		// The suite is long, so one query's failure does not cost the others' figures.
		failures = errors.Join(failures, b.measureGrowth(ctx, c, folders[0], folders[1], folders[2]))
	}
	return failures
}

func (b *bench) measureGrowth(ctx context.Context, c scalingCase, sample, small, large string) error {
	// Only the final answer is compared, because q12's changes depend on the clock.
	if err := b.agreeWithPlainRun(ctx, c.on(sample).with("--final")); err != nil {
		return err
	}
	runs, err := b.race(ctx, b.repeats, os.DevNull, c.on(small).discarding().with("--stats"))
	if err != nil {
		return err
	}
	before := runs[0]
	after, err := b.measure(ctx, c.on(large).discarding().with("--stats"), os.DevNull)
	if err != nil {
		return err
	}
	stateBefore, beforeErr := stateBytes(before.stderr)
	stateAfter, afterErr := stateBytes(after.stderr)
	if err := cmp.Or(beforeErr, afterErr); err != nil {
		return err
	}
	printRow(c.name, before.String(), after.String(), ratioOf(after.wall, before.wall).atMost(mostTimeGrowth),
		growth(before.peakRSS, after.peakRSS, c.flatRSS),
		size(stateBefore)+" → "+size(stateAfter), growth(stateBefore, stateAfter, c.flatState))
	return nil
}

func growth(before, after int64, mustBeFlat bool) string {
	switch {
	case mustBeFlat:
		return ratioOf(after, before).atMost(mostFlatGrowth)
	case before == 0:
		return ""
	}
	return ratioOf(after, before).String()
}
