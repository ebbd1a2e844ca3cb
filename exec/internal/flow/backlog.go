package flow

import (
	"encoding/binary"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// backlog is a queue of batches, packed into bytes. It takes a fraction of the room of their columns,
// grows without a copy, and keeps alive no text but its own.
//
// A batch is a byte of flags, and then for each row the steps in time and in origin from the row before,
// its weight, its record and its values. What the flags deny is left out.
type backlog struct {
	batches state.Queue
	rows    int
}

const (
	hasOrigins = 1 << iota
	hasWeights
	hasRaw
)

// longestEntry is where a batch is cut, since long entries would leave much of the queue's chunks empty.
const longestEntry = 16 << 10

// push adds a copy of b. It takes a buffer to work in, and returns it.
func (l *backlog) push(b *vector.Batch, buf []byte) []byte {
	flags := min(len(b.Origins), 1)*hasOrigins | min(len(b.Weights), 1)*hasWeights | min(len(b.Raw), 1)*hasRaw
	buf = append(buf[:0], byte(flags))
	first := b.Times[0]
	time, origin := first, vector.Origin(0)
	for i := range b.Len() {
		if len(buf) > longestEntry {
			l.batches.Push(first, buf)
			buf, first, origin = buf[:1], time, 0
		}
		buf, time = binary.AppendVarint(buf, b.Times[i]-time), b.Times[i]
		if flags&hasOrigins != 0 {
			buf, origin = binary.AppendVarint(buf, int64(b.Origins[i]-origin)), b.Origins[i]
		}
		if flags&hasWeights != 0 {
			buf = binary.AppendVarint(buf, b.Weights[i])
		}
		if flags&hasRaw != 0 {
			buf = state.PackValue(buf, types.KindText, types.Value{S: b.Raw[i]})
		}
		buf = state.AppendFrom(buf, b.Columns, i)
	}
	l.batches.Push(first, buf)
	l.rows += b.Len()
	return buf
}

// pop moves the first rows, at least one, to the end of b.
func (l *backlog) pop(b *vector.Batch) {
	time, origin := l.batches.Time(), vector.Origin(0)
	rest := l.batches.Pop()
	flags, rest := rest[0], rest[1:]
	number := func() int64 {
		n, size := binary.Varint(types.Bytes(rest))
		rest = rest[size:]
		return n
	}
	for ; rest != ""; l.rows-- {
		weight, raw := int64(1), types.Value{}
		if time += number(); flags&hasOrigins != 0 {
			origin += vector.Origin(number())
		}
		if flags&hasWeights != 0 {
			weight = number()
		}
		if flags&hasRaw != 0 {
			raw, rest = state.DecodeValue(rest, types.KindText)
		}
		rest = state.DecodeInto(rest, b.Columns)
		b.Commit(time, weight, origin)
		b.SetLastRaw(raw.S)
	}
}

// frozen returns a copy that can be emptied while l goes on, until release is called.
func (l *backlog) frozen() (_ backlog, release func()) {
	batches, release := l.batches.Frozen()
	return backlog{batches, l.rows}, release
}
