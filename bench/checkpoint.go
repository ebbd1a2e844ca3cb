package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// checkpointSuite measures what checkpoints cost a run, and how long it takes to resume from a large one.
func (b *bench) checkpointSuite(ctx context.Context) error {
	if err := b.checkpointCosts(ctx); err != nil {
		return err
	}
	if err := b.liveCheckpoints(ctx); err != nil {
		return err
	}
	printTable("A run into a pipe is interrupted, and then resumed. Its checkpoint is still in the system's cache.",
		"State", "In memory", "On disk", "From the interrupt to the exit", "From the restart to the first row")
	for _, c := range []struct {
		name  string
		query job
	}{
		{"the wide rows of q20's join", b.engine(b.script("standard", "q20"))},
		{"the narrow keys of a `DISTINCT`", b.engine(b.script("standard", "schema"), "-e", "SELECT DISTINCT auction, bidder, price FROM bid")},
	} {
		if err := b.timeResume(ctx, c.name, c.query); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	return nil
}

// generating makes a job's streams generate their rows, since files of so many would not fit the cache.
func (j job) generating(events int64) job {
	for _, name := range []string{"person", "auction", "bid"} {
		j = j.with("--source", fmt.Sprintf("%s=nexmark:%[1]s?events=%d", name, events))
	}
	return j.with("--stats")
}

// pilot is a short run, from which the size of a long one is worked out.
type pilot struct {
	events, state int64
	wall          time.Duration
}

func (b *bench) pilot(ctx context.Context, query job) (p pilot, err error) {
	p.events = b.scaled(2_000_000)
	m, err := b.measure(ctx, query.generating(p.events), os.DevNull)
	if err != nil {
		return p, err
	}
	p.wall = m.wall
	p.state, err = stateBytes(m.stderr)
	return p, err
}

// times returns so many times the pilot's events, in whole thousands.
func (p pilot) times(factor ratio) int64 { return max(int64(ratio(p.events)*factor)/1000, 1) * 1000 }

// withNewState makes a job keep checkpoints in an empty folder. Their interval is scaled as the input is.
func (b *bench) withNewState(j job) (job, error) {
	if j = j.with("--state", b.scratchFile("state")); b.scale != 1 {
		j = j.with("--checkpoint-every", b.scaledTime(10*time.Second).String())
	}
	return j, os.RemoveAll(b.scratchFile("state"))
}

func (b *bench) scaledTime(d time.Duration) time.Duration { return time.Duration(float64(d) * b.scale) }

func (b *bench) checkpointCosts(ctx context.Context) error {
	const mostRatio, span = 1.1, 22 * time.Second // two intervals
	printTable(fmt.Sprintf("From generated events to CSV on the null device, with a checkpoint every %v and one at the end; one run each. %s",
		b.scaledTime(10*time.Second), costsLegend),
		"Query", "Events", "State", "Without", "With", "Checkpoints", "Longest pause", "CPU ratio", "Wall ratio (target)")
	for _, q := range []standardQuery{"q5", "q9", "q20"} {
		if !slices.Contains(b.queries, q) {
			continue
		}
		query := b.engine(b.script("standard", string(q)))
		p, err := b.pilot(ctx, query)
		if err != nil {
			return err
		}
		events := p.times(ratioOf(b.scaledTime(span), p.wall))
		if memory := systemMemory("MemAvailable"); memory > 0 { // The state of q9 and q20 grows with their input.
			events = min(events, p.times(ratioOf(memory/4, p.state)))
		}
		saving, err := b.withNewState(query.generating(events))
		if err != nil {
			return err
		}
		runs, err := b.race(ctx, 1, os.DevNull, query.generating(events), saving)
		if err != nil {
			return err
		}
		without, with := runs[0], runs[1]
		if want := rowCounts(without.stderr); want == "" || rowCounts(with.stderr) != want {
			return fmt.Errorf("%s: the counts of rows differ:\n%s\n%s", q, without.stderr, with.stderr)
		}
		taken, pause, err := checkpointStats(with.stderr)
		state, stateErr := stateBytes(with.stderr)
		if err = cmp.Or(err, stateErr); err != nil {
			return err
		}
		verdict := ratioOf(with.wall, without.wall).atMost(mostRatio)
		if taken < 2 {
			verdict = "**too short for a checkpoint before the end**"
		}
		printRow(string(q), count(events), size(state), without.String(), with.String(), count(taken), duration(pause), ratioOf(with.cpu, without.cpu).String(), verdict)
	}
	return nil
}

var (
	rowCountPattern   = regexp.MustCompile(`(?m)^(read|wrote) \d+ rows`)
	checkpointPattern = regexp.MustCompile(`checkpoints taken: (\d+); the longest pause was (\S+) s`)
)

// rowCounts returns the numbers of rows read and written, as --stats words them.
func rowCounts(stats string) string {
	return strings.Join(rowCountPattern.FindAllString(stats, -1), ", ")
}

// checkpointStats reads the number of checkpoints and the longest pause from what --stats prints.
func checkpointStats(stats string) (taken int64, pause time.Duration, err error) {
	found := checkpointPattern.FindStringSubmatch(stats)
	if found == nil {
		return 0, 0, fmt.Errorf("found no count of checkpoints in %q", stats)
	}
	taken, err = strconv.ParseInt(found[1], 10, 64)
	pause, pauseErr := time.ParseDuration(found[2] + "s")
	return taken, pause, cmp.Or(err, pauseErr)
}

// timeResume interrupts a query whose state has grown to 1 GB, and resumes it. The two runs together must
// write what one writes alone.
func (b *bench) timeResume(ctx context.Context, name string, query job) error {
	p, err := b.pilot(ctx, query)
	if err != nil {
		return err
	}
	const extra = 1.2 // leaves rows for the resumed run
	query = query.generating(p.times(extra * ratioOf(b.scaled(1<<30), p.state)))
	var want, got tally
	if _, err := b.runLeg(ctx, query, &want, 0); err != nil {
		return err
	}
	if query, err = b.withNewState(query); err != nil {
		return err
	}
	first, err := b.runLeg(ctx, query, &got, int64(float64(want.lines)/extra))
	if err != nil {
		return err
	}
	state, err := stateBytes(first.stderr)
	if err != nil {
		return err
	}
	stored := folderSize(b.scratchFile("state"))
	second, err := b.runLeg(ctx, query, &got, 0)
	if err != nil {
		return err
	}
	if got != want {
		return fmt.Errorf("the interrupted and the resumed run wrote %+v, but one left alone %+v", got, want)
	}
	printRow(name, size(state), size(stored), duration(first.toExit), duration(second.toFirstRow))
	return nil
}

// tally sums up the output of one run, or of several.
type tally struct {
	lines    int64
	checksum uint32
}

// leg is one run of a job that may take several.
type leg struct {
	toFirstRow time.Duration // from its start
	toExit     time.Duration // from its interrupt
	stderr     string
}

// runLeg adds a job's output to a tally, and interrupts it once that has the given number of lines, unless it is 0.
func (b *bench) runLeg(ctx context.Context, j job, output *tally, lines int64) (l leg, err error) {
	start := time.Now()
	engine, err := b.start(ctx, j)
	if err != nil {
		return l, err
	}
	defer engine.stop()
	var interrupted time.Time
	for buffer := make([]byte, 64<<10); err == nil; {
		var n int
		if n, err = engine.stdout.Read(buffer); n > 0 && l.toFirstRow == 0 {
			l.toFirstRow = time.Since(start)
		}
		output.lines += int64(bytes.Count(buffer[:n], []byte("\n")))
		output.checksum = crc32.Update(output.checksum, crc32.IEEETable, buffer[:n])
		if lines > 0 && output.lines >= lines && interrupted.IsZero() {
			interrupted, err = time.Now(), cmp.Or(err, engine.Process.Signal(os.Interrupt))
		}
	}
	if !errors.Is(err, io.EOF) {
		return l, err
	}
	messages, _ := io.ReadAll(engine.stderr)
	_ = engine.Wait() // The status tells.
	wanted := 0
	if l.stderr = string(messages); lines > 0 {
		wanted, l.toExit = 130, time.Since(interrupted)
	}
	if status := engine.ProcessState.ExitCode(); status != wanted || l.toFirstRow == 0 {
		return l, fmt.Errorf("%q: want rows and the status %d, got the status %d; -scale may be too low\n%s", j, wanted, status, messages)
	}
	return l, nil
}
