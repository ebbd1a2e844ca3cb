package operator

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/contract/tables"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// invoke feeds a stream to aggregates written in SQL, one row at a time, and ends their groups when
// those fall idle or the input ends.
type invoke struct {
	*step
	op     *plan.Invoke
	groups tables.Groups
	count  int32 // without IDLE no group is freed, so they are numbered in the order of appearance
	now    int64

	group int32 // the one being worked on
	first bool

	feed, finish, free func()

	idle     openSessions // with IDLE
	births   []int64      // by group
	born     int64
	restored bool
	due      []int32
}

func (q *query) newInvoke(n *plan.Node, op *plan.Invoke, out *flow.Outlet) kept {
	o := &invoke{step: q.newStep(n, out), op: op, now: plan.MinTime, idle: openSessions{gap: op.Idle}}
	o.groups = o.compiler.Groups(n, o.write)
	o.feed = func() { o.group, o.first = o.groups.Feed() }
	o.finish = func() { o.groups.Finish(o.group) }
	o.free = func() { o.groups.Free(o.group) }
	if q.tagged {
		q.invoke = o
	}
	if !n.Partitioning().Sharded {
		return o
	}
	return q.withTier(n, o)
}

func (o *invoke) Push(b *vector.Batch) {
	for i := 0; i < b.Len(); i++ {
		if o.op.Idle == 0 {
			i = o.groups.Fold(b, i, b.Len())
		}
		if i == b.Len() {
			o.now = b.Times[i-1]
			o.note(b, i-1)
			break
		}
		o.now = b.Times[i]
		o.complete(o.now)
		o.load(b, i)
		switch fault := o.try(o.feed); {
		case fault != nil:
			o.failRow(fault)
			o.try(o.groups.Forget)
		case o.op.Idle > 0:
			o.refresh()
		case o.first:
			if o.count++; o.numbers() {
				o.noteBirth()
			}
		}
	}
}

// numbers reports whether births has the order in which the groups began, because their ids do not.
func (o *invoke) numbers() bool {
	return o.op.Idle > 0 || o.op.Blocking() && (o.query.tagged || o.restored)
}

func (o *invoke) noteBirth() {
	if o.born++; o.query.tagged {
		o.born = int64(o.origin / tagStep)
	}
	o.births = state.Extend(o.births, o.group)
	o.births[o.group] = o.born
}

func (o *invoke) refresh() {
	if o.first {
		o.noteBirth()
	}
	o.idle.extend(o.group, o.first, o.time)
}

func (o *invoke) complete(through int64) {
	for o.op.Idle > 0 && o.idle.first() >= 0 && o.idle.waitsUntil() <= through {
		time := o.idle.waitsUntil()
		o.endIdle(time, time)
	}
}

// endIdle ends the groups that are due by the given time, at another, in the order of their appearance.
func (o *invoke) endIdle(due, at int64) {
	o.due = o.due[:0]
	for group := o.idle.pop(due); group >= 0; group = o.idle.pop(due) {
		o.due = append(o.due, group)
	}
	o.sortByBirth()
	for _, group := range o.due {
		o.terminate(group, at)
		o.try(o.free)
	}
}

func (o *invoke) sortByBirth() {
	slices.SortFunc(o.due, func(a, b int32) int { return cmp.Compare(o.births[a], o.births[b]) })
}

func (o *invoke) terminate(group int32, time int64) {
	o.group = group
	if o.at(time); o.query.tagged {
		o.origin = vector.Origin(o.births[group])*tagStep | noOrigin
	}
	if fault := o.try(o.finish); fault != nil {
		o.fail(fault, o.op.Keys, 1, true)
	}
}

func (o *invoke) Progress(t int64) {
	if o.op.Blocking() || o.op.Idle > 0 {
		t = o.query.LastInstant(t) // The end may yet give rows there.
	}
	o.now = max(o.now, t)
	o.Outlet.Progress(t)
}

func (o *invoke) End(last int64) {
	o.complete(last)
	o.terminateAll()
	o.Outlet.End(last)
}

func (o *invoke) terminateAll() {
	o.endIdle(plan.Forever, max(o.now, o.time))
	o.due = o.due[:0]
	for group := int32(0); o.op.Blocking() && group < o.count; group++ {
		o.due = append(o.due, group)
	}
	if o.restored {
		o.sortByBirth()
	}
	for _, group := range o.due {
		o.terminate(group, o.now)
	}
}

func (o *invoke) layout() layout {
	l := layout{parts: []keyedPart{{name: "groups", input: grouped}}, keys: []plan.Columns{o.op.Keys}, indexes: []*state.Index{o.groups.Keys()}}
	if o.op.Idle > 0 {
		l.endsInOrder, l.parts[0].endOf = true, func(row string) int64 { return checkpoint.ReadRow(lastValues(row)[1]).Int() }
	}
	if o.op.Blocking() || o.op.Idle > 0 {
		l.atEnd = func(int64) { o.terminateAll() }
		l.order = func(_ *keyReader, _ int, row string) []byte { return types.Bytes(lastValues(row)[0]) } // its birth
	}
	return l
}

func (o *invoke) dropKeys() {
	o.groups.FreeAll()
	o.born, o.restored, o.count, o.births, o.due, o.idle = max(o.born, int64(o.count)), true, 0, nil, nil, openSessions{gap: o.op.Idle}
}

func (o *invoke) Bytes() int64 { return o.groups.Bytes() + o.idle.bytes() + state.SizeOf(o.births) }

func (o *invoke) waitsUntil() int64 { return o.idle.waitsUntil() }

func (o *invoke) save(to stateScope) {
	to.saveNumbers(&o.now, &o.time, new(max(o.born, int64(o.count))))
	o.groups.Save(to.Scope, func(group int32, w *checkpoint.Writer) {
		switch {
		case o.op.Idle > 0:
			w.Int(o.births[group]).Int(o.idle.spans[group].end)
		case o.numbers():
			w.Int(o.births[group]).Int(0)
		default:
			w.Int(int64(group) + 1).Int(0)
		}
	})
}

func (o *invoke) restore(from stateScope) {
	from.restoreNumbers(&o.now, &o.time, &o.born)
	o.restored = true
	kinds := o.op.Keys.Kinds()
	o.groups.Restore(from.Scope, func(key string) bool { return from.takesKey(key, kinds) }, func(group int32, r *checkpoint.Reader) {
		o.births = state.Extend(o.births, group)
		if o.births[group] = r.Int(); o.op.Idle == 0 {
			o.count++
		} else {
			o.idle.reopen(group, 0, r.Int())
		}
	})
}
