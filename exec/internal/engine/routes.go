package engine

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/exec/internal/dataflow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// routes decides how the streams of one script reach an engine's queries. A stream that can be read
// again, as a file can, is read by each query for itself, along with the queries that feed it. Any
// other is pushed through a hub, and what feeds it runs once, by itself. It changes nothing of the engine.
type routes struct {
	*engine
	script   *plan.Script
	pushed   map[*plan.Stream]bool
	feeders  map[*plan.Stream][]*plan.Query
	settled  map[*plan.Stream]*source.Hub // the hubs that the script's streams have, or are to have
	created  []*source.Hub
	retired  []*source.Hub // in whose place those come
	ordering *dataflow.Ordering

	isKnownPushed func(*plan.Stream) bool // if it is set, it decides: the job has been stored
}

func (e *engine) newRoutes(script *plan.Script) *routes {
	r := &routes{engine: e, script: script, pushed: map[*plan.Stream]bool{}, feeders: map[*plan.Stream][]*plan.Query{}, settled: map[*plan.Stream]*source.Hub{}}
	for _, stream := range script.Streams {
		r.settled[stream] = e.hubAt(stream.Pos)
	}
	for _, q := range script.Queries {
		r.feeders[q.Stream] = append(r.feeders[q.Stream], q)
	}
	return r
}

// definesRows reports whether a statement is the AS of a stream, on tables alone.
func definesRows(s *plan.Statement) bool {
	_, declares := s.Source.(*ast.CreateStream)
	return declares
}

func (r *routes) endpoints(stream *plan.Stream) []connector.Endpoint {
	return connector.Rebound(stream.Sources, r.settings.Dir, r.settings.Sources[strings.ToLower(stream.Name)])
}

func (r *routes) isExclusive(stream *plan.Stream) bool {
	return slices.ContainsFunc(r.endpoints(stream), func(e connector.Endpoint) bool { return r.settings.Schemes.Source(e).Exclusive })
}

func (r *routes) isPushed(stream *plan.Stream) bool {
	if r.isKnownPushed != nil {
		return r.isKnownPushed(stream)
	} else if known, decided := r.pushed[stream]; decided {
		return known
	}
	fills, _ := plan.Split(r.script.Setup, func(s *plan.Statement) bool { return s.Stream == stream })
	hub, feeders := r.settled[stream], r.feeders[stream]
	r.pushed[stream] = stream.IsStored() || hub != nil && hub.InUse() ||
		// A late reader of a changelog would get deletions of rows that it never saw.
		!stream.Changelog && r.isExclusive(stream) ||
		r.endpoints(stream) == nil && !slices.ContainsFunc(fills, definesRows) && (fills != nil || feeders == nil) ||
		slices.ContainsFunc(feeders, func(q *plan.Query) bool { return slices.ContainsFunc(q.Inputs, r.isPushed) })
	return r.pushed[stream]
}

func hasShape(hub *source.Hub, stream *plan.Stream) bool {
	bound := hub.Bound()
	return bound.Timing == stream.Timing && bound.Clock == stream.Clock && slices.Equal(bound.Fields, stream.Fields)
}

// hub returns that of a pushed stream.
func (r *routes) hub(stream *plan.Stream) *source.Hub {
	switch hub := r.settled[stream]; {
	case hub != nil && (r.script.IsWhole || hasShape(hub, stream)): // In the former case, succeed has seen to it.
		return hub
	case hub != nil && hub.InUse():
		diag.Must(inUse(stream))
	}
	r.retire(stream)
	if r.ordering == nil {
		r.ordering = dataflow.NewOrdering(&dataflow.Endpoints{Settings: r.settings, Script: r.script}, r.settled, r.isPushed)
	}
	return r.create(stream, r.ordering.OfHub(stream))
}

func inUse(stream *plan.Stream) error {
	return diag.Errorf(stream.Pos, "this would change the time or the columns of %s, which is in use", stream.Name).
		WithHint("declare it with ORDER BY a column, or start the queries that feed it before those that read it")
}

// retire leaves a stream without a hub.
func (r *routes) retire(stream *plan.Stream) {
	if hub := r.settled[stream]; hub != nil {
		r.retired, r.settled[stream] = append(r.retired, hub), nil
	}
}

func (r *routes) create(stream *plan.Stream, order source.Order) *source.Hub {
	hub := r.graph.NewHub(stream, order, r.settings.BatchSize)
	r.settled[stream], r.created = hub, append(r.created, hub)
	return hub
}

// checkDirect aborts unless the statement at pos, or else the host, can give a stream rows.
func (r *routes) checkDirect(stream *plan.Stream, pos diag.Pos) {
	defined := slices.ContainsFunc(r.script.Setup, func(s *plan.Statement) bool { return s.Stream == stream && definesRows(s) })
	if defined || r.endpoints(stream) != nil || stream.Changelog || stream.Timing == plan.ByFeeders {
		diag.Must(diag.Errorf(pos, "%s has its rows from a source or a query, so none can be inserted", stream.Name).
			WithHint("insert into a stream of its own, and merge the two with UNION"))
	}
}

// ingestOf returns a query that only reads the source of a pushed stream.
func ingestOf(stream *plan.Stream) *plan.Query {
	whole := *stream
	whole.Used = slices.Repeat([]bool{true}, len(stream.Fields))
	scan := &plan.Scan{Stream: &whole}
	for i, field := range stream.Fields {
		scan.Fields, scan.Columns = append(scan.Fields, i), append(scan.Columns, &plan.Column{Name: field.Name, Type: field.Type})
	}
	return &plan.Query{
		Source: &ast.Advance{Span: ast.Span{Pos: stream.Pos, End: stream.Pos.Offset}}, Root: plan.New(stream.Pos, scan),
		Clock: stream.Clock, Inputs: []*plan.Stream{&whole}, Stream: stream, KeepsTime: true, Rules: new(plan.Rules),
	}
}

// task is what one job is to do.
type task struct {
	plan       *plan.Query
	script     *plan.Script // that query, and those that feed it inside the job
	hubs       map[*plan.Stream]*source.Hub
	target     *source.Hub // may be nil
	hasSources bool
	supply     connector.Supply // of its hubs
	signature  string
}

// task returns that of a query which runs by itself.
func (r *routes) task(root *plan.Query) *task {
	t := &task{plan: root, hubs: map[*plan.Stream]*source.Hub{}, script: &plan.Script{Code: r.script.Code, Streams: root.Inputs, Queries: []*plan.Query{root}}}
	if keyOf(root).role != ingests {
		r.complete(t)
	}
	if len(r.script.Tables)+len(r.script.Earlier) > 0 {
		t.script.Earlier = tablesOf(t.script)
	}
	if t.supply = connector.Once; root.Sink != "" && root.Sink != plan.Stdout {
		t.supply = (&dataflow.Endpoints{Settings: r.settings, Script: r.script}).SupplyThroughHubs(root)
	}
	parts := plan.Map(t.script.Queries, func(q *plan.Query) string { return q.Signature })
	for _, stream := range t.script.Streams {
		if t.hubs[stream] == nil {
			t.hasSources, parts = t.hasSources || r.endpoints(stream) != nil, append(parts, stream.Meaning(false))
		}
	}
	if stream := root.Stream; stream != nil {
		fed := *stream
		fed.Target = nil
		t.target, parts = r.hub(stream), append(parts, fed.Meaning(true), strconv.FormatInt(stream.Retain, 10))
	}
	t.signature = plan.Digest(append(parts, sinkOf(root))...)
	return t
}

// complete adds to a task all that its query needs.
func (r *routes) complete(t *task) {
	needed := map[*plan.Stream]bool{}
	var need func(*plan.Query)
	need = func(q *plan.Query) {
		for _, stream := range q.Inputs {
			if needed[stream] {
				continue
			} else if needed[stream] = true; r.isPushed(stream) {
				t.hubs[stream] = r.hub(stream)
				continue
			}
			for _, feeder := range r.feeders[stream] {
				need(feeder)
			}
		}
	}
	if need(t.plan); len(t.hubs) == len(needed) {
		return
	}
	isOwn := func(stream *plan.Stream) bool { return needed[stream] && t.hubs[stream] == nil }
	t.script.Streams, _ = plan.Split(r.script.Streams, func(s *plan.Stream) bool { return needed[s] })
	t.script.Queries, _ = plan.Split(r.script.Queries, func(q *plan.Query) bool { return q == t.plan || isOwn(q.Stream) })
	t.script.Setup, _ = plan.Split(r.script.Setup, func(s *plan.Statement) bool { return isOwn(s.Stream) })
}

// sinkOf spells where a query writes, if that is neither a stream, nor a table, nor the host.
func sinkOf(p *plan.Query) string {
	to := plan.CopyTarget(p.Source)
	if p.IsCopy() {
		to = p.Source.(*ast.CreateStream).Target
	}
	if to == nil {
		return ""
	}
	return plan.SpellEndpoints(*to)
}

// query returns the query that does the task, without a job.
func (t *task) query(e *engine) *query {
	q := &query{
		plan: t.plan, key: keyOf(t.plan), source: t.plan.Source, signature: t.signature, engine: e, done: make(chan struct{}), results: newResults(nil, nil, e),
		hubs: t.hubs, target: t.target, tables: t.script.Earlier, hasSources: t.hasSources, rules: map[int64][]string{},
	}
	for _, p := range t.script.Queries {
		q.written, q.pinned = append(q.written, p.Written...), append(q.pinned, p.Pinned()...)
		if !p.IsCopy() {
			q.rules[p.Source.Position().Serial()] = p.Rules.Applied
		}
	}
	return q
}

// tablesOf returns the global tables that a script reads or writes, through the bodies that it runs too.
func tablesOf(script *plan.Script) (all []*plan.Table) {
	seen := map[*plan.Routine]bool{}
	add := func(table *plan.Table) {
		if table != nil && table.Owner == nil && !slices.Contains(all, table) {
			all = append(all, table)
		}
	}
	var statements func([]*plan.Statement)
	nodes := func(root *plan.Node) {
		for _, table := range root.Tables() {
			add(table)
		}
		root.Walk(func(n *plan.Node) {
			for _, routine := range n.Routines() {
				if !seen[routine] {
					seen[routine] = true
					statements(routine.Statements())
				}
			}
		})
	}
	statements = func(list []*plan.Statement) {
		for _, s := range list {
			add(s.Table)
			for _, assignment := range s.Assignments {
				add(assignment.Table)
			}
			if s.Query != nil {
				nodes(s.Query)
			}
		}
	}
	statements(plan.WithUpdates(script.Setup...))
	for _, query := range script.Queries {
		add(query.Table)
		nodes(query.Root)
	}
	return all
}

// settingsFor returns those of a job, which leave out the Sources that are for other scripts' streams and tables.
func settingsFor(script *plan.Script, settings job.Settings) job.Settings {
	if len(settings.Sources) == 0 {
		return settings
	}
	settings.Sources = maps.Clone(settings.Sources)
	names := slices.Concat(plan.Map(script.Streams, func(s *plan.Stream) string { return s.Name }), plan.Map(script.Tables, func(t *plan.Table) string { return t.Name }))
	maps.DeleteFunc(settings.Sources, func(key string, _ []string) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return strings.ToLower(name) == key })
	})
	return settings
}
