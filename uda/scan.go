package uda

import (
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/uda/internal/store"
)

type rowVisitor = func(row int32) bool

func (c *compiler) scan(n *plan.Node, op *plan.TableScan, ordered bool, next step) step {
	if len(n.Inputs) > 0 {
		t, fill := c.scratchTable(op.Table, n.Input())
		scan := c.scanTable(t, op, ordered, next)
		return func() bool {
			fill()
			return scan()
		}
	}
	if op.Table.Streamed {
		return c.scanFile(op, next)
	}
	if !c.bodiesRun {
		return c.scanTable(c.table(op.Table), op, ordered, next)
	}
	// A body that is called for one row must not change the rows still to come.
	rows := c.buffer(op.Columns)
	scan := c.scanTable(c.table(op.Table), op, ordered, rows.save)
	return func() bool {
		rows.clear()
		scan()
		return rows.replay(next)
	}
}

func (c *compiler) scanFile(op *plan.TableScan, next step) step {
	slots := c.scope.Slots(op.Columns)
	c.readsFile = true
	return func() bool {
		for row := range c.host.ScanFile(op.Table) {
			for i, field := range op.Fields {
				*slots[i] = row[field]
			}
			if !next() {
				return false
			}
		}
		return true
	}
}

// scratchTable returns a table, and a function that makes it hold the rows of n.
func (c *compiler) scratchTable(def *plan.Table, n *plan.Node) (*table, func()) {
	t, journal := &table{store.New(def), new(int32)}, new(store.Journal)
	c.scratch = append(c.scratch, t)
	slots, row, known := c.scope.Slots(n.Columns), []types.Value(nil), c.memo(n.Free, n)
	input := c.rows(n, func() bool {
		row = slots.AppendTo(row[:0])
		c.workOn(row)
		journal.Insert(t.Table, 0, row)
		return true
	})
	return t, func() {
		if !known.holds() {
			journal.Clear(t.Table, 0)
			input()
			known.record()
		}
	}
}

func (c *compiler) scanTable(t *table, op *plan.TableScan, ordered bool, next step) step {
	m, slots, fields := c.machine, c.scope.Slots(op.Columns), op.Fields
	visit := func(row int32) bool {
		m.step()
		t.Load(row, fields, slots)
		return next()
	}
	if t.Def.OneRow && !op.Indexed() {
		return func() bool { return t.First(*t.group) < 0 || visit(*t.group) }
	}
	if op.Span != nil {
		return c.seekSpans(t, op, visit)
	}
	if op.Indexed() || len(t.Def.BTree) > 0 {
		return c.seek(t, op, ordered, visit)
	}
	return func() bool { return t.visitAll(visit) }
}

func (t *table) visitAll(visit rowVisitor) bool {
	for row := t.First(*t.group); row >= 0; row = t.Next(row) {
		if !visit(row) {
			return false
		}
	}
	return true
}
