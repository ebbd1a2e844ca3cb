package bind

import (
	"maps"
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
)

// This file binds what an engine stores: materialized views, the streams that have RETAIN, and the schema sys.

// atOnceOrLive binds a statement as one on tables if it can be: what the engine stores is then read as it is now, and
// CURRENT_TIME is the clock's. If it needs a stream for that, it is bound again without either.
func (b *binder) atOnceOrLive(statement ast.Statement, bind func(*scope) insertion) (own *scope, bound insertion) {
	if insert, ok := statement.(*ast.Insert); b.names.Now != nil && b.isNew(statement) && (!ok || !insert.Subscribes) {
		snapshots, waiting := len(b.script.Snapshots), b.waiting
		own = b.scopeOf(b.names)
		own.atOnce = true
		fault := diag.Catch(func() { bound = bind(own) })
		switch {
		case fault == nil && (own.timer == nil || !own.readsPresent):
			return own, bound
		case !own.readsPresent:
			panic(fault)
		}
		b.script.Snapshots, b.waiting = b.script.Snapshots[:snapshots], waiting
		if fault != nil && !own.needsStream && own.timer == nil {
			panic(fault)
		}
	}
	own = b.scopeOf(b.names)
	return own, bind(own)
}

// isNew reports whether a statement has yet to run, so that it is not known to be a continuous query.
func (b *binder) isNew(statement ast.Statement) bool {
	return b.fresh[statement] && b.names.Restored == nil
}

// readsStored notes that the statement being bound must see what those before it have done.
func (s *scope) readsStored() {
	if s.readsPresent = true; s.waiting == 0 {
		s.waiting = s.place
	}
}

// snapshot returns the rows of a stored stream as a table.
func (s *scope) snapshot(d *ast.CreateStream, name ast.Name) *relation {
	s.readsStored()
	table := &plan.Table{Name: d.Name.Text, Pos: name.Pos, Columns: s.binder.names.Entry(d).Columns, Of: d.Name.Pos, IsView: d.Materialized}
	if !d.Materialized || s.fresh[d] { // Otherwise a look-up need not pay for binding the view's query.
		table.Columns = s.streamAt(d, name.Pos).Shown()
	}
	return s.withComputed(s.present(table, name.Pos), d)
}

func (s *scope) present(table *plan.Table, pos diag.Pos) *relation {
	s.script.Snapshots = append(s.script.Snapshots, table)
	scan := plan.ScanAll(table, pos)
	return &relation{node: scan, fields: fieldsOf(scan.Columns)}
}

func (s *scope) system(name ast.Name) *relation {
	columns := schema.System[name.Key()]
	switch {
	case columns == nil:
		panic(unknown("table", name, slices.Sorted(maps.Keys(schema.System))))
	case !s.atOnce:
		panic(diag.Errorf(name.Pos, "sys.%s can be read only by a statement that answers once, in the shell, the server or the Go API", name.Key()).
			WithHint("read it with a plain SELECT that reads no stream"))
	}
	s.readsStored()
	return s.present(&plan.Table{Name: name.Key(), Pos: name.Pos, Columns: columns, IsSystem: true}, name.Pos)
}

// isRelationView reports whether a declaration is of a materialized view whose rows can be taken back.
func (s *scope) isRelationView(d *ast.CreateStream, rows *relation) bool {
	if d.Materialized && rows.node.Timeless {
		panic(diag.Errorf(d.As.Pos, "a materialized view follows a stream, and this query reads none").
			WithHint("use CREATE VIEW to compute it at each use, or CREATE TABLE … AS to keep its present rows"))
	}
	return d.Materialized && s.defaultStream(rows) == nil
}

// changesOf returns the query that gives a materialized view the changes of its relation.
func (s *scope) changesOf(d *ast.CreateStream, stream *plan.Stream, rows *relation) insertion {
	checkWidth(d.As.Pos, stream.Name, len(stream.Shown()), len(rows.fields))
	var items []plan.Item
	for i, column := range stream.Shown() {
		value := assign(rows.fields[i].value(), column.Type, d.As.Pos, "the column "+column.Name)
		items = append(items, plan.Item{Column: &plan.Column{Name: column.Name, Type: column.Type}, Expr: value})
	}
	node := plan.New(d.As.Pos, &plan.Project{Items: items}, rows.node)
	s.checkNow(node)
	changes := toStream(&relation{node: node, fields: fieldsOf(node.Columns)}, d.As.Pos, plan.ToStream{Mode: plan.Changes, Sign: plan.NewSign()})
	query := s.continuous(d, changes, stream.Fields)
	query.Stream = stream
	return insertion{query: query}
}

// asChangelog gives a view the field that marks each change.
func asChangelog(stream *plan.Stream) {
	stream.Changelog, stream.FirstShown = true, 1
	stream.Fields = slices.Insert(stream.Fields, 0, types.Column{Name: plan.NewSign().Name, Type: types.Text})
}

// setRetention applies RETAIN, once the stream has its time.
func setRetention(stream *plan.Stream, d *ast.CreateStream) {
	switch {
	case d.Retain != nil && stream.Changelog:
		panic(diag.Errorf(d.Retain.Pos, "%s is a relation, and keeps the rows that it has now", stream.Name).
			WithHint("leave RETAIN out; to forget old rows, put a window in its query"))
	case d.Retain != nil && !d.Retain.Unbounded:
		stream.Retain = ticksOf(d.Retain, stream, "RETAIN", 1)
	case d.IsStored() && !stream.Changelog:
		stream.Retain = plan.Forever
	}
}
