package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/expr/aggregate"
)

// State says what n's operator keeps between instants, if anything, and whether that stays bounded
// however long the input runs. A window's rows count as bounded, and the number of keys does not.
func (n *Node) State() (kept string, bounded bool) {
	if n.Timeless {
		return "", true
	}
	switch op := n.Op.(type) {
	case *Scan:
		if op.Stream.Changelog {
			return "the relation's rows", false
		}
		if op.Stream.Lateness == Forever {
			return "all rows, to sort them", false
		}
	case *Replay:
		return "the relation's rows", false
	case *Window:
		return op.state()
	case *Burst:
		return op.Window.state()
	case *Pane:
		return "one row for each group of the open pane", true
	case *Sessions:
		return "one row for each open session", true
	case *Leaders:
		return "the leading rows", true
	case *Stamp, *Threshold:
		return "its input's rows", n.Input().Bounded
	case *During:
		return "rows until they enter or leave", true
	case *Join:
		return op.state(n)
	case *Aggregate:
		return op.state(n.Input())
	case *Rank:
		if n.Input().InsertOnly() && op.Limit != NoLimit {
			return fmt.Sprint("the first ", op.Limit, forEach(op.Partition)), n.Bounded
		}
		return "its input's rows", n.Input().Bounded
	case *Invoke:
		if op.Rerun {
			return "its input's rows", n.Input().Bounded
		}
		fixed := !slices.ContainsFunc(op.Users, func(call UserCall) bool { return call.Routine.mayGrow() })
		return "the aggregate's tables" + forEach(op.Keys), op.Idle > 0 || fixed && len(op.Keys) == 0
	case *Over:
		return "each frame", !slices.ContainsFunc(op.Calls, OverCall.mayGrow)
	case *ToStream:
		if op.Mode == RStream || op.Mode == Final {
			return "its input's rows", n.Input().Bounded
		}
	}
	return "", true
}

func forEach(keys Columns) string { return clause(" for each ", new(printer).columns(keys)) }

func (o *Window) state() (kept string, bounded bool) {
	switch o.Kind {
	case UnboundedWindow:
		return "", true
	case RowsWindow, CountWindow:
		if o.Rows == Forever {
			return "all rows", false
		}
		return fmt.Sprint(strings.ToLower(plural(o.Rows, "row")), forEach(o.Partition)), len(o.Partition) == 0 || o.Range > 0
	case SessionWindow:
		return "the open sessions' rows", true
	}
	return "the window's rows", true
}

func (o *Join) state(n *Node) (kept string, bounded bool) {
	switch {
	case n.Inputs[1].Timeless:
		return "", true
	case o.Probe:
		return "the frame's rows", true
	}
	bounded = true
	for side, input := range n.Inputs {
		bounded = bounded && (input.Bounded || o.Deadlines[side] != nil)
	}
	return "the rows that can still match", bounded
}

func (o *Aggregate) state(input *Node) (kept string, bounded bool) {
	if slices.ContainsFunc(o.Calls, func(call BuiltIn) bool { return call.keepsValues(input.InsertOnly()) }) {
		return "each group's values", input.Bounded
	}
	return "one row" + forEach(o.Keys), input.Bounded || len(o.Keys) == 0
}

// keepsValues reports whether the call's state grows with the number of rows in a group.
func (c BuiltIn) keepsValues(insertOnly bool) bool {
	switch c.Func.Name {
	case "median", "quantile", "string_agg":
		return true
	case "min", "max", "first_value", "last_value", "arg_min", "arg_max", "approx_count_distinct":
		return !insertOnly
	}
	return c.Distinct || c.Func.Replays(insertOnly)
}

// mayGrow reports whether a group has a table that can gain rows and never loses any.
func (r *Routine) mayGrow() bool {
	acts := func(statements []*Statement, action Action, t *Table) bool {
		return slices.ContainsFunc(statements, func(s *Statement) bool { return s.Action == action && s.Table == t })
	}
	return slices.ContainsFunc(r.Tables, func(t *Table) bool {
		return acts(r.Iterate, Insert, t) && !acts(slices.Concat(r.Iterate, r.Expire), Delete, t)
	})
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

// WaitsForEnd reports whether n has results that come only when its input ends.
func (n *Node) WaitsForEnd() bool {
	switch op := n.Op.(type) {
	case *Invoke:
		return op.Blocking() && !n.Timeless
	case *ToStream:
		return op.Mode == Final
	}
	return false
}

// WaitsForTime reports whether n has results that come from the mere passing of time.
func (n *Node) WaitsForTime() bool {
	switch op := n.Op.(type) {
	case *Window:
		return op.Range > 0 || op.Kind == SlideWindow
	case *Burst:
		return op.Window.Kind == SessionWindow
	case *Invoke:
		return op.Idle > 0
	case *During, *Sessions:
		return true
	}
	return false
}

// Unsaveable returns the calls of n's operator whose state no checkpoint can hold.
func (n *Node) Unsaveable() (calls []BuiltIn) {
	removal := aggregate.Never
	switch op := n.Op.(type) {
	case *Aggregate:
		calls, removal = op.Calls, n.Input().Removal
	case *Pane:
		calls = op.Calls
	case *Sessions:
		calls = op.Calls
	case *Invoke:
		if !op.Rerun {
			calls = op.Calls
		}
	case *Over:
		for _, call := range op.Calls {
			removal = aggregate.InOrder
			if call.Rows == Forever && call.Range == Forever {
				removal = aggregate.Never
			}
			if call.BuiltIn != nil && !n.Timeless && !call.BuiltIn.Func.Saves(removal) {
				calls = append(calls, *call.BuiltIn)
			}
		}
		return calls
	}
	calls, _ = Split(calls, func(call BuiltIn) bool { return !n.Timeless && !call.Func.Saves(removal) })
	return calls
}
