package formats

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/format"
	"github.com/streamsql/streamsql/internal/format/csv"
	"github.com/streamsql/streamsql/internal/format/decode"
	"github.com/streamsql/streamsql/internal/format/jsonl"
	"github.com/streamsql/streamsql/internal/format/option"
	"github.com/streamsql/streamsql/internal/format/regex"
	"github.com/streamsql/streamsql/internal/format/table"
)

// These tests read and write through the options of each format, as a source or a sink does.
var CSV, TSV, JSON, Regex, Debezium, Table = &csv.Format, &csv.Tabs, &jsonl.Format, &regex.Format, &jsonl.Debezium, &table.Format

// setup is a source's config with the options that are still to be applied.
type setup struct {
	decode.Config
	options option.List
}

// optionsOf takes names and values in turn.
func optionsOf(pairs ...string) (options option.List) {
	for pair := range slices.Chunk(pairs, 2) {
		options = append(options, option.Option{Name: pair[0], Value: pair[1]})
	}
	return options
}

func with(pairs ...string) func(*setup) { return func(c *setup) { c.options = optionsOf(pairs...) } }

func (c *setup) reader(f *format.Format) decode.Format {
	reader := f.Reader()
	if err := c.options.Apply("a source", append(reader.Settings(), c.Settings()...)); err != nil {
		panic(err)
	}
	return reader
}

// configOf reads a list such as "id int, note text unused". The field ts is the time.
func configOf(fields string) setup {
	kinds := map[string]types.Type{
		"int": types.Int, "text": types.Text, "double": types.Double, "decimal": types.Decimal(2),
		"bool": types.Bool, "timestamp": types.Timestamp,
	}
	config := setup{Config: decode.NewConfig(decode.Schema{Name: "s", Time: -1, Op: -1})}
	config.BlockSize = 256 << 10
	for i, field := range strings.Split(fields, ",") {
		words := strings.Fields(field)
		config.Fields = append(config.Fields, decode.Field{Column: types.Column{Name: words[0], Type: kinds[words[1]]}, Used: len(words) == 2})
		switch words[0] {
		case "ts":
			config.Time = i
		case "_op":
			config.Op = i
		}
	}
	return config
}

// transcript describes each row, bad record and fault of an input on a line.
func transcript(source io.Reader, format *format.Format, file decode.File, config setup) (lines []string) {
	file.Format = config.reader(format)
	in, decoder := decode.NewInput(source, file, &config.Config), decode.NewDecoder(&config.Config)
	var chunk decode.Chunk
	for before := int64(0); ; {
		if _, err := decoder.Read(in); err != nil {
			if fault, ok := errors.AsType[*decode.Fault](err); ok {
				lines = append(lines, fmt.Sprintf("%d fault: %s (%s)", before+fault.Line, fault.Cause, fault.Hint))
			}
			return lines
		}
		count := decoder.Decode(&chunk)
		bad := chunk.Bad
		for i := 0; i <= len(chunk.Lines); i++ {
			for ; len(bad) > 0 && bad[0].Before == i; bad = bad[1:] {
				lines = append(lines, fmt.Sprintf("%d bad: %s (%s) %q", before+bad[0].Line, bad[0].Cause, bad[0].Hint, bad[0].Raw))
			}
			if i < len(chunk.Lines) {
				lines = append(lines, fmt.Sprintf("%d:%s", before+chunk.Lines[i], describeRow(&chunk, i, config.Fields)))
			}
		}
		before += count
	}
}

func describeRow(chunk *decode.Chunk, row int, fields []decode.Field) (text string) {
	for i, field := range fields {
		column := &chunk.Columns[i]
		switch value := column.At(row); {
		case !field.Used && column.Len() == 0:
		case !field.Used || column.Len() != len(chunk.Lines):
			text += " (a vector of the wrong length)"
		case value.Null:
			text += " NULL"
		case field.Name == "_op": // A Debezium event follows its sign.
			text += " " + strconv.Quote(value.S[:1])
		case field.Type == types.Text:
			text += " " + strconv.Quote(value.S)
		default:
			text += " " + string(convert.Append(nil, field.Type, value))
		}
	}
	if len(chunk.Raw) > 0 {
		text += " from " + chunk.Raw[row]
	}
	return text
}

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func fileOf(data string, format decode.Format) decode.File {
	return decode.File{Format: format, Reopen: func() io.ReadCloser { return io.NopCloser(strings.NewReader(data)) }}
}

// readEveryWay returns the transcript of data, having checked that it does not depend on the size of
// the blocks or of the reads.
func readEveryWay(t failer, data string, format *format.Format, config setup) []string {
	t.Helper()
	return readFileEveryWay(t, data, format, fileOf(data, nil), config)
}

func readFileEveryWay(t failer, data string, format *format.Format, file decode.File, config setup) []string {
	t.Helper()
	want := transcript(strings.NewReader(data), format, file, config)
	check := func(way string, source io.Reader) {
		t.Helper()
		if got := transcript(source, format, file, config); !slices.Equal(got, want) {
			t.Fatalf("%q gives\n%s\nbut with %s\n%s", data, strings.Join(want, "\n"), way, strings.Join(got, "\n"))
		}
	}
	check("one byte a read", iotest.OneByteReader(strings.NewReader(data)))
	check("an early end", iotest.DataErrReader(strings.NewReader(data)))
	for _, config.BlockSize = range []int{1, 3, 17, 130} {
		check(fmt.Sprint("blocks of ", config.BlockSize), strings.NewReader(data))
	}
	return want
}

// example is an input with its transcript. A wanted line that ends in … need only be a prefix.
type example struct {
	name, fields, data string
	set                func(*setup)
	want               []string
}

func runExamples(t *testing.T, format *format.Format, examples []example) {
	t.Helper()
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			config := configOf(e.fields)
			if e.set != nil {
				e.set(&config)
			}
			got := readEveryWay(t, e.data, format, config)
			if !slices.EqualFunc(got, e.want, func(got, want string) bool {
				prefix, isPrefix := strings.CutSuffix(want, "…")
				return got == want || isPrefix && strings.HasPrefix(got, prefix)
			}) {
				t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(e.want, "\n"))
			}
		})
	}
}

func lines(want ...string) []string { return want }

func TestDamagedSourceGivesItsWholeRecordsFirst(t *testing.T) {
	source := io.MultiReader(strings.NewReader("v\n1\n2\n3"), iotest.ErrReader(errors.New("broken")))
	got := transcript(source, CSV, decode.File{}, configOf("v int"))
	if want := lines("2: 1", "3: 2", "4 fault: broken ()"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLiveInputReadsNoFurtherThanARecord(t *testing.T) {
	for _, c := range []struct {
		format *format.Format
		data   string
	}{{CSV, "1\n"}, {CSV, "v\n1\n"}, {CSV, "title\nw;v\n0;1\r\n"}, {JSON, "{\"v\":1}\n"}, {JSON, `[{"v":1}`}} {
		config := configOf("v int")
		overread := false
		tripwire := readerFunc(func([]byte) (int, error) { overread = true; return 0, io.EOF })
		in := decode.NewInput(io.MultiReader(iotest.OneByteReader(strings.NewReader(c.data)), tripwire), decode.File{Format: c.format.Reader(), Live: true}, &config.Config)
		decoder := decode.NewDecoder(&config.Config)
		var chunk decode.Chunk
		for len(chunk.Lines) == 0 {
			if _, err := decoder.Read(in); err != nil {
				t.Fatalf("%q: %v", c.data, err)
			}
			decoder.Decode(&chunk)
		}
		if overread || chunk.Columns[0].Ints[0] != 1 {
			t.Errorf("%q gave %v; waited for more: %v", c.data, chunk.Columns[0].Ints, overread)
		}
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(buffer []byte) (int, error) { return f(buffer) }
