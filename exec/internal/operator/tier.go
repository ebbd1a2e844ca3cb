package operator

import (
	"context"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/spill"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// spillable is a keyed operator whose state can go to disk, as the rows that it would save. So its restore must also
// work at any time between two batches, for keys that it does not have.
type spillable interface {
	saver
	stateful
	timed
	layout() layout
	// dropKeys lets go of the memory of all keys, and leaves no instant open.
	dropKeys()
}

// layout says how to find the key of each row that a spillable saves. Any other part stays in memory.
type layout struct {
	parts   []keyedPart
	keys    []plan.Columns // by input
	results int            // the number of its calls
	// indexes have its keys, and no others. They are nil if it tells its keys apart by more than those columns.
	indexes []*state.Index
	// openKeys, if it is set, visits the keys of the open rows, as the indexes have them.
	openKeys func(visit func(key string))
	// listed, if it is set, returns the number of its rows, which saving lists and does not copy.
	listed func() int
	// due returns the instant whose end the open rows wait for.
	due func() int64
	// ends says that no key outlasts that.
	ends bool
	// expires, if it is set, returns a time after which nothing that it holds now will matter.
	expires func() int64
	// endsInOrder says that the rows which end at one time must all be there, since their results have an order.
	endsInOrder bool
	// atEnd, if it is set, gives the last results of all keys, which must come by what order finds in each of a key's rows.
	atEnd func(last int64)
	order func(keys *keyReader, input int, row string) []byte
}

type keyedPart struct {
	name  string
	input int // whose changes it has; or grouped
	// isOpen, if it is set, reports whether a row waits for the end of an instant.
	isOpen func(row string) bool
	// endOf, if it is set, returns the time at which a row gives its result, before any other row of that time.
	endOf func(row string) int64
}

// grouped stands for the input of a part whose rows start with their key.
const grouped = -1

func always(string) bool { return true }

// tier puts the disk under a spillable. When memory is short it moves all keys there, in cells by their hash, and
// it brings a cell back before any row that needs it.
//
// The work that an operator has left for the end of an instant goes to disk with its keys. When that end comes,
// those cells are brought back some at a time, and the operator completes the instant once for each such lot.
type tier struct {
	layout
	op    spillable
	query *query
	node  *plan.Node
	claim *spill.Claim
	store *spill.Store
	keyPlaces

	parked   *spill.Sorter // the hashes of the cells that have open rows
	parkedAt int64         // the instant of those, or plan.Forever
	ending   *spill.Sorter // the hashes of the rows with an end that are being evicted, under that
	alarms   spill.Merge   // those of earlier evictions
	thawed   [][]byte      // by part: rows that are about to be restored
	hasOpen  bool          // among those

	archiver *archiver         // may be nil
	changes  []*state.Changes  // by index; nil unless an archive has all other keys
	delta    *checkpoint.Delta // the changes of the keys that have left memory since; may be nil
	unwarmed int

	unweighed int // rows since the claim was last told
	traffic   traffic
	hashes    []uint64
	view      vector.Batch
}

// newTier returns nil if the operator has no key or cannot be saved, or the job has no disk.
func (q *query) newTier(n *plan.Node, op spillable) *tier {
	t := &tier{layout: op.layout(), op: op, query: q, node: n, parkedAt: plan.Forever}
	if q.Env.Room == nil || len(t.keys) == 0 || len(t.keys[0]) == 0 || n.Unsaveable() != nil {
		return nil
	}
	t.claim, t.store, t.parked, t.thawed = q.claim(n), q.room(n).NewStore(), q.room(n).NewSorter(), make([][]byte, len(t.parts))
	t.keyKinds, t.ending = t.keys[0].Kinds(), q.room(n).NewSorter()
	for i, key := range t.keys {
		t.places, t.kinds = append(t.places, n.Inputs[i].Columns.Indexes(key)), append(t.kinds, n.Inputs[i].Columns.Kinds())
	}
	t.enlist()
	return t
}

// ready prepares the operator for the rows of an input from start on, and returns how far they may be given to it.
func (t *tier) ready(input int, b *vector.Batch, start, end int) (stop int) {
	before := plan.Later(b.Times[start], -1)
	t.reach(before)
	t.relieve(end - start)
	t.reach(before) // That may have parked the instant before.
	t.wake(b.Times[start])
	if t.store.IsEmpty() {
		return end
	}
	for last := min(t.parkedAt, max(b.Times[start], t.nextAlarm()-1)); b.Times[end-1] > last; {
		end--
	}
	t.store.Expire(b.Times[start])
	t.warm(end - start)
	t.hashes = t.view.View(b, start, end).Hash(t.hashes, t.places[input])
	for i, hash := range t.hashes {
		t.hashes[i] = state.Scramble(hash)
	}
	stop = start + t.admit(t.hashes)
	t.traffic.input += flow.BatchBytes(t.view.View(b, start, stop))
	return stop
}

// readyFor is ready for one cell of a checkpoint.
func (t *tier) readyFor(hash uint64) {
	if t.relieve(1); !t.store.IsEmpty() {
		t.hashes = append(t.hashes[:0], hash)
		t.admit(t.hashes)
	}
}

// admit brings back the cells of some hashes, and returns how many of those it has dealt with, which is all unless the cells are large.
func (t *tier) admit(hashes []uint64) (done int) {
	size, most := 0, t.claim.Buffer()
	done = len(hashes)
	for at, cell := range t.store.Take(hashes) {
		t.unpack(cell)
		if size += len(cell); size > most {
			done = at + 1
			break
		}
	}
	if t.traffic.rows += int64(done); size > 0 {
		before := t.op.Bytes()
		t.thaw()
		t.traffic.readBack += t.op.Bytes() - before
	}
	return done
}

func (t *tier) unpack(cell string) {
	for part, row := range checkpoint.CellRows(cell) {
		t.thawed[part] = checkpoint.AppendBlockRow(t.thawed[part], row)
		t.hasOpen = t.hasOpen || t.changes != nil && !t.ends && t.parts[part].isOpen != nil && t.parts[part].isOpen(row)
	}
}

// thaw restores the rows that have been unpacked. The operator may keep their strings.
func (t *tier) thaw() {
	from := stateScope{Scope: checkpoint.Scope{Saved: new(checkpoint.Saved)}, query: t.query, node: t.node, fit: exactFit(len(t.keys), t.results), isOwn: true}
	for i, rows := range t.thawed {
		from.Saved.Add(t.parts[i].name, rows)
		t.thawed[i], t.unweighed = nil, t.unweighed+len(rows)/16
	}
	t.asSaved(t.hasOpen, func() { t.op.restore(from) })
	t.hasOpen = false
}

// relieve moves all keys to disk if the claim says so. It is told the rows that have come since it was last called.
func (t *tier) relieve(rows int) {
	const weighEvery = 256
	if t.unweighed += rows; t.unweighed < weighEvery && !spill.Eager {
		return
	}
	t.unweighed = 0
	if passing, _ := t.store.Bytes(); t.claim.MustYield(t.op.Bytes() + passing) {
		t.evict()
		t.claim.Weigh()
	}
}

func (t *tier) evict() {
	before := t.op.Bytes()
	if t.traffic.isThrashing(before, t.query.built[t.node].Sent) && !spill.Eager {
		t.claim.GiveUp("its keys are large, and are all in use at once")
		return
	} else if !t.store.Put(t.sortRows(t.claim.NewSorter()), t.expiry()) {
		t.claim.GiveUp("the rows of one key are too many")
		return
	}
	t.setAlarms()
	if t.dropKeys(); t.op.Bytes() > max(before/2, 1<<20) {
		t.claim.GiveUp("two operators share it")
	}
}

// expiry returns a time after which nothing that the operator holds now will matter.
func (t *tier) expiry() int64 {
	if t.expires == nil {
		return plan.Forever
	}
	return t.expires()
}

func (t *tier) dropKeys() {
	t.setAside()
	if t.op.dropKeys(); t.changes != nil {
		t.watch()
	}
}

func (t *tier) scopeOf(snapshot *checkpoint.Snapshot) stateScope {
	return stateScope{Scope: checkpoint.Scope{Snapshot: snapshot}, query: t.query, node: t.node}
}

// placeOf returns that of a keyed part, or -1.
func (t *tier) placeOf(name string) int {
	return slices.IndexFunc(t.parts, func(p keyedPart) bool { return p.name == name })
}

// sortRows adds the operator's keyed rows to a sorter under their hashes, and parks the open ones.
func (t *tier) sortRows(sorter *spill.Sorter) *spill.Sorter {
	snapshot, keys := new(checkpoint.Snapshot), t.newKeyReader()
	var key, value, end []byte
	snapshot.Stream(func() { t.op.save(t.scopeOf(snapshot)) })
	diag.Must(snapshot.Blocks(func(name string, block []byte, _ int) error {
		part := t.placeOf(name)
		for r := checkpoint.ReadBlock(block); part >= 0 && r.Next(); {
			row := r.Rest()
			key, value = keys.cellKey(t.parts[part].input, row), checkpoint.AppendCellRow(value[:0], part, row)
			if endOf := t.parts[part].endOf; endOf != nil {
				if at := endOf(row); at != plan.Forever {
					end = state.AppendInt(end[:0], at)
					t.ending.Add(end, key)
				}
			}
			if sorter.Add(key, value); t.parts[part].isOpen != nil && t.parts[part].isOpen(row) {
				if t.parkedAt = t.due(); !t.ends {
					t.parked.Add(key, nil)
				}
			}
		}
		return context.Cause(t.query.Env.Context)
	}))
	return sorter
}

func (t *tier) complete(through int64) {
	t.reach(through)
	t.wake(through)
	if t.op.complete(through); t.claim.IsPressed() { // It may have had no row for a long time.
		t.relieve(16)
	}
}

func (t *tier) Bytes() int64 {
	passing, staying := t.store.Bytes()
	for _, changes := range t.changes {
		passing += changes.Bytes()
	}
	return t.op.Bytes() + passing + staying + t.parked.Bytes() + t.alarms.Bytes()
}

func (t *tier) waitsUntil() int64 {
	if w, waits := t.op.(waiter); waits {
		return min(t.parkedAt, t.nextAlarm(), w.waitsUntil())
	}
	return t.parkedAt
}

func (t *tier) save(to stateScope) {
	if !to.isArchived {
		t.saveWhole(to)
	}
}

// saveWhole adds the rows on disk to their parts, while the run goes on.
func (t *tier) saveWhole(to stateScope) {
	if t.op.save(to); t.store.IsEmpty() {
		return
	}
	cells, release := t.store.Frozen()
	to.Snapshot.Defer(release)
	for wanted, part := range t.parts {
		to.WriteLater(part.name, func(w *checkpoint.Writer) {
			for cell := range cells {
				for part, row := range checkpoint.CellRows(cell) {
					if part == wanted {
						w.Encoded(row).End()
					}
				}
			}
		})
	}
}

func (t *tier) restore(from stateScope) {
	if from.tier = t; !t.resume(from) {
		t.op.restore(from)
	}
}

// keysOf returns the openKeys of an operator that lists their ids.
func keysOf(x *state.Index, ids *[]int32) func(visit func(key string)) {
	return func(visit func(key string)) {
		for _, id := range *ids {
			visit(x.Key(id))
		}
	}
}
