package plan

import (
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/internal/expr/aggregate"
)

// Frame says which rows of a partition an OverCall sees: this row and earlier ones, up to Rows of
// them, and only those less than Range ticks older. Either may be Forever. On a table, age is the
// distance between values of the one key of the Over's Order, and may be at most Range - 1.
type Frame struct {
	Partition   Columns
	Rows, Range int64
	Peers       bool  // later rows of the same instant are in the frame too
	Slide       int64 // only each Slide-th row of a partition has a result
}

func (f Frame) describe(p *printer) string {
	text := "ROWS " + count(f.Rows)
	if f.Range != Forever {
		text = "RANGE " + p.ticks(f.Range)
	}
	text += " PRECEDING"
	if f.Peers {
		text += " with peers"
	}
	if f.Slide > 1 {
		text += fmt.Sprint(" SLIDE ", f.Slide)
	}
	if len(f.Partition) > 0 {
		text = "PARTITION BY " + p.columns(f.Partition) + " " + text
	}
	return text
}

// OverCall is a call under OVER. It is of a user's aggregate, of a built-in one, or else of lag,
// whose Args are the value and the default.
type OverCall struct {
	Frame
	UserCall
	BuiltIn *BuiltIn
	Lag     int64
}

// Closes reports whether the call is of a window aggregate that has more to return when input ends.
// Such a call is the only one of its Over.
func (c OverCall) Closes() bool {
	return c.Routine != nil && c.Routine.Incremental() && len(c.Routine.Terminate) > 0
}

func (c OverCall) mayGrow() bool {
	switch {
	case c.Routine != nil && c.Routine.mayGrow():
		return true
	case c.Range != Forever && (c.Routine == nil || !c.Routine.Incremental()):
		return false
	case len(c.Partition) > 0:
		return true
	case c.Rows != Forever || c.Range != Forever:
		return false
	case c.BuiltIn != nil:
		return c.BuiltIn.keepsValues(true)
	}
	return c.Routine != nil && (!c.Routine.Incremental() || c.Routine.InWindow.Used != nil)
}

// Over gives, for each row of a stream or a table, that row with each combination of the calls' results.
type Over struct {
	noExprs
	Calls []OverCall
	Order Order // of a table, which is sorted by it; rows that tie are an instant
}

// Reads returns the columns of the input that the calls need.
func (o *Over) Reads() Columns {
	reads := o.Order.Columns()
	for _, call := range o.Calls {
		reads = reads.With(call.Partition...).With(call.Args...)
		if call.BuiltIn != nil {
			reads = reads.With(call.BuiltIn.Reads()...)
		}
	}
	return reads
}

func (o *Over) derive(n *Node) {
	n.stream()
	n.MayFail = true
	for _, call := range o.Calls {
		n.Columns = n.Columns.With(call.Results...)
		if call.Routine != nil {
			n.calls(call.Routine)
		}
	}
}

func (o *Over) describe(p *printer, _ *Node) string {
	return "Over " + list(o.Calls, func(call OverCall) string {
		var text string
		switch {
		case call.Routine != nil:
			text = call.UserCall.describe(p)
		case call.BuiltIn != nil:
			text = call.BuiltIn.describe(p)
		default:
			text = p.named(fmt.Sprintf("lag %d of (%s)", call.Lag, p.columns(call.Args)), call.Results[0])
		}
		return text + " [" + call.Frame.describe(p) + "]"
	}) + clause(" by ", p.order(o.Order))
}

func (o *Over) prune(n *Node, need Columns) *Node { return n.reading(o, need.With(o.Reads()...)) }

func (o *Over) retention(*Node) retention {
	r := retention{kind: "over", kept: "each frame", grows: slices.ContainsFunc(o.Calls, OverCall.mayGrow)}
	for _, call := range o.Calls {
		removal := aggregate.InOrder
		if call.Rows == Forever && call.Range == Forever {
			removal = aggregate.Never
		}
		if call.BuiltIn != nil {
			r.unsaveable = append(r.unsaveable, unsaveable(removal, *call.BuiltIn)...)
		}
	}
	return r
}

func (o *Over) partitioning(*Node) Partitioning {
	key, sharded := o.Calls[0].Partition, true
	for _, call := range o.Calls {
		key = key.Within(call.Partition)
		// A body may share tables. A merge cannot place a row that waits for its peers. A slide
		// starts again in a partition that the rows of others have shown to be old.
		sharded = sharded && call.Routine == nil && !call.Peers && call.Slide == 1 && slices.Equal(call.Partition, o.Calls[0].Partition)
	}
	return Partitioning{Key: key, Order: NeedsOrder, Sharded: sharded, Sequenced: true, AtEnd: o.Calls[0].Closes()}
}

func (o *Over) lineage(*Node) Lineage {
	if o.Calls[0].Closes() {
		return Lineage{Passes: true, Times: LaterTimes}
	}
	return Lineage{Passes: true, Times: SameTimes}
}
