package engine

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/streamsql/streamsql/exec/internal/dataflow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/contract/tables"
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
	"github.com/streamsql/streamsql/uda"
)

// generic implements job.Generic. It is a statement that has been compiled once, and that runs without a job: a short
// read of views and tables, or a list of rows for a stream.
type generic struct {
	*engine
	names     *schema.Catalog
	script    *plan.Script
	given     []types.Type
	statement *plan.Statement
	result    *plan.Query   // of a read
	into      *stream       // or else
	views     []*source.Hub // in the order in which they are locked
	kinds     []types.Kind

	mutex    sync.Mutex
	machine  tables.Machine
	present  map[*plan.Table]tables.Rows // that it was compiled against
	compiled func()
	slots    []*types.Value
	rows     *vector.Batch

	hasPolled, isSlow bool
}

// errUnfit ends a run of a generic plan that is to be made by a plan of its own instead.
var errUnfit = errors.New("the generic plan does not serve")

func (e *engine) Generic(names *schema.Catalog, script *plan.Script, given []types.Type) job.Generic {
	if len(script.Setup) != 1 || script.Queries != nil || script.Tables != nil || script.Warned != nil {
		return nil
	}
	statement := script.Setup[0]
	if statement.Query == nil || statement.Query.RunsBody || statement.Query.Free.Has(script.Code) {
		return nil
	}
	g := &generic{engine: e, names: names, script: script, given: given, statement: statement}
	for _, table := range slices.SortedFunc(slices.Values(script.Snapshots), byName) {
		if hub := e.hubAt(table.Of); table.IsSystem || hub == nil || hub.View == nil {
			return nil
		} else if !slices.Contains(g.views, hub) {
			g.views = append(g.views, hub)
		}
	}
	switch {
	case isRead(statement) && statement.AsQuery().Sink == plan.Stdout:
		g.result, g.kinds = statement.AsQuery(), statement.Query.Columns.Kinds()
	case statement.Action == plan.Feed:
		hub := e.hubAt(statement.Stream.Pos)
		if hub == nil || !hub.IsClaimed() || !hasShape(hub, statement.Stream) {
			return nil
		}
		g.into, g.kinds = &stream{e, hub, statement.Stream}, kindsOf(statement.Stream.Record())
	default:
		return nil
	}
	return g
}

func (g *generic) Writes() bool { return g.into != nil }

func (g *generic) Run(ctx context.Context, values []types.Value) (read job.Query, w job.Write, ok bool) {
	g.calls.RLock()
	defer g.calls.RUnlock()
	if g.ctx.Err() != nil || ctx.Err() != nil || g.into != nil && !g.into.bound.IsStored() && !g.into.hub.HasReaders() {
		return nil, w, false
	}
	rows, err := g.atCut(ctx, values)
	if err != nil {
		return nil, w, false
	} else if g.into != nil {
		return nil, job.Write{Stream: g.into, Rows: []*vector.Batch{rows}}, true
	}
	q := &query{plan: g.result, results: resultsOf(rows), engine: g.engine, done: make(chan struct{})}
	q.report.Written, q.report.Stats.Written = int64(rows.Len()), int64(rows.Len())
	return g.shown([]*query{q.asEnded("", "")})[0], w, true
}

// atCut returns the statement's rows, once all that it reads has taken the inserts so far.
func (g *generic) atCut(ctx context.Context, values []types.Value) (rows *vector.Batch, err error) {
	defer diag.Contain(&err)
	err = diag.CatchAbort(func() {
		scope := dataflow.Scope{Hubs: g.views}
		if g.script.Earlier == nil {
			if g.views != nil && !g.graph.TryLock(g.views) {
				g.lockViews(ctx, scope)
			}
			defer g.unlockViews()
			rows = g.evaluate(values, nil)
			return
		}
		scope.Jobs = g.jobsOf(func(q *query) bool { return overlap(q.written, g.script.Earlier) })
		defer g.hold(ctx, scope).Release()
		diag.Must(g.graph.WithTables(ctx, func(shared tables.Machine) {
			g.lockViews(ctx, dataflow.Scope{})
			defer g.unlockViews()
			rows = g.evaluate(values, shared)
		}))
	})
	return rows, err
}

func (g *generic) lockViews(ctx context.Context, scope dataflow.Scope) {
	defer g.hold(ctx, scope).Release()
	for _, hub := range g.views {
		hub.View.Lock()
	}
}

func (g *generic) unlockViews() {
	for _, hub := range g.views {
		hub.View.Unlock()
	}
}

// evaluate aborts on any trouble. It is given the global tables if it reads some.
func (g *generic) evaluate(values []types.Value, shared tables.Machine) *vector.Batch {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if g.isSlow || g.Names() != g.names {
		diag.Must(errUnfit)
	}
	for _, hub := range g.views {
		_, err := hub.Failure()
		diag.Must(err)
	}
	if g.compiled == nil {
		g.compile(shared)
	}
	for _, table := range g.script.Snapshots {
		if g.present[table] != g.hubAt(table.Of).View.Rows {
			diag.Must(errUnfit)
		}
	}
	g.assign(values)
	defer g.shrink()
	g.rows, g.hasPolled = vector.NewBatch(g.kinds), false
	if g.machine.Atomically(g.compiled) != nil {
		diag.Must(errUnfit)
	}
	return g.rows
}

// shrink lets go of buffers that have grown large, since no budget counts them.
func (g *generic) shrink() {
	const most = 64 << 10
	if g.rows = nil; g.isSlow || g.machine.Bytes() > most {
		g.machine, g.compiled, g.slots = nil, nil, nil
	}
}

func (g *generic) compile(shared tables.Machine) {
	g.present = map[*plan.Table]tables.Rows{}
	for _, table := range g.script.Snapshots {
		g.present[table] = g.hubAt(table.Of).View.Rows
	}
	host := tables.Host{Present: g.present, MaxRecursion: g.settings.MaxRecursion, Poll: g.poll}
	host.Emit = func(_ *plan.Statement, row []types.Value) { g.rows.Append(row, 0, 1, 0) }
	if g.machine = uda.New(host); shared != nil {
		g.machine = shared.Fork(host)
	}
	compiler := g.machine.Compiler()
	g.slots = plan.Map(g.script.Variables, func(v plan.Variable) *types.Value { return compiler.Scope().Slot(v.Column) })
	g.compiled = compiler.Statement(g.statement, g.script.Code)
}

// poll comes after every so many steps, over all runs. A run that sees two is no short one.
func (g *generic) poll() {
	if g.isSlow, g.hasPolled = g.hasPolled, true; g.isSlow {
		diag.Must(errUnfit)
	}
}

func (g *generic) assign(values []types.Value) {
	var now types.Value
	for i, v := range g.script.Variables {
		switch {
		case v.Parameter == 0 && now.N == 0:
			now.N = g.settings.Now().UnixMicro()
			fallthrough
		case v.Parameter == 0:
			*g.slots[i] = now
		case v.Type == g.given[v.Parameter-1]:
			*g.slots[i] = values[v.Parameter-1]
		case values[v.Parameter-1].Null:
			diag.Must(errUnfit)
		default:
			value, err := convert.Parse(v.Type, values[v.Parameter-1].S)
			diag.Must(err)
			*g.slots[i] = value
		}
	}
}
