package formats

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/format/encode"
)

// A block of one line is too short for any shape, so reading every way holds shapes to the scanner.
func TestLinesOfOneShapeReadAsTheyDoAlone(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	templates := []string{
		`{"a":%s,"b":%s,"c":%s}`, `{ "b" : %s, "a key that is longer than two words": %s, "a":%s }` + "\r", "{\"n\":{\"x\":%s,\"y\":%s},\t\"A\":%s}",
		`{"a":%s,"a":%s,"b":%s}`, `{"c":[%s,%s],"b":%s}`, `{"\u0061":%s,"q\"":%s,"b":%s}`,
	}
	values := []string{`1`, `0`, `12345678`, `123456789`, `-5`, `1.5e3`, `null`, `true`, `""`, `"x"`, `"é,:{"`, `"a\"b\\"`, `"\u00e9\n"`}
	faults := []string{``, `01`, `1 `, `1,"b":2`, `{"x":1}`, `[]`, `"`, `"a`, `"\x"`, "\"\t\"", `tru`, `1"`, "\n", `1}`, "\"\xff\""}
	value := func() string {
		if random.IntN(25) == 0 {
			return faults[random.IntN(len(faults))]
		}
		return values[random.IntN(len(values))]
	}
	for range 300 {
		var data strings.Builder
		usual := templates[random.IntN(len(templates))]
		for range 40 {
			template := usual
			if random.IntN(6) == 0 {
				template = templates[random.IntN(len(templates))]
			}
			fmt.Fprintf(&data, template+"\n", value(), value(), value())
		}
		text := "{\"a\":1}\n{\"a\":1}\n" + data.String()
		readEveryWay(t, text[:len(text)-random.IntN(2)*random.IntN(20)], JSON, configOf("a text, b text, c int unused, n.y text"))
	}
}

func TestManyRowsOfCSVAreWrittenAsEachIsAlone(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	columns := columnsOf("n a b d", types.Int, types.Text, types.Text, types.Double)
	for range 300 {
		options := encode.Options{Format: writerOf(CSV, "delimiter", []string{",", "tab", "."}[random.IntN(3)]), Continues: true}
		var rows []row
		want := ""
		for range 20 {
			values := row{{N: random.Int64() >> random.IntN(64)}, text("plain"), types.Null(), types.FromFloat(random.Float64())}
			if random.IntN(10) == 0 {
				values[1+random.IntN(2)] = text(randomText(random))
			}
			rows, want = append(rows, values), want+encoded(t, options, columns, values)
		}
		if got := encoded(t, options, columns, rows...); got != want {
			t.Fatalf("got\n%s\nwant\n%s", got, want)
		}
	}
}
