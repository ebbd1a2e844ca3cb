// Package stdio serves standard input and output. What inference reads of the input is kept, and replayed to the run.
package stdio

import (
	"context"
	"io"
	"os"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/bytestream"
	"github.com/streamsql/streamsql/internal/connector/file"
	"github.com/streamsql/streamsql/internal/format/decode"
)

const (
	standardURI = "-"
	inputName   = "stdin"
)

// Scheme serves the URI "-".
type Scheme struct{}

// Name implements connector.Scheme.
func (Scheme) Name() string { return "" }

// Source implements connector.Scheme. The option follow means nothing to it, since it waits for its writer anyway.
func (Scheme) Source(e connector.Endpoint) *connector.Readable {
	if e.URI != standardURI {
		return nil
	} else if e.Pos.Rights() != nil {
		return connector.DenySource(diag.Denied.Errorf(e.Pos, "a client may not read the server's standard input").WithHint("leave the SOURCE out, and insert the rows"))
	}
	return &connector.Readable{
		Exclusive: true, Waits: true,
		Check: func(s connector.Schema) error {
			_, err := bytestream.NewSource(e, s)
			return err
		},
		Open: func(ctx context.Context, s connector.Schema, settings connector.Settings) (connector.Source, error) {
			p, err := planInput(e, s, settings)
			if err != nil {
				return nil, err
			}
			var start func() io.ReadCloser
			if kept, ok := settings.Stdin.(*replay); ok && kept.given == 0 {
				start = kept.start
			}
			return file.OpenPipe(ctx, p, inputName, settings.Stdin, start, settings)
		},
		Survey: func(ctx context.Context, survey *connector.Survey, settings *connector.Settings) error {
			p, err := planInput(e, connector.Schema{Name: survey.Name}, *settings)
			if err != nil || survey.Follows {
				return err
			}
			kept := readAhead(ctx, p, settings.Stdin)
			settings.Stdin, survey.Unended = kept, !kept.ended
			survey.Survey.MostBytes = 0 // It has no more than a sample.
			return survey.AddFile(ctx, inputName, func(context.Context) decode.File { return kept.describe(p) }, p.Config)
		},
	}
}

func planInput(e connector.Endpoint, s connector.Schema, settings connector.Settings) (*bytestream.Source, error) {
	p, err := bytestream.NewSource(e, s)
	if err == nil && settings.Stdin == nil {
		return nil, diag.Errorf(e.Pos, "%s cannot read standard input: the host has not given it one", s.Name)
	}
	return p, err
}

// Sink implements connector.Scheme.
func (Scheme) Sink(e connector.Endpoint) *connector.Writable {
	if e.URI != standardURI {
		return nil
	} else if e.Pos.Rights() != nil {
		return connector.RefuseSink(connector.DeniedOutput(e.Pos))
	}
	return bytestream.NewSink(e, "", true, func(ctx context.Context, settings bytestream.Opening) (*bytestream.Destination, error) {
		if settings.Stdout == nil {
			return nil, diag.Errorf(e.Pos, "this run has no standard output to write to")
		}
		d := &bytestream.Destination{Writer: settings.Stdout, Name: "standard output"}
		if file, ok := settings.Stdout.(*os.File); ok {
			d.Writer = bytestream.InterruptibleFile(ctx, file)
		}
		return d, nil
	})
}
