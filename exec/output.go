package exec

import (
	"cmp"
	"path/filepath"
	"slices"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// outputs writes what the script gives to its sinks.
type outputs struct {
	run     *run
	sinks   []*sink
	writers map[writerKey]*writer
	mergers map[*plan.Query]*merger // nil for a query that waits for no other
	ports   map[*plan.Query][]outputPort
	rejects *sink // may be nil
	roots   []*flow.Outlet
	flushed time.Time
}

type sink struct {
	connector.Output
	endpoint connector.Endpoint
	place    string   // what makes it the same as another
	names    []string // of what is written to it
	position string   // in the checkpoint that the run resumes from
	schemas  [][]types.Column
	clocks   []plan.Clock
	given    int64 // the rows that it has been counted as writing, since it was opened
}

// outputPort takes some output of a query, and holds it until its turn if queries are merged.
type outputPort struct {
	flow.Operator
	kinds []types.Kind
}

// writerKey is a query, a statement that prints, or such a statement in a body that the query runs.
type writerKey struct {
	query     *plan.Query
	statement *plan.Statement
}

type writer struct {
	sink    *sink
	output  int
	time    *types.Type // of the column _time, if there is one
	row     *vector.Batch
	columns []vector.Vector
	view    vector.Batch
}

// planSinks decides what goes where, and touches nothing.
func (r *run) planSinks() {
	o := &r.outputs
	o.run, o.writers, o.ports = r, map[writerKey]*writer{}, map[*plan.Query][]outputPort{}
	for _, statement := range r.script.Prints {
		o.add(writerKey{nil, statement}, plan.Stdout, statement.Output)
	}
	for _, query := range r.script.Queries {
		for _, statement := range query.Prints {
			o.add(writerKey{query, statement}, plan.Stdout, statement.Output)
		}
		if query.Sink != "" {
			o.add(writerKey{query, nil}, query.Sink, query.Output)
		}
	}
	if o.rejects = r.startSkipping(); o.rejects != nil {
		if r.schemeOf(o.rejects.endpoint) == nil {
			must(connector.CheckRejects(o.rejects.endpoint))
		}
		for _, s := range o.sinks {
			if s.place == placeOf(o.rejects.endpoint) {
				must(diag.Errorf(s.endpoint.Pos, "%s cannot take both results and rejected rows", diag.Quote(r.Rejects)))
			}
		}
		o.sinks = slices.Insert(o.sinks, 0, o.rejects)
	}
	for _, s := range o.sinks {
		r.checkNotInput(s.endpoint)
	}
}

func (r *run) openSinks() {
	for _, s := range r.outputs.sinks {
		if r.onTrial {
			s.Output = heldOutput{r, s}
			continue
		}
		settings := r.sinkSettings(s)
		if r.store != nil {
			settings.Durable, settings.RunID = true, r.store.ID()
			r.warnOfInexactSink(s.endpoint)
		}
		s.Output = r.openSink(s.endpoint, s.schemas, settings)
	}
}

func (r *run) sinkSettings(s *sink) connector.SinkSettings {
	return connector.SinkSettings{
		Workers: r.Workers, Stdout: r.Stdout, AllowFiles: r.AllowFiles, AllowNetwork: r.AllowNetwork, Warn: r.Warn, Format: r.Format, NoHeader: r.NoHeader,
		Clocks: s.clocks, Resume: s.position,
	}
}

func (r *run) openSink(e connector.Endpoint, schemas [][]types.Column, settings connector.SinkSettings) connector.Output {
	if scheme := r.schemeOf(e); scheme != nil {
		output, err := scheme.OpenSink(r.env.Context, e, schemas, settings)
		must(err)
		return output
	}
	output, err := connector.OpenSink(r.env.Context, e, schemas, settings)
	must(err)
	return output
}

func sameOption(a, b connector.Option) bool { return a.Name == b.Name && a.Value == b.Value }

func placeOf(e connector.Endpoint) string {
	if path := connector.SinkFile(e); path != "" {
		if absolute, err := filepath.Abs(path); err == nil {
			return absolute
		}
	}
	return e.URI
}

func (o *outputs) add(key writerKey, name string, columns []types.Column) {
	row := vector.NewBatch(plan.Map(columns, func(c types.Column) types.Kind { return c.Type.Kind }))
	if results := o.run.captured[key]; results != nil {
		o.writers[key] = &writer{sink: &sink{Output: results}, row: row}
		return
	}
	endpoint := o.run.sinkOf(name)
	at := slices.IndexFunc(o.sinks, func(s *sink) bool {
		// A connector's options may be what tells two of its places apart.
		return s.place == placeOf(endpoint) && (o.run.schemeOf(endpoint) == nil || slices.EqualFunc(s.endpoint.Options, endpoint.Options, sameOption))
	})
	if at < 0 {
		at, o.sinks = len(o.sinks), append(o.sinks, &sink{endpoint: endpoint, place: placeOf(endpoint)})
	}
	w := &writer{sink: o.sinks[at], output: len(o.sinks[at].schemas), row: row}
	if o.run.Timestamps && key.query != nil {
		w.time = &key.query.Clock.Type
		columns = slices.Concat([]types.Column{{Name: "_time", Type: *w.time}}, columns)
	}
	var clock plan.Clock
	if key.query != nil {
		clock = key.query.Clock
	}
	w.sink.clocks, w.sink.names = append(w.sink.clocks, clock), append(w.sink.names, name)
	w.sink.schemas, o.writers[key] = append(w.sink.schemas, columns), w
}

func (o *outputs) write(w *writer, b *vector.Batch) {
	if w.time != nil {
		if last := b.Times[b.Len()-1]; *w.time == types.Timestamp && last > types.MaxTimestamp {
			must(diag.Errorf(diag.Pos{}, "time has run past the year 9999, which _time cannot show").WithHint("run with --at-end stop"))
		}
		w.columns = append(append(w.columns[:0], vector.Vector{Kind: w.time.Kind, Ints: b.Times}), b.Columns...)
		w.view = vector.Batch{Columns: w.columns, Times: b.Times}
		b = &w.view
	}
	o.run.stats.Written, w.sink.given = o.run.stats.Written+int64(b.Len()), w.sink.given+int64(b.Len())
	outer := o.run.env.Profile.Charge(nil)
	must(w.sink.Write(w.output, b))
	o.run.env.Profile.Charge(outer)
}

func (o *outputs) print(query *plan.Query, statement *plan.Statement, row []types.Value, time int64) {
	w := o.writers[writerKey{query, statement}]
	w.row.Truncate(0)
	w.row.Append(row, time, 1, 0)
	o.write(w, w.row)
}

// attach takes the output of a query.
func (o *outputs) attach(query *plan.Query, root *flow.Outlet) {
	if w := o.writers[writerKey{query, nil}]; w != nil {
		root.Connect(o.port(query, query.Root.Columns.Kinds(), func(b *vector.Batch) { o.write(w, b) }))
	} else if o.run.isOutput(query) {
		root.Connect(flow.ProgressOnly{Operator: o.port(query, nil, nil)})
	}
	if o.run.isOutput(query) {
		o.roots = append(o.roots, root)
	}
}

func (o *outputs) port(query *plan.Query, kinds []types.Kind, take func(*vector.Batch)) flow.Operator {
	port := o.mergers[query].port(kinds, take)
	if take != nil {
		o.ports[query] = append(o.ports[query], outputPort{port, kinds})
	}
	return port
}

// isOutput reports whether a query runs for its own sake, and not to feed another.
func (r *run) isOutput(query *plan.Query) bool {
	return query.Stream == nil || r.inputs[query.Stream] == nil
}

// printer returns the consumer for what the bodies of one operator print.
func (o *outputs) printer(query *plan.Query) flow.Operator {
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

// complete reports whether every query has given all that it will, as one with a LIMIT may early.
func (o *outputs) complete() bool {
	return !slices.ContainsFunc(o.roots, func(root *flow.Outlet) bool { return !root.Ended() })
}

// flush lets readers see all rows so far, rejected ones too.
func (o *outputs) flush() {
	o.flushed = time.Now()
	for _, s := range o.sinks {
		must(s.Flush())
	}
}

// close closes the sinks, and takes the rows that did not reach one out of the count.
func (o *outputs) close() (err error) {
	for _, s := range o.sinks {
		if s.Output == nil {
			continue
		}
		err = cmp.Or(err, s.Close())
		if counter, ok := s.Output.(connector.Counter); ok && s != o.rejects {
			o.run.stats.Written -= s.given - counter.Delivered()
		}
	}
	return err
}
