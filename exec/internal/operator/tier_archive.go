package operator

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/spill"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// This file makes the checkpoints of a large tier incremental. A key that has had no row, and waits for no instant, means the
// same whenever it was saved; that is also why it can spill. So an archive is given only the others.

// archiver is the tiers of one operator, of which there is one for each shard, and their archive.
type archiver struct {
	tiers   []*tier
	archive *checkpoint.Archive // nil while each checkpoint has all of the state
}

// The parts that go with an archive. The first never reaches a checkpoint.
const (
	replacedPart = "replaced"
	openPart     = "open keys"
	parkedPart   = "parked"
)

// enlist has an archiver know of the tier, unless it does not tell its keys apart as its operator does.
func (t *tier) enlist() {
	if t.indexes == nil || t.node.Partitioning().Placement == plan.Anywhere {
		return
	}
	all := t.query.archivers
	if all[t.node] == nil {
		all[t.node] = new(archiver)
	}
	t.archiver = all[t.node]
	t.archiver.tiers = append(t.archiver.tiers, t)
	t.claim.OnClose(t.unwatch)
}

func (t *tier) shape() checkpoint.Shape {
	return checkpoint.Shape{Parts: plan.Map(t.parts, func(p keyedPart) string { return p.name }), Keys: fmt.Sprint(t.places)}
}

// isWorthIt reports whether the state is large, and is in keys that are small. It is slow to change its mind.
func (a *archiver) isWorthIt() bool {
	const largestKey, reluctance = 64 << 10, 4
	var bytes, keys int64
	for _, t := range a.tiers {
		if !t.store.IsEmpty() {
			return true
		}
		bytes, keys = bytes+t.op.Bytes(), keys+int64(t.indexes[0].Len())
	}
	if a.archive != nil {
		bytes, keys = bytes*reluctance, keys*reluctance*reluctance
	}
	return spill.Eager || a.tiers[0].claim.IsLarge(bytes) && bytes <= keys*largestKey
}

// save saves a step whose operator may have an archiver.
func (a *archiver) save(to stateScope) {
	if a == nil || to.Snapshot.Store == nil {
		to.saveAll()
		return
	}
	isWorthIt := a.isWorthIt()
	if !isWorthIt || !a.archive.IsWhole() || slices.ContainsFunc(a.tiers, func(t *tier) bool { return t.changes == nil }) {
		for _, t := range a.tiers {
			t.unwatch()
		}
		a.archive = nil
	}
	if !isWorthIt {
		to.saveAll()
		return
	} else if a.archive == nil {
		a.archive = to.Snapshot.Store.NewArchive(a.tiers[0].shape())
	}
	to.isArchived = true
	to.saveAll()
	deltas := plan.Map(a.tiers, func(t *tier) func(checkpoint.Scope, func(checkpoint.Addition)) { return t.takeDelta(to.Snapshot) })
	to.Archive(a.archive, to.query.built[to.node].Reached(), deltas...)
}

// takeDelta saves the keys that have changed, or all if it has not been watching them.
func (t *tier) takeDelta(parent *checkpoint.Snapshot) func(others checkpoint.Scope, add func(checkpoint.Addition)) {
	delta, expires, snapshot := t.delta, t.expiry(), new(checkpoint.Snapshot)
	if t.delta = nil; delta == nil {
		delta = t.archiver.archive.NewDelta(t.claim.Room)
	}
	if parent.Defer(delta.Close); t.changes == nil {
		expires = max(expires, t.store.Expires())
	}
	save := func() {
		to := t.scopeOf(snapshot)
		if t.changes != nil {
			t.saveChanged(to)
		} else {
			t.saveWhole(to)
			t.watch()
		}
		t.saveOpen(to)
	}
	if parent.IsStreaming() {
		snapshot.Stream(save)
	} else {
		save()
	}
	return func(others checkpoint.Scope, add func(checkpoint.Addition)) {
		defer delta.Close()
		delta.BeginLast(expires, add)
		t.fill(delta, snapshot, others)
		delta.Finish()
	}
}

// setAside keeps the changes so far for the next checkpoint, since their keys are about to leave memory.
func (t *tier) setAside() {
	if t.changes == nil {
		return
	} else if t.delta == nil {
		t.delta = t.archiver.archive.NewDelta(t.claim.Room)
	}
	snapshot := new(checkpoint.Snapshot)
	snapshot.Stream(func() { t.saveChanged(t.scopeOf(snapshot)) })
	t.delta.Begin(t.expiry())
	t.fill(t.delta, snapshot, checkpoint.Scope{Snapshot: new(checkpoint.Snapshot)})
	t.delta.Rest()
}

func (t *tier) saveChanged(to stateScope) {
	w := to.Write(replacedPart)
	for _, changes := range t.changes {
		for _, key := range changes.Doubted() {
			w.Encoded(key).End()
			for _, each := range t.changes {
				each.Touch(key)
			}
		}
	}
	for _, changes := range t.changes {
		for key := range changes.Replaced {
			w.Encoded(key).End()
		}
	}
	to.OnlyChanged = true
	t.op.save(to)
	for _, changes := range t.changes {
		changes.Reset()
	}
}

// saveOpen lists the keys that wait for the end of an instant. That will change them, and a run that resumes needs them at once.
func (t *tier) saveOpen(to stateScope) {
	if due := t.parkedAt; t.ends {
		to.Write(parkedPart).Int(min(due, t.due())).End()
		return
	}
	w := to.Write(openPart)
	if t.openKeys != nil {
		t.openKeys(func(key string) {
			t.changes[0].Doubt(key)
			w.Int(int64(state.Scramble(hashOfKey(key, t.keyKinds)))).End()
		})
	}
	parked, release := t.parked.Frozen()
	to.Snapshot.Defer(release)
	to.WriteLater(openPart, func(w *checkpoint.Writer) {
		for key := range parked {
			w.Int(int64(types.Prefix(key))).End()
		}
	})
}

// fill gives the keyed rows of a snapshot to a delta, and the rest to another scope. It uses nothing of the tier that changes.
func (t *tier) fill(delta *checkpoint.Delta, from *checkpoint.Snapshot, others checkpoint.Scope) {
	keys := t.newKeyReader()
	diag.Must(from.Blocks(func(name string, block []byte, _ int) error {
		r := checkpoint.ReadBlock(block)
		switch part := t.placeOf(name); {
		case part >= 0:
			for r.Next() {
				row := r.Rest()
				delta.Add(keys.wholeKey(t.parts[part].input, row), part, row)
			}
		case name == replacedPart:
			for r.Next() {
				delta.Replace(keys.wholeKey(grouped, r.Rest()))
			}
		default:
			for w := others.Write(name); r.Next(); {
				w.Encoded(r.Rest()).End()
			}
		}
		return nil
	}))
}

// watch starts to note changes, or goes on after the operator has dropped its keys.
func (t *tier) watch() {
	if t.changes == nil {
		t.changes = plan.Map(t.indexes, func(*state.Index) *state.Changes { return new(state.Changes) })
	}
	for i, changes := range t.changes {
		changes.Watch(t.indexes[i])
	}
}

// unwatch has the next checkpoint save all keys.
func (t *tier) unwatch() {
	for _, changes := range t.changes {
		changes.Pause()
	}
	t.delta.Close()
	t.changes, t.delta = nil, nil
}

// asSaved does work that brings back keys. They count as changed only if some have open rows.
func (t *tier) asSaved(areOpen bool, work func()) {
	for _, changes := range t.changes {
		if changes.AreOld = true; !areOpen {
			changes.Pause()
		}
	}
	work()
	for i, changes := range t.changes {
		changes.AreOld = false
		changes.Watch(t.indexes[i])
	}
}

// resume is restore for a tier that can leave an archive's cells where they are. It reports whether it could.
func (t *tier) resume(from stateScope) bool {
	hasEnds := slices.ContainsFunc(t.parts, func(p keyedPart) bool { return p.endOf != nil })
	if t.archiver == nil || hasEnds || !from.isExact() {
		return false
	}
	archive, base, rest := from.Resume(t.shape())
	if archive == nil {
		return false
	}
	base.Sharers, base.Owns = int64(len(t.archiver.tiers)), func(cell string) bool {
		for part, row := range checkpoint.CellRows(cell) {
			return t.query.share.ownsHash(t.newKeyReader().hash(t.parts[part].input, row))
		}
		return false
	}
	t.archiver.archive, from.Scope = archive, rest
	t.store.StartWith(base)
	t.op.restore(from)
	t.watch()
	for r := from.Read(parkedPart); r.Next(); {
		t.parkedAt = min(t.parkedAt, r.Int())
	}
	for r := from.Read(openPart); r.Next(); from.Poll() {
		t.readyFor(uint64(r.Int()))
	}
	return true
}

// warm brings back some more of the cells that it has resumed with, so that in time no row has to look for any.
func (t *tier) warm(rows int) {
	const forRow, atOnce = 128, 128 << 10
	if t.unwarmed += rows * forRow; t.unwarmed < atOnce || t.claim.IsPressed() {
		return
	}
	t.unwarmed = 0
	t.store.TakeSome(atOnce, t.unpack)
	t.thaw()
}

// Spared returns the memory of the state that the next checkpoint need not copy. The exchanges must have been drained.
func (r Running) Spared() (total int64) {
	for _, queue := range r.query.queues {
		total += queue.Bytes()
	}
	for _, a := range r.query.archivers {
		for _, t := range a.tiers {
			copied := t.op.Bytes()
			if t.listed != nil {
				copied = min(copied, int64(t.listed())*int64(unsafe.Sizeof(flow.Change{})))
			}
			if keys := t.indexes[0].Len(); t.changes != nil && t.changes[0].Len() < keys {
				copied = int64(float64(copied) * float64(t.changes[0].Len()) / float64(keys))
			}
			total += t.op.Bytes() - copied
		}
	}
	return total
}
