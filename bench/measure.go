package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// job is a program and its arguments.
type job []string

// engine returns the job `streamsql run` with these arguments.
func (b *bench) engine(args ...string) job {
	return job{b.scratchFile("streamsql"), "run"}.with(args...)
}

func (j job) with(args ...string) job { return slices.Concat(j, args) }

// reading rebinds each named stream or table to the file of that name in the folder.
func (j job) reading(folder string, names ...string) job {
	for _, name := range names {
		j = j.with("--source", name+"="+filepath.Join(folder, name+".csv"))
	}
	return j
}

// discarding makes the engine build and count its rows, but not spell them.
func (j job) discarding() job { return j.with("--sink", "stdout=discard:") }

// measurement is what one run of a job cost.
type measurement struct {
	wall, cpu time.Duration
	peakRSS   int64 // bytes
	stderr    string
}

// orBetter returns the faster of two runs, with the larger peak RSS. The zero measurement is no run.
func (m measurement) orBetter(next measurement) measurement {
	peak := max(m.peakRSS, next.peakRSS)
	if m.wall == 0 || next.wall < m.wall {
		m = next
	}
	m.peakRSS = peak
	return m
}

// measure runs a job once, with its standard output going to a file.
func (b *bench) measure(ctx context.Context, j job, output string) (measurement, error) {
	var stderr strings.Builder
	meter := exec.Command(b.scratchFile("meter"), job{b.timeout.String(), output}.with(j...)...)
	meter.Stderr = &stderr
	// The meter is never killed, as that would orphan the job. A terminal's interrupt reaches them both.
	if err := ctx.Err(); err != nil {
		return measurement{}, err
	}
	report, err := meter.Output()
	m := measurement{stderr: stderr.String()}
	if err == nil {
		_, err = fmt.Sscan(string(report), &m.wall, &m.cpu, &m.peakRSS)
	}
	if err != nil {
		return m, fmt.Errorf("%q: %w\n%s", j, err, m.stderr)
	}
	return m, nil
}

// race runs the jobs in turn, several times over, so that a slow spell of the machine falls on all alike.
// For each it returns the fastest run, with the largest peak RSS of any.
func (b *bench) race(ctx context.Context, repeats int, output string, jobs ...job) ([]measurement, error) {
	best := make([]measurement, len(jobs))
	for range repeats {
		for i, j := range jobs {
			m, err := b.measure(ctx, j, output)
			if err != nil {
				return nil, err
			}
			best[i] = best[i].orBetter(m)
		}
	}
	return best, nil
}

// answer runs a job and returns its standard output, which must be small.
func (b *bench) answer(ctx context.Context, j job) (string, error) {
	path := b.scratchFile("answer")
	_, runErr := b.measure(ctx, j, path)
	text, readErr := os.ReadFile(path)
	return string(text), cmp.Or(runErr, readErr)
}

// stateBytes reads the size of the state from what --stats prints.
func stateBytes(stats string) (int64, error) {
	before, _, found := strings.Cut(stats, " of state")
	bytes, err := readSize(before[strings.LastIndex(before, ";")+1:])
	if !found || err != nil {
		return 0, fmt.Errorf("found no size of state in %q", stats)
	}
	return bytes, nil
}

// readSize undoes size.
func readSize(text string) (int64, error) {
	var number float64
	var unit string
	_, err := fmt.Sscan(text, &number, &unit)
	power := slices.Index([]string{"bytes", "KiB", "MiB", "GiB", "TiB"}, unit)
	if err != nil || power < 0 {
		return 0, fmt.Errorf("%q is no size", text)
	}
	return int64(number * float64(int64(1)<<(10*power))), nil
}
