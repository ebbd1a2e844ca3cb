package host

import (
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

const positionKind = "host"

// Position is how far a producer has been read.
type Position struct {
	Own  string // as it gave it
	rows int64  // so that messages go on numbering them
}

func encodePosition(own string, rows int64) string {
	return connector.Position(positionKind, func(w *checkpoint.Writer) { w.Text(own).Int(rows) })
}

// ReadPosition returns the position in a source's marks, which is zero if it has none.
func ReadPosition(e connector.Endpoint, marks []connector.Mark) (p Position, _ error) {
	if len(marks) == 0 {
		return p, nil
	}
	err := connector.ReadPosition(e, marks[0].Position, positionKind, func(r *checkpoint.Reader) { p = Position{r.Text(), connector.ReadCount(r)} })
	return p, err
}

// acknowledge tells the producer of a position that is in a stored checkpoint, unless it knows or has been closed.
func (h *source) acknowledge(marks []connector.Mark) error {
	h.closing.Lock()
	defer h.closing.Unlock()
	stored, err := ReadPosition(h.endpoint, marks)
	if err != nil || h.isClosed || stored.Own == h.acknowledged {
		return err
	}
	h.acknowledged = stored.Own
	return Call(h.endpoint, "source", func() error { return h.producer.Acknowledge(stored.Own) })
}
