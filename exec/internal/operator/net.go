package operator

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// net gives each instant's net change, sorted: its deletions for DSTREAM, its insertions for ISTREAM,
// or both, marked.
type net struct {
	*flow.Outlet
	op      *plan.ToStream
	visible []int // the places of the columns to output
	pending *vector.Batch

	rows              []int32 // of one instant
	deleted, inserted []netRow
	chosen            []int32 // rows of pending to output
	signs             vector.Vector
	view, marked      vector.Batch
	gathered          *vector.Batch

	byOrder func(a, b int32) int
}

type netRow struct {
	row    int32
	copies int64
}

func newNet(n *plan.Node, op *plan.ToStream, out *flow.Outlet) *net {
	input := n.Input().Columns
	o := &net{
		Outlet: out, op: op, visible: input.Indexes(op.Visible), pending: vector.NewBatch(input.Kinds()),
		signs: vector.Vector{Kind: types.KindText}, gathered: vector.NewBatch(op.Visible.Kinds()),
	}
	o.byOrder = o.comparer(input, op.Order)
	return o
}

func (o *net) comparer(input plan.Columns, order plan.Order) func(a, b int32) int {
	columns := plan.Map(order, func(key plan.SortKey) *vector.Vector { return &o.pending.Columns[input.Index(key.Column)] })
	return func(a, b int32) int {
		for i, v := range columns {
			if x, y := v.At(int(a)), v.At(int(b)); x != y {
				return order[i].Compare(v.Kind, x, y)
			}
		}
		return 0
	}
}

func (o *net) Push(b *vector.Batch) {
	o.pending.AppendRange(b, 0, b.Len())
	o.complete(b.Times[b.Len()-1] - 1)
}

// complete outputs the instants up to and including through.
func (o *net) complete(through int64) {
	start := 0
	for start < o.pending.Len() && o.pending.Times[start] <= through {
		end := o.pending.InstantEnd(start)
		o.consolidate(start, end)
		if o.op.Mode != plan.IStream {
			o.choose(o.deleted, "-")
		}
		if o.op.Mode != plan.DStream {
			o.choose(o.inserted, "+")
		}
		start = end
	}
	if start > 0 {
		o.send()
		o.pending.DropFirst(start)
	}
}

// consolidate cancels the insertions and deletions of equal rows against each other.
func (o *net) consolidate(start, end int) {
	o.rows, o.deleted, o.inserted = slices.Grow(o.rows[:0], end-start), o.deleted[:0], slices.Grow(o.inserted[:0], end-start)
	for row := start; row < end; row++ {
		o.rows = append(o.rows, int32(row))
	}
	o.split(o.rows, 0)
}

// split sorts rows that agree on the visible columns before the given one, a column at a time, and
// cancels those that agree on all.
func (o *net) split(rows []int32, column int) {
	for ; len(rows) > 1 && column < len(o.visible); column++ {
		v := &o.pending.Columns[o.visible[column]]
		if !v.Sort(rows) {
			continue
		}
		for start, end := 0, 1; start < len(rows); start, end = end, end+1 {
			for end < len(rows) && v.Same(int(rows[start]), int(rows[end])) {
				end++
			}
			o.split(rows[start:end], column+1)
		}
		return
	}
	var total int64
	for _, row := range rows {
		total += o.pending.Weight(int(row))
	}
	if total > 0 {
		o.inserted = o.appendCopies(o.inserted, rows, total, 1)
	} else if total < 0 {
		o.deleted = o.appendCopies(o.deleted, rows, -total, -1)
	}
}

// appendCopies takes some copies from equal rows. They may differ in sort keys that are not output,
// so those that agree on these too are cancelled first.
func (o *net) appendCopies(list []netRow, equal []int32, copies, sign int64) []netRow {
	if len(o.op.Order) == 0 {
		return append(list, netRow{equal[0], copies})
	}
	slices.SortFunc(equal, o.byOrder)
	for run := int64(0); copies > 0; equal = equal[1:] {
		run += sign * o.pending.Weight(int(equal[0]))
		if len(equal) > 1 && o.byOrder(equal[0], equal[1]) == 0 {
			continue
		}
		if run > 0 {
			list, copies = append(list, netRow{equal[0], min(run, copies)}), copies-run
		}
		run = 0
	}
	return list
}

func (o *net) choose(rows []netRow, sign string) {
	if len(o.op.Order) > 0 {
		slices.SortStableFunc(rows, func(a, b netRow) int { return o.byOrder(a.row, b.row) })
	}
	for _, r := range rows {
		for range r.copies {
			o.chosen, o.signs.Texts = append(o.chosen, r.row), append(o.signs.Texts, sign)
			if len(o.chosen) >= o.Size() {
				o.send()
			}
		}
	}
}

func (o *net) send() {
	o.view.Pick(o.pending, o.visible).Weights = nil
	o.gathered.Truncate(0)
	o.gathered.AppendRows(&o.view, o.chosen)
	result := o.gathered
	if o.op.Sign != nil {
		columns := append(append(o.marked.Columns[:0], o.signs), result.Columns...)
		o.marked, result = *o.gathered, &o.marked
		o.marked.Columns = columns
	}
	o.Outlet.Push(result)
	o.chosen, o.signs.Texts = o.chosen[:0], o.signs.Texts[:0]
}

func (o *net) Bytes() int64 { return flow.BatchBytes(o.pending) }
