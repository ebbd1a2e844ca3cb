package uda

import (
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

func (c *compiler) Statement(source *plan.Statement, code *plan.Column) func() {
	s := c.statement(source)
	outcome := c.scope.Slot(code)
	return func() {
		s.rows.clear()
		s.passed = 0
		c.runBlock([]*statement{s}, outcome)
		c.changed = s.rows.count - s.passed
	}
}

// statement is a compiled statement.
type statement struct {
	source *plan.Statement
	guard  func() bool // most statements of a body do nothing for most rows; nil if there is none
	query  step
	rows   *buffer
	act    func(row []types.Value)

	constrained func() (changed bool) // if set, it does all of the acting
	passed      int                   // the rows that it has done nothing for
}

func (c *compiler) statement(source *plan.Statement) *statement {
	c.bodiesRun = source.Query.RunsBody
	s := &statement{source: source, rows: c.buffer(source.Query.Columns), act: c.action(source)}
	query, tests := withoutGuard(source.Query)
	take := s.rows.save
	if source.Action == plan.Print && query.StreamsFile() && !query.RunsBody {
		take = c.printAtOnce(source, s.rows)
	}
	s.query = c.rows(query, take)
	if len(tests) > 0 {
		s.guard = c.scope.Test(tests...)
	}
	s.constrained = c.constrained(s)
	return s
}

// printAtOnce returns the step that prints each row when the next comes. The last stays in the buffer, so
// that the statement is seen to have given some.
func (c *compiler) printAtOnce(source *plan.Statement, rows *buffer) step {
	return func() bool {
		if rows.count > 0 {
			c.host.Emit(source, rows.row(0))
		}
		rows.clear()
		return rows.save()
	}
}

// withoutGuard takes the tests off a Guard that only projections stand above.
func withoutGuard(n *plan.Node) (*plan.Node, []*plan.Expr) {
	switch op := n.Op.(type) {
	case *plan.Project:
		input, tests := withoutGuard(n.Input())
		return n.With(input), tests
	case *plan.Guard:
		if len(op.Hints) == 0 {
			return n.Input(), op.Tests
		}
	}
	return n, nil
}

// runBlock runs statements in turn, and keeps SQLCODE in code.
func (m *machine) runBlock(block []*statement, code *types.Value) {
	for _, s := range block {
		m.current = s
		if s.guard != nil && !s.guard() {
			code.N = 1
			continue
		}
		s.rows.clear()
		s.query()
		if s.constrained != nil {
			code.N = types.FromBool(!s.constrained()).N
			continue
		}
		for i := range s.rows.count {
			s.act(s.rows.row(i))
			if i > 0 { // One row was counted well enough when it was saved.
				m.workOn(s.rows.row(i))
			}
		}
		code.N = types.FromBool(s.rows.count == 0).N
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
