package streamsql

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/base/opaque"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/host"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Scheme describes a kind of URI that the program serves itself. Its functions may be called on any
// goroutine, and at the same time. An error or a panic in them, or in what they return, ends the
// queries that depend on it. Fields will be added, so set them by name.
type Scheme struct {
	// Name is what its URIs have before their first colon, in lower case.
	Name string
	// OpenSource serves SOURCE and LOAD, and OpenSink serves TARGET. Either may be nil.
	// The context lasts as long as what they open is in use.
	OpenSource func(context.Context, Endpoint) (Source, error)
	OpenSink   func(context.Context, Endpoint) (Sink, error)
	// ResumeSource takes the place of OpenSource, for sources that can go on where an earlier run stopped.
	// The position is that of the last row in the checkpoint that the run resumes from, or else empty.
	ResumeSource func(ctx context.Context, e Endpoint, position string) (ResumableSource, error)
	// Live says that its sources may never end. As with tcp://, they cannot fill a table, and bad rows
	// are skipped by default.
	Live bool
}

// NewConnector returns the Connector for a Scheme. Scripts may use it without AllowFiles or AllowNetwork.
func NewConnector(scheme Scheme) Connector {
	return opaque.Seal[Connector, connector.Scheme](hostScheme{scheme})
}

// Endpoint is a source or a sink as a script names it.
type Endpoint struct {
	URI string
	// Options holds those of WITH, by name in lower case, except max_jump and idle_timeout, which the
	// engine applies.
	Options map[string]string
	// Columns are those of each row. The source of a RELATION gives its time, then _op, which is "+"
	// or "-", and then the rest.
	Columns []catalog.Column
}

// Source gives the rows of a stream or a table.
type Source interface {
	// Read calls emit for each row, with a value for each column, and returns nil after the last.
	// It is called at most once, on a goroutine of its own, and must return soon after ctx is done.
	//
	// Values convert as in Stream.Insert, and one that cannot makes a bad row. Emit keeps no slice,
	// waits while the query is behind, is safe for many goroutines, and fails when no more rows are wanted.
	Read(ctx context.Context, emit func(values ...any) error) error
	// Close is called once, after Read has returned or in its place.
	Close() error
}

// ResumableSource is a Source whose position is kept in checkpoints, so that a crash neither loses nor repeats a row.
type ResumableSource interface {
	// Read is as that of a Source. Each row comes with the position to resume from after it, which may be any
	// text but the empty one.
	Read(ctx context.Context, emit func(position string, values ...any) error) error
	// Acknowledge says that the rows up to a position are in a checkpoint on disk, so their sender may forget them.
	// It is called only with Options.State, for some of the positions, in order, and perhaps during Read.
	Acknowledge(position string) error
	// Close is called once, last of all.
	Close() error
}

// unpositioned is a Source as a host.Producer.
type unpositioned struct{ Source }

func (unpositioned) Acknowledge(string) error { return nil }

func (s unpositioned) Read(ctx context.Context, emit func(string, ...any) error) error {
	return s.Source.Read(ctx, func(values ...any) error { return emit("", values...) })
}

// Sink takes the rows of one query. Its methods are never called at the same time. The query waits for
// them, so they must return soon after the context of OpenSink is done.
type Sink interface {
	// Write takes a row, which is valid only during the call.
	Write(Row) error
	// Flush passes on what Write has held back. It is called when input pauses, and before Close,
	// unless nothing has been written since or a call has failed.
	Flush() error
	// Close is called once, however the query ends.
	Close() error
}

// hostScheme is a Scheme in the form that the engine uses.
type hostScheme struct{ Scheme }

func (h hostScheme) Name() string { return h.Scheme.Name }

func (h hostScheme) Source(e connector.Endpoint) *connector.Readable {
	switch {
	case !strings.HasPrefix(e.URI, h.Name()+":"):
		return nil
	case h.OpenSource == nil && h.ResumeSource == nil:
		return connector.RefuseSource(func(string) error {
			return diag.Errorf(e.Pos, "cannot read %s: the connector %s has no sources", diag.Quote(e.URI), h.Name())
		})
	}
	return &connector.Readable{
		Live: h.Live, Waits: true, Positions: h.ResumeSource != nil, Consumes: true,
		Check: func(connector.Schema) error { return e.Options.CheckRepeats() },
		Open: func(ctx context.Context, s connector.Schema, settings connector.Settings) (connector.Source, error) {
			from, err := host.ReadPosition(e, settings.Resume)
			if err != nil {
				return nil, err
			}
			producer, err := h.produce(ctx, e, plan.Map(s.Fields, func(f connector.Field) types.Column { return f.Column }), from.Own)
			if err != nil {
				return nil, err
			}
			settings.Marks = settings.Marks && h.ResumeSource != nil
			return host.NewSource(ctx, producer, from, e, s, settings), nil
		},
	}
}

func (h hostScheme) produce(ctx context.Context, e connector.Endpoint, columns []types.Column, position string) (host.Producer, error) {
	if h.ResumeSource == nil {
		source, err := openHost(ctx, h.OpenSource, "source", e, columns)
		return unpositioned{source}, err
	}
	return openHost(ctx, func(ctx context.Context, e Endpoint) (ResumableSource, error) {
		return h.ResumeSource(ctx, e, position)
	}, "source", e, columns)
}

func (h hostScheme) Sink(e connector.Endpoint) *connector.Writable {
	switch {
	case !strings.HasPrefix(e.URI, h.Name()+":"):
		return nil
	case h.OpenSink == nil:
		return connector.RefuseSink(diag.Errorf(e.Pos, "cannot write to %s: the connector %s has no sinks", diag.Quote(e.URI), h.Name()))
	}
	return &connector.Writable{
		ByOptions: true,
		Check:     e.Options.CheckRepeats,
		Open: func(ctx context.Context, outputs [][]types.Column, settings connector.SinkSettings) (connector.Output, error) {
			var sinks hostSinks
			for i, columns := range outputs {
				sink, err := openHost(ctx, h.OpenSink, "sink", e, columns)
				if err != nil {
					_ = sinks.Close()
					return nil, err
				}
				sinks = append(sinks, &hostSink{sink: sink, endpoint: e, header: header{columns: columns, clock: settings.Clocks[i]}})
			}
			return sinks, nil
		},
	}
}

// openHost calls OpenSource or OpenSink.
func openHost[T comparable](ctx context.Context, open func(context.Context, Endpoint) (T, error), role string, e connector.Endpoint, columns []types.Column) (opened T, _ error) {
	described := Endpoint{URI: e.URI, Options: e.Options.Values(), Columns: types.Describe[catalog.Column](columns)}
	err := host.Call(e, role, func() (err error) {
		var none T
		if opened, err = open(ctx, described); err == nil && opened == none {
			return errors.New("opening it gave nil, and no error")
		}
		return err
	})
	return opened, err
}

// hostSinks has a Sink for each query that writes to one URI.
type hostSinks []*hostSink

type hostSink struct {
	sink      Sink
	endpoint  connector.Endpoint
	header    header
	unflushed bool
	taken     int64 // the rows that Write has accepted
	failure   error
}

func (s *hostSink) call(work func() error) error {
	if s.failure == nil {
		s.failure = host.Call(s.endpoint, "sink", work)
	}
	return s.failure
}

func (sinks hostSinks) Write(output int, b *vector.Batch) error {
	s := sinks[output]
	s.unflushed = true
	return s.call(func() (err error) {
		for i := 0; i < b.Len() && err == nil; i++ {
			if err = s.sink.Write(Row{&s.header, b, i}); err == nil {
				s.taken++
			}
		}
		return err
	})
}

func (sinks hostSinks) Flush() (err error) {
	for _, s := range sinks {
		if s.unflushed {
			s.unflushed = false
			err = cmp.Or(err, s.call(s.sink.Flush))
		}
	}
	return err
}

func (sinks hostSinks) Close() error {
	err := sinks.Flush()
	for _, s := range sinks {
		err = cmp.Or(err, host.Call(s.endpoint, "sink", s.sink.Close))
	}
	return err
}

// Delivered implements connector.Counter.
func (sinks hostSinks) Delivered() (rows int64) {
	for _, s := range sinks {
		rows += s.taken
	}
	return rows
}
