package uda

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// holder returns the oldest row of the current group that has the key of the given values, or -1.
func (m *machine) holder(t *table, value func(field int) types.Value) int32 {
	if t.Def.Key == nil {
		return -1
	}
	m.key = m.key[:0]
	for _, field := range t.Def.Key {
		m.key = append(m.key, value(field))
	}
	index := t.Index(t.Def.Key, nil)
	if bucket := index.Find(*t.group, m.key); bucket >= 0 {
		return index.First(bucket)
	}
	return -1
}

// keyTaken returns the error for the key that holder has just found.
func (m *machine) keyTaken(def *plan.Table, pos diag.Pos) *diag.Error {
	columns := plan.Map(def.Key, func(field int) *plan.Column {
		return &plan.Column{Name: def.Columns[field].Name, Type: def.Columns[field].Type}
	})
	return diag.KeyTaken.Errorf(pos, "%s already has a row with %s", def.Name, eval.Describe(columns, m.key)).
		WithHint("no two rows share a PRIMARY KEY; an INSERT can say what to do with ON CONFLICT")
}

func nullIn(def *plan.Table, value func(field int) types.Value, pos diag.Pos) *diag.Error {
	for _, field := range def.NotNull {
		if value(field).Null {
			return diag.MissingValue.Errorf(pos, "the column %s of %s cannot be NULL", def.Columns[field].Name, def.Name).WithHint("give it a value")
		}
	}
	return nil
}

// add inserts a row unless a constraint refuses it, and then says whether that was because its key is taken.
func (m *machine) add(t *table, row []types.Value, pos diag.Pos) (taken bool, err *diag.Error) {
	value := func(field int) types.Value { return row[field] }
	if err := nullIn(t.Def, value, pos); err != nil {
		return false, err
	}
	if m.holder(t, value) >= 0 {
		return true, nil
	}
	m.journal.Insert(t.Table, *t.group, row)
	return false, nil
}

// constrained compiles a statement's work on all rows of its query if it must heed constraints, and otherwise returns
// nil. That work reports whether it changed anything.
func (c *compiler) constrained(s *statement) func() bool {
	source := s.source
	checked, _ := plan.Split(source.Assignments, func(a plan.Assignment) bool { return slices.Contains(a.Table.NotNull, a.Field) })
	inserts := source.Action == plan.Insert && source.Table.NotNull != nil
	if !inserts && checked == nil {
		return nil
	}
	// It can fail after some of its changes, and a lasting table must not keep those.
	if source.Table.Lasting || slices.ContainsFunc(checked, func(a plan.Assignment) bool { return a.Table.Lasting }) {
		c.journal.Recording = true
	}
	if inserts {
		return c.checkedInsert(s)
	}
	return c.checkedUpdate(s, checked)
}

func (c *compiler) checkedInsert(s *statement) func() bool {
	t, upsert, pos := c.table(s.source.Table), s.source.Upsert, s.source.Source.Position()
	var update []*statement
	var excluded eval.Slots
	if upsert != nil && upsert.Update != nil {
		update, excluded = []*statement{c.statement(upsert.Update)}, c.scope.Slots(upsert.Excluded)
	}
	var code types.Value
	return func() (changed bool) {
		for i := range s.rows.count {
			row := s.rows.row(i)
			c.workOn(row)
			switch taken, err := c.add(t, row, pos); {
			case err != nil:
				eval.Fail(pos, err)
			case !taken:
				changed = true
			case upsert == nil:
				eval.Fail(pos, c.keyTaken(t.Def, pos))
			case update != nil:
				excluded.Set(row)
				c.runBlock(update, &code)
				changed, s.passed = changed || code.N == 0, s.passed+int(code.N)
			default:
				s.passed++
			}
		}
		return changed
	}
}

// checkedUpdate checks the rows once all have changed, so that they may swap their keys.
func (c *compiler) checkedUpdate(s *statement, checked []plan.Assignment) func() bool {
	pos := s.source.Source.Position()
	targets := plan.Map(checked, func(a plan.Assignment) *table { return c.table(a.Table) })
	return func() bool {
		for i := range s.rows.count {
			s.act(s.rows.row(i))
			c.workOn(s.rows.row(i))
		}
		for at, t := range targets {
			for i := range s.rows.count {
				if id := t.Row(s.rows.row(i)[checked[at].Handle]); id >= 0 {
					c.checkRow(t, id, pos)
				}
			}
		}
		return s.rows.count > 0
	}
}

func (m *machine) checkRow(t *table, id int32, pos diag.Pos) {
	value := func(field int) types.Value { return t.Value(id, field) }
	if err := nullIn(t.Def, value, pos); err != nil {
		eval.Fail(pos, err)
	}
	if first := m.holder(t, value); first >= 0 && t.Index(t.Def.Key, nil).Next(first) >= 0 {
		eval.Fail(pos, m.keyTaken(t.Def, pos))
	}
}
