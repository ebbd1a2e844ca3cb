package operator

import "github.com/streamsql/streamsql/internal/sql/plan"

// waiter is an operator that may hold rows until time has passed.
type waiter interface {
	// waitsUntil returns an instant whose completion would release some, or plan.Forever. It tells
	// a user what a query waits for, so an exactWaiter leaves out what is unlikely to show.
	waitsUntil() int64
}

// exactWaiter is a waiter that leaves something out, which a key group's watermark must not.
type exactWaiter interface {
	// givesAt returns the earliest time of any row that it would give without further input.
	givesAt() int64
}

func (p *pane) givesAt() int64        { return dueIf(p.keys.Len() > 0, func() int64 { return p.end - 1 }) }
func (l *leaders) givesAt() int64     { return dueIf(!l.rows.Empty(), func() int64 { return l.end - 1 }) }
func (w *rangeWindow) givesAt() int64 { return dueIf(!w.held.Empty(), w.held.Time) }
func (w *slideWindow) givesAt() int64 { return w.due }

func dueIf(holds bool, time func() int64) int64 {
	if holds {
		return time()
	}
	return plan.Forever
}

func (in *instants) waitsUntil() int64 { return dueIf(in.open, func() int64 { return in.now }) }
func (p *pane) waitsUntil() int64 {
	return dueIf(p.keys.Len() > 0, func() int64 { return p.op.Grid.Place(p.end) })
}
func (l *leaders) waitsUntil() int64 {
	return dueIf(!l.rows.Empty(), func() int64 { return l.op.Grid.Place(l.end) })
}
func (s *snapshot) waitsUntil() int64 { return s.next }
func (d *during) waitsUntil() int64   { return dueIf(d.scheduled.Len() > 0, d.timers.Earliest) }
func (w *rangeWindow) waitsUntil() int64 {
	return dueIf(w.length > 1 && !w.held.Empty(), w.held.Time)
}

func (o *net) waitsUntil() int64 {
	return dueIf(o.pending.Len() > 0, func() int64 { return o.pending.Times[0] })
}

func (w *slideWindow) waitsUntil() int64 {
	return dueIf(!w.waiting.Empty(), func() int64 { return w.due })
}

func (t *ticks) waitsUntil() int64 {
	return dueIf(t.next != plan.Forever && t.grid.Start(t.next) <= t.latest, func() int64 { return t.next })
}

func (w *rowsWindow) waitsUntil() int64 {
	return dueIf(!w.byAge.Empty(), func() int64 { return w.expires[w.byAge.First()].time })
}

func (s *sessions) waitsUntil() int64      { return s.open.waitsUntil() }
func (s *sessionGroups) waitsUntil() int64 { return s.open.waitsUntil() }
func (*final) waitsUntil() int64           { return plan.Forever }

func (s *openSessions) waitsUntil() int64 {
	return dueIf(!s.byEnd.Empty(), func() int64 { return s.spans[s.byEnd.First()].end })
}

func (o *invoke) waitsUntil() int64 {
	return dueIf(!o.byUse.Empty(), func() int64 { return o.lives[o.byUse.First()].ends })
}
