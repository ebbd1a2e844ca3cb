package encode

import (
	"encoding/csv"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/streamsql/streamsql/internal/types"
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
			line := encoded(t, Options{Delimiter: delimiter}, columnsOf("a b", types.Text), row{text(a), text(b)})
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
		line := encoded(t, Options{Format: JSONLines}, []types.Column{{Name: key, Type: types.Text}}, row{text(value)})
		var got map[string]string
		err := json.Unmarshal([]byte(line), &got)
		read, found := got[string([]rune(key))]
		if err != nil || !found || read != string([]rune(value)) || !utf8.ValidString(line) || strings.Count(line, "\n") != 1 {
			t.Fatalf("%q reads as %q, want %q: %q; error %v", line, got, key, value, err)
		}
	}
}

func TestWordSearchSeesEveryByteInEveryPlace(t *testing.T) {
	dialect := newCSVDialect(Options{Delimiter: ';'})
	for length := 1; length <= 3*wordSize+1; length++ {
		for at := range length {
			for c := range 256 {
				s := strings.Repeat("x", at) + string([]byte{byte(c)}) + strings.Repeat("x", length-at-1)
				if got, want := dialect.mayNeedQuotes(s), c <= '\r' || c == '"' || c == ';'; got != want {
					t.Fatalf("mayNeedQuotes(%q) is %t", s, got)
				}
				if got, want := isPlainJSON(s), ' ' <= c && c <= '~' && c != '"' && c != '\\'; got != want {
					t.Fatalf("isPlainJSON(%q) is %t", s, got)
				}
			}
		}
	}
}
