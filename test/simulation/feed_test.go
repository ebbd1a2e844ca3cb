package simulation

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/data/vector"
)

// The run's clock goes this much faster than the timers of the test's bubble, so that it is stepped less often.
const speed = 8

// clock counts from the start of a scenario.
type clock struct{ start time.Time }

func (c clock) elapsed() time.Duration { return speed * time.Since(c.start) }
func (c clock) now() time.Time         { return epoch.Add(c.elapsed()) }

func (c clock) await(ctx context.Context, at time.Duration) error {
	for c.elapsed() < at {
		select {
		case <-time.After((at-c.elapsed())/speed + 1):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

var errCrash = errors.New("a crash")

// feed serves the streams of a scenario to one run, as sim:a and sim:b.
type feed struct {
	*scenario
	clock
	crash time.Duration
}

func (feed) Name() string                                { return "sim" }
func (feed) Sink(connector.Endpoint) *connector.Writable { return nil }

func (f feed) Source(e connector.Endpoint) *connector.Readable {
	partitions, ok := f.streams[e.URI]
	if !ok {
		return nil
	}
	return &connector.Readable{
		Live: true, Positions: true, Check: func(connector.Schema) error { return nil },
		Open: func(_ context.Context, schema connector.Schema, settings connector.Settings) (connector.Source, error) {
			return &source{f, schema, settings.Resume, partitions}, nil
		},
	}
}

type source struct {
	feed
	schema  connector.Schema
	marks   []connector.Mark
	pending []*partition // in the order that they join
}

func (*source) Close() error { return nil }

func (s *source) Accept(ctx context.Context) (joined []connector.Partition, _ error) {
	next := s.length
	if len(s.pending) > 0 {
		next = s.pending[0].joins
	}
	if err := s.await(ctx, min(next, s.crash)); err != nil {
		return nil, err
	}
	if s.crash <= next {
		return nil, errCrash
	}
	for ; len(s.pending) > 0 && s.pending[0].joins <= s.elapsed(); s.pending = s.pending[1:] {
		r := &reader{source: s, partition: s.pending[0]}
		if at := slices.IndexFunc(s.marks, func(m connector.Mark) bool { return m.Number == r.number }); at >= 0 {
			next, _ := strconv.ParseInt(s.marks[at].Position, 10, 64)
			r.next.Store(next)
		}
		joined = append(joined, connector.Partition{Number: r.number, Name: fmt.Sprint("p", r.number), Behind: r.isBehind, Reader: r})
	}
	if joined == nil {
		return nil, io.EOF
	}
	return joined, nil
}

type reader struct {
	*source
	*partition
	next atomic.Int64
}

func (*reader) Close() error { return nil }

func (r *reader) isBehind() bool {
	next, now := int(r.next.Load()), r.elapsed()
	return r.outage.holds(now) || next < len(r.rows) && r.rows[next].arrives <= now
}

func (r *reader) Next(ctx context.Context) (*connector.Chunk, error) {
	rest, due := r.rows[r.next.Load():], r.leaves
	if len(rest) > 0 {
		due = rest[0].arrives
	}
	if r.outage.holds(max(due, r.elapsed())) {
		due = r.outage.until
	}
	if err := r.await(ctx, due); err != nil {
		return nil, err
	}
	if len(rest) == 0 {
		return nil, io.EOF
	}
	chunk := &connector.Chunk{File: "sim"}
	for _, field := range r.schema.Fields {
		chunk.Columns = append(chunk.Columns, vector.Vector{Kind: field.Type.Kind})
	}
	for _, row := range rest[:min(len(rest), r.chunkSize)] {
		if row.arrives > r.elapsed() {
			break
		}
		for c, value := range []int64{row.time, row.id, row.key} {
			chunk.Columns[c].Ints = append(chunk.Columns[c].Ints, value)
		}
		chunk.Lines, chunk.Raw = append(chunk.Lines, row.id), append(chunk.Raw, row.String())
	}
	chunk.Position = fmt.Sprint(r.next.Add(int64(len(chunk.Lines))))
	return chunk, nil
}
