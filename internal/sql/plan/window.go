package plan

import (
	"fmt"
	"strings"

	"github.com/streamsql/streamsql/internal/expr/aggregate"
)

// WindowKind is the rule by which a window holds rows.
type WindowKind uint8

// The kinds of window.
const (
	UnboundedWindow WindowKind = iota
	RangeWindow                // the last Range ticks
	RowsWindow                 // each key's last Rows rows, and if Range is set only those that young
	SlideWindow                // by the Grid
	CountWindow                // for one tick, at each Every-th row of a key: its last Rows rows
	SessionWindow              // for one tick, Range after a key's last row: its run of rows
)

// Window turns a stream into a relation, by retracting what it let in.
type Window struct {
	noExprs
	Kind               WindowKind
	Partition          Columns
	Range, Rows, Every int64 // Rows is Forever for ROWS UNBOUNDED
	Grid               Grid
	AtEnd              bool // for a RowsWindow with no Range; see endsOnly
	Now                bool // spelled [NOW], which unlike a RANGE of one tick lets RSTREAM keep the order of arrival

	// These are added to each row unless nil. A window whose rows belong to several of the
	// Grid's intervals leaves Bounds to a Stamp. ID tells apart windows that end together.
	Bounds
	ID *Column
}

// Bounds are the columns window_start and window_end.
type Bounds struct{ Start, End *Column }

func (b Bounds) only(need Columns) Bounds { return Bounds{b.Start.ifAmong(need), b.End.ifAmong(need)} }

// Added returns the columns that the window adds to its input's.
func (o *Window) Added() Columns { return Columns{}.With(o.Start, o.End, o.ID) }

// Reports says whether the window gives final results at set instants.
func (o *Window) Reports() bool { return o.Kind >= SlideWindow }

// ByTime reports whether the window holds every row for a while, whatever other rows there are.
func (o *Window) ByTime() bool {
	return o.Kind <= RangeWindow || o.Kind == SlideWindow && o.Grid.Size >= o.Grid.Slide
}

func (o *Window) derive(n *Node) {
	if o.Kind == UnboundedWindow {
		return
	}
	n.Columns = n.Columns.With(o.Added()...)
	n.changes()
	switch o.Kind {
	case RowsWindow:
		n.Bounded = len(o.Partition) == 0 || o.Range > 0
		if len(o.Partition) == 0 {
			n.Removal = aggregate.InOrder
		}
	case SlideWindow:
		n.Removal, n.Bounded = aggregate.InOrder, o.Grid.Size != Forever
		if !n.Bounded {
			n.Removal = aggregate.Never
		}
	default:
		n.Removal, n.Bounded = aggregate.InOrder, o.Rows != Forever
	}
	n.Keyed = false
	n.endsOnly(o.AtEnd)
}

func (o *Window) describe(p *printer, _ *Node) string {
	return "Window " + o.spelling(p) + atEnd(o.AtEnd)
}

func (o *Window) prune(n *Node, need Columns) *Node {
	return n.reading(o.only(need), need.With(o.Partition...))
}

func (o *Window) retention(*Node) retention {
	r := retention{kind: "window", waitsForTime: o.Range > 0 || o.Kind == SlideWindow}
	switch o.Kind {
	case UnboundedWindow:
		r.bears = eachRowAlone
	case SlideWindow:
		r.kept, r.bears, r.grid = "the window's rows", withinPanes, &o.Grid
	case RowsWindow, CountWindow:
		r.kept, r.grows = "all rows", true
		if o.Rows != Forever {
			r.kept, r.grows = strings.ToLower(plural(o.Rows, "row"))+forEach(o.Partition), len(o.Partition) > 0 && o.Range == 0
		}
	case SessionWindow:
		r.kept = "the open sessions' rows"
	default:
		r.kept = "the window's rows"
	}
	return r
}

func (o *Window) partitioning(n *Node) Partitioning {
	if o.Kind == RowsWindow {
		return Partitioning{Key: o.Partition, Order: NeedsOrder, Sharded: o.Range == 0}
	}
	return Partitioning{Key: n.Input().Columns, Order: KeepsOrder, Deferred: true}
}

func (*Window) lineage(*Node) Lineage { return Lineage{Begins: true} }

// only returns the window without the added columns that are not needed.
func (o *Window) only(need Columns) *Window {
	pruned := *o
	pruned.Bounds, pruned.ID = o.Bounds.only(need), o.ID.ifAmong(need)
	return &pruned
}

func (o *Window) spelling(p *printer) string {
	text := "RANGE UNBOUNDED"
	switch o.Kind {
	case RangeWindow:
		text = "RANGE " + p.ticks(o.Range)
		if o.Range == 1 {
			text = "NOW"
		}
	case RowsWindow:
		text = "ROWS " + count(o.Rows)
		if o.Range > 0 {
			text += " RANGE " + p.ticks(o.Range)
		}
	case SlideWindow:
		text = p.grid(o.Grid)
	case CountWindow:
		text = fmt.Sprint("ROWS ", count(o.Rows), " SLIDE ", o.Every)
	case SessionWindow:
		text = "SESSION " + p.ticks(o.Range)
	}
	if len(o.Partition) > 0 {
		text = "PARTITION BY " + p.columns(o.Partition) + " " + text
	}
	return "[" + text + "]" + p.added(o.Start, o.End, o.ID)
}

// Burst inserts the rows of each count or session window, at its end. Under a window of one tick
// it is that window.
type Burst struct {
	noExprs
	Window *Window
}

func (o *Burst) derive(n *Node) {
	n.stream()
	n.Columns, n.Arrival = n.Columns.With(o.Window.Added()...), false
}

func (o *Burst) describe(p *printer, _ *Node) string { return "Burst " + o.Window.spelling(p) }

func (o *Burst) prune(n *Node, need Columns) *Node {
	return n.reading(&Burst{Window: o.Window.only(need)}, need.With(o.Window.Partition...))
}

func (o *Burst) retention(n *Node) retention {
	r := o.Window.retention(n)
	r.kind, r.waitsForTime, r.waitsForGap = "burst", o.Window.Kind == SessionWindow, o.Window.Kind == SessionWindow
	return r
}

func (o *Burst) partitioning(*Node) Partitioning {
	if o.Window.Kind == CountWindow {
		return Partitioning{Key: o.Window.Partition, Order: NeedsOrder}
	}
	return Partitioning{Key: o.Window.Partition}
}

func (*Burst) lineage(*Node) Lineage { return Lineage{} }

// Ticks inserts a row with no columns at each boundary whose window holds a row of the input;
// for an unbounded Grid, a new row.
type Ticks struct {
	noExprs
	Grid Grid
}

func (*Ticks) derive(n *Node) {
	n.stream()
	n.Columns = nil
}

func (o *Ticks) describe(p *printer, _ *Node) string { return "Ticks [" + p.grid(o.Grid) + "]" }

func (o *Ticks) prune(n *Node, need Columns) *Node { return n.reading(o, need) }

func (o *Ticks) retention(*Node) retention {
	return retention{kind: "ticks", bears: withinPanes, grid: &o.Grid}
}

func (*Ticks) partitioning(*Node) Partitioning { return Partitioning{Placement: Together} }

func (*Ticks) lineage(*Node) Lineage { return Lineage{} }

// Stamp adds the current window's Bounds to each row of its first input, so all rows change at each
// of the Ticks that are its second.
type Stamp struct {
	noExprs
	Grid Grid
	Bounds
}

func (o *Stamp) derive(n *Node) {
	n.Columns = n.Columns.With(o.Start, o.End)
	n.changes()
}

func (o *Stamp) describe(p *printer, _ *Node) string {
	return "Stamp [" + p.grid(o.Grid) + "]" + p.added(o.Start, o.End)
}

func (o *Stamp) prune(n *Node, need Columns) *Node {
	if o.only(need) == (Bounds{}) {
		return n.Input().atLeast(need)
	}
	return n.reading(&Stamp{Grid: o.Grid, Bounds: o.only(need)}, need)
}

func (*Stamp) retention(n *Node) retention { return keepsInput("stamp", n) }

func (*Stamp) partitioning(*Node) Partitioning { return Partitioning{Placement: Together} }

func (*Stamp) lineage(*Node) Lineage { return Lineage{} }
