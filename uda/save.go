package uda

import (
	"maps"
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
	"github.com/streamsql/streamsql/uda/internal/store"
)

// What is written here and in save_frames.go is read by every later release.
// docs/checkpoint-aggregates.md describes it.

func (m *machine) SaveTable(def *plan.Table, to checkpoint.Scope) { m.table(def).Save(to) }

func (m *machine) RestoreTable(def *plan.Table, from checkpoint.Scope) {
	m.Forget(def)
	m.table(def).Restore(from)
}

func (m *machine) SaveChanges(def *plan.Table, w *checkpoint.Writer) {
	m.journal.SaveChanges(m.table(def).Table, w)
}

func (m *machine) RedoChanges(def *plan.Table, r *checkpoint.Reader) { m.table(def).Redo(r) }

// nameOf encodes the name of a routine's table, and those of the routines around it. A window
// aggregate may share its name with a plain one.
func nameOf(def *plan.Table) string {
	return checkpoint.Row(func(w *checkpoint.Writer) {
		w.Text(ast.Name{Text: def.Name}.Key())
		for r := def.Owner; r != nil; r = r.Outer {
			w.Text(ast.Name{Text: r.Name}.Key()).Bool(r.Incremental())
		}
	})
}

func (m *machine) Save(to checkpoint.Scope) {
	next := maps.Clone(m.restoredOIDs)
	for _, r := range m.routines {
		for _, t := range r.tables {
			name := nameOf(t.Def)
			next[name] = max(next[name], t.NextOID())
		}
	}
	w := to.Write("next_oids")
	for _, name := range slices.Sorted(maps.Keys(next)) {
		w.Int(next[name]).Encoded(name).End()
	}
}

func (m *machine) Restore(from checkpoint.Scope) {
	for r := from.Read("next_oids"); r.Next(); {
		next, name := r.Int(), r.Rest()
		m.restoredOIDs[name] = max(m.restoredOIDs[name], next)
	}
	for _, r := range m.routines {
		r.resumeOIDs()
	}
}

func (r *routine) resumeOIDs() {
	for _, t := range r.tables {
		t.SkipTo(r.restoredOIDs[nameOf(t.Def)])
	}
}

// save adds an instance's tables, and the arguments of its last row.
func (r *routine) save(instance int32, w *checkpoint.Writer) {
	for _, t := range r.tables {
		saveRows(t.Table, instance, w)
	}
	saveRows(r.lastArgs, instance, w)
}

// restore returns a new instance that holds what save wrote.
func (r *routine) restore(from *checkpoint.Reader) int32 {
	instance := r.instances.New()
	for _, t := range r.tables {
		restoreRows(t.Table, instance, from)
	}
	restoreRows(r.lastArgs, instance, from)
	return instance
}

// saveRows adds an instance's rows, and then a 0. A nil table has none.
func saveRows(t *store.Table, instance int32, w *checkpoint.Writer) {
	if t != nil {
		for row := t.First(instance); row >= 0; row = t.Next(row) {
			t.SaveRow(row, w)
		}
	}
	w.Int(0)
}

func restoreRows(t *store.Table, instance int32, r *checkpoint.Reader) {
	for oid := r.Int(); oid != 0; oid = r.Int() {
		t.RestoreRow(instance, oid, r)
	}
}

func (g *groups) Keys() *state.Index { return &g.keys }

func (g *groups) Save(to checkpoint.Scope, more func(group int32, w *checkpoint.Writer)) {
	w := to.Write("groups")
	for group := range to.Keys(&g.keys) {
		g.calls.Save(group, w.Encoded(g.keys.Key(group)))
		for _, call := range g.callers {
			call.save(call.ofGroup[group], w)
		}
		more(group, w)
		w.End()
	}
}

func (g *groups) Restore(from checkpoint.Scope, owns func(key string) bool, more func(group int32, r *checkpoint.Reader)) {
	for r := from.Read("groups"); r.Next(); {
		key := r.Encoded(g.key.Len())
		if !owns(key) {
			continue
		}
		group, _ := g.keys.Insert(types.Bytes(key))
		g.calls.Restore(group, r)
		for _, call := range g.callers {
			call.ofGroup = state.Extend(call.ofGroup, group)
			call.ofGroup[group] = call.restore(r)
		}
		more(group, r)
	}
}
