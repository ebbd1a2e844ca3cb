package bind

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
)

// constrain gives a table the constraints of its declaration, and checks its defaults.
func (s *scope) constrain(table *plan.Table, d *ast.CreateTable) {
	checkDistinct(d.PrimaryKey)
	table.Key = plan.Map(d.PrimaryKey, func(name ast.Name) int { return fieldNamed(table.Columns, name) })
	slices.Sort(table.Key) // That is the order of a look-up's keys, so the two share an index.
	for field, column := range table.Columns {
		var def ast.ColumnDef
		if field < len(d.Columns) {
			def = d.Columns[field]
		}
		if def.NotNull || slices.Contains(table.Key, field) {
			table.NotNull = append(table.NotNull, field)
		}
		if def.Default == nil {
			continue
		}
		pos, alone := def.Default.Position(), &scope{statementState: s.statementState, names: s.names, clause: "DEFAULT"}
		if assign(alone.expr(def.Default), column.Type, pos, "the column "+column.Name).HasQuery {
			panic(diag.Errorf(pos, "a DEFAULT cannot have a subquery").WithHint("put the subquery in the INSERT"))
		}
	}
}

// defaultOf returns the DEFAULT of a table's field, which is NULL unless it declares one.
func (s *scope) defaultOf(table *plan.Table, field int) ast.Expr {
	declared, _ := s.names.Lookup(schema.Relations, table.Name)
	if d, ok := declared.(*ast.CreateTable); ok && field < len(d.Columns) && d.Columns[field].Default != nil {
		return d.Columns[field].Default
	}
	return &ast.Literal{Pos: table.Pos, Kind: types.KindNull}
}

// orDefault returns a value for a table's field, or the field's default if the value is that keyword.
func (s *scope) orDefault(value ast.Expr, table *plan.Table, field int) ast.Expr {
	if s.isKeyword(value, "default") {
		return s.defaultOf(table, field)
	}
	return value
}

// rowsWithDefaults is rowsFor for a table.
func (s *scope) rowsWithDefaults(d *ast.Insert, table *plan.Table) *plan.Node {
	fields := plan.Map(d.Columns, func(name ast.Name) int { return fieldNamed(table.Columns, name) })
	for d.Columns == nil && len(fields) < len(table.Columns) {
		fields = append(fields, len(fields))
	}
	insert, query := *d, *d.Query
	if values, ok := query.Body.(*ast.Values); ok {
		filled := &ast.Values{Pos: values.Pos, Where: values.Where, Rows: plan.Map(values.Rows, slices.Clone)}
		for _, row := range filled.Rows {
			for i := range min(len(row), len(fields)) {
				row[i] = s.orDefault(row[i], table, fields[i])
			}
		}
		insert.Query, query.Body = &query, filled
	}
	rows := s.rowsFor(&insert, table.Columns)
	items := plan.Keep(rows.Columns)
	for field, column := range table.Columns {
		if d.Columns == nil || slices.Contains(fields, field) {
			continue
		}
		if value := s.with(nil, "DEFAULT").expr(s.defaultOf(table, field)); value.Type != types.Unknown {
			items[field] = plan.Item{Column: rows.Columns[field].Twin(), Expr: assign(value, column.Type, d.Pos, "the column "+column.Name)}
		}
	}
	if !slices.ContainsFunc(items, func(item plan.Item) bool { return !item.Kept() }) {
		return rows
	}
	return plan.New(d.Pos, &plan.Project{Items: items}, rows)
}

func needsKey(d *ast.Insert) *diag.Error {
	return diag.Errorf(d.Upsert.Pos, "ON CONFLICT needs a table with a PRIMARY KEY, and %s is none", d.Target.Text).
		WithHint("insert into one that is declared as, say, TABLE t (id INT PRIMARY KEY, …)")
}

// upsert binds the ON CONFLICT of an INSERT, if it has one.
func (s *scope) upsert(d *ast.Insert, table *plan.Table) *plan.Upsert {
	const excluded = "excluded"
	clause := d.Upsert
	if clause == nil {
		return nil
	}
	named := plan.Map(clause.Key, func(name ast.Name) int { return fieldNamed(table.Columns, name) })
	switch slices.Sort(named); {
	case table.Key == nil:
		panic(needsKey(d))
	case named != nil && !slices.Equal(named, table.Key):
		panic(diag.Errorf(clause.Key[0].Pos, "these are not the columns of the PRIMARY KEY of %s", table.Name).
			WithHint("write ON CONFLICT (%s)", strings.Join(plan.Map(table.Key, func(field int) string { return table.Columns[field].Name }), ", ")))
	case clause.Set == nil:
		return &plan.Upsert{}
	case sameName(table.Name, excluded):
		panic(diag.Errorf(d.Target.Pos, "in ON CONFLICT, excluded is the row that was not inserted").WithHint("give the table another name"))
	}
	upsert, fields := &plan.Upsert{}, []field(nil)
	for _, c := range table.Columns {
		column := &plan.Column{Name: excluded + "." + c.Name, Type: c.Type}
		upsert.Excluded, fields = append(upsert.Excluded, column), append(fields, field{table: excluded, name: c.Name, expr: column.Ref()})
	}
	where := &ast.Logical{Pos: clause.Pos}
	for _, field := range table.Key {
		of := func(owner string) ast.Expr {
			return &ast.Column{Pos: clause.Pos, Table: ast.Name{Text: owner}, Name: ast.Name{Pos: clause.Pos, Text: table.Columns[field].Name, Quoted: true}}
		}
		where.Operands = append(where.Operands, &ast.Binary{Pos: clause.Pos, Operator: "=", Left: of(table.Name), Right: of(excluded)})
	}
	if clause.Where != nil {
		where.Operands = append(where.Operands, clause.Where)
	}
	upsert.Update = s.with(fields, "SET").update(&ast.Update{Span: d.Span, Table: d.Target, Set: clause.Set, Where: where})
	return upsert
}
