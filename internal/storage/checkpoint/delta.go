package checkpoint

import (
	"encoding/binary"
	"math"

	"github.com/streamsql/streamsql/internal/storage/spill"
)

// Delta gathers what has changed in an Archive's keys, as the entries of its next segment. It may be told
// of a key in several turns, of which the last counts. It is for one goroutine at a time.
type Delta struct {
	sorter   *spill.Sorter
	turn     uint32
	expires  int64
	replaced int

	add    func(Addition) // nil before the last turn
	pieces int            // of that turn, so far

	key, value []byte // of the entry that is being made
}

const turnSize = 4

// NewDelta returns an empty one, which sorts within a part of a room's memory.
func (a *Archive) NewDelta(memory *spill.Room) *Delta {
	return &Delta{sorter: a.files.room.NewSorterWithin(memory), expires: math.MinInt64}
}

// Begin starts a turn, whose rows mean nothing after some time.
func (d *Delta) Begin(expires int64) {
	d.flush()
	d.turn, d.expires = d.turn+1, max(d.expires, expires)
}

// BeginLast is Begin for the turn that is stored, which Finish ends. Its entries are added in pieces as they are sorted, with no file between.
func (d *Delta) BeginLast(expires int64, add func(Addition)) {
	d.flush()
	d.add = add
	d.addPiece()
	d.Begin(expires)
	d.pieces = 0
}

// Replace says that a key has only the rows that this turn gives it, if any. Each key starts with a spill.Key.
func (d *Delta) Replace(key []byte) {
	d.open(key)
	d.replaced++
}

// Add gives a key a row of the part at some place.
func (d *Delta) Add(key []byte, part int, row string) {
	const longestValue = 16 << 10
	if len(d.key) == 0 || string(d.key[:len(d.key)-turnSize]) != string(key) || len(d.value) > longestValue {
		d.open(key)
	}
	d.value = AppendCellRow(d.value, part, row)
}

func (d *Delta) open(key []byte) {
	d.flush()
	d.key = binary.BigEndian.AppendUint32(append(d.key, key...), ^d.turn)
}

func (d *Delta) flush() {
	if len(d.key) > 0 {
		if d.add != nil && d.sorter.IsFull(len(d.key)+len(d.value)) {
			d.addPiece()
		}
		d.sorter.Add(d.key, d.value)
		d.key, d.value = d.key[:0], d.value[:0]
	}
}

// Rest lets go of its memory until the next turn.
func (d *Delta) Rest() {
	d.flush()
	d.sorter.Shrink()
}

// Close is for one that will not be stored. It may be nil.
func (d *Delta) Close() {
	if d != nil {
		d.sorter.Close()
	}
}

// Finish adds what is left.
func (d *Delta) Finish() {
	d.flush()
	d.addPiece()
}

func (d *Delta) addPiece() {
	if d.sorter.Len() > 0 {
		d.add(Addition{d.entries, d.sorter.Len(), d.replaced, d.pieces > 0, func() int64 { return d.expires }})
		d.pieces, d.replaced = d.pieces+1, 0
	}
}

// entries yields those of each key's last turn. An empty one is left only for a key that has no other.
func (d *Delta) entries(yield func(key, value string) bool) {
	var last, lastTurn string
	isOwed := false
	for sorted, value := range d.sorter.Empty {
		key, turn := sorted[:len(sorted)-turnSize], sorted[len(sorted)-turnSize:]
		if key != last {
			if isOwed && !yield(last, "") {
				return
			}
			last, lastTurn, isOwed = key, turn, true
		}
		if turn == lastTurn && value != "" {
			if isOwed = false; !yield(key, value) {
				return
			}
		}
	}
	_ = isOwed && yield(last, "")
}
