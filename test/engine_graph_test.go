package test

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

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

func TestAQueryGetsNoEarlierRowFromASlowFeeder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := streamsql.Scalar("slow", func(n int64) int64 {
			<-time.After(100 * time.Millisecond) // by the bubble's clock
			return n
		})
		engine := openEngine(t, streamsql.Options{Functions: []streamsql.Function{slow}},
			"CREATE STREAM s (n INT); CREATE STREAM d AS SELECT slow(n) AS n FROM s; CREATE STREAM e AS SELECT n FROM d")
		noError(t, streamOf(t, engine, "s").Insert(t.Context(), 1))
		query := queryOf(t, engine, "SELECT n FROM e")
		noError(t, streamOf(t, engine, "s").Insert(t.Context(), 2))
		if got := synced(t, engine, query); len(got) != 1 {
			t.Errorf("got %q", got)
		}
	})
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

// countingFS counts the bytes that are read from its files.
type countingFS struct {
	fstest.MapFS
	read *atomic.Int64
}

func (c countingFS) Open(name string) (fs.File, error) {
	file, err := c.MapFS.Open(name)
	if whole, ok := file.(seekableFile); ok {
		return countingFile{whole, c.read}, nil
	}
	return file, err
}

type seekableFile interface {
	fs.File
	io.Seeker
	io.ReaderAt
}

type countingFile struct {
	seekableFile
	read *atomic.Int64
}

func (c countingFile) Read(p []byte) (int, error) {
	n, err := c.seekableFile.Read(p)
	c.read.Add(int64(n))
	return n, err
}

// numberFiles returns two files, which have the even and the odd numbers below a count.
func numberFiles(count int) (_ countingFS, size int64) {
	files := [2][]byte{[]byte("n,pad\n"), []byte("n,pad\n")}
	for n := range count {
		files[n%2] = fmt.Appendf(files[n%2], "%d,%s\n", n, strings.Repeat("x", 50))
	}
	return countingFS{fstest.MapFS{"a.csv": {Data: files[0]}, "b.csv": {Data: files[1]}}, new(atomic.Int64)}, int64(len(files[0]) + len(files[1]))
}

const numbersInFiles = "CREATE STREAM s (n INT, pad TEXT) ORDER BY n SOURCE '*.csv' WITH (partitioned = true%s)"

func TestTheQueriesOfAScriptDecodeASourceOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files, size := numberFiles(200_000)
		engine := openEngine(t, streamsql.Options{FS: files}, fmt.Sprintf(numbersInFiles, ""))
		queries := startAll(t, engine, "SELECT n FROM s LIMIT 1;"+strings.Repeat("SELECT n FROM s WHERE n > 199997;", 5))
		wantRows(t, engine, queries[0], "[0]")
		for _, query := range queries[1:] {
			wantRows(t, engine, query, "[199998]", "[199999]")
		}
		if read := files.read.Load(); read < size || read > size*3/2 {
			t.Errorf("%d bytes were read, of files that have %d", read, size)
		}
	})
}

func TestQueriesThatShareASourceCanBeReadOneAfterTheOther(t *testing.T) {
	const count = 300_000
	files, _ := numberFiles(count)
	t.Chdir(t.TempDir())
	noError(t, os.CopyFS(".", files.MapFS))
	for _, options := range []string{"", ", follow = true"} {
		t.Run(options, func(t *testing.T) {
			engine := openEngine(t, streamsql.Options{AllowFiles: true}, fmt.Sprintf(numbersInFiles, options))
			for _, query := range startAll(t, engine, strings.Repeat(fmt.Sprintf("SELECT n FROM s LIMIT %d;", count), 3)) {
				seen := make([]bool, count)
				for n, err := range streamsql.Structs[int](query) {
					if noError(t, err); seen[n] {
						t.Fatalf("%d came twice", n)
					}
					seen[n] = true
				}
				if missing := slices.Index(seen, false); missing >= 0 {
					t.Errorf("%d is missing", missing)
				}
			}
		})
	}
}
