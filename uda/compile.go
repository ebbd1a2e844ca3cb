package uda

import (
	"cmp"
	"fmt"

	"github.com/streamsql/streamsql/internal/contract/tables"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

type step = tables.Step

// compiler implements tables.Compiler. Each operator is compiled around the step that takes its rows.
type compiler struct {
	*machine
	readsFile bool // as it goes, in place of a table
	scope     *eval.Scope
	returned  *[]types.Value           // where INSERT INTO RETURN puts rows
	working   map[*plan.Column]*buffer // of each Recursive, by its Round

	bodiesRun bool // the current statement calls something that may write to the tables it reads
}

func (m *machine) Compiler() tables.Compiler {
	c := m.compiler()
	c.bodiesRun = m.host.Writes
	return c
}

func (m *machine) compiler() *compiler {
	c := &compiler{machine: m, scope: eval.NewScope(), working: map[*plan.Column]*buffer{}}
	c.scope.Subquery = c.subquery
	return c
}

func (c *compiler) Scope() *eval.Scope { return c.scope }

func (c *compiler) rows(n *plan.Node, next step) step { return c.rowsInOrder(n, true, next) }

func (c *compiler) rowsInOrder(n *plan.Node, ordered bool, next step) step {
	if count, wanted := c.host.Counts[n]; wanted {
		count, uncounted := cmp.Or(count, new(int64)), next
		c.host.Counts[n] = count
		next = func() bool { *count++; return uncounted() }
	}
	switch op := n.Op.(type) {
	case *plan.TableScan:
		return c.scan(n, op, ordered, next)
	case *plan.Totals:
		return c.totals(n, op, next)
	case *plan.Values:
		return c.values(op, next)
	case *plan.TableCall:
		return c.tableCall(op, next)
	case *plan.Series:
		return c.series(n, op, next)
	case *plan.Recursive:
		return c.recursive(n, op, next)
	case *plan.WorkingRows:
		return c.workingRows(op, next)
	case *plan.Unnest:
		return c.unnest(op, next)
	case *plan.Guard:
		return c.guard(op, c.rowsInOrder(n.Input(), ordered, next))
	case *plan.Filter:
		passes := c.scope.Test(op.Tests...)
		return c.rowsInOrder(n.Input(), ordered, c.metered(n, func() bool { return !passes() || next() }))
	case *plan.Project:
		return c.rowsInOrder(n.Input(), ordered, c.metered(n, c.project(op, next)))
	case *plan.Join:
		return c.rows(n.Input(), c.join(op, n.Inputs[1], next))
	case *plan.Union:
		return c.union(n, next)
	case *plan.Repeat:
		return c.repeat(n, op, next)
	case *plan.Number:
		number := c.scope.Slot(op.Column)
		return c.rows(n.Input(), func() bool { number.N++; return next() })
	case *plan.Limit:
		return c.limit(n, op, next)
	case *plan.Sort:
		return c.sort(n, op, plan.Forever, next)
	case *plan.Rank:
		return c.rank(n, op, next)
	case *plan.Aggregate:
		return c.aggregate(n, op, next)
	case *plan.Invoke:
		return c.invoke(n, next)
	case *plan.Analytic:
		return c.analytic(n, op, next)
	case *plan.Match:
		return c.match(n, op, next)
	case *plan.Over:
		return c.over(n, op, next)
	}
	panic(fmt.Sprintf("the planner put %T on a table", n.Op))
}

func (c *compiler) values(op *plan.Values, next step) step {
	slots := c.scope.Slots(op.Columns)
	rows := plan.Map(op.Rows, func(row []*plan.Expr) []eval.Operand { return plan.Map(row, c.scope.Operand) })
	return func() bool {
		for _, row := range rows {
			for i, value := range row {
				*slots[i] = value.Value()
			}
			if !next() {
				return false
			}
		}
		return true
	}
}

func (c *compiler) tableCall(op *plan.TableCall, next step) step {
	exprs, args := plan.Map(op.Args, c.scope.Compile), eval.NewScope().Slots(op.Routine.Params)
	run, rows := c.freshRun(op.Routine), c.buffer(op.Columns)
	return func() bool {
		for i, expr := range exprs {
			*args[i] = expr()
		}
		rows.clear()
		run.begin()
		run.next(args, &rows.values)
		run.end(&rows.values)
		rows.count = len(rows.values) / len(op.Columns)
		return rows.replay(next)
	}
}

func (c *compiler) guard(op *plan.Guard, guarded step) step {
	passes := c.scope.Test(op.Tests...)
	if len(op.Hints) == 0 {
		return func() bool { return !passes() || guarded() }
	}
	hints, hinted := c.scope.Test(op.Hints...), false
	try := func() { hinted = hints() }
	return func() bool { return !passes() || eval.Catch(try) == nil && !hinted || guarded() }
}

// metered polls more often around a node that may make a huge value of each row.
func (c *compiler) metered(n *plan.Node, each step) step {
	if !n.Inflates() {
		return each
	}
	return func() bool {
		c.work(stepsInPoll / 16)
		return each()
	}
}

func (c *compiler) project(op *plan.Project, next step) step {
	var slots eval.Slots
	var values []eval.Operand
	for _, item := range op.Items {
		if !item.Kept() {
			slots, values = append(slots, c.scope.Slot(item.Column)), append(values, c.scope.Operand(item.Expr))
		}
	}
	if len(slots) == 0 {
		return next
	}
	return func() bool {
		for i, value := range values {
			*slots[i] = value.Value()
		}
		return next()
	}
}

// join returns the step that joins one row with the right side.
func (c *compiler) join(op *plan.Join, right *plan.Node, next step) step {
	if op.Kind == plan.InnerJoin {
		return c.rows(right, next)
	}
	matched, slots := false, c.scope.Slots(right.Columns)
	matches := c.rows(right, func() bool {
		matched = true
		return next()
	})
	return func() bool {
		matched = false
		if more := matches(); matched {
			return more
		}
		for _, slot := range slots {
			*slot = types.Null()
		}
		return next()
	}
}

func (c *compiler) Lookup(n *plan.Node, next step) step {
	return c.join(n.Op.(*plan.Join), n.Inputs[1], next)
}

func (c *compiler) union(n *plan.Node, next step) step {
	to := c.scope.Slots(n.Columns)
	branches := plan.Map(n.Inputs, func(input *plan.Node) step {
		from := c.scope.Slots(input.Columns)
		return c.rows(input, func() bool {
			for i, slot := range to {
				*slot = *from[i]
			}
			return next()
		})
	})
	return func() bool {
		for _, branch := range branches {
			if !branch() {
				return false
			}
		}
		return true
	}
}

func (c *compiler) repeat(n *plan.Node, op *plan.Repeat, next step) step {
	count := c.scope.Slot(op.Count)
	return c.rows(n.Input(), func() bool {
		for range count.N {
			if !next() {
				return false
			}
		}
		return true
	})
}

func (c *compiler) limit(n *plan.Node, op *plan.Limit, next step) step {
	var left int64
	var more bool
	take := func() bool {
		left--
		more = next()
		return more && left > 0
	}
	var input step
	if sort, ok := n.Input().Op.(*plan.Sort); ok {
		input = c.sort(n.Input(), sort, op.Count, take)
	} else {
		input = c.rows(n.Input(), take)
	}
	return func() bool {
		left, more = op.Count, true
		if left > 0 {
			input()
		}
		return more
	}
}
