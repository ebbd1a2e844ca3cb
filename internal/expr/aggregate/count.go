package aggregate

import (
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// count is count(*) and count(value). It has one column of a table that others may share.
type count struct {
	table  *countTable
	column int
}

// countTable has a row for each group.
type countTable struct {
	width int
	cells []int64
}

func newCount() *count { return &count{table: &countTable{width: 1}} }

// SideBySide puts each group's counts next to each other, for accumulators that are empty and that
// serve the same groups. A row then costs one wait for memory, however many counts it changes.
func SideBySide(accumulators []Accumulator) {
	table := new(countTable)
	for _, accumulator := range accumulators {
		if a, ok := accumulator.(*count); ok {
			a.table, a.column = table, table.width
			table.width++
		}
	}
}

// at returns a group's count for changing. The pointer is good until the next call.
func (a *count) at(group int32) *int64 {
	t := a.table
	first := int(group) * t.width
	if first >= len(t.cells) {
		t.cells = state.Lengthen(t.cells, first+t.width)
	}
	return &t.cells[first+a.column]
}

func (a *count) get(group int32) int64 {
	if at := int(group)*a.table.width + a.column; at < len(a.table.cells) {
		return a.table.cells[at]
	}
	return 0
}

func (a *count) Add(group int32, args []types.Value, _ []byte, weight int64) {
	if len(args) == 0 || !args[0].Null {
		*a.at(group) += weight
	}
}

func (a *count) AddAll(groups []int32, _, weights []int64) {
	width, cells := a.table.width, a.table.cells
	for i, group := range groups {
		if at := int(group)*width + a.column; at < len(cells) {
			cells[at] += weights[i]
		} else {
			*a.at(group) += weights[i]
			cells = a.table.cells
		}
	}
}

func (a *count) AppendCounts(to []int64, groups []int32) []int64 {
	for _, group := range groups {
		to = append(to, a.get(group))
	}
	return to
}

func (a *count) Merge(group int32, partial types.Value, weight int64) {
	*a.at(group) += partial.N * weight
}

func (a *count) Partial(group int32) types.Value         { return types.Value{N: a.get(group)} }
func (a *count) Result(group int32) (types.Value, error) { return a.Partial(group), nil }
func (a *count) Bytes() int64                            { return state.SizeOf(a.table.cells) / int64(a.table.width) }

func (a *count) Reset(group int32) {
	if a.get(group) != 0 {
		*a.at(group) = 0
	}
}

// countIf counts the rows that are true. It hides the batch forms of count, which see only NULLs.
type countIf struct{ Splittable }

func bindCountIf(f *call) bool {
	bindCount(f)
	f.create = func(Removal) Accumulator { return countIf{newCount()} }
	return f.param(0, types.Bool) == types.Bool
}

func (a countIf) Add(group int32, args []types.Value, _ []byte, weight int64) {
	a.Merge(group, args[0], weight)
}

// logic is bool_and and bool_or.
type logic struct {
	decisive bool // the value of which one row is enough to settle the result
	groups   perGroup[tally]
}

type tally struct{ rows, decisive int64 }

func (a *logic) Add(group int32, args []types.Value, _ []byte, weight int64) {
	a.Merge(group, args[0], weight)
}

func (a *logic) Merge(group int32, value types.Value, weight int64) {
	if value.Null {
		return
	}
	g := a.groups.at(group)
	g.rows += weight
	if value.IsTrue() == a.decisive {
		g.decisive += weight
	}
}

func (a *logic) Partial(group int32) types.Value {
	g := a.groups.get(group)
	if g.rows == 0 {
		return types.Null()
	}
	return types.FromBool(g.decisive > 0 == a.decisive)
}

func (a *logic) Result(group int32) (types.Value, error) { return a.Partial(group), nil }
func (a *logic) Reset(group int32)                       { a.groups.take(group) }
func (a *logic) Bytes() int64                            { return state.SizeOf(a.groups) }
