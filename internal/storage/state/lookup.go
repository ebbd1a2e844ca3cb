package state

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/streamsql/streamsql/internal/data/vector"
)

// Lookup finds the keys of a batch in an Index. It hashes them all first, and guesses their ids from the places where they
// belong, with hardly a branch. So the waits for memory overlap in place of following each other.
// It holds nothing beyond the current batch.
type Lookup struct {
	// Sorts says that the keys are as AppendValue encodes them, and not as AppendFrom does.
	Sorts bool

	index   *Index
	columns []vector.Vector
	// By row.
	words   []uint64
	spans   []keySpan // of a long key
	guesses []int32   // right if the index has the row's word there

	bytes []byte
	short [8]byte
}

type keySpan struct{ start, end int }

// Begin starts on the rows of a batch, whose keys are the given columns. The index may change meanwhile.
func (l *Lookup) Begin(x *Index, b *vector.Batch, columns []int) {
	x.ensureSalt()
	l.index, l.columns, l.bytes = x, l.columns[:0], l.bytes[:0]
	for _, c := range columns {
		l.columns = append(l.columns, b.Columns[c])
	}
	rows := b.Len()
	l.words, l.spans, l.guesses = slices.Grow(l.words[:0], rows)[:rows], slices.Grow(l.spans[:0], rows)[:rows], slices.Grow(l.guesses[:0], rows)[:rows]
	if !l.packIntegers() {
		l.encode()
	}
	l.guess()
	for i := 0; x.changes != nil && i < rows; i++ {
		if id := l.guesses[i]; id >= 0 && x.words[id] == l.words[i] {
			x.changes.note(id, false)
		}
	}
}

// packIntegers sets the words without the keys' bytes, if all are short and made of integers.
func (l *Lookup) packIntegers() bool {
	if slices.ContainsFunc(l.columns, func(v vector.Vector) bool { return len(v.Nulls) > 0 || !v.Kind.SortsAsInt() }) {
		return false
	}
	words := l.words
	clear(words)
	for _, v := range l.columns {
		for i, n := range v.Ints[:len(words)] {
			tag, size := tagOf(n)
			before := words[i] >> 56
			if before+uint64(size) >= longestShort {
				return false
			}
			encoded := uint64(tag) | bits.ReverseBytes64(uint64(n)<<8<<((56-8*size)&63))<<8
			words[i] += encoded<<(8*before&63) + uint64(size+1)<<56
		}
	}
	return true
}

func (l *Lookup) encode() {
	var span keySpan
	var word uint64
	for i := range l.words {
		// Only a long key is worth the test, which is hard to predict.
		if !isLong(word) || !vector.SameRows(l.columns, i-1, i) {
			l.appendKey(i)
			span = keySpan{span.end, len(l.bytes)}
			word = l.index.wordOf(l.bytes[span.start:])
		}
		l.words[i], l.spans[i] = word, span
	}
}

func (l *Lookup) appendKey(row int) {
	if !l.Sorts {
		l.bytes = AppendFrom(l.bytes, l.columns, row)
		return
	}
	for c := range l.columns {
		l.bytes = AppendValue(l.bytes, l.columns[c].Kind, l.columns[c].At(row))
	}
}

func (l *Lookup) guess() {
	x, words, guesses := l.index, l.words, l.guesses[:len(l.words)]
	slots := x.slots.slots.Flat
	if len(slots) == 0 {
		for i := range guesses {
			guesses[i] = -1
		}
		return
	}
	mask := uint32(len(slots) - 1)
	for i, word := range words {
		hash := x.hash(word)
		slot, second := slots[hash&mask], slots[(hash+1)&mask]
		if uint32(slot>>32) != hash {
			slot = second
		}
		id := int32(slot) - 1
		if uint32(slot>>32) != hash {
			id = -1
		}
		guesses[i] = id
	}
	for i := 0; i < len(words) && len(l.bytes) > 0; i++ {
		if id := guesses[i]; id < 0 || !isLong(words[i]) {
		} else if i > 0 && l.spans[i] == l.spans[i-1] {
			guesses[i] = guesses[i-1]
		} else if x.words[id] != words[i] || x.keys.Get(id) != string(l.key(i)) {
			guesses[i] = -1
		}
	}
}

func (l *Lookup) key(row int) []byte {
	if word := l.words[row]; !isLong(word) {
		binary.LittleEndian.PutUint64(l.short[:], word)
		return l.short[:word>>56]
	}
	return l.bytes[l.spans[row].start:l.spans[row].end]
}

// Insert is Index.Insert for the key of a row.
func (l *Lookup) Insert(row int) (id int32, added bool) {
	if id = l.guesses[row]; id >= 0 && l.index.words[id] == l.words[row] {
		return id, false
	}
	return l.index.insert(l.key(row), l.words[row])
}

// Find is Index.Find for the key of a row, which counts as changed.
func (l *Lookup) Find(row int) int32 {
	if id := l.guesses[row]; id >= 0 && l.index.words[id] == l.words[row] {
		return id
	}
	id := l.index.find(l.key(row), l.words[row])
	if id >= 0 {
		l.index.Touch(id)
	}
	return id
}

// Foresee is Begin for a caller that goes on by rows, through the Index itself. If that is too large for the cache, it fetches what
// they will need, and returns a guess at each row's id, or -1, for the caller to do likewise.
func (l *Lookup) Foresee(x *Index, b *vector.Batch, columns []int) (guesses []int32) {
	const leastRows = 8
	if !x.OutgrowsCache() || b.Len() < leastRows {
		return nil
	}
	l.Begin(x, b, columns)
	for i, id := range l.guesses {
		if id >= 0 && x.words[id] != l.words[i] {
			l.guesses[i] = -1
		}
	}
	return l.guesses
}

// Fetch brings the elements of a slice at some ids into the cache. It replaces each id by what next reads from its element.
func Fetch[T any](ids []int32, elements []T, next func(*T) int32) {
	for i, id := range ids {
		if uint(id) < uint(len(elements)) {
			ids[i] = next(&elements[id])
		} else {
			ids[i] = -1
		}
	}
}
