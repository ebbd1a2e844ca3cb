package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/base/diag"
)

// postgres speaks PostgreSQL's protocol. A result has a connection to itself for as long as its rows last.
type postgres struct {
	Address
	config *pgconn.Config
	idle   chan *connection // holds at most one
}

type connection struct {
	*pgconn.PgConn
	warnings  []string
	idleSince time.Time
}

// newPostgres wants TLS with a good certificate beyond loopback, unless the URL says otherwise. It never sends the password itself.
func newPostgres(a Address) (Client, error) {
	u, query := a.url, a.url.Query()
	mode := "verify-full"
	if host := u.Hostname(); !query.Has("sslrootcert") && (host == "localhost" || net.ParseIP(host).IsLoopback()) {
		mode = "prefer"
	}
	query.Set("sslmode", cmp.Or(query.Get("sslmode"), mode))
	query.Set("require_auth", "scram-sha-256")
	u.RawQuery = query.Encode()
	config, err := pgconn.ParseConfig(u.String())
	if err != nil {
		return nil, fmt.Errorf("cannot use the server's URL: %s", diag.Escape(causeOf(err)))
	}
	config.User, config.Password, config.Database = a.User, a.Password, cmp.Or(config.Database, "streamsql")
	config.ConnectTimeout, config.MaxProtocolMessageBodyLen = cmp.Or(config.ConnectTimeout, connectTimeout), longestMessage
	config.BuildContextWatcherHandler = func(c *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.CancelRequestContextWatcherHandler{Conn: c, DeadlineDelay: 2 * time.Second}
	}
	return &postgres{a, config, make(chan *connection, 1)}, nil
}

func (p *postgres) Close() {
	select {
	case c := <-p.idle:
		c.close()
	default:
	}
}

func (c *connection) close() { _ = c.Close(context.Background()) } // The socket is closed even so.

func (p *postgres) take(ctx context.Context) (*connection, error) {
	select {
	case c := <-p.idle:
		// The server may have closed it meanwhile, which a statement could not tell from a loss on its own way.
		if time.Since(c.idleSince) < time.Second/10 || c.Ping(ctx) == nil {
			return c, nil
		}
		c.close()
	default:
	}
	const mostWarnings = 100
	c, config := new(connection), p.config.Copy()
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) {
		if len(c.warnings) < mostWarnings {
			c.warnings = append(c.warnings, strings.TrimSuffix(notice.Message+"\nhint: "+notice.Hint, "\nhint: "))
		}
	}
	var err error
	if c.PgConn, err = pgconn.ConnectConfig(ctx, config); err == nil {
		return c, nil
	} else if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == badLogin {
		return nil, p.refused()
	} else if ok {
		return nil, faultIn("", refusal)
	}
	return nil, cmp.Or(ctx.Err(), p.unreachable(err))
}

func (p *postgres) Run(ctx context.Context, sql string) (*Result, error) {
	if strings.Contains(sql, "\x00") {
		return nil, &streamsql.Error{Code: string(diag.Syntax), Cause: "PostgreSQL's protocol cannot carry the character NUL", Hint: "use the server's other URL"}
	}
	c, err := p.take(ctx)
	if err != nil {
		return nil, err
	}
	c.warnings = nil
	r := &pgRows{postgres: p, ctx: ctx, sql: sql, connection: c, results: c.Exec(ctx, sql)}
	if strings.Contains(strings.ToLower(sql), "stdin") { // A server passes over this unless it is waiting for rows.
		c.Frontend().Send(&pgproto3.CopyFail{Message: "the shell has no rows to send; use psql's \\copy, or POST them"})
		_ = c.Frontend().Flush() // The results will tell.
	}
	for r.results.NextResult() {
		if r.reader = r.results.ResultReader(); len(r.reader.FieldDescriptions()) > 0 {
			r.fields = slices.Clone(r.reader.FieldDescriptions())
			return &Result{Columns: columnsOf(r.fields), Rows: r, Warnings: c.warnings}, nil
		}
		_, _ = r.reader.Close() // The results have its error too.
	}
	defer r.Close()
	if err := r.finish(); err != nil {
		return nil, err
	}
	return &Result{Warnings: c.warnings}, nil
}

type pgRows struct {
	postgres   *postgres
	ctx        context.Context
	sql        string
	connection *connection
	results    *pgconn.MultiResultReader
	reader     *pgconn.ResultReader
	fields     []pgconn.FieldDescription
}

func (r *pgRows) Next() ([]*string, error) {
	if !r.reader.NextRow() {
		return nil, cmp.Or(r.finish(), io.EOF)
	} else if len(r.reader.Values()) != len(r.fields) {
		r.connection.Conn().Close() // Nothing more from it can be believed.
		return nil, r.postgres.lost(errStrange)
	}
	values := make([]*string, len(r.fields))
	for i, value := range r.reader.Values() {
		if value != nil {
			values[i] = new(respell(r.fields[i].DataTypeOID, string(value)))
		}
	}
	return values, nil
}

// finish reads all that is left of the answer.
func (r *pgRows) finish() error {
	err := r.results.Close()
	if fault, ok := errors.AsType[*pgconn.PgError](err); ok {
		return cmp.Or(r.ctx.Err(), faultIn(r.sql, fault))
	} else if err != nil {
		return cmp.Or(r.ctx.Err(), r.postgres.lost(err))
	}
	return nil
}

// Close keeps the connection for the next statement, unless a cancellation or a failed transaction could reach that.
func (r *pgRows) Close() {
	_ = r.results.Close() // Its error has been told, or is not wanted.
	c := r.connection
	if c.idleSince = time.Now(); r.ctx.Err() == nil && !c.IsClosed() && c.TxStatus() == 'I' {
		select {
		case r.postgres.idle <- c:
			return
		default:
		}
	}
	c.close()
}

// faultIn gives an error the place and the excerpt that the engine has for it.
func faultIn(sql string, e *pgconn.PgError) error {
	fault := diag.Error{Code: diag.Code(e.Code), Cause: e.Message, Hint: e.Hint}
	if characters := []rune(sql); e.Position > 0 && int(e.Position) <= len(characters)+1 {
		fault.Pos = diag.Pos{File: &diag.File{Name: "sql", Text: sql}, Offset: min(len(string(characters[:e.Position-1])), len(sql))}
	} else if place, _, _ := strings.Cut(e.Where, "\n"); place != "" {
		fault.Cause += " (at " + strings.TrimSpace(place) + ")"
	}
	return new(streamsql.Error(fault.Report()))
}
