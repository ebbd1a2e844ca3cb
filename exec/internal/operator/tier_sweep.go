package operator

import (
	"iter"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// This file has the work that a tier does on all of its cells, or on all that are parked, a lot at a time.

// reach completes the instant of the parked cells, once it is no later than through.
func (t *tier) reach(through int64) {
	due := t.parkedAt
	if due > through || due == plan.Forever {
		return
	}
	t.parkedAt = plan.Forever
	t.query.built[t.node].Together(func() { t.completeParked(due) })
}

func (t *tier) completeParked(due int64) {
	if t.op.complete(due); t.ends {
		t.drain(func() { t.op.complete(due) })
		return
	}
	var hashes []uint64
	finish := func() {
		for len(hashes) > 0 {
			hashes = hashes[t.admit(hashes):]
			t.op.complete(due)
			t.relieve(0)
		}
	}
	for key := range t.parked.Drain {
		if hashes = append(hashes, types.Prefix(key)); len(hashes) >= t.query.size {
			finish()
		}
	}
	finish()
}

// drain empties the disk, and does some work on each lot of its cells while the operator has no other keys.
func (t *tier) drain(work func()) {
	if t.store.IsEmpty() {
		return
	}
	cells, release := t.store.Frozen()
	defer release()
	t.store.Clear()
	t.inLots(cells, work)
}

func (t *tier) inLots(cells iter.Seq[string], work func()) {
	size, most := 0, min(t.claim.Buffer(), 256<<10)
	finish := func() {
		t.thaw()
		work()
		t.dropKeys()
		size = 0
	}
	t.dropKeys()
	for cell := range cells {
		t.unpack(cell)
		if size += len(cell); size > most {
			finish()
		}
	}
	finish()
}

// end does the work of layout.atEnd, if any is on disk.
func (t *tier) end(last int64) {
	if t.atEnd == nil {
		return
	} else if t.complete(last); t.store.IsEmpty() {
		return
	}
	t.unwatch()
	sorter, keys := t.claim.NewSorter(), t.newKeyReader()
	add := func(cell string) {
		for part, row := range checkpoint.CellRows(cell) {
			sorter.Add(t.order(keys, t.parts[part].input, row), checkpoint.AppendCellRow(nil, part, row))
		}
	}
	for _, cell := range t.sortRows(t.claim.NewSorter()).Drain {
		add(cell)
	}
	t.dropKeys()
	cells, release := t.store.Frozen()
	t.store.Clear()
	for cell := range cells {
		add(cell)
	}
	release()
	t.inLots(func(yield func(string) bool) {
		var cell []byte
		previous := ""
		for order, row := range sorter.Drain {
			if order != previous && cell != nil {
				yield(types.View(cell))
				cell = cell[:0]
			}
			previous, cell = order, append(cell, row...)
		}
		yield(types.View(cell))
	}, func() { t.atEnd(last) })
}

// rework does some work, which leaves no instant open, on all keys, and keeps them as it has left them.
func (t *tier) rework(work func()) {
	if t.unwatch(); t.store.IsEmpty() {
		work()
		return
	}
	sorter := t.claim.NewSorter()
	keep := func() {
		work()
		t.sortRows(sorter)
	}
	keep()
	t.drain(keep)
	if t.parkedAt, t.parked = plan.Forever, t.claim.NewSorter(); !t.store.Put(sorter, plan.Forever) {
		refuse(t.node, "one key of %s is too large for the limit on memory", t.node.Brief())
	}
}

func (t *tier) setAlarms() {
	if t.ending.Len() == 0 {
		return
	}
	w := t.claim.NewWriter()
	for end, hash := range t.ending.Drain {
		w.Add(end, hash)
	}
	t.alarms.Add(w.Finish())
}

// nextAlarm returns the earliest end of any row on disk, or an earlier time, or plan.Forever.
func (t *tier) nextAlarm() int64 {
	if t.alarms.First() == nil {
		return plan.Forever
	}
	end, _ := state.DecodeInt(t.alarms.First().Key)
	return end
}

// wake brings back the cells with rows that end by some time, in order, and has the operator end those.
func (t *tier) wake(through int64) {
	var hashes []uint64
	for t.alarms.First() != nil && t.nextAlarm() <= through {
		end := t.nextAlarm()
		for hashes = hashes[:0]; t.alarms.First() != nil && t.nextAlarm() == end && (t.endsInOrder || len(hashes) < t.query.size); {
			hashes = append(hashes, types.Prefix(t.alarms.First().Value))
			t.alarms.Pass()
		}
		for rest := hashes; len(rest) > 0; {
			if rest = rest[t.admit(rest):]; len(rest) == 0 || !t.endsInOrder {
				t.op.complete(end)
				t.relieve(0)
			}
		}
	}
}
