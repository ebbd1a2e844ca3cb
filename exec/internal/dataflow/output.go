package dataflow

import (
	"cmp"
	"path/filepath"
	"slices"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/bytestream"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// Outputs writes what the script gives to its sinks.
type Outputs struct {
	job     *Job
	Sinks   []*Sink
	writers map[writerKey]*writer
	mergers map[*plan.Query]*Merger // nil for a query that waits for no other
	Ports   map[*plan.Query][]OutputPort
	roots   map[*plan.Query]*flow.Outlet // of those that the job runs for
	flushed time.Time

	// Isolated lets the job go on without a sink that has failed. Failure is then that of the first.
	Isolated bool
	Failure  error
}

// Sink is a place that outputs go to.
type Sink struct {
	connector.Output
	Endpoint connector.Endpoint
	place    string   // what makes it the same as another
	Names    []string // of what is written to it
	Position string   // in the checkpoint that the run resumes from
	Schemas  [][]types.Column
	clocks   []plan.Clock
	queries  []*plan.Query // that write to it
	failed   bool
	given    int64 // the rows that it has been counted as writing, since it was opened
}

// OutputPort takes some output of a query, and holds it until its turn if queries are merged.
type OutputPort struct {
	flow.Operator
	Kinds []types.Kind
}

// writerKey is a query, a statement that prints, or such a statement in a body that the query runs.
type writerKey struct {
	query     *plan.Query
	statement *plan.Statement
}

type writer struct {
	sink    *Sink
	output  int
	time    *types.Type // of the column _time, if there is one
	row     *vector.Batch
	columns []vector.Vector
	view    vector.Batch
	tail    Tail
}

// Plan decides what goes where, and touches nothing.
func (o *Outputs) Plan() {
	o.writers, o.Ports = map[writerKey]*writer{}, map[*plan.Query][]OutputPort{}
	o.roots = map[*plan.Query]*flow.Outlet{}
	for _, statement := range o.job.Script.Prints {
		o.add(writerKey{nil, statement}, plan.SinkOf(statement.Source), statement.Output)
	}
	for _, query := range o.job.Script.Queries {
		for _, statement := range query.Prints {
			o.add(writerKey{query, statement}, plan.Stdout, statement.Output)
		}
		if query.Sink != "" {
			o.add(writerKey{query, nil}, query.Sink, query.Output)
		}
	}
	o.job.rejects.start()
	if rejects := o.job.rejects.sink; rejects != nil {
		place := o.job.Schemes.Sink(rejects.Endpoint)
		diag.Must(bytestream.CheckRejects(place))
		for _, s := range o.Sinks {
			if s.place == placeOf(place) {
				diag.Must(diag.Errorf(s.Endpoint.Pos, "%s cannot take both results and rejected rows", diag.Quote(o.job.Rejects)))
			}
		}
		o.Sinks = slices.Insert(o.Sinks, 0, rejects)
	}
	for _, s := range o.Sinks {
		o.job.CheckNotInput(s.Endpoint)
	}
}

func (o *Outputs) open() {
	for _, s := range o.Sinks {
		if o.job.trial.isOn {
			s.Output = heldOutput{&o.job.trial, s}
			continue
		}
		if !o.job.Inherits || s.Position == "" {
			o.openOwn(s)
		}
	}
}

func (o *Outputs) openInherited() {
	for _, s := range o.Sinks {
		if s.Output == nil {
			o.openOwn(s)
		}
	}
}

func (o *Outputs) openOwn(s *Sink) {
	settings := o.Settings(s)
	settings.Supply = o.Supply(s)
	o.job.Recovery.Opening(s, &settings)
	o.Open(s, settings)
}

// Settings returns what a sink is opened with.
func (o *Outputs) Settings(s *Sink) connector.SinkSettings {
	others, _ := plan.Split(o.Sinks, func(other *Sink) bool { return other != s })
	return connector.SinkSettings{
		Workers: o.job.Workers, Stdout: o.job.Stdout, AllowFiles: o.job.AllowFiles, AllowNetwork: o.job.AllowNetwork, Warn: o.job.Warn, Format: o.job.Format, NoHeader: o.job.NoHeader,
		Clocks: s.clocks, Resume: s.Position, Siblings: plan.Map(others, func(other *Sink) string { return other.Position }),
	}
}

// Supply says whether another run could make a sink's rows again.
func (o *Outputs) Supply(s *Sink) (supply connector.Supply) {
	queries := s.queries
	if s == o.job.rejects.sink {
		queries = o.job.Script.Queries
	}
	for _, query := range queries {
		for _, stream := range o.job.upstream(query) {
			if o.job.Hubs[stream] != nil {
				supply = max(supply, o.job.HubSupply)
			} else {
				supply = max(supply, o.job.supplyOf(stream))
			}
		}
	}
	if s == o.job.rejects.sink {
		return min(supply, connector.Once)
	}
	return supply
}

// Open opens one sink.
func (o *Outputs) Open(s *Sink, settings connector.SinkSettings) {
	output, err := o.job.Schemes.Sink(s.Endpoint).Open(o.job.Env.Context, s.Schemas, settings)
	diag.Must(err)
	s.Output = output
}

// SinkOf returns the sink that a query's rows go to.
func (o *Outputs) SinkOf(query *plan.Query) *Sink { return o.writers[writerKey{query, nil}].sink }

// Write writes rows of a query.
func (o *Outputs) Write(query *plan.Query, b *vector.Batch) {
	o.write(o.writers[writerKey{query, nil}], b)
}

func sameOption(a, b connector.Option) bool { return a.Name == b.Name && a.Value == b.Value }

func placeOf(e *connector.Writable) string {
	if e.Path != "" {
		if absolute, err := filepath.Abs(e.Path); err == nil {
			return absolute
		}
	}
	return e.URI
}

func (o *Outputs) add(key writerKey, name string, columns []types.Column) {
	kinds := plan.Map(columns, func(c types.Column) types.Kind { return c.Type.Kind })
	row := vector.NewBatch(kinds)
	if results := o.job.Capture(key.query, key.statement); results != nil {
		o.writers[key] = &writer{sink: &Sink{Output: results}, row: row}
		return
	}
	endpoint := o.job.Schemes.Sink(o.job.SinkOf(name))
	at := slices.IndexFunc(o.Sinks, func(s *Sink) bool {
		return s.place == placeOf(endpoint) && (!endpoint.ByOptions || slices.EqualFunc(s.Endpoint.Options, endpoint.Options, sameOption))
	})
	if at < 0 {
		at, o.Sinks = len(o.Sinks), append(o.Sinks, &Sink{Endpoint: endpoint.Endpoint, place: placeOf(endpoint)})
	}
	w := &writer{sink: o.Sinks[at], output: len(o.Sinks[at].Schemas), row: row}
	w.tail = Tail{Sink: w.sink, kinds: kinds, isChanges: key.statement == nil && key.query.GivesChanges()}
	if o.job.Timestamps && key.query != nil {
		w.time = &key.query.Clock.Type
		columns = slices.Concat([]types.Column{{Name: "_time", Type: *w.time}}, columns)
	}
	var clock plan.Clock
	if key.query != nil {
		clock, w.sink.queries = key.query.Clock, append(w.sink.queries, key.query)
	}
	w.sink.clocks, w.sink.Names = append(w.sink.clocks, clock), append(w.sink.Names, name)
	w.sink.Schemas, o.writers[key] = append(w.sink.Schemas, columns), w
}

func (o *Outputs) write(w *writer, b *vector.Batch) { o.deliver(w, w.tail.without(b)) }

func (o *Outputs) deliver(w *writer, b *vector.Batch) {
	if w.sink.failed || b.Len() == 0 {
		return
	}
	if w.time != nil {
		if last := b.Times[b.Len()-1]; *w.time == types.Timestamp && last > types.MaxTimestamp {
			diag.Must(diag.Errorf(diag.Pos{}, "time has run past the year 9999, which _time cannot show").WithHint("run with --at-end stop"))
		}
		w.columns = append(append(w.columns[:0], vector.Vector{Kind: w.time.Kind, Ints: b.Times}), b.Columns...)
		w.view = vector.Batch{Columns: w.columns, Times: b.Times}
		b = &w.view
	}
	o.job.Stats.Written, w.sink.given = o.job.Stats.Written+int64(b.Len()), w.sink.given+int64(b.Len())
	outer := o.job.Env.Profile.Charge(nil)
	o.check(w.sink, w.sink.Write(w.output, b))
	o.job.Env.Profile.Charge(outer)
}

func (o *Outputs) print(query *plan.Query, statement *plan.Statement, row []types.Value, time int64) {
	w := o.writers[writerKey{query, statement}]
	w.row.Truncate(0)
	w.row.Append(row, time, 1, 0)
	o.write(w, w.row)
}

// attach takes the output of a query.
func (o *Outputs) attach(query *plan.Query, root *flow.Outlet) {
	if w := o.writers[writerKey{query, nil}]; w != nil {
		port := o.port(query, query.Root.Columns.Kinds(), func(b *vector.Batch) { o.write(w, b) })
		if merged, ok := port.(*flow.Port); ok && len(w.sink.Schemas) == 1 {
			merged.SetApart()
		}
		root.Connect(port)
	} else if o.job.isOutput(query) {
		root.Connect(flow.ProgressOnly{Operator: o.port(query, nil, nil)})
	}
	if o.job.isOutput(query) {
		o.roots[query] = root
	}
}

func (o *Outputs) port(query *plan.Query, kinds []types.Kind, take func(*vector.Batch)) flow.Operator {
	port := o.mergers[query].Port(kinds, take)
	if take != nil {
		o.Ports[query] = append(o.Ports[query], OutputPort{port, kinds})
	}
	return port
}

// isOutput reports whether a query runs for its own sake, and not to feed another.
func (j *Job) isOutput(query *plan.Query) bool {
	return query.Stream == nil || j.Inputs[query.Stream] == nil
}

// printer returns the consumer for what the bodies of one operator print.
func (o *Outputs) printer(query *plan.Query) flow.Operator {
	var row []types.Value
	return o.port(query, []types.Kind{types.KindInt, types.KindText}, func(b *vector.Batch) {
		for i, time := range b.Times {
			statement := query.Prints[b.Columns[0].Ints[i]]
			row = slices.Grow(row[:0], len(statement.Output))[:len(statement.Output)]
			state.DecodeRow(b.Columns[1].Texts[i], statement.Query.Columns.Kinds(), row)
			o.print(query, statement, row, time)
		}
	})
}

// Complete reports whether every query has given all that it will, as one with a LIMIT may early.
func (o *Outputs) Complete() bool {
	for _, root := range o.roots {
		if !root.Ended() {
			return false
		}
	}
	return true
}

// flush lets readers see all rows so far, rejected ones too.
func (o *Outputs) flush() {
	o.flushed = time.Now()
	for _, s := range o.Sinks {
		if !s.failed && s.Output != nil {
			o.check(s, s.Flush())
		}
	}
}

// close closes the sinks, and takes the rows that did not reach one out of the count.
func (o *Outputs) close() (err error) {
	for _, s := range o.Sinks {
		if s.Output == nil {
			continue
		}
		err = cmp.Or(err, s.Close())
		if counter, ok := s.Output.(connector.Counter); ok && s != o.job.rejects.sink {
			o.job.Stats.Written -= s.given - counter.Delivered()
		}
	}
	return err
}
