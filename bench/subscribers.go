package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

// audience is some views of one stream, each with the rows of one key, and subscribers to the first so many. Each row that is
// inserted goes to one subscriber.
type audience struct {
	views, subscribers int
	rowsPerSecond      int
}

func (b *bench) timeSubscribers(ctx context.Context) error {
	const slowest = 10 * time.Millisecond
	for i, a := range []audience{{1, 1, 1000}, {int(max(2, b.scale*1000)), int(max(1, b.scale*500)), 200}} {
		state := fmt.Sprint("audience", i)
		s, err := b.startServe(ctx, state)
		if err != nil {
			return err
		}
		defer s.stop()
		start := time.Now()
		if err := a.declare(ctx, s); err != nil {
			return err
		}
		declaring, rows := time.Since(start), int(max(0.1, min(b.scale, 1))*5)*a.rowsPerSecond+a.subscribers
		delays, err := a.delays(ctx, s, rows)
		if err != nil {
			return err
		}
		slices.Sort(delays)
		tail := delays[len(delays)*99/100]
		printRow(fmt.Sprintf("from insert to subscriber, with %s of %s views followed, at %s rows a second: median, 99th percentile",
			count(int64(a.subscribers)), count(int64(a.views)), count(int64(a.rowsPerSecond))),
			duration(delays[len(delays)/2])+", "+judged(duration(tail), "< "+duration(slowest), tail < slowest))
		if a.views == 1 {
			continue
		}
		printRow("declaring those views one by one; peak RSS", duration(declaring)+"; "+size(s.peakRSS()))
		d := &database{countBids: "SELECT n FROM v0"}
		d.bids.Store(int64((rows + a.subscribers - 1) / a.subscribers))
		if err := b.timeRestart(ctx, s, state, "after `kill -9` with those views", d.check); err != nil {
			return err
		}
	}
	return nil
}

func (a audience) declare(ctx context.Context, s *server) error {
	return s.with(ctx, func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, "CREATE STREAM event (key INT, sent BIGINT)")
		for view := 0; view < a.views && err == nil; view++ {
			_, err = conn.Exec(ctx, fmt.Sprintf("CREATE MATERIALIZED VIEW v%d AS SELECT count(*) AS n, max(sent) AS sent FROM event WHERE key = %[1]d", view))
		}
		return err
	})
}

// delays returns how long each row took, from before its insert was sent until its subscriber had read its change.
func (a audience) delays(ctx context.Context, s *server, rows int) (delays []time.Duration, _ error) {
	ctx, stop := context.WithCancelCause(ctx)
	var all sync.WaitGroup
	defer all.Wait()
	defer stop(nil)
	start, arrived := time.Now(), make(chan time.Duration, rows+a.subscribers)
	await := func(count int) {
		for delays = nil; len(delays) < count && ctx.Err() == nil; {
			select {
			case delay := <-arrived:
				delays = append(delays, delay)
			case <-ctx.Done():
			}
		}
	}
	for view := range a.subscribers {
		all.Go(func() {
			stop(s.with(ctx, func(conn *pgx.Conn) error {
				_, err := conn.PgConn().CopyTo(ctx, subscriber{start, arrived}, fmt.Sprintf("COPY (SUBSCRIBE v%d) TO STDOUT (FORMAT csv)", view))
				return err
			}))
		})
		await(1) // Its present row has come.
	}
	err := s.with(ctx, func(conn *pgx.Conn) (err error) {
		for row, first := 0, time.Now(); row < rows && err == nil; row++ {
			time.Sleep(time.Until(first.Add(time.Duration(row) * time.Second / time.Duration(a.rowsPerSecond))))
			_, err = conn.Exec(ctx, "INSERT INTO event VALUES ($1, $2)", row%a.subscribers, int64(time.Since(start)))
		}
		return err
	})
	if err == nil {
		await(rows)
	}
	return delays, cmp.Or(err, context.Cause(ctx))
}

// subscriber takes one line at a time, and reports how old each new row is.
type subscriber struct {
	start   time.Time
	arrived chan<- time.Duration
}

func (s subscriber) Write(line []byte) (int, error) {
	if line[0] == '+' {
		sent, _ := strconv.ParseInt(string(bytes.TrimSpace(line[bytes.LastIndexByte(line, ',')+1:])), 10, 64)
		s.arrived <- time.Since(s.start) - time.Duration(sent)
	}
	return len(line), nil
}
