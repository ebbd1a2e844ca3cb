// Package store keeps the rows of tables, with their indexes and totals.
//
// One Table holds the rows of all groups of an aggregate, so a group costs only a few slice elements.
// A row is an id, valid until the row is deleted.
package store

import (
	"cmp"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/aggregate"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/spill"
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
	words   state.Array[int64] // width for each row
	forms   state.Array[uint8] // likewise
	heap    state.Texts
	serials state.Array[int64] // by row: its OID, which rises with each insertion; 0 if the row is not in use
	serial  int64
	count   int

	// A table of one row needs none of the rest: a group's row has the group's id.
	ids     state.IDs
	groups  []int32      // by row; one that it lacks is in the first
	lists   []state.List // by group
	links   state.Links
	indexes []*Index

	pager    *state.Pager // may be nil
	archived *archived    // likewise
}

// New returns an empty table.
func New(def *plan.Table) *Table { return &Table{Def: def, width: len(def.Columns)} }

// NewIn returns an empty table that can spill, unless the room is nil. The room is its own, and Close closes it.
func NewIn(room *spill.Room, def *plan.Table) *Table {
	t := New(def)
	t.pager = state.NewPager(room)
	t.pager.Add(&t.words, &t.forms, &t.heap, &t.serials, &t.links)
	return t
}

// Close deletes what the table has on disk.
func (t *Table) Close() { t.pager.Room().Close() }

func (t *Table) oid(row int32) int64 { return *t.serials.Peek(int(row)) }

// expect comes before the table is given some values, and may abort.
func (t *Table) expect(values ...types.Value) {
	if t.pager == nil {
		return
	}
	const forRow, forValue = 32, 9
	bytes := forRow
	for i := range values {
		bytes += forValue + len(values[i].S)
	}
	t.pager.Expect(bytes)
}

// Value returns a field of a row, which may be plan.OIDField or plan.HandleField.
func (t *Table) Value(row int32, field int) types.Value {
	if at := int(row)*t.width + field; field >= 0 && t.isFlatWord(at) {
		return types.Value{N: t.words.Flat[at]}
	}
	return t.otherValue(row, field)
}

// Load copies some fields of a row into slots.
func (t *Table) Load(row int32, fields []int, slots []*types.Value) {
	for i, field := range fields {
		if at := int(row)*t.width + field; field >= 0 && t.isFlatWord(at) {
			*slots[i] = types.Value{N: t.words.Flat[at]}
		} else {
			*slots[i] = t.otherValue(row, field)
		}
	}
}

// isFlatWord reports whether a field is all in its word, and that is not in a page. The words are the first to go into those.
func (t *Table) isFlatWord(at int) bool {
	return uint(at) < uint(len(t.words.Flat)) && t.forms.Flat[at] == inWord
}

func (t *Table) otherValue(row int32, field int) types.Value {
	switch field {
	case plan.OIDField:
		return types.Value{N: t.oid(row)}
	case plan.HandleField:
		return types.Value{N: *t.serials.Peek(int(row))<<32 | int64(row)}
	}
	switch at := int(row)*t.width + field; *t.forms.Peek(at) {
	case null:
		return types.Null()
	case inWord:
		return types.Value{N: *t.words.Peek(at)}
	default:
		return types.Value{N: int64(*t.forms.Peek(at)) - int64(heapZero), S: t.heap.Get(int32(*t.words.Peek(at)))}
	}
}

// DeletedHandle is the N of a handle that names no row.
const DeletedHandle = -1

// Row returns the row that a handle names, or -1 if it has been deleted.
func (t *Table) Row(handle types.Value) int32 {
	if row := int32(handle.N); !handle.Null && row >= 0 && t.oid(row) != 0 && int32(t.oid(row)) == int32(handle.N>>32) {
		return row
	}
	return -1
}

// write replaces a field, and leaves the indexes to the caller.
func (t *Table) write(row int32, field int, v types.Value) {
	form, word := t.forms.At(int(row)*t.width+field), t.words.At(int(row)*t.width+field)
	if *form > null {
		t.heap.Free(int32(*word))
	}
	switch {
	case v.Null:
		*form = null
	case v.S == "":
		*form, *word = inWord, v.N
	default:
		*form, *word = uint8(int64(heapZero)+v.N), int64(t.heap.Put(v.S))
	}
}

// First returns a group's first row in the order of insertion, or -1.
func (t *Table) First(group int32) int32 {
	switch {
	case !t.Def.OneRow && int(group) < len(t.lists):
		return t.lists[group].First()
	case t.Def.OneRow && int(group) < len(t.serials.Flat) && t.serials.Flat[group] != 0:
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

func (t *Table) compareAge(a, b int32) int {
	first := *t.serials.Peek(int(a))
	return cmp.Compare(first, *t.serials.Peek(int(b)))
}

func (t *Table) insert(group int32, serial int64, values []types.Value) int32 {
	t.Version, t.count = t.Version+1, t.count+1
	row := group
	if !t.Def.OneRow {
		row = t.ids.New()
	}
	t.serials.Extend(int(row))
	t.words.Extend((int(row)+1)*t.width - 1)
	t.forms.Extend((int(row)+1)*t.width - 1)
	if *t.serials.At(int(row)) = serial; t.archived != nil {
		t.archived.noteChanged(row, serial)
	}
	for field := range t.width {
		t.write(row, field, values[field])
	}
	if t.Def.OneRow {
		return row
	}
	if t.lists = state.Extend(t.lists, group); group > 0 || int(row) < len(t.groups) {
		t.groups = state.Extend(t.groups, row)
		t.groups[row] = group
	}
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
	} else if int(row) < len(t.groups) {
		return t.groups[row]
	}
	return 0
}

func (t *Table) delete(row int32) {
	t.Version, t.count = t.Version+1, t.count-1
	if !t.Def.OneRow {
		for _, index := range t.indexes {
			index.remove(row)
		}
		t.links.Remove(&t.lists[t.groupOf(row)], row)
		t.ids.Free(row)
	}
	for field := range t.width {
		t.write(row, field, types.Value{})
	}
	if t.archived != nil {
		t.archived.noteDeleted(row, t.oid(row))
	}
	*t.serials.At(int(row)) = 0
}

func (t *Table) set(row int32, field int, v types.Value) {
	if len(t.indexes) > 0 && t.Value(row, field) == v {
		return
	}
	if t.Version++; t.archived != nil {
		t.archived.noteChanged(row, t.oid(row))
	}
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

// Shrink gives back the memory of a table that is empty, and cannot spill.
func (t *Table) Shrink() {
	*t = Table{Def: t.Def, Version: t.Version + 1, width: t.width, serial: t.serial, indexes: t.indexes}
	for _, x := range t.indexes {
		x.slots, x.ids, x.links, x.forest, x.buckets, x.bucketOf = state.Slots{}, state.IDs{}, state.Links{}, state.Forest{}, state.Array[bucket]{}, state.Array[int32]{}
		for _, total := range x.totals {
			total.Accumulator = total.function.New(aggregate.Anyhow)
		}
	}
}

// Len returns the number of rows.
func (t *Table) Len() int { return t.count }

// Copy returns a table with the rows of the first group, and no index. It can spill if t can, and must then be closed.
func (t *Table) Copy() *Table {
	copied, values := NewIn(t.pager.Room().NewBeside(), t.Def), make([]types.Value, t.width)
	if err := diag.CatchAbort(func() {
		for row := t.First(0); row >= 0; row = t.Next(row) {
			for field := range values {
				values[field] = t.Value(row, field)
			}
			copied.expect(values...)
			copied.insert(0, t.oid(row), values)
		}
	}); err != nil {
		copied.Close()
		diag.Must(err)
	}
	return copied
}

// Bytes returns the memory held.
func (t *Table) Bytes() int64 {
	total := t.words.Bytes() + t.forms.Bytes() + t.heap.Bytes() + t.serials.Bytes() +
		t.ids.Bytes() + state.SizeOf(t.groups) + state.SizeOf(t.lists) + t.links.Bytes() + t.archived.bytes()
	for _, index := range t.indexes {
		total += index.bytes()
	}
	return total
}

// Excused returns how much of that does not count against the limit, since it can spill.
func (t *Table) Excused() int64 { return t.pager.Excused() }

// DiskBytes returns what it has on disk.
func (t *Table) DiskBytes() int64 {
	now, _ := t.pager.Room().Stored()
	return now
}
