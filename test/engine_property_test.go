package test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/streamsql/streamsql"
)

// The streams a and b have the columns of event.
const pushedSchema = `
	CREATE STREAM a (t INT, k TEXT, v INT) ORDER BY t LATENESS 3 %s;
	CREATE STREAM b (t INT, k TEXT, v INT) ORDER BY t %s;
	CREATE TABLE name (k TEXT, word TEXT) AS VALUES ('x', 'ex'), ('y', 'why');
	CREATE STREAM totals AS SELECT k, sum(v) AS total FROM a [TUMBLE 5] GROUP BY k;
	CREATE STREAM retimed ORDER BY t AS SELECT t + 1 AS t, v FROM b;
	CREATE STREAM merged (v INT);
	INSERT INTO merged SELECT v FROM a;
	INSERT INTO merged SELECT -v FROM b;
	AGGREGATE trail (v INT) : INT {
		TABLE seen (n INT) AS VALUES (0);
		INITIALIZE: ITERATE: { UPDATE seen SET n = (n * 3 + coalesce(v, 0)) %% 1000; }
		TERMINATE: { INSERT INTO RETURN SELECT n FROM seen; }
	};`

var pushedQueries = []string{
	"SELECT * FROM a WHERE v > 3",
	"SELECT t, word FROM a LEFT JOIN name USING (k)",
	"SELECT * FROM a LIMIT 7",
	"SELECT * FROM b",
	"SELECT k, count(*) FROM a GROUP BY k",
	"SELECT count(*), max(v) FROM a [RANGE 6]",
	"SELECT window_end, k, sum(v) FROM a [RANGE 10 SLIDE 4] GROUP BY k",
	"SELECT k, window_start, count(*) FROM b [PARTITION BY k SESSION 4] GROUP BY k",
	"DSTREAM(SELECT * FROM a [PARTITION BY k ROWS 2])",
	"RSTREAM(SELECT sum(v) FROM b [ROWS 3]) EVERY 7",
	"SELECT t, sum(v) OVER (PARTITION BY k RANGE BETWEEN 4 PRECEDING AND CURRENT ROW) FROM a",
	"SELECT ISTREAM(a.v, b.v) FROM a [RANGE 4] JOIN b [RANGE 3] USING (k)",
	"SELECT a.t, p.v FROM a, TABLE(b OVER (ROWS 1 PRECEDING a)) p",
	"SELECT v FROM a [RANGE 5] WHERE v > (SELECT avg(v) FROM b [ROWS 4])",
	"SELECT * FROM a UNION ALL SELECT * FROM b",
	"SELECT k, trail(v) FROM a GROUP BY k IDLE 6",
	"SELECT k, trail(v) FROM b GROUP BY k",
	"SELECT * FROM merged",
	"SELECT trail(v) FROM merged",
	"RSTREAM(SELECT count(*) FROM merged [ROWS 3]) EVERY 5",
	"SELECT max(total) FROM totals [TUMBLE 15]",
	"SELECT trail(total) FROM totals",
	"SELECT count(*) FROM totals [RANGE 4]",
	"SELECT ISTREAM(total, v) FROM totals [ROWS 1], b [NOW]",
	"SELECT sum(v) FROM retimed [TUMBLE 6]",
	"SELECT trail(v) FROM retimed",
}

type event struct {
	T int
	K string
	V *int
}

// randomEvents returns rows that are out of order by no more than the lateness, and the same as CSV.
func randomEvents(random *rand.Rand, lateness int) (events []event, file *fstest.MapFile) {
	file = &fstest.MapFile{Data: []byte("t,k,v\n")}
	for now, left := random.IntN(10), random.IntN(40); left > 0; left-- {
		now += []int{0, 0, 1, 1, 2, 12}[random.IntN(6)]
		e, field := event{T: now - random.IntN(lateness+1), K: string(rune('x' + random.IntN(3)))}, ""
		if v := random.IntN(10); v > 0 {
			e.V, field = &v, fmt.Sprint(v)
		}
		events, file.Data = append(events, e), fmt.Appendf(file.Data, "%d,%s,%s\n", e.T, e.K, field)
	}
	return events, file
}

// pushSome inserts some of the events in one of the three ways, and returns the rest. At times it promises
// as much as is true of those.
func pushSome(t *testing.T, random *rand.Rand, stream *streamsql.Stream, events []event) []event {
	count := random.IntN(min(len(events), 6) + 1)
	piece, rest := events[:count], events[count:]
	switch random.IntN(3) {
	case 0:
		for _, e := range piece {
			noError(t, stream.Insert(t.Context(), e.T, e.K, e.V))
		}
	case 1:
		noError(t, stream.InsertStructs(t.Context(), piece))
	default:
		times, keys, values := make([]int, count), make([]string, count), make([]*int, count)
		for i, e := range piece {
			times[i], keys[i], values[i] = e.T, e.K, e.V
		}
		noError(t, stream.InsertColumns(t.Context(), times, keys, values))
	}
	if len(rest) == 0 {
		noError(t, stream.Close())
	} else if random.IntN(4) == 0 {
		noError(t, stream.Advance(t.Context(), slices.MinFunc(rest, func(a, b event) int { return a.T - b.T }).T-1))
	}
	return rest
}

func TestRowsPushedInAnyPiecesGiveWhatAFileDoes(t *testing.T) {
	seeds := uint64(24)
	if testing.Short() {
		seeds = 3
	}
	for seed := range seeds {
		random := rand.New(rand.NewPCG(seed, 0))
		a, fileA := randomEvents(random, 3)
		b, fileB := randomEvents(random, 0)

		engine := openEngine(t, streamsql.Options{BatchSize: []int{1, 3, 0}[seed%3]}, fmt.Sprintf(pushedSchema, "", ""))
		var queries []*streamsql.Query
		for _, sql := range pushedQueries {
			queries = append(queries, queryOf(t, engine, sql))
		}
		streamA, streamB := streamOf(t, engine, "a"), streamOf(t, engine, "b")
		for isOpenA, isOpenB := true, true; isOpenA || isOpenB; {
			switch choice := random.IntN(5); {
			case choice == 0:
				noError(t, engine.Sync(t.Context()))
			case choice <= 2 && isOpenA:
				a = pushSome(t, random, streamA, a)
				isOpenA = len(a) > 0
			case isOpenB:
				b = pushSome(t, random, streamB, b)
				isOpenB = len(b) > 0
			}
		}

		options := streamsql.Options{FS: fstest.MapFS{"a.csv": fileA, "b.csv": fileB}, NoHeader: true, Timestamps: true}
		for i, sql := range pushedQueries {
			want, err := runText(t.Context(), options, fmt.Sprintf(pushedSchema, "SOURCE 'a.csv'", "SOURCE 'b.csv'")+sql)
			noError(t, err)
			if got := timedCSV(t, queries[i]); got != want {
				t.Fatalf("seed %d: %s\non a:\n%s\nand b:\n%s\ngave:\n%s\nwant:\n%s", seed, sql, fileA.Data, fileB.Data, got, want)
			}
		}
	}
}

// timedCSV spells all of a query's rows as a run would with Timestamps, if no value needs quotes.
func timedCSV(t *testing.T, query *streamsql.Query) string {
	var text strings.Builder
	noError(t, query.Each(func(row streamsql.Row) error {
		text.WriteString(row.Instant().String())
		for _, value := range row.Values() {
			if text.WriteByte(','); value != nil {
				fmt.Fprint(&text, value)
			}
		}
		return text.WriteByte('\n')
	}))
	return text.String()
}
