package test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/streamsql/streamsql"
)

// A bubble fails its test if a goroutine that started in it is left, or if all of them block.

func TestAThousandQueriesComeAndGoWhileRowsFlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const writers, starters, each = 3, 4, 250
		engine := openEngine(t, streamsql.Options{}, `
			CREATE STREAM s (writer INT, n INT);
			CREATE TABLE known (writer INT) AS VALUES (0), (1), (2);
			CREATE STREAM derived AS SELECT * FROM s`)
		stream := streamOf(t, engine, "s")

		// One query sees it all, and must not lose a row to the others' coming and going.
		var writing, starting, reading sync.WaitGroup
		var inserted, seen atomic.Int64
		witness := queryOf(t, engine, "SELECT * FROM derived")
		reading.Go(func() {
			seen.Store(readInOrder(t, witness, -1))
		})
		// Writers wait for credit, or they would leave a small machine no time for anything else.
		credit := make(chan struct{})
		for w := range writers {
			writing.Go(func() {
				for n := 0; ; n += 3 {
					if _, more := <-credit; !more {
						return
					}
					if err := errors.Join(stream.Insert(t.Context(), w, n), stream.InsertColumns(t.Context(), []int{w, w}, []int{n + 1, n + 2})); err != nil {
						t.Error(err)
					}
					inserted.Add(3)
				}
			})
		}
		for range starters {
			starting.Go(func() {
				for i := range each {
					comeAndGo(t, engine, i, credit)
				}
			})
		}
		starting.Wait()
		close(credit)
		writing.Wait()

		if left := len(engine.Queries()); left != 2 {
			t.Errorf("%d queries are left, want the derived stream's and its reader", left)
		}
		stream.Close()
		if reading.Wait(); seen.Load() != inserted.Load() || seen.Load() < starters*each {
			t.Errorf("%d rows were inserted, and %d seen", inserted.Load(), seen.Load())
		}
	})
}

// comeAndGo starts a query, lets rows flow, and ends the query. Its number decides which query, and how it ends.
func comeAndGo(t *testing.T, engine *streamsql.Engine, number int, credit chan<- struct{}) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	queries := []string{"SELECT * FROM s", "SELECT * FROM derived", "SELECT writer, n FROM s JOIN known USING (writer)", "SELECT ISTREAM(*) FROM s [ROWS 5]", "SELECT * FROM s LIMIT 3"}
	query, err := engine.Query(ctx, queries[number%len(queries)])
	if err != nil {
		t.Error(err)
		return
	}
	credit <- struct{}{}
	var want error
	switch number % 4 {
	case 0:
		query.Stop()
	case 1:
		cancel()
		want = context.Canceled
	case 2:
		if err := engine.Exec(ctx, "UPDATE known SET writer = writer"); err != nil {
			t.Error(err)
		}
		fallthrough
	default:
		if count := readInOrder(t, query, 3); count != 3 {
			t.Errorf("%s gave %d rows, want 3", query.Text(), count)
		}
	}
	if err := query.Wait(); !errors.Is(err, want) && (err != nil || query.Status().Written < 3) { // The LIMIT may come first.
		t.Errorf("%s ended with %v, want %v", query.Text(), err, want)
	}
}

// readInOrder reads up to most rows, among which each writer's must follow each other without a gap.
func readInOrder(t *testing.T, query *streamsql.Query, most int64) (count int64) {
	next := map[int]int{}
	for row, err := range streamsql.Structs[struct{ Writer, N int }](query) {
		if want, known := next[row.Writer]; err != nil || known && row.N != want {
			t.Errorf("%s: got %v, %v; want the number %d", query.Text(), row, err, want)
			break
		}
		if next[row.Writer], count = row.N+1, count+1; count == most {
			break
		}
	}
	return count
}

// flood inserts the numbers from 0 on a goroutine, until that fails. It returns once the goroutine is held back.
func flood(ctx context.Context, stream *streamsql.Stream) (inserted *atomic.Int64, failure <-chan error) {
	inserted, failed := new(atomic.Int64), make(chan error, 1)
	go func() {
		numbers := make([]int64, 1000)
		for inserted.Load() < 10_000_000 {
			for i := range numbers {
				numbers[i] = inserted.Load() + int64(i)
			}
			if err := stream.InsertColumns(ctx, numbers); err != nil {
				failed <- err
				return
			}
			inserted.Add(int64(len(numbers)))
		}
		failed <- errors.New("nothing held the rows back")
	}()
	synctest.Wait()
	return inserted, failed
}

func TestAnUnreadQueryHoldsInsertsBackAndLosesNothing(t *testing.T) {
	for _, from := range []string{"s", "derived"} {
		synctest.Test(t, func(t *testing.T) {
			engine := openEngine(t, streamsql.Options{}, "CREATE STREAM s (n INT); CREATE STREAM derived AS SELECT * FROM s")
			query, stream := queryOf(t, engine, "SELECT n FROM "+from), streamOf(t, engine, "s")
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			inserted, failure := flood(ctx, stream)
			if err := <-failure; !errors.Is(err, context.DeadlineExceeded) || inserted.Load() > 300_000 {
				t.Fatalf("%s: got %v after %d rows", from, err, inserted.Load())
			}
			stream.Close()
			var next int64
			for n, err := range streamsql.Structs[int64](query) {
				if n != next || err != nil {
					t.Fatalf("%s: got %d, %v; want %d", from, n, err, next)
				}
				next++
			}
			if next != inserted.Load() {
				t.Errorf("%s: got %d rows of %d", from, next, inserted.Load())
			}
		})
	}
}

func TestInsertValuesWaitsForAQueryThatIsFarBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine := openEngine(t, streamsql.Options{}, "CREATE STREAM s (n INT)")
		unread := queryOf(t, engine, "SELECT n FROM s")
		flooding, stop := context.WithCancel(t.Context())
		_, failure := flood(flooding, streamOf(t, engine, "s"))
		stop()
		<-failure
		marked := queryOf(t, engine, "SELECT n FROM s WHERE n < 0 LIMIT 1")

		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if err := engine.Exec(ctx, "INSERT INTO s VALUES (-1)"); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v", err)
		}
		inserted := make(chan error)
		go func() { inserted <- engine.Exec(t.Context(), "INSERT INTO s VALUES (-2)") }()
		synctest.Wait()
		mustExec(t, engine, "CREATE TABLE t (n INT)") // The wait holds up nothing else.
		unread.Stop()
		noError(t, <-inserted)
		var got []int64
		for n, err := range streamsql.Structs[int64](marked) {
			noError(t, err)
			got = append(got, n)
		}
		if len(got) != 1 || got[0] != -2 {
			t.Errorf("got %v, want only the row of the insert that succeeded", got)
		}
	})
}

func TestAnEngineThatWasNotOpenedSaysSo(t *testing.T) {
	var engine streamsql.Engine
	for _, err := range []error{engine.Exec(t.Context(), "CREATE TABLE t (n INT)"), engine.Sync(t.Context()), engine.Close()} {
		wantErrorWith(t, err, "has not been opened")
	}
}

func TestAQueryThatStopsHoldsNothingBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine := openEngine(t, streamsql.Options{}, "CREATE STREAM s (n INT)")
		first, second := queryOf(t, engine, "SELECT n FROM s"), queryOf(t, engine, "SELECT n FROM s WHERE n >= 500000")
		inserted, failure := flood(t.Context(), streamOf(t, engine, "s"))
		before := inserted.Load()
		first.Stop()
		if synctest.Wait(); before >= 500_000 || inserted.Load() <= 500_000 {
			t.Errorf("got to %d rows, and then to %d", before, inserted.Load())
		}

		// Nor can a query that no one reads hold up other statements, or the engine's end.
		mustExec(t, engine, "CREATE TABLE t (n INT); INSERT INTO t VALUES (1)")
		if err := errors.Join(engine.Close(), second.Wait()); err != nil {
			t.Error(err)
		}
		if err := <-failure; !errors.Is(err, streamsql.ErrClosed) {
			t.Errorf("the insert failed with %v", err)
		}
	})
}

func TestSyncNeedsNoReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine := openEngine(t, streamsql.Options{}, "CREATE STREAM s (n INT); CREATE STREAM derived AS SELECT * FROM s")
		query := queryOf(t, engine, "SELECT n FROM derived")
		ctx, cancel := context.WithCancel(t.Context())
		inserted, failure := flood(ctx, streamOf(t, engine, "s"))
		cancel()
		<-failure
		if got := len(synced(t, engine, query)); int64(got) != inserted.Load() {
			t.Errorf("got %d rows of %d", got, inserted.Load())
		}
	})
}

func TestClosingWhileEverythingIsInUse(t *testing.T) {
	for round := range 50 {
		synctest.Test(t, func(t *testing.T) {
			engine := openEngine(t, streamsql.Options{}, "CREATE STREAM s (n INT); CREATE TABLE t (n INT); INSERT INTO t SELECT n FROM s")
			stream, calls := streamOf(t, engine, "s"), make(chan struct{})
			var users sync.WaitGroup
			for _, use := range []func() error{
				func() error { return stream.Insert(t.Context(), 1) },
				func() error { return engine.Exec(t.Context(), "DELETE FROM t") },
				func() error { return engine.Sync(t.Context()) },
				func() error { _, err := engine.Query(t.Context(), "SELECT count(*) FROM s"); return err },
			} {
				users.Go(func() {
					err := use()
					for ; err == nil; err = use() {
						<-calls
					}
					if !errors.Is(err, streamsql.ErrClosed) {
						t.Errorf("got the error %v", err)
					}
				})
			}
			for range round {
				calls <- struct{}{}
			}
			if err := engine.Close(); err != nil {
				t.Error(err)
			}
			close(calls)
			users.Wait()
		})
	}
}
