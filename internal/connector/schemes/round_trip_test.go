package schemes

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/host/disk"
)

func TestWhatIsWrittenAsCSVIsReadBack(t *testing.T) {
	texts := rapid.OneOf(
		rapid.StringOfN(rapid.RuneFrom([]rune("\",;|\t\r\n  #x1\\\ufeff")), 0, 6, -1),
		rapid.SampledFrom([]string{"NULL", "NA", `\N`, "sep=;", `{"a":1}`, "1,5"}),
	)
	rapid.Check(t, func(rt *rapid.T) {
		columns := make([]types.Column, rapid.IntRange(1, 3).Draw(rt, "width"))
		schema, kinds := connector.Schema{Name: "s", Time: -1, Op: -1}, []types.Kind(nil)
		for i := range columns {
			name := fmt.Sprint(rapid.SampledFrom([]string{"c", "#c", "c || d", "c;d", "c, d"}).Draw(rt, "name"), i)
			columns[i] = types.Column{Name: name, Type: rapid.SampledFrom([]types.Type{types.Text, types.Text, types.Int, types.Double}).Draw(rt, "type")}
			schema.Fields, kinds = append(schema.Fields, connector.Field{Column: columns[i], Used: true}), append(kinds, columns[i].Type.Kind)
		}
		var want [][]types.Value
		batch := vector.NewBatch(kinds)
		for range rapid.IntRange(0, 5).Draw(rt, "rows") {
			row := slices.Repeat([]types.Value{types.Null()}, len(columns))
			for i, column := range columns {
				switch {
				case rapid.Bool().Draw(rt, "NULL"):
				case column.Type == types.Text:
					row[i] = types.Value{S: texts.Draw(rt, "text")}
				case column.Type == types.Int:
					row[i] = types.Value{N: rapid.Int64().Draw(rt, "int")}
				default:
					row[i] = types.FromFloat(rapid.SampledFrom([]float64{1.125, -0.5, 1e21, 3}).Draw(rt, "double"))
				}
			}
			batch.Append(row, 0, 1, 0)
			want = append(want, row)
		}
		var written bytes.Buffer
		format := rapid.SampledFrom([]string{"csv", "tsv"}).Draw(rt, "format")
		sink, err := With().Sink(connector.Endpoint{URI: "-"}).Open(t.Context(), [][]types.Column{columns}, connector.SinkSettings{Stdout: &written, Format: format, Workers: 1})
		check(t, err)
		if batch.Len() > 0 {
			check(t, sink.Write(0, batch))
		}
		check(t, sink.Close())
		// A text of several lines with just the right tabs in each is a tab file of plain quotes as well.
		var options []connector.Option
		if format == "tsv" && slices.ContainsFunc(slices.Concat(want...), func(v types.Value) bool { return strings.Contains(v.S, "\n") && strings.Contains(v.S, "\t") }) {
			options = []connector.Option{{Name: "quotes", Value: "true"}}
		}
		files := disk.Disk{FS: fstest.MapFS{"s." + format: {Data: written.Bytes()}}}
		readers, err := With().Source(connector.Endpoint{URI: "s." + format, Options: options}).Readers(t.Context(), schema, connector.Settings{Disk: files})
		check(t, err)
		defer readers[0].Close()
		var got [][]types.Value
		for chunk, err := readers[0].Next(t.Context()); !errors.Is(err, io.EOF); chunk, err = readers[0].Next(t.Context()) {
			if err != nil || len(chunk.Bad) > 0 {
				rt.Fatalf("%q gives %v, %v", written.String(), chunk, err)
			}
			for i := range chunk.Lines {
				got = append(got, nil)
				for _, column := range chunk.Columns {
					got[len(got)-1] = append(got[len(got)-1], column.At(i))
				}
			}
		}
		if !slices.EqualFunc(got, want, slices.Equal) {
			rt.Fatalf("%q gives %v, not %v", written.String(), got, want)
		}
	})
}
