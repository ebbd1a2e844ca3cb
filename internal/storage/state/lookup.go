package state

import "github.com/streamsql/streamsql/internal/data/vector"

// Lookup finds the keys of a batch in an Index. It encodes and hashes them all first, and reads
// the places where they belong, so that the waits for memory overlap in place of following each other.
// It holds nothing beyond the current batch.
type Lookup struct {
	index   *Index
	columns []vector.Vector
	bytes   []byte
	keys    []readyKey
	sum     uint64 // of what was read ahead, or the compiler would drop the reading
}

type readyKey struct {
	word       uint64
	start, end int
}

// Begin starts on the rows of a batch, whose keys are the given columns as AppendFrom
// encodes them. The index may change meanwhile.
func (l *Lookup) Begin(x *Index, b *vector.Batch, columns []int) {
	x.ensureSalt()
	l.index, l.columns = x, l.columns[:0]
	for _, c := range columns {
		l.columns = append(l.columns, b.Columns[c])
	}
	bytes, keys := l.bytes[:0], l.keys[:0]
	var key readyKey
	for i := range b.Len() {
		// Only a long key is worth the test, which is hard to predict.
		if key.end-key.start <= longestShort || !vector.SameRows(l.columns, i-1, i) {
			bytes = AppendFrom(bytes, l.columns, i)
			key = readyKey{start: key.end, end: len(bytes)}
		}
		keys = append(keys, key)
	}
	for i := range keys {
		if key := &keys[i]; i > 0 && key.start == keys[i-1].start {
			key.word = keys[i-1].word
		} else {
			key.word = x.wordOf(bytes[key.start:key.end])
		}
	}
	l.bytes, l.keys = bytes, keys
	l.readAhead()
}

func (l *Lookup) readAhead() {
	x, sum := l.index, uint64(0)
	slots := x.slots.slots
	const cached = 1 << 13 // slots that are close at hand anyway
	if len(slots) <= cached {
		return
	}
	for i := range l.keys {
		slot := slots[x.hash(l.keys[i].word)&uint32(len(slots)-1)]
		sum += x.words[max(int32(slot), 1)-1]
	}
	l.sum = sum
}

// Insert is Index.Insert for the key of a row.
func (l *Lookup) Insert(row int) (id int32, added bool) {
	key := &l.keys[row]
	return l.index.insert(l.bytes[key.start:key.end], key.word)
}
