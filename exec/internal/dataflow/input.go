package dataflow

import (
	"context"
	"io"
	"maps"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/operator"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Input is a stream that queries read.
type Input struct {
	operator.Input
	Stream   *source.Stream
	Source   source.Feed // its timed rows; nil if it has no SOURCE
	Literals *source.Literals
	Inserted bool
	Marks    []*source.Marks // for each endpoint; nil if no position is kept

	chain             *source.Chain  // of its sources; may be nil
	sorter            *source.Sorter // if it is unordered, and some query needs order
	routes            *routes        // once a query is built
	readUnsorted      bool           // some query takes its rows as they come
	endless, receives bool           // as in a driver
}

func (j *Job) openInputs() {
	j.ordering = j.newOrdering()
	for _, stream := range j.Script.Streams {
		read := j.StreamReading(stream)
		if read.Used == nil {
			continue
		}
		if j.pauses() && stream.Inferred {
			diag.Must(j.Inferred.CheckKnown(stream.Pos, read.Schema))
		}
		marks := j.Recovery.Marks(stream, read.Endpoints)
		in := j.NewInput(stream, read)
		j.Inputs[stream] = in
		in.Stream.Endless, in.Stream.Unordered = j.ordering.IsEndless(stream), j.ordering.IsUnordered(stream)
		hub, reader := j.Hubs[stream], j.readerOf(stream)
		if hub != nil && j.ordering.isPrompt(reader) && j.ordering.orderOf(reader) != byTime {
			in.Stream.Unordered = true
		}
		in.Unordered, in.endless = in.Stream.Unordered, slices.ContainsFunc(read.Endpoints, j.IsLive)
		j.Live = j.Live || in.Unordered // It may have been so in a checkpoint.
		ignoresProgress := hub != nil && j.ordering.orderOf(reader) == byArrival
		if (stream.Timing == plan.ByWallClock || stream.IdleTimeout > 0) && !ignoresProgress {
			j.heedClock(clockEvery)
		}
		switch {
		case hub != nil:
			subscription := hub.Subscribe(in.Stream, j.readingOf(stream, ignoresProgress))
			in.Source, in.receives, j.opened = subscription, true, append(j.opened, subscription)
		case len(read.Endpoints) > 0:
			if in.receives = slices.ContainsFunc(read.Endpoints, j.receives); in.endless && stream.Timing == plan.ByField {
				j.heedClock(listenEvery)
			}
			j.OpenSource(in, read, marks)
		case !in.Inserted && !slices.ContainsFunc(j.Script.Queries, func(q *plan.Query) bool { return q.Stream == stream }):
			j.Warn(diag.Errorf(stream.Pos, "nothing gives %s any rows", stream.Name).WithHint("add a SOURCE, or run with --source %s=FILE", stream.Name).Error())
		}
	}
}

func (j *Job) readingOf(stream *plan.Stream, ignoresProgress bool) source.Reading {
	reader, reading := j.readerOf(stream), source.Reading{Recalls: j.Recalls, Once: j.ReadsOnce, IgnoresProgress: ignoresProgress, Feeds: j.Target}
	isTimeless := ignoresProgress && reader.GivesChanges()
	if reading.RejectsNone = isTimeless && !reader.Root.MayFail; isTimeless || reader.Subscribes && reader.IsRowByRow() && len(reader.Inputs) == 1 {
		reading.Key = keyOf(reader, stream)
	}
	return reading
}

// readerOf returns the first query that reads a stream. A hub has no other in the job.
func (j *Job) readerOf(stream *plan.Stream) *plan.Query {
	return j.Script.Queries[slices.IndexFunc(j.Script.Queries, func(q *plan.Query) bool { return slices.Contains(q.Inputs, stream) })]
}

// pauses reports whether a later run is to go on from the end of the job's input.
func (j *Job) pauses() bool { return j.StopAtEnd && j.State != "" && !j.Live }

func (j *Job) newOrdering() *Ordering {
	hubs := map[*plan.Stream]*source.Hub{}
	maps.Copy(hubs, j.Hubs)
	for _, query := range j.Script.Queries {
		if query.Stream != nil && j.Target != nil && (j.Ingests || !slices.Contains(j.Script.Streams, query.Stream) || j.Hubs[query.Stream] != nil) {
			hubs[query.Stream] = j.Target
		}
	}
	ordering := NewOrdering(&j.Endpoints, hubs, func(stream *plan.Stream) bool { return hubs[stream] != nil })
	ordering.recovery = j.Recovery
	return ordering
}

// NewInput returns a stream that nothing feeds yet.
func (j *Job) NewInput(stream *plan.Stream, read Reading) *Input {
	shape, record := source.NewShape(j.Env, &j.Stats, stream.Fields, read.Used), source.NewShape(j.Env, &j.Stats, stream.Record(), read.Used)
	if stream.ComputesTime() { // It has that before anything else looks at it.
		record = shape
	}
	in := &Input{
		Input:  operator.Input{Outlet: flow.NewOutlet(j.Env, shape.Kinds, j.BatchSize), Fields: shape.Fields},
		Stream: source.NewStream(shape, stream, j.Now),
	}
	in.Stream.Warn = j.Warn
	in.Literals = in.Stream.Literals(record)
	j.Env.Track(stream.Pos, func() string { return "the queue of rows inserted into " + stream.Name }, in.Literals.Bytes)
	in.Inserted = j.HasValues(stream)
	return in
}

// OpenReaders opens a source that ends. The readers of one that may be slow do not block.
func (j *Job) OpenReaders(e connector.Endpoint, schema connector.Schema, settings connector.Settings, mayWait bool) []connector.Reader {
	return j.openReaders(j.Schemes.Source(e), schema, settings, mayWait)
}

func (j *Job) openReaders(from *connector.Readable, schema connector.Schema, settings connector.Settings, mayWait bool) []connector.Reader {
	readers, err := from.Readers(j.Env.Context, schema, settings)
	diag.Must(err)
	slow := mayWait && from.MayWait(j.Disk)
	for i := range readers {
		j.opened = append(j.opened, readers[i])
		if slow {
			readers[i] = j.Waker.Polled(readers[i])
		}
		position, _ := readers[i].(connector.Positioned)
		j.positions = append(j.positions, position)
		if schema.Sampled {
			readers[i] = &checkedReader{Reader: readers[i], trial: &j.trial}
			j.trial.unchecked++
		}
	}
	return readers
}

// partitionsOf opens a source, and returns the function that gives its partitions.
func (j *Job) partitionsOf(from *connector.Readable, schema connector.Schema, marks *source.Marks, marked bool) (accept func() ([]connector.Partition, error), known []connector.Reader) {
	settings := j.ReadSettings()
	settings.Interrupt, settings.Grows = j.Interrupt.Done(), j.pauses()
	settings.WhenStored = func(listener func([]connector.Mark) error) { marks.Listener = listener }
	if settings.Marks, settings.Resume = marked, marks.List(); j.Piece != nil {
		settings.Partition, settings.Partitions, settings.Start = j.Piece.Partition, j.Piece.Partitions, j.Piece.Start
	}
	if !from.Live {
		known = j.openReaders(from, schema, settings, true)
		return func() (all []connector.Partition, _ error) {
			for i, reader := range known {
				all = append(all, connector.Partition{Number: i, Reader: reader})
			}
			return all, io.EOF
		}, known
	}
	live, err := from.Open(j.Env.Context, schema, settings)
	diag.Must(err)
	j.opened, j.positions = append(j.opened, live), append(j.positions, nil)
	return j.Waker.Accepting(live), nil
}

// readable resolves one of a stream's sources. If other jobs read it too, and it has positions, they share a tee.
func (j *Job) readable(stream *plan.Stream, place int, e connector.Endpoint) *connector.Readable {
	from := j.Schemes.Source(e)
	if j.Tees[stream] == nil || !from.Positions || from.MayWait(j.Disk) {
		return from
	}
	shared := *from
	shared.Waits = true
	shared.Open = func(ctx context.Context, schema connector.Schema, settings connector.Settings) (connector.Source, error) {
		branch, err := j.Tees[stream][place].Branch(ctx, func(ctx context.Context, resume []connector.Mark) (connector.Source, error) {
			settings.Marks, settings.Resume = true, resume
			return from.Open(ctx, schema, settings)
		})
		if err == nil && !from.Live { // It is not closed by closing its partitions.
			j.Own(branch)
		}
		return branch, err
	}
	return &shared
}

// OpenSource opens the sources of a stream, at their marks if it has any.
func (j *Job) OpenSource(in *Input, read Reading, at []*source.Marks) {
	stream := in.Stream
	in.Marks = at
	chain, byField, isTracked := stream.Chained(in.Literals.Shape), stream.Timing == plan.ByField, false
	for i, e := range read.Endpoints {
		marks := new(source.Marks)
		if at != nil {
			marks = at[i]
		}
		accept, known := j.partitionsOf(j.readable(stream.Stream, i, e), read.Schema, marks, at != nil)
		name := "partitions"
		if isTracked = known == nil || byField && (len(known) > 1 || stream.IdleTimeout > 0); !isTracked && stream.Unordered {
			name, isTracked = "history", true
		}
		if isTracked {
			tracker := chain.Tracked(name, accept, marks, known != nil)
			j.opened = append(j.opened, tracker)
			chain.Add(tracker)
			continue
		}
		for number, reader := range known {
			chain.Add(chain.Records(connector.Partition{Number: number, Reader: reader}, marks))
		}
	}
	if in.Inserted && !byField { // Row numbers go on from the source's.
		chain.Add(in.Literals)
		in.Inserted = false
	}
	in.Source, in.chain = chain, chain
	if timedAlready := byField && isTracked && (len(read.Endpoints) == 1 || stream.Unordered); !timedAlready {
		in.Source = stream.Timed(chain)
	}
}
