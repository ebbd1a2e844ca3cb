package postgres

import (
	"context"
	"errors"
	"iter"
	"math"
	"strconv"
	"time"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/server/postgres/pgsql"
)

// usualPatience is how long a FETCH waits for a subscription's first row, so that a loop of them does not spin.
const usualPatience = time.Second

// readDeclare reads DECLARE name [NO SCROLL] CURSOR [WITH HOLD] FOR query.
func (c *conn) readDeclare(s *statement, words *pgsql.Scanner) {
	name := words.Name()
	for words.AcceptAny("insensitive", "asensitive") || words.Accept("no", "scroll") {
	}
	if words.Is("scroll", "binary") {
		panic(pgsql.Errorf(pgsql.Unsupported, "a cursor goes only forward, and its FETCH chooses the format").At(words.Token))
	}
	words.Expect("cursor")
	isHeld := !words.Accept("without", "hold") && words.Accept("with", "hold")
	words.Expect("for")
	query := c.readQuery(s, words, len(s.text))
	*words = pgsql.Scan("")
	s.run = func(ctx context.Context, args []any) (*result, error) {
		if !isHeld && c.session.State() == streamsql.Idle {
			return nil, pgsql.Errorf(pgsql.NoTransaction, "a cursor ends with its transaction, and there is none").WithHint("BEGIN first, or declare it WITH HOLD")
		}
		cursor := &portal{statement: query, args: args, size: len(s.text), isHeld: isHeld}
		if err := c.addPortal(name, cursor); err != nil {
			return nil, err
		} else if err := c.start(ctx, cursor, true); err != nil {
			c.closePortal(name)
			return nil, err
		}
		cursor.adopt()
		return &result{tag: "DECLARE CURSOR"}, nil
	}
}

// readQuery returns the query that s has from the next word up to an offset. It lends s its parameters.
func (c *conn) readQuery(s *statement, words *pgsql.Scanner, end int) *statement {
	if !startsQuery(words.Token) {
		panic(words.Unexpected("SELECT or SUBSCRIBE"))
	}
	s.inner = words.Start
	return c.enclose(s, s.text[s.inner:end])
}

func (c *conn) enclose(s *statement, sql string) *statement {
	query := &statement{text: s.text, before: s.before, inner: s.inner, parameters: s.parameters}
	c.delegate(query, sql)
	s.role, s.describe = reads, func(ctx context.Context) error {
		err := query.describe(ctx)
		s.parameters = query.parameters
		return err
	}
	run := query.run
	query.run = func(ctx context.Context, args []any) (*result, error) {
		r, err := run(ctx, args)
		if err == nil && r.rows == nil {
			err = pgsql.Errorf(pgsql.Syntax, "this statement gives no rows")
		}
		return r, err
	}
	return query
}

// readFetch reads FETCH or MOVE [FORWARD] [count | ALL | NEXT] [FROM] name [WITH (timeout = duration)].
func (c *conn) readFetch(s *statement, words *pgsql.Scanner) {
	skips, count, patience := words.Take().Is("move"), int64(1), usualPatience
	if words.Is("backward", "prior", "first", "last", "absolute", "relative", "-") && words.Peek().Kind != pgsql.End {
		panic(pgsql.Errorf(pgsql.Unsupported, "a cursor goes only forward").At(words.Token))
	}
	if words.AcceptAny("forward", "next"); words.Accept("all") {
		count = math.MaxInt64
	} else if n, err := strconv.ParseInt(words.Text, 10, 64); words.Kind == pgsql.Number && err == nil {
		count = n
		words.Take()
	}
	words.AcceptAny("from", "in")
	name := words.Name()
	if words.Accept("with") {
		words.Expect("(", "timeout")
		words.Accept("=")
		var err error
		if patience, err = parseDuration(words.Value()); err != nil {
			panic(err)
		}
		words.Expect(")")
	}
	s.describe = func(context.Context) error {
		if cursor := c.portals[name]; cursor != nil && !skips {
			s.columns = cursor.columns
		}
		return nil
	}
	s.run = func(ctx context.Context, _ []any) (*result, error) {
		cursor, err := c.portal(name)
		if err != nil {
			return nil, err
		} else if cursor.result == nil || cursor.result.tag != "SELECT" {
			return nil, pgsql.Errorf(pgsql.UnknownCursor, "%s is not a query that has started", pgsql.Quote(name))
		}
		isLive := cursor.result.isLive
		part := &result{tag: "FETCH", rows: &fetchedRows{cursor.result.rows, count, isLive, patience}, isLive: isLive}
		if !skips {
			return part, nil
		}
		skipped, _, err := c.pump(ctx, part, 0, func([]any) error { return nil })
		return &result{tag: counted("MOVE", skipped)}, err
	}
}

// fetchedRows are the next few of a cursor. From a subscription they are those that are ready once any is, or none when patience runs out.
type fetchedRows struct {
	rows
	left     int64
	isLive   bool
	patience time.Duration
}

func (r *fetchedRows) close() {}

func (r *fetchedRows) await(ctx context.Context) (bool, error) {
	if r.left == 0 {
		return false, nil
	} else if !r.isLive {
		return r.rows.await(ctx)
	}
	patient, cancel := context.WithTimeout(ctx, r.patience)
	defer cancel()
	more, err := r.rows.await(patient)
	if errors.Is(err, context.DeadlineExceeded) {
		return false, nil
	}
	return more, err
}

func (r *fetchedRows) ready() iter.Seq2[[]any, error] {
	return func(yield func([]any, error) bool) {
		for values, err := range r.rows.ready() {
			if r.left--; !yield(values, err) || r.left == 0 {
				return
			}
		}
		if r.isLive {
			r.left = 0
		}
	}
}
