package exec

import (
	"errors"
	"io"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/operator"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// input is a stream that queries read.
type input struct {
	operator.Input
	stream   *source.Stream
	source   source.Feed     // its timed rows; nil if it has no SOURCE
	tracker  *source.Tracker // of its last source, if that has one
	literals *source.Literals
	inserted bool
	marks    []*source.Marks // for each endpoint
	wasRead  bool            // by the run that this one resumes
	endless  bool
}

func (r *run) openInputs() {
	r.inputs = map[*plan.Stream]*input{}
	for _, stream := range r.script.Streams {
		read := r.streamReading(stream)
		if read.used == nil {
			continue
		}
		r.restoring(func() { r.checkSources(stream, len(read.endpoints)) })
		in := r.newInput(stream, read)
		r.inputs[stream] = in
		r.followsClock = r.followsClock || stream.Timing == plan.ByWallClock || stream.IdleTimeout > 0
		in.endless = slices.ContainsFunc(read.endpoints, r.isLive)
		if hub := r.hubs[stream]; hub != nil {
			subscription := hub.Subscribe(in.stream, r.waker)
			in.source, r.opened = subscription, append(r.opened, subscription)
		} else if len(read.endpoints) > 0 {
			r.openSource(in, read)
		} else if !in.inserted && !slices.ContainsFunc(r.script.Queries, func(q *plan.Query) bool { return q.Stream == stream }) {
			r.Warn(diag.Errorf(stream.Pos, "nothing gives %s any rows", stream.Name).WithHint("add a SOURCE, or run with --source %s=FILE", stream.Name).Error())
		}
	}
}

// hasValues reports whether the script's own statements give a stream rows or progress.
func (r *run) hasValues(stream *plan.Stream) bool {
	return slices.ContainsFunc(r.script.Setup, func(s *plan.Statement) bool { return s.Stream == stream })
}

// newInput returns a stream that nothing feeds yet.
func (r *run) newInput(stream *plan.Stream, read reading) *input {
	shape, record := source.NewShape(r.env, &r.stats, stream.Fields, read.used), source.NewShape(r.env, &r.stats, stream.Record(), read.used)
	in := &input{
		Input:  operator.Input{Outlet: flow.NewOutlet(r.env, shape.Kinds, r.BatchSize), Fields: shape.Fields},
		stream: &source.Stream{Shape: shape, Stream: stream, Now: r.Now},
	}
	in.literals = in.stream.Literals(record)
	r.env.Track(stream.Pos, func() string { return "the queue of rows inserted into " + stream.Name }, in.literals.Bytes)
	in.inserted = r.hasValues(stream)
	return in
}

func (r *run) readSettings() connector.Settings {
	return connector.Settings{
		Workers: r.Workers, KeepRaw: r.Rejects != "", Stdin: r.Stdin, AllowFiles: r.AllowFiles, AllowNetwork: r.AllowNetwork, Warn: r.Warn,
		Disk: r.Disk, Schemes: r.Schemes, Now: r.Now,
	}
}

// openReaders opens a source that ends. The readers of one that may be slow do not block.
func (r *run) openReaders(e connector.Endpoint, schema connector.Schema, settings connector.Settings, mayWait bool) []connector.Reader {
	readers, err := connector.Open(r.env.Context, e, schema, settings)
	must(err)
	slow := mayWait && connector.MayWait(e, r.readSettings())
	for i := range readers {
		r.opened = append(r.opened, readers[i])
		if slow {
			readers[i] = r.waker.Polled(readers[i])
		}
		position, _ := readers[i].(connector.Positioned)
		r.positions = append(r.positions, position)
		if schema.Sampled {
			readers[i], r.unchecked = &checkedReader{Reader: readers[i], run: r}, r.unchecked+1
		}
	}
	return readers
}

// partitionsOf opens a source, and returns the function that gives its partitions.
func (r *run) partitionsOf(e connector.Endpoint, schema connector.Schema, marks *source.Marks) (accept func() ([]connector.Partition, error), known []connector.Reader) {
	settings := r.readSettings()
	if settings.Marks, settings.Resume = r.store != nil || r.piece != nil, marks.List(); r.piece != nil {
		settings.Partition, settings.Partitions, settings.Start = r.piece.Partition, r.piece.Partitions, r.piece.Start
	}
	if !r.isLive(e) {
		known = r.openReaders(e, schema, settings, true)
		return func() (all []connector.Partition, _ error) {
			for i, reader := range known {
				all = append(all, connector.Partition{Number: i, Reader: reader})
			}
			return all, io.EOF
		}, known
	}
	open := connector.OpenLive
	if scheme := r.schemeOf(e); scheme != nil {
		open = scheme.OpenSource
	}
	live, err := open(r.env.Context, e, schema, settings)
	must(err)
	r.opened, r.positions = append(r.opened, live), append(r.positions, nil)
	return r.waker.Accepting(live), nil
}

func (r *run) openSource(in *input, read reading) {
	stream := in.stream
	chain, byField := stream.Chained(in.literals.Shape), stream.Timing == plan.ByField
	for i, e := range read.endpoints {
		marks := r.marksOf(stream.Stream, i)
		marks.Resumable, in.marks = r.resumes && r.isExact(e, connector.Resumable), append(in.marks, marks)
		accept, known := r.partitionsOf(e, read.schema, marks)
		switch {
		case known == nil || byField && (len(known) > 1 || stream.IdleTimeout > 0):
			in.tracker = chain.Tracked(accept, marks)
			r.opened = append(r.opened, in.tracker)
			chain.Add(in.tracker)
		default:
			for number, reader := range known {
				chain.Add(chain.Records(connector.Partition{Number: number, Reader: reader}, marks))
			}
		}
	}
	if in.inserted && !byField { // Row numbers go on from the source's.
		chain.Add(in.literals)
		in.inserted = false
	}
	in.source = chain
	if timedAlready := byField && in.tracker != nil && len(read.endpoints) == 1; !timedAlready {
		in.source = stream.Timed(chain)
	}
}

// connect joins a stream to all that feeds it, and returns the drivers of those that are not queries.
func (in *input) connect(queries []*plan.Query, roots []*flow.Outlet) []*driver {
	stream := in.stream
	var producers []*flow.Outlet
	var drivers []*driver
	produce := func() *flow.Outlet {
		producers = append(producers, flow.NewOutlet(stream.Env, stream.Kinds, stream.BatchSize))
		return producers[len(producers)-1]
	}
	drive := func(feed source.Feed) {
		drivers = append(drivers, &driver{feed: feed, out: produce(), stream: stream.Stream, horizon: plan.MinTime, reached: plan.MinTime})
		stream.AddState("driver", savedDriver{drivers[len(drivers)-1], stream})
	}
	if in.source != nil {
		drive(in.source)
		drivers[0].tracker, drivers[0].endless = in.tracker, in.endless
	}
	if in.inserted || in.source == nil && !slices.ContainsFunc(queries, func(q *plan.Query) bool { return q.Stream == stream.Stream }) {
		drive(stream.Timed(in.literals))
	}
	for i, query := range queries {
		if query.Stream != stream.Stream {
			continue
		}
		picked := &flow.Picker{Outlet: flow.NewOutlet(stream.Env, nil, 1), Columns: in.literals.Fields}
		roots[i].Connect(picked)
		if stream.Timing == plan.ByFeeders {
			producers = append(producers, picked.Outlet)
		} else {
			picked.Connect(stream.Retimed(produce(), query.KeepsTime))
		}
	}
	in.merge(producers)
	return drivers
}

// failAt aborts with the failure of a driver. If that is a late row, and the input ends, it first reads
// on, to tell what would let all rows in.
func (r *run) failAt(d *driver) {
	if bad, ok := errors.AsType[*flow.BadRow](d.failure); ok && bad.Late && !d.endless {
		r.flush()
		own, _ := plan.Split(r.drivers, func(other *driver) bool { return other.stream == d.stream && !other.endless })
		r.inputs[d.stream].stream.Survey(r.interrupt, r.waker, bad, plan.Map(own, func(d *driver) source.Feed { return d.feed }))
	}
	must(d.failure)
}

func (in *input) merge(producers []*flow.Outlet) {
	stream := in.stream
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
