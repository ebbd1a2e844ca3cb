package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"
)

// refusedUnderCap is a shell script that runs its arguments with 1 GiB for their data, and succeeds if they
// end with status 1. A Go program that runs out of memory or stack ends with 2.
const refusedUnderCap = `ulimit -d 1048576 && { "$@"; test $? = 1; }`

// limitsSuite checks that input beyond a limit is refused quickly, in little memory, and by name.
func (b *bench) limitsSuite(ctx context.Context) error {
	const slowest, mostRSS = 2 * time.Second, 400 << 20
	const reading = "CREATE STREAM s (a TEXT) SOURCE 'input' WITH (format = '%s'); SELECT a FROM s"
	nested := func(opening, core, closing string, depth int) string {
		return strings.Repeat(opening, depth) + core + strings.Repeat(closing, depth)
	}
	printTable(fmt.Sprintf("Input beyond a limit, under `ulimit -d` of 1 GiB and at any -scale; best of %d.", b.repeats),
		"Input", "The error names", "Wall time (target)", "Peak RSS (target)")
	for _, c := range []struct{ name, script, input, limit string }{
		{"300,000 parentheses", "SELECT " + nested("(", "1", ")", 300_000), "", "limit of 200"},
		{"500,000 `NOT`s", "SELECT " + nested("NOT ", "true", "", 500_000), "", "limit of 200"},
		{"a record of 40 MiB", fmt.Sprintf(reading, "csv"), "a\n" + strings.Repeat("x", 40<<20) + "\n", "limit of 16 MiB"},
		{"JSON 3 million deep", fmt.Sprintf(reading, "jsonl"), `{"a":` + nested("[", "", "]", 3_000_000) + "}\n", "limit of 200"},
	} {
		script := b.scratchFile("limit.sql")
		if err := cmp.Or(os.WriteFile(script, []byte(c.script), 0o666), os.WriteFile(b.scratchFile("input"), []byte(c.input), 0o666)); err != nil {
			return err
		}
		runs, err := b.race(ctx, b.repeats, os.DevNull, job{"sh", "-c", refusedUnderCap, "sh"}.with(b.engine(script)...))
		if err != nil {
			return fmt.Errorf("%s was not refused: %w", c.name, err)
		}
		run := runs[0]
		if !strings.Contains(run.stderr, c.limit) {
			return fmt.Errorf("the error for %s does not name the %s: %.400s", c.name, c.limit, run.stderr)
		}
		printRow(c.name, "the "+c.limit, judged(duration(run.wall), "< "+duration(slowest), run.wall < slowest),
			judged(size(run.peakRSS), "< "+size(mostRSS), run.peakRSS > 0 && run.peakRSS < mostRSS))
	}
	return nil
}
