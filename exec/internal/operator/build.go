// Package operator runs continuous queries on batches of changes. Build walks a plan from its root, and
// connects an operator for each node to the outlets of its inputs, which then push batches into it.
//
// Each operator lies in one file, with the instant that it waits for and its saving and restoring.
// Its work follows the size of the change, not that of the relation. With several workers, an exchange
// runs it as shards, by the key of the node's plan.Partitioning.
package operator

import (
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/contract/tables"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/spill"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// Input is a stream as queries see it.
type Input struct {
	*flow.Outlet
	Fields []int // the field of the stream that each column holds
	// ReadSaved returns saved rows of the stream, with those columns. It is needed only by Restore.
	ReadSaved func(*checkpoint.Reader) *vector.Batch
}

// Host is what a query needs from the run.
type Host struct {
	Env     *flow.Env
	Workers int
	Tables  tables.Machine
	Limits  tables.Host // but for Emit and Writes
	Input   func(*plan.Stream) Input
	// Printer returns a consumer for rows that one operator's bodies print. Such a row is the place of
	// its statement in the query's Prints, and its values encoded as one text.
	Printer func() flow.Operator
	// Unordered says that the inputs may be, which only a query that goes row by row can bear.
	Unordered bool
	// StartsAtOnce has an aggregate with no GROUP BY give its row at the first progress, and not only at the first row.
	StartsAtOnce bool
	// TablesChange says that others may change the global tables between two rows.
	TablesChange bool
	// Windows may be nil.
	Windows Windows
}

// query builds the operators of one query.
type query struct {
	Host
	*plan.Query
	machine tables.Machine
	size    int
	inputs  map[*plan.Stream]Input
	built   map[*plan.Node]*flow.Outlet
	order   []*plan.Node // those that are built, each before those that it is the first to read
	states  map[*plan.Node][]saver
	starts  map[*plan.Node]*start
	claims  map[*plan.Node]*spill.Claim
	serial  ports
	shards  []*shard
	running *step // the operator whose transaction is in progress

	archivers map[*plan.Node]*archiver   // which its shards have too
	rooms     map[*plan.Node]*spill.Room // likewise
	sizes     map[*plan.Node][]func() int64
	queues    []*timeQueue

	meanings  *plan.Meanings // nil until steps is called
	stateful  []plan.Step
	recalling []*recall

	// In a shard.
	share  share
	tagged bool    // origins are the exchange's tags
	invoke *invoke // the operator, if they are
}

func newQuery(host Host, p *plan.Query) *query {
	q := &query{Host: host, Query: p, size: host.Env.BatchSize, inputs: map[*plan.Stream]Input{}, built: map[*plan.Node]*flow.Outlet{}, states: map[*plan.Node][]saver{}}
	q.starts, q.claims, q.archivers = map[*plan.Node]*start{}, map[*plan.Node]*spill.Claim{}, map[*plan.Node]*archiver{}
	q.rooms, q.sizes = map[*plan.Node]*spill.Room{}, map[*plan.Node][]func() int64{}
	limits := host.Limits
	limits.Writes, limits.Emit = p.Serial, func(statement *plan.Statement, row []types.Value) { q.running.print(statement, row) }
	q.machine = host.Tables.Fork(limits)
	q.Env.Track(p.Source.Position(), func() string { return "the storage of this query's aggregates" }, q.machine.Bytes)
	return q
}

// Build connects a query to its inputs.
func Build(host Host, p *plan.Query) Running {
	host.Env.Owner = p
	defer func() { host.Env.Owner = nil }()
	q := newQuery(host, p)
	for _, stream := range p.Inputs {
		q.inputs[stream] = host.Input(stream)
	}
	if p.Serial {
		q.serialize()
	}
	root := q.build(p.Root)
	if p.Table != nil {
		out := flow.NewOutlet(q.Env, nil, 1)
		root.Connect(out.Guard(&tableWriter{Outlet: out, query: q, row: make([]types.Value, len(p.Output))}))
	}
	return Running{root, q.built, q}
}

func (q *query) build(n *plan.Node) *flow.Outlet {
	if twin := q.Twins[n]; twin != nil {
		n = twin
	}
	if q.built[n] == nil {
		q.built[n], q.order = flow.NewOutlet(q.Env, n.Columns.Kinds(), q.size), append(q.order, n)
		q.built[n].Unordered = q.Unordered
		if how := q.splitOf(n); how != nil {
			q.connectExchange(n, how, q.built[n])
		} else {
			q.connect(n, q.built[n])
		}
	}
	return q.built[n]
}

// connect makes n's operator, and connects it to its inputs.
func (q *query) connect(n *plan.Node, out *flow.Outlet) {
	switch op := n.Op.(type) {
	case *plan.Scan:
		input := q.inputs[op.Stream]
		input.Connect(&flow.Picker{Outlet: out, Columns: plan.Map(op.Fields, func(field int) int { return slices.Index(input.Fields, field) })})
	case *plan.Start:
		q.connectStart(n, out)
	case *plan.Union:
		q.align(n, flow.Merge{Outlet: out}, n.Inputs...)
	case *plan.Stamp:
		q.align(n, newStamp(n, op, out), n.Inputs...)
	case *plan.Threshold:
		q.align(n, q.newThreshold(n, op, out), n.Inputs[1], n.Inputs[0])
	case *plan.Join:
		if n.Inputs[1].Timeless {
			q.attachStateless(n, q.newLookup(n, out))
		} else {
			j := q.newJoin(n, op, out)
			q.align(n, q.joinWithTier(n, j), n.Inputs[j.first], n.Inputs[1-j.first])
		}
	case *plan.ToStream:
		switch {
		case op.Mode == plan.Final && n.Input().InsertOnly():
			q.attach(n, q.newFinal(n, op, out))
		case op.Snapshots():
			s := q.newSnapshot(n, op, out)
			s.reporters = q.align(n, s, n.Inputs...)[1:]
		default:
			q.attach(n, q.newNet(n, op, out))
		}
	case *plan.Filter:
		q.attachStateless(n, q.newFilter(n, op, out))
	case *plan.Project:
		q.attachStateless(n, q.newProject(n, op, out))
	case *plan.Repeat:
		q.attach(n, &repeat{Outlet: out, count: n.Columns.Index(op.Count)})
	default:
		q.attach(n, q.newUnary(n, out))
	}
}

// kept is an operator with state.
type kept interface {
	flow.Operator
	saver
}

func (q *query) newUnary(n *plan.Node, out *flow.Outlet) kept {
	switch op := n.Op.(type) {
	case *plan.Number:
		return &number{Outlet: out}
	case *plan.Limit:
		return q.newLimit(n, op, out)
	case *plan.Window:
		return q.newWindow(n, op, out)
	case *plan.Burst:
		return newBurst(n, op.Window, out)
	case *plan.Ticks:
		return &ticks{Outlet: out, grid: op.Grid, next: plan.Forever}
	case *plan.Leaders:
		return &leaders{Outlet: out, op: op, rows: state.Queue{Claim: q.claim(n)}, column: n.Columns.Index(op.Key.Column), end: plan.MinTime}
	case *plan.During:
		return newDuring(n, op, out)
	case *plan.Pane:
		return q.withTier(n, q.newPane(n, op, out))
	case *plan.Runs:
		return q.newRuns(n, op, out)
	case *plan.Sessions:
		return q.withTier(n, q.newSessionGroups(n, op, out))
	case *plan.Aggregate:
		return q.maybeAtEnd(q.withTier(n, q.newAggregate(n, op, out)), op.AtEnd)
	case *plan.Rank:
		return q.newRank(n, op, out)
	case *plan.Analytic:
		return q.newAnalytic(n, op, out)
	case *plan.Over:
		return q.newOver(n, op, out)
	case *plan.Match:
		return q.newMatch(n, op, out)
	case *plan.Invoke:
		if op.Rerun {
			return q.newRerun(n, op, out)
		}
		return q.newInvoke(n, op, out)
	}
	panic(fmt.Sprintf("the planner put %T on a stream", n.Op))
}

func (q *query) attach(n *plan.Node, op flow.Operator) {
	q.build(n.Input()).Connect(q.register(n, op).Guard(op))
}

func (q *query) align(n *plan.Node, op flow.Aligned, inputs ...*plan.Node) []*flow.Port {
	out, aligner := q.register(n, op), flow.NewAligner(op)
	aligner.Unordered, aligner.Claim = out.Unordered, q.room(n).NewClaim()
	q.trackYielding(n, aligner.Bytes, aligner.Claim.Excuse(aligner.Bytes))
	q.Env.TrackWait(aligner.WaitsUntil)
	var waiting ports
	q.states[n] = append(q.states[n], &waiting)
	return plan.Map(inputs, func(input *plan.Node) *flow.Port {
		port := aligner.Add(input.Columns.Kinds())
		waiting = append(waiting, alignedInput{port, input.Columns.Kinds(), slices.Index(n.Inputs, input)})
		q.build(input).Connect(out.Guard(port))
		return port
	})
}

// register hooks up what n's operator does beside taking rows, and returns its outlet.
func (q *query) register(n *plan.Node, op interface{ End(last int64) }) *flow.Outlet {
	if holder, ok := op.(stateful); ok {
		q.trackYielding(n, holder.Bytes, q.claims[n].Excuse(holder.Bytes))
	}
	if holder, ok := op.(saver); ok {
		q.states[n] = append(q.states[n], holder)
	}
	if holder, ok := op.(exactWaiter); ok && q.Env.Groups > 0 {
		q.Env.TrackWait(holder.givesAt)
	} else if holder, ok := op.(waiter); ok {
		q.Env.TrackWait(holder.waitsUntil)
	}
	if waiting, ok := op.(timed); ok {
		q.built[n].Complete = waiting.complete
	}
	return q.built[n]
}

// stateful is an operator that remembers rows.
type stateful interface{ Bytes() int64 }

func (q *query) track(n *plan.Node, bytes func() int64) { q.trackYielding(n, bytes, nil) }

func (q *query) trackYielding(n *plan.Node, bytes func() int64, excused func(bytes int64) int64) {
	q.sizes[n] = append(q.sizes[n], bytes)
	q.Env.TrackYielding(n.Pos, func() string {
		return "the operator " + n.Name() + " of the query at " + q.Source.Position().Place()
	}, flow.BoundIt, bytes, excused)
}

// Size returns what a node's operator holds.
func (r Running) Size(n *plan.Node) (inMemory, onDisk int64) {
	for _, bytes := range r.query.sizes[n] {
		inMemory += bytes()
	}
	onDisk, _ = r.query.rooms[n].Stored()
	return inMemory, onDisk
}
