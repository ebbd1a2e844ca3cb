package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/streamsql/streamsql/internal/connector/linearroad"
)

// roadMinutes is how many of the last minutes are run. The first fills the road, and the fourth is the first with alerts.
const roadMinutes = 4

const roadSeconds = 60 * roadMinutes

// linearRoadSuite estimates the L-rating from the time that each second of the peak takes.
func (b *bench) linearRoadSuite(ctx context.Context) error {
	const target = 500
	printTable(fmt.Sprintf("The last %d minutes, as CSV through pipes; one run each. The last three columns are estimates.", roadMinutes),
		"Expressways run", "Answers checked", "Reports a second", "Median second", "Slowest second", "Peak RSS",
		"Expressways by throughput alone", "L-rating (target)", "RSS at that rating")
	for _, full := range []float64{6, 24} {
		expressways := max(int(full*b.scale), 1)
		run, err := b.checkedRoadRun(ctx, expressways)
		if err != nil {
			return err
		}
		sustained, rating := run.sustained(), run.rating()
		costs := slices.Sorted(slices.Values(run.costs))
		printRow(fmt.Sprint(expressways), count(run.answers), count(int64(sustained*linearroad.PeakRate)),
			duration(costs[len(costs)/2]), duration(costs[len(costs)-1]), size(run.peakRSS), fmt.Sprint(int(sustained)),
			judged(fmt.Sprint(rating), fmt.Sprint("≥ ", target), rating >= target), size(run.peakRSS*int64(rating)/int64(expressways)))
	}
	return nil
}

// roadRun is what a run in lockstep showed.
type roadRun struct {
	expressways      int
	costs            []time.Duration // of each second: from the start of its input to the last answer of the second before
	answers, peakRSS int64
}

// sustained is the number of expressways at which the seconds would take a second on average.
func (r roadRun) sustained() float64 {
	var total time.Duration
	for _, cost := range r.costs {
		total += cost
	}
	return float64(r.expressways*len(r.costs)) / total.Seconds()
}

// rating is the most expressways that are sustained with every answer in time, if costs grow in proportion to them.
func (r roadRun) rating() int {
	const deadline = 5 * time.Second
	expressways := int(r.sustained())
	for expressways > 0 && r.longestResponse(expressways) > deadline {
		expressways--
	}
	return expressways
}

// longestResponse plays the costs through a queue in real time. The answers to a second's reports need the
// next second's input, so they wait a second for that, and then for the backlog.
func (r roadRun) longestResponse(expressways int) time.Duration {
	var backlog, most time.Duration
	for _, cost := range r.costs {
		backlog = max(backlog-time.Second, 0) + cost*time.Duration(expressways)/time.Duration(r.expressways)
		most = max(most, backlog)
	}
	return time.Second + most
}

// checkedRoadRun times the script on new files, and fails unless its answers are those of the Go program.
func (b *bench) checkedRoadRun(ctx context.Context, expressways int) (roadRun, error) {
	folder := b.scratchFile("road")
	defer os.RemoveAll(folder)
	input, got, want := filepath.Join(folder, "input.csv"), filepath.Join(folder, "streamsql.csv"), filepath.Join(folder, "handroad.csv")
	config := linearroad.Config{Expressways: expressways, Skip: linearroad.Minutes - roadMinutes, Seed: linearroad.DefaultSeed}
	if err := linearroad.WriteFiles(ctx, folder, config); err != nil {
		return roadRun{}, err
	}
	if _, err := b.measure(ctx, job{b.scratchFile("handroad"), folder}, want); err != nil {
		return roadRun{}, err
	}
	script := filepath.Join(b.root, "testdata", "linearroad", "linearroad.sql")
	run, err := b.lockstep(ctx, b.engine(script, "--no-header", "--source", "input=-").reading(folder, "toll_history"), input, want, got)
	run.expressways = expressways
	if err != nil {
		return run, err
	}
	return run, sameRows(got, want)
}

// lockstep sends a job a second of its input, waits for as many answers to the second before as the file want has, and
// goes on at once. It writes the answers to the file got. The first minute is not timed.
func (b *bench) lockstep(ctx context.Context, j job, input, want, got string) (run roadRun, err error) {
	var lengths, due [roadSeconds]int64
	if err := cmp.Or(
		eachRoadLineOf(input, func(second int, line []byte) { lengths[second] += int64(len(line)) + 1 }),
		eachRoadLineOf(want, func(second int, _ []byte) { due[second]++; run.answers++ }),
	); err != nil {
		return run, err
	}
	rows, rowsErr := os.Open(input)
	answers, answersErr := os.Create(got)
	stdin, feed, pipeErr := os.Pipe()
	if err := cmp.Or(rowsErr, answersErr, pipeErr); err != nil {
		return run, err
	}
	defer rows.Close()
	defer answers.Close()
	defer feed.Close()
	engine, err := b.startReading(ctx, j, stdin)
	if err := cmp.Or(err, stdin.Close()); err != nil {
		return run, err
	}
	defer engine.stop()

	answered, readErr := make(chan bool, roadSeconds), make(chan error, 1)
	go func() {
		defer close(answered)
		readErr <- eachRoadLine(io.TeeReader(engine.stdout, answers), func(second int, _ []byte) {
			if due[second]--; due[second] == 0 {
				answered <- true
			}
		})
	}()
	for second, length := range lengths {
		start := time.Now()
		if _, err := io.CopyN(feed, rows, length); err != nil || second > 0 && !<-answered {
			return run, fmt.Errorf("answers were still due at second %d: %w", second, cmp.Or(engine.finish(), err, io.ErrUnexpectedEOF))
		}
		if second >= 60 {
			run.costs = append(run.costs, time.Since(start))
		}
	}
	run.peakRSS = engine.peakRSS()
	return run, cmp.Or(feed.Close(), <-readErr, engine.finish())
}

// eachRoadLine calls take with each line of the input or of the answers, and the second of the run that its second field
// names. A header counts as part of the first.
func eachRoadLine(from io.Reader, take func(second int, line []byte)) error {
	lines := bufio.NewScanner(from)
	for lines.Buffer(make([]byte, 64<<10), 0); lines.Scan(); {
		_, rest, _ := bytes.Cut(lines.Bytes(), []byte(","))
		field, _, _ := bytes.Cut(rest, []byte(","))
		second := 0
		if string(field) != "time" {
			stamp, err := strconv.Atoi(string(field))
			if second = stamp - (60*linearroad.Minutes - roadSeconds); err != nil || second < 0 || second >= roadSeconds {
				return fmt.Errorf("the line %q has no time within the run", lines.Text())
			}
		}
		take(second, lines.Bytes())
	}
	return lines.Err()
}

func eachRoadLineOf(path string, take func(second int, line []byte)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return eachRoadLine(file, take)
}
