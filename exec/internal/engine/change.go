package engine

import (
	"context"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/dataflow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/contract/tables"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
)

// change is what a script, or its record in the log, does to an engine's declarations, hubs and queries. It has no effect
// until it is committed.
type change struct {
	*routes
	names    *schema.Catalog               // from then on
	reshaped map[*source.Hub]*plan.Stream  // the hubs that go on for another declaration
	contents map[*source.Hub]*vector.Batch // the rows that views get
	claimed  []*source.Hub
	leaving  []*query
	rekeyed  map[*query]*plan.Query // that go on for another statement, which means the same
	opened   []*query
	ended    []*query // that come from a checkpoint, and have no job

	gate *source.Gate
	hold *dataflow.Hold
}

func newChange(r *routes, names *schema.Catalog) *change {
	return &change{routes: r, names: names, reshaped: map[*source.Hub]*plan.Stream{}, contents: map[*source.Hub]*vector.Batch{}, rekeyed: map[*query]*plan.Query{}}
}

// quiesce holds a part of the graph, and keeps rows from it, until release.
func (c *change) quiesce(ctx context.Context, scope dataflow.Scope) {
	c.gate = c.graph.Intake.Shut(c.graph.Upstream(scope))
	c.hold = c.engine.hold(ctx, scope)
}

func (c *change) release() {
	c.hold.Release()
	c.gate.Open()
}

// abandon follows a failure before commit.
func (c *change) abandon(cause error) {
	for _, q := range c.opened {
		q.abandon(cause)
	}
	for _, hub := range c.created {
		c.graph.Drop(hub, cause)
	}
}

// leave stops a query for good.
func (c *change) leave(q *query) {
	if q.isLeaving.Store(true); q.hasEnded() {
		return
	}
	q.cancel(errStopped)
	if j := c.jobOf(q); j != nil {
		c.hold.LetGo(j)
	}
	<-q.done
}

// commit cannot fail.
func (c *change) commit() {
	for _, q := range c.leaving {
		c.leave(q)
	}
	if len(c.reshaped) > 0 {
		for _, q := range c.all() {
			if err := c.lostColumn(q); err != nil {
				q.cancel(err)
			}
		}
	}
	for hub, stream := range c.reshaped {
		hub.Reshape(stream)
	}
	for _, hub := range c.claimed {
		hub.Claim()
	}
	c.publish()
	for _, hub := range c.retired {
		c.graph.Drop(hub, diag.Errorf(diag.Pos{}, "the %s %s has been dropped or replaced", kindOf(hub.Bound()), hub.Bound().Name).WithHint("ask the engine for it again"))
	}
	jobs := plan.Map(c.opened, func(q *query) *dataflow.Job { return q.job })
	for _, j := range jobs {
		if j.Inherits {
			j.OpenInherited()
		}
		if len(c.contents) > 0 { // It must not miss the difference.
			j.Subscribe()
		}
	}
	for hub, rows := range c.contents {
		hub.View.Become(rows)
	}
	if jobs != nil {
		c.graph.Join(c.hold, jobs...)
	}
}

// publish lets other calls see the change.
func (c *change) publish() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.names != nil {
		c.engine.names = c.names.Clone()
		c.engine.names.Standing, c.engine.names.Restored, c.engine.names.Rebinds = nil, nil, false
	}
	for _, pos := range c.script.Dropped {
		delete(c.hubs, pos)
		delete(c.lasting, pos)
	}
	for stream, hub := range c.settled {
		if c.hubs[stream.Pos] = hub; hub == nil {
			delete(c.hubs, stream.Pos)
		}
	}
	for _, table := range c.script.Tables {
		if table.Lasting {
			c.lasting[table.Pos] = table
		}
	}
	for _, q := range c.leaving {
		if c.stored[q.key] == q {
			delete(c.stored, q.key)
		}
	}
	for q, p := range c.rekeyed {
		delete(c.stored, q.key)
		rules := q.rules[q.source.Position().Serial()]
		delete(q.rules, q.source.Position().Serial())
		q.rules[p.Source.Position().Serial()] = rules
		q.key, q.source = keyOf(p), p.Source
		c.stored[q.key] = q
	}
	for _, q := range slices.Concat(c.opened, c.ended) {
		if c.lastID = max(c.lastID, q.id); q.isStored() {
			c.stored[q.key] = q
		}
	}
	for _, q := range c.opened {
		c.running[q] = struct{}{}
	}
}

// forgetTables frees those that are not declared, and that no query uses.
func (c *change) forgetTables(ctx context.Context) {
	if len(c.script.Tables)+len(c.script.Dropped) == 0 {
		return
	}
	_ = c.graph.WithTables(ctx, func(machine tables.Machine) { // Otherwise a later script does.
		queries, unused := c.all(), []*plan.Table(nil)
		c.loaded, unused = plan.Split(c.loaded, func(table *plan.Table) bool {
			return c.lasting[table.Pos] == table || slices.ContainsFunc(queries, func(q *query) bool { return slices.Contains(q.tables, table) })
		})
		for _, table := range unused {
			machine.Forget(table)
		}
	})
}

func kindOf(stream *plan.Stream) string {
	if stream.IsView {
		return "view"
	}
	return "stream"
}
