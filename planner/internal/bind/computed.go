package bind

// This file binds what a stream's columns have beside their types. A computed column is an expression over each scan,
// so it costs only the queries that use it. But the time, DEFAULT and NOT NULL are settled as a row enters.

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/scalar"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// computedColumns binds some computed columns, each over the given fields and those before it. One that is
// among the fields already, as the time is, is taken from there.
func (b *binder) computedColumns(columns []ast.ComputedColumn, fields []field) (all []field) {
	for _, column := range columns {
		s := b.scopeOf(b.names).with(slices.Concat(fields, all), "a computed column")
		s.outer = nil // It has no SQLCODE.
		var value *plan.Expr
		if at := slices.IndexFunc(fields, func(f field) bool { return f.name == column.Name.Text }); at >= 0 {
			value = fields[at].expr
		} else {
			value = s.expr(column.Expr)
		}
		if s.spend(column.Name.Pos, value.Size+len(s.fields)); value.HasQuery || value.HasNow {
			panic(diag.Errorf(column.Name.Pos, "a computed column can read only its own row").WithHint("compute %s in a view", column.Name.Text))
		}
		if value.Type == types.Unknown {
			value = coerce(value, types.Text, column.Name.Pos)
		}
		all = append(all, field{name: column.Name.Text, expr: value})
	}
	return all
}

// withComputed returns the scan of a stream with its computed columns in their places.
func (b *binder) withComputed(r *relation, d *ast.CreateStream) *relation {
	if d.Computed == nil {
		return r
	}
	var items []plan.Item
	computed := b.computedColumns(d.Computed, r.fields)
	fields := slices.DeleteFunc(slices.Clone(r.fields), func(f field) bool {
		return slices.ContainsFunc(computed, func(c field) bool { return c.name == f.name })
	})
	for i, f := range computed {
		if f.expr.Op != plan.Ref || f.column().Name != f.name {
			items = append(items, plan.Item{Column: &plan.Column{Name: f.name, Type: f.expr.Type}, Expr: f.expr})
			f.expr = items[len(items)-1].Column.Ref()
		}
		fields = slices.Insert(fields, d.Computed[i].Place, f)
	}
	return &relation{node: r.node.Extend(items...), fields: fields}
}

// shownColumns returns the columns that a query sees of a stream.
func (b *binder) shownColumns(stream *plan.Stream, d *ast.CreateStream) []types.Column {
	return b.withComputed(scanStream(stream, d.Name.Pos), d).header()
}

// setCompletion says how the records of a stream are completed, and adds its time to its fields if that is computed.
func (b *binder) setCompletion(stream *plan.Stream, d *ast.CreateStream) {
	names := plan.Map(d.Columns, func(c ast.ColumnDef) ast.Name { return c.Name })
	names = append(names, plan.Map(d.Computed, func(c ast.ComputedColumn) ast.Name { return c.Name })...)
	time := -1
	if d.Order != nil && d.Computed != nil {
		if time = slices.IndexFunc(d.Computed, func(c ast.ComputedColumn) bool { return sameName(c.Name.Text, d.Order.Name.Text) }); d.Order.Internal {
			names = append(names, d.Order.Name)
		}
	}
	checkDistinct(names)
	c := &plan.Completion{}
	for i, def := range d.Columns {
		column := plan.Completed{Column: &plan.Column{Name: def.Name.Text, Type: stream.Fields[i].Type}, Pos: def.Name.Pos, NotNull: def.NotNull}
		if def.Default != nil {
			column.Default = assign(b.scopeOf(b.names).with(nil, "DEFAULT").expr(def.Default), column.Type, def.Default.Position(), "the column "+column.Name)
			if column.Default.Op != plan.Constant {
				panic(diag.Errorf(def.Default.Position(), "the DEFAULT of a stream's column must be a constant").WithHint("add a computed column: name AS coalesce(%s, …)", column.Name))
			}
		}
		c.Columns = append(c.Columns, column)
	}
	if time >= 0 {
		fields := fieldsOf(plan.Map(c.Columns, func(column plan.Completed) *plan.Column { return column.Column }))
		c.Time = b.computedColumns(d.Computed[:time+1], fields)[time].expr
		stream.Fields = append(stream.Fields, types.Column{Name: d.Computed[time].Name.Text, Type: c.Time.Type})
	}
	switch {
	case c.Time == nil && !slices.ContainsFunc(c.Columns, plan.Completed.IsConstrained):
	case d.Changelog:
		panic(diag.Errorf(d.Name.Pos, "a relation takes no NOT NULL, DEFAULT or computed time, since a deletion may have only a key").
			WithHint("use WHERE or coalesce in a view"))
	default:
		stream.Completion = c
	}
}

// completed applies a stream's Completion to the records that a statement or a query gives it.
func completed(stream *plan.Stream, rows *plan.Node) *plan.Node {
	c := stream.Completion
	if c == nil {
		return rows
	}
	items, first := plan.Keep(rows.Columns), stream.FirstShown
	var tests []*plan.Expr
	for i, column := range c.Columns {
		item := &items[first+i]
		if column.Default != nil {
			*item = plan.Item{Column: item.Column.Twin(), Expr: plan.NewExpr(plan.Expr{Op: plan.Coalesce, Type: column.Type, Args: []*plan.Expr{item.Expr, column.Default}})}
		}
		if column.NotNull {
			tests = append(tests, requireValue(column, item.Column))
		}
	}
	rows = plan.New(rows.Pos, &plan.Project{Items: items}, rows).Where(tests...)
	if c.Time == nil {
		return rows
	}
	return rows.Extend(itemFor(c.Time.Replace(func(part *plan.Expr) *plan.Expr {
		if part.Op != plan.Ref {
			return nil
		}
		return rows.Columns[slices.IndexFunc(c.Columns, func(column plan.Completed) bool { return column.Column == part.Column })].Ref()
	})))
}

// requireValue returns a test that fails if a column is NULL, and else passes.
func requireValue(declared plan.Completed, column *plan.Column) *plan.Expr {
	test := func(args []types.Value) (types.Value, error) {
		if args[0].Null {
			return types.Null(), declared.NullError()
		}
		return types.FromBool(true), nil
	}
	function := &scalar.Function{Name: "not_null", Params: []types.Type{column.Type}, Result: types.Bool, Lax: true, New: func() scalar.Func { return test }}
	return apply(plan.Call, function, []*plan.Expr{column.Ref()}, declared.Pos)
}
