package postgres

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/server/postgres/pgsql"
	"github.com/streamsql/streamsql/parser"
)

// conn is one client's connection. Only interrupt is for other goroutines.
type conn struct {
	wire
	server   *server
	user     string
	database string // The one that there is goes by any name.
	key      pgproto3.BackendKeyData
	session  *streamsql.Session

	settings    settings
	transaction transaction
	statements  map[string]*statement
	portals     map[string]*portal // and cursors
	held        int                // bytes, in both of those
	isSkipping  bool               // to the next Sync, after an error
	cancel      atomic.Pointer[context.CancelCauseFunc]
}

func newConn(s *server, socket net.Conn) *conn {
	c := &conn{server: s, statements: map[string]*statement{}, portals: map[string]*portal{}}
	c.socket, c.in, c.draining, c.isBetween = socket, bufio.NewReaderSize(&c.wire, 1<<14), s.draining, true
	c.most, c.idle, c.deadline = loginMessage, s.Limits.Idle, time.Now().Add(s.Limits.Login)
	return c
}

func (c *conn) serve() {
	socket := c.socket
	defer func() { c.socket.Close() }()
	alive, end := context.WithCancel(context.Background())
	defer end()
	defer context.AfterFunc(c.draining, func() {
		wake(socket)
		select {
		case <-alive.Done():
		case <-time.After(drainTime):
			c.interrupt(errShutdown)
			socket.Close()
		}
	})()
	err := c.converse()
	if c.server.release(c); c.session != nil {
		c.closePortals(true)
		c.session.Close()
	}
	if !errors.Is(err, io.EOF) && !errors.Is(err, errGone) {
		c.idle = time.Second
		c.send(response(err, nil))
		_ = c.flush() // There is no one left to tell.
	}
	if fault, ok := errors.AsType[*pgsql.Error](err); ok && fault.Code == pgsql.OverLimit {
		c.deadline = time.Now().Add(c.idle)
		_, _ = io.Copy(io.Discard, c.in) // The client reads why only when it has sent the rest.
	}
}

// converse returns what ends the connection, which is io.EOF if the client does.
func (c *conn) converse() (err error) {
	defer func() {
		if caught := recover(); caught != nil {
			c.server.Warn(fmt.Sprintf("a fault in the PostgreSQL port has ended a connection: %v\n%s", caught, debug.Stack()))
			c.out, err = nil, pgsql.Errorf(pgsql.Internal, "the server has a fault, which it has told its operator").Fatal()
		}
	}()
	for err = c.login(); err == nil; {
		if err = c.handle(); err == nil {
			err = c.spill()
		}
	}
	return err
}

// handle answers one message. It returns only the errors that end the connection.
func (c *conn) handle() error {
	if c.isBetween && c.draining.Err() != nil {
		return errShutdown
	}
	wasBetween := c.isBetween
	kind, length, err := c.header()
	if err != nil {
		return err
	}
	switch {
	case kind == 'X':
		return io.EOF
	case kind == 'S':
		c.isSkipping = false
		return errors.Join(c.receive(length, &pgproto3.Sync{}), c.ready())
	case c.isSkipping || kind == 'd' || kind == 'c' || kind == 'f': // The last three are left from a COPY that failed.
		_, err = c.in.Discard(length)
		c.isBetween = wasBetween
		return err
	case kind == 'H':
		c.isBetween = wasBetween
		return errors.Join(c.receive(length, &pgproto3.Flush{}), c.flush())
	case kind == 'Q':
		var query pgproto3.Query
		if err := c.receive(length, &query); err != nil {
			return err
		} else if err := c.report(c.simpleQuery(query.String)); err != nil {
			return err
		}
		return c.ready()
	}
	if s, err := c.extended(kind, length); err != nil {
		c.isSkipping = true
		if err := c.report(s, err); err != nil {
			return err
		}
		return c.flush() // A Flush that follows is skipped with the rest.
	}
	return nil
}

// simpleQuery runs statements in turn, and returns the one that fails, if any.
func (c *conn) simpleQuery(text string) (*statement, error) {
	c.closeStatement("")
	c.closePortal("")
	text = pgsql.Standardize(text)
	texts, offsets := parser.Split(text)
	if len(texts) == 0 {
		c.send(&pgproto3.EmptyQueryResponse{})
	}
	for i := range texts {
		s := &statement{text: texts[i], before: text[:offsets[i]]}
		if err := c.interpret(s); err != nil {
			return s, err
		}
		p := &portal{statement: s, describesItself: true}
		err := c.execute(p, 0, i == len(texts)-1)
		if p.close(); err != nil {
			return s, err
		}
	}
	return nil, nil
}

// report tells the client of any error in a statement, which may be nil, and fails its transaction. It returns an error that is fatal.
func (c *conn) report(s *statement, err error) error {
	if fault, ok := errors.AsType[*pgsql.Error](err); err == nil || ok && fault.IsFatal {
		return err
	}
	c.send(response(err, s))
	c.abort()
	return nil
}

// ready ends a simple query or a pipeline.
func (c *conn) ready() error {
	if c.transaction.isImplicit {
		if err := c.report(nil, c.interruptibly(c.commitImplicit)); err != nil {
			return err
		}
	}
	state := c.session.State()
	if state == streamsql.Idle {
		c.endTransaction()
	}
	c.reportSettings()
	c.send(&pgproto3.ReadyForQuery{TxStatus: "ITE"[state]})
	c.isBetween = true
	return c.flush()
}

// interruptibly gives work a context that only interrupt ends, so a query that it starts can outlast it.
func (c *conn) interruptibly(work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(context.Background())
	c.cancel.Store(&cancel)
	defer c.cancel.Store(nil)
	if c.settings.timeout > 0 {
		defer time.AfterFunc(c.settings.timeout, func() { cancel(errTimeout) }).Stop()
	}
	err := work(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// interrupt fails the statement that is running, if there is one.
func (c *conn) interrupt(why error) {
	if cancel := c.cancel.Load(); cancel != nil {
		(*cancel)(why)
	}
}
