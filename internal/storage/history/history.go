// Package history keeps the recent rows of a stream, in the order that they came in.
//
// Rows are added in memory, where the log covers them, and each checkpoint moves them to files. A file holds nothing
// but rows: the checkpoint lists its extents, with their columns and their checksums.
package history

import (
	"math"
	"slices"
	"sort"
	"sync"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// extentSize is about the most that is read at once.
const extentSize = 256 << 10

// mostStraddling is how many extents can be kept for a row that is far ahead, and not keep the later ones too.
const mostStraddling = 64

// History is the rows of one stream. Any goroutine may use it.
type History struct {
	mutex   sync.Mutex
	extents []extent
	end     int64 // the number of the next row
	expired int64 // rows before this time have, for good
	cutoff  int64 // those before this time are not read
	lost    int64 // there is none before this time that is missing
	cursors map[*Cursor]struct{}
	unsaved int64 // bytes

	files *Files
	file  int64 // that is being added to, or 0
	size  int64 // of that
}

// extent is a run of rows, each of which is its time and then its values.
type extent struct {
	first, rows      int64
	earliest, latest int64
	columns          []types.Column
	data             []byte // until it is in a file; only ever appended to
	isSealed         bool

	file, offset, size int64
	sum                uint32
}

// New returns a history with no rows, of a stream that has had none since some time. Without files, it stays in memory.
func New(files *Files, since int64) *History {
	return &History{files: files, expired: math.MinInt64, cutoff: math.MinInt64, lost: since, cursors: map[*Cursor]struct{}{}}
}

// Append adds some rows of a batch that has the given columns.
func (h *History) Append(columns []types.Column, b *vector.Batch, start, end int) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for start < end {
		last := len(h.extents) - 1
		if last < 0 || h.extents[last].isSealed || h.extents[last].first+h.extents[last].rows < h.end || len(h.extents[last].data) >= extentSize || !slices.Equal(h.extents[last].columns, columns) {
			h.extents, last = append(h.extents, extent{first: h.end, earliest: math.MaxInt64, latest: math.MinInt64, columns: columns}), last+1
		}
		e := &h.extents[last]
		for h.unsaved -= int64(len(e.data)); start < end && len(e.data) < extentSize; start++ {
			e.data = state.AppendFrom(state.AppendInt(e.data, b.Times[start]), b.Columns, start)
			e.rows, e.earliest, e.latest, h.end = e.rows+1, min(e.earliest, b.Times[start]), max(e.latest, b.Times[start]), h.end+1
		}
		h.unsaved += int64(len(e.data))
	}
}

// Expire hides the rows before one time until it is called again, and forgets those before another. Older cursors still read both.
func (h *History) Expire(hidden, forgotten int64) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.expired = max(h.expired, forgotten)
	h.cutoff = max(h.expired, hidden)
	for i := 0; i < min(len(h.extents), mostStraddling) && h.extents[i].earliest < h.expired; {
		e := &h.extents[i]
		if e.latest >= h.expired {
			i++
			continue
		}
		for c := range h.cursors {
			if c.next < e.first+e.rows {
				return
			}
		}
		h.lost, h.unsaved = max(h.lost, e.latest+1), h.unsaved-int64(len(e.data))
		copy(h.extents[1:], h.extents[:i])
		h.extents[0], h.extents = extent{}, h.extents[1:]
	}
}

// WholeSince returns the time from which no row is missing, which is the least of all if none is.
func (h *History) WholeSince() int64 {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if slices.ContainsFunc(h.extents, func(e extent) bool { return e.earliest < h.cutoff }) {
		return max(h.lost, h.cutoff)
	}
	return h.lost
}

// Unsaved returns the bytes that are in memory.
func (h *History) Unsaved() int64 {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.unsaved
}

// Size returns how much is held, which includes expired rows that lie among others.
func (h *History) Size() (rows, bytes int64) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for _, e := range h.extents {
		rows, bytes = rows+e.rows, bytes+max(e.size, int64(len(e.data)))
	}
	return rows, bytes
}

// Cursor reads the rows that had not expired when it was made, and all later ones. It is for one goroutine.
type Cursor struct {
	history           *History
	next, end, cutoff int64
	floors            []floor
}

// floor is the earliest time of the rows from some number on, up to where that was last worked out.
type floor struct{ first, time int64 }

// Read returns a cursor at the first row. With once, it ends at the present last one.
func (h *History) Read(once bool) *Cursor {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	c := &Cursor{history: h, next: h.end, end: math.MaxInt64, cutoff: h.cutoff}
	if len(h.extents) > 0 {
		c.next = h.extents[0].first
	}
	if once {
		c.end = h.end
	}
	h.cursors[c] = struct{}{}
	return c
}

// IsDone reports whether the cursor has read all that there is for it.
func (c *Cursor) IsDone() bool {
	c.history.mutex.Lock()
	defer c.history.mutex.Unlock()
	h := c.history
	at := h.extentOf(c.next)
	return at == len(h.extents) || max(c.next, h.extents[at].first) >= c.end
}

// extentOf returns the place of the first extent that has a row, or any later one.
func (h *History) extentOf(row int64) int {
	return sort.Search(len(h.extents), func(i int) bool { return h.extents[i].first+h.extents[i].rows > row })
}

// Next returns more rows, unless IsDone, with their columns and a time that none of those after them is before so far.
func (c *Cursor) Next() (rows *vector.Batch, columns []types.Column, later int64, err error) {
	e, later := c.locate()
	if e.data == nil {
		if e.data, err = c.history.files.read(e); err != nil {
			return nil, nil, 0, err
		}
	}
	kinds := make([]types.Kind, len(e.columns))
	for i, column := range e.columns {
		kinds[i] = column.Type.Kind
	}
	rows = vector.NewBatch(kinds)
	end := min(c.end, e.first+e.rows)
	for number, rest := e.first, types.View(e.data); number < end; number++ {
		var time int64
		time, rest = state.DecodeInt(rest)
		rest = state.DecodeInto(rest, rows.Columns)
		if rows.Commit(time, 1, 0); number < c.next || time < c.cutoff {
			rows.Truncate(rows.Len() - 1)
		}
	}
	c.history.mutex.Lock()
	defer c.history.mutex.Unlock()
	c.next = end
	return rows, e.columns, later, nil
}

// locate returns the extent that has the next row, and the earliest time of those that follow.
func (c *Cursor) locate() (_ extent, later int64) {
	h := c.history
	h.mutex.Lock()
	defer h.mutex.Unlock()
	at := h.extentOf(c.next)
	e := h.extents[at]
	for len(c.floors) > 0 && c.floors[len(c.floors)-1].first < e.first+e.rows {
		c.floors = c.floors[:len(c.floors)-1]
	}
	later = math.MaxInt64
	if len(c.floors) > 0 {
		return e, c.floors[len(c.floors)-1].time
	}
	for _, next := range slices.Backward(h.extents[at+1:]) {
		later = min(later, next.earliest)
		c.floors = append(c.floors, floor{next.first, later})
	}
	return e, later
}

// Close lets the rows expire that the cursor has not read.
func (c *Cursor) Close() {
	c.history.mutex.Lock()
	defer c.history.mutex.Unlock()
	delete(c.history.cursors, c)
}
