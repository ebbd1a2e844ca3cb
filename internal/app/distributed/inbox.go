package distributed

import (
	"cmp"
	"slices"
	"sort"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// inbox holds the parcels of one exchange until their slots are complete, and puts their rows back in order.
type inbox struct {
	exchange *plan.Node
	slots    slots
	tagged   bool
	held     []*heldParcel
	bytes    int

	open     int   // the senders whose last parcel has not been used up
	progress int64 // the latest of the others
}

type heldParcel struct {
	*parcel
	input int
	rows  *vector.Batch // nil until some are due
	next  int           // the first that has not been taken
}

// span returns the earliest slot in which the parcel may yet cause output, and the one that uses it up.
func (p *parcel) span(s slots) (from, through int64) {
	from, through = s.last, p.stamp
	if p.count > 0 {
		from, through = s.of(p.first), s.of(p.last)
	}
	if p.ends {
		from, through = min(from, max(p.stamp, s.before(p.progress))), max(through, s.of(p.progress))
	}
	return from, through
}

func (in *inbox) add(p *parcel, input int) {
	in.held, in.bytes = append(in.held, &heldParcel{parcel: p, input: input}), in.bytes+len(p.data)
}

// take returns the rows up to the end of a slot, in order, and the size of the parcels that this uses up.
func (in *inbox) take(slot int64) (rows *vector.Batch, used int) {
	due, _ := plan.Split(in.held, func(p *heldParcel) bool { return p.count > 0 && in.slots.of(p.first) <= slot })
	slices.SortFunc(due, func(a, b *heldParcel) int {
		return cmp.Or(cmp.Compare(a.input, b.input), cmp.Compare(a.sender, b.sender), cmp.Compare(a.sequence, b.sequence))
	})
	rows = vector.NewBatch(in.exchange.Columns.Kinds())
	var inputs []uint8 // of each row, if tags matter
	for _, p := range due {
		start, end := p.advance(in, slot)
		if len(due) == 1 {
			rows = rows.View(p.rows, start, end)
		} else if rows.AppendRange(p.rows, start, end); in.tagged {
			inputs = append(inputs, slices.Repeat([]uint8{uint8(p.input)}, end-start)...)
		}
	}
	in.held = slices.DeleteFunc(in.held, func(p *heldParcel) bool {
		_, through := p.span(in.slots)
		if through > slot {
			return false
		}
		if used += len(p.data); p.ends {
			in.open, in.progress = in.open-1, max(in.progress, p.progress)
		}
		return true
	})
	in.bytes -= used
	if rows = sorted(rows, inputs); !in.exchange.Op.(*plan.Exchange).Numbered {
		rows.Origins = nil
	}
	return rows, used
}

// advance returns the range of the parcel's rows up to the end of a slot, and leaves it with the others.
func (p *heldParcel) advance(in *inbox, slot int64) (start, end int) {
	if p.rows == nil {
		p.rows = p.decode(in.exchange.Columns.Kinds())
	}
	times, progress := p.rows.Times, in.slots.after(slot)
	start, end = p.next, sort.Search(len(times), func(i int) bool { return times[i] >= progress && slot < in.slots.last })
	if p.next, p.count = end, len(times)-end; p.count > 0 {
		p.first = times[end]
	}
	return start, end
}

// sorted orders rows by time, and keeps the order of those of one instant unless they have inputs and tags.
func sorted(rows *vector.Batch, inputs []uint8) *vector.Batch {
	byTag := len(inputs) > 0 && len(rows.Origins) > 0
	if !byTag && slices.IsSorted(rows.Times) {
		return rows
	}
	order := make([]int32, rows.Len())
	for i := range order {
		order[i] = int32(i)
	}
	if byTag {
		slices.SortFunc(order, func(a, b int32) int {
			if rows.Times[a] != rows.Times[b] {
				return cmp.Compare(rows.Times[a], rows.Times[b])
			}
			return cmp.Or(cmp.Compare(inputs[a], inputs[b]), cmp.Compare(rows.Origins[a], rows.Origins[b]), cmp.Compare(a, b))
		})
	} else {
		(&vector.Vector{Kind: types.KindInt, Ints: rows.Times}).Sort(order)
	}
	result := vector.NewBatch(plan.Map(rows.Columns, func(v vector.Vector) types.Kind { return v.Kind }))
	result.AppendRows(rows, order)
	return result
}
