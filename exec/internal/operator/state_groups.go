package operator

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// keyInserter returns a function that adds a saved key of some width to an index.
func keyInserter(keys *state.Index, width int) func(key *vector.Batch) (id int32, added bool) {
	var lookup state.Lookup
	places := make([]int, width)
	for c := range places {
		places[c] = c
	}
	return func(key *vector.Batch) (int32, bool) {
		lookup.Begin(keys, key, places)
		return lookup.Insert(0)
	}
}

func (a *aggregate) save(to stateScope) {
	w := to.Write("groups")
	for id := range a.keys.All() {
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
	insert := keyInserter(&a.keys, len(a.keyColumns))
	groupOf := func(key *vector.Batch) (int32, *groupTally) {
		id, _ := insert(key)
		a.tallies = state.Extend(a.tallies, id)
		return id, &a.tallies[id]
	}
	for key, r := range from.groups("groups", a.keyColumns) {
		id, tally := groupOf(key)
		tally.rows = r.Int()
		a.calls.Restore(id, r)
	}
	d := &a.draft
	for key, r := range from.groups("changed", a.keyColumns) {
		id, tally := groupOf(key)
		a.enter(r.Int())
		change := groupChange{before: -1, origin: vector.Origin(r.Int())}
		if hadRow := r.Bool(); !a.atEnd {
			for c := range key.Columns {
				d.keys.Columns[c].AppendFrom(&key.Columns[c], 0)
			}
			if d.keyCount++; hadRow {
				state.DecodeInto(r.Rest(), d.results.Columns)
				change.before, d.resultCount = d.resultCount, d.resultCount+1
			}
		}
		tally.touched, a.touched, a.changes = true, append(a.touched, id), append(a.changes, change)
		if tally.emptied = tally.rows == 0; tally.emptied {
			a.emptied = append(a.emptied, id)
		}
	}
}

func (p *pane) save(to stateScope) {
	w := to.Write("groups")
	for _, id := range p.live {
		key := checkpoint.ReadRow(p.keys.Key(id)).Encoded(len(p.keyColumns))
		p.calls.Save(id, w.Encoded(key).Int(p.end))
		w.End()
	}
}

func (p *pane) restore(from stateScope) {
	insert := keyInserter(&p.keys, len(p.keyColumns))
	for key, r := range from.groups("groups", p.keyColumns) {
		// Several shards may have had partial results for one key. Bytes after the key keep them apart.
		id, added := insert(key)
		if !added {
			id, _ = p.keys.Insert(state.AppendInt([]byte(p.keys.Key(id)), int64(len(p.live))))
		}
		p.live, p.end = append(p.live, id), r.Int()
		p.calls.Restore(id, r)
	}
}

func (s *sessionGroups) save(to stateScope) {
	to.saveNumbers(&s.windows)
	w := to.Write("groups")
	for key := s.open.byEnd.First(); key >= 0; key = s.open.links.Next(key) {
		s.calls.Save(key, w.Encoded(s.keys.Key(key)).Int(s.open.spans[key].start).Int(s.open.spans[key].end))
		w.End()
	}
}

func (s *sessionGroups) restore(from stateScope) {
	from.restoreNumbers(&s.windows)
	insert := keyInserter(&s.keys, len(s.partition))
	for saved, r := range from.groups("groups", s.op.Window.Partition) {
		key, _ := insert(saved)
		s.open.extend(key, true, r.Int())
		s.open.spans[key].end = r.Int()
		s.calls.Restore(key, r)
	}
}

func (o *invoke) save(to stateScope) {
	to.saveNumbers(&o.now, &o.time, new(max(o.born, int64(o.count))))
	o.groups.Save(to.Scope, func(group int32, w *checkpoint.Writer) {
		if o.numbers() {
			w.Int(o.lives[group].born).Int(o.lives[group].ends)
		} else {
			w.Int(int64(group) + 1).Int(0)
		}
	})
}

func (o *invoke) restore(from stateScope) {
	from.restoreNumbers(&o.now, &o.time, &o.born)
	o.restored = true
	kinds := o.op.Keys.Kinds()
	o.groups.Restore(from.Scope, func(key string) bool { return from.query.share.ownsKey(key, kinds) }, func(group int32, r *checkpoint.Reader) {
		o.lives = state.Extend(o.lives, group)
		o.lives[group], o.due = life{r.Int(), r.Int()}, append(o.due, group)
	})
	if o.op.Idle == 0 {
		o.count = int32(len(o.due))
		return
	}
	slices.SortFunc(o.due, func(a, b int32) int { return cmp.Compare(o.lives[a].ends, o.lives[b].ends) })
	for _, group := range o.due {
		o.links.Append(&o.byUse, group)
	}
}

func (o *over) save(to stateScope) {
	to.saveNumbers(&o.time)
	o.frames.Save(to.Scope)
	if o.admitted != nil {
		flow.WriteBatch(to.Write("admitted"), o.admitted, 0)
	}
}

func (o *over) restore(from stateScope) {
	from.restoreNumbers(&o.time)
	o.frames.Restore(from.Scope)
	for b := range from.changes("admitted", 0) {
		o.enter(b.Times[0])
		o.admitted.AppendRange(b, 0, 1)
	}
}

func (r *rerun) save(to stateScope) {
	to.saveChanges("rows", 0, func(add func(flow.Change)) {
		for id := range r.keys.All() {
			listEntries(&r.forest, r.groups[id].rows, 0, add)
		}
	})
	results, changed := to.Write("results"), to.Write("changed")
	for id := range r.keys.All() {
		for row := r.groups[id].output.First(); row >= 0; row = r.outputs.Next(row) {
			results.Encoded(r.outputs.Get(row)).End()
		}
	}
	for _, id := range r.changed {
		changed.Encoded(r.keys.Key(id)).Int(r.now).End()
	}
}

func (r *rerun) restore(from stateScope) {
	for b := range from.changes("rows", 0) {
		r.Push(b)
	}
	for _, id := range r.changed {
		r.groups[id].changed = false
	}
	r.changed, r.open = r.changed[:0], false
	slots := r.scope.Slots(r.op.Keys)
	groupOf := func(key *vector.Batch) int32 {
		for c, slot := range slots {
			*slot = key.Columns[c].At(0)
		}
		id, _ := r.keys.Insert(r.key.Bytes())
		r.groups = state.Extend(r.groups, id)
		return id
	}
	for key, rest := range from.groups("results", r.op.Keys) {
		id := groupOf(key)
		r.outputs.Push(&r.groups[id].output, append(r.key.Bytes(), types.Bytes(rest.Rest())...))
	}
	for key, rest := range from.groups("changed", r.op.Keys) {
		id := groupOf(key)
		r.enter(rest.Int())
		r.groups[id].changed, r.changed = true, append(r.changed, id)
	}
}
