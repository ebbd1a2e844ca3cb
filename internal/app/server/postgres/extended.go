package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/streamsql/streamsql/internal/app/server/postgres/pgsql"
	"github.com/streamsql/streamsql/internal/app/server/postgres/pgvalue"
	"github.com/streamsql/streamsql/parser"
)

// extended answers a message of the extended protocol. With an error it returns the statement that this is about, if any.
func (c *conn) extended(kind byte, length int) (*statement, error) {
	switch kind {
	case 'P':
		return dispatch(c, length, c.parse)
	case 'B':
		return dispatch(c, length, func(m *pgproto3.Bind) (*statement, error) { return nil, c.bind(m, length) })
	case 'D':
		return dispatch(c, length, c.describe)
	case 'E':
		return dispatch(c, length, c.executePortal)
	case 'C':
		return dispatch(c, length, c.close)
	}
	return nil, violation("there is no message of the type %q here", kind)
}

func dispatch[M any, P interface {
	*M
	pgproto3.FrontendMessage
}](c *conn, length int, answer func(P) (*statement, error)) (*statement, error) {
	message := P(new(M))
	if err := c.receive(length, message); err != nil {
		return nil, err
	}
	return answer(message)
}

func (c *conn) parse(m *pgproto3.Parse) (*statement, error) {
	if m.Name == "" {
		c.closeStatement("")
	} else if c.statements[m.Name] != nil {
		return nil, pgsql.Errorf(pgsql.DuplicateStatement, "prepared statement %s already exists", pgsql.Quote(m.Name))
	}
	text := pgsql.Standardize(m.Query)
	s := &statement{size: len(m.Name) + len(text) + 4*len(m.ParameterOIDs), parameters: m.ParameterOIDs}
	if texts, offsets := parser.Split(text); len(texts) > 1 {
		return nil, pgsql.Errorf(pgsql.Syntax, "only one statement can be prepared at a time")
	} else if len(texts) == 1 {
		s.text, s.before = texts[0], text[:offsets[0]]
	}
	for i, oid := range s.parameters {
		if oid == pgtype.UnknownOID {
			s.parameters[i] = 0
		}
	}
	err := c.interpret(s)
	if err == nil && s.describe != nil {
		err = c.interruptibly(s.describe)
	}
	if err == nil {
		err = c.hold(s.size, len(c.statements), mostStatements, "prepared statements")
	}
	if err == nil {
		s.infer(slices.Repeat([]pgvalue.OID{pgtype.TextOID}, len(s.parameters)))
		c.statements[m.Name] = s
		c.send(&pgproto3.ParseComplete{})
	}
	return s, err
}

// hold counts the bytes of one more statement or portal, unless that would pass a limit.
func (c *conn) hold(size, count, most int, what string) error {
	if count >= most || c.held+size > mostHeld*c.most {
		return pgsql.Errorf(pgsql.OverLimit, "a connection can have %d %s, and %d bytes in its statements and portals", most, what, mostHeld*c.most).
			WithHint("close those that are no longer needed")
	}
	c.held += size
	return nil
}

func (c *conn) bind(m *pgproto3.Bind, size int) error {
	s, err := c.statement(m.PreparedStatement)
	if err != nil {
		return err
	}
	if len(m.Parameters) != len(s.parameters) {
		return pgsql.Errorf(pgsql.ProtocolViolation, "the statement has %d parameters, but is given %d", len(s.parameters), len(m.Parameters))
	} else if err := formats(m.ParameterFormatCodes).check(len(s.parameters)); err != nil {
		return err
	}
	p := &portal{statement: s, args: make([]any, len(m.Parameters)), formats: m.ResultFormatCodes, size: size + s.size}
	for i, data := range m.Parameters {
		if p.args[i], err = pgvalue.Decode(s.parameters[i], formats(m.ParameterFormatCodes).isBinary(i), data); err != nil {
			if fault, ok := errors.AsType[*pgsql.Error](err); ok {
				fault.Message = fmt.Sprintf("$%d: %s", i+1, fault.Message)
			}
			return err
		}
	}
	if m.DestinationPortal == "" {
		c.closePortal("")
	}
	if err = c.addPortal(m.DestinationPortal, p); err == nil {
		c.send(&pgproto3.BindComplete{})
	}
	return err
}

func (c *conn) describe(m *pgproto3.Describe) (*statement, error) {
	if m.ObjectType == 'S' {
		s, err := c.statement(m.Name)
		if err == nil {
			c.send(&pgproto3.ParameterDescription{ParameterOIDs: s.parameters})
			c.describeRows(s.columns, nil)
		}
		return s, err
	}
	p, err := c.portal(m.Name)
	if err != nil {
		return nil, err
	}
	// The types of a query's columns can depend on its arguments, so it starts now.
	if p.statement.columns != nil && p.result == nil {
		if err := c.interruptibly(func(ctx context.Context) error { return c.start(ctx, p, true) }); err != nil {
			return p.statement, err
		}
		p.adopt()
	}
	c.describeRows(p.columns, p.formats)
	return nil, nil
}

func (c *conn) executePortal(m *pgproto3.Execute) (*statement, error) {
	p, err := c.portal(m.Portal)
	if err != nil {
		return nil, err
	}
	isLast := true
	if p.statement.role == inserts && !p.statement.asksForData { // No answer is due before another message.
		next, err := c.in.Peek(1)
		if err != nil {
			return nil, err
		}
		isLast = next[0] == 'S'
	}
	return p.statement, c.execute(p, int64(max(int32(m.MaxRows), 0)), isLast)
}

func (c *conn) close(m *pgproto3.Close) (*statement, error) {
	if m.ObjectType == 'S' {
		c.closeStatement(m.Name)
	} else {
		c.closePortal(m.Name)
	}
	c.send(&pgproto3.CloseComplete{})
	return nil, nil
}

func (c *conn) statement(name string) (*statement, error) {
	if s := c.statements[name]; s != nil {
		return s, nil
	}
	return nil, pgsql.Errorf(pgsql.UnknownStatement, "prepared statement %s does not exist", pgsql.Quote(name))
}

func (c *conn) closeStatement(name string) {
	if s := c.statements[name]; s != nil {
		c.held -= s.size
		delete(c.statements, name)
	}
}

// formats says which of some values are binary: none if it is empty, or else with one code for all or one for each.
type formats []int16

func (f formats) isBinary(i int) bool {
	return len(f) > 0 && f[min(i, len(f)-1)] == pgtype.BinaryFormatCode
}

func (f formats) check(values int) error {
	if len(f) > 1 && len(f) != values || slices.ContainsFunc(f, func(code int16) bool { return code != 0 && code != 1 }) {
		return pgsql.Errorf(pgsql.ProtocolViolation, "%d values need one format, or one each, and it must be 0 or 1", values)
	}
	return nil
}
