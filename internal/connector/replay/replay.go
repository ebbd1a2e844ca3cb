// Package replay serves the sources that have format = 'rejects'. It reads such a source as JSON Lines through the
// scheme of its URI, and decodes the record in each line as its first source did.
package replay

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/bytestream"
	"github.com/streamsql/streamsql/internal/format/decode"
	"github.com/streamsql/streamsql/internal/format/formats"
	"github.com/streamsql/streamsql/internal/format/rejects"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Scheme reads through the schemes that it wraps.
type Scheme struct{ Inner connector.Registry }

// Name implements connector.Scheme.
func (Scheme) Name() string { return "" }

// Sink implements connector.Scheme.
func (Scheme) Sink(connector.Endpoint) *connector.Writable { return nil }

// Source implements connector.Scheme.
func (s Scheme) Source(e connector.Endpoint) *connector.Readable {
	if !strings.EqualFold(e.Option("format"), rejects.FormatName) {
		return nil
	}
	outer := e
	outer.Options = []connector.Option{{Name: "format", Value: "jsonl"}, {Name: "max_record_size", Value: strconv.Itoa(decode.LargestRecordSize)}}
	lines := s.Inner.Source(outer)
	return &connector.Readable{
		Replays: true, Confined: lines.Confined, Exclusive: lines.Exclusive, Waits: lines.Waits, List: lines.List, Denial: lines.Denial,
		Check: func(schema connector.Schema) error {
			if lines.Live || bytestream.Follows(e) {
				return diag.Errorf(e.Pos, "the format rejects is for a source that ends").WithHint("name a file, and leave out the option follow")
			}
			if err := checkOptions(e, schema); err != nil {
				return err
			}
			return lines.Check(lineSchema())
		},
		Open: func(ctx context.Context, schema connector.Schema, settings connector.Settings) (connector.Source, error) {
			own := settings
			own.KeepRaw, own.Marks, own.Resume, own.Warn, settings.Marks = false, false, nil, nil, false
			readers, err := lines.Readers(ctx, lineSchema(), own)
			return connector.Fixed(plan.Map(readers, func(r connector.Reader) *reader {
				return &reader{Reader: r, endpoint: e, schema: schema, settings: settings}
			})...), err
		},
	}
}

// The fields of a line that are read.
const (
	source = iota
	raw
	rawBase64
	repeat
	stream
	format
	delimiter
	header
)

func lineSchema() connector.Schema {
	s := connector.Schema{Name: "the rejected rows", Time: -1, Op: -1}
	for _, name := range []string{"source", "raw", "raw_base64", "repeat", "stream", "format", "delimiter", "header"} {
		s.Fields = append(s.Fields, connector.Field{Column: rejects.Column(name), Used: true})
	}
	return s
}

// checkOptions accepts options that suit any format, since only the lines tell which they have.
func checkOptions(e connector.Endpoint, schema connector.Schema) (first error) {
	for _, name := range formats.Read().Names() {
		_, err := sourceFor(e, schema, decode.Dialect{Format: name})
		if err == nil {
			return nil
		} else if first == nil {
			first = err
		}
	}
	return first
}

// sourceFor returns the source that an endpoint would be, if it held only records of one dialect.
func sourceFor(e connector.Endpoint, schema connector.Schema, d decode.Dialect) (*bytestream.Source, error) {
	e.Options = slices.DeleteFunc(slices.Clone(e.Options), func(o connector.Option) bool {
		return slices.Contains([]string{"stream", "format", "delimiter", "header", "skip_rows", "comment", "records"}, o.Name)
	})
	e.Options = append(e.Options,
		connector.Option{Pos: e.Pos, Name: "format", Value: d.Format},
		connector.Option{Name: "header", Value: strconv.FormatBool(d.Header != "")},
		connector.Option{Name: "comment"})
	if d.Delimiter != "" {
		e.Options = append(e.Options, connector.Option{Pos: e.Pos, Name: "delimiter", Value: d.Delimiter})
	}
	return bytestream.NewSource(e, schema)
}
