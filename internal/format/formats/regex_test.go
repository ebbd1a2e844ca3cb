package formats

import (
	"testing"
)

func withPattern(pattern string) func(*setup) {
	return with("pattern", pattern, "null", "-")
}

func TestRegex(t *testing.T) {
	runExamples(t, Regex, []example{
		{"groups", "status_code int, path text", "200 /a\r\n\n- \n404\noops\n", withPattern(`^(?P<StatusCode>\d+|-)(?: (?P<path>.*))?$`), lines(
			`1: 200 "/a"`, `3: NULL ""`, "4: 404 NULL", `5 bad: the line does not match the pattern: 'oops' () "oops"`)},
		{"one name in two branches", "v int", "a1\nb2", withPattern(`a(?P<v>\d)|b(?P<v>\d)`), lines("1: 1", "2: 2")},
	})
}

func FuzzRegex(f *testing.F) {
	f.Add("12 text\r\n\n-\n")
	config := configOf("n int, rest text")
	withPattern(`(?P<n>\S*)(?: (?P<rest>.+))?`)(&config)
	f.Fuzz(func(t *testing.T, data string) { readEveryWay(t, data, Regex, config) })
}
