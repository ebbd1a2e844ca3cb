package bind

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/internal/aggregate"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
)

func sameFrame(a, b *ast.Over) bool {
	same := func(a, b *ast.Duration) bool {
		return a == b || a != nil && b != nil && a.Count == b.Count && a.Unit == b.Unit && a.Unbounded == b.Unbounded
	}
	return a.Between == b.Between && same(a.Rows, b.Rows) && same(a.Range, b.Range) && same(a.Slide, b.Slide)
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
		b.framesOnTable(frames)
	case slices.ContainsFunc(frames, (*call).slidesByTime):
		b.slidingFrames(frames)
	default:
		b.frames(b.streamFor(frames), frames)
	}
	for _, c := range ranks {
		over := c.source.Over
		if over.Rows != nil || over.Range != nil || over.Slide != nil {
			panic(diag.Errorf(over.Pos, "%s takes no frame", c.source.Name.Text).WithHint("to rank recent rows, put a window on the stream in FROM"))
		}
		computed := &stage{input: b.node}
		op := &plan.Rank{Order: computed.order(c.sequence), Limit: plan.NoLimit, Result: c.results[0]}
		op.Partition = plan.Columns{}.With(computed.columns(c.partition)...)
		op.Ranking, _ = c.ranking()
		if op.Ranking == plan.RowNumber && !b.node.Timeless {
			op.Order = append(op.Order, plan.Ascending(b.rankTies.Within(b.node.Columns).Without(op.Order.Columns()))...)
		}
		b.node = plan.New(c.source.Pos, op, computed.node(c.source.Pos))
	}
}

// streamFor returns the block's input as the stream that frames are cut from.
func (b *selection) streamFor(calls []*call) *plan.Node {
	stream := b.node
	if !stream.InsertOnly() || !allInputs(stream, unbounded) {
		reports := allInputs(stream, func(w *plan.Window) bool { return w != nil && w.Reports() })
		if direct := slices.ContainsFunc(b.fields, func(f field) bool { return f.role == windowBound || f.role == windowID }); direct || !reports {
			panic(diag.Errorf(calls[0].source.Pos, "OVER with a frame needs a stream with no window, and this block's rows are a relation").
				WithHint("compute the rows in a subquery with ISTREAM or RSTREAM, and apply OVER to that"))
		}
	}
	stream = b.defaultStream(&relation{node: stream, fields: fieldsOf(stream.Columns)})
	for _, c := range calls {
		for i, key := range c.sequence {
			if i > 0 || key.Descending || key.expr.Op != plan.Now && !timeOrdered(b.node, key.expr.Column) {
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
		together, calls = plan.Split(calls, func(c *call) bool {
			return slices.EqualFunc(c.sequence, sequence, func(a, b sortExpr) bool { return a.Direction == b.Direction && a.expr.Equals(b.expr) })
		})
		computed := &stage{input: b.node}
		order := computed.order(sequence)
		b.frames(ordered(&relation{node: computed.node(together[0].source.Pos)}, order).node, together)
	}
}

func (b *selection) frames(input *plan.Node, calls []*call) {
	pos := calls[0].source.Pos
	computed, op := &stage{input: input}, &plan.Over{}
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
	if computed.input.Timeless && c.builtIn != nil && over.Rows == nil && over.Range == nil && len(c.sequence) == 0 {
		b.warn(diag.Errorf(over.Pos, "with no frame, OVER takes each row and those before it, not the whole partition").
			WithHint("write ROWS UNBOUNDED PRECEDING to say so, or join with a GROUP BY for totals"))
	}
	if over.Slide != nil {
		frame.Slide = rowCount(over.Slide, "SLIDE", 1)
	}
	if over.Rows != nil && !over.Rows.Unbounded {
		frame.Rows = rowCount(over.Rows, "ROWS", 0)
	}
	if over.Range == nil || over.Range.Unbounded && (!over.Between || computed.input.Timeless && len(c.sequence) == 0) {
		return frame
	}
	frame.Peers = over.Between
	var clock plan.Clock
	if computed.input.Timeless {
		if len(c.sequence) != 1 || c.sequence[0].Descending || c.sequence[0].expr.Type != types.Int && c.sequence[0].expr.Type != types.Timestamp {
			panic(diag.Errorf(over.Range.Pos, "on a table, RANGE needs to know the time of each row").
				WithHint("add ORDER BY with one TIMESTAMP or INT column, ascending"))
		}
		frame.Time, clock = computed.column(c.sequence[0].expr), plan.Clock{Type: types.Timestamp, Tick: 1}
		if frame.Time.Type == types.Int {
			clock = plan.Clock{Type: types.Int, Tick: ast.Second.Microseconds()}
		}
	}
	if over.Range.Unbounded {
		return frame
	}
	if frame.Time != nil {
		frame.Range = ticks(over.Range, clock, "RANGE", 0)
	} else {
		frame.Range = b.length(over.Range, "RANGE", 0)
	}
	if over.Between { // SQL's frame includes its far end.
		frame.Range++
	}
	return frame
}

// slidingFrames binds "RANGE d PRECEDING SLIDE s" as the grouping of a window that it is.
func (b *selection) slidingFrames(calls []*call) {
	first := calls[slices.IndexFunc(calls, (*call).slidesByTime)]
	for _, c := range calls {
		if !sameFrame(c.source.Over, first.source.Over) || !slices.EqualFunc(c.partition, first.partition, (*plan.Expr).Equals) {
			panic(diag.Errorf(c.source.Over.Pos, "beside a RANGE frame with SLIDE, every OVER must be the same").WithHint("compute this one in a subquery"))
		}
		if c.builtIn == nil && c.routine == nil {
			panic(diag.Errorf(c.source.Pos, "lag cannot be used on a RANGE frame with SLIDE").WithHint("compute it in a subquery"))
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
	window := plan.New(over.Pos, &plan.Window{Kind: plan.SlideWindow, Grid: b.grid(over.Range, over.Slide, nil)}, computed.node(over.Pos))
	b.node, b.reports = b.aggregate(over.Pos, window, grouping, users), true
	if op, ok := b.node.Op.(*plan.Aggregate); ok { // An empty window gives no row.
		b.node = plan.New(over.Pos, &plan.Aggregate{Grouping: op.Grouping}, b.node.Inputs...)
	}
}
