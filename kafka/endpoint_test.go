package kafka

import (
	"slices"
	"strings"
	"testing"
)

func TestBrokersOfAURI(t *testing.T) {
	e, _, err := parseEndpoint(endpointOf("kafka://a,b:1,[::1],[::1]:2/my.topic-1"))
	check(t, err)
	if !slices.Equal(e.brokers, []string{"a:9092", "b:1", "[::1]:9092", "[::1]:2"}) || e.topic != "my.topic-1" {
		t.Fatalf("got %q and %q", e.brokers, e.topic)
	}
}

func TestBadEndpoints(t *testing.T) {
	for _, test := range []struct{ endpoint, source, sink string }{
		{"kafka://a", "names no topic", "names no topic"},
		{"kafka:///t", "'' is not the address", "'' is not the address"},
		{"kafka://a:99999/t", "not the address", "not the address"},
		{"kafka://a/t/u", "not the name of a topic", "not the name of a topic"},
		{"kafka://a/t start=ned", "must be beginning or end", "no option start"},
		{"kafka://a/t key=n", "no option key", ""},
		{"kafka://a/t skip_rows=1", "no option skip_rows", "no option skip_rows"},
		{"kafka://a/t header=true", "has no header", "has no header"},
		{"kafka://a/t format=table", "must be csv", "must be csv, tsv or jsonl"},
		{"kafka://a/t format=debezium", "not a relation", "must be csv"},
		{"kafka://a/t max_record_size=10", "", "at least 1 KiB"},
		{"kafka://a/t tls=true tls=true", "given twice", "given twice"},
		{"kafka://a/t tls=false tls_ca=f", "cannot go with", "cannot go with"},
		{"kafka://a/t tls_key=f", "go together", "go together"},
		{"kafka://a/t sasl=plian", "did you mean plain?", "did you mean plain?"},
		{"kafka://a/t sasl=plain", "needs the option username", "needs the option username"},
		{"kafka://a/t username=ada", "needs the option sasl", "needs the option sasl"},
	} {
		words := strings.Fields(test.endpoint)
		e := endpointOf(words[0], words[1:]...)
		for want, err := range map[*string]error{&test.source: scheme{}.Source(e).Check(testSchema()), &test.sink: scheme{}.Sink(e).Check()} {
			if (err == nil) != (*want == "") || err != nil && !strings.Contains(err.Error(), *want) {
				t.Errorf("%s: got %v, want %q", test.endpoint, err, *want)
			}
		}
	}
}

func FuzzURI(f *testing.F) {
	f.Add("a,b:1,[::1]/topic")
	f.Add("ada:word@a/t")
	f.Fuzz(func(t *testing.T, rest string) {
		e, _, err := parseEndpoint(endpointOf(prefix + rest))
		if err != nil {
			return
		}
		again, _, err := parseEndpoint(endpointOf(prefix + strings.Join(e.brokers, ",") + "/" + e.topic))
		if err != nil || !slices.Equal(again.brokers, e.brokers) || again.topic != e.topic {
			t.Fatalf("%q does not read back: %v", rest, err)
		}
	})
}
