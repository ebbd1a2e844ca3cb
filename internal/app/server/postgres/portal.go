package postgres

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/streamsql/streamsql/internal/app/server/postgres/pgsql"
	"github.com/streamsql/streamsql/internal/app/server/postgres/pgvalue"
)

// Clients know these words, and prepare the statement again.
var errChanged = pgsql.Errorf(pgsql.Unsupported, "cached plan must not change result type").WithHint("prepare the statement again")

// portal is a statement with its arguments, and once it has started, its result. A cursor is one too.
type portal struct {
	statement *statement
	args      []any
	formats   formats
	size      int

	describesItself bool // as in a simple query
	isHeld          bool // past the end of its transaction

	result  *result
	columns []pgvalue.Column // as the client knows them
}

// result is what a statement has given.
type result struct {
	tag    string // without the count of any rows
	rows   rows   // or nil
	isLive bool   // they are a subscription's
}

func (c *conn) portal(name string) (*portal, error) {
	if p := c.portals[name]; p != nil {
		return p, nil
	}
	return nil, pgsql.Errorf(pgsql.UnknownCursor, "cursor %s does not exist", pgsql.Quote(name))
}

func (c *conn) addPortal(name string, p *portal) error {
	if c.portals[name] != nil {
		return pgsql.Errorf(pgsql.DuplicateCursor, "cursor %s already exists", pgsql.Quote(name))
	} else if err := c.hold(p.size, len(c.portals), mostPortals, "portals and cursors"); err != nil {
		return err
	}
	c.portals[name] = p
	return nil
}

func (c *conn) closePortal(name string) {
	if p := c.portals[name]; p != nil {
		p.close()
		c.held -= p.size
		delete(c.portals, name)
	}
}

func (c *conn) closePortals(heldToo bool) {
	for name, p := range c.portals {
		if heldToo || !p.isHeld {
			c.closePortal(name)
		}
	}
}

func (p *portal) close() {
	if p.result != nil && p.result.rows != nil {
		p.result.rows.close()
	}
}

// start runs the statement. With isLast, no other follows it in its query or pipeline.
func (c *conn) start(ctx context.Context, p *portal, isLast bool) error {
	if err := c.enter(ctx, p.statement.role, isLast); err != nil {
		return err
	}
	result, err := p.statement.run(ctx, p.args)
	if err != nil {
		return err
	}
	if p.result = result; result.rows != nil {
		return p.formats.check(len(result.rows.columns()))
	}
	return nil
}

// adopt takes the columns that the rows turn out to have, for a client that is about to be told them.
func (p *portal) adopt() {
	if p.result.rows == nil {
		return
	}
	promised := p.statement.columns
	p.columns = slices.Clone(p.result.rows.columns())
	for i := range min(len(p.columns), len(promised)) {
		if p.result.rows.isUntyped(i) {
			p.columns[i].Type = promised[i].Type
		}
	}
	p.statement.columns = p.columns
}

// keepPromise takes the columns that the client was told earlier, if the rows can be sent as those.
func (p *portal) keepPromise() error {
	promised, actual := p.statement.columns, p.result.rows.columns()
	if len(promised) != len(actual) {
		return errChanged
	}
	for i, column := range promised {
		if column.Type != actual[i].Type && column.Type != pgtype.TextOID && !p.result.rows.isUntyped(i) {
			return errChanged
		}
	}
	p.columns = promised
	return nil
}

// execute sends a portal's next rows, up to most unless that is 0, and says whether that is all.
func (c *conn) execute(p *portal, most int64, isLast bool) error {
	return c.interruptibly(func(ctx context.Context) (err error) {
		if p.result == nil {
			err = c.start(ctx, p, isLast)
		} else {
			err = c.enter(ctx, neutral, isLast)
		}
		if err == nil && isLast && p.statement.role == inserts {
			err = c.commitImplicit(ctx) // before the client is told of success
		}
		switch {
		case err != nil:
			return err
		case p.result.tag == "":
			c.send(&pgproto3.EmptyQueryResponse{})
			return nil
		case p.result.rows == nil:
			c.send(&pgproto3.CommandComplete{CommandTag: []byte(p.result.tag)})
			return nil
		case p.describesItself:
			p.adopt()
			c.describeRows(p.columns, nil)
		case p.columns == nil:
			if err := p.keepPromise(); err != nil {
				return err
			}
		}
		count, isAll, err := c.pump(ctx, p.result, most, func(values []any) error { return c.sendRow(p, values) })
		if err == nil && isAll {
			c.send(&pgproto3.CommandComplete{CommandTag: []byte(counted(p.result.tag, count))})
		} else if err == nil {
			c.send(&pgproto3.PortalSuspended{})
		}
		return err
	})
}

func counted(tag string, count int64) string {
	if tag == "SHOW" {
		return tag
	}
	return tag + " " + strconv.FormatInt(count, 10)
}

// pump hands on rows until they end. If most is not 0 it stops at that many, or for a subscription, at the last that is ready.
func (c *conn) pump(ctx context.Context, r *result, most int64, take func([]any) error) (count int64, isAll bool, _ error) {
	if r.isLive {
		defer c.watch(func() { c.interrupt(errGone) })()
		defer context.AfterFunc(c.draining, func() { c.interrupt(errShutdown) })()
	}
	for {
		if r.isLive && c.flush() != nil {
			return count, false, c.err
		} else if more, err := r.rows.await(ctx); !more || ctx.Err() != nil {
			return count, true, errors.Join(context.Cause(ctx), err)
		}
		for values, err := range r.rows.ready() {
			if err == nil {
				err = take(values)
			}
			if count++; err != nil || count == most {
				return count, false, err
			} else if count%1024 == 0 && ctx.Err() != nil {
				return count, false, context.Cause(ctx)
			}
		}
		if r.isLive && most > 0 && count > 0 {
			return count, false, nil
		}
	}
}

func (c *conn) describeRows(columns []pgvalue.Column, formats formats) {
	if columns == nil {
		c.send(&pgproto3.NoData{})
		return
	}
	fields := make([]pgproto3.FieldDescription, len(columns))
	for i, column := range columns {
		fields[i] = pgproto3.FieldDescription{
			Name: []byte(sendable(column.Name)), DataTypeOID: column.Type, DataTypeSize: pgvalue.TypeOf(column.Type).Size, TypeModifier: column.Modifier,
		}
		if formats.isBinary(i) {
			fields[i].Format = pgtype.BinaryFormatCode
		}
	}
	c.send(&pgproto3.RowDescription{Fields: fields})
}

func (c *conn) sendRow(p *portal, values []any) error {
	start := c.open('D')
	c.out = binary.BigEndian.AppendUint16(c.out, uint16(len(values)))
	for i, value := range values {
		c.out = pgvalue.AppendField(c.out, p.columns[i].Type, p.formats.isBinary(i), value)
	}
	return c.seal(start)
}
