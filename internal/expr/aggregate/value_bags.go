package aggregate

import (
	"hash/maphash"
	"iter"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// valueBags counts the copies of each value in each group, and gives each such member an id. Unlike
// a state.Bag it can empty one group, and it neither encodes nor stores apart a value of one word.
type valueBags struct {
	groups  perGroup[state.List]
	members perGroup[member] // by id
	ids     state.IDs
	links   state.Links
	slots   state.Slots
	texts   state.Heap
	seed    maphash.Seed
	salt    uint64
}

type member struct {
	n, copies int64
	group     int32
	text      int32 // the id of the value's S in texts, plus 1; 0 if S is empty; -1 for NULL
}

func (b *valueBags) value(id int32) types.Value {
	m := &b.members[id]
	if m.text > 0 {
		return types.Value{N: m.n, S: b.texts.Get(m.text - 1)}
	}
	return types.Value{N: m.n, Null: m.text < 0}
}

// hash is seeded afresh for each run, so that no input can be made to collide.
func (b *valueBags) hash(group int32, value types.Value) uint32 {
	if b.salt == 0 {
		b.seed = maphash.MakeSeed()
		b.salt = maphash.String(b.seed, "salt") | 1
	}
	word := uint64(value.N)
	if value.S != "" {
		word += maphash.String(b.seed, value.S)
	}
	return uint32(state.Scramble(word + b.salt*(uint64(group)+1)))
}

// find returns the id of a member, or -1, and its hash.
func (b *valueBags) find(group int32, value types.Value) (id int32, hash uint32) {
	hash = b.hash(group, value)
	for probe := b.slots.Probe(hash); ; {
		if id = b.slots.Next(&probe); id < 0 || b.members[id].group == group && b.value(id) == value {
			return id, hash
		}
	}
}

// add adds weight copies of a value. It returns the member's id, and a change of 1 if the member is
// new, or -1 if it is gone.
func (b *valueBags) add(group int32, value types.Value, weight int64) (id int32, change int64) {
	id, hash := b.find(group, value)
	if id < 0 {
		id, change = b.insert(group, value, hash), 1
	}
	if b.members[id].copies += weight; b.members[id].copies == 0 {
		b.remove(id, hash)
		change--
	}
	return id, change
}

func (b *valueBags) insert(group int32, value types.Value, hash uint32) int32 {
	id, m := b.ids.New(), member{n: value.N, group: group}
	if value.Null {
		m.text = -1
	} else if value.S != "" {
		m.text = b.texts.Put([]byte(value.S)) + 1
	}
	*b.members.at(id) = m
	b.links.Append(b.groups.at(group), id)
	b.slots.Add(hash, id)
	return id
}

func (b *valueBags) remove(id int32, hash uint32) {
	m := b.members[id]
	if m.text > 0 {
		b.texts.Free(m.text - 1)
	}
	b.slots.Remove(hash, id)
	b.links.Remove(&b.groups[m.group], id)
	b.ids.Free(id)
}

// all yields the ids of a group's members. The loop may remove the one that it is given.
func (b *valueBags) all(group int32) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for id := b.groups.get(group).First(); id >= 0; {
			next := b.links.Next(id)
			if !yield(id) {
				return
			}
			id = next
		}
	}
}

func (b *valueBags) reset(group int32) {
	for id := range b.all(group) {
		b.remove(id, b.hash(group, b.value(id)))
	}
}

func (b *valueBags) bytes() int64 {
	return state.SizeOf(b.groups) + state.SizeOf(b.members) +
		b.ids.Bytes() + b.links.Bytes() + b.slots.Bytes() + b.texts.Bytes()
}
