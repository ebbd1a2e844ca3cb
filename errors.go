package streamsql

import (
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/parser"
)

// Error is a fault in a script, or in how it is run, with its place and its mend.
type Error = parser.Error

// RowError is a row that could not be read, was late, or made an expression fail. It wraps an *Error,
// which has the cause, the mend and any place in the script.
type RowError struct {
	// Source and Line say where the row was read. A row that the program inserted has its stream's name,
	// and its number from 1: in the call that failed, or among the rows that the failed query has taken.
	// Source is empty for a row that a query computed.
	Source string
	Line   int64
	Late   bool

	text  string
	cause error
}

func (e *RowError) Error() string { return e.text }

// Unwrap returns the *Error.
func (e *RowError) Unwrap() error { return e.cause }

// public gives an error from inside the engine its exported type.
func public(err error) error {
	switch e := err.(type) { //nolint:errorlint // A wrapper's words would be lost by unwrapping.
	case *diag.Error:
		return new(Error(e.Report()))
	case job.BadRow:
		bad := &RowError{text: e.Error(), cause: public(diag.BadData.At(diag.Pos{}, e.Unwrap()))}
		bad.Source, bad.Line, bad.Late = e.Describe()
		return bad
	}
	return err
}

func misuse(format string, args ...any) *diag.Error { return diag.Errorf(diag.Pos{}, format, args...) }
