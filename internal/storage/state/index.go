package state

import (
	"encoding/binary"
	"hash/maphash"
	"iter"

	"github.com/streamsql/streamsql/internal/base/invariants"
)

// Index gives each distinct key an id. Ids depend only on the order of calls, never on hashes.
type Index struct {
	audits invariants.Pacer
	keys   Heap
	words  []uint64 // by id: see wordOf
	slots  Slots
	seed   maphash.Seed
	salt   uint64 // 0 until the first key

	recent int32 // the id that Insert last found, plus 1: a hot key, or the only one, needs no hashing

	changes *Changes // may be nil
}

// A short key fits a word together with its length, and is hashed and compared as that.
const longestShort = 7

// noWord is that of an id which is not in use.
const noWord = 0xfe << 56

func isLong(word uint64) bool { return word>>56 > longestShort }

// wordOf returns all of a short key, and the hash of a long one with a length that no short one has.
func (x *Index) wordOf(key []byte) uint64 {
	var word uint64
	switch size := uint(len(key)); {
	case size > longestShort:
		return maphash.Bytes(x.seed, key) | 0xff<<56
	case cap(key) >= 8:
		word = binary.LittleEndian.Uint64(key[:8]) & (1<<(8*size) - 1)
	default:
		for i, b := range key {
			word |= uint64(b) << (8 * i)
		}
	}
	return word | uint64(len(key))<<56
}

// Scramble is the finalizer of SplitMix64: a permutation in which each bit depends on all others.
func Scramble(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// hash is salted afresh for each run, so that no input can be made to collide.
func (x *Index) hash(word uint64) uint32 { return uint32(Scramble(word + x.salt)) }

// Find returns the id of key, or -1.
func (x *Index) Find(key []byte) int32 {
	if x.salt == 0 {
		return -1
	}
	return x.find(key, x.wordOf(key))
}

func (x *Index) find(key []byte, word uint64) int32 {
	for probe := x.slots.Probe(x.hash(word)); ; {
		id := x.slots.Next(&probe)
		if id < 0 || x.words[id] == word && (len(key) <= longestShort || x.keys.Get(id) == string(key)) {
			return id
		}
	}
}

// Insert returns the id of key, and whether it had to be added.
func (x *Index) Insert(key []byte) (id int32, added bool) {
	if len(key) == 0 && x.recent > 0 && x.words[x.recent-1] == 0 || len(key) > longestShort && x.recent > 0 && x.keys.Get(x.recent-1) == string(key) {
		return x.recent - 1, false
	}
	x.ensureSalt()
	return x.insert(key, x.wordOf(key))
}

func (x *Index) ensureSalt() {
	if x.salt == 0 {
		x.seed = maphash.MakeSeed()
		x.salt = maphash.String(x.seed, "salt") | 1
	}
}

func (x *Index) insert(key []byte, word uint64) (id int32, added bool) {
	if id = x.find(key, word); id < 0 {
		id, added = x.keys.Put(key), true
		x.words = Extend(x.words, id)
		x.words[id] = word
		x.slots.Add(x.hash(word), id)
		if invariants.Enabled {
			x.audit()
		}
	}
	if x.recent = id + 1; x.changes != nil {
		x.changes.note(id, added)
	}
	return id, added
}

// Key returns the key of an id.
func (x *Index) Key(id int32) string { return x.keys.Get(id) }

// Delete forgets a key, and lets its id be reused.
func (x *Index) Delete(id int32) {
	if x.changes != nil {
		x.changes.noteDeleted(id)
	}
	x.slots.Remove(x.hash(x.words[id]), id)
	x.keys.Free(id)
	x.words[id], x.recent = noWord, 0
	if invariants.Enabled {
		x.audit()
	}
}

// Len returns the number of keys.
func (x *Index) Len() int { return x.keys.Len() }

// OutgrowsCache reports whether finding a key is likely to wait for memory.
func (x *Index) OutgrowsCache() bool { return x.slots.count >= 1<<14 }

// All yields the ids in use, ascending. The loop may delete them.
func (x *Index) All() iter.Seq[int32] { return x.keys.All() }

// Bytes returns the memory held.
func (x *Index) Bytes() int64 { return x.keys.Bytes() + SizeOf(x.words) + x.slots.Bytes() }

// Bag counts the copies of each distinct row.
type Bag struct {
	rows   Index
	counts []int64
}

// Add adds weight copies of row and returns its id and new count. At zero the row is forgotten.
func (b *Bag) Add(row []byte, weight int64) (id int32, count int64) {
	id, _ = b.rows.Insert(row)
	b.counts = Extend(b.counts, id)
	b.counts[id] += weight
	if b.counts[id] == 0 {
		b.rows.Delete(id)
	}
	return id, b.counts[id]
}

// Count returns the number of copies of row.
func (b *Bag) Count(row []byte) int64 {
	if id := b.rows.Find(row); id >= 0 {
		return b.counts[id]
	}
	return 0
}

// Len returns the number of distinct rows.
func (b *Bag) Len() int { return b.rows.Len() }

// All yields each row with its count, in no useful order.
func (b *Bag) All() iter.Seq2[string, int64] {
	return func(yield func(string, int64) bool) {
		for id := range b.rows.All() {
			if !yield(b.rows.Key(id), b.counts[id]) {
				return
			}
		}
	}
}

// Bytes returns the memory held.
func (b *Bag) Bytes() int64 { return b.rows.Bytes() + SizeOf(b.counts) }
