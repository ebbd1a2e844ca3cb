package rewrite

import (
	"slices"

	"github.com/streamsql/streamsql/internal/sql/plan"
)

// pruneAll removes the columns that nothing reads, so that they are never parsed, computed or kept.
func pruneAll(n *plan.Node) *plan.Node { return exactly(n, n.Columns) }

// exactly returns n with just the given columns, in their order.
func exactly(n *plan.Node, columns plan.Columns) *plan.Node { return prune(n, columns).Select(columns) }

// narrowed returns n with those of the columns that it has. A stream gets no others, as its
// consumer may keep its rows.
func narrowed(n *plan.Node, need plan.Columns) *plan.Node {
	if n.Timeless {
		return prune(n, need)
	}
	return exactly(n, n.Columns.Within(need))
}

// prune returns n with at least those of the needed columns that it has.
func prune(n *plan.Node, need plan.Columns) *plan.Node {
	need = n.Columns.Within(need)
	op, reads := pruneOp(n, need)
	switch op := op.(type) {
	case nil:
		return prune(n.Input(), need)
	case *plan.Union:
		places := n.Columns.Indexes(op.Columns)
		return plan.New(n.Pos, op, plan.Map(n.Inputs, func(input *plan.Node) *plan.Node {
			return exactly(input, plan.Map(places, func(at int) *plan.Column { return input.Columns[at] }))
		})...)
	}
	pruned := plan.New(n.Pos, op, n.Inputs...).MapExprs(func(e *plan.Expr) *plan.Expr {
		return e.MapQueries(func(part *plan.Expr) *plan.Node {
			if part.Op == plan.Exists {
				return prune(part.Query, nil)
			}
			return pruneAll(part.Query)
		})
	})
	reads = reads.With(plan.Reads(pruned.Exprs()...)...)
	inputs := slices.Clone(n.Inputs)
	for i, input := range slices.Backward(inputs) {
		switch op.(type) {
		case *plan.Filter, *plan.Project:
			inputs[i] = prune(input, reads)
		case *plan.Join: // The right side may read the left.
			inputs[i] = narrowed(input, reads)
			reads = reads.With(inputs[i].Free...)
		default: // Further inputs only mark instants.
			if i == 0 {
				inputs[i] = narrowed(input, reads)
			} else {
				inputs[i] = narrowed(input, nil)
			}
		}
	}
	return pruned.With(inputs...)
}

// pruneOp returns n's operator without what is not needed, or nil if none of it is, and the columns
// that it then needs beside those of its expressions.
func pruneOp(n *plan.Node, need plan.Columns) (plan.Op, plan.Columns) {
	ifNeeded := func(c *plan.Column) *plan.Column {
		if need.Has(c) {
			return c
		}
		return nil
	}
	bounds := func(b plan.Bounds) plan.Bounds { return plan.Bounds{Start: ifNeeded(b.Start), End: ifNeeded(b.End)} }
	window := func(w plan.Window) *plan.Window {
		w.Bounds, w.ID = bounds(w.Bounds), ifNeeded(w.ID)
		return &w
	}
	calls := func(g plan.Grouping) plan.Grouping {
		g.Calls, _ = plan.Split(g.Calls, func(call plan.BuiltIn) bool { return need.Has(call.Result) })
		return g
	}
	fields := func(all []int) []int { return plan.Map(n.Columns.Indexes(need), func(at int) int { return all[at] }) }

	switch op := n.Op.(type) {
	case *plan.Scan:
		return &plan.Scan{Stream: op.Stream, Fields: fields(op.Fields), Columns: need}, nil
	case *plan.TableScan:
		scan := *op
		scan.Fields, scan.Columns = fields(op.Fields), need
		if len(n.Inputs) > 0 {
			return &scan, n.Input().Columns
		}
		return &scan, nil
	case *plan.Project:
		var wanted plan.ColumnSet
		wanted.Add(need...)
		items, _ := plan.Split(op.Items, func(item plan.Item) bool { return wanted.Has(item.Column) })
		return &plan.Project{Items: items}, nil
	case *plan.Union:
		return &plan.Union{Columns: need}, nil
	case *plan.Window:
		return window(*op), need.With(op.Partition...)
	case *plan.Burst:
		return &plan.Burst{Window: window(*op.Window)}, need.With(op.Window.Partition...)
	case *plan.Stamp:
		if bounds(op.Bounds) == (plan.Bounds{}) {
			return nil, nil
		}
		return &plan.Stamp{Grid: op.Grid, Bounds: bounds(op.Bounds)}, need
	case *plan.Number:
		if !need.Has(op.Column) {
			return nil, nil
		}
		return &plan.Number{Column: op.Column, Partition: op.Partition.Within(need)}, need
	case *plan.Join:
		if op.Kind == plan.MarkJoin && !need.Has(op.Mark) {
			return nil, nil
		}
	case *plan.Aggregate:
		pruned := &plan.Aggregate{Grouping: calls(op.Grouping), Always: op.Always, Merge: op.Merge}
		return pruned, pruned.Reads()
	case *plan.Pane:
		pruned := &plan.Pane{Grouping: calls(op.Grouping), Grid: op.Grid, Partial: op.Partial}
		return pruned, pruned.Reads()
	case *plan.Invoke:
		pruned := *op
		if op.Rerun {
			pruned.Grouping = calls(op.Grouping)
		}
		return &pruned, pruned.Reads()
	case *plan.Rank:
		return pruneRank(*op, need, n.Timeless)
	case *plan.Over:
		return op, need.With(op.Reads()...)
	case *plan.ToStream:
		pruned := *op
		if op.OnlySorts {
			pruned.Visible = need
		}
		return &pruned, pruned.Visible.With(op.Order.Columns()...)
	case *plan.Sort:
		return op, need.With(op.Order.Columns()...)
	case *plan.Leaders:
		return op, need.With(op.Key.Column)
	case *plan.Repeat:
		return op, need.With(op.Count)
	}
	return n.Op, need
}

func pruneRank(op plan.Rank, need plan.Columns, timeless bool) (plan.Op, plan.Columns) {
	others := need.Without(plan.Columns{op.Result})
	if len(others) == len(need) {
		op.Result = nil
		if op.Limit == plan.NoLimit {
			return nil, nil
		}
	}
	// Once rows agree on all that is needed, further keys cannot change what row_number gives.
	for op.Ranking == plan.RowNumber && !timeless && len(op.Order) > 0 {
		shorter := op.Order[:len(op.Order)-1]
		if !op.Partition.With(shorter.Columns()...).Covers(others) {
			break
		}
		op.Order = shorter
	}
	return &op, need.With(op.Partition...).With(op.Order.Columns()...)
}
