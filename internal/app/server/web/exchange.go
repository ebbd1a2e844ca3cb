package web

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/base/memory"
)

// exchange is a request and its answer. A client that stops sending or reading is cut off after the limit on idle time.
type exchange struct {
	*server
	http.ResponseWriter
	request *http.Request
	control *http.ResponseController
	session *streamsql.Session // nil on a public route
	detach  func()             // tells drain not to wait for the request
	unread  atomic.Bool        // some of the request's body is still to come
	begun   *format            // of the rows that have been sent with a status of 200, if any have
}

func newExchange(s *server, w http.ResponseWriter, request *http.Request) *exchange {
	x := &exchange{server: s, ResponseWriter: w, request: request, control: http.NewResponseController(w), detach: func() {}}
	if x.unread.Store(request.ContentLength != 0); x.unread.Load() { // The library waits for what is left of a body that nobody wants.
		_ = x.control.SetReadDeadline(time.Now().Add(s.Limits.Login))
	}
	x.Header().Set("Cache-Control", "no-store")
	x.Header().Set("X-Content-Type-Options", "nosniff")
	x.Header().Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
	return x
}

// Write gives the client its time for each piece, so that a slow one can still take a long row.
func (x *exchange) Write(text []byte) (written int, err error) {
	for err == nil && written < len(text) {
		var n int
		_ = x.control.SetWriteDeadline(time.Now().Add(x.Limits.Idle))
		n, err = x.ResponseWriter.Write(text[written:min(written+chunkSize, len(text))])
		written += n
	}
	return written, err
}

// send gives a whole answer. A client that has gone away is no error.
func (x *exchange) send(contentType, text string) error {
	x.Header().Set("Content-Type", contentType)
	_, _ = io.WriteString(x, text)
	return nil
}

// reject answers with an error. If the body is still coming, it takes that for a while, since many clients read nothing
// until they have sent it all, and would lose the answer if the connection were closed on them.
func (x *exchange) reject(status int, text string) {
	x.Header().Set("Content-Type", jsonType)
	x.Header().Set("Content-Length", strconv.Itoa(len(text)))
	lingers := x.unread.Swap(false)
	if lingers {
		x.Header().Set("Connection", "close")
	}
	x.WriteHeader(status)
	if _, err := io.WriteString(x, text); lingers && err == nil && x.control.Flush() == nil {
		x.detach()
		_ = x.control.SetReadDeadline(time.Now().Add(x.Limits.Login))
		_, _ = io.Copy(io.Discard, x.request.Body)
	}
}

// toJSON spells one of this package's own values on one line.
func toJSON(value any) string {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // They hold only text and whole numbers.
	return string(bytes.TrimSpace(text.Bytes()))
}

// queryOf is URL.Query, except that it drops no parameter in silence.
func queryOf(request *http.Request) (url.Values, error) {
	query, err := url.ParseQuery(request.URL.RawQuery)
	if err != nil {
		return nil, refuse(http.StatusBadRequest, badRequest, "cannot read the parameters in the URL: %v", err).withHint("write ; as %3B, and % as %25")
	}
	return query, nil
}

// body is that of a request. The engine may read it on a goroutine of its own.
type body struct {
	*exchange
	limited  io.Reader
	tooLarge *fault
	reading  sync.Mutex
	failure  atomic.Pointer[fault] // why it could not be read to its end
}

// openBody refuses at once a body that says that it is over a limit. The hint says what to do then.
func (x *exchange) openBody(limit int64, hint string) (*body, error) {
	b := &body{exchange: x, limited: http.MaxBytesReader(nil, x.request.Body, limit)}
	b.tooLarge = refuse(http.StatusRequestEntityTooLarge, diag.OverLimit, "the body is larger than the limit of %s", memory.Size(limit)).withHint(hint)
	if x.request.ContentLength > limit {
		return nil, b.tooLarge
	}
	return b, nil
}

func (b *body) Read(buffer []byte) (int, error) {
	if !b.unread.Load() { // A deadline would now be for the read by which the library notices that the client has left.
		return 0, io.EOF
	}
	b.reading.Lock()
	defer b.reading.Unlock()
	_ = b.control.SetReadDeadline(time.Now().Add(b.Limits.Idle))
	n, err := b.limited.Read(buffer)
	switch {
	case err == nil:
		return n, nil
	case errors.Is(err, io.EOF):
		b.unread.Store(false)
		return n, io.EOF
	case errors.As(err, new(*http.MaxBytesError)):
		b.failure.Store(b.tooLarge)
	case errors.Is(err, os.ErrDeadlineExceeded):
		b.failure.Store(refuse(http.StatusRequestTimeout, diag.OverLimit, "the body has stalled for longer than the limit of %v", b.Limits.Idle))
	default:
		b.failure.Store(refuse(http.StatusBadRequest, badRequest, "the body was cut short"))
	}
	return n, b.failure.Load()
}

// blame returns the fault of the body, if there was one, in place of what that led to.
func (b *body) blame(err error) error {
	if errors.Is(err, context.Canceled) { // The library cancels a request just before its failed read returns.
		b.reading.Lock()
		defer b.reading.Unlock()
	}
	if failure := b.failure.Load(); failure != nil && err != nil {
		return failure
	}
	return err
}
