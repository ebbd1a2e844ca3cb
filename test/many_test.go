package test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/scripttest"
)

const manySchema = "CREATE STREAM s (t INT, k INT, v INT) ORDER BY t SOURCE 's.csv';"

func randomRows(random *rand.Rand, count int) string {
	text, time := new(strings.Builder), 0
	for range count {
		time += random.IntN(3) * random.IntN(3)
		fmt.Fprintf(text, "%d,%d,%d\n", time, random.IntN(40), random.IntN(100))
	}
	return text.String()
}

// mergedByTime sorts lines by their first field, and keeps the order of equal ones.
func mergedByTime(text string) string {
	timeOf := func(line string) int {
		time, _ := strconv.Atoi(line[:strings.IndexByte(line, ',')])
		return time
	}
	return strings.Join(slices.SortedStableFunc(strings.Lines(text), func(a, b string) int { return cmp.Compare(timeOf(a), timeOf(b)) }), "")
}

func TestManyQueriesGiveWhatEachDoesAlone(t *testing.T) {
	for seed, query := range []string{
		"SELECT #, v FROM s WHERE k = #",
		"SELECT #, v FROM s WHERE v % 50 < # LIMIT 1#",
		"SELECT #, max(v) FROM s [RANGE 1#]",
		"SELECT #, v FROM (SELECT ISTREAM(sum(v) AS v) FROM s [RANGE 1#]) LIMIT 1000 / (1 + #)",
	} {
		random := rand.New(rand.NewPCG(uint64(seed), 3))
		rows := randomRows(random, 600)
		resumable := inFolder(t, map[string]string{"s.csv": rows})
		resumable.Timestamps, resumable.NoHeader, resumable.StopAtEnd, resumable.BatchSize = true, true, true, 1+random.IntN(50)
		options, together, apart, alone := resumable, manySchema, manySchema, make([]string, 40)
		options.State = ""
		for i := range alone {
			own := strings.ReplaceAll(query, "#", fmt.Sprint(i))
			together, apart = together+own+";", apart+fmt.Sprintf("CREATE STREAM o%d (n INT, v INT) TARGET '%[1]d.out'; INSERT INTO o%[1]d %s;", i, own)
			var err error
			alone[i], err = runText(t.Context(), options, manySchema+own)
			noError(t, err)
		}
		want := mergedByTime(strings.Join(alone, ""))
		options.BatchSize = 0
		mustResume(t, options, together, want)

		resumable.Sinks = map[string]string{"stdout": "out"}
		half := strings.LastIndexByte(rows[:len(rows)/2], '\n') + 1
		mustWriteFile(t, "s.csv", rows[:half])
		mustResume(t, resumable, together, "")
		appendTo(t, "s.csv", rows[half:])
		if mustResume(t, resumable, together, ""); readText(t, "out") != want {
			t.Errorf("%s, resumed, differs\n%s", query, scripttest.Diff(want, readText(t, "out")))
		}

		if strings.Contains(query, "max") { // Its changes are no stream.
			continue
		}
		mustResume(t, options, apart, "")
		for i, want := range alone {
			if got := readText(t, fmt.Sprint(i, ".out")); got != want {
				t.Errorf("the sink %d of %s differs\n%s", i, query, scripttest.Diff(want, got))
			}
		}
	}
}

func TestManyPartitionsMergeByTimeAndThenByName(t *testing.T) {
	random, files, all := rand.New(rand.NewPCG(4, 4)), fstest.MapFS{}, ""
	for i := range 70 {
		rows := randomRows(random, random.IntN(4)*random.IntN(400))
		files[fmt.Sprintf("%02d.csv", i)], all = &fstest.MapFile{Data: []byte(rows)}, all+rows
	}
	for _, size := range []int{0, 5} {
		mustResume(t, streamsql.Options{FS: files, NoHeader: true, BatchSize: size},
			"CREATE STREAM s (t INT, k INT, v INT) ORDER BY t SOURCE '*.csv' WITH (partitioned = true); SELECT * FROM s", mergedByTime(all))
	}
}

func peakStateOf(t *testing.T, rows int, script string) int64 {
	t.Helper()
	options := streamsql.Options{FS: fstest.MapFS{"s.csv": {Data: []byte(randomRows(rand.New(rand.NewPCG(5, 5)), rows))}}, Sinks: map[string]string{"stdout": "discard:"}, Workers: 1}
	stats, err := streamsql.Run(t.Context(), options, streamsql.Text("script.sql", manySchema+script))
	noError(t, err)
	return stats.StateBytes
}

func TestWindowsOnOneStreamHoldItsRowsOnce(t *testing.T) {
	script := ""
	for i := range 6 {
		script += fmt.Sprintf("SELECT k FROM s [RANGE 10000%d] GROUP BY k HAVING count(*) < 0;", i)
	}
	if one, all := peakStateOf(t, 40_000, script[:len(script)/6]), peakStateOf(t, 40_000, script); all > 2*one || one < 100_000 {
		t.Errorf("six windows hold %d bytes, and one holds %d", all, one)
	}
}

func TestASubqueryOverAnIntervalForgets(t *testing.T) {
	const query = "SELECT t, (SELECT count(DISTINCT b.v) FROM s b WHERE a.k = b.k AND b.t BETWEEN a.t - 9 AND a.t + 9) FROM s a"
	if short, long := peakStateOf(t, 8000, query), peakStateOf(t, 48_000, query); long > 2*short {
		t.Errorf("six times the rows take %d bytes, against %d", long, short)
	}
}
