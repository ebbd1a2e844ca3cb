package uda

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// buffer holds rows taken from slots, for as long as one statement runs.
type buffer struct {
	machine *machine
	columns plan.Columns
	slots   eval.Slots
	values  []types.Value
	count   int

	ownsTexts *bool // no table holds them
	sorting   bool  // it will need a list of its rows, and perhaps of their ranks
}

func (c *compiler) buffer(columns plan.Columns) *buffer {
	b := &buffer{machine: c.machine, columns: columns, slots: c.scope.Slots(columns), ownsTexts: &c.readsFile}
	c.scratch = append(c.scratch, b)
	return b
}

func (b *buffer) clear() { b.values, b.count = b.values[:0], 0 }

func (b *buffer) save() bool {
	b.machine.work(1 + len(b.slots)/4)
	b.values = b.slots.AppendTo(b.values)
	b.count++
	return true
}

func (b *buffer) row(i int) []types.Value { return b.values[i*len(b.slots) : (i+1)*len(b.slots)] }

func (b *buffer) restore(i int) { b.slots.Set(b.row(i)) }

// keep drops all but some rows, which stay in the order in which they came.
func (b *buffer) keep(rows []int) {
	slices.Sort(rows)
	for to, from := range rows {
		copy(b.row(to), b.row(from))
	}
	b.values, b.count = b.values[:len(rows)*len(b.slots)], len(rows)
}

func (b *buffer) replay(next step) bool {
	for i := range b.count {
		b.restore(i)
		if !next() {
			return false
		}
	}
	return true
}

func (b *buffer) Bytes() int64 {
	total := state.SizeOf(b.values)
	if b.sorting {
		total += 16 * int64(b.count)
	}
	if *b.ownsTexts {
		total += state.TextBytes(len(b.values), func(i int) string { return b.values[i].S })
	}
	return total
}

// collect returns a buffer, and a function that fills it with the rows of n.
func (c *compiler) collect(n *plan.Node) (*buffer, func()) {
	rows := c.buffer(n.Columns)
	input := c.rows(n, rows.save)
	return rows, func() {
		rows.clear()
		input()
	}
}

// comparer returns a function that orders two of the buffer's rows.
func (b *buffer) comparer(order plan.Order) func(x, y int) int {
	places := plan.Map(order, func(key plan.SortKey) int { return b.columns.Index(key.Column) })
	return func(x, y int) int {
		for i, key := range order {
			if result := key.Compare(key.Column.Type.Kind, b.row(x)[places[i]], b.row(y)[places[i]]); result != 0 {
				return result
			}
		}
		return 0
	}
}

// sorter returns a function that lists the buffer's rows in order, ties as they came.
func (b *buffer) sorter(order plan.Order) func() []int {
	var rows []int
	b.sorting = true
	compare := b.comparer(order)
	stably := func(x, y int) int { return cmp.Or(compare(x, y), x-y) }
	return func() []int {
		for rows = slices.Grow(rows[:0], b.count); len(rows) < b.count; {
			rows = append(rows, len(rows))
		}
		slices.SortFunc(rows, stably)
		return rows
	}
}

// sort gives its input in order. Only so many of the first rows are wanted, so it keeps few more than that.
func (c *compiler) sort(n *plan.Node, op *plan.Sort, wanted int64, next step) step {
	const spare = 1024
	rows := c.buffer(n.Columns)
	sorted := rows.sorter(op.Order)
	input := c.rows(n.Input(), func() bool {
		if int64(rows.count-spare)/2 > wanted {
			rows.keep(sorted()[:wanted])
		}
		return rows.save()
	})
	return func() bool {
		rows.clear()
		input()
		for _, i := range sorted() {
			rows.restore(i)
			if !next() {
				return false
			}
		}
		return true
	}
}

// rank leaves the rows in the order in which they came.
func (c *compiler) rank(n *plan.Node, op *plan.Rank, next step) step {
	rows, fill := c.collect(n.Input())
	partition := plan.Ascending(op.Partition)
	sorted, byPartition, byOrder := rows.sorter(slices.Concat(partition, op.Order)), rows.comparer(partition), rows.comparer(op.Order)
	result := c.scope.Slot(op.Result)
	var ranks []int64
	return func() bool {
		fill()
		ranks = slices.Grow(ranks[:0], rows.count)[:rows.count]
		order, start := sorted(), 0
		for at, i := range order {
			switch {
			case at == 0 || byPartition(order[at-1], i) != 0:
				start, ranks[i] = at, 1
			case op.Ranking != plan.RowNumber && byOrder(order[at-1], i) == 0:
				ranks[i] = ranks[order[at-1]]
			case op.Ranking == plan.DenseRank:
				ranks[i] = ranks[order[at-1]] + 1
			default:
				ranks[i] = int64(at-start) + 1
			}
		}
		for i, rank := range ranks {
			rows.restore(i)
			if rank <= op.Limit {
				result.N = rank
				if !next() {
					return false
				}
			}
		}
		return true
	}
}
