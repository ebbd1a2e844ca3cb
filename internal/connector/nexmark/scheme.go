package nexmark

import (
	"context"
	"strings"

	"github.com/streamsql/streamsql/internal/connector"
)

// Scheme serves nexmark: as a source.
type Scheme struct{}

// Name implements connector.Scheme.
func (Scheme) Name() string { return "nexmark" }

// Source implements connector.Scheme.
func (Scheme) Source(e connector.Endpoint) *connector.Readable {
	if !strings.HasPrefix(e.URI, prefix) {
		return nil
	}
	return &connector.Readable{
		Positions: true, Confined: true,
		Check: func(s connector.Schema) error {
			_, err := readerFor(e, s)
			return err
		},
		Open: func(_ context.Context, s connector.Schema, settings connector.Settings) (connector.Source, error) {
			return open(e, s, settings)
		},
	}
}

// Sink implements connector.Scheme.
func (Scheme) Sink(connector.Endpoint) *connector.Writable { return nil }
