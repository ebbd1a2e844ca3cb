package operator

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// saveQueue writes a queue's entries, as change tells what each means.
func (s stateScope) saveQueue(name string, queue *state.Queue, change func(time int64, row string) flow.Change) {
	frozen := queue.Frozen()
	s.WriteLater(name, func(w *checkpoint.Writer) {
		for rest := frozen.Frozen(); !rest.Empty(); {
			time := rest.Time()
			change(time, rest.Pop()).Write(w, "").End()
		}
	})
}

func timedRow(time int64, row string) flow.Change {
	return flow.Change{Time: time, Weight: 1, Row: row}
}

func (s stateScope) restoreQueue(name string, queue *state.Queue) {
	var row []byte
	for b := range s.changes(name, 0) {
		row = state.AppendFrom(row[:0], b.Columns, 0)
		queue.Push(b.Times[0], row)
	}
}

func (w *rangeWindow) save(to stateScope)      { to.saveQueue("leaving", &w.held, timedRow) }
func (w *rangeWindow) restore(from stateScope) { from.restoreQueue("leaving", &w.held) }

func (w *slideWindow) save(to stateScope) {
	to.saveNumbers(&w.start, &w.end, &w.due)
	to.saveQueue("rows", &w.held, timedRow)
	to.saveQueue("entering", &w.waiting, func(time int64, entry string) flow.Change {
		origin, row := state.DecodeInt(entry)
		return flow.Change{Time: time, Weight: 1, Origin: vector.Origin(origin), Row: row}
	})
}

func (w *slideWindow) restore(from stateScope) {
	from.restoreNumbers(&w.start, &w.end, &w.due)
	from.restoreQueue("rows", &w.held)
	for b := range from.changes("entering", 0) {
		w.buffer = state.AppendFrom(state.AppendInt(w.buffer[:0], int64(b.Origin(0))), b.Columns, 0)
		w.waiting.Push(b.Times[0], w.buffer)
	}
}

func (t *ticks) save(to stateScope)      { to.saveNumbers(&t.latest, &t.next) }
func (t *ticks) restore(from stateScope) { from.restoreNumbers(&t.latest, &t.next) }

func (l *leaders) save(to stateScope) {
	last := l.end - 1
	to.saveQueue("rows", &l.rows, func(origin int64, row string) flow.Change {
		return flow.Change{Time: last, Weight: 1, Origin: vector.Origin(origin), Row: row}
	})
}

func (l *leaders) restore(from stateScope) {
	for b := range from.changes("rows", 0) {
		l.Push(b)
	}
}

// listRows gives a key's rows, oldest first, each with the number that stands for its time.
func (p *partitions) listRows(key int32, add func(flow.Change), time func(first bool) int64) {
	for row := p.lists[key].First(); row >= 0; row = p.rows.Next(row) {
		add(timedRow(time(row == p.lists[key].First()), p.rows.Get(row)))
	}
}

func (p *partitions) saveRows(to stateScope, time func(key int32) int64) {
	to.saveChanges("rows", p.rows.Len(), func(add func(flow.Change)) {
		for key := range p.keys.All() {
			p.listRows(key, add, func(bool) int64 { return time(key) })
		}
	})
}

func (p *partitions) addSaved(b *vector.Batch) (key, row int32, first bool) {
	p.begin(b)
	return p.add(b, 0)
}

func timeless(int32) int64 { return 0 }

func (w *rowsWindow) save(to stateScope) {
	if w.op.Range == 0 {
		w.saveRows(to, timeless)
		return
	}
	to.saveChanges("rows", w.rows.Len(), func(add func(flow.Change)) {
		for row := w.byAge.First(); row >= 0; row = w.ages.Next(row) {
			add(timedRow(w.expires[row].time, w.rows.Get(row)))
		}
	})
}

func (w *rowsWindow) restore(from stateScope) {
	for b := range from.changes("rows", 0) {
		if key, row, _ := w.addSaved(b); w.op.Range > 0 {
			w.expires = state.Extend(w.expires, row)
			w.expires[row] = expiry{b.Times[0], key}
			w.ages.Append(&w.byAge, row)
		}
	}
}

func (w *lastRows) save(to stateScope) { w.saveRows(to, timeless) }

func (w *lastRows) restore(from stateScope) {
	for b := range from.changes("rows", 0) {
		w.addSaved(b)
	}
}

func (c *counter) save(to stateScope) {
	to.saveNumbers(&c.windows)
	c.saveRows(to, func(key int32) int64 { return c.since[key] })
}

func (c *counter) restore(from stateScope) {
	from.restoreNumbers(&c.windows)
	for b := range from.changes("rows", 0) {
		key, _, _ := c.addSaved(b)
		c.since = state.Extend(c.since, key)
		c.since[key] = b.Times[0]
	}
}

// A session's first row has the time at which it started, and any other that of its latest row.
func (s *sessions) save(to stateScope) {
	to.saveNumbers(&s.windows)
	to.saveChanges("rows", s.rows.Len(), func(add func(flow.Change)) {
		for key := s.open.byEnd.First(); key >= 0; key = s.open.links.Next(key) {
			s.listRows(key, add, func(first bool) int64 {
				if first {
					return s.open.spans[key].start
				}
				return s.open.spans[key].end - s.open.gap
			})
		}
	})
}

func (s *sessions) restore(from stateScope) {
	from.restoreNumbers(&s.windows)
	for b := range from.changes("rows", 0) {
		key, _, first := s.addSaved(b)
		s.open.extend(key, first, b.Times[0])
	}
}

func (d *during) save(to stateScope) {
	to.saveChanges("scheduled", d.scheduled.Len(), func(add func(flow.Change)) {
		for id := range d.scheduled.All() {
			if time, row := state.DecodeInt(d.scheduled.Key(id)); d.changes[id].weight != 0 {
				add(flow.Change{Time: time, Weight: d.changes[id].weight, Origin: d.changes[id].origin, Row: row})
			}
		}
	})
}

func (d *during) restore(from stateScope) {
	for b := range from.changes("scheduled", 0) {
		d.schedule(b.Times[0], b, 0, 1)
	}
}

func (s *stamp) save(to stateScope) {
	to.saveNumbers(&s.end, &s.now, new(types.FromBool(s.open).N))
	to.saveChanges("rows", s.rows.Len(), func(add func(flow.Change)) {
		for row, count := range s.rows.All() {
			add(flow.Change{Weight: count, Row: row})
		}
	})
}

func (s *stamp) restore(from stateScope) {
	var open int64
	from.restoreNumbers(&s.end, &s.now, &open)
	s.open = open != 0
	for b := range from.changes("rows", 0) {
		s.buffer = state.AppendFrom(s.buffer[:0], b.Columns, 0)
		s.rows.Add(s.buffer, b.Weight(0))
	}
}
