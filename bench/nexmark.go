package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// peer is another engine, ready to race on the standard queries.
type peer struct {
	name, version string
	task          string // what both engines are timed at
	caveat        string // how the peer's figures differ from streamsql's
	race          func(context.Context, standardQuery) (heat, error)
	stop          func() // nil if there is nothing to stop

	// The targets for streamsql's speed-up: in geometric mean, and on every query.
	leastMean, leastEach float64
}

// heatRepeats is how often each engine runs a query. Flink runs it twice, so the others get no more tries.
func (b *bench) heatRepeats() int { return min(b.repeats, 2) }

// nexmarkSuite races each peer on the standard queries.
func (b *bench) nexmarkSuite(ctx context.Context) error {
	folders, err := b.auctionFolders(ctx, b.standardSample(), b.standardData())
	if err != nil {
		return err
	}
	var charts []chart
	var failures error
	for _, name := range b.peers {
		var p peer
		if name == "flink" {
			p, err = b.flinkPeer(ctx, folders[0], folders[1])
		} else {
			p, err = b.duckDBPeer(ctx, folders[1])
		}
		if err != nil {
			return errors.Join(failures, err)
		}
		heats, err := b.racePeer(ctx, p)
		if failures = errors.Join(failures, err); len(heats) > 0 {
			charts = append(charts, chart{p, heats})
		}
	}
	if len(charts) == 0 {
		return failures
	}
	for _, c := range charts {
		fmt.Printf("\n```text\n%s```\n", c.text()) // The page has the picture instead.
	}
	return errors.Join(failures, b.savePicture("nexmark.svg", "Wall time, CPU time and peak memory of each query", picture(charts), failures == nil))
}

// racePeer prints a peer's table, and returns the heats that were run. One query's failure does not cost the
// others' figures, but there is then no mean.
func (b *bench) racePeer(ctx context.Context, p peer) (heats []heat, failures error) {
	if p.stop != nil {
		defer p.stop()
	}
	printTable(strings.TrimSpace(fmt.Sprintf("Against %s %s: %s, over %s events; best of %d. %s %s",
		p.name, p.version, p.task, count(b.standardData().Events), b.heatRepeats(), costsLegend, p.caveat)),
		"Query", p.name, "streamsql", "Memory ratio", "CPU speed-up", "Wall speed-up (target)")
	var excuses []string
	for _, q := range b.queries {
		switch h, err := p.race(ctx, q); {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err != nil:
			printRow(string(q), "", "", "", "", "**failed**")
			failures = errors.Join(failures, fmt.Errorf("%s against %s: %w", q, p.name, err))
		case h.excuse != "":
			excuses = append(excuses, fmt.Sprintf("%s is left out. %s", q, h.excuse))
		default:
			heats = append(heats, h)
			printHeat(string(q), h, p.leastEach)
		}
	}
	if failures == nil && len(heats) > 0 {
		printHeat(meanLabel(heats), meanHeat(heats), p.leastMean)
		worst := slices.MinFunc(heats, func(a, b heat) int { return cmp.Compare(a.ratio(wallTime), b.ratio(wallTime)) })
		printRow(fmt.Sprintf("**Worst, %s**", worst.query), "", "", "", "", worst.ratio(wallTime).atLeast(p.leastEach))
	}
	for _, excuse := range excuses {
		printParagraph(excuse)
	}
	return heats, failures
}

func printHeat(label string, h heat, leastSpeedup float64) {
	printRow(label, h.theirs.String()+h.setting, h.ours.String(),
		h.ratio(peakMemory).String(), h.ratio(cpuTime).String(), h.ratio(wallTime).atLeast(leastSpeedup))
}
