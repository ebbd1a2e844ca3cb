package dataflow

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Standard is the URI of standard input and output.
const Standard = "-"

// Endpoints says where a script reads and writes, under some settings. It opens nothing.
type Endpoints struct {
	job.Settings
	Script *plan.Script
}

func optional(declared *ast.Endpoint) []ast.Endpoint {
	if declared == nil {
		return nil
	}
	return []ast.Endpoint{*declared}
}

// Reading is something to read, and what to take from it.
type Reading struct {
	Endpoints []connector.Endpoint
	Schema    connector.Schema
	Used      []bool // nil if it is never opened
	IsTable   bool
}

func newReading(name string, endpoints []connector.Endpoint, fields []types.Column, used []bool) Reading {
	schema := connector.Schema{Name: name, Time: -1, Op: -1}
	for i, field := range fields {
		schema.Fields = append(schema.Fields, connector.Field{Column: field, Used: used != nil && used[i]})
	}
	return Reading{endpoints, schema, used, true}
}

func (p *Endpoints) sourcesOf(stream *plan.Stream) []connector.Endpoint {
	return connector.Rebound(stream.Sources, p.Dir, p.Sources[strings.ToLower(stream.Name)])
}

// StreamReading returns how a stream is read.
func (p *Endpoints) StreamReading(stream *plan.Stream) Reading {
	endpoints, used := p.sourcesOf(stream), stream.Used
	switch {
	case !slices.ContainsFunc(p.Script.Queries, func(q *plan.Query) bool { return slices.Contains(q.Inputs, stream) }):
		used = nil
	case len(endpoints) > 1: // THEN knows a repeated row by all of its columns.
		used = slices.Repeat([]bool{true}, len(used))
	}
	read := newReading(stream.Name, endpoints, stream.Record(), used)
	if len(endpoints) == 1 {
		p.narrow(read, stream.Wanted)
	}
	if stream.Inferred {
		p.Inferred.Describe(stream.Pos, &read.Schema)
	}
	read.IsTable = false
	if stream.Timing == plan.ByField && !stream.ComputesTime() {
		read.Schema.Time = stream.TimeField
	}
	if stream.Changelog {
		read.Schema.Op = stream.FirstShown - 1
	}
	return read
}

// narrow tells the readers which fields of ROWs are wanted. A checkpoint holds the others too, since an edit may come to want them.
func (p *Endpoints) narrow(read Reading, wanted map[int]types.Type) {
	for field, t := range wanted {
		read.Schema.Fields[field].Wanted, read.Schema.Fields[field].KeepsAll = t, p.State != ""
	}
}

// TableReading returns how a table is read from its SOURCE.
func (p *Endpoints) TableReading(table *plan.Table) Reading {
	read := newReading(table.Name, connector.Rebound(optional(table.Source), p.Dir, p.Sources[strings.ToLower(table.Name)]), table.Columns, table.Used)
	p.narrow(read, table.Wanted)
	if table.Inferred {
		p.Inferred.Describe(table.Pos, &read.Schema)
	}
	return read
}

func loadReading(load *plan.Statement) Reading {
	used := load.Table.Used
	if used == nil {
		used = make([]bool, len(load.Table.Columns))
	}
	return newReading(load.Table.Name, connector.Rebound(optional(load.From), "", nil), load.Table.Columns, used)
}

// Readings returns how each stream and table is read.
func (p *Endpoints) Readings() []Reading {
	all := slices.Concat(plan.Map(p.Script.Streams, p.StreamReading), plan.Map(p.Script.Tables, p.TableReading))
	for _, statement := range p.Script.Setup {
		if statement.Action == plan.Load {
			all = append(all, loadReading(statement))
		}
	}
	return all
}

// SinkOf returns where the output with a query's Sink name goes.
func (p *Endpoints) SinkOf(name string) connector.Endpoint {
	var declared []ast.Endpoint
	if at := slices.IndexFunc(p.Script.Streams, func(s *plan.Stream) bool { return strings.ToLower(s.Name) == name }); at >= 0 {
		declared = optional(p.Script.Streams[at].Target)
	}
	for _, query := range slices.Concat(p.Script.Queries, plan.Map(p.Script.Prints, (*plan.Statement).AsQuery)) {
		if to := plan.CopyTarget(query.Source); to != nil && query.Sink == name {
			declared = optional(to)
		}
	}
	if uri, given := p.Sinks[name]; given {
		return connector.Rebound(declared, p.Dir, []string{uri})[0]
	}
	return append(connector.Rebound(declared, p.Dir, nil), connector.Endpoint{URI: Standard})[0]
}

// IsLive reports whether a source never ends.
func (p *Endpoints) IsLive(e connector.Endpoint) bool { return p.Schemes.Source(e).Live }

// upstream returns the streams that a query depends on, through the queries that feed them too.
func (p *Endpoints) upstream(query *plan.Query) []*plan.Stream {
	streams := slices.Clone(query.Inputs)
	for i := 0; i < len(streams); i++ {
		for _, feeder := range p.Script.Queries {
			if feeder.Stream == streams[i] {
				more, _ := plan.Split(feeder.Inputs, func(s *plan.Stream) bool { return !slices.Contains(streams, s) })
				streams = append(streams, more...)
			}
		}
	}
	return streams
}

// ReadSettings returns what every source is opened with.
func (p *Endpoints) ReadSettings() connector.Settings {
	return connector.Settings{
		Workers: p.Workers, KeepRaw: p.keepsRejects(), Stdin: p.Stdin, AllowFiles: p.AllowFiles, AllowNetwork: p.AllowNetwork, Warn: p.Warn,
		Disk: p.Disk, Now: p.Now,
	}
}

// HasValues reports whether the script's own statements give a stream rows or progress.
func (p *Endpoints) HasValues(stream *plan.Stream) bool {
	return slices.ContainsFunc(p.Script.Setup, func(s *plan.Statement) bool { return s.Stream == stream })
}

func (p *Endpoints) supplyOf(stream *plan.Stream) (supply connector.Supply) {
	for _, e := range p.sourcesOf(stream) {
		supply = max(supply, p.Schemes.Source(e).Supply(stream.IdleTimeout > 0 || stream.Timing == plan.ByWallClock))
	}
	return supply
}

// SupplyThroughHubs says whether the rows that a query gets through the hubs of an engine could be had again. Its log has the host's.
func (p *Endpoints) SupplyThroughHubs(query *plan.Query) connector.Supply {
	isLost := func(stream *plan.Stream) bool {
		return slices.ContainsFunc(p.sourcesOf(stream), func(e connector.Endpoint) bool { return !p.Schemes.Source(e).IsResumable() })
	}
	if p.State == "" || slices.ContainsFunc(p.upstream(query), isLost) {
		return connector.Once
	}
	return connector.Fleeting
}
