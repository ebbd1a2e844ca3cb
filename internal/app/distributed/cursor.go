package distributed

import (
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// cursor is the small part of a key group's state that every call reads and replaces.
type cursor struct {
	layout   string // as in Job
	token    uint64 // is new for each version, also one whose call is undone, so it says whether a cached group is of this one
	through  int64  // the last slot that the operators have had
	revision int64  // counts the timers
	held     int64  // the bytes of parcels that are not used up
	alarm
	sent  string // from the outbox
	sinks []string
}

func (c cursor) encode() []byte {
	return []byte(checkpoint.Row(func(w *checkpoint.Writer) {
		w.Text(c.layout).Int(int64(c.token)).Int(c.through).Int(c.revision).Int(c.held).Bool(c.isSet).Int(c.fire).Int(c.hold).Text(c.sent)
		for _, position := range c.sinks {
			w.Text(position)
		}
	}))
}

func readCursor(data []byte) cursor {
	r := checkpoint.ReadRow(types.View(data))
	c := cursor{layout: r.Text(), token: uint64(r.Int()), through: r.Int(), revision: r.Int(), held: r.Int(), alarm: alarm{r.Bool(), r.Int(), r.Int()}, sent: r.Text()}
	for r.More() {
		c.sinks = append(c.sinks, r.Text())
	}
	return c
}
