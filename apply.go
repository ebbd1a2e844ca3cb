package streamsql

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
)

// Apply brings the engine up to date with some scripts, which it may have been given before, as at an earlier start.
//
// A declaration that is there already changes nothing. One of a view, a function or a derived stream that has changed replaces the
// old one, as with OR REPLACE. But one that has since been replaced through Exec or a Session is left, with a warning, unless the script says
// OR REPLACE. A query that is running goes on. Any other statement runs only once in the engine's life, and so does each row of an INSERT … VALUES.
func (e *Engine) Apply(ctx context.Context, scripts ...Script) error {
	r, err := e.newRequest(parameters{}, scripts...)
	if err != nil {
		return public(err)
	}
	if at := slices.IndexFunc(r.statements, isBare); at >= 0 {
		return public(diag.Errorf(r.statements[at].Position(), "no one would read the rows of this query").WithHint("keep them with CREATE MATERIALIZED VIEW name AS …"))
	}
	known, seen := map[string]int{}, map[string]int{}
	for _, statement := range e.inner.Statements() {
		known[essenceOf(statement)]++
	}
	news, _ := plan.Split(r.statements, func(statement ast.Statement) bool {
		essence := essenceOf(statement)
		known[essence]--
		return known[essence] < 0 && !r.yields(statement)
	})
	for len(news) > 0 {
		count := r.together(news)
		if r.script.Key = ""; r.isLasting(news[0], nil) {
			err = r.apply(ctx, news[:count])
		} else {
			err = r.applyOnce(ctx, news[0], seen)
		}
		if err != nil {
			return public(err)
		}
		news = news[count:]
	}
	return nil
}

// yields reports, and warns, that a declaration would undo what a client has done.
func (r *request) yields(statement ast.Statement) bool {
	d, ok := statement.(replaceable)
	if !ok || d.OnConflict() != ast.Refuse {
		return false
	}
	rival := r.inner.Names().Rival(d)
	if rival == nil || rival.OnConflict() != ast.Replace || rival.Position().File.Name != clientsScript || d.Position().File.Name == clientsScript {
		return false
	}
	r.settings.Warn(diag.Errorf(d.Declared().Pos, "%s stays as a client has replaced it", d.Declared().Text).WithHint("to have this one instead, write CREATE OR REPLACE here").Error())
	return true
}

func (r *request) applyOnce(ctx context.Context, statement ast.Statement, seen map[string]int) error {
	for part, essence := range rowByRow(statement) {
		if r.script.Key = r.keyOf(part, essence, seen); r.inner.HasApplied(r.script.Key) {
			continue
		} else if err := r.apply(ctx, []ast.Statement{part}); err != nil {
			return err
		}
	}
	return nil
}

// rowByRow yields an INSERT for each row of one that lists them, or else the statement itself, along with its essence. So a row
// that is added to the list does not bring the others in again.
func rowByRow(statement ast.Statement) iter.Seq2[ast.Statement, string] {
	return func(yield func(ast.Statement, string) bool) {
		insert, _ := statement.(*ast.Insert)
		listed := listedRows(insert)
		if listed == nil {
			yield(statement, essenceOf(statement))
			return
		}
		file := insert.File
		head, tail := file.Text[insert.Offset:listed.Spans[0].Offset], file.Text[listed.Spans[len(listed.Spans)-1].End:insert.End]
		for i, row := range listed.Spans {
			one, query, values := *insert, *insert.Query, *listed
			one.Query, query.Body, values.Rows = &query, &values, values.Rows[i:i+1]
			if !yield(&one, file.Normalize(head+row.Text()+tail)) {
				return
			}
		}
	}
}

// listedRows returns nil unless an INSERT, which may be nil, just lists rows.
func listedRows(insert *ast.Insert) *ast.Values {
	if insert == nil {
		return nil
	}
	values, ok := insert.Query.Body.(*ast.Values)
	if !ok {
		return nil
	}
	file := insert.File
	if rest := file.Normalize(file.Text[values.Spans[len(values.Spans)-1].End:insert.End]); rest != "" && !strings.HasPrefix(rest, "on conflict") {
		return nil
	}
	return values
}

func (r *request) apply(ctx context.Context, statements []ast.Statement) error {
	for _, statement := range statements {
		if d, ok := statement.(replaceable); ok && d.OnConflict() == ast.Refuse && isDerived(d) && isDerived(r.inner.Names().Rival(d)) {
			d.Replaces()
		} else if ok && d.OnConflict() == ast.Refuse && r.inner.Names().Rival(d) != nil {
			return diag.Duplicate.Errorf(d.Declared().Pos, "%s has been declared in another way before, and has rows of its own", d.Declared().Text).
				WithHint("put the old one back, and for a stream add ALTER STREAM … ADD COLUMN after it; CREATE OR REPLACE would empty a table")
		}
	}
	outcome, err := r.start(ctx, statements)
	return cmp.Or(err, r.settle(ctx, r.wrap(outcome.Queries)))
}

// settle waits for the queries that write what they read from files, and has Warn told if one of the others fails.
func (e *Engine) settle(ctx context.Context, queries []*Query) error {
	for _, q := range queries {
		if q.Live() {
			e.bound.Go(func() { e.warnOfFailure(q) })
		}
	}
	return e.awaitFinite(ctx, queries)
}

type replaceable interface {
	ast.Declaration
	Replaces()
}

// isDerived reports whether a declaration has no rows of its own.
func isDerived(declaration ast.Declaration) bool {
	switch d := declaration.(type) {
	case nil, *ast.CreateTable:
		return false
	case *ast.CreateStream:
		return d.As != nil
	}
	return true
}

// essenceOf returns a statement's text without its layout, and without what it says of an older one.
func essenceOf(statement ast.Statement) string {
	text := statement.Position().File.Normalize(statement.Text())
	if _, ok := statement.(ast.Declaration); ok {
		text = strings.Replace(strings.Replace(text, "create or replace ", "create ", 1), " if not exists ", " ", 1)
	}
	return strings.TrimSuffix(text, " discard state")
}

// together returns the number of statements that are best started as one script: declarations, and the queries that feed their streams.
func (r *request) together(statements []ast.Statement) (count int) {
	for count < len(statements) && r.isLasting(statements[count], statements[:count]) {
		count++
	}
	return max(1, count)
}

// isLasting reports whether a statement, which follows some others, becomes part of the catalog.
func (r *request) isLasting(statement ast.Statement, before []ast.Statement) bool {
	insert, ok := statement.(*ast.Insert)
	if !ok {
		_, declares := statement.(ast.Declaration)
		return declares
	}
	_, listsRows := insert.Query.Body.(*ast.Values)
	return !listsRows && slices.ContainsFunc(before, func(other ast.Statement) bool {
		d, ok := other.(*ast.CreateStream)
		return ok && d.Name.Key() == insert.Target.Key()
	})
}

// keyOf returns what a statement that runs once is remembered by. It runs again for a table that has been declared anew.
func (r *request) keyOf(statement ast.Statement, essence string, seen map[string]int) string {
	if insert, ok := statement.(*ast.Insert); ok {
		if target, _ := r.inner.Names().Lookup(schema.Relations, insert.Target.Text); target != nil && insert.Target.Key() != plan.Stdout {
			if _, isTable := target.(*ast.CreateTable); isTable {
				essence += strconv.FormatInt(target.Position().Serial(), 10)
			}
		}
	}
	seen[essence]++
	return plan.Digest(essence, strconv.Itoa(seen[essence]))
}
