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
	var page strings.Builder
	writeMetrics(&page, streamsql.Status{
		Stats: streamsql.Stats{Read: 12_345_678, Late: 2}, Done: -1,
		Streams: []streamsql.StreamStatus{{Name: "a\"\\\n\xff", Seconds: math.Inf(-1)}, {Name: "b", Seconds: 1767261600.25}},
		Queries: []streamsql.QueryStatus{{Place: "-e:1:1", StateBytes: 64}, {Place: "-e:1:1", Written: 3, WaitsFor: "b"}},
	})
	for _, want := range []string{
		"# HELP streamsql_rows_read_total Rows from all sources.\n# TYPE streamsql_rows_read_total counter\nstreamsql_rows_read_total 12345678",
		"streamsql_rows_late_total 2",
		`streamsql_stream_progress{stream="a\"\\\n` + "\uFFFD\"} -Inf",
		`streamsql_stream_progress{stream="b"} 1.76726160025e+09`,
		`streamsql_query_state_bytes{query="1",place="-e:1:1"} 64`,
		`streamsql_query_rows_total{query="2",place="-e:1:1"} 3`,
		"gauge\n" + `streamsql_query_waits_for{query="2",place="-e:1:1",stream="b"} 1`,
	} {
		if !strings.Contains(page.String(), want+"\n") {
			t.Errorf("no %q in\n%s", want, &page)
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

func FuzzMetricsKeepAnyNameOnOneLine(f *testing.F) {
	for _, name := range []string{`a\`, `\",b="{}`, "\r\n\x00"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		var page strings.Builder
		writeMetrics(&page, streamsql.Status{Streams: []streamsql.StreamStatus{{Name: name, Seconds: 7}}})
		_, sample, _ := strings.Cut(page.String(), "\nstreamsql_stream_progress{")
		if strings.Count(sample, "\n") != 1 || !strings.HasSuffix(sample, "\"} 7\n") {
			t.Errorf("got %q", sample)
		}
	})
}

func TestMetricsServerAnswersOnlyScrapes(t *testing.T) {
	server, err := serveMetrics(t.Context(), "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	for line, want := range map[string]int{
		"GET /metrics?x=1": 200, "HEAD /metrics": 200, "GET /": 404, "POST /metrics": 405,
		"GET /metrics?" + strings.Repeat("x", 2*largestRequest): 431,
	} {
		method, path, _ := strings.Cut(line, " ")
		request, _ := http.NewRequestWithContext(t.Context(), method, "http://"+server.Addr+path, nil)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		if response.Body.Close(); response.StatusCode != want {
			t.Errorf("%.40s: got %s, want %d", line, response.Status, want)
		}
	}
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
