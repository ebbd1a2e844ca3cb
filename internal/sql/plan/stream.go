package plan

import (
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/aggregate"
)

// Scan gives some fields of a stream's rows, or of a relation's changes.
type Scan struct {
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

// Start inserts one row with no columns at the query's first instant. In a Stage, an input stands for
// the query's streams.
type Start struct{}

func (*Start) derive(n *Node) {
	n.Properties = Properties{Arrival: true, Bounded: true, OneRow: true}
	n.unique(nil)
}

func (*Start) describe(*printer, *Node) string { return "Start" }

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
type Burst struct{ Window *Window }

func (o *Burst) derive(n *Node) {
	n.stream()
	n.Columns, n.Arrival = n.Columns.With(o.Window.Added()...), false
}

func (o *Burst) describe(p *printer, _ *Node) string { return "Burst " + o.Window.spelling(p) }

// Ticks inserts a row with no columns at each boundary whose window holds a row of the input;
// for an unbounded Grid, a new row.
type Ticks struct{ Grid Grid }

func (*Ticks) derive(n *Node) {
	n.stream()
	n.Columns = nil
}

func (o *Ticks) describe(p *printer, _ *Node) string { return "Ticks [" + p.grid(o.Grid) + "]" }

// Stamp adds the current window's Bounds to each row of its first input, so all rows change at each
// of the Ticks that are its second.
type Stamp struct {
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

// Pane aggregates a stream over each interval of a tumbling Grid, keeps no rows, and inserts each
// group's row at the interval's last tick.
type Pane struct {
	Grouping
	Grid    Grid
	Partial bool // the results are for an Aggregate or another Pane to merge
	Merge   bool // as in Aggregate
}

func (o *Pane) derive(n *Node) {
	o.Grouping.derive(n)
	n.stream()
	n.Arrival = false
}

func (o *Pane) describe(p *printer, n *Node) string {
	name := "AggregateEach"
	if o.Partial {
		name = "Panes"
	} else if o.Merge {
		name = "MergeEach"
	}
	return name + " [" + p.grid(o.Grid) + "]" + o.Grouping.describe(p, n)
}

// Sessions is a Pane of one tick over the Burst of a session window, without the rows in between. Its
// Keys are the Window's ID, and any of its Partition and Bounds.
type Sessions struct {
	Grouping
	Window *Window
}

func (o *Sessions) derive(n *Node) {
	o.Grouping.derive(n)
	n.stream()
	n.Arrival = false
}

func (o *Sessions) describe(p *printer, n *Node) string {
	return "AggregateSessions " + o.Window.spelling(p) + o.Grouping.describe(p, n)
}

// Leaders keeps, of each interval of a tumbling Grid, the rows that sort first by Key, and inserts
// them at the interval's last tick.
type Leaders struct {
	Grid Grid
	Key  SortKey
}

func (*Leaders) derive(n *Node) { n.stream() }

func (o *Leaders) describe(p *printer, _ *Node) string {
	return "Leaders [" + p.grid(o.Grid) + "] by " + p.order(Order{o.Key})
}

// During holds each row from the latest of the moments From until just before the earliest of Until.
// A NULL moment keeps the row out.
type During struct{ From, Until []Moment }

func (o *During) derive(n *Node) {
	n.Arrival, n.Instant = false, nil
	if len(o.Until) > 0 || !n.InsertOnly() {
		n.changes()
	}
	n.Bounded = n.Bounded || len(o.Until) > 0
}

func (o *During) mapExprs(f func(*Expr) *Expr) Op {
	each := func(m Moment) Moment { return m.mapExpr(f) }
	return &During{Map(o.From, each), Map(o.Until, each)}
}

func (o *During) describe(p *printer, _ *Node) string {
	return "During" + clause(" from ", list(o.From, p.moment)) + clause(" until ", list(o.Until, p.moment))
}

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
