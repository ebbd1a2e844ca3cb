package uda

import (
	"github.com/streamsql/streamsql/internal/eval"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
)

// subquery compiles EXISTS, ANY or a scalar subquery. One that scans is run again only when
// something that it reads may have changed.
func (c *compiler) subquery(e *plan.Expr) eval.Func {
	run := c.runSubquery(e)
	scans := false
	e.Query.Walk(func(n *plan.Node) {
		scan, ok := n.Op.(*plan.TableScan)
		scans = scans || ok && len(scan.Keys)+len(scan.Range) == 0 && !scan.Table.OneRow
	})
	if !scans || e.RunsBody || e.HasNow {
		return run
	}
	var value types.Value
	known := c.memo(plan.Reads(e))
	return func() types.Value {
		if !known.holds() {
			value = run()
			known.record()
		}
		return value
	}
}

func (c *compiler) runSubquery(e *plan.Expr) eval.Func {
	if e.Op == plan.Exists {
		// Which row is found first matters only if some row may fail.
		rows := c.rowsInOrder(e.Query, e.MayFail, func() bool { return false })
		return func() types.Value { return types.FromBool(!rows()) }
	}
	var result types.Value
	slot := c.scope.Slot(e.Query.Columns[0])
	if e.Op == plan.Scalar {
		found := false
		rows := c.rows(e.Query, func() bool {
			if found {
				eval.FailManyRows(e.Pos)
			}
			result, found = *slot, true
			return true
		})
		return func() types.Value {
			result, found = types.Null(), false
			rows()
			return result
		}
	}
	var value types.Value
	operand := c.scope.Compile(e.Args[0])
	rows := c.rows(e.Query, func() bool {
		if outcome := eval.Compare(e.Args[0].Type.Kind, value, e.Comparison, *slot); outcome != types.FromBool(false) {
			result = outcome
		}
		return !result.IsTrue()
	})
	return func() types.Value {
		value, result = operand(), types.FromBool(false)
		rows()
		return result
	}
}

// memo tells whether a result still holds: no table has changed, nor any of the columns it depends on.
type memo struct {
	machine *machine
	slots   eval.Slots
	values  []types.Value
	version int64 // or -1
}

func (c *compiler) memo(columns plan.Columns) *memo {
	return &memo{machine: c.machine, slots: c.scope.Slots(columns), version: -1}
}

func (m *memo) holds() bool {
	holds := m.version == m.machine.journal.Version
	for i := 0; holds && i < len(m.slots); i++ {
		holds = *m.slots[i] == m.values[i]
	}
	if !holds {
		m.version = -1 // Computing the result anew may fail halfway.
	}
	return holds
}

func (m *memo) record() {
	m.version, m.values = m.machine.journal.Version, m.slots.AppendTo(m.values[:0])
}
