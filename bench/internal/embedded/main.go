// Embedded answers a query on generated rows, on one core, and prints a digest of the results.
//
//	embedded filter|sum loop|rows|batches COUNT
//
// With loop the work is done by plain Go. Otherwise an engine does it, fed a row or a batch at a time.
package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log"
	"math/rand/v2"
	"os"
	"runtime"
	"strconv"

	"github.com/streamsql/streamsql"
)

func main() {
	runtime.GOMAXPROCS(1)
	if len(os.Args) != 4 {
		log.Fatal("usage: embedded filter|sum loop|rows|batches COUNT")
	}
	count, err := strconv.ParseInt(os.Args[3], 10, 64)
	if err != nil {
		log.Fatal(err)
	}
	results, err := answer(context.Background(), os.Args[1], os.Args[2], count)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(results.rows, results.hash)
}

// digest stands for rows of three integers, in their order.
type digest struct{ rows, hash int64 }

func (d *digest) add(a, b, c int64) { d.rows, d.hash = d.rows+1, d.hash*1_000_003+a*10_007+b*101+c }

const keys = 100

// batch is some rows, as columns. Times count from 0, and values are below 1,000.
type batch struct{ t, k, v []int64 }

// batches takes keys and values from a table, so that making a row costs next to nothing. The table is
// too long for the processor to learn which rows a filter keeps.
func batches(count int64) iter.Seq[batch] {
	const size, period = 1024, 1 << 17
	t, k, v := make([]int64, size), make([]int64, period), make([]int64, period)
	random := rand.New(rand.NewPCG(1, 2))
	for i := range period {
		k[i], v[i] = random.Int64N(keys), random.Int64N(1000)
	}
	return func(yield func(batch) bool) {
		for first := int64(0); first < count; first += size {
			n, at := min(size, count-first), first%period
			for i := range t {
				t[i] = first + int64(i)
			}
			if !yield(batch{t[:n], k[at : at+n], v[at : at+n]}) {
				return
			}
		}
	}
}

func answer(ctx context.Context, query, feed string, count int64) (digest, error) {
	var sql string
	var loop func(iter.Seq[batch]) digest
	switch query {
	case "filter":
		sql, loop = "SELECT t, k, v FROM s WHERE v < 100", filter
	case "sum":
		sql, loop = fmt.Sprintf("SELECT window_end, k, sum(v) FROM s [RANGE %d SLIDE %d] GROUP BY k", panes*slide, slide), slidingSum
	default:
		return digest{}, fmt.Errorf("there is no query %q", query)
	}
	switch feed {
	case "loop":
		return loop(batches(count)), nil
	case "rows":
		return embed(ctx, sql, batches(count), insertRows)
	case "batches":
		return embed(ctx, sql, batches(count), insertBatch)
	}
	return digest{}, fmt.Errorf("there is no feed %q", feed)
}

func insertRows(ctx context.Context, s *streamsql.Stream, b batch) error {
	for i := range b.t {
		if err := s.Insert(ctx, b.t[i], b.k[i], b.v[i]); err != nil {
			return err
		}
	}
	return nil
}

func insertBatch(ctx context.Context, s *streamsql.Stream, b batch) error {
	return s.InsertColumns(ctx, b.t, b.k, b.v)
}

func embed(ctx context.Context, sql string, input iter.Seq[batch], insert func(context.Context, *streamsql.Stream, batch) error) (results digest, err error) {
	engine, err := streamsql.Open(streamsql.Options{})
	if err != nil {
		return results, err
	}
	defer engine.Close()
	query, err := engine.Query(ctx, "CREATE STREAM s (t INT, k INT, v INT) ORDER BY t;"+sql)
	if err != nil {
		return results, err
	}
	stream, err := engine.Stream(ctx, "s")
	if err != nil {
		return results, err
	}
	read := make(chan error, 1)
	go func() {
		var a, b, c int64
		read <- query.Each(func(row streamsql.Row) error {
			err := row.Scan(&a, &b, &c)
			results.add(a, b, c)
			return err
		})
	}()
	for b := range input {
		if err = insert(ctx, stream, b); err != nil {
			break
		}
	}
	err = errors.Join(err, stream.Close(), <-read)
	return results, err
}
