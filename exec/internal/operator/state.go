package operator

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/exec/internal/flow"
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
}

// shapeOf spells the types of what a node takes and gives, which a checkpoint must agree on.
func shapeOf(n *plan.Node) string {
	return strings.Join(plan.Map(append(slices.Clone(n.Inputs), n), func(n *plan.Node) string {
		return strings.Join(plan.Map(n.Columns, func(c *plan.Column) string { return c.Type.String() }), " ")
	}), ";")
}

// Running is the operators of a query.
type Running struct {
	Root    *flow.Outlet
	Outlets map[*plan.Node]*flow.Outlet
	query   *query
}

// stateScopes yields the query's nodes that have state, each before those that it reads. A node's
// number among those of its kind does not depend on filters and projections.
func (r Running) stateScopes(scope checkpoint.Scope) iter.Seq2[stateScope, *flow.Outlet] {
	return func(yield func(stateScope, *flow.Outlet) bool) {
		counts := map[string]int{}
		for _, n := range r.query.order {
			if kind := n.StateKind(); kind != "" {
				counts[kind]++
				if !yield(stateScope{scope.In(fmt.Sprint(kind, "#", counts[kind])), r.query, n}, r.Outlets[n]) {
					return
				}
			}
		}
	}
}

// Settled reports whether the query can be saved, which it cannot while a bad row awaits judgement.
func (r Running) Settled() bool { return r.query.settled() }

func (q *query) settled() bool {
	return !slices.ContainsFunc(q.order, func(n *plan.Node) bool { return q.built[n].HasPendingErrors() }) &&
		!slices.ContainsFunc(q.shards, func(s *shard) bool { return !s.query.settled() })
}

// Save writes the query's state. Its exchanges must have been drained.
func (r Running) Save(to checkpoint.Scope) {
	shapes := to.Write("operators")
	for s, out := range r.stateScopes(to) {
		out.Save(shapes.Text(strings.TrimPrefix(s.Prefix, to.Prefix)).Text(shapeOf(s.node))).End()
		if !out.Ended() {
			s.saveAll()
		}
	}
	r.query.machine.Save(to)
	r.query.serial.save(stateScope{to.In("serial"), r.query, nil})
}

// Restore undoes Save, and reports whether the checkpoint had the same operators.
func (r Running) Restore(from checkpoint.Scope) (fits bool) {
	shapes := from.Read("operators")
	for s, out := range r.stateScopes(from) {
		if !shapes.Next() || from.Prefix+shapes.Text() != s.Prefix || shapes.Text() != shapeOf(s.node) {
			return false
		}
		if out.Restore(shapes); !out.Ended() {
			s.restoreAll()
		}
	}
	r.query.machine.Restore(from)
	r.query.serial.restore(stateScope{from.In("serial"), r.query, nil})
	return !shapes.Next()
}

// Resume follows Restore, once that has been called for the whole run.
func (r Running) Resume() {
	for _, out := range r.stateScopes(checkpoint.Scope{}) {
		out.Resume()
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

// saveChanges writes a part of changes, of which there are about count. Since their strings never
// change, the run waits only while they are listed, and not while they are written.
func (s stateScope) saveChanges(name string, count int, list func(add func(flow.Change))) {
	s.saveEach(name, count, list, func(w *checkpoint.Writer, c flow.Change) { c.Write(w, "").End() })
}

func (s stateScope) saveEach(name string, count int, list func(add func(flow.Change)), write func(*checkpoint.Writer, flow.Change)) {
	changes := make([]flow.Change, 0, count)
	list(func(c flow.Change) { changes = append(changes, c) })
	s.WriteLater(name, func(w *checkpoint.Writer) {
		for _, c := range changes {
			write(w, c)
		}
	})
}

// saveQueue writes a queue's entries, as change tells what each means.
func (s stateScope) saveQueue(name string, queue *state.Queue, change func(time int64, row string) flow.Change) {
	frozen := queue.Frozen()
	s.WriteLater(name, func(w *checkpoint.Writer) {
		for rest := frozen.Frozen(); !rest.Empty(); {
			time := rest.Time()
			change(time, rest.Pop()).Write(w, "").End()
		}
	})
}

func (s stateScope) restoreQueue(name string, queue *state.Queue) {
	var row []byte
	for b := range s.changes(name, 0) {
		row = state.AppendFrom(row[:0], b.Columns, 0)
		queue.Push(b.Times[0], row)
	}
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
		for r := s.Read(name); r.Next(); b.Truncate(0) {
			flow.ReadChange(r, b)
			if s.Poll(); s.query.share.ownsRow(input, b) && !yield(b, r) {
				return
			}
		}
	}
}

// Poll lets a long restore be interrupted, or stopped for its size.
func (s stateScope) Poll() { s.query.Env.Work(1) }

// groups yields the saved rows that start with a key, which is given as a batch of one row. A shard
// gets only those that are its own.
func (s stateScope) groups(name string, key plan.Columns) iter.Seq2[*vector.Batch, *checkpoint.Reader] {
	return func(yield func(*vector.Batch, *checkpoint.Reader) bool) {
		b, kinds := vector.NewBatch(key.Kinds()), key.Kinds()
		for r := s.Read(name); r.Next(); b.Truncate(0) {
			encoded := r.Encoded(len(key))
			state.DecodeInto(encoded, b.Columns)
			b.Commit(0, 1, 0)
			if s.Poll(); s.query.share.ownsKey(encoded, kinds) && !yield(b, r) {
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
