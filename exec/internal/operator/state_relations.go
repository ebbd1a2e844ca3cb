package operator

import (
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
)

func (j *join) save(to stateScope) {
	for own, side := range j.sides {
		list := func(visit func(id int32)) {
			for key := range j.keys.All() {
				for id := side.lists[key].First(); id >= 0; id = side.links.Next(id) {
					visit(id)
				}
			}
		}
		change := func(id int32) flow.Change { return flow.Change{Weight: side.rows[id].count, Row: side.row(id)} }
		name := fmt.Sprint("rows", own+1)
		if !side.tracked {
			to.saveChanges(name, side.distinct.Len()+side.plain.Len(), func(add func(flow.Change)) { list(func(id int32) { add(change(id)) }) })
			continue
		}
		w := to.Write(name)
		write := func(id int32) {
			c, mark := change(id), side.marks[id]
			c.Time = j.now
			c.Write(w, "").Int(mark.matches).Int(mark.shown).Bool(mark.matched).Bool(mark.touched).End()
		}
		list(write)
		for _, id := range side.touched {
			if side.rows[id].count == 0 {
				write(id)
			}
		}
	}
}

func (j *join) restore(from stateScope) {
	for own, side := range j.sides {
		for b, r := range from.changes(fmt.Sprint("rows", own+1), own) {
			for c, slot := range side.slots {
				*slot = b.Columns[c].At(0)
			}
			side.key.compute()
			deadline := int64(plan.Forever)
			if side.deadline != nil {
				deadline = side.deadline()
			}
			key, _ := j.keys.Insert(side.key.bytes)
			side.lists, j.sides[1-own].lists = state.Extend(side.lists, key), state.Extend(j.sides[1-own].lists, key)
			if id := side.apply(key, b.Weight(0), deadline); side.tracked {
				side.marks[id] = joinMark{matches: r.Int(), shown: r.Int(), matched: r.Bool()}
				if r.Bool() {
					j.enter(b.Times[0])
					side.touch(id)
				}
			}
			j.dropIfEmpty(key)
		}
	}
}

// listEntries gives the rows of a tree of sealed entries.
func listEntries(forest *state.Forest, tree state.Tree, time int64, add func(flow.Change)) {
	forest.Ascend(tree, "", func(entry string, count int64) bool {
		_, row := state.Unseal(entry)
		add(flow.Change{Time: time, Weight: count, Row: row})
		return true
	})
}

func (r *rank) save(to stateScope) {
	to.saveEach("rows", r.forest.Len(), func(add func(flow.Change)) {
		for partition := range r.keys.All() {
			listEntries(&r.forest, r.trees[partition].rows, 0, add)
		}
	}, r.changeWriter(to))
	w, write := to.Write("changes"), r.changeWriter(to)
	for _, c := range r.changes {
		_, row := state.Unseal(types.View(r.entries[c.start:c.end]))
		write(w, flow.Change{Time: r.now, Weight: c.weight, Row: row})
	}
}

// changeWriter returns a function that writes a stored row with its columns back in their order.
func (r *rank) changeWriter(to stateScope) func(*checkpoint.Writer, flow.Change) {
	kinds, row, stored := to.node.Input().Columns.Kinds(), make([]types.Value, len(r.stored)), r.stored
	return func(w *checkpoint.Writer, c flow.Change) {
		for _, place := range stored {
			row[place], c.Row = state.DecodeValue(c.Row, kinds[place])
		}
		c.Write(w, "").Values(kinds, row).End()
	}
}

func (r *rank) restore(from stateScope) { replayRanks(from, r.Outlet, r) }
func (t *top) restore(from stateScope)  { replayRanks(from, t.Outlet, t) }

func replayRanks(from stateScope, out *flow.Outlet, r withholder) {
	out.Muted(func() {
		count := 0
		for b := range from.changes("rows", 0) {
			r.Push(b)
			if count++; count%out.Size() == 0 {
				r.complete(plan.Forever)
			}
		}
		r.complete(plan.Forever)
	})
	for b := range from.changes("changes", 0) {
		r.Push(b)
	}
}

func (t *top) save(to stateScope) {
	list := func(places, except []topPlace, time int64, add func(flow.Change)) {
		for _, p := range places {
			if p.row != 0 && !slices.Contains(except, p) {
				add(timedRow(time, t.heap.Get(p.row-1)))
			}
		}
	}
	to.saveChanges("rows", t.heap.Len(), func(add func(flow.Change)) {
		for partition, open := range t.isOpen {
			if !open {
				list(t.placesOf(int32(partition)), nil, 0, add)
			}
		}
		list(t.previous, nil, 0, add)
	})
	to.saveChanges("changes", 0, func(add func(flow.Change)) {
		for i, partition := range t.touched {
			list(t.placesOf(partition), t.previous[i*t.limit:][:t.limit], t.now, add)
		}
	})
}

func (t *threshold) save(to stateScope) {
	to.saveChanges("rows", t.forest.Len(), func(add func(flow.Change)) {
		for id := range t.keys.All() {
			listEntries(&t.forest, t.groups[id].rows, 0, add)
		}
	})
	write := func(w *checkpoint.Writer, tree state.Tree, time, sign int64) {
		t.forest.Ascend(tree, "", func(row string, count int64) bool {
			flow.Change{Time: time, Weight: sign * count, Row: row}.Write(w, "").End()
			return true
		})
	}
	bars, changes := to.Write("bars"), to.Write("changes")
	for id := range t.keys.All() {
		write(bars, t.groups[id].applied, 0, 1)
	}
	for _, id := range t.moved {
		write(changes, t.groups[id].applied, t.now, -1)
		write(changes, t.groups[id].bars, t.now, 1)
	}
}

func (t *threshold) restore(from stateScope) {
	t.Muted(func() {
		for b := range from.changes("bars", 1) {
			t.takeBar(b, 0)
		}
		for b := range from.changes("rows", 0) {
			t.takeRow(b, 0)
		}
		t.moveBars()
	})
	for b := range from.changes("changes", 1) {
		t.Take(0, b, 0, 1)
	}
}

// The columns that a snapshot is sorted by need not be among those that it keeps, so each row comes
// with its sort key.
func (s *snapshot) save(to stateScope) {
	to.saveNumbers(&s.next, &s.latest)
	to.saveEach("rows", s.rows.Len(), func(add func(flow.Change)) {
		for entry, count := range s.rows.All() {
			add(flow.Change{Weight: count, Row: entry})
		}
	}, func(w *checkpoint.Writer, c flow.Change) {
		key, row := state.Unseal(c.Row)
		w.Int(c.Weight).Text(key).Encoded(row).End()
	})
}

func (s *snapshot) restore(from stateScope) {
	from.restoreNumbers(&s.next, &s.latest)
	for r := from.Read("rows"); r.Next(); from.Poll() {
		count, key := r.Int(), r.Text()
		s.row.Decode(r.Rest())
		s.entry = state.Seal(s.row.Append(append(s.entry[:0], key...)), len(key))
		s.rows.Add(s.entry, count)
	}
}

func (o *net) save(to stateScope) {
	frozen := vector.NewBatch(to.node.Input().Columns.Kinds())
	frozen.AppendRange(o.pending, 0, o.pending.Len())
	to.WriteLater("changes", func(w *checkpoint.Writer) { flow.WriteBatch(w, frozen, 0) })
}

func (o *net) restore(from stateScope) {
	for r := from.Read("changes"); r.Next(); from.Poll() {
		flow.ReadChange(r, o.pending)
	}
}

func (o *number) save(to stateScope)      { to.saveNumbers(&o.next) }
func (o *number) restore(from stateScope) { from.restoreNumbers(&o.next) }
func (o *limit) save(to stateScope)       { to.saveNumbers(&o.left) }
func (o *limit) restore(from stateScope)  { from.restoreNumbers(&o.left) }
