package streamsql_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestThePageOnExtendingQuotesItsExamples(t *testing.T) {
	words := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return strings.Join(strings.Fields(string(text)), " ")
	}
	examples, quotes := words("example_extending_test.go"), regexp.MustCompile("```go (.*?) ```").FindAllStringSubmatch(words("docs/extending.md"), -1)
	if len(quotes) == 0 {
		t.Error("the page has no Go")
	}
	for _, quote := range quotes {
		if !strings.Contains(examples, quote[1]) {
			t.Errorf("no example has %s", quote[1])
		}
	}
}
