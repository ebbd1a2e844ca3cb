package main

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path/filepath"
	"time"

	"github.com/streamsql/streamsql/internal/connector/nexmark"
)

// slowSpell is how long a slow reader stays slow. It then takes the rest at once, so that it can be checked.
const slowSpell = 3 * time.Second

// backpressureSuite shows that output which is not being read does not pile up in memory.
func (b *bench) backpressureSuite(ctx context.Context) error {
	const mostRatio = 1.5
	events := b.scaled(2_000_000)
	folders, err := b.auctionFolders(ctx, nexmark.Config{Schema: nexmark.Standard, Events: events})
	if err != nil {
		return err
	}
	copying := b.onBids(filepath.Join(folders[0], "bid.csv"), "SELECT * FROM bid")
	printTable(fmt.Sprintf("The bids of %s events, from a file into a pipe.", count(events)),
		"The pipe's reader", "Output", "Peak RSS", "Against the fast reader (target)")
	var fast drained
	for i, reader := range []struct {
		name  string
		pause time.Duration
	}{
		{"is fast", 0},
		{fmt.Sprint("takes 64 KiB each 20 ms for ", slowSpell), 20 * time.Millisecond},
		{fmt.Sprint("takes nothing for ", slowSpell), slowSpell},
	} {
		got, err := b.drain(ctx, copying, reader.pause)
		if err != nil {
			return err
		}
		if i == 0 {
			fast = got
		}
		if got.bytes == 0 || got.checksum != fast.checksum {
			return fmt.Errorf("the reader that %s got no output, or not that of the fast one", reader.name)
		}
		printRow(reader.name, size(got.bytes), size(got.peakRSS), ratioOf(got.peakRSS, fast.peakRSS).atMost(mostRatio))
	}
	return nil
}

// drained is what a job wrote, and the memory that it took.
type drained struct {
	bytes, peakRSS int64
	checksum       uint32
}

// drain reads all of a job's output. For slowSpell it pauses before each read.
func (b *bench) drain(ctx context.Context, j job, pause time.Duration) (got drained, err error) {
	engine, err := b.start(ctx, j)
	if err != nil {
		return got, err
	}
	defer engine.stop()
	buffer := make([]byte, 64<<10)
	for start := time.Now(); ; {
		if time.Since(start) < slowSpell {
			time.Sleep(pause)
		}
		got.peakRSS = max(got.peakRSS, engine.peakRSS())
		n, err := engine.stdout.Read(buffer)
		got.bytes, got.checksum = got.bytes+int64(n), crc32.Update(got.checksum, crc32.IEEETable, buffer[:n])
		if errors.Is(err, io.EOF) {
			return got, engine.finish()
		} else if err != nil {
			return got, err
		}
	}
}
