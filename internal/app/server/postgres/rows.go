package postgres

import (
	"context"
	"database/sql"
	"iter"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/app/server/postgres/pgvalue"
)

// rows are those of a result that have not been sent yet.
type rows interface {
	columns() []pgvalue.Column
	// isUntyped reports whether a column is a bare NULL, which suits any type.
	isUntyped(column int) bool
	// await returns false after the last row.
	await(context.Context) (bool, error)
	// ready yields those that need no waiting, each in the same slice. Leaving the loop keeps the rest.
	ready() iter.Seq2[[]any, error]
	close()
}

// queryRows come from the engine.
type queryRows struct {
	query           *streamsql.Query
	own             []catalog.Column
	described       []pgvalue.Column
	values, targets []any
}

func newQueryRows(query *streamsql.Query) *queryRows {
	own := query.Columns()
	r := &queryRows{query, own, pgvalue.ColumnsOf(own), make([]any, len(own)), make([]any, len(own))}
	for i, column := range r.described {
		if r.targets[i] = &r.values[i]; column.Type == pgtype.JSONOID {
			r.targets[i] = &asText{&r.values[i]}
		}
	}
	return r
}

// asText stores a nested value as a sql.Scanner is given it, which is as JSON.
type asText struct{ into *any }

var _ sql.Scanner = (*asText)(nil)

func (t *asText) Scan(value any) error {
	*t.into = value
	return nil
}

func (r *queryRows) columns() []pgvalue.Column               { return r.described }
func (r *queryRows) isUntyped(column int) bool               { return r.own[column].Type == catalog.Null }
func (r *queryRows) await(ctx context.Context) (bool, error) { return r.query.Await(ctx) }
func (r *queryRows) close()                                  { r.query.Stop() }

func (r *queryRows) ready() iter.Seq2[[]any, error] {
	return func(yield func([]any, error) bool) {
		for row := range r.query.Ready() {
			if !yield(r.values, row.Scan(r.targets...)) {
				return
			}
		}
	}
}

// listedRows are all there from the start.
type listedRows struct {
	described []pgvalue.Column
	left      [][]any
}

func (r *listedRows) columns() []pgvalue.Column           { return r.described }
func (r *listedRows) isUntyped(int) bool                  { return false }
func (r *listedRows) await(context.Context) (bool, error) { return len(r.left) > 0, nil }
func (r *listedRows) close()                              { r.left = nil }

func (r *listedRows) ready() iter.Seq2[[]any, error] {
	return func(yield func([]any, error) bool) {
		for more := true; more && len(r.left) > 0; r.left = r.left[1:] {
			more = yield(r.left[0], nil)
		}
	}
}
