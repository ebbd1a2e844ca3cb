package formats

import (
	"encoding/csv"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/format/encode"
)

// randomText is mostly letters, so that one awkward character is often alone in it.
func randomText(random *rand.Rand) string {
	awkward := []string{",", ";", "\t", `"`, "\n", "\r", `\`, " ", "=", "'", "\x00", "\x7f", "\xff", "\xc3", "é", "日", "\u2028", "😀"}
	var out strings.Builder
	for range random.IntN(30) {
		if random.IntN(15) == 0 {
			out.WriteString(awkward[random.IntN(len(awkward))])
		} else {
			out.WriteByte(byte('a' + random.IntN(26)))
		}
	}
	return out.String()
}

func TestCSVReadsBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, delimiter := range []byte(",;\t| a'") {
		for range 1000 {
			a, b := randomText(random), randomText(random)
			line := encoded(t, encode.Options{Format: writerOf(CSV, "delimiter", string(rune(delimiter)))}, columnsOf("a b", types.Text), row{text(a), text(b)})
			reader := csv.NewReader(strings.NewReader(line))
			reader.Comma = rune(delimiter)
			got, err := reader.ReadAll()
			// That reader drops a carriage return before a line feed, even in quotes.
			want := []string{strings.ReplaceAll(a, "\r\n", "\n"), strings.ReplaceAll(b, "\r\n", "\n")}
			if err != nil || len(got) != 1 || !slices.Equal(got[0], want) {
				t.Fatalf("%q reads as %q, want %q; error %v", line, got, want, err)
			}
		}
	}
}

func TestJSONReadsBack(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 5000 {
		key, value := randomText(random), randomText(random)
		line := encoded(t, encode.Options{Format: writerOf(JSON)}, []types.Column{{Name: key, Type: types.Text}}, row{text(value)})
		var got map[string]string
		err := json.Unmarshal([]byte(line), &got)
		read, found := got[string([]rune(key))]
		if err != nil || !found || read != string([]rune(value)) || !utf8.ValidString(line) || strings.Count(line, "\n") != 1 {
			t.Fatalf("%q reads as %q, want %q: %q; error %v", line, got, key, value, err)
		}
	}
}

func TestCSVQuotesWhatAReaderMightChange(t *testing.T) {
	for value, want := range map[string]string{
		" ": `" "`, "\t": "\"\t\"", " a": `" a"`, "a ": `"a "`, "a\v": "\"a\v\"", "a\rb": "\"a\rb\"",
		"\u00a0a": "\"\u00a0a\"", "語\u3000": "\"語\u3000\"", "\ufeffa": "\"\ufeffa\"",
		"a b": "a b", "a\tb": "a\tb", "à": "à", "a\ufeff": "a\ufeff", "\xa0": "\xa0", "#a": "#a", "sep=": "sep=",
	} {
		if got := encoded(t, encode.Options{Format: writerOf(CSV), Continues: true}, columnsOf("a", types.Text), row{text(value)}); got != want+"\n" {
			t.Errorf("%q is written as %q, want %q", value, got, want)
		}
	}
}

func TestFirstLineIsNoCommentAndNamesNoDelimiter(t *testing.T) {
	null := types.Value{Null: true}
	for _, test := range []struct {
		options encode.Options
		first   types.Value
		want    string
	}{
		{encode.Options{Format: writerOf(CSV)}, text("#1"), "\"#1\",\n#1,\n"},
		{encode.Options{Format: writerOf(CSV)}, text("#,"), "\"#,\",\n\"#,\",\n"},
		{encode.Options{Format: writerOf(CSV, "delimiter", "\t")}, text("SEP=,"), "\"SEP=,\"\t\nSEP=,\t\n"},
		{encode.Options{Format: writerOf(CSV)}, text("sep"), "sep,\nsep,\n"},
		{encode.Options{Format: writerOf(CSV)}, null, ",\n,\n"},
		{encode.Options{Format: writerOf(CSV, "delimiter", "#")}, null, "#\n#\n"},
		{encode.Options{Format: writerOf(CSV), Header: true}, text("#1"), "\"#a\",#b\n#1,\n#1,\n"},
		{encode.Options{Format: writerOf(CSV), Header: true, Continues: true}, text("#1"), "#1,\n#1,\n"},
	} {
		r := row{test.first, null}
		if got := encoded(t, test.options, columnsOf("#a #b", types.Text), r, r); got != test.want {
			t.Errorf("with %+v: got %q, want %q", test.options, got, test.want)
		}
	}
}
