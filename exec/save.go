package exec

import (
	"fmt"
	"maps"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/operator"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

func (r *run) counters() []*int64 {
	return []*int64{&r.stats.Read, &r.stats.Late, &r.stats.Bad, &r.stats.Overlap, &r.stats.Dropped, &r.stats.Written}
}

func (r *run) saveCounts(to checkpoint.Scope, finished bool) {
	w := to.Write("run").Bool(finished)
	for _, counter := range r.counters() {
		w.Int(*counter)
	}
	w.Int(r.env.Ceiling).End()
	w = to.Write("streams")
	for _, stream := range r.script.Streams {
		if in := r.inputs[stream]; in != nil {
			w.Text(stream.Name).Text(in.spellProgress()).Bool(in.Ended()).End()
		}
	}
}

func (in *input) spellProgress() string {
	if in.Reached() == plan.MinTime || in.Reached() == plan.Forever {
		return ""
	}
	return in.stream.Spell(in.Reached())
}

func (r *run) restoreCounts() (finished bool) {
	saved := r.from.Read("run")
	saved.Next()
	finished = saved.Bool()
	for _, counter := range r.counters() {
		*counter = saved.Int()
	}
	r.stats.Resumed, r.env.Ceiling = r.stats.Read, saved.Int()
	r.env.RestoreOrigins(r.from.Read("origins"))
	return finished
}

// markSinks saves where each sink has come to, and returns those that take part in checkpoints.
func (r *run) markSinks(to checkpoint.Scope) (all []connector.Durable) {
	w := to.Write("sinks")
	for _, s := range r.outputs.sinks {
		position := ""
		if durable, ok := s.Output.(connector.Durable); ok {
			var err error
			position, err = durable.Mark()
			must(err)
			all = append(all, durable)
		}
		w.Text(diag.Redact(s.endpoint.URI)).Text(position).Text(s.names[0]).End()
	}
	return all
}

// resumeSinks gives the sinks their positions.
func (r *run) resumeSinks() {
	for saved := r.from.Read("sinks"); saved.Next(); {
		uri, position, name := saved.Text(), saved.Text(), saved.Text()
		at := slices.IndexFunc(r.outputs.sinks, func(s *sink) bool { return slices.Contains(s.names, name) })
		if at < 0 || r.outputs.sinks[at].position != "" {
			must(diag.Errorf(diag.Pos{}, "the checkpoint in %s was taken with %s written to %s", diag.Quote(r.State), name, diag.Quote(uri)).
				WithHint("run with the same flags, " + startAfresh))
		}
		s := r.outputs.sinks[at]
		if s.position = position; r.schemeOf(s.endpoint) == nil && r.AllowFiles {
			must(connector.CheckSinkResume(s.endpoint, position)) // before any sink is cut back
		}
	}
}

func (r *run) settled() bool {
	return !r.env.Doomed && !slices.ContainsFunc(r.operators, func(query operator.Running) bool { return !query.Settled() })
}

func (r *run) tableScope(scope checkpoint.Scope, table *plan.Table) checkpoint.Scope {
	return scope.In("table").In(r.nameOf(table.Name, table.Pos))
}

func (r *run) streamScope(scope checkpoint.Scope, stream *plan.Stream) checkpoint.Scope {
	return scope.In("stream").In(r.nameOf(stream.Name, stream.Pos))
}

// queryScope tells apart the two queries that one declaration can have: its AS, and its copy to a sink.
func (r *run) queryScope(scope checkpoint.Scope, query *plan.Query) checkpoint.Scope {
	if query.Sink != "" && query.Sink != plan.Stdout {
		return scope.In("query").In(r.meaning.keys[query.Source.Position()] + ":sink")
	}
	return scope.In("query").In(r.meaning.keys[query.Source.Position()])
}

func (r *run) saveState(to checkpoint.Scope) {
	r.env.SaveOrigins(to.Write("origins"))
	w := to.Write("skipped")
	for age, origins := range r.skipped {
		for _, origin := range slices.Sorted(maps.Keys(origins)) {
			w.Int(int64(age)).Int(int64(origin)).End()
		}
	}
	for _, table := range r.script.Tables {
		scope := r.tableScope(to, table)
		r.machine.SaveTable(table, scope)
		if read := r.tableReading(table); read.endpoints != nil && read.used == nil {
			scope.Write("unread").Bool(true).End()
		}
		w := scope.Write("loaded")
		for field := range table.Columns {
			w.Bool(r.isLoaded(table, field))
		}
		w.End()
	}
	for _, stream := range r.script.Streams {
		if in := r.inputs[stream]; in != nil {
			scope := r.streamScope(to, stream)
			in.stream.Save(scope)
			scope.Write("sources").Int(int64(len(in.marks))).End()
			for i, marks := range in.marks {
				marks.Save(scope.Write(fmt.Sprint("source", i+1)))
			}
		}
	}
	for i, query := range r.script.Queries {
		scope := r.queryScope(to, query)
		r.operators[i].Save(scope)
		r.saveEdition(query, scope)
		w := scope.Write("inputs")
		for _, stream := range query.Inputs {
			w.Int(r.gates[gateKey{query, stream}].after()).End()
		}
		for i, port := range r.outputs.ports[query] {
			if waiting, ok := port.Operator.(*flow.Port); ok {
				waiting.Save(scope.Write(fmt.Sprint("unwritten", i+1)))
			}
		}
	}
}

// isLoaded reports whether a table has the values of a column, as it does unless it was read from a file without it.
func (r *run) isLoaded(table *plan.Table, field int) bool {
	fromFile := r.tableReading(table).endpoints != nil ||
		slices.ContainsFunc(r.script.Setup, func(s *plan.Statement) bool { return s.Action == plan.Load && s.Table == table })
	return !fromFile || table.Used != nil && table.Used[field]
}

// isRestored reports whether a table comes from the checkpoint, and not from its source.
func (r *run) isRestored(table *plan.Table) bool {
	return r.resumes && r.meaning.saved[r.keyAt(table.Pos)] && (!r.wasUnread(table) || r.isWritten(table))
}

// wasUnread reports whether a table's source had not been read, because no query needed it.
func (r *run) wasUnread(table *plan.Table) bool {
	return r.tableScope(r.from, table).Read("unread").Next()
}

func (r *run) isWritten(table *plan.Table) bool {
	return slices.ContainsFunc(r.script.Setup, func(s *plan.Statement) bool { return s.Table == table || slices.Contains(s.Written, table) }) ||
		slices.ContainsFunc(r.script.Queries, func(q *plan.Query) bool { return slices.Contains(q.Written, table) })
}

func (r *run) restoreTables() {
	for _, table := range r.script.Tables {
		if !r.isRestored(table) {
			continue
		}
		if r.wasUnread(table) && table.Used != nil {
			must(diag.Errorf(table.Pos, "the checkpoint in %s has %s without the rows of its source, which no query read", diag.Quote(r.State), table.Name).
				WithHint("read the file into another table for the new query, " + startAfresh))
		}
		scope := r.tableScope(r.from, table)
		loaded := scope.Read("loaded")
		loaded.Next()
		for field, column := range table.Columns {
			if !loaded.Bool() && r.isLoaded(table, field) {
				must(diag.Errorf(table.Pos, "the checkpoint in %s has %s without its column %s, which no query read", diag.Quote(r.State), table.Name, column.Name).
					WithHint("read the file into another table for the new query, " + startAfresh))
			}
		}
		r.machine.RestoreTable(table, scope)
	}
}

// checkSources aborts if a stream has another number of sources than it had, as it can by --source.
func (r *run) checkSources(stream *plan.Stream, count int) {
	for saved := r.streamScope(r.from, stream).Read("sources"); saved.Next(); {
		if before := int(saved.Int()); before != count {
			must(diag.Errorf(stream.Pos, "the number of sources of %s is %d, but was %d for the checkpoint in %s", stream.Name, count, before, diag.Quote(r.State)).
				WithHint("run with the same flags, " + startAfresh))
		}
	}
}

func (r *run) marksOf(stream *plan.Stream, endpoint int) (marks *source.Marks) {
	marks = new(source.Marks)
	r.restoring(func() { marks = source.ReadMarks(r.streamScope(r.from, stream).Read(fmt.Sprint("source", endpoint+1))) })
	return marks
}

// restoreState gives the streams and the queries their state. It writes nothing.
func (r *run) restoreState() {
	for saved := r.from.Read("skipped"); saved.Next(); {
		age := saved.Int()
		if r.skipped[age] == nil {
			r.skipped[age] = map[vector.Origin]bool{}
		}
		r.skipped[age][vector.Origin(saved.Int())] = true
	}
	for _, stream := range r.script.Streams {
		if in := r.inputs[stream]; in != nil {
			in.wasRead = in.stream.Restore(r.streamScope(r.from, stream))
		}
	}
	for i, query := range r.script.Queries {
		if r.isNew(query) {
			r.checkNewQuery(query)
			continue
		}
		scope := r.queryScope(r.from, query)
		if !r.operators[i].Restore(scope) {
			must(diag.Errorf(query.Source.Position(), "this query is not planned as it was for the checkpoint in %s", diag.Quote(r.State)).
				WithHint("give it the same sources and functions as before, " + startAfresh))
		}
	}
}

func (r *run) isNew(query *plan.Query) bool {
	return !r.queryScope(r.from, query).Read("inputs").Next()
}

func (r *run) checkNewQuery(query *plan.Query) {
	for _, stream := range query.Inputs {
		if in := r.inputs[stream]; in.wasRead && (stream.Changelog || in.stream.HasUntimed && in.stream.Widened()) {
			must(diag.Errorf(query.Source.Position(), "this query is new, and needs rows of %s that the checkpoint in %s does not have", stream.Name, diag.Quote(r.State)).
				WithHint("declare its source again under another name, " + startAfresh))
		}
	}
}

// resume sets the restored run going, once its sinks are open.
func (r *run) resume() {
	for _, query := range r.script.Queries {
		for i, port := range r.outputs.ports[query] {
			rows := flow.ReadBatch(r.queryScope(r.from, query).Read(fmt.Sprint("unwritten", i+1)), port.kinds)
			if waiting, ok := port.Operator.(*flow.Port); ok {
				waiting.Refill(rows)
			} else if rows.Len() > 0 { // A live source has been added, so output is no longer merged.
				port.Push(rows)
			}
		}
	}
	for _, query := range r.operators {
		query.Resume()
	}
	for _, stream := range r.script.Streams {
		for i := 0; r.inputs[stream] != nil && i < len(r.inputs[stream].stream.Restored); i++ {
			r.inputs[stream].stream.Restored[i].Resume()
		}
	}
	r.env.Drain()
	for key, g := range r.gates {
		if in := r.inputs[key.stream]; r.isNew(key.query) && r.meaning.saved[r.keyAt(key.stream.Pos)] {
			g.last = max(in.stream.LatestHeld, key.query.LastInstant(in.Reached()))
		}
	}
	for i := 0; r.live && i < len(r.drivers); i++ { // A live source has been added, so none may hold rows.
		r.drivers[i].push(r.drivers[i].horizon, r.BatchSize)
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

// inputOf returns a stream as one query sees it.
func (r *run) inputOf(query *plan.Query, stream *plan.Stream) operator.Input {
	in, last, isNew := r.inputs[stream], int64(plan.MinTime), false
	r.restoring(func() {
		saved := r.queryScope(r.from, query).Read("inputs")
		isNew = r.isNew(query)
		for i := 0; saved.Next() && i <= slices.Index(query.Inputs, stream); i++ {
			last = saved.Int()
		}
	})
	if !isNew && last == plan.MinTime {
		return in.Input
	}
	g := &gate{Outlet: flow.NewOutlet(r.env, nil, 1), last: last}
	in.Connect(g)
	r.gates[gateKey{query, stream}] = g
	return operator.Input{Outlet: g.Outlet, Fields: in.Fields}
}

// savedDriver keeps the rows that a driver has read and not pushed.
type savedDriver struct {
	*driver
	shape *source.Stream
}

func (d savedDriver) Save(to checkpoint.Scope) {
	d.out.Save(to.Write("numbers").Int(d.horizon).Int(d.reached).Bool(d.ended)).End()
	if d.rows != nil {
		flow.WriteBatch(to.Write("rows"), d.rows, d.next)
	}
}

func (d savedDriver) Restore(from checkpoint.Scope) {
	saved := from.Read("numbers")
	saved.Next()
	d.horizon, d.reached, d.ended = saved.Int(), saved.Int(), saved.Bool()
	d.out.Restore(saved)
	d.rows, d.shape.Restored = d.shape.ReadRows(from.Read("rows"), len(d.shape.Kinds)), append(d.shape.Restored, d.out)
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
