package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/pprof"
	"strings"

	"github.com/streamsql/streamsql/internal/app/cli"
	"github.com/streamsql/streamsql/internal/connector/nexmark"
)

// writeProfile renews the profile that the compiler optimises the command by, from many kinds of query run in this process.
func (b *bench) writeProfile(ctx context.Context) error {
	jobs, err := b.typicalJobs(ctx)
	if err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(b.root, "cmd", "streamsql", "default.pgo"))
	if err != nil {
		return err
	}
	err = pprof.StartCPUProfile(file)
	for i := 0; i < len(jobs) && err == nil; i++ {
		if status := cli.Main(ctx, jobs[i][1:], strings.NewReader(""), io.Discard, os.Stderr); status != 0 {
			err = fmt.Errorf("%.200q has failed", jobs[i][1:])
		}
	}
	pprof.StopCPUProfile()
	return cmp.Or(err, file.Close())
}

func (b *bench) typicalJobs(ctx context.Context) (jobs []job, _ error) {
	folders, folderErr := b.auctionFolders(ctx, b.standardData(), nexmark.Config{Schema: nexmark.StreamMill, Events: b.scaled(1_000_000)})
	_, quoted, jsonl, bidErr := b.bidFiles(ctx, b.standardData().Events)
	series, seriesErr := b.seriesFiles(grouped(b.scaled(3_000_000), fewGroups))
	if err := cmp.Or(folderErr, bidErr, seriesErr); err != nil {
		return nil, err
	}
	for _, q := range standardQueries() {
		jobs = append(jobs, b.standard(q, folders[0]).with("--final"), b.standard(q, folders[0]).discarding())
	}
	for _, path := range []string{quoted, jsonl} {
		jobs = append(jobs, b.onBids(path, "SELECT * FROM bid").with("--format", "jsonl"), b.onBids(path, "SELECT max(price) FROM bid [TUMBLE 1 SECOND]"))
	}
	for _, name := range []string{"q3", "q4"} {
		jobs = append(jobs, b.engine(b.script("streammill", name)).reading(folders[1], "person", "auction", "bid"))
	}
	for _, q := range append([]namedQuery{{runningName, runningAverage}, {finalName, finalAverage}}, patternQueries()...) {
		jobs = append(jobs, b.onSeries(series[0], q.text))
	}
	for _, c := range allTwins() {
		j, err := b.onScattered(b.scaled(c.rows), c.files, c.twin)
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, j.discarding())
	}
	return jobs, nil
}
