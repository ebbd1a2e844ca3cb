package schemes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/nexmark"
	"github.com/streamsql/streamsql/internal/data/types"
)

func usedField(name string, t types.Type) connector.Field {
	return connector.Field{Column: types.Column{Name: name, Type: t}, Used: true}
}

func nexmarkSchema(fields ...connector.Field) connector.Schema {
	return connector.Schema{Name: "s", Fields: fields, Time: -1, Op: -1}
}

// recordsOf returns all that a reader gives but the file's name, sorted.
func recordsOf(t *testing.T, r connector.Reader, fields []connector.Field) (records []string) {
	t.Helper()
	defer r.Close()
	for {
		chunk, err := r.Next(t.Context())
		if errors.Is(err, io.EOF) {
			slices.Sort(records)
			return records
		} else if err != nil {
			t.Fatal(err)
		}
		for row, line := range chunk.Lines {
			record := fmt.Sprint(line, chunk.Raw[min(row, len(chunk.Raw)):min(row+1, len(chunk.Raw))])
			for c, field := range fields {
				record += fmt.Sprint(chunk.Columns[c].Kind == field.Type.Kind, chunk.Columns[c].At(row))
			}
			records = append(records, record)
		}
		for _, bad := range chunk.Bad {
			records = append(records, fmt.Sprint(bad.Line, bad.Cause, bad.Raw))
		}
	}
}

func TestNexmarkGivesTheRowsOfItsFiles(t *testing.T) {
	for _, schema := range []string{nexmark.Standard, nexmark.StreamMill} {
		dir, config := t.TempDir(), nexmark.Config{Schema: schema, Events: 2345, Seed: 1, Rate: 300, AuctionSpan: 9}
		streams, err := nexmark.Streams(config)
		if err := errors.Join(err, nexmark.WriteFiles(t.Context(), dir, config)); err != nil {
			t.Fatal(err)
		}
		for _, stream := range streams {
			var all []connector.Field
			for _, column := range slices.Backward(stream.Columns) {
				all = append(all, usedField(strings.ToUpper(column.Name), column.Type))
			}
			with := func(change func(*connector.Field)) []connector.Field {
				fields := slices.Clone(all)
				change(&fields[len(fields)-1])
				return fields
			}
			for name, fields := range map[string][]connector.Field{
				"all":       all,
				"raw":       all,
				"unused":    with(func(f *connector.Field) { f.Used, f.Type = false, types.Bool }),
				"converted": with(func(f *connector.Field) { f.Type = types.Text }),
				"bad":       with(func(f *connector.Field) { f.Type = types.Type{Kind: types.KindDecimal, Precision: 2, Scale: 1} }),
			} {
				settings := connector.Settings{AllowFiles: true, Workers: 2, KeepRaw: name == "raw"}
				files, err := With().Source(connector.Endpoint{URI: stream.Name + ".csv", Dir: dir}).Readers(t.Context(), nexmarkSchema(fields...), settings)
				if err != nil {
					t.Fatal(err)
				}
				settings.AllowFiles = false
				uri := "nexmark:" + stream.Name + "?events=2345&rate=300&auction_span=9"
				generated, err := With().Source(connector.Endpoint{URI: uri}).Readers(t.Context(), nexmarkSchema(fields...), settings)
				if err != nil {
					t.Fatal(err)
				}
				got, want := recordsOf(t, generated[0], fields), recordsOf(t, files[0], fields)
				if !slices.Equal(got, want) || int64(len(got)) != stream.Rows {
					t.Errorf("%s %s, %s: its %d records differ from the file's %d", schema, stream.Name, name, len(got), len(want))
				}
			}
		}
	}
}

func TestNexmarkStopsWithItsContext(t *testing.T) {
	readers, err := With().Source(connector.Endpoint{URI: "nexmark:side"}).Readers(t.Context(), nexmarkSchema(usedField("key", types.Int)), connector.Settings{})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := readers[0].Next(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestCheckNexmark(t *testing.T) {
	for _, test := range []struct{ uri, fields, want string }{
		{"nexmark:bid?events=0&seed=18446744073709551615", "price dateTime", ""},
		{"nexmark:bids?events=1", "price", "did you mean bid?"},
		{"nexmark:", "price", "choose from person, auction, bid, side"},
		{"nexmark:side?schema=streammill", "key", "no stream 'side'"},
		{"nexmark:bid", "price", "how many events"},
		{"nexmark:bid?event=1", "price", "did you mean events?"},
		{"nexmark:bid?events=1e6", "price", "events must be a whole number from 0, not '1e6'"},
		{"nexmark:bid?events=1&events=2", "price", "given twice"},
		{"nexmark:bid?events=1&rate=0", "price", "rate must be a whole number from 1"},
		{"nexmark:bid?events=1&seed=-1", "price", "seed must be"},
		{"nexmark:bid?events=1&schema=standart", "price", "did you mean standard?"},
		{"nexmark:bid?events=1&schema=standard", "bid_time", "nexmark:bid has no column bid_time"},
		{"nexmark:bid?events=1", "auction_id bid_tine", "did you mean bid_time?"},
	} {
		var fields []connector.Field
		for name := range strings.FieldsSeq(test.fields) {
			fields = append(fields, usedField(name, types.Int))
		}
		err := With().Source(connector.Endpoint{URI: test.uri}).Check(nexmarkSchema(fields...))
		if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", test.uri, err, test.want)
		}
	}
	withOption := sourceEndpoint("", "nexmark:bid?events=1")
	withOption.Options = []connector.Option{{Name: "seed", Value: "2"}}
	if err := With().Source(withOption).Check(nexmarkSchema()); err == nil || !strings.Contains(err.Error(), "go in the URI") {
		t.Errorf("got %v", err)
	}
}
