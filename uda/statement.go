package uda

import (
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
)

func (c *compiler) Statement(statement *plan.Statement, code *plan.Column) func() {
	c.bodiesRun = statement.Query.RunsBody
	m, rows := c.machine, c.buffer(statement.Query.Columns)
	query, act, outcome := c.rows(statement.Query, rows.save), c.action(statement), c.scope.Slot(code)
	return func() {
		m.current = statement
		rows.clear()
		query()
		for i := range rows.count {
			act(rows.row(i))
		}
		*outcome = types.FromBool(rows.count == 0)
	}
}

// action compiles what a statement does with one row of its query.
func (c *compiler) action(statement *plan.Statement) func(row []types.Value) {
	m := c.machine
	switch statement.Action {
	case plan.Return:
		return func(row []types.Value) { *c.returned = append(*c.returned, row...) }
	case plan.Insert:
		t := m.table(statement.Table)
		return func(row []types.Value) { m.journal.Insert(t.Table, *t.group, row) }
	case plan.Delete:
		t := m.table(statement.Table)
		return func(row []types.Value) {
			if id := t.Row(row[0]); id >= 0 {
				m.journal.Delete(t.Table, id)
			}
		}
	case plan.Update:
		assignments := statement.Assignments
		targets := plan.Map(assignments, func(a plan.Assignment) *table { return m.table(a.Table) })
		return func(row []types.Value) {
			for i, t := range targets {
				a := &assignments[i]
				if id := t.Row(row[a.Handle]); id >= 0 {
					m.journal.Set(t.Table, id, a.Field, row[a.Value])
				}
			}
		}
	}
	return func(row []types.Value) {
		m.printed, m.printedRows = append(m.printed, statement), append(m.printedRows, row...)
	}
}
