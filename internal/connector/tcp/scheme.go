// Package tcp serves tcp://. A source listens, and each connection is a partition; a sink connects to its reader.
package tcp

import (
	"context"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/bytestream"
)

// Scheme serves tcp://host:port.
type Scheme struct{}

// Name implements connector.Scheme.
func (Scheme) Name() string { return "tcp" }

// Source implements connector.Scheme.
func (Scheme) Source(e connector.Endpoint) *connector.Readable {
	if !isSource(e) {
		return nil
	}
	address, err := addressOf(e)
	if err != nil {
		return connector.RefuseSource(func(string) error { return err })
	}
	return &connector.Readable{
		Live: true, Exclusive: true,
		Check: func(s connector.Schema) error {
			_, err := bytestream.NewSource(e, s)
			return err
		},
		Open: func(ctx context.Context, s connector.Schema, settings connector.Settings) (connector.Source, error) {
			p, err := bytestream.NewSource(e, s)
			if err != nil {
				return nil, err
			}
			return listen(ctx, p, address, settings)
		},
	}
}

// Sink implements connector.Scheme.
func (Scheme) Sink(e connector.Endpoint) *connector.Writable {
	if !hasPrefix(e.URI) {
		return nil
	}
	address, err := peerAddress(e)
	if err != nil {
		return connector.RefuseSink(err)
	}
	sink := bytestream.NewSink(e, "", false, func(ctx context.Context, opening bytestream.Opening) (*bytestream.Destination, error) {
		return connect(ctx, e, address, opening)
	})
	sink.Local = true
	sink.CheckResume = func(position string, _ connector.Supply) error {
		_, err := heldAt(e, position)
		return err
	}
	return sink
}
