package plan

import (
	"fmt"
	"slices"
)

// UserCall is a call of an aggregate written in SQL.
type UserCall struct {
	Routine *Routine
	Args    Columns // not always distinct
	Results Columns
}

func (c UserCall) describe(p *printer) string {
	return fmt.Sprintf("%s(%s) AS (%s)", c.Routine.Name, p.columns(c.Args), p.columns(c.Results))
}

// Invoke feeds each group's rows to aggregates written in SQL. For each row, and at a group's end,
// it gives the cross product of what they return, after the keys and the built-in aggregates.
type Invoke struct {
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
	o.Grouping.derive(n)
	for _, call := range o.Users {
		n.Columns = append(n.Columns, call.Results...)
	}
	n.MayFail, n.RunsBody, n.Keyed = true, true, false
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
	text += o.Grouping.describe(p, n) + clause(" in order of ", p.order(o.Order))
	if o.Idle > 0 {
		text += " idle " + p.ticks(o.Idle)
	}
	if o.Blocking() && !n.Timeless {
		text += ", blocking"
	}
	return text
}

// Frame says which rows of a partition an OverCall sees: this row and earlier ones, up to Rows of
// them, and only those less than Range ticks older. Either may be Forever. On a table, age is the
// distance between values of the one key of the Over's Order, and may be at most Range - 1.
type Frame struct {
	Partition   Columns
	Rows, Range int64
	Peers       bool  // later rows of the same instant are in the frame too
	Slide       int64 // only each Slide-th row of a partition has a result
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

// Over gives, for each row of a stream or a table, that row with each combination of the calls' results.
type Over struct {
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
		n.RunsBody = n.RunsBody || call.Routine != nil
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
