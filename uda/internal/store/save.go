package store

import (
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// SaveRow adds a row's OID, which is never 0, and then its fields.
func (t *Table) SaveRow(row int32, w *checkpoint.Writer) {
	w.Int(t.serials[row])
	for field := range t.width {
		w.Value(t.Def.Columns[field].Type.Kind, t.Value(row, field))
	}
}

// RestoreRow reads a row's fields and adds it to a group, for good. A group's rows come oldest first.
func (t *Table) RestoreRow(group int32, oid int64, r *checkpoint.Reader) {
	values := make([]types.Value, 0, 8)
	for field := range t.width {
		values = append(values, r.Value(t.Def.Columns[field].Type.Kind))
	}
	t.insert(group, oid, values)
	t.SkipTo(oid + 1)
}

// NextOID returns the OID that the next row will get.
func (t *Table) NextOID() int64 { return t.serial + 1 }

// SkipTo gives no later row an OID below the given one.
func (t *Table) SkipTo(oid int64) { t.serial = max(t.serial, oid-1) }
