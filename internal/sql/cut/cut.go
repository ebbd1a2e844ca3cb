// Package cut is the planner's last step for a job on many machines: it cuts the queries of a script
// into stages, with an exchange wherever rows must meet by a key that they are not yet split by.
//
// It works from the sources up. An operator that needs no state, or that only shrinks its input, runs
// where its rows are. One that can run under many keys is put off until it is known which the next
// operator wants, so that a window's rows cross the network once and its retractions never do.
package cut

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Output is somewhere that the rows of some queries go.
type Output struct {
	Queries []*plan.Query
	Sink    int // its number, or -1 if the host takes the rows of its one query, in any order
	Name    string
	// Each key group may write by itself if the sink has a Key, for each query the column within which
	// order matters, or if it is Spread over many files.
	Key    plan.Columns
	Spread bool
}

// Script cuts the queries that the outputs need. It panics with a *diag.Error if they cannot be cut.
func Script(script *plan.Script, outputs []Output, isLive func(*plan.Stream) bool) *plan.Distributed {
	c := &cutter{
		script: script, isLive: isLive, Distributed: plan.Distributed{Owners: map[*plan.Node]*plan.Query{}},
		placed: map[*plan.Node]flow{}, sources: map[*plan.Stream]*plan.Stage{}, streams: map[*plan.Stream]flow{},
	}
	for _, output := range outputs {
		c.output(output)
	}
	for _, stage := range c.Stages {
		for _, link := range stage.Sends {
			link.To.Live = link.To.Live || stage.Live
		}
	}
	return &c.Distributed
}

type cutter struct {
	plan.Distributed
	script  *plan.Script
	isLive  func(*plan.Stream) bool
	placed  map[*plan.Node]flow
	sources map[*plan.Stream]*plan.Stage
	streams map[*plan.Stream]flow // those that are more than their source
}

// step is an operator of the script that has no place yet.
type step struct {
	*plan.Node
	query *plan.Query
}

func (c *cutter) output(output Output) {
	var inputs []approach
	for i, query := range output.Queries {
		switch rows := c.place(step{query.Root, query}); {
		case output.Sink < 0 || output.Spread:
			inputs = append(inputs, approach{branches: c.settle(rows, false), query: query})
		case output.Key != nil:
			inputs = append(inputs, c.approach(rows, query, need{key: output.Key[i : i+1], ordered: true}))
		default:
			inputs = append(inputs, c.approach(rows, query, need{ordered: true}))
		}
	}
	var roots []branch
	switch first := inputs[0].branches; {
	case output.Sink < 0:
		c.exchange(inputs[0], c.newStageFor(inputs[0], true), false).stage.Result = output.Queries[0]
		return
	case !output.Spread:
		roots = c.meet(inputs...)
	case len(inputs) == 1 && len(first) == 1 && first[0].stage.Source == nil:
		roots = first
	default:
		stage := c.newStageFor(inputs[0], true)
		roots = plan.Map(inputs, func(a approach) branch { return c.exchange(a, stage, false) })
	}
	stage := roots[0].stage
	stage.Writes = append(stage.Writes, plan.Write{
		Sink: output.Sink, Name: output.Name, Queries: output.Queries, Roots: plan.Map(roots, func(b branch) *plan.Node { return b.node }),
	})
}

// place returns where the rows of an operator are, having placed those below it.
func (c *cutter) place(s step) flow {
	if twin := s.query.Twins[s.Node]; twin != nil && twin != s.Node {
		return c.pick(c.place(step{twin, s.query}), s, twin.Columns)
	}
	if _, known := c.placed[s.Node]; !known {
		c.placed[s.Node] = c.placeNew(s)
	}
	return c.placed[s.Node]
}

func (c *cutter) input(s step, i int) flow { return c.place(step{s.Inputs[i], s.query}) }

func (c *cutter) inputs(s step) []flow {
	return plan.Map(s.Inputs, func(input *plan.Node) flow { return c.place(step{input, s.query}) })
}

// placeNew goes by an operator's partitioning, unless the operator is where rows come from, or has a
// way to send fewer of them.
func (c *cutter) placeNew(s step) flow {
	switch op := s.Op.(type) {
	case *plan.Scan:
		return c.scan(s, op)
	case *plan.Start:
		return c.start(s)
	case *plan.Union:
		return c.union(s, s.Arrival, c.inputs(s))
	case *plan.Ticks:
		return c.ticks(s, op.Grid)
	case *plan.ToStream:
		if op.Snapshots() {
			return c.snapshot(s)
		}
	case *plan.Pane:
		if !op.Partial {
			return c.inHalves(s, op.Grouping, op.Grid, func(merge plan.Grouping) plan.Op {
				return &plan.Pane{Grouping: merge, Grid: op.Grid, Merge: true}
			})
		}
	case *plan.Aggregate:
		if !op.Merge && s.Input().InsertOnly() {
			return c.inHalves(s, op.Grouping, eachInstant, func(merge plan.Grouping) plan.Op {
				return &plan.Aggregate{Grouping: merge, Merge: true, AtEnd: op.AtEnd, Lifetime: op.Lifetime}
			})
		}
	}
	switch p := s.Partitioning(); {
	case p.Placement == plan.Stateless:
		return c.then(c.input(s, 0), s)
	case p.Placement == plan.Anywhere:
		return c.each(c.settle(c.input(s, 0), false), s)
	case p.Placement == plan.Together:
		return c.alone(s, p.Order == plan.NeedsOrder, c.inputs(s)...)
	case len(s.Inputs) > 1:
		return c.join(s, p)
	case p.Sequenced && len(p.Key) > 0:
		return c.sequenced(s, p)
	case p.Deferred:
		return c.input(s, 0).putOff(s)
	}
	return c.keyed(s, c.input(s, 0))
}

func (c *cutter) scan(s step, op *plan.Scan) flow {
	stream := op.Stream
	if stream.IsView && stream.Changelog {
		panic(diag.Errorf(stream.Pos, "a runner keeps no materialized view of a relation").WithHint("make it a plain VIEW"))
	}
	if stream.Timing != plan.ByFeeders && !stream.Changelog {
		return flow{branches: []branch{c.add(s, c.source(stream))}}
	}
	var fields []int // that the stream's flow has
	for field, used := range stream.Used {
		if used || !stream.Changelog {
			fields = append(fields, field)
		}
	}
	if _, known := c.streams[stream]; !known && stream.Changelog {
		c.streams[stream] = c.replay(s, stream, fields)
	} else if !known {
		c.streams[stream] = c.feeders(s, stream)
	}
	rows := c.streams[stream]
	return c.pick(rows, s, plan.Map(op.Fields, func(field int) *plan.Column { return rows.columns()[slices.Index(fields, field)] }))
}

func (c *cutter) source(stream *plan.Stream) *plan.Stage {
	if c.sources[stream] == nil {
		c.sources[stream] = c.newStage(plan.Stage{Source: stream, Clock: stream.Clock, Live: c.isLive(stream)})
	}
	return c.sources[stream]
}

// scanOf returns a Scan with new columns.
func scanOf(s step, stream *plan.Stream, fields []int) step {
	columns := plan.Map(fields, func(field int) *plan.Column {
		return &plan.Column{Name: stream.Fields[field].Name, Type: stream.Fields[field].Type}
	})
	return step{plan.New(s.Pos, &plan.Scan{Stream: stream, Fields: fields, Columns: columns}), s.query}
}

// replay sends the records of a changelog to where the last row of their key is.
func (c *cutter) replay(s step, stream *plan.Stream, fields []int) flow {
	asRecords := *stream
	asRecords.Changelog = false
	records := scanOf(s, &asRecords, fields)
	var key plan.Columns
	for i, field := range fields {
		if slices.Contains(stream.PrimaryKey, field) || len(stream.PrimaryKey) == 0 && field >= stream.FirstShown {
			key = append(key, records.Columns[i])
		}
	}
	if stream.Debezium { // A truncation, or a change of key, concerns other keys than its own.
		key = nil
	}
	sent := c.meet(approach{branches: []branch{c.add(records, c.source(stream))}, key: key, query: s.query})
	return flow{branches: []branch{c.apply(s.other(&plan.Replay{Stream: stream}, records.Node), sent...)}}
}

func (c *cutter) feeders(s step, stream *plan.Stream) flow {
	var inputs []flow
	for _, query := range c.script.Queries {
		if query.Stream == stream {
			inputs = append(inputs, c.place(step{query.Root, query}))
		}
	}
	if len(inputs) == 0 {
		panic(diag.Errorf(stream.Pos, "nothing gives %s any rows", stream.Name))
	}
	if len(inputs) == 1 {
		return inputs[0]
	}
	fields := make([]int, len(stream.Fields))
	for i := range fields {
		fields[i] = i
	}
	return c.union(scanOf(s, stream, fields), true, inputs)
}

// mostBranches keeps a plan of unions of unions small, and an input's number within its part of a tag.
const mostBranches = 64

// union needs no operator: the exchange that follows it takes all of the branches.
func (c *cutter) union(s step, ordered bool, inputs []flow) flow {
	var all []branch
	for _, input := range inputs {
		settled := flow{branches: c.settle(input, ordered)}
		if all = append(all, c.pick(settled, s, settled.columns()).branches...); len(all) > mostBranches {
			all = c.meet(approach{branches: all, query: s.query})
		}
	}
	return flow{branches: all}
}

// other returns another operator in s's place.
func (s step) other(op plan.Op, inputs ...*plan.Node) step {
	return step{plan.New(s.Pos, op, inputs...), s.query}
}
