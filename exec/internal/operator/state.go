package operator

import (
	"iter"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// saver is an operator whose state a checkpoint holds. It is saved between rounds, when its input has
// made progress and its output has been sent, though an instant may be open. It is restored when new.
// docs/checkpoint-format.md lists the parts of each, which every later release must read.
type saver interface {
	save(to stateScope)
	restore(from stateScope)
}

// stateScope is where the parts of one operator lie in a checkpoint.
type stateScope struct {
	checkpoint.Scope
	query *query
	node  *plan.Node
	*fit        // nil while saving
	tier  *tier // that is told of each key before it is restored; may be nil
	isOwn bool  // all rows were saved by this very instance

	isArchived bool // so a tier does not save itself
}

// Running is the operators of a query.
type Running struct {
	Root    *flow.Outlet
	Outlets map[*plan.Node]*flow.Outlet
	query   *query
}

// steps returns the query's operators that have state.
func (q *query) steps() []plan.Step {
	if q.meanings == nil {
		q.meanings = plan.NewMeanings()
		q.stateful = q.meanings.Steps(q.order)
	}
	return q.stateful
}

// Settled reports whether the query can be saved, which it cannot while a bad row awaits judgement.
func (r Running) Settled() bool { return r.query.settled() }

func (q *query) settled() bool {
	return !slices.ContainsFunc(q.order, func(n *plan.Node) bool { return q.built[n].HasPendingErrors() }) &&
		!slices.ContainsFunc(q.shards, func(s *shard) bool { return !s.query.settled() })
}

// Save writes the query's state. Its exchanges must have been drained.
func (r Running) Save(to checkpoint.Scope) {
	w := to.Write("operators")
	for _, step := range r.query.steps() {
		out := r.Outlets[step.Node]
		if out.Save(WriteStep(w, step)).End(); !out.Ended() {
			r.query.archivers[step.Node].save(stateScope{Scope: to.In(step.Name), query: r.query, node: step.Node})
		}
	}
	saved := map[string]bool{} // Two that mean the same hold the same.
	for _, each := range r.query.recalling {
		if part := each.part(); !saved[part] {
			saved[part] = true
			each.saveGiven(to)
		}
	}
	r.query.machine.Save(to)
	r.query.serial.save(stateScope{Scope: to.In("serial")})
}

// Restore undoes Save, for a query that may have another select list by now. It aborts if that needs what was
// not saved. Skipped says whether any bad row has been skipped so far.
func (r Running) Restore(from checkpoint.Scope, skipped bool) {
	r.restore(from, r.query.steps(), skipped)
	for _, each := range r.query.recalling {
		each.restoreGiven(from)
	}
}

func (r Running) restore(from checkpoint.Scope, steps []plan.Step, skipped bool) {
	q := r.query
	for _, s := range slices.Backward(q.fitSteps(from, steps)) { // What an input lacks is the better thing to report.
		out := r.Outlets[s.node]
		if out.Restore(checkpoint.ReadRow(s.stored.outlet)); !out.Ended() {
			if skipped {
				s.checkSkipped()
			}
			s.restoreAll()
		}
	}
	q.machine.Restore(from)
	for i, port := range q.serial {
		port.Refill(q.inputs[q.Inputs[i]].ReadSaved(from.In("serial").Read(waitingPart(i))))
	}
}

// Resume follows Restore, once that has been called for the whole run.
func (r Running) Resume() {
	for _, step := range r.query.steps() {
		r.Outlets[step.Node].Resume()
	}
}

func (s stateScope) saveAll() {
	for _, k := range s.query.states[s.node] {
		k.save(s)
	}
}

func (s stateScope) restoreAll() {
	for _, k := range s.query.states[s.node] {
		k.restore(s)
	}
}

// saveChanges writes a part of changes. Since their strings never
// change, the run waits only while they are listed, and not while they are written.
func (s stateScope) saveChanges(name string, list func(add func(flow.Change))) {
	s.saveEach(name, list, func(w *checkpoint.Writer, c flow.Change) { c.Write(w, "").End() })
}

func (s stateScope) saveEach(name string, list func(add func(flow.Change)), write func(*checkpoint.Writer, flow.Change)) {
	if s.Snapshot.IsStreaming() {
		w := s.Write(name)
		list(func(c flow.Change) { write(w, c) })
		return
	}
	const shortest, doublings = 16, 8
	var lists [][]flow.Change
	list(func(c flow.Change) {
		if len(lists) == 0 || len(lists[len(lists)-1]) == cap(lists[len(lists)-1]) {
			lists = append(lists, make([]flow.Change, 0, shortest<<min(len(lists), doublings)))
		}
		lists[len(lists)-1] = append(lists[len(lists)-1], c)
	})
	s.WriteLater(name, func(w *checkpoint.Writer) {
		for i, changes := range lists {
			for _, c := range changes {
				write(w, c)
			}
			lists[i] = nil
		}
	})
}

// saveQueue writes a queue's entries, as change tells what each means.
func (s stateScope) saveQueue(name string, queue *state.Queue, change func(time int64, row string) flow.Change) {
	rest, release := queue.Frozen()
	s.Snapshot.Defer(release)
	s.WriteLater(name, func(w *checkpoint.Writer) {
		for !rest.Empty() {
			time := rest.Time()
			change(time, rest.Pop()).Write(w, "").End()
		}
	})
}

func timedRow(time int64, row string) flow.Change {
	return flow.Change{Time: time, Weight: 1, Row: row}
}

// listEntries gives the rows of a tree of sealed entries.
func listEntries(forest *state.Forest, tree state.Tree, time int64, add func(flow.Change)) {
	forest.Ascend(tree, "", func(entry string, count int64) bool {
		_, row := state.Unseal(entry)
		add(flow.Change{Time: time, Weight: count, Row: row})
		return true
	})
}

// changes yields the saved rows of one input, each as a batch of its own, with the rest of its row.
// A shard gets only those that are its own.
func (s stateScope) changes(name string, input int) iter.Seq2[*vector.Batch, *checkpoint.Reader] {
	return func(yield func(*vector.Batch, *checkpoint.Reader) bool) {
		b := vector.NewBatch(s.node.Inputs[input].Columns.Kinds())
		for r := s.readChanges(name, input); r.Next(); b.Truncate(0) {
			flow.ReadChange(r, b)
			if s.Poll(); s.takesRow(input, b) && !yield(b, r) {
				return
			}
		}
	}
}

// takesRow reports whether a saved row is for this instance, and then readies any tier for it.
func (s stateScope) takesRow(input int, b *vector.Batch) bool {
	owns := s.isOwn || s.query.share.ownsRow(input, b)
	if owns && s.tier != nil {
		s.tier.hashes = b.Hash(s.tier.hashes, s.tier.places[input])
		s.tier.readyFor(state.Scramble(s.tier.hashes[0]))
	}
	return owns
}

// takesKey is takesRow for an encoded key.
func (s stateScope) takesKey(encoded string, kinds []types.Kind) bool {
	owns := s.isOwn || s.query.share.ownsKey(encoded, kinds)
	if owns && s.tier != nil {
		s.tier.readyFor(state.Scramble(hashOfKey(encoded, kinds)))
	}
	return owns
}

// Poll lets a long restore be interrupted, or stopped for its size.
func (s stateScope) Poll() { s.query.Env.Work(1) }

// groups yields the saved rows that start with a key, which is given as a batch of one row. A shard
// gets only those that are its own.
func (s stateScope) groups(r *checkpoint.Reader, key plan.Columns) iter.Seq2[*vector.Batch, *checkpoint.Reader] {
	return func(yield func(*vector.Batch, *checkpoint.Reader) bool) {
		b, kinds := vector.NewBatch(key.Kinds()), key.Kinds()
		for ; r.Next(); b.Truncate(0) {
			encoded := r.Encoded(len(key))
			state.DecodeInto(encoded, b.Columns)
			b.Commit(0, 1, 0)
			if s.Poll(); s.takesKey(encoded, kinds) && !yield(b, r) {
				return
			}
		}
	}
}

// saveNumbers writes what an operator has beside rows.
func (s stateScope) saveNumbers(numbers ...*int64) {
	w := s.Write("numbers")
	for _, n := range numbers {
		w.Int(*n)
	}
	w.End()
}

// restoreNumbers undoes saveNumbers. Of those of several shards, it takes the greatest.
func (s stateScope) restoreNumbers(numbers ...*int64) {
	r := s.Read("numbers")
	for first := true; r.Next(); first = false {
		for _, n := range numbers {
			if saved := r.Int(); first || saved > *n {
				*n = saved
			}
		}
	}
}
