package plan

import (
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/aggregate"
)

// Scan gives some fields of a stream's rows, or of a relation's changes.
type Scan struct {
	noExprs
	Stream  *Stream
	Fields  []int
	Columns Columns
}

func (o *Scan) derive(n *Node) {
	n.Columns, n.Timeless, n.Bounded = o.Columns, false, false
	if at := slices.Index(o.Fields, o.Stream.TimeField); at >= 0 {
		n.Instant = Columns{o.Columns[at]}
	}
	if o.Stream.Changelog {
		n.changes()
	}
}

func (o *Scan) describe(p *printer, _ *Node) string {
	return "Scan " + o.Stream.Name + p.fields(o.Fields, o.Columns)
}

func (o *Scan) prune(n *Node, need Columns) *Node {
	return n.New(&Scan{Stream: o.Stream, Fields: neededFields(n, o.Fields, need), Columns: need})
}

// retention tells of what the stream's source keeps, and saves.
func (o *Scan) retention(*Node) retention {
	switch {
	case o.Stream.Changelog && o.Stream.IsView:
		return retention{bears: anyOrder}
	case o.Stream.Changelog:
		return retention{kept: "the relation's rows", grows: true, bears: anyOrder}
	case o.Stream.Lateness == Forever:
		return retention{kept: "all rows, to sort them", grows: true}
	}
	return retention{bears: eachRowAlone}
}

func (*Scan) partitioning(*Node) Partitioning { return Partitioning{Placement: Anywhere} }

func (*Scan) lineage(*Node) Lineage { return Lineage{Begins: true} }

// Start inserts one row with no columns at the query's first instant. In a Stage, an input stands for
// the query's streams.
type Start struct{ noExprs }

func (*Start) derive(n *Node) {
	n.Properties = Properties{Arrival: true, Bounded: true, OneRow: true}
	n.unique(nil)
}

func (*Start) describe(*printer, *Node) string { return "Start" }

func (o *Start) prune(n *Node, need Columns) *Node { return n.reading(o, need) }

func (*Start) retention(*Node) retention { return retention{kind: "start", bears: anyOrder} }

func (*Start) partitioning(*Node) Partitioning { return Partitioning{Placement: Together} }

func (*Start) lineage(*Node) Lineage { return Lineage{} }

// During holds each row from the latest of the moments From until just before the earliest of Until.
// A NULL moment keeps the row out.
type During struct {
	From, Until []Moment
	Settles     bool // the input takes no row back after its moment From, so none that enters ever leaves
}

func (o *During) derive(n *Node) {
	n.Arrival, n.Instant = false, nil
	if len(o.Until) > 0 || !n.InsertOnly() {
		n.changes()
	}
	if o.Settles {
		n.Removal = aggregate.Never
	}
	n.Bounded = n.Bounded || len(o.Until) > 0
}

func (o *During) mapExprs(f func(*Expr) *Expr) Op {
	each := func(m Moment) Moment { return m.mapExpr(f) }
	return &During{Map(o.From, each), Map(o.Until, each), o.Settles}
}

func (o *During) describe(p *printer, _ *Node) string {
	if o.Settles {
		return "Settle at " + list(o.From, p.moment)
	}
	return "During" + clause(" from ", list(o.From, p.moment)) + clause(" until ", list(o.Until, p.moment))
}

func (o *During) prune(n *Node, need Columns) *Node { return n.reading(o, need) }

func (*During) retention(*Node) retention {
	return retention{kind: "during", kept: "rows until they enter or leave", waitsForTime: true}
}

func (*During) partitioning(n *Node) Partitioning {
	return Partitioning{Key: n.Input().Columns, Deferred: true}
}

func (*During) lineage(*Node) Lineage { return Lineage{Times: LaterTimes} }

// OutputMode is a way to turn a relation into a stream.
type OutputMode uint8

// The modes.
const (
	IStream OutputMode = iota
	DStream
	RStream
	Changes // deletions and then insertions, marked in the column Sign
	Final   // the rows that are left at the end
)

// ToStream turns a relation into a stream of its Visible columns. Each instant's rows are sorted by
// Order and then by those columns. RStream reports when any further input has a row, or if
// Every is set, at its multiples for as long as those inputs run.
type ToStream struct {
	noExprs
	Mode    OutputMode
	Visible Columns
	Order   Order
	Sign    *Column
	Every   int64
	Lag     int64 // with Every: as in Grid, of the rows of the further inputs

	OnlySorts bool // the input is a stream already, and the script wrote no stream operator here
}

// NewSign returns the column that marks a change as + or -.
func NewSign() *Column { return &Column{Name: "_op", Type: types.Text} }

// Snapshots reports whether the operator gives the whole relation, and not its changes.
func (o *ToStream) Snapshots() bool { return o.Mode == RStream || o.Mode == Final }

func (o *ToStream) derive(n *Node) {
	n.stream()
	n.Columns = Columns{}.With(o.Sign).With(o.Visible...)
}

func (o *ToStream) describe(p *printer, _ *Node) string {
	text := [...]string{"ISTREAM", "DSTREAM", "RSTREAM", "Changes", "Final"}[o.Mode]
	if o.Every > 0 {
		text += " EVERY " + p.ticks(o.Every) + ofResults(o.Lag)
	}
	return text + clause(" ", p.columns(o.Visible)) + clause(" by ", p.order(o.Order))
}

func (o *ToStream) prune(n *Node, need Columns) *Node {
	pruned := *o
	if o.OnlySorts {
		pruned.Visible = need
	}
	return n.reading(&pruned, pruned.Visible.With(o.Order.Columns()...))
}

func (o *ToStream) retention(n *Node) retention {
	if !o.Snapshots() {
		return retention{kind: "output", bears: anyOrder}
	}
	r := keepsInput("output", n)
	if r.waitsForEnd = o.Mode == Final; o.Every == 0 {
		r.bears = anyOrder
	}
	return r
}

func (o *ToStream) partitioning(*Node) Partitioning {
	if o.Snapshots() {
		return Partitioning{Placement: Together}
	}
	return Partitioning{Key: o.Visible, Deferred: true}
}

func (o *ToStream) lineage(*Node) Lineage { return Lineage{Begins: !o.OnlySorts, Passes: o.OnlySorts} }
