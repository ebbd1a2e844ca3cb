package scalar

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

func TestText(t *testing.T) {
	half := strings.Repeat("a", maxText/2+1)
	checkExamples(t, []example{
		{"||", of("n", dec("1.50")), "TEXT n1.50"},
		{"||", of("n", nil), "TEXT NULL"},
		{"||", of(half, half), "!16 MiB"},
		{"concat", of("a", nil, 1, true), "TEXT a1true"},
		{"lower", of("ÉA\xff"), "TEXT éa\xff"},
		{"trim", of("  a\t "), "TEXT a\t"},
		{"ltrim", of("éxaé", "xé"), "TEXT aé"},
		{"rtrim", of("éxaé", "xé"), "TEXT éxa"},
		{"substr", of("étés", 2), "TEXT tés"},
		{"substr", of("étés", -1, 4), "TEXT ét"},
		{"substr", of("étés", 2, math.MaxInt64), "TEXT tés"},
		{"substr", of("étés", math.MinInt64, 1), "TEXT "},
		{"substr", of("étés", 1, dec("2.9")), "TEXT ét"},
		{"substr", of("a", 1, -1), "!negative length"},
		{"left", of("étés", -1), "TEXT été"},
		{"right", of("étés", 2), "TEXT és"},
		{"right", of("étés", -1), "TEXT tés"},
		{"right", of("étés", math.MinInt64), "TEXT "},
		{"position", of("s", "étés"), "INT 4"},
		{"strpos", of("étés", "x"), "INT 0"},
		{"starts_with", of("abc", "ab"), "BOOLEAN true"},
		{"ends_with", of("abc", "ab"), "BOOLEAN false"},
		{"replace", of("aaa", "aa", "b"), "TEXT ba"},
		{"replace", of("ab", "", "x"), "TEXT ab"},
		{"replace", of("aaa", "a", half), "!16 MiB"},
		{"split_part", of("a,b", ",", 3), "TEXT "},
		{"split_part", of("a::b::c", "::", -1), "TEXT c"},
		{"split_part", of("a,b", "", -1), "TEXT a,b"},
		{"split_part", of("a,b", ",", 0), "!split_index"},
		{"like", of("50%", `50\%`), "BOOLEAN true"},
		{"like", of("500", "50!%", "!"), "BOOLEAN false"},
		{"like", of(`a\`, `a\`, ""), "BOOLEAN true"},
		{"like", of("a", `a\`), "!ends with its escape"},
		{"like", of("a", "a", "!!"), "!more than one character"},
		{"like", of(half[:5000], strings.Repeat("%a", 100)+"%b%"), "BOOLEAN false"},
	})
}

func TestRegexps(t *testing.T) {
	checkExamples(t, []example{
		{"regexp_like", of("a\nb", "a.b"), "BOOLEAN true"},
		{"regexp_like", of("a\nB", "^b", "in"), "BOOLEAN true"},
		{"regexp_like", of("a", "a", "z"), "!unknown flag 'z'"},
		{"regexp_like", of(nil, "("), "!not valid"},
		{"regexp_extract", of("id=12;", `id=(\d+)`), "TEXT id=12"},
		{"regexp_extract", of("id=12;", `id=(\d+)`, 1), "TEXT 12"},
		{"regexp_extract", of("b", "(a)|b", 1), "TEXT NULL"},
		{"regexp_extract", of("b", "a"), "TEXT NULL"},
		{"regexp_extract", of(nil, "(a)", 2), "!no group 2"},
		{"regexp_replace", of("a1b2", `\d`, "#"), "TEXT a#b2"},
		{"regexp_replace", of("a1b2", `(\w)(\d)`, `\2\1[\&\\\9\n]$1`, "g"), `TEXT 1a[a1\\n]$12b[b2\\n]$1`},
		{"regexp_replace", of("ébc", "b*", "X", "g"), "TEXT XéXXcX"},
		{"regexp_replace", of("aaa", "^a", "X", "g"), "TEXT Xaa"},
		{"regexp_replace", of("abc", "", strings.Repeat("x", maxText/3), "g"), "!16 MiB"},
	})
}

func TestJSONAndURLs(t *testing.T) {
	const document = ` {"a": {"b": [1.50, 9007199254740993, "x\n\ud83d\ude00", null, []]}, "k \u0031": true, "d": 1, "d": 2}`
	const url = "https://me:pw@Example.com:8080/a/b%20c?q=x+y%26z&flag&bad=%ff&q=2#top"
	checkExamples(t, []example{
		{"json_value", of(document, "$.a.b[0]"), "TEXT 1.50"},
		{"json_value", of(document, "$['a'].b[1]"), "TEXT 9007199254740993"},
		{"json_value", of(document, "$.a.b[2]"), "TEXT x\n😀"},
		{"json_value", of(document, "$.a.b[3]"), "TEXT NULL"},
		{"json_value", of(document, "$.a.b[4][0]"), "TEXT NULL"},
		{"json_value", of(document, "$.a.b[5]"), "TEXT NULL"},
		{"json_value", of(document, "$.a"), "TEXT NULL"},
		{"json_value", of(document, `$."k 1"`), "TEXT true"},
		{"json_value", of(document, "$.d"), "TEXT 2"},
		{"json_value", of(document, "$.a[*]"), "!JSON path"},
		{"json_value", of(`{"a": {"b": 1}, "a": {}}`, "$.a.b"), "TEXT NULL"},
		{"json_value", of(`{"": 1}`, "$[0]"), "TEXT NULL"},
		{"json_value", of(`[1]`, "$['']"), "TEXT NULL"},
		{"json_value", of("\"caf\xe9\"", "$"), "TEXT caf\xe9"},
		{"json_value", of(`"\ud800!"`, "$"), "TEXT \ufffd!"},
		{"json_value", of(strings.Repeat("[", 200)+strings.Repeat("]", 200), "$"), "TEXT NULL"},
		{"json_value", of(`{"a": 1`, "$.a"), "!as JSON"},
		{"json_value", of(`{"a": 1,}`, "$.a"), "!as JSON"},
		{"json_value", of(`{"a": 1]`, "$.a"), "!as JSON"},
		{"json_value", of(`1 2`, "$"), "!as JSON"},
		{"json_value", of(`[1] [`, "$"), "!as JSON"},
		{"json_value", of(``, "$"), "!as JSON"},
		{"json_value", of(strings.Repeat("[", 1e6), "$"), "!nested more than 200"},
		{"url_host", of(url), "TEXT Example.com"},
		{"url_host", of("http://[::1]:80"), "TEXT ::1"},
		{"url_host", of("/go?to=http://example.com"), "TEXT NULL"},
		{"url_path", of(url), "TEXT /a/b%20c"},
		{"url_path", of("/a:b?c"), "TEXT /a:b"},
		{"url_param", of(url, "q"), "TEXT x y&z"},
		{"url_param", of(url, "flag"), "TEXT "},
		{"url_param", of(url, "bad"), "TEXT %ff"},
		{"url_param", of(url, "top"), "TEXT NULL"},
	})
}

func randomText(random *rand.Rand, alphabet string, most int) string {
	letters := []rune(alphabet)
	text := make([]rune, random.IntN(most+1))
	for i := range text {
		text[i] = letters[random.IntN(len(letters))]
	}
	return string(text)
}

func TestTextAgreesWithPackageStrings(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		s := randomText(random, []string{"azAZ@[`{/./", "aZ/.éÉ¯😀"}[random.IntN(2)], 30)
		runes, n := []rune(s), random.IntN(8)
		delimiter := []string{"/", "./"}[random.IntN(2)]
		part := append(strings.Split(s, delimiter), strings.Fields(strings.Repeat("NULL ", n))...)[n]
		checkExamples(t, []example{
			{"length", of(s), fmt.Sprint("INT ", len(runes))},
			{"lower", of(s), "TEXT " + strings.ToLower(s)},
			{"upper", of(s), "TEXT " + strings.ToUpper(s)},
			{"substr", of(s, n+1, 12), "TEXT " + string(runes[min(n, len(runes)):min(n+12, len(runes))])},
			{"split_index", of(s, delimiter, n), "TEXT " + part},
		})
	}
}

func FuzzLikeAgreesWithRegexp(f *testing.F) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 1000 {
		f.Add(randomText(random, "aaéÉ\n", 6), randomText(random, "aé%%_", 6))
	}
	f.Fuzz(func(t *testing.T, s, pattern string) {
		s, pattern = strings.ToValidUTF8(s, ""), strings.ToValidUTF8(pattern, "")
		for name, fold := range map[string]func(string) string{"like": strings.Clone, "ilike": strings.ToLower} {
			translated := strings.NewReplacer("%", ".*", "_", ".").Replace(regexp.QuoteMeta(fold(pattern)))
			want := regexp.MustCompile("(?s)^" + translated + "$").MatchString(fold(s))
			checkExamples(t, []example{{name, of(s, pattern, ""), fmt.Sprint("BOOLEAN ", want)}})
		}
	})
}

func FuzzJSONValueAgreesWithPackageJSON(f *testing.F) {
	f.Add(`{"a": [0, "\ud800\u00e9\/"], "b": {}}`)
	f.Add(`{"a": 1, "\u0061": [{"a": "]"}, -1e5 ] }`)
	f.Fuzz(func(t *testing.T, document string) {
		document = strings.ToValidUTF8(document, "")
		if strings.Count(document, "[")+strings.Count(document, "{") > maxJSONNesting {
			evaluate("json_value", document, "$.a[1]")
			return
		}
		if !json.Valid([]byte(document)) {
			checkExamples(t, []example{{"json_value", of(document, "$.a[1]"), "!as JSON"}})
			return
		}
		decoder := json.NewDecoder(strings.NewReader(document))
		decoder.UseNumber()
		var root any
		_ = decoder.Decode(&root)
		object, _ := root.(map[string]any)
		want := "TEXT NULL"
		if array, _ := object["a"].([]any); len(array) > 1 {
			switch element := array[1].(type) {
			case string, json.Number, bool:
				want = fmt.Sprint("TEXT ", element)
			}
		}
		checkExamples(t, []example{{"json_value", of(document, "$.a[1]"), want}})
	})
}
