package operator

import (
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	accumulate "github.com/streamsql/streamsql/internal/expr/aggregate"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/expr/scalar"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// join is a symmetric hash join: each change is paired with the rows that the other side holds, and
// is then applied to its own. What depends on a row having a match at all, as outer and semi-joins
// do, is settled when the instant is complete.
type join struct {
	*step
	instants
	op        *plan.Join
	first     int // the side whose changes come first within an instant
	sides     [2]*joinSide
	keys      state.Index
	lifetimes lifetimes
	lookup    state.Lookup
	view      vector.Batch

	matches  func() bool // the condition beside the keys; nil if there is none
	columns  plan.Columns
	hasPairs bool // pairs are output
}

func (q *query) newJoin(n *plan.Node, op *plan.Join, out *flow.Outlet) *join {
	j := &join{step: q.newStep(n, out), op: op, lifetimes: newLifetimes(op.Lifetime), hasPairs: op.Kind < plan.SemiJoin}
	j.columns = slices.Concat(n.Inputs[0].Columns, n.Inputs[1].Columns)
	for i, input := range n.Inputs {
		side := &joinSide{input: input, slots: j.scope.Slots(input.Columns), codec: j.scope.Key(input.Columns), removal: input.Removal}
		side.tracked = op.Kind == plan.FullJoin || i == 0 && op.Kind != plan.InnerJoin && !op.Probe
		side.key = j.newJoinKey(op.Keys, i)
		if places := plan.Map(op.Keys, func(key plan.JoinKey) int { return input.Columns.Index(key.Sides[i].Column) }); len(places) > 0 && !slices.Contains(places, -1) {
			side.keyPlaces = places
		}
		if deadline := op.Deadlines[i]; deadline != nil {
			side.deadline = j.deadlineOf(*deadline)
		}
		j.sides[i] = side
	}
	if !j.hasPairs {
		j.sides[1].removal = accumulate.Anyhow // It is kept as a set.
	}
	if op.Probe && !op.Strict {
		j.first = 1
	}
	j.matches, j.close = j.condition(), j.settleMatches
	return j
}

// deadlineOf compiles a deadline. A row whose deadline cannot be computed is kept.
func (j *join) deadlineOf(m plan.Moment) func() int64 {
	var value types.Value
	expr := j.scope.Operand(m.Expr)
	compute := func() { value = expr.Value() }
	return func() int64 {
		if !m.Expr.MayFail {
			value = expr.Value()
		} else if eval.Catch(compute) != nil {
			return plan.Forever
		}
		if value.Null {
			return plan.MinTime
		}
		return plan.Later(value.N, m.Offset)
	}
}

func (j *join) condition() func() bool {
	if len(j.op.On) == 0 {
		return nil
	}
	test := j.scope.Test(j.op.On...)
	if !slices.ContainsFunc(j.op.On, func(e *plan.Expr) bool { return e.MayFail }) {
		return test
	}
	var passes bool
	evaluate := func() { passes = test() }
	return func() bool {
		if fault := j.try(evaluate); fault != nil {
			j.fail(fault, j.columns, j.weight, j.sides[0].input.InsertOnly() && (j.sides[1].input.InsertOnly() || j.op.Probe))
			return false
		}
		return passes
	}
}

func (j *join) Take(input int, b *vector.Batch, start, end int) {
	own := input ^ j.first
	side := j.sides[own]
	for i := start; i < end; i++ {
		if (i-start)%foresight == 0 && side.keyPlaces != nil && j.keys.OutgrowsCache() {
			j.foresee(own, j.view.View(b, i, min(end, i+foresight)))
		}
		if time := b.Times[i]; !j.open || time > j.now {
			j.enter(time)
			j.expire(time)
		}
		j.note(b, i)
		side.loaded = 0
		for c, slot := range side.slots {
			*slot = b.Columns[c].At(i)
		}
		if !side.key.mayFail {
			side.key.compute()
		} else if fault := j.try(side.key.compute); fault != nil {
			j.fail(fault, side.input.Columns, j.weight, side.input.InsertOnly())
			continue
		}
		j.apply(own, j.weight)
	}
}

// foresight is how many rows have their keys and first matches fetched at once.
const foresight = 256

func (j *join) foresee(own int, b *vector.Batch) {
	other, ids := j.sides[1-own], j.lookup.Foresee(&j.keys, b, j.sides[own].keyPlaces)
	state.Fetch(ids, other.lists, func(l *state.List) int32 { return l.First() })
	other.plain.Fetch(ids)
}

// apply handles a change to one side, whose row is in that side's slots.
func (j *join) apply(own int, weight int64) {
	side, other := j.sides[own], j.sides[1-own]
	switch {
	case j.op.Probe && own == 0:
		key := int32(-1)
		if side.key.matches {
			key = j.keys.Find(side.key.bytes)
		}
		if (key < 0 || j.pair(key, other, weight) == 0) && j.op.Kind == plan.LeftJoin {
			j.emitAlone(0, false, weight)
		}
		return
	case !side.key.matches:
		if side.tracked {
			j.emitAlone(own, false, weight)
		}
		return
	}
	deadline := int64(plan.Forever)
	if side.deadline != nil {
		deadline = side.deadline()
	}
	// The other side's rows of this instant have all come, so a row that ends with it need not be kept.
	if deadline <= j.now && own != j.first && j.op.Kind == plan.InnerJoin && !j.op.Probe && side.input.InsertOnly() {
		if key := j.keys.Find(side.key.bytes); key >= 0 {
			j.pair(key, other, weight)
		}
		return
	}
	key := j.insertKey(side.key.bytes, j.now)
	id := side.apply(key, weight, deadline)
	if count := side.rows[id].count; own == 1 && !j.hasPairs {
		weight = min(count, 1) - min(count-weight, 1)
	}
	if weight != 0 && !j.op.Probe {
		if matches := j.pair(key, other, weight); side.tracked {
			side.marks[id].matches = matches
		}
	}
	if side.tracked {
		side.touch(id)
	} else if side.rows[id].count == 0 {
		side.release(id)
	}
	j.dropIfEmpty(key)
}

func (j *join) insertKey(bytes []byte, now int64) int32 {
	key, added := j.keys.Insert(bytes)
	if added {
		left, right := j.sides[0], j.sides[1]
		left.lists, right.lists = state.Extend(left.lists, key), state.Extend(right.lists, key)
		j.lifetimes.add(key, now)
	}
	return key
}

// pair joins the current row with the other side's rows of its key, and returns how many match.
func (j *join) pair(key int32, other *joinSide, weight int64) (matches int64) {
	for id := other.lists[key].First(); id >= 0; id = other.links.Next(id) {
		count := other.rows[id].count
		if !j.hasPairs && !other.tracked {
			count = 1
		}
		if j.hasPairs || j.matches != nil {
			other.load(id)
		}
		j.weight = j.product(weight, count)
		if j.matches != nil && !j.matches() {
			j.Work(1)
			continue
		}
		matches += count
		if other.tracked {
			other.marks[id].matches += weight
			other.touch(id)
		}
		if j.hasPairs {
			j.write()
			j.Spill()
		}
	}
	return matches
}

// emitAlone gives what one side's row gives apart from its pairs, if anything.
func (j *join) emitAlone(own int, matched bool, weight int64) {
	switch {
	case weight == 0, j.op.Kind == plan.SemiJoin && !matched, j.hasPairs && matched:
		return
	case j.op.Kind == plan.MarkJoin:
		*j.out[len(j.out)-1] = types.FromBool(matched)
	case j.hasPairs:
		j.sides[1-own].loaded = 0
		for _, slot := range j.sides[1-own].slots {
			*slot = types.Null()
		}
	}
	j.writeCopies(weight)
	j.Spill()
}

func (j *join) settleMatches() {
	j.at(j.now)
	for own, side := range j.sides {
		for _, id := range side.touched {
			mark, count := &side.marks[id], side.rows[id].count
			if matched := mark.matches > 0; matched != mark.matched || count != mark.shown {
				side.load(id)
				if matched == mark.matched {
					j.emitAlone(own, matched, count-mark.shown)
				} else {
					j.emitAlone(own, mark.matched, -mark.shown)
					j.emitAlone(own, matched, count)
				}
				mark.matched, mark.shown = matched, count
			}
			mark.touched = false
			if count == 0 {
				side.release(id)
			}
		}
		side.touched = side.touched[:0]
	}
}

// expire forgets the rows that nothing from now on can match.
func (j *join) expire(now int64) {
	for _, side := range j.sides {
		for side.timers.Due(now - 1) {
			_, id := side.timers.Pop()
			key := side.rows[id].key
			side.links.Remove(&side.lists[key], id)
			side.release(id)
			j.dropIfEmpty(key)
		}
	}
	for _, key := range j.lifetimes.expired(&j.keys, now) {
		for _, side := range j.sides {
			for list := &side.lists[key]; !list.Empty(); {
				id := list.First()
				side.links.Remove(list, id)
				side.release(id)
			}
		}
		j.keys.Delete(key)
	}
}

func (j *join) dropIfEmpty(key int32) {
	if j.sides[0].lists[key].Empty() && j.sides[1].lists[key].Empty() {
		j.keys.Delete(key)
	}
}

func (j *join) Bytes() int64 {
	return j.keys.Bytes() + j.lifetimes.bytes() + j.sides[0].bytes() + j.sides[1].bytes()
}

// product multiplies two weights. Equal rows are kept as one, so many joins can reach any number.
func (j *join) product(a, b int64) int64 {
	const most = 1 << 48 // leaves room for sums of weights
	weight, ok := scalar.MulInt(a, b)
	if !ok || weight > most || weight < -most {
		panic(flow.Abort{Err: diag.Errorf(j.node.Pos, "this join gives more than %d copies of one row", most).WithHint("check its condition")})
	}
	return weight
}

func (j *join) layout() layout {
	l := layout{keys: j.op.KeyColumns(), due: j.waitsUntil, expires: j.lifetimes.end}
	for own, side := range j.sides {
		part := keyedPart{name: fmt.Sprint("rows", own+1), input: own}
		if side.tracked {
			part.isOpen = func(row string) bool {
				const marksBeforeTouched = 3
				r := checkpoint.ReadRow(row)
				r.Encoded(flow.ChangeHead + len(side.slots) + marksBeforeTouched)
				return r.Bool()
			}
		}
		l.parts = append(l.parts, part)
	}
	if j.op.Kind == plan.InnerJoin {
		l.listed = func() int { return j.sides[0].len() + j.sides[1].len() }
	}
	if l.keys != nil && len(l.keys[0]) == len(j.op.Keys) {
		l.indexes, l.openKeys = []*state.Index{&j.keys}, j.touchedKeys
	}
	if left, right := j.sides[0], j.sides[1]; right.deadline != nil && (left.deadline != nil || j.op.Probe) {
		l.expires = func() int64 { return max(j.now, left.timers.Latest(), right.timers.Latest()) }
	}
	return l
}

// touchedKeys goes by the rows, since a key is deleted with its last one.
func (j *join) touchedKeys(visit func(key string)) {
	for _, side := range j.sides {
		for _, id := range side.touched {
			side.load(id)
			side.key.compute()
			visit(types.View(side.key.bytes))
		}
	}
}

func (j *join) dropKeys() {
	j.keys, j.open = state.Index{}, false
	j.lifetimes.dropKeys()
	for _, side := range j.sides {
		side.sideRows = sideRows{}
	}
}

func (j *join) save(to stateScope) {
	for own, side := range j.sides {
		list := func(visit func(id int32)) {
			for key := range to.Keys(&j.keys) {
				for id := side.lists[key].First(); id >= 0; id = side.links.Next(id) {
					visit(id)
				}
			}
		}
		change := func(id int32) flow.Change { return flow.Change{Weight: side.rows[id].count, Row: side.row(id)} }
		name := fmt.Sprint("rows", own+1)
		if !side.tracked {
			to.saveChanges(name, func(add func(flow.Change)) { list(func(id int32) { add(change(id)) }) })
			continue
		}
		w := to.Write(name)
		write := func(id int32) {
			c, mark := change(id), side.marks[id]
			c.Time = j.now
			c.Write(w, "").Int(mark.matches).Int(mark.shown).Bool(mark.matched).Bool(mark.touched).End()
		}
		list(write)
		for _, id := range side.touched {
			if side.rows[id].count == 0 {
				write(id)
			}
		}
	}
}

func (j *join) restore(from stateScope) {
	j.lifetimes.resume(from)
	for own, side := range j.sides {
		for b, r := range from.changes(fmt.Sprint("rows", own+1), own) {
			for c, slot := range side.slots {
				*slot = b.Columns[c].At(0)
			}
			side.loaded = 0
			side.key.compute()
			deadline := int64(plan.Forever)
			if side.deadline != nil {
				deadline = side.deadline()
			}
			key := j.insertKey(side.key.bytes, unknownTime)
			if id := side.apply(key, b.Weight(0), deadline); side.tracked {
				// Rows that differed only in a column which is no longer needed are one now.
				mark := &side.marks[id]
				mark.matches = r.Int()
				if shown, matched := r.Int(), r.Bool(); mark.shown == 0 {
					mark.shown, mark.matched = shown, matched
				} else {
					mark.shown += shown
				}
				if r.Bool() {
					j.enter(b.Times[0])
					side.touch(id)
				}
			}
			j.dropIfEmpty(key)
		}
	}
}
