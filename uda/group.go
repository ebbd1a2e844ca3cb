package uda

import (
	"github.com/streamsql/streamsql/internal/contract/tables"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/aggregate"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// results is what a call has returned for the current row, and the slots that show each row of that.
type results struct {
	returned []types.Value
	slots    eval.Slots
}

// crossProduct calls next for each combination of the calls' results.
func crossProduct(calls []*results, next step) bool {
	if len(calls) == 0 {
		return next()
	}
	call := calls[0]
	for rows := call.returned; len(rows) > 0; rows = rows[len(call.slots):] {
		call.slots.Set(rows)
		if !crossProduct(calls[1:], next) {
			return false
		}
	}
	return true
}

// caller is one call of an aggregate written in SQL, for any number of groups.
type caller struct {
	*routine
	results
	args    eval.Slots
	ofGroup []int32 // each group's instance
	counts  bool    // the routine's tables among its own memory

	// A window aggregate that is rerun over a whole window gives only what its last row returned.
	held []types.Value
}

// groups implements tables.Groups. With no callers it is the state of a plain GROUP BY.
type groups struct {
	keys    state.Index
	key     *eval.Key
	calls   *eval.Calls
	totals  eval.Slots
	callers []*caller
	results []*results
	row     []types.Value
	next    step
	fold    *fold // may be nil
	started int32 // the group that the Feed in progress started, or -1
}

func (c *compiler) Groups(n *plan.Node, next step) tables.Groups {
	op := n.Op.(*plan.Invoke)
	g := c.groups(op.Grouping, op.Users, next)
	g.fold = c.newFold(n, op)
	for _, call := range g.callers {
		call.counts, call.isCounted = !call.isCounted, true
	}
	return g
}

func (c *compiler) groups(grouping plan.Grouping, users []plan.UserCall, next step) *groups {
	g := &groups{
		key: c.scope.Key(grouping.Keys), calls: c.scope.Calls(grouping.Calls, aggregate.Never),
		totals: c.scope.Slots(grouping.Results()), next: next, started: -1,
	}
	for _, user := range users {
		call := &caller{routine: c.routine(user.Routine), args: c.scope.Slots(user.Args), results: results{slots: c.scope.Slots(user.Results)}}
		g.callers, g.results = append(g.callers, call), append(g.results, &call.results)
	}
	return g
}

func (g *groups) Feed() (group int32, first bool) {
	group, first = g.keys.Insert(g.key.Bytes())
	if first {
		g.started = group
		for _, call := range g.callers {
			call.ofGroup = state.Extend(call.ofGroup, group)
			call.ofGroup[group] = call.instances.New()
		}
	}
	for _, call := range g.callers {
		call.take(call.ofGroup[group], first)
	}
	g.started = -1
	g.calls.Add(group, 1)
	if len(g.callers) > 0 {
		g.emit(group)
	}
	return group, first
}

func (c *caller) take(instance int32, first bool) {
	c.returned = c.returned[:0]
	if first {
		c.run(prepare, instance, c.args, &c.returned)
	}
	if !c.def.Incremental() {
		c.feed(instance, first, c.args, &c.returned)
		return
	}
	c.admit(instance, c.args)
	c.held = c.held[:0]
	c.feed(instance, first, c.args, &c.held)
}

func (g *groups) emit(group int32) {
	for _, call := range g.results {
		if len(call.returned) == 0 {
			return
		}
	}
	g.row = g.calls.MustAppendResults(g.row[:0], group)
	g.totals.Set(g.row)
	crossProduct(g.results, g.next)
}

func (g *groups) Forget() {
	if g.started >= 0 {
		g.Free(g.started)
		g.started = -1
	}
}

func (g *groups) Finish(group int32) {
	g.key.Decode(g.keys.Key(group)) // so that a failure names this group
	for _, call := range g.callers {
		call.returned = append(call.returned[:0], call.held...)
		call.finish(call.ofGroup[group], &call.returned)
	}
	g.key.Decode(g.keys.Key(group))
	g.emit(group)
}

func (g *groups) Free(group int32) {
	for _, call := range g.callers {
		call.free(call.ofGroup[group])
	}
	g.calls.Reset(group)
	g.keys.Delete(group)
}

func (g *groups) FreeAll() {
	for _, call := range g.callers {
		for group := range g.keys.All() {
			call.free(call.ofGroup[group])
			call.journal.Commit()
		}
		call.ofGroup = nil
		call.shrink()
	}
	g.keys = state.Index{}
	g.calls.ResetAll()
}

func (g *groups) Bytes() int64 {
	total := g.keys.Bytes() + g.calls.Bytes()
	for _, call := range g.callers {
		if total += state.SizeOf(call.ofGroup) + state.SizeOf(call.returned); call.counts {
			total += call.bytes()
		}
	}
	return total
}

// groupRows groups the rows of a table, and gives the groups in the order of their first appearance.
// input is called to compile the reading of those rows.
func (c *compiler) groupRows(g *groups, input func(feed step) step) func() (count int) {
	c.scratch = append(c.scratch, g)
	var live []int32
	feedAll := input(func() bool {
		c.step()
		if group, first := g.Feed(); first {
			live = append(live, group)
		}
		return true
	})
	free := func() {
		g.Forget()
		for _, group := range live {
			g.Free(group)
		}
		live = live[:0]
	}
	return func() int {
		free() // The last run may have failed.
		feedAll()
		count := len(live)
		for _, group := range live {
			g.Finish(group)
		}
		free()
		return count
	}
}

// untilStopped returns a step that passes rows to next until that returns false, and where it notes so.
func untilStopped(next step) (step, *bool) {
	more := new(bool)
	return func() bool {
		*more = *more && next()
		return *more
	}, more
}

func (c *compiler) aggregate(n *plan.Node, op *plan.Aggregate, next step) step {
	out, more := untilStopped(next)
	g := c.groups(op.Grouping, nil, out)
	run := c.groupRows(g, func(feed step) step { return c.rows(n.Input(), feed) })
	empty := plan.Map(op.Calls, func(call plan.BuiltIn) types.Value { return call.Func.Empty })
	return func() bool {
		*more = true
		if run() > 0 || !op.Always {
			return *more
		}
		g.totals.Set(empty)
		return next()
	}
}

// invoke reads all of its input before it runs a body, which may change the tables that come from.
func (c *compiler) invoke(n *plan.Node, next step) step {
	op := n.Op.(*plan.Invoke)
	out, more := untilStopped(next)
	if read := n.Input().Tables(); len(read) == 1 && read[0].Streamed && !n.Input().RunsBody { // No body can change a file.
		run := c.groupRows(c.groups(op.Grouping, op.Users, out), func(feed step) step { return c.rows(n.Input(), feed) })
		return func() bool {
			*more = true
			run()
			return *more
		}
	}
	rows, fill := c.collect(n.Input())
	run := c.groupRows(c.groups(op.Grouping, op.Users, out), func(feed step) step {
		return func() bool { return rows.replay(feed) }
	})
	return func() bool {
		fill()
		*more = true
		run()
		return *more
	}
}
