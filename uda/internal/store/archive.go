package store

import (
	"maps"
	"math"
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/spill"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// archived is the archive of a large table, whose keys are OIDs, and what has changed since it was last added to.
type archived struct {
	*checkpoint.Archive
	through int64              // the rows with later OIDs are new
	changed map[int32]struct{} // the other rows that have changed, or have been inserted again
	deleted []int64
}

const rowsPart = "rows"

var shape = checkpoint.Shape{Parts: []string{rowsPart}}

func (t *Table) watch(a *checkpoint.Archive) {
	t.archived = &archived{Archive: a, through: t.serial, changed: map[int32]struct{}{}}
}

func (a *archived) noteChanged(row int32, oid int64) {
	if oid <= a.through {
		a.changed[row] = struct{}{}
	}
}

func (a *archived) noteDeleted(row int32, oid int64) {
	if oid <= a.through {
		a.deleted = append(a.deleted, oid)
		delete(a.changed, row)
	}
}

func (a *archived) bytes() int64 {
	const inMap = 16
	if a == nil {
		return 0
	}
	return inMap*int64(len(a.changed)) + state.SizeOf(a.deleted)
}

// Save writes the rows of the first group, oldest first, and the next OID. Of a large table it writes only what has changed, if it can.
func (t *Table) Save(to checkpoint.Scope) {
	const reluctance = 4
	t.pager.Check()
	to.Write("next_oid").Int(t.NextOID()).End()
	bytes := t.Bytes()
	if t.archived != nil {
		bytes *= reluctance
	}
	isWorthIt := t.pager != nil && (t.pager.HasPaged() || t.pager.Room().IsLarge(bytes))
	if to.Snapshot.Store != nil && t.archived != nil && (!isWorthIt || !t.archived.IsWhole()) {
		t.archived = nil
	}
	if to.Snapshot.Store != nil && isWorthIt {
		t.saveChanges(to)
		return
	}
	w := to.Write(rowsPart)
	for row := t.First(0); row >= 0; row = t.Next(row) {
		t.SaveRow(row, w)
		w.End()
	}
}

func (t *Table) saveChanges(to checkpoint.Scope) {
	a := t.archived
	if a == nil {
		a = &archived{Archive: to.Snapshot.Store.NewArchive(shape)}
	}
	delta, changes := a.NewDelta(t.pager.Room()), new(checkpoint.Snapshot)
	to.Snapshot.Defer(delta.Close)
	fill := func() {
		var key []byte
		diag.Must(changes.Blocks(func(_ string, block []byte, _ int) error {
			for r := checkpoint.ReadBlock(block); r.Next(); {
				row := r.Rest()
				oid, fields := state.DecodeInt(row)
				if key = spill.Key(key, uint64(oid)); oid <= a.through {
					delta.Replace(key)
				}
				if fields != "" {
					delta.Add(key, 0, row)
				}
			}
			return nil
		}))
	}
	rows := min(int64(len(a.changed))+t.serial-a.through, int64(t.count))
	bytes := (t.Bytes() + t.DiskBytes()) / int64(max(t.count, 1)) * rows
	isAtOnce := bytes > int64(t.pager.Room().Buffer()) || to.Snapshot.IsStreaming() // There may be no room for a copy.
	if isAtOnce {
		changes.Stream(func() { t.writeChanges(a, changes.Part(rowsPart)) })
		delta.Begin(math.MaxInt64)
		fill()
		delta.Rest()
	} else {
		t.writeChanges(a, changes.Part(rowsPart))
	}
	t.watch(a.Archive)
	to.Archive(a.Archive, math.MinInt64, func(_ checkpoint.Scope, add func(checkpoint.Addition)) {
		defer delta.Close()
		if delta.BeginLast(math.MaxInt64, add); !isAtOnce {
			fill()
		}
		delta.Finish()
	})
}

// writeChanges writes the OID alone for a row that is gone.
func (t *Table) writeChanges(since *archived, w *checkpoint.Writer) {
	for _, oid := range since.deleted {
		w.Int(oid).End()
	}
	for _, row := range slices.Sorted(maps.Keys(since.changed)) { // So each page is read once.
		t.SaveRow(row, w)
		w.End()
	}
	first := int32(-1)
	for row := t.last(); row >= 0 && t.oid(row) > since.through; row = t.links.Previous(row) {
		first = row
	}
	for row := first; row >= 0; row = t.Next(row) {
		t.SaveRow(row, w)
		w.End()
	}
}

func (t *Table) last() int32 {
	if len(t.lists) == 0 {
		return -1
	}
	return t.lists[0].Last()
}

// Restore undoes Save, for an empty table.
func (t *Table) Restore(from checkpoint.Scope) {
	for r := from.Read(rowsPart); r.Next(); {
		t.RestoreRow(0, r.Int(), r)
	}
	if r := from.Read("next_oid"); r.Next() {
		t.SkipTo(r.Int())
	}
	if a, _, _ := from.Resume(shape); a != nil && t.pager != nil {
		t.watch(a)
	}
}
