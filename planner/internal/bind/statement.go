package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
)

// statement binds INSERT, UPDATE, DELETE or LOAD.
func (s *scope) statement(statement ast.Statement) insertion {
	switch d := statement.(type) {
	case *ast.Insert:
		return s.insert(d)
	case *ast.Update:
		return insertion{statement: s.update(d)}
	case *ast.Delete:
		table, rows := s.rowsToChange(d.Table, d.Alias, d.Where)
		return insertion{statement: onTables(&plan.Statement{
			Source: d, Action: plan.Delete, Table: table, Query: rows.node.Select(plan.Columns{rows.handle()}),
		})}
	}
	load := statement.(*ast.Load)
	return insertion{statement: &plan.Statement{Source: load, Action: plan.Load, Table: s.tableNamed(load.Table), From: &load.From}}
}

func onTables(statement *plan.Statement) *plan.Statement {
	if !statement.Query.Timeless {
		panic(diag.Errorf(statement.Source.Position(), "UPDATE and DELETE cannot read a stream").
			WithHint("to change a table for each row of a stream, do it in the body of an aggregate"))
	}
	return statement
}

func (s *scope) tableNamed(name ast.Name) *plan.Table {
	declared, owner := s.names.Lookup(schema.Relations, name.Text)
	switch d := declared.(type) {
	case *ast.CreateTable:
		return s.table(d, owner)
	case nil:
		panic(unknown("table or stream", name, s.names.Names(schema.Relations)))
	}
	if s.body != nil {
		panic(diag.Errorf(name.Pos, "%s is not a table, so a body cannot change it", name.Text).
			WithHint("INSERT INTO RETURN, and insert the calling query's result where you need it"))
	}
	panic(diag.Errorf(name.Pos, "%s is not a table, so this statement cannot change it", name.Text).
		WithHint("to leave rows out of a stream, derive another: CREATE STREAM kept AS SELECT … WHERE …"))
}

func (s *scope) insert(d *ast.Insert) insertion {
	declared, _ := s.names.Lookup(schema.Relations, d.Target.Text)
	switch stream, isStream := declared.(*ast.CreateStream); {
	case d.Upsert != nil && (isStream || d.Target.Key() == plan.Stdout || d.Target.Key() == "return"):
		panic(needsKey(d))
	case d.Target.Key() == plan.Stdout:
		return s.print(d)
	case d.Target.Key() == "return" && s.body == nil:
		panic(diag.Errorf(d.Target.Pos, "RETURN is only for the body of an aggregate or a table function").WithHint("insert into stdout"))
	case d.Target.Key() == "return":
		return insertion{statement: &plan.Statement{Source: d, Action: plan.Return, Query: s.rowsFor(d, s.body.Results)}}
	case isStream && stream.Materialized:
		panic(diag.Errorf(d.Target.Pos, "%s is a materialized view, which has its rows from its query", d.Target.Text).WithHint("insert into a stream that it reads"))
	case isStream && s.body == nil:
		s.streamAt(stream, d.Target.Pos)
		return s.feeds[d]
	}
	table := s.tableNamed(d.Target)
	if table.Owner != nil && table.Owner.InWindow == table {
		panic(diag.Errorf(d.Target.Pos, "the engine adds the rows of inwindow; a body may only update and delete them"))
	}
	rows := s.rowsWithDefaults(d, table)
	if rows.Timeless {
		return insertion{statement: &plan.Statement{Source: d, Action: plan.Insert, Table: table, Query: rows, Upsert: s.upsert(d, table)}}
	}
	if d.Upsert != nil {
		panic(diag.Errorf(d.Upsert.Pos, "a continuous query cannot have ON CONFLICT").
			WithHint("insert each row from the body of an aggregate, or keep each key's first row with DISTINCT ON"))
	}
	query := s.continuous(d, rows, table.Columns)
	query.Table = table
	return insertion{query: query}
}

func (s *scope) print(d *ast.Insert) insertion {
	if d.To != nil && (s.body != nil || s.binder.names.Once) {
		panic(diag.Errorf(d.Pos, "COPY is a statement of its own for the shell and the Go API").
			WithHint("in a script, give a stream a TARGET, or run a bare query with --sink stdout=FILE"))
	}
	result := s.query(d.Query, nil)
	if len(d.Columns) > 0 {
		result = result.renamed(d.Target, d.Columns)
	}
	if result.node.Timeless {
		rows := result.node.Select(result.columns())
		s.checkNow(rows)
		return insertion{statement: &plan.Statement{Source: d, Action: plan.Print, Query: rows, Output: result.header()}}
	}
	block, _ := d.Query.Body.(*ast.Select)
	picks := block != nil && block.DistinctOn != nil
	if len(d.Query.OrderBy) > 0 && !picks && result.node.Arrival && !result.node.Instant.Has(result.order.Columns().With(result.columns()...)[0]) {
		s.warn(diag.Errorf(d.Query.OrderBy[0].Expr.Position(), "a stream comes in time order, so ORDER BY sorts only the rows of each instant").
			WithHint("add LIMIT for the first rows so far, or a window to sort each window's"))
	}
	if s.readsOnce = s.binder.names.Now != nil && s.isNew(d) && !s.readsLive && !d.Subscribes; s.readsOnce {
		s.readsStored()
	}
	query := s.continuous(d, s.toOutput(result), result.header())
	query.Sink, query.Subscribes, query.ReadsOnce = plan.SinkOf(d), d.Subscribes, s.readsOnce
	return insertion{query: query}
}

// continuous completes a query whose root gives the header's columns, perhaps after a sign.
func (s *scope) continuous(source ast.Statement, root *plan.Node, header []types.Column) *plan.Query {
	s.checkNow(root)
	if root.Free.Has(s.script.Code) {
		panic(diag.Errorf(source.Position(), "a continuous query has no previous statement, so it cannot read SQLCODE").
			WithHint("use it in a statement on tables, or in the body of an aggregate"))
	}
	if sign := root.Columns[0]; len(root.Columns) > len(header) {
		header = slices.Insert(slices.Clone(header), 0, types.Column{Name: sign.Name, Type: sign.Type})
	}
	return &plan.Query{Source: source, Root: root, Clock: s.timer.Clock, Output: header, Rules: s.rules}
}

// rowsFor returns the rows of an INSERT, with the given columns.
func (s *scope) rowsFor(d *ast.Insert, columns []types.Column) *plan.Node {
	checkDistinct(d.Columns)
	want := plan.Map(columns, func(c types.Column) types.Type { return c.Type })
	places := plan.Map(d.Columns, func(name ast.Name) int { return fieldNamed(columns, name) })
	if places != nil {
		want = plan.Map(places, func(at int) types.Type { return columns[at].Type })
	}
	return s.arrange(s.query(d.Query, want), d.Query.Pos, d.Target.Text, columns, places)
}

// arrange converts a result to a target's columns. Its fields go to the given places, or else to
// all of them in order; the other columns are NULL.
func (s *scope) arrange(result *relation, pos diag.Pos, target string, columns []types.Column, places []int) *plan.Node {
	items := make([]plan.Item, len(columns))
	for i, c := range columns {
		items[i] = plan.Item{Column: &plan.Column{Name: c.Name, Type: c.Type}, Expr: plan.NewConstant(c.Type, types.Null())}
	}
	if places == nil {
		for i := range columns {
			places = append(places, i)
		}
	}
	checkWidth(pos, target, len(places), len(result.fields))
	for i, at := range places {
		items[at].Expr = assign(result.fields[i].value(), columns[at].Type, pos, "the column "+columns[at].Name)
		if items[at].Expr.Op == plan.Ref {
			items[at].Column = items[at].Expr.Column
		}
	}
	rows := result.node
	if !rows.Timeless {
		rows = s.needStream(result, pos, "be inserted into "+target)
	}
	rows = plan.New(pos, &plan.Project{Items: items}, rows)
	s.checkNow(rows)
	return rows
}

func checkWidth(pos diag.Pos, target string, want, got int) {
	if want != got {
		panic(diag.Errorf(pos, "%s takes %s, but this gives %d", target, counted(want, "column"), got).WithHint("give one value for each column, in their order"))
	}
}

// rowsToChange returns the rows that an UPDATE or a DELETE acts on.
func (s *scope) rowsToChange(name, alias ast.Name, where ast.Expr) (*plan.Table, *relation) {
	table := s.tableNamed(name)
	rows := scanTable(table, name.Pos).aliased(name).aliased(alias)
	rows.node = s.with(rows.fields, "WHERE").where(rows.node, where)
	return table, rows
}

func (s *scope) update(d *ast.Update) *plan.Statement {
	table, rows := s.rowsToChange(d.Table, d.Alias, d.Where)
	inner := s.with(rows.fields, "SET")
	statement := &plan.Statement{Source: d, Action: plan.Update, Table: table}
	items := plan.Keep(plan.Columns{rows.handle()})
	add := func(name string, e *plan.Expr) int {
		items = append(items, plan.Item{Column: &plan.Column{Name: name, Type: e.Type}, Expr: e})
		return len(items) - 1
	}
	for _, set := range d.Set {
		last := len(set.Path) - 1
		assignment := plan.Assignment{Table: table}
		if last > 0 {
			ref := rows.fields[fieldNamed(table.Columns, set.Path[0])].expr
			for _, step := range set.Path[1:last] {
				ref = s.follow(ref, step)
			}
			assignment.Table = s.refTable(ref, set.Path[last])
			assignment.Handle = add("row", rowByOID(assignment.Table, ref, plan.HandleField, set.Path[last].Pos))
		}
		assignment.Field = fieldNamed(assignment.Table.Columns, set.Path[last])
		column := assignment.Table.Columns[assignment.Field]
		if slices.ContainsFunc(statement.Assignments, func(a plan.Assignment) bool { return a.Handle == assignment.Handle && a.Field == assignment.Field }) {
			panic(diag.Duplicate.Errorf(set.Path[last].Pos, "%s is set twice", column.Name))
		}
		value := inner.orDefault(set.Value, assignment.Table, assignment.Field)
		assignment.Value = add(column.Name, assign(inner.expr(value), column.Type, set.Value.Position(), "the column "+column.Name))
		statement.Assignments = append(statement.Assignments, assignment)
	}
	statement.Query = project(d.Pos, rows.node, items)
	s.checkNow(statement.Query)
	return onTables(statement)
}

func (s *scope) refTable(ref *plan.Expr, name ast.Name) *plan.Table {
	if ref.Type.Kind != types.KindRef {
		panic(diag.Errorf(name.Pos, "-> needs a REF, or a call of an aggregate, on its left; this is %s", ref.Type).
			WithHint("to read JSON, write -> %s", diag.Quote(name.Text)))
	}
	return s.table(s.referenced(ref.Type, name.Pos))
}

// follow reads a column of the row that a REF names.
func (s *scope) follow(ref *plan.Expr, name ast.Name) *plan.Expr {
	table := s.refTable(ref, name)
	if name.Key() == "oid" && findField(table.Columns, name) < 0 {
		return rowByOID(table, ref, plan.OIDField, name.Pos)
	}
	return rowByOID(table, ref, fieldNamed(table.Columns, name), name.Pos)
}

func rowByOID(table *plan.Table, ref *plan.Expr, field int, pos diag.Pos) *plan.Expr {
	column := &plan.Column{Name: table.Field(field).Name, Type: table.Field(field).Type}
	row := plan.New(pos, &plan.TableScan{
		Table: table, Fields: []int{field}, Columns: plan.Columns{column},
		Keys: []plan.FieldTest{{Field: plan.OIDField, Value: ref}},
	})
	return plan.NewExpr(plan.Expr{Op: plan.Scalar, Type: column.Type, Pos: pos, Query: row})
}
