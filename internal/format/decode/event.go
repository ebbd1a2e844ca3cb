package decode

import (
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// Event is what a Debezium envelope says about a row besides its values. It follows the sign in the
// field _op, so it goes wherever the row does: through merges, checkpoints and exchanges.
type Event struct {
	Op       byte // c, r, u, d or t
	Removes  bool // the row is the image before; an update that has one gives two rows
	Paired   bool // the row before it is of the same update
	Snapshot Snapshot
	Position Position

	Table     int64  // a hash of its name
	ID        string // a hash of its position and its images; empty if it has no position
	Made      int64  // when the connector made it, in microseconds; 0 if it does not say
	Unchanged []int  // the fields whose values were left out, and are NULL in the row
}

// Snapshot is the place of an event with the op r in its snapshot.
type Snapshot uint8

// The places. Their numbers are in checkpoints.
const (
	WithinSnapshot Snapshot = iota
	FirstOfSnapshot
	LastOfSnapshot
	IncrementalSnapshot
)

// Position is the place of a change in its database's log. The zero Position is unknown.
type Position struct {
	Log       int64    // a hash of the server
	Offset    [3]int64 // MySQL's file, pos and row, or 0, PostgreSQL's lsn and AnyRow
	Committed int64    // source.ts_ms, or 0
}

// AnyRow ends the Offset of a log in which several rows may share a position.
const AnyRow = -1

// Precedes reports whether p is known to come before q. The time guards against offsets that start
// afresh. PostgreSQL sends transactions in the order of their commits, so its offsets rise only among
// the changes that lock each other out.
func (p Position) Precedes(q Position) bool {
	return p.Log != 0 && p.Log == q.Log && p.Committed <= q.Committed && slices.Compare(p.Offset[:], q.Offset[:]) < 0
}

// IsEvent reports whether the text of _op has more than a sign.
func IsEvent(op string) bool { return len(op) > 1 }

// Append appends the text of _op.
func (e *Event) Append(text []byte) []byte {
	sign := byte('+')
	if e.Removes {
		sign = '-'
	}
	text = append(text, sign)
	p := e.Position
	for _, n := range [...]int64{int64(e.Op), types.FromBool(e.Paired).N, int64(e.Snapshot), p.Log, p.Offset[0], p.Offset[1], p.Offset[2], p.Committed, e.Table, e.Made} {
		text = state.AppendInt(text, n)
	}
	text = state.AppendValue(text, types.KindText, types.Value{S: e.ID})
	for _, field := range e.Unchanged {
		text = state.AppendInt(text, int64(field))
	}
	return text
}

// ParseEvent undoes Append. Of a bare sign it gives only Removes.
func ParseEvent(op string) Event {
	e, rest := Event{Removes: op[0] == '-'}, op[1:]
	if rest == "" {
		return e
	}
	next := func() (n int64) {
		n, rest = state.DecodeInt(rest)
		return n
	}
	e.Op, e.Paired, e.Snapshot = byte(next()), next() != 0, Snapshot(next())
	e.Position = Position{next(), [3]int64{next(), next(), next()}, next()}
	e.Table, e.Made = next(), next()
	id, rest := state.DecodeValue(rest, types.KindText)
	for e.ID = id.S; rest != ""; {
		e.Unchanged = append(e.Unchanged, int(next()))
	}
	return e
}
