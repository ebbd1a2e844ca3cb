package state

import (
	"iter"
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
)

// Changes notes which keys of an Index are used or deleted, so that a checkpoint can leave out the others.
// Any key that is looked up for a row counts as changed, except by Index.Find.
type Changes struct {
	// AreOld says that the keys which are added now have been saved before.
	AreOld bool

	index   *Index
	marks   []mark  // by id
	changed []int32 // each once; some may have been deleted since
	deleted []string
	arena   types.Arena
	bytes   int64 // of those
}

type mark uint8

const (
	isListed mark = 1 << iota
	isNew         // no checkpoint has it
)

// Watch has the changes to an index noted from now on. It must be called again if that is replaced by an empty one.
func (c *Changes) Watch(x *Index) { c.index, x.changes, x.recent = x, c, 0 }

// Pause leaves them unnoted until the next Watch. Keys that are added meanwhile must be as they were saved.
func (c *Changes) Pause() { c.index.changes = nil }

func (c *Changes) note(id int32, added bool) {
	if c.marks = Extend(c.marks, id); c.marks[id]&isListed == 0 {
		c.marks[id], c.changed = c.marks[id]|isListed, append(c.changed, id)
	}
	if added && !c.AreOld {
		c.marks[id] |= isNew
	}
}

func (c *Changes) noteDeleted(id int32) {
	if c.marks = Extend(c.marks, id); c.marks[id]&isNew == 0 {
		c.Doubt(c.index.Key(id))
	}
	c.marks[id] &^= isNew
}

// Doubt has a key count as changed or as deleted, whichever it turns out to be.
func (c *Changes) Doubt(key string) {
	const header = 16
	c.deleted, c.bytes = append(c.deleted, c.arena.Keep(types.Bytes(key))), c.bytes+header+int64(len(key))
}

// Doubted returns the keys that have been deleted or doubted.
func (c *Changes) Doubted() []string { return c.deleted }

// Touch counts a key as changed, if the index has it.
func (c *Changes) Touch(key string) {
	if id := c.index.Find(types.Bytes(key)); id >= 0 {
		c.note(id, false)
	}
}

// Touch counts a key as changed, where time has done that and no row.
func (x *Index) Touch(id int32) {
	if x.changes != nil {
		x.changes.note(id, false)
	}
}

// Replaced yields the keys that have changed since they were saved, and are still there.
func (c *Changes) Replaced(yield func(key string) bool) {
	for id := range c.index.Changed() {
		if c.marks[id]&isNew == 0 && !yield(c.index.Key(id)) {
			return
		}
	}
}

// Len returns about the number of changed keys.
func (c *Changes) Len() int { return len(c.changed) }

// Reset takes all keys as saved.
func (c *Changes) Reset() {
	for _, id := range c.changed {
		c.marks[id] = 0
	}
	c.changed, c.deleted, c.arena, c.bytes, c.index.recent = c.changed[:0], nil, types.Arena{}, 0, 0
}

// Bytes returns the memory held.
func (c *Changes) Bytes() int64 { return SizeOf(c.marks) + SizeOf(c.changed) + c.bytes }

// Changed yields the ids of the keys that have changed, for an index that is watched.
func (x *Index) Changed() iter.Seq[int32] {
	return func(yield func(int32) bool) {
		_ = slices.ContainsFunc(x.changes.changed, func(id int32) bool { return x.words[id] != noWord && !yield(id) })
	}
}
