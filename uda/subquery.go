package uda

import (
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// subquery compiles EXISTS, ANY or a scalar subquery. One that scans is run again only when
// something that it reads may have changed.
func (c *compiler) subquery(e *plan.Expr) eval.Func {
	run := c.runSubquery(e)
	scans := false
	e.Query.Walk(func(n *plan.Node) {
		switch op := n.Op.(type) {
		case *plan.TableScan:
			scans = scans || len(op.Keys)+len(op.Range) == 0 && !op.Table.OneRow
		case *plan.Series, *plan.Recursive, *plan.WorkingRows:
			scans = true
		case *plan.Aggregate, *plan.Sort, *plan.Filter:
			scans = scans || readsRows(n)
		}
	})
	if !scans || e.RunsBody || e.HasNow || len(e.Args) > 0 && e.Args[0].HasQuery {
		return run
	}
	var value types.Value
	known := c.memo(plan.Reads(e), e.Query)
	return func() types.Value {
		if !known.holds() {
			value = run()
			known.record()
		}
		return value
	}
}

// readsRows reports whether n reads a table that may have many rows.
func readsRows(n *plan.Node) (reads bool) {
	n.Walk(func(n *plan.Node) {
		scan, ok := n.Op.(*plan.TableScan)
		reads = reads || ok && !scan.Table.OneRow
	})
	return reads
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
		if outcome := eval.Compare(e.Args[0].Type.Kind, value, e.Comparison, *slot); outcome != types.FromBool(false) && !result.IsTrue() {
			result = outcome
		}
		return !result.IsTrue() || e.Query.MayFail // Whether it fails must not depend on the operand.
	})
	return func() types.Value {
		value, result = operand(), types.FromBool(false)
		rows()
		return result
	}
}

// memo tells whether a result still holds: none of the columns and tables that it came from has changed.
type memo struct {
	slots  eval.Slots
	values []types.Value
	tables []seenTable
	valid  bool
}

type seenTable struct {
	*table
	version int64
	shown   int32 // the group
}

func (c *compiler) memo(columns plan.Columns, query *plan.Node) *memo {
	m := &memo{slots: c.scope.Slots(columns)}
	for _, def := range query.Tables() {
		m.tables = append(m.tables, seenTable{table: c.table(def)})
	}
	return m
}

// holds makes the memo invalid if it does not hold, since computing the result anew may fail halfway.
func (m *memo) holds() bool {
	for i := 0; m.valid && i < len(m.slots); i++ {
		m.valid = *m.slots[i] == m.values[i]
	}
	for _, t := range m.tables {
		m.valid = m.valid && t.version == t.Version && t.shown == *t.group
	}
	return m.valid
}

func (m *memo) record() {
	m.valid, m.values = true, m.slots.AppendTo(m.values[:0])
	for i, t := range m.tables {
		m.tables[i].version, m.tables[i].shown = t.Version, *t.group
	}
}
