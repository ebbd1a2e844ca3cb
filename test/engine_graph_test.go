package test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/streamsql/streamsql"
)

// startAll starts the queries of one script.
func startAll(t *testing.T, engine *streamsql.Engine, sql string) []*streamsql.Query {
	t.Helper()
	queries, err := engine.Start(t.Context(), streamsql.Text("sql", sql))
	noError(t, err)
	return queries
}

// whileInserting does work while a goroutine inserts 0, 1, 2 and so on into each of some streams in turn.
func whileInserting(t *testing.T, streams []*streamsql.Stream, work func()) {
	var stopped atomic.Bool
	var writer sync.WaitGroup
	writer.Go(func() {
		for n := 0; n < 10_000 && !stopped.Load(); n++ {
			for _, stream := range streams {
				if err := stream.Insert(t.Context(), n); err != nil {
					t.Error(err)
				}
			}
		}
	})
	work()
	stopped.Store(true)
	writer.Wait()
}

func TestTheQueriesOfAScriptStartAtOneCut(t *testing.T) {
	for range 100 {
		engine := openEngine(t, streamsql.Options{}, "CREATE STREAM a (n INT); CREATE STREAM b (n INT); CREATE STREAM derived AS SELECT n FROM a")
		var queries []*streamsql.Query
		whileInserting(t, []*streamsql.Stream{streamOf(t, engine, "a"), streamOf(t, engine, "b")}, func() {
			queries = startAll(t, engine, "SELECT n FROM a; SELECT n FROM derived; SELECT n FROM b")
		})
		a, derived, b := synced(t, engine, queries[0]), synced(t, engine, queries[1]), synced(t, engine, queries[2])
		// The cut may fall between a number's insertion into a and into b, and nowhere else.
		if !slices.Equal(a, derived) || len(b) != len(a) && len(b) != len(a)+1 {
			t.Fatalf("the queries got %d, %d and %d rows", len(a), len(derived), len(b))
		}
	}
}

func TestAllQueriesSeeAChangeToATableFromOneRowOn(t *testing.T) {
	for range 100 {
		engine := openEngine(t, streamsql.Options{}, "CREATE STREAM s (n INT); CREATE STREAM derived AS SELECT n FROM s; CREATE TABLE version (v INT) AS VALUES (0)")
		queries := startAll(t, engine, "SELECT n, v FROM s, version; SELECT n, v FROM derived, version")
		whileInserting(t, []*streamsql.Stream{streamOf(t, engine, "s")}, func() {
			for range 5 {
				mustExec(t, engine, "UPDATE version SET v = v + 1")
			}
		})
		if first, second := synced(t, engine, queries[0]), synced(t, engine, queries[1]); !slices.Equal(first, second) {
			t.Fatalf("one query got\n%.300v\nand the other\n%.300v", first, second)
		}
	}
}

func TestAFunctionThatBlocksHoldsUpOnlyItsQuery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		released := make(chan struct{})
		stuck := func(n int64) int64 { <-released; return n }
		engine := openEngine(t, streamsql.Options{Workers: 1, Functions: []streamsql.Function{streamsql.Scalar("stuck", stuck)}}, "CREATE STREAM s (n INT)")
		queries, stream := startAll(t, engine, "SELECT stuck(n) FROM s; SELECT n FROM s LIMIT 3"), streamOf(t, engine, "s")
		for n := range 3 {
			noError(t, stream.Insert(t.Context(), n))
			synctest.Wait()
		}
		noError(t, queries[1].Wait())
		close(released)
		wantRows(t, engine, queries[0], "[0]", "[1]", "[2]")
	})
}

func TestTheQueryThatHoldsMostFailsWhenTheEngineIsOutOfMemory(t *testing.T) {
	engine := openEngine(t, streamsql.Options{MaxMemory: 12 << 20}, "CREATE STREAM s (n INT, key TEXT)")
	queries := startAll(t, engine, `
		SELECT ISTREAM(count(DISTINCT n) / 100000) FROM s;
		SELECT ISTREAM(count(DISTINCT key) / 100000) FROM s`)
	stream := streamOf(t, engine, "s")
	for n := range 60_000 {
		noError(t, stream.Insert(t.Context(), n, fmt.Sprint(strings.Repeat("x", 300), n)))
		if n%1000 == 0 {
			noError(t, engine.Sync(t.Context()))
		}
	}
	stream.Close()
	noError(t, queries[0].Wait())
	wantErrorWith(t, queries[1].Wait(), "passed the limit of 12")
}
