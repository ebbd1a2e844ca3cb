package formats

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/format"
	"github.com/streamsql/streamsql/internal/format/encode"
)

// bids returns rows like those of NEXMark's q1.
func bids(rows int) ([][]types.Column, *vector.Batch) {
	random := rand.New(rand.NewPCG(3, 3))
	columns := columnsOf("auction bidder euros date_time extra", types.Int, types.Int, types.Decimal(3), types.Timestamp, types.Text)
	b := batchOf(columns)
	for i := range int64(rows) {
		price := 908 * (100 + random.Int64N(1<<random.IntN(27)))
		extra := text(strings.Repeat("x", 54+random.IntN(28)))
		b.Append(row{{N: 100_000 + i}, {N: 30_000 + i}, {N: price}, {N: 1767225600e6 + i/10*1000}, extra}, 0, 1, 0)
	}
	return [][]types.Column{columns}, b
}

func TestBytesDoNotDependOnBatchesOrWorkers(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	outputs := [][]types.Column{columnsOf("n t", types.Int, types.Text), columnsOf("t d", types.Text, types.Decimal(2))}
	type stretch struct {
		output int
		rows   *vector.Batch
	}
	var stretches []stretch
	for i := range 100 {
		s := stretch{i % 2, batchOf(outputs[i%2])}
		for range 1 + random.IntN(1<<random.IntN(13)) {
			values := make(row, 2)
			values[s.output], values[1-s.output] = types.Value{N: random.Int64()}, text(randomText(random))
			if random.IntN(200) == 0 {
				values[random.IntN(2)] = types.Null()
			} else if random.IntN(5000) == 0 {
				values[1-s.output] = text(strings.Repeat("long", 90_000)) // more than a block
			}
			s.rows.Append(values, 0, 1, 0)
		}
		stretches = append(stretches, s)
	}
	write := func(options encode.Options, batchSize int) string {
		var out bytes.Buffer
		var err error
		w := encode.NewWriter(&out, outputs, options)
		lent := []*vector.Batch{batchOf(outputs[0]), batchOf(outputs[1])}
		for _, s := range stretches {
			for start, b := 0, lent[s.output]; start < s.rows.Len(); start += b.Len() {
				b.Truncate(0)
				b.AppendRange(s.rows, start, min(s.rows.Len(), start+1+random.IntN(batchSize)))
				err = errors.Join(err, w.Write(s.output, b))
			}
			if options.Format != writerOf(Table) && random.IntN(30) == 0 {
				err = errors.Join(err, w.Flush())
			}
		}
		if err := errors.Join(err, w.Close()); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	for _, format := range []*format.Format{CSV, JSON, Table} {
		want := write(encode.Options{Format: writerOf(format), Header: true}, 1)
		for _, workers := range []int{1, 2, 100} {
			for _, batchSize := range []int{40, 5000} {
				if write(encode.Options{Format: writerOf(format), Header: true, Workers: workers}, batchSize) != want {
					t.Errorf("format %s differs with %d workers and batches of up to %d", format.Name, workers, batchSize)
				}
			}
		}
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

// The tests below run in a bubble, which fails if a goroutine is left when it ends.

func TestNothingIsWrittenAfterAFailure(t *testing.T) {
	full := errors.New("full")
	outputs, b := bids(1000)
	for _, options := range []encode.Options{{Format: writerOf(CSV)}, {Format: writerOf(CSV), Workers: 3}, {Format: writerOf(Table)}} {
		for _, failAt := range []int{1, 2, 11} {
			synctest.Test(t, func(t *testing.T) {
				calls := 0
				w := encode.NewWriter(writerFunc(func(data []byte) (int, error) {
					if calls++; calls == failAt {
						return 0, full
					}
					return len(data), nil
				}), outputs, options)
				var err error
				for i := 0; i < 1000 && err == nil; i++ {
					err = w.Write(0, b)
				}
				for _, err := range []error{err, w.Write(0, b), w.Flush(), w.Close()} {
					if !errors.Is(err, full) || calls != failAt {
						t.Errorf("%+v: got %v after %d writes, want a failure at %d", options, err, calls, failAt)
					}
				}
			})
		}
	}
}

func TestSlowDestinationHoldsTheWriterBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const batches = 100
		outputs, b := bids(1000)
		open, lines, accepted := make(chan struct{}), 0, make(chan error, batches+1)
		w := encode.NewWriter(writerFunc(func(data []byte) (int, error) {
			<-open
			lines += bytes.Count(data, []byte("\n"))
			return len(data), nil
		}), outputs, encode.Options{Format: writerOf(CSV), Workers: 2})
		go func() {
			for range batches {
				accepted <- w.Write(0, b)
			}
			accepted <- w.Flush()
		}()
		synctest.Wait()
		if len(accepted) > batches/4 {
			t.Errorf("%d batches were taken while nothing could be written", len(accepted))
		}
		close(open)
		for range batches + 1 {
			if err := <-accepted; err != nil {
				t.Error(err)
			}
		}
		if lines != batches*b.Len() {
			t.Errorf("%d lines after a flush, want %d", lines, batches*b.Len())
		}
		if err := w.Close(); err != nil {
			t.Error(err)
		}
	})
}

func TestShortWriteIsAFailure(t *testing.T) {
	outputs, _ := bids(0)
	w := encode.NewWriter(writerFunc(func([]byte) (int, error) { return 1, nil }), outputs, encode.Options{Format: writerOf(CSV), Header: true})
	if err := w.Close(); !errors.Is(err, io.ErrShortWrite) {
		t.Errorf("got %v", err)
	}
}

func TestSmallOutputAndOneWorkerStartNoGoroutine(t *testing.T) {
	for workers, rows := range map[int]int{1: 10_000, 8: 500} {
		outputs, b := bids(rows)
		before := runtime.NumGoroutine()
		w := encode.NewWriter(io.Discard, outputs, encode.Options{Format: writerOf(CSV), Workers: workers})
		if err := w.Write(0, b); err != nil || runtime.NumGoroutine() > before {
			t.Errorf("%d workers, %d rows: %d goroutines started; error %v", workers, rows, runtime.NumGoroutine()-before, err)
		}
	}
}

func TestRowsAllocateNothing(t *testing.T) {
	outputs, b := bids(5000)
	for _, options := range []encode.Options{{Format: writerOf(CSV)}, {Format: writerOf(CSV), Workers: 2}, {Format: writerOf(JSON)}, {Format: writerOf(Table)}} {
		w := encode.NewWriter(io.Discard, outputs, options)
		write := func() { _ = w.Write(0, b) }
		for range 10 {
			write()
		}
		if got := testing.AllocsPerRun(10, write); got > 5 {
			t.Errorf("%+v: %v allocations for %d rows", options, got, b.Len())
		}
		if err := w.Close(); err != nil {
			t.Error(err)
		}
	}
}

func BenchmarkWrite(b *testing.B) {
	for _, test := range []struct {
		name          string
		format        *format.Format
		workers, rows int
	}{{"csv", CSV, 1, 2048}, {"csv", CSV, 2, 2048}, {"csv", CSV, 2, 1}, {"jsonl", JSON, 1, 2048}, {"table", Table, 1, 2048}} {
		b.Run(fmt.Sprintf("%s/workers=%d/rows=%d", test.name, test.workers, test.rows), func(b *testing.B) {
			outputs, batch := bids(test.rows)
			w := encode.NewWriter(io.Discard, outputs, encode.Options{Format: writerOf(test.format), Workers: test.workers})
			for b.Loop() {
				_ = w.Write(0, batch)
			}
			if err := w.Close(); err != nil {
				b.Fatal(err)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*test.rows), "ns/row")
		})
	}
}
