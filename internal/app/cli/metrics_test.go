package cli

import (
	"bufio"
	"context"
	"io"
	"math"
	"net/http"
	"strings"
	"testing"

	"github.com/streamsql/streamsql"
)

func TestMetricsPage(t *testing.T) {
	page := metricsPage(streamsql.Status{
		Stats: streamsql.Stats{Read: 12_345_678, Late: 2}, Done: -1,
		Streams: []streamsql.StreamStatus{{Name: "a\"\\\n\xff", Seconds: math.Inf(-1)}, {Name: "b", Seconds: 1767261600.25}},
		Queries: []streamsql.QueryStatus{{Place: "-e:1:1", StateBytes: 64}, {Place: "-e:1:1", Written: 3, WaitsFor: "b"}},
	})
	for _, want := range []string{
		"# TYPE streamsql_rows_read_total counter\nstreamsql_rows_read_total 12345678",
		"streamsql_rows_late_total 2",
		`streamsql_stream_progress{stream="a\"\\\n` + "\uFFFD\"} -Inf",
		`streamsql_stream_progress{stream="b"} 1767261600.25`,
		`streamsql_query_state_bytes{query="1",place="-e:1:1"} 64`,
		`streamsql_query_rows_total{query="2",place="-e:1:1"} 3`,
		"gauge\n" + `streamsql_query_waits_for{query="2",place="-e:1:1",stream="b"} 1`,
	} {
		if !strings.Contains(page, want+"\n") {
			t.Errorf("no %q in\n%s", want, page)
		}
	}
}

func TestListenAddress(t *testing.T) {
	for text, want := range map[string]string{
		"9000": "127.0.0.1:9000", ":0": "127.0.0.1:0", "[::1]:1": "[::1]:1", "": "", "host": "", "65536": "", "::1": "",
	} {
		var got string
		if err := listenAddress(&got)(text); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func noStatus() *streamsql.Status { return new(streamsql.Status) }

func TestRespond(t *testing.T) {
	for request, want := range map[string]string{
		"GET /metrics?x=1 HTTP/1.1\r\nHost: a\r\n\r\n": "200",
		"HEAD /metrics HTTP/1.0\n\n":                   "200",
		"GET / HTTP/1.1\r\n\r\n":                       "404",
		"POST /metrics HTTP/1.1\r\n\r\n":               "405",
		"GET /metrics HTTP/1.1\r\n":                    "400",
		"\r\n":                                         "400",
		"GET /metrics HTTP/1.1\r\n" + strings.Repeat("a: b\r\n", largestRequest) + "\r\n": "400",
	} {
		if got := respond(strings.NewReader(request), noStatus); !strings.HasPrefix(got, "HTTP/1.1 "+want) {
			t.Errorf("%.40q: got %.40q", request, got)
		}
	}
}

func FuzzRespond(f *testing.F) {
	f.Add("GET /metrics HTTP/1.1\r\n\r\n")
	f.Fuzz(func(t *testing.T, request string) {
		response, err := http.ReadResponse(bufio.NewReader(strings.NewReader(respond(strings.NewReader(request), noStatus))), nil)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
	})
}

func TestMetricsOfARunThatIsThenInterrupted(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	stdin, input := io.Pipe()
	defer input.Close()
	errorOutput, stderr := io.Pipe()
	status := make(chan int, 1)
	go func() {
		defer stderr.Close()
		status <- Main(ctx, []string{"run", "--metrics", "0", "-e", "STREAM s (v INT) SOURCE '-'; SELECT v FROM s"}, stdin, io.Discard, stderr)
	}()
	messages := bufio.NewReader(errorOutput)
	line, _ := messages.ReadString('\n')
	address, found := strings.CutPrefix(strings.TrimSpace(line), "serving metrics on http://127.0.0.1:")
	if !found {
		t.Fatalf("got %q", line)
	}
	response, err := http.Get("http://127.0.0.1:" + address)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if page, err := io.ReadAll(response.Body); err != nil || !strings.Contains(string(page), "\nstreamsql_rows_read_total 0\n") {
		t.Errorf("got %q, %v", page, err)
	}
	interrupt()
	if rest, _ := io.ReadAll(messages); string(rest) != "read 0 rows: 0 used, 0 late, 0 bad\n" || <-status != statusInterrupted {
		t.Errorf("got %q", rest)
	}
}
