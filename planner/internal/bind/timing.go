package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/sql/plan"
)

// timing is what a column has to do with time, as far as can be told from where its values come from.
type timing struct {
	isTime   bool // it is a stream's time, a window's bound or CURRENT_TIME, passed on as it is
	endsSpan bool // it is the end of the period that its row describes

	// It equals the instant:
	atInsert   bool // when its row is inserted
	always     bool // for as long as the relation has its row
	atBoundary bool // at each boundary of the window that it is the end of
}

// and returns what holds of a column that has values of both timings.
func (t timing) and(u timing) timing {
	return timing{t.isTime && u.isTime, t.endsSpan && u.endsSpan, t.atInsert && u.atInsert, t.always && u.always, t.atBoundary && u.atBoundary}
}

// later returns the timing of the same values in rows that come at other instants.
func (t timing) later() timing { return timing{isTime: t.isTime, endsSpan: t.endsSpan} }

// timeIn returns the timing of an expression on the rows of n.
func (b *binder) timeIn(n *plan.Node, e *plan.Expr) timing {
	switch e.Op {
	case plan.Now:
		return timing{isTime: true, endsSpan: b.natureOf(n) == results, atInsert: true}
	case plan.Ref:
		return b.timeOf(n, e.Column)
	}
	return timing{}
}

func (b *binder) timeOf(n *plan.Node, c *plan.Column) timing {
	at := n.Columns.Index(c)
	if n.Timeless || at < 0 {
		return timing{}
	}
	switch op := n.Op.(type) {
	case *plan.Scan:
		if field := op.Fields[at]; field != op.Stream.TimeField {
			return b.lineages[op.Stream].times[field]
		}
		return timing{isTime: true, endsSpan: b.natureOf(n) == results, atInsert: true}
	case *plan.Project:
		if e := b.windowTimes[c]; e != nil && !op.Items[at].Kept() {
			t := b.timeOf(n.Input(), plan.Reads(e)[0])
			t.endsSpan = false // It stands for the instant, but a stream that is ordered by it has events of that time.
			return t
		}
		return b.timeIn(n.Input(), op.Items[at].Expr)
	case *plan.Union:
		t := b.timeOf(n.Input(), n.Input().Columns[at])
		for _, input := range n.Inputs[1:] {
			t = t.and(b.timeOf(input, input.Columns[at]))
		}
		return t
	case *plan.Window:
		return b.timeInWindow(n, op, c)
	case *plan.Stamp:
		return b.timeInWindow(n, &plan.Window{Kind: plan.SlideWindow, Bounds: op.Bounds}, c)
	case *plan.Join:
		return b.timeInJoin(n, op, c)
	case *plan.ToStream:
		return b.timeInStream(n, op, c)
	case *plan.Aggregate:
		if op.Keys.Has(c) {
			t := b.timeOf(n.Input(), c)
			t.atInsert = t.atInsert && n.InsertOnly()
			return t
		}
	}
	switch n.Lineage().Times {
	case plan.SameTimes:
		return b.timeOf(n.Input(), c)
	case plan.RevisedTimes:
		t := b.timeOf(n.Input(), c)
		t.atInsert = false
		return t
	case plan.LaterTimes:
		return b.timeOf(n.Input(), c).later()
	}
	return timing{}
}

func (b *binder) timeInWindow(n *plan.Node, w *plan.Window, c *plan.Column) timing {
	switch c {
	case w.Start:
		return timing{isTime: true}
	case w.End:
		return timing{isTime: true, endsSpan: true, always: w.Kind == plan.SessionWindow, atBoundary: w.Kind == plan.SlideWindow}
	}
	t := b.timeOf(n.Input(), c)
	if w.Reports() {
		return t.later()
	}
	t.always = t.atInsert && w.Now
	return t
}

func (b *binder) timeInJoin(n *plan.Node, op *plan.Join, c *plan.Column) timing {
	left, right := n.Inputs[0], n.Inputs[1]
	onLeft, side := left.Columns.Has(c), right
	if onLeft {
		side = left
	}
	t := b.timeOf(side, c)
	switch {
	case onLeft && (op.Probe || right.Timeless):
	case op.Probe, op.Kind == plan.FullJoin, !onLeft && op.Kind != plan.InnerJoin:
		return t.later()
	default:
		t.atInsert = false
	}
	return t
}

func (b *binder) timeInStream(n *plan.Node, op *plan.ToStream, c *plan.Column) timing {
	from := b.timeOf(n.Input(), c)
	t := from.later()
	t.atInsert = op.Mode != plan.DStream &&
		(from.always || from.atInsert && op.Mode == plan.IStream || from.atBoundary && op.Every == 0 && movesInStep(n.Input()))
	return t
}

// movesInStep reports whether a relation changes only at boundaries that all of its windows share.
func movesInStep(n *plan.Node) bool {
	var steps []plan.Grid
	return allInputs(n, func(w *plan.Window) bool {
		if w == nil || w.Kind != plan.SlideWindow {
			return false
		}
		step := w.Grid
		step.Size, step.Lag = 0, 0
		steps = append(steps, step)
		return step == steps[0]
	}) && !testsClock(n)
}

// testsClock reports whether rows enter or leave a relation by a test of CURRENT_TIME.
func testsClock(n *plan.Node) bool {
	return is[*plan.During](n.Op) || !is[*plan.Window](n.Op) && slices.ContainsFunc(n.Inputs, testsClock)
}
