package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/base/diag"
)

// The codes of the faults that are the port's own, as PostgreSQL has them.
const (
	badRequest         diag.Code = "08P01"
	badLogin           diag.Code = "28P01"
	tooManyConnections diag.Code = "53300"
	stopping           diag.Code = "57P01"
	bug                diag.Code = "XX000"
)

// internalError starts the message of a panic, which goes on with a stack.
const internalError = "internal error:"

var errStopping = refuse(http.StatusServiceUnavailable, stopping, "the server is stopping")

// fault is an error as a client gets it.
type fault struct {
	Code    diag.Code `json:"code"`
	Message string    `json:"message"`
	Hint    string    `json:"hint,omitempty"`
	File    string    `json:"file,omitempty"`
	Line    int       `json:"line,omitempty"`
	Column  int       `json:"column,omitempty"`
	Excerpt string    `json:"excerpt,omitempty"`
	Next    *fault    `json:"next,omitempty"`

	status int
}

func refuse(status int, code diag.Code, format string, args ...any) *fault {
	return &fault{status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

func (f *fault) withHint(hint string) *fault {
	f.Hint = hint
	return f
}

func (f *fault) Error() string { return f.Message }

// statuses has those of the engine's codes that are not just a bad request.
var statuses = map[diag.Code]int{diag.Denied: http.StatusForbidden, diag.DiskFull: http.StatusInsufficientStorage}

func faultOf(err error) *fault {
	if own, ok := errors.AsType[*fault](err); ok {
		return own
	}
	e, ok := errors.AsType[*streamsql.Error](err)
	switch {
	case errors.Is(err, streamsql.ErrClosed):
		return errStopping
	case errors.Is(err, context.Canceled):
		return refuse(http.StatusBadRequest, diag.Canceled, "the request has been cancelled")
	case strings.HasPrefix(err.Error(), internalError):
		return refuse(http.StatusInternalServerError, bug, "the server has met a bug of its own").withHint("its log has the details")
	case !ok:
		return refuse(http.StatusBadRequest, diag.Running, "%s", diag.Redact(err.Error()))
	}
	code := diag.Code(e.Code)
	f := &fault{code, e.Cause, e.Hint, e.File, e.Line, e.Column, e.Excerpt, nil, cmp.Or(statuses[code], http.StatusBadRequest)}
	if row, ok := errors.AsType[*streamsql.RowError](err); ok && row.Source != "" {
		f.Message = fmt.Sprintf("%s:%d: %s", diag.Redact(row.Source), row.Line, f.Message)
	}
	if e.Next != nil {
		f.Next = faultOf(e.Next)
	}
	return f
}

// fail answers with an error. After some rows, it may not return.
func (x *exchange) fail(err error) {
	f := faultOf(err)
	if f.Code == bug {
		x.Warn(err.Error())
	}
	if x.begun == nil {
		x.reject(f.status, `{"error":`+toJSON(f)+"}\n")
		return
	}
	_, _ = fmt.Fprintf(x, x.begun.failure, toJSON(f))
	if x.begun != events { // Only that can tell an error from a row.
		_ = x.control.Flush()
		panic(http.ErrAbortHandler)
	}
}
