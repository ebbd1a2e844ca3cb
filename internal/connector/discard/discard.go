// Package discard serves the sink discard:, which only counts its rows.
package discard

import (
	"context"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/bytestream"
)

// Scheme serves discard: as a sink.
type Scheme struct{}

// Name implements connector.Scheme.
func (Scheme) Name() string { return "discard" }

// Source implements connector.Scheme.
func (Scheme) Source(connector.Endpoint) *connector.Readable { return nil }

// Sink implements connector.Scheme. It takes the options of the file that it may stand in for.
func (Scheme) Sink(e connector.Endpoint) *connector.Writable {
	if e.URI != "discard:" {
		return nil
	}
	sink := bytestream.NewSink(e, "", true, func(context.Context, bytestream.Opening) (*bytestream.Destination, error) { return nil, nil })
	sink.Discards, sink.Exact, sink.Confined = true, true, true
	return sink
}
