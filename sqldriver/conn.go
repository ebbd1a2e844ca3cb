package sqldriver

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/base/diag"
)

// RejectedError says that a stream has skipped some of the rows of a statement or a transaction, as it does with late ones if
// it is live. The others have gone in, so they must not be sent again.
type RejectedError struct {
	Rejected int64
	Reasons  []string // of the first few
}

func (e *RejectedError) Error() string {
	return fmt.Sprintf("rows rejected: %d; any others have gone in\n%s", e.Rejected, strings.Join(e.Reasons, "\n"))
}

func refusal(code diag.Code, cause, hint string) error {
	return &streamsql.Error{Code: string(code), Cause: cause, Hint: hint}
}

type conn struct {
	Connector
	session    *streamsql.Session
	tx         context.Context // that of BeginTx, until the transaction ends
	ownsEngine bool
}

func (c *conn) Close() error {
	if c.session.Close(); c.ownsEngine {
		return c.Engine.Close()
	}
	return nil
}

// CheckNamedValue lets every value through, since the engine takes more types than database/sql does.
func (*conn) CheckNamedValue(arg *driver.NamedValue) error {
	if arg.Name != "" {
		return refusal(diag.Syntax, "parameters have numbers, not names such as "+diag.Excerpt(arg.Name), "write $1, $2 and so on, and pass the values in that order")
	}
	return nil
}

func (c *conn) run(ctx context.Context, text string, args []driver.NamedValue) (*streamsql.Result, error) {
	values := make([]any, len(args))
	for i, arg := range args {
		values[i] = arg.Value
	}
	result, err := c.session.Run(ctx, text, values...)
	if c.tx == nil && c.session.State() != streamsql.Idle {
		// The pool would lend the transaction to anyone, whose inserts would never be committed.
		if c.session.Close(); err == nil {
			err = refusal(diag.InTransaction, "this leaves a transaction open, so it has been rolled back", "use BeginTx, or put the COMMIT in the same call")
		}
	}
	if result == nil {
		return nil, err
	}
	for _, warning := range result.Warnings {
		if c.Warn != nil {
			c.Warn(warning)
		}
	}
	if err == nil && result.Rejected > 0 {
		err = &RejectedError{Rejected: result.Rejected, Reasons: result.Warnings}
	}
	if err != nil && result.Query != nil {
		result.Query.Stop()
	}
	return result, err
}

func (c *conn) ExecContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Result, error) {
	result, err := c.run(ctx, text, args)
	switch {
	case err != nil:
		return nil, err
	case result.Query == nil:
	case result.Query.Live():
		result.Query.Stop()
		return nil, refusal(diag.Unending, "Exec would wait for ever for this subscription to end", "read it with Query")
	default:
		err = result.Query.Each(func(streamsql.Row) error { return nil })
	}
	return driver.RowsAffected(result.Rows), err
}

func (c *conn) QueryContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Rows, error) {
	result, err := c.run(ctx, text, args)
	if err != nil {
		return nil, err
	}
	return newRows(c, result.Query), nil
}

// Ping fails once the engine is closed.
func (c *conn) Ping(ctx context.Context) error {
	_, err := c.Engine.Plan(ctx, streamsql.Text("ping", ""))
	return err
}

func (c *conn) Begin() (driver.Tx, error) { return c.BeginTx(context.Background(), driver.TxOptions{}) }

func (c *conn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	if level := sql.IsolationLevel(options.Isolation); level > sql.LevelReadCommitted {
		return nil, refusal(diag.Unending, fmt.Sprintf("each statement of a transaction reads what has been committed by then, which is less than %s", level),
			"leave the isolation level out, and read in one statement what must agree")
	}
	if c.tx != nil {
		return nil, refusal(diag.InTransaction, "there is already a transaction in progress", "end that one first")
	}
	if c.tx = ctx; options.ReadOnly {
		c.session = c.Engine.LimitedSession(streamsql.Rights{ReadOnly: true})
	}
	if _, err := c.run(ctx, "BEGIN", nil); err != nil {
		return nil, errors.Join(err, tx{c}.Rollback())
	}
	return tx{c}, nil
}

type tx struct{ *conn }

func (t tx) Commit() error {
	defer t.end()
	if t.session.State() == streamsql.Aborted {
		return refusal(diag.Aborted, "a statement of the transaction has failed, so it has been rolled back", "")
	}
	_, err := t.run(t.tx, "COMMIT", nil)
	return err
}

func (t tx) Rollback() error {
	t.end()
	return nil
}

func (t tx) end() {
	t.session.Close()
	t.session, t.tx = t.Engine.Session(), nil
}

// Prepare only keeps the text. The engine plans a statement for the values of each run.
func (c *conn) Prepare(text string) (driver.Stmt, error) { return stmt{c, text}, nil }

type stmt struct {
	conn *conn
	text string
}

func (stmt) Close() error { return nil }

func (stmt) NumInput() int { return -1 }

func (s stmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return s.conn.ExecContext(ctx, s.text, args)
}

func (s stmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.conn.QueryContext(ctx, s.text, args)
}

func (s stmt) Exec(args []driver.Value) (driver.Result, error) {
	return s.ExecContext(context.Background(), numbered(args))
}

func (s stmt) Query(args []driver.Value) (driver.Rows, error) {
	return s.QueryContext(context.Background(), numbered(args))
}

func numbered(values []driver.Value) (args []driver.NamedValue) {
	for i, value := range values {
		args = append(args, driver.NamedValue{Ordinal: i + 1, Value: value})
	}
	return args
}
