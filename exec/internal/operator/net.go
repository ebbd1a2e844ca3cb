package operator

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/spill"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// net gives each instant's net change, sorted: its deletions for DSTREAM, its insertions for ISTREAM,
// or both, marked.
type net struct {
	*flow.Outlet
	op      *plan.ToStream
	visible []int         // the places of the columns to output
	pending *vector.Batch // the rows of an instant that is not complete
	source  *vector.Batch // those that are being netted

	rows              []int32 // of one instant
	deleted, inserted []netRow
	chosen            []int32 // rows of source to output
	signs             vector.Vector
	view, marked      vector.Batch
	gathered          *vector.Batch

	byOrder func(a, b int32) int

	kinds              []types.Kind
	hidden, sortPlaces []int
	claim              *spill.Claim
	overflow           *spill.Sorter // the other rows of the pending instant; nil unless it has some
	overflowDeletes    bool
}

type netRow struct {
	row    int32
	copies int64
}

func (q *query) newNet(n *plan.Node, op *plan.ToStream, out *flow.Outlet) *net {
	input := n.Input().Columns
	o := &net{
		Outlet: out, op: op, visible: input.Indexes(op.Visible), pending: vector.NewBatch(input.Kinds()),
		signs: vector.Vector{Kind: types.KindText}, gathered: vector.NewBatch(op.Visible.Kinds()),
	}
	o.kinds, o.sortPlaces, o.claim, o.byOrder = input.Kinds(), plan.Map(op.Order, func(key plan.SortKey) int { return input.Index(key.Column) }), q.claim(n), o.compare
	for c := range input {
		if !slices.Contains(o.visible, c) {
			o.hidden = append(o.hidden, c)
		}
	}
	return o
}

func (o *net) compare(a, b int32) int {
	for i, place := range o.sortPlaces {
		v := &o.source.Columns[place]
		if x, y := v.At(int(a)), v.At(int(b)); x != y {
			return o.op.Order[i].Compare(v.Kind, x, y)
		}
	}
	return 0
}

// Push copies only the instants at the ends of a batch, which may have rows in others.
func (o *net) Push(b *vector.Batch) {
	start, end := 0, b.Len()
	if o.pending.Len() > 0 && o.pending.Times[0] == b.Times[0] {
		start = b.InstantEnd(0)
		o.pending.AppendRange(b, 0, start)
	}
	if start == end {
		o.relieve()
		return
	}
	o.outputPending()
	for end > start && b.Times[end-1] == b.Times[b.Len()-1] {
		end--
	}
	o.output(b, start, end)
	o.pending.AppendRange(b, end, b.Len())
	o.send()
}

func (o *net) complete(through int64) {
	if o.pending.Len() > 0 && o.pending.Times[0] <= through {
		o.outputPending()
		o.send()
	}
}

func (o *net) outputPending() {
	if o.overflow != nil {
		o.outputOverflow()
	} else {
		o.output(o.pending, 0, o.pending.Len())
	}
	o.pending.Truncate(0)
}

// output gathers the net changes of the whole instants in [start, end) of a batch.
func (o *net) output(b *vector.Batch, start, end int) {
	for o.source = b; start < end; {
		next := b.InstantEnd(start)
		o.consolidate(start, next)
		if o.op.Mode != plan.IStream {
			o.choose(o.deleted, "-")
		}
		if o.op.Mode != plan.DStream {
			o.choose(o.inserted, "+")
		}
		start = next
	}
	o.gather()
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
		v := &o.source.Columns[o.visible[column]]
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
		total += o.source.Weight(int(row))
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
		run += sign * o.source.Weight(int(equal[0]))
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
			if len(o.signs.Texts) >= o.Size() {
				o.gather()
				o.send()
			}
		}
	}
}

func (o *net) gather() {
	if len(o.chosen) > 0 {
		o.view.Pick(o.source, o.visible).Weights = nil
		o.gathered.AppendRows(&o.view, o.chosen)
		o.chosen = o.chosen[:0]
	}
}

func (o *net) send() {
	result := o.gathered
	if o.op.Sign != nil {
		columns := append(append(o.marked.Columns[:0], o.signs), result.Columns...)
		o.marked, result = *o.gathered, &o.marked
		o.marked.Columns = columns
	}
	o.Outlet.Push(result)
	o.gathered.Truncate(0)
	o.signs.Truncate(0)
}

// Bytes includes the room that sorting the open instant will take.
func (o *net) Bytes() int64 {
	const toSortRow = 4 + 4 + 16 // in rows, in a radix sort, and in inserted
	sorting := state.CapacityOf(o.rows) + state.CapacityOf(o.inserted)
	return flow.BatchBytes(o.pending) + max(sorting, toSortRow*int64(o.pending.Len())) + state.CapacityOf(o.deleted) + o.overflow.Bytes()
}

func (o *net) waitsUntil() int64 {
	return dueIf(o.pending.Len() > 0, func() int64 { return o.pending.Times[0] })
}

func (o *net) save(to stateScope) {
	if o.overflow != nil {
		o.saveOverflow(to)
	}
	frozen := o.pending
	if !to.Snapshot.IsStreaming() {
		frozen = vector.NewBatch(to.node.Input().Columns.Kinds())
		frozen.AppendRange(o.pending, 0, o.pending.Len())
	}
	to.WriteLater("changes", func(w *checkpoint.Writer) { flow.WriteBatch(w, frozen, 0) })
}

func (o *net) restore(from stateScope) {
	for r := from.readChanges("changes", 0); r.Next(); from.Poll() {
		if flow.ReadChange(r, o.pending); o.pending.Len()%o.Size() == 0 {
			o.relieve()
		}
	}
}
