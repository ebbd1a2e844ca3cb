package test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/scripttest"
)

// randomLog changes a table at random. It returns the events, without their ts_ms and closing brace,
// and the table's last rows. PostgreSQL's offsets rise only for each key and past a truncation.
func randomLog(random *rand.Rand, connector string, keyed bool) (events, rows []string) {
	table := map[int]string{}
	image := func(id int, body string) string {
		if !keyed {
			id %= 2 // Rows repeat.
		}
		return fmt.Sprintf(`{"id":%d,"body":%q}`, id, body)
	}
	era := 0
	for i := range 60 {
		id, body := random.IntN(6), fmt.Sprint("b", random.IntN(3))
		old, exists := table[id]
		op, before, after := "c", "null", image(id, body)
		switch choice := random.IntN(20); {
		case choice == 0:
			op, after, id, era = "t", "null", 0, era+1
			clear(table)
		case !exists:
			table[id] = body
		case choice < 7:
			op, before, after = "d", image(id, old), "null"
			delete(table, id)
		case choice < 12 && connector != "none":
			op, before, after = "u", image(id, old), image(id, "__debezium_unavailable_value")
		default:
			op, before, table[id] = "u", image(id, old), body
		}
		if op == "u" && keyed && i%2 == 0 {
			before = "null"
		}
		source := map[string]string{
			"postgresql": fmt.Sprintf(`{"ts_ms":%d,"lsn":%d}`, i/8, 1000*era+100*id+i),
			"mysql":      fmt.Sprintf(`{"ts_ms":%d,"file":"log.%d","pos":%d,"row":%d}`, i/8, 8+i/20, i%20/2, i%2),
			"none":       "null",
		}[connector]
		events = append(events, fmt.Sprintf(`{"op":%q,"before":%s,"after":%s,"source":%s,"pad":%q`, op, before, after, source, strings.Repeat("x", 1500)))
	}
	for id := range maps.Keys(table) {
		rows = append(rows, image(id, table[id])+"\n")
	}
	return events, slices.Sorted(slices.Values(rows))
}

func TestAChangeFeedThatRepeatsItselfGivesTheTable(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		connector, key := []string{"postgresql", "mysql", "none"}[seed%5%3], ", PRIMARY KEY (id)"
		if seed%5 > 2 {
			key = ""
		}
		events, rows := randomLog(random, connector, key != "")
		var once, repeated strings.Builder
		for i, event := range events {
			line := fmt.Sprintf("%s,\"ts_ms\":%d}\n", event, 10*i)
			once.WriteString(line)
			if repeated.WriteString(line); random.IntN(8) == 0 {
				for _, again := range events[random.IntN(i+1) : i+1] {
					fmt.Fprintf(&repeated, "%s,\"ts_ms\":%d}\n", again, 10*i+random.IntN(30)-20)
				}
			}
		}
		options := inFolder(t, map[string]string{"once": once.String(), "repeated": repeated.String()})
		plain := streamsql.Options{AllowFiles: true, Format: "jsonl", Timestamps: true}
		options.Format, options.Timestamps = plain.Format, plain.Timestamps
		script := func(file string) string {
			return fmt.Sprintf("CREATE RELATION r (id INT, body TEXT%s) ORDER BY ts_ms INT SOURCE '%s' WITH (format = 'debezium'); SELECT * FROM r", key, file)
		}
		run := func(options streamsql.Options, file string) string {
			out, err := runText(t.Context(), options, script(file))
			noError(t, err)
			return out
		}
		same := func(what, want, got string) {
			if got != want {
				t.Errorf("seed %d, %s\n%s", seed, what, scripttest.Diff(want, got))
			}
		}
		final := run(streamsql.Options{AllowFiles: true, Format: "jsonl", Final: true}, "repeated")
		same("the last rows", strings.Join(rows, ""), strings.Join(slices.Sorted(strings.Lines(final)), ""))
		changes := run(plain, "repeated")
		resumed, _, err := stopOften(t, options, script("repeated"))
		noError(t, err)
		same("across checkpoints", changes, resumed)
		if connector != "none" {
			same("with no repeats", run(plain, "once"), changes)
		}
	}
}

func TestARepeatIsKnownAfterItsEventIsForgotten(t *testing.T) {
	const events = 100_000
	var log strings.Builder
	for i := range events {
		fmt.Fprintf(&log, `{"op":"c","ts_ms":1,"after":{"n":1},"source":{"lsn":%d,"ts_ms":%d}}`+"\n", i^5, 1+i/100)
	}
	got, err := runText(t.Context(), streamsql.Options{Stdin: strings.NewReader(log.String() + log.String()), Final: true},
		"CREATE RELATION r (n INT) ORDER BY ts_ms INT SOURCE '-' WITH (format = 'debezium'); SELECT sum(n) AS n FROM r")
	if want := fmt.Sprintf("n\n%d\n", events); got != want || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}
