package web

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/format/encode"
)

// chunkSize is the bytes that are gathered before they are sent. A SELECT that fails sooner still has the status of its error.
const chunkSize = 64 << 10

// outcome is the answer to a statement that gives no rows. It has the fields of one that does, for a client that reads both alike.
type outcome struct {
	Columns  [0]column `json:"columns"`
	Rows     [0]any    `json:"rows"`
	Kind     string    `json:"kind"`
	Count    int64     `json:"count"`
	Rejected int64     `json:"rejected"`
	Warnings []string  `json:"warnings,omitempty"`
}

// runSQL runs the statements in the body, and answers for the last.
func (x *exchange) runSQL() error {
	sql, err := x.readSQL()
	if err != nil {
		return err
	}
	choices, err := negotiate(x.request)
	if err != nil {
		return err
	}
	query, err := queryOf(x.request)
	if err != nil {
		return err
	}
	var args []any
	for _, arg := range query["arg"] {
		args = append(args, arg)
	}
	result, err := x.session.Run(x.request.Context(), sql, args...)
	if err != nil {
		return err
	} else if result.Query != nil {
		defer result.Query.Stop()
	}
	switch {
	case x.session.State() != streamsql.Idle:
		return refuse(http.StatusBadRequest, diag.InTransaction, "the request has left a transaction open, so that has been rolled back").
			withHint("send BEGIN, the inserts and COMMIT in one request")
	case result.Kind == "":
		return refuse(http.StatusBadRequest, diag.Syntax, "the body has no statement").withHint("send the SQL as the body, as curl -d 'SELECT 1' does")
	case result.Query == nil:
		return x.send(jsonType, toJSON(outcome{Kind: result.Kind, Count: result.Rows, Rejected: result.Rejected, Warnings: result.Warnings})+"\n")
	case result.Kind == "SUBSCRIBE":
		return x.newRows(result, forSubscription(choices)).follow()
	}
	return x.newRows(result, choices[0]).sendAll()
}

func (x *exchange) readSQL() (string, error) {
	body, err := x.openBody(int64(x.Limits.Message), "send rows to /streams/NAME, or raise the limit with --max-message")
	if err != nil {
		return "", err
	}
	var sql strings.Builder
	_, err = io.Copy(&sql, body)
	return sql.String(), body.blame(err)
}

// rows is a result on its way to a client.
type rows struct {
	*exchange
	choice
	result *streamsql.Result
	line   *encode.Line

	values  []*string // of one row, as CSV spells them; nil for NULL
	targets []any     // point at those
	pending []byte
	before  string // the next row
}

func (x *exchange) newRows(result *streamsql.Result, c choice) *rows {
	columns := result.Query.Columns()
	opening, line := c.layOut(columns)
	r := &rows{exchange: x, choice: c, result: result, line: line, values: make([]*string, len(columns)), pending: []byte(opening)}
	for i := range r.values {
		r.targets = append(r.targets, &r.values[i])
	}
	return r
}

// sendAll sends a result that ends.
func (r *rows) sendAll() error {
	if err := r.result.Query.Each(r.add); err != nil {
		return r.interrupted(err)
	}
	switch {
	case r.format == document && r.result.Warnings != nil:
		r.pending = append(r.pending, `],"warnings":`+toJSON(r.result.Warnings)+"}\n"...)
	case r.format == document:
		r.pending = append(r.pending, "]}\n"...)
	}
	return r.finish()
}

var errQuiet = errors.New("no rows for a while")

// follow sends rows as soon as they are ready, and something whenever there have been none for a while.
func (r *rows) follow() error {
	r.detach()
	r.subscribers.Add(1)
	defer r.subscribers.Add(-1)
	for query := r.result.Query; ; {
		for row := range query.Ready() {
			if err := r.add(row); err != nil {
				return err
			}
		}
		if err := errors.Join(r.send(), r.control.Flush()); err != nil {
			return err
		}
		// The query ends with the request's context, and then still gives the rows that it has.
		quiet, cancel := context.WithTimeoutCause(context.Background(), r.KeepAlive, errQuiet)
		hasRows, err := query.Await(quiet)
		cancel()
		switch {
		case hasRows:
		case errors.Is(err, errQuiet):
			r.pending = append(r.pending, r.keepAlive...)
		case err != nil:
			return err
		default:
			return r.finish()
		}
	}
}

func (r *rows) add(row streamsql.Row) error {
	if err := row.Scan(r.targets...); err != nil {
		return err
	}
	text := r.pending
	text = append(text, r.before...)
	for i, value := range r.values {
		field := &r.line.Fields[i]
		switch text = append(text, field.Before...); {
		case value == nil:
			text = append(text, r.line.Null...)
		case field.Escape == nil:
			text = append(text, *value...)
		default:
			text = field.Escape(text, *value)
		}
	}
	text = append(text, r.line.End...)
	if r.pending, r.before = text, r.separator; len(text) < chunkSize {
		return nil
	}
	return r.send()
}

// send passes on what is pending, the first time after the headers.
func (r *rows) send() error {
	if r.begun == nil {
		r.begun = r.format
		r.describe(r.Header())
		r.WriteHeader(http.StatusOK)
	}
	_, err := r.Write(r.pending)
	r.pending = r.pending[:0]
	return err
}

// describe puts in headers what the format has no place for.
func (r *rows) describe(header http.Header) {
	if header.Set("Content-Type", r.mediaType); r.format == csv {
		header.Set("Content-Type", r.mediaType+"; charset=utf-8")
	}
	header.Set("X-Accel-Buffering", "no") // for nginx
	header.Set("Streamsql-Kind", r.result.Kind)
	if r.format == document {
		return
	}
	header.Set("Streamsql-Columns", inASCII(describe(r.result.Query.Columns())))
	if r.result.Warnings != nil {
		header.Set("Streamsql-Warnings", inASCII(toJSON(r.result.Warnings)))
	}
}

// finish ends a whole result. A client that has gone away is no error.
func (r *rows) finish() error {
	if r.format == events {
		r.pending = append(r.pending, "event: end\ndata: {}\n\n"...)
	}
	_ = r.send()
	return nil
}

// interrupted sends the rows from before an error, unless the error can still take their place.
func (r *rows) interrupted(err error) error {
	if r.begun != nil {
		_ = r.send()
	}
	return err
}
