package exec

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// standard is the URI of standard input and output.
const standard = "-"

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
	endpoints, used := connector.Rebound(stream.Sources, r.Dir, r.Sources[strings.ToLower(stream.Name)]), stream.Used
	switch {
	case !slices.ContainsFunc(r.script.Queries, func(q *plan.Query) bool { return slices.Contains(q.Inputs, stream) }):
		used = nil
	case len(endpoints) > 1: // THEN knows a repeated row by all of its columns.
		used = slices.Repeat([]bool{true}, len(used))
	}
	read := newReading(stream.Name, endpoints, stream.Record(), used)
	if stream.Inferred {
		r.Inferred.Describe(stream.Pos, &read.schema)
	}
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
	read := newReading(table.Name, connector.Rebound(optional(table.Source), r.Dir, r.Sources[strings.ToLower(table.Name)]), table.Columns, table.Used)
	if table.Inferred {
		r.Inferred.Describe(table.Pos, &read.schema)
	}
	return read
}

func loadReading(load *plan.Statement) reading {
	used := load.Table.Used
	if used == nil {
		used = make([]bool, len(load.Table.Columns))
	}
	return newReading(load.Table.Name, connector.Rebound(optional(load.From), "", nil), load.Table.Columns, used)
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
		return connector.Rebound(declared, r.Dir, []string{uri})[0]
	}
	return append(connector.Rebound(declared, r.Dir, nil), connector.Endpoint{URI: standard})[0]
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
