package source

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/base/memory"
	"github.com/streamsql/streamsql/internal/contract/tables"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/spill"
	"github.com/streamsql/streamsql/internal/storage/state"
	"github.com/streamsql/streamsql/uda"
)

// View keeps the rows of a materialized view. Whoever holds its lock sees them as they are at some place in its hub. That lock
// comes before the intake's mutex.
type View struct {
	sync.Mutex
	contents
	hub *Hub

	rowCount, byteCount, excused, diskBytes atomic.Int64
}

// contents is the rows of a view: each has its columns, and those of a stream then their instant.
type contents struct {
	Rows    tables.Rows
	stream  *plan.Stream
	latest  int64 // the time of the last change
	lost    int64 // rows before this time may have expired
	horizon horizon
	row     []types.Value
}

func newView(h *Hub) *View { return &View{contents: newContents(h.intake.NewRoom(), h.Stream), hub: h} }

func newContents(room *spill.Room, stream *plan.Stream) contents {
	columns := stream.Fields[stream.FirstShown:]
	if !stream.Changelog {
		columns = append(slices.Clip(columns), types.Column{Type: types.Int})
	}
	return contents{Rows: uda.NewRows(room, columns), stream: stream, latest: plan.MinTime, lost: plan.MinTime, horizon: horizonAt(plan.MinTime), row: make([]types.Value, len(stream.Fields)+1)}
}

// apply takes rows that have the stream's fields.
func (c *contents) apply(b *vector.Batch) {
	for i, time := range b.Times {
		b.Load(i, c.row[:len(b.Columns)])
		switch c.row[len(b.Columns)], c.latest = (types.Value{N: time}), max(c.latest, time); {
		case !c.stream.Changelog:
			c.Rows.Add(c.row)
			c.horizon.hear(c.stream, time)
		case weightOf(c.row[0].S) > 0:
			c.Rows.Add(c.row[1:len(b.Columns)])
		default:
			c.Rows.Remove(c.row[1:len(b.Columns)])
		}
	}
}

// expire drops the rows that time has passed. A view cannot hide any, so a leap that would empty a large one waits until it is sure.
func (c *contents) expire(progress int64) {
	const large = 100
	if c.stream.Changelog || c.stream.Retain == plan.Forever {
		return
	}
	c.horizon.advance(c.stream, progress)
	before, surely := c.horizon.expiry(c.stream, progress)
	if c.Rows.Len() > large && before > c.horizon.sure {
		before = surely
	}
	var strays [][]types.Value // go to the back, where they keep no other row from expiring
	c.Rows.RemoveOldest(func(row []types.Value) bool {
		time := row[len(row)-1].N
		if time < before {
			c.lost = max(c.lost, time+1)
		} else if len(strays) < large && expiryOf(c.stream, time) > c.horizon.now {
			strays = append(strays, slices.Clone(row))
			return true
		}
		return time < before
	})
	for _, row := range strays {
		c.Rows.Add(row)
	}
}

// all returns the rows with the stream's fields. Those of a relation are insertions, at no time before the given one.
func (c *contents) all(time int64) *vector.Batch {
	b := vector.NewBatch(plan.Map(c.stream.Fields, func(field types.Column) types.Kind { return field.Type.Kind }))
	for row := range c.Rows.All() {
		if c.stream.Changelog {
			b.Append(append(append(c.row[:0], types.Value{S: "+"}), row...), max(time, c.latest), 1, 0)
		} else {
			b.Append(row, row[len(row)-1].N, 1, 0)
		}
	}
	return b
}

// count notes the view's size for those who do not wait for its lock.
func (v *View) count() {
	v.rowCount.Store(int64(v.Rows.Len()))
	v.byteCount.Store(v.Rows.Bytes())
	v.excused.Store(v.Rows.Excused())
	v.diskBytes.Store(v.Rows.DiskBytes())
}

// renew empties the view, and returns what it had, whose rows the caller must close.
func (v *View) renew(stream *plan.Stream) (old contents) {
	old, v.contents = v.contents, newContents(v.hub.intake.NewRoom(), stream)
	v.latest, v.lost = old.latest, old.lost
	return old
}

func (v *View) restore(from checkpoint.Scope) {
	v.Lock()
	defer v.Unlock()
	v.Rows.Restore(from)
	v.count()
}

// CheckCopy aborts if a copy of the view's rows would not fit in memory. The purpose follows "to".
func (v *View) CheckCopy(pos diag.Pos, purpose, mend string) {
	spilled := v.diskBytes.Load()
	if _, fits := v.hub.account.Fits(spilled); !fits {
		diag.Must(diag.OutOfMemory.Errorf(pos, "%s has %s on disk, and all of its rows would have to be in memory to %s", v.hub.Bound().Name, memory.Size(spilled), purpose).
			WithHint("%s, or raise the limit with --max-memory", mend))
	}
}

// Bytes returns the memory that the view held lately.
func (v *View) Bytes() int64 { return v.byteCount.Load() }

// All returns a copy of the rows, with the fields of the view's stream, which it returns too.
func (v *View) All() (*vector.Batch, []types.Column) {
	v.Lock()
	defer v.Unlock()
	return v.all(plan.MinTime), v.stream.Fields
}

// Clear frees the rows of a view that can no longer be read.
func (v *View) Clear() {
	v.Lock()
	defer v.Unlock()
	v.renew(v.stream).Rows.Close()
	v.count()
}

// Become gives the view other rows, as from All. The readers of a relation get the difference.
func (v *View) Become(rows *vector.Batch) {
	v.Lock()
	defer v.Unlock()
	old := v.renew(v.stream)
	defer old.Rows.Close()
	v.apply(rows)
	v.count()
	if h := v.hub; v.stream.Changelog && h.HasReaders() {
		defer h.lock()()
		changes := difference(old.all(plan.MinTime), rows, max(h.progress, v.latest))
		if changes.Len() > 0 {
			publisher{h}.Take(0, changes, 0, changes.Len())
			h.wake()
		}
	}
}

// difference returns the changes that lead from some insertions to others.
func difference(from, to *vector.Batch, time int64) *vector.Batch {
	counts := map[string]int64{}
	for sign, b := range map[int64]*vector.Batch{-1: from, 1: to} {
		for i := range b.Len() {
			counts[string(state.AppendFrom(nil, b.Columns[1:], i))] += sign
		}
	}
	changes, rows := vector.NewBatch(plan.Map(to.Columns, func(v vector.Vector) types.Kind { return v.Kind })), slices.Sorted(maps.Keys(counts))
	for _, op := range []string{"-", "+"} {
		for _, row := range rows {
			for range counts[row] * weightOf(op) {
				changes.Columns[0].Append(types.Value{S: op})
				state.DecodeInto(row, changes.Columns[1:])
				changes.Commit(time, 1, 0)
			}
		}
	}
	return changes
}
