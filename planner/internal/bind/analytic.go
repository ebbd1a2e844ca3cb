package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// windowFunctionOf returns the window function that has a call's name, or else plan.Aggregated.
func windowFunctionOf(e *ast.Call) plan.WindowFunction {
	return plan.WindowFunction(max(0, slices.Index(plan.WindowFunctions, e.Name.Key())))
}

func (c *call) function() plan.WindowFunction {
	if c.builtIn != nil || c.routine != nil {
		return plan.Aggregated
	}
	return windowFunctionOf(c.source)
}

// positional binds a window function that is no aggregate. Its number, if it has one, becomes its last argument.
func (s *scope) positional(c *call) {
	e, name, result := c.source, c.source.Name.Key(), types.Int
	args := s.exprs(e.Args)
	takes := func(least, most int, what string) {
		if len(args) < least || len(args) > most {
			panic(diag.Errorf(e.Pos, "%s takes %s", name, what))
		}
	}
	checkNumber := func(at int, what string, least int64) { within(e.Pos, wholeNumber(args[at], e.Pos, what), what, least) }
	switch function := c.function(); {
	case e.Over == nil:
		panic(diag.Errorf(e.Pos, "%s needs OVER", name).WithHint("write %s(…) OVER (PARTITION BY … ORDER BY …)", name))
	case function == plan.Lag || function == plan.Lead:
		takes(1, 3, "a value, and optionally a number of rows and a default")
		defaults := []*plan.Expr{nil, plan.NewConstant(types.Int, types.Value{N: 1}), plan.NewConstant(types.Unknown, types.Null())}
		args = append(args, defaults[len(args):]...)
		checkNumber(1, "the distance of "+name, 0)
		args = append(unify([]*plan.Expr{args[0], args[2]}, e.Pos, name), args[1])
		result = args[0].Type
	case function == plan.NthValue:
		takes(2, 2, "a value and the number of its row")
		checkNumber(1, "the row of nth_value", 1)
		result = args[0].Type
	case function == plan.Ntile:
		takes(1, 1, "the number of tiles")
		checkNumber(0, "the number of tiles", 1)
	case len(args) > 0:
		panic(diag.Errorf(e.Pos, "%s takes no arguments", name).WithHint("put what to rank by in OVER (ORDER BY …)"))
	case function != plan.Aggregated:
		result = types.Double
	}
	c.args, c.results = args, plan.Columns{{Name: name, Type: result}}
}

// ignoreNulls applies IGNORE NULLS, which on an aggregate is a filter.
func (c *call) ignoreNulls() {
	switch name := c.source.Name.Key(); {
	case c.routine != nil || !slices.Contains([]string{"lag", "lead", "nth_value", "first_value", "last_value"}, name):
		panic(diag.Errorf(c.source.Pos, "%s takes no IGNORE NULLS", c.source.Name.Text).
			WithHint("it is for lag, lead, nth_value, first_value and last_value; other aggregates take FILTER (WHERE x IS NOT NULL)"))
	case c.builtIn != nil:
		known := not(plan.NewTest(plan.IsNull, c.args[0]))
		if c.filter != nil {
			known = plan.NewTest(plan.And, c.filter, known)
		}
		c.filter = known
	}
}

// fitsOver reports whether a plan.Over can compute the call, from frames that end at their row.
func (c *call) fitsOver() bool {
	return c.source.Over.Frame == nil && (c.function() == plan.Aggregated || c.function() == plan.Lag && !c.source.IgnoreNulls)
}

// needsLastRow reports whether the call reads to the end of its partition.
func (c *call) needsLastRow() bool {
	frame := c.source.Over.Frame
	return c.function() >= plan.Ntile || c.function() <= plan.NthValue && frame != nil && frame.End.Distance.Unbounded
}

// analytics applies calls to a table or a relation, with an operator for each way of partitioning and sorting.
func (b *selection) analytics(calls []*call) {
	var ties plan.Order
	if !b.node.Timeless && slices.ContainsFunc(calls, (*call).tellsPeersApart) {
		b.node, ties = withArrivalOrder(b.node)
	}
	for len(calls) > 0 {
		first := calls[0]
		var together []*call
		together, calls = plan.Split(calls, func(c *call) bool { return c.sharesPartition(first) && sameOrder(c.sequence, first.sequence) })
		b.checkAcrossWindows(first)
		computed := &stage{input: b.node}
		op := b.analytic(together, computed, false)
		op.Order = computed.order(first.sequence)
		if slices.ContainsFunc(together, (*call).tellsPeersApart) {
			op.Ties = ties
		}
		for _, f := range b.fields {
			if f.role == windowID && b.node.Columns.Has(f.column()) {
				op.Partition = op.Partition.With(f.column())
			}
		}
		b.node = plan.New(first.source.Pos, op, ordered(&relation{node: computed.node(first.source.Pos)}, op.Order).node)
	}
}

func (c *call) sharesPartition(other *call) bool {
	return slices.EqualFunc(c.partition, other.partition, (*plan.Expr).Equals)
}

func sameOrder(a, b []sortExpr) bool {
	return slices.EqualFunc(a, b, func(a, b sortExpr) bool { return a.Direction == b.Direction && a.expr.Equals(b.expr) })
}

// tellsPeersApart reports whether the order among rows that tie can matter to the call.
func (c *call) tellsPeersApart() bool {
	if over := c.source.Over; c.builtIn != nil {
		return c.builtIn.Ordered || over.Rows != nil || over.Frame != nil && over.Frame.Unit == ast.ByRows
	}
	return c.function() < plan.PercentRank
}

// checkAcrossWindows refuses a call that is sorted by a window's bound, as if it could see other windows.
func (b *selection) checkAcrossWindows(c *call) {
	if len(c.sequence) == 0 {
		return
	}
	if at := slices.IndexFunc(b.fields, func(f field) bool { return f.role == windowBound && f.expr.Equals(c.sequence[0].expr) }); at >= 0 {
		panic(diag.Errorf(c.source.Over.OrderBy[0].Expr.Position(), "OVER here sees one window at a time, whose rows all have the same %s", b.fields[at].column().Name).
			WithHint("to go from window to window, compute their rows in a subquery, and apply OVER to that"))
	}
}

// analyticsOnStream applies those of the calls that keep each row at its instant, and returns the others. These hold
// rows back, after which their order is lost, so one operator must do them all, and last.
func (b *selection) analyticsOnStream(calls []*call) (delaying []*call) {
	delaying, calls = plan.Split(calls, func(c *call) bool { return b.analytic([]*call{c}, &stage{input: b.node}, true).Delays() })
	for len(calls) > 0 {
		var together []*call
		together, calls = plan.Split(calls, calls[0].sharesPartition)
		b.lookAhead(together)
	}
	return delaying
}

func (b *selection) lookAhead(calls []*call) {
	for _, c := range calls {
		if !c.sharesPartition(calls[0]) {
			panic(diag.Errorf(c.source.Over.Pos, "on a stream, the calls that look ahead must have the same PARTITION BY").
				WithHint("put a window on the stream, or compute this one in a query of its own"))
		}
	}
	computed := &stage{input: b.node}
	op := b.analytic(calls, computed, true)
	b.node = plan.New(calls[0].source.Pos, op, computed.node(calls[0].source.Pos))
}

// analytic returns the operator for calls that share a partition.
func (b *selection) analytic(calls []*call, computed *stage, onStream bool) *plan.Analytic {
	op := &plan.Analytic{Partition: plan.Columns{}.With(computed.columns(calls[0].partition)...), OnStream: onStream}
	for _, c := range calls {
		c.checkAnalytic(onStream)
		made := plan.AnalyticCall{Function: c.function(), Result: c.results[0]}
		if last := len(c.args) - 1; c.builtIn != nil {
			grouping, _ := computed.calls([]*call{c})
			made.BuiltIn = &grouping.Calls[0]
		} else if last >= 0 {
			made.Args, made.N, made.IgnoreNulls = computed.columns(c.args[:last]), c.args[last].Value.N, c.source.IgnoreNulls
		}
		switch {
		case made.Function <= plan.NthValue:
			made.Span = b.span(c, onStream)
		case made.Function >= plan.PercentRank:
			made.Span.Unit = ast.ByGroups
		case made.N == 0: // It reads its own row.
			made.Function, made.Args, made.N, made.IgnoreNulls = plan.NthValue, made.Args[:1], 1, false
		}
		op.Calls = append(op.Calls, made)
	}
	return op
}

func (c *call) checkAnalytic(onStream bool) {
	const onResults = "compute the rows in a subquery with ISTREAM or RSTREAM, and apply OVER to that"
	switch e := c.source; {
	case c.routine != nil && e.Over.Frame != nil:
		panic(diag.Errorf(e.Over.Frame.Pos, "the frame of an aggregate written in SQL must be by ROWS or RANGE, and end at CURRENT ROW").
			WithHint("end it there, and take a later row's result with lead in an outer query"))
	case c.routine != nil:
		panic(diag.Errorf(e.Pos, "under OVER, an aggregate written in SQL needs a stream with no window, and this block's rows are a relation").WithHint(onResults))
	case e.Over.Slide != nil && c.fitsOver():
		panic(diag.Errorf(e.Over.Slide.Pos, "OVER with SLIDE needs a stream with no window, and this block's rows are a relation").WithHint(onResults))
	case e.Over.Slide != nil:
		panic(diag.Errorf(e.Over.Slide.Pos, "%s takes no SLIDE here", e.Name.Text).WithHint("compute it in a subquery"))
	case c.function() == plan.Lag && (e.Over.Rows != nil || e.Over.Range != nil): // A plan.Over would cut it short there.
		panic(diag.Errorf(e.Over.Pos, "lag takes no frame here").WithHint("remove the frame"))
	case onStream && c.needsLastRow():
		panic(diag.Errorf(e.Pos, "%s here needs the last row of its partition, and a stream has none", e.Name.Text).
			WithHint("put a window on the stream, such as [TUMBLE 1 MINUTE], or use a frame that ends, such as at 10 FOLLOWING"))
	}
}

// span returns the frame of a call.
func (b *selection) span(c *call, onStream bool) plan.Span {
	over, here := c.source.Over, ast.Edge{Distance: &ast.Duration{}}
	frame := &ast.Frame{Unit: ast.ByRange, Start: ast.Edge{Distance: &ast.Duration{Unbounded: true}}, End: here}
	switch {
	case over.Frame != nil:
		frame = over.Frame
	case over.Rows != nil:
		frame.Unit, frame.Start.Distance = ast.ByRows, over.Rows
	case over.Range != nil:
		frame.Start.Distance = over.Range
	case onStream && len(c.sequence) == 0:
		frame.Unit = ast.ByRows
	}
	span, measures := plan.Span{Unit: frame.Unit}, false
	offset := func(edge ast.Edge) (length int64) {
		switch d := edge.Distance; {
		case d.Unbounded && edge.Following:
			return plan.Forever
		case d.Unbounded:
			return plan.MinTime
		case d.Count == 0:
		case frame.Unit == ast.ByGroups && onStream:
			panic(diag.Errorf(d.Pos, "on a stream, a frame cannot count GROUPS").WithHint("use ROWS or RANGE, or put a window on the stream"))
		case frame.Unit != ast.ByRange:
			length = rowCount(d, frame.Unit.String(), 0)
		case onStream:
			length = b.length(d, "RANGE", 0)
		default:
			length, measures = distance(d, c.sequence, true), true
		}
		if edge.Following {
			return length
		}
		return -length
	}
	switch span.Start, span.End = offset(frame.Start), offset(frame.End); {
	case span.Unit == ast.ByRows:
	case onStream:
		span.Unit = ast.ByRange
	case !measures:
		span.Unit = ast.ByGroups
	}
	return span
}
