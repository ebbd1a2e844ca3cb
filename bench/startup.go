package main

import (
	"context"
	"fmt"
	"os"
	"strings"
)

const oneRowStream = `
CREATE STREAM s (t INT, v INT) ORDER BY t;
INSERT INTO s VALUES (1, 42);
SELECT v FROM s;`

// startupSuite compares runs that have next to nothing to do with an empty Go program.
func (b *bench) startupSuite(ctx context.Context) error {
	const mostRatio = 3
	repeats := 30 * b.repeats // Runs this short are cheap, and noisy.
	printComparisons(fmt.Sprintf("From the start of a process to its end; best of %d.", repeats), "Empty Go program", "streamsql")
	for _, c := range []struct {
		name string
		job  job
		want string // a part of the output
	}{
		{"`version`", job{b.scratchFile("streamsql"), "version"}, "streamsql"},
		{"`run -e 'SELECT 1'`", b.engine("-e", "SELECT 1"), "\n1\n"},
		{"a stream of one row", b.engine("-e", oneRowStream), "v\n42\n"},
	} {
		if got, err := b.answer(ctx, c.job); err != nil {
			return err
		} else if !strings.Contains(got, c.want) {
			return fmt.Errorf("%s wrote %q, which lacks %q", c.name, got, c.want)
		}
		runs, err := b.race(ctx, repeats, os.DevNull, job{b.scratchFile("empty")}, c.job)
		if err != nil {
			return err
		}
		printComparison(c.name, runs[0], runs[1], mostRatio)
	}
	return nil
}
