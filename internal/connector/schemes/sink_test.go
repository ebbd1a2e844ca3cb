package schemes

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
)

// sinkEndpoint returns an endpoint with options written as "name=value".
func sinkEndpoint(dir, uri string, options ...string) connector.Endpoint {
	e := connector.Endpoint{URI: uri, Dir: dir}
	for _, option := range options {
		name, value, _ := strings.Cut(option, "=")
		e.Options = append(e.Options, connector.Option{Name: name, Value: value})
	}
	return e
}

// sinkSample returns the given number of outputs, and a row that fits each.
func sinkSample(outputs int) ([][]types.Column, *vector.Batch) {
	layouts := make([][]types.Column, outputs)
	for i := range layouts {
		layouts[i] = []types.Column{{Name: "id", Type: types.Int}, {Name: "note", Type: types.Text}}
	}
	b := vector.NewBatch([]types.Kind{types.KindInt, types.KindText})
	b.Append([]types.Value{{N: -1}, {S: "=a"}}, 0, 1, 0)
	return layouts, b
}

func TestSinkChoosesFormatAndHeader(t *testing.T) {
	const (
		csv   = "id,note\n-1,=a\n"
		tsv   = "id\tnote\n-1\t=a\n"
		jsonl = `{"id":-1,"note":"=a"}` + "\n"
		table = "id  note\n--  ----\n-1  =a\n"
	)
	for _, test := range []struct {
		name, uri string
		options   []string
		settings  connector.SinkSettings
		queries   int
		want      string
	}{
		{name: "default", uri: "-", want: csv},
		{name: "run's format", uri: "-", settings: connector.SinkSettings{Format: "table"}, want: table},
		{name: "run's format for a plain file", uri: "out", settings: connector.SinkSettings{Format: "jsonl"}, want: jsonl},
		{name: "no table for a file", uri: "out.txt", settings: connector.SinkSettings{Format: "table"}, want: csv},
		{name: "table on request", uri: "out.txt", options: []string{"format=table"}, want: table},
		{name: "extension over run", uri: "out.TSV", settings: connector.SinkSettings{Format: "jsonl"}, want: tsv},
		{name: "option over extension", uri: "out.csv", options: []string{"format=JSONL"}, want: jsonl},
		{name: "ndjson", uri: "out.ndjson", want: jsonl},
		{name: "tab", uri: "-", options: []string{`delimiter=\t`}, want: tsv},
		{name: "delimiter implies csv", uri: "-", options: []string{"delimiter=;"}, settings: connector.SinkSettings{Format: "table"}, want: "id;note\n-1;=a\n"},
		{name: "spreadsheet", uri: "-", options: []string{"spreadsheet=true"}, want: "id,note\n-1,'=a\n"},
		{name: "no header", uri: "-", settings: connector.SinkSettings{NoHeader: true}, want: "-1,=a\n"},
		{name: "no heading", uri: "-", settings: connector.SinkSettings{NoHeader: true, Format: "table"}, want: "-1  =a\n"},
		{name: "header off", uri: "-", options: []string{"header=false"}, want: "-1,=a\n"},
		{name: "header over run", uri: "-", options: []string{"header=true"}, settings: connector.SinkSettings{NoHeader: true}, want: csv},
		{name: "two queries", uri: "-", queries: 2, want: "-1,=a\n"},
		{name: "two queries and a header", uri: "-", options: []string{"header=true"}, queries: 2, want: csv},
		{name: "two queries in a table", uri: "-", settings: connector.SinkSettings{Format: "table"}, queries: 2, want: table},
		{name: "discard", uri: "discard:", want: ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			var stdout bytes.Buffer
			test.settings.Stdout, test.settings.AllowFiles = &stdout, true
			e := sinkEndpoint(t.TempDir(), test.uri, test.options...)
			outputs, row := sinkSample(max(test.queries, 1))
			sink, err := With().Sink(e).Open(t.Context(), outputs, test.settings)
			if err != nil {
				t.Fatal(err)
			}
			if err := errors.Join(sink.Write(0, row), sink.Flush(), sink.Close(), sink.Close()); err != nil {
				t.Fatal(err)
			}
			got := stdout.String()
			if path := With().Sink(e).Path; path != "" {
				if got, err = readSinkFile(path); err != nil {
					t.Fatal(err)
				}
			}
			if got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

// readSinkFile returns as much of a file as can be unpacked.
func readSinkFile(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	var in io.Reader = bytes.NewReader(data)
	switch filepath.Ext(path) {
	case ".gz":
		in, err = gzip.NewReader(in)
	case ".zst":
		in, err = zstd.NewReader(in, zstd.WithDecoderConcurrency(1))
	}
	if err != nil {
		return "", err
	}
	data, err = io.ReadAll(in)
	return string(data), err
}

func TestSinkFlushReachesTheFile(t *testing.T) {
	const line, rows = "-1\t=a\n", 50_000
	for _, name := range []string{"out.tsv", "out.tsv.gz", "out.tsv.zst"} {
		path := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, bytes.Repeat([]byte("old"), 10*rows), 0o600); err != nil {
			t.Fatal(err)
		}
		outputs, row := sinkSample(1)
		sink, err := With().Sink(sinkEndpoint("elsewhere", path)).Open(t.Context(), outputs, connector.SinkSettings{Workers: 2, AllowFiles: true})
		if err != nil {
			t.Fatal(err)
		}
		for range rows {
			err = errors.Join(err, sink.Write(0, row))
		}
		err = errors.Join(err, sink.Flush())
		want := "id\tnote\n" + strings.Repeat(line, rows)
		if got, _ := readSinkFile(path); got != want {
			t.Errorf("%s has %d bytes after a flush, want %d", name, len(got), len(want))
		}
		if err := errors.Join(err, sink.Write(0, row), sink.Close()); err != nil {
			t.Fatal(err)
		}
		if got, err := readSinkFile(path); err != nil || got != want+line {
			t.Errorf("%s has %d bytes at the end, want %d; error %v", name, len(got), len(want+line), err)
		}
	}
}

func TestSinkWithNoRows(t *testing.T) {
	for name, want := range map[string]string{"a.csv": "id,note\n", "a.jsonl": "", "a.jsonl.gz": "", "a.jsonl.zst": ""} {
		e := sinkEndpoint(t.TempDir(), name)
		outputs, _ := sinkSample(1)
		sink, err := With().Sink(e).Open(t.Context(), outputs, connector.SinkSettings{AllowFiles: true})
		if err != nil {
			t.Fatal(err)
		}
		if err := sink.Close(); err != nil {
			t.Fatal(err)
		}
		if got, err := readSinkFile(With().Sink(e).Path); err != nil || got != want {
			t.Errorf("%s: got %q and %v, want %q", name, got, err, want)
		}
	}
}

func TestCheckSink(t *testing.T) {
	script := &diag.File{Name: "a.sql", Text: "uri options"}
	for _, test := range []struct {
		uri     string
		options []string
		want    []string
	}{
		{"", nil, []string{"a.sql:1:1:", "empty"}},
		{"s3://bucket/a", nil, []string{"a.sql:1:1:", "s3:// is not supported", "a sink is a file"}},
		{"kafka://broker/topic", nil, []string{"built without package kafka"}},
		{"tcp://:0", nil, []string{"a.sql:1:1:", "port 0"}},
		{"tcp://localhost", nil, []string{"a.sql:1:1:", "tcp://host:port"}},
		{"nexmark:bid", nil, []string{"cannot write to 'nexmark:bid'"}},
		{"discard:all", nil, []string{"cannot write to 'discard:all'"}},
		{"out/", nil, []string{"names a folder"}},
		{"-", []string{"delimeter=;"}, []string{"a.sql:1:5:", "did you mean delimiter?"}},
		{"-", []string{"follow=true"}, []string{"follow", "spreadsheet"}},
		{"-", []string{"format=json"}, []string{"a.sql:1:5:", "did you mean jsonl?"}},
		{"-", []string{"header=maybe"}, []string{"a.sql:1:5:", "true or false", "'maybe'"}},
		{"-", []string{"header=true", "header=false"}, []string{"twice"}},
		{"-", []string{"delimiter=ab"}, []string{"a.sql:1:5:", "'ab'", "delimiter"}},
		{"-", []string{`delimiter="`}, []string{"delimiter"}},
		{"a.jsonl", []string{"spreadsheet=true"}, []string{"a.sql:1:5:", "jsonl has no option spreadsheet"}},
		{"-", []string{"append=true"}, []string{"a.sql:1:5:", "only a file has the option append"}},
		{"a.csv", []string{"append=often"}, []string{"a.sql:1:5:", "true or false"}},
		{"a.jsonl", []string{"header=true"}, []string{"jsonl has no header"}},
	} {
		e := sinkEndpoint("", test.uri, test.options...)
		e.Pos = diag.Pos{File: script}
		for i := range e.Options {
			e.Options[i].Pos = diag.Pos{File: script, Offset: 4}
		}
		err := With().Sink(e).Check()
		for _, want := range test.want {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q with %v: got %v, want %q", test.uri, test.options, err, want)
			}
		}
	}
}

func TestSinkThatCannotOpen(t *testing.T) {
	dir := t.TempDir()
	outputs := [][]types.Column{{{Name: "a", Type: types.Int}}, {{Name: "b", Type: types.Int}}}
	for want, test := range map[string]struct {
		e        connector.Endpoint
		settings connector.SinkSettings
	}{
		"has not allowed files": {sinkEndpoint(dir, "a.csv"), connector.SinkSettings{}},
		"no standard output":    {sinkEndpoint(dir, "-"), connector.SinkSettings{}},
		"create the folder":     {sinkEndpoint(dir, "no/a.csv"), connector.SinkSettings{AllowFiles: true}},
		"cannot write to":       {sinkEndpoint(dir, "."), connector.SinkSettings{AllowFiles: true}},
		"format 'xml'":          {sinkEndpoint(dir, "a"), connector.SinkSettings{AllowFiles: true, Format: "xml"}},
		"the 2 queries":         {sinkEndpoint(dir, "a.csv", "header=true"), connector.SinkSettings{AllowFiles: true}},
	} {
		if _, err := With().Sink(test.e).Open(t.Context(), outputs, test.settings); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if err := With().Sink(sinkEndpoint(dir, "checked.csv")).Check(); err != nil {
		t.Error(err)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("%s was created", left[0].Name())
	}
}

type closedPipe struct{}

func (closedPipe) Write([]byte) (int, error) {
	return 0, &os.PathError{Op: "write", Path: "|1", Err: syscall.EPIPE}
}

func TestSinkErrorNamesTheDestinationAndKeepsTheCause(t *testing.T) {
	outputs, row := sinkSample(1)
	sink, err := With().Sink(connector.Endpoint{URI: "-"}).Open(t.Context(), outputs, connector.SinkSettings{Stdout: closedPipe{}})
	if err != nil {
		t.Fatal(err)
	}
	if err := sink.Write(0, row); err != nil {
		t.Fatal(err)
	}
	want := "cannot write to standard output: " + syscall.EPIPE.Error()
	for _, err := range []error{sink.Flush(), sink.Write(0, row), sink.Close()} {
		if !errors.Is(err, syscall.EPIPE) || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
