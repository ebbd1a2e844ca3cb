package postgres

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/server/postgres/pgcopy"
	"github.com/streamsql/streamsql/internal/app/server/postgres/pgsql"
	"github.com/streamsql/streamsql/internal/app/server/postgres/pgvalue"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

// readCopy reads what follows COPY: name [(columns)] FROM STDIN, or that or (query) TO STDOUT, and then the options.
func (c *conn) readCopy(s *statement, words *pgsql.Scanner) {
	var query *statement
	var load streamsql.Load
	if words.Accept("(") {
		start := *words
		for depth := 0; words.Kind != pgsql.End && (depth > 0 || !words.Is(")")); {
			if word := words.Take(); word.Is("(") {
				depth++
			} else if word.Is(")") {
				depth--
			}
		}
		query = c.readQuery(s, &start, words.Start)
		words.Expect(")")
	} else {
		schema := ""
		if load.Into = words.Name(); words.Accept(".") {
			schema, load.Into = load.Into, words.Name()
		}
		if load.Columns = words.Names(); words.Is("to") {
			query = c.enclose(s, selection(schema, load))
			s.inner, query.inner = len(s.text), len(s.text)
		} else if schema != "" && schema != "public" {
			load.Into = schema + "." + load.Into
		}
	}
	if query == nil {
		words.Expect("from")
	} else {
		words.Expect("to")
	}
	if !words.AcceptAny("stdin", "stdout") {
		panic(pgsql.Errorf(pgsql.Unsupported, "COPY takes only FROM STDIN and TO STDOUT").At(words.Token).WithHint(`for a file of your own, psql has \copy`))
	}
	format := pgcopy.ParseFormat(words, query == nil)
	if query == nil {
		s.role, s.asksForData = inserts, true
		s.run = func(ctx context.Context, _ []any) (*result, error) { return c.copyIn(ctx, load, format) }
	} else {
		s.run = func(ctx context.Context, args []any) (*result, error) { return c.copyOut(ctx, query, args, format) }
	}
}

// selection returns the query for COPY name TO STDOUT.
func selection(schema string, of streamsql.Load) string {
	list, from := []string{"*"}, ast.Quoted(of.Into)
	if schema != "" {
		from = ast.Quoted(schema) + "." + from
	}
	for i, name := range of.Columns {
		list = append(list[:i], ast.Quoted(name))
	}
	return "SELECT " + strings.Join(list, ", ") + " FROM " + from
}

func formatCodes(format *pgcopy.Format, columns int) (overall byte, each []uint16) {
	if format.IsBinary {
		overall = 1
	}
	return overall, slices.Repeat([]uint16{uint16(overall)}, columns)
}

func (c *conn) copyOut(ctx context.Context, query *statement, args []any, format *pgcopy.Format) (*result, error) {
	r, err := query.run(ctx, args)
	if err != nil {
		return nil, err
	}
	defer r.rows.close()
	overall, each := formatCodes(format, len(r.rows.columns()))
	c.send(&pgproto3.CopyOutResponse{OverallFormat: overall, ColumnFormatCodes: each})
	writer := format.NewWriter(r.rows.columns())
	if header := writer.Header(); header != nil {
		c.send(&pgproto3.CopyData{Data: header})
	}
	count, _, err := c.pump(ctx, r, 0, func(values []any) error {
		start := c.open('d')
		c.out = writer.AppendRow(c.out, values)
		return c.seal(start)
	})
	if err != nil {
		return nil, err
	} else if trailer := writer.Trailer(); trailer != nil {
		c.send(&pgproto3.CopyData{Data: trailer})
	}
	c.send(&pgproto3.CopyDone{})
	return &result{tag: counted("COPY", count)}, nil
}

func (c *conn) copyIn(ctx context.Context, load streamsql.Load, format *pgcopy.Format) (*result, error) {
	own, err := c.session.Columns(ctx, load)
	if err != nil {
		return nil, err
	}
	columns := pgvalue.ColumnsOf(own)
	overall, each := formatCodes(format, len(columns))
	if c.send(&pgproto3.CopyInResponse{OverallFormat: overall, ColumnFormatCodes: each}); c.flush() != nil {
		return nil, c.err
	}
	data := &copyData{wire: &c.wire}
	var done *streamsql.Result
	if format.IsBinary {
		done, err = c.session.LoadRows(ctx, load, pgcopy.BinaryRows(data, columns, c.most))
	} else {
		var text io.Reader
		text, load.Options = format.AsCSV(data, pgcopy.Names(columns), c.most)
		noted := &notingReader{Reader: text}
		if done, err = c.session.Load(ctx, load, noted); noted.fault.Load() != nil {
			err = noted.fault.Load()
		}
	}
	if own := data.close(); own != nil {
		err = own
	}
	return c.resultOf(done, err)
}

// notingReader keeps the port's own error, whose code the engine would lose.
type notingReader struct {
	io.Reader
	fault atomic.Pointer[pgsql.Error]
}

func (r *notingReader) Read(p []byte) (int, error) {
	count, err := r.Reader.Read(p)
	if fault, ok := errors.AsType[*pgsql.Error](err); ok {
		r.fault.Store(fault)
	}
	return count, err
}

// copyData reads the contents of a client's CopyData messages. The engine reads it on a goroutine that can outlast a load that fails.
type copyData struct {
	*wire
	mutex sync.Mutex
	left  int   // of the message that has begun
	ended error // io.EOF after CopyDone
}

func (d *copyData) Read(p []byte) (count int, err error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for d.left == 0 && d.ended == nil {
		d.ended = d.next()
	}
	if d.ended != nil {
		return 0, d.ended
	}
	count, d.ended = d.in.Read(p[:min(len(p), d.left)])
	d.left -= count
	return count, d.ended
}

func (d *copyData) next() error {
	kind, length, err := d.header()
	if err != nil {
		return err
	} else if kind == 'd' {
		d.left = length
		return nil
	}
	body, err := d.body(length)
	switch {
	case err != nil || kind == 'H' || kind == 'S':
		return err
	case kind == 'c':
		return io.EOF
	case kind == 'f':
		return pgsql.Errorf(pgsql.Canceled, "the client has given up the COPY: %s", pgsql.Quote(strings.TrimSuffix(string(body), "\x00")))
	}
	return violation("a message of the type %q cannot be inside a COPY", kind)
}

// close takes the connection back, between two messages. It returns what the port has found wrong with the data.
func (d *copyData) close() error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	ended := d.ended
	d.ended = io.ErrClosedPipe
	if _, err := d.in.Discard(d.left); err != nil || ended == io.EOF { //nolint:errorlint // It is never wrapped.
		return err
	}
	return ended
}
