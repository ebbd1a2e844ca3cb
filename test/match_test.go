package test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/app/scripttest"
)

type tick struct{ t, k, v int }

// attempt is the rows of a partition, and the variables that have taken those from start on.
type attempt struct {
	rows   []tick
	start  int
	labels string
}

func (a attempt) at(i int) tick { return a.rows[a.start+i] }
func (a attempt) last() tick    { return a.at(len(a.labels) - 1) }

func (a attempt) of(variable byte) (values []int) {
	for i := range a.labels {
		if a.labels[i] == variable {
			values = append(values, a.at(i).v)
		}
	}
	return values
}

var conditions = []struct {
	sql   string
	holds func(attempt) bool
}{
	{"true", func(attempt) bool { return true }},
	{"v < 2", func(a attempt) bool { return a.last().v < 2 }},
	{"v % 2 = 0", func(a attempt) bool { return a.last().v%2 == 0 }},
	{"v > prev(v)", func(a attempt) bool { return a.start+len(a.labels) > 1 && a.last().v > a.at(len(a.labels)-2).v }},
	{"v <> next(v + 0)", func(a attempt) bool {
		return a.start+len(a.labels) < len(a.rows) && a.last().v != a.at(len(a.labels)).v
	}},
	{"v >= first(v)", func(a attempt) bool { return a.last().v >= a.at(0).v }},
	{"v >= A.v", func(a attempt) bool { return a.of('A') != nil && a.last().v >= a.of('A')[len(a.of('A'))-1] }},
	{"last(B.v, 1) IS NULL", func(a attempt) bool { return len(a.of('B')) < 2 }},
	{"count(C.*) < 3 AND coalesce(sum(B.v), 0) < 4", func(a attempt) bool {
		sum := 0
		for _, v := range a.of('B') {
			sum += v
		}
		return len(a.of('C')) < 3 && sum < 4
	}},
	{"count(DISTINCT A.v) < 2", func(a attempt) bool { return len(slices.Compact(slices.Sorted(slices.Values(a.of('A'))))) < 2 }},
	{"prev(classifier()) IS DISTINCT FROM 'B'", func(a attempt) bool { return !strings.HasSuffix(a.labels[:len(a.labels)-1], "B") }},
}

// backtracker tries the ways to match at the end of an attempt, in the order of preference, until then accepts one.
type backtracker func(a attempt, then func(attempt) bool) bool

type randomPattern struct {
	*rand.Rand
	holds map[byte]func(attempt) bool
}

func (r randomPattern) variable(name byte) backtracker {
	return func(a attempt, then func(attempt) bool) bool {
		a.labels += string(name)
		return a.start+len(a.labels) <= len(a.rows) && r.holds[name](a) && then(a)
	}
}

func sequence(first, second backtracker) backtracker {
	return func(a attempt, then func(attempt) bool) bool {
		return first(a, func(a attempt) bool { return second(a, then) })
	}
}

func either(first, second backtracker) backtracker {
	return func(a attempt, then func(attempt) bool) bool { return first(a, then) || second(a, then) }
}

func repeated(part backtracker, least, most int, reluctant bool) backtracker {
	return func(a attempt, then func(attempt) bool) bool {
		again := func() bool { return most != 0 && sequence(part, repeated(part, least-1, most-1, reluctant))(a, then) }
		return least <= 0 && reluctant && then(a) || again() || least <= 0 && !reluctant && then(a)
	}
}

// pattern returns one that takes a row, if it is to be solid.
func (r randomPattern) pattern(depth int, solid bool) (string, backtracker) {
	if depth == 0 {
		name := "ABC"[r.IntN(3)]
		return string(name), r.variable(name)
	}
	kind := r.IntN(6)
	text, first := r.pattern(r.IntN(depth), solid || kind >= 4)
	other, second := r.pattern(r.IntN(depth), solid && kind == 2)
	switch kind {
	case 0, 1:
		return text + " " + other, sequence(first, second)
	case 2:
		return "(" + text + " | " + other + ")", either(first, second)
	case 3:
		return "PERMUTE(" + text + ", " + other + ")", either(sequence(first, second), sequence(second, first))
	}
	least, most, reluctant := r.IntN(2), -1, r.IntN(3) == 0
	if solid {
		least++
	}
	count := fmt.Sprintf("{%d,}", least)
	if r.IntN(2) == 0 {
		most = least + r.IntN(3)
		count = fmt.Sprintf("{%d,%d}", least, most)
	}
	if reluctant {
		count += "?"
	}
	return "(" + text + ")" + count, repeated(first, least, most, reluctant)
}

func TestPatternsMatchAsABacktrackerDoes(t *testing.T) {
	for seed := range uint64(400) {
		r := randomPattern{rand.New(rand.NewPCG(seed, 15)), map[byte]func(attempt) bool{}}
		text, whole := r.pattern(4, false)
		text, within, clause := "(A B C){0} "+text, 1<<30, ""
		switch r.IntN(6) {
		case 0:
			text = "^ " + text
			whole = sequence(func(a attempt, then func(attempt) bool) bool { return a.start == 0 && then(a) }, whole)
		case 1:
			text += " $"
			whole = sequence(whole, func(a attempt, then func(attempt) bool) bool { return a.start+len(a.labels) == len(a.rows) && then(a) })
		case 2, 3:
			within = 1 + r.IntN(8)
			clause = fmt.Sprint("WITHIN ", within)
		}
		var defined []string
		for _, name := range []byte("ABC") {
			c := conditions[r.IntN(len(conditions))]
			r.holds[name] = func(a attempt) bool { return a.last().t-a.at(0).t < within && c.holds(a) }
			defined = append(defined, string(name)+" AS "+c.sql)
		}
		skip, file, partitions := []string{"PAST LAST ROW", "TO NEXT ROW"}[r.IntN(2)], "", [2][]tick{}
		pad := strings.Repeat("x", map[bool]int{true: 3000}[seed%9 == 0]) // for several chunks
		for time, i := 0, 0; i < 22; time, i = time+r.IntN(2), i+1 {
			row := tick{time, r.IntN(2), r.IntN(4)}
			file, partitions[row.k] = file+fmt.Sprintf("%d,%d,%d,%s\n", row.t, row.k, row.v, pad), append(partitions[row.k], row)
		}
		var want []string
		for k, rows := range partitions {
			for start, number := 0, 0; start < len(rows); start++ {
				whole(attempt{rows, start, ""}, func(a attempt) bool {
					if number++; skip == "PAST LAST ROW" {
						start += max(0, len(a.labels)-1)
					}
					if a.labels == "" {
						want = append(want, fmt.Sprintf("%d,%d,,\n", k, number))
					} else {
						want = append(want, fmt.Sprintf("%d,%d,%d,%s\n", k, number, a.at(0).t, a.labels))
					}
					return true
				})
			}
		}
		// Without match_number, a partition is forgotten between matches.
		number := "match_number()"
		if seed%2 == 0 {
			number = "0"
			for i, line := range want {
				want[i] = line[:2] + "0" + line[2+strings.Index(line[2:], ","):]
			}
		}
		query := fmt.Sprintf(`SELECT * FROM s MATCH_RECOGNIZE (PARTITION BY k ORDER BY t MEASURES %s AS n, first(t) AS since, string_agg(classifier(), '') AS labels
			AFTER MATCH SKIP %s PATTERN (%s) %s DEFINE %s)`, number, skip, text, clause, strings.Join(defined, ", "))
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			options := inFolder(t, map[string]string{"s.csv": file})
			plain := options
			options.NoHeader, plain.NoHeader, plain.State, plain.BatchSize = true, true, "", 0
			const columns = " s (t INT, k INT, v INT, pad TEXT)"
			table, err := runText(t.Context(), plain, "CREATE TABLE"+columns+" SOURCE 's.csv';"+query)
			if noError(t, err); table != strings.Join(want, "") {
				t.Fatalf("%s\n%v\n%s", query, partitions, scripttest.Diff(strings.Join(want, ""), table))
			}
			script := "CREATE STREAM" + columns + " ORDER BY t SOURCE 's.csv';" + query
			stream, err := runText(t.Context(), plain, script)
			noError(t, err)
			if wantOnce(t, stream, table, false); pad != "" {
				resumed, runs, err := stopOften(t, options, script)
				if noError(t, err); resumed != stream || runs < 2 {
					t.Errorf("%s\nafter %d runs\n%s", query, runs, scripttest.Diff(stream, resumed))
				}
			}
		})
	}
}

func TestAsOfJoinsPickTheNearestRow(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 15))
		var sides [2][]tick
		files := map[string]string{}
		for side, name := range []string{"a.csv", "b.csv"} {
			for time := range 40 {
				for k := range 2 {
					if random.IntN(2) == 0 {
						sides[side], files[name] = append(sides[side], tick{time, k, len(sides[side])}), files[name]+fmt.Sprintf("%d,%d,%d\n", time, k, len(sides[side]))
					}
				}
			}
		}
		comparison, isOuter := []string{">=", ">", "<=", "<"}[seed%4], seed%8 < 4
		want, join := "", "ASOF JOIN"
		if isOuter {
			join = "ASOF LEFT JOIN"
		}
		for _, a := range sides[0] {
			found := ""
			for _, b := range sides[1] {
				holds := map[string]bool{">=": a.t >= b.t, ">": a.t > b.t, "<=": a.t <= b.t, "<": a.t < b.t}[comparison]
				if a.k == b.k && holds && (found == "" || comparison[0] == '>') {
					found = fmt.Sprint(b.v)
				}
			}
			if found != "" || isOuter {
				want += fmt.Sprintf("%d,%s\n", a.v, found)
			}
		}
		options := inFolder(t, files)
		options.State, options.NoHeader, options.BatchSize, options.Workers = "", true, random.IntN(9), 1+random.IntN(2)
		declare := func(kind, name string) string {
			return fmt.Sprintf("CREATE %s %s (t INT, k INT, v INT) %s SOURCE '%[2]s.csv';", kind, name, map[string]string{"STREAM": "ORDER BY t"}[kind])
		}
		for _, kinds := range [][2]string{{"TABLE", "TABLE"}, {"STREAM", "TABLE"}, {"STREAM", "STREAM"}} {
			if kinds[1] == "TABLE" || comparison[0] == '>' {
				right := []string{"b", "(SELECT t + 0 AS t, k, v FROM b) b"}[map[bool]int{true: random.IntN(2)}[kinds[1] == "TABLE"]]
				mustResume(t, options, declare(kinds[0], "a")+declare(kinds[1], "b")+"SELECT a.v, b.v FROM a "+join+" "+right+" ON b.k = a.k AND a.t "+comparison+" b.t", want)
			}
		}
	}
}
