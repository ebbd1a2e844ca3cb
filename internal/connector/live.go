package connector

import (
	"context"
	"strings"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
)

// Source is an input whose partitions come and go while it runs.
type Source interface {
	// Accept waits until there are new partitions, and returns them. Those that exist at the start
	// all come from the first call. It returns io.EOF when no more will ever come.
	// One goroutine calls it, while others read the partitions.
	Accept(ctx context.Context) ([]Partition, error)
	// Close releases the source. It may be called while Accept or a Next is returning from a done ctx.
	Close() error
}

// Partition is a part of a source that is in order by itself. Rows of one instant are ordered by the
// Number of their partition, and then by its Name. The engine closes the Reader after its io.EOF,
// or at the end of the run. A partition that is not being read must hold its producer back.
type Partition struct {
	Number int
	Name   string
	// Position is where it starts, like that of a Chunk. It is set if a resumed run could not tell that otherwise.
	Position string
	Reader
}

// Positioned is a Reader that knows how far it has come. Position is called between calls of Next.
type Positioned interface {
	// Position returns the work done and the work in all, in any one unit; total is 0 if unknown.
	Position() (done, total int64)
}

// Output takes the rows for one sink. Its methods are those of Sink, which describes them.
type Output interface {
	Write(output int, b *vector.Batch) error
	Flush() error
	Close() error
}

// Scheme serves URIs that need a library which not every program should have to link, or that
// the host serves itself. The Check methods touch nothing outside the process.
type Scheme interface {
	// Prefix returns what its URIs start with, such as "kafka://".
	Prefix() string
	// IsLive reports whether its sources may never end. If not, each has one partition, and closing
	// that closes the source.
	IsLive() bool
	CheckSource(e Endpoint, s Schema) error
	OpenSource(ctx context.Context, e Endpoint, s Schema, settings Settings) (Source, error)
	CheckSink(e Endpoint) error
	OpenSink(ctx context.Context, e Endpoint, outputs [][]types.Column, settings SinkSettings) (Output, error)
}

// SchemeOf returns the scheme that serves an endpoint, or nil if none does.
func SchemeOf(schemes []Scheme, e Endpoint) Scheme {
	for _, scheme := range schemes {
		if strings.HasPrefix(e.URI, scheme.Prefix()) {
			return scheme
		}
	}
	return nil
}

func openFinite(ctx context.Context, scheme Scheme, e Endpoint, s Schema, settings Settings) ([]Reader, error) {
	source, err := scheme.OpenSource(ctx, e, s, settings)
	if err != nil {
		return nil, err
	}
	partitions, err := source.Accept(ctx)
	if err != nil {
		_ = source.Close()
		return nil, err
	}
	return []Reader{partitions[0].Reader}, nil
}
