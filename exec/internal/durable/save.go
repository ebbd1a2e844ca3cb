package durable

import (
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/dataflow"
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/operator"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// RestoreTables implements dataflow.Recovery.
func (c *Checkpointer) RestoreTables() { c.restoring(c.restoreTables) }

// RestoreSinks implements dataflow.Recovery.
func (c *Checkpointer) RestoreSinks() { c.restoring(c.resumeSinks) }

// RestoreState implements dataflow.Recovery.
func (c *Checkpointer) RestoreState() {
	c.restoring(c.restoreState)
	c.rewindRejects()
}

// Resume implements dataflow.Recovery.
func (c *Checkpointer) Resume() {
	c.restoring(c.resume)
	*c.from.Saved = checkpoint.Saved{} // The settings still point at it.
	c.scheduleFirst()
	// A run that started again with no checkpoint would append the same rows again.
	if slices.ContainsFunc(c.Outputs.Sinks, func(s *dataflow.Sink) bool { return s.Position == "" && connector.Finite.Appends(s.Endpoint) }) {
		c.checkpointNow()
	}
}

// Ran implements dataflow.Recovery.
func (c *Checkpointer) Ran(statement ast.Statement) bool { return c.entries[statement].Stored != nil }

func (c *Checkpointer) counters() []*int64 {
	return []*int64{&c.Stats.Read, &c.Stats.Late, &c.Stats.Bad, &c.Stats.Overlap, &c.Stats.Dropped, &c.Stats.Written}
}

func (c *Checkpointer) saveCounts(to checkpoint.Scope, finished bool) {
	w := to.Write("run").Bool(finished)
	for _, counter := range c.counters() {
		w.Int(*counter)
	}
	w.Int(c.Env.Ceiling).Int(c.Stats.Unused).End()
	w = to.Write("streams")
	for _, stream := range c.Script.Streams {
		if in := c.Inputs[stream]; in != nil {
			w.Text(stream.Name).Text(spellProgress(in)).Bool(in.Ended()).End()
		}
	}
}

func spellProgress(in *dataflow.Input) string {
	if in.Reached() == plan.MinTime || in.Reached() == plan.Forever {
		return ""
	}
	return in.Stream.Spell(in.Reached())
}

func (c *Checkpointer) restoreCounts() (finished bool) {
	saved := c.from.Read("run")
	saved.Next()
	finished = saved.Bool()
	for _, counter := range c.counters() {
		*counter = saved.Int()
	}
	c.Stats.Resumed, c.Env.Ceiling = c.Stats.Read, saved.Int()
	if saved.More() {
		c.Stats.Unused = saved.Int()
	}
	return finished
}

// mark notes where a sink has come to, unless it has been marked.
func (d *draft) mark(s *dataflow.Sink) {
	if _, marked := d.positions[s]; marked {
		return
	}
	if durable, ok := s.Output.(connector.Durable); ok {
		position, err := durable.Mark()
		diag.Must(err)
		d.positions[s] = position
	} else if s.Output == nil { // It has been inherited.
		d.positions[s] = s.Position
	}
}

// saveSinks saves where each sink has come to, and returns those that take part in checkpoints.
func (c *Checkpointer) saveSinks(d *draft) (all []connector.Durable) {
	w := d.Write("sinks")
	for _, s := range c.Outputs.Sinks {
		d.mark(s)
		w.Text(diag.Redact(s.Endpoint.URI)).Text(d.positions[s]).Text(s.Names[0]).End()
		if durable, ok := s.Output.(connector.Durable); ok {
			all = append(all, durable)
		}
	}
	for _, query := range c.Script.Queries {
		for i, tail := range c.Outputs.Tails(query) {
			if c.StopAtEnd {
				tail.Save(c.queryScope(d.Scope, query).Write(fmt.Sprint("tail", i+1)))
			}
		}
	}
	return all
}

// saveMarks saves how far the sources have been read. Of a run that has finished it saves those that were read to their ends.
func (c *Checkpointer) saveMarks(d *draft, finished bool) {
	for _, stream := range c.Script.Streams {
		in := c.Inputs[stream]
		if in == nil {
			continue
		}
		for _, marks := range in.Marks {
			if listener, list := marks.Listener, marks.List(); listener != nil {
				d.notices = append(d.notices, func() error { return listener(list) })
			}
		}
		if finished && !in.Ended() {
			continue
		}
		scope := c.streamScope(d.Scope, stream)
		scope.Write("sources").Int(int64(len(in.Marks))).End()
		for i, marks := range in.Marks {
			marks.Save(scope.Write(fmt.Sprint("source", i+1)))
		}
	}
}

// resumeSinks gives the sinks their positions.
func (c *Checkpointer) resumeSinks() {
	for saved := c.from.Read("sinks"); saved.Next(); {
		uri, position, name := saved.Text(), saved.Text(), saved.Text()
		at := slices.IndexFunc(c.Outputs.Sinks, func(s *dataflow.Sink) bool { return slices.Contains(s.Names, name) })
		if at < 0 || c.Outputs.Sinks[at].Position != "" {
			diag.Must(diag.Errorf(diag.Pos{}, "the checkpoint in %s was taken with %s written to %s", diag.Quote(c.State), name, diag.Quote(uri)).
				WithHint("run with the same flags, " + startAfresh))
		}
		s := c.Outputs.Sinks[at]
		sink, mismatch := c.Schemes.Sink(s.Endpoint), error(nil)
		if sink.CheckResume != nil && c.AllowFiles {
			mismatch = sink.CheckResume(position, c.Outputs.Supply(s))
		}
		if renamed := c.renamerOf(s); renamed != nil && sink.HasHeader != nil && sink.HasHeader(s.Schemas, c.Outputs.Settings(s)) {
			// Rows must not come under a header that names other columns, so they start a new output.
			if !sink.IsExact() || mismatch != nil && uri != diag.Redact(s.Endpoint.URI) {
				continue
			}
			diag.Must(diag.Errorf(renamed.Source.Position(), "this query's columns are no longer those in the header of %s", diag.Quote(uri)).
				WithHint("write the rows from here on to a new file, with --sink %s=FILE", name))
		}
		diag.Must(mismatch) // before any sink is cut back
		s.Position = position
	}
}

// renamerOf returns a query of a sink whose columns have other names than they had, or nil.
func (c *Checkpointer) renamerOf(s *dataflow.Sink) *plan.Query {
	for _, query := range c.Script.Queries {
		e := c.entries[query.Source]
		if query.Sink != "" && e.Stored != nil && c.Outputs.SinkOf(query) == s &&
			!slices.EqualFunc(e.Output, e.Stored.Output, func(a, b plan.Output) bool { return a.Name == b.Name }) {
			return query
		}
	}
	return nil
}

func (c *Checkpointer) settled() bool {
	return !c.Env.Doomed && !slices.ContainsFunc(c.Queries, func(query *dataflow.Query) bool { return !query.Settled() })
}

func (c *Checkpointer) saveState(to checkpoint.Scope) {
	c.SaveSkipped(to.Write("skipped"))
	for _, table := range c.Script.Tables {
		scope := c.tableScope(to, table)
		c.Machine.SaveTable(table, scope)
		if read := c.TableReading(table); read.Endpoints != nil && read.Used == nil {
			scope.Write("unread").Bool(true).End()
		}
		w := scope.Write("loaded")
		for field := range table.Columns {
			w.Bool(c.isLoaded(table, field))
		}
		w.End()
	}
	for _, stream := range c.Script.Streams {
		if in := c.Inputs[stream]; in != nil {
			in.Stream.Save(c.streamScope(to, stream))
		}
	}
	for i, query := range c.Script.Queries {
		scope := c.queryScope(to, query)
		if c.Queries[i].Save(scope); c.Queries[i].Arrivals != nil {
			c.Queries[i].Arrivals.Save(scope.In("arrivals"))
		}
		w := scope.Write("inputs")
		for _, stream := range query.Inputs {
			w.Int(c.gates[gateKey{query, stream}].after()).End()
		}
		for i, port := range c.Outputs.Ports[query] {
			if waiting, ok := port.Operator.(*flow.Port); ok {
				waiting.Save(scope, fmt.Sprint("unwritten", i+1))
			}
		}
	}
}

// isLoaded reports whether a table has the values of a column, as it does unless it was read from a file without it.
func (c *Checkpointer) isLoaded(table *plan.Table, field int) bool {
	fromFile := c.TableReading(table).Endpoints != nil ||
		slices.ContainsFunc(c.Script.Setup, func(s *plan.Statement) bool { return s.Action == plan.Load && s.Table == table })
	return !fromFile || table.Used != nil && table.Used[field]
}

// Has reports whether a table comes from the checkpoint, and not from its source.
func (c *Checkpointer) Has(table *plan.Table) bool {
	return c.tableScope(c.from, table).Read("loaded").Next() && (!c.wasUnread(table) || c.isWritten(table))
}

// wasUnread reports whether a table's source had not been read, because no query needed it.
func (c *Checkpointer) wasUnread(table *plan.Table) bool {
	return c.tableScope(c.from, table).Read("unread").Next()
}

func (c *Checkpointer) isWritten(table *plan.Table) bool {
	return slices.ContainsFunc(c.Script.Setup, func(s *plan.Statement) bool { return s.Table == table || slices.Contains(s.Written, table) }) ||
		slices.ContainsFunc(c.Script.Queries, func(q *plan.Query) bool { return slices.Contains(q.Written, table) })
}

func (c *Checkpointer) restoreTables() {
	for _, table := range c.Script.Tables {
		if !c.Has(table) {
			continue
		}
		if c.wasUnread(table) && table.Used != nil {
			diag.Must(diag.Errorf(table.Pos, "the checkpoint in %s has %s without the rows of its source, which no query read", diag.Quote(c.State), table.Name).
				WithHint("read the file into another table for the new query, " + startAfresh))
		}
		scope := c.tableScope(c.from, table)
		loaded := scope.Read("loaded")
		loaded.Next()
		for field, column := range table.Columns {
			if !loaded.Bool() && c.isLoaded(table, field) {
				diag.Must(diag.Errorf(table.Pos, "the checkpoint in %s has %s without its column %s, which no query read", diag.Quote(c.State), table.Name, column.Name).
					WithHint("read the file into another table for the new query, " + startAfresh))
			}
		}
		c.Machine.RestoreTable(table, scope)
	}
}

// checkSources aborts if a stream has another number of sources than it had, as it can by --source.
func (c *Checkpointer) checkSources(stream *plan.Stream, count int) {
	for saved := c.streamScope(c.from, stream).Read("sources"); saved.Next(); {
		if before := int(saved.Int()); before != count {
			diag.Must(diag.Errorf(stream.Pos, "the number of sources of %s is %d, but was %d for the checkpoint in %s", stream.Name, count, before, diag.Quote(c.State)).
				WithHint("run with the same flags, " + startAfresh))
		}
	}
}

// Marks implements dataflow.Recovery.
func (c *Checkpointer) Marks(stream *plan.Stream, endpoints []connector.Endpoint) []*source.Marks {
	all := plan.Map(endpoints, func(connector.Endpoint) *source.Marks { return new(source.Marks) })
	c.restoring(func() {
		c.checkSources(stream, len(endpoints))
		for i, e := range endpoints {
			all[i] = source.ReadMarks(c.streamScope(c.from, stream).Read(fmt.Sprint("source", i+1)))
			all[i].Resumable = c.Schemes.Source(e).IsResumable()
		}
	})
	return all
}

// restoreState gives the streams and the queries their state. It writes nothing.
func (c *Checkpointer) restoreState() {
	c.RestoreSkipped(c.from.Read("skipped"))
	for _, stream := range c.Script.Streams {
		if in := c.Inputs[stream]; in != nil {
			c.wasRead[stream] = in.Stream.Restore(c.streamScope(c.from, stream))
		}
	}
	for i, query := range c.Script.Queries {
		if !c.isNew(query) {
			restore := c.Queries[i].Restore
			if query == c.adopting {
				restore = c.Queries[i].Adopt
			}
			restore(c.queryScope(c.from, query), c.Stats.Bad+c.Stats.Dropped > 0)
			if c.restoreUnwritten(query); c.Queries[i].Arrivals != nil {
				c.Queries[i].Arrivals.Restore(c.queryScope(c.from, query).In("arrivals"))
			}
		}
	}
	for _, query := range c.Script.Queries {
		if c.isNew(query) {
			c.checkNewQuery(query)
		} else {
			c.checkFields(query)
		}
	}
}

// restoreUnwritten reads the output that waited for other queries, with the columns that the query has now.
func (c *Checkpointer) restoreUnwritten(query *plan.Query) {
	ports, e := c.Outputs.Ports[query], c.entries[query.Source]
	for i, tail := range c.Outputs.Tails(query) {
		if !e.Reshaped() {
			tail.Restore(c.queryScope(c.from, query).Read(fmt.Sprint("tail", i+1)))
		}
	}
	for i, port := range ports {
		r := c.queryScope(c.from, query).Read(fmt.Sprint("unwritten", i+1))
		if query.Sink != "" && i == len(ports)-1 && e.Reshaped() { // Those before it take what bodies print.
			places := plan.Map(e.Output, func(now plan.Output) int {
				return slices.IndexFunc(e.Stored.Output, func(stored plan.Output) bool { return stored.Meaning == now.Meaning })
			})
			r = r.Changed(func(r *checkpoint.Reader, w *checkpoint.Writer) {
				if at := slices.Index(places, -1); at >= 0 || query.IsCopy() && len(places) != len(port.Kinds) {
					diag.Must(diag.Errorf(query.Source.Position(), "the checkpoint in %s has results of this query that wait for those of others, and lack its new columns", diag.Quote(c.State)).
						WithHint(operator.KeepSelectList))
				}
				r.Pick(w.Encoded(r.Encoded(flow.ChangeHead)), places)
			})
		}
		c.unwritten = append(c.unwritten, unwritten{port, flow.ReadBatch(r, port.Kinds)})
	}
}

type unwritten struct {
	port dataflow.OutputPort
	rows *vector.Batch
}

// checkFields aborts if a query has come to read a field that the saved rows of a stream lack.
func (c *Checkpointer) checkFields(query *plan.Query) {
	query.Root.Walk(func(n *plan.Node) {
		scan, ok := n.Op.(*plan.Scan)
		for i := 0; ok && i < len(scan.Fields); i++ {
			if in := c.Inputs[scan.Stream].Stream; slices.Contains(in.Lacking, scan.Fields[i]) && c.gates[gateKey{query, scan.Stream}].after() < in.LacksThrough {
				diag.Must(diag.Errorf(n.Pos, "the checkpoint in %s has rows of %s without %s, which no query read then", diag.Quote(c.State), scan.Stream.Name, scan.Columns[i].Name).
					WithHint(operator.KeepSelectList))
			}
		}
	})
}

func (c *Checkpointer) isNew(query *plan.Query) bool {
	return !c.queryScope(c.from, query).Read("inputs").Next()
}

func (c *Checkpointer) checkNewQuery(query *plan.Query) {
	for _, stream := range query.Inputs {
		if in := c.Inputs[stream]; c.wasRead[stream] && (stream.Changelog || in.Stream.HasUntimed && in.Stream.Lacking != nil) {
			diag.Must(diag.Errorf(query.Source.Position(), "this query is new, and needs rows of %s that the checkpoint in %s does not have", stream.Name, diag.Quote(c.State)).
				WithHint("declare its source again under another name, " + startAfresh))
		}
	}
}

// resume sets the restored run going, once its sinks are open.
func (c *Checkpointer) resume() {
	for _, u := range c.unwritten {
		if waiting, ok := u.port.Operator.(*flow.Port); ok {
			waiting.Refill(u.rows)
		} else if u.rows.Len() > 0 { // A live source has been added, so output is no longer merged.
			u.port.Push(u.rows)
		}
	}
	c.unwritten = nil
	for _, query := range c.Queries {
		query.Resume()
	}
	for _, stream := range c.Script.Streams {
		for i := 0; c.Inputs[stream] != nil && i < len(c.Inputs[stream].Stream.Restored); i++ {
			c.Inputs[stream].Stream.Restored[i].Resume()
		}
	}
	c.Env.Drain()
	for key, g := range c.gates {
		if in := c.Inputs[key.stream]; c.isNew(key.query) && c.relations[key.stream.Pos].entry.Stored != nil {
			g.last = max(in.Stream.LatestHeld, key.query.LastInstant(in.Reached()))
		}
	}
}

// gate keeps from a query that was added to a resumed run the instants that had begun by then, so
// that it sees no part of one, and no row that was saved without the columns it needs.
type gate struct {
	*flow.Outlet
	last int64
	view vector.Batch
}

type gateKey struct {
	query  *plan.Query
	stream *plan.Stream
}

func (g *gate) after() int64 {
	if g == nil {
		return plan.MinTime
	}
	return g.last
}

func (g *gate) Push(b *vector.Batch) {
	start := 0
	for start < b.Len() && b.Times[start] <= g.last {
		start++
	}
	g.Outlet.Push(g.view.View(b, start, b.Len()))
}

// WasUnordered implements dataflow.Recovery.
func (c *Checkpointer) WasUnordered(stream *plan.Stream) (was bool) {
	c.restoring(func() { was = source.WasUnordered(c.streamScope(c.from, stream)) })
	if was && stream.HasLateness {
		diag.Must(diag.Errorf(stream.Pos, "the checkpoint in %s was taken while %s learned its lateness", diag.Quote(c.State), stream.Name).
			WithHint("leave LATENESS out, " + startAfresh))
	}
	return was
}

// WasByArrival implements dataflow.Recovery.
func (c *Checkpointer) WasByArrival(query *plan.Query) (was, known bool) {
	c.restoring(func() { was, known = source.WasByArrival(c.queryScope(c.from, query).In("arrivals")), !c.isNew(query) })
	return was, known
}

// Input implements dataflow.Recovery.
func (c *Checkpointer) Input(query *plan.Query, in *source.Stream, input operator.Input) operator.Input {
	stream, last, isNew := in.Stream, int64(plan.MinTime), false
	c.restoring(func() {
		saved := c.queryScope(c.from, query).Read("inputs")
		isNew = c.isNew(query)
		for i := 0; saved.Next() && i <= slices.Index(query.Inputs, stream); i++ {
			last = saved.Int()
		}
	})
	input.ReadSaved = func(r *checkpoint.Reader) *vector.Batch { return in.ReadRows(r, len(in.Kinds)) }
	if !isNew && last == plan.MinTime || input.Unordered {
		return input
	}
	g := &gate{Outlet: flow.NewOutlet(c.Env, nil, 1), last: last}
	input.Connect(g)
	c.gates[gateKey{query, stream}] = g
	input.Outlet = g.Outlet
	return input
}
