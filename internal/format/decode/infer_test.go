package decode

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/types"
)

func inferenceConfig() Config {
	return Config{Schema: Schema{Time: -1, Op: -1}, MaxRecordSize: DefaultRecordSize, MaxNesting: DefaultNesting, BlockSize: 4 << 10}
}

func TestInferredColumns(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"a\n9223372036854775807\n-1", "[{a INT}]"},
		{"a\n9223372036854775808", "[{a TEXT}]"},
		{"a\n0\n-0.5\n+1.5\nNaN", "[{a DOUBLE}]"},
		{"a\n1.0", "[{a DOUBLE}]"},
		{"a\n0.10000000000000001\n0.30000000000000004", "[{a DOUBLE}]"},
		{"a\n0.10000000000000004001", "[{a TEXT}]"},
		{"a\n1e-999", "[{a TEXT}]"},
		{"a\nNan\nInf", "[{a TEXT}]"},
		{"a\n555 123 456", "[{a TEXT}]"},
		{"a\n-007", "[{a TEXT}]"},
		{"y,n\n1,0", "[{y INT} {n INT}]"},
		{"007,x\n", "[{column1 TEXT} {column2 TEXT}]"},
		{"\xff\xfea\x00\n\x001\x00", "[{a INT}]"},
		{"a|b\r1|x\r", "[{a INT} {b TEXT}]"},
		{"a,b\n\"1\",\"x;\ny\"\n", "[{a INT} {b TEXT}]"},
		{"a;b\n1,5;2,5\n", "[{a DOUBLE} {b DOUBLE}]"},
		{"a\n" + strings.Repeat("1\n", sampleRecords-1) + "x\n", "[{a TEXT}]"},
		{"a\n" + strings.Repeat("1\n", sampleRecords) + "x\n", "[{a INT}]"},
		{" \n\n", "[]"},
	} {
		found, err := Infer(strings.NewReader(c.text), CSV, inferenceConfig(), types.Column{}, nil)
		if got := fmt.Sprint(found.Columns); got != c.want || err != nil {
			t.Errorf("%.40q: got %s, %v; want %s", c.text, got, err, c.want)
		}
	}
}

// FuzzInfer checks that a run can read all the records that its columns were inferred from.
func FuzzInfer(f *testing.F) {
	for _, seed := range []string{"a,b\n1,x\n", "tea;2,5\n", "1\t2\n", `{"a":1,"b.c":"x"}`, `[{"a":true},{"a":null}]`, ",a\n1,\"\"\n"} {
		f.Add(seed, strings.Contains(seed, "{"))
	}
	f.Fuzz(func(t *testing.T, text string, isJSON bool) {
		format, config := CSV, inferenceConfig()
		if isJSON {
			format = JSON
		}
		found, err := Infer(strings.NewReader(text), format, config, types.Column{}, nil)
		if err != nil || len(found.Columns) == 0 {
			return
		}
		for _, column := range found.Columns {
			config.Fields = append(config.Fields, Field{Column: column, Used: true})
		}
		in, decoder := NewInput(strings.NewReader(text), format, false, &config), NewDecoder(&config)
		var chunk Chunk
		good := 0
		for _, err = decoder.Read(in); err == nil; _, err = decoder.Read(in) {
			decoder.Decode(&chunk)
			good += len(chunk.Lines)
		}
		if good < found.Records && errors.Is(err, io.EOF) {
			t.Errorf("%v came from %d records, but read %d", found.Columns, found.Records, good)
		}
	})
}
