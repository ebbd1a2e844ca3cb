package dataflow

import (
	"context"
	"io"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/operator"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// Input is a stream that queries read.
type Input struct {
	operator.Input
	Stream   *source.Stream
	Source   source.Feed     // its timed rows; nil if it has no SOURCE
	tracker  *source.Tracker // of its last source, if that has one
	Literals *source.Literals
	Inserted bool
	Marks    []*source.Marks // for each endpoint; nil if no position is kept
	endless  bool
}

func (j *Job) openInputs() {
	for _, stream := range j.Script.Streams {
		read := j.StreamReading(stream)
		if read.Used == nil {
			continue
		}
		marks := j.Recovery.Marks(stream, read.Endpoints)
		in := j.NewInput(stream, read)
		j.Inputs[stream] = in
		j.followsClock = j.followsClock || stream.Timing == plan.ByWallClock || stream.IdleTimeout > 0
		in.endless = slices.ContainsFunc(read.Endpoints, j.IsLive)
		if hub := j.Hubs[stream]; hub != nil {
			subscription := hub.Subscribe(in.Stream)
			in.Source, j.opened = subscription, append(j.opened, subscription)
		} else if len(read.Endpoints) > 0 {
			j.OpenSource(in, read, marks)
		} else if !in.Inserted && !slices.ContainsFunc(j.Script.Queries, func(q *plan.Query) bool { return q.Stream == stream }) {
			j.Warn(diag.Errorf(stream.Pos, "nothing gives %s any rows", stream.Name).WithHint("add a SOURCE, or run with --source %s=FILE", stream.Name).Error())
		}
	}
}

// NewInput returns a stream that nothing feeds yet.
func (j *Job) NewInput(stream *plan.Stream, read Reading) *Input {
	shape, record := source.NewShape(j.Env, &j.Stats, stream.Fields, read.Used), source.NewShape(j.Env, &j.Stats, stream.Record(), read.Used)
	in := &Input{
		Input:  operator.Input{Outlet: flow.NewOutlet(j.Env, shape.Kinds, j.BatchSize), Fields: shape.Fields},
		Stream: &source.Stream{Shape: shape, Stream: stream, Now: j.Now},
	}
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
	chain, byField := stream.Chained(in.Literals.Shape), stream.Timing == plan.ByField
	for i, e := range read.Endpoints {
		marks := new(source.Marks)
		if at != nil {
			marks = at[i]
		}
		accept, known := j.partitionsOf(j.readable(stream.Stream, i, e), read.Schema, marks, at != nil)
		switch {
		case known == nil || byField && (len(known) > 1 || stream.IdleTimeout > 0):
			in.tracker = chain.Tracked(accept, marks)
			j.opened = append(j.opened, in.tracker)
			chain.Add(in.tracker)
		default:
			for number, reader := range known {
				chain.Add(chain.Records(connector.Partition{Number: number, Reader: reader}, marks))
			}
		}
	}
	if in.Inserted && !byField { // Row numbers go on from the source's.
		chain.Add(in.Literals)
		in.Inserted = false
	}
	in.Source = chain
	if timedAlready := byField && in.tracker != nil && len(read.Endpoints) == 1; !timedAlready {
		in.Source = stream.Timed(chain)
	}
}

// connect joins a stream to all that feeds it, and returns the drivers of those that are not queries.
func (in *Input) connect(queries []*plan.Query, built []operator.Running) []*driver {
	stream := in.Stream
	var producers []*flow.Outlet
	var drivers []*driver
	produce := func() *flow.Outlet {
		producers = append(producers, flow.NewOutlet(stream.Env, stream.Kinds, stream.BatchSize))
		return producers[len(producers)-1]
	}
	drive := func(feed source.Feed) {
		drivers = append(drivers, &driver{feed: feed, out: produce(), stream: stream.Stream, stats: stream.Stats, horizon: plan.MinTime, reached: plan.MinTime})
		stream.AddState("driver", savedDriver{drivers[len(drivers)-1], stream})
	}
	if in.Source != nil {
		drive(in.Source)
		drivers[0].tracker, drivers[0].endless = in.tracker, in.endless
	}
	if in.Inserted || in.Source == nil && !slices.ContainsFunc(queries, func(q *plan.Query) bool { return q.Stream == stream.Stream }) {
		drive(stream.Timed(in.Literals))
	}
	for i, query := range queries {
		if query.Stream != stream.Stream {
			continue
		}
		picked := &flow.Picker{Outlet: flow.NewOutlet(stream.Env, nil, 1), Columns: in.Literals.Fields}
		built[i].Root.Connect(picked)
		if stream.Timing == plan.ByFeeders {
			producers = append(producers, picked.Outlet)
		} else {
			picked.Connect(stream.Retimed(produce(), query.KeepsTime))
		}
	}
	in.merge(producers)
	return drivers
}

func (in *Input) merge(producers []*flow.Outlet) {
	stream := in.Stream
	switch {
	case stream.Changelog:
		producers[0].Connect(stream.Changes(in.Outlet))
	case len(producers) == 1:
		producers[0].Connect(in.Outlet)
	default:
		aligner := flow.NewAligner(flow.Merge{Outlet: in.Outlet})
		stream.Track(stream.Pos, func() string { return "the merging of what feeds " + stream.Name }, aligner.Bytes)
		for _, producer := range producers {
			port := aligner.Add(stream.Kinds)
			producer.Connect(port)
			stream.AddState("merge", savedPort{port, stream})
		}
	}
}

// savedPort keeps the rows that wait to be merged into a stream.
type savedPort struct {
	port  *flow.Port
	shape *source.Stream
}

func (p savedPort) Save(to checkpoint.Scope) { p.port.Save(to.Write("waiting")) }

func (p savedPort) Restore(from checkpoint.Scope) {
	p.port.Refill(p.shape.ReadRows(from.Read("waiting"), len(p.shape.Kinds)))
}
