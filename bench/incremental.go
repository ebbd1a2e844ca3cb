package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"
)

const (
	backfilledBids = `CREATE STREAM bid (auction INT, bidder INT, price INT, channel TEXT, url TEXT, date_time TIMESTAMP, extra TEXT)
  ORDER BY date_time LATENESS 0 SECONDS SOURCE 'nexmark:bid?events=%d' THEN '-';
`
	liveRate = 100_000 // rows a second
	// liveMark is in each row that a query gives for a live bid, and in none for an old one.
	liveMark = "987654987654"
)

// liveCheckpoints measures a query that has read much history, and goes on with a live feed.
func (b *bench) liveCheckpoints(ctx context.Context) error {
	const mostShare, longestPause, longestRestart = 5, 50 * time.Millisecond, time.Second
	span, every := b.scaledTime(20*time.Second), b.scaledTime(time.Second)
	printTable(fmt.Sprintf("Generated history, and then %s rows a second from a pipe for %v, with a checkpoint due every %v. A tenth of those rows are for old keys. "+
		"The cost is the CPU time beyond that of a run without `--state`, as a share of those seconds. A pause is the longest gap in the output, whatever its cause. "+
		"The run is then killed and resumed, with its files still in the system's cache.", count(liveRate), span, every),
		"Query", "State", "On disk", "Checkpoints", "Cost (target)", "Pause without", "Pause with (target)", "From the restart to the first row (target)")
	for _, c := range [][2]string{
		{"`DISTINCT`, with narrow keys", "SELECT DISTINCT auction, bidder, price FROM bid"},
		{"the last bids, with wide rows", "SELECT * FROM bid QUALIFY row_number() OVER (PARTITION BY auction, bidder ORDER BY date_time DESC) = 1"},
	} {
		query := func(events int64) job { return b.engine("-e", fmt.Sprintf(backfilledBids, events)+c[1], "--stats") }
		events := b.scaled(2_000_000)
		m, err := b.measure(ctx, query(events), os.DevNull)
		state, stateErr := stateBytes(m.stderr)
		if err = cmp.Or(err, stateErr); err != nil {
			return err
		}
		plain := query(pilot{events: events}.times(ratioOf(b.scaled(4<<30), state)))
		saving := plain.with("--state", b.scratchFile("state"), "--checkpoint-every", every.String())
		without, err := b.feed(ctx, plain, span)
		if err = cmp.Or(err, os.RemoveAll(b.scratchFile("state"))); err != nil {
			return err
		}
		with, err := b.feed(ctx, saving, span)
		if err != nil {
			return err
		}
		stored := folderSize(b.scratchFile("state"))
		resumed, err := b.feed(ctx, saving, 0)
		if err != nil {
			return err
		}
		share := 100 * ratioOf(with.cpu-without.cpu, span)
		printRow(c[0], size(without.state), size(stored), count(with.checkpoints), judged(fmt.Sprintf("%.1f%%", share), fmt.Sprint("≤ ", mostShare, "%"), share <= mostShare),
			duration(without.pause), judged(duration(with.pause), "≤ "+duration(longestPause), with.pause <= longestPause),
			judged(duration(resumed.toFirstRow), "≤ "+duration(longestRestart), resumed.toFirstRow <= longestRestart))
	}
	return nil
}

// fed is what a job has cost while it was fed.
type fed struct {
	toFirstRow, cpu, pause time.Duration
	checkpoints, state     int64
}

// feed gives a job one live bid, waits until it has given that and has nothing left to do, and then feeds it for a while. Only a job without state ends well.
func (b *bench) feed(ctx context.Context, j job, span time.Duration) (f fed, err error) {
	in, out, err := os.Pipe()
	if err != nil {
		return f, err
	}
	defer out.Close()
	start := time.Now()
	engine, err := b.startReading(ctx, j, in)
	if _ = in.Close(); err != nil {
		return f, err
	}
	defer engine.stop()
	bids := liveBids{random: rand.New(rand.NewPCG(1, 1)), count: start.UnixMicro() - 3600e6}
	if _, err := out.Write(bids.next(2)); err != nil {
		return f, err
	}
	if err := awaitBytes(engine.stdout, liveMark); err != nil {
		return f, fmt.Errorf("%q: %w", j, cmp.Or(engine.finish(), err))
	}
	if f.toFirstRow = time.Since(start); span == 0 {
		return f, nil
	}
	var pause atomic.Int64
	go noteGaps(engine.stdout, &pause)
	// Its checkpoints are small once three have followed the history, and its merges are done when it is idle.
	isSaving, newest := slices.Contains(j, "--state"), func() int64 { return newestCheckpoint(b.scratchFile("state")) }
	for cpu, first := -time.Hour, newest(); (isSaving && newest() < first+3 || engine.cpu()-cpu > span/200) && err == nil; time.Sleep(span / 10) {
		cpu = engine.cpu()
		_, err = out.Write(bids.next(1))
	}
	cpu, first := engine.cpu(), newest()
	start = time.Now()
	for sent := 0; time.Since(start) < span && err == nil; time.Sleep(time.Millisecond) {
		if sent < liveRate/50 {
			pause.Store(0)
		}
		due := int(time.Since(start).Seconds() * liveRate)
		_, err = out.Write(bids.next(due - sent))
		sent = due
	}
	f.cpu, f.pause, f.checkpoints = engine.cpu()-cpu, time.Duration(pause.Load()), newest()-first
	if err != nil || isSaving {
		return f, err
	}
	_ = out.Close()
	stats, _ := io.ReadAll(engine.stderr)
	f.state, err = stateBytes(string(stats))
	return f, err
}

type liveBids struct {
	random *rand.Rand
	count  int64
}

func (l *liveBids) next(rows int) (text []byte) {
	for range rows {
		l.count++
		key := l.count
		if l.count%10 == 0 {
			key -= l.random.Int64N(100 * liveRate)
		}
		text = fmt.Appendf(text, "%d,%d,%s,web,https://example.com/item,%s,%060d\n", key/16, key%16, liveMark, time.UnixMicro(l.count).UTC().Format("2006-01-02 15:04:05.000000"), l.count)
	}
	return text
}

func awaitBytes(r io.Reader, wanted string) error {
	for buffer, kept := make([]byte, 64<<10), 0; ; {
		n, err := r.Read(buffer[kept:])
		if bytes.Contains(buffer[:kept+n], []byte(wanted)) {
			return nil
		} else if err != nil {
			return errors.New("it gave no row for a live bid")
		}
		kept = copy(buffer, buffer[max(0, kept+n-len(wanted)):kept+n])
	}
}

func noteGaps(r io.Reader, longest *atomic.Int64) {
	for buffer, last := make([]byte, 64<<10), time.Now(); ; last = time.Now() {
		if _, err := r.Read(buffer); err != nil {
			return
		}
		longest.Store(max(longest.Load(), int64(time.Since(last))))
	}
}

// newestCheckpoint returns its number, or 0.
func newestCheckpoint(folder string) (number int64) {
	if paths, _ := filepath.Glob(filepath.Join(folder, "checkpoint-*")); len(paths) > 0 {
		_, _ = fmt.Sscanf(filepath.Base(slices.Max(paths)), "checkpoint-%d", &number)
	}
	return number
}

func folderSize(folder string) (total int64) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			total += info.Size()
		}
	}
	return total
}
