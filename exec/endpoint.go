package exec

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
)

// standard is the URI of standard input and output.
const standard = "-"

func endpointOf(declared ast.Endpoint) connector.Endpoint {
	e := connector.Endpoint{Pos: declared.Pos, URI: declared.URI, Dir: declared.File.Dir}
	for _, option := range declared.Options {
		if name := option.Name.Key(); name != plan.MaxJumpOption && name != plan.IdleTimeoutOption {
			e.Options = append(e.Options, connector.Option{Pos: option.Name.Pos, Name: name, Value: option.Value})
		}
	}
	return e
}

// rebound returns the declared endpoints, or the URIs given in their place. Those keep the options, and
// start from dir.
func rebound(declared []ast.Endpoint, dir string, uris []string) []connector.Endpoint {
	endpoints := plan.Map(declared, endpointOf)
	if len(uris) == 0 {
		return endpoints
	}
	given := make([]connector.Endpoint, len(uris))
	for i, uri := range uris {
		given[i].URI, given[i].Dir = uri, dir
		if len(endpoints) > 0 {
			given[i].Options = endpoints[min(i, len(endpoints)-1)].Options
		}
	}
	return given
}

func optional(declared *ast.Endpoint) []ast.Endpoint {
	if declared == nil {
		return nil
	}
	return []ast.Endpoint{*declared}
}

// reading is something to read, and what to take from it.
type reading struct {
	endpoints []connector.Endpoint
	schema    connector.Schema
	used      []bool // nil if it is never opened
	isTable   bool
}

func newReading(name string, endpoints []connector.Endpoint, fields []types.Column, used []bool) reading {
	schema := connector.Schema{Name: name, Time: -1, Op: -1}
	for i, field := range fields {
		schema.Fields = append(schema.Fields, connector.Field{Column: field, Used: used != nil && used[i]})
	}
	return reading{endpoints, schema, used, true}
}

func (r *run) streamReading(stream *plan.Stream) reading {
	endpoints, used := rebound(stream.Sources, r.Dir, r.Sources[strings.ToLower(stream.Name)]), stream.Used
	switch {
	case !slices.ContainsFunc(r.script.Queries, func(q *plan.Query) bool { return slices.Contains(q.Inputs, stream) }):
		used = nil
	case len(endpoints) > 1: // THEN knows a repeated row by all of its columns.
		used = slices.Repeat([]bool{true}, len(used))
	}
	read := newReading(stream.Name, endpoints, stream.Record(), used)
	read.schema.Inferred = stream.Inferred
	read.isTable = false
	if stream.Timing == plan.ByField {
		read.schema.Time = stream.TimeField
	}
	if stream.Changelog {
		read.schema.Op = stream.FirstShown - 1
	}
	return read
}

func (r *run) tableReading(table *plan.Table) reading {
	read := newReading(table.Name, rebound(optional(table.Source), r.Dir, r.Sources[strings.ToLower(table.Name)]), table.Columns, table.Used)
	read.schema.Inferred = table.Inferred
	return read
}

func loadReading(load *plan.Statement) reading {
	used := load.Table.Used
	if used == nil {
		used = make([]bool, len(load.Table.Columns))
	}
	return newReading(load.Table.Name, rebound(optional(load.From), "", nil), load.Table.Columns, used)
}

func (r *run) readings() []reading {
	all := slices.Concat(plan.Map(r.script.Streams, r.streamReading), plan.Map(r.script.Tables, r.tableReading))
	for _, statement := range r.script.Setup {
		if statement.Action == plan.Load {
			all = append(all, loadReading(statement))
		}
	}
	return all
}

// sinkOf returns where the output with a query's Sink name goes.
func (r *run) sinkOf(name string) connector.Endpoint {
	var declared []ast.Endpoint
	if at := slices.IndexFunc(r.script.Streams, func(s *plan.Stream) bool { return strings.ToLower(s.Name) == name }); at >= 0 {
		declared = optional(r.script.Streams[at].Target)
	}
	if uri, given := r.Sinks[name]; given {
		return rebound(declared, r.Dir, []string{uri})[0]
	}
	return append(rebound(declared, r.Dir, nil), connector.Endpoint{URI: standard})[0]
}

// schemeOf returns the connector that serves an endpoint, or nil if it needs none.
func (r *run) schemeOf(e connector.Endpoint) connector.Scheme {
	return connector.SchemeOf(r.Schemes, e)
}

// isLive reports whether a source never ends.
func (r *run) isLive(e connector.Endpoint) bool {
	if scheme := r.schemeOf(e); scheme != nil {
		return scheme.IsLive()
	}
	return connector.IsLive(e)
}

// upstream returns the streams that a query depends on, through the queries that feed them too.
func (r *run) upstream(query *plan.Query) []*plan.Stream {
	streams := slices.Clone(query.Inputs)
	for i := 0; i < len(streams); i++ {
		for _, feeder := range r.script.Queries {
			if feeder.Stream == streams[i] {
				more, _ := plan.Split(feeder.Inputs, func(s *plan.Stream) bool { return !slices.Contains(streams, s) })
				streams = append(streams, more...)
			}
		}
	}
	return streams
}
