package dataflow

import (
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// A job that keeps state, and whose time stops at the end of its input, pauses there: a later run goes on with what has been
// added. So its last checkpoint is of the moment before it treats the input as ended. What it writes after that is its tail.

// carryPaused passes on what the drivers that have paused have up to the others' horizon.
func (s *scheduler) carryPaused(horizon int64) {
	for _, d := range s.drivers {
		if !d.paused {
			continue
		}
		d.push(min(horizon, d.horizon), s.BatchSize)
		if horizon > d.horizon && d.stream.CarryTo(min(horizon, lastRead(s.drivers, d.stream.Clock))) > d.horizon {
			s.read(d)
			d.push(min(horizon, d.horizon), s.BatchSize)
		}
	}
}

// beginTail follows the pause of the last source, and lets them all end. It reports whether any had paused.
func (s *scheduler) beginTail() bool {
	if !slices.ContainsFunc(s.drivers, func(d *driver) bool { return d.paused }) {
		return false
	}
	s.Recovery.Pause()
	s.inTail = true
	for _, d := range s.drivers {
		d.paused, d.stream.Pauses = false, false
	}
	return true
}

// Tail keeps a sink that cannot be cut back from getting the rows of an earlier run's tail again.
type Tail struct {
	given  map[tailRow]int64 // by that run, and not yet made again
	latest int64             // of their times
	made   map[tailRow]int64 // by this run's tail, once that has begun

	key  []byte
	kept []int32
}

type tailRow struct {
	time   int64
	values string
}

// Begin starts this run's tail.
func (t *Tail) Begin() { t.made = map[tailRow]int64{} }

// without returns the rows that the sink has not had.
func (t *Tail) without(b *vector.Batch) *vector.Batch {
	if t.made == nil && (len(t.given) == 0 || b.Times[0] > t.latest) {
		return b
	}
	t.kept = t.kept[:0]
	for i, time := range b.Times {
		t.key = state.AppendFrom(t.key[:0], b.Columns, i)
		row := tailRow{time, string(t.key)}
		if t.made != nil {
			t.made[row]++
		}
		if t.given[row] == 0 {
			t.kept = append(t.kept, int32(i))
		} else if t.given[row]--; t.given[row] == 0 {
			delete(t.given, row)
		}
	}
	rest := vector.NewBatch(plan.Map(b.Columns, func(v vector.Vector) types.Kind { return v.Kind }))
	rest.AppendRows(b, t.kept)
	return rest
}

// Save writes the rows that the sink has had, and that a run which resumes from here may make again.
func (t *Tail) Save(w *checkpoint.Writer) {
	rows := t.given
	if t.made != nil {
		rows = t.made
	}
	for row, count := range rows {
		w.Int(row.time).Int(count).Text(row.values).End()
	}
}

// Restore undoes Save.
func (t *Tail) Restore(r *checkpoint.Reader) {
	for t.given, t.latest = map[tailRow]int64{}, plan.MinTime; r.Next(); {
		time, count := r.Int(), r.Int()
		t.given[tailRow{time, r.Text()}], t.latest = count, max(t.latest, time)
	}
}
