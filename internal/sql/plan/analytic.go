package plan

import (
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/internal/expr/aggregate"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

// WindowFunction is what an AnalyticCall computes.
type WindowFunction uint8

// The window functions.
const (
	Aggregated WindowFunction = iota
	NthValue
	Lag
	Lead
	Ntile
	PercentRank
	CumeDist
)

// WindowFunctions has their names.
var WindowFunctions = []string{"", "nth_value", "lag", "lead", "ntile", "percent_rank", "cume_dist"}

// Span is a frame, as the distances of its first and last rows from the current one. Those that precede it are
// negative, and UNBOUNDED is MinTime or Forever. RANGE goes by the one key of the order, or on a stream by the instant.
type Span struct {
	Unit       ast.FrameUnit
	Start, End int64
}

func (s Span) String() string {
	edge := func(distance int64) string {
		switch {
		case distance == MinTime:
			return "UNBOUNDED PRECEDING"
		case distance < 0:
			return count(-distance) + " PRECEDING"
		case distance > 0:
			return count(distance) + " FOLLOWING"
		}
		return "CURRENT ROW"
	}
	return fmt.Sprint(s.Unit, " ", edge(s.Start), " to ", edge(s.End))
}

// AnalyticCall is a call of a window function.
type AnalyticCall struct {
	Function    WindowFunction
	Span        Span     // of Aggregated and NthValue; for PercentRank and CumeDist, the row's peers
	BuiltIn     *BuiltIn // of Aggregated
	Args        Columns  // the value of NthValue; that and the default of Lag and Lead
	N           int64    // the place, the distance or the number of tiles; at least 1
	IgnoreNulls bool
	Result      *Column
}

// Removal returns how rows leave the call's frame.
func (c AnalyticCall) Removal() aggregate.Removal {
	if c.Span.Start == MinTime {
		return aggregate.Never
	}
	return aggregate.InOrder
}

// Analytic adds to each row the results of window functions on its partition. Unlike those of an Over, they may read
// later rows. It takes a table that is sorted by Order, a relation, or a stream.
type Analytic struct {
	noExprs
	Partition Columns
	Order     Order // rows that tie are peers
	Ties      Order // of a relation: the order among peers
	Calls     []AnalyticCall
	OnStream  bool // rows are in the order of arrival, and each leaves once all that it reads has come
}

// Reads returns the columns of the input that the operator needs.
func (o *Analytic) Reads() Columns {
	reads := o.Partition.With(o.Order.Columns()...).With(o.Ties.Columns()...)
	for _, call := range o.Calls {
		if reads = reads.With(call.Args...); call.BuiltIn != nil {
			reads = reads.With(call.BuiltIn.Reads()...)
		}
	}
	return reads
}

// Delay returns how long after its own instant a stream's row leaves, at the least, or -1 if it need not wait
// even for the end of that instant.
func (o *Analytic) Delay() int64 {
	delay := int64(-1)
	for _, call := range o.Calls {
		if call.Span.Unit == ast.ByRange {
			delay = max(delay, call.Span.End)
		}
	}
	return delay
}

// Memory returns for how long a stream's row may be read by rows that come after it.
func (o *Analytic) Memory() (ticks int64) {
	for _, call := range o.Calls {
		if call.Span.Unit != ast.ByRange || call.Span.Start == MinTime {
			return Forever
		}
		ticks = max(ticks, -call.Span.Start)
	}
	return ticks
}

// AwaitsRows reports whether a stream's row waits for some number of later ones, or else for the end.
func (o *Analytic) AwaitsRows() bool {
	return slices.ContainsFunc(o.Calls, func(c AnalyticCall) bool { return c.Function == Lead || c.Span.Unit == ast.ByRows && c.Span.End > 0 })
}

// Delays reports whether a stream's row may leave after its own instant.
func (o *Analytic) Delays() bool { return o.Delay() > 0 || o.AwaitsRows() }

func (o *Analytic) derive(n *Node) {
	if o.OnStream {
		n.stream()
	} else {
		n.changes()
	}
	for _, call := range o.Calls {
		n.Columns, n.MayFail = n.Columns.With(call.Result), n.MayFail || call.BuiltIn != nil && !call.BuiltIn.Func.Safe
	}
}

func (o *Analytic) describe(p *printer, _ *Node) string {
	text := "Analytic " + list(o.Calls, func(call AnalyticCall) string {
		if call.BuiltIn != nil {
			return fmt.Sprintf("%s [%s]", call.BuiltIn.describe(p), call.Span)
		}
		text := WindowFunctions[call.Function]
		if call.N > 0 {
			text += fmt.Sprint(" ", call.N, clause(" of ", p.columns(call.Args)))
		}
		if call.IgnoreNulls {
			text += " IGNORE NULLS"
		}
		if text = p.named(text, call.Result); call.Function == NthValue {
			text += fmt.Sprintf(" [%s]", call.Span)
		}
		return text
	}) + clause(" for each ", p.columns(o.Partition)) + clause(" by ", p.order(o.Order)) + clause(" then ", p.order(o.Ties))
	if o.OnStream {
		text += " as they come"
	}
	return text
}

func (o *Analytic) prune(n *Node, need Columns) *Node { return n.reading(o, need.With(o.Reads()...)) }

func (o *Analytic) retention(n *Node) retention {
	if !o.OnStream {
		r := keepsInput("analytic", n)
		r.bears = anyOrder
		return r
	}
	r := retention{kind: "lookahead", kept: "each frame", grows: len(o.Partition) > 0 && o.Memory() == Forever, waitsForTime: o.Delay() > 0}
	for _, call := range o.Calls {
		r.grows = r.grows || call.Function == Lead && call.IgnoreNulls
		if call.BuiltIn != nil {
			r.grows = r.grows || call.Span.Start == MinTime && call.BuiltIn.keepsValues(true)
			r.unsaveable = append(r.unsaveable, unsaveable(call.Removal(), *call.BuiltIn)...)
		}
	}
	return r
}

func (o *Analytic) partitioning(*Node) Partitioning {
	if o.OnStream {
		return Partitioning{Key: o.Partition, Order: NeedsOrder, Sequenced: true, AtEnd: o.Delays() || o.Delay() == 0}
	}
	return Partitioning{Key: o.Partition, Sharded: true}
}

func (o *Analytic) lineage(*Node) Lineage {
	switch {
	case !o.OnStream:
		return Lineage{Times: RevisedTimes}
	case o.Delays():
		return Lineage{Passes: true, Times: LaterTimes}
	}
	return Lineage{Passes: true, Times: SameTimes}
}
