package formats

import (
	"bytes"
	"errors"
	"math"
	"math/big"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/format"
	"github.com/streamsql/streamsql/internal/format/encode"
)

type row = []types.Value

func text(s string) types.Value { return types.Value{S: s} }

func columnsOf(names string, of ...types.Type) []types.Column {
	var columns []types.Column
	for i, name := range strings.Fields(names) {
		columns = append(columns, types.Column{Name: name, Type: of[i%len(of)]})
	}
	return columns
}

func batchOf(columns []types.Column, rows ...row) *vector.Batch {
	kinds := make([]types.Kind, len(columns))
	for c, column := range columns {
		kinds[c] = column.Type.Kind
	}
	b := vector.NewBatch(kinds)
	for _, values := range rows {
		b.Append(values, 0, 1, 0)
	}
	return b
}

// encoded returns the rows of one output as the options spell them.
// writerOf returns a format's writer with options, whose names and values come in turn.
func writerOf(f *format.Format, pairs ...string) encode.Format {
	writer := f.Writer()
	if err := optionsOf(pairs...).Apply("a sink", writer.Settings()); err != nil {
		panic(err)
	}
	return writer
}

func encoded(t *testing.T, options encode.Options, columns []types.Column, rows ...row) string {
	t.Helper()
	var out bytes.Buffer
	w := encode.NewWriter(&out, [][]types.Column{columns}, options)
	if err := errors.Join(w.Write(0, batchOf(columns, rows...)), w.Close()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestSpellingOfValues(t *testing.T) {
	huge := types.FromBig(new(big.Int).Lsh(big.NewInt(-1), 70))
	for _, test := range []struct {
		typ       types.Type
		value     types.Value
		csv, json string
	}{
		{types.Int, types.Value{N: math.MinInt64}, "-9223372036854775808", "-9223372036854775808"},
		{types.Int, types.Null(), "", "null"},
		{types.Unknown, types.Null(), "", "null"},
		{types.Decimal(4), types.Value{N: 823900}, "82.3900", "82.3900"},
		{types.Decimal(2), huge, "-11805916207174113034.24", "-11805916207174113034.24"},
		{types.Double, types.FromFloat(2), "2", "2"},
		{types.Double, types.FromFloat(1e21), "1e+21", "1e+21"},
		{types.Double, types.FromFloat(math.NaN()), "NaN", `"NaN"`},
		{types.Double, types.FromFloat(math.Inf(-1)), "-Infinity", `"-Infinity"`},
		{types.Bool, types.FromBool(true), "true", "true"},
		{types.Timestamp, types.Value{N: 250_000}, "1970-01-01T00:00:00.250Z", `"1970-01-01T00:00:00.250Z"`},
		{types.Interval, types.Value{N: 90e6}, "90 seconds", `"90 seconds"`},
		{types.Type{Kind: types.KindRef, Table: "t"}, types.Value{N: 7}, "7", "7"},
		{types.Text, types.Null(), "", "null"},
		{types.Text, text(""), `""`, `""`},
		{types.Text, text(" a\tb "), "\" a\tb \"", `" a\tb "`},
		{types.Text, text("a,b"), `"a,b"`, `"a,b"`},
		{types.Text, text(`"a\"`), `"""a\"""`, `"\"a\\\""`},
		{types.Text, text("a\r\n"), "\"a\r\n\"", `"a\r\n"`},
		{types.Text, text("é\xff\x1b\x7f\u009b\u2028\ufffd"), "é\xff\x1b\x7f\u009b\u2028\ufffd", `"é\ufffd\u001b\u007f\u009b\u2028` + "\ufffd\""},
	} {
		columns := columnsOf("v", test.typ)
		if got := encoded(t, encode.Options{Format: writerOf(CSV)}, columns, row{test.value}); got != test.csv+"\n" {
			t.Errorf("CSV of %s: got %q, want %q", test.typ, got, test.csv)
		}
		if got := encoded(t, encode.Options{Format: writerOf(JSON)}, columns, row{test.value}); got != `{"v":`+test.json+"}\n" {
			t.Errorf("JSON of %s: got %q, want %q", test.typ, got, test.json)
		}
	}
}

func TestLineOptions(t *testing.T) {
	for _, test := range []struct {
		name    string
		options encode.Options
		columns []types.Column
		rows    []row
		want    string
	}{
		{"header without rows", encode.Options{Format: writerOf(CSV), Header: true}, columnsOf("a f(a,b)", types.Int), nil, "a,\"f(a,b)\"\n"},
		{
			"tabs", encode.Options{Format: writerOf(CSV, "delimiter", "\t")}, columnsOf("a b", types.Text),
			[]row{{text("a,b"), text("a\tb")}}, "a,b\t\"a\tb\"\n",
		},
		{
			"a delimiter that times contain", encode.Options{Format: writerOf(CSV, "delimiter", ":")}, columnsOf("a b", types.Int, types.Timestamp),
			[]row{{{N: 1}, {}}}, "1:\"1970-01-01T00:00:00Z\"\n",
		},
		{
			"formulas", encode.Options{Format: writerOf(CSV, "spreadsheet", "true"), Header: true}, columnsOf("-n t", types.Int, types.Text),
			[]row{{{N: -1}, text("=1,2")}, {{}, text("+1")}, {{}, text("@a")}, {{}, text("\t=1")}, {{}, text("a=b")}},
			"'-n,t\n-1,\"'=1,2\"\n0,'+1\n0,'@a\n0,\"'\t=1\"\n0,a=b\n",
		},
		{
			"repeated names", encode.Options{Format: writerOf(JSON), Header: true}, columnsOf("a a a_2 a \xfe \xff", types.Int),
			[]row{make(row, 6)}, `{"a":0,"a_3":0,"a_2":0,"a_4":0,"` + "\ufffd\":0,\"\ufffd_2\":0}\n",
		},
		{"no columns", encode.Options{Format: writerOf(JSON)}, nil, []row{{}}, "{}\n"},
	} {
		if got := encoded(t, test.options, test.columns, test.rows...); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
