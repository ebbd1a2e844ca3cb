package store

import (
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// SaveRow adds a row's OID, which is never 0, and then its fields.
func (t *Table) SaveRow(row int32, w *checkpoint.Writer) {
	w.Int(t.oid(row))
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
	t.expect(values...)
	t.insert(group, oid, values)
	t.SkipTo(oid + 1)
}

// NextOID returns the OID that the next row will get.
func (t *Table) NextOID() int64 { return t.serial + 1 }

// SkipTo gives no later row an OID below the given one.
func (t *Table) SkipTo(oid int64) { t.serial = max(t.serial, oid-1) }

// SaveChanges writes a row for each of a table's that the kept changes have touched: its OID, and then its fields unless it is gone.
func (j *Journal) SaveChanges(t *Table, w *checkpoint.Writer) {
	for _, e := range j.entries {
		switch {
		case e.table != t:
		case e.action == deleted:
			w.Int(e.serial).End()
		case t.oid(e.row) == e.serial:
			t.SaveRow(e.row, w)
			w.End()
		}
	}
}

// Redo applies what SaveChanges wrote.
func (t *Table) Redo(r *checkpoint.Reader) {
	for r.Next() {
		oid, row := r.Int(), int32(-1)
		if oid <= t.serial {
			index := t.Index([]int{plan.OIDField}, nil)
			if bucket := index.Find(0, []types.Value{{N: oid}}); bucket >= 0 {
				row = index.First(bucket)
			}
		}
		switch t.SkipTo(oid + 1); {
		case row < 0 && r.More():
			t.RestoreRow(0, oid, r)
		case row >= 0 && !r.More():
			t.delete(row)
		}
		for field := 0; r.More(); field++ {
			t.set(row, field, r.Value(t.Def.Columns[field].Type.Kind))
		}
	}
}
