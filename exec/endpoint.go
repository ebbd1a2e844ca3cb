package exec

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
)

// standard is the URI of standard input and output.
const standard = "-"

func endpointOf(declared ast.Endpoint) connector.Endpoint {
	e := connector.Endpoint{Pos: declared.Pos, URI: declared.URI, Dir: declared.File.Dir}
	for _, option := range declared.Options {
		if option.Name.Key() != plan.MaxJumpOption {
			e.Options = append(e.Options, connector.Option{Pos: option.Name.Pos, Name: option.Name.Key(), Value: option.Value})
		}
	}
	return e
}

// rebound returns the declared endpoints, or the URIs given in their place. Those keep the options.
func rebound(declared []ast.Endpoint, uris []string) []connector.Endpoint {
	endpoints := plan.Map(declared, endpointOf)
	if len(uris) == 0 {
		return endpoints
	}
	given := make([]connector.Endpoint, len(uris))
	for i, uri := range uris {
		if given[i].URI = uri; len(endpoints) > 0 {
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
}

func newReading(name string, endpoints []connector.Endpoint, fields []types.Column, used []bool) reading {
	schema := connector.Schema{Name: name, Time: -1, Op: -1}
	for i, field := range fields {
		schema.Fields = append(schema.Fields, connector.Field{Column: field, Used: used != nil && used[i]})
	}
	return reading{endpoints, schema, used}
}

func (r *run) streamReading(stream *plan.Stream) reading {
	endpoints, used := rebound(stream.Sources, r.Sources[strings.ToLower(stream.Name)]), stream.Used
	switch {
	case !slices.ContainsFunc(r.script.Queries, func(q *plan.Query) bool { return slices.Contains(q.Inputs, stream) }):
		used = nil
	case len(endpoints) > 1: // THEN knows a repeated row by all of its columns.
		used = slices.Repeat([]bool{true}, len(used))
	}
	read := newReading(stream.Name, endpoints, stream.Record(), used)
	if stream.Timing == plan.ByField {
		read.schema.Time = stream.TimeField
	}
	if stream.Changelog {
		read.schema.Op = stream.FirstShown - 1
	}
	return read
}

func (r *run) tableReading(table *plan.Table) reading {
	return newReading(table.Name, rebound(optional(table.Source), r.Sources[strings.ToLower(table.Name)]), table.Columns, table.Used)
}

func loadReading(load *plan.Statement) reading {
	used := load.Table.Used
	if used == nil {
		used = make([]bool, len(load.Table.Columns))
	}
	return newReading(load.Table.Name, rebound(optional(load.From), nil), load.Table.Columns, used)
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
		return rebound(declared, []string{uri})[0]
	}
	return append(rebound(declared, nil), connector.Endpoint{URI: standard})[0]
}

// check aborts if an endpoint is malformed, or a name given with a URI is not in the script.
func (r *run) check() {
	var names []string
	readsStandard := false
	for _, read := range r.readings() {
		names = append(names, strings.ToLower(read.schema.Name))
		for _, e := range read.endpoints {
			// A Stream Mill library is an error only when it is to be read: --source may be meant to replace it.
			if err := connector.Check(e, read.schema); !strings.HasSuffix(e.URI, ".so") {
				must(err)
			}
			if e.URI == standard && read.used != nil {
				if readsStandard {
					must(diag.Errorf(e.Pos, "standard input can be read only once").WithHint("read it into one stream, and derive the others from that"))
				}
				readsStandard = true
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Sources)) {
		if !slices.Contains(names, name) {
			must(diag.Errorf(diag.Pos{}, "there is no stream or table %s to read from a source", diag.Excerpt(name)).WithHint("%s", diag.DidYouMean(name, names)))
		}
	}
	for _, stream := range r.script.Streams {
		if stream.Timing == plan.ByFeeders && len(r.Sources[strings.ToLower(stream.Name)]) > 0 {
			must(diag.Errorf(stream.Pos, "%s takes its time from the query that feeds it, so it cannot also have a source", stream.Name).
				WithHint("declare it with ORDER BY a column"))
		}
	}
	must(connector.CheckSink(r.sinkOf(plan.Stdout)))
	for _, query := range r.script.Queries {
		if query.Sink != "" {
			must(connector.CheckSink(r.sinkOf(query.Sink)))
		}
	}
}

// checkNotInput aborts if writing a sink would destroy a file that the script names as input.
func (r *run) checkNotInput(sink connector.Endpoint) {
	path := connector.SinkFile(sink)
	written, err := os.Stat(path)
	if path == "" || err != nil || !written.Mode().IsRegular() {
		return
	}
	inputs := slices.Clone(r.Scripts)
	for _, read := range r.readings() {
		for _, e := range read.endpoints {
			inputs = append(inputs, connector.Files(e)...)
		}
	}
	for _, input := range inputs {
		if info, err := os.Stat(input); err == nil && os.SameFile(info, written) {
			must(diag.Errorf(sink.Pos, "%s is an input of this run, so it cannot also be written", diag.Quote(sink.URI)).WithHint("write to another file"))
		}
	}
}
