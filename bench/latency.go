package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"time"
)

const (
	latencySchema = "CREATE STREAM s (t INT, v INT) ORDER BY t SOURCE 'tcp://:0' WITH (header = false);\n"
	rowsPerSecond = 100_000
)

// latencyCase is a query on rows whose times are 0, 1, 2 and so on. Each result is the time of the row
// that lets it out; those are the multiples of step.
type latencyCase struct {
	name, query string
	step        int64
}

// latencySuite times rows from a socket to standard output.
func (b *bench) latencySuite(ctx context.Context) error {
	const slowest = 5 * time.Millisecond
	rows := b.scaled(5 * rowsPerSecond)
	printTable(fmt.Sprintf("From writing a row on loopback to reading its result, over %s rows paced at %s a second.", count(rows), count(rowsPerSecond)),
		"Query", "Results", "Rows sent a second", "Median", "99th percentile (target)", "Longest")
	for _, c := range []latencyCase{
		{"a filter", "SELECT t FROM s WHERE t > 0 AND v = 0", 7},
		{"a `TUMBLE` window's close", "SELECT max(t) + 1 FROM s [TUMBLE 250]", 250},
	} {
		delays, rate, err := b.delays(ctx, c, rows)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		slices.Sort(delays)
		tail := delays[len(delays)*99/100]
		printRow(c.name, count(int64(len(delays))), count(rate), duration(delays[len(delays)/2]),
			judged(duration(tail), "< "+duration(slowest), tail < slowest), duration(delays[len(delays)-1]))
	}
	return nil
}

// delays returns how long each result took, and the rate at which rows were in fact sent.
func (b *bench) delays(ctx context.Context, c latencyCase, rows int64) (delays []time.Duration, rate int64, err error) {
	engine, err := b.start(ctx, b.engine("-e", latencySchema+c.query, "--no-header"))
	if err != nil {
		return nil, 0, err
	}
	defer engine.stop()
	address, err := awaitMessage(engine.stderr, "listening on tcp://")
	if err != nil {
		return nil, 0, err
	}
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, 0, err
	}
	defer socket.Close()

	// One more row than is timed ends the last one's instant.
	start, sent, written := time.Now(), make([]time.Duration, rows+1), make(chan error, 1)
	go func() { written <- writePaced(socket, c.step, start, sent) }()
	results := bufio.NewScanner(engine.stdout)
	for row := c.step; row < rows; row += c.step {
		if !results.Scan() || results.Text() != strconv.FormatInt(row, 10) {
			return nil, 0, fmt.Errorf("got %q where the result %d was due", results.Text(), row)
		}
		delays = append(delays, time.Since(start))
	}
	if err := <-written; err != nil {
		return nil, 0, err
	}
	for i := range delays {
		delays[i] -= sent[int64(i+1)*c.step]
	}
	return delays, int64(float64(rows) / sent[rows].Seconds()), nil
}

// writePaced writes a row for each element of sent, and notes there when its write began.
func writePaced(socket io.Writer, step int64, start time.Time, sent []time.Duration) error {
	const interval = time.Second / rowsPerSecond
	var text []byte
	for next := 0; next < len(sent); time.Sleep(10 * interval) {
		now := time.Since(start)
		for text = text[:0]; next < len(sent) && time.Duration(next)*interval <= now; next++ {
			text, sent[next] = fmt.Appendf(text, "%d,%d\n", next, int64(next)%step), now
		}
		if _, err := socket.Write(text); err != nil {
			return err
		}
	}
	return nil
}
