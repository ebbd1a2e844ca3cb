package rewrite

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// windowed is a relation seen as a time window, and perhaps a stamp, applied last.
type windowed struct {
	stream        *plan.Node
	window, stamp *plan.Node
	bounds        plan.Columns
}

// asWindowed moves the projections at the top of n below the time window under them. It fails if
// there is no such window, or if they compute from its bounds.
func asWindowed(n *plan.Node) (w windowed, ok bool) {
	switch op := n.Op.(type) {
	case *plan.Window:
		return windowed{stream: n.Input(), window: n, bounds: op.Added()}, op.ByTime()
	case *plan.Stamp:
		w, ok = asWindowed(n.Input())
		w.stamp, w.bounds = n, plan.Columns{}.With(op.Start, op.End)
		return w, ok
	case *plan.Project:
		if w, ok = asWindowed(n.Input()); !ok {
			return w, false
		}
		onBounds, items := plan.Split(op.Items, func(item plan.Item) bool { return plan.Reads(item.Expr).Touches(w.bounds) })
		w.stream = n.New(&plan.Project{Items: items}, w.stream)
		return w, !slices.ContainsFunc(onBounds, func(item plan.Item) bool { return !item.Kept() })
	}
	return w, false
}

// grid returns the window's grid, which for NOW is that of single ticks. RANGE has none.
func (w windowed) grid() (plan.Grid, bool) {
	op := w.window.Op.(*plan.Window)
	if op.Kind == plan.RangeWindow {
		return plan.Grid{Size: 1, Slide: 1}, op.Range == 1
	}
	return op.Grid, true
}

// aggregatePanes aggregates a stream before its window instead of after, so that no rows are kept.
// Tumbling windows then hold finished groups; overlapping ones hold partial results for each pane.
func aggregatePanes(n *plan.Node) *plan.Node {
	op, ok := n.Op.(*plan.Aggregate)
	if !ok || op.Merge || n.Timeless {
		return nil
	}
	w, ok := asWindowed(n.Input())
	if !ok || (plan.Grouping{Calls: op.Calls}).Reads().Touches(w.bounds) {
		return nil
	}
	grid, ok := w.grid()
	pane := &plan.Pane{Grouping: plan.Grouping{Keys: op.Keys.Without(w.bounds), Calls: op.Calls}, Grid: grid}
	switch {
	case !ok:
		return nil
	case grid.Tumbles():
		return w.window.With(n.New(pane, w.stream)).Select(n.Columns)
	case grid.OnCalendar():
		return nil
	}
	partial, merge, ok := pane.Halves()
	if !ok {
		return nil
	}
	panes := n.New(&plan.Pane{Grouping: partial, Grid: grid.Panes(), Partial: true}, w.stream)
	merged := n.New(&plan.Aggregate{Grouping: merge, Merge: true}, w.window.With(panes))
	if w.stamp != nil {
		merged = withFirst(w.stamp, merged)
	}
	return merged.Select(n.Columns)
}

// slideFrames aggregates overlapping count windows as a frame with SLIDE, which adds and removes each
// row once instead of reading it again for every window that it is in.
func slideFrames(n *plan.Node) *plan.Node {
	pane, ok := n.Op.(*plan.Pane)
	if !ok || len(pane.Calls) == 0 {
		return nil
	}
	burst, input, computed := burstAt(n.Input())
	if burst == nil {
		return nil
	}
	w := burst.Window
	if w.Kind != plan.CountWindow || w.Rows <= w.Every || !pane.Keys.Has(w.ID) || !w.Partition.With(w.ID).Covers(pane.Keys) {
		return nil
	}
	frame := plan.Frame{Partition: w.Partition, Rows: w.Rows, Range: plan.Forever, Slide: w.Every}
	if w.Rows != plan.Forever {
		frame.Rows--
	}
	over := &plan.Over{Calls: plan.Map(pane.Calls, func(call plan.BuiltIn) plan.OverCall {
		return plan.OverCall{Frame: frame, BuiltIn: &call, UserCall: plan.UserCall{Results: plan.Columns{call.Result}}}
	})}
	return n.New(&plan.Number{Column: w.ID}, n.New(over, input.Extend(computed...))).Select(n.Columns)
}

// burstAt returns the Burst that gives the rows of n, or nil, with its input and what is computed after it.
// None of that may fail.
func burstAt(n *plan.Node) (_ *plan.Burst, input *plan.Node, computed []plan.Item) {
	if project, ok := n.Op.(*plan.Project); ok {
		computed, _ = plan.Split(project.Items, func(item plan.Item) bool { return !item.Kept() })
		n = n.Input()
	}
	burst, ok := n.Op.(*plan.Burst)
	if !ok || slices.ContainsFunc(computed, func(item plan.Item) bool { return item.Expr.MayFail }) {
		return nil, nil, nil
	}
	return burst, n.Input(), computed
}

// aggregateSessions aggregates the rows of each session as they come, so that none is kept.
func aggregateSessions(n *plan.Node) *plan.Node {
	pane, ok := n.Op.(*plan.Pane)
	if !ok || pane.Partial || pane.Grid != (plan.Grid{Size: 1, Slide: 1}) {
		return nil
	}
	burst, input, computed := burstAt(n.Input())
	if burst == nil {
		return nil
	}
	w := burst.Window
	if w.Kind != plan.SessionWindow || !pane.Keys.Has(w.ID) || !w.Partition.With(w.Added()...).Covers(pane.Keys) ||
		(plan.Grouping{Calls: pane.Calls}).Reads().Touches(w.Added()) || slices.ContainsFunc(computed, waitsFor(w)) {
		return nil
	}
	return n.New(&plan.Sessions{Grouping: pane.Grouping, Window: w}, input.Extend(computed...))
}

// runAsRowsCome is aggregatePanes and aggregateSessions for aggregates written in SQL, if no group can tell when another is run.
func runAsRowsCome(n *plan.Node) *plan.Node {
	op, ok := n.Op.(*plan.Invoke)
	if !ok || !op.Rerun || n.Timeless || len(op.Order) != 1 || slices.ContainsFunc(op.Users, func(call plan.UserCall) bool {
		return call.Routine.Incremental() || call.Routine.ActsOutside || call.Routine.SeesOtherGroups()
	}) {
		return nil
	}
	w, ok := asWindowed(n.Input())
	if !ok || w.stream.RunsBody {
		return nil
	}
	grid, ok := w.grid()
	each, rows := &plan.Invoke{Grouping: op.Grouping, Users: op.Users}, w.stream
	window, added := &plan.Window{Kind: plan.SlideWindow, Grid: grid}, w.bounds
	each.Keys = op.Keys.Without(added)
	if burst, input, computed := burstAt(rows); burst != nil && grid.Size == 1 {
		window, added = burst.Window, burst.Window.Added()
		if window.Kind != plan.SessionWindow || !op.Keys.Has(window.ID) || !window.Partition.With(added...).Covers(op.Keys) || slices.ContainsFunc(computed, waitsFor(window)) {
			return nil
		}
		rows, each.Keys = input.Extend(computed...), window.Partition
	}
	if !ok || !grid.Tumbles() || each.Reads().Touches(added) || !isInOrderOf(rows, op.Order[0]) {
		return nil
	}
	return w.window.With(n.New(&plan.Runs{Each: each, Window: window}, rows)).Select(n.Columns)
}

// isInOrderOf reports whether a key only numbers the rows of a stream as they come.
func isInOrderOf(n *plan.Node, key plan.SortKey) bool {
	switch op := n.Op.(type) {
	case *plan.Number:
		return op.Column == key.Column && !key.Descending
	case *plan.Project, *plan.Filter:
		return isInOrderOf(n.Input(), key)
	}
	return false
}

// waitsFor returns the test of whether an item cannot be computed before its row's session has ended.
func waitsFor(w *plan.Window) func(plan.Item) bool {
	return func(item plan.Item) bool {
		return item.Expr.HasNow || item.Expr.HasQuery || plan.Reads(item.Expr).Touches(w.Added())
	}
}

// reportInstants skips a window of one tick under RSTREAM: all that it holds has just arrived.
func reportInstants(n *plan.Node) *plan.Node {
	op, ok := n.Op.(*plan.ToStream)
	if !ok || op.Mode != plan.RStream || op.Every > 0 || len(n.Inputs) != 2 {
		return nil
	}
	w, ok := asWindowed(n.Input())
	if !ok || w.window.Op.(*plan.Window).Range != 1 {
		return nil
	}
	return n.New(&plan.ToStream{Mode: plan.IStream, Visible: op.Visible, Order: op.Order}, w.stream)
}

// keepLeaders serves "x = (SELECT max(x) FROM the same tumbling window)": only rows that lead their
// window can match, so the others need not be kept.
func keepLeaders(n *plan.Node) *plan.Node {
	join, ok := n.Op.(*plan.Join)
	if !ok || join.Kind != plan.InnerJoin || join.Probe {
		return nil
	}
	summary := n.Inputs[1]
	op, ok := summary.Op.(*plan.Aggregate)
	if !ok || !op.Always || len(op.Calls) != 1 || op.Calls[0].Filter != nil {
		return nil
	}
	call := op.Calls[0]
	rows, rowsOK := asWindowed(n.Input())
	all, allOK := asWindowed(summary.Input())
	if !rowsOK || !allOK || call.Func.Name != "max" && call.Func.Name != "min" || !all.stream.Columns.Covers(call.Args) {
		return nil
	}
	grid, _ := rows.grid()
	if other, _ := all.grid(); grid != other || !grid.Tumbles() || grid.Size == 1 {
		return nil
	}
	for _, test := range join.On {
		comparison, value := compared(test, call.Result)
		if value != nil && comparison == plan.Equal && rows.stream.Columns.Has(value.Column) && drawnFrom(rows.stream, value.Column, all.stream, call.Args[0]) {
			key := plan.SortKey{Column: value.Column, Direction: state.Direction{Descending: call.Func.Name == "max"}}
			leaders := n.New(&plan.Leaders{Grid: grid, Key: key}, rows.stream)
			return withFirst(n, rows.window.With(leaders).Select(n.Input().Columns))
		}
	}
	return nil
}

// drawnFrom reports whether the values of one stream's column are sure to be among those of another's.
func drawnFrom(part *plan.Node, column *plan.Column, whole *plan.Node, wholeColumn *plan.Column) bool {
	spell := func(n *plan.Node, c *plan.Column) string {
		var text strings.Builder
		apply(n.Select(plan.Columns{c}).Pruned(), mergeProjects).Walk(func(n *plan.Node) { text.WriteString(n.Fingerprint() + "\n") })
		return text.String()
	}
	for want := spell(whole, wholeColumn); spell(part, column) != want; part = part.Input() {
		switch op := part.Op.(type) {
		case *plan.Filter:
		case *plan.Project:
			if !op.Items[part.Columns.Index(column)].Kept() {
				return false
			}
		default:
			return false
		}
	}
	return true
}
