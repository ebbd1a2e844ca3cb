package uda

import (
	"iter"

	"github.com/streamsql/streamsql/internal/contract/tables"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/spill"
	"github.com/streamsql/streamsql/uda/internal/store"
)

// rows implements tables.Rows.
type rows struct {
	table
	journal  store.Journal
	identity *store.Index // once a row has been removed by its values
	row      []types.Value
}

// NewRows returns an empty bag. A table that reads it may have only the first of its columns. It spills into a room of its own, unless that is nil.
func NewRows(room *spill.Room, columns []types.Column) tables.Rows {
	return rowsOf(store.NewIn(room, &plan.Table{Columns: columns}))
}

func rowsOf(t *store.Table) *rows {
	return &rows{table: table{t, new(int32)}, row: make([]types.Value, len(t.Def.Columns))}
}

func (r *rows) Copy() tables.Rows { return rowsOf(r.Table.Copy()) }

func (r *rows) Add(row []types.Value) {
	r.journal.Insert(r.Table, 0, row)
}

func (r *rows) Remove(row []types.Value) {
	if r.identity == nil {
		r.identity = r.Identity()
	}
	if bucket := r.identity.Find(0, row); bucket >= 0 {
		r.journal.Delete(r.Table, r.identity.First(bucket))
	}
}

func (r *rows) RemoveOldest(while func([]types.Value) bool) {
	for id := r.First(0); id >= 0 && while(r.load(id)); id = r.First(0) {
		r.journal.Delete(r.Table, id)
	}
}

func (r *rows) load(id int32) []types.Value {
	for field := range r.row {
		r.row[field] = r.Value(id, field)
	}
	return r.row
}

func (r *rows) All() iter.Seq[[]types.Value] {
	return func(yield func([]types.Value) bool) {
		for id := r.First(0); id >= 0 && yield(r.load(id)); {
			id = r.Next(id)
		}
	}
}
