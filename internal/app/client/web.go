package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"os"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/base/diag"
)

// web speaks HTTP. It asks for server-sent events, which alone tell a row, an error and the end apart.
// It uses no proxy and follows no redirection, so the password goes only where the URL says.
type web struct {
	Address
	transport *http.Transport
}

func newWeb(a Address) (Client, error) {
	secure := new(tls.Config)
	if path := a.url.Query().Get("sslrootcert"); path != "" {
		text, err := os.ReadFile(path)
		if secure.RootCAs = x509.NewCertPool(); err != nil || !secure.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("cannot use sslrootcert: %w", cmp.Or(err, errors.New("the file has no certificate in PEM form")))
		}
	}
	dialer := &net.Dialer{Timeout: connectTimeout}
	return &web{a, &http.Transport{DialContext: dialer.DialContext, TLSClientConfig: secure, TLSHandshakeTimeout: connectTimeout}}, nil
}

func (w *web) Close() { w.transport.CloseIdleConnections() }

func (w *web) Run(ctx context.Context, sql string) (*Result, error) {
	endpoint := w.url.JoinPath("sql")
	endpoint.RawQuery = ""
	isAwaited := new(atomic.Bool)
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn:              func(httptrace.GotConnInfo) { isAwaited.Store(true) },
		GotFirstResponseByte: func() { isAwaited.Store(false) }, // An error after this is from a port that speaks no HTTP.
	})
	request, err := http.NewRequestWithContext(traced, http.MethodPost, endpoint.String(), strings.NewReader(sql))
	if err != nil {
		return nil, w.unreachable(err)
	}
	request.SetBasicAuth(w.User, w.Password)
	request.Header.Set("Content-Type", "application/sql")
	request.Header.Set("Accept", eventStream)
	response, err := w.transport.RoundTrip(request)
	switch {
	case err != nil && isAwaited.Load():
		return nil, cmp.Or(ctx.Err(), w.lost(err))
	case err != nil:
		return nil, cmp.Or(ctx.Err(), w.unreachable(err))
	case response.StatusCode == http.StatusOK && strings.HasPrefix(response.Header.Get("Content-Type"), eventStream):
		return w.startRows(response)
	}
	defer response.Body.Close()
	var answer struct {
		Error    *fault
		Kind     string
		Rejected int64
		Warnings []string
	}
	_ = json.NewDecoder(io.LimitReader(response.Body, longestMessage)).Decode(&answer) // It then has neither a Kind nor an Error.
	switch {
	case response.StatusCode == http.StatusUnauthorized:
		return nil, w.refused()
	case answer.Error != nil:
		return nil, answer.Error.public()
	case response.StatusCode != http.StatusOK || answer.Kind == "":
		return nil, cmp.Or(ctx.Err(), w.unreachable(fmt.Errorf("%v (status %d)", errStrange, response.StatusCode))) //nolint:errorlint // All of it is the cause.
	}
	return &Result{Rejected: answer.Rejected, Warnings: answer.Warnings}, nil
}

const eventStream = "text/event-stream"

type fault struct {
	Code, Message, Hint, File, Excerpt string
	Line, Column                       int
	Next                               *fault
}

func (f *fault) public() error {
	line, caret, _ := strings.Cut(f.Excerpt, "\n")
	e := &streamsql.Error{Code: f.Code, Cause: f.Message, Hint: f.Hint, File: f.File, Line: f.Line, Column: f.Column, Excerpt: diag.Escape(line) + "\n" + diag.Escape(caret)}
	if f.Next != nil {
		e.Next = f.Next.public()
	}
	return e
}

type events struct {
	*web
	columns []catalog.Column
	body    io.Closer
	lines   *bufio.Scanner
	members jsontext.Decoder
}

func (w *web) startRows(response *http.Response) (*Result, error) {
	result := new(Result)
	if json.Unmarshal([]byte(response.Header.Get("Streamsql-Columns")), &result.Columns) != nil || len(result.Columns) == 0 ||
		json.Unmarshal([]byte(cmp.Or(response.Header.Get("Streamsql-Warnings"), "[]")), &result.Warnings) != nil {
		response.Body.Close()
		return nil, w.unreachable(errStrange)
	}
	lines := bufio.NewScanner(response.Body)
	lines.Buffer(nil, longestMessage)
	result.Rows = &events{web: w, columns: result.Columns, body: response.Body, lines: lines}
	return result, nil
}

func (e *events) Close() { e.body.Close() }

func (e *events) Next() ([]*string, error) {
	for event := ""; e.lines.Scan(); {
		field, value, _ := bytes.Cut(e.lines.Bytes(), []byte(": "))
		switch {
		case string(field) == "event":
			event = string(value)
		case string(field) != "data":
		case event == "end":
			for e.lines.Scan() { // A connection is used again only after its body has been read.
			}
			return nil, io.EOF
		case event == "error":
			var f fault
			if json.Unmarshal(value, &f) != nil {
				return nil, e.lost(errStrange)
			}
			return nil, f.public()
		default:
			return e.decode(value)
		}
	}
	return nil, e.lost(cmp.Or(e.lines.Err(), io.ErrUnexpectedEOF))
}

// decode reads the members of an object in turn, since two columns may have one name.
func (e *events) decode(object []byte) ([]*string, error) {
	values := make([]*string, len(e.columns))
	e.members.Reset(bytes.NewBuffer(object), jsontext.AllowDuplicateNames(true))
	_, _ = e.members.ReadToken() // After any fault, the next value has one too.
	for i, column := range e.columns {
		_ = e.members.SkipValue()
		text, err := e.members.ReadValue()
		kind := text.Kind()
		if err == nil && kind == '"' && column.Type != catalog.JSON {
			text, err = jsontext.AppendUnquote(nil, text)
		}
		if err != nil {
			return nil, e.lost(errStrange)
		} else if kind != 'n' {
			values[i] = new(string(text))
		}
	}
	return values, nil
}
