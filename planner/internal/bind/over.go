package bind

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/aggregate"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

func sameFrame(a, b *ast.Over) bool {
	same := func(a, b *ast.Duration) bool {
		return a == b || a != nil && b != nil && a.Count == b.Count && a.Unit == b.Unit && a.Unbounded == b.Unbounded
	}
	sameEdge := func(a, b ast.Edge) bool { return a.Following == b.Following && same(a.Distance, b.Distance) }
	if x, y := a.Frame, b.Frame; x != nil && y != nil {
		return x.Unit == y.Unit && sameEdge(x.Start, y.Start) && sameEdge(x.End, y.End)
	}
	return a.Frame == b.Frame && a.Between == b.Between && same(a.Rows, b.Rows) && same(a.Range, b.Range) && same(a.Slide, b.Slide)
}

func (c *call) ranking() (plan.Ranking, bool) {
	ranking, ok := rankingOf(c.source.Name.Key())
	return ranking, ok && c.routine == nil
}

func (c *call) slidesByTime() bool { return c.source.Over.Range != nil && c.source.Over.Slide != nil }

// over adds the operators for the calls that have OVER: frames first, then ranks.
func (b *selection) over() {
	ranks, frames := plan.Split(b.block.windows, func(c *call) bool {
		_, ok := c.ranking()
		return ok
	})
	switch {
	case len(frames) == 0:
	case b.node.Timeless:
		frames, others := plan.Split(frames, (*call).fitsOver)
		inScanOrder, others := plan.Split(others, func(c *call) bool { return len(c.sequence) == 0 })
		b.analytics(inScanOrder)
		b.framesOnTable(frames)
		b.analytics(others)
	case b.node.InsertOnly() && allInputs(b.node, unbounded):
		ranks = b.framesOnStream(frames, ranks)
	case b.readsReports():
		ofWindow, frames := plan.Split(frames, (*call).needsLastRow)
		b.warnOfRunningTotals(frames)
		b.analytics(ofWindow)
		ranks = b.framesOnStream(frames, ranks)
	default:
		b.analytics(frames)
	}
	b.ranks(ranks)
}

// readsReports reports whether the block's rows are the results of other blocks' windows, and so make a stream.
func (b *selection) readsReports() bool {
	return allInputs(b.node, func(w *plan.Window) bool { return w != nil && w.Reports() }) &&
		!slices.ContainsFunc(b.fields, func(f field) bool { return f.role == windowBound || f.role == windowID })
}

// warnOfRunningTotals points out an aggregate over the results of windows that reads as if it gave each window's total.
func (b *selection) warnOfRunningTotals(calls []*call) {
	for _, c := range calls {
		byWindow := slices.ContainsFunc(c.partition, func(e *plan.Expr) bool { return b.timeIn(b.node, e).isTime })
		if over := c.source.Over; byWindow && c.builtIn != nil && !over.HasFrame() && over.OrderBy == nil && over.Slide == nil {
			b.warn(diag.Errorf(over.Pos, "these rows are a stream, so with no frame %s gives a running result", c.source.Name.Text).
				WithHint("for that of the whole window, add ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING"))
		}
	}
}

// framesOnStream returns the ranks that are left to do, since those that count rows go before any row is held back.
func (b *selection) framesOnStream(calls, ranks []*call) []*call {
	frames, others := plan.Split(calls, (*call).fitsOver)
	switch {
	case len(calls) == 0:
		return ranks
	case slices.ContainsFunc(calls, (*call).slidesByTime):
		b.slidingFrames(calls)
		return ranks
	}
	if at := slices.IndexFunc(frames, func(c *call) bool { return c.source.Over.Slide != nil || c.routine != nil }); at >= 0 && len(others) > 0 {
		panic(diag.Errorf(others[0].source.Pos, "this cannot stand beside SLIDE or an aggregate written in SQL, which may drop or add rows").
			WithHint("compute %s in a subquery", frames[at].source.Name.Text))
	}
	if b.node = b.streamFor(calls); len(frames) > 0 {
		b.frames(b.node, nil, frames)
	}
	if delaying := b.analyticsOnStream(others); len(delaying) > 0 {
		var counting []*call
		counting, ranks = plan.Split(ranks, func(c *call) bool { return (&ranker{selection: b}).classify(c).counts })
		b.ranks(counting)
		b.lookAhead(delaying)
	}
	return ranks
}

// streamFor returns the block's input as the stream that frames are cut from.
func (b *selection) streamFor(calls []*call) *plan.Node {
	stream := b.defaultStream(&relation{node: b.node, fields: fieldsOf(b.node.Columns)})
	for _, c := range calls {
		for i, key := range c.sequence {
			if i > 0 || key.Descending || !b.timeIn(b.node, key.expr).atInsert && !timeOrdered(b.node, key.expr.Column) {
				panic(diag.Errorf(c.source.Over.OrderBy[i].Expr.Position(), "on a stream, OVER can be ordered only by the stream's time").
					WithHint("leave out ORDER BY, as rows come in time order; or make a stream with ORDER BY this column"))
			}
		}
	}
	return stream
}

// timeOrdered reports whether a column may stand for the time of a stream. Any column of the right
// type may, where the stream has no time column to compare it with.
func timeOrdered(stream *plan.Node, column *plan.Column) bool {
	if column == nil || column.Type != types.Int && column.Type != types.Timestamp {
		return false
	}
	return stream.Instant.Has(column) || !slices.ContainsFunc(inputsOf(stream), func(n *plan.Node) bool {
		scan, ok := n.Op.(*plan.Scan)
		return ok && (len(stream.Instant) > 0 || scan.Stream.Timing != plan.ByFeeders && len(inputsOf(stream)) == 1)
	})
}

// framesOnTable applies frames to a table: in scan order, or sorted by their ORDER BY.
func (b *selection) framesOnTable(calls []*call) {
	for len(calls) > 0 {
		sequence := calls[0].sequence
		if unsorted := slices.IndexFunc(calls, func(c *call) bool { return len(c.sequence) == 0 }); unsorted >= 0 {
			sequence = nil
		}
		var together []*call
		together, calls = plan.Split(calls, func(c *call) bool { return sameOrder(c.sequence, sequence) })
		computed := &stage{input: b.node}
		order := computed.order(sequence)
		b.frames(ordered(&relation{node: computed.node(together[0].source.Pos)}, order).node, order, together)
	}
}

// frames applies frames to a stream, or to a table that is sorted in the given order.
func (b *selection) frames(input *plan.Node, order plan.Order, calls []*call) {
	pos := calls[0].source.Pos
	computed, op := &stage{input: input}, &plan.Over{Order: order}
	for _, c := range calls {
		over := plan.OverCall{Frame: b.frame(c, computed)}
		if c.builtIn == nil && c.routine == nil {
			over.Lag, over.Args, over.Results = c.args[2].Value.N, computed.columns(c.args[:2]), c.results
		} else if grouping, users := computed.calls([]*call{c}); len(users) > 0 {
			over.UserCall = users[0]
		} else {
			over.BuiltIn, over.Results = &grouping.Calls[0], c.results
		}
		op.Calls = append(op.Calls, over)
		if over.Closes() && len(calls) > 1 {
			panic(diag.Errorf(c.source.Pos, "a WINDOW AGGREGATE that has TERMINATE cannot stand beside other calls with OVER").
				WithHint("compute the others in a subquery"))
		}
	}
	b.node = plan.New(pos, op, computed.node(pos))
}

func (b *selection) frame(c *call, computed *stage) plan.Frame {
	over := c.source.Over
	frame := plan.Frame{Partition: plan.Columns{}.With(computed.columns(c.partition)...), Rows: plan.Forever, Range: plan.Forever, Slide: 1}
	if c.slidesByTime() {
		panic(diag.Errorf(over.Slide.Pos, "RANGE with SLIDE needs a stream").WithHint("on a table, GROUP BY the time divided by the step"))
	}
	if over.Slide != nil {
		frame.Slide = rowCount(over.Slide, "SLIDE", 1)
	}
	if over.Rows != nil {
		if !over.Rows.Unbounded {
			frame.Rows = rowCount(over.Rows, "ROWS", 0)
		}
		return frame
	}
	onTable := computed.input.Timeless
	frame.Peers = b.hasPeers(c, onTable)
	switch {
	case over.Range == nil || over.Range.Unbounded:
		return frame
	case onTable:
		frame.Range = distance(over.Range, c.sequence, frame.Peers)
	default:
		frame.Range = b.length(over.Range, "RANGE", 0)
	}
	if frame.Peers { // SQL's frame includes its far end.
		frame.Range++
	}
	return frame
}

// hasPeers reports whether a frame that is not by ROWS is standard SQL's, which takes in the rows that
// tie with the current one. Stream Mill's ends at that row.
func (b *selection) hasPeers(c *call, onTable bool) bool {
	switch over := c.source.Over; {
	case over.Slide != nil:
		return false
	case c.builtIn == nil:
		return over.Between && (!onTable || len(c.sequence) > 0)
	case over.Range != nil:
		return over.Between || onTable
	}
	return onTable || len(c.sequence) > 0 && revises(b.rules, framePeers)
}

// distance returns how far a RANGE frame on a table reaches, in the units of its sort key.
func distance(d *ast.Duration, keys []sortExpr, peers bool) int64 {
	if d.Count == 0 && peers {
		return 0
	}
	if len(keys) == 1 {
		switch t := keys[0].expr.Type; {
		case t == types.Timestamp || t == types.Date || t.Kind == types.KindInterval && d.Unit != ast.NoUnit:
			return ticks(d, plan.Clock{Type: types.Timestamp, Tick: 1}, "RANGE", 0)
		case t == types.Int || t.IsNumber() && d.Unit == ast.NoUnit && peers:
			return ticks(d, plan.Clock{Type: types.Int, Tick: ast.Second.Microseconds()}, "RANGE", 0)
		}
	}
	panic(diag.Errorf(d.Pos, "here RANGE needs one sort key to measure its distance by").
		WithHint("write ORDER BY a number, or for a duration ORDER BY a TIMESTAMP"))
}

// slidingFrames binds "RANGE d PRECEDING SLIDE s" as the grouping of a window that it is.
func (b *selection) slidingFrames(calls []*call) {
	first := calls[slices.IndexFunc(calls, (*call).slidesByTime)]
	for _, c := range calls {
		if !sameFrame(c.source.Over, first.source.Over) || !slices.EqualFunc(c.partition, first.partition, (*plan.Expr).Equals) {
			panic(diag.Errorf(c.source.Over.Pos, "beside a RANGE frame with SLIDE, every OVER must be the same").WithHint("compute this one in a subquery"))
		}
		if c.builtIn == nil && c.routine == nil {
			panic(diag.Errorf(c.source.Pos, "%s cannot be used on a RANGE frame with SLIDE", c.source.Name.Key()).WithHint("compute it in a subquery"))
		}
	}
	over, stream := first.source.Over, b.streamFor(calls)
	computed := &stage{input: stream}
	grouping, users := computed.calls(calls)
	grouping.Keys = plan.Columns{}.With(computed.columns(first.partition)...)
	for _, column := range stream.Columns.Without(grouping.Keys) {
		last, err := aggregate.Resolve("last_value", []types.Type{cmp.Or(column.Type, types.Int)}, []*types.Value{nil}, false)
		check(over.Pos, err)
		grouping.Calls = append(grouping.Calls, plan.BuiltIn{Func: last, Args: plan.Columns{column}, Result: column})
	}
	op := &plan.Window{Kind: plan.SlideWindow, Grid: b.grid(over.Range, over.Slide, nil)}
	rows := b.fitToPeriods(over.Pos, op, computed.node(over.Pos))
	window := plan.New(over.Pos, op, rows)
	b.node, b.reports = b.aggregate(over.Pos, window, grouping, users), true
	if op, ok := b.node.Op.(*plan.Aggregate); ok { // An empty window gives no row.
		b.node = plan.New(over.Pos, &plan.Aggregate{Grouping: op.Grouping}, b.node.Inputs...)
	}
}
