package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"

	"github.com/streamsql/streamsql/internal/connector/nexmark"
)

// sampleEvents is the size of the input on which a query is checked against a plain run of itself.
const sampleEvents = 3000

// cached returns a folder of the cache, which fill has written in this run or an earlier one.
// The folder's name has a checksum of the sample, so that a change to a generator makes new files.
func (b *bench) cached(name string, sample []byte, fill func(folder string) error) (string, error) {
	folder := filepath.Join(b.cache, fmt.Sprintf("%s-%08x", name, crc32.ChecksumIEEE(sample)))
	if _, err := os.Stat(folder); err == nil {
		return folder, nil
	}
	draft := b.scratchFile("draft")
	if err := cmp.Or(os.RemoveAll(draft), os.Mkdir(draft, 0o777)); err != nil {
		return "", err
	}
	if err := fill(draft); err != nil {
		return "", err
	}
	return folder, os.Rename(draft, folder)
}

// auctionFolders returns, for each configuration, a folder with the files that `gen nexmark` writes.
func (b *bench) auctionFolders(ctx context.Context, configs ...nexmark.Config) ([]string, error) {
	folders := make([]string, len(configs))
	for i, config := range configs {
		config.Seed = nexmark.DefaultSeed
		streams, err := nexmark.Streams(config)
		if err != nil {
			return nil, err
		}
		sample := fmt.Append(nil, config)
		for _, stream := range streams {
			start, err := io.ReadAll(io.LimitReader(stream.CSV(), 64<<10))
			if err != nil {
				return nil, err
			}
			sample = append(sample, start...)
		}
		folders[i], err = b.cached(fmt.Sprint(config.Schema, "-", config.Events), sample, func(folder string) error {
			return nexmark.WriteFiles(ctx, folder, config)
		})
		if err != nil {
			return nil, err
		}
	}
	return folders, nil
}

// seriesSchema declares the stream that a series fills.
const seriesSchema = "CREATE STREAM series (t INT, k INT, v INT) ORDER BY t MILLISECONDS SOURCE '-';\n"

// series is a stream of three integers, so narrow that reading it hides little of a query's own cost.
type series struct {
	rows        int64
	keys        int64 // which take turns
	rowsPerTick int64
	gap         int64 // milliseconds with no rows, after the first half
}

func (s series) time(row int64) int64 {
	if row >= s.rows/2 {
		return row/s.rowsPerTick + s.gap
	}
	return row / s.rowsPerTick
}

// seriesValue climbs and falls, with some noise, for longer than any window. So the row that leaves a
// window is often its least or greatest, which is the hard case for min and max.
func seriesValue(row int64) int64 {
	const slope = 25_000
	phase := row % (2 * slope)
	return 10*min(phase, 2*slope-phase) + row*7919%13
}

func (s series) appendRow(text []byte, row int64) []byte {
	return fmt.Appendf(text, "%d,%d,%d\n", s.time(row), row%s.keys, seriesValue(row))
}

// seriesFiles returns the path of a CSV file for each series.
func (b *bench) seriesFiles(all ...series) ([]string, error) {
	const name = "series.csv"
	paths := make([]string, len(all))
	for i, s := range all {
		sample := fmt.Append(nil, s)
		for row := int64(0); row < s.rows; row += s.rows/100 + 1 {
			sample = s.appendRow(sample, row)
		}
		folder, err := b.cached(fmt.Sprint("series-", s.rows), sample, func(folder string) error {
			return s.write(filepath.Join(folder, name))
		})
		if err != nil {
			return nil, err
		}
		paths[i] = filepath.Join(folder, name)
	}
	return paths, nil
}

func (s series) write(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(file)
	_, err = w.WriteString("t,k,v\n")
	for row := int64(0); row < s.rows && err == nil; row++ {
		_, err = w.Write(s.appendRow(w.AvailableBuffer(), row))
	}
	return cmp.Or(err, w.Flush(), file.Close())
}

// onSeries returns a job that runs a query on a series' file.
func (b *bench) onSeries(path, query string) job {
	return b.engine("-e", seriesSchema+query, "--source", "series="+path, "--no-header")
}
