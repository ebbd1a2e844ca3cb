package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	bidColumns = "(at TIMESTAMP, auction INT, bidder INT, price INT, channel TEXT)"
	auctions   = 10_000
	insertBid  = "INSERT INTO bid VALUES ($1, $2, $3, $4, 'web')"
)

// database is a server with a place for bids, and with a row for each auction in top. Ours keeps those rows up to date.
type database struct {
	*server
	countBids string
	bids      atomic.Int64 // that it has acknowledged
}

// serverSuite races streamsql serve against PostgreSQL, with one client library.
func (b *bench) serverSuite(ctx context.Context) error {
	theirs, err := b.startPostgres(ctx)
	if err != nil {
		return err
	}
	defer theirs.shutDown()
	ours, err := b.startServe(ctx, "race")
	if err != nil {
		return err
	}
	defer ours.stop()
	both := []*database{{server: theirs, countBids: "SELECT count(*) FROM bid"}, {server: ours, countBids: "SELECT sum(bids) FROM top"}}
	if err := cmp.Or(
		theirs.exec(ctx, fmt.Sprintf(`CREATE TABLE bid %s; CREATE TABLE top (auction INT PRIMARY KEY, bids BIGINT, price INT);
			INSERT INTO top SELECT n, 1, 1 FROM generate_series(0, %d) AS n; ANALYZE top`, bidColumns, auctions-1)),
		ours.exec(ctx, `CREATE STREAM bid `+bidColumns+` ORDER BY at;
			CREATE MATERIALIZED VIEW top AS SELECT auction, count(*) AS bids, max(price) AS price FROM bid GROUP BY auction`),
	); err != nil {
		return err
	}
	if err := b.raceServers(ctx, both); err != nil {
		return err
	}
	printTable("On our server alone.", "Case", "Measured (target)")
	if err := b.timeRestart(ctx, ours, "race", "after `kill -9` at the end of that load", both[1].check); err != nil {
		return err
	}
	return b.timeSubscribers(ctx)
}

func (b *bench) raceServers(ctx context.Context, both []*database) error {
	text, span := bidsAsCSV(max(auctions, b.scaled(2_000_000))), time.Duration(min(b.scale, 1)*float64(2*time.Second))
	printTable("Rates a second, each acknowledged only once it is durable. PostgreSQL writes to a table with no index, and reads from one with a primary key.",
		"Work", "PostgreSQL", "streamsql", "Ratio (target)")
	var beside [2]float64 // the inserts a second in the best runs of the last case
	for _, c := range []struct {
		name   string
		target float64
		run    func(*database) (rate float64, _ error)
	}{
		{"rows by `COPY`, until the view has them", 3, func(d *database) (float64, error) { return d.copyIn(ctx, text) }},
		{"single-row inserts from 32 clients", 1, func(d *database) (float64, error) { return d.load(ctx, span, 0) }},
		{"reads by key from 8 more clients, under that load", 1, func(d *database) (float64, error) { return d.load(ctx, span, 8) }},
	} {
		var best [2]float64
		for turn := range 2 * b.repeats {
			d := both[turn%2]
			before := d.bids.Load()
			rate, err := c.run(d)
			if err = cmp.Or(err, d.check(ctx, d.server)); err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			if rate > best[turn%2] {
				best[turn%2], beside[turn%2] = rate, float64(d.bids.Load()-before)/span.Seconds()
			}
		}
		printRow(c.name, count(int64(best[0])), count(int64(best[1])), ratio(best[1]/best[0]).atLeast(c.target))
	}
	printRow("the inserts beside those reads", count(int64(beside[0])), count(int64(beside[1])), ratio(beside[1]/beside[0]).String())
	return nil
}

// bidsAsCSV returns bids in parts, each for one COPY.
func bidsAsCSV(rows int64) (parts [][]byte) {
	const rowsInPart = 100_000
	random, start := rand.New(rand.NewPCG(1, 1)), time.Now().UTC().Add(-time.Hour)
	for row := range rows {
		if row%rowsInPart == 0 {
			parts = append(parts, nil)
		}
		at := start.Add(time.Duration(row)*time.Microsecond).AppendFormat(parts[len(parts)-1], "2006-01-02 15:04:05.000")
		parts[len(parts)-1] = fmt.Appendf(at, ",%d,%d,%d,web\n", row*7919%auctions, random.IntN(1e6), random.IntN(1e6))
	}
	return parts
}

// with does work on a connection of its own.
func (s *server) with(ctx context.Context, work func(*pgx.Conn) error) error {
	conn, err := pgx.Connect(ctx, s.url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return work(conn)
}

func (s *server) exec(ctx context.Context, sql string) error {
	return s.with(ctx, func(conn *pgx.Conn) error { return conn.PgConn().Exec(ctx, sql).Close() })
}

// check makes sure that the database, on some server, counts each bid once.
func (d *database) check(ctx context.Context, on *server) error {
	return on.with(ctx, func(conn *pgx.Conn) error {
		var counted int64
		if err := conn.QueryRow(ctx, d.countBids).Scan(&counted); err != nil || counted == d.bids.Load() {
			return err
		}
		return fmt.Errorf("%s gives %d, not %d", d.countBids, counted, d.bids.Load())
	})
}

func readTop(ctx context.Context, conn *pgx.Conn, auction int) error {
	var bids, price int64
	return conn.QueryRow(ctx, "SELECT bids, price FROM top WHERE auction = $1", auction).Scan(&bids, &price)
}

func (d *database) copyIn(ctx context.Context, parts [][]byte) (rate float64, _ error) {
	err := d.with(ctx, func(conn *pgx.Conn) error {
		start, before := time.Now(), d.bids.Load()
		for _, part := range parts {
			tag, err := conn.PgConn().CopyFrom(ctx, bytes.NewReader(part), "COPY bid FROM STDIN (FORMAT csv)")
			if d.bids.Add(tag.RowsAffected()); err != nil {
				return err
			}
		}
		err := readTop(ctx, conn, 0)
		rate = float64(d.bids.Load()-before) / time.Since(start).Seconds()
		return err
	})
	return rate, err
}

// load has 32 clients insert, and some more read. It returns the rate of the readers, or if there are none, of the others.
func (d *database) load(ctx context.Context, span time.Duration, readers int) (rate float64, _ error) {
	const writers = 32
	var connecting, working sync.WaitGroup
	var counted atomic.Int64
	failures := make([]error, writers+readers)
	connecting.Add(len(failures))
	for client := range failures {
		working.Go(func() {
			connected := sync.OnceFunc(connecting.Done)
			defer connected()
			failures[client] = d.with(ctx, func(conn *pgx.Conn) (err error) {
				connected()
				connecting.Wait()
				for end := time.Now().Add(span); err == nil && time.Now().Before(end); {
					if auction := rand.IntN(auctions); client >= writers {
						err = readTop(ctx, conn, auction)
					} else if _, err = conn.Exec(ctx, insertBid, time.Now().UTC(), auction, client, auction); err == nil {
						d.bids.Add(1)
					}
					if client >= writers || readers == 0 {
						counted.Add(1)
					}
				}
				return err
			})
		})
	}
	working.Wait()
	return float64(counted.Load()) / span.Seconds(), errors.Join(failures...)
}

// timeRestart kills our server, and times the next until a check of its answers has passed.
func (b *bench) timeRestart(ctx context.Context, old *server, state, when string, check func(context.Context, *server) error) error {
	const longest = 2 * time.Second
	old.stop()
	start := time.Now()
	next, err := b.startServe(ctx, state)
	if err != nil {
		return err
	}
	defer next.stop()
	if err := check(ctx, next); err != nil {
		return err
	}
	took := time.Since(start)
	printRow("from a restart to the first answer, "+when, judged(duration(took), "< "+duration(longest), took < longest))
	return nil
}
