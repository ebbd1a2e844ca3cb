package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/expr/aggregate"
)

// UserCall is a call of an aggregate written in SQL.
type UserCall struct {
	Routine *Routine
	Args    Columns // not always distinct
	Results Columns
	Order   Order // of its own ORDER BY, until the binder has handed that to the operator
}

func (c UserCall) describe(p *printer) string {
	return fmt.Sprintf("%s(%s) AS (%s)", c.Routine.Name, p.columns(c.Args), p.columns(c.Results))
}

// Invoke feeds each group's rows to aggregates written in SQL. For each row, and at a group's end,
// it gives the cross product of what they return, after the keys and the built-in aggregates.
type Invoke struct {
	noExprs
	Grouping
	Users []UserCall
	Idle  int64 // if set, a group ends this many ticks after its last row

	// With Rerun the input is a relation, and so is the output: at each instant, what a fresh run
	// over each group's rows in Order returns.
	Rerun bool
	Order Order
}

// Reads returns the columns of the input that the operator needs.
func (o *Invoke) Reads() Columns {
	reads := o.Grouping.Reads().With(o.Order.Columns()...)
	for _, call := range o.Users {
		reads = reads.With(call.Args...)
	}
	return reads
}

// Blocking reports whether some results wait for the end of input.
func (o *Invoke) Blocking() bool {
	return !o.Rerun && o.Idle == 0 &&
		slices.ContainsFunc(o.Users, func(c UserCall) bool { return len(c.Routine.Terminate) > 0 })
}

func (o *Invoke) derive(n *Node) {
	o.deriveColumns(n)
	for _, call := range o.Users {
		n.Columns = append(n.Columns, call.Results...)
		n.calls(call.Routine)
	}
	n.Keyed = false
	if o.Rerun {
		n.changes()
	} else {
		n.stream()
	}
}

func (o *Invoke) describe(p *printer, n *Node) string {
	name := "Invoke "
	if o.Rerun {
		name = "Rerun "
	}
	text := name + list(o.Users, func(c UserCall) string { return c.describe(p) })
	if len(o.Calls) > 0 {
		text += ","
	}
	text += o.spelling(p) + clause(" in order of ", p.order(o.Order))
	if o.Idle > 0 {
		text += " idle " + p.ticks(o.Idle)
	}
	if o.Blocking() && !n.Timeless {
		text += ", blocking"
	}
	return text
}

func (o *Invoke) prune(n *Node, need Columns) *Node {
	pruned := *o
	if o.Rerun {
		pruned.Grouping = o.only(need)
	}
	return n.reading(&pruned, pruned.Reads())
}

func (o *Invoke) retention(n *Node) retention {
	if o.Rerun {
		return keepsInput("rerun", n)
	}
	fixed := len(o.Keys) == 0 && !slices.ContainsFunc(n.routines, (*Routine).mayGrow)
	return retention{
		kind: "invoke", kept: "the aggregate's tables" + forEach(o.Keys), grows: o.Idle == 0 && !fixed,
		unsaveable: unsaveable(aggregate.Never, o.Calls...), waitsForTime: o.Idle > 0, waitsForGap: o.Idle > 0, waitsForEnd: o.Blocking(),
	}
}

func (o *Invoke) partitioning(*Node) Partitioning {
	if o.Rerun {
		return Partitioning{Key: o.Keys, Sharded: true}
	}
	return Partitioning{Key: o.Keys, Order: NeedsOrder, Sharded: true, Sequenced: true, AtEnd: o.Blocking() || o.Idle > 0}
}

func (o *Invoke) lineage(*Node) Lineage { return Lineage{Begins: !o.Rerun, Times: RevisedTimes} }

// Runs feeds aggregates written in SQL the rows of a tumbling or a session window as they come, and so keeps none. It inserts all
// that a group has returned at the last tick of its interval, or at the end of its session, along with what a session window adds.
type Runs struct {
	noExprs
	Each   *Invoke // its keys are a session's Partition
	Window *Window
}

func (o *Runs) derive(n *Node) {
	o.Each.derive(n)
	n.Columns, n.Arrival = n.Columns.With(o.Window.Added()...), false
}

func (o *Runs) describe(p *printer, n *Node) string {
	bare := *o.Each
	bare.Rerun = true // which is never blocking
	return "RunEach " + o.Window.spelling(p) + strings.TrimPrefix(bare.describe(p, n), "Rerun")
}

func (o *Runs) prune(n *Node, need Columns) *Node {
	each := *o.Each
	each.Grouping = each.only(need)
	return n.reading(&Runs{Each: &each, Window: o.Window.only(need)}, each.Reads())
}

func (o *Runs) retention(*Node) retention {
	r := retention{kind: "runs", kept: "the aggregate's tables for each open group", unsaveable: unsaveable(aggregate.Never, o.Each.Calls...)}
	if o.Window.Kind == SessionWindow {
		r.waitsForTime, r.waitsForGap = true, true
	} else {
		r.grid = &o.Window.Grid
	}
	return r
}

func (o *Runs) partitioning(*Node) Partitioning {
	return Partitioning{Key: o.Each.Keys, Order: NeedsOrder, Sharded: o.Window.Kind != SessionWindow}
}

func (*Runs) lineage(*Node) Lineage { return Lineage{} }

// mayGrow reports whether a group has a table that can gain rows and never loses any.
func (r *Routine) mayGrow() bool {
	acts := func(statements []*Statement, action Action, t *Table) bool {
		return slices.ContainsFunc(statements, func(s *Statement) bool { return s.Action == action && s.Table == t })
	}
	return slices.ContainsFunc(r.Tables, func(t *Table) bool {
		return acts(r.Iterate, Insert, t) && !acts(slices.Concat(r.Iterate, r.Expire), Delete, t)
	})
}
