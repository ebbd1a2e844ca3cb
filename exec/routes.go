package exec

import (
	"maps"
	"slices"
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
// other is pushed through a hub, and what feeds it runs once, by itself.
type routes struct {
	*engine
	script *plan.Script
	pushed map[*plan.Stream]bool
}

func (e *engine) newRoutes(script *plan.Script) *routes {
	return &routes{e, script, map[*plan.Stream]bool{}}
}

// definesRows reports whether a statement is the AS of a stream, on tables alone.
func definesRows(s *plan.Statement) bool {
	_, declares := s.Source.(*ast.CreateStream)
	return declares
}

func (r *routes) endpoints(stream *plan.Stream) []connector.Endpoint {
	return connector.Rebound(stream.Sources, r.settings.Dir, r.settings.Sources[strings.ToLower(stream.Name)])
}

func (r *routes) isPushed(stream *plan.Stream) bool {
	if known, decided := r.pushed[stream]; decided {
		return known
	}
	feeders, _ := plan.Split(r.script.Queries, func(q *plan.Query) bool { return q.Stream == stream })
	fills, _ := plan.Split(r.script.Setup, func(s *plan.Statement) bool { return s.Stream == stream })
	hub, endpoints := r.hubs[stream.Pos], r.endpoints(stream)
	r.pushed[stream] = hub != nil && hub.InUse() ||
		// A late reader of a changelog would get deletions of rows that it never saw.
		!stream.Changelog && slices.ContainsFunc(endpoints, func(e connector.Endpoint) bool { return r.settings.Schemes.Source(e).Exclusive }) ||
		endpoints == nil && !slices.ContainsFunc(fills, definesRows) && (fills != nil || feeders == nil) ||
		slices.ContainsFunc(feeders, func(q *plan.Query) bool { return slices.ContainsFunc(q.Inputs, r.isPushed) })
	return r.pushed[stream]
}

// hub returns that of a pushed stream.
func (r *routes) hub(stream *plan.Stream) *source.Hub {
	hub := r.hubs[stream.Pos]
	switch {
	case hub != nil && hub.Timing == stream.Timing && hub.Clock == stream.Clock && slices.Equal(hub.Fields, stream.Fields):
		return hub
	case hub != nil && hub.InUse():
		diag.Must(diag.Errorf(stream.Pos, "this would change the time or the columns of %s, which is in use", stream.Name).
			WithHint("declare it with ORDER BY a column, or start the queries that feed it before those that read it"))
	}
	r.dropHub(stream.Pos)
	settled := map[*plan.Stream]*source.Hub{}
	for _, other := range r.script.Streams {
		settled[other] = r.hubs[other.Pos]
	}
	ordering := dataflow.NewOrdering(&dataflow.Endpoints{Settings: *r.settings, Script: r.script}, settled, r.isPushed)
	hub = r.graph.NewHub(stream, *r.settings)
	hub.Endless, hub.Unordered, r.hubs[stream.Pos] = ordering.IsEndless(stream), ordering.IsUnordered(stream), hub
	return hub
}

// direct returns the hub of a stream that the statement at pos, or else the host, gives rows to.
func (r *routes) direct(stream *plan.Stream, pos diag.Pos) *source.Hub {
	defined := slices.ContainsFunc(r.script.Setup, func(s *plan.Statement) bool { return s.Stream == stream && definesRows(s) })
	if defined || r.endpoints(stream) != nil || stream.Changelog || stream.Timing == plan.ByFeeders {
		diag.Must(diag.Errorf(pos, "%s has its rows from a source or a query, so none can be inserted", stream.Name).
			WithHint("insert into a stream of its own, and merge the two with UNION"))
	}
	return r.hub(stream)
}

// starters returns the queries that run by themselves, and have not been started.
func (r *routes) starters() []*plan.Query {
	queries, _ := plan.Split(r.script.Queries, func(q *plan.Query) bool {
		return q.Stream == nil || r.isPushed(q.Stream) && !slices.Contains(r.fed[q.Stream.Pos], q.Source.Position())
	})
	return queries
}

// ingests returns, for each pushed stream with a source that the queries are the first to need, a query
// that only reads that source.
func (r *routes) ingests(queries []*query) (ingests []*plan.Query) {
	for _, stream := range r.script.Streams {
		needs := func(q *query) bool { return q.hubs[stream] != nil }
		if r.endpoints(stream) == nil || !slices.ContainsFunc(queries, needs) || slices.Contains(r.fed[stream.Pos], stream.Pos) {
			continue
		}
		whole := *stream
		whole.Used = slices.Repeat([]bool{true}, len(stream.Fields))
		scan := &plan.Scan{Stream: &whole}
		for i, field := range stream.Fields {
			scan.Fields, scan.Columns = append(scan.Fields, i), append(scan.Columns, &plan.Column{Name: field.Name, Type: field.Type})
		}
		ingests = append(ingests, &plan.Query{
			Source: &ast.Advance{Span: ast.Span{Pos: stream.Pos, End: stream.Pos.Offset}}, Root: plan.New(stream.Pos, scan),
			Clock: stream.Clock, Inputs: []*plan.Stream{&whole}, Stream: stream, KeepsTime: true,
		})
	}
	return ingests
}

// part returns the script that one query runs, with the hubs that it reads.
func (r *routes) part(root *plan.Query, isIngest bool) (*plan.Script, map[*plan.Stream]*source.Hub) {
	needed, hubs := map[*plan.Stream]bool{}, map[*plan.Stream]*source.Hub{}
	var need func(*plan.Query)
	need = func(q *plan.Query) {
		for _, stream := range q.Inputs {
			switch {
			case needed[stream]:
			case !isIngest && r.isPushed(stream):
				needed[stream], hubs[stream] = true, r.hub(stream)
			default:
				needed[stream] = true
				for _, feeder := range r.script.Queries {
					if feeder.Stream == stream {
						need(feeder)
					}
				}
			}
		}
	}
	need(root)
	part := &plan.Script{Code: r.script.Code, Streams: root.Inputs, Queries: []*plan.Query{root}}
	if !isIngest {
		isOwn := func(stream *plan.Stream) bool { return needed[stream] && hubs[stream] == nil }
		part.Streams, _ = plan.Split(r.script.Streams, func(s *plan.Stream) bool { return needed[s] })
		part.Queries, _ = plan.Split(r.script.Queries, func(q *plan.Query) bool { return q == root || isOwn(q.Stream) })
		part.Setup, _ = plan.Split(r.script.Setup, func(s *plan.Statement) bool { return isOwn(s.Stream) })
	}
	if len(r.script.Tables)+len(r.script.Earlier) > 0 {
		part.Earlier = tablesOf(part)
	}
	return part, hubs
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

// settingsFor leaves out the Sources that are for other scripts' streams and tables.
func (e *engine) settingsFor(script *plan.Script) job.Settings {
	settings := *e.settings
	settings.Sources = maps.Clone(settings.Sources)
	names := slices.Concat(plan.Map(script.Streams, func(s *plan.Stream) string { return s.Name }), plan.Map(script.Tables, func(t *plan.Table) string { return t.Name }))
	maps.DeleteFunc(settings.Sources, func(key string, _ []string) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return strings.ToLower(name) == key })
	})
	return settings
}
