package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
)

// This file deals with the statements of earlier scripts, when a script changes the names that they use.

// bindEarlier adds them all to the script, and refuses a change after which one makes no sense.
func (b *binder) bindEarlier() {
	for _, statement := range b.earlier() {
		if fault := diag.Catch(func() { b.topLevel(statement) }); fault != nil {
			name, at, hint := "the query at "+statement.Position().Place(), b.script.Source, "stop it first"
			if d, ok := statement.(ast.Declaration); ok {
				name, hint = d.Declared().Text, "drop or replace "+d.Declared().Text+" first"
			}
			if b.freed == nil && at != nil {
				panic(diag.InUse.Errorf(at[0].Position(), "this would change %s: at %s, %s", name, fault.Pos.Place(), fault.Cause).WithHint("%s", hint))
			} else if b.freed == nil {
				panic(fault)
			}
			panic(diag.InUse.Errorf(b.freed[0].Pos, "%s depends on what this takes away: at %s, %s", name, fault.Pos.Place(), fault.Cause).
				WithHint("%s, or drop all that depends on it with DROP … CASCADE", hint))
		}
	}
}

// earlier returns the declarations and the standing queries that are not this script's. Feeders are bound with their streams.
func (b *binder) earlier() []ast.Statement {
	all := plan.Map(b.names.Entries(), func(e schema.Entry) ast.Statement { return e.Declaration })
	for _, insert := range b.names.Standing {
		all = append(all, insert)
	}
	return slices.DeleteFunc(all, func(statement ast.Statement) bool { return b.fresh[statement] })
}

// cascade drops each statement that cannot be bound any more. A fault lies in the text of the one that needs what is gone.
func (b *binder) cascade() {
	for again := true; again; {
		again = false
		all := b.names.Statements()
		for _, statement := range b.earlier() {
			alone := newBinder(b.names, b.Options)
			alone.length = b.length
			fault := diag.Catch(func() { alone.topLevel(statement) })
			if fault == nil {
				continue
			}
			at := slices.IndexFunc(all, func(s ast.Statement) bool { return ast.Holds(s, fault.Pos) })
			if at < 0 {
				continue // That has been dropped in this pass, and the next will find what needed it.
			}
			gone := all[at]
			b.names.Remove(gone)
			b.script.Dropped, all, again = append(b.script.Dropped, ast.PlaceOf(gone)), slices.Delete(all, at, at+1), true
		}
	}
}

// alter puts a declaration with one more column in the place of a stream's, among the given statements too.
func (b *binder) alter(alter *ast.Alter, statements []ast.Statement) {
	declared, _ := b.names.Lookup(schema.Relations, alter.Stream.Text)
	d, ok := declared.(*ast.CreateStream)
	switch column := alter.Column; {
	case declared == nil:
		panic(unknown("stream", alter.Stream, b.names.Names(schema.Relations)))
	case !ok || d.As != nil || d.Changelog:
		panic(diag.Errorf(alter.Stream.Pos, "%s is no stream that lists its own columns", alter.Stream.Text).WithHint("change it with CREATE OR REPLACE"))
	case alter.IfNotExists && slices.ContainsFunc(d.Columns, func(c ast.ColumnDef) bool { return c.Name.Key() == column.Name.Key() }):
		return
	case column.NotNull && column.Default == nil:
		panic(diag.Errorf(column.Name.Pos, "the rows that %s has had lack %s, so it cannot be NOT NULL", d.Name.Text, column.Name.Text).WithHint("give it a DEFAULT"))
	}
	altered := *d
	altered.Columns = append(slices.Clip(d.Columns), alter.Column)
	b.names.Note(d, func(e *schema.Entry) { e.Declaration, e.Alters = &altered, append(slices.Clip(e.Alters), alter) })
	if at := slices.Index(statements, ast.Statement(d)); at >= 0 {
		statements[at] = &altered
	}
	b.script.IsWhole = true
}

// addedSince returns the columns that a stream has gained since a place was read. A statement never sees those, so
// that it means the same whenever it is bound.
func addedSince(d *ast.CreateStream, pos diag.Pos) (names []string) {
	for _, column := range d.Columns {
		if column.Added && column.Name.Serial() > pos.Serial() {
			names = append(names, column.Name.Text)
		}
	}
	return names
}

// asWritten returns an INSERT that names the columns which its stream had then, if it has gained some since.
func asWritten(insert *ast.Insert, d *ast.CreateStream, record *plan.Table) *ast.Insert {
	added := addedSince(d, insert.Pos)
	if added == nil || insert.Columns != nil {
		return insert
	}
	named := *insert
	for _, column := range record.Columns {
		if !slices.Contains(added, column.Name) {
			named.Columns = append(named.Columns, ast.Name{Pos: insert.Pos, Text: column.Name, Quoted: true})
		}
	}
	return &named
}
