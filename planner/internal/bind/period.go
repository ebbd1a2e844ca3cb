package bind

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
)

// nature says what the instant of a row stands for, which decides the time windows that it falls in.
// It is zero for what has no say in that, as a table has none.
type nature uint8

const (
	events  nature = 1 << iota // the time at which something happened
	results                    // the end of a period that the row describes
	mixed   = events | results
)

// lineage is what a stream has from the queries that feed it.
type lineage struct {
	nature nature
	times  map[int]timing // by field
}

func (b *binder) natureOf(n *plan.Node) nature {
	if n.Timeless || is[*plan.Start](n.Op) {
		return 0
	}
	switch op := n.Op.(type) {
	case *plan.Scan:
		if op.Stream.Changelog {
			return 0
		}
		return cmp.Or(b.lineages[op.Stream].nature, events)
	case *plan.Union:
		var all nature
		for _, input := range n.Inputs {
			all |= b.natureOf(input)
		}
		return all
	case *plan.Window:
		if op.Kind == plan.SlideWindow || op.Kind == plan.SessionWindow {
			return results
		}
	case *plan.ToStream:
		coversPeriod := func(w *plan.Window) bool {
			return w != nil && (w.Kind == plan.RangeWindow && !w.Now || w.Kind == plan.SlideWindow)
		}
		if op.Every > 0 && allInputs(n.Input(), coversPeriod) {
			return results
		}
	case *plan.Join:
		if !n.Lineage().Passes {
			return b.natureOfJoin(n, op)
		}
	}
	from := b.natureOf(n.Input())
	if from == mixed && !n.Lineage().Passes || from == 0 && is[*plan.ToStream](n.Op) {
		return events
	}
	return from
}

// natureOfJoin goes by the side that the other is looked up for, where the two differ.
func (b *binder) natureOfJoin(n *plan.Node, op *plan.Join) nature {
	left, right := n.Inputs[0], n.Inputs[1]
	sides := [2]nature{b.natureOf(left), b.natureOf(right)}
	isLatest := func(w *plan.Window) bool { return w != nil && w.Kind == plan.RowsWindow && len(w.Partition) > 0 }
	switch both := sides[0] | sides[1]; {
	case both != mixed:
		return both
	case op.Subquery || op.Kind >= plan.SemiJoin:
		sides[1] = 0
	case allInputs(left, isNow) || allInputs(right, isNow):
		for i, side := range n.Inputs {
			if !allInputs(side, isNow) {
				sides[i] = 0
			}
		}
	default:
		for i, side := range n.Inputs {
			if allInputs(side, isLatest) {
				sides[i] = 0
			}
		}
	}
	if sides[0]|sides[1] == results {
		return results
	}
	return events
}

// fitToPeriods returns the input of a window. It sets the Lag of one that moves in steps of time, if some of
// its rows are results. Any events among those are delayed by that lag, and so fall where they would have.
func (s *scope) fitToPeriods(pos diag.Pos, window *plan.Window, stream *plan.Node) *plan.Node {
	if window.Kind != plan.SlideWindow {
		return stream
	}
	rows := s.natureOf(stream)
	if rows&results == 0 || !revises(s.rules, windowsByPeriod) {
		return stream
	}
	if window.Grid.Lag = 1; rows == results {
		return stream
	}
	marked, isResult := s.marked(pos, stream)
	// A row leaves [NOW] one tick after it came. Its number keeps it from cancelling an equal one that comes then.
	numbered, arrival := withArrivalOrder(marked.Where(not(isResult.Ref())).Select(stream.Columns))
	now := plan.New(pos, &plan.Window{Kind: plan.RangeWindow, Range: 1}, numbered)
	delayed := plan.New(pos, &plan.ToStream{Mode: plan.DStream, Visible: now.Columns, Order: arrival}, now)
	return plan.New(pos, &plan.Union{Columns: stream.Columns}, delayed.Select(stream.Columns), marked.Where(isResult.Ref()).Select(stream.Columns))
}

// marked returns a stream with one more column, which says whether its row is a result.
func (b *binder) marked(pos diag.Pos, n *plan.Node) (*plan.Node, *plan.Column) {
	rows := b.natureOf(n)
	item := markOf(rows)
	mark := item.Column
	if rows != mixed {
		return n.Extend(item), mark
	}
	switch op := n.Op.(type) {
	case *plan.Scan:
		if !op.Stream.Marked {
			panic(diag.Errorf(pos, "%s has both events and the results of windows, and their queries began in different scripts, so this window cannot tell them apart", op.Stream.Name).
				WithHint("start its queries in one script, or merge them with UNION ALL"))
		}
		fields := append(slices.Clip(op.Fields), len(op.Stream.Fields)-1)
		return plan.New(n.Pos, &plan.Scan{Stream: op.Stream, Fields: fields, Columns: op.Columns.With(mark)}), mark
	case *plan.Union:
		return plan.New(n.Pos, &plan.Union{Columns: op.Columns.With(mark)}, plan.Map(n.Inputs, func(input *plan.Node) *plan.Node {
			branch, own := b.marked(pos, input)
			return branch.Select(input.Columns.With(own))
		})...), mark
	}
	input, mark := b.marked(pos, n.Input())
	switch op := n.Op.(type) {
	case *plan.Project:
		return plan.New(n.Pos, &plan.Project{Items: slices.Concat(op.Items, plan.Keep(plan.Columns{mark}))}, input), mark
	case *plan.ToStream:
		sorted := *op
		sorted.Visible = op.Visible.With(mark)
		return plan.New(n.Pos, &sorted, input), mark
	}
	return n.With(append([]*plan.Node{input}, n.Inputs[1:]...)...), mark
}

const markName = "is_result"

// markOf returns the mark for rows that are all taken to be of one nature.
func markOf(rows nature) plan.Item {
	return plan.Item{Column: &plan.Column{Name: markName, Type: types.Bool}, Expr: plan.NewConstant(types.Bool, types.FromBool(rows == results))}
}

// traceLineage records what a stream, whose time is settled, has from its feeds.
func (b *binder) traceLineage(stream *plan.Stream, d *ast.CreateStream, feeds []insertion) {
	if len(feeds) == 0 || len(d.Sources) > 0 || slices.ContainsFunc(feeds, func(feed insertion) bool { return feed.query == nil }) {
		return
	}
	queries := plan.Map(feeds, func(feed insertion) *plan.Query { return feed.query })
	timeOf := func(field int) timing {
		t := b.timeOf(queries[0].Root, queries[0].Root.Columns[field])
		for _, query := range queries[1:] {
			t = t.and(b.timeOf(query.Root, query.Root.Columns[field]))
		}
		return t
	}
	found := lineage{times: map[int]timing{}}
	switch stream.Timing {
	case plan.ByFeeders:
		for field, column := range stream.Fields {
			if column.Type == stream.Clock.Type {
				found.times[field] = timeOf(field)
			}
		}
		for _, query := range queries {
			found.nature |= cmp.Or(b.natureOf(query.Root), events)
		}
		// Queries of an earlier script may be running, and could not give a field that they did not know of.
		together := !slices.ContainsFunc(queries, func(query *plan.Query) bool { return !b.fresh[query.Source] })
		if b.names.Entry(d).Marked || found.nature == mixed && together && !d.Unmarked {
			b.addMark(stream, queries)
			b.names.Note(d, func(e *schema.Entry) { e.Marked = true })
		}
	case plan.ByField:
		if t := timeOf(stream.TimeField); t.endsSpan {
			found.nature = results
			for _, query := range queries {
				b.amend(query, func(q *plan.Query) {
					q.KeepsTime = t.atInsert && q.Clock == stream.Clock && revises(q.Rules, keepProgress)
				})
			}
		}
	}
	b.lineages[stream] = found
}

// addMark gives a stream, and the queries that feed it, the field that tells results from events.
func (b *binder) addMark(stream *plan.Stream, queries []*plan.Query) {
	stream.Fields, stream.Marked = append(slices.Clip(stream.Fields), types.Column{Name: markName, Type: types.Bool}), true
	addTo := func(query *plan.Query) {
		if query.Output = stream.Fields; b.natureOf(query.Root) == mixed && !revises(query.Rules, markResults) {
			query.Root = query.Root.Extend(markOf(mixed))
			return
		}
		rows, mark := b.marked(query.Source.Position(), query.Root)
		query.Root = rows.Select(query.Root.Columns.With(mark))
	}
	for _, query := range queries {
		b.amend(query, addTo)
	}
}
