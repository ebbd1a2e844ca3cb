package store

import (
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// Journal makes all changes to tables, and can take back those since the last Commit.
type Journal struct {
	// Recording must be set for Undo to work.
	Recording bool
	// Keeps has the tables whose changes it remembers after they are committed, for SaveChanges and UndoAll.
	Keeps []*plan.Table

	entries []entry
	saved   []types.Value
	kept    [2]int // the lengths of those two at the last Commit
}

type action uint8

const (
	inserted action = iota
	deleted         // the row's values are saved
	updated         // the field's value is saved
)

type entry struct {
	action     action
	table      *Table
	row, group int32
	field      int
	serial     int64
}

// Insert adds a row to a group.
func (j *Journal) Insert(t *Table, group int32, values []types.Value) int32 {
	t.expect(values...)
	t.serial++
	row := t.insert(group, t.serial, values)
	if j.Recording {
		j.entries = append(j.entries, entry{action: inserted, table: t, row: row, serial: t.serial})
	}
	return row
}

// Delete removes a row.
func (j *Journal) Delete(t *Table, row int32) {
	if j.Recording {
		j.entries = append(j.entries, entry{action: deleted, table: t, group: t.groupOf(row), serial: t.oid(row)})
		for field := range t.width {
			j.saved = append(j.saved, t.Value(row, field))
		}
	}
	t.delete(row)
}

// Clear removes all rows of a group.
func (j *Journal) Clear(t *Table, group int32) {
	for row := t.First(group); row >= 0; row = t.First(group) {
		j.Delete(t, row)
	}
}

// Set changes a field.
func (j *Journal) Set(t *Table, row int32, field int, v types.Value) {
	if t.expect(v); j.Recording {
		j.entries = append(j.entries, entry{action: updated, table: t, row: row, field: field, serial: t.oid(row)})
		j.saved = append(j.saved, t.Value(row, field))
	}
	t.set(row, field, v)
}

// Bytes returns the memory held.
func (j *Journal) Bytes() int64 { return state.SizeOf(j.entries) + state.SizeOf(j.saved) }

// Commit keeps the changes so far.
func (j *Journal) Commit() {
	if j.Keeps != nil {
		j.keep()
	} else {
		j.entries, j.saved = j.entries[:0], j.saved[:0]
	}
}

func (j *Journal) keep() {
	entries, saved, rest := j.entries[:j.kept[0]], j.saved[:j.kept[1]], j.saved[j.kept[1]:]
	for _, e := range j.entries[j.kept[0]:] {
		count := [...]int{inserted: 0, deleted: e.table.width, updated: 1}[e.action]
		if slices.Contains(j.Keeps, e.table.Def) {
			entries, saved = append(entries, e), append(saved, rest[:count]...)
		}
		rest = rest[count:]
	}
	j.entries, j.saved, j.kept = entries, saved, [2]int{len(entries), len(saved)}
}

// UndoAll takes back the changes that have been kept too.
func (j *Journal) UndoAll() {
	j.Undo()
	j.kept = [2]int{}
	j.Undo()
}

// Undo takes back the changes since the last Commit. It goes backwards, and ids are reused last in,
// first out, so a row that comes back gets the id it had.
func (j *Journal) Undo() {
	pop := func(n int) []types.Value {
		values := j.saved[len(j.saved)-n:]
		j.saved = j.saved[:len(j.saved)-n]
		return values
	}
	for _, e := range slices.Backward(j.entries[j.kept[0]:]) {
		switch e.action {
		case inserted:
			e.table.delete(e.row)
		case deleted:
			e.table.insert(e.group, e.serial, pop(e.table.width))
		case updated:
			e.table.set(e.row, e.field, pop(1)[0])
		}
	}
	j.entries = j.entries[:j.kept[0]]
}
