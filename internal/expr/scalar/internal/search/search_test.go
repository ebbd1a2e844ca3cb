package search

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func pick(random *rand.Rand, choices ...string) string { return choices[random.IntN(len(choices))] }

func randomPattern(random *rand.Rand, depth int) string {
	if depth == 0 {
		return pick(random, "a", "b", "ab", "ba", "k", "é", "&", ".", "[^a]", "[ab]", `\w`, "^", "$", `\b`, `\B`, "", `\x{fffd}`, `\n`)
	}
	inner := randomPattern(random, random.IntN(depth))
	switch random.IntN(6) {
	case 0:
		return "(" + inner + "|" + randomPattern(random, depth-1) + ")"
	case 1:
		return pick(random, "(", "(?:", "(?i:") + inner + ")"
	case 2:
		return pick(random, "(", "(?:") + inner + ")" + pick(random, "*", "+", "?", "*?", "+?", "??", "{2}", "{0,2}", "{1,}")
	}
	return inner + randomPattern(random, depth-1)
}

// findAll lists the matches as regexp does, which drops an empty one that touches the one before.
func findAll(s *Searcher, text string) [][]int {
	var all [][]int
	for from, lastEnd := 0, -1; from <= len(text); {
		match := s.Find(text, from)
		if match == nil {
			break
		}
		if match[1] != lastEnd {
			all = append(all, slices.Clone(match))
		}
		if from, lastEnd = match[1], match[1]; match[0] == match[1] {
			from += len(strings.SplitN(text[from:]+" ", "", 2)[0])
		}
	}
	return all
}

func compare(t *testing.T, pattern string, options Options, texts ...string) {
	flags := map[bool]string{false: "(?s)", true: "(?m)"}[options.ByLine] + map[bool]string{true: "(?i)"}[options.IgnoreCase]
	plain, err := regexp.Compile(flags + pattern)
	searcher, ownErr := Compile(pattern, options)
	if err != nil || ownErr != nil {
		if _, err := regexp.Compile(pattern); err == nil && len(pattern) < 100 {
			t.Fatalf("%q is refused: %v", pattern, ownErr)
		}
		return
	}
	for _, text := range texts {
		if got, want := findAll(&searcher, text), plain.FindAllStringSubmatchIndex(text, -1); !slices.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("%q%+v in %q: got %v, want %v", pattern, options, text, got, want)
		}
	}
}

func TestFindAgreesWithRegexp(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 4000 {
		texts := make([]string, 20)
		for i := range texts {
			for range random.IntN(10) {
				texts[i] += pick(random, "a", "a", "b", "ab", "A", "k", "&", "\n")
				if i%2 == 0 && random.IntN(4) == 0 {
					texts[i] += pick(random, "é", "\u212a", "\xff", "\xa9", "\xe2\x84")
				}
			}
		}
		options := Options{IgnoreCase: random.IntN(5) == 0, ByLine: random.IntN(5) == 0}
		compare(t, randomPattern(random, 5), options, texts...)
	}
}

func TestBacktrackingGivesWay(t *testing.T) {
	text := strings.Repeat("a", 100_000)
	for _, pattern := range []string{"(a+)+[bc]", "(a|aa)*[bc]", "(?:aa)+$", "a*?[bc]|a$"} {
		compare(t, pattern, Options{}, text[:50], text)
	}
}

func TestBadPatterns(t *testing.T) {
	for pattern, want := range map[string]string{
		"a(":                       "missing closing )",
		`(a)\1`:                    "back-references",
		strings.Repeat("a", 1<<17): "longer than 64 KiB",
	} {
		if _, err := Compile(pattern, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func FuzzFind(f *testing.F) {
	f.Add(`(&|^)id=([^&]*)`, "a?xid=1&id=é2&b")
	f.Add(`^(\w+?)(?i:k|é)*\b`, "abK k")
	f.Add(`é\Q(`, "aé(é(")
	f.Fuzz(func(t *testing.T, pattern, text string) { compare(t, pattern, Options{}, text) })
}

// BenchmarkFind is the case for this package, which is worth its code only at twice the speed of regexp.
func BenchmarkFind(b *testing.B) {
	const (
		url    = "https://www.example.com/shop/lamps/desk/item.htm?query=1&channel_id=123456"
		access = `203.0.113.7 - ann [10/Oct/2026:13:55:36 +0000] "GET /shop/lamps?page=2 HTTP/1.1" 200 2326 "https://example.com/" "Mozilla/5.0 (X11; Linux x86_64) Firefox/131.0"`
		syslog = "Oct 10 13:55:36 web1 sshd[24200]: Failed password for invalid user admin from 203.0.113.7 port 38926 ssh2"
		app    = "2026-10-10T13:55:36.120Z INFO [pool-1-thread-3] c.e.shop.OrderService - order 88231 for user=ann took 250 ms"
	)
	for _, c := range []struct{ name, pattern, text string }{
		{"q21", `(&|^)channel_id=([^&]*)`, url},
		{"access", `^(\S+) \S+ (\S+) \[([^\]]+)\] "(\w+) (\S+) [^"]*" (\d{3}) (\d+|-)`, access},
		{"agent", `(Chrome|Firefox|Safari)/(\d+)`, access},
		{"sshd", `Failed password for (?:invalid user )?(\S+) from (\S+)`, syslog},
		{"address", `\b\d{1,3}(?:\.\d{1,3}){3}\b`, syslog},
		{"latency", `(\d+) ms`, app},
		{"absent", `(?i)error|timeout|refused`, app},
	} {
		b.Run(c.name+"/search", func(b *testing.B) {
			searcher, _ := Compile(c.pattern, Options{})
			for b.Loop() {
				searcher.Find(c.text, 0)
			}
		})
		b.Run(c.name+"/regexp", func(b *testing.B) {
			plain := regexp.MustCompile(c.pattern)
			for b.Loop() {
				plain.FindStringSubmatchIndex(c.text)
			}
		})
	}
}
