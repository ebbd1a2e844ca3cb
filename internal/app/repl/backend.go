package repl

import (
	"context"
	"errors"
	"iter"
	"strings"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/parser"
)

// backend is where statements run: in an engine of the shell's own, or on a server.
type backend interface {
	// start runs a statement, and returns the queries that it starts, which outlast ctx. It may return some along with an error.
	start(ctx context.Context, sql string) ([]query, error)
	// following returns a query in a form that goes on after the present rows of the views and histories that it reads.
	following(sql string) string
	// columns returns those that a query would give.
	columns(ctx context.Context, sql string) ([]catalog.Column, error)
	entries(ctx context.Context) ([]catalog.Entry, error)
	// running returns a row of SHOW QUERIES for each query.
	running(ctx context.Context) ([][]string, error)
	// sync waits, if it can, for the results of what has been inserted.
	sync(ctx context.Context) error
	transaction() streamsql.TransactionState
}

// query is what the shell needs of a streamsql.Query, which describes these methods.
type query interface {
	ID() int
	Live() bool
	Text() string
	Columns() []catalog.Column
	Changes() bool
	Status() streamsql.QueryStatus
	Await(context.Context) (bool, error)
	Stop()
	Wait() error
	ready() iter.Seq[row]
}

// row is valid until the next.
type row interface {
	// texts returns the values as CSV spells them, with nil for NULL.
	texts() ([]*string, error)
	Instant() streamsql.Instant
}

// follow gives a query's rows to take until it ends, and calls pause whenever there are none. An error or ctx stops the query.
func follow(ctx context.Context, q query, take func(row) error, pause func() error) error {
	defer q.Stop()
	defer context.AfterFunc(ctx, q.Stop)()
	for {
		for r := range q.ready() {
			if err := take(r); err != nil {
				return err
			}
		}
		if err := pause(); err != nil {
			return err
		}
		if more, err := q.Await(context.Background()); err != nil {
			return err
		} else if !more {
			return ctx.Err()
		}
	}
}

func noPause() error { return nil }

// fetch returns all the rows of one of the shell's own queries, with "" for NULL.
func fetch(ctx context.Context, b backend, sql string) (rows [][]string, _ error) {
	queries, err := b.start(ctx, sql)
	if err != nil {
		return nil, err
	} else if len(queries) != 1 {
		return nil, errStrange
	}
	err = follow(ctx, queries[0], func(r row) error {
		texts, err := spell(r, "")
		rows = append(rows, texts)
		return err
	}, noPause)
	return rows, err
}

var errStrange = errors.New("the server has given an answer that this shell does not understand")

func spell(r row, null string) ([]string, error) {
	values, err := r.texts()
	texts := make([]string, len(values))
	for c, value := range values {
		if texts[c] = null; value != nil {
			texts[c] = *value
		}
	}
	return texts, err
}

// kindOf returns a statement's first words, as streamsql.Result has them, or "" if it has a fault.
func kindOf(sql string) string {
	statements, err := parser.Parse(parser.Script{Text: sql}, parser.Limits{})
	if err != nil || len(statements) != 1 {
		return ""
	} else if first := tokenAt(sql, 0); first.is("COPY") || first.is("INCLUDE") {
		return strings.ToUpper(first.text)
	}
	return ast.FirstWords(statements[0].(ast.Statement))
}

func controlsTransaction(sql string) bool {
	return isOneOf(tokenAt(sql, 0), []string{"BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT"})
}

// ofSession is the name that a streamsql.Session, and so a server, gives to the text of a statement.
const ofSession = "sql"

// moved renames the script that an error is in, and moves it down by some lines.
func moved(err error, from, to string, lines int) error {
	if own, ok := err.(*diag.Error); ok { //nolint:errorlint // A wrapper's words would be lost by unwrapping.
		err = new(streamsql.Error(own.Report()))
	}
	for fault, ok := err.(*streamsql.Error); ok; fault, ok = fault.Next.(*streamsql.Error) { //nolint:errorlint // Likewise.
		if fault.File == from && fault.Line > 0 {
			fault.File, fault.Line = to, max(fault.Line+lines, 1)
		}
	}
	return err
}
