package plan

import "github.com/streamsql/streamsql/internal/expr/aggregate"

// Pane aggregates a stream over each interval of a tumbling Grid, keeps no rows, and inserts each
// group's row at the interval's last tick.
type Pane struct {
	noExprs
	Grouping
	Grid    Grid
	Partial bool // the results are for an Aggregate or another Pane to merge
	Merge   bool // as in Aggregate
}

func (o *Pane) derive(n *Node) {
	o.deriveColumns(n)
	n.stream()
	n.Arrival = false
}

func (o *Pane) describe(p *printer, _ *Node) string {
	name := "AggregateEach"
	if o.Partial {
		name = "Panes"
	} else if o.Merge {
		name = "MergeEach"
	}
	return name + " [" + p.grid(o.Grid) + "]" + o.spelling(p)
}

func (o *Pane) prune(n *Node, need Columns) *Node {
	pruned := *o
	pruned.Grouping = o.only(need)
	return n.reading(&pruned, pruned.Reads())
}

func (o *Pane) retention(*Node) retention {
	return retention{
		kind: "pane", kept: "one row for each group of the open pane", unsaveable: unsaveable(aggregate.Never, o.Calls...),
		bears: withinPanes, grid: &o.Grid,
	}
}

func (o *Pane) partitioning(*Node) Partitioning {
	if o.Partial { // So the rows of a hot key can go to all shards.
		return Partitioning{Placement: Anywhere, Sharded: true}
	}
	return Partitioning{Key: o.Keys, Sharded: true}
}

func (*Pane) lineage(*Node) Lineage { return Lineage{} }

// Sessions is a Pane of one tick over the Burst of a session window, without the rows in between. Its
// Keys are the Window's ID, and any of its Partition and Bounds.
type Sessions struct {
	noExprs
	Grouping
	Window *Window
}

func (o *Sessions) derive(n *Node) {
	o.deriveColumns(n)
	n.stream()
	n.Arrival = false
}

func (o *Sessions) describe(p *printer, _ *Node) string {
	return "AggregateSessions " + o.Window.spelling(p) + o.spelling(p)
}

// prune has nothing to do, since this operator is made after the last pruning.
func (*Sessions) prune(n *Node, _ Columns) *Node { return n }

func (o *Sessions) retention(*Node) retention {
	return retention{kind: "sessions", kept: "one row for each open session", waitsForTime: true, waitsForGap: true, unsaveable: unsaveable(aggregate.Never, o.Calls...)}
}

func (o *Sessions) partitioning(*Node) Partitioning { return Partitioning{Key: o.Window.Partition} }

func (*Sessions) lineage(*Node) Lineage { return Lineage{} }

// Leaders keeps, of each interval of a tumbling Grid, the rows that sort first by Key, and inserts
// them at the interval's last tick.
type Leaders struct {
	noExprs
	Grid Grid
	Key  SortKey
}

func (*Leaders) derive(n *Node) { n.stream() }

func (o *Leaders) describe(p *printer, _ *Node) string {
	return "Leaders [" + p.grid(o.Grid) + "] by " + p.order(Order{o.Key})
}

func (o *Leaders) prune(n *Node, need Columns) *Node { return n.reading(o, need.With(o.Key.Column)) }

func (o *Leaders) retention(*Node) retention {
	return retention{kind: "leaders", kept: "the leading rows", bears: withinPanes, grid: &o.Grid}
}

func (*Leaders) partitioning(*Node) Partitioning {
	return Partitioning{Order: KeepsOrder, Deferred: true}
}

func (*Leaders) lineage(*Node) Lineage { return Lineage{} }
