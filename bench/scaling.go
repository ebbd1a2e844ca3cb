package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/streamsql/streamsql/internal/connector/nexmark"
)

const (
	// mostTimeGrowth is how many times as long ten times the events may take.
	mostTimeGrowth = 13
	// mostFlatGrowth is how much memory may grow, over ten times the events, and still be called flat.
	mostFlatGrowth = 1.2
	// mostFlatRSS is what a query that keeps little or no state may take, at any size.
	mostFlatRSS = 100 << 20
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
	on                 func(folder string) job
	flatRSS, flatState bool
}

func (b *bench) scalingCases() []scalingCase {
	var cases []scalingCase
	for _, q := range b.queries {
		isWindowed := slices.Contains([]standardQuery{"q5", "q7", "q8", "q11"}, q)
		cases = append(cases, scalingCase{string(q), func(folder string) job { return b.standard(q, folder) }, isWindowed || q == "q1", isWindowed})
		if join, hasJoin := map[standardQuery]string{"q4": joinOfQ4, "q9": joinOfQ9}[q]; hasJoin {
			cases = append(cases, scalingCase{name: string(q) + "'s join", flatState: true, on: func(folder string) job {
				return b.engine(b.script("standard", "schema"), "-e", join).reading(folder, "auction", "bid")
			}})
		}
	}
	return cases
}

// warm reads the folders' files. The system may drop them from its cache at any time, and the disk is not to be timed.
func warm(folders []string) error {
	for _, folder := range folders {
		for _, name := range []string{"bid.csv", "auction.csv", "person.csv"} {
			if err := eachLine(filepath.Join(folder, name), func([]byte) {}); err != nil {
				return err
			}
		}
	}
	return nil
}

// scalingSuite runs each standard query on some events and on ten times as many.
func (b *bench) scalingSuite(ctx context.Context) error {
	small, large := b.standardData(), b.standardData()
	large.Events *= 10
	folders, err := b.auctionFolders(ctx, nexmark.Config{Schema: nexmark.Standard, Events: sampleEvents, Rate: 100}, small, large)
	if err != nil {
		return err
	}
	printTable("From CSV files to `discard:`; one run at each size. "+costsLegend,
		"Query", count(small.Events)+" events", count(large.Events)+" events",
		"Wall ratio (target)", "Peak RSS (target)", "RSS ratio (target)", "State", "State ratio (target)")
	var failures error
	for _, c := range b.scalingCases() {
		if err := warm(folders[1:]); err != nil {
			return err
		}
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
	before, stateBefore, err := b.measureState(ctx, c.on(small))
	if err != nil {
		return err
	}
	if need, free := 10*before.peakRSS, systemMemory("MemAvailable"); free > 0 && need > free*3/4 {
		printRow(c.name, before.String(), fmt.Sprintf("skipped: it may need %s, and %s is free", size(need), size(free)), "", "", "", size(stateBefore), "")
		return nil
	}
	after, stateAfter, err := b.measureState(ctx, c.on(large))
	if err != nil {
		return err
	}
	var peak string
	if most := max(before.peakRSS, after.peakRSS); c.flatRSS {
		peak = judged(size(most), "< "+size(mostFlatRSS), most > 0 && most < mostFlatRSS)
	}
	printRow(c.name, before.String(), after.String(), ratioOf(after.wall, before.wall).atMost(mostTimeGrowth),
		peak, growth(before.peakRSS, after.peakRSS, c.flatRSS),
		size(stateBefore)+" → "+size(stateAfter), growth(stateBefore, stateAfter, c.flatState))
	return nil
}

// measureState runs a job once, and also returns the most state that it kept.
func (b *bench) measureState(ctx context.Context, j job) (m measurement, state int64, err error) {
	if m, err = b.measure(ctx, j.discarding().with("--stats"), os.DevNull); err != nil {
		return m, 0, err
	}
	state, err = stateBytes(m.stderr)
	return m, state, err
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
