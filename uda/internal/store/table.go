// Package store keeps the rows of in-memory tables, with their indexes and totals.
//
// One Table holds the rows of all groups of an aggregate, so a group costs only a few slice elements.
// A row is an id, valid until the row is deleted.
package store

import (
	"cmp"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/aggregate"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// How a field is stored. Its word is the value's N, unless the value has an S: then it is an id in
// the table's heap, and the form tells N.
const (
	inWord uint8 = iota
	null
	heapNegative
	heapZero
	heapPositive
)

// Table is the rows of a plan.Table.
type Table struct {
	Def *plan.Table
	// Version rises with each change.
	Version int64

	width   int
	words   []int64 // width for each row
	forms   []uint8 // likewise
	heap    state.Heap
	serials []int64 // by row: its OID, which rises with each insertion; 0 if the row is not in use
	serial  int64
	count   int

	// A table of one row needs none of the rest: a group's row has the group's id.
	ids     state.IDs
	groups  []int32      // by row
	lists   []state.List // by group
	links   state.Links
	indexes []*Index
}

// New returns an empty table.
func New(def *plan.Table) *Table { return &Table{Def: def, width: len(def.Columns)} }

// Value returns a field of a row, which may be plan.OIDField or plan.HandleField.
func (t *Table) Value(row int32, field int) types.Value {
	if at := int(row)*t.width + field; field >= 0 && t.forms[at] == inWord {
		return types.Value{N: t.words[at]}
	}
	return t.otherValue(row, field)
}

// Load copies some fields of a row into slots.
func (t *Table) Load(row int32, fields []int, slots []*types.Value) {
	for i, field := range fields {
		if at := int(row)*t.width + field; field >= 0 && t.forms[at] == inWord {
			*slots[i] = types.Value{N: t.words[at]}
		} else {
			*slots[i] = t.otherValue(row, field)
		}
	}
}

func (t *Table) otherValue(row int32, field int) types.Value {
	switch at := int(row)*t.width + field; {
	case field == plan.OIDField:
		return types.Value{N: t.serials[row]}
	case field == plan.HandleField:
		return types.Value{N: t.serials[row]<<32 | int64(row)}
	case t.forms[at] == null:
		return types.Null()
	default:
		return types.Value{N: int64(t.forms[at]) - int64(heapZero), S: t.heap.Get(int32(t.words[at]))}
	}
}

// DeletedHandle is the N of a handle that names no row.
const DeletedHandle = -1

// Row returns the row that a handle names, or -1 if it has been deleted.
func (t *Table) Row(handle types.Value) int32 {
	if row := int32(handle.N); !handle.Null && row >= 0 && t.serials[row] != 0 && int32(t.serials[row]) == int32(handle.N>>32) {
		return row
	}
	return -1
}

// write replaces a field, and leaves the indexes to the caller.
func (t *Table) write(row int32, field int, v types.Value) {
	at := int(row)*t.width + field
	if t.forms[at] > null {
		t.heap.Free(int32(t.words[at]))
	}
	switch {
	case v.Null:
		t.forms[at] = null
	case v.S == "":
		t.forms[at], t.words[at] = inWord, v.N
	default:
		t.forms[at] = uint8(int64(heapZero) + v.N)
		t.words[at] = int64(t.heap.Put(types.Bytes(v.S)))
	}
}

// First returns a group's first row in the order of insertion, or -1.
func (t *Table) First(group int32) int32 {
	switch {
	case !t.Def.OneRow && int(group) < len(t.lists):
		return t.lists[group].First()
	case t.Def.OneRow && int(group) < len(t.serials) && t.serials[group] != 0:
		return group
	}
	return -1
}

// Next returns the row inserted after the given one in its group, or -1.
func (t *Table) Next(row int32) int32 {
	if t.Def.OneRow {
		return -1
	}
	return t.links.Next(row)
}

// CompareRows orders two rows as a scan does.
func (t *Table) CompareRows(a, b int32) int {
	for _, field := range t.Def.BTree {
		if order := types.Compare(t.Def.Columns[field].Type.Kind, t.Value(a, field), t.Value(b, field)); order != 0 {
			return order
		}
	}
	return t.compareAge(a, b)
}

func (t *Table) compareAge(a, b int32) int { return cmp.Compare(t.serials[a], t.serials[b]) }

func (t *Table) insert(group int32, serial int64, values []types.Value) int32 {
	t.Version, t.count = t.Version+1, t.count+1
	row := group
	if !t.Def.OneRow {
		row = t.ids.New()
	}
	if int(row) >= len(t.serials) {
		t.serials = state.Extend(t.serials, row)
		more := len(t.serials)*t.width - len(t.words)
		t.words, t.forms = append(t.words, make([]int64, more)...), append(t.forms, make([]uint8, more)...)
	}
	t.serials[row] = serial
	for field := range t.width {
		t.write(row, field, values[field])
	}
	if t.Def.OneRow {
		return row
	}
	t.groups, t.lists = state.Extend(t.groups, row), state.Extend(t.lists, group)
	t.groups[row] = group
	// Only an undone deletion is not the youngest row, and it is most often the oldest.
	list := &t.lists[group]
	previous := list.Last()
	if previous >= 0 && t.compareAge(row, list.First()) < 0 {
		previous = -1
	}
	for previous >= 0 && t.compareAge(row, previous) < 0 {
		previous = t.links.Previous(previous)
	}
	t.links.InsertAfter(list, previous, row)
	for _, index := range t.indexes {
		index.add(row)
	}
	return row
}

func (t *Table) groupOf(row int32) int32 {
	if t.Def.OneRow {
		return row
	}
	return t.groups[row]
}

func (t *Table) delete(row int32) {
	t.Version, t.count = t.Version+1, t.count-1
	if !t.Def.OneRow {
		for _, index := range t.indexes {
			index.remove(row)
		}
		t.links.Remove(&t.lists[t.groups[row]], row)
		t.ids.Free(row)
	}
	for field := range t.width {
		t.write(row, field, types.Value{})
	}
	t.serials[row] = 0
}

func (t *Table) set(row int32, field int, v types.Value) {
	if len(t.indexes) > 0 && t.Value(row, field) == v {
		return
	}
	t.Version++
	for _, index := range t.indexes {
		index.change(row, field, -1)
	}
	t.write(row, field, v)
	for _, index := range t.indexes {
		index.change(row, field, 1)
	}
}

// eachRow visits the rows of all groups, each group's from oldest to youngest.
func (t *Table) eachRow(visit func(row int32)) {
	for group := range t.lists {
		for row := t.lists[group].First(); row >= 0; row = t.links.Next(row) {
			visit(row)
		}
	}
}

// Shrink gives back the memory of a table that is empty.
func (t *Table) Shrink() {
	*t = Table{Def: t.Def, Version: t.Version + 1, width: t.width, serial: t.serial, indexes: t.indexes}
	for _, x := range t.indexes {
		x.slots, x.ids, x.links, x.forest, x.buckets, x.bucketOf = state.Slots{}, state.IDs{}, state.Links{}, state.Forest{}, nil, nil
		for _, total := range x.totals {
			total.Accumulator = total.function.New(aggregate.Anyhow)
		}
	}
}

// Len returns the number of rows.
func (t *Table) Len() int { return t.count }

// Copy returns a table with the rows of the first group, and no index.
func (t *Table) Copy() *Table {
	copied, values := New(t.Def), make([]types.Value, t.width)
	for row := t.First(0); row >= 0; row = t.Next(row) {
		for field := range values {
			values[field] = t.Value(row, field)
		}
		copied.insert(0, t.serials[row], values)
	}
	return copied
}

// Bytes returns the memory held.
func (t *Table) Bytes() int64 {
	total := state.SizeOf(t.words) + state.SizeOf(t.forms) + t.heap.Bytes() + state.SizeOf(t.serials) +
		t.ids.Bytes() + state.SizeOf(t.groups) + state.SizeOf(t.lists) + t.links.Bytes()
	for _, index := range t.indexes {
		total += index.bytes()
	}
	return total
}
