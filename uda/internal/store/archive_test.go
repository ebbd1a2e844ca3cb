package store

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/spill"
)

// tightRoom returns one to which any state is large, and in which none fits unless isAmple.
func tightRoom(t *testing.T, diskLimit int64, isAmple bool) *spill.Room {
	room := spill.NewSpace(t.TempDir(), diskLimit).NewRoom()
	t.Cleanup(room.Close)
	if room.Allow(1, 0); isAmple {
		room.Allow(1, -1<<40)
	}
	return room
}

func listed(table *Table) (rows []string) {
	for _, row := range follow(table.First(0), table.Next) {
		rows = append(rows, checkpoint.Row(func(w *checkpoint.Writer) { table.SaveRow(row, w) }))
	}
	return rows
}

func TestCheckpointsOfChangesHoldTheTable(t *testing.T) {
	for seed := range uint64(4) {
		m, dir := newModel(t, seed), t.TempDir()
		m.groups = 1
		var want []string
		for range 4 {
			store, err := checkpoint.Open(dir)
			diag.Must(err)
			saved, err := store.Load(func(warning string) { t.Error(warning) })
			diag.Must(err)
			m.table, m.journal, m.rows = NewIn(tightRoom(t, 0, m.IntN(2) == 0), m.table.Def), Journal{Recording: true}, nil
			if saved != nil {
				m.table.Restore(checkpoint.Scope{Saved: saved})
			}
			if got := listed(m.table); !slices.Equal(got, want) {
				t.Fatalf("seed %d: %d rows came back, of %d", seed, len(got), len(want))
			}
			for _, row := range follow(m.table.First(0), m.table.Next) {
				m.rows = append(m.rows, modelRow{id: row})
			}
			for range 4 {
				m.committed = slices.Clone(m.rows)
				for range m.IntN(600) {
					m.change()
				}
				m.journal.Commit()
				to := checkpoint.Scope{Snapshot: &checkpoint.Snapshot{Store: store}}
				if m.table.Save(to); m.IntN(5) > 0 {
					diag.Must(store.Save(to.Snapshot))
					want = listed(m.table)
				}
			}
			diag.Must(store.Close())
		}
		if segments, _ := filepath.Glob(filepath.Join(dir, "segment-*")); segments == nil {
			t.Error("there is no segment")
		}
	}
}

func TestAFullDiskLeavesTheTableWhole(t *testing.T) {
	for _, limit := range []int64{1 << 10, 100 << 10, 300 << 10} {
		m := newModel(t, 0)
		table, count := NewIn(tightRoom(t, limit, false), m.table.Def), int64(0)
		index, text := table.Index([]int{keyField}, nil), func(key int64) string { return fmt.Sprint(key, strings.Repeat("x", 50)) }
		err := diag.CatchAbort(func() {
			for ; count < 1e6; count++ {
				m.journal.Insert(table, 0, []types.Value{{N: count}, {}, {S: text(count)}})
			}
		})
		if err == nil || !strings.Contains(err.Error(), "has passed the limit") || table.Len() != int(count) {
			t.Fatalf("got %v, and %d of %d rows", err, table.Len(), count)
		}
		for key := range count {
			if got := table.Value(index.First(index.Find(0, []types.Value{{N: key}})), textField).S; got != text(key) {
				t.Fatalf("the key %d has %q", key, got)
			}
		}
	}
}
