package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
)

// agree runs two jobs and fails unless they write the same lines; see sameLines.
func (b *bench) agree(ctx context.Context, left, right job, normalise func(string) string) error {
	var outputs [2]io.Reader
	for i, j := range []job{left, right} {
		path := b.scratchFile(fmt.Sprint("answer", i))
		if _, err := b.measure(ctx, j, path); err != nil {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		outputs[i] = file
	}
	if err := sameLines(outputs[0], outputs[1], normalise); err != nil {
		return fmt.Errorf("the answers of %q and %q: %w", left, right, err)
	}
	return nil
}

// agreeWithPlainRun checks a query that has no rival against its own plan as the script spells it,
// run a row at a time. That can be very slow, so its input should be a sample.
func (b *bench) agreeWithPlainRun(ctx context.Context, j job) error {
	return b.agree(ctx, j, j.with("--unoptimized", "--workers", "1", "--batch-size", "1"), verbatim)
}

// sameLines fails unless both texts have the same lines once normalised. Two empty texts prove nothing,
// so they fail too.
func sameLines(left, right io.Reader, normalise func(string) string) error {
	lefts, rights := bufio.NewReader(left), bufio.NewReader(right)
	for number := 1; ; number++ {
		l, leftErr := readLine(lefts)
		r, rightErr := readLine(rights)
		switch {
		case leftErr != nil || rightErr != nil:
			return cmp.Or(leftErr, rightErr)
		case l != r && normalise(l) != normalise(r):
			return fmt.Errorf("line %d differs: %q and %q", number, l, r)
		case l == "" && number == 1:
			return errors.New("both are empty; raise -scale")
		case l == "":
			return nil
		}
	}
}

// readLine returns a line with its newline, or "" at the end.
func readLine(from *bufio.Reader) (string, error) {
	line, err := from.ReadString('\n')
	if errors.Is(err, io.EOF) {
		return line, nil
	}
	return line, err
}

func verbatim(line string) string { return line }

// withSQLTimestamps respells a CSV line's RFC 3339 timestamps as DuckDB does: 2026-01-01 10:00:00.25.
func withSQLTimestamps(line string) string {
	text := strings.TrimSuffix(line, "\n")
	fields := strings.Split(text, ",")
	for i, field := range fields {
		if !strings.HasSuffix(field, "Z") {
			continue
		}
		if instant, err := time.Parse(time.RFC3339, field); err == nil {
			fields[i] = instant.Format("2006-01-02 15:04:05.999999")
		}
	}
	return strings.Join(fields, ",") + line[len(text):]
}
