package flow

import (
	"slices"

	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// pendingErrors holds the changes that failed in the current instant. A row that is inserted and deleted
// within one instant is in no relation, so its failure does not count.
type pendingErrors struct {
	rows  state.Index
	found []pendingError // by id, which is the order of arrival
}

type pendingError struct {
	bad    *BadRow
	weight int64
}

// Drop handles a row that failed at this step and that nothing can take back. If the run does not
// skip it, the outlet lets out what came before and closes without an end, and Drop does not return:
// it unwinds to the operator's Guard.
func (o *Outlet) Drop(bad *BadRow) {
	if o.Reject(bad) {
		return
	}
	o.advance(bad.Time)
	o.closed = true
	o.Fail(bad)
	panic(halted{})
}

type halted struct{}

// Guard returns op, which writes to o, made safe to call after it has failed or ended: it then does nothing.
func (o *Outlet) Guard(op Operator) Operator { return guard{op, o} }

type guard struct {
	op  Operator
	out *Outlet
}

func (g guard) Push(b *vector.Batch) { g.out.Guarded(func() { g.op.Push(b) }) }
func (g guard) Progress(t int64)     { g.out.Guarded(func() { g.op.Progress(t) }) }
func (g guard) End(last int64)       { g.out.Guarded(func() { g.op.End(last) }) }

// Guarded does work of the operator that writes to o, as its Guard would.
func (o *Outlet) Guarded(work func()) {
	if o.closed {
		return
	}
	defer o.Profile.Charge(o.Profile.Charge(&o.Spent))
	defer func() {
		if !o.closed {
			return // Any panic is not Drop's, and keeps its stack.
		}
		if thrown := recover(); thrown != nil && thrown != (halted{}) {
			panic(thrown)
		}
	}()
	work()
}

// DeferError is Drop for a change to a relation, which is judged when its instant is complete.
// The operator must call Settle before it emits a row of a later instant.
func (o *Outlet) DeferError(bad *BadRow, row []byte, weight int64) {
	id, added := o.pendingErrors.rows.Insert(row)
	if added {
		o.pendingErrors.found = append(o.pendingErrors.found, pendingError{bad: bad})
	}
	o.pendingErrors.found[id].weight += weight
}

// HasPendingErrors reports whether any change awaits judgement.
func (o *Outlet) HasPendingErrors() bool { return len(o.pendingErrors.found) > 0 }

// Settle judges the pending errors if their instant is before t.
func (o *Outlet) Settle(t int64) {
	if found := o.pendingErrors.found; len(found) > 0 && found[0].bad.Time < t {
		o.pendingErrors = pendingErrors{}
		var all []*BadRow
		for _, s := range found {
			if s.weight > 0 {
				all = append(all, s.bad)
			}
		}
		o.DropAll(all)
	}
}

// DropAll is Drop for rows that failed together. The one that stops a run does not depend on their order.
func (o *Outlet) DropAll(all []*BadRow) {
	if o.together != nil {
		*o.together = append(*o.together, all...)
		return
	}
	slices.SortFunc(all, Compare)
	for _, bad := range all {
		o.Drop(bad)
	}
}

// Together does some work on one instant, and makes one call of all that it makes of DropAll.
func (o *Outlet) Together(work func()) {
	var all []*BadRow
	o.together = &all
	work()
	o.together = nil
	o.DropAll(all)
}
