package operator

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// aggregate keeps a row for each group. When an instant is complete, it replaces the rows of the
// groups whose results have changed. If it gives its rows only at the end, it merely looks for
// results that fail.
type aggregate struct {
	groups
	instants
	atEnd      bool
	watches    bool // each instant's results matter
	isHarmless bool // but only for failures, and none has been possible so far

	tallies   []groupTally // by group
	lifetimes lifetimes
	emptied   []int32 // groups to free between batches, if they are still empty

	// The groups that the open instant has changed, with their keys and the results that they had.
	touched []int32
	changes []groupChange
	draft   groupDraft

	firstRows, had []int32 // scratch
}

type groupTally struct {
	rows             int64
	touched, emptied bool
}

type groupChange struct {
	before int32 // the row of the draft's results, from the instant's first; -1 if it had none
	origin vector.Origin
}

// groupDraft holds the keys and results of a batch's worth of instants, so that the output can be
// gathered from them column by column.
type groupDraft struct {
	keys, results             *vector.Batch // with no times
	keyCount, resultCount     int32         // their rows
	firstKey, firstResult     int32         // where those of the open instant begin
	pickedKeys, pickedResults []int32       // for each row of the output that has no values yet
}

func (q *query) newAggregate(n *plan.Node, op *plan.Aggregate, out *flow.Outlet) *aggregate {
	a := &aggregate{groups: q.newGroups(n, op.Grouping, n.Input().Removal, op.Merge, out), atEnd: op.AtEnd, watches: !op.AtEnd || !op.Safe()}
	a.draft.keys, a.draft.results = vector.NewBatch(op.Keys.Kinds()), vector.NewBatch(op.Results().Kinds())
	a.close, a.lifetimes = a.replaceRows, newLifetimes(op.Lifetime)
	if a.atEnd {
		a.close, a.isHarmless = a.checkResults, a.watches
	}
	return a
}

func (a *aggregate) Push(b *vector.Batch) {
	a.take(b)
	if len(a.added) > 0 {
		a.tallies = state.Extend(a.tallies, slices.Max(a.added))
	}
	for _, id := range a.added {
		a.lifetimes.add(id, b.Times[b.Len()-1])
	}
	a.isHarmless = a.isHarmless && a.calls.CannotFail()
	for start, end := 0, b.Len(); start < b.Len(); start = end {
		if a.watches && !a.isHarmless {
			end = b.InstantEnd(start)
			a.enter(b.Times[start])
			a.touch(b, start, end)
		}
		for i := start; i < end; i++ {
			tally := &a.tallies[a.ids[i]]
			if tally.rows += b.Weight(i); tally.rows == 0 && !tally.emptied {
				tally.emptied, a.emptied = true, append(a.emptied, a.ids[i])
			}
		}
		a.calls.AddRange(start, end)
	}
	for _, id := range a.lifetimes.expired(&a.keys, a.now) {
		tally := &a.tallies[id]
		if tally.rows = 0; !tally.emptied {
			tally.emptied, a.emptied = true, append(a.emptied, id)
		}
	}
	a.tidy()
}

// touch notes the groups that some rows are the first of their instant to change.
func (a *aggregate) touch(b *vector.Batch, start, end int) {
	d, known := &a.draft, len(a.changes)
	a.firstRows, a.had = a.firstRows[:0], a.had[:0]
	for i := start; i < end; i++ {
		id := a.ids[i]
		tally := &a.tallies[id]
		if tally.touched {
			continue
		}
		change := groupChange{before: -1, origin: b.Origin(i)}
		if tally.rows > 0 {
			change.before, a.had = d.resultCount-d.firstResult+int32(len(a.had)), append(a.had, id)
		}
		tally.touched, a.touched, a.changes = true, append(a.touched, id), append(a.changes, change)
		a.firstRows = append(a.firstRows, int32(i))
	}
	if a.atEnd {
		return
	}
	for c, place := range a.keyPlaces {
		d.keys.Columns[c].AppendRows(&b.Columns[place], a.firstRows)
	}
	faults := a.calls.ResultsInto(d.results.Columns, a.had)
	for i := known; faults != nil && i < len(a.changes); i++ {
		if before := &a.changes[i].before; *before >= 0 && faults[d.firstResult+*before-d.resultCount] != nil {
			*before = -1
		}
	}
	d.keyCount, d.resultCount = d.keyCount+int32(len(a.firstRows)), d.resultCount+int32(len(a.had))
}

// remaining ends the touches of an instant, and returns those of its groups that still have rows.
func (a *aggregate) remaining() []int32 {
	a.had = a.had[:0]
	for _, id := range a.touched {
		a.tallies[id].touched = false
		if a.tallies[id].rows > 0 {
			a.had = append(a.had, id)
		}
	}
	return a.had
}

func (a *aggregate) replaceRows() {
	var failed []*flow.BadRow
	d, next := &a.draft, 0
	faults := a.calls.ResultsInto(d.results.Columns, a.remaining())
	for i, change := range a.changes {
		before, after := d.firstResult+change.before, d.resultCount+int32(next)
		hadRow, hasRow := change.before >= 0, a.tallies[a.touched[i]].rows > 0
		if hasRow {
			if fault := faults.At(next); fault != nil {
				a.origin, hasRow = change.origin, false
				failed = append(failed, a.badGroup(a.touched[i], fault, a.now))
			}
			next++
		}
		if hadRow && hasRow && vector.SameRows(d.results.Columns, int(before), int(after)) {
			continue
		}
		if hadRow {
			a.pick(d.firstKey+int32(i), before, -1)
		}
		if hasRow {
			a.pick(d.firstKey+int32(i), after, 1)
		}
	}
	d.resultCount += int32(next)
	d.firstKey, d.firstResult = d.keyCount, d.resultCount
	a.touched, a.changes = a.touched[:0], a.changes[:0]
	if failed != nil {
		a.gather()
		a.DropAll(failed)
	}
}

// pick adds a row to the output, and leaves its values to gather.
func (a *aggregate) pick(key, results int32, weight int64) {
	d := &a.draft
	d.pickedKeys, d.pickedResults = append(d.pickedKeys, key), append(d.pickedResults, results)
	a.Batch.Commit(a.now, weight, 0)
	if a.Batch.Len() >= a.Size() {
		a.gather()
	}
}

func (a *aggregate) gather() {
	d := &a.draft
	if len(d.pickedKeys) == 0 {
		return
	}
	for c := range d.keys.Columns {
		a.Batch.Columns[c].AppendRows(&d.keys.Columns[c], d.pickedKeys)
	}
	for c := range d.results.Columns {
		a.Batch.Columns[len(d.keys.Columns)+c].AppendRows(&d.results.Columns[c], d.pickedResults)
	}
	d.pickedKeys, d.pickedResults = d.pickedKeys[:0], d.pickedResults[:0]
	a.Spill()
}

func (a *aggregate) checkResults() {
	var failed []*flow.BadRow
	faults, next := a.calls.ResultsInto(nil, a.remaining()), 0
	for i := 0; faults != nil && i < len(a.touched); i++ {
		if a.tallies[a.touched[i]].rows == 0 {
			continue
		}
		if faults[next] != nil {
			a.origin = a.changes[i].origin
			failed = append(failed, a.badGroup(a.touched[i], faults[next], a.now))
		}
		next++
	}
	a.touched, a.changes = a.touched[:0], a.changes[:0]
	a.DropAll(failed)
}

func (a *aggregate) complete(through int64) {
	a.instants.complete(through)
	a.tidy()
}

// tidy lets go of all that complete instants have left. It must not be called within a batch, whose
// later rows may have the id of a group that is empty now.
func (a *aggregate) tidy() {
	a.gather()
	if d := &a.draft; d.firstKey > 0 {
		d.keys.DropFirst(int(d.firstKey))
		d.results.DropFirst(int(d.firstResult))
		d.keyCount, d.resultCount, d.firstKey, d.firstResult = d.keyCount-d.firstKey, d.resultCount-d.firstResult, 0, 0
	}
	// Only the groups of the open instant have to wait, so the others go as soon as they are the most.
	if len(a.emptied) < 2*len(a.touched) {
		return
	}
	a.emptied = slices.DeleteFunc(a.emptied, func(id int32) bool {
		tally := &a.tallies[id]
		if tally.emptied = tally.touched; !tally.touched && tally.rows == 0 {
			a.free(id)
		}
		return !tally.touched
	})
}

func (a *aggregate) giveAll(time int64) {
	for id := range a.keys.All() {
		if a.tallies[id].rows == 0 {
			continue
		}
		results, fault := a.calls.AppendResults(a.results[:0], id)
		if a.results = results; fault == nil {
			a.emit(id, results, time)
		}
	}
}

func (a *aggregate) Bytes() int64 {
	return a.bytes() + a.lifetimes.bytes() + state.SizeOf(a.tallies) + state.SizeOf(a.emptied) + state.SizeOf(a.touched) + state.SizeOf(a.changes) + state.SizeOf(a.had) +
		flow.BatchBytes(a.draft.keys) + flow.BatchBytes(a.draft.results)
}

func (a *aggregate) layout() layout {
	return layout{
		parts: []keyedPart{{name: "groups", input: grouped}, {name: "changed", input: grouped, isOpen: always}},
		keys:  []plan.Columns{a.keyColumns}, results: len(a.draft.results.Columns), due: a.waitsUntil, expires: a.lifetimes.end,
		indexes: []*state.Index{&a.keys}, openKeys: keysOf(&a.keys, &a.touched),
	}
}

func (a *aggregate) dropKeys() {
	a.dropGroups()
	a.lifetimes.dropKeys()
	op := a.node.Op.(*plan.Aggregate)
	a.draft = groupDraft{keys: vector.NewBatch(op.Keys.Kinds()), results: vector.NewBatch(op.Results().Kinds())}
	a.tallies, a.emptied, a.touched, a.changes, a.had, a.open = nil, nil, nil, nil, nil, false
}

func (a *aggregate) save(to stateScope) {
	w := to.Write("groups")
	for id := range to.Keys(&a.keys) {
		if rows := a.tallies[id].rows; rows > 0 {
			a.calls.Save(id, w.Encoded(a.keys.Key(id)).Int(rows))
			w.End()
		}
	}
	w = to.Write("changed")
	for i, id := range a.touched {
		change := a.changes[i]
		w.Encoded(a.keys.Key(id)).Int(a.now).Int(int64(change.origin)).Bool(change.before >= 0)
		for _, v := range a.draft.results.Columns {
			if change.before >= 0 && !a.atEnd {
				w.Value(v.Kind, v.At(int(a.draft.firstResult+change.before)))
			}
		}
		w.End()
	}
}

func (a *aggregate) restore(from stateScope) {
	a.isHarmless = false
	a.lifetimes.resume(from)
	insert := keyInserter(&a.keys, len(a.keyColumns))
	groupOf := func(key *vector.Batch) (int32, *groupTally) {
		id, _ := insert(key)
		a.tallies = state.Extend(a.tallies, id)
		a.lifetimes.add(id, unknownTime)
		return id, &a.tallies[id]
	}
	if rows := from.replayedWindow(); rows != nil {
		watches := a.watches
		a.watches = false // The output has had these rows.
		rows(a.Push)
		a.watches = watches
	} else {
		for key, r := range from.groups(from.readCalls(), a.keyColumns) {
			id, tally := groupOf(key)
			tally.rows = r.Int()
			a.calls.Restore(id, r)
		}
	}
	d := &a.draft
	for key, r := range from.groups(from.Read("changed"), a.keyColumns) {
		id, tally := groupOf(key)
		a.enter(r.Int())
		change := groupChange{before: -1, origin: vector.Origin(r.Int())}
		if hadRow := r.Bool(); !a.atEnd {
			for c := range key.Columns {
				d.keys.Columns[c].AppendFrom(&key.Columns[c], 0)
			}
			if d.keyCount++; hadRow {
				state.DecodeInto(checkpoint.Row(func(w *checkpoint.Writer) { r.Pick(w, from.results) }), d.results.Columns)
				change.before, d.resultCount = d.resultCount, d.resultCount+1
			}
		}
		tally.touched, a.touched, a.changes = true, append(a.touched, id), append(a.changes, change)
		if tally.emptied = tally.rows == 0; tally.emptied {
			a.emptied = append(a.emptied, id)
		}
	}
}
