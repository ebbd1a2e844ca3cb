package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"time"

	"github.com/streamsql/streamsql/internal/connector/nexmark"
)

// beamSuite races Beam's Prism runner against the local engine, and then grows the state of a job on it.
func (b *bench) beamSuite(ctx context.Context) error {
	if err := b.compile(ctx, "beam", "./cmd/streamsql-beam"); err != nil {
		return err
	}
	if err := b.beamRates(ctx); err != nil {
		return err
	}
	return b.beamGrowth(ctx)
}

// onPrism returns the same job for streamsql-beam.
func (b *bench) onPrism(local job) job {
	return job{b.scratchFile("streamsql-beam")}.with(local[1:]...).with("--runner", "prism", "--stats")
}

func (b *bench) beamRates(ctx context.Context) error {
	folders, err := b.auctionFolders(ctx, b.standardData())
	if err != nil {
		return err
	}
	events := b.standardData().Events
	printTable(fmt.Sprintf("The continuous query over %s events with 16 key groups, from CSV files to CSV on the null device; best of %d. %s", count(events), b.repeats, costsLegend),
		"Query", "Local", "On Prism", "Million events a second, local", "On Prism", "Wall ratio", "Bytes shuffled an event", "CPU time an event on Prism")
	for _, q := range []standardQuery{"q1", "q5", "q8"} {
		local := b.standard(q, folders[0])
		if err := b.agree(ctx, local.with("--timestamps"), b.onPrism(local.with("--timestamps")), verbatim); err != nil {
			return err
		}
		runs, err := b.race(ctx, b.repeats, os.DevNull, local, b.onPrism(local))
		if err != nil {
			return err
		}
		stages, err := stageStats(runs[1].stderr)
		if err != nil {
			return err
		}
		var sent int64
		for _, s := range stages {
			sent += s.sent
		}
		rate := func(m measurement) string { return fmt.Sprintf("%.2f", float64(events)/m.wall.Seconds()/1e6) }
		printRow(string(q), runs[0].String(), runs[1].String(), rate(runs[0]), rate(runs[1]), ratioOf(runs[1].wall, runs[0].wall).String(),
			fmt.Sprintf("%.1f", float64(sent)/float64(events)), fmt.Sprintf("%.2f µs", runs[1].cpu.Seconds()*1e6/float64(events)))
	}
	return nil
}

func (b *bench) beamGrowth(ctx context.Context) error {
	const mostGrowth = 1.5
	small := nexmark.Config{Schema: nexmark.Standard, Events: b.scaled(400_000)}
	large := nexmark.Config{Schema: nexmark.Standard, Events: 11 * small.Events} // State grows a little more slowly.
	folders, err := b.auctionFolders(ctx, small, large)
	if err != nil {
		return err
	}
	alone := func(folder string) job { return b.onPrism(b.standard("q20", folder)).with("--key-groups", "1") }
	if err := b.agree(ctx, b.standard("q20", folders[0]), alone(folders[0]), verbatim); err != nil {
		return err
	}
	runs, err := b.race(ctx, b.repeats, os.DevNull, alone(folders[0]).discarding(), alone(folders[1]).discarding())
	if err != nil {
		return err
	}
	printTable(fmt.Sprintf("The join of q20 on Prism, in one key group, to a sink that discards; best of %d. A round is one firing of its timer, with the parcels that it takes.", b.repeats),
		"Events", "State", "Rounds", "Time a round", "State written a round", "State read a round")
	var states, times, written [2]int64
	for i, config := range []nexmark.Config{small, large} {
		local, err := b.measure(ctx, b.standard("q20", folders[i]).discarding().with("--stats"), os.DevNull)
		if err == nil {
			states[i], err = stateBytes(local.stderr)
		}
		if err != nil {
			return err
		}
		stages, err := stageStats(runs[i].stderr)
		if err != nil {
			return err
		}
		join := stages[len(stages)-1]
		times[i], written[i] = int64(join.time)/join.rounds, join.written/join.rounds
		printRow(count(config.Events), size(states[i]), count(join.rounds), duration(time.Duration(times[i])), size(written[i]), size(join.read/join.rounds))
	}
	printRow("**Growth (target)**", ratioOf(states[1], states[0]).String(), "", ratioOf(times[1], times[0]).atMost(mostGrowth), ratioOf(written[1], written[0]).atMost(mostGrowth), "")
	return nil
}

// stage is a line of what streamsql-beam --stats prints.
type stage struct {
	rounds              int64
	time                time.Duration
	sent, written, read int64
}

var stageLine = regexp.MustCompile(`(?m)^\d+ +([1-9]\d*) +(\S+) s +(\S+ \w+) +(\S+ \w+) +(\S+ \w+)$`)

func stageStats(stats string) (stages []stage, err error) {
	for _, match := range stageLine.FindAllStringSubmatch(stats, -1) {
		var s stage
		var errs [5]error
		s.rounds, errs[0] = strconv.ParseInt(match[1], 10, 64)
		s.time, errs[1] = time.ParseDuration(match[2] + "s")
		for i, bytes := range []*int64{&s.sent, &s.written, &s.read} {
			*bytes, errs[2+i] = readSize(match[3+i])
		}
		if err := errors.Join(errs[:]...); err != nil {
			return nil, err
		}
		stages = append(stages, s)
	}
	if len(stages) == 0 {
		return nil, fmt.Errorf("found no stage in %q", stats)
	}
	return stages, nil
}
