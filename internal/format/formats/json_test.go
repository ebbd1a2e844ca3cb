package formats

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/streamsql/streamsql/internal/format/decode"
)

func TestJSONLines(t *testing.T) {
	const two = "user_id int, note text"
	runExamples(t, JSON, []example{
		{"keys", two, `{"userId":9007199254740993,"other":{"user_id":[1,"}"]},"note":"caf\u00e9 \ud83d\ude00"}` + "\r\n\n" +
			` { "USER\u005fID" : "2" , "note" : "" }` + "\n{}", nil, lines(`1: 9007199254740993 "café 😀"`, `3: 2 ""`, "4: NULL NULL")},
		{"any value as text", two, "{\"note\":1.50}\n{\"note\":[1, {}]}\n{\"note\":null,\"user_id\":\"\"}\n", nil, lines(
			`1: NULL "1.50"`, `2: NULL "[1, {}]"`, "3: NULL NULL")},
		{"paths", "a.b.c int, a text", "{\"a\":{\"B\":{\"c\":1}}}\n{\"a.b.c\":2}\n{\"a\":3}\n", nil, lines(
			`1: 1 "{\"B\":{\"c\":1}}"`, "2: 2 NULL", `3: NULL "3"`)},
		{"two keys", two, `{"userid":null,"UserId":2}`, nil, lines("1 bad: two keys match the column user_id…")},
		{"the exact key wins", two, `{"userid":1,"UserId":2,"user_id":3,"USER_ID":4}`, nil, lines("1: 3 NULL")},
		{"keys that differ in case", "t int, T int", `{"T":1,"t":2}`, nil, lines("1: 2 1")},
		{"a key beside a better one is another field", "t int, n int", `{"T":1,"n":1}` + "\n" + `{"T":2,"t":3}`, nil, lines("1: NULL 1", "2: 3 NULL")},
		{"no key matches", two, `{"user":{"id":1},"memo":2}`, nil, lines("1 bad: no key matches a column of s; the keys are 'user', 'memo'…")},
		{"a key in another encoding", two, "{\"note\":1,\"caf\xe9\":2}", nil, lines(`1 bad: the key 'caf\xe9' is not valid UTF-8 (name the file's encoding…`)},
		{"numbers that JSON lacks", "v double", "{\"v\":NaN}\n{\"v\":Infinity}\n{\"v\":-Infinity}\n{\"v\":Nope}", nil, lines("1: NaN", "2: Infinity", "3: -Infinity", "4 bad…")},
		{"joined files", "v int", "\ufeff{\"v\":1}\n\ufeff{\"v\":2}", nil, lines("1: 1", "2: 2")},
		{"like names", "ab int, a_b int unused", `{"a_b":1,"ab":2,"a_b":"x"}`, nil, lines("1: 2")},
		{"malformed", two, "{\"user_id\":12x\n{\"note\":\"a\n{\"x\":01}\n{\"x\":1,}\n{}{}\n7\n{\"x\":\"\\q\"}\n{\"user_id\":3}\n", nil, lines(
			"1 bad: the JSON needs a comma or } at 'x'…", "2 bad: the JSON ends where it needs a closing quote…", "3 bad…", "4 bad…",
			"5 bad: the JSON value is followed by '{}'…", "6 bad: the record is not a JSON object…", "7 bad…", "8: 3 NULL")},
		{"carriage returns", "v int", "{\"v\":1}\r{\"v\":2}\r", nil, lines("1: 1", "2: 2")},
		{"wrong type", two, `{"user_id":true}`, nil, lines("1 bad: column user_id: cannot read 'true' as INT…")},
		{"strings share a decimal mark", "v double", `{"v":"1.500"}` + "\n" + `{"v":1.500}` + "\n" + `{"v":"1,5"}`, nil, lines("1: 1500", "2: 1.5", "3: 1.5")},
		{"a number keeps its point", "v double", "{\"v\":1.234}\n{\"v\":\"1,5\"}\n", func(c *setup) { c.DecimalSeparator = ',' }, lines("1: 1.234", "2: 1.5")},
		{"nesting", two, "{\"note\":null,\"x\":[[]]}\n{\"x\":[[[]]]}\n", func(c *setup) { c.MaxNesting = 3 }, lines(
			"1: NULL NULL", "2 bad: the JSON is nested deeper than the limit of 3 (raise the option max_nesting)…")},
	})
}

func TestJSONArrays(t *testing.T) {
	runExamples(t, JSON, []example{
		{"one line", "v text", `[{"v":"]\""},{"v":"\\"}]`, nil, lines(`1: "]\""`, `1: "\\"`)},
		{"indented", "v int", "\ufeff\n[\n {\n  \"v\": 1\n },\n {\"v\": 2}\n]\n", nil, lines("3: 1", "6: 2")},
		{"empty", "v int", "[ ]", nil, nil},
		{"a line of a log is none", "v int", "[INFO] starting\n{\"v\":1}\n", nil, lines("1 bad…", "2: 1")},
		{"bad elements", "v int", "[1,[{\"v\":2}],{\"v\":x},\n{\"v\":3},null]", nil, lines("1 bad…", "1 bad…", "1 bad…", "2: 3", "2 bad…")},
		{"cut short", "v int", "[{\"v\":1},\n", nil, lines("1: 1", "2 fault: the JSON array is never closed…")},
		{"extra bracket", "v int", "[{\"v\":1}]\n]", nil, lines("1: 1", "2 fault…")},
		{"indented objects", "v int", "{\n \"v\": 1\n}\n{\n \"v\": 2\n}\n", nil, lines("1: 1", "4: 2")},
		{"the limit is for each element", "v int", `[{"v":1},{"v":2},{"v":33333}]`, func(c *setup) { c.MaxRecordSize = 8 }, lines(
			"1: 1", "1: 2", "1 fault: the record is longer…")},
	})
}

func TestJSONWrappers(t *testing.T) {
	records := func(path string) func(*setup) { return with("records", path) }
	runExamples(t, JSON, []example{
		{"one line", "v int", `{"n":2,"s":"}","all":[{"v":1},{"v":2}],"tags":[1],"last":true}`, nil, lines("1: 1", "1: 2")},
		{"indented", "v int", "{\n \"all\": [\n  {\"v\": 1},\n  {\"v\": 2}\n ]\n}\n", nil, lines("3: 1", "4: 2")},
		{"opened on the first line", "v int", "{\"all\": [\n{\"v\": 1}\n]}", nil, lines("2: 1")},
		{"one on each line", "v int", "{\"all\":[]}\n{\"all\":[{\"v\":1}]}\n{\"v\":2}\n", nil, lines("2: 1", "3 fault: an object has no array of records under 'all'…")},
		{"larger than a record", "v int", `{"all":[{"v":1},{"v":2},{"v":3}]}`, func(c *setup) { c.MaxRecordSize = 16 }, lines("1: 1", "1: 2", "1: 3")},
		{"cut short", "v int", `{"all":[{"v":1}],"n":1`, nil, lines("1: 1", "1 bad…", "1 fault: the JSON object around the records is never closed…")},
		{"it has a column", "v int", `{"v":1,"all":[{"v":2}]}`, nil, lines("1: 1")},
		{"two arrays", "v int", `{"a":[{"v":1}],"b":[{"v":2}]}`, nil, lines("1 bad: no key matches a column of s; the keys are 'a', 'b'…")},
		{"a named one", "v int", `{"a":[{"v":1}],"b":{"v":0,"c":[{"v":2}]}}`, records("b.c"), lines("1: 2")},
		{"none", "v int", `{"a":[{"v":1}]}`, records(""), lines("1 bad: no key matches…")},
	})
}

func TestDebezium(t *testing.T) {
	const item = "ts int, _op text, id int, op text"
	runExamples(t, Debezium, []example{
		{"changes", item, `{"op":"c","ts":1,"before":null,"after":{"id":1,"op":"a","ts":9}}
{"schema":{"op":1},"payload":{"before":{"id":1,"op":"a"},"after":{"id":1,"op":"b"},"source":{"ts":9},"op":"u","ts":2}}
{"op":"u","ts":3,"after":{"id":2}}
{"op":"d","ts":4,"before":{"id":1},"after":null}
null
{"schema":null,"payload":null}
{"op":"r","ts":5,"after":{"id":3}}`, nil, lines(
			`1: 1 "+" 1 "a"`, `2: 2 "-" 1 "a"`, `2: 2 "+" 1 "b"`, `3: 3 "+" 2 NULL`, `4: 4 "-" 1 NULL`, `7: 5 "+" 3 NULL`)},
		{"an update is bad as a whole", item, `{"op":"u","ts":1,"before":{"id":1},"after":{"id":"x"}}
{"op":"u","ts":1,"before":{"id":"y"},"after":{"id":1}}`, nil, lines("1 bad: column id…", "2 bad: column id…")},
		{"bad envelopes", item, "{\"id\":1}\n{\"op\":\"x\"}\n{\"op\":\"c\"}\n{\"op\":\"d\",\"before\":\"x\"}\n", nil, lines(
			"1 bad: the record has no op…", "2 bad: the op 'x' is not…", "3 bad: the op 'c' needs…", "4 bad: the op 'd' needs…")},
	})
}

// referenceJSON is what encoding/json finds under the keys a and b, as a line of a transcript.
func referenceJSON(record []byte) (text string) {
	var object map[string]json.RawMessage
	_ = json.Unmarshal(record, &object)
	for _, key := range []string{"a", "b"} {
		value := string(object[key])
		if value == "" || value == "null" {
			text += " NULL"
			continue
		}
		if value[0] == '"' {
			_ = json.Unmarshal(object[key], &value)
		}
		text += " " + strconv.Quote(value)
	}
	return text
}

func jsonValues(depth int) *rapid.Generator[any] {
	choices := []*rapid.Generator[any]{
		rapid.String().AsAny(), rapid.Int64().AsAny(), rapid.Float64().AsAny(), rapid.Bool().AsAny(), rapid.Just[*int](nil).AsAny(),
	}
	if depth > 0 {
		choices = append(choices, jsonObjects(depth-1).AsAny(), rapid.SliceOfN(jsonValues(depth-1), 0, 3).AsAny())
	}
	return rapid.OneOf(choices...)
}

func jsonObjects(depth int) *rapid.Generator[map[string]any] {
	return rapid.MapOfN(rapid.SampledFrom([]string{"a", "b", "c", "aa", "\"x\n"}), jsonValues(depth), 0, 5)
}

func TestJSONAgreesWithEncodingJSON(t *testing.T) {
	config := configOf("a text, b text, c text unused, aa text unused, x text unused")
	objects := rapid.SliceOfN(jsonObjects(2), 0, 10)
	rapid.Check(t, func(t *rapid.T) {
		asArray := rapid.Bool().Draw(t, "array")
		var records, want []string
		line := 1
		for _, object := range objects.Draw(t, "objects") {
			record, _ := json.Marshal(object)
			if asArray {
				record, _ = json.MarshalIndent(object, "", " ")
			}
			records, want = append(records, string(record)), append(want, fmt.Sprintf("%d:%s", line, referenceJSON(record)))
			line += 1 + strings.Count(string(record), "\n")
		}
		data := strings.Join(records, "\n")
		if asArray {
			data = "[" + strings.Join(records, ",\n") + "]"
		}
		if got := readEveryWay(t, data, JSON, config); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func FuzzJSON(f *testing.F) {
	for _, seed := range []string{`{"a":"\ud83d\ude00\n","b":[1.5e-3,{"a":null}]}`, "[{\"a\":true},\n2]", "{\n\"b\":\"\\ud800\"}", `{"a":-0,"A":1}`, `{"":0}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data string) {
		config := configOf("a text, b text")
		config.MaxNesting = 9999
		readEveryWay(t, data, JSON, config)
		// After a record that has set the usual keys, a line is well formed exactly if it is a valid object.
		beyondJSON := strings.Contains(data, "NaN") || strings.Contains(data, "Infinity")
		if !strings.HasPrefix(data, "{") || strings.Contains(data, "\n") || !utf8.ValidString(data) || beyondJSON {
			return
		}
		got := transcript(strings.NewReader("{\"a\":1,\"b\":2}\n"+data), JSON, decode.File{}, config)[1]
		badKeys := strings.HasPrefix(got, "2 bad: two keys") || strings.HasPrefix(got, "2 bad: no key matches")
		if wellFormed := !strings.HasPrefix(got, "2 bad") || badKeys; wellFormed != json.Valid([]byte(data)) {
			t.Fatalf("%q gave %s", data, got)
		}
	})
}

func FuzzDebezium(f *testing.F) {
	f.Add(`{"payload":{"op":"u","ts":1,"before":{"id":1},"after":{"id":"\u0032"}}}` + "\nnull\n")
	f.Fuzz(func(t *testing.T, data string) { readEveryWay(t, data, Debezium, configOf("ts int, _op text, id int")) })
}
