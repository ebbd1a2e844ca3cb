package schemes

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/host/disk"
)

func noteSchema() connector.Schema {
	return connector.Schema{Name: "bid", Time: 0, Op: -1, Fields: []connector.Field{
		{Column: types.Column{Name: "n", Type: types.Int}, Used: true},
		{Column: types.Column{Name: "note", Type: types.Text}, Used: true},
	}}
}

// sourceEndpoint takes options written as name=value.
func sourceEndpoint(dir, uri string, options ...string) connector.Endpoint {
	e := connector.Endpoint{URI: uri, Dir: dir}
	for _, option := range options {
		name, value, _ := strings.Cut(option, "=")
		e.Options = append(e.Options, connector.Option{Pos: diag.Pos{File: &diag.File{Text: option}}, Name: name, Value: value})
	}
	return e
}

// folderWith returns a new folder, whose own name would be a glob.
func folderWith(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "[data]")
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func openSource(t testing.TB, e connector.Endpoint, settings connector.Settings) []connector.Reader {
	t.Helper()
	settings.AllowFiles = true
	readers, err := With().Source(e).Readers(t.Context(), noteSchema(), settings)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		for _, r := range readers {
			r.Close()
		}
	})
	return readers
}

// drain describes all that a reader gives. It looks at the notes last, since they must not change.
func drain(t *testing.T, r connector.Reader) (records []string) {
	var notes []string
	for {
		chunk, err := r.Next(t.Context())
		if err != nil {
			for i, note := range notes {
				records[i] += note
			}
			if !errors.Is(err, io.EOF) {
				records = append(records, filepath.Base(diag.At(diag.Pos{}, err).Cause))
			}
			return records
		}
		place, bad := filepath.Base(chunk.File)+":", chunk.Bad
		for i := 0; i <= len(chunk.Lines); i++ {
			for ; len(bad) > 0 && bad[0].Before == i; bad = bad[1:] {
				records, notes = append(records, fmt.Sprint(place, bad[0].Line, " bad ")), append(notes, bad[0].Raw)
			}
			if i < len(chunk.Lines) {
				records = append(records, fmt.Sprint(place, chunk.Lines[i], " ", chunk.Columns[0].Ints[i], " "))
				notes = append(notes, chunk.Columns[1].Texts[i])
			}
		}
	}
}

func gzipped(text string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = io.WriteString(writer, text)
	_ = writer.Close()
	return packed.String()
}

func zstdPacked(text string) string {
	writer, _ := zstd.NewWriter(nil)
	return string(writer.EncodeAll([]byte(text), nil))
}

func TestSourceReadsFiles(t *testing.T) {
	whole := gzipped("1,a\n2,b\n")
	dir := folderWith(t, map[string]string{
		"logs/a.csv": "note;n\na;1\n", "logs/b.csv": "", "logs/c.jsonl.gz": gzipped(`{"n":2,"note":"b"}`),
		"logs/d.TSV.zst": zstdPacked("3\tc,d\n"), "logs/.e.csv": "4,hidden\n", "logs/f.csv/g.csv": "5,nested\n",
		"odd[1].csv": "6,f\n", "twice.gz": whole + whole, "short.gz": whole[:len(whole)-4],
		"wrong.gz": whole[:len(whole)-8] + "12345678", "empty.gz": "", "log.txt": "n=7 g\n",
		"x1.csv": "1,a\n", "x2.csv": "\nn,text\n2,b\n", "x3.csv": "3,c\n",
	})
	for _, c := range []struct {
		uri           string
		options, want []string
	}{
		{"logs", nil, []string{"a.csv:2 1 a", "c.jsonl.gz:1 2 b", "d.TSV.zst:1 3 c,d"}},
		{"l*/*.csv", nil, []string{"a.csv:2 1 a"}},
		{"logs/.*", nil, []string{".e.csv:1 4 hidden"}},
		{filepath.Join(dir, "odd[1].csv"), nil, []string{"odd[1].csv:1 6 f"}},
		{"empty.gz", nil, nil},
		{"twice.gz", nil, []string{"twice.gz:1 1 a", "twice.gz:2 2 b", "twice.gz:3 1 a", "twice.gz:4 2 b"}},
		{"short.gz", nil, []string{"short.gz:1 1 a", "short.gz:2 2 b", "short.gz:3: the gzip data is cut short"}},
		{"wrong.gz", nil, []string{"wrong.gz:1 1 a", "wrong.gz:2 2 b", "wrong.gz:3: the gzip data is damaged: gzip: invalid checksum"}},
		{"x?.csv", nil, []string{"x1.csv:1 1 a", "x2.csv:2: the header lacks the column note of bid; it has 'n, text'"}},
		{"x2.csv", []string{"header=false", "skip_rows=2", "delimiter=,", "null=b"}, []string{"x2.csv:3 2 "}},
		{"x1.csv", []string{"max_record_size=2"}, []string{"x1.csv:1: the record is longer than the limit of 2 bytes"}},
		{"log.txt", []string{"format=regex", `pattern=n=(?P<n>\d) (?P<note>.)`}, []string{"log.txt:1 7 g"}},
	} {
		got := drain(t, openSource(t, sourceEndpoint(dir, c.uri, c.options...), connector.Settings{Workers: 2})[0])
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.uri, got, c.want)
		}
	}
	if got, want := With().Source(sourceEndpoint(dir, "x[12].csv")).Files(disk.Disk{}), []string{filepath.Join(dir, "x1.csv"), filepath.Join(dir, "x2.csv")}; !slices.Equal(got, want) {
		t.Errorf("Files gave %q, want %q", got, want)
	}
	for _, uri := range []string{"-", "nowhere.csv", "nexmark:bid", "tcp://:1"} {
		if got := With().Source(sourceEndpoint(dir, uri)).Files(disk.Disk{}); got != nil {
			t.Errorf("Files(%s) gave %q", uri, got)
		}
	}
}

// manyNotes returns a file of several blocks with quoted newlines and bad records, and what drain gives.
func manyNotes(name string, count int) (content string, want []string) {
	var data strings.Builder
	for i, line := 0, 1; i < count; i, line = i+1, line+1 {
		place, note := name+":"+strconv.Itoa(line), strings.Repeat("x", i%90)+`5"`
		switch i % 7 {
		case 1:
			fmt.Fprintf(&data, "%d,\"\n\"\"%d,\"\n", i, i)
			want, line = append(want, fmt.Sprintf("%s %d \n\"%[2]d,", place, i)), line+1
		case 2:
			data.WriteString(note + "\n")
			want = append(want, place+" bad "+note)
		default:
			fmt.Fprintf(&data, "%d,%s\n", i, note)
			want = append(want, fmt.Sprint(place, " ", i, " ", note))
		}
	}
	return data.String(), want
}

func TestSourceGivesTheSameWithAnyWorkers(t *testing.T) {
	first, want := manyNotes("a.csv", 30_000)
	second, more := manyNotes("b.csv.gz", 10_000)
	dir := folderWith(t, map[string]string{"a.csv": first, "b.csv.gz": gzipped(second)})
	for _, workers := range []int{0, 1, 2, 7} {
		if got := drain(t, openSource(t, sourceEndpoint(dir, "."), connector.Settings{Workers: workers})[0]); !slices.Equal(got, append(want, more...)) {
			t.Errorf("%d workers read the records wrongly", workers)
		}
	}
}

func TestPartitionedSourceHasAReaderForEachFile(t *testing.T) {
	for _, count := range []int{3, 65} { // More than 64 files are not kept open.
		files, want := map[string]string{}, make([][]string, count)
		for i := range count {
			name := fmt.Sprintf("%03d.csv", i)
			files[name], want[i] = manyNotes(name, 10*i)
		}
		readers := openSource(t, sourceEndpoint(folderWith(t, files), "*.csv", "partitioned=true"), connector.Settings{Workers: 2})
		if len(readers) != count {
			t.Fatalf("got %d readers, want %d", len(readers), count)
		}
		for i, r := range slices.Backward(readers) {
			if !slices.Equal(drain(t, r), want[i]) {
				t.Errorf("partition %d of %d was read wrongly", i, count)
			}
		}
	}
}

func TestStandardInputStreamsAndCanBeInterrupted(t *testing.T) {
	stdin, keyboard := io.Pipe()
	defer keyboard.Close()
	r := openSource(t, connector.Endpoint{URI: "-"}, connector.Settings{Workers: 2, Stdin: stdin, KeepRaw: true})[0]
	for i, typed := range []string{"1,a\n2,", "b\n"} {
		go func() { _, _ = io.WriteString(keyboard, typed) }()
		chunk, err := r.Next(t.Context())
		if want := []string{"1,a", "2,b"}[i : i+1]; err != nil || !slices.Equal(chunk.Raw, want) {
			t.Fatalf("got %v, %v; want %q", chunk, err, want)
		}
		ctx, cancel := context.WithCancel(t.Context())
		go cancel()
		if _, err := r.Next(ctx); !errors.Is(err, context.Canceled) {
			t.Fatalf("an interrupted Next gave %v", err)
		}
	}
	r.Close()
	if _, err := r.Next(t.Context()); err == nil {
		t.Error("Next succeeded after Close")
	}
}

func TestNexmarkURIsReachTheGenerator(t *testing.T) {
	e := connector.Endpoint{URI: "nexmark:bid?events=100"}
	s := connector.Schema{Name: "bid", Time: -1, Op: -1, Fields: []connector.Field{{Column: types.Column{Name: "price", Type: types.Int}, Used: true}}}
	readers, err := With().Source(e).Readers(t.Context(), s, connector.Settings{})
	if err != nil {
		t.Fatal(err)
	}
	defer readers[0].Close()
	if chunk, err := readers[0].Next(t.Context()); err != nil || len(chunk.Lines) == 0 {
		t.Errorf("got %v, %v", chunk, err)
	}
	if With().Source(e).Check(s) != nil || With().Source(e).Check(noteSchema()) == nil {
		t.Error("Check does not compare the fields with those of a bid")
	}
}

func TestCheckSource(t *testing.T) {
	for _, c := range []struct{ uri, option, want string }{
		{"port65536", "", "from 0 to 65535"},
		{"tcp://9000", "", "tcp://host:port"},
		{"kafka://broker/bids", "", "built without package kafka"},
		{"s3://bucket/a.csv", "", "a source is a file"},
		{"", "", "is empty"},
		{"a", "follow=often", "true or false"},
		{"a", "start=end", "set follow = true"},
		{"a", "start=edn follow=true", "'beginning' or 'end'"},
		{"tcp://:0", "max_connections=0", "a whole number from 1"},
		{"a", "delimeter=;", "did you mean delimiter?"},
		{"a", "colour=red", "choose from format"},
		{"a", "format=jsnol", "did you mean jsonl?"},
		{"a", "format=regex", "needs the option pattern"},
		{"a", "format=debezium", "CREATE RELATION bid"},
		{"a", "pattern=(?P<n>.)(?P<note>.)", "set format = 'regex'"},
		{"a", "pattern=(?P<n>.)(?P<noet>.)", "no group for the column note"},
		{"a", "pattern=(", "missing closing )"},
		{"a", "delimiter=||", "one ASCII character"},
		{"a", "header=ture", "did you mean true?"},
		{"a", "skip_rows=-1", "a whole number from 0"},
		{"a", "decimal_separator=;", "'.' or ','"},
		{"a", "encoding=utf-9", "did you mean utf-8?"},
		{"a", "time_zone=Mars/Olympus", "Mars/Olympus"},
		{"a", "time_format=epoch", "epoch"},
		{"a", "max_record_size=9999MB", "up to 512 MiB"},
		{"a", "max_nesting=0", "a whole number from 1"},
	} {
		e := sourceEndpoint("", c.uri, strings.Fields(c.option)...)
		err, ok := errors.AsType[*diag.Error](With().Source(e).Check(noteSchema()))
		if !ok || !strings.Contains(err.Error(), c.want) || c.option != "" && err.Pos != e.Options[0].Pos {
			t.Errorf("%s %s: got %v, want %q at the option", c.uri, c.option, err, c.want)
		}
	}
	valid := sourceEndpoint("", "nowhere.csv", `delimiter=\t`, "encoding=ISO-8859-15", "max_record_size=64 MiB", "time_zone=UTC")
	if err := With().Source(valid).Check(noteSchema()); err != nil {
		t.Error(err)
	}
	if err := With().Source(sourceEndpoint("", "a", "null=x", "null=y")).Check(noteSchema()); err == nil {
		t.Error("a repeated option was accepted")
	}
}

func TestSourceThatCannotOpen(t *testing.T) {
	dir := folderWith(t, map[string]string{"bids.csv": "", "empty/.keep": ""})
	for _, c := range []struct {
		uri        string
		allowFiles bool
		want       string
	}{
		{"bid.csv", true, "bid.csv does not exist\nhint: did you mean bids.csv?"},
		{"bid.so", true, "--source bid=file.csv"},
		{"*.tsv", true, "no file matches"},
		{"empty", true, "the folder holds no files"},
		{"bids.csv", false, "the host has not allowed files"},
		{"-", true, "the host has not given it one"},
	} {
		_, err := With().Source(sourceEndpoint(dir, c.uri)).Readers(t.Context(), noteSchema(), connector.Settings{AllowFiles: c.allowFiles})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.uri, err, c.want)
		}
	}
}

func BenchmarkSource(b *testing.B) {
	content := strings.Repeat("1234567,"+strings.Repeat("x", 100)+"\n", 500_000)
	e := sourceEndpoint(folderWith(b, map[string]string{"a.csv": content}), "a.csv")
	for _, workers := range []int{1, 2, 4} {
		b.Run(fmt.Sprint("workers=", workers), func(b *testing.B) {
			b.SetBytes(int64(len(content)))
			for b.Loop() {
				r := openSource(b, e, connector.Settings{Workers: workers})[0]
				for _, err := r.Next(b.Context()); err == nil; _, err = r.Next(b.Context()) {
				}
			}
		})
	}
}
