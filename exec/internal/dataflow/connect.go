package dataflow

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/operator"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// Query is a query as a job runs it.
type Query struct {
	operator.Running
	Arrivals *source.Arrivals // nil unless it takes its rows by arrival

	order   order
	results *flow.Outlet
	drivers []*driver // that its rows come from, if the job is live
}

// connect builds the queries, and joins them to each other, to their sinks and to their sources.
func (j *Job) connect() {
	j.Outputs.planMergers()
	windows := operator.Windows{}
	for _, query := range j.Script.Queries {
		built := j.build(query, windows)
		j.Queries = append(j.Queries, built)
		if j.Outputs.attach(query, built.results); j.feedsTarget(query) {
			j.feed(query)
		}
	}
	for _, stream := range j.Script.Streams {
		if in := j.Inputs[stream]; in != nil {
			j.connectInput(in)
		}
	}
	if j.Live {
		j.scheduler.findPeers()
	}
}

func (j *Job) build(query *plan.Query, windows operator.Windows) *Query {
	q := &Query{order: j.ordering.orderOf(query)}
	isView := j.feedsTarget(query) && query.Stream.IsView
	if q.order == byArrival || j.ordering.isPrompt(query) && q.order == byTime && len(query.Inputs) == 1 && query.IgnoresTimes() && !query.IsRowByRow() {
		q.Arrivals = source.NewArrivals()
	}
	startsAtOnce := isView && query.Stream.Changelog && q.Arrivals != nil
	if startsAtOnce {
		q.Arrivals.StartAtZero()
		q.Arrivals.Coalesces = func() bool { return !j.Target.HasReaders() }
	}
	workers := j.Workers
	// An exchange has the buffers of dozens of batches. And an engine has many views and subscribers to keep its cores busy.
	if len(j.Script.Queries) > manyQueries || isView || j.ordering.isPrompt(query) {
		workers = 1
	}
	q.Running = operator.Build(operator.Host{
		Env: j.Env, Workers: workers, Tables: j.Machine, Limits: j.TableHost(), Unordered: q.order == byRow, StartsAtOnce: startsAtOnce, TablesChange: j.SharesTables,
		Windows: windows,
		Printer: func() flow.Operator { return j.Outputs.printer(query) },
		Input: func(stream *plan.Stream) operator.Input {
			in := j.Inputs[stream]
			input := in.Input
			if in.Unordered && q.order == byTime {
				input.Outlet = in.sorted().For(query, j.ordering.ignoresOrder(query))
			} else {
				in.readUnsorted, input.Outlet = true, j.routed(query, in)
			}
			if input = j.Recovery.Input(query, in.Stream, input); q.Arrivals != nil {
				input.Outlet = q.Arrivals.Add(in.Stream, input.Outlet)
			}
			return input
		},
	}, query)
	if q.results = q.Root; q.Arrivals != nil {
		q.results = q.Arrivals.Shown(q.Root)
	}
	return q
}

func (in *Input) sorted() *source.Sorter {
	if in.sorter == nil {
		outer := in.Owner // It is no one query's state.
		in.Owner = nil
		in.sorter, in.Owner = in.Stream.Sorter(), outer
		in.Connect(in.sorter)
	}
	return in.sorter
}

// connectInput joins a stream to all that feeds it. What is not a query gets a driver.
func (j *Job) connectInput(in *Input) {
	stream := in.Stream
	var producers []*flow.Outlet
	produce := func() *flow.Outlet {
		producers = append(producers, stream.NewOutlet())
		return producers[len(producers)-1]
	}
	drive := func(feed source.Feed) *driver {
		d := &driver{feed: feed, out: produce(), stream: stream, horizon: plan.MinTime, reached: plan.MinTime}
		stream.AddState("driver", savedDriver{d})
		j.scheduler.drivers = append(j.scheduler.drivers, d)
		return d
	}
	if in.Source != nil {
		d := drive(in.Source)
		d.chain, d.endless, d.receives, stream.Pauses = in.chain, in.endless, in.receives, j.pauses()
	}
	if in.Inserted || in.Source == nil && !slices.ContainsFunc(j.Script.Queries, func(q *plan.Query) bool { return q.Stream == stream.Stream }) {
		drive(stream.Timed(in.Literals))
	}
	for i, query := range j.Script.Queries {
		if query.Stream != stream.Stream {
			continue
		}
		picked := &flow.Picker{Outlet: flow.NewOutlet(stream.Env, nil, 1), Columns: in.Literals.Fields}
		picked.Unordered = j.Queries[i].results.Unordered
		if j.Queries[i].results.Connect(picked); stream.Timing == plan.ByFeeders {
			producers = append(producers, picked.Outlet)
		} else {
			picked.Connect(j.retimed(i, stream, produce()))
		}
	}
	in.merge(producers)
}

// retimed returns the operator that gives the results of the query at a place the instants of a stream.
func (j *Job) retimed(place int, stream *source.Stream, out *flow.Outlet) flow.Operator {
	query, q := j.Script.Queries[place], j.Queries[place]
	// A watermark promises nothing to a stream that has to keep order.
	keepsTime := (query.KeepsTime || slices.ContainsFunc(query.Inputs, j.ordering.IsEndless) && query.CarriesTime() && !stream.HasLateness) &&
		(q.order == byTime || q.order == byRow && stream.Unordered)
	if j.retimedStreams = append(j.retimedStreams, stream); stream.Timing == plan.ByWallClock {
		j.heedClock(clockEvery)
	} else if (stream.Unordered || stream.Endless) && !keepsTime {
		j.heedClock(listenEvery)
	}
	return stream.Retimed(out, keepsTime, func() bool { return conditionOf(q.drivers).HasBacklog })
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
		aligner.Unordered = stream.Unordered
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

func (p savedPort) Save(to checkpoint.Scope) { p.port.Save(to, "waiting") }

func (p savedPort) Restore(from checkpoint.Scope) {
	p.port.Refill(p.shape.ReadRows(from.Read("waiting"), len(p.shape.Kinds)))
}

// feedsTarget reports whether a query is the one that the job runs for the sake of its Target.
func (j *Job) feedsTarget(query *plan.Query) bool {
	return j.Target != nil && query.Stream != nil && (j.Ingests || j.isOutput(query))
}

// feed has the query that was built last give its rows to the job's Target.
func (j *Job) feed(query *plan.Query) {
	_, defines := query.Source.(*ast.CreateStream)
	producer, err := j.Target.Join(j.Env, query.Stream, defines)
	diag.Must(err)
	if j.opened, j.Producer = append(j.opened, producer), producer; j.Mutes {
		producer.Mute()
	}
	if query.Stream.IsStored() {
		j.Env.Owner = query
		j.Env.TrackStore("what "+query.Stream.Name+" stores", "keep fewer rows, as with a window or a shorter RETAIN", producer.Bytes)
		j.Env.Excuse(producer.Excused)
		j.Env.Owner = nil
	}
	place := len(j.Queries) - 1
	if j.Ingests || query.Stream.Timing == plan.ByFeeders {
		j.Queries[place].results.Connect(producer)
		return
	}
	j.Fed = source.Whole(j.Env, query.Stream, j.Now)
	j.Fed.Endless, j.Fed.Unordered, j.Fed.Warn = j.Target.Endless, j.Target.Unordered, j.Warn
	out := j.Fed.NewOutlet()
	out.Connect(producer)
	j.Queries[place].results.Connect(j.retimed(place, j.Fed, out))
}
