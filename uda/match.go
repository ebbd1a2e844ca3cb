package uda

import (
	"slices"

	"github.com/streamsql/streamsql/internal/contract/tables"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/uda/internal/match"
)

func (c *compiler) Matcher(n *plan.Node, next step) tables.Matcher {
	return match.New(n, match.Host{
		Scope: c.scope, Emit: func() { next() }, Work: c.work,
		Routine: func(def *plan.Routine) match.Fold {
			return &lastReturned{run: c.freshRun(def), args: eval.NewScope().Slots(def.Params)}
		},
	})
}

// lastReturned is the match.Fold of an aggregate written in SQL.
type lastReturned struct {
	run      *freshRun
	args     eval.Slots
	returned []types.Value
}

func (f *lastReturned) Begin() {
	f.run.begin()
	f.returned = append(f.returned[:0], types.Null())
}

func (f *lastReturned) Add(args []types.Value, _ []byte) {
	f.args.Set(args)
	f.run.next(f.args, &f.returned)
	f.returned = append(f.returned[:0], f.returned[len(f.returned)-1])
}

func (f *lastReturned) Result() types.Value {
	f.run.end(&f.returned)
	return f.returned[len(f.returned)-1]
}

// match finds a pattern in a table that is sorted by partition. A row with no time has that of the one before.
func (c *compiler) match(n *plan.Node, op *plan.Match, next step) step {
	out, more := untilStopped(next)
	rows, fill := c.collect(n.Input())
	var matcher tables.Matcher
	check := func() {
		if fault := matcher.Fault(); fault != nil {
			panic(fault)
		}
	}
	matcher = c.Matcher(n, func() bool {
		check()
		return out()
	})
	c.scratch = append(c.scratch, matcher)
	compare, timeAt := rows.comparer(plan.Ascending(op.Keys)), slices.Index(rows.columns, op.Time)
	return func() bool {
		matcher.Free(0) // The last run may have failed.
		fill()
		*more = true
		time := int64(plan.MinTime)
		for i := 0; i < rows.count && *more; i++ {
			if rows.restore(i); timeAt >= 0 && !rows.row(i)[timeAt].Null {
				time = rows.row(i)[timeAt].N
			}
			if matcher.Push(0, time); i == rows.count-1 || compare(i, i+1) != 0 {
				matcher.Finish(0, true)
				time = plan.MinTime
			}
			check()
		}
		return *more
	}
}
